"""Stand-ins for the functions of the driver and of cuBLAS, under their own names and behind their C prototypes.

Work waits in the stream until the host synchronizes or the queue is long, so a missing wait shows.
"""

# ruff: noqa: N802, N815

import ctypes
import functools
import itertools
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ...counters import counters
from ...language.dtypes import named
from ..codegen.toolchain import Capability, Cubin
from ..codegen.writer import Grid
from ..runtime import bindings as lib
from ..runtime.device import Platform
from .builtins import TYPES
from .memory import EmulationError, Heap
from .threads import Module

CARDS = 2
_CAPACITY = 8 << 30
_LONGEST_QUEUE = 64
_DTYPE_NAMES = {number: name for name, number in lib.ELEMENT_TYPES.items()}
_SCALARS = {
    lib.CUBLAS_COMPUTE_32F: ctypes.c_float,
    lib.CUBLAS_COMPUTE_32F_FAST_TF32: ctypes.c_float,
    lib.CUBLAS_COMPUTE_64F: ctypes.c_double,
}
_WITHOUT_CONTEXT = ("cuInit", "cuDriver", "cuDevice", "cuCtx", "cuGetError", "cuLaunchKernel")
_WHILE_CAPTURING = ("cuStreamEndCapture", "cublasGemm")

Work = Callable[[], None]


class Card:
    """One card's memory, and the work on its stream."""

    def __init__(self) -> None:
        self.heap = Heap(_CAPACITY)
        self.queue: list[Work] = []
        self.captured: list[Work] | None = None
        self.foreign: list[Work] = []  # What other libraries' streams have yet to do. Tests put it here.

    def submit(self, work: Work) -> None:
        """Queue some work, or add it to the graph that is being captured."""
        (self.queue if self.captured is None else self.captured).append(work)
        if len(self.queue) > _LONGEST_QUEUE:
            self.drain()

    def drain(self) -> None:
        """Do the queued work."""
        queue, self.queue = self.queue, []
        for work in queue:
            work()


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.stack: list[Card] = []


def _put(pointer: Any, value: int) -> None:
    pointer.contents.value = value


