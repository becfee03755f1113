"""The base class of optimizers."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ... import ops
from ...compat.hints import complete_class
from ...context import get_context
from ...dtype import float32, int32
from ...frontend.tensor.parameter import Parameter, ParameterTuple
from ...frontend.tensor.promotion import as_tensor, convert
from ...frontend.tensor.recording import array_of, state
from ...frontend.tensor.storage import store
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.interrupts import Hold
from ...kernels.language.dtypes import compute_dtype, is_floating, is_narrow_float
from ...operators.arguments import above_zero, one_of
from ...operators.assignment import assign
from ...operators.composition import operator
from ...operators.optim.optimizers import Rule, update_all
from ..cell import Cell
from ..layer.container import CellList
from .groups import ListedRate, Member, decay_from, listed, members_of, rate_from, weights_in

__all__ = ["Optimizer", "opt_init_args_register"]

Function = TypeVar("Function", bound=Callable[..., Any])
Gradients = Sequence[Tensor]


class Updater(Cell):
    """What all optimizers share: they write to weights that belong to a network, and keep a state of their own."""

    _lists_by_name = True
    parameters: ParameterTuple

    def _run_in_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with Hold(is_on=not (state.recording and state.recording.is_trace)):  # No step is left half applied.
            return super()._run_in_python(args, kwargs)

    def parameters_and_names(self, name_prefix: str = "", expand: bool = True) -> Iterator[tuple[str, Parameter]]:
        """Yield the weights and the state under their names, since their places here would not tell them apart."""
        for _, parameter in super().parameters_and_names(expand=expand):
            yield f"{name_prefix}.{parameter.name}" if name_prefix else parameter.name, parameter

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Put a prefix before the names of the state. The weights belong to their network, and keep theirs."""
        weights = set(map(id, self.parameters))
        for parameter in self.get_parameters(recurse):
            if id(parameter) not in weights:
                parameter.name = prefix + parameter._own_name


complete_class(Updater)


