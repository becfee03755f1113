"""Exact kernel counts, since a lost fusion still gives right answers; and the answers too."""

import numpy as np
import pytest
from helpers import Net, as_tuple, check, counting, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Tensor, ops

pytestmark = pytest.mark.usefixtures("device")


def compiled(function, arrays, kernels):
    """Check the number of kernels, both reported and launched, and return the results and the report."""
    tensors = list(map(Tensor, arrays))
    report = tg.explain(function, *tensors)
    assert len(report.kernels) == kernels, report
    with counting() as counts:
        results = as_tuple(tg.jit(function)(*tensors))
    assert counts["launches"] == kernels
    return results, report


def check_fused(function, shapes, kernels=1, scale=1):
    """`function` takes the module to use, ops or NumPy, and then the operands."""
    arrays = samples(*shapes)
    results, report = compiled(lambda *xs: function(ops, *xs), arrays, kernels)
    for got, want in zip(results, as_tuple(function(np, *wide(arrays))), strict=True):
        check(got, want, scale=scale)
    return report


def softmax(m, x, axis=-1):
    weights = m.exp(x - x.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def layer_norm(m, x, gamma, beta, axis=-1):
    centered = x - x.mean(axis=axis, keepdims=True)
    return centered / m.sqrt((centered**2).mean(axis=axis, keepdims=True) + 1e-5) * gamma + beta


def shared_and_transposed(m, x, b):
    y = m.tanh(x * b)
    return y + 1, m.exp(y).T, y * y


def long_chain(m, x):
    for _ in range(40):
        x = m.sin(x) * 0.5 + x * 0.25
    return x


def concatenate(m, pieces, axis):
    return (np.concatenate if m is np else ops.concat)(pieces, axis)


ONE_KERNEL = {
    "chain": (lambda m, x, y: m.tanh(x * y + 1) - m.exp(y), [(301, 333)] * 2),
    "long_chain": (long_chain, [(301, 33)]),
    "transposes": (lambda m, x, y: (m.exp(x.T) + y).T * x, [(301, 333), (333, 301)]),
    "own_transpose": (lambda m, x: (y := m.exp(x)) + y.T, [(301, 301)]),
    "broadcasts": (lambda m, x, r, c: x * m.exp(r) + m.sin(c), [(301, 333), (333,), (301, 1)]),
    "several_outputs": (shared_and_transposed, [(301, 333), (333,)]),
    "outputs_of_two_shapes": (lambda m, x, b: ((y := m.exp(b)), x * y), [(301, 333), (333,)]),
    "siblings": (lambda m, x: (x + 1, m.exp(x), x.max(axis=1), x.mean(axis=0), x.mean()), [(301, 333)]),
    "merged_heads": (lambda m, x, b: m.transpose(x, (0, 2, 1, 3)).reshape(4, 50, 96) + b, [(4, 3, 50, 32), (96,)]),
    "incompatible_reshape": (lambda m, x, b: m.exp(x).reshape(400, 600) * b, [(600, 400), (600,)]),
    "slices": (lambda m, x: (y := m.exp(x))[1:, ::2] - y[:-1, ::-2], [(301, 333)]),
    "concat": (lambda m, x: x * concatenate(m, [-x[:, 100:], x[:, :100]], 1), [(301, 333)]),
    "tile": (lambda m, x, y: m.tile(x, (3, 2)) + y, [(100, 111), (300, 222)]),
    "mean_and_more": (lambda m, x: m.sqrt((x * x).mean() + 1), [(301, 333)]),
    "two_row_sums": (
        lambda m, x, y: x / (x * x).sum(axis=1)[:, None] + y / (y * y).sum(axis=1)[:, None],
        [(301, 333)] * 2,
    ),
    "mean_of_rows": (lambda m, x: m.log(m.exp(x).sum(axis=1)).mean(), [(901, 111)]),
    "group_norm": (
        lambda m, x, g: layer_norm(m, x.reshape(6, 4, -1), 1, 0).reshape(x.shape) * g,
        [(6, 16, 21, 21), (16, 1, 1)],
    ),
    "adam": (
        lambda m, w, g, a, v: (a := 0.9 * a + 0.1 * g, v := v * v + g * g + 1, w - 0.01 * a / m.sqrt(v)),
        [(301, 333)] * 4,
    ),
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_one_kernel(name):
    assert check_fused(*ONE_KERNEL[name]).intermediate_bytes == 0


ROWS = [
    ((301, 333), -1),
    ((4, 5), -1),
    ((1, 50), -1),
    ((20_011, 3), -1),
    ((3, 60_001), -1),
    ((301, 333), 0),
    ((9, 21, 515), 1),
]


def within_one_kernel(shape):
    """A GPU shares a few longer rows among many blocks, in several kernels."""
    return shape if tg.get_context("device_target") == "CPU" else tuple(min(extent, 30_001) for extent in shape)


@pytest.mark.parametrize(("shape", "axis"), ROWS)
def test_softmax_and_its_gradient(shape, axis):
    shape = within_one_kernel(shape)
    check_fused(lambda m, x: softmax(m, x, axis), [shape])
    arrays = samples(shape, shape)
    (got,), _ = compiled(ops.GradOperation(sens_param=True)(lambda x: softmax(ops, x, axis)), arrays, 1)
    x, dy = wide(arrays)
    y = softmax(np, x, axis)
    check(got, y * (dy - (dy * y).sum(axis, keepdims=True)))


@pytest.mark.parametrize(("shape", "axis"), [*ROWS[:3], ROWS[4], ((20_011, 4), -1), ((9, 21, 23, 23), (0, 2, 3))])
def test_layer_norm_and_its_gradient(shape, axis):
    shape = within_one_kernel(shape)
    channels = shape[-1:] if axis == -1 else (shape[1], 1, 1)
    check_fused(lambda m, *xs: layer_norm(m, *xs, axis), [shape, channels, channels], scale=10)
    arrays = samples(shape, channels, channels, shape)
    gradient = ops.GradOperation(get_all=True, sens_param=True)(lambda *xs: layer_norm(ops, *xs, axis))
    (dx, dgamma, dbeta), _ = compiled(gradient, arrays, 1)
    x, gamma, _, dy = wide(arrays)
    unit, g, others = layer_norm(np, x, 1, 0, axis), dy * gamma, 0 if axis == -1 else axis
    slope = g - g.mean(axis, keepdims=True) - unit * (g * unit).mean(axis, keepdims=True)
    check(dx, slope / np.sqrt(x.var(axis, keepdims=True) + 1e-5), scale=100)
    check(dgamma, (dy * unit).sum(others).reshape(channels), scale=100)
    check(dbeta, dy.sum(others).reshape(channels), scale=100)


def gaussian(m, x, y):
    return m.exp(-((x[:, None] - y[None]) ** 2).sum(axis=-1))


@pytest.mark.parametrize("dimensions", [3, 9])
@pytest.mark.parametrize(
    "function",
    [
        lambda m, x, y: gaussian(m, x, y).sum(axis=1),
        lambda m, x, y: ((k := gaussian(m, x, y)).sum(axis=0), k.max(axis=1)),
        lambda m, x, y: m.broadcast_to(x[:, None], (len(x), *y.shape)).max(axis=(0, 2)),
    ],
)
def test_broadcast_that_feeds_a_reduction_is_not_stored(function, dimensions):
    assert check_fused(function, [(501, dimensions), (403, dimensions)]).intermediate_bytes == 0


def test_broadcast_that_feeds_two_kernels_is_computed_twice():
    def sinkhorn(m, x, y):
        affinity = m.exp(-((x[:, None] - y) ** 2))
        return (affinity / affinity.sum(axis=0)).sum(axis=1)

    assert len(tg.explain(lambda *xs: sinkhorn(ops, *xs), *map(Tensor, samples(501, 403))).kernels) == 1
    twice = lambda m, x, y: (k := m.exp(-((x[:, None] - y) ** 2))) / k.sum(axis=0) / k.sum(axis=1)[:, None]  # noqa: E731
    assert check_fused(lambda *xs: twice(*xs).max(axis=1), [501, 403], kernels=2).intermediate_bytes < 4096


def test_gradient_over_all_pairs_stores_nothing_per_pair():
    arrays = samples((501, 3), (403, 3))
    gradient = tg.grad(lambda x, y: gaussian(ops, x, y).sum(), (0, 1))
    (dx, dy), report = compiled(gradient, arrays, 1)
    x, y = wide(arrays)
    pull = -2 * gaussian(np, x, y)[..., None] * (x[:, None] - y)
    check(dx, pull.sum(1), scale=10)
    check(dy, -pull.sum(0), scale=10)
    assert report.intermediate_bytes == 0


BOUNDARIES = {
    "a matmul or convolution reads its operands from memory": (lambda m, x: m.tanh(x * 0.1) @ x.T, [(30, 40)], 2),
    "different axes": (lambda m, x: softmax(m, softmax(m, x, 0), 1), [(30, 40)], 2),
    "all threads share its reduction": (lambda m, x: x - x.mean(), [(600_001,)], 2),
    "another order": (lambda m, x: x.sum(axis=1) - x.sum(axis=1)[::-1], [(30, 4)], 2),
    "no affine index": (lambda m, x, b: x.T.reshape(6, 4) * b, [(6, 4), (4,)], 2),
    "piece by piece": (lambda m, x: concatenate(m, [x * k for k in range(6)], 0) + 1, [(30, 40)], 2),
    "size limit": (lambda m, x: long_chain(m, long_chain(m, x)), [(30,)], 2),
}


@pytest.mark.parametrize("reason", BOUNDARIES)
def test_each_boundary_has_its_reason(reason):
    report = check_fused(*BOUNDARIES[reason])
    assert reason in report.kernels[-1].boundaries[0]


def test_work_after_a_matmul(device):
    shapes, kernels = [(101, 70), (90, 70), (90,)], {"CPU": 1, "GPU": 2}[device]
    report = check_fused(lambda m, x, w, b: m.tanh(x @ w.T * 0.01 + b), shapes, kernels)
    assert ("takes no work on its result" in str(report)) == (device == "GPU")
    check_fused(lambda m, x, w: m.transpose((x @ w).reshape(7, 5, 9, 10), (2, 0, 3, 1)), [(35, 8), (8, 90)], scale=5)


def test_intermediates_share_memory(device):
    def layers(m, x, w):
        for _ in range(10):
            x = m.tanh(x @ w * 0.02)
        return x

    kernels = {"CPU": 10, "GPU": 20}[device]
    assert check_fused(layers, [(64, 64)] * 2, kernels).intermediate_bytes == 2 * 64 * 64 * 4


def test_graph_far_deeper_than_the_recursion_limit():
    def deep(m, x):
        for _ in range(1500):
            x = x + m.sin(x) * 2**-10
        return x

    x = uniform(33, 0.5, 2.5, "float64")
    value, slope = tg.jit(tg.value_and_grad(lambda x: deep(ops, x)))(Tensor(x))
    np.testing.assert_allclose(value.asnumpy(), deep(np, x), rtol=1e-12)
    np.testing.assert_allclose(slope.asnumpy(), (deep(np, x + 1e-6) - deep(np, x - 1e-6)) / 2e-6, rtol=1e-7)


def test_sibling_reductions_of_which_one_lacks_the_contiguous_axis(graph_mode, device):
    x = uniform((3, 2, 4))
    got = Net(lambda x: (x.permute(1, 2, 0).sum(1).amax(1), x.permute(1, 2, 0).sum(2).amax(1)))(Tensor(x))
    check(got[0], x.astype(float).sum(2).max(0), scale=4)
    check(got[1], x.astype(float).sum(0).max(1), scale=4)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8", "bool"])
@pytest.mark.parametrize("shape", [(1, 100, 333), (3, 37, 61), (2, 700, 300)])
def test_transposes_in_blocks(shape, dtype, graph_mode):
    x, y = (
        (uniform(each, 0, 9, seed=n) // 5).astype(dtype) for n, each in enumerate((shape, (shape[0], *shape[:0:-1])))
    )
    got = Net(lambda x, y: ops.maximum(x.swapaxes(1, 2), y) == x[:, ::-1].swapaxes(1, 2))(Tensor(x), Tensor(y))
    check(got, np.maximum(x.swapaxes(1, 2), y) == x[:, ::-1].swapaxes(1, 2), "bool")


def test_eager_mode_fuses_a_large_composed_operator_and_a_backward_pass():
    x, sens = samples((300, 500), (300, 500))
    shares = np.exp(x.astype(float)) / np.exp(x.astype(float)).sum(1, keepdims=True)
    with counting() as grown:
        got, gradient = tg.value_and_grad(ops.softmax, sens_param=True)(Tensor(x), Tensor(sens))
    check(got, shares)
    check(gradient, shares * (sens - (shares * sens).sum(1, keepdims=True)))
    assert (grown["launches"], grown["traces"]) == (2, 0)


@pytest.mark.parametrize("length", [5, 16, 17, 33, 64, 100, 128, 129])
def test_short_rows_and_long_columns(length, graph_mode):
    x = uniform((40_000 // length, length))
    check(Net(ops.softmax)(Tensor(x)), np.exp(x.astype(float)) / np.exp(x.astype(float)).sum(1, keepdims=True))
    wide_rows = uniform((100, 30 * length))
    check(Net(lambda x: x.sum(0))(Tensor(wide_rows)), wide_rows.astype(float).sum(0), scale=20)


@pytest.mark.parametrize("shape", [(700, 512), (350_001,), (700, 500)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_results_that_go_past_the_caches(shape, dtype, graph_mode, monkeypatch):
    monkeypatch.setattr("tensorgraph.kernels.cpu.codegen.schedule._USABLE_CACHE", 0)
    x = np.random.default_rng(0).integers(-1, 2, shape).astype(dtype)
    for function in (lambda x: x * x[:1] + 2, lambda x: x - x.max(axis=-1, keepdims=True)):
        np.testing.assert_array_equal(tg.jit(function)(Tensor(x)).asnumpy(), function(x), strict=True)
