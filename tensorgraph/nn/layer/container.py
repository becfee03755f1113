"""Cells that hold others, in order or by name."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from ...frontend.tracked import attributes_of
from ..cell import Cell

__all__ = ["CellDict", "CellList", "SequentialCell"]


class _Container(Cell):
    def __init__(self, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self._cells: OrderedDict[str, Cell] = OrderedDict()

    def _members(self) -> list[tuple[str, Any]]:
        return [*self._cells.items(), *super()._members()]

    def _hold(self, cells: Iterable[tuple[str, Cell]]) -> None:
        """Replace the contents, and name the Parameters of the Cells that are new or have moved."""
        held, old = OrderedDict(cells), self._cells
        for cell in held.values():
            if not isinstance(cell, Cell):
                raise TypeError(f"{self.cls_name} holds Cells, not {type(cell).__name__}")
        self._cells = held
        for name, cell in held.items():
            if old.get(name) is cell:
                continue
            if self._auto_prefix:
                prefix = self._prefix if self._former_prefix is None else self._former_prefix
                cell.update_parameters_name(f"{prefix}{name}.")
            if not self._auto_prefix or self._former_prefix is not None:
                self._name_by_path(name, cell)

    def insert_child_to_cell(self, child_name: str, child_cell: Any) -> None:
        """Add or replace a Cell by its name."""
        self._check_member(child_name, child_cell, Cell)
        self._hold([*self._cells.items(), (child_name, child_cell)])

    def __len__(self) -> int:
        return len(self._cells)

    def __getattr__(self, name: str) -> Any:
        if "_cells" in attributes_of(self) and name in self._cells:
            return self._cells[name]
        return object.__getattribute__(self, name)  # It fails again, with any advice that the class has.

    def __setattr__(self, name: str, value: Any) -> None:
        if name in attributes_of(self).get("_cells", ()):
            self.insert_child_to_cell(name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if name in self._cells:
            del self._cells[name]
        else:
            super().__delattr__(name)


class _Sequence(_Container):
    def _arrange(self, cells: Iterable[tuple[str, Cell]]) -> None:
        """Hold Cells in this order. Those without a name of their own are numbered by position."""
        self._hold((name if name and not name.isdigit() else str(n), cell) for n, (name, cell) in enumerate(cells))

    def _position(self, index: Any, extra: int = 0) -> int:
        if isinstance(index, bool) or not hasattr(type(index), "__index__"):
            raise TypeError(f"{self.cls_name}: an index must be an int, not {index!r}")
        number, count = operator.index(index), len(self)
        if not -count <= number < count + extra:
            raise IndexError(f"{self.cls_name}: index {number} is out of range for {count} Cells")
        return number + count if number < 0 else number

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return list(self)[self._position(index)]
        part = SequentialCell() if isinstance(self, SequentialCell) else CellList()
        part._auto_prefix = False  # The Parameters keep the names that they have here.
        part._arrange(list(self._cells.items())[index])
        part.training = self.training
        return part

    def __setitem__(self, index: Any, cell: Cell) -> None:
        name = list(self._cells)[self._position(index)]
        self._hold([*self._cells.items(), (name, cell)])

    def __delitem__(self, index: Any) -> None:
        cells = list(self._cells.items())
        del cells[index if isinstance(index, slice) else self._position(index)]
        self._arrange(cells)

    def append(self, cell: Cell) -> None:
        """Add a Cell at the end."""
        self._extend([cell])

    def _extend(self, cells: Iterable[Cell]) -> None:
        self._arrange([*self._cells.items(), *(("", cell) for cell in cells)])


class SequentialCell(_Sequence):
    """Passes its input through Cells in order. They come as arguments, in a list, or by name in a dict."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        cells = args[0] if len(args) == 1 and isinstance(args[0], list | tuple | dict) else args
        if isinstance(cells, dict):
            for name, cell in cells.items():
                self.insert_child_to_cell(name, cell)
        else:
            self._extend(cells)

    @property
    def cell_list(self) -> list[Cell]:
        """The Cells, in order."""
        return list(self)

    @cell_list.setter
    def cell_list(self, cells: Iterable[Cell]) -> None:
        # Programs assign it after a change to `_cells`, and then from `cells()`, which lists a repeated Cell once.
        if list(map(id, cells := list(cells))) not in (list(map(id, self)), list(map(id, self.cells()))):
            self._arrange(("", cell) for cell in cells)

    def construct(self, input_data: Any) -> Any:
        """Return the last Cell's result."""
        for cell in self:
            input_data = cell(input_data)
        return input_data


class CellList(_Sequence):
    """A list of Cells, whose Parameters belong to the Cell that holds the list."""

    def __init__(self, cells: Iterable[Cell] = (), /, *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self._extend(cells)

    def extend(self, cells: Iterable[Cell]) -> Self:
        """Add several Cells at the end."""
        self._extend(cells)
        return self

    def __iadd__(self, cells: Iterable[Cell]) -> Self:
        return self.extend(cells)

    def insert(self, index: int, cell: Cell) -> None:
        """Add a Cell before a position."""
        cells = list(self._cells.items())
        cells.insert(self._position(index, extra=1), ("", cell))
        self._arrange(cells)


class CellDict(_Container):
    """An ordered dict of Cells, whose Parameters belong to the Cell that holds the dict."""

    def __init__(self, cells: Any = (), /, *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.update(cells)

    def __getitem__(self, key: str) -> Cell:
        return self._cells[key]

    def __setitem__(self, key: str, cell: Cell) -> None:
        self.insert_child_to_cell(key, cell)

    def __delitem__(self, key: str) -> None:
        del self._cells[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __contains__(self, key: str) -> bool:
        return key in self._cells

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._cells.keys()

    def values(self) -> ValuesView[Cell]:
        """Return the Cells."""
        return self._cells.values()

    def items(self) -> ItemsView[str, Cell]:
        """Return the names with their Cells."""
        return self._cells.items()

    def pop(self, key: str) -> Cell:
        """Remove a Cell, and return it."""
        return self._cells.pop(key)

    def clear(self) -> None:
        """Remove every Cell."""
        self._cells.clear()

    def update(self, cells: Any) -> None:
        """Add or replace Cells, from a mapping or from pairs of a name and a Cell."""
        for key, cell in dict(cells.items() if isinstance(cells, Mapping | CellDict) else cells).items():
            self[key] = cell
