"""A list of launches, queued on the stream one by one at first, and as one CUDA graph once it repeats."""

import weakref
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from ...backend import aligned
from ...counters import counters
from ...language.kernel import Kernel, Launch, Routine
from ...language.rewrite import ExtraBuffers
from ..codegen import loops, routines
from ..codegen.gemm import Gemm
from ..codegen.schedule import BLOCK, Stage, stages_of
from ..codegen.writer import Source
from .array import DeviceArray
from .bindings import CudaError
from .device import Device

_MOST_GRAPHS = 8
_SLOT_WORDS = 2  # A scalar's place in the table, which is aligned like any buffer.


def _stages(kernel: Kernel | Routine, extra: ExtraBuffers) -> Sequence[Stage | Gemm | routines.Written]:
    return routines.stages_of(kernel, extra) if isinstance(kernel, Routine) else stages_of(kernel, extra)


def source_of(stage: Stage | routines.Written) -> Source:
    """Return the Numba CUDA source of a stage."""
    return stage.source if isinstance(stage, routines.Written) else loops.source_of(stage)


def _grid(stage: Stage | routines.Written) -> tuple[int, int]:
    return (stage.blocks, 1) if isinstance(stage, routines.Written) else (stage.schedule.blocks, stage.schedule.chunks)


def describe(kernel: Kernel | Routine, buffer_names: Sequence[str]) -> str:
    """Return the source of each launch that runs a kernel."""
    extra = ExtraBuffers(len(buffer_names))
    stages = _stages(kernel, extra)
    names = [*buffer_names, *(f"temporary{number}" for number in range(len(extra.sizes)))]
    parts = []
    for stage in stages:
        if isinstance(stage, Gemm):
            left, right, result = (names[matrix.buffer] for matrix in (stage.left, stage.right, stage.result))
            sizes = f"m={stage.rows}, n={stage.columns}, k={stage.depth}, batches={stage.batches}"
            parts.append(f"# cublasGemmStridedBatchedEx: {result} from {left} and {right}; {sizes}\n")
        else:
            source, (blocks, chunks) = source_of(stage), _grid(stage)
            buffers = ", ".join(f"b{place} is {names[number]}" for place, number in enumerate(source.buffers))
            parts.append(f"# {blocks} x {chunks} blocks of {BLOCK} threads; {buffers}\n{source.text}")
    return "\n".join(parts).rstrip()


def _retire(graphs: dict[bytes, int], retired: deque[int]) -> None:
    retired.extend(filter(None, graphs.values()))


class Launcher:
    """Launches that work on `array_count` arrays, and on an arena that has the number after theirs.

    Kernels read their buffers' addresses from a table on the card, so a graph stays valid when those
    change. cuBLAS takes addresses as arguments, so there is one graph for each set of those, and
    for each choice of TF32.
    """

    def __init__(self, device: Device, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> None:
        self._device, self._launch_count = device, len(launches)
        self._workspace_bytes = first_extra = aligned(arena_bytes)
        places: list[tuple[int, int]] = []
        self._fixed: list[int] = []  # The entries of the table that a graph holds a copy of.
        self._steps: list[Callable[[], None]] = []
        self._first_entries: list[tuple[np.ndarray, int]] = []
        for kernel, own_places in launches:
            stages = _stages(kernel, extra := ExtraBuffers(len(own_places)))
            buffers, end = list(own_places), first_extra
            for size in extra.sizes:
                buffers.append((array_count, end))
                end += aligned(size)
            self._workspace_bytes = max(self._workspace_bytes, end)
            for stage in stages:
                if isinstance(stage, Gemm):
                    used = [matrix.buffer for matrix in (stage.left, stage.right, stage.result)]
                    self._fixed += range(len(places), len(places) + 3)
                    self._steps.append(self._product(stage, len(places)))
                else:
                    source, grid = source_of(stage), _grid(stage)
                    used = source.buffers
                    self._steps.append(self._kernel(device.function(source.text), grid, source.arguments, len(places)))
                places += [buffers[number] for number in used]

        self._arrays, self._offsets = np.array(places, np.int64).reshape(-1, 2).T
        self._first_slot = len(places) + len(places) % _SLOT_WORDS
        self._table = np.zeros(self._first_slot + _SLOT_WORDS * array_count, np.int64)
        self._table_on_card = device.allocate(self._table.nbytes)
        self._table_address, self._uploaded = self._table.ctypes.data, b""
        for words, entry in self._first_entries:
            words[0] = self._table_on_card.address + 8 * entry
        self._is_capturable = len(self._steps) > 1
        self._graphs: dict[bytes, int] = {}  # 0 for addresses that have been seen only once.
        weakref.finalize(self, _retire, self._graphs, device.retired_graphs).atexit = False

    def _kernel(self, function: int, grid: tuple[int, int], arguments: list[int], entry: int) -> Callable[[], None]:
        # The driver reads each argument's bytes from the low end of its word.
        words = np.array([0, *arguments, 0, *arguments], np.int64)
        count, device = 1 + len(arguments), self._device
        words[count:] = words.ctypes.data + 8 * np.arange(count)
        self._first_entries.append((words, entry))
        pointers = words.ctypes.data + 8 * count
        return lambda: device.launch(function, grid, pointers)

    def _product(self, gemm: Gemm, entry: int) -> Callable[[], None]:
        return lambda: self._device.multiply(gemm, self._table[entry : entry + 3].tolist())

    def run(self, inputs: Sequence[DeviceArray | np.ndarray], outputs: Sequence[DeviceArray]) -> None:
        """Queue the launches, and return without waiting. An input on the host must have at most one element."""
        device, table = self._device, self._table
        counters.launches += self._launch_count
        if not self._steps:
            return
        with device.current():
            device.clean_up()
            workspace = device.workspace(self._workspace_bytes)
            addresses = []
            for number, array in enumerate((*inputs, *outputs)):
                if isinstance(array, DeviceArray):
                    addresses.append(array.base.address)
                else:  # A scalar travels in the table.
                    slot = self._first_slot + _SLOT_WORDS * number
                    table[slot] = int.from_bytes(array.tobytes(), "little", signed=True)
                    addresses.append(self._table_on_card.address + 8 * slot)
            table[: len(self._arrays)] = np.array([*addresses, workspace.address])[self._arrays] + self._offsets
            if (content := table.tobytes()) != self._uploaded:
                self._uploaded = b""  # After an interrupt, the card may hold either table.
                device.upload(self._table_on_card.address, self._table_address, len(content))
                self._uploaded = content
            self._queue(table[self._fixed].tobytes() + bytes(device.tf32))

    def _queue_each(self) -> None:
        for step in self._steps:
            step()

    def _queue(self, key: bytes) -> None:
        device, graphs = self._device, self._graphs
        if key in graphs and self._is_capturable:
            try:
                graphs[key] = graphs.pop(key) or device.capture(self._queue_each)
            except (CudaError, MemoryError):
                # Another library's call can spoil a capture. A fault of ours shows again in the plain launches.
                self._is_capturable = False
            else:
                device.driver.call("cuGraphLaunch", graphs[key], device.stream)
                return
        self._queue_each()
        graphs.setdefault(key, 0)
        if len(graphs) > _MOST_GRAPHS and (oldest := graphs.pop(next(iter(graphs)))):
            device.retired_graphs.append(oldest)
