"""Arithmetic, logic, reductions, sorting and linear algebra."""

from ...operators import table as _table
from ._from_table import *

__all__ = list(_table.spellings("ops", _table.math.ROWS + _table.reductions.ROWS + _table.linalg.ROWS))
