"""MindSpore's eager executor, as libraries with their own modules and parameters call it (internal).

Such a library marks plain tensors as weights by giving them a `param_info`. It takes a gradient in three calls:
`new_graph` before its function runs, `end_graph` after it, and then `grad`, which is the first to name the weights.
"""

import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from types import FrameType
from typing import Any

from ..compiler.transforms.reverse import gradients
from ..frontend.eager.backward import gradients_by_entries
from ..frontend.eager.tape import recorded
from ..frontend.functional.grad import GradOperation, seeds_for
from ..frontend.settings import settings
from ..frontend.tensor.recording import state, stopping_gradients
from ..frontend.tensor.tensor import Tensor
from ..operators.shape.creation import zeros_like

# By their ids, since tensors compare by element.
_marked = weakref.WeakValueDictionary[int, Tensor]()


class ParamInfo:
    """The description of a weight. A tensor that is given one as its `param_info` can get gradients."""

    def __init__(self) -> None:
        self.name = "Parameter"
        self.requires_grad = True
        self.parameter_shape: Sequence[int] = ()


def mark_as_weight(tensor: Tensor) -> None:
    """Make `new_graph` follow a tensor for as long as it lives."""
    _marked[id(tensor)] = tensor


def _is_trained(weight: Any) -> bool:
    return bool(weight.requires_grad if hasattr(weight, "requires_grad") else weight.param_info.requires_grad)


class _Run:
    """One call of a function, recorded for all weights that `grad` may ask for."""

    def __init__(self, function: Any, caller: FrameType) -> None:
        self.function, self.caller = function, caller
        own = function.trainable_params() if hasattr(function, "trainable_params") else ()
        weights = list(filter(_is_trained, {id(weight): weight for weight in (*_marked.values(), *own)}.values()))
        self._scope, self._blocks = recorded(), ExitStack()
        self._recording = self._blocks.enter_context(self._scope)
        versions = self._blocks.enter_context(self._recording.differentiating(weights))
        self._blocks.enter_context(stopping_gradients(False))
        self._versions = {id(weight): nodes for weight, nodes in zip(weights, versions, strict=True)}

    def stop(self, output: Any = None) -> None:
        """Stop recording."""
        with self._blocks:
            self._seeds = seeds_for(self._recording, output, None, False)

    def gradients_for(self, weights: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Return the gradients of the sum of all outputs. A frozen weight's are zeros."""
        followed = [weight for weight in weights if id(weight) in self._versions]
        targets = [self._versions[id(weight)] for weight in followed]
        with self._scope as recording:
            found = None
            if not (recording.is_trace or recording.is_differentiating):  # No gradient will be taken of this one.
                found = gradients_by_entries(recording.scope, [(node, None) for node, _ in self._seeds], targets)
            if found is None:
                found = recording.tensors_for(gradients(recording, self._seeds, targets))
        by_id = dict(zip(map(id, followed), found, strict=True))
        return tuple(by_id[id(weight)] if id(weight) in by_id else zeros_like(weight) for weight in weights)

    def check_weight(self, weight: Any) -> None:
        """Raise if a weight's gradient is unknown."""
        if not isinstance(weight, Tensor):
            raise TypeError(f"_pynative_executor.grad: weights must be tensors, not {type(weight).__name__}")
        is_frozen = not getattr(weight, "requires_grad", id(weight) not in _marked or _is_trained(weight))
        if id(weight) not in self._versions and not is_frozen:
            raise ValueError(
                "_pynative_executor.grad: new_graph follows only the Parameters of the Cell that it is given, and "
                "tensors that have a param_info by then. For any other weight, use value_and_grad."
            )


def _is_running(frame: FrameType) -> bool:
    current: FrameType | None = sys._getframe()
    while current and current is not frame:
        current = current.f_back
    return current is not None


class _PyNativeExecutor(threading.local):
    """The parts of MindSpore's eager executor that libraries call. Each thread has a state of its own."""

    def __init__(self) -> None:
        self._open: list[_Run] = []
        self._ended: _Run | None = None

    def sync(self) -> None:
        """Wait for all queued work."""
        settings.backend.synchronize()

    def enable_grad(self) -> bool:
        """Tell whether results pass gradients now."""
        return not state.stops_gradients

    def set_enable_grad(self, flag: bool) -> None:
        """Let this thread's results pass gradients from now on, or not."""
        state.stops_gradients = not flag

    def grad_flag(self) -> bool:
        """Tell whether a gradient will be taken of what runs now."""
        return bool(state.recording and state.recording.is_differentiating)

    def set_grad_flag(self, flag: bool) -> None:
        """Announce a gradient. That takes no work, since `new_graph` and `end_graph` say what is recorded."""

    def new_graph(self, obj: Any, /, *args: Any, **kwargs: Any) -> None:
        """Start recording a call of `obj`."""
        # An error in the function skips `end_graph`, and leaves its run open.
        while self._open and not _is_running(self._open[-1].caller):
            self._open.pop().stop()
        self._ended = None
        self._open.append(_Run(obj, sys._getframe(1)))

    def end_graph(self, obj: Any, output: Any, /, *args: Any, **kwargs: Any) -> None:
        """Stop recording the call, which has returned `output`."""
        if not self._open or self._open[-1].function != obj:
            raise RuntimeError("_pynative_executor.end_graph: call new_graph with the same function first")
        self._ended = self._open.pop()
        self._ended.stop(output)

    def grad(self, obj: Any, grad: GradOperation, weights: Any, grad_position: Any, *args: Any) -> tuple[Tensor, ...]:
        """Return the gradients of the call that has just ended, for a list of weights."""
        if self._ended is None:
            raise RuntimeError("_pynative_executor.grad: each call needs a new_graph and an end_graph before it")
        if grad.get_all or grad.sens_param or not grad.get_by_list or grad_position is not None:
            raise NotImplementedError(
                "_pynative_executor.grad supports only GradOperation(get_by_list=True) without a grad_position; "
                "for inputs or a sens, call the GradOperation itself"
            )
        run, self._ended = self._ended, None
        for weight in weights:
            run.check_weight(weight)
        return run.gradients_for(weights)

    def clear_res(self) -> None:
        """Drop what has been recorded, as after an error."""
        self._ended = None
        while self._open:
            self._open.pop().stop()


_pynative_executor = _PyNativeExecutor()
