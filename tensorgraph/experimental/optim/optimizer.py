"""The base classes of the optimizers with parameter groups."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from ... import ops
from ...dtype import float32, float64, int32
from ...errors import user_location, warn_once
from ...frontend.tensor.parameter import Parameter, ParameterTuple
from ...frontend.tensor.promotion import convert
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_narrow_float
from ...nn.optim.groups import listed, weights_in
from ...nn.optim.optimizer import Gradients, Updater, one_step
from ...operators.arguments import flag, not_negative, real, within
from ...operators.assignment import assign
from ...operators.composition import operator
from ...operators.optim.optimizers import Rule, update_all

__all__ = ["Optimizer"]

Group = dict[str, Any]
Plan = tuple[Rule, Sequence[str], Sequence[Any]]


class Optimizer(Updater):
    """The base of optimizers: define `construct(gradients)`, which writes to `parameters`.

    `params` holds Parameters, or dicts with the key "params" and settings that replace those in `defaults`.
    Each group's "lr" becomes a Parameter. Its weights start at `group_start_id[n]` among `parameters`.
    """

    def __init__(self, params: Any, defaults: Mapping[str, Any]) -> None:
        super().__init__(auto_prefix=False)
        given = listed(params, "params", self.cls_name)
        self.defaults = dict(defaults)
        self.state: dict[Any, dict[Any, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        self.parameters = ParameterTuple(())
        self.lrs: list[Parameter] = []
        self.group_start_id = [0]
        self.map_, self.hyper_map = ops.Map(), ops.HyperMap()
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add weights with settings of their own. Their gradients come after those of the earlier groups."""
        if not isinstance(param_group, dict):
            raise TypeError(f"{self.cls_name}: a group must be a dict, not {type(param_group).__name__}")
        group = self.defaults | param_group
        group["params"] = self._weights_of(group)
        group["lr"] = self._rate_from(group.get("lr"))
        group["weight_decay"] = not_negative(group.get("weight_decay", 0.0), "weight_decay")
        self._admit(group)
        self.param_groups.append(group)
        self.lrs.append(group["lr"])
        self.parameters = ParameterTuple((*self.parameters, *group["params"]))
        self.group_start_id.append(len(self.parameters))

    def _weights_of(self, group: Group) -> list[Parameter]:
        if "params" not in group:
            raise KeyError(f"{self.cls_name}: group {len(self.param_groups)} has no 'params'")
        given = group["params"]
        if isinstance(given, set):
            raise TypeError(f"{self.cls_name}: params must have an order, which a set lacks; use a list")
        given = [given] if isinstance(given, Parameter) else list(given)
        weights = weights_in(given, "params", self.cls_name) if given else []  # A filter by name may find none.
        seen = set(map(id, self.parameters))
        for weight in weights:
            if id(weight) in seen:
                raise ValueError(f"{self.cls_name}: the groups hold {weight.name} more than once")
            seen.add(id(weight))
        return weights

    def _rate_from(self, rate: Any) -> Parameter:
        if isinstance(rate, Tensor):
            if rate.ndim:
                raise ValueError(f"{self.cls_name}: lr must be one number, but has shape {rate.shape}")
            rate = float(rate)
        return Parameter(Tensor(not_negative(rate, "lr"), float32), f"learning_rate_group_{len(self.param_groups)}")

    def _admit(self, group: Group) -> None:
        """Prepare for a group that is about to be added."""

    def _decay_weight(self, weight_decay: float, params: Sequence[Tensor], gradients: Gradients) -> Gradients:
        """Add the decay times each weight to its gradient. Subclasses that were written for MindSpore call this."""
        return _directed(list(gradients), list(params), weight_decay, False) if weight_decay else gradients

    def extend_repr(self) -> str:
        """Return each group's settings."""
        lines = []
        for number, group in enumerate(self.param_groups):
            settings = {**group, "lr": f"{float(group['lr']):g}", "params": len(group["params"])}
            lines.append(f"group {number}: " + ", ".join(f"{key}={settings[key]}" for key in sorted(settings)))
        return "; ".join(lines)


