import pytest
from random_programs import check_random_program

from tensorgraph.kernels.cpu import schedule


@pytest.mark.parametrize("seed", range(240))
def test_compiled_program_equals_numpy(seed, monkeypatch):
    # Smaller tasks take small tensors through the tiled and split schedules.
    monkeypatch.setattr(schedule, "_TASK_COST", (schedule._TASK_COST, 256, 4096)[seed % 3])
    check_random_program(seed, with_gradient=seed % 4 == 0)
