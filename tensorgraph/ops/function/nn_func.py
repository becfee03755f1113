"""Activations, convolution, pooling, normalization and losses."""

from ...operators import table as _table
from ._from_table import *

__all__ = list(_table.spellings("ops", _table.nn.ROWS))
