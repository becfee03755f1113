"""Attributes that MindSpore's Cells have and ours do not need, for subclasses that use them (internal)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from ..frontend.tracked import Tracked, attributes_of

if TYPE_CHECKING:
    from .cell import Cell


class Offered:
    """An attribute that is made from the Cell whenever it is read, so that no layer pays for it or pickles it.

    Unlike a property, it gives way to whatever a subclass assigns under the same name.
    """

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, cell: Cell | None, owner: type | None = None) -> Any:
        if cell is None:
            return self
        if self._name in attributes_of(cell).get("_cells", ()):  # A container's child of that name.
            return cell._cells[self._name]
        return self._make(cell)


def offered(operator: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Offer an operator whose settings are the same for every Cell."""
    return Offered(lambda cell: operator(*args, **kwargs))


def is_taken(cell: object, name: str) -> bool:
    """Tell whether a Cell has an attribute that a new member must not hide."""
    if name not in attributes_of(cell) and isinstance(getattr(type(cell), name, None), Offered):
        return False
    return hasattr(cell, name)


class Members(MutableMapping[str, Any]):
    """A Cell's attributes of one class, as a dict. What is put in keeps its Parameters' names, as in MindSpore."""

    def __init__(self, cell: Cell, kind: type) -> None:
        self._cell, self._kind = cell, kind

    def _present(self) -> dict[str, Any]:
        return {name: member for name, member in vars(self._cell).items() if isinstance(member, self._kind)}

    def __getitem__(self, name: str) -> Any:
        return self._present()[name]

    def __setitem__(self, name: str, member: Any) -> None:
        self._cell._check_member(name, member, self._kind)
        Tracked.__setattr__(self._cell, name, member)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self._cell, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._present())

    def __len__(self) -> int:
        return len(self._present())

    def __repr__(self) -> str:
        return repr(self._present())
