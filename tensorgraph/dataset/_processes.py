"""Worker processes. They are forked, so that a user's function needs no pickling, and need not be importable."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import itertools
import mmap
import os
import pickle
import signal
import stat
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

import numpy as np

CAN_FORK = sys.platform == "linux"  # On macOS, the system's libraries do not survive it.
PATIENCE = 2.0  # Seconds to wait for a thread that is in a user's function, which nothing can interrupt.

_SHARED_BYTES = 1 << 27  # For each worker. Only the pages that are used take memory.
_OPEN_FILES = "/proc/self/fd"
_our_ends: set[Connection] = set()


class _Gate:
    """Keeps a fork apart from the work of other threads, since a lock that one holds would stay held in the child."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all threads, as a child must."""
        self._lock = threading.Lock()
        self._at_work: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            self._at_work.append(threading.get_ident())

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(ValueError):  # The work itself may have forked.
            self._at_work.remove(threading.get_ident())

    def fork(self) -> int:
        """Fork once the other threads have finished their items, or have had their time."""
        with self._lock, warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # About threads.
            deadline = time.monotonic() + PATIENCE
            while set(self._at_work) - {threading.get_ident()} and time.monotonic() < deadline:
                time.sleep(0.001)
            return os.fork()


gate = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=gate.reset)


def sendable(error: BaseException) -> BaseException:
    """Return an exception that survives pickling, with its traceback as a note."""
    text = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"\nIn a worker process:\n{text}")
    return error


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()


def _send(connection: Connection, memory: np.ndarray, message: Any) -> None:
    """Send a message, with its large arrays in shared memory. The two sides take turns, so one region serves both."""
    ends = [0]

    def is_left_in(buffer: pickle.PickleBuffer) -> bool:
        data = np.frombuffer(buffer.raw(), np.uint8)
        if not mmap.PAGESIZE <= data.size <= memory.size - ends[-1]:
            return True
        ends.append(ends[-1] + data.size)
        memory[ends[-2] : ends[-1]] = data
        return False

    connection.send((pickle.dumps(message, 5, buffer_callback=is_left_in), ends))


def _receive(connection: Connection, memory: np.ndarray) -> Any:
    rest, ends = connection.recv()
    return pickle.loads(rest, buffers=[memory[start:end].copy().data for start, end in itertools.pairwise(ends)])


def _read_positions() -> dict[int, int]:
    """Return the position in each plain file that is open only for reading, by its descriptor."""
    import fcntl  # Windows lacks it.

    positions = {}
    for descriptor in map(int, os.listdir(_OPEN_FILES) if os.path.isdir(_OPEN_FILES) else ()):
        with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
            is_read_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if is_read_only and stat.S_ISREG(os.fstat(descriptor).st_mode):
                positions[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return positions


def _reopen(positions: dict[int, int]) -> None:
    """Give this process its own position in files. A fork shares it, so one worker's seek would move another's read."""
    for descriptor, position in positions.items():
        with contextlib.suppress(OSError), open(f"{_OPEN_FILES}/{descriptor}", "rb", buffering=0) as own:
            own.seek(position)
            os.dup2(own.fileno(), descriptor, os.get_inheritable(descriptor))


def _leave_openmp() -> None:
    """Keep libraries such as torch to one thread. GNU's OpenMP would wait for threads that a fork does not copy."""
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as maps:
        for path in {line.split(maxsplit=5)[-1].strip() for line in maps if "/libgomp" in line}:
            ctypes.CDLL(path).omp_set_num_threads(1)
    if "torch" in sys.modules:  # It also has a count of its own.
        sys.modules["torch"].set_num_threads(1)


def _serve(function: Callable[..., Any], connection: Connection, memory: np.ndarray, files: dict[int, int]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent ends us.
        gc.freeze()  # The finalizers of the parent's objects are not ours to run.
        _reopen(files)
        _leave_openmp()
        for end in _our_ends:
            end.close()  # Now a parent that dies leaves each pipe without a writer, which ends the loop.
        while True:
            result = function(*_receive(connection, memory))
            _flush()
            _send(connection, memory, result)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


class Forked:
    """A function that runs in a process of its own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._connection, theirs = Pipe()
        self._memory = np.frombuffer(mmap.mmap(-1, _SHARED_BYTES), np.uint8)
        _our_ends.add(self._connection)
        _flush()
        files = _read_positions()
        self._pid = gate.fork()
        if not self._pid:
            _serve(function, theirs, self._memory, files)
        theirs.close()

    def __call__(self, *arguments: Any) -> Any:
        """Wait for the function's result."""
        try:
            _send(self._connection, self._memory, arguments)
            return _receive(self._connection, self._memory)
        except (EOFError, OSError):
            raise RuntimeError(
                f"a dataset's worker process ({self._pid}) died, perhaps for lack of memory or in a crash. "
                "With num_parallel_workers=1, its work runs in this process."
            ) from None

    def kill(self) -> None:
        """End the process at once."""
        _our_ends.discard(self._connection)
        with contextlib.suppress(ProcessLookupError, ChildProcessError):  # A program may reap all its children.
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
