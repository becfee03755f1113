"""Arrays in a card's memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...cpu.runtime import memory
from .device import Block, Device


class DeviceArray:
    """Elements in C order, at an address that is a multiple of 16. Without a block, it takes new memory."""

    __slots__ = ("base", "device", "dtype", "shape")

    def __init__(self, device: Device, shape: tuple[int, ...], dtype: np.dtype, base: Block | None = None) -> None:
        self.device = device
        self.shape = shape
        self.dtype = dtype
        try:
            self.base = base or device.allocate(self.nbytes)
        except MemoryError as error:
            raise MemoryError(f"{error}, for a {dtype} tensor of shape {shape}") from None

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes in all elements."""
        return self.size * self.dtype.itemsize

    @staticmethod
    def from_host(device: Device, array: np.ndarray) -> DeviceArray:
        """Queue a copy of a C-ordered array to a card."""
        result = DeviceArray(device, array.shape, array.dtype)
        with device.current:
            device.upload(result.base.address, array.ctypes.data, array.nbytes)
        return result

    def to_host(self) -> np.ndarray:
        """Wait for the elements, and return a copy of them."""
        result = memory.allocator(self.shape, self.dtype)()
        self._transfer("cuMemcpyDtoHAsync_v2", result.ctypes.data, self.base.address)
        self.device.synchronize()
        return result

    def copy(self) -> DeviceArray:
        """Return the same elements in new memory."""
        result = DeviceArray(self.device, self.shape, self.dtype)
        self._transfer("cuMemcpyDtoDAsync_v2", result.base.address, self.base.address)
        return result

    def slices(self) -> list[DeviceArray]:
        """Return a copy of each slice along the first axis."""
        parts = [DeviceArray(self.device, self.shape[1:], self.dtype) for _ in range(self.shape[0])]
        for number, part in enumerate(parts):
            part._transfer("cuMemcpyDtoDAsync_v2", part.base.address, self.base.address + number * part.nbytes)
        return parts

    def __getitem__(self, index: tuple[int, Any]) -> DeviceArray:
        """Return `self[number, ...]` in place. It serves only while this array lives, and need not be aligned."""
        start = self.base.address + index[0] * (self.nbytes // self.shape[0])
        return DeviceArray(self.device, self.shape[1:], self.dtype, Block(start, 0))

    def set_slice(self, number: int, part: DeviceArray) -> None:
        """Overwrite one slice along the first axis."""
        part._transfer("cuMemcpyDtoDAsync_v2", self.base.address + number * part.nbytes, part.base.address)

    def _transfer(self, function: str, target: int, source: int) -> None:
        if self.size:
            with self.device.current:
                self.device.driver.call(function, target, source, self.nbytes, self.device.stream)

    def reshape(self, shape: tuple[int, ...]) -> DeviceArray:
        """Return the same memory in another shape."""
        return DeviceArray(self.device, shape, self.dtype, self.base)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self.device.export(self.base)  # Not every consumer waits for the stream that is named here.
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.base.address, False),
            "strides": None,
            "stream": self.device.stream,
        }
