"""One card: its context, the stream on which all our work runs in order, and its memory."""

import contextlib
import ctypes
import functools
import gc
import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...backend import Tf32
from ...interrupts import Hold
from ..codegen import toolchain
from ..codegen.gemm import Gemm, Matrix
from ..codegen.toolchain import Capability, Cubin
from ..codegen.writer import Grid
from . import bindings as lib
from .bindings import CudaError, Library
from .staging import Staging

_LEAST_DRIVER = 13_000
_LEAST_CAPABILITY = (7, 5)  # The oldest that CUDA 13 compiles for.
_CUBLAS_WORKSPACE_BYTES = 32 << 20  # NVIDIA's advice for its largest cards.
_WAYS_ON = "Or use device_target='CPU', or set TENSORGRAPH_EMULATE_GPU=1 to run the GPU's kernels in an emulator."


class Platform(NamedTuple):
    """NVIDIA's software, or the emulator in its place."""

    driver: Library
    load_cublas: Callable[[], Library]
    cubin_for: Callable[[str, Capability], Cubin]
    size_classes: int = 8  # Blocks are rounded up to one of this many sizes per doubling.
    note_use: Callable[[int, int], None] | None = None  # Is told a block's address, and the bytes that were asked for.


class Block:
    """Device memory. It goes back to its pool when nothing refers to it."""

    __slots__ = ("__weakref__", "address", "is_exported", "pool", "size")

    def __init__(self, address: int, size: int, pool: deque[int] | None = None) -> None:
        self.pool = pool
        self.address = address
        self.size = size  # 0 for another library's memory.
        self.is_exported = False

    def __del__(self) -> None:
        if self.pool is not None:
            self.pool.append(self.address)


class _Context(NamedTuple):
    """Makes a card's context this thread's for a block, and keeps other threads off the stream."""

    driver: Library
    handle: int
    lock: Any
    popped: Any = ctypes.pointer(lib.handle())

    def __enter__(self) -> None:
        self.lock.acquire()
        try:
            self.driver.call("cuCtxPushCurrent_v2", self.handle)
        except BaseException:
            self.lock.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            self.driver.call("cuCtxPopCurrent_v2", self.popped)
        finally:
            self.lock.release()


