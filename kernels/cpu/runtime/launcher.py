"""A list of launches as one table, which one native call runs."""

import contextlib
import functools
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from ...counters import counters
from ...language.kernel import STOP, Kernel, Launch, Routine
from ...language.sized_kernel import SizedKernel
from ...language.sizes import evaluator
from .. import FIRST_PROCESS
from . import driver, memory
from .rows import Rows, Scheduled

_PAGE = 4096
_MOST_LAYOUTS = 32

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


class _Layout(NamedTuple):
    """How a table comes from the numbers of some schedules, followed by the offsets. It holds for all sizes."""

    words: np.ndarray  # The number that each word starts as.
    added: np.ndarray  # And a constant to add to it.
    offset_places: np.ndarray  # The words that hold a buffer's offset.
    offsets: np.ndarray  # The number to add to each of those.
    ways: np.ndarray  # The words that lead to a table of offsets.
    tables: np.ndarray  # Which table that is.
    needs: np.ndarray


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
        self.firsts = _starts([len(launch.buffers) + 1 for launch in launches])
        offsets = {arena_bytes: 0}
        self.offset_numbers = np.array([offsets.setdefault(offset, len(offsets)) for _, offset in buffers], np.int64)
        self.offsets = list(offsets)
        self.arrays = np.array([array for array, _ in buffers], np.int64)
        self._layouts: dict[tuple[Scheduled, ...], _Layout] = {}

    def words(self, rows: Sequence[Rows], offsets: Sequence[int], arena: int) -> tuple[np.ndarray, list[int]]:
        """Return the table after room for its header, and the most that a row `needs`.

        It gets each kernel's rows, the offsets' values, and where the arena starts. A model has thousands of words and
        a call at a new size waits for them, so NumPy does all work that is per launch.
        """
        if not self.order:
            return np.zeros(driver.HEADER_WORDS, np.int64), [0, 0, 0]
        numbers = np.array([*itertools.chain.from_iterable([each.numbers for each in rows]), *offsets], np.int64)
        if (layout := self._layouts.get(key := tuple([each.scheduled for each in rows]))) is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = self._layout_of(rows, numbers, arena)
        table = numbers[layout.words] + layout.added
        table[layout.offset_places] += numbers[layout.offsets]
        if len(layout.ways):
            addresses = np.array([table.address for each in rows for table in each.tables], np.int64)
            table[layout.ways] += addresses[layout.tables] - memory.address_of(table) // 8
        return table, np.maximum.reduce(numbers[layout.needs]).tolist()

    def _layout_of(self, rows: Sequence[Rows], numbers: np.ndarray, arena: int) -> _Layout:
        firsts = _starts([*(len(each.numbers) for each in rows), 0])
        launched = [rows[kernel].scheduled for kernel in self.order]
        header = np.zeros(driver.HEADER_WORDS, np.int64)
        words = np.concatenate([header, _joined([each.words for each in launched], firsts[self.order])])
        starts, added = _starts([len(each.words) for each in launched]) + driver.HEADER_WORDS, np.zeros_like(words)

        places = _joined(parts := [each.buffers for each in launched], starts)
        buffers = numbers[words[places]] + np.repeat(self.firsts, list(map(len, parts)))
        added[places] = self.arrays[buffers] - numbers[words[places]]
        added[places + 1] = arena * (self.arrays[buffers] == self.array_count)

        ways = _joined(parts := [each.ways for each in launched], starts)
        added[ways] = -np.repeat(starts, list(map(len, parts)))
        tables = _joined([np.arange(len(each)) for each in parts], _starts([len(x.tables) for x in rows])[self.order])
        needs = _joined([each.scheduled.needs for each in rows], firsts[:-1])
        return _Layout(words, added, places + 1, firsts[-1] + self.offset_numbers[buffers], ways, tables, needs)


def _starts(lengths: list[int]) -> np.ndarray:
    return np.cumsum([0, *lengths[:-1]])


