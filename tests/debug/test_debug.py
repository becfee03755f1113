"""detect_nan, profile, compare_modes and gradcheck."""

import functools
import inspect
import itertools
import json
import os
import re

import numpy as np
import pytest
from helpers import Net, check, counting, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, debug, nn, ops


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if line.endswith("# Here.\n"))


def root_of_negative(x):
    y = ops.softmax(x) - 0.5
    z = ops.sqrt(y)  # Here.
    return (z * 2).sum()


def slope_at_zero(x):
    y = ops.relu(x)
    z = ops.sqrt(y * 0)  # Here.
    return z


def zero_times_infinite_slope(x):
    y = x * x
    z = ops.sqrt(y)  # Here.
    return z * 0


def in_a_loop(x):
    def turn(_, y):
        y = y - 1
        return ops.log(y) + 1  # Here.

    return ops.ForiLoop()(0, 5, turn, x.abs() + 3)


def in_one_branch(x):
    if x.sum() > 100:
        return ops.log(x)
    return ops.log(x)  # Here.


def for_each_example(x):
    return tg.vmap(lambda row: ops.acos(row * 3))(x)  # Here.


def in_a_layer(x):
    return nn.LayerNorm((3,))(x / 0.5 * 1e38 * 1e38 + (x == 0))  # Here.


def on_the_host(x):
    return ops.logdet(ops.diag(x + 0.5))  # Here.


NAN_MAKERS = [
    (root_of_negative, Net, "sqrt"),
    (root_of_negative, tg.grad, "sqrt"),
    (zero_times_infinite_slope, tg.grad, "the gradient of sqrt"),
    (in_a_loop, Net, "log"),
    (in_one_branch, Net, "log"),
    (for_each_example, Net, "acos"),
    (in_a_layer, Net, "LayerNorm"),
    (on_the_host, Net, "logdet"),
]


@pytest.mark.parametrize(("function", "transform", "operator"), NAN_MAKERS)
def test_detect_nan_names_the_operator_and_line(function, transform, operator, mode, device):
    x, transformed = Tensor([-1.0, 0.0, 2.0]), transform(function)
    assert np.isnan(transformed(x).asnumpy()).any()
    with debug.detect_nan():
        if function is in_one_branch:
            check(transformed(ops.full((3,), 50.0)), np.log([50] * 3))
        with pytest.raises(
            FloatingPointError, match=f"^{operator} made a NaN at .*test_debug.py:{marked_line(function)}$"
        ):
            transformed(x)
    with counting() as counts:
        assert np.isnan(transformed(x).asnumpy()).any()
    assert counts["traces"] == 0


def test_detect_nan_on_large_tensors_and_after_a_change_of_device(mode):
    with debug.detect_nan():
        tg.set_context(device_target="CPU")
        with pytest.raises(FloatingPointError, match=r"^softmax made a NaN"):
            Net(lambda x: ops.softmax(x))(ops.full((600, 300), -np.inf))


def test_detect_nan_passes_over_what_is_discarded_or_given(mode):
    x = Tensor([-1.0, 0.0, 2.0])
    with debug.detect_nan():
        check(Net(lambda x: ops.xlogy(x * 0, x) + ops.DivNoNan()(x, x))(x), [1, 0, 1])
        check(tg.grad(lambda x: x ** Tensor([2.0, 0.0, 1.0]))(x), [-2, 0, 1])
        check(Net(lambda x: (x * 2).nansum())(Tensor([1.0, np.nan])), 2)


def test_detect_nan_keeps_the_weights_clean(mode):
    weight = Parameter([1.0, 2.0])
    optimizer = nn.Adam([weight])
    with debug.detect_nan(), pytest.raises(FloatingPointError, match=r"^Adam made a NaN"):
        optimizer((Tensor([1.0, np.inf]),))
    check(weight, [1, 2])


def training_step(dropout=0.0):
    tg.set_seed(3)
    net = nn.SequentialCell(
        nn.Dense(6, 9, has_bias=False), nn.BatchNorm1d(9), nn.Dropout(p=dropout), nn.GELU(), nn.Dense(9, 6)
    )
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params())).set_train()


def test_training_under_detect_nan_gives_the_same_losses(mode):
    x, step = Tensor(uniform((8, 6))), training_step(0.3)
    losses = [step(x, x).item() for _ in range(6)]
    with debug.detect_nan():
        step = training_step(0.3)
        assert [step(x, x).item() for _ in range(6)] == pytest.approx(losses, rel=1e-4)


