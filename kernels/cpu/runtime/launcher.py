"""A list of launches, compiled or fetched from the cache, and run by one native call."""

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir

from ... import cache
from ...counters import counters
from ...interrupts import Hold
from ...language.kernel import STOP, Kernel, Launch, Routine
from ...language.rewrite import ExtraBuffers
from .. import FIRST_PROCESS
from ..codegen import loops, routines
from ..codegen.schedule import Stage, stages_of
from ..codegen.template import LoopTemplate, arguments_of, template_of
from ..matmul import contraction, microkernel
from ..matmul.blocking import Operand, Product
from . import driver, memory, native

_PAGE = 4096


class _Code(NamedTuple):
    address: int
    scratch_bytes: Callable[[Any], int]  # Given the stage.


class _Row(NamedTuple):
    address: int
    tasks: int
    arguments: list[int]
    scratch_bytes: int


_loaded: dict[tuple[Any, ...], list[_Code]] = {}


_EMITTERS: dict[type, Any] = {
    LoopTemplate: loops,
    routines.RoutineTemplate: routines,
    microkernel.MicrokernelTemplate: microkernel,
}


def _code_for(templates: tuple[Any, ...]) -> list[_Code]:
    """Return the machine code of one kernel's stages, from this process, from disk or from the compiler."""
    if loaded := _loaded.get(templates):
        return loaded
    with Hold(), native.compiler_lock:  # llvmlite does not survive an interrupt between its calls.
        if templates in _loaded:
            return _loaded[templates]
        name = cache.name_for(native.host().identity + repr(templates))
        symbols = [f"{name}_{number}" for number in range(len(templates))]
        emitters = [_EMITTERS[type(template)] for template in templates]
        if code := cache.read(name):
            counters.disk_hits += 1
        else:
            module = native.new_module(name)
            for symbol, emitter, template in zip(symbols, emitters, templates, strict=True):
                function = ir.Function(module, driver.KERNEL_TYPE, symbol)
                function.attributes.add("nounwind")
                emitter.emit(function, template)
            code = native.object_code(module)
            counters.compiles += 1
            cache.write(name, code)
        find = native.load(code)
        _loaded[templates] = [
            _Code(find(symbol), emitter.scratch_bytes(template))
            for symbol, emitter, template in zip(symbols, emitters, templates, strict=True)
        ]
        return _loaded[templates]


def _rows(kernel: Kernel | Routine, buffers: list[tuple[int, int]], free: tuple[int, int]) -> tuple[list[_Row], int]:
    """Return the driver's rows for a kernel, and where its partial results end if they start at `free`."""
    array, end = free
    if kernel is STOP:
        return [_Row(0, 0, list(buffers[0]), 0)], end
    if isinstance(kernel, Routine):
        (code,) = _code_for((routines.template_of(kernel),))
        return [_Row(code.address, *routines.tasks_and_arguments(kernel, buffers), code.scratch_bytes(kernel))], end
    extra = ExtraBuffers(len(buffers))
    steps = contraction.plan(kernel, extra) if kernel.find("dot") else [kernel]
    plans = [stages_of(step, extra) if isinstance(step, Kernel) else step for step in steps]
    for size in extra.sizes:
        buffers, end = [*buffers, (array, end)], end + memory.align(size)
    rows = []
    for plan in plans:
        if isinstance(plan, Product):
            rows.append(_product_row(plan, buffers))
        else:
            codes = zip(plan, _code_for(tuple(map(template_of, plan))), strict=True)
            rows += [_Row(code.address, x.tasks, arguments_of(x, buffers), code.scratch_bytes(x)) for x, code in codes]
    return rows, end


def _product_row(product: Product, buffers: list[tuple[int, int]]) -> _Row:
    """Lay out the microkernel's arguments. Each stage is compiled apart, since many products share it."""

    def of_stage(stage: Stage | None) -> list[int]:
        return [_code_for((template_of(stage),))[0].address, *arguments_of(stage, buffers)] if stage else [0]

    def of_operand(operand: Operand) -> list[int]:
        access = operand.access
        array, start = (-1, 0) if operand.copy else buffers[access.buffer]
        return [array, start + access.at.offset * access.dtype.itemsize, len(operand.steps) // 2, *operand.steps]

    left, right = product.streamed, product.packed
    condition = [*buffers[product.condition[0]], product.condition[1]] if product.condition else [-1, 0, 0]
    stages = map(of_stage, (left.copy, right.copy, product.combine, product.finish))
    tables = left.line_offsets, left.depth_offsets, right.depth_offsets
    parts = microkernel.Slots._make([condition, *stages, of_operand(left), of_operand(right), *tables])
    slots = itertools.accumulate(map(len, parts[:-1]), initial=len(product.layout) + len(parts))
    (code,) = _code_for((microkernel.MicrokernelTemplate(product.dtype),))
    return _Row(
        code.address, product.tasks, [*product.layout, *slots, *itertools.chain(*parts)], code.scratch_bytes(product)
    )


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


class Launcher:
    """Launches that work on `array_count` arrays, and on an arena that has the number after theirs."""

    def __init__(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> None:
        self._launch_count = sum(kernel is not STOP for kernel, _ in launches)
        self._workers = 1
        # The workspace holds the arrays' addresses, the arena, partial results, task counters and scratch memory.
        arena = memory.align(8 * (array_count + 1))
        end = first_partial = arena + memory.align(arena_bytes)
        scratch_bytes = 0
        rows: list[int] = []
        for kernel, places in launches:
            buffers = [(array, offset + arena * (array == array_count)) for array, offset in places]
            own_rows, own_end = _rows(kernel, buffers, (array_count, first_partial))
            end = max(end, own_end)
            for row in own_rows:
                rows += driver.ROW_WORDS + len(row.arguments), row.address, row.tasks, *row.arguments
                scratch_bytes = max(scratch_bytes, row.scratch_bytes)
                self._workers = max(self._workers, min(row.tasks, _most_workers))
        if self._workers > 1:
            _parallel_launchers.add(self)
        scratch = end + memory.ALIGNMENT * (self._workers + 1)
        scratch_bytes = memory.align(scratch_bytes) + _PAGE  # Or one worker's prefetcher takes the next one's lines.
        self._bytes = scratch + scratch_bytes * self._workers
        header = end, scratch, scratch_bytes, driver.YIELD, driver.HEADER_WORDS + len(rows), array_count + 1
        self._table = np.array([*header, *rows], np.int64)
        self._start = self._table.ctypes.data

    def run(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> bool:
        """Run the launches. Each array must be in C order, with the size and dtype that they were planned for."""
        if (workspace := _workspaces.find()) is None or len(workspace) < self._bytes:
            del workspace  # The old one goes before the new one comes.
            workspace = _workspaces.replace(self._bytes, self)
        arrays = [*inputs, *outputs, workspace]
        counters.launches += self._launch_count
        # GNU OpenMP dies in a forked child, so there one thread does all the tasks.
        if self._workers == 1 or os.getpid() != FIRST_PROCESS:
            return _drive(self._start, id(arrays), 1)
        with _team_lock:
            return _drive(self._start, id(arrays), self._workers)
