"""Rows whose two statistics are taken piece by piece, against NumPy in float64."""

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Tensor, ops


def reads_of(function, x):
    """Return how many kernels read the whole input."""
    return sum("x0[" in kernel.loops for kernel in tg.explain(function, Tensor(x)).kernels)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((2, 40_000), (1,)), ((70, 2, 22, 22), (0, 2, 3)), ((700, 2, 7, 7), (0, 2, 3)), ((36_864,), (0,))],
)
@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_variance_reads_its_rows_once(shape, axes, offset, gpu, graph_mode):
    x = uniform(shape) + np.linspace(offset, offset + 1, shape[0], dtype=np.float32).reshape(
        -1, *[1] * (len(shape) - 1)
    )
    check(Net(lambda x: x.var(axes))(Tensor(x)), x.astype(np.float64).var(axes), "float32")
    assert reads_of(lambda x: x.var(axes), x) == 1


def test_a_variance_of_odd_values(gpu, graph_mode):
    x = np.repeat(np.float32([[0.1], [1e30], [1], [1]]), 40_000, 1)
    x[1, ::2], x[2, 777], x[3, 777] = -3e30, np.inf, np.nan
    got = Net(lambda x: x.std(1))(Tensor(x)).asnumpy()
    assert 0 <= got[0] < 1e-7
    np.testing.assert_array_equal(got[1:], [np.inf, np.nan, np.nan])


@pytest.mark.parametrize("length", [40_000, 40_009], ids=["whole pieces", "a prime"])
def test_a_softmax_reads_its_rows_twice(length, gpu, graph_mode):
    x = uniform((2, length), dtype="float64") + np.linspace(-900, 900, length)
    x[1, : length // 2] = -np.inf
    weights = np.exp(x - x.max(1, keepdims=True))
    check(Net(ops.softmax)(Tensor(x)), weights / weights.sum(1, keepdims=True), "float64", 1e-2)
    assert reads_of(ops.softmax, x) == 2


def test_a_logsumexp_of_odd_values(gpu, graph_mode):
    x = np.repeat(np.float32([[-np.inf], [0], [0], [-3e38], [-np.inf]]), 40_009, 1)
    x[1, 777], x[2, 777], x[4, -1] = np.inf, np.nan, 5
    got = Net(lambda x: ops.logsumexp(x, 1))(Tensor(x)).asnumpy()
    np.testing.assert_array_equal(got, np.float32([-np.inf, np.inf, np.nan, -3e38, 5]))


def test_rows_in_pieces_take_other_sizes(gpu, graph_mode):
    net = Net(lambda x: x.var((0, 2)))
    for batch, length in [(200, 200), (210, 200), (220, 190), (3, 20_000), (400, 1), (250, 180)]:
        x = uniform((batch, 2, length), seed=batch)
        check(net(Tensor(x)), x.astype(np.float64).var((0, 2)), "float32")


def test_batch_norm_and_its_gradient_make_the_fewest_passes(emulator):
    def normalized(x):
        return ops.batch_norm(x, ops.zeros(64), ops.ones(64), ops.ones(64), ops.zeros(64), training=True)

    x = tg.from_numpy(np.zeros((64, 64, 56, 56), np.float32))
    for report, passes in [
        (tg.explain(normalized, x), 3),
        (tg.explain(ops.GradOperation(sens_param=True)(normalized), x, x + 0), 6),
    ]:
        assert sum(counts.bytes for counts, _ in report.counts) / x.nbytes == pytest.approx(passes, rel=0.02)
