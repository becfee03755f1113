"""The kernels of gather, scatter, scan, sort and the shifts, against plain loops and NumPy."""

import numpy as np
import pytest
from helpers import Net, check, finite_differences, same_bits, uniform

import tensorgraph as tg
from tensorgraph import Tensor
from tensorgraph.compiler.ir import primitives as p
from tensorgraph.frontend.tensor.dispatch import apply
from tensorgraph.operators.index.indexing import scatter_along, take, take_along

COMBINE = {"add": np.add, "mul": np.multiply, "maximum": np.maximum, "minimum": np.minimum}
SHAPES = [(1, 1, 1), (3, 33, 1), (2, 5, 19), (1, 9, 150), (1, 2500, 1), (700, 40, 2)]
ON_BOTH = pytest.mark.usefixtures("graph_mode", "device")


def numbers(shape, dtype, seed=0):
    """Small whole numbers, with which every order of adding is exact, and which have many ties."""
    values = np.random.default_rng(seed).integers(0 if dtype[0] in "ub" else -2, 3, shape)
    return values.astype(dtype)


@ON_BOTH
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint64"])
@pytest.mark.parametrize("combine", COMBINE)
def test_scan(combine, dtype):
    for shape in SHAPES:
        x = numbers(shape, dtype)
        x = np.where(x > 0, 1, -1).astype(dtype) if combine == "mul" and dtype[0] == "f" else x
        got = Net(lambda x: apply(p.scan, x, axis=1, combine=combine))(Tensor(x))
        same_bits(got.asnumpy(), COMBINE[combine].accumulate(x, 1, x.dtype))


@ON_BOTH
def test_a_long_running_sum_does_not_drift_and_a_running_maximum_keeps_nan():
    x = uniform(200_000, 0, 1)
    check(Net(lambda x: apply(p.scan, x, axis=0, combine="add"))(Tensor(x)), np.cumsum(x, dtype=np.float64))
    x[70] = np.nan
    same_bits(Net(lambda x: apply(p.scan, x, axis=0, combine="maximum"))(Tensor(x)), np.maximum.accumulate(x))


@ON_BOTH
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8", "int64", "uint32", "uint64", "bool"])
def test_argsort(dtype):
    for shape in SHAPES:
        x = numbers(shape, dtype)
        if dtype != "bool":
            limits = (
                [np.nan, -np.nan, np.inf, -np.inf, -0.0]
                if dtype[0] == "f"
                else [np.iinfo(dtype).max, np.iinfo(dtype).min]
            )
            x.flat[::3] = np.resize(np.array(limits, dtype), x.flat[::3].size)
        got = Net(lambda x: apply(p.argsort, x, axis=1))(Tensor(x))
        np.testing.assert_array_equal(got.asnumpy(), np.argsort(x, 1, kind="stable"))


def scattered(base, index, updates, combine):
    result, index = base.copy(), np.broadcast_to(index, updates.shape)
    for place in np.ndindex(updates.shape):
        if 0 <= index[place] < base.shape[2]:
            cell = (*place[:2], index[place], *place[3:])
            result[cell] = updates[place] if combine == "set" else COMBINE[combine](result[cell], updates[place])
    return result


@pytest.mark.parametrize("combine", ["set", *COMBINE])
@pytest.mark.parametrize(("index_shape", "inner"), [((1, 1, 9, 1), 131), ((2, 1, 9, 3), 3), ((2, 3, 40, 1), 1)])
def test_scatter_applies_updates_in_order_and_drops_those_outside(index_shape, inner, combine, mode, device):
    base, updates = uniform((2, 3, 4, inner)), uniform((2, 3, index_shape[2], inner), seed=1)
    index = np.random.default_rng(0).choice([-(2**62), -1, 0, 1, 1, 3, 4, 2**32], index_shape)
    got = Net(lambda *xs: scatter_along(*xs, 2, combine))(*map(Tensor, (base, index, updates)))
    same_bits(got.asnumpy(), scattered(base, index, updates, combine))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "bool"])
