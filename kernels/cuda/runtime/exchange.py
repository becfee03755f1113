"""Taking in other libraries' arrays through `__cuda_array_interface__`."""

import ctypes
import functools
import math
import weakref
from typing import Any

import numpy as np

from ...language.dtypes import is_complex, part_dtype
from ...language.kernel import Index, Instruction, Kernel, Launch
from ...language.rewrite import coalesce, contiguous_index, without_idle_axes
from ..codegen.schedule import ACCESS_BYTES
from .array import DeviceArray
from .bindings import CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
from .device import Block, Device
from .launcher import Launcher

_LEGACY_DEFAULT_STREAM = 1  # Both the interface and the driver give it this number.


def import_array(device: Device, owner: Any) -> DeviceArray:
    """Share an array's memory, or copy it on the card if it is strided or not aligned."""
    interface = owner.__cuda_array_interface__
    shape, dtype, address = tuple(interface["shape"]), np.dtype(interface["typestr"]), interface["data"][0]
    if interface.get("mask") is not None or not dtype.isnative:
        raise ValueError("a CUDA array with a mask or in another byte order is not supported")
    if interface.get("dtype") is not None:  # Our own addition, for one that no type string names.
        dtype = interface["dtype"]
    if not math.prod(shape):
        return DeviceArray(device, shape, dtype)
    with device.current:
        home = ctypes.c_int()
        device.driver.call("cuPointerGetAttribute", ctypes.pointer(home), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
        if home.value != device.number:
            raise ValueError(f"the array is on card {home.value}, but device_id is {device.number}")
        # PyTorch names no stream and works on the default one, which ours does not wait for by itself.
        stream = interface.get("stream", _LEGACY_DEFAULT_STREAM)
        if stream is not None and stream != device.stream:
            device.driver.call("cuStreamSynchronize", stream)

    dense = contiguous_index(Kernel(shape, ()), range(len(shape))).strides
    given = interface.get("strides") or [stride * dtype.itemsize for stride in dense]
    if any(number % dtype.itemsize for number in (address, *given)):
        raise ValueError(f"the CUDA array's elements are not aligned to their {dtype.itemsize} bytes")
    strides = tuple(
        step // dtype.itemsize if size > 1 else own for step, size, own in zip(given, shape, dense, strict=True)
    )
    lowest = (
        address + sum(min(0, stride * (size - 1)) for stride, size in zip(strides, shape, strict=True)) * dtype.itemsize
    )
    block = Block(lowest - lowest % ACCESS_BYTES, 0)
    weakref.finalize(block, device.retired_owners.append, owner).atexit = False
    shared = DeviceArray(device, shape, dtype, block)
    if block.address == address and strides == dense:
        return shared
    result = DeviceArray(device, shape, dtype)
    offset, parts = (address - block.address) // dtype.itemsize, 1 + is_complex(dtype)
    source = Index(offset * parts, (*(stride * parts for stride in strides), 1))
    _gatherer(device, (*shape, parts), part_dtype(dtype), source).run([shared], [result])
    return result


@functools.lru_cache(maxsize=64)
def _gatherer(device: Device, shape: tuple[int, ...], dtype: np.dtype, source: Index) -> Launcher:
    target = contiguous_index(Kernel(shape, ()), range(len(shape)))
    kernel = Kernel(shape, (Instruction("load", dtype, (), 0, source), Instruction("store", dtype, (0,), 1, target)))
    return Launcher(device, [Launch(coalesce(without_idle_axes(kernel)), ((0, 0), (1, 0)))], 2, 0)