@operator
def _directed(gradients: Gradients, weights: Sequence[Tensor], decay: float | None, maximize: bool) -> Gradients:
    signed = [-gradient if maximize else gradient for gradient in gradients]
    if decay is None:
        return signed
    return [x + convert(weight, dtype_of(x)) * decay for x, weight in zip(signed, weights, strict=True)]


def _pair(value: Any, name: str) -> Sequence[Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{name} must be two numbers, not {value!r}")
    return value


def _check_betas(value: Any, name: str) -> None:
    for number, beta in enumerate(_pair(value, name)):
        within(beta, f"{name}[{number}]", 0, 1, "[)")


def _check_etas(value: Any, name: str) -> None:
    within(_pair(value, name)[0], f"{name}[0]", 0, 1, "()")
    within(value[1], f"{name}[1]", 1, float("inf"), "[)")


def _check_step_sizes(value: Any, name: str) -> None:
    least = not_negative(_pair(value, name)[0], f"{name}[0]")
    within(value[1], f"{name}[1]", least, float("inf"))


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(("amsgrad", "centered", "maximize", "nesterov"), flag),
    **dict.fromkeys(("alpha", "eps", "initial_accumulator_value", "lambd", "lr_decay"), not_negative),
    **dict.fromkeys(("momentum", "momentum_decay"), not_negative),
    "betas": _check_betas,
    "dampening": real,
    "etas": _check_etas,
    "rho": lambda value, name: within(value, name, 0, 1),
    "step_sizes": _check_step_sizes,
    "t0": not_negative,
}


class BuiltIn(Optimizer):
    """An optimizer that applies a rule to each group. Its state has MindSpore's names, which checkpoints hold."""

    _counter: ClassVar[str] = "step_t"
    _state: ClassVar[dict[str, float | str]] = {}  # A tensor for each weight, and its start or the default for that.
    _scalars: ClassVar[dict[str, float]] = {}  # A number for each weight, and its start.
    _decays_gradient: ClassVar[bool] = True

    def __init__(self, params: Any, **defaults: Any) -> None:
        super().__init__(params, defaults)
        if self._counter:
            setattr(self, self._counter, Parameter(Tensor(0, int32), self._counter))

    def _admit(self, group: Group) -> None:
        for key in sorted(self.defaults.keys() & _CHECKS.keys()):
            _CHECKS[key](group[key], key)
        weights = group["params"]
        for name, start in self._state.items():
            value = self.defaults[start] if isinstance(start, str) else start
            if isinstance(start, str) and group[start] != value:  # MindSpore's and torch's results depend on this.
                warn_once(f"{self.cls_name}: a group's {start} has no effect; all start at {value}", user_location())
            self._extend(name, [_state_of(weight, name, value) for weight in weights])
        for name, start in self._scalars.items():
            self._extend(name, [Parameter(Tensor(start, float32), f"{name}_{weight.name}") for weight in weights])

    def _extend(self, name: str, state: list[Parameter]) -> None:
        setattr(self, name, ParameterTuple((*getattr(self, name, ()), *state)))

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        """Return a group's rule, the names of the state that it takes, and its settings. `step` counts from 1."""
        raise NotImplementedError

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        step: Any = None
        if self._counter:
            counter = getattr(self, self._counter)
            step = assign(counter, counter + 1).astype(float64)  # In float32, 1 - 0.999 has lost three digits.
        for number, group in enumerate(self.param_groups):
            span = slice(*self.group_start_id[number : number + 2])
            weights, own = list(self.parameters[span]), gradients[span]
            if not weights:
                continue
            decay = (group["weight_decay"] or None) if self._decays_gradient else None
            if decay is not None or group.get("maximize"):
                own = _directed(own, weights, decay, group.get("maximize", False))
            rate = group["lr"]  # The program may have put a number there.
            rule, names, settings = self._plan(group, rate if isinstance(rate, Tensor) else Tensor(rate, float32), step)
            update_all(rule, [weights, *(list(getattr(self, name)[span]) for name in names)], own, *settings)


def _state_of(weight: Parameter, name: str, start: float) -> Parameter:
    """Return a weight's state, in float32 at least: in 16 bits, a small gradient's square is 0."""
    dtype = float32 if is_narrow_float(dtype_of(weight)) else weight.dtype
    return Parameter(ops.full(weight.shape, start, dtype=dtype), f"{name}.{weight.name}")
