"""The array that users hold."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _dlpack, _names, dispatch, tree
from .dtype import Type, _to_numpy, pytype_to_dtype
from .errors import operator_error
from .functions import (
    arithmetic,
    creation,
    indexing,
    linear,
    logic,
    movement,
)
from .functions.arguments import integers
from .functions.promotion import Operand, as_tensor
from .ir import primitives as p
from .ir.interpreter import run_in_numpy
from .ir.node import Node
from .kernels.backend import on_host
from .kernels.cpu import memory
from .methods.arrays import ArrayMethods
from .methods.math import MathMethods
from .printing import text_of
from .recording import Trace
from .scalars import TracedFloat
from .settings import settings

_OPERAND_TYPES: Any = (dispatch.Holder, int, float, np.ndarray, np.generic, list, tuple)


def _is_tracing() -> bool:
    return isinstance(dispatch.state.recording, Trace)


def _lists_tensors(data: Any) -> bool:
    """Tell whether nested lists hold something whose gradient or trace NumPy would lose."""
    kinds = set(map(type, data)) if isinstance(data, list | tuple) else set()
    if any(issubclass(kind, dispatch.Holder | TracedFloat) for kind in kinds):
        return True
    return not kinds.isdisjoint((list, tuple)) and any(map(_lists_tensors, data))


def _array_from(data: Any, dtype: np.dtype | None) -> np.ndarray:
    """Copy an array, a number or nested lists."""
    try:
        array = np.asarray(data)
    except ValueError:
        raise operator_error(ValueError, "the nested lists differ in length") from None
    is_python = not (isinstance(data, np.ndarray | np.generic) or hasattr(data, "__dlpack__"))
    if array.dtype.kind not in "biuf":
        found = type(data).__name__ if is_python and not array.ndim else f"elements of type {array.dtype}"
        raise operator_error(TypeError, f"cannot be made from {found}; it holds bools, 64-bit integers or floats")
    if dtype is None:
        dtype = _to_numpy(np.float32 if is_python and array.dtype == np.float64 else array.dtype)
    if array.dtype.kind == "f" and array.dtype != dtype:
        array = run_in_numpy(p.cast, [array], {"dtype": dtype})
    return memory.copy_of(array, dtype)


def _described(data: Any, dtype: np.dtype | None, shape: Any, init: Any) -> Tensor:
    if data is not None or dtype is None or (shape is None and init is not None):
        raise operator_error(ValueError, "takes either data, or a shape and a dtype")
    if shape is None or (isinstance(shape, tuple | list) and None in shape):
        if init is not None:
            raise operator_error(ValueError, f"cannot initialize the open shape {shape}")
        extents = (-2,) if shape is None else integers([-1 if extent is None else extent for extent in shape], "shape")
        return dispatch.wrap(p.input_(shape=extents, dtype=dtype))
    if init is None:
        return creation.zeros(shape, dtype)
    from .common.initializer import initializer  # It makes Tensors.

    return initializer(init, shape, pytype_to_dtype(dtype))


class Tensor(dispatch.Holder, ArrayMethods, MathMethods):
    """An n-dimensional array of one dtype.

    It copies an array, a number or nested lists, and shares the elements of another Tensor or of an
    object with `__cuda_array_interface__`. Python floats become float32 and Python ints int64; arrays
    keep their dtype. Without data, `init` fills a `shape`; and a shape with `None` in it describes an
    input for `Cell.set_inputs`.
    """

    __slots__ = ("__dict__", "_exported")
    _exported: dict[builtins.int, Any]
    __array_priority__ = 100  # Makes `array + tensor` our operator, not NumPy's.

    def __init__(
        self, input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None, const_arg: Any = False
    ) -> None:
        wanted = None if dtype is None else _to_numpy(dtype)
        if shape is not None or init is not None or (input_data is None and wanted is not None):
            made = _described(input_data, wanted, shape, init)
        elif issubclass(type(input_data), Tensor | TracedFloat):
            made = creation.cast(input_data, as_tensor(input_data).dtype if wanted is None else wanted)
        elif hasattr(input_data, "__cuda_array_interface__"):
            _to_numpy(input_data.__cuda_array_interface__["typestr"])
            made = dispatch.wrap(settings.backend.import_array(input_data))
            made, self._is_shared = made if wanted is None else made.astype(wanted, copy=False), True
        elif _lists_tensors(input_data):
            rows = [
                Tensor(row, wanted) if wanted is not None or isinstance(row, list | tuple) else row
                for row in input_data
            ]
            made = movement.stack(rows)
        else:
            made = dispatch.wrap(_array_from(input_data, wanted))
        dispatch.initialize(self, made._value)

    @staticmethod
    def from_numpy(array: np.ndarray) -> Tensor:
        """Return a tensor that shares the array's memory. An array that is not in C order is copied."""
        if not isinstance(array, np.ndarray):
            raise operator_error(TypeError, f"expected an ndarray, not {type(array).__name__}")
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            return Tensor(array)
        tensor = dispatch.wrap(np.asarray(array).view(_to_numpy(array.dtype)))
        tensor._is_shared = True
        dispatch.initialize(tensor, tensor._value)
        return tensor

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

    @property
    def T(self) -> Tensor:  # noqa: N802
        """The tensor with its axes reversed."""
        return movement.transpose(self)

    def dim(self) -> builtins.int:
        """Return the number of axes."""
        return self.ndim

    def numel(self) -> builtins.int:
        """Return the number of elements."""
        return self.size

    # To Python and NumPy

    def asnumpy(self) -> np.ndarray:
        """Return the elements, without a copy on the CPU. No later call or update changes the array."""
        if type(value := self._value) is np.ndarray and dispatch.state.recording is None:
            return value.view()
        return on_host(dispatch.array_of(self)).view()

    numpy = asnumpy

    def tolist(self) -> Any:
        """Return the elements as nested lists."""
        return self.asnumpy().tolist()

    def item(self) -> Any:
        """Return the only element as a Python number."""
        if self.size != 1:
            raise operator_error(ValueError, f"needs a tensor of one element, not of shape {self.shape}")
        return self.asnumpy().item()

    def __bool__(self) -> builtins.bool:
        # A plan that is tied to the truth alone serves more calls than one that is tied to the number.
        return builtins.bool((self.bool() if self.size == 1 and _is_tracing() else self).item())

    def __int__(self) -> builtins.int:
        if self.size == 1 and self._value.dtype.kind == "f" and _is_tracing():
            return builtins.int((arithmetic.trunc(self) + 0.0).item())
        return builtins.int(self.item())

    def __float__(self) -> builtins.float:
        return builtins.float(self.item())

    def __index__(self) -> builtins.int:
        if self._value.dtype.kind not in "iu":
            raise operator_error(TypeError, f"needs an integer tensor, not {self._value.dtype}")
        return builtins.int(self.item())

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> np.ndarray:
        if copy is False and not isinstance(dispatch.array_of(self), np.ndarray):
            raise ValueError("a tensor on a GPU cannot become a NumPy array without a copy")
        return np.array(self.asnumpy(), dtype, copy=copy)

    __dlpack__ = _dlpack.export
    __dlpack_device__ = _dlpack.device_of

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if isinstance(self._value, Node):
            raise AttributeError("a tensor has no __cuda_array_interface__ while it is traced or differentiated")
        array: Any = self._value
        if isinstance(array, np.ndarray):
            array = settings.backend.export_array(array)
            self._value = self._value if self._is_shared else array
        # A consumer holds on to the tensor, whose value a write or a move may replace.
        self._exported = {**getattr(self, "_exported", {}), id(array): array}
        return array.__cuda_array_interface__

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        # Otherwise np.sum(tensor) and its kin would call our methods with NumPy's arguments.
        args, kwargs = tree.map_leaves(
            lambda leaf: leaf.asnumpy() if isinstance(leaf, Tensor) else leaf, (args, kwargs)
        )
        return getattr(function, "_implementation", function)(*args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if min(self.shape, default=0) >= 0:
            return super().__reduce_ex__(protocol)
        shape = None if self.shape == (-2,) else [None if extent < 0 else extent for extent in self.shape]
        return Tensor, (None, self._value.dtype, shape)  # It describes an input, and has no elements.

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return vars(self), {"_value": on_host(dispatch.array_of(self))}

    def _text(self, format_spec: str = "") -> str:
        recording, value = dispatch.state.recording, self._value
        if isinstance(recording, Trace):
            return recording.text_for(self, format_spec)
        if isinstance(value, Node) and value.value is None and recording is None:
            return "<no value>"
        return text_of(self.asnumpy(), format_spec)

    def __repr__(self) -> str:
        separator = "\n" if self.ndim > 1 else " "
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value={separator}{self._text()})"

    def __str__(self) -> str:
        return self._text()

    def __format__(self, format_spec: str) -> str:
        if format_spec and self.size != 1:
            raise operator_error(ValueError, f"needs a tensor of one element, not of shape {self.shape}")
        return self._text(format_spec)

    def __len__(self) -> builtins.int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Operand) -> builtins.bool:
        return builtins.bool(logic.equal(self, value).any())

    # Python's operators

    __hash__ = object.__hash__

    def __eq__(self, other: Any) -> Any:
        return logic.equal(self, other) if isinstance(other, _OPERAND_TYPES) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return logic.not_equal(self, other) if isinstance(other, _OPERAND_TYPES) else NotImplemented

    def __pos__(self) -> Tensor:
        return Tensor(self)

    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem
    __lt__ = less = lt = logic.less
    __le__ = less_equal = le = logic.less_equal
    __gt__ = greater = gt = logic.greater
    __ge__ = greater_equal = ge = logic.greater_equal
    __add__ = add = arithmetic.add
    __sub__ = sub = subtract = arithmetic.sub
    __mul__ = mul = multiply = arithmetic.mul
    __truediv__ = div = divide = true_divide = arithmetic.div
    __floordiv__ = floor_divide = arithmetic.floor_div
    __mod__ = remainder = arithmetic.floor_mod
    __pow__ = pow = arithmetic.pow
    __matmul__ = matmul = linear.matmul
    __and__ = __rand__ = bitwise_and = logic.bitwise_and
    __or__ = __ror__ = bitwise_or = logic.bitwise_or
    __xor__ = __rxor__ = bitwise_xor = logic.bitwise_xor
    __neg__ = neg = negative = arithmetic.neg
    __abs__ = abs = absolute = arithmetic.abs
    __invert__ = logical_not = logic.logical_not

    def __radd__(self, other: Operand) -> Tensor:
        return arithmetic.add(other, self)

    def __rsub__(self, other: Operand) -> Tensor:
        return arithmetic.sub(other, self)

    def __rmul__(self, other: Operand) -> Tensor:
        return arithmetic.mul(other, self)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return arithmetic.div(other, self)

    def __rfloordiv__(self, other: Operand) -> Tensor:
        return arithmetic.floor_div(other, self)

    def __rmod__(self, other: Operand) -> Tensor:
        return arithmetic.floor_mod(other, self)

    def __rpow__(self, other: Operand) -> Tensor:
        return arithmetic.pow(other, self)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return linear.matmul(other, self)

    # Conversion

    to = creation.cast

    def astype(self, dtype: Any, copy: builtins.bool = True) -> Tensor:
        """Convert to a dtype. Without `copy`, a tensor that has it already is returned itself."""
        if _to_numpy(dtype) == self._value.dtype:
            return self.copy() if copy else self
        return creation.cast(self, dtype)

    def copy(self) -> Tensor:
        """Return a tensor with the same elements, in memory of its own."""
        return movement.broadcast_to(self, self.shape)

    def type_as(self, other: Tensor) -> Tensor:
        """Convert to another tensor's dtype."""
        return creation.cast(self, other.dtype)

    def half(self) -> Tensor:
        """Convert to float16."""
        return creation.cast(self, np.float16)

    def float(self) -> Tensor:
        """Convert to float32."""
        return creation.cast(self, np.float32)

    def double(self) -> Tensor:
        """Convert to float64."""
        return creation.cast(self, np.float64)

    def int(self) -> Tensor:
        """Convert to int32."""
        return creation.cast(self, np.int32)

    def long(self) -> Tensor:
        """Convert to int64."""
        return creation.cast(self, np.int64)

    def bool(self) -> Tensor:
        """Convert to bool."""
        return creation.cast(self, np.bool_)


def tensor(input_data: Any, dtype: Any = None) -> Tensor:
    """Return `Tensor(input_data, dtype)`."""
    return Tensor(input_data, dtype)


dispatch.Holder._tensor_class = Tensor
_names.complete_tensor(Tensor)
