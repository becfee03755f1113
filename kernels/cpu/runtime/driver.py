"""The one Numba function that runs a whole plan, on all cores and without the GIL.

A plan is a table of 64-bit words. Its header holds the offsets into the workspace of the counters and of the
workers' scratch memory, the scratch bytes per worker, the address of a function that yields the core, the table's
length, and the number of arrays.
Each row after that holds its own length, a function's address, a task count, and the function's arguments.
A row without a function has the place of a flag instead, and ends the run if that is set.

A table may run many times over, as the body of a loop. Its arrays then move: each has two words, the bytes by which it
moves on in every iteration, and those by which it lies further in every odd one.

The threads meet once, for the whole table. A row starts when the tasks before it are done, whoever did them,
so a thread that the system has put aside holds up nobody.
"""

import ctypes
import os
import platform
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from ..codegen.task import KERNEL_TYPE
from ..codegen.vector import call
from . import native
from .memory import ALIGNMENT

HEADER_WORDS = 6
_PATIENCE = 2000  # Looks at a counter before a waiting thread offers its core to others.
ROW_WORDS = 3

YIELD = ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p).value if os.name == "posix" else 0

_WORD = ir.IntType(64)
_POINTER = ir.PointerType()

# Asking NumPy for an array's address takes longer than a small kernel runs. So the driver reads the
# addresses out of a list of arrays, by the layouts that CPython's and NumPy's C interfaces fix.
_LIST_ITEMS = object.__basicsize__ + 8
_ARRAY_DATA = object.__basicsize__


@intrinsic
def _read(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], _WORD.as_pointer()))

    return numba.int64(numba.int64), emit


@intrinsic
def _write(_: Any, address: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[1], builder.inttoptr(values[0], _WORD.as_pointer()))
        return context.get_dummy_value()

    return numba.void(numba.int64, numba.int64), emit


@intrinsic
def _look(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(values[0], _WORD.as_pointer()), "acquire", 8)

    return numba.int64(numba.int64), emit


@intrinsic
def _add(_: Any, address: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", builder.inttoptr(values[0], _WORD.as_pointer()), values[1], "release")

    return numba.int64(numba.int64, numba.int64), emit


@intrinsic
def _swap(_: Any, address: Any, old: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], _WORD.as_pointer())
        return builder.extract_value(builder.cmpxchg(pointer, values[1], values[2], "monotonic", "monotonic"), 1)

    return numba.boolean(*[numba.int64] * 3), emit


@intrinsic
def _pause(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if platform.machine() in ("x86_64", "AMD64"):
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        return context.get_dummy_value()

    return numba.void(), emit


@intrinsic
def _call(_: Any, function: Any, arguments: Any, arrays: Any, scratch: Any, task: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = [builder.inttoptr(value, _POINTER) for value in values[1:4]]
        builder.call(builder.inttoptr(values[0], KERNEL_TYPE.as_pointer()), [*pointers, values[4]])
        return context.get_dummy_value()

    return numba.void(*[numba.int64] * 5), emit


@intrinsic
def _read_byte(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], ir.IntType(8).as_pointer()))

    return numba.uint8(numba.int64), emit


@numba.njit(nogil=True, inline="always")
def _stops(row: int, arrays: int) -> bool:
    return _read(row + 8) == 0 and _read_byte(_read(arrays + 8 * _read(row + 24)) + _read(row + 32)) != 0


@numba.njit(nogil=True, inline="always")
def _arrays_in(iteration: int, moves: int, table: int, workspace: int, scratch: int) -> int:
    """Return where the arrays' addresses are. Each worker moves them for itself, at the end of its scratch memory."""
    if not moves:
        return workspace
    count = _read(table + 40)
    own = scratch + _read(table + 16) - 8 * count
    for number in range(count):
        shift = _read(moves + 16 * number) * iteration + _read(moves + 16 * number + 8) * (iteration & 1)
        _write(own + 8 * number, _read(workspace + 8 * number) + shift)
    return own


@numba.njit(nogil=True, error_model="numpy")
def _work(table: int, first: int, workspace: int, worker: int, workers: int, iterations: int, moves: int) -> None:
    done, scratch = workspace + _read(table), workspace + _read(table + 8) + worker * _read(table + 16)
    start, end = 0, table + 8 * _read(table + 32)
    for iteration in range(iterations):
        row, arrays = first, _arrays_in(iteration, moves, table, workspace, scratch)
        while row < end:
            looks = 0
            while _look(done) < start:
                looks += 1
                _pause()
                if looks > _PATIENCE and _read(table + 24):
                    _call(_read(table + 24), looks, looks, looks, looks)  # It ignores its arguments.
            # A worker that lags may read a later iteration's flag. It leaves the stop to those that are there.
            if _stops(row, arrays) and _look(done) == start:
                _write(done + 8, iteration)
                return
            # A worker starts on its own share, which keeps its data in its own cache from one kernel
            # to the next, and then helps the others.
            tasks, finished = _read(row + 16), 0
            for turn in range(workers):
                owner = (worker + turn) % workers
                counter, lowest = done + ALIGNMENT * (owner + 1), start + (tasks * owner + workers - 1) // workers
                while True:
                    seen = _look(counter)
                    task = seen if seen > lowest else lowest
                    if task >= start + (tasks * (owner + 1) + workers - 1) // workers:
                        break
                    if _swap(counter, seen, task + 1):
                        _call(_read(row + 8), row + 8 * ROW_WORDS, arrays, scratch, task - start)
                        finished += 1
            if finished:
                _add(done, finished)
            row, start = row + 8 * _read(row), start + tasks


@numba.njit(parallel=True, nogil=True, error_model="numpy")
def _run(table: int, array_list: int, workers: int, iterations: int, moves: int) -> int:
    """Return the number of iterations that a stop has left unfinished. Without `moves`, there must be one."""
    end, count, listed = table + 8 * _read(table + 32), _read(table + 40), _read(array_list + _LIST_ITEMS)
    # The last array is the workspace, which starts with room for every array's address.
    workspace = _read(_read(listed + 8 * (count - 1)) + _ARRAY_DATA)
    for number in range(count):
        _write(workspace + 8 * number, _read(_read(listed + 8 * number) + _ARRAY_DATA))
    scratch, first = workspace + _read(table + 8), table + 8 * HEADER_WORDS
    if workers == 1 or not moves:
        for iteration in range(iterations):
            first, arrays = table + 8 * HEADER_WORDS, _arrays_in(iteration, moves, table, workspace, scratch)
            while first < end and (workers == 1 or _read(first + 16) <= 1):
                if _stops(first, arrays):
                    return iterations - iteration
                for task in range(_read(first + 16)):
                    _call(_read(first + 8), first + 8 * ROW_WORDS, arrays, scratch, task)
                first += 8 * _read(first)
        if first == end:
            return 0
    # Tasks are numbered through the table. One counter says how many are done, and one per worker which is next.
    done = workspace + _read(table)
    for number in range(workers + 1):
        _write(done + ALIGNMENT * number, 0)
    _write(done + 8, iterations)  # The one in which the run has stopped.
    for worker in numba.prange(workers):
        _work(table, first, workspace, numba.int64(worker), workers, iterations, moves)
    return iterations - _read(done + 8)


native.start_threads()
run = native.entry_point(_run, (numba.int64,) * 5)
