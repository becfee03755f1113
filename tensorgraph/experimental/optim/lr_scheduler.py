"""Schedulers, which change an optimizer's rates at each `step`.

Their state is in Parameters, and they choose by `select`, so one compiled training step serves a whole schedule.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ... import ops
from ...dtype import float32, float64, int32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...frontend.tracked import Tracked
from ...operators.arguments import above_zero, at_least, integers, not_negative, one_of, positive, real, within
from ...operators.assignment import assign
from .optimizer import Optimizer

# fmt: off
__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR", "LRScheduler",
    "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "PolynomialLR", "ReduceLROnPlateau", "SequentialLR",
    "StepLR",
]
# fmt: on

Function = Callable[[Tensor], Any]


def _put(variable: Parameter, value: Any) -> None:
    assign(variable, Tensor(value, variable.dtype))


class _Scheduler(Tracked):
    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            found = type(optimizer).__name__
            raise TypeError(f"{type(self).__name__}: needs an optimizer of experimental.optim, not {found}")
        self.optimizer = optimizer
        self._last_lr = list(optimizer.lrs)
        self.groups_num = len(self._last_lr)
        self._adopt_rates()

    def _adopt_rates(self) -> None:
        """Take over the rates that the program has put into the groups in place of their Parameters."""
        for group, rate in zip(self.optimizer.param_groups, self._last_lr, strict=False):
            if group["lr"] is not rate:
                _put(rate, group["lr"])
                group["lr"] = rate

    def _for_each_group(self, value: Any, name: str) -> list[Any]:
        values = list(value) if isinstance(value, tuple | list) else [value] * self.groups_num
        if len(values) != self.groups_num:
            raise ValueError(f"{type(self).__name__}: {name} has {len(values)} items for {self.groups_num} groups")
        return values

    def _counter(self, start: int) -> Parameter:
        return Parameter(Tensor(start, float32), f"last_epoch_{type(self).__name__}")

    def get_last_lr(self) -> list[Tensor]:
        """Return each group's present rate."""
        return [rate.value() for rate in self._last_lr]


class LRScheduler(_Scheduler):
    """The base of schedulers: define `get_lr`, which gives each group's rate for `last_epoch`.

    It takes its first step when it is made. To resume after an epoch, each group needs its "initial_lr".
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer)
        self.last_epoch = self._counter(at_least(last_epoch, "last_epoch", -1))
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch >= 0 and "initial_lr" not in group:
                raise KeyError(f"{type(self).__name__}: to resume at last_epoch, group {number} needs 'initial_lr'")
            group.setdefault("initial_lr", group["lr"].value())
        self.base_lrs = [Tensor(group["initial_lr"], float32) for group in optimizer.param_groups]
        self.step()

    def get_lr(self) -> Sequence[Any]:
        """Return each group's rate for `last_epoch`, from the rates of the epoch before it or from `base_lrs`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr")

    def step(self, epoch: Any = None) -> bool:
        """Set the rates of the next epoch, or those of a given one."""
        self._adopt_rates()
        _put(self.last_epoch, self.last_epoch + 1 if epoch is None else epoch)
        get_rates = self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        for rate, value in zip(self._last_lr, get_rates(), strict=True):
            _put(rate, value)
        return True

    def _epoch(self) -> Tensor:
        return self.last_epoch.astype(float64)


class _Scaling(LRScheduler):
    """Multiplies the rates by the change in a function of the epoch, so that several schedulers can act together."""

    def _share(self, epoch: Tensor) -> Tensor:
        """Return the share of the initial rate that an epoch has."""
        raise NotImplementedError

    def _change(self, epoch: Tensor) -> Tensor:
        """Return an epoch's share over that of the one before it."""
        before = self._share(epoch - 1)
        return ops.select(before == 0, 1.0, self._share(epoch) / before)

    def get_lr(self) -> list[Tensor]:
        """Return the rates of `last_epoch`, from those of the epoch before it."""
        epoch = self._epoch()
        factor = ops.select(epoch == 0, self._share(epoch), self._change(epoch))
        return [rate * factor for rate in self._last_lr]

    def _get_closed_form_lr(self) -> list[Tensor]:
        share = self._share(self._epoch())
        return [rate * share for rate in self.base_lrs]


