"""A Cell's buffers, and its state as a dict (internal)."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ..frontend.tensor.extremes import unpaired
from ..frontend.tensor.parameter import Parameter, by_name
from ..frontend.tensor.tensor import Tensor
from .loading import converted, former_names, load_into
from .offered import is_taken

if TYPE_CHECKING:
    from .cell import Cell


class IncompatibleKeys(NamedTuple):
    """The names that a state dict lacks, and those that it has too many."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class WithBuffers:
    """The methods of Cell that deal with buffers: tensors that belong to its state, but are no Parameters."""

    _is_persistent: Mapping[str, bool] = {}  # For each buffer, by name.
    _lists_by_name = False  # Whether its state has the Parameters' names for keys, and not their paths.

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor as an attribute, which `state_dict` lists if it is persistent."""
        if not isinstance(name, str) or not isinstance(tensor := unpaired(tensor), Tensor | None):
            kinds = f"{type(name).__name__} and {type(tensor).__name__}"
            raise TypeError(f"register_buffer: expected a str, and a Tensor or None, not {kinds}")
        if not name or "." in name or (is_taken(self, name) and name not in self._is_persistent):
            raise KeyError(f"register_buffer: the name {name!r} is empty, holds a dot, or is taken")
        self._is_persistent = {**self._is_persistent, name: persistent}
        setattr(self, name, tensor)

    def _own_buffers(self) -> dict[str, Tensor]:
        return {name: tensor for name in self._is_persistent if (tensor := getattr(self, name, None)) is not None}

    def _with_prefixes(self, prefix: str) -> Iterator[tuple[str, Cell]]:
        """Yield this Cell and all below it, a shared one under each of its paths."""
        pending: list[tuple[str, Cell, tuple[int, ...]]] = [(prefix, cast("Cell", self), ())]
        while pending:
            path, cell, above = pending.pop()
            if id(cell) not in above:
                yield path, cell
                children = reversed(cell.name_cells().items())
                pending += [(f"{path}{name}.", child, (*above, id(cell))) for name, child in children]

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield each buffer with its dotted path."""
        seen = set()
        for path, cell in self._with_prefixes(prefix and f"{prefix}."):
            for name, tensor in cell._own_buffers().items():
                if not remove_duplicate or id(tensor) not in seen:
                    seen.add(id(tensor))
                    yield path + name, tensor
            if not recurse:
                return

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer."""
        return (tensor for _, tensor in self.named_buffers(recurse=recurse))

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path."""
        found = dict(self.named_buffers(remove_duplicate=False))
        if target not in found:
            raise AttributeError(f"{type(self).__name__} has no buffer {target!r}")
        return found[target]

    def state_dict(
        self, *, destination: dict[str, Tensor] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Tensor]:
        """Return the Parameters and the persistent buffers themselves, by dotted path, whatever `keep_vars` is."""
        pairs = []
        for path, cell in self._with_prefixes(prefix):
            own: list[tuple[str, Tensor]] = list(cell.parameters_and_names(expand=False))
            own += [(name, member) for name, member in cell._members() if isinstance(member, Parameter)]
            own += [(name, tensor) for name, tensor in cell._own_buffers().items() if cell._is_persistent[name]]
            pairs += [(path + name, tensor) for name, tensor in own]
        found = OrderedDict() if destination is None else destination
        found.update(by_name(pairs))
        return found

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> IncompatibleKeys:
        """Copy values into the Parameters and buffers. If `strict`, all names must match. An error changes nothing."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        targets = self.state_dict()
        named = tuple(path for path, cell in self._with_prefixes("") if cell._lists_by_name)
        keys = {
            name: key for name, key in former_names(targets).items() if name.startswith(named) and key in state_dict
        }
        keys |= {name: name for name in targets if name in state_dict}
        missing, used = [name for name in targets if name not in keys], set(keys.values())
        unexpected = [key for key in state_dict if key not in used]
        problems = [f"{name!r} is missing" for name in missing] + [f"{name!r} is unexpected" for name in unexpected]
        problems, values = problems if strict else [], {}
        for name, key in keys.items():
            value, target = state_dict[key], targets[name]
            if not isinstance(value, Tensor):
                problems.append(f"{name!r} must be a Tensor, not {type(value).__name__}")
            elif value.shape != target.shape:
                problems.append(f"{name!r} must have shape {target.shape}, not {value.shape}")
            else:
                values[name] = converted(name, value, target)  # Read before any write, as a value may be a target too.
        if problems:
            raise RuntimeError(f"load_state_dict: the dict does not fit {type(self).__name__}: {'; '.join(problems)}")
        for name, value in values.items():
            load_into(targets[name], value)
        return IncompatibleKeys(missing, unexpected)