def two_lines(x, y):
    product = x @ y
    return ops.sort(product)[0].sum()


def test_profile_counts_bytes_and_operations(tmp_path, device):
    x, y = map(Tensor, samples((30, 50), (50, 20)))
    profile = debug.profile(two_lines, x, y)
    assert [kernel.name for kernel in profile.kernels] == [
        kernel.name for kernel in tg.explain(two_lines, x, y).kernels
    ]
    product = profile.kernels[0]
    assert (product.operations, product.bytes) == (2 * 30 * 50 * 20, 4 * (30 * 50 + 50 * 20 + 30 * 20))
    assert product.gigaflops == pytest.approx(product.operations / product.seconds / 1e9)
    assert product.gigabytes_per_second == pytest.approx(product.bytes / product.seconds / 1e9)
    lines = {line.description: line for line in profile.lines}
    assert lines["product = x @ y"].operations == product.operations
    assert sum(line.seconds for line in profile.lines) == pytest.approx(sum(x.seconds for x in profile.kernels))
    assert re.search(
        r"GB/s +GFLOP/s\n.*kernel 0 .*matmul.*test_debug.py:\d+ .*product = x @ y", str(profile), re.DOTALL
    )

    profile.save(tmp_path / "trace.json")
    call, *events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [kernel.name for kernel in profile.kernels]
    times = [call["ts"], *(time for x in events for time in (x["ts"], x["ts"] + x["dur"])), call["dur"]]
    assert times == sorted(times)


def test_profile_counts_every_turn_of_a_loop_and_prints_nothing(capsys):
    def looping(x):
        print(x)
        return ops.ForiLoop()(0, 7, lambda _, y: y @ y, x)

    profile = debug.profile(looping, ops.eye(5))
    assert max(kernel.operations for kernel in profile.kernels) == 7 * 2 * 5**3
    assert not capsys.readouterr().out


@pytest.mark.parametrize("tool", [debug.profile, debug.compare_modes])
def test_a_tool_leaves_weights_and_random_streams_alone(tool, mode):
    x, step = Tensor(uniform((8, 6))), training_step(0.5)
    losses = [step(x, x).item() for _ in range(3)]
    step = training_step(0.5)
    assert not isinstance(tool(step, x, x), debug.Divergence)
    assert [step(x, x).item() for _ in range(3)] == losses
    assert tg.get_context("mode") == mode


COUNTER = itertools.count()


def with_python_state(x):
    y = ops.sin(x) * 2
    z = y + next(COUNTER)  # Here.
    return z.sum()


def with_a_branch_on_the_mode(x):
    y = x + 1
    if tg.get_context("mode") == tg.GRAPH_MODE:
        return y * 3
    return y + y  # Here.


def with_cancellation(x):
    total = (x * 0 + 0.1).broadcast_to((3001, 5)).T.cumsum(1)[0, -1]
    noisy = ops.exp(ops.arange(1000.0) / 99)
    return total + noisy * 1e6 % 1  # Here.


@pytest.mark.parametrize("function", [with_python_state, with_a_branch_on_the_mode, with_cancellation])
@pytest.mark.parametrize("transform", [Net, tg.jit, lambda function: function])
def test_compare_modes_names_the_line(function, transform):
    found = debug.compare_modes(transform(function), Tensor(uniform(5)))
    assert (found.file, found.line) == (__file__, marked_line(function))
    assert re.search(rf"test_debug.py:{found.line}: .*eager mode.*graph mode.*\n.*# Here", str(found))


@pytest.mark.parametrize(
    "function", [root_of_negative, in_a_loop, in_one_branch, for_each_example, tg.grad(slope_at_zero)]
)
def test_compare_modes_finds_agreement(function, device):
    assert debug.compare_modes(function, uniform(5)) is None


def test_compare_modes_finds_a_stale_plan(graph_mode, monkeypatch):
    net = Net(lambda x: x * float(os.environ.get("FACTOR", 2)))
    net(x := ops.ones(2))
    monkeypatch.setenv("FACTOR", "3")
    assert re.search(r"3.0 in eager mode and 2.0 in graph mode.*cannot notice", str(debug.compare_modes(net, x)))


class Cube(nn.Cell):
    def __init__(self, error):
        super().__init__()
        self.error = error

    def construct(self, x):
        return x**3

    def bprop(self, x, out, dout):
        return (3 * x * x * dout * self.error,)