def _as_tf32(x: np.ndarray) -> np.ndarray:
    """Round to 11 significant bits."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 2**11), exponent - 11)


class Machine:
    """The emulated cards. `calls` counts the calls of each function."""

    def __init__(self) -> None:
        self.cards = [Card() for _ in range(CARDS)]
        self.calls: Counter[str] = Counter()
        self._contexts = _Contexts()
        self._objects: dict[int, Any] = {}
        self._pinned: list[np.ndarray] = []
        self._handles = itertools.count(1000)

    def find(self, name: str, types: tuple[Any, ...]) -> Callable[..., int]:
        """Return a function that takes what ctypes would, and is refused wherever the real one would be."""
        method = getattr(self, "_" + name.removesuffix("_v2"))

        def function(*arguments: Any) -> int:
            for kind, argument in zip(types, arguments, strict=True):
                kind.from_param(argument)
            self.calls[name] += 1
            if not name.startswith(_WITHOUT_CONTEXT):
                if not self._contexts.stack:
                    raise EmulationError(f"{name} needs a current context")
                if self._card.captured is not None and not name.startswith(_WHILE_CAPTURING):
                    raise EmulationError(f"{name} is called during a capture")
            return method(*arguments) or 0

        return function

    @property
    def _card(self) -> Card:
        return self._contexts.stack[-1]

    def _create(self, pointer: Any, thing: Any) -> None:
        self._objects[handle := next(self._handles)] = thing
        _put(pointer, handle)

    def _owner(self, handle: int) -> Card:
        if self._objects[handle] is not self._card:
            raise EmulationError("a stream of another context is used")
        return self._card

    def _cuInit(self, flags: int) -> None:
        pass

    def _cuGetErrorName(self, code: int, name: Any) -> int:
        return 1  # The failures that are reported by code here need no name.

    def _cuDriverGetVersion(self, version: Any) -> None:
        _put(version, 13_000)

    def _cuDeviceGetCount(self, count: Any) -> None:
        _put(count, CARDS)

    def _cuDeviceGet(self, card: Any, number: int) -> None:
        _put(card, number)

    def _cuDeviceGetAttribute(self, value: Any, attribute: int, card: int) -> None:
        _put(value, 9 if attribute == lib.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR else 0)

    def _cuDevicePrimaryCtxRetain(self, context: Any, card: int) -> None:
        self._create(context, self.cards[card])

    def _cuCtxPushCurrent(self, context: int) -> None:
        self._contexts.stack.append(self._objects[context])

    def _cuCtxPopCurrent(self, context: Any) -> None:
        self._contexts.stack.pop()

    def _cuCtxSynchronize(self, context: int) -> None:
        card = self._objects[context]
        card.drain()
        while card.foreign:
            card.foreign.pop(0)()

    def _cuEventCreate(self, event: Any, flags: int) -> None:
        self._create(event, threading.Event())
        self._objects[event.contents.value].set()

    def _cuEventRecord(self, event: int, stream: int) -> None:
        self._objects[event].clear()
        self._owner(stream).submit(self._objects[event].set)

    def _cuEventSynchronize(self, event: int) -> None:
        while not self._objects[event].is_set():
            self._card.queue.pop(0)()

    def _cuMemHostAlloc(self, address: Any, size: int, flags: int) -> None:
        self._pinned.append(np.empty(size, np.uint8))
        _put(address, self._pinned[-1].ctypes.data)

    def note_use(self, address: int, size: int) -> None:
        """From this point of the stream on, let kernels touch only so many of a block's bytes."""
        card = next(card for card in self.cards if address in card.heap)
        card.queue.append(functools.partial(card.heap.in_use.__setitem__, address, size))

    def _cuStreamCreate(self, stream: Any, flags: int) -> None:
        self._create(stream, self._card)

    def _cuStreamSynchronize(self, stream: int) -> None:
        if stream in self._objects:  # Other libraries' streams have no work here.
            self._owner(stream).drain()

    def _cuMemAlloc(self, address: Any, size: int) -> int:
        heap = self._card.heap
        if heap.used + size > heap.capacity:
            return lib.CUDA_ERROR_OUT_OF_MEMORY
        _put(address, heap.allocate(size))
        return 0

    def _cuMemFree(self, address: int) -> None:
        self._card.drain()
        self._card.heap.free(address)

    def _cuMemcpyHtoDAsync(self, target: int, source: int, size: int, stream: int) -> None:
        host = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(source))
        if not any(np.may_share_memory(host, pinned) for pinned in self._pinned):
            host = host.copy()  # The driver stages it, and may wait for the stream to do so.
            self._owner(stream).drain()
        self._owner(stream).submit(functools.partial(np.copyto, self._card.heap.bytes_from(target, size)[:size], host))

    def _cuMemcpyDtoHAsync(self, target: int, source: int, size: int, stream: int) -> None:
        host = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(target))
        self._owner(stream).submit(functools.partial(np.copyto, host, self._card.heap.bytes_from(source, size)[:size]))

    def _cuMemcpyDtoDAsync(self, target: int, source: int, size: int, stream: int) -> None:
        into, out_of = (self._card.heap.bytes_from(address, size)[:size] for address in (target, source))
        self._owner(stream).submit(functools.partial(np.copyto, into, out_of))

    def _cuPointerGetAttribute(self, value: Any, attribute: int, address: int) -> int:
        for number, card in enumerate(self.cards):
            try:
                card.heap.bytes_from(address)
            except EmulationError:
                continue
            _put(value, number)
            return 0
        return 1

    def _cuLibraryLoadData(self, library: Any, image: bytes, *options: Any) -> None:
        self._create(library, Module(image.decode()))

    def _cuLibraryGetKernel(self, kernel: Any, library: int, name: bytes) -> None:
        self._create(kernel, self._objects[library])

    def _cuKernelGetFunction(self, function: Any, kernel: int) -> None:
        self._create(function, None)  # It belongs to one context, and we never launch it.

    def _cuLaunchKernel(self, function: int, *arguments: Any) -> None:
        columns, rows, layers, threads, *flat, _, stream, parameters, _ = arguments
        if not (0 < columns < 2**31 and 0 < rows < 2**16 and 0 < threads <= 1024) or [layers, *flat] != [1, 1, 1]:
            raise EmulationError(f"a grid of {columns} x {rows} blocks of {threads} threads cannot be launched")
        module, card = self._objects[function], self._objects[stream]
        places = (ctypes.c_void_p * len(module.parameters)).from_address(parameters)
        sizes = [TYPES[kind].itemsize for _, kind in module.parameters]
        values = list(map(ctypes.string_at, places, sizes))
        card.submit(lambda: module.launch(card.heap.pointer, Grid(columns, rows, threads), values))

    def _cuStreamBeginCapture(self, stream: int, mode: int) -> None:
        self._owner(stream).captured = []

    def _cuStreamEndCapture(self, stream: int, graph: Any) -> int:
        if self._owner(stream).captured is None:
            return lib.CUDA_ERROR_ILLEGAL_STATE
        self._create(graph, self._card.captured)
        self._card.captured = None
        return 0

    def _cuGraphInstantiateWithFlags(self, executable: Any, graph: int, flags: int) -> None:
        self._create(executable, list(self._objects[graph]))

    def _cuGraphLaunch(self, executable: int, stream: int) -> None:
        for work in self._objects[executable]:
            self._owner(stream).submit(work)

    def _cuGraphDestroy(self, graph: int) -> None:
        del self._objects[graph]

    _cuGraphExecDestroy = _cuGraphDestroy

    def _cublasCreate(self, handle: Any) -> None:
        self._create(handle, {})

    def _cublasSetStream(self, handle: int, stream: int) -> None:
        self._objects[handle]["stream"] = stream

    def _cublasSetWorkspace(self, handle: int, address: int, size: int) -> None:
        self._card.heap.bytes_from(address, size)

    def _cublasSetMathMode(self, handle: int, mode: int) -> None:
        pass

    @staticmethod
    def _matrices(heap: Heap, count: int, rows: int, columns: int, is_transposed: int, *layout: int) -> np.ndarray:
        """Return a view of column-major matrices, by the rules of cuBLAS's manual."""
        address, element_type, leading, between = layout
        stored = (columns, rows) if is_transposed else (rows, columns)
        elements = heap.elements_from(address, named(_DTYPE_NAMES[element_type]))
        if leading < stored[0] or (count - 1) * between + (stored[1] - 1) * leading + stored[0] > len(elements):
            raise EmulationError(f"matrices of {stored} with leading dimension {leading} do not fit their memory")
        strides = [stride * elements.itemsize for stride in (between, 1, leading)]
        view = np.ndarray((count, *stored), elements.dtype, elements.view(np.uint8), strides=strides)
        return view.swapaxes(1, 2) if is_transposed else view

    def _cublasGemmStridedBatchedEx(
        self, handle: int, flip_a: int, flip_b: int, m: int, n: int, k: int, *rest: Any
    ) -> None:
        alpha, a, b, beta, c, (count, compute_type, _) = rest[0], rest[1:5], rest[5:9], rest[9], rest[10:14], rest[14:]
        scalar, heap = _SCALARS[compute_type], self._card.heap
        factor, kept = (ctypes.cast(pointer, ctypes.POINTER(scalar))[0] for pointer in (alpha, beta))

        @np.errstate(all="ignore")
        def work() -> None:
            left, right = self._matrices(heap, count, m, k, flip_a, *a), self._matrices(heap, count, k, n, flip_b, *b)
            result = self._matrices(heap, count, m, n, 0, *c)
            if compute_type == lib.CUBLAS_COMPUTE_32F_FAST_TF32:
                left, right = _as_tf32(left), _as_tf32(right)
            result[...] = factor * (left.astype(np.float64) @ right.astype(np.float64)) + (kept * result if kept else 0)

        self._owner(self._objects[handle]["stream"]).submit(work)


machine = Machine()


def _source_as_cubin(source: str, capability: Capability) -> Cubin:
    counters.compiles += 1
    return Cubin(source.encode(), "kernel")


def emulated_platform() -> Platform:
    """Return the emulator. Its blocks have a card's sizes, but it knows what was asked for, and catches any overrun."""
    return Platform(
        lib.Library(lib.DRIVER, machine.find),
        lambda: lib.Library(lib.CUBLAS, machine.find),
        _source_as_cubin,
        note_use=machine.note_use,
    )