class StepLR(_Scaling):
    """Multiplies the rates by gamma every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = positive(step_size, "step_size"), not_negative(gamma, "gamma")
        super().__init__(optimizer, last_epoch)

    def _share(self, epoch: Tensor) -> Tensor:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_Scaling):
    """Multiplies the rates by gamma at each milestone."""

    def __init__(
        self, optimizer: Optimizer, milestones: Sequence[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = integers(milestones, "milestones"), not_negative(gamma, "gamma")
        super().__init__(optimizer, last_epoch)

    def _share(self, epoch: Tensor) -> Tensor:
        return self.gamma ** (Tensor(self.milestones, float64) <= epoch).astype(float64).sum()


class ExponentialLR(_Scaling):
    """Multiplies the rates by gamma in every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = not_negative(gamma, "gamma")
        super().__init__(optimizer, last_epoch)

    def _share(self, epoch: Tensor) -> Tensor:
        return self.gamma**epoch


class LinearLR(_Scaling):
    """Scales the rates by a factor that goes from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor = within(start_factor, "start_factor", 0, 1, "(]")
        self.end_factor = within(end_factor, "end_factor", 0, 1)
        self.total_iters = at_least(total_iters, "total_iters", 0)
        super().__init__(optimizer, last_epoch)

    def _share(self, epoch: Tensor) -> Tensor:
        progress = ops.minimum(epoch, self.total_iters) / max(self.total_iters, 1)
        return self.start_factor * (1 - progress) + self.end_factor * progress


class ConstantLR(_Scaling):
    """Scales the rates by `factor` for the first `total_iters` epochs."""

    def __init__(
        self, optimizer: Optimizer, factor: float = 1.0 / 3, total_iters: int = 5, last_epoch: int = -1
    ) -> None:
        self.factor, self.total_iters = within(factor, "factor", 0, 1, "(]"), at_least(total_iters, "total_iters", 0)
        super().__init__(optimizer, last_epoch)

    def _share(self, epoch: Tensor) -> Tensor:
        return self.factor ** (epoch < self.total_iters).astype(float64)


class PolynomialLR(_Scaling):
    """Scales the rates by (1 - epoch / total_iters) ** power, down to 0."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = positive(total_iters, "total_iters"), not_negative(power, "power")
        super().__init__(optimizer, last_epoch)

    def _share(self, epoch: Tensor) -> Tensor:
        return (1 - ops.minimum(epoch, self.total_iters) / self.total_iters) ** self.power


class _ByFunction(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Function | Sequence[Function], last_epoch: int = -1) -> None:
        _Scheduler.__init__(self, optimizer)
        self.lr_lambdas = self._for_each_group(lr_lambda, "lr_lambda")
        super().__init__(optimizer, last_epoch)

    def _factors(self) -> list[Any]:
        return [function(self.last_epoch.value()) for function in self.lr_lambdas]


class LambdaLR(_ByFunction):
    """Scales the initial rates by a function of the epoch, which comes as a Tensor. Each group may have its own."""

    def get_lr(self) -> list[Tensor]:
        """Return the rates of `last_epoch`."""
        return [rate * factor for rate, factor in zip(self.base_lrs, self._factors(), strict=True)]


class MultiplicativeLR(_ByFunction):
    """Multiplies the rates by a function of the epoch, from epoch 1 on. Each group may have its own."""

    def get_lr(self) -> list[Tensor]:
        """Return the rates of `last_epoch`, from those of the epoch before it."""
        pairs = zip(self._last_lr, self._factors(), strict=True)
        return [ops.select(self.last_epoch > 0, rate * factor, rate) for rate, factor in pairs]


def _half_wave(progress: Tensor) -> Tensor:
    """Go from 1 at 0 to 0 at 1. As a square it keeps its digits near the end, where 1 + cos would cancel."""
    return ops.cos(progress * (math.pi / 2)).square()


