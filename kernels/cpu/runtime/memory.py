"""Host memory: a pool for large results, and each thread's workspace."""

import atexit
import contextlib
import ctypes
import functools
import math
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

ALIGNMENT = 64
_POOLED_BYTES = 1 << 16  # Below this the system allocator reuses memory well, and is quicker.
_POOL_LIMIT_BYTES = 1 << 30
_POOL_LIMIT_BLOCKS = 256
_SPARE_BYTES = 1 << 23
_MOST_OVERSIZE = 3  # Of a block over its array, while all arrays together leave little unused.
_MOST_UNUSED_BYTES = 1 << 24

# Blocks are returned by the garbage collector, at any moment and on any thread. So the pool takes no
# lock: a block belongs to whoever pops it.
_free_blocks: dict[int, tuple[memoryview, int]] = {}  # Each with what `_fresh_bytes` was when it was freed.
_leases: dict[int, tuple[weakref.ref[np.ndarray], memoryview, int]] = {}  # Each with the bytes that go unused.
_returned: deque[weakref.ref[np.ndarray]] = deque()
_leased_bytes = _most_leased_bytes = _unused_bytes = 0
_free_bytes = 0  # Threads may miscount it, so it only tells when to count properly.
_fresh_bytes = 0  # All that the pool has ever taken from the system.
atexit.register(_leases.clear)  # Or arrays that die with the interpreter would call into a dismantled module.


def align(size: int) -> int:
    """Round a size in bytes up to a whole cache line."""
    return -(-size // ALIGNMENT) * ALIGNMENT


@functools.cache
def capacity() -> int:
    """Return the bytes of memory and swap that the system, or the container, has."""
    totals, limit = {}, sys.maxsize // 2
    with contextlib.suppress(OSError, ValueError):
        totals = {name: 1024 * int(size) for name, size, *_ in map(str.split, _lines_of("/proc/meminfo"))}
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError, IndexError):
            limit = min(limit, int(_lines_of(path)[0]))
    return min(limit, totals.get("MemTotal:", limit)) + totals.get("SwapTotal:", 0)


def _lines_of(path: str) -> list[str]:
    return Path(path).read_text().splitlines()


def address_of(array: np.ndarray) -> int:
    """Return where a writable array starts. NumPy's own ways to tell take ten times as long."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))


def _aligned_bytes(size: int) -> np.ndarray:
    if size > capacity():  # The system might promise it, and kill the process when it is used.
        raise MemoryError(f"{size:,} bytes are needed, and there are {capacity():,}")
    raw = np.empty(size + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size]


def _release(lease: weakref.ref[np.ndarray]) -> None:
    global _leased_bytes, _free_bytes, _unused_bytes
    _, block, unused = _leases.pop(id(lease))
    _unused_bytes -= unused
    _leased_bytes -= len(block)
    _free_blocks[id(block)] = block, _fresh_bytes
    _free_bytes += len(block)
    if _free_bytes > _POOL_LIMIT_BYTES or len(_free_blocks) > _POOL_LIMIT_BLOCKS:
        blocks = _free_blocks.copy()
        _free_bytes = sum(len(block) for block, _ in blocks.values())
        for key, (oldest, _) in blocks.items():
            if _free_bytes <= _POOL_LIMIT_BYTES and len(_free_blocks) <= _POOL_LIMIT_BLOCKS:
                break
            _free_blocks.pop(key, None)
            _free_bytes -= len(oldest)


def _take(size: int) -> memoryview:
    global _fresh_bytes, _free_bytes
    try:
        while _returned:
            _release(_returned.popleft())
    except IndexError:  # Another thread has taken the last.
        pass
    # The block freed last is the likeliest to be in cache. One that is far too large still saves the page faults.
    blocks = _free_blocks.copy()
    for most in (size + size // 4, min(size * _MOST_OVERSIZE, size + _MOST_UNUSED_BYTES - _unused_bytes)):
        for key, (block, _) in reversed(blocks.items()):
            if size <= len(block) <= most and _free_blocks.pop(key, None) is not None:
                _free_bytes -= len(block)
                return block
    # A block is of no more use once the program has needed as much new memory as it has ever held. That is how the
    # blocks of a growing tensor go, while a loop that repeats its sizes soon needs nothing new.
    _fresh_bytes += size
    for key, (block, since) in blocks.items():
        if _fresh_bytes - since <= _most_leased_bytes + _SPARE_BYTES:
            break
        _free_blocks.pop(key, None)
        _free_bytes -= len(block)
    return _aligned_bytes(_with_room_to_grow(size)).view(_Pooled).data


def _with_room_to_grow(size: int) -> int:
    """Round a size up by at most an eighth. Pages that are never touched cost nothing."""
    step = 1 << max(size.bit_length() - 4, 0)
    return size if size > capacity() // 2 else -(-size // step) * step


def _lease(shape: tuple[int, ...], dtype: np.dtype, count: int) -> np.ndarray:
    global _leased_bytes, _most_leased_bytes, _unused_bytes
    try:
        block = _take(count * dtype.itemsize)
    except MemoryError as error:
        raise MemoryError(f"no room for a {dtype} tensor of shape {shape}: {error}") from None
    # NumPy makes `lease` the base of every view, so it dies only when nobody can reach the memory.
    lease = np.frombuffer(block, dtype, count)
    # A Ctrl-C is lost in a callback that is written in Python. So blocks wait for the next allocation, up to a bound.
    _leased_bytes += len(block)
    _most_leased_bytes = max(_most_leased_bytes, _leased_bytes)
    reference = weakref.ref(lease, _returned.append if _leased_bytes <= _POOL_LIMIT_BYTES else _release)
    _leases[id(reference)] = reference, block, (unused := len(block) - lease.nbytes)
    _unused_bytes += unused
    return lease.reshape(shape)


class _Pooled(np.ndarray):
    """Marks the pool's blocks."""


def is_own(base: np.ndarray) -> bool:
    """Tell whether an array owns its memory, or has it from the pool."""
    return base.base is None or type(getattr(base.base, "obj", None)) is _Pooled


def allocator(shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], np.ndarray]:
    """Return a function that makes an uninitialized array.

    Large arrays come from a pool, because page faults on fresh memory cost more than most kernels.
    """
    if (count := math.prod(shape)) * dtype.itemsize < _POOLED_BYTES:
        return functools.partial(np.empty, shape, dtype)
    return functools.partial(_lease, shape, dtype, count)


def copy_of(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return a copy that kernels can read: C order, native byte order, and aligned if it is large."""
    copy = allocator(array.shape, dtype)()
    np.copyto(copy, array, casting="unsafe")
    return copy


class _Workspace(threading.local):
    """Each thread's memory for intermediates. All launchers share it, and it dies with the one that needed most."""

    def __init__(self) -> None:
        self.find: Callable[[], np.ndarray | None] = lambda: None
        self._kept: weakref.WeakKeyDictionary[object, np.ndarray] = weakref.WeakKeyDictionary()

    def replace(self, size: int, launcher: object) -> np.ndarray:
        """Return a new workspace of at least `size` bytes."""
        self._kept.clear()
        array = self._kept[launcher] = _aligned_bytes(_with_room_to_grow(size))
        self.find = weakref.ref(array)
        return array


workspaces = _Workspace()
