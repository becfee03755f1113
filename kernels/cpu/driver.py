"""The one Numba function that runs a whole plan, on all cores and without the GIL.

A plan is a table of 64-bit words. Its header holds the offsets into the workspace of the task counters
and of the workers' scratch memory, and the scratch bytes per worker. Each row after that holds its own
length, a function's address, a task count, and the function's arguments.
"""

import contextlib
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from . import native
from .memory import ALIGNMENT

HEADER_WORDS = 3
ROW_WORDS = 3

_WORD = ir.IntType(64)
_POINTER = ir.PointerType()
KERNEL_TYPE = ir.FunctionType(ir.VoidType(), [_POINTER, _POINTER, _POINTER, _WORD])  # arguments, arrays, scratch, task

# Asking NumPy for an array's address takes longer than a small kernel runs. So the driver reads the
# addresses out of a tuple of arrays, by the layouts that CPython's and NumPy's C interfaces fix.
_TUPLE_ITEMS = tuple.__basicsize__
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
def _claim(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", builder.inttoptr(values[0], _WORD.as_pointer()), _WORD(1), "monotonic")

    return numba.int64(numba.int64), emit


@intrinsic
def _call(_: Any, function: Any, arguments: Any, arrays: Any, scratch: Any, task: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = [builder.inttoptr(value, _POINTER) for value in values[1:4]]
        builder.call(builder.inttoptr(values[0], KERNEL_TYPE.as_pointer()), [*pointers, values[4]])
        return context.get_dummy_value()

    return numba.void(*[numba.int64] * 5), emit


@numba.njit(parallel=True, nogil=True, error_model="numpy")
def _run(table: int, end: int, arrays: int, count: int, workers: int) -> None:
    # The last array is the workspace, which starts with room for every array's address.
    workspace = _read(_read(arrays + _TUPLE_ITEMS + 8 * (count - 1)) + _ARRAY_DATA)
    for number in range(count):
        _write(workspace + 8 * number, _read(_read(arrays + _TUPLE_ITEMS + 8 * number) + _ARRAY_DATA))
    counters = workspace + _read(table)
    scratch = workspace + _read(table + 8)
    scratch_bytes = _read(table + 16)
    row = table + 8 * HEADER_WORDS
    while row < end:
        function = _read(row + 8)
        tasks = _read(row + 16)
        arguments = row + 8 * ROW_WORDS
        team = min(workers, tasks)
        if team == 1:
            for task in range(tasks):
                _call(function, arguments, workspace, scratch, task)
        else:
            for member in range(team):
                _write(counters + ALIGNMENT * member, tasks * member // team)
            # A worker starts on its own share, which keeps its data in its own cache from one kernel
            # to the next, and then helps the others, since `prange` alone would leave it idle.
            for unsigned in numba.prange(team):
                worker = numba.int64(unsigned)
                for turn in range(team):
                    owner = (worker + turn) % team
                    claimed = _claim(counters + ALIGNMENT * owner)
                    while claimed < tasks * (owner + 1) // team:
                        _call(function, arguments, workspace, scratch + worker * scratch_bytes, claimed)
                        claimed = _claim(counters + ALIGNMENT * owner)
        row += 8 * _read(row)


with contextlib.suppress(RuntimeError):  # Numba found no folder that it can write.
    _run.enable_caching()

run = native.entry_point(_run, (numba.int64,) * 5)
