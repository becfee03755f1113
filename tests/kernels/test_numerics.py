"""The guarantees of docs/numerics.md."""

import math

import numpy as np
import pytest
from helpers import Net, check, same_bits, uniform

from tensorgraph import Tensor, ops
from tensorgraph.ops import operations as P

pytestmark = pytest.mark.usefixtures("device")

FLOATS = ["float16", "float32", "float64"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
POW_ULPS = {"CPU": 1, "GPU": 4}  # The second is NVIDIA's bound for powf.
ELEMENTARY = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "tanh", "sin", "cos")},
    "erf": lambda x: np.vectorize(math.erf)(x.astype(np.float64)),
    "sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
}


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def run(function, *arrays):
    return Net(function)(*map(Tensor, arrays)).asnumpy()


def edge_values(dtype):
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        sizes = [
            0,
            0.1,
            0.5,
            1,
            2,
            2.5,
            3,
            7,
            1000.5,
            limits.max,
            limits.tiny,
            limits.smallest_subnormal,
            np.inf,
            np.nan,
        ]
        return np.concatenate([np.array(sizes, dtype), -np.array(sizes, dtype)])
    limits = np.iinfo(dtype)
    small = [number for number in (-7, -2, -1, 0, 1, 2, 3, 7) if number >= limits.min]
    return np.array([*small, limits.min, limits.min + 1, limits.max - 1, limits.max], dtype)


def all_pairs(dtype):
    return [grid.ravel() for grid in np.meshgrid(edge_values(dtype), edge_values(dtype))]


def ulps(got, want):
    """Return the errors in units of the last place, where `want` is more precise than `got`."""
    nearest = want.astype(got.dtype)
    is_finite = np.isfinite(nearest)
    same_bits(got[~is_finite], nearest[~is_finite])
    spacing = np.spacing(np.minimum(abs(nearest[is_finite]), np.finfo(got.dtype).max / 1.5))
    return abs(got[is_finite] - want[is_finite]) / spacing


@pytest.mark.parametrize("name", ELEMENTARY)
@pytest.mark.parametrize("dtype", FLOATS)
def test_elementary_functions_within_4_ulp(name, dtype, graph_mode):
    random, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    any_bits = random.integers(0, 256, 100_000 * size, np.uint8).view(dtype)
    near_zeros = np.arange(1, 20_000) * (np.pi / 2)
    x = np.concatenate(
        [any_bits, random.uniform(-6, 6, 50_000), random.uniform(-750, 750, 50_000), near_zeros], dtype=dtype
    )
    assert ulps(run(getattr(ops, name), x), ELEMENTARY[name](x.astype(np.longdouble))).max() <= 4


@pytest.mark.parametrize("name", ELEMENTARY)
@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values_are_exact(name, dtype, mode):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, *{"log": [1, -1], "log1p": [-1, -2]}.get(name, [])], dtype)
    same_bits(run(getattr(ops, name), x), ELEMENTARY[name](x.astype(np.float64)).astype(dtype))


