"""Long runs, many shapes, and sizes at the limits."""

import gc
import itertools
import sys
import warnings
import weakref

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops
from tensorgraph.kernels.cpu.runtime import launcher, memory

SCALE = 0


def test_memory_stays_flat_over_many_calls(graph_mode):
    net, x = nn.Dense(4, 4), Tensor(uniform((2, 4)))
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params()))

    def run(count):
        for _ in range(count):
            step(x, x)
        gc.collect()
        return sys.getallocatedblocks()  # Every array has some.

    assert -run(1000) + run(100_000) < 100


@pytest.mark.filterwarnings("ignore:.*has been traced")
@pytest.mark.parametrize(("pins", "last"), [(False, 3000), (True, 1200)])
def test_memory_is_bounded_over_many_shapes(pins, last, graph_mode):
    net = Net(lambda x: x.reshape(int(x.size) if pins else -1) * 2)

    def objects_after(sizes):
        for size in sizes:
            assert net(Tensor(np.ones(size, np.float32))).asnumpy()[-1] == 2
        gc.collect()
        return len(gc.get_objects())

    assert -objects_after(range(1, 600)) + objects_after(range(600, last)) < 1000


def test_a_deleted_cell_frees_its_plans_weights_and_workspace(graph_mode):
    def programs():
        gc.collect()
        return sum(type(each) is launcher.Launcher for each in gc.get_objects())

    memory.workspaces.__init__()
    before, net = programs(), nn.SequentialCell(nn.Dense(300, 300), nn.Dense(300, 2))
    for _ in range(10):
        net(x := Tensor(uniform((200, 300)))), tg.grad(net)(x)
    weight = weakref.ref(net[0].weight)
    assert (programs(), memory.workspaces.find() is None) == (before + 2 + 3, False)  # Three pack weights.
    del net
    assert (programs(), weight(), memory.workspaces.find()) == (before, None, None)


def scaled(x, count=0, rate=1.0):
    return x * int(SCALE) * int(count) * round(rate, 3) * int(x.size)


@pytest.mark.parametrize("transform", [tg.jit, lambda function: tg.jit(tg.grad(function))])
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda f, n: f(ops.ones(n)), "the shape or dtype of argument 'x'"),
        (lambda f, n: f(ops.ones(1), n, n / 7), "argument 'count'"),
        (lambda f, n: f(ops.ones(1), rate=n / 7), "argument 'rate'"),
        (lambda f, n: (globals().update(SCALE=n), f(ops.ones(1))), "'SCALE', read at test_limits.py:"),
    ],
)
def test_retracing_warns_once_with_its_cause(call, cause, transform):
    vars(scaled).clear()
    function = transform(scaled)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for number in range(1, 80):
            call(function, number)
    (warning,) = caught
    assert f"scaled has been traced 32 times, because {cause}" in str(warning.message)
    assert warning.filename == __file__
    assert f"pinned to its value at test_limits.py:{scaled.__code__.co_firstlineno + 1}" in str(warning.message)


def test_a_function_that_is_defined_for_each_call_warns_once(graph_mode):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(70):
            check(tg.grad(lambda x: x * 5)(ops.ones(1)), [5])
    assert ["defined anew" in str(warning.message) for warning in caught] == [True]


def test_eager_operators_on_many_large_shapes_do_not_warn():
    for rows in range(2000, 2040):
        assert ops.softmax(ops.ones((rows, 128))).asnumpy()[-1, -1] == 1 / 128


@pytest.mark.skipif(memory.capacity() < 12 << 30, reason="needs 5 GB of memory")
def test_more_than_two_billion_elements():
    rows, columns = 2**16 + 3, 2**15 + 1
    array = np.zeros((rows, columns), np.int8)
    array[-1, -3:], array[0, 0] = (5, 7, 6), 1

    def reduced(x):
        flat = x.reshape(-1)
        last = flat[Tensor([rows * columns - 2])]
        return (
            x.astype(tg.int32).sum(),
            x.amax(0)[-3:],
            x.amax(1)[-2:],
            flat.argmax(),
            last,
            x.T[-2:, -1],
            flat[::-1][:2],
        )

    x = Tensor.from_numpy(array)
    got = [result.asnumpy().tolist() for result in tg.jit(reduced)(x)]
    assert got == [19, [5, 7, 6], [0, 7], rows * columns - 2, [7], [7, 6], [6, 7]]
    assert (x + 1).asnumpy()[-1, -4:].tolist() == [1, 6, 8, 7]


TOO_LARGE = {
    "filled": lambda x: ops.ones((3_000_000, 3_000_000)),
    "result": lambda x: x + x.T,
    "product": lambda x: x @ x.T,
    "intermediate": lambda x: ((x * x.T) @ x).sum(),
    "random": lambda x: ops.randn(3_000_000, 3_000_000),
    "beyond 64 bits": lambda x: ops.broadcast_to(x, (3_000_000,) * 4) * 2,
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_an_impossible_allocation_names_its_shape(name, mode):
    x = ops.ones((3_000_000, 1))
    with pytest.raises(MemoryError, match=r"shape \((3000000, 3000000|9000000000000,)"):
        Net(TOO_LARGE[name])(x)
    check(Net(ops.sum)(x), 3_000_000)


def test_the_largest_rank(mode):
    x = uniform((2, 1, 1, 1, 1, 1, 1, 2) * 8)
    check(Net(lambda x: x.T * 2 + x.sum(7, keepdims=True))(Tensor(x)), x.T * 2 + x.sum(7, keepdims=True))
    few = x[(0,) * 8]
    check(tg.grad(lambda x: x.sort()[0][..., 1])(Tensor(few)), few == few.max(-1, keepdims=True))
    for function in (lambda x: x[None], lambda x: x.reshape(*x.shape, 1), lambda x: ops.ones((1,) * 65)):
        with pytest.raises(ValueError, match=r"65 axes.*64"):
            Net(function)(Tensor(x))


def test_the_work_of_compiling_is_linear(monkeypatch):
    monkeypatch.setattr("tensorgraph.compiler.passes.plan_cache._LEAST_NODES", sys.maxsize)

    def work(turns):
        def unrolled(x, weight):
            states = [x[0]]
            for turn in range(turns):
                states.append(ops.tanh(states[-1] @ weight + x[turn]))
            return ops.stack(states).sum()

        calls, inputs = itertools.count(), (ops.ones((turns, 2, 3)), ops.ones((3, 3)))
        tg.jit(tg.grad(lambda *inputs: unrolled(*inputs), (0, 1)))(*inputs)  # Makes the machine code, which is shared.
        sys.settrace(lambda *_: [None, next(calls)][0])
        try:
            tg.jit(tg.grad(unrolled, (0, 1)))(*inputs)
        finally:
            sys.settrace(None)
        return next(calls) / turns

    assert 0.5 < work(240) / work(30) < 1.2


def test_an_endless_trace_is_refused(graph_mode, monkeypatch):
    def endless(x):
        while True:
            x = x + x

    monkeypatch.setattr("tensorgraph.frontend.tracing.trace.MOST_OPERATIONS", 5000)
    refusal = pytest.raises(RuntimeError, match=r"limit of 5,000 operations at test_limits.py.*ForiLoop")
    with pytest.warns(UserWarning, match="ops.Scan"), refusal:
        Net(endless)(ops.ones(2))
