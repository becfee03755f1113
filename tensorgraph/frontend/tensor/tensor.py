"""The array that users hold."""

import builtins
import math
from typing import TypeAlias

import numpy as np

from ...compiler.ir.node import Node
from ...dtype import Type, pytype_to_dtype
from ...kernels.backend import Array
from .methods import Methods
from .storage import Stored

Value: TypeAlias = Array | Node


class Tensor(Stored, Methods):
    """An n-dimensional array of one dtype.

    It copies an array, a number or nested lists, and shares the elements of another Tensor or of an
    object with `__cuda_array_interface__`. Python floats become float32 and Python ints int64; arrays
    keep their dtype. Without data, `init` fills a `shape`; and a shape with `None` in it describes an
    input for `Cell.set_inputs`.
    """

    __slots__ = ("__dict__",)
    __array_priority__ = 100  # Makes `array + tensor` our operator, not NumPy's.
    __hash__ = object.__hash__
    _value: Value
    _is_view = False
    _passes_gradient = True  # Whether a gradient passes through a write to the tensor.

    @property
    def shape(self) -> tuple[builtins.int, ...]:
        """The extent of each axis."""
        return self._value.shape

    @property
    def dtype(self) -> Type:
        """The type of the elements."""
        return pytype_to_dtype(self._value.dtype)

    @property
    def ndim(self) -> builtins.int:
        """The number of axes."""
        return len(self._value.shape)

    @property
    def size(self) -> builtins.int:
        """The number of elements."""
        return math.prod(self._value.shape)

    @property
    def itemsize(self) -> builtins.int:
        """The bytes in one element."""
        return self._value.dtype.itemsize

    @property
    def nbytes(self) -> builtins.int:
        """The bytes in all elements."""
        return self.size * self.itemsize

    def dim(self) -> builtins.int:
        """Return the number of axes."""
        return self.ndim

    def numel(self) -> builtins.int:
        """Return the number of elements."""
        return self.size

    def __len__(self) -> builtins.int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]


_new = object.__new__  # Looking it up is a twentieth of a small operator's time.


def wrap(value: Value) -> Tensor:
    """Return a new tensor that holds a value."""
    tensor = _new(Tensor)
    tensor._value = value
    return tensor


def dtype_of(tensor: Tensor) -> np.dtype:
    """Return a tensor's NumPy dtype."""
    return tensor._value.dtype


def own_class(tensor: Tensor) -> type[Tensor]:
    """Return the class for a tensor that stands in for another, with a value of its own."""
    return Tensor if type(tensor)._is_view else type(tensor)


def held_by(tensor: Tensor) -> Value:
    """Return the array or the node that a tensor holds. It is another object after each write."""
    return tensor._value
