"""DLPack capsules of the dtypes that NumPy does not define, and so refuses to exchange (internal).

NumPy still makes and reads every capsule, and so answers for the memory's lifetime. It is shown unsigned integers of
the same width, and only the byte that names the kind of number is changed on the way.
"""

import ctypes
from typing import Any

import numpy as np

from ..kernels.language.dtypes import is_numpys, named, storage_dtype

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


def capsule_of(array: np.ndarray, **options: Any) -> Any:
    """Return `array.__dlpack__(**options)`, for any dtype of the table."""
    if is_numpys(array.dtype):
        return array.__dlpack__(**options)
    capsule = array.view(storage_dtype(array.dtype)).__dlpack__(**options)
    if (header := _header_of(capsule)) is None:
        raise BufferError(f"NumPy exports a version of DLPack in which {array.dtype} is not supported")
    header.code, header.bits = _TYPES[array.dtype.name]
    return capsule


class _Relabelling:
    """Stands between an array and `np.from_dlpack`, and passes off a dtype that NumPy lacks as unsigned integers."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self.changed: tuple[_Header, str] | None = None  # The header, and the name of the dtype that it gave.

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._producer.__dlpack__(**options)
        header = _header_of(capsule)
        if header is not None and (name := _NAMES.get((header.code, header.bits))):
            header.code, self.changed = _UNSIGNED, (header, name)
        return capsule

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()


def array_from(producer: Any) -> np.ndarray:
    """Return `np.from_dlpack(producer)`, for any dtype of the table."""
    if isinstance(producer, np.ndarray) and not is_numpys(producer.dtype):
        return np.asarray(producer)
    array = np.from_dlpack(relabelling := _Relabelling(producer))
    if relabelling.changed is None:
        return array
    # The header lives as long as the array does. Its producer gets it back as it was.
    header, name = relabelling.changed
    header.code, header.bits = _TYPES[name]
    return array.view(named(name))
