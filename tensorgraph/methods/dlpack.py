"""Exchanging arrays with other libraries by the DLPack protocol (internal)."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from ..compiler.ir.node import Node
from ..dtype import _SUPPORTED
from ..frontend.settings import settings
from ..frontend.tensor.compressed import Compressed
from ..frontend.tensor.recording import array_of, state
from ..frontend.tensor.storage import note_lent, storage_of
from ..frontend.tensor.tensor import Tensor, wrap
from ..kernels.backend import copy_of, on_host
from . import _capsules

_CPU, _CUDA, _PINNED = _capsules.HOST, _capsules.CUDA, 3
_HOST = (_CPU, 0)


def _array_for_export(tensor: Tensor) -> Any:
    recording = state.recording
    if recording and (recording.is_trace or isinstance(recording.read(tensor), Node)):
        raise BufferError(
            "a tensor cannot be exported while it is traced or differentiated, since the other library's work would "
            "be no part of the graph; put that work in ops.Custom"
        )
    return array_of(tensor)


def device_of(tensor: Tensor) -> tuple[int, int]:
    """Return DLPack's kind and number of the device that has the elements now."""
    array = _array_for_export(tensor)
    return _HOST if isinstance(array, np.ndarray) else (_CUDA, array.device.number)


def export(
    tensor: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Return a DLPack capsule of the elements. No later call or update changes them."""
    if copy is False and type(tensor._value) is Compressed:
        raise BufferError("a compressed matrix has no elements to share; ask for a copy")
    array = _array_for_export(tensor)
    device = device_of(tensor)
    if dl_device is not None and tuple(dl_device) not in (_HOST, device):
        raise BufferError(f"DLPack export goes only to the host or stays on {device}, and not to {tuple(dl_device)}")
    if device != _HOST and dl_device is not None and tuple(dl_device) == _HOST:
        if copy is False:
            raise BufferError("a tensor on a GPU reaches the host only as a copy")
        array = on_host(array)
    elif copy or (copy is None and device == _HOST and not array.flags.writeable):
        array = copy_of(array)  # PyTorch would write to read-only memory.
    if stream is not None and isinstance(array, np.ndarray):  # On a GPU, the export waits for all our work.
        raise ValueError(f"the host's memory has no streams, so stream must be None, not {stream!r}")
    # The capsule holds a reference to the array, which keeps plans from overwriting it.
    note_lent(array)
    return _capsules.capsule_of(array, **({"max_version": max_version} if max_version else {}))


def from_dlpack(x: Any, /, *, copy: bool | None = None) -> Tensor:
    """Return a tensor that shares the memory of an array with `__dlpack__`, such as NumPy's, PyTorch's or JAX's.

    One that is not aligned and in C order is copied. `copy=True` always copies, and `copy=False` raises BufferError
    rather than copy.
    """
    recording = state.recording
    if isinstance(x, Tensor):
        tensor = Tensor(x)
    elif not (hasattr(x, "__dlpack__") and hasattr(x, "__dlpack_device__")):
        raise TypeError(f"from_dlpack: expected an array with __dlpack__ and __dlpack_device__, not {type(x).__name__}")
    elif recording and recording.is_trace:
        raise BufferError(
            "from_dlpack: a compiled function would not notice changes to the array; convert it outside, and pass "
            "the tensor"
        )
    elif (device := tuple(map(int, x.__dlpack_device__())))[0] in (_CPU, _PINNED):
        array = host_array(x)
        is_shared = array.flags.c_contiguous and array.flags.aligned
        _check_sharing(is_shared, copy)
        return Tensor.from_numpy(array) if is_shared and not copy else Tensor(array)
    elif device[0] == _CUDA:
        if (backend := settings.backend).is_host:
            raise RuntimeError("an array in GPU memory needs device_target='GPU'")
        owner = host_array(x, backend.device.stream)  # type: ignore[attr-defined]
        interface = owner.__array_interface__ | {"stream": None, "dtype": owner.dtype}
        placed: Any = backend.import_array(SimpleNamespace(__cuda_array_interface__=interface, owner=owner))
        _check_sharing(not placed.size or placed.base.address == interface["data"][0], copy)
        storage_of(tensor := wrap(placed)).is_foreign = True
    else:
        raise BufferError(f"from_dlpack: an array on the DLPack device {device} is not supported; move it to the CPU")
    return tensor.copy() if copy else tensor


def host_array(x: Any, stream: int | None = None) -> Any:
    """Return a NumPy array that shares the memory of an array with `__dlpack__`; see `_capsules.array_from`."""
    try:
        array = _capsules.array_from(x, stream)
    except (BufferError, RuntimeError) as error:
        if "dtype" not in str(error):  # NumPy has no other sign for this, and names no type.
            raise
        array = None
    if array is None:
        found = getattr(x, "dtype", "of the array")
        raise TypeError(f"from_dlpack: dtype {found} is not supported; use {_SUPPORTED}")
    return array


def _check_sharing(is_shared: bool, copy: bool | None) -> None:
    if copy is False and not is_shared:
        raise BufferError("from_dlpack: copy=False needs an array that is aligned and in C order")
