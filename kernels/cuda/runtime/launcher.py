"""A list of launches, queued on the stream one by one at first, and as CUDA graphs once it repeats."""

import ctypes
import functools
import itertools
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...backend import Tf32, aligned
from ...counters import counters
from ...language.kernel import Kernel, Launch, Routine
from ...language.sized_kernel import SizedKernel
from ...language.sizes import evaluator
from ..codegen.gemm import Gemm
from ..codegen.writer import Source
from .array import DeviceArray
from .bindings import CudaError
from .device import Device
from .scheduled import Scheduled, Stages

_MOST_ADDRESS_SETS = 8
_SLOT_BYTES = 16  # A scalar's place on the card, which is aligned like any buffer.

Addresses = tuple[int, ...]  # Of the arrays, and then of the arena.
StagesFor = Callable[[Launch, Tf32], Stages]


def describe(kernel: Kernel | Routine, buffer_names: Sequence[str], tf32: Tf32) -> str:
    """Return the source of each launch that runs a kernel."""
    stages, extra_bytes = Scheduled(kernel, len(buffer_names), tf32).stages
    names = [*buffer_names, *(f"temporary{number}" for number in range(len(extra_bytes)))]
    parts = []
    for stage in stages:
        if isinstance(stage, Gemm):
            left, right, result = (names[matrix.buffer] for matrix in (stage.left, stage.right, stage.result))
            sizes = f"m={stage.rows}, n={stage.columns}, k={stage.depth}, batches={stage.batches}"
            parts.append(f"# cublasGemmStridedBatchedEx: {result} from {left} and {right}; {sizes}\n")
        else:
            blocks, chunks, threads = stage.grid
            buffers = ", ".join(f"b{place} is {names[number]}" for place, number in enumerate(stage.buffers))
            parts.append(f"# {blocks} x {chunks} blocks of {threads} threads; {buffers}\n{stage.text}")
    return "\n".join(parts).rstrip()


class _Step(NamedTuple):
    """One call of the driver or of cuBLAS, and the numbers of the arrays that it uses."""

    queue: Callable[[Addresses], None]
    arrays: frozenset[int]


def _retire(replays: dict[Addresses, list[int | _Step]], retired: deque[int]) -> None:
    while replays:
        retired.extend(part for part in replays.popitem()[1] if isinstance(part, int))


def _stages_now(launch: Launch, tf32: Tf32) -> Stages:
    return Scheduled(launch.kernel, len(launch.buffers), tf32).stages


def binder(
    device: Device, launches: Sequence[Launch], array_count: int, arena_bytes: int
) -> Callable[[Sequence[int]], "Launcher"]:
    """Return a function from the values of the launches' variables to their launcher. It seldom schedules anything."""
    offsets_for = evaluator([arena_bytes, *(offset for _, buffers in launches for _, offset in buffers)])
    kernels: dict[tuple[int, Tf32], SizedKernel[Stages]] = {}

    def bind(values: Sequence[int]) -> Launcher:
        def stages_for(launch: Launch, tf32: Tf32) -> Stages:
            if (key := (id(launch.kernel), tf32)) not in kernels:
                schedule = functools.partial(Scheduled, buffer_count=len(launch.buffers), tf32=tf32)
                kernels[key] = SizedKernel(launch.kernel, schedule)
            return kernels[key].bind(values)

        arena = next(offsets := iter(offsets_for(values)))
        placed = [Launch(x, tuple([(array, next(offsets)) for array, _ in buffers])) for x, buffers in launches]
        return Launcher(device, placed, array_count, arena, stages_for)

    return bind


