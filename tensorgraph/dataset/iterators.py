"""The iterators that hand rows to the user."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..frontend.tensor.tensor import Tensor
from ..kernels.language.dtypes import kind_of
from ..operators.arguments import flag
from . import _checks as check
from ._blocks import over_leaves, rows_of

if TYPE_CHECKING:
    from .datasets import Dataset, Names


class TupleIterator:
    """Yields each row as a list. It stops at the end of an epoch, and begins the next one when it is asked again."""

    def __init__(self, dataset: Dataset, num_epochs: int, output_numpy: bool, columns: Names | None = None) -> None:
        self._dataset = dataset
        self._names = dataset._columns if columns is None else check.column_names(columns, "columns")
        self._positions = check.positions(self._names, dataset._columns, "create_tuple_iterator")
        self._epochs_left = self._num_epochs = check.limit(num_epochs, "num_epochs")
        self._output_numpy = flag(output_numpy, "output_numpy")
        self._rows: Iterator[list[Any]] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._rows is None:
            if self._epochs_left == 0:
                raise RuntimeError(f"this iterator has run all its epochs (num_epochs={self._num_epochs})")
            if self._epochs_left is not None:
                self._epochs_left -= 1
            positions = self._positions  # A generator that held `self` would keep an abandoned pass running.
            self._rows = rows_of([block[at] for at in positions] for block in self._dataset._next_epoch())
        row = next(self._rows, None)
        if row is None:
            self._rows = None
            raise StopIteration
        return [self._handed(value) if type(value) is np.ndarray else over_leaves(self._leaf, value) for value in row]

    def _handed(self, value: np.ndarray) -> Any:
        is_text = kind_of(value.dtype) in "SU"  # No Tensor holds strings.
        return np.asarray(value, order="C") if self._output_numpy or is_text else Tensor(value)

    def _leaf(self, value: Any) -> Any:
        """Convert what a dict holds, if it is a number, a string or an array of them."""
        is_data = isinstance(value, int | float | str | bytes | np.generic | np.ndarray | Tensor)
        return self._handed(array) if is_data and not (array := np.asarray(value)).dtype.hasobject else value

    def get_col_names(self) -> list[str]:
        """Return the names of the columns."""
        return list(self._names)


class DictIterator(TupleIterator):
    """Yields each row as a dict from column names to values."""

    def __next__(self) -> dict[str, Any]:
        return dict(zip(self._names, super().__next__(), strict=True))
