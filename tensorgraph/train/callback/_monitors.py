"""Callbacks that report on a run."""

import math
import time
from typing import Any

from ..._checkparam import Validator
from ._callback import Callback, RunContext, mean_loss, step_in_epoch


class LossMonitor(Callback):
    """Print the loss every `per_print_times` steps, or never for 0. A loss that is not finite ends the run."""

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = Validator.check_non_negative_int(per_print_times, "per_print_times", "LossMonitor")
        self._last_printed = 0

    def begin(self, run_context: RunContext) -> None:
        """Start counting steps."""
        self._last_printed = 0

    def step_end(self, run_context: RunContext) -> None:
        """Check the loss, and print it if that is due."""
        run = run_context.original_args()
        loss = mean_loss(run.net_outputs)
        place = f"epoch: {run.get('cur_epoch_num', 1)} step: {step_in_epoch(run)}"
        if not math.isfinite(loss):
            raise ValueError(f"LossMonitor: the loss is {loss} at {place}")
        if 0 < self._per_print_times <= run.cur_step_num - self._last_printed:
            self._last_printed = run.cur_step_num
            print(f"{place}, loss is {loss}", flush=True)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Print the metrics, if this epoch was validated."""
        run = run_context.original_args()
        if run.get("metrics"):
            print(f"Eval result: epoch {run.cur_epoch_num}, metrics: {run.metrics}", flush=True)
        super().on_train_epoch_end(run_context)


class TimeMonitor(Callback):
    """Print the time of each epoch and per step; with `data_time`, also the time between training steps."""

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size = data_size
        self.data_time = Validator.check_bool(data_time, "data_time", "TimeMonitor")
        self._starts: dict[str, float] = {}  # By mode, since a validation lies inside an epoch of training.
        self._idle_since = self._idle = 0.0

    def epoch_begin(self, run_context: RunContext) -> None:
        """Start the clock."""
        mode = run_context.original_args().mode
        self._starts[mode] = self._idle_since = time.perf_counter()
        if mode == "train":
            self._idle = 0.0

    def step_begin(self, run_context: RunContext) -> None:
        """Count the wait for the batch."""
        self._idle += time.perf_counter() - self._idle_since

    def step_end(self, run_context: RunContext) -> None:
        """Start to wait for the next batch."""
        self._idle_since = time.perf_counter()

    def epoch_end(self, run_context: RunContext) -> None:
        """Print the times."""
        run = run_context.original_args()
        elapsed, steps = 1000 * (time.perf_counter() - self._starts[run.mode]), run.batch_num or self.data_size or 1
        waited = f" (data time: {1000 * self._idle / steps:5.3f} ms)" if self.data_time and run.mode == "train" else ""
        times = f"epoch time: {elapsed:5.3f} ms, per step time: {elapsed / steps:5.3f} ms"
        print(f"{run.mode.title()} {times}{waited}", flush=True)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        """Time the validations of `Model.fit` too."""
        self.epoch_begin(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        """Print the times of a validation."""
        self.epoch_end(run_context)


class History(Callback):
    """Keep each epoch's last loss and its metrics in `history`, and its number in `epoch`.

    With `per_step`, `history["step_loss"]` also has every step's loss. Reading that waits for each step.
    """

    per_step = False

    def __init__(self, per_step: bool = False) -> None:
        self.per_step = Validator.check_bool(per_step, "per_step", "History")
        self.history: dict[str, list[Any]] = {}
        self.epoch: dict[str, list[int]] = {"epoch": []}

    def begin(self, run_context: RunContext) -> None:
        """Start the list of epochs."""
        self.epoch = {"epoch": []}

    def on_train_step_end(self, run_context: RunContext) -> None:
        """Note the step's loss, if that is wanted."""
        if self.per_step:
            self.history.setdefault("step_loss", []).append(mean_loss(run_context.original_args().net_outputs))
        super().on_train_step_end(run_context)

    def epoch_end(self, run_context: RunContext) -> None:
        """Note the epoch."""
        run = run_context.original_args()
        self.epoch["epoch"].append(run.get("cur_epoch_num", 1))
        for name, value in {"net_output": mean_loss(run.net_outputs), **run.get("metrics", {})}.items():
            self.history.setdefault(name, []).append(value)
