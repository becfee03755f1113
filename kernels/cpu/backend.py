"""The CPU back end, as the compiler sees it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend import Array, Backend
from ..interrupts import Hold
from ..language.kernel import Kernel, Launch, Routine
from ..language.printing import format_kernel
from .runtime import memory


@functools.cache
def _launchers() -> Any:
    with Hold():  # Numba cannot be imported again after an import that stopped halfway.
        from .runtime import launcher  # Work on small eager tensors never needs it.
    return launcher


class CpuBackend(Backend):
    """Runs kernels on the host's cores."""

    is_host = True
    can_stop = True

    @property
    def capacity(self) -> int:
        """The bytes of memory and swap."""
        return memory.capacity()

    def place(self, array: Array) -> np.ndarray:
        """Return the array in the host's memory."""
        return array if isinstance(array, np.ndarray) else array.to_host()

    def allocator(self, shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], np.ndarray]:
        """Return a function that makes an uninitialized array."""
        return memory.allocator(shape, dtype)

    def launcher(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Any:
        """Compile launches."""
        return _launchers().launcher(launches, array_count, arena_bytes)

    def binder(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Callable[[Sequence[int]], Any]:
        """Prepare launches with sizes, so that new values for those cost little."""
        return _launchers().binder(launches, array_count, arena_bytes)

    def panel_of(self, dtype: np.dtype) -> int:
        """Return the columns of a register tile."""
        _launchers()
        from .matmul.tiles import panel_of

        return panel_of(dtype)

    def describe(self, kernel: Kernel | Routine, buffer_names: Sequence[str]) -> str:
        """Return a kernel's loops."""
        return format_kernel(kernel, buffer_names)

    def unstack(self, array: Array) -> list[Array]:
        """Return views of the slices."""
        whole = self.place(array)
        return [whole[number, ...] for number in range(len(whole))]

    def stack(self, slices: Sequence[Array], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """Copy the slices into a new array."""
        whole = memory.allocator(shape, dtype)()
        for number, part in enumerate(slices):
            whole[number] = part
        return whole

    def synchronize(self) -> None:
        """Return at once, since a call ends only when its kernels have."""


CPU = CpuBackend()
