"""Learning rates as lists, with one rate for each step."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._checkparam import Validator

__all__ = [
    "cosine_decay_lr",
    "exponential_decay_lr",
    "inverse_decay_lr",
    "natural_exp_decay_lr",
    "piecewise_constant_lr",
    "polynomial_decay_lr",
    "warmup_lr",
]


def _check(rule: Callable[[Any, str], Any], **arguments: Any) -> None:
    for name, value in arguments.items():
        rule(value, name)


def _epochs(total_step: int, step_per_epoch: int, **spans: int) -> list[int]:
    """Return the epoch of each step."""
    _check(Validator.check_positive_int, total_step=total_step, step_per_epoch=step_per_epoch, **spans)
    return [step // step_per_epoch for step in range(total_step)]


def _check_decay(learning_rate: float, decay_rate: float, is_stair: bool) -> None:
    _check(Validator.check_positive_float, learning_rate=learning_rate, decay_rate=decay_rate)
    Validator.check_bool(is_stair, "is_stair")


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """Return each rate for the steps from the milestone before its own up to that."""
    Validator.check_value_type("milestone", milestone, (tuple, list))
    Validator.check_value_type("learning_rates", learning_rates, (tuple, list))
    if len(milestone) != len(learning_rates):
        raise ValueError(f"piecewise_constant_lr: got {len(milestone)} milestones for {len(learning_rates)} rates")
    rates: list[float] = []
    for end, rate in zip(milestone, learning_rates, strict=True):
        if Validator.check_positive_int(end, "a milestone") < len(rates):
            raise ValueError(f"piecewise_constant_lr: the milestones must ascend, but are {milestone}")
        if not math.isfinite(Validator.check_value_type("a learning rate", rate, float)):
            raise ValueError(f"piecewise_constant_lr: a learning rate must be finite, not {rate}")
        rates += [rate] * (end - len(rates))
    return rates


def exponential_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Return learning_rate * decay_rate ** (epoch / decay_epoch). With `is_stair` the quotient is rounded down."""
    _check_decay(learning_rate, decay_rate, is_stair)
    epochs = _epochs(total_step, step_per_epoch, decay_epoch=decay_epoch)
    return [learning_rate * decay_rate ** (n // decay_epoch if is_stair else n / decay_epoch) for n in epochs]


def natural_exp_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Return learning_rate * exp(-decay_rate * epoch). With `is_stair` the rate changes only every decay_epoch."""
    _check_decay(learning_rate, decay_rate, is_stair)
    epochs = _epochs(total_step, step_per_epoch, decay_epoch=decay_epoch)
    return [learning_rate * math.e ** (-decay_rate * (n - n % decay_epoch if is_stair else n)) for n in epochs]


def inverse_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """Return learning_rate / (1 + decay_rate * epoch / decay_epoch). With `is_stair` the quotient is rounded down."""
    _check_decay(learning_rate, decay_rate, is_stair)
    epochs = _epochs(total_step, step_per_epoch, decay_epoch=decay_epoch)
    return [learning_rate / (1 + decay_rate * (n // decay_epoch if is_stair else n / decay_epoch)) for n in epochs]


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """Return rates that fall from max_lr to min_lr along half a cosine wave, and stay there."""
    Validator.check_non_negative_float(min_lr, "min_lr")
    if min_lr >= Validator.check_positive_float(max_lr, "max_lr"):
        raise ValueError(f"cosine_decay_lr: min_lr must be below max_lr, but they are {min_lr} and {max_lr}")
    epochs = _epochs(total_step, step_per_epoch, decay_epoch=decay_epoch)
    return [min_lr + (max_lr - min_lr) / 2 * (1 + math.cos(math.pi * min(n / decay_epoch, 1))) for n in epochs]


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    """Return rates that fall as (1 - epoch / decay_epoch) ** power. `update_decay_epoch` then extends the span."""
    _check(Validator.check_positive_float, learning_rate=learning_rate, power=power)
    Validator.check_non_negative_float(end_learning_rate, "end_learning_rate")
    Validator.check_bool(update_decay_epoch, "update_decay_epoch")

    def rate_at(epoch: int) -> float:
        span = decay_epoch * (max(math.ceil(epoch / decay_epoch), 1) if update_decay_epoch else 1)
        return (learning_rate - end_learning_rate) * max(1 - epoch / span, 0) ** power + end_learning_rate

    return list(map(rate_at, _epochs(total_step, step_per_epoch, decay_epoch=decay_epoch)))


def warmup_lr(learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int) -> list[float]:
    """Return rates that rise with each epoch from 0 to learning_rate, and stay there."""
    Validator.check_non_negative_float(learning_rate, "learning_rate")
    epochs = _epochs(total_step, step_per_epoch, warmup_epoch=warmup_epoch)
    return [learning_rate * min(n, warmup_epoch) / warmup_epoch for n in epochs]
