"""Matmul and convolution kernels at awkward shapes, and windows, against NumPy loops."""

import itertools

import numpy as np
import pytest
from helpers import Net, check, finite_differences, samples, uniform

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.kernels.cpu.matmul import contraction, winograd
from tensorgraph.operators.nn import sliding_windows


def whole(shape, dtype, seed=0):
    """Small whole numbers, whose products add up exactly in any order."""
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "int64"])
@pytest.mark.parametrize("layout", ["NN", "NT", "TN", "TT"])
def test_matmul(layout, dtype, graph_mode):
    def function(x, y, bias):
        return (x.T if layout[0] == "T" else x) @ (y.T if layout[1] == "T" else y) + bias

    sizes = [(1, 300, 70), (2, 300, 333), (131, 513, 10), (23, 17, 65), (7, 6400, 9), (5, 2053, 7), (530, 3, 601)]
    for rows, depth, columns in sizes:
        x, y, bias = whole((rows, depth), dtype), whole((depth, columns), dtype, 1), whole(columns, dtype, 2)
        stored = [np.ascontiguousarray(z.T) if how == "T" else z for z, how in zip((x, y), layout, strict=True)]
        want = (x.astype(np.int64) @ y.astype(np.int64) + bias.astype(np.int64)).astype(dtype)
        np.testing.assert_array_equal(Net(function)(*map(Tensor, (*stored, bias))).asnumpy(), want, strict=True)


def test_batches_and_views_are_read_in_place(graph_mode):
    def function(x, y):
        heads = x.reshape(3, 21, 4, 10).swapaxes(1, 2)
        return ((heads @ y[:, ::-1, 1:]) * 2).swapaxes(1, 2).reshape(3, 21, -1)

    x, y = whole((3, 21, 40), "float32"), whole((4, 10, 20), "float32", 1)
    assert len(tg.explain(function, Tensor(x), Tensor(y)).kernels) == 1
    np.testing.assert_array_equal(Net(function)(Tensor(x), Tensor(y)).asnumpy(), function(x, y))


def convolved(x, w, strides, widths, dilations, groups):
    x = np.pad(x, [(0, 0), (0, 0), *widths])
    counts = [
        (n - (k - 1) * d - 1) // s + 1 for n, k, s, d in zip(x.shape[2:], w.shape[2:], strides, dilations, strict=True)
    ]
    total = 0
    for tap in np.ndindex(w.shape[2:]):
        index = [
            slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, n, s in zip(tap, dilations, counts, strides, strict=True)
        ]
        part = x[(..., *index)].reshape(len(x), groups, -1, *counts)
        total = total + np.einsum("ngc...,goc->ngo...", part, w[(..., *tap)].reshape(groups, -1, w.shape[1]))
    return total.reshape(len(x), -1, *counts)


# The input's and the weight's shapes, strides, padding, dilations and groups.
CONVOLUTIONS = [
    ((2, 3, 40), (5, 3, 4), (3,), [(2, 1)], (2,), 1),
    ((6, 1, 28, 28), (6, 1, 5, 5), (1, 1), [(2, 2)] * 2, (1, 1), 1),
    ((2, 40, 9, 70), (19, 40, 3, 3), (1, 1), [(1, 1)] * 2, (1, 2), 1),
    ((3, 6, 15, 14), (8, 3, 3, 2), (2, 3), [(1, 0), (0, 2)], (1, 1), 2),
    ((2, 5, 12, 21), (5, 1, 3, 3), (2, 1), [(1, 1)] * 2, (1, 1), 5),
    ((2, 9, 7, 7), (12, 9, 1, 1), (2, 2), [(0, 0)] * 2, (1, 1), 1),
    ((2, 3, 7, 6), (4, 3, 2, 1), (3, 1), [(4, 5), (2, 3)], (1, 1), 1),
    ((1, 4, 5, 5), (7, 4, 5, 5), (1, 1), [(0, 0)] * 2, (1, 1), 1),
    ((2, 2, 5, 6, 7), (3, 2, 2, 3, 2), (1, 2, 2), [(1, 0), (0, 0), (1, 1)], (2, 1, 2), 1),
]


