"""The methods that convert a tensor: to another dtype, to NumPy, to Python's numbers, to text and to a pickle."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np

from ..compiler.ir.node import Node
from ..dtype import _to_numpy
from ..errors import operator_error
from ..frontend import tree
from ..frontend.settings import settings
from ..frontend.tensor.compressed import Compressed
from ..frontend.tensor.extremes import Extremes
from ..frontend.tensor.recording import array_of, state
from ..frontend.tensor.storage import is_foreign, note_lent, storage_of
from ..frontend.tensor.tensor import Tensor, compressed_of, wrap
from ..frontend.tensor.transposed import computed
from ..frontend.tracing.printing import text_of
from ..frontend.tracing.trace import Trace
from ..kernels.backend import on_host
from ..kernels.language.dtypes import is_floating, is_integral, is_numpys
from ..operators.math import arithmetic
from ..operators.shape import creation, movement
from . import dlpack


def _is_tracing() -> bool:
    return isinstance(state.recording, Trace)


class ConversionMethods:
    """A part of Tensor."""

    __slots__ = ()

    def asnumpy(self: Any) -> np.ndarray:
        """Return the elements, without a copy on the CPU. No later call or update changes the array.

        A compressed matrix gives a copy that is read-only, since a write to it would be lost.
        """
        if type(array := self._value) is not np.ndarray or state.recording:
            array = on_host(array_of(self))
            if type(self._value) is Compressed:
                array = array.view()
                array.flags.writeable = False
        note_lent(array)
        return array.view()

    numpy = asnumpy

    def tolist(self: Any) -> Any:
        """Return the elements as nested lists."""
        return self.asnumpy().tolist()

    def item(self: Any) -> Any:
        """Return the only element as a Python number."""
        if self.size != 1:
            raise operator_error(ValueError, f"needs a tensor of one element, not of shape {self.shape}")
        return self.asnumpy().item()

    def __bool__(self: Any) -> builtins.bool:
        # A plan that is tied to the truth alone serves more calls than one that is tied to the number.
        return builtins.bool((self.bool() if self.size == 1 and _is_tracing() else self).item())

    def __int__(self: Any) -> builtins.int:
        if self.size == 1 and is_floating(self._value.dtype) and _is_tracing():
            return builtins.int((arithmetic.trunc(self) + 0.0).item())
        return builtins.int(self.item())

    def __float__(self: Any) -> builtins.float:
        return builtins.float(self.item())

    def __complex__(self: Any) -> complex:
        return complex(self.item())

    def __index__(self: Any) -> builtins.int:
        if not is_integral(self._value.dtype):
            raise operator_error(TypeError, f"needs an integer tensor, not {self._value.dtype}")
        return builtins.int(self.item())

    def __array__(self: Any, dtype: Any = None, copy: builtins.bool | None = None) -> np.ndarray:
        if copy is False and not isinstance(array_of(self), np.ndarray):
            raise ValueError("a tensor on a GPU cannot become a NumPy array without a copy")
        return np.array(self.asnumpy(), dtype, copy=copy)

    __dlpack__ = dlpack.export
    __dlpack_device__ = dlpack.device_of

    @property
    def __cuda_array_interface__(self: Any) -> dict[str, Any]:
        if isinstance(self._value, Node):
            raise AttributeError("a tensor has no __cuda_array_interface__ while it is traced or differentiated")
        if type(self._value) is Compressed:
            raise AttributeError("a compressed matrix has no __cuda_array_interface__; export its copy()")
        array: Any = computed(self._value)
        if isinstance(array, np.ndarray):
            array = settings.backend.export_array(array)
            self._value = self._value if is_foreign(self) else array
        if not is_numpys(array.dtype):
            raise TypeError(f"__cuda_array_interface__ has no type string for {array.dtype}; export tensor.float()")
        # A consumer holds on to the tensor, whose value a write or a move may replace.
        storage_of(self).exports[id(array)] = array
        note_lent(array)
        return array.__cuda_array_interface__

    def __array_function__(self: Any, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        # Otherwise np.sum(tensor) and its kin would call our methods with NumPy's arguments.
        leaves, structure = tree.flatten((args, kwargs), lambda x: tree.is_container(x) and type(x) is not Extremes)
        args, kwargs = tree.unflatten(
            structure, (x.asnumpy() if isinstance(x, Tensor | Extremes) else x for x in leaves)
        )
        return getattr(function, "_implementation", function)(*args, **kwargs)

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        if min(self.shape, default=0) >= 0:
            return object.__reduce_ex__(self, protocol)
        shape = None if self.shape == (-2,) else [None if extent < 0 else extent for extent in self.shape]
        return Tensor, (None, self._value.dtype, shape)  # It describes an input, and has no elements.

    def __getstate__(self: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        if held := compressed_of(self):  # Even a shallow copy has tensors of its own for the parts.
            return vars(self), {"_value": Compressed(held.layout, [wrap(part._value) for part in held.parts])}
        return vars(self), {"_value": on_host(array_of(self))}

    def _text(self: Any, format_spec: str = "") -> str:
        recording, value = state.recording, self._value
        if isinstance(recording, Trace):
            return recording.text_for(self, format_spec)
        if isinstance(value, Node) and value.value is None and recording is None:
            return "<no value>"
        return text_of(self.asnumpy(), format_spec)

    def __repr__(self: Any) -> str:
        separator = "\n" if self.ndim > 1 else " "
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value={separator}{self._text()})"

    def __str__(self: Any) -> str:
        return self._text()

    def __format__(self: Any, format_spec: str) -> str:
        if format_spec and self.size != 1:
            raise operator_error(ValueError, f"needs a tensor of one element, not of shape {self.shape}")
        return self._text(format_spec)

    to = creation.cast

    def astype(self: Any, dtype: Any, copy: builtins.bool = True) -> Tensor:
        """Convert to a dtype. Without `copy`, a tensor that has it already is returned itself."""
        if _to_numpy(dtype) == self._value.dtype:
            return self.copy() if copy else self
        return creation.cast(self, dtype)

    def copy(self: Any) -> Tensor:
        """Return a tensor with the same elements, in memory of its own."""
        return movement.broadcast_to(self, self.shape)

    def type_as(self: Any, other: Tensor) -> Tensor:
        """Convert to another tensor's dtype."""
        return creation.cast(self, other.dtype)

    def half(self: Any) -> Tensor:
        """Convert to float16."""
        return creation.cast(self, np.float16)

    def bfloat16(self: Any) -> Tensor:
        """Convert to bfloat16."""
        return creation.cast(self, "bfloat16")

    def float(self: Any) -> Tensor:
        """Convert to float32."""
        return creation.cast(self, np.float32)

    def double(self: Any) -> Tensor:
        """Convert to float64."""
        return creation.cast(self, np.float64)

    def int(self: Any) -> Tensor:
        """Convert to int32."""
        return creation.cast(self, np.int32)

    def long(self: Any) -> Tensor:
        """Convert to int64."""
        return creation.cast(self, np.int64)

    def bool(self: Any) -> Tensor:
        """Convert to bool."""
        return creation.cast(self, np.bool_)
