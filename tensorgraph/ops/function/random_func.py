"""Random sampling."""

from ...operators import table as _table
from ._from_table import *

__all__ = list(_table.spellings("ops", _table.random.ROWS))
