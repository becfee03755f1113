"""What is traced and compiled again, and what is not."""

import math

import numpy as np
import pytest
from helpers import Net, check, counting, same_bits, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops
from tensorgraph.kernels.cpu.runtime import rows

pytestmark = pytest.mark.usefixtures("graph_mode")


@pytest.fixture
def empty_caches(monkeypatch, tmp_path):
    monkeypatch.setattr(rows, "_loaded", {})
    monkeypatch.setenv("TENSORGRAPH_CACHE_DIR", str(tmp_path))


BATCHED = {
    "elementwise": lambda m, x, b: m.tanh(x + b) * 2,
    "softmax": lambda m, x, b: (e := m.exp(x - x.max(axis=1, keepdims=True))) / e.sum(axis=1, keepdims=True),
    "mean": lambda m, x, b: ((x * b) ** 2).mean() * 2,
    "flat_mean": lambda m, x, b: (x * x).mean(),
    "column_mean": lambda m, x, b: (x * b).mean(axis=0) + 3,
    "mean_of_rows": lambda m, x, b: m.exp(x).mean(axis=1).mean(),
    "matmul": lambda m, x, b: x @ m.broadcast_to(b[:, None], (len(b), 20)) * 0.001,
}


@pytest.mark.filterwarnings("ignore:.*has been traced")
@pytest.mark.parametrize("width", [10, 3000])
@pytest.mark.parametrize("step", [1, 37])
@pytest.mark.parametrize("name", BATCHED)
def test_fifty_batch_sizes_compile_at_most_three_variants(name, width, step, empty_caches):
    net = Net(lambda *xs: BATCHED[name](ops, *xs))
    whole, bias = samples((50 * step, width), width)
    with counting() as counts:
        for batch in range(1, 50 * step + 1, step):
            check(net(Tensor(whole[:batch]), Tensor(bias)), BATCHED[name](np, *wide([whole[:batch], bias])))
    assert counts["launches"] == 50
    assert 1 <= counts["compiles"] <= 3


def test_other_constants_need_no_new_code(empty_caches):
    x = uniform(9)
    with counting() as counts:
        for factor in (2, 3, 0.5):
            check(Net(lambda x, factor=factor: x * factor + 2)(Tensor(x)), x * factor + 2)
    assert (counts["traces"], counts["compiles"]) == (3, 1)


@pytest.mark.parametrize("kind", [float, np.float64])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_changing_float_neither_compiles_nor_retraces(dtype, kind):
    def function(x, rate):
        assert isinstance(rate, float)
        return x * (1 - rate**2) + rate, rate / 2

    net, x = Net(function), uniform(9, dtype=dtype)
    for rate in (0.1, 0.2):
        net(Tensor(x), kind(rate))
    with counting() as counts:
        for rate in np.linspace(-1, 1, 21).tolist():
            got, half = net(Tensor(x), kind(rate))
            same_bits(got.asnumpy(), function(x, rate)[0])
            assert (type(half), half) == (kind, rate / 2)
    assert (counts["traces"], counts["compiles"]) == (0, 0)


def test_a_branch_on_a_changing_float_traces_once_per_outcome():
    net = Net(lambda x, rate: x * rate if rate > 0 else x - rate)
    with counting() as counts:
        for rate in (1.0, 2.0, -1.0, 3.0, -2.0, 0.0, 4.0):
            check(net(Tensor(2), rate), 2 * rate if rate > 0 else 2 - rate)
    assert counts["traces"] == 3


@pytest.mark.parametrize(
    "use",
    [
        math.sqrt,
        np.sqrt,
        round,
        int,
        lambda r: float(f"{r:.1f}"),
        lambda r: {r: r}[r],
        lambda r: np.array([r])[0],
        Tensor,
    ],
)
def test_a_changing_float_that_python_needs_gives_the_right_answer(use):
    net = Net(lambda x, rate: x * use(rate))
    for rate in (1.0, 2.25, 4.0, 9.0, 4.0):
        check(net(Tensor([2.0]), rate), [2 * float(use(rate))])


def test_an_error_in_float_arithmetic_is_raised_on_the_call_that_makes_it():
    net = Net(lambda x, rate: x * (1 / rate))
    for rate in (1.0, 2.0, 4.0):
        check(net(Tensor(4.0), rate), 4 / rate)
    with pytest.raises(ZeroDivisionError):
        net(Tensor(4.0), 0.0)


def test_a_gradient_rebuilt_in_a_loop_traces_once():
    weight, x = Parameter([3.0]), Tensor([2.0])
    function = lambda x: x * x * x * weight  # noqa: E731
    net = Net(function)
    forms = [
        (lambda: tg.grad(net)(x), 36),
        (lambda: tg.grad(function)(x), 36),
        (lambda: tg.grad(net.construct)(x), 36),
        (lambda: tg.grad(tg.grad(net))(x), 36),
        (lambda: tg.jit(tg.grad(net, None, weight))(x), 8),
        (lambda: ops.GradOperation(get_by_list=True)(net, tg.ParameterTuple([weight]))(x)[0], 8),
    ]
    with counting() as counts:
        for form, want in forms * 3:
            check(form(), [want])
    assert counts["traces"] == len(forms)


def test_large_eager_operators_run_as_kernels():
    tg.set_context(mode=tg.PYNATIVE_MODE)
    for size, launches in [(100, 0), (1_000_000, 2)]:
        x = uniform(size)
        with counting() as counts:
            check(ops.exp(Tensor(x)) + 1, np.exp(x) + 1)
        assert (counts["launches"], counts["traces"]) == (launches, 0)
