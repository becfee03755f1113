import pytest
from random_programs import check_random_program

from tensorgraph.kernels.cpu import schedule
from tensorgraph.kernels.cuda import schedule as gpu_schedule


@pytest.mark.parametrize("seed", range(240))
def test_compiled_program_equals_numpy(seed, monkeypatch):
    # Smaller tasks take small tensors through the tiled and split schedules.
    monkeypatch.setattr(schedule, "_TASK_COST", (schedule._TASK_COST, 256, 4096)[seed % 3])
    check_random_program(seed, with_gradient=seed % 4 == 0)


@pytest.mark.parametrize("seed", range(240, 400))
def test_program_on_the_gpu_equals_numpy(seed, gpu, monkeypatch):
    # Smaller limits take small tensors through the looping, unrolled and split schedules.
    for name, value in {"_MOST_BLOCKS": 3, "_STEPS_PER_THREAD": 1, "_MOST_STEPS": 1, "_LARGE": 64}.items():
        if seed % 3:
            monkeypatch.setattr(gpu_schedule, name, value)
    check_random_program(seed, with_gradient=seed % 4 == 0)