@pytest.mark.parametrize("index_shape", [(1, 37, 1), (3, 37, 21), (1, 1, 21), (3, 1, 1)])
def test_gather_reads_zero_outside(index_shape, dtype, mode, device):
    x = numbers((3, 4, 21), dtype)
    index = np.random.default_rng(0).choice([-(2**62), -1, 0, 1, 2, 3, 4, 2**32], index_shape)
    inside = (index >= 0) & (index < 4)
    want = np.where(inside, np.take_along_axis(x, index * inside, 1), x.dtype.type(0))
    same_bits(Net(lambda x, i: take_along(x, i, 1))(Tensor(x), Tensor(index)).asnumpy(), want)


@ON_BOTH
def test_a_gather_fuses_with_its_index_and_its_readers():
    def function(table, ids, weights):
        return (take(table, ids + 1, 0) * weights).sum(axis=-1)

    arrays = uniform((50, 70)), np.arange(900).reshape(30, 30) * 7 % 49, uniform(70)
    assert len(tg.explain(function, *map(Tensor, arrays)).kernels) == 1
    want = (arrays[0].astype(float)[arrays[1] + 1] * arrays[2]).sum(-1)
    check(Net(function)(*map(Tensor, arrays)), want, scale=20)


@pytest.mark.parametrize("combine", ["set", *COMBINE])
def test_gradients(combine, mode):
    base, updates, weights = (uniform((1, 2, n, 2), dtype="float64", seed=n + s) for s, n in enumerate((3, 6, 3)))
    index = np.array([0, 2, 0, 5, 0, 2]).reshape(1, 1, 6, 1)
    if combine == "mul":
        updates[0, 0, 0], updates[0, 0, 2, 0] = 0, 0
    running = "add" if combine == "set" else combine

    def ours(base, updates):
        total = (scatter_along(base, Tensor(index), updates, 2, combine) * Tensor(weights)).sum()
        return total + (apply(p.scan, updates, axis=2, combine=running) ** 2 + updates).sum()

    def theirs(base, updates):
        total = (scattered(base, index, updates, combine) * weights).sum()
        return total + (COMBINE[running].accumulate(updates, 2) ** 2 + updates).sum()

    got = tg.grad(ours, (0, 1))(Tensor(base), Tensor(updates))
    for one, other in zip(got, finite_differences(theirs, [base, updates]), strict=True):
        np.testing.assert_allclose(one.asnumpy(), other, rtol=1e-6, atol=1e-6)


@ON_BOTH
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_shifts(dtype):
    x, counts = np.array([-128, -7, 0, 1, 127])[:, None].astype(dtype), np.arange(-2, 70).astype(dtype)
    got = Net(lambda x, n: (apply(p.shift_left, x, n), apply(p.shift_right, x, n)))(Tensor(x), Tensor(counts))
    same_bits(got[0].asnumpy(), x << counts)
    same_bits(got[1].asnumpy(), x >> counts)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("largest", [True, False])
def test_a_few_best_of_many_are_those_of_a_whole_sort(largest, dtype, mode, device):
    x = np.random.default_rng(0).integers(-200, 200, (1003, 6)).astype(dtype)
    ends = (np.inf, -np.inf, np.nan) if dtype == "float32" else (2**31 - 1, -(2**31), 0)
    x[:, 0], x[:, 1], x[:, 2], x[::300, 3] = *ends, ends[2]
    x[-2:, 2] = ends[0]
    keys = np.nan_to_num(x.astype(float), nan=1e300, posinf=1e299, neginf=-1e299)
    want = np.argsort(-keys if largest else keys, 0, kind="stable")[:7]
    values, places = Net(lambda x: tg.ops.topk(x, 7, 0, largest))(Tensor(x))
    np.testing.assert_array_equal(places.asnumpy(), want)
    same_bits(values.asnumpy(), np.take_along_axis(x, want, 0))
