"""Sizes that change: what starts them, what pins them, and that Python's use of them stays right."""

import copy
import json
import math
import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops
from tensorgraph.compiler.passes import plan_cache
from tensorgraph.frontend.jit import cache
from tensorgraph.kernels.cpu.runtime import memory, rows


def traces_of(calls):
    before = tg.stats().traces
    for call in calls:
        call()
    return tg.stats().traces - before


def shrinking(x):
    x = x[: x.shape[0] // 2] if x.shape[0] % 2 == 0 else x[1:]
    return x.sum(0) / max(len(x), 3)


USES = {
    "branch": lambda m, x: x.sum(0) if x.shape[0] > 6 else x.max() + x[0],
    "parity": lambda m, x: shrinking(x),
    "range": lambda m, x: sum(x[row] * row for row in range(x.shape[0])),
    "dict": lambda m, x: x * {5: 2, 8: 3}.get(x.shape[0], 7),
    "set": lambda m, x: x * (x.shape[0] in {4, 9}),
    "list": lambda m, x: x * list(range(20))[x.shape[0]],
    "text": lambda m, x: x * len(f"{x.shape[0]}" + str(x.shape) + "%d" % x.size),  # noqa: UP031
    "type": lambda m, x: x * (type(x.shape[0]) is int),
    "narrow comparison": lambda m, x: x * ((x * 0 + 100).astype("int8") < x.shape[0] * 40),
    "json": lambda m, x: x * len(json.dumps(x.shape)),
    "pickle": lambda m, x: x * pickle.loads(pickle.dumps(x.shape))[0] * copy.deepcopy(x.shape)[0],
    "math": lambda m, x: x * math.sqrt(x.shape[0]) / x.shape[0] ** 0.5 * math.ceil(x.shape[0] / 4),
    "numpy": lambda m, x: x * float((np.arange(x.shape[0]) * x.shape[0]).sum() + np.prod(x.shape)),
    "bits": lambda m, x: x * ((x.shape[0] & 3) + (1 << x.shape[0] % 3) + x.shape[0].bit_length()),
    "division": lambda m, x: x * (17 // x.shape[0] + -x.shape[0] // 3 + divmod(x.size, -4)[1]),
    "clamped slices": lambda m, x: x[-6:8].sum(0) + x[7:1:-2].sum(0),
}


@pytest.mark.parametrize("use", USES)
def test_python_that_uses_a_size_stays_right(use):
    function = tg.jit(lambda x: USES[use](ops, x))
    for count in (4, 5, 8, 9, 12, 5, 7, 2, 1, 10):
        x = uniform((count, 3))
        check(function(Tensor(x)), USES[use](np, x.astype(float)), scale=10)


def test_sizes_in_a_result_are_plain_numbers():
    function = tg.jit(lambda x, step: (x.shape, {"next": step + len(x)}, 1 / x.size, slice(step)))
    for count in (2, 3, 5, 8):
        found = function(ops.ones((count, 2)), 10 * count)
        assert found == ((count, 2), {"next": 11 * count}, 1 / (2 * count), slice(10 * count))
        assert type(found[0][0]) is type(found[1]["next"]) is int


def test_an_int_argument_is_a_size():
    table, function = (
        uniform((50, 4)),
        tg.jit(lambda x, start, count: x[start : start + count].sum(0) * start + x[start]),
    )

    def call(start, count):
        check(
            function(Tensor(table), start, count), table[start : start + count].sum(0) * start + table[start], scale=200
        )

    assert traces_of(lambda n=n: call(n, 2 + n % 7) for n in range(2, 40)) == 2


def test_new_sizes_need_no_plan_and_few_schedules(graph_mode, monkeypatch):
    net = nn.SequentialCell([nn.Dense(24, 24, activation="tanh") for _ in range(6)])
    net(ops.ones((20, 24))), net(ops.ones((30, 24)))
    monkeypatch.setattr(plan_cache, "make_plan", None)
    monkeypatch.setattr(rows, "_rows", None)
    for count in range(15, 61):
        expected = x = uniform((count, 24))
        for layer in net:
            expected = np.tanh(expected.astype(float) @ layer.weight.asnumpy().T + layer.bias.asnumpy())
        check(net(Tensor(x)), expected, scale=10)


def test_equal_layers_are_scheduled_once(graph_mode, monkeypatch):
    scheduled, schedule = [], rows._rows
    monkeypatch.setattr(rows, "_rows", lambda *args: scheduled.append(args) or schedule(*args))
    before = tg.stats().launches
    nn.SequentialCell([nn.Dense(24, 24, activation="tanh") for _ in range(6)])(ops.ones((20, 24)))
    assert (len(scheduled), tg.stats().launches - before) == (2, 6)  # The first loads in another order.


def test_a_training_step_on_ragged_batches_matches_eager_mode():
    def losses(mode):
        tg.set_context(mode=mode)
        tg.set_seed(3)
        net = nn.SequentialCell(nn.Embedding(9, 8), nn.LayerNorm([8]), nn.Dropout(p=0.25), nn.Dense(8, 1))
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params(), 0.01))
        step.set_train()
        before, random = tg.stats().traces, np.random.default_rng(0)
        shapes = [(2, 5), (3, 7), (6, 4), (5, 5), (2, 11), (8, 9)]
        found = [step(Tensor(random.integers(0, 9, x)), Tensor(uniform((*x, 1)))).item() for x in shapes]
        return found, tg.stats().traces - before

    (expected, _), (found, traces) = losses(tg.PYNATIVE_MODE), losses(tg.GRAPH_MODE)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert traces == 2


