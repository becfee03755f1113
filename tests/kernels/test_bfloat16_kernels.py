"""bfloat16 bit for bit on both back ends, against a rounding that owes nothing to ml_dtypes."""

import math

import numpy as np
import pytest
from helpers import Net, same_bits

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.kernels.language.dtypes import TABLE, is_integral, named

pytestmark = pytest.mark.usefixtures("device")

BFLOAT16 = named("bfloat16")
PATTERNS = np.arange(1 << 16, dtype=np.uint16)
INTEGERS = [name for name in TABLE if is_integral(named(name))]
INFINITY, NAN = 0x7F80, 0x7FC0


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def floats_of(array):
    """Return the float32 numbers whose upper halves are these bits."""
    return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


# Every magnitude in order. Infinity takes the place of the first number that is too large.
SIZES = np.append(floats_of(PATTERNS[:INFINITY]).astype(np.float64), 2.0**128)
TIES = (SIZES[1:] + SIZES[:-1]) / 2


def rounded(x):
    """Round to float32, and then to the nearest bfloat16, which at a tie is the one with the even pattern."""
    x = np.asarray(x).astype(np.float32)
    below, above = (np.searchsorted(TIES, abs(x), side) for side in ("left", "right"))
    bits = np.where(np.isnan(x), NAN, np.where(below % 2, above, below)) | np.signbit(x) << 15
    return np.asarray(bits).astype(np.uint16).view(BFLOAT16)


def run(function, *arrays):
    results = Net(function)(*map(Tensor, arrays))
    return [x.asnumpy() for x in results] if isinstance(results, list) else results.asnumpy()


def whole_numbers(shape, most, seed=0):
    return np.random.default_rng(seed).integers(-most, most + 1, shape).astype(np.float64)


def test_every_pattern_to_every_dtype(mode):
    x = floats_of(PATTERNS)
    results = dict(zip(TABLE, run(lambda x: [x.astype(name) for name in TABLE], PATTERNS.view(BFLOAT16)), strict=True))
    same_bits(results["bfloat16"], PATTERNS.view(BFLOAT16))
    for name in "float16", "float32", "float64", "bool":
        same_bits(results[name], x.astype(name))
    saturated = {}
    for limits in map(np.iinfo, ("int32", "int64", "uint64")):
        low, high = limits.min, limits.max
        numbers = [0 if math.isnan(value) else int(min(max(value, low), high)) for value in x.tolist()]
        saturated[limits.dtype.name] = np.array(numbers, limits.dtype)
    for name in INTEGERS:
        through = {"int64": "int64", "uint32": "int64", "uint64": "uint64"}.get(name, "int32")
        same_bits(results[name], saturated[through].astype(name))


def around_ties(dtype):
    """Return each tie, its neighbours and every bfloat16, and NaNs whose upper halves alone would be infinite."""
    ties = TIES.astype(dtype)
    nans = np.array([0x7F800001, 0x7F807FFF, 0x7FFFFFFF], np.uint32).view(np.float32)
    parts = ties, np.nextafter(ties, dtype(np.inf)), np.nextafter(ties, dtype(0)), floats_of(PATTERNS[:NAN]), nans
    sizes = np.concatenate([*parts, [np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]], dtype=dtype)
    return np.concatenate([sizes, -sizes])


def integers_around_ties(name):
    limits = np.iinfo(name)
    ties = [(odd << shift) + step for odd in (257, 259, 511) for shift in range(56) for step in (-1, 0, 1)]
    numbers = [*range(-300, 300), *ties, *(-tie for tie in ties), limits.min, limits.max]
    return np.array([number for number in numbers if limits.min <= number <= limits.max], name)


def test_from_every_dtype(mode):
    arrays = [around_ties(np.float32), around_ties(np.float64), PATTERNS.view(np.float16), np.array([True, False])]
    arrays += map(integers_around_ties, INTEGERS)
    for got, x in zip(run(lambda *xs: list(map(Tensor.bfloat16, xs)), *arrays), arrays, strict=True):
        same_bits(got, rounded(x))
        same_bits(Tensor(x, tg.bfloat16).asnumpy(), got)
        same_bits(Tensor(x[-4000:]).bfloat16().asnumpy(), got[-4000:])  # On the CPU, NumPy converts so few.