class CosineAnnealingLR(LRScheduler):
    """Moves the rates along a cosine, down to `eta_min` in `T_max` epochs, and then up again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:  # noqa: N803
        self.T_max, self.eta_min = positive(T_max, "T_max"), real(eta_min, "eta_min")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Tensor]:
        """Return the rates of `last_epoch`, from those of the epoch before it."""
        epoch = self._epoch()
        now, before = _half_wave(epoch / self.T_max), _half_wave((epoch - 1) / self.T_max)
        # Past the lowest point, a ratio would magnify the rounding of the rates there, so differences are added.
        is_rising = (epoch - 1) % (2 * self.T_max) >= self.T_max
        rates = []
        for rate, base in zip(self._last_lr, self.base_lrs, strict=True):
            risen = rate + (base - self.eta_min) * (now - before)
            fallen = self.eta_min + (rate - self.eta_min) * (now / before)
            rates.append(ops.select(epoch == 0, rate, ops.select(is_rising, risen, fallen)))
        return rates

    def _get_closed_form_lr(self) -> list[Tensor]:
        share = _half_wave(self._epoch() / self.T_max)
        return [self.eta_min + (base - self.eta_min) * share for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Moves the rates along a cosine down to `eta_min`, again and again: in T_0 epochs, then in T_mult times as many.

    `step` also takes a fraction of an epoch.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,  # noqa: N803
        T_mult: int = 1,  # noqa: N803
        eta_min: float = 0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0, self.T_mult, self.eta_min = positive(T_0, "T_0"), positive(T_mult, "T_mult"), real(eta_min, "eta_min")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Tensor]:
        """Return the rates of `last_epoch`."""
        rounds = self._epoch() / self.T_0
        if self.T_mult == 1:
            progress = rounds % 1
        else:
            # Round n spans T_mult ** n to T_mult ** (n + 1) of this. The margin covers the logarithm's rounding.
            stretched = rounds * (self.T_mult - 1) + 1
            start = self.T_mult ** (stretched.log() / math.log(self.T_mult) + 1e-12).floor()
            progress = (stretched / start - 1) / (self.T_mult - 1)
        share = _half_wave(progress)
        return [self.eta_min + (base - self.eta_min) * share for base in self.base_lrs]


class CyclicLR(LRScheduler):
    """Moves the rates from `base_lr` to `max_lr` and back, along straight lines.

    The height stays in the mode "triangular", halves with each cycle in "triangular2", and is scaled by gamma ** step
    in "exp_range". Or `scale_fn` scales it, given the cycle or, if `scale_mode` is "iterations", the step.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: float = 2000,
        step_size_down: float | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Function | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
    ) -> None:
        _Scheduler.__init__(self, optimizer)
        self.max_lrs = [not_negative(rate, "max_lr") for rate in self._for_each_group(max_lr, "max_lr")]
        self._min_lrs = [not_negative(rate, "base_lr") for rate in self._for_each_group(base_lr, "base_lr")]
        self._up = above_zero(step_size_up, "step_size_up")
        self._down = self._up if step_size_down is None else not_negative(step_size_down, "step_size_down")
        self.mode = mode if scale_fn else one_of(mode, "mode", "triangular", "triangular2", "exp_range")
        self.gamma, self._scale_fn = not_negative(gamma, "gamma"), scale_fn
        self.scale_mode = one_of(scale_mode, "scale_mode", "cycle", "iterations")
        if last_epoch == -1:
            for rate, start in zip(self._last_lr, self._min_lrs, strict=True):
                _put(rate, start)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Tensor]:
        """Return the rates of `last_epoch`."""
        step, period = self._epoch(), self._up + self._down
        cycle, place = step // period + 1, step % period
        height = ops.select(place <= self._up, place / self._up, (period - place) / self._down)
        if self._scale_fn:
            height = height * self._scale_fn(cycle if self.scale_mode == "cycle" else step)
        elif self.mode == "triangular2":
            height = height * 0.5 ** (cycle - 1)
        elif self.mode == "exp_range":
            height = height * self.gamma**step
        return [low + (high - low) * height for low, high in zip(self._min_lrs, self.max_lrs, strict=True)]