@pytest.mark.parametrize("declared", ["set_inputs", "dynamic"])
def test_declared_sizes_need_one_trace(declared, graph_mode):
    net = Net(lambda x: x.mean(0))
    net.set_inputs(Tensor(shape=[None, 3], dtype=tg.float32))
    function = net if declared == "set_inputs" else tg.jit(dynamic=True)(lambda x: x.mean(0))
    arrays = [uniform((count, 3)) for count in (4, 3, 9)]
    assert traces_of(lambda x=x: check(function(Tensor(x)), x.mean(0), scale=3) for x in arrays) == 1


def test_a_parameter_among_dynamic_arguments_keeps_its_shape():
    function, weight = tg.jit(lambda x, w: x @ w, dynamic=True), tg.Parameter(ops.ones((2, 3)))
    assert traces_of(lambda n=n: check(function(ops.ones((n, 2)), weight), np.full((n, 3), 2)) for n in (3, 4, 5)) == 1


def test_extents_that_were_equal_by_chance_may_part():
    function = tg.jit(lambda x, y: x.sum(1)[:, None] * y)
    for call, (rows_, columns, count) in enumerate([(3, 3, 3), (5, 5, 5), (4, 7, 2), (6, 2, 9)]):
        x, y, before = uniform((rows_, columns)), uniform(count), tg.stats().traces
        check(function(Tensor(x), Tensor(y)), x.sum(1)[:, None] * y, scale=10)
        assert call < 2 or tg.stats().traces == before


def test_errors_at_a_new_size_show_plain_numbers():
    add, pick = tg.jit(lambda x, y: x + y), tg.jit(lambda x, index: x[index])
    for count in (2, 3, 4):
        add(ops.ones(count), ops.ones(count)), pick(ops.ones(count), Tensor([1]))
    with pytest.raises(ValueError, match=r"shapes \(5,\) and \(6,\) do not broadcast"):
        add(ops.ones(5), ops.ones(6))
    with pytest.raises(IndexError, match=r"index 7 is out of range for axis 0 of shape \(7,\)"):
        pick(ops.ones(7), Tensor([7]))
    assert traces_of([lambda: add(ops.ones(9), ops.ones(9)), lambda: pick(ops.ones(9), Tensor([7]))]) == 0


def test_a_branch_on_a_tensor_takes_sizes_too():
    function = tg.jit(lambda x: x * 2 if x.sum() > 0 else x[1:] - 1)

    def call(count, sign):
        expected = np.full(count, 2.0) if sign > 0 else np.full(count - 1, -2.0)
        check(function(sign * ops.ones(count)), expected)

    assert traces_of(lambda n=n: call(n, (-1) ** n) for n in range(3, 30)) == 3


def test_a_print_beside_a_branch_runs_once_per_call(capsys):
    def function(x):
        print("called")
        return x if x.sum() > 0 else -x

    for count in range(2, 8):
        check(tg.jit(function)((-1) ** count * ops.ones(count)), np.ones(count))
    assert capsys.readouterr().out == "called\n" * 6


def test_explain_shows_sizes_and_guards_and_changes_nothing():
    def halved(x, start):
        return x[start:] if x.shape[0] > 4 else x

    function = tg.jit(halved)
    function(ops.ones(6), 1)
    report = tg.explain(function, ops.ones(9), 2)
    assert report.sizes == ["x.shape[0] = 9", "start = 2"]
    assert f"x.shape[0] >= 5  # test_sizes.py:{halved.__code__.co_firstlineno + 1}" in report.guards
    assert "guards\n    x.shape[0] >= 2" in str(report)
    assert not tg.explain(function, ops.ones(6), 1).sizes