def _unrolled(
    device: Device,
    launches: Sequence[Launch],
    arena_bytes: int,
    stages_for: StagesFor,
    steps: tuple[int, ...],
    count: int,
) -> "Launcher":
    """Return the launcher of a loop, for the arrays of its first two iterations. Each moves by its step, in bytes."""
    arrays = len(steps)

    def moved(iteration: int, array: int, offset: int) -> tuple[int, int]:
        if array == arrays:
            return 2 * arrays, offset
        return array + iteration % 2 * arrays, offset + (iteration - iteration % 2) * steps[array]

    every = [Launch(kernel, tuple(moved(n, *x) for x in buffers)) for n in range(count) for kernel, buffers in launches]
    return Launcher(device, every, 2 * arrays, arena_bytes, stages_for)


class Launcher:
    """Launches that work on `array_count` arrays, and on an arena that has the number after theirs.

    A graph holds its kernels' addresses, so there is one for each set of those that comes again. The pool hands out the
    same few in a steady loop. Arrays that keep changing all the same are *volatile*: the launches that use them are
    queued one by one, between graphs of the rest.
    """

    def __init__(
        self,
        device: Device,
        launches: Sequence[Launch],
        array_count: int,
        arena_bytes: int,
        stages_for: StagesFor = _stages_now,
    ) -> None:
        self._stages_for = stages_for
        self._device, self._launches, self._array_count, self._arena_bytes = device, launches, array_count, arena_bytes
        self._scalars, self._uploaded = (ctypes.c_char * (_SLOT_BYTES * array_count))(), b""
        self._scalars_on_card = device.allocate(0)
        self._replays: dict[Addresses, list[int | _Step]] = {}  # Empty for addresses that have been seen only once.
        self._volatile: set[int] = set()
        self._unrolled = functools.lru_cache(maxsize=4)(
            functools.partial(_unrolled, device, launches, arena_bytes, stages_for)
        )
        self._prepare()
        if len(self._steps) > 1:
            weakref.finalize(self, _retire, self._replays, device.retired_graphs).atexit = False

    def _prepare(self) -> None:
        """Compile the steps, for the present choice of TF32."""
        tf32, steps = self._device.tf32, []
        known: dict[int, Stages] = {}  # A loop has each kernel many times.
        self._workspace_bytes = first_extra = aligned(self._arena_bytes)
        for launch in self._launches:
            if id(launch.kernel) not in known:
                known[id(launch.kernel)] = self._stages_for(launch, tf32)
            (stages, extra_bytes), buffers, end = known[id(launch.kernel)], list(launch.buffers), first_extra
            for size in extra_bytes:
                buffers.append((self._array_count, end))
                end += aligned(size)
            self._workspace_bytes = max(self._workspace_bytes, end)
            steps += [self._product(x, buffers) if isinstance(x, Gemm) else self._kernel(x, buffers) for x in stages]
        _retire(self._replays, self._device.retired_graphs)
        self._is_one_kernel = len(steps) == 1 and not any(
            isinstance(x, Gemm) for each in known.values() for x in each.launches
        )
        self._steps, self._is_capturable, self._tf32 = steps, len(steps) > 1, tf32

    def _kernel(self, source: Source, buffers: list[tuple[int, int]]) -> _Step:
        device = self._device
        function, grid = device.function(source.text), source.grid
        places = [(word, *buffers[number]) for word, number in enumerate(source.buffers)]
        # The driver reads each argument's bytes from the low end of its word.
        count = len(places) + len(source.arguments)
        words = (ctypes.c_int64 * count)(*[0] * len(places), *source.arguments)
        first = ctypes.addressof(words)
        pointers = (ctypes.c_void_p * count)(*range(first, first + 8 * count, 8))

        def queue(addresses: Addresses) -> None:
            for word, array, offset in places:
                words[word] = addresses[array] + offset
            device.launch(function, grid, ctypes.addressof(pointers))

        return _Step(queue, frozenset(array for _, array, _ in places))

    def _product(self, gemm: Gemm, buffers: list[tuple[int, int]]) -> _Step:
        device, places = self._device, [buffers[matrix.buffer] for matrix in (gemm.left, gemm.right, gemm.result)]
        return _Step(
            lambda addresses: device.multiply(gemm, [addresses[array] + offset for array, offset in places]),
            frozenset(array for array, _ in places),
        )

    def run(self, inputs: Sequence[DeviceArray | np.ndarray], outputs: Sequence[DeviceArray]) -> None:
        """Queue the launches, and return without waiting. An input on the host must have at most one element."""
        device = self._device
        counters.launches += len(self._launches)
        if not self._steps:
            return
        with device.lock:
            device.clean_up()
            if device.tf32 != self._tf32:
                self._prepare()
            workspace, addresses, has_scalars = device.workspace(self._workspace_bytes), [], False
            for array in (*inputs, *outputs):
                if type(array) is DeviceArray:
                    addresses.append(array.base.address)
                else:
                    addresses.append(self._slot_with(len(addresses), array))  # type: ignore[arg-type]
                    has_scalars = True
            if has_scalars and (content := self._scalars.raw) != self._uploaded:
                self._uploaded = b""  # After an interrupt, the card may hold either.
                with device.current:
                    device.upload(self._scalars_on_card.address, ctypes.addressof(self._scalars), len(content))
                self._uploaded = content
            self._queue((*addresses, workspace.address if self._workspace_bytes else 0))

    def repeat(self, first: Sequence[Any], second: Sequence[Any], walks: Sequence[bool], count: int) -> int:
        """Queue `count` iterations, which take turns with two lists of arrays. Those that walk keep stepping on."""
        pairs = zip(first, second, walks, strict=True)
        steps = tuple(
            after.base.address - before.base.address if is_walking else 0 for before, after, is_walking in pairs
        )
        self._unrolled(steps, count).run(first, second)
        return count

    def _slot_with(self, number: int, scalar: np.ndarray) -> int:
        """Return the address on the card to which a scalar will be uploaded."""
        if not self._scalars_on_card.size:
            self._scalars_on_card = self._device.allocate(len(self._scalars))
        start = _SLOT_BYTES * number
        self._scalars[start : start + scalar.nbytes] = scalar.tobytes()  # type: ignore[call-overload]
        return self._scalars_on_card.address + start

    def _queue(self, addresses: Addresses) -> None:
        device = self._device
        if self._is_one_kernel:  # As most eager operators are. Taking the context would triple the driver's calls.
            self._steps[0].queue(addresses)
            return
        with device.current:
            for part in (self._is_capturable and self._replay_for(addresses)) or self._steps:
                if isinstance(part, int):
                    device.driver.call("cuGraphLaunch", part, device.stream)
                else:
                    part.queue(addresses)

    def _replay_for(self, addresses: Addresses) -> list[int | _Step]:
        """Return the graphs and steps to queue for these addresses, or nothing if they are new."""
        replays, key = self._replays, addresses
        if self._volatile:
            key = tuple(0 if number in self._volatile else address for number, address in enumerate(addresses))
        if key not in replays:
            if len(replays) < _MOST_ADDRESS_SETS:
                replays[key] = []
            else:  # The first few sets are left out, since weights and the arena may have moved once.
                latest = [*list(replays)[_MOST_ADDRESS_SETS // 2 :], key]
                moves = [len(set(column)) > 1 for column in zip(*latest, strict=True)]
                self._volatile.update(itertools.compress(range(self._array_count), moves))
                _retire(replays, self._device.retired_graphs)
            return []
        if not replays[key]:
            try:
                replays[key] = self._captured(addresses)
            except (CudaError, MemoryError):
                # Another library's call can spoil a capture. A fault of ours shows again in the plain launches.
                self._is_capturable = False
        return replays[key]

    def _captured(self, addresses: Addresses) -> list[int | _Step]:
        parts: list[int | _Step] = []
        for is_steady, run in itertools.groupby(self._steps, lambda step: self._volatile.isdisjoint(step.arrays)):
            steps = list(run)
            if is_steady and len(steps) > 1:
                parts.append(self._device.capture([functools.partial(step.queue, addresses) for step in steps]))
            else:
                parts += steps
        return parts
