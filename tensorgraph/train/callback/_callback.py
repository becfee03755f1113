"""The base class of callbacks, and what they are told."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...frontend.tensor.tensor import Tensor
from ...kernels.language.dtypes import via_dtype


class InternalCallbackParam(dict[str, Any]):
    """The state of a run: a dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the run has no {name!r}; it has {', '.join(self)}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class RunContext:
    """What a callback is given: the state of the run, and a way to stop it."""

    def __init__(self, original_args: dict[str, Any]) -> None:
        if not isinstance(original_args, dict):
            raise TypeError(f"RunContext: original_args must be a dict, not {type(original_args).__name__}")
        self._original_args = original_args
        self._stop_requested = False

    def original_args(self) -> Any:
        """Return the state of the run, such as `cur_epoch_num`, `cur_step_num` and `net_outputs`."""
        return self._original_args

    def request_stop(self) -> None:
        """End the run after this step."""
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        """Tell whether the run is to end."""
        return self._stop_requested


def mean_loss(outputs: Any) -> float:
    """Return the mean of a step's output, or of the first of several."""
    losses = np.asarray(outputs[0] if isinstance(outputs, tuple | list) else outputs)
    return float(losses.astype(via_dtype(losses.dtype)).mean())  # NumPy would round a bfloat16 sum at every term.


def _handle_loss(loss: Any) -> Any:
    """Return the first of several outputs, or the mean of one. Callbacks that were written for MindSpore call this."""
    if isinstance(loss, tuple | list):
        return loss[0] if isinstance(loss[0], Tensor) else loss
    return mean_loss(loss) if isinstance(loss, Tensor) else loss


class Callback:
    """The base class of callbacks. The short names serve `Model.train` and `Model.eval` alike."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def begin(self, run_context: RunContext) -> None:
        """Run once, at the start."""

    def epoch_begin(self, run_context: RunContext) -> None:
        """Run before each epoch."""

    def step_begin(self, run_context: RunContext) -> None:
        """Run before each step."""

    def step_end(self, run_context: RunContext) -> None:
        """Run after each step."""

    def epoch_end(self, run_context: RunContext) -> None:
        """Run after each epoch."""

    def end(self, run_context: RunContext) -> None:
        """Run once, at the end."""

    def on_train_begin(self, run_context: RunContext) -> None:
        """Run once, at the start of training."""
        self.begin(run_context)

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        """Run before each epoch of training."""
        self.epoch_begin(run_context)

    def on_train_step_begin(self, run_context: RunContext) -> None:
        """Run before each step of training."""
        self.step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        """Run after each step of training."""
        self.step_end(run_context)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Run after each epoch of training."""
        self.epoch_end(run_context)

    def on_train_end(self, run_context: RunContext) -> None:
        """Run once, at the end of training."""
        self.end(run_context)

    def on_eval_begin(self, run_context: RunContext) -> None:
        """Run once, at the start of evaluation."""
        self.begin(run_context)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        """Run before each epoch of evaluation."""
        self.epoch_begin(run_context)

    def on_eval_step_begin(self, run_context: RunContext) -> None:
        """Run before each step of evaluation."""
        self.step_begin(run_context)

    def on_eval_step_end(self, run_context: RunContext) -> None:
        """Run after each step of evaluation."""
        self.step_end(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        """Run after each epoch of evaluation."""
        self.epoch_end(run_context)

    def on_eval_end(self, run_context: RunContext) -> None:
        """Run once, at the end of evaluation."""
        self.end(run_context)


Hook = Callable[[RunContext], Any]


class LambdaCallback(Callback):
    """A callback made of functions."""

    def __init__(
        self,
        on_train_epoch_begin: Hook | None = None,
        on_train_epoch_end: Hook | None = None,
        on_train_step_begin: Hook | None = None,
        on_train_step_end: Hook | None = None,
        on_train_begin: Hook | None = None,
        on_train_end: Hook | None = None,
        on_eval_epoch_begin: Hook | None = None,
        on_eval_epoch_end: Hook | None = None,
        on_eval_step_begin: Hook | None = None,
        on_eval_step_end: Hook | None = None,
        on_eval_begin: Hook | None = None,
        on_eval_end: Hook | None = None,
    ) -> None:
        for name, hook in dict(locals()).items():
            if name.startswith("on_") and hook is not None:
                if not callable(hook):
                    raise TypeError(f"LambdaCallback: {name} must be a function, not {type(hook).__name__}")
                setattr(self, name, hook)


def step_in_epoch(run: Any) -> int:
    """Return the place of the current step in its epoch, from 1 on."""
    return int((run.cur_step_num + run.get("skipped_steps", 0) - 1) % run.batch_num + 1)
