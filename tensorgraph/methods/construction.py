"""The ways to make a Tensor from data."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..common.initializer import initializer
from ..compiler.ir import primitives as p
from ..compiler.ir.interpreter import run_in_numpy
from ..dtype import _to_numpy, pytype_to_dtype
from ..errors import operator_error
from ..frontend.settings import settings
from ..frontend.tensor import dispatch
from ..frontend.tensor.extremes import unpaired
from ..frontend.tensor.promotion import as_tensor
from ..frontend.tensor.scalars import TracedFloat
from ..frontend.tensor.storage import note_lent, storage_of
from ..frontend.tensor.tensor import Tensor, held_by, wrap
from ..kernels.cpu.runtime import memory
from ..kernels.language.dtypes import is_inexact, is_numpys, kind_of
from ..kernels.language.sizes import Size
from ..operators.arguments import integers
from ..operators.shape import creation, movement
from . import dlpack


def _lists_tensors(data: Any) -> bool:
    """Tell whether nested lists hold something whose gradient or trace NumPy would lose."""
    kinds = set(map(type, data)) if isinstance(data, list | tuple) else set()
    if any(issubclass(kind, Tensor | TracedFloat | Size) for kind in kinds):
        return True
    return not kinds.isdisjoint((list, tuple)) and any(map(_lists_tensors, data))


def _array_from(data: Any, dtype: np.dtype | None) -> np.ndarray:
    """Copy an array, a number or nested lists."""
    try:
        array = np.asarray(data)
    except ValueError:
        raise operator_error(ValueError, "the nested lists differ in length") from None
    except TypeError:
        if not hasattr(data, "__dlpack__"):
            raise
        array = dlpack.host_array(data)  # PyTorch hands out bfloat16 in no other way.
    is_python = not (isinstance(data, np.ndarray | np.generic) or hasattr(data, "__dlpack__"))
    if kind_of(array.dtype) not in "biufc":
        found = type(data).__name__ if is_python and not array.ndim else f"elements of type {array.dtype}"
        raise operator_error(TypeError, f"cannot be made from {found}; it holds bools and numbers of up to 64 bits")
    if dtype is None:
        dtype = _to_numpy(np.float32 if is_python and array.dtype == np.float64 else array.dtype)
    if array.dtype != dtype and (is_inexact(array.dtype) or not is_numpys(dtype)):
        array = run_in_numpy(p.cast, [array], {"dtype": dtype})
    return memory.copy_of(array, dtype)


def _check_typestr(typestr: str) -> None:
    if typestr[1:2] == "V":  # PyTorch describes bfloat16 so.
        raise operator_error(
            TypeError,
            f"a CUDA array of the raw bytes {typestr!r} does not say what it holds. __cuda_array_interface__ has no "
            "type string for bfloat16, so convert such an array to float32 first",
        )
    _to_numpy(typestr)


def _described(data: Any, dtype: np.dtype | None, shape: Any, init: Any) -> Tensor:
    if data is not None or dtype is None or (shape is None and init is not None):
        raise operator_error(ValueError, "takes either data, or a shape and a dtype")
    if shape is None or (isinstance(shape, tuple | list) and None in shape):
        if init is not None:
            raise operator_error(ValueError, f"cannot initialize the open shape {shape}")
        extents = (-2,) if shape is None else integers([-1 if extent is None else extent for extent in shape], "shape")
        return wrap(p.input_(shape=extents, dtype=dtype))
    if init is None:
        return creation.zeros(shape, dtype)
    return initializer(init, shape, pytype_to_dtype(dtype))


class ConstructionMethods:
    """A part of Tensor."""

    __slots__ = ()

    def __init__(
        self: Any,
        input_data: Any = None,
        dtype: Any = None,
        shape: Any = None,
        init: Any = None,
        const_arg: Any = False,
    ) -> None:
        input_data, wanted = unpaired(input_data), None if dtype is None else _to_numpy(dtype)
        if shape is not None or init is not None or (input_data is None and wanted is not None):
            made = _described(input_data, wanted, shape, init)
        elif issubclass(type(input_data), Tensor | TracedFloat | Size):
            made = creation.cast(input_data, as_tensor(input_data).dtype if wanted is None else wanted)
        elif hasattr(input_data, "__cuda_array_interface__"):
            _check_typestr(input_data.__cuda_array_interface__["typestr"])
            made = wrap(settings.backend.import_array(input_data))
            made = made if wanted is None else made.astype(wanted, copy=False)
            storage_of(self).is_foreign = True
        elif _lists_tensors(input_data):
            rows = [
                Tensor(row, wanted) if wanted is not None or isinstance(row, list | tuple) else row
                for row in input_data
            ]
            made = movement.stack(rows)
        else:
            made = wrap(_array_from(input_data, wanted))
        dispatch.initialize(self, held_by(made))

    @staticmethod
    def from_numpy(array: np.ndarray) -> Tensor:
        """Return a tensor that shares the array's memory. An array that is not in C order is copied."""
        if not isinstance(array, np.ndarray):
            raise operator_error(TypeError, f"expected an ndarray, not {type(array).__name__}")
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            return Tensor(array)
        tensor = wrap(view := np.asarray(array).view(_to_numpy(array.dtype)))
        storage_of(tensor).is_foreign = True
        note_lent(view)
        dispatch.initialize(tensor, held_by(tensor))
        return tensor


def tensor(
    input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None, const_arg: bool = False
) -> Tensor:
    """Return the `Tensor` of the same arguments."""
    return Tensor(input_data, dtype, shape, init, const_arg)
