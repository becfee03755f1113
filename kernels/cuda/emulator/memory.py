"""Global and shared memory that check every access."""

import bisect

import numpy as np

_ALIGNMENT = 256
_NOBODY, _SEVERAL = -1, -2


class EmulationError(RuntimeError):
    """A kernel or a call did what would be undefined on a real card."""


class Heap:
    """A card's memory. Addresses are real ones in this process, and fresh memory reads as NaN."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._starts: list[int] = []
        self._blocks: dict[int, np.ndarray] = {}
        self.in_use: dict[int, int] = {}  # How many of an allocation's bytes kernels may touch, if not all.

    @property
    def used(self) -> int:
        """The bytes in all allocations."""
        return sum(map(len, self._blocks.values()))

    def allocate(self, size: int) -> int:
        """Return the address of a new allocation."""
        raw = np.full(size + _ALIGNMENT, 0xFF, np.uint8)
        block = raw[-raw.ctypes.data % _ALIGNMENT :][:size]
        self._blocks[block.ctypes.data] = block
        bisect.insort(self._starts, block.ctypes.data)
        return int(block.ctypes.data)

    def __contains__(self, start: int) -> bool:
        return start in self._blocks

    def free(self, address: int) -> None:
        """End an allocation."""
        del self._blocks[address]
        self.in_use.pop(address, None)
        self._starts.remove(address)

    def bytes_from(self, address: int, least: int = 0) -> np.ndarray:
        """Return the memory from an address to the end of its allocation, which must be `least` bytes or more."""
        place = bisect.bisect(self._starts, address) - 1
        rest = (
            self._blocks[self._starts[place]][address - self._starts[place] :] if place >= 0 else np.empty(0, np.uint8)
        )
        if len(rest) < max(least, 1):
            raise EmulationError(f"{least} bytes at {address:#x} lie outside device memory")
        return rest

    def elements_from(self, address: int, dtype: np.dtype) -> np.ndarray:
        """Return the elements from an address to the end of what its allocation has in use."""
        if address % dtype.itemsize:
            raise EmulationError(f"{address:#x} is not aligned for {dtype}")
        rest, start = self.bytes_from(address), self._starts[bisect.bisect(self._starts, address) - 1]
        if start in self.in_use:
            rest = rest[: max(0, start + self.in_use[start] - address)]
        return rest[: len(rest) - len(rest) % dtype.itemsize].view(dtype)

    def pointer(self, address: int, dtype: np.dtype) -> "Pointer":
        """Return those elements as a kernel sees them."""
        return Pointer(self.elements_from(address, dtype))


def _check_bounds(indices: np.ndarray, size: int, what: str) -> None:
    if len(indices) and not 0 <= indices.min() <= indices.max() < size:
        worst = indices.min() if indices.min() < 0 else indices.max()
        raise EmulationError(f"index {worst} is out of bounds for {size} elements of {what} memory")


class Pointer:
    """Elements in global memory. Each method takes the numbers of the active threads, and an index for each."""

    def __init__(self, elements: np.ndarray) -> None:
        self.elements, self.dtype = elements, elements.dtype

    def read(self, threads: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Load."""
        _check_bounds(indices, len(self.elements), "global")
        return self.elements[indices]

    def write(self, threads: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
        """Store."""
        _check_bounds(indices, len(self.elements), "global")
        self.elements[indices] = values

    def check_pack(self, indices: np.ndarray, width: int) -> None:
        """Check that packs start at multiples of their size, as vector instructions demand."""
        if self.elements.ctypes.data % (width * self.dtype.itemsize) or (indices % width).any():
            raise EmulationError(f"a pack of {width} {self.dtype} elements is not aligned")


class SharedArray:
    """An array in each block's shared memory.

    Threads here run in step, which would hide a missing barrier. So each cell notes who has touched
    it since the last barrier, and an access that races with that one is an error.
    """

    def __init__(self, blocks: int, block_threads: int, size: int, dtype: np.dtype) -> None:
        self.dtype, self._size, self._block_threads = dtype, size, block_threads
        self._cells = np.zeros(blocks * size, dtype)
        self._is_written = np.zeros(blocks * size, bool)
        self._writers, self._readers = np.full((2, blocks * size), _NOBODY)

    def _touch(self, threads: np.ndarray, indices: np.ndarray, *records: np.ndarray) -> np.ndarray:
        _check_bounds(indices, self._size, "shared")
        cells = threads // self._block_threads * self._size + indices
        if any(((record[cells] != _NOBODY) & (record[cells] != threads)).any() for record in records):
            raise EmulationError("two threads race on shared memory: a barrier is missing")
        return cells

    def read(self, threads: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Load."""
        cells = self._touch(threads, indices, self._writers)
        if not self._is_written[cells].all():
            raise EmulationError("shared memory is read before it is written")
        earlier = self._readers[cells]
        self._readers[cells] = threads
        self._readers[cells[(self._readers[cells] != threads) | ((earlier != _NOBODY) & (earlier != threads))]] = (
            _SEVERAL
        )
        return self._cells[cells]

    def write(self, threads: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
        """Store."""
        cells = self._touch(threads, indices, self._writers, self._readers)
        self._cells[cells], self._writers[cells], self._is_written[cells] = values, threads, True
        self._touch(threads, indices, self._writers)

    def check_pack(self, indices: np.ndarray, width: int) -> None:
        """Check that packs start at multiples of their size."""
        if (indices % width).any():
            raise EmulationError(f"a pack of {width} {self.dtype} elements is not aligned in shared memory")

    def pass_barrier(self, blocks: np.ndarray) -> None:
        """Forget the accesses of the blocks for which `blocks` is true."""
        for record in (self._writers, self._readers):
            record.reshape(len(blocks), -1)[blocks] = _NOBODY
