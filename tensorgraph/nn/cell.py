"""The base class of networks."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Self

from .. import tree
from ..dispatch import state
from ..functions.state import assign
from ..parameter import Parameter, is_plain_tensor, values_of_parameters
from ..recording import Trace
from ..scalars import TracedFloat
from ..settings import settings
from ..transforms.backward import RECOMPUTE_OPTIONS
from ..transforms.jit import cache_of
from .extras import Extras, Hook

_NO_EXTRAS = Extras()


class Cell:
    """A network: define `construct`, and call the Cell.

    Parameters and Cells that are assigned to attributes belong to it. In graph mode a call traces
    `construct` once for each set of shapes and dtypes, and runs compiled kernels.
    """

    _auto_prefix = True
    _extras = _NO_EXTRAS

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        if flags:
            raise ValueError(f"Cell flags are not supported: {', '.join(flags)}")
        self._auto_prefix = auto_prefix
        self.training = False
        self.requires_grad = False

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the Cell's result."""
        raise NotImplementedError(f"{type(self).__name__} does not define construct")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run `construct` in the current mode."""
        recording = state.recording
        if recording is None and settings.is_graph_mode:
            return cache_of(self).call(self, None, args, kwargs)
        if self._extras is not _NO_EXTRAS or getattr(self, "bprop", None):
            return self._extras(self, args, kwargs)
        return values_of_parameters(self.construct(*args, **kwargs))

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if isinstance(old, Parameter) and not isinstance(value, Parameter) and value is not None:
            assign(old, value)
            return
        if isinstance(value, Parameter):
            value._name_by_default(name)
        elif isinstance(value, Cell):
            if self._auto_prefix:
                value.update_parameters_name(f"{name}.")
        elif isinstance(state.recording, Trace) and any(map(_is_traced, tree.flatten((old, value))[0])):
            state.recording.note_attribute(self, name)
        elif isinstance(value, tuple | list):
            for number, item in enumerate(value):
                if isinstance(item, Parameter):
                    item._name_by_default(f"{name}.{number}")
        super().__setattr__(name, value)

    def _members(self) -> list[tuple[str, Any]]:
        """Return the attributes by name. Graph mode watches all attributes of a Cell that calls this."""
        return list(vars(self).items())

    def name_cells(self) -> OrderedDict[str, Cell]:
        """Return the children by attribute name."""
        return OrderedDict((name, member) for name, member in self._members() if isinstance(member, Cell))

    def cells(self) -> list[Cell]:
        """Return the children, each once."""
        return list({id(cell): cell for cell in self.name_cells().values()}.values())

    def cells_and_names(self, name_prefix: str = "") -> Iterator[tuple[str, Cell]]:
        """Yield this Cell and all below it, each once, with its dotted path."""
        seen, pending = set(), [(name_prefix, self)]
        while pending:
            path, cell = pending.pop()
            if id(cell) not in seen:
                seen.add(id(cell))
                yield path, cell
                pending += [(_joined(path, name), child) for name, child in reversed(cell.name_cells().items())]

    def parameters_and_names(self, name_prefix: str = "", expand: bool = True) -> Iterator[tuple[str, Parameter]]:
        """Yield each Parameter once, with its dotted path; a Cell's own come before its children's."""
        cells = self.cells_and_names(name_prefix) if expand else [(name_prefix, self)]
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
        """Return the Parameters by name."""
        return OrderedDict((parameter.name, parameter) for parameter in self.get_parameters(recurse))

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Name each Parameter by the prefix and its path."""
        for path, parameter in list(self.parameters_and_names(expand=recurse)):
            parameter.name = prefix + path

    def set_train(self, mode: bool = True) -> Self:
        """Set `training` on this Cell and all below it."""
        for _, cell in self.cells_and_names():
            cell.training = mode
        return self

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`. Any Cell can be differentiated, whether or not it is set."""
        self.requires_grad = requires_grad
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

    def __repr__(self) -> str:
        children = "".join(f"\n({name}): {child!r}" for name, child in self.name_cells().items())
        return type(self).__name__ + "(" + children.replace("\n", "\n  ") + ("\n)" if children else ")")


def _is_traced(leaf: Any) -> bool:
    return is_plain_tensor(leaf) or type(leaf) is TracedFloat


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