def test_gradcheck_finds_a_wrong_rule(mode, device):
    x, y = map(Tensor, samples(3, (2, 3)))
    assert debug.gradcheck(lambda x, y: x * Cube(1)(y), x, y) is True
    with pytest.raises(AssertionError, match=r"argument 1 at \[1, 2\] is"):
        debug.gradcheck(lambda x, y: x * Cube(Tensor([[1, 1, 1], [1, 1, 1.01]]))(y), x, y)


def test_gradcheck_covers_every_element_of_a_large_tensor():
    error = np.ones(2000)
    error[1234] = 2
    with pytest.raises(AssertionError, match="random direction"):
        debug.gradcheck(Cube(Tensor(error)), uniform(2000, 1, 2))


def test_gradcheck_checks_parameters_and_leaves_them_alone():
    net, x = training_step(0.5).network, Tensor(uniform((8, 6)))
    before = [weight.asnumpy() for weight in net.get_parameters()]
    assert debug.gradcheck(net, x, x)
    for weight, old in zip(net.get_parameters(), before, strict=True):
        check(weight, old)
    weight = Parameter([1.0, 2.0], "scale")
    with pytest.raises(AssertionError, match=r"Parameter 'scale' at \[0\] is 3.6, but .* 3$"):
        debug.gradcheck(lambda: Cube(1.2)(weight).sum())


@pytest.mark.parametrize("function", [lambda x: Cube(1)(x.float()).double(), lambda x: Cube(1)(x) @ ops.ones((4, 2))])
def test_gradcheck_of_a_function_that_stays_in_float32(function):
    assert debug.gradcheck(function, uniform((3, 4), 0.5, 2))
    with pytest.raises(AssertionError):
        debug.gradcheck(lambda x: function(x + 0.02 * (x - ops.stop_gradient(x))), uniform((3, 4), 0.5, 2))


def test_refusals():
    with pytest.raises(ValueError, match="no float tensor"):
        debug.gradcheck(ops.sin, Tensor([1, 2]))
    with pytest.raises(ValueError, match="finite"):
        debug.gradcheck(ops.log, Tensor([-1.0]))
    for tool in (debug.profile, debug.compare_modes, debug.gradcheck):
        with pytest.raises(TypeError, match=f"{tool.__name__}: expected a Cell"):
            tool(3)


def test_gradcheck_finds_a_loss_rule_that_forgets_its_incoming_gradient():
    loss = Net(lambda x: (x * x).sum())
    loss.bprop = lambda x, out, dout: (2 * x,)
    with pytest.raises(AssertionError):
        debug.gradcheck(loss, uniform(3))


def test_gradcheck_of_a_float32_loss_and_of_a_loop_with_a_float32_carry():
    assert debug.gradcheck(lambda x: ops.cross_entropy(x.float(), ops.arange(8)), uniform((8, 10)))
    assert debug.gradcheck(lambda x: ops.ForiLoop()(0, 3, lambda _, y: y.sin() + x, ops.zeros(3)), uniform(3))
    with pytest.raises(NotImplementedError, match="float16"):
        debug.gradcheck(lambda x: x.half(), uniform(3))


def test_compare_modes_allows_for_cancellation_but_not_for_a_mask():
    x, mask = uniform((500, 3)), Tensor([0, 0, -1e9])
    assert debug.compare_modes(lambda x: (x - x.mean(0)).sum(0), x) is None
    assert debug.compare_modes(lambda x: x + mask + next(COUNTER), x)


def test_compare_modes_passes_over_a_cache_that_the_trace_has_filled():
    table = functools.cache(lambda: ops.ones(2))
    assert debug.compare_modes(lambda x: x + table(), uniform(2)) is None


def test_detect_nan_finds_a_new_nan_beside_a_given_one(mode):
    with debug.detect_nan():
        check(Net(lambda x: x.sum(1))(Tensor([[np.nan, 1], [np.inf, 2]])), [np.nan, np.inf])
        with pytest.raises(FloatingPointError, match=r"^sum made"):
            Net(lambda x: x.sum(1))(Tensor([[np.nan, 1], [np.inf, -np.inf]]))


def test_detect_nan_names_the_layer(mode):
    net = nn.SequentialCell(nn.Dense(2, 2, "ones", "zeros"), nn.Dense(2, 2, "zeros"))
    with debug.detect_nan(), pytest.raises(FloatingPointError, match=r"^Dense '1' made"):
        net(ops.full((1, 2), 3e38))