EXACT = {
    ops.add: np.add,
    ops.sub: np.subtract,
    ops.mul: np.multiply,
    ops.floor_div: np.floor_divide,
    ops.floor_mod: np.remainder,
    ops.fmod: np.fmod,
    ops.less: np.less,
    ops.greater_equal: np.greater_equal,
    ops.not_equal: np.not_equal,
}


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_exact_operations_at_the_edges(dtype, mode):
    x, y = all_pairs(dtype)
    results = Net(lambda x, y: [function(x, y) for function in EXACT])(Tensor(x), Tensor(y))
    for got, reference in zip(results, EXACT.values(), strict=True):
        same_bits(got.asnumpy(), reference(x, y))
    np.testing.assert_array_equal(run(ops.maximum, x, y), np.maximum(x, y))
    np.testing.assert_array_equal(run(ops.minimum, x, y), np.minimum(x, y))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_operations_at_the_edges(dtype, mode, device):
    x, y = all_pairs(dtype)
    same_bits(run(ops.div, x, y), x / y)
    for name in ("sqrt", "floor", "ceil", "round", "trunc", "abs", "negative", "sign"):
        same_bits(run(getattr(ops, name), x), getattr(np, name)(x))
    assert (
        ulps(run(ops.pow, x, y), np.power(x.astype(np.longdouble), y.astype(np.longdouble))).max() <= POW_ULPS[device]
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_remainders_of_random_bits(dtype, graph_mode):
    x, y = np.random.default_rng(1).integers(0, 256, (2, 160_000), np.uint8).view(dtype)
    y[::2] = x[::2] / np.random.default_rng(2).integers(1, 999, len(x[::2]))  # Quotients next to whole numbers.
    for function in (ops.fmod, ops.floor_mod, ops.floor_div):
        same_bits(run(function, x, y), EXACT[function](x, y))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_and_power_never_trap(dtype, mode):
    x, y = all_pairs(dtype)
    pairs, bits = list(zip(x.tolist(), y.tolist(), strict=True)), 8 * x.itemsize

    def wrapped(numbers):
        return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)

    same_bits(run(P.Div(), x, y), wrapped(b and abs(a) // abs(b) * (1 if a * b > 0 else -1) for a, b in pairs))
    same_bits(run(ops.pow, x, y), wrapped(pow(a, abs(b), 2**bits) * (b >= 0 or abs(a) == 1) for a, b in pairs))


@pytest.mark.parametrize("source", [*FLOATS, *INTEGERS, "bool"])
def test_casts(source, mode):
    x = np.array([True, False]) if source == "bool" else edge_values(source)
    targets = [*FLOATS, "bool", *(INTEGERS if x.dtype.kind != "f" else [])]
    for got, target in zip(Net(lambda x: [x.astype(each) for each in targets])(Tensor(x)), targets, strict=True):
        same_bits(got.asnumpy(), x.astype(target))


@pytest.mark.parametrize("source", FLOATS)
def test_floats_saturate_to_integers(source, mode):
    x = edge_values(source)
    for got, target in zip(Net(lambda x: [x.astype(each) for each in INTEGERS])(Tensor(x)), INTEGERS, strict=True):
        limits = np.iinfo({"int64": "int64", "uint32": "int64", "uint64": "uint64"}.get(target, "int32"))
        want = [0 if math.isnan(value) else int(min(max(value, limits.min), limits.max)) for value in x.tolist()]
        same_bits(got.asnumpy(), np.array(want, limits.dtype).astype(target))


def test_float16_conversions_round_once(graph_mode):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    same_bits(run(Tensor.float, halves), halves.astype(np.float32))
    ordered = np.append(np.unique(halves[np.isfinite(halves)]).astype(np.float64), 65536)
    ties = (ordered[1:] + ordered[:-1]) / 2
    for dtype in (np.float32, np.float64):
        exact = ties.astype(dtype)
        x = np.concatenate([exact, np.nextafter(exact, dtype(np.inf)), np.nextafter(exact, dtype(-np.inf))])
        same_bits(run(Tensor.half, x), x.astype(np.float16))


@pytest.mark.parametrize("dtype", FLOATS)
def test_fusion_changes_no_bit(dtype, graph_mode):
    x, y, z = (uniform(100_003, 0.1, 9, dtype, seed) for seed in range(3))
    same_bits(run(lambda x, y, z: ops.sqrt(x * y + z) / 3 - x * 0.1, x, y, z), np.sqrt(x * y + z) / 3 - x * 0.1)


def test_softmax_of_huge_logits(mode):
    x = uniform((50, 70))
    same_bits(run(lambda x: ops.softmax(x * 1e12), x), (x == x.max(1, keepdims=True)).astype(np.float32))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((3_000_001,), 0), ((1_000_001, 3), 0), ((300_001, 10), 0), ((9_001, 300), 0), ((9, 300_001), 1)],
)
def test_long_sums_do_not_drift(shape, axis, mode):
    x = np.full(shape, 0.1, np.float32)
    check(Net(lambda x: x.sum(axis))(Tensor(x)), x.sum(axis, np.float64))


def test_float16_reductions_work_in_float32(mode):
    ones = Tensor(np.ones((5000, 4), np.float16))
    check(Net(lambda x: x.sum(0))(ones), [5000] * 4, "float16")
    check(Net(lambda x: (x * 100).mean())(ones), 100, "float16")
    check(Net(lambda x: x.T @ x)(ones), np.full((4, 4), 5000), "float16")
    check(Net(P.L2Loss())(Tensor(np.full(1, 300, np.float16))), 45_000, "float16")


@pytest.mark.parametrize("axis", [0, 1, None])
def test_nan_reaches_extremes_and_positions(axis, mode):
    x = uniform((397, 331))
    x[[0, 200, 396], [330, 17, 0]] = np.nan
    x[5], x[:, 5] = -np.inf, -np.inf
    for name in ("amax", "amin", "argmax", "argmin"):
        np.testing.assert_array_equal(
            run(lambda x, name=name: getattr(ops, name)(x, axis), x), getattr(np, name)(x, axis)
        )
