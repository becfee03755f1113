"""The array that users hold."""

import builtins
import math
from typing import Any, Self, TypeAlias

import numpy as np

from ...compiler.ir.node import Node
from ...dtype import Type, pytype_to_dtype
from ...kernels.backend import Array
from .compressed import Compressed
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
    has_init = False
    _is_view = False
    _is_parameter = False
    _is_part = False  # Of a compressed matrix, which fixes its dtype.
    _picked_from: Any = None  # In `x[i][j] = v`, the x and the i that gave this copy.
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

    def init_data(self, slice_index: Any = None, shape: Any = None, opt_shard_group: Any = None) -> Self:
        """Return the tensor. An initializer has filled it already, so `has_init` is False."""
        if slice_index is not None or opt_shard_group is not None or tuple(shape or self.shape) != self.shape:
            raise NotImplementedError("init_data: a slice of a tensor serves model parallelism, which is not supported")
        return self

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


def compressed_of(tensor: Tensor) -> Compressed | None:
    """Return what a tensor holds if it is a compressed matrix, and not the transpose of one."""
    value = None if type(tensor)._is_view else tensor._value
    return value if type(value) is Compressed and not value.layout.is_transposed else None


def is_compressed_weight(tensor: Tensor) -> bool:
    """Tell whether a tensor stays compressed. One that is no Parameter takes an array as soon as it needs one."""
    return type(tensor)._is_parameter and type(tensor._value) is Compressed


def refuse_compressed(tensor: Tensor, action: str, remedy: str) -> None:
    """Raise if a tensor is a compressed Parameter."""
    if is_compressed_weight(tensor):
        weight: Any = tensor
        raise RuntimeError(
            f"cannot {action} {weight.name!r}, which is compressed to {weight._value.layout.format}; {remedy}"
        )


def held_by(tensor: Tensor) -> Value:
    """Return the array or the node that a tensor holds. It is another object after each write."""
    return tensor._value
