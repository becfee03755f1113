"""The kernels that only a GPU has, against NumPy; and the counts of what they move."""

import numpy as np
import pytest
from helpers import ROOT, Net, check, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.kernels.cuda.codegen import gemm, schedule, tiles


def convolved(x, w, stride, padding):
    x = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    patches = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    return np.einsum("nchwij,fcij->nfhw", patches, w)


def check_convolution(shapes, stride, padding, dtype):
    """A convolution is linear in each operand, so a gradient times a direction is the result for that direction."""
    x, w = samples(*shapes, dtype=dtype)
    want = convolved(*wide([x, w]), stride, padding)
    g = uniform(want.shape, dtype=dtype, seed=5)

    def both(x, w, g):
        y, backward = tg.vjp(lambda x, w: ops.conv2d(x, w, None, stride, "pad", padding), x, w)
        return ops.relu(y), *backward(g)

    y, of_x, of_w = Net(both)(*map(Tensor, (x, w, g)))
    check(y, want.clip(0), dtype, abs(want).max())
    dx, dw = (uniform(shape, dtype="float64", seed=6) for shape in shapes)
    for gradient, direction, operands in ((of_x, dx, [dx, w]), (of_w, dw, [x, dw])):
        terms = convolved(*wide(operands), stride, padding) * g
        assert abs((gradient.asnumpy() * direction).sum() - terms.sum()) < np.finfo(dtype).eps * 8 * np.linalg.norm(
            terms
        )


@pytest.mark.parametrize(
    ("shapes", "stride", "padding"),
    [
        ([(2, 5, 9, 11), (7, 5, 3, 3)], 1, 1),
        ([(3, 9, 12, 12), (70, 9, 3, 2)], 2, 2),
        ([(1, 90, 4, 4), (33, 90, 1, 1)], 1, 0),
    ],
)
def test_convolution_in_tiles(shapes, stride, padding, gpu, graph_mode, stages):
    check_convolution(shapes, stride, padding, "float32")
    assert sum(isinstance(stage, tiles.Tiled) for stage in stages) == 3


def test_patches_are_stored_a_piece_at_a_time(gpu, graph_mode, monkeypatch):
    monkeypatch.setattr(gemm, "_MOST_PATCH_BYTES", 130_000)
    shapes = [(5, 6, 12, 12), (7, 6, 3, 3)]
    check_convolution(shapes, 1, 1, "float64")
    report = tg.explain(lambda x, w: ops.conv2d(x, w, pad_mode="same"), *map(Tensor, samples(*shapes, dtype="float64")))
    assert report.kernels[0].counts.blocks.count(None) == 3


def test_a_1_x_1_convolution_in_half_precision_copies_nothing(gpu, graph_mode):
    shapes = [(3, 8, 12, 12), (6, 8, 1, 1)]
    check_convolution(shapes, 1, 0, "float16")
    (kernel,) = tg.explain(ops.conv2d, *map(Tensor, samples(*shapes, dtype="float16"))).kernels
    assert kernel.counts.blocks == [None]


def test_a_sort_of_several_merges_is_stable(gpu):
    x = np.random.default_rng(0).integers(-50, 50, 4500).astype(np.float32)
    np.testing.assert_array_equal(ops.sort(Tensor(x))[1].asnumpy(), np.argsort(x, kind="stable"))


def test_an_index_that_repeats_for_many_chunks(gpu, graph_mode):
    index = np.random.default_rng(0).choice(3, 900, p=[0.02, 0.95, 0.03])
    updates, want = np.arange(1800.0).reshape(900, 2), np.ones((4, 2))
    np.add.at(want, index, updates)
    got = Net(ops.tensor_scatter_add)(ops.ones((4, 2), tg.float64), Tensor(index[:, None]), Tensor(updates))
    check(got, want, "float64")


def test_few_long_rows(gpu, graph_mode):
    x = uniform((2, 40_001), dtype="float64")
    check(Net(ops.softmax)(Tensor(x)), np.exp(x) / np.exp(x).sum(1, keepdims=True), "float64", 1e-4)
    (first,), _, (last,) = (kernel.counts.blocks for kernel in tg.explain(ops.softmax, Tensor(x)).kernels)
    assert min(first, last) > 2


def test_the_gradient_of_a_pool_stores_no_windows(emulator):
    x = zeros(8, 16, 56, 56)
    report = tg.explain(tg.grad(lambda x: ops.max_pool2d(x, 3, 2, 1).sum()), x)
    assert sum(counts.bytes for counts, _ in report.counts) < 6 * x.nbytes


def zeros(*shape):
    return tg.from_numpy(np.zeros(shape, np.float32))


def test_counts_see_wasted_sectors(emulator, monkeypatch):
    def share(function):
        (kernel,) = tg.explain(function, zeros(2048, 2048)).kernels
        return kernel.counts.bytes / kernel.counts.least_bytes

    assert share(lambda x: x * 2) == share(lambda x: x.T * 2) == 1
    assert share(lambda x: x[:, ::16] * 2) == (8 + 1) / 2  # Each load uses one float of a sector's eight.
    monkeypatch.setattr(schedule, "crossings_of", lambda kernel, vector: {})
    assert share(lambda x: x.T * 2) > 4


@pytest.mark.parametrize("name", ["bias_gelu", "layer_norm_gradient", "transpose", "vocabulary_softmax", "conv_relu"])
def test_large_workloads_fill_a_card_and_waste_little(name, emulator, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "benchmarks")
    from gpu_workloads import report_on

    for counts, _ in report_on(name).counts:
        assert counts.bytes <= (2 if name == "conv_relu" else 1.25) * counts.least_bytes
        assert max(counts.blocks) >= 2 * 132 or counts.least_bytes < 10_000  # That one joins partial results.
