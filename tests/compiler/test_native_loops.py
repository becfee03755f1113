"""Loops that run inside the driver, and scatters whose rows are never stored."""

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.compiler.program import loops


@pytest.fixture(autouse=True)
def no_loop_in_python(monkeypatch):
    monkeypatch.delattr(loops.Loop, "run")


@pytest.mark.parametrize("count", [0, 1, 2, 17, 700])
@pytest.mark.parametrize("width", [3, 15_000])
def test_carries_sequences_and_stacks(count, width, mode):
    def step(carry, x):
        a, b = carry
        return (b * 0.5 + x, a), (a - b).sum()

    xs, a, b = (uniform(shape, dtype="float64", seed=seed) for seed, shape in enumerate([count, width, width]))
    (first, second), sums = Net(lambda a, b, xs: ops.Scan()(step, (a, b), xs))(*map(Tensor, (a, b, xs)))
    wanted = []
    for x in xs:
        (a, b), total = step((a, b), x)
        wanted.append(total)
    for got, want in zip((first, second, sums), (a, b, np.array(wanted)), strict=True):
        check(got, want, "float64", width)


@pytest.mark.parametrize("width", [1, 100_000])
def test_a_while_loop_stops_in_the_right_iteration(width, graph_mode):
    def last(x, limit):
        return ops.WhileLoop()(lambda x: x.max() < limit, lambda x: x * 1.01, x).sum()

    net = Net(tg.value_and_grad(last))
    for count in (0, 1, 15, 16, 17, 33, 150):
        value, slope = net(ops.ones(width, tg.float64), Tensor(1.01 ** (count - 0.5), tg.float64))
        check(value, width * 1.01**count, "float64")
        check(slope, np.full(width, 1.01**count), "float64")


def test_a_failed_check_names_its_own_iteration(graph_mode):
    table = ops.arange(40.0)
    net = Net(lambda stop: ops.ForiLoop()(0, stop, lambda i, total: total + table[i], 0.0))
    assert net(Tensor(40)) == 780
    with pytest.raises(IndexError, match="40"):
        net(Tensor(100))


def test_a_weights_gradient_is_one_product_after_the_loop():
    def loss(w, start, xs):
        return (ops.Scan()(lambda h, x: (ops.tanh(h @ w.T + x),) * 2, start, xs)[1] ** 2).sum()

    def in_numpy(w):
        h, total = start, 0
        for x in xs:
            total += ((h := np.tanh(h @ w.T + x)) ** 2).sum()
        return total

    w, start, xs, direction = (
        uniform(x, dtype="float64", seed=len(x)) / 9 for x in [(64, 64), (20, 64), (5, 20, 64), (1, 64, 64)]
    )
    got = tg.jit(tg.grad(loss))(*map(Tensor, (w, start, xs))).asnumpy()
    want = (in_numpy(w + 1e-6 * direction[0]) - in_numpy(w - 1e-6 * direction[0])) / 2e-6
    np.testing.assert_allclose((got * direction).sum(), want, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((64,), "float32"), ((3, 21), "float64"), ((300,), "int32"), ((9,), "float16")]
)
@pytest.mark.parametrize(("name", "combine"), [("sum", np.add), ("max", np.maximum)])
def test_a_gather_that_feeds_a_scatter_is_not_stored(shape, dtype, name, combine, graph_mode):
    def function(x, sources, targets, weights):
        return getattr(ops, f"unsorted_segment_{name}")(x[sources] * weights, targets, 50)

    random = np.random.default_rng(0)
    x, weights = (random.integers(-3, 4, each).astype(dtype) for each in [(70, *shape), (4001, *shape[:-1], 1)])
    sources, targets = random.integers(0, 70, 4001), np.arange(4001) * 7 % 50
    want = np.zeros((50, *shape), dtype)
    combine.at(want, targets, x[sources] * weights)
    tensors = list(map(Tensor, (x, sources, targets, weights)))
    np.testing.assert_array_equal(Net(function)(*tensors).asnumpy(), want, strict=True)
    assert tg.explain(function, *tensors).intermediate_bytes < 4001 * 8 * 2 + want.nbytes * 4