class SequentialLR(_Scheduler):
    """Lets one scheduler after another set the rates. At each milestone the next begins, from the initial rates."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer)
        self._schedulers, self.milestones = list(schedulers), integers(milestones, "milestones")
        if not all(isinstance(each, LRScheduler) and each.optimizer is optimizer for each in schedulers):
            raise ValueError("SequentialLR: each scheduler must be an LRScheduler of the same optimizer")
        if len(self.milestones) != len(schedulers) - 1 or sorted(self.milestones) != list(self.milestones):
            raise ValueError(
                f"SequentialLR: {len(schedulers)} schedulers need one rising milestone fewer: {milestones}"
            )
        self.last_epoch = self._counter(0)
        self._begin(self._schedulers[0])
        for _ in range(at_least(last_epoch, "last_epoch", -1) + 1):
            self.step()

    def _begin(self, scheduler: LRScheduler) -> None:
        for rate, start in zip(self._last_lr, scheduler.base_lrs, strict=True):
            _put(rate, start)
        _put(scheduler.last_epoch, -1)
        scheduler.step()

    def step(self) -> bool:
        """Set the rates of the next epoch."""
        self._adopt_rates()
        epoch = assign(self.last_epoch, self.last_epoch + 1)
        number = sum(bool(epoch >= milestone) for milestone in self.milestones)
        if number and epoch == self.milestones[number - 1]:
            self._begin(self._schedulers[number])
        else:
            self._schedulers[number].step()
        return True


class ReduceLROnPlateau(_Scheduler):
    """Multiplies the rates by `factor` when a metric has not beaten its best for more than `patience` steps.

    It must beat it by `threshold`: a share if `threshold_mode` is "rel", and an amount if it is "abs". After a change,
    `cooldown` steps do not count. A rate stays at `min_lr` or above, and makes no change of `eps` or less.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(optimizer)
        self.mode, self.factor = one_of(mode, "mode", "min", "max"), within(factor, "factor", 0, 1, "[)")
        self.patience, self.cooldown = at_least(patience, "patience", 0), at_least(cooldown, "cooldown", 0)
        self.threshold, self.eps = real(threshold, "threshold"), not_negative(eps, "eps")
        self.threshold_mode = one_of(threshold_mode, "threshold_mode", "rel", "abs")
        self.min_lrs = [not_negative(rate, "min_lr") for rate in self._for_each_group(min_lr, "min_lr")]
        self.last_epoch = self._counter(0)
        self.best = Parameter(Tensor(math.inf if mode == "min" else -math.inf, float32), "best")
        self.cooldown_counter = Parameter(Tensor(0, int32), "cooldown_counter")
        self.wait = Parameter(Tensor(0, int32), "wait")

    def in_cooldown(self) -> Tensor:
        """Tell whether the next step does not count."""
        return self.cooldown_counter > 0

    def _is_better(self, metric: Tensor) -> Tensor:
        margin = -self.threshold if self.mode == "min" else self.threshold
        mark = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < mark if self.mode == "min" else metric > mark

    def step(self, metrics: Any) -> bool:
        """Note the metric's latest value, and lower the rates if that is due."""
        metric = Tensor(metrics, float32)
        if metric.size != 1:
            raise ValueError(f"ReduceLROnPlateau: the metric must be one number, but has shape {metric.shape}")
        self._adopt_rates()
        is_better = self._is_better(metric.reshape(()))
        waited = ops.select(is_better | self.in_cooldown(), 0, self.wait + 1)
        is_due = waited > self.patience
        for rate, least in zip(self._last_lr, self.min_lrs, strict=True):
            lowered = ops.maximum(rate * self.factor, least)
            assign(rate, ops.select(is_due & (rate - lowered > self.eps), lowered, rate))
        assign(self.best, ops.select(is_better, metric, self.best))
        assign(self.wait, ops.select(is_due, 0, waited))
        assign(self.cooldown_counter, ops.select(is_due, self.cooldown, ops.maximum(self.cooldown_counter - 1, 0)))
        assign(self.last_epoch, self.last_epoch + 1)
        return True
