"""Running a stage's work on several rows at a time, with the results that one worker would give.

Each item has random numbers of its own, named by the seed, the stage, the epoch and its position. So it does not
matter who works on it, or when.
"""

from __future__ import annotations

import contextvars
import functools
import os
import queue
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, cast

import numpy as np

from ..operators.arguments import flag, positive
from . import _generators as generators
from . import config
from ._blocks import Block, Blocks, origin_of
from ._processes import CAN_FORK, PATIENCE, Forked, gate, sendable

Name = tuple[int, ...]
Task = list[tuple[Name, Any]]
Outcome = tuple[list[Block], BaseException | None, float]  # The results up to an error, and the seconds per item.

_TRIALS, _WORTH_WORKERS = 3, 7e-4  # Built-in work gets workers if so many first items each take so many seconds.
_TASK_SECONDS, _TASK_ITEMS = 0.03, 64  # Long enough to hide the handing over.
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# Two passes may be under way, and a user's function with one worker expects one call at a time. A job does not hold
# its lock itself, so that a dataset can be copied.
_turns: weakref.WeakKeyDictionary[Job, threading.RLock] = weakref.WeakKeyDictionary()


class Crew:
    """The threads and processes of one pass over a pipeline."""

    def __init__(self) -> None:
        self.teams: dict[Job, _Team] = {}
        self.threads: list[threading.Thread] = []
        self.holds = 0  # The reasons why the pipeline must, for now, run in the calling thread.
        self.is_slow = False  # It reads files or calls a user's code.
        self.is_ahead = False  # It runs in a thread of its own.
        self.is_dismissed = False

    def check(self) -> None:
        """Unwind the thread that calls this, if nobody wants its rows any more."""
        if self.is_dismissed:
            raise CancelledError

    def dismiss(self) -> None:
        """End every thread and process."""
        self.is_dismissed = True
        for team in list(self.teams.values()):
            team.dismiss()
        deadline = time.monotonic() + PATIENCE
        for thread in self.threads:
            if thread is not threading.current_thread() and thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))
        self.teams.clear()


class _Lazy:
    """A NumPy generator that is made on first use, since that takes longer than most work on a row."""

    def __init__(self, name: Name) -> None:
        self._name = name

    @functools.cached_property
    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self._name)

    def __getattr__(self, method: str) -> Any:
        return getattr(self._generator, method)


class Job:
    """What a stage does with each item, and how many workers may do it."""

    def __init__(self, work: Callable[[Any], Block], is_built_in: bool, workers: Any, processes: Any = None) -> None:
        self.work, self.is_built_in = work, is_built_in
        self.workers = None if workers is None else positive(workers, "num_parallel_workers")
        self.processes = None if processes is None else flag(processes, "python_multiprocessing")

    def run(self, name: Name, item: Any) -> Block:
        """Work on one item."""
        origin = origin_of(item)
        token = config._row.set((cast(np.random.Generator, _Lazy(name)), origin))
        try:
            with gate:
                return self.work(item)
        except Exception as error:
            if origin is not None and origin not in str(error):
                error.add_note(f"The row came from {origin}.")
            raise
        finally:
            config._row.reset(token)

    def results(self, items: Iterable[Any], name: Name, is_seeded: bool, crew: Crew | None) -> Blocks:
        """Yield the work's result for each item, in order. Without a crew, the calling thread does it all."""
        crew, is_alone = crew or Crew(), crew is None or config.get_debug_mode()
        named = (((*name, position), item) for position, item in enumerate(items))
        if self not in crew.teams:
            crew.teams[self] = _Team(self, is_seeded, is_alone, crew)
            crew.is_slow |= not self.is_built_in
        return crew.teams[self].results(named, crew)


def _seed(name: Name) -> int:
    return hash(name) % 2**32  # The hash of integers is the same in every run.


