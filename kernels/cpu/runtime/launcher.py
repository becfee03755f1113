"""A list of launches as one table, which one native call runs."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Sequence

import numba
import numpy as np

from ...counters import counters
from ...language.kernel import STOP, Kernel, Launch, Routine
from ...language.sizes import evaluator
from .. import FIRST_PROCESS
from . import driver, memory
from .rows import Rows, Scheduled, SizedKernel

_PAGE = 4096

# The `workqueue` layer aborts the process if two threads enter it at once.
_team_lock = threading.Lock() if numba.threading_layer() == "workqueue" else contextlib.nullcontext()
_workspaces, _drive = memory.workspaces, driver.run
_most_workers: int = numba.config.NUMBA_NUM_THREADS
_parallel_launchers: "weakref.WeakSet[Launcher]" = weakref.WeakSet()


def limit_threads(count: int) -> None:
    """Use at most so many threads from now on, also in the launchers that exist."""
    global _most_workers
    _most_workers = min(_most_workers, count)
    numba.set_num_threads(_most_workers)  # Or the idle threads would still wake.
    for launcher in list(_parallel_launchers):
        launcher._workers = min(launcher._workers, count)


class _Launches:
    """Launches by their kernels, of which equal ones count once, and their buffers.

    They work on `array_count` arrays, and on an arena that has the number after theirs.
    """

    def __init__(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> None:
        self.array_count = array_count
        self.count = sum(kernel is not STOP for kernel, _ in launches)
        self.kernels: dict[tuple[Kernel | Routine, int], int] = {}  # Each has the count of its buffers with it.
        self.order = [self.kernels.setdefault((x.kernel, len(x.buffers)), len(self.kernels)) for x in launches]
        # Each launch has one more buffer, for partial results. Those lie after the arena.
        buffers = [buffer for launch in launches for buffer in (*launch.buffers, (array_count, arena_bytes))]
        self.firsts = np.cumsum([0, *(len(launch.buffers) + 1 for launch in launches)])[:-1]
        offsets = {arena_bytes: 0}
        self.offset_numbers = np.array([offsets.setdefault(offset, len(offsets)) for _, offset in buffers], np.int64)
        self.offsets = list(offsets)
        self.arrays = np.array([array for array, _ in buffers], np.int64)

    def words(self, rows: Sequence[Rows], offsets: Sequence[int], arena: int) -> np.ndarray:
        """Return all launches' rows, given those of each kernel, the offsets' values, and where the arena starts."""
        if not self.order:
            return np.zeros(0, np.int64)
        words, places = (np.concatenate([rows[kernel][part] for kernel in self.order]) for part in (0, 1))
        lengths, counts = np.array([(len(each.words), len(each.places)) for each in rows])[self.order].T
        places += np.repeat(lengths.cumsum() - lengths, counts)
        buffers = words[places] + np.repeat(self.firsts, counts)
        words[places] = arrays = self.arrays[buffers]
        words[places + 1] += np.array(offsets)[self.offset_numbers[buffers]] + arena * (arrays == self.array_count)
        return words


def launcher(launches: Sequence[Launch], array_count: int, arena_bytes: int) -> "Launcher":
    """Return the launcher for launches without sizes."""
    listed = _Launches(launches, array_count, arena_bytes)
    scheduled = [Scheduled(*kernel) for kernel in listed.kernels]
    return Launcher(listed, [each.rows(each.numbers) for each in scheduled], listed.offsets)


def binder(launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Callable[[Sequence[int]], "Launcher"]:
    """Return a function from the values of the variables to the launcher for launches with sizes."""
    listed = _Launches(launches, array_count, arena_bytes)
    kernels, offsets_for = [SizedKernel(*kernel) for kernel in listed.kernels], evaluator(listed.offsets)
    return lambda values: Launcher(listed, [kernel.rows(values) for kernel in kernels], offsets_for(values))


class Launcher:
    """A table for the driver."""

    def __init__(self, launches: _Launches, rows: Sequence[Rows], offsets: Sequence[int]) -> None:
        self._launches, self._launch_count = launches, launches.count
        self._workers = max(1, min(max((each.tasks for each in rows), default=0), _most_workers))
        if self._workers > 1:
            _parallel_launchers.add(self)
        # The workspace holds the arrays' addresses, the arena, partial results, task counters and scratch memory.
        arena = memory.align(8 * (launches.array_count + 1))
        end = memory.align(arena + offsets[0] + max((each.partial_bytes for each in rows), default=0))
        scratch = end + memory.ALIGNMENT * (self._workers + 1)
        scratch_bytes = memory.align(max((each.scratch_bytes for each in rows), default=0))
        scratch_bytes += _PAGE  # Or one worker's prefetcher takes the next one's lines.
        self._bytes = scratch + scratch_bytes * self._workers
        words = launches.words(rows, offsets, arena)
        header = end, scratch, scratch_bytes, driver.YIELD, driver.HEADER_WORDS + len(words), launches.array_count + 1
        self._table = np.concatenate([np.array(header, np.int64), words])
        self._start = self._table.ctypes.data

    def run(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> bool:
        """Run the launches. Each array must be in C order, with the size and dtype that they were planned for."""
        if (workspace := _workspaces.find()) is None or len(workspace) < self._bytes:
            del workspace  # The old one goes before the new one comes.
            workspace = _workspaces.replace(self._bytes, self._launches)
        arrays = [*inputs, *outputs, workspace]
        counters.launches += self._launch_count
        # GNU OpenMP dies in a forked child, so there one thread does all the tasks.
        if self._workers == 1 or os.getpid() != FIRST_PROCESS:
            return _drive(self._start, id(arrays), 1)
        with _team_lock:
            return _drive(self._start, id(arrays), self._workers)