class Device:
    """A card. Methods that take the `current` context say so; the others need the caller to hold it."""

    def __init__(self, platform: Platform, number: int) -> None:
        self.number, self._platform, self.driver = number, platform, platform.driver
        card = self.driver.get("cuDeviceGet", number)
        self.capability = (
            self.driver.get("cuDeviceGetAttribute", lib.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card),
            self.driver.get("cuDeviceGetAttribute", lib.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card),
        )
        if self.capability < _LEAST_CAPABILITY:
            raise _unusable(f"card {number} has compute capability {self.capability}; use one with 7.5 or more")
        self._context = self.driver.get("cuDevicePrimaryCtxRetain", card)
        self.lock = threading.RLock()
        self.current = _Context(self.driver, self._context, self.lock)
        self._free: defaultdict[int, deque[int]] = defaultdict(deque)
        self._exported: defaultdict[int, deque[int]] = defaultdict(deque)  # Free, but other streams may read them.
        self.tf32 = Tf32()
        self._functions: dict[str, int] = {}
        self._workspace = Block(0, 0)
        # The garbage collector may run during a capture, so it only leaves notes here and calls no driver.
        self.retired_graphs: deque[int] = deque()
        self.retired_owners: deque[object] = deque()
        with self.current:
            self.stream = self.driver.get("cuStreamCreate", lib.CU_STREAM_NON_BLOCKING)
        self.upload = Staging(self.driver, self.stream).upload

    def synchronize(self) -> None:
        """Wait for all our work. Takes the context."""
        with self.current:
            owners = len(self.retired_owners)
            self.driver.call("cuStreamSynchronize", self.stream)
            for _ in range(owners):
                self.retired_owners.popleft()

    def clean_up(self) -> None:
        """Destroy dead plans' graphs, and let go of other libraries' arrays once unread. Takes the context."""
        while self.retired_graphs:
            with self.current:
                self.driver.call("cuGraphExecDestroy", self.retired_graphs.popleft())
        if self.retired_owners:
            self.synchronize()

    def allocate(self, size: int) -> Block:
        """Return memory, from the pool if it can. Takes the context.

        A freed block can be reused at once, since the stream runs its last reader before its next writer.
        """
        if not size:
            return Block(0, 0)
        rounded = self._size_class(size)
        with self.lock:
            free = self._free[rounded]
            if not free and self._exported[rounded]:
                self._reclaim_exported()
            block = Block(free.pop() if free else self._fresh(rounded), rounded, free)
            if self._platform.note_use:
                self._platform.note_use(block.address, size)
        return block

    def _size_class(self, size: int) -> int:
        unit = max(512, (1 << size.bit_length() - 1) // self._platform.size_classes)
        return -(-size // unit) * unit

    def export(self, block: Block) -> None:
        """Note that another library may use a block, and wait for our work on it. Takes the context.

        PyTorch ignores our stream, and lets go of an array while its kernels still read it. So the block is never
        overwritten in place, and is reused only after a wait for every stream.
        """
        with self.lock:
            if block.size:
                block.pool = self._exported[block.size]
            block.is_exported = True
        self.synchronize()

    def _reclaim_exported(self) -> None:
        counts = [(size, len(addresses)) for size, addresses in self._exported.items()]
        with self.current:
            self.driver.call("cuCtxSynchronize_v2", self._context)
        for size, count in counts:  # Not those that were freed during the wait.
            self._free[size].extend(self._exported[size].popleft() for _ in range(count))

    def _fresh(self, size: int) -> int:
        try:
            with self.current:
                return self._making_room(self.driver, "cuMemAlloc_v2", size)
        except MemoryError:
            raise MemoryError(f"GPU {self.number} is out of memory: {size:,} more bytes do not fit") from None

    def _making_room(self, library: Library, name: str, *arguments: object) -> int:
        """Call a function that needs device memory. If there is none, give back all that is idle and try again."""
        with contextlib.suppress(MemoryError):
            return library.get(name, *arguments)
        gc.collect()
        self._workspace = Block(0, 0)
        self.synchronize()
        self._reclaim_exported()
        for free in self._free.values():
            while free:
                self.driver.call("cuMemFree_v2", free.pop())
        return library.get(name, *arguments)

    def workspace(self, size: int) -> Block:
        """Return the memory for intermediates, which all plans share since they run one after another."""
        if self._workspace.size < size:
            self._workspace = Block(0, 0)
            self._workspace = self.allocate(self._size_class(size))
        return self._workspace

    def function(self, source: str) -> int:
        """Return the kernel that a source defines, compiled and loaded. Takes the context."""
        with self.current:
            if source not in self._functions:
                cubin = self._platform.cubin_for(source, self.capability)
                no_options = (None, None, 0) * 2
                library = self._making_room(self.driver, "cuLibraryLoadData", cubin.code, *no_options)
                kernel = self.driver.get("cuLibraryGetKernel", library, cubin.entry.encode())
                self._making_room(self.driver, "cuKernelGetFunction", kernel)  # Or its first launch would load it.
                self._functions[source] = kernel
            return self._functions[source]

    def launch(self, function: int, grid: Grid, parameters: int) -> None:
        """Queue a kernel. `parameters` is the address of a list of its arguments' addresses.

        It needs only the `lock`, since a library's kernel runs in the context of its stream.
        """
        blocks, chunks, threads = grid
        self.driver.call("cuLaunchKernel", function, blocks, chunks, 1, threads, 1, 1, 0, self.stream, parameters, None)

    @functools.cached_property
    def _cublas(self) -> tuple[Library, int, Block]:
        cublas, workspace = self._platform.load_cublas(), self.allocate(_CUBLAS_WORKSPACE_BYTES)
        handle = self._making_room(cublas, "cublasCreate_v2")
        cublas.call("cublasSetStream_v2", handle, self.stream)
        # Setting the stream resets the workspace. With its own, cuBLAS allocates nothing during a capture.
        cublas.call("cublasSetWorkspace_v2", handle, workspace.address, workspace.size)
        cublas.call("cublasSetMathMode", handle, lib.CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
        return cublas, handle, workspace

    def multiply(self, gemm: Gemm, addresses: list[int]) -> None:
        """Queue a product, given the addresses of its left, right and result buffers."""
        cublas, handle, _ = self._cublas
        is_double = gemm.dtype == np.float64
        compute_type = lib.CUBLAS_COMPUTE_64F if is_double else lib.CUBLAS_COMPUTE_32F
        if gemm.dtype == np.float32 and (self.tf32.convolution if gemm.is_convolution else self.tf32.matmul):
            compute_type = lib.CUBLAS_COMPUTE_32F_FAST_TF32
        one, zero = (ctypes.pointer((ctypes.c_double if is_double else ctypes.c_float)(number)) for number in (1, 0))

        def described(matrix: Matrix, address: int) -> tuple[int, ...]:
            start = address + matrix.offset * gemm.dtype.itemsize
            return start, lib.ELEMENT_TYPES[gemm.dtype.name], matrix.leading, matrix.batch_stride

        left, right, result = map(described, (gemm.left, gemm.right, gemm.result), addresses)
        cublas.call(
            "cublasGemmStridedBatchedEx",
            *(handle, int(gemm.left.is_transposed), int(gemm.right.is_transposed), gemm.rows, gemm.columns, gemm.depth),
            *(one, *left, *right, zero, *result),
            *(gemm.batches, compute_type, lib.CUBLAS_GEMM_DEFAULT),
        )

    def capture(self, steps: Sequence[Callable[[], None]]) -> int:
        """Return a graph that does, each time it is launched, what some functions queue."""
        with Hold():  # A stream that is left capturing refuses all further work.
            try:
                self.driver.call("cuStreamBeginCapture_v2", self.stream, lib.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
                for step in steps:
                    step()
                graph = self.driver.get("cuStreamEndCapture", self.stream)
            except BaseException:
                with contextlib.suppress(CudaError):  # The first error is the one to report.
                    self.driver.call("cuGraphDestroy", self.driver.get("cuStreamEndCapture", self.stream))
                raise
            try:
                return self.driver.get("cuGraphInstantiateWithFlags", graph, 0)
            finally:
                self.driver.call("cuGraphDestroy", graph)


def _unusable(reason: str) -> RuntimeError:
    return RuntimeError(f"device_target='GPU' cannot be used: {reason}. {_WAYS_ON}")


def is_emulating() -> bool:
    """Tell whether the environment asks for the emulator."""
    return any(
        os.environ.get(name, "0") not in ("", "0") for name in ("TENSORGRAPH_EMULATE_GPU", "NUMBA_ENABLE_CUDASIM")
    )


def _real_platform() -> Platform:
    missing = []
    if not lib.has_extra():
        missing.append("the extra 'cuda' is not installed; run pip install '.[cuda]' in tensorgraph's folder")
    try:
        driver = lib.load_driver()
        if (version := driver.get("cuDriverGetVersion")) < _LEAST_DRIVER:
            missing.append(f"the NVIDIA driver supports only CUDA {version // 1000}; install release 580 or later")
    except (OSError, AttributeError, CudaError):
        missing.append("no usable NVIDIA driver was found; install release 580 or later")
    if missing:
        raise _unusable("; and ".join(missing))
    return Platform(driver, lib.load_cublas, toolchain.cubin_for)


@functools.cache
def open_device(number: int, is_emulated: bool) -> Device:
    """Return a card, or raise a RuntimeError that says what is missing."""
    if is_emulated:
        from ..emulator.driver import emulated_platform

        platform = emulated_platform()
    else:
        platform = _real_platform()
    try:
        platform.driver.call("cuInit", 0)
        count = platform.driver.get("cuDeviceGetCount")
    except CudaError as error:
        if error.code != lib.CUDA_ERROR_NO_DEVICE:
            raise _unusable(f"the NVIDIA driver did not start ({error})") from error
        count = 0
    if number >= count:
        found = f"there is no card {number} among {count}" if count else "the driver finds no card"
        raise _unusable(f"{found}; check device_id and CUDA_VISIBLE_DEVICES")
    return Device(platform, number)
