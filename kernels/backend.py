"""What the compiler asks of a back end."""

import abc
import copy
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .cpu.runtime import memory
from .language.kernel import Kernel, Launch, Routine
from .language.sizes import bound


class DeviceMemory(Protocol):
    """An array that is not in the host's memory."""

    shape: tuple[int, ...]
    dtype: np.dtype
    base: Any  # What views of the same memory share.

    @property
    def size(self) -> int:
        """The number of elements."""

    def to_host(self) -> np.ndarray:
        """Return a copy of the elements."""

    def copy(self) -> "DeviceMemory":
        """Return the same elements in new memory."""


Array: TypeAlias = np.ndarray | DeviceMemory


class Tf32(NamedTuple):
    """Which float32 products may round their operands to TF32's 11 bits, for a GPU's tensor cores."""

    matmul: bool = False
    convolution: bool = False


class Fusion(NamedTuple):
    """What a back end's kernels are good at. The defaults are the CPU's."""

    after_matmul: bool = True  # Whether a product of two matrices takes elementwise work. Other products always do.
    cheap: int = 8  # The cost of work that is quicker done again than loaded.
    pads_convolutions: bool = False  # Whether every convolution can read zeros beyond its image.
    # A kernel whose rows are longer than this, and too few to share among threads, is quicker as several.
    long_row: int = 1 << 19
    few_rows: int = 4
    large: int = 0  # If given, so is one with few rows and more elements than this.
    rows_per_line: int = 8  # Rows that lie side by side in memory are worked on together.
    least_run: int = 0  # The bytes that a kernel should store side by side.
    piece: int = 0  # If given, long rows are cut into pieces of at most so many elements, to be read less often.
    # If given, a kernel with rows this long does not also reduce their results: that would take it a second launch.
    unfused_row: int = 0

    def splits_passes(self, row: int, rows: int, together: int = 1) -> bool:
        """Tell whether the passes over some rows of this length should be kernels of their own."""
        is_long = (self.large and row * rows > self.large) or row * together > self.long_row
        return bool(is_long and rows < self.few_rows * together)


def aligned(size: int) -> int:
    """Round up the bytes of an intermediate, so that the next starts where every back end's widest loads can."""
    return -(-size // 256) * 256


def on_host(array: Array) -> np.ndarray:
    """Return an array's elements in the host's memory."""
    return array if isinstance(array, np.ndarray) else array.to_host()


def is_own_memory(base: Any) -> bool:
    """Tell whether an array's `base` is memory that no other library can reach but through that array."""
    if isinstance(base, np.ndarray):
        return memory.is_own(base)
    # A card's block has no size if it is borrowed. Any other base is a buffer, such as the bytes of a pickle.
    return not getattr(base, "is_exported", True) and bool(base.size)


def copy_of(array: Array) -> Array:
    """Return the same elements in new memory, on the same device."""
    return memory.copy_of(array, array.dtype) if isinstance(array, np.ndarray) else array.copy()


class Backend(abc.ABC):
    """A place where arrays live and kernels run."""

    is_host: bool
    fusion = Fusion()
    can_stop = False  # Whether a launcher may launch STOP. Its `run` then tells whether it has stopped.

    probe: Any = None  # The debugging tool that takes part in what runs here; see `probed`.

    @property
    def plain(self) -> "Backend":
        """The same device without a probe."""
        return vars(self).get("_plain", self)

    def probed(self, probe: Any) -> "Backend":
        """Return the same device with this probe, or with none. It is the same object while the probe lives."""
        if probe is None:
            return self.plain
        if self.plain not in probe.backends:
            backend = probe.backends[self.plain] = copy.copy(self.plain)
            vars(backend).update(probe=probe, _plain=self.plain)
        return probe.backends[self.plain]

    @property
    def capacity(self) -> int:
        """A size in bytes beyond which no allocation can succeed."""
        return sys.maxsize // 2

    @abc.abstractmethod
    def place(self, array: Array) -> Array:
        """Return an array where this back end's kernels can read it: itself, or a copy."""

    @abc.abstractmethod
    def allocator(self, shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], Array]:
        """Return a function that makes an uninitialized array."""

    @abc.abstractmethod
    def launcher(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Any:
        """Compile launches into an object whose `run(inputs, outputs)` runs them."""

    def binder(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Callable[[Sequence[int]], Any]:
        """Return a function that makes the launcher for launches with sizes, given the values of their variables."""
        return lambda values: self.launcher(bound(launches, values), array_count, bound(arena_bytes, values))

    @abc.abstractmethod
    def describe(self, kernel: Kernel | Routine, buffer_names: Sequence[str]) -> str:
        """Return a kernel as text for a person."""

    @abc.abstractmethod
    def unstack(self, array: Array) -> list[Array]:
        """Return the slices along the first axis, which may share the array's memory."""

    @abc.abstractmethod
    def stack(self, slices: Sequence[Array], shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """Return a new array of this type that has these slices along its first axis."""

    def can_attend(self, dtype: np.dtype, width: int) -> bool:
        """Tell whether attention on heads of this width is worth running in blocks."""
        return dtype in (np.float32, np.float64)

    def can_walk(self, shape: tuple[int, ...], dtype: np.dtype) -> bool:
        """Tell whether a launcher that repeats can step through slices of this type where they lie."""
        return True

    def panel_of(self, dtype: np.dtype) -> int:
        """Return how many columns of a matrix its products like side by side, or 0 if packing gains nothing."""
        return 0

    def allow_tf32(self, allowed: Tf32) -> None:  # noqa: B027
        """Let products use TF32 from now on, if the device has it."""

    @property
    def tf32(self) -> Tf32:
        """Which products use TF32."""
        return Tf32()

    def import_array(self, owner: object) -> Array:
        """Return an array that has `__cuda_array_interface__`."""
        raise RuntimeError("an array in GPU memory needs device_target='GPU'")

    def export_array(self, array: Array) -> Any:
        """Return the array as one that has `__cuda_array_interface__`."""
        raise AttributeError("__cuda_array_interface__ needs device_target='GPU'")

    @abc.abstractmethod
    def synchronize(self) -> None:
        """Wait for all queued work."""
