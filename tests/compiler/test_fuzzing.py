"""A seeded slice of `make fuzz`, and the proof that it finds faults."""

import numpy as np
import pytest
from fuzzing.batches import run_batch
from fuzzing.faults import FAULTS
from fuzzing.memory import guarding
from helpers import check, run_python, same_bits, uniform

import tensorgraph as tg
from tensorgraph import Tensor, ops


@pytest.mark.parametrize(
    ("kind", "count"), [("values", 80), ("gradients", 40), ("ties", 30), ("eager", 20), ("networks", 8)]
)
def test_random_programs(kind, count):
    assert run_batch(kind, 0, count) > count / 2


@pytest.mark.parametrize(("kind", "seed"), [("gpu", 1), ("gpu", 2), ("gpu", 3), ("gpu-ties", 0)])
def test_random_programs_on_the_gpu(kind, seed, gpu):
    assert run_batch(kind, seed, 50) > 25


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    kind = "gradients" if "derivative" in fault else "ties" if "tie" in fault else "values"
    findings = r"Arrays are not equal|Not equal to tolerance|AssertionError: (\(\d+, |\w+ gives )|Segmentation fault"
    with pytest.raises(AssertionError, match=findings):
        run_python("-m", "fuzzing", "--batch", kind, "--programs", "2000", "--quick", "--plant", fault)


@pytest.mark.parametrize("side", ["guarded before", "guarded after"])
@pytest.mark.parametrize("dtype", ["uint16", "uint8", "float32", "int64"])
def test_a_reversed_read_of_the_piece_that_is_not_chosen_touches_no_memory(dtype, side):
    x = uniform((16, 63), 0, 9, dtype)
    with guarding(side):
        got = tg.jit(lambda x: (both := ops.concat([x, x])) * both[:, ::-1])(Tensor(x))
    same_bits(got, np.tile(x * x[:, ::-1], (2, 1)))


@pytest.mark.parametrize("shape", [(), (1,), (40,)])
def test_two_roundings_in_a_row_stay_two(shape):
    x = np.full(shape, 1 + 2.0**-11 + 2.0**-30)  # Rounding it to float32 makes a tie for float16.
    same_bits(tg.jit(lambda x: x.float().half())(Tensor(x)), np.ones(shape, np.float16))


def test_a_float16_product_that_feeds_work_on_each_row():
    x = uniform((64, 63, 1), 0.9, 1.1, "float16")
    check(tg.jit(lambda x: x.prod(1).tanh())(Tensor(x)), np.tanh(x.astype(float).prod(1)), "float16")
