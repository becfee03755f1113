"""DLPack capsules that NumPy refuses to exchange: of dtypes that it does not define, or on a GPU (internal).

NumPy still makes and reads every capsule, and so answers for the memory's lifetime. It is shown unsigned integers of
the same width, in the host's memory, which it never reads. Only the fields that say so are changed on the way.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..kernels.language.dtypes import is_numpys, named, storage_dtype

HOST, CUDA = 1, 2  # DLPack's numbers for the kinds of memory.
_UNSIGNED = 1  # kDLUInt.
_TYPES = {"bfloat16": (4, 16)}  # DLPack's code, here kDLBfloat, and the bits.
_NAMES = {described: name for name, described in _TYPES.items()}
_KNOWN_MAJOR_VERSION = 1

# Prototypes of our own, since those of `ctypes.pythonapi` are shared with every other library.
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Header(ctypes.Structure):
    """The start of a DLTensor, with which a DLManagedTensor begins."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
    )


class _Versioned(ctypes.Structure):
    """The start of a DLManagedTensorVersioned. Another major version may lay out all but the version differently."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("header", _Header),
    )


def _header_of(capsule: Any) -> _Header | None:
    """Return a view of the header in an unused capsule, or None if it is no such thing. NumPy then says what it is."""
    if _is_capsule(capsule, b"dltensor"):
        return _Header.from_address(_address_in(capsule, b"dltensor"))
    if _is_capsule(capsule, b"dltensor_versioned"):
        versioned = _Versioned.from_address(_address_in(capsule, b"dltensor_versioned"))
        return versioned.header if versioned.major == _KNOWN_MAJOR_VERSION else None
    return None


def capsule_of(array: Any, **options: Any) -> Any:
    """Return `array.__dlpack__(**options)`, for any dtype of the table and on any device."""
    shown, is_on_host = array.dtype if is_numpys(array.dtype) else storage_dtype(array.dtype), type(array) is np.ndarray
    if is_on_host:
        capsule = array.view(shown).__dlpack__(**options)
    else:
        interface = array.__cuda_array_interface__ | {"typestr": shown.str}
        capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array)).__dlpack__(**options)
    if is_on_host and shown == array.dtype:
        return capsule
    if (header := _header_of(capsule)) is None:
        raise BufferError("NumPy exports a version of DLPack in which only its own arrays are supported")
    header.code, header.bits = _TYPES.get(array.dtype.name, (header.code, header.bits))
    if not is_on_host:
        header.device_type, header.device_id = CUDA, array.device.number
    return capsule


class _Relabelling:
    """Stands between an array and `np.from_dlpack`, and passes it off as one that NumPy takes."""

    def __init__(self, producer: Any, options: dict[str, Any]) -> None:
        self._producer, self._options = producer, options
        self.changed: tuple[_Header, int, int] | None = None  # The header, and its former code and kind of memory.

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._producer.__dlpack__(**options | self._options)
        if (header := _header_of(capsule)) is not None:
            self.changed = header, header.code, header.device_type
            header.code = _UNSIGNED if (header.code, header.bits) in _NAMES else header.code
            header.device_type = HOST if self._options else header.device_type
        return capsule

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()


def array_from(producer: Any, stream: int | None = None) -> np.ndarray:
    """Return `np.from_dlpack(producer)`, for any dtype of the table.

    Given the stream that is to wait for it, it takes an array on a GPU. The result then only describes that memory.
    """
    if isinstance(producer, np.ndarray) and not is_numpys(producer.dtype):
        return np.asarray(producer)
    array = np.from_dlpack(relabelling := _Relabelling(producer, {} if stream is None else {"stream": stream}))
    if relabelling.changed is None:
        return array
    # The header lives as long as the array does. Its producer gets it back as it was.
    header, *former = relabelling.changed
    header.code, header.device_type = former
    return array.view(named(name)) if (name := _NAMES.get((header.code, header.bits))) else array