@pytest.mark.parametrize("case", CONVOLUTIONS, ids=range(len(CONVOLUTIONS)))
def test_convolution_and_its_gradients(case, mode, device):
    x, w, settings = whole(case[0], "float32"), whole(case[1], "float32", 1), case[2:]
    want = convolved(x, w, *settings)
    sens, net = whole(want.shape, "float32", 2), Net(lambda x, w: sliding_windows.convolve(x, w, *settings))
    got, (dx, dw) = tg.value_and_grad(net, (0, 1), sens_param=True)(Tensor(x), Tensor(w), Tensor(sens))
    np.testing.assert_array_equal(got.asnumpy(), want, strict=True)
    # The result is linear in each operand, so a gradient times any direction is the result for that direction.
    for seed in range(3):
        u, v = (np.random.default_rng(seed).integers(-99, 99, z.shape).astype(float) for z in (x, w))
        assert (dx.asnumpy() * u).sum() == (convolved(u, w, *settings) * sens).sum()
        assert (dw.asnumpy() * v).sum() == (convolved(x, v, *settings) * sens).sum()
    transposed = Net(lambda g, w: sliding_windows.convolve_transposed(g, w, *settings, x.shape[2:]))(
        Tensor(sens), Tensor(w)
    )
    np.testing.assert_array_equal(transposed.asnumpy(), dx.asnumpy())


@pytest.fixture
def winograd_plans(monkeypatch, graph_mode):
    """Takes Winograd's way wherever it applies, and lists those products."""
    plans, product = [], winograd._Plan.product
    monkeypatch.setattr(contraction, "_WINOGRAD_MARGIN", np.inf)
    monkeypatch.setattr(winograd._Plan, "product", lambda plan, other: plans.append(plan) or product(plan, other))
    return plans


# The input's and the weight's shapes, padding, groups, and a dtype.
WINOGRAD = [
    ((2, 5, 6, 4), (7, 5, 3, 3), [(1, 1)] * 2, 1, "float32"),
    ((3, 5, 7, 7), (17, 5, 3, 3), [(1, 1)] * 2, 1, "float32"),
    ((2, 4, 13, 70), (6, 4, 3, 3), [(0, 0)] * 2, 1, "float32"),
    ((2, 4, 6, 67), (6, 4, 3, 3), [(0, 0)] * 2, 1, "float32"),
    ((1, 70, 4, 522), (9, 70, 3, 3), [(0, 0)] * 2, 1, "float32"),
    ((3, 9, 11, 8), (270, 9, 3, 3), [(1, 0), (2, 0)], 1, "float32"),
    ((23, 12, 20, 22), (18, 4, 3, 3), [(1, 1)] * 2, 3, "float32"),
    ((2, 4, 5, 4, 6), (6, 4, 2, 3, 3), [(0, 0), (1, 1), (1, 1)], 1, "float64"),
    ((2, 6, 8, 8), (20, 6, 3, 3), [(1, 1)] * 2, 1, "float16"),
]


@pytest.mark.parametrize("case", WINOGRAD, ids=[f"CPU-{number}" for number in range(len(WINOGRAD))])
def test_winograd_and_its_gradients(case, winograd_plans):
    x_shape, w_shape, widths, groups, dtype = case
    x, w, settings = (
        whole(x_shape, dtype),
        whole(w_shape, dtype, 1),
        ([1] * len(widths), widths, [1] * len(widths), groups),
    )
    want = convolved(x.astype(float), w.astype(float), *settings)
    sens, net = whole(want.shape, dtype, 2), Net(lambda x, w: sliding_windows.convolve(x, w, *settings) + 1)
    got, (dx, dw) = tg.value_and_grad(net, (0, 1), sens_param=True)(Tensor(x), Tensor(w), Tensor(sens))
    assert {plan.pairs.sums_taps for plan in winograd_plans} == {True, False}
    np.testing.assert_array_equal(got.asnumpy(), want + 1)
    u, v = (np.random.default_rng(3).integers(-99, 99, z.shape).astype(float) for z in (x, w))
    assert (dx.asnumpy() * u).sum() == (convolved(u, w.astype(float), *settings) * sens).sum()
    assert (dw.asnumpy() * v).sum() == (convolved(x.astype(float), v, *settings) * sens).sum()


