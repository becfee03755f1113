"""The CUDA back end, as the compiler sees it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend import Array, Backend, Fusion, Tf32, on_host
from ..language.kernel import Kernel, Launch, Routine
from .codegen.schedule import ACCESS_BYTES, SECTOR_BYTES
from .codegen.writer import ENOUGH_BLOCKS, MANY_ELEMENTS
from .runtime.array import DeviceArray
from .runtime.device import is_emulating, open_device
from .runtime.exchange import import_array
from .runtime.launcher import Launcher, binder, describe


class CudaBackend(Backend):
    """Runs kernels on one card."""

    is_host = False
    fusion = Fusion(
        after_matmul=False,  # cuBLAS takes no general epilogue.
        cheap=48,
        pads_convolutions=True,
        long_row=1 << 15,
        few_rows=ENOUGH_BLOCKS,  # A row has one block at most.
        large=MANY_ELEMENTS,
        rows_per_line=64,
        least_run=SECTOR_BYTES,
        piece=4096,
        unfused_row=128,
    )

    def __init__(self, number: int, is_emulated: bool) -> None:
        self.device = open_device(number, is_emulated)

    def place(self, array: Array) -> Array:
        """Return the array on this card. A single element may stay on the host, and travel with the launch."""
        if isinstance(array, DeviceArray) and array.device is self.device:
            return array
        host = on_host(array)
        return host if host.size <= 1 else DeviceArray.from_host(self.device, host)

    def allocator(self, shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], DeviceArray]:
        """Return a function that makes an uninitialized array."""
        return functools.partial(DeviceArray, self.device, shape, dtype)

    def launcher(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Launcher:
        """Compile launches."""
        return Launcher(self.device, launches, array_count, arena_bytes)

    def binder(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Callable[[Sequence[int]], Any]:
        """Prepare launches with sizes, so that new values for those cost little."""
        return binder(self.device, launches, array_count, arena_bytes)

    def describe(self, kernel: Kernel | Routine, buffer_names: Sequence[str]) -> str:
        """Return a kernel's CUDA source."""
        return describe(kernel, buffer_names, self.device.tf32)

    def unstack(self, array: Array) -> list[Array]:
        """Return copies of the slices, since a view would not be aligned."""
        return list(self.export_array(array).slices())

    def stack(self, slices: Sequence[Array], shape: tuple[int, ...], dtype: np.dtype) -> DeviceArray:
        """Copy the slices into a new array."""
        whole = DeviceArray(self.device, shape, dtype)
        for number, part in enumerate(slices):
            whole.set_slice(number, self.export_array(part))
        return whole

    def can_attend(self, dtype: np.dtype, width: int) -> bool:
        """Tell whether attention is worth running in tiles. Wider heads would compute their scores several times."""
        return dtype == np.float32 and width <= 256

    def can_walk(self, shape: tuple[int, ...], dtype: np.dtype) -> bool:
        """Tell whether every slice is aligned for the packs that a kernel may load."""
        return math.prod(shape) == 1 or not math.prod(shape) * dtype.itemsize % ACCESS_BYTES

    def allow_tf32(self, allowed: Tf32) -> None:
        """Choose how cuBLAS multiplies float32 from now on."""
        self.device.tf32 = allowed

    @property
    def tf32(self) -> Tf32:
        """Which products use TF32."""
        return self.device.tf32

    def import_array(self, owner: Any) -> DeviceArray:
        """Return an array that has `__cuda_array_interface__`."""
        return import_array(self.device, owner)

    def export_array(self, array: Array) -> DeviceArray:
        """Return the array on this card, however small it is."""
        placed = self.place(array)
        return placed if isinstance(placed, DeviceArray) else DeviceArray.from_host(self.device, on_host(placed))

    def synchronize(self) -> None:
        """Wait for all queued work."""
        self.device.synchronize()


_backends = functools.cache(CudaBackend)


def backend_for(number: int) -> CudaBackend:
    """Return the one back end of a card, or of the emulator if the environment asks for that."""
    return _backends(number, is_emulating())
