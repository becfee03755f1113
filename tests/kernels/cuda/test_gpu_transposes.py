"""Kernels whose accesses lie in different orders, against NumPy; and the sectors that they move."""

import numpy as np
import pytest
from helpers import Net, check, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.kernels.cuda.codegen import schedule, sorting


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(schedule, "ENOUGH_BLOCKS", 1)
    monkeypatch.setattr(schedule, "_WORTH_COPYING", 64)


@pytest.mark.parametrize(
    ("shape", "order"), [((70, 45), (1, 0)), ((3, 36, 2, 20), (2, 3, 0, 1)), ((2, 200, 5), (0, 2, 1))]
)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint32", "bool"])
def test_transposes_in_tiles(shape, order, dtype, gpu, graph_mode, stages, as_if_large):
    x = np.random.default_rng(0).integers(-90, 90, shape)
    x = x > 0 if dtype == "bool" else x.astype(dtype)
    np.testing.assert_array_equal(Net(lambda x: x.transpose(order))(Tensor(x)).asnumpy(), x.transpose(order))
    assert "cuda.syncthreads" in tg.explain(lambda x: x.transpose(order), Tensor(x)).kernels[0].source


def test_a_tile_serves_several_orders(gpu, graph_mode, stages, as_if_large):
    def mixed(x, y, z):
        total = x + y.transpose(0, 2, 1) * z.transpose(2, 1, 0)
        return total, (total * 2).transpose(1, 2, 0)

    arrays = samples((9, 20, 12), (9, 12, 20), (12, 20, 9))
    for got, want in zip(Net(mixed)(*map(Tensor, arrays)), mixed(*wide(arrays)), strict=True):
        check(got, want, "float32", abs(want).max())
    assert len({order for _, order in stages[0].schedule.crossings}) > 1


def test_padded_and_gathered_rows_cross_too(gpu, graph_mode, stages):
    table, index = uniform((50, 37)), np.random.default_rng(0).integers(0, 50, 44)
    got = Net(lambda table: ops.pad(table.T, (1, 2, 3, 0)))(Tensor(table))
    np.testing.assert_array_equal(got.asnumpy(), np.pad(table.T, [(3, 0), (1, 2)]))
    np.testing.assert_array_equal(Net(lambda x, i: x[i].T)(Tensor(table), Tensor(index)).asnumpy(), table[index].T)
    assert sum(bool(stage.schedule.tile) for stage in stages) == 2


def centred(x):
    return x - x.mean(-1, keepdims=True)


REDUCTIONS = {
    "rows that cross": (lambda x, y: centred(x.T + y), (200, 21)),
    "a result that crosses": (lambda x, y: centred(y).T * 2, (200, 21)),
    "long rows that cross": (lambda x, y: centred(x.T + y), (1500, 6)),
    "a long result that crosses": (lambda x, y: centred(y).T * 2, (1500, 6)),
    "columns that cross": (lambda x, y: (x.T * y).sum(0), (20, 300)),
    "everything": (lambda x, y: (x.T * y).sum(), (30, 50)),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_of_operands_in_two_orders(name, gpu, graph_mode, as_if_large):
    function, shape = REDUCTIONS[name]
    arrays = samples(shape, shape[::-1], dtype="float64")
    want = function(*arrays)
    check(Net(function)(*map(Tensor, arrays)), want, "float64", 100 * abs(want).max())


def test_long_columns_are_sorted_as_rows(gpu, graph_mode, monkeypatch, stages):
    monkeypatch.setattr(sorting, "_WORTH_TRANSPOSING", 64)
    x = np.random.default_rng(0).integers(-20, 20, (2, 70, 19)).astype(np.float32)
    np.testing.assert_array_equal(
        Net(lambda x: ops.sort(x, 1)[1])(Tensor(x)).asnumpy(), np.argsort(x, 1, kind="stable")
    )
    assert sum(isinstance(stage, schedule.Stage) and bool(stage.schedule.tile) for stage in stages) == 2


@pytest.mark.parametrize("widths", [(1, 1), (1,) * 8, (3, 1, 2, 3, 3, 1)])
def test_narrow_pieces_are_joined_by_one_kernel(widths, gpu, graph_mode):
    def joined(*pieces):
        return ops.cat([-piece for piece in pieces], 1)

    arrays = samples(*((4100, width) for width in widths))
    np.testing.assert_array_equal(Net(joined)(*map(Tensor, arrays)).asnumpy(), -np.concatenate(arrays, 1))
    assert len(tg.explain(joined, *map(Tensor, arrays)).kernels) == 1


def normalized(x):
    return ops.layer_norm(x, x.shape[-1:])


@pytest.mark.parametrize(
    ("function", "shapes", "most"),
    [
        (lambda x: x.T, [(4097, 4099)], 1.25),
        (lambda x: x.transpose(0, 3, 1, 2), [(64, 224, 224, 3)], 1.01),
        (lambda x: x.transpose(0, 3, 1, 2), [(16, 224, 224, 12)], 1.01),
        (lambda x: x.transpose(0, 2, 3, 1), [(256, 512, 7, 7)], 1.01),
        (lambda x, y, z: x + y.transpose(0, 2, 1) + z.transpose(2, 1, 0), [(256, 256, 256)] * 3, 1.01),
        (lambda x: normalized(x.transpose(0, 2, 3, 1)), [(64, 768, 16, 16)], 1.01),
        (lambda x: normalized(x).transpose(0, 3, 1, 2), [(64, 16, 16, 768)], 1.01),
        (lambda x: normalized(x.T), [(4096, 4096)], 2.01),
    ],
)
def test_transposes_waste_few_sectors(function, shapes, most, emulator):
    arrays = [tg.from_numpy(np.zeros(shape, np.float32)) for shape in shapes]
    least = arrays[0].nbytes * (len(arrays) + 1)
    assert least * 0.9 <= sum(counts.bytes for counts, _ in tg.explain(function, *arrays).counts) <= most * least
