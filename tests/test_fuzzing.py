"""A seeded slice of `make fuzz`, and the proof that it finds faults."""

import pytest
from fuzzing.batches import run_batch
from fuzzing.faults import FAULTS
from helpers import run_python


@pytest.mark.parametrize(("kind", "count"), [("values", 120), ("gradients", 50), ("gpu", 50)])
def test_random_programs(kind, count):
    assert run_batch(kind, 0, count) > count / 2


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    kind = "gradients" if "derivative" in fault else "values"
    with pytest.raises(AssertionError, match=r"Arrays are not equal|AssertionError: \(\d+, |Segmentation fault"):
        run_python("-m", "fuzzing", "--batch", kind, "--programs", "2000", "--quick", "--plant", fault)
