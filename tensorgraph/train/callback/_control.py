"""Callbacks that steer a run: they end it, or change its learning rate."""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._checkparam import Rel, Validator
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ._callback import Callback, RunContext, mean_loss

_ERRORS = {"loss", "eval_loss", "mae", "mse", "perplexity"}


class _Watcher(Callback):
    """A callback that counts the epochs since a number last improved."""

    def __init__(self, monitor: str, min_delta: float, patience: int, verbose: bool, mode: str) -> None:
        owner = type(self).__name__
        self.monitor = Validator.check_value_type("monitor", monitor, str, owner)
        self.min_delta = abs(Validator.check_value_type("min_delta", min_delta, (float, int), owner))
        self.patience = Validator.check_non_negative_int(patience, "patience", owner)
        self.verbose = Validator.check_bool(verbose, "verbose", owner)
        self.mode = Validator.check_string(mode, ("auto", "min", "max"), "mode", owner)
        is_error = monitor.lower() in _ERRORS or monitor.endswith("_distance")
        self._sign = -1 if mode == "min" or (mode == "auto" and is_error) else 1
        self._restart()

    def _restart(self) -> None:
        self.wait, self.best = 0, -self._sign * math.inf

    def on_train_begin(self, run_context: RunContext) -> None:
        self._restart()

    def _beats(self, value: float, other: float) -> bool:
        return self._sign * (value - other) > self.min_delta

    def _watched(self, run: Any) -> float | None:
        if self.monitor == "loss":
            return mean_loss(run.net_outputs)
        results = run.get("eval_results", {})
        if self.monitor not in results:
            if results or run.get("valid_dataset") is None:  # Otherwise this epoch was merely not validated.
                message = "%s cannot watch %r; there are %s"
                logging.getLogger("tensorgraph").warning(message, type(self).__name__, self.monitor, ["loss", *results])
            return None
        if np.ndim(results[self.monitor]):
            raise ValueError(f"{type(self).__name__}: {self.monitor!r} must be one number, not an array")
        return float(results[self.monitor])


class EarlyStopping(_Watcher):
    """End training when `monitor` has not improved for `patience` epochs."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.baseline = Validator.check_value_type("baseline", baseline, (float, int, type(None)), "EarlyStopping")
        self.restore_best_weights = Validator.check_bool(restore_best_weights, "restore_best_weights", "EarlyStopping")

    def _restart(self) -> None:
        super()._restart()
        self.stopped_epoch = 0
        self._best_weights: list[tuple[Parameter, Tensor]] = []

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Note the best epoch, or count one more without progress."""
        run = run_context.original_args()
        if (value := self._watched(run)) is None:
            return
        is_best = self._beats(value, self.best)
        if self.restore_best_weights and (is_best or not self._best_weights):
            self._best_weights = [(weight, weight.copy()) for weight in run.train_network.get_parameters()]
        if is_best:
            self.best = value
        is_progress = is_best and (self.baseline is None or self._beats(value, self.baseline))
        self.wait = 0 if is_progress else self.wait + 1
        if not is_progress and self.wait >= self.patience:
            self.stopped_epoch = run.cur_epoch_num
            run_context.request_stop()
            for weight, best in self._best_weights:
                weight.set_data(best)
            if self.verbose and self._best_weights:
                print("The weights are those of the best epoch again.")

    def on_train_end(self, run_context: RunContext) -> None:
        """Say when training was stopped."""
        if self.verbose and self.stopped_epoch:
            print(f"Epoch {self.stopped_epoch:05d}: early stopping")


def _rate_of(run: Any, caller: Callback) -> Parameter:
    optimizer = run.optimizer or getattr(run.train_network, "optimizer", None)
    rate = getattr(optimizer, "learning_rate", None)
    if not isinstance(rate, Parameter) or rate.size != 1:
        raise ValueError(f"{type(caller).__name__} needs an optimizer with one learning rate, and no schedule")
    return rate


class ReduceLROnPlateau(_Watcher):
    """Multiply the learning rate by `factor` when `monitor` has not improved for `patience` epochs."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.factor = Validator.check_float_range(factor, 0, 1, Rel.INC_NEITHER, "factor", "ReduceLROnPlateau")
        self.cooldown = Validator.check_non_negative_int(cooldown, "cooldown", "ReduceLROnPlateau")
        self.min_lr = Validator.check_value_type("min_lr", min_lr, (float, int), "ReduceLROnPlateau")

    def _restart(self) -> None:
        super()._restart()
        self.cooldown_counter = 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Lower the rate if that is due."""
        run = run_context.original_args()
        rate = _rate_of(run, self)
        if (value := self._watched(run)) is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._beats(value, self.best):
            self.best, self.wait = value, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience:
                self.wait, self.cooldown_counter = 0, self.cooldown
                if float(rate) > self.min_lr:
                    rate.set_data(max(float(rate) * self.factor, self.min_lr))
                    if self.verbose:
                        print(f"Epoch {run.cur_epoch_num:05d}: ReduceLROnPlateau reducing learning rate to {rate}.")


class LearningRateScheduler(Callback):
    """After each step, set the learning rate to `learning_rate_function(rate, step)`."""

    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def step_end(self, run_context: RunContext) -> None:
        """Set the rate."""
        run = run_context.original_args()
        rate = _rate_of(run, self)
        shortest = float(str(rate.asnumpy().flat[0]))  # The function sees 0.1, not 0.10000000149.
        rate.set_data(float(self.learning_rate_function(shortest, run.cur_step_num)))