def test_the_trace_that_was_used_last_is_evicted_last(monkeypatch):
    monkeypatch.setattr(cache, "_MAX_SIGNATURES", 4)
    function, x = tg.jit(lambda x, name: x * len(name)), ops.ones(2)
    names = [name for count in range(2, 12) for name in ("a", "b" * count)]
    assert traces_of(lambda name=name: function(x, name) for name in names) == 11


def test_memory_follows_a_growing_tensor(monkeypatch):
    monkeypatch.setattr(memory, "_free_blocks", {})
    monkeypatch.setattr(memory, "_most_leased_bytes", 0)
    grow, row = tg.jit(lambda kept, row: ops.cat([kept, row])), ops.ones((1, 1 << 14))
    kept = grow(grow(grow(row, row), row), row)
    tracemalloc.start()
    try:
        for _ in range(250):
            kept = grow(kept, row)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept.nbytes < held < 6 * kept.nbytes + 2 * memory._leased_bytes


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_plan_comes_from_disk(is_dynamic, monkeypatch, tmp_path):
    def run(count):
        def function(x):
            for _ in range(150):
                x = ops.tanh(x - x.mean(0))[::-1]
            return x

        expected = x = uniform((count, 3))
        for _ in range(150):
            expected = np.tanh(expected - expected.astype(float).mean(0))[::-1]
        check(tg.jit(function, dynamic=is_dynamic)(Tensor(x)), expected, scale=100)

    monkeypatch.setenv("TENSORGRAPH_CACHE_DIR", str(tmp_path))
    run(5)
    with monkeypatch.context() as patch:
        patch.setattr(plan_cache, "make_plan", None)
        run(7 if is_dynamic else 5)
    for path in tmp_path.iterdir():  # A damaged plan is made again.
        path.write_bytes(path.read_bytes()[:-9])
    run(5)


def test_a_long_python_loop_warns_once():
    def unrolled(x):
        for _ in range(3000):
            x = x * 0.5 + 1
        return x

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check(tg.jit(unrolled)(ops.ones(1)), [2])
    (warning,) = caught
    assert "ops.Scan" in str(warning.message) and warning.lineno == unrolled.__code__.co_firstlineno + 2


def test_sizes_on_the_gpu(emulator):
    function, weight = tg.jit(tg.grad(lambda x, w: ops.softmax(x @ w)[:, 0].sum())), uniform((3, 4))

    def call(x):
        shares = np.exp(x.astype(float) @ weight)
        shares /= shares.sum(1, keepdims=True)
        check(function(Tensor(x), Tensor(weight)), shares[:, :1] * (np.eye(4)[0] - shares) @ weight.T, scale=10)

    assert traces_of(lambda n=n: call(uniform((n, 3))) for n in (2, 5, 3, 8)) == 2


TAKERS = {
    "StridedSlice": (lambda x, n: ops.StridedSlice()(x, (1, 0), (n, 2), (1, 1)), lambda x, n: x[1:, :2]),
    "Slice": (lambda x, n: ops.Slice()(x, (1, 1), (n - 2, 2)), lambda x, n: x[1:-1, 1:]),
    "BroadcastTo": (lambda x, n: ops.BroadcastTo((n, 3))(x[:1]), lambda x, n: np.tile(x[0], (n, 1))),
    "Pad": (lambda x, n: ops.Pad(((0, 20 - n), (0, 0)))(x), lambda x, n: np.pad(x, ((0, 20 - n), (0, 0)))),
    "arange": (lambda x, n: ops.arange(0.0, n, 2.0), lambda x, n: np.arange(0.0, n, 2.0)),
    "eye": (lambda x, n: tg.numpy.eye(n), lambda x, n: np.eye(n)),
    "vmap": (lambda x, n: tg.vmap(ops.sum)(x), lambda x, n: x.sum(1)),
    "type": (lambda x, n: x * (type(n) is int), lambda x, n: x),
}


@pytest.mark.parametrize("taker", TAKERS)
def test_what_takes_a_size_without_pinning_it(taker):
    ours, expected = TAKERS[taker]
    function, before = tg.jit(lambda x: ours(x, x.shape[0])), tg.stats().traces
    for count in range(6, 12):
        x = uniform((count, 3))
        check(function(Tensor(x)), expected(x.astype(float), count))
    assert tg.stats().traces - before == 2
