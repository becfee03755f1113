"""Sorting an optimizer's arguments into a rate, a weight decay and a flag for each weight (internal)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...dtype import float32, int64
from ...frontend.tensor.parameter import Parameter, refuse_training
from ...frontend.tensor.tensor import Tensor
from ...kernels.language.dtypes import is_float_scalar
from ...operators.arguments import flag, not_negative
from ...operators.host import require_range
from ...operators.index.indexing import take
from ..cell import Cell
from ..learning_rate_schedule import LearningRateSchedule

_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


class ListedRate(LearningRateSchedule):
    """A Parameter that holds a rate for each step, or one for all."""

    def __init__(self, learning_rate: Parameter) -> None:
        super().__init__()
        self.learning_rate = learning_rate

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate. A step past the end of the list is an error, and a negative one counts from there."""
        rates = self.learning_rate
        if rates.size == 1:
            return rates
        message = f"the {rates.size} learning rates end before step {{}}"
        require_range(global_step, -rates.size, rates.size, RuntimeError, message)
        return take(rates, global_step.astype(int64) % rates.size, 0)


class ScaledDecay(Cell):
    """A weight decay that follows the step, times the loss scale."""

    def __init__(self, weight_decay: Cell, loss_scale: float) -> None:
        super().__init__()
        self.weight_decay, self.loss_scale = weight_decay, loss_scale

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the decay."""
        return self.weight_decay(global_step) * self.loss_scale


class Member(NamedTuple):
    """A weight and the settings of its group."""

    weight: Parameter
    rate: Parameter | Cell
    decay: Tensor | Cell
    decays: bool
    is_centralized: bool


def rate_from(value: Any, name: str, owner: str) -> Parameter | Cell:
    """Return a fixed rate as a Parameter, and any other as a Cell."""
    if isinstance(value, Cell):
        if not isinstance(value, LearningRateSchedule):
            raise TypeError(f"{owner}: a Cell for the learning rate must be a LearningRateSchedule")
        return value
    if isinstance(value, int | np.number) or is_float_scalar(value):
        return Parameter(Tensor(not_negative(value, "learning_rate"), float32), name)
    if isinstance(value, str | dict) or not isinstance(value, Iterable | Tensor):
        raise TypeError(f"{owner}: learning_rate must be a number, a Tensor, an iterable or a schedule, not {value!r}")
    rates = Tensor(value if isinstance(value, Tensor | np.ndarray) else [float(rate) for rate in value], float32)
    if rates.ndim > 1 or not rates.size:
        raise ValueError(f"{owner}: learning_rate must be one rate or a list of some, but has shape {rates.shape}")
    return ListedRate(Parameter(rates, name)) if rates.ndim else Parameter(rates, name)


def decay_from(value: Any, loss_scale: float) -> tuple[Tensor | Cell, bool]:
    """Return a weight decay in the units of the scaled gradients, and whether it does anything."""
    if isinstance(value, Cell):
        return ScaledDecay(value, loss_scale), True
    return Tensor(not_negative(value, "weight_decay") * loss_scale, float32), bool(value > 0)


def listed(items: Any, name: str, owner: str) -> list[Any]:
    """Return an argument that must yield something."""
    if items is not None and (isinstance(items, Tensor) or not isinstance(items, Iterable)):
        raise TypeError(f"{owner}: {name} must be a list, not {type(items).__name__}")
    if not (found := list(items or ())):
        raise ValueError(f"{owner}: {name} must not be empty")
    return found


def weights_in(items: Any, name: str, owner: str) -> list[Parameter]:
    """Return an argument that must yield Parameters."""
    weights = listed(items, name, owner)
    for weight in weights:
        if not isinstance(weight, Parameter):
            raise TypeError(f"{owner}: {name} must hold only Parameters, not {type(weight).__name__}")
        refuse_training(weight, f"give {owner}")
    return weights


def members_of(
    groups: list[dict[str, Any]], rate: Parameter | Cell, weight_decay: Any, loss_scale: float, owner: str
) -> list[Member]:
    """Return the weights of parameter groups, in the order in which their gradients come."""
    members: dict[int, Member] = {}
    order, default_decay = None, decay_from(weight_decay, loss_scale)
    for number, group in enumerate(groups):
        for key in group.keys() - _KEYS:
            raise KeyError(f"{owner}: a group's keys must be among {', '.join(_KEYS)}, not {key!r}")
        if "order_params" in group:
            if len(group) > 1:
                raise ValueError(f"{owner}: order_params must be alone in its group")
            order = weights_in(group["order_params"], "order_params", owner)
            continue
        if "params" not in group:
            raise KeyError(f"{owner}: group {number} has no 'params'")
        own_rate = rate_from(group["lr"], f"learning_rate_group_{number}", owner) if "lr" in group else rate
        decay = decay_from(group["weight_decay"], loss_scale) if "weight_decay" in group else default_decay
        is_centralized = flag(group.get("grad_centralization", False), "grad_centralization")
        for weight in weights_in(group["params"], "a group's params", owner):
            if id(weight) in members:
                raise RuntimeError(f"{owner}: the groups hold {weight.name} more than once")
            members[id(weight)] = Member(weight, own_rate, *decay, is_centralized)
    tables = [rate, *(member.rate for member in members.values())]
    if len(lengths := {table.learning_rate.size for table in tables if isinstance(table, ListedRate)}) > 1:
        raise ValueError(f"{owner}: the lists of rates must have one length, not {sorted(lengths)}")
    if order is not None and sorted(map(id, order)) != sorted(members):
        raise ValueError(f"{owner}: order_params must hold each Parameter of the groups once, and no other")
    return listed([members[key] for key in (members if order is None else map(id, order))], "params", owner)
