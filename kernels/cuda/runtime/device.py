"""One card: its context, the stream on which all our work runs in order, and its memory."""

import contextlib
import ctypes
import functools
import gc
import os
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from . import libraries as lib
from . import toolchain
from .gemm import Gemm, Matrix
from .libraries import CudaError, Library
from .schedule import BLOCK
from .toolchain import Capability, Cubin

_LEAST_DRIVER = 13_000
_LEAST_CAPABILITY = (7, 5)  # The oldest that CUDA 13 compiles for.
_CUBLAS_WORKSPACE_BYTES = 32 << 20  # NVIDIA's advice for its largest cards.
_ELEMENT_TYPES = {2: lib.CUDA_R_16F, 4: lib.CUDA_R_32F, 8: lib.CUDA_R_64F}
_WAYS_ON = "Or use device_target='CPU', or set TENSORGRAPH_EMULATE_GPU=1 to run the GPU's kernels in an emulator."


class Platform(NamedTuple):
    """NVIDIA's software, or the emulator in its place."""

    driver: Library
    load_cublas: Callable[[], Library]
    cubin_for: Callable[[str, Capability], Cubin]
    size_classes: int  # Blocks are rounded up to one of this many sizes per doubling; 0 keeps them exact.


class Block:
    """Device memory. It goes back to its pool when nothing refers to it."""

    __slots__ = ("__weakref__", "address", "size")

    def __init__(self, address: int, size: int) -> None:
        self.address = address
        self.size = size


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
        self._lock = threading.RLock()
        self._free: defaultdict[int, deque[int]] = defaultdict(deque)
        self._functions: dict[str, int] = {}
        self._workspace = Block(0, 0)
        # The garbage collector may run during a capture, so it only leaves notes here and calls no driver.
        self.retired_graphs: deque[int] = deque()
        self.retired_owners: deque[object] = deque()
        with self.current():
            self.stream = self.driver.get("cuStreamCreate", lib.CU_STREAM_NON_BLOCKING)

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Make the card's context this thread's, and keep other threads off the stream."""
        with self._lock:
            self.driver.call("cuCtxPushCurrent_v2", self._context)
            try:
                yield
            finally:
                self.driver.get("cuCtxPopCurrent_v2")

    def synchronize(self) -> None:
        """Wait for all our work. Takes the context."""
        with self.current():
            owners = len(self.retired_owners)
            self.driver.call("cuStreamSynchronize", self.stream)
            for _ in range(owners):
                self.retired_owners.popleft()

    def clean_up(self) -> None:
        """Destroy dead plans' graphs, and let go of other libraries' arrays once no kernel reads them."""
        while self.retired_graphs:
            self.driver.call("cuGraphExecDestroy", self.retired_graphs.popleft())
        if self.retired_owners:
            self.synchronize()

    def allocate(self, size: int) -> Block:
        """Return memory, from the pool if it can. Takes the context.

        A freed block can be reused at once, since the stream runs its last reader before its next writer.
        """
        if not size:
            return Block(0, 0)
        if classes := self._platform.size_classes:
            unit = max(512, (1 << size.bit_length() - 1) // classes)
            size = -(-size // unit) * unit
        with self._lock:
            free = self._free[size]
            block = Block(free.pop() if free else self._fresh(size), size)
        weakref.finalize(block, free.append, block.address).atexit = False
        return block

    def _fresh(self, size: int) -> int:
        try:
            with self.current():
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
        for free in self._free.values():
            while free:
                self.driver.call("cuMemFree_v2", free.pop())
        return library.get(name, *arguments)

    def workspace(self, size: int) -> Block:
        """Return the memory for intermediates, which all plans share since they run one after another."""
        if self._workspace.size < size:
            self._workspace = Block(0, 0)
            self._workspace = self.allocate(size)
        return self._workspace

    def function(self, source: str) -> int:
        """Return the kernel that a source defines, compiled and loaded. Takes the context."""
        with self.current():
            if source not in self._functions:
                cubin = self._platform.cubin_for(source, self.capability)
                module = self._making_room(self.driver, "cuModuleLoadData", cubin.code)
                self._functions[source] = self.driver.get("cuModuleGetFunction", module, cubin.entry.encode())
            return self._functions[source]

    def launch(self, function: int, grid: tuple[int, int], parameters: int) -> None:
        """Queue a kernel. `parameters` is the address of a list of its arguments' addresses."""
        self.driver.call("cuLaunchKernel", function, *grid, 1, BLOCK, 1, 1, 0, self.stream, parameters, None)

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
        """Queue a product, given the addresses of its left, right and result buffers. float32 is not cut to TF32."""
        cublas, handle, _ = self._cublas
        is_double = gemm.dtype == np.float64
        one, zero = (ctypes.pointer((ctypes.c_double if is_double else ctypes.c_float)(number)) for number in (1, 0))

        def described(matrix: Matrix, address: int) -> tuple[int, ...]:
            size = gemm.dtype.itemsize
            return address + matrix.offset * size, _ELEMENT_TYPES[size], matrix.leading, matrix.batch_stride

        left, right, result = map(described, (gemm.left, gemm.right, gemm.result), addresses)
        cublas.call(
            "cublasGemmStridedBatchedEx",
            *(handle, int(gemm.left.is_transposed), int(gemm.right.is_transposed), gemm.rows, gemm.columns, gemm.depth),
            *(one, *left, *right, zero, *result),
            *(gemm.batches, lib.CUBLAS_COMPUTE_64F if is_double else lib.CUBLAS_COMPUTE_32F, lib.CUBLAS_GEMM_DEFAULT),
        )

    def capture(self, queue_work: Callable[[], None]) -> int:
        """Return a graph that does, each time it is launched, what a function queues."""
        self.driver.call("cuStreamBeginCapture_v2", self.stream, lib.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        try:
            queue_work()
        except BaseException:
            with contextlib.suppress(CudaError):  # The first error is the one to report.
                self.driver.call("cuGraphDestroy", self.driver.get("cuStreamEndCapture", self.stream))
            raise
        graph = self.driver.get("cuStreamEndCapture", self.stream)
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
    return Platform(driver, lib.load_cublas, toolchain.cubin_for, size_classes=8)


@functools.cache
def open_device(number: int, is_emulated: bool) -> Device:
    """Return a card, or raise a RuntimeError that says what is missing."""
    if is_emulated:
        from .emulator.driver import emulated_platform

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
