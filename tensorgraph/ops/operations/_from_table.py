"""The classes that come from the table of operators."""

from ...operators import table as _table
from .._built_in import classes_of as _classes_of

globals().update({kind.__name__: kind for row in _table.ROWS for kind in _classes_of(row)})
