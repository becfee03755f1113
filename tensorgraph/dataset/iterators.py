"""The iterators that hand rows to the user."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..frontend.tensor.tensor import Tensor
from ..kernels.language.dtypes import kind_of
from ..operators.arguments import flag
from . import _checks as check
from ._blocks import rows_of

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
        self._rows: Iterator[list[np.ndarray]] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._rows is None:
            if self._epochs_left == 0:
                raise RuntimeError(f"this iterator has run all its epochs (num_epochs={self._num_epochs})")
            if self._epochs_left is not None:
                self._epochs_left -= 1
            self._rows = rows_of([block[at] for at in self._positions] for block in self._dataset._next_epoch())
        row = next(self._rows, None)
        if row is None:
            self._rows = None
            raise StopIteration
        if self._output_numpy:
            return [np.asarray(value, order="C") for value in row]
        return [value if kind_of(value.dtype) in "SU" else Tensor(value) for value in row]  # No Tensor holds strings.

    def get_col_names(self) -> list[str]:
        """Return the names of the columns."""
        return list(self._names)


class DictIterator(TupleIterator):
    """Yields each row as a dict from column names to values."""

    def __next__(self) -> dict[str, Any]:
        return dict(zip(self._names, super().__next__(), strict=True))
