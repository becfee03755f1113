"""A list of launches, compiled or fetched from the cache, and run by one native call."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numba
import numpy as np
from llvmlite import ir

from .. import cache
from ..counters import counters
from ..language import Launch
from ..rewrite import ExtraBuffers
from . import FIRST_PROCESS, driver, matmul, memory, native, nest
from .schedule import Stage, stages_of
from .template import Template, arguments_of, template_of

_PAGE = 4096


class _Code(NamedTuple):
    address: int
    scratch_bytes: Callable[[Stage], int]


_loaded: dict[tuple[Template, ...], list[_Code]] = {}


def _code_for(templates: tuple[Template, ...]) -> list[_Code]:
    """Return the machine code of one kernel's stages, from this process, from disk or from the compiler."""
    with native.compiler_lock:
        if templates in _loaded:
            return _loaded[templates]
        name = cache.name_for(native.host().identity + repr(templates))
        symbols = [f"{name}_{number}" for number in range(len(templates))]
        emitters = [matmul if template.kernel.find("dot") else nest for template in templates]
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


# The `workqueue` layer aborts the process if two threads enter it at once.
_team_lock = threading.Lock() if numba.threading_layer() == "workqueue" else None


class Program:
    """Launches that work on `array_count` arrays, and on an arena that has the number after theirs."""

    def __init__(self, launches: Sequence[Launch], array_count: int, arena_bytes: int) -> None:
        self._launch_count = len(launches)
        self._workers = 1
        # The workspace holds the arrays' addresses, the arena, partial results, task counters and scratch memory.
        arena = memory.align(8 * (array_count + 1))
        end = first_partial = arena + memory.align(arena_bytes)
        scratch_bytes = 0
        rows: list[int] = []
        for kernel, places in launches:
            buffers = [(array, offset + arena * (array == array_count)) for array, offset in places]
            stages = stages_of(kernel, extra := ExtraBuffers(len(buffers)))
            offset = first_partial
            for size in extra.sizes:
                buffers.append((array_count, offset))
                offset += memory.align(size)
            end = max(end, offset)
            for stage, code in zip(stages, _code_for(tuple(map(template_of, stages))), strict=True):
                arguments = arguments_of(stage, buffers)
                rows += driver.ROW_WORDS + len(arguments), code.address, stage.tasks, *arguments
                scratch_bytes = max(scratch_bytes, code.scratch_bytes(stage))
                self._workers = max(self._workers, min(stage.tasks, numba.config.NUMBA_NUM_THREADS))
        scratch = end + memory.ALIGNMENT * self._workers
        scratch_bytes = memory.align(scratch_bytes) + _PAGE  # Or one worker's prefetcher takes the next one's lines.
        self._workspace_bytes = scratch + scratch_bytes * self._workers
        self._table = np.array([end, scratch, scratch_bytes, *rows], np.int64)
        self._start = self._table.ctypes.data
        self._end = self._start + self._table.nbytes

    def run(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        """Run the launches. Each array must be in C order, with the size and dtype that they were planned for."""
        arrays = (*inputs, *outputs, memory.workspace(self._workspace_bytes))
        counters.launches += self._launch_count
        # GNU OpenMP dies in a forked child, so there one thread does all the tasks.
        workers = 1 if self._workers == 1 or os.getpid() != FIRST_PROCESS else self._workers
        if workers == 1 or _team_lock is None:
            driver.run(self._start, self._end, id(arrays), len(arrays), workers)
        else:
            with _team_lock:
                driver.run(self._start, self._end, id(arrays), len(arrays), workers)
