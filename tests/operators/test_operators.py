"""Every row of the operator table gets the same checks, in both modes."""

import numpy as np
import pytest
from helpers import Net, as_tuple, check, finite_differences, wide
from table import ROWS

from tensorgraph import Tensor, get_context, ops
from tensorgraph.kernels.cuda.runtime.device import is_emulating
from tensorgraph.kernels.language.dtypes import is_floating, named

pytestmark = pytest.mark.usefixtures("device")

# The large matrix has the size at which eager mode compiles on a CPU. Fewer rows give a GPU the same kernels, and the
# emulator pays for every element.
LARGE_MATRIX, EMULATED_MATRIX = (397, 331), (141, 331)
SUMS_OF_ALL = ("l2_loss",)  # Their kernels do depend on the size.

DIFFERENCES = {}  # By row and case. They are the same in each mode and on each device.


def cases_of(row):
    if get_context("device_target") == "CPU" or not is_emulating() or row.name in SUMS_OF_ALL:
        return row.shapes
    return [[EMULATED_MATRIX if shape == LARGE_MATRIX else shape for shape in shapes] for shapes in row.shapes]


def operands(row, shapes, dtype):
    random = np.random.default_rng(len(row.name))
    if dtype == "bool":
        return [np.asarray(random.random(shape) < 0.7) for shape in shapes]
    if is_floating(named(dtype)):
        arrays = [np.asarray(random.uniform(*row.domain, shape)) for shape in shapes]
        return [np.where(abs(array) < 0.02, 0.02, array).astype(named(dtype)) for array in arrays]
    signs = (1,) if dtype.startswith("u") else (-1, 1)
    return [np.asarray(random.integers(1, 120, shape) * random.choice(signs, shape)).astype(dtype) for shape in shapes]


def check_row(row, function, arrays, dtype):
    got = as_tuple(Net(function)(*map(Tensor, arrays)))
    with np.errstate(all="ignore"):
        want = as_tuple(row.reference(*wide(arrays)))
    for one, other in zip(got, want, strict=True):
        check(one, other, row.result or dtype, row.scale)


def rows(condition=lambda row: True):
    return pytest.mark.parametrize("row", [row for row in ROWS if condition(row)], ids=lambda row: row.name)


@rows()
def test_values(row, mode):
    for dtype in row.dtypes:
        for shapes in cases_of(row):
            check_row(row, row.spellings[0], operands(row, shapes, dtype), dtype)


@rows(lambda row: len(row.spellings) > 1)
def test_other_spellings(row, mode):
    for function in row.spellings[1:]:
        check_row(row, function, operands(row, row.shapes[0], row.dtypes[0]), row.dtypes[0])


def weighted_gradient(row, arrays):
    """Return our gradient of a random weighting of the outputs, and that weighting as a NumPy function."""
    random = np.random.default_rng(1)
    weights = [random.uniform(0.5, 1.5, np.shape(output)) for output in as_tuple(row.reference(*wide(arrays)))]
    sens = tuple(Tensor(weight.astype(arrays[0].dtype)) for weight in weights)
    net = Net(lambda *xs: as_tuple(row.spellings[0](*xs)))
    got = ops.GradOperation(get_all=True, sens_param=True)(net)(*map(Tensor, arrays), sens)
    return got, lambda *xs: sum((w * y).sum() for w, y in zip(weights, as_tuple(row.reference(*xs)), strict=True))


def is_differentiable(row):
    return row.differentiable and "float32" in row.dtypes


@rows(is_differentiable)
def test_gradient_matches_finite_differences(row, mode):
    for case, shapes in enumerate(row.shapes):
        if sum(np.prod(shape) for shape in shapes) < 800:
            arrays = operands(row, shapes, "float64")
            got, function = weighted_gradient(row, arrays)
            if (id(row), case) not in DIFFERENCES:
                DIFFERENCES[id(row), case] = finite_differences(function, arrays)
            for one, other in zip(got, DIFFERENCES[id(row), case], strict=True):
                assert (one.shape, one.asnumpy().dtype) == (other.shape, np.float64)
                np.testing.assert_allclose(one.asnumpy(), other, rtol=1e-6, atol=1e-6)


# A step along all elements at once carries some of them over a jump or a tie.
JUMPS = ("floor", "ceil", "round", "trunc", "sign", "fmod", "select", "atan2")


@rows(lambda row: is_differentiable(row) and not row.has_jumps and not row.name.startswith(JUMPS))
def test_large_float32_gradient_matches_a_directional_difference(row, mode):
    arrays = operands(row, cases_of(row)[-1], "float32")
    got, function = weighted_gradient(row, arrays)
    random, step = np.random.default_rng(2), 1e-9
    for number, gradient in enumerate(got):
        assert (gradient.shape, gradient.asnumpy().dtype) == (arrays[number].shape, np.float32)
        direction = random.uniform(0.5, 1.5, gradient.shape) * np.where(gradient.asnumpy() < 0, -1, 1)
        above, below = wide(arrays), wide(arrays)
        above[number] += step * direction
        below[number] -= step * direction
        slope = (function(*above) - function(*below)) / (2 * step)
        assert (gradient.asnumpy() * direction).sum() == pytest.approx(slope, rel=1e-4, abs=1e-9)
