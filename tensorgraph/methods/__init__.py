"""The methods of Tensor (internal). Importing this package gives them to Tensor.

Most are the very functions that the table of operators names. The others are written out here, by topic.
"""

from typing import TYPE_CHECKING

from ..compat.hints import complete_class
from ..frontend.tensor.methods import Methods
from ..frontend.tensor.tensor import Tensor
from .arrays import ArrayMethods
from .construction import ConstructionMethods
from .conversion import ConversionMethods
from .drawing import DrawingMethods
from .for_libraries import LibraryMethods
from .in_place import InPlaceMethods
from .linear import LinearMethods
from .math import MathMethods
from .placing import PlacingMethods
from .python_operators import OperatorMethods
from .reductions import ReductionMethods


class WrittenMethods(
    ConstructionMethods,
    ConversionMethods,
    OperatorMethods,
    ArrayMethods,
    PlacingMethods,
    MathMethods,
    ReductionMethods,
    LinearMethods,
    InPlaceMethods,
    DrawingMethods,
    LibraryMethods,
):
    """All that are written out."""

    __slots__ = ()


if not TYPE_CHECKING:  # The stub has these. In its circle of imports, mypy could reach the table before the operators.
    from ..operators import table

    for _name, _member in table.spellings("methods").items():
        setattr(Methods, _name, _member)
for _part in WrittenMethods.__bases__:
    for _name, _member in vars(_part).items():
        if _name not in ("__doc__", "__module__", "__slots__", "__hash__", "__annotations__"):
            setattr(Methods, _name, _member)
complete_class(Tensor)