class Optimizer(Updater):
    """The base of optimizers: define `construct(gradients)`, which writes to `parameters`.

    `parameters` is a list of Parameters, or of dicts with the keys params, lr, weight_decay, grad_centralization and
    order_params. Without groups, the weight decay skips the names that hold "beta" or "gamma". The rate is a number,
    a list with one for each step, or a LearningRateSchedule. Gradients are divided by `loss_scale`.
    """

    def __init__(self, learning_rate: Any, parameters: Any, weight_decay: Any = 0.0, loss_scale: float = 1.0) -> None:
        super().__init__(auto_prefix=False)
        owner = self.cls_name
        given = listed(parameters, "params", owner)
        self.loss_scale = above_zero(loss_scale, "loss_scale")
        self.reciprocal_scale = Tensor(1 / self.loss_scale, float32)
        self.need_scale = self.loss_scale != 1
        self.global_step = Parameter(Tensor([0], int32), "global_step")
        rate = rate_from(learning_rate, "learning_rate", owner)
        self.is_group = all(isinstance(item, dict) for item in given)
        self.is_group_lr = self.is_group and any("lr" in group for group in given)
        self.is_group_params_ordered = self.is_group and any("order_params" in group for group in given)
        if self.is_group:
            members = members_of(given, rate, weight_decay, self.loss_scale, owner)
            self.exec_weight_decay = any(member.decays for member in members)
        else:
            decay, self.exec_weight_decay = decay_from(weight_decay, self.loss_scale)
            members = [
                Member(weight, rate, decay, "beta" not in weight.name and "gamma" not in weight.name, False)
                for weight in weights_in(given, "params", owner)
            ]
        weights, rates, decays, self.decay_flags, self.grad_centralization_flags = zip(*members, strict=True)
        if len(set(map(id, weights))) < len(weights):
            raise ValueError(f"{owner}: params lists a Parameter twice")
        self.dynamic_lr = any(isinstance(rate, Cell) for rate in rates)
        self.dynamic_weight_decay = any(isinstance(decay, Cell) for decay in decays)
        self.learning_rate: Any = _grouped(rates, self.dynamic_lr) if self.is_group_lr else rate
        self.weight_decay: Any = decays if self.is_group else decays[0]
        self.parameters = self._parameters = ParameterTuple(weights)
        self.param_length = len(weights)
        self.optim_filter = (True,) * len(weights)
        self.unique = not any(weight.unique for weight in weights)
        self.use_parallel = False
        self._target = get_context("device_target")
        # Subclasses that were written for MindSpore use these.
        self.assignadd, self.global_step_increase_tensor = ops.AssignAdd(), Tensor([1], int32)
        self.map_, self.map_reverse = ops.Map(), ops.Map(None, True)
        self.hyper_map, self.hyper_map_reverse = ops.HyperMap(), ops.HyperMap(None, True)

    def _new_state(self, prefix: str, start: float = 0.0) -> ParameterTuple:
        """Return a Parameter for each weight, in float32 at least: in 16 bits, a small gradient's square is 0."""
        clones = self.parameters.clone(prefix, start)
        for clone in clones if self._takes_wide_state() else ():
            if _widen(clone):
                clone.set_data(start)
        return clones

    def _takes_wide_state(self) -> bool:
        """Tell whether a built-in `construct` runs, if only through `super()`. Any other expects the weights' dtype."""
        code = getattr(inspect.unwrap(type(self).construct), "__code__", None)
        return hasattr(self.construct, "is_built_in") or (code is not None and "construct" in code.co_names)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if "parameters" in attributes and hasattr(self.construct, "is_built_in"):  # Release 0.1 pickled float16 state.
            weights = set(map(id, self.parameters))
            for member in attributes.values():
                for parameter in member if isinstance(member, ParameterTuple) else ():
                    if id(parameter) not in weights and not parameter._is_attribute:
                        _widen(parameter)

    @property
    def target(self) -> str:
        """Where MindSpore would apply sparse gradients. All are dense here, and stay on the context's device."""
        return self._target

    @target.setter
    def target(self, value: str) -> None:
        self._target = one_of(value, "target", "CPU", "GPU")

    def get_lr(self) -> Any:
        """Return the rate of the next step; if groups have their own, a tuple with one for each weight."""
        if not self.dynamic_lr:
            return self.learning_rate
        rates = self._now(self.learning_rate if self.is_group_lr else [self.learning_rate])
        return rates if self.is_group_lr else rates[0]

    def get_weight_decay(self) -> Any:
        """Return the weight decay of the next step; with groups, a tuple with one for each weight."""
        decays = self._now(self.weight_decay if self.is_group else [self.weight_decay])
        return decays if self.is_group else decays[0]

    def _now(self, settings: Any) -> tuple[Any, ...]:
        """Evaluate the schedules among some settings, each once."""
        schedules = {id(setting): setting for setting in settings if isinstance(setting, Cell)}
        values = {key: as_tensor(schedule(self.global_step)).reshape(()) for key, schedule in schedules.items()}
        return tuple(values.get(id(setting), setting) for setting in settings)

    def get_lr_parameter(self, param: Parameter | list[Parameter]) -> Any:
        """Return the Parameter or the schedule that holds the rate of a weight, or a list for a list."""
        if isinstance(param, list):
            return [self.get_lr_parameter(weight) for weight in param]
        if not isinstance(param, Parameter):
            raise TypeError(f"get_lr_parameter: expected a Parameter or a list of them, not {type(param).__name__}")
        for number, weight in enumerate(self.parameters):
            if weight is param:
                rate = self.learning_rate[number] if self.is_group_lr else self.learning_rate
                return rate.learning_rate if isinstance(rate, ListedRate) else rate
        raise ValueError(f"get_lr_parameter: {param.name} is not among the optimizer's parameters")

    def flatten_gradients(self, gradients: Gradients) -> Gradients:
        """Return the gradients as they are, since weights are never stored together."""
        return gradients

    def decay_weight(self, gradients: Gradients) -> Gradients:
        """Add the weight decay times each weight to its gradient."""
        decays = self._decays()
        return _decayed(gradients, list(self.parameters), decays) if self.exec_weight_decay else tuple(gradients)

    def gradients_centralization(self, gradients: Gradients) -> Gradients:
        """Subtract the mean over all axes but the first, in the groups that ask for it."""
        return tuple(
            x - x.mean(tuple(range(1, x.ndim)), True) if is_centralized and x.ndim > 1 else x
            for x, is_centralized in zip(gradients, self.grad_centralization_flags, strict=True)
        )

    def scale_grad(self, gradients: Gradients) -> Gradients:
        """Divide the gradients by the loss scale."""
        return _scaled(gradients, self.reciprocal_scale) if self.need_scale else gradients

    def _decays(self) -> list[Any]:
        """Return the decay of each weight, or None for one that has none."""
        decay = self.get_weight_decay()
        decays = decay if self.is_group else [decay] * self.param_length
        flags = self.decay_flags if self.exec_weight_decay else [False] * self.param_length
        return [decay if flag else None for decay, flag in zip(decays, flags, strict=True)]

    def _prepared(self, gradients: Gradients) -> Gradients:
        """Return the gradients decayed, centralized and unscaled."""
        return self.scale_grad(self.gradients_centralization(self.decay_weight(gradients)))

    def _apply_to_weights(
        self, rule: Rule, state: Sequence[ParameterTuple], gradients: Gradients, *settings: Any
    ) -> None:
        """Apply a rule to all weights and their state. A setting that is a list has an item for each weight."""
        update_all(rule, list(map(list, (self.parameters, *state))), gradients, *settings)

    def _rates(self) -> list[Tensor]:
        rate = self.get_lr()
        return list(rate) if self.is_group_lr else [rate] * self.param_length

    def _advance(self) -> list[Tensor]:
        """Count a step, and return its rate for each weight."""
        rates = self._rates()
        assign(self.global_step, self.global_step + 1)
        return rates


