"""The functions that come from the table of operators."""

from ...operators import table as _table

globals().update(_table.spellings("ops"))
