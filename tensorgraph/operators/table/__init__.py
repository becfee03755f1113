"""The table of operators: a row for each function, with the names under which users call it.

`ops` and Tensor take their functions, classes and methods from here. A class or a method that does more than call its
function is written out, in `ops/operations` or in `methods`. After changing a row, run `make api`, which writes the
stubs that show these names to type checkers and editors.
"""

from collections.abc import Callable, Iterable
from typing import Any

from . import image, index, linalg, math, nn, random, reductions, shape, state
from .row import Row

ROWS = [row for topic in (math, reductions, linalg, shape, index, image, nn, random, state) for row in topic.ROWS]


def spellings(column: str, rows: Iterable[Row] = ROWS) -> dict[str, Callable[..., Any]]:
    """Return the function for each name in a column."""
    return {name: row.function for row in rows for name in getattr(row, column).split()}
