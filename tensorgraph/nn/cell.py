"""The base class of networks."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from .. import ops
from ..common.api import JitConfig
from ..compat.hints import complete_class, explain_habit
from ..dtype import _to_numpy, bfloat16, float16, float32
from ..errors import calls_for_user
from ..frontend import tree
from ..frontend.functional.backward import RECOMPUTE_OPTIONS
from ..frontend.jit.cache import cache_of
from ..frontend.jit.callables import CompiledByMode
from ..frontend.tensor.parameter import Parameter, by_name, is_plain_tensor, values_of_parameters
from ..frontend.tensor.recording import state
from ..frontend.tensor.scalars import TracedFloat
from ..frontend.tracing.observer import Observer
from ..frontend.tracing.trace import Trace
from ..frontend.tracing.tracer import take_apart, trace
from ..frontend.tracked import attributes_of
from ..operators.arguments import at_least
from ..operators.assignment import assign
from .buffers import WithBuffers
from .extras import Extras, Hook
from .offered import Members, Offered, is_taken, offered
from .precision import cast_floats

_NO_EXTRAS = Extras()
_PRECISION_FLAGS = {"bf16": bfloat16, "fp16": float16, "fp32": float32}


class Cell(WithBuffers, CompiledByMode):
    """A network: define `construct`, and call the Cell.

    Parameters and Cells that are assigned to attributes belong to it. In graph mode a call traces
    `construct` and compiles it. Later calls run the kernels, also when their shapes differ.
    """

    _auto_prefix = True
    _extras = _NO_EXTRAS
    _prefix = ""  # What the names of its Parameters start with.
    _former_prefix: str | None = None  # What they start with in older files, if this Cell joined a built network.
    _phase = "train"
    bprop_debug = False
    # Subclasses and libraries that were written for MindSpore use these.
    _cells: Any = Offered(lambda cell: Members(cell, Cell))
    _params: Any = Offered(lambda cell: Members(cell, Parameter))
    cast = offered(ops.Cast)
    phase: Any = Offered(lambda cell: cell._phase)

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        self._auto_prefix = auto_prefix
        self.training = False
        self.requires_grad = False
        if flags:
            self.add_flags(**flags)

    @property
    def cls_name(self) -> str:
        """The name of the Cell's class."""
        return type(self).__name__

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the Cell's result."""
        advice = "; rename its forward to construct" if hasattr(type(self), "forward") else ""
        raise NotImplementedError(f"{type(self).__name__} does not define construct{advice}")

    @calls_for_user
    def _run_in_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            if self._extras is not _NO_EXTRAS or getattr(self, "bprop", None):
                return self._extras(self, args, kwargs)
            return values_of_parameters(self.construct(*args, **kwargs))
        except TypeError as error:
            explain_habit(error)
            raise

    def _declared_axes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, frozenset[int]]:
        return self._extras.open_axes(self, args, kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Trace `construct` without running it, to raise its errors early. The first call makes the kernels."""
        arguments = take_apart(args, kwargs)
        if state.recording is None and all(min(tensor.shape, default=0) >= 0 for tensor in arguments.tensors):
            trace(self, arguments, Observer(None))

    def compile_and_run(self, *args: Any, **kwargs: Any) -> Any:
        """Run `construct` as compiled kernels, whatever the mode."""
        return self(*args, **kwargs) if state.recording else cache_of(self).call(self, None, args, kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        old = attributes_of(self).get(name)
        if isinstance(old, Parameter) and not isinstance(value, Parameter) and value is not None:
            assign(old, value)
            return
        if isinstance(value, Parameter):
            value._name_by_default(name)
            if self._prefix and not value._is_attribute:  # A dotted name is a path, to some other place.
                value._rename(self._prefix + (name if "." in value.name else value.name))
            value._is_attribute = True
        elif isinstance(value, Cell):
            if self._auto_prefix:
                value.update_parameters_name(f"{name}.")
            self._name_by_path(name, value)
        elif isinstance(state.recording, Trace) and any(map(_is_traced, tree.flatten((old, value))[0])):
            state.recording.check_attribute(name)
        elif isinstance(value, tuple | list):
            for number, item in enumerate(value):
                if isinstance(item, Parameter):
                    item._name_by_default(f"{name}.{number}")
                    if self._prefix and not item._is_attribute and item.name == item._own_name:
                        item._rename(self._prefix + item.name)
        super().__setattr__(name, value)
        if isinstance(value, Parameter) and self._prefix:
            self._tell_apart(value)
        if isinstance(value, Cell | dict) and self._extras.precision is not None:  # A container keeps a dict.
            self._pass_precision_down()

    def _tell_apart(self, parameter: Parameter) -> None:
        """Number a replacement whose predecessor stays in another attribute, as in pruning, and keeps its name."""
        members = {id(member): member for member in vars(self).values() if isinstance(member, Parameter)}
        twins = [member for member in members.values() if member.name == parameter.name]
        if len(twins) > 1 and (newcomers := [twin for twin in twins if twin._renaming]):
            newcomer = parameter if parameter._renaming else newcomers[0]
            assert newcomer._renaming
            newcomer.name = f"{newcomer.name}#{len(members)}"
            newcomer._renaming = newcomer.name, newcomer._renaming[1]

    def _name_by_path(self, name: str, child: Cell) -> None:
        """If this Cell is nested already, name a new child's Parameters as if it had been here from the start."""
        if self._prefix:
            before = [(parameter, parameter.name) for parameter in child.get_parameters()]
            prefixes = [(cell, cell._prefix) for _, cell in child.cells_and_names()]
            child.update_parameters_name(f"{self._prefix}{name}.")
            for cell, prefix in prefixes:
                if cell._prefix != prefix:
                    cell._former_prefix = prefix
            for parameter, old in before:
                if parameter.name != old:
                    parameter._renaming = parameter.name, old

    def insert_child_to_cell(self, child_name: str, child_cell: Cell | None) -> None:
        """Add or replace a child."""
        self._check_member(child_name, child_cell, Cell)
        setattr(self, child_name, child_cell)

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        """Add or replace a Parameter."""
        self._check_member(param_name, param, Parameter, check_name_contain_dot)
        setattr(self, param_name, param)

    def _check_member(self, name: str, member: Any, kind: type, refuses_dots: bool = True) -> None:
        if not isinstance(name, str):
            raise TypeError(f"{self.cls_name}: a name must be a str, not {name!r}")
        if not name or (refuses_dots and "." in name):
            raise KeyError(f"{self.cls_name}: a name must not be empty or hold a dot, but is {name!r}")
        if is_taken(self, name) and not isinstance(getattr(self, name), kind | None):
            raise KeyError(f"{self.cls_name}: the attribute {name!r} exists, and is no {kind.__name__}")
        if not isinstance(member, kind | None):
            raise TypeError(f"{self.cls_name}: {name!r} must be a {kind.__name__}, not {type(member).__name__}")

    def _members(self) -> list[tuple[str, Any]]:
        """Return the attributes by name."""
        return list(vars(self).items())

    def name_cells(self) -> OrderedDict[str, Cell]:
        """Return the children by attribute name."""
        return OrderedDict((name, member) for name, member in self._members() if isinstance(member, Cell))

    def cells(self) -> list[Cell]:
        """Return the children, each once."""
        return list({id(cell): cell for cell in self.name_cells().values()}.values())

    def cells_and_names(self, cells: Iterable[Cell] | None = None, name_prefix: str = "") -> Iterator[tuple[str, Cell]]:
        """Yield this Cell and all below it, each once, with its dotted path. It does not enter those in `cells`."""
        if isinstance(cells, str):
            raise TypeError(f"cells_and_names: cells must hold Cells, not {cells!r}; for a prefix, write name_prefix=")
        seen, pending = set(map(id, cells or ())), [(name_prefix, self)]
        while pending:
            path, cell = pending.pop()
            if id(cell) not in seen:
                seen.add(id(cell))
                yield path, cell
                pending += [(_joined(path, name), child) for name, child in reversed(cell.name_cells().items())]

    def get_sub_cell(self, target: str) -> Cell:
        """Return the Cell at a dotted path below this one."""
        cell = self
        for name in target.split(".") if target else ():
            if name not in (children := cell.name_cells()):
                raise AttributeError(f"{self.cls_name} has no Cell {target!r}: {cell.cls_name} has no child {name!r}")
            cell = children[name]
        return cell

    def parameters_and_names(self, name_prefix: str = "", expand: bool = True) -> Iterator[tuple[str, Parameter]]:
        """Yield each Parameter once, with its dotted path; a Cell's own come before its children's."""
        cells = self.cells_and_names(None, name_prefix) if expand else [(name_prefix, self)]
        members = [(path, name, member) for path, cell in cells for name, member in cell._members()]
        # A tuple often lists Parameters that are attributes elsewhere, and those keep their place and path.
        attributes = {id(member) for _, _, member in members}
        seen = set()
        for path, name, member in members:
            listed = member if isinstance(member, tuple | list) else ()
            found = [(name, member)] if isinstance(member, Parameter) else []
            found += [
                (item._own_name, item) for item in listed if isinstance(item, Parameter) and id(item) not in attributes
            ]
            for own_name, parameter in found:
                if id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield _joined(path, own_name), parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        """Yield each Parameter once."""
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        """Return the Parameters that have `requires_grad`."""
        return [parameter for parameter in self.get_parameters(recurse) if parameter.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        """Return the Parameters that lack `requires_grad`."""
        return [parameter for parameter in self.get_parameters(recurse) if not parameter.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> OrderedDict[str, Parameter]:
        """Return the Parameters by name. Of several with one name, all but the last get a number after it."""
        return by_name((parameter.name, parameter) for parameter in self.get_parameters(recurse))

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Name each Parameter by the prefix and its path."""
        own = {id(member) for _, cell in self.cells_and_names() for _, member in cell._members()}
        for path, parameter in list(self.parameters_and_names(expand=recurse)):
            if id(parameter) in own or not parameter._is_attribute:  # A list may hold another network's weights.
                parameter.name = prefix + path
        for path, cell in self.cells_and_names() if recurse else ():
            if cell._prefix != (start := prefix + _joined(path, "")):
                cell._prefix, cell._former_prefix = start, None

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Parameter, Parameter]:
        """Map each Parameter to itself, since each has had its value since it was made."""
        return {parameter: parameter for parameter in self.get_parameters()}

    def apply(self, fn: Callable[[Cell], Any]) -> Self:
        """Call `fn` on every Cell below this one, children first, and then on this one."""
        for child in self.cells():
            child.apply(fn)
        fn(self)
        return self

    def add_flags(self, **flags: Any) -> Self:
        """Set attributes that `get_flags` then lists. `fp16`, `bf16` and `fp32` act as `to_float` does."""
        chosen = [name for name in _PRECISION_FLAGS if flags.get(name)]
        if len(chosen) > 1:
            raise ValueError(f"{self.cls_name}: the flags {' and '.join(chosen)} exclude one another")
        present = [name for name in _PRECISION_FLAGS if self.get_flags().get(name)]
        if chosen:
            self.to_float(_PRECISION_FLAGS[chosen[0]])
            flags = dict.fromkeys(present, False) | flags
        elif not flags.keys().isdisjoint(present):
            self._extras = self._extras._replace(precision=None, owns_precision=False)
            self._pass_precision_down()
        vars(self).update(flags, _flags=self.get_flags() | flags)
        return self

    def add_flags_recursive(self, **flags: Any) -> Self:
        """Add flags to this Cell and all below it."""
        return self.apply(lambda cell: cell.add_flags(**flags))

    def get_flags(self) -> dict[str, Any]:
        """Return the flags that were added."""
        return dict(getattr(self, "_flags", {}))

    def set_jit_config(self, jit_config: JitConfig) -> None:
        """Keep MindSpore's choices of how to compile, which have no effect here."""
        if not isinstance(jit_config, JitConfig):
            raise TypeError(f"set_jit_config: expected a JitConfig, not {type(jit_config).__name__}")
        self.jit_config_dict = jit_config.jit_config_dict

    def set_train(self, mode: bool = True) -> Self:
        """Set `training` on this Cell and all below it, and this Cell's `phase` to "train" or "predict"."""
        self._phase = "train" if mode else "predict"
        for _, cell in self.cells_and_names():
            cell.training = mode
        return self

    def to_float(self, dst_type: Any) -> Self:
        """Compute in float16, bfloat16 or float32, as do the Cells below that have no setting of their own.

        Inputs and weights are converted on each call. The Parameters and their gradients keep their dtype.
        """
        if dst_type not in (float16, bfloat16, float32):
            raise ValueError(f"to_float: dst_type must be float16, bfloat16 or float32, not {dst_type!r}")
        self._extras = self._extras._replace(precision=_to_numpy(dst_type), owns_precision=True)
        self._pass_precision_down()
        return self

    def cast_inputs(self, inputs: Any, dst_type: Any) -> tuple[Any, ...]:
        """Return the inputs, with their floating tensors converted."""
        return cast_floats(tuple(inputs), _to_numpy(dst_type))

    def _pass_precision_down(self) -> None:
        seen, pending = set(), self.cells()
        while pending:
            cell = pending.pop()
            if id(cell) not in seen and not cell._extras.owns_precision:
                seen.add(id(cell))
                cell._extras = cell._extras._replace(precision=self._extras.precision)
                pending += cell.cells()

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`. Any Cell can be differentiated, whether or not it is set."""
        self.requires_grad = requires_grad
        return self

    def set_comm_fusion(self, fusion_type: int, recurse: bool = True) -> Self:
        """Return the Cell. MindSpore sends gradients in groups of one number; here all of them travel together."""
        at_least(fusion_type, "fusion_type", 0)
        return self

    def set_inputs(self, *inputs: Any, **kwargs: Any) -> None:
        """Describe all inputs by position, or some by name. Calls are then checked; a `None` extent fits any."""
        if inputs and kwargs:
            raise ValueError("set_inputs: describe the inputs by position or by name, not both")
        signature = inspect.signature(self.construct)
        try:
            signature.bind(*inputs) if inputs else signature.bind_partial(**kwargs)
        except TypeError as error:
            raise ValueError(f"set_inputs: the inputs do not suit {type(self).__name__}.construct: {error}") from None
        self._extras = self._extras._replace(expected=(*enumerate(inputs), *kwargs.items()))

    def get_inputs(self) -> tuple[Any, ...] | None:
        """Return what `set_inputs` was given."""
        return tuple(value for _, value in self._extras.expected) or None

    def recompute(self, **options: Any) -> None:
        """Keep none of this Cell's intermediates for the gradient, which computes them again."""
        for name in options.keys() - RECOMPUTE_OPTIONS:
            raise ValueError(f"recompute does not support the option {name!r}")
        self._extras = self._extras._replace(recomputes=True)

    def register_forward_pre_hook(
        self, hook_fn: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> Hook:
        """Call `hook_fn(cell, args)` before `construct`. It may return other arguments."""
        return self._register(Hook(self, "forward pre", hook_fn, with_kwargs), prepend)

    def register_forward_hook(
        self, hook_fn: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> Hook:
        """Call `hook_fn(cell, args, output)` after `construct`. It may return another output."""
        return self._register(Hook(self, "forward", hook_fn, with_kwargs), prepend)

    def register_backward_pre_hook(self, hook_fn: Callable[..., Any]) -> Hook:
        """Call `hook_fn(cell, grad_output)` before this Cell's backward pass. It may return other gradients."""
        return self._register(Hook(self, "backward pre", hook_fn))

    def register_backward_hook(self, hook_fn: Callable[..., Any]) -> Hook:
        """Call `hook_fn(cell, grad_input, grad_output)` after the backward pass. It may return another grad_input."""
        return self._register(Hook(self, "backward", hook_fn))

    def _register(self, hook: Hook, prepend: bool = False) -> Hook:
        hooks = self._extras.hooks
        self._extras = self._extras._replace(hooks=(hook, *hooks) if prepend else (*hooks, hook))
        return hook

    def extend_repr(self) -> str:
        """Return the settings that `repr` shows."""
        return ""

    def __repr__(self) -> str:
        children = "".join(f"\n({name}): {child!r}" for name, child in self.name_cells().items())
        own = self.extend_repr()
        if not children:
            return f"{self.cls_name}({own})"
        lines = (f"\n{own}" if own else "") + children
        return self.cls_name + "(" + lines.replace("\n", "\n  ") + "\n)"


complete_class(Cell)


def _is_traced(leaf: Any) -> bool:
    return is_plain_tensor(leaf) or type(leaf) is TracedFloat


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
