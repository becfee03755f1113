"""Making, rearranging, picking and placing elements."""

from ...operators import table as _table
from ._from_table import *

__all__ = list(_table.spellings("ops", _table.shape.ROWS + _table.index.ROWS + _table.image.ROWS))
