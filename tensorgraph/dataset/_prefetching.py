"""Making the next batches in a thread, while the program works on the last one."""

from __future__ import annotations

import contextlib
import contextvars
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

from . import _generators as generators
from . import config
from ._blocks import Block, Blocks
from ._workers import Crew

_WORTH_A_THREAD = 1e-3  # Seconds for one block.
_MOST_BYTES = 1 << 28


@contextlib.contextmanager
def _noting_sqlite() -> Iterator[None]:
    """Claim the calling thread if the block uses a connection of sqlite3, which refuses every other thread."""

    def note(frame: object, event: str, function: object) -> None:
        if event == "c_call" and type(getattr(function, "__self__", None)).__module__ == "sqlite3":
            generators.claim()

    if "sqlite3" not in sys.modules or sys.getprofile():
        yield
        return
    try:
        sys.setprofile(note)
        yield
    finally:
        sys.setprofile(None)


def watched(start: Callable[[], Blocks], crew: Crew | None) -> Blocks:
    """Hold a pipeline in the calling thread until its first block has come, and for good if that drew random numbers.

    In another thread, its draws and the program's would come in no fixed order.
    """
    if crew is None or crew.is_ahead:
        return _later(start)
    crew.holds += 1

    def blocks() -> Blocks:
        before = generators.mark()
        with _noting_sqlite():
            first = next(rest := start(), None)
        crew.holds -= generators.mark() == before
        if first is not None:
            yield first
            yield from rest

    return blocks()


def _later(start: Callable[[], Blocks]) -> Blocks:
    yield from start()


class _Queue:
    """Blocks that a thread makes ahead of their use."""

    def __init__(self, blocks: Blocks, crew: Crew) -> None:
        self._made: deque[Block | BaseException | None] = deque()
        self._changed = threading.Condition()
        self._is_closed, self._most = False, config.get_prefetch_size()
        crew.is_ahead = True
        context = contextvars.copy_context()  # It holds settings such as those of np.seterr.
        thread = threading.Thread(None, context.run, "tensorgraph-prefetch", [self._fill, blocks], daemon=True)
        crew.threads.append(thread)
        thread.start()

    def _put(self, item: Block | BaseException | None) -> None:
        with self._changed:
            self._made.append(item)
            self._changed.notify()

    def _fill(self, blocks: Blocks) -> None:
        try:
            for block in blocks:
                self._put(block)
                self._most = min(self._most, max(2, _MOST_BYTES // max(sum(column.nbytes for column in block), 1)))
                with self._changed:
                    if len(self._made) >= self._most:  # Filling in bursts takes fewer turns at the GIL.
                        self._changed.wait_for(lambda: self._is_closed or self._is_low())
                if self._is_closed:
                    return
            self._put(None)
        except BaseException as error:
            if "thread" in str(error):  # As signal says, for one.
                error.add_note("Rows are made ahead in another thread, unless dataset.config.set_debug_mode(True).")
            self._put(error)

    def _is_low(self) -> bool:
        return len(self._made) <= self._most // 2

    def get(self) -> Block | None:
        """Wait for the next block. None is the end."""
        with self._changed:
            self._changed.wait_for(self._made.__len__)
            item = self._made.popleft()
            if self._is_low():
                self._changed.notify()
        if isinstance(item, BaseException):
            raise item
        return item

    def close(self) -> None:
        """Let the thread end."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()


def prefetched(start: Callable[[], Blocks], crew: Crew) -> Blocks:
    """Yield a pipeline's blocks, and end its crew when they end, when they fail, and when the generator is dropped."""
    ahead, slow_blocks = None, 0
    try:
        blocks = watched(start, crew)
        while ahead is None:
            began = time.perf_counter()
            if (block := next(blocks, None)) is None:
                return
            slow_blocks = slow_blocks + 1 if time.perf_counter() - began > _WORTH_A_THREAD else 0
            if not crew.holds and (crew.is_slow or slow_blocks >= 2) and not config.get_debug_mode():
                ahead = _Queue(blocks, crew)
            yield block
        while (block := ahead.get()) is not None:
            yield block
    finally:
        if ahead is not None:
            ahead.close()
        crew.dismiss()
