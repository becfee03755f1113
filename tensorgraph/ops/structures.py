"""MindSpore's names for what Python does with tuples, lists, numbers and types."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import dtype
from ..frontend import tree
from ..frontend.tensor.tensor import Tensor
from ..kernels.language.dtypes import kind_of

# fmt: off
__all__ = [
    "bool_and", "bool_eq", "bool_not", "bool_or", "isconstant", "list_len", "make_list", "make_range", "make_slice",
    "make_tuple", "scalar_add", "scalar_cast", "scalar_div", "scalar_eq", "scalar_floordiv", "scalar_ge", "scalar_gt",
    "scalar_le", "scalar_lt", "scalar_mod", "scalar_mul", "scalar_ne", "scalar_pow", "scalar_sub", "scalar_usub",
    "shape_mul", "tuple_getitem", "tuple_len", "tuple_reversed", "tuple_setitem", "typeof",
]
# fmt: on

make_range, make_slice = range, slice
tuple_len = list_len = len
tuple_getitem = operator.getitem
shape_mul = math.prod
bool_and, bool_or, bool_not, bool_eq = operator.and_, operator.or_, operator.not_, operator.eq
scalar_add, scalar_sub, scalar_mul, scalar_div = operator.add, operator.sub, operator.mul, operator.truediv
scalar_floordiv, scalar_mod, scalar_pow, scalar_usub = operator.floordiv, operator.mod, operator.pow, operator.neg
scalar_eq, scalar_ne, scalar_lt, scalar_le = operator.eq, operator.ne, operator.lt, operator.le
scalar_gt, scalar_ge = operator.gt, operator.ge


def make_tuple(*items: Any) -> tuple[Any, ...]:
    """Return the arguments as a tuple."""
    return items


def make_list(*items: Any) -> list[Any]:
    """Return the arguments as a list."""
    return list(items)


def tuple_setitem(items: Sequence[Any], index: int, value: Any) -> tuple[Any, ...]:
    """Return a tuple in which one item is replaced."""
    changed = list(items)
    changed[index] = value
    return tuple(changed)


def tuple_reversed(items: Sequence[Any]) -> tuple[Any, ...]:
    """Return a tuple of the items, last first."""
    return tuple(reversed(items))


def scalar_cast(input_x: Any, input_y: Any) -> bool | int | float:
    """Convert a number to the Python type that stands for the dtype `input_y`."""
    return {"b": bool, "f": float}.get(kind_of(dtype._to_numpy(input_y)), int)(input_x)


def isconstant(value: Any) -> bool:
    """Tell whether a value holds no tensors, so that tracing knows all of it."""
    return not any(isinstance(leaf, Tensor) for leaf in tree.flatten(value)[0])


class _TensorType(NamedTuple):
    element: dtype.Type

    def element_type(self) -> dtype.Type:
        return self.element

    def __repr__(self) -> str:
        return f"Tensor[{self.element}]"


def typeof(value: Any) -> Any:
    """Return a tensor's type, which has an `element_type()`; a number's dtype; or else the Python type."""
    if isinstance(value, Tensor):
        return _TensorType(value.dtype)
    numbers = (bool, dtype.bool_), (int, dtype.int64), (float, dtype.float32)
    return next((found for kind, found in numbers if isinstance(value, kind)), type(value))
