"""Ctrl-C at any moment leaves the process usable, and no optimizer step half applied."""

import builtins
import gc
import inspect
import itertools
import signal
import sys
import threading

import numpy as np
import pytest
from helpers import Net, check, run_python, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.frontend.eager.cache import forget_calls
from tensorgraph.frontend.tensor.recording import state
from tensorgraph.frontend.tracing.hooks import tracing_lock
from tensorgraph.frontend.tracing.journal import running
from tensorgraph.frontend.tracked import Tracked, tracking
from tensorgraph.kernels import interrupts
from tensorgraph.kernels.cpu.runtime import rows

pytestmark = pytest.mark.usefixtures("usual_ctrl_c")


def interrupted(function, moment=None):
    """Press Ctrl-C as a function starts or returns, for the `moment`th time. Return the error, and the count."""
    moments = itertools.count()

    def on_event(frame, event, _):
        frame.f_trace_lines = False
        # Python does not look for signals as a generator yields or is closed, but it does in what that calls.
        is_moment = event in ("call", "return") and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if is_moment and next(moments) == moment:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)
        return on_event

    gc.collect(1)  # Other tests' finalizers would swallow the interrupt.
    sys.settrace(on_event)
    try:
        function()
    except KeyboardInterrupt as error:
        return error, next(moments)
    finally:
        sys.settrace(None)
    return None, next(moments)


@pytest.fixture(autouse=True)
def without_collector_callbacks():
    """Hypothesis installs one. Python drops what a callback raises, so an interrupt there would be lost."""
    callbacks, gc.callbacks[:] = gc.callbacks[:], []
    yield
    gc.callbacks[:] = callbacks


def sweep(prepare, verify, count):
    """Interrupt what `prepare` returns at moments all through it. As in a console, the error stays alive."""
    total = interrupted(prepare())[1]
    moments = {*range(0, total, total // count + 1), *range(min(total, 20)), *range(max(total - 20, 0), total)}
    errors = []
    for moment in sorted(moments):
        error, count = interrupted(prepare(), moment)
        errors.append(error)
        assert error or count <= moment, moment
        assert state.recording is running.journal is tracking.listener is None, moment
        assert "__getattribute__" not in vars(Tracked)
        assert (sys.getprofile(), gc.isenabled(), builtins.print.__module__) == (None, True, "builtins"), moment
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert not tracing_lock._is_owned()
        verify()


@pytest.mark.parametrize("compiles", [False, True])
def test_during_a_trace_or_a_compile(compiles, graph_mode, monkeypatch, tmp_path):
    class Remembering(nn.Cell):
        def construct(self, x):
            self.last = x * 2
            return tg.vmap(ops.sin)(self.last) if x.sum() > 0 else x

    x, nets = uniform(3, 1, 2), []

    def prepare():
        if compiles:
            monkeypatch.setattr(rows, "_loaded", {})
            monkeypatch.setenv("TENSORGRAPH_CACHE_DIR", str(tmp_path / str(len(nets))))
        nets.append(Remembering())
        return lambda: nets[-1](Tensor(x))

    def verify():
        check(getattr(nets[-1], "last", Tensor(x * 2)), x * 2)
        check(nets[-1](Tensor(x)), np.sin(x * 2))

    prepare()()
    sweep(prepare, verify, 15 if compiles else 300)


class Descent(nn.Optimizer):
    def construct(self, gradients):
        for weight, gradient in zip(self.parameters, gradients, strict=True):
            ops.assign_sub(weight, gradient * self.get_lr())


@pytest.mark.usefixtures("with_and_without_fast_calls")
@pytest.mark.parametrize("kind", [nn.SGD, Descent])
@pytest.mark.parametrize("form", ["plain", "printing", "branching"])
def test_during_a_training_step(form, kind, mode):
    weights = [Parameter(np.zeros(5, np.float32), str(number)) for number in range(3)]

    def loss(x):
        if form == "printing":
            print(x[0])
        return -sum(weight * x for weight in weights).sum() if form != "branching" or x[0] > 0 else x.sum()

    step, x, held = nn.TrainOneStepCell(Net(loss), kind(learning_rate=1.0, **_named(kind, weights))), ops.ones(5), []

    def prepare():
        held[:] = [weights[1].asnumpy()]  # So that this one gets new memory, while the others are overwritten.
        return lambda: step(x)

    def verify():
        assert len({float(number) for weight in weights for number in weight.asnumpy()}) == 1

    for _ in range(20):  # Until each step does the same.
        step(x)
    sweep(prepare, verify, 100)
    assert weights[0].asnumpy()[0] > 21


def test_while_eager_operators_are_traced():
    x = ops.ones((2, 3))

    def gradient():
        assert tg.grad(lambda x: ops.relu(x.T * 3).sum())(x).tolist() == [[3] * 3] * 2

    sweep(lambda: forget_calls() or gradient, gradient, 200)


def _named(kind, weights):
    return {"parameters" if kind is Descent else "params": weights}


def test_a_real_signal_while_kernels_overwrite_weights(graph_mode):
    weights = [Parameter(np.zeros(shape, np.float32), str(shape)) for shape in [(700, 700), (600, 600), 3]]
    step = Net(lambda: [ops.assign(weight, weight.T + 1) for weight in weights][-1])
    step()
    for delay in samples(10, low=0.001, high=0.01)[0].tolist():
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
            for _ in range(10_000):
                step()
        assert len({float(weight.asnumpy().flat[-1]) for weight in weights}) == 1


def test_while_numba_is_imported():
    code = """
        import signal, sys, tensorgraph as tg
        signal.signal(signal.SIGINT, signal.default_int_handler)
        press = lambda event, of: event == "import" and of[0] == "numba.core.typing" and signal.raise_signal(2)
        sys.addaudithook(press)
        for _ in range(2):
            try:
                print(tg.jit(lambda x: x + x)(tg.Tensor(2.0)))
            except KeyboardInterrupt:
                print("interrupted")
    """
    assert run_python(code=code).split() == ["interrupted", "4.0"]


def test_pressing_again_ends_the_wait(monkeypatch):
    monkeypatch.setattr(interrupts.time, "monotonic", iter([5.0, 5.0, 5.5, 7.0]).__next__)
    presses = 0
    with pytest.raises(KeyboardInterrupt), interrupts.Hold():
        for presses in range(1, 9):  # noqa: B007
            signal.raise_signal(signal.SIGINT)
    monkeypatch.undo()
    assert presses == 3