def _joined(parts: list[np.ndarray], shifts: np.ndarray) -> np.ndarray:
    """Return arrays end to end, each with its shift added."""
    return (np.concatenate(parts).T + np.repeat(shifts, list(map(len, parts)))).T


def launcher(launches: Sequence[Launch], array_count: int, arena_bytes: int) -> "Launcher":
    """Return the launcher for launches without sizes."""
    listed = _Launches(launches, array_count, arena_bytes)
    scheduled = [Scheduled(*kernel) for kernel in listed.kernels]
    return Launcher(listed, [each.bind(each.numbers) for each in scheduled], listed.offsets)


def binder(launches: Sequence[Launch], array_count: int, arena_bytes: int) -> Callable[[Sequence[int]], "Launcher"]:
    """Return a function from the values of the variables to the launcher for launches with sizes."""
    listed = _Launches(launches, array_count, arena_bytes)
    kernels = [SizedKernel(x, functools.partial(Scheduled, buffer_count=count)) for x, count in listed.kernels]
    offsets_for = evaluator(listed.offsets)
    return lambda values: Launcher(listed, [kernel.bind(values) for kernel in kernels], offsets_for(values))


class Launcher:
    """A table for the driver."""

    def __init__(self, launches: _Launches, rows: Sequence[Rows], offsets: Sequence[int]) -> None:
        self._launches, self._launch_count = launches, launches.count
        self._shared = [each.tables for each in rows]  # The table has only their addresses.
        # The workspace holds the arrays' addresses, the arena, partial results, task counters and scratch memory.
        arena = memory.align(8 * (launches.array_count + 1))
        self._table, (tasks, scratch_bytes, partial_bytes) = launches.words(rows, offsets, arena)
        self._workers = max(1, min(tasks, _most_workers))
        if self._workers > 1:
            _parallel_launchers.add(self)
        end = memory.align(arena + offsets[0] + partial_bytes)
        scratch = end + memory.ALIGNMENT * (self._workers + 1)
        scratch_bytes += 8 * (launches.array_count + 1)  # For the addresses in a loop's iteration.
        scratch_bytes = memory.align(scratch_bytes) + _PAGE  # Or one worker's prefetcher takes the next one's lines.
        self._bytes = scratch + scratch_bytes * self._workers
        header = end, scratch, scratch_bytes, driver.YIELD, len(self._table), launches.array_count + 1
        self._table[: driver.HEADER_WORDS] = header
        self._start = memory.address_of(self._table)

    def run(
        self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], iterations: int = 1, moves: int = 0
    ) -> int:
        """Run the launches. Each array must be in C order, with the size and dtype that they were planned for."""
        if (workspace := _workspaces.find()) is None or len(workspace) < self._bytes:
            del workspace  # The old one goes before the new one comes.
            workspace = _workspaces.replace(self._bytes, self._launches)
        arrays = [*inputs, *outputs, workspace]
        counters.launches += self._launch_count
        # GNU OpenMP dies in a forked child, so there one thread does all the tasks.
        if self._workers == 1 or os.getpid() != FIRST_PROCESS:
            return _drive(self._start, id(arrays), 1, iterations, moves)
        with _team_lock:
            return _drive(self._start, id(arrays), self._workers, iterations, moves)

    def repeat(
        self, firsts: Sequence[np.ndarray], seconds: Sequence[np.ndarray], walks: Sequence[bool], count: int
    ) -> int:
        """Run the launches `count` times, and return how many runs have ended without a stop.

        It gets the inputs and outputs of the first two runs. An array that `walks` goes on as far in each further run.
        The others take turns.
        """
        moves = np.zeros((len(firsts) + 1, 2), np.int64)
        for move, first, second, is_walking in zip(moves, firsts, seconds, walks, strict=False):
            move[int(not is_walking)] = second.ctypes.data - first.ctypes.data if first is not second else 0
        finished = count - self.run(firsts, (), count, memory.address_of(moves))
        counters.launches += self._launch_count * (finished - 1)
        return finished