def _widen(parameter: Parameter) -> bool:
    """Make a Parameter of a narrow float a float32 one, and tell whether it was one."""
    if not is_narrow_float(dtype_of(parameter)):
        return False
    store(parameter, array_of(parameter.astype(float32)))
    parameter._is_widened = True
    return True


@operator
def _decayed(gradients: Gradients, weights: Sequence[Tensor], decays: Sequence[Any]) -> Gradients:
    return tuple(
        gradient if decay is None else gradient + convert(weight, dtype_of(gradient)) * _like(decay, gradient)
        for gradient, weight, decay in zip(gradients, weights, decays, strict=True)
    )


@operator
def _scaled(gradients: Gradients, factor: Tensor) -> Gradients:
    return tuple(x * _like(factor, x) for x in gradients)


def _like(setting: Any, x: Tensor) -> Any:
    return convert(setting, dtype_of(x)) if isinstance(setting, Tensor) else setting


def _grouped(rates: Sequence[Any], is_dynamic: bool) -> ParameterTuple | CellList:
    if not is_dynamic:
        return ParameterTuple(rates)
    cells = {id(rate): rate if isinstance(rate, Cell) else ListedRate(rate) for rate in rates}
    return CellList([cells[id(rate)] for rate in rates], auto_prefix=False)


def checked_gradients(optimizer: Updater, gradients: Any) -> tuple[Tensor, ...]:
    """Return the gradients, which must match the optimizer's weights."""
    owner, weights = optimizer.cls_name, optimizer.parameters
    if not isinstance(gradients, tuple | list):
        raise TypeError(f"{owner}: the gradients must be a tuple of Tensors, not a {type(gradients).__name__}")
    if len(gradients) != len(weights):
        raise ValueError(f"{owner}: got {len(gradients)} gradients for {len(weights)} parameters")
    for gradient, weight in zip(gradients, weights, strict=True):
        if not isinstance(gradient, Tensor | np.ndarray):
            raise TypeError(f"{owner}: the gradient of {weight.name} must be a Tensor, not {type(gradient).__name__}")
        if gradient.shape != weight.shape:
            raise ValueError(f"{owner}: {weight.name} has shape {weight.shape}, but its gradient {gradient.shape}")
        if not is_floating(dtype_of(weight)):
            raise TypeError(f"{owner}: {weight.name} must have a floating dtype, not {weight.dtype}")
    return tuple(map(as_tensor, gradients))


def one_step(update: Callable[[Any, Gradients], None]) -> Callable[..., Any]:
    """Decorate a built-in optimizer's `construct`: check the gradients first, and convert them."""

    @functools.wraps(update)
    def construct(self: Updater, gradients: Gradients) -> tuple[bool, ...]:
        pairs = zip(checked_gradients(self, gradients), self.parameters, strict=True)
        update(self, [convert(gradient, compute_dtype(dtype_of(weight))) for gradient, weight in pairs])
        return (True,) * len(gradients)

    vars(construct)["is_built_in"] = True
    return construct


def opt_init_args_register(fn: Function) -> Function:
    """Wrap an optimizer's `__init__`. As in MindSpore, its signature is hidden, which libraries' factories rely on."""

    @functools.wraps(fn)
    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        fn(self, *args, **kwargs)

    del initialize.__wrapped__
    return cast(Function, initialize)