@pytest.mark.parametrize("wild", [np.inf, -np.inf, np.nan, 3e38])
@pytest.mark.parametrize("operand", [0, 1])
def test_winograd_gives_way_to_infinities(operand, wild, winograd_plans):
    settings = (1, 1), [(0, 0)] * 2, (1, 1), 1
    net = Net(lambda x, w: sliding_windows.convolve(x, w, *settings))
    for value in (0.01, wild, 0.02):
        operands = [uniform(shape) ** 2 / 99 + 0.01 for shape in ((2, 8, 10, 12), (16, 8, 3, 3))]
        operands[operand][1, 3, 1, 1:3] = value
        with np.errstate(all="ignore"):
            want = convolved(*(z.astype(float) for z in operands), *settings)
        np.testing.assert_allclose(net(*map(Tensor, operands)).asnumpy(), want, rtol=1e-5)
    assert len(winograd_plans) == 1


def test_winograd_keeps_its_error_bound(winograd_plans):
    random, settings = np.random.default_rng(0), ((1, 1), [(0, 0)] * 2, (1, 1), 1)
    x, w = (np.float32(random.normal(size=z) * 10 ** random.uniform(-3, 3, z)) for z in ((2, 8, 10, 12), (16, 8, 3, 3)))
    error = Net(lambda x, w: sliding_windows.convolve(x, w, *settings))(Tensor(x), Tensor(w)).asnumpy()
    error = error - convolved(x.astype(float), w.astype(float), *settings)
    sizes = np.broadcast_to(np.abs(w).max((2, 3), keepdims=True), w.shape)
    assert winograd_plans
    assert (np.abs(error) <= 8 * 2.0**-23 * convolved(np.abs(x), sizes, *settings)).all()


@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
def test_a_batch_of_convolutions(axes, mode):
    (x_shape, w_shape, *settings) = CONVOLUTIONS[3]
    x, w = whole((2, *x_shape), "float32"), whole((2, *w_shape), "float32", 1)
    mapped = tg.vmap(lambda x, w: sliding_windows.convolve(x, w, *settings), axes)
    got = mapped(*(Tensor(z if axis == 0 else z[0]) for z, axis in zip((x, w), axes, strict=True)))
    want = [convolved(x[n * (axes[0] == 0)], w[n * (axes[1] == 0)], *settings) for n in range(2)]
    np.testing.assert_array_equal(got.asnumpy(), want)


def test_a_convolution_stores_no_patches_and_takes_the_work_after_it():
    x, w = map(Tensor, samples((4, 32, 30, 30), (32, 32, 3, 3)))
    report = tg.explain(
        lambda x, w: ops.relu(sliding_windows.convolve(x, w, (1, 1), [(0, 0)] * 2, (1, 1), 1) + 1), x, w
    )
    assert (len(report.kernels), report.intermediate_bytes) == (1, 0)