def test_a_python_float_takes_the_same_way_wherever_it_is_given(mode):
    number, zeros = 1 + 2.0**-8 + 2.0**-40, ops.zeros(2, tg.bfloat16)  # Rounding it to float32 makes a tie.
    as_argument, as_constant = Net(lambda x, y: x + y), Net(lambda x: x + number)
    branching = Net(lambda x, y: x + 1 if (x + y == 1).all() else x)
    for other in 2.0, 3.0:  # A float that changes becomes an input of the plan.
        as_argument(zeros, other), branching(zeros, other)
        assert as_argument(zeros, number).tolist() == as_constant(zeros).tolist() == [1, 1]
        assert branching(zeros, number).tolist() == [1, 1]
    assert Tensor(number, tg.bfloat16).item() == Tensor(shape=(), dtype=tg.bfloat16, init=number).item() == 1
    assert as_argument(zeros, 1e39).tolist() == [math.inf] * 2


EXACT = {
    ops.add: np.add,
    ops.sub: np.subtract,
    ops.mul: np.multiply,
    ops.div: np.divide,
    ops.floor_div: np.floor_divide,
    ops.floor_mod: np.remainder,
    ops.fmod: np.fmod,
    lambda x, y: ops.sqrt(x): lambda x, y: np.sqrt(x),
    lambda x, y: ops.round(x): lambda x, y: np.round(x),
    lambda x, y: x * y + x: lambda x, y: floats_of(rounded(x * y)) + x,
}


def test_arithmetic_rounds_each_float32_result(mode):
    edges = rounded([0, -0.0, 1, -1, 2.5, 3, -7, 0.1, SIZES[1], SIZES[-2], -SIZES[-2], np.inf, -np.inf, np.nan])
    near = np.random.default_rng(0).integers(-1500, 1500, PATTERNS.size // 4) + PATTERNS[::4]
    x = np.concatenate([edges.repeat(edges.size), PATTERNS[::4].view(BFLOAT16)])
    y = np.concatenate([np.tile(edges, edges.size), near.astype(np.uint16).view(BFLOAT16)])
    for got, exact in zip(run(lambda x, y: [each(x, y) for each in EXACT], x, y), EXACT.values(), strict=True):
        same_bits(got, rounded(exact(floats_of(x), floats_of(y))))


def test_elementary_functions_of_every_pattern_are_within_1_ulp(mode):
    names = "exp", "expm1", "log", "log1p", "tanh", "sin", "cos"
    results = run(lambda x: [getattr(ops, name)(x) for name in names], PATTERNS.view(BFLOAT16))
    for name, got in zip(names, results, strict=True):
        want = rounded(getattr(np, name)(floats_of(PATTERNS).astype(np.float64)))
        is_nan = np.isnan(floats_of(want))
        np.testing.assert_array_equal(np.isnan(floats_of(got)), is_nan)
        assert abs(got.view(np.uint16).astype(int) - want.view(np.uint16))[~is_nan].max() <= 1, name


def test_sums_round_once(mode):
    """Whole numbers make every sum exact in float32. In bfloat16 it would stop growing at 256."""
    x, y = whole_numbers((450, 300), 9) + 5, whole_numbers((300, 7), 9, seed=1)
    got = run(lambda x, y: [x.sum(), x.sum(0), x.sum(1), x.cumsum(0), x @ y, x.amax(1)], rounded(x), rounded(y))
    for one, want in zip(got, [x.sum(), x.sum(0), x.sum(1), x.cumsum(0), x @ y, x.max(1)], strict=True):
        same_bits(one + 0, rounded(want + 0))


def test_a_convolution_and_its_gradients_round_once(mode):
    x, w = whole_numbers((2, 16, 6, 6), 9), whole_numbers((16, 16, 3, 3), 9, seed=1)

    def function(x, w):
        y, backward = tg.vjp(lambda x, w: ops.conv2d(x, w, pad_mode="same"), x, w)
        return [y, *backward(x)]

    for got, want in zip(run(function, rounded(x), rounded(w)), function(Tensor(x), Tensor(w)), strict=True):
        same_bits(got + 0, rounded(want.asnumpy() + 0))


def test_sorts_are_stable_with_nan_last(mode):
    bits = np.random.default_rng(0).choice(PATTERNS[::128], (3, 700))
    bits[:, ::50] = NAN | 0x8000
    x, order = bits.view(BFLOAT16), np.argsort(floats_of(bits), 1, kind="stable")
    values, positions = run(lambda x: list(ops.sort(x, 1)), x)
    np.testing.assert_array_equal(positions, order)
    same_bits(values, np.take_along_axis(x, order, 1))


def test_scatters(mode):
    places, updates = np.arange(300)[:, None] % 3, whole_numbers(300, 9) + 10
    scatters = ops.tensor_scatter_add, ops.tensor_scatter_max, ops.tensor_scatter_update
    got = run(lambda *xs: [scatter(*xs) for scatter in scatters], rounded(np.ones(3)), places, rounded(updates))
    columns = updates.reshape(-1, 3)
    for one, want in zip(got, [1 + columns.sum(0), columns.max(0), columns[-1]], strict=True):
        same_bits(one, rounded(want))