class _Team:
    """The workers of one job in one pass. The calling thread does the first items, which show what kind is needed.

    It also does the forking, which in another thread could catch a library such as BLAS in the middle of a call.
    """

    def __init__(self, job: Job, is_seeded: bool, is_alone: bool, crew: Crew) -> None:
        self._job, self._turn = job, _turns.setdefault(job, threading.RLock())
        asked = job.workers or config._tuning["workers"]
        # A user's function may keep a state, so it gets several workers only on request.
        self._size = 1 if is_alone else asked or (min(8, _CORES) if job.is_built_in else 1)
        self._is_seeded = is_seeded or self._size > 1
        self._trials = (_TRIALS if self._size > 1 else 0) if job.is_built_in else 1
        crew.holds += self._trials
        self._drawn: Sequence[generators.Shared] = ()
        self._forks = False
        self._pool: ThreadPoolExecutor | None = None
        self._children: list[Forked] = []
        self._idle: queue.SimpleQueue[Forked] = queue.SimpleQueue()

    def _timed(self, name: Name, item: Any) -> Block:
        """Do some built-in work, and choose its workers by how long it takes."""
        start = time.perf_counter()
        result = self._job.run(name, item)
        if time.perf_counter() - start < _WORTH_WORKERS:
            self._size = 1
        # Work on many rows at once spends its time in NumPy, without the GIL.
        self._forks = len(result[0]) == 1 and self._job.processes is not False and CAN_FORK
        return result

    def _examined(self, name: Name, item: Any) -> Block:
        """Run a user's function, and choose its workers by whether it draws random numbers."""
        with generators.seeded(generators.of_libraries() if self._is_seeded else (), _seed(name)):
            before, claims = generators.states(), generators.claims()
            result = self._job.run(name, item)
            drawn = [each for each, state in generators.states().items() if state != before.get(each)]
        if generators.claims() != claims:
            self._size = 1
        wants_processes = bool(drawn) if self._job.processes is None else self._job.processes
        self._forks = self._size > 1 and wants_processes and CAN_FORK
        if self._forks or (drawn and self._is_seeded):
            self._drawn = list(dict.fromkeys([*generators.of_libraries(), *drawn]))
        if drawn and not self._forks:  # Threads would share the generators.
            self._size = 1
            generators.claim()
        return result

    def _tried(self, name: Name, item: Any, crew: Crew) -> Block:
        result = self._timed(name, item) if self._job.is_built_in else self._examined(name, item)
        done = self._trials if self._size == 1 else 1
        self._trials, crew.holds = self._trials - done, crew.holds - done
        if not self._trials and self._size > 1:
            self._start(crew)
        return result

    def _run(self, name: Name, item: Any) -> Block:
        if not self._drawn:
            return self._job.run(name, item)
        with generators.seeded(self._drawn, _seed(name)):
            return self._job.run(name, item)

    def results(self, items: Iterator[tuple[Name, Any]], crew: Crew) -> Blocks:
        """Work alone for as long as that is right, and then hand out the items."""
        for name, item in items:
            crew.check()
            if self._pool is not None:
                yield from self._handed_out(self._pool, [(name, item)], items, crew)
                return
            with self._turn:
                result = self._tried(name, item, crew) if self._trials else self._run(name, item)
            yield result

    def _outcome(self, task: Task, crew: Crew) -> Outcome:
        results, start = [], time.perf_counter()
        try:
            for name, item in task:
                crew.check()
                results.append(self._run(name, item))
        except BaseException as error:
            return results, sendable(error) if self._forks else error, 0
        return results, None, (time.perf_counter() - start) / len(task)

    def _in_process(self, task: Task, crew: Crew) -> Outcome:
        child = self._idle.get()
        try:
            return child(task)
        finally:
            self._idle.put(child)

    def _start(self, crew: Crew) -> None:
        for _ in range(self._size if self._forks else 0):
            self._children.append(Forked(lambda task: self._outcome(task, crew)))
            self._idle.put(self._children[-1])
        enlist = lambda: crew.threads.append(threading.current_thread())  # noqa: E731
        self._pool = ThreadPoolExecutor(self._size, "tensorgraph-worker", enlist)

    def _handed_out(
        self, pool: ThreadPoolExecutor, task: Task, items: Iterator[tuple[Name, Any]], crew: Crew
    ) -> Blocks:
        work = self._in_process if self._forks else self._outcome

        def submit(task: Task) -> Future[Outcome]:
            return pool.submit(contextvars.copy_context().run, work, task, crew)

        pending = deque([submit(task)])
        length, upstream_error = 1, None
        while pending:
            while upstream_error is None and len(pending) <= 2 * self._size:
                task, upstream_error = _next_task(items, length)
                if not task:
                    break
                pending.append(submit(task))
            results, error, seconds = pending.popleft().result()
            yield from results
            if error is not None:
                raise error
            length = max(1, min(2 * length, _TASK_ITEMS, int(_TASK_SECONDS / max(seconds, 1e-9))))
        if upstream_error is not None:
            raise upstream_error

    def dismiss(self) -> None:
        """Drop the tasks that wait, and end the workers."""
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)
        while self._children:
            self._children.pop().kill()


def _next_task(items: Iterator[tuple[Name, Any]], length: int) -> tuple[Task, Exception | None]:
    """Take some items. An error is returned, so that it can be raised after the rows that come before it."""
    task: Task = []
    try:
        for item in items:
            task.append(item)
            if len(task) == length:
                break
    except Exception as error:
        return task, error
    return task, None