@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(2, 2, 1), (3, 2, 1), (3, 1, 2), (2, 3, 1), (5, 1, 1), (6, 2, 1), (4, 1, 2)]
)
@pytest.mark.parametrize(
    ("ours", "theirs"), [(sliding_windows.window_maxima, np.max), (sliding_windows.window_sums, np.sum)]
)
def test_windows(ours, theirs, size, stride, dilation, mode, device):
    def reference(x):
        starts = [range(0, extent - (size - 1) * dilation, stride) for extent in x.shape[1:]]
        parts = [x[:, i::dilation, j::dilation][:, :size, :size] for i, j in itertools.product(*starts)]
        return np.stack([theirs(part, (1, 2)) for part in parts], -1).reshape(len(x), *map(len, starts))

    x, net = uniform((2, 7, 8), dtype="float64"), Net(lambda x: ours(x, (size,) * 2, (stride,) * 2, (dilation,) * 2))
    check(net(Tensor(x)), reference(x), "float64", scale=10)
    (want,) = finite_differences(lambda x: (reference(x) ** 2).sum(), [x])
    np.testing.assert_allclose(tg.grad(lambda x: net(x) ** 2)(Tensor(x)).asnumpy(), want, rtol=1e-6, atol=1e-6)


def test_the_first_of_equal_maxima_gets_the_gradient(mode):
    gradient = tg.grad(lambda x: sliding_windows.window_maxima(x, (2, 2), (2, 2), (1, 1)))
    assert gradient(Tensor([[0.0, 1.0], [1.0, 1.0]])).tolist() == [[0, 1], [0, 0]]
    x, want = np.zeros((5, 5), np.float32), np.zeros((5, 5))
    x[1, 3] = x[1, 4] = x[2, 0] = want[1, 3] = 1
    check(tg.grad(lambda x: sliding_windows.window_maxima(x, (5, 5), (1, 1), (1, 1)))(Tensor(x)), want)


@pytest.mark.parametrize("pool", [ops.max_pool2d, ops.avg_pool2d])
@pytest.mark.parametrize("window", [(13, 13), (1, 99), (31, 3)])
def test_the_gradient_of_a_pool_stores_nothing_for_each_tap(pool, window):
    x = ops.ones((2, 4, 64, 128))
    report = tg.explain(tg.grad(lambda x: pool(x, window, 1).square().sum()), x)
    assert report.intermediate_bytes < 6 * x.nbytes


@pytest.mark.parametrize(("stride", "dilation"), [(1, 5), (2, 3), (2, 6), (3, 2)])
def test_the_gradients_of_dilated_windows(stride, dilation, mode):
    def loss(x, w):
        pooled = sliding_windows.window_sums(x, (3,), (stride,), (dilation,))
        return (ops.conv1d(x, w, None, stride, "pad", 2, dilation) ** 2).sum() + (pooled**2).sum()

    def reference(x, w):
        pooled = convolved(x, np.ones((2, 1, 3)), (stride,), [(0, 0)], (dilation,), 2)
        return (convolved(x, w, (stride,), [(2, 2)], (dilation,), 1) ** 2).sum() + (pooled**2).sum()

    arrays = samples((1, 2, 20), (3, 2, 3), dtype="float64")
    found = Net(tg.grad(loss, (0, 1)))(*map(Tensor, arrays))
    for got, want in zip(found, finite_differences(reference, arrays), strict=True):
        np.testing.assert_allclose(got.asnumpy(), want, rtol=1e-6, atol=1e-6)


def test_the_gradient_of_a_dilated_pool_stores_nothing_for_the_gaps():
    x = ops.ones((2, 4, 64, 128))
    report = tg.explain(tg.grad(lambda x: ops.max_pool2d(x, 7, 1, 3, dilation=5).square().sum()), x)
    assert report.intermediate_bytes < 6 * x.nbytes


def test_the_second_derivative_of_a_long_window(mode):
    def loss(x):
        return (sliding_windows.window_sums(x, (6,), (1,), (1,)) ** 2).sum() / 2

    band = np.array([[row <= column < row + 6 for column in range(9)] for row in range(4)], np.float64)
    check(tg.jacrev(tg.grad(loss))(Tensor(uniform((9,), dtype="float64"))), band.T @ band, "float64")
