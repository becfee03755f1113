"""One kernel's rows in the driver's table: its schedule, its machine code, and its arguments for some sizes."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ... import cache
from ...counters import counters
from ...interrupts import Hold
from ...language.kernel import STOP, Kernel, Routine
from ...language.rewrite import ExtraBuffers
from ..codegen import loops, routines
from ..codegen.schedule import Stage, stages_of
from ..codegen.task import KERNEL_TYPE
from ..codegen.template import LoopTemplate, arguments_of, template_of
from ..fed import attention, scatter
from ..matmul import contraction, microkernel, tiles
from ..matmul.blocking import Blocked, Offsets, Operand, Product
from . import driver, memory, native


class Table(NamedTuple):
    """The values of some `Offsets`. Many rows share them, so a row holds only the way there."""

    array: np.ndarray
    address: int  # In words.


class Rows(NamedTuple):
    """A kernel's rows for some values of its sizes."""

    scheduled: "Scheduled"
    numbers: list[int]
    tables: list[Table]


class _Code(NamedTuple):
    address: int
    scratch_bytes: Callable[[Any], int]  # Given the stage.


class _Row(NamedTuple):
    address: int
    tasks: int
    arguments: list[Any]  # Ints, sizes, and `Offsets`.
    scratch_bytes: int


class _Buffer(int):
    """Marks an argument as a buffer's number."""


_loaded: dict[tuple[Any, ...], list[_Code]] = {}


_EMITTERS: dict[type, Any] = {
    LoopTemplate: loops,
    routines.RoutineTemplate: routines,
    microkernel.MicrokernelTemplate: microkernel,
    tiles.TilesTemplate: tiles,
    attention.AttentionTemplate: attention,
    scatter.ScatterTemplate: scatter,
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
                function = ir.Function(module, KERNEL_TYPE, symbol)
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


def _rows(kernel: Kernel | Routine, buffer_count: int) -> tuple[list[_Row], int]:
    """Return the driver's rows for a kernel, and the bytes of its partial results."""
    buffers: list[tuple[int, int]] = [(_Buffer(number), 0) for number in range(buffer_count)]
    if kernel is STOP:
        return [_Row(0, 0, list(buffers[0]), 0)], 0
    if isinstance(kernel, Routine) and kernel.feed:
        return [_blocked_row((scatter if kernel.name == "scatter" else attention).plan(kernel), buffers)], 0
    if isinstance(kernel, Routine):
        (code,) = _code_for((routines.template_of(kernel),))
        return [_Row(code.address, *routines.tasks_and_arguments(kernel, buffers), code.scratch_bytes(kernel))], 0
    extra, end = ExtraBuffers(buffer_count), 0
    steps = contraction.plan(kernel, extra) if kernel.find("dot") else [kernel]
    plans = [stages_of(step, extra) if isinstance(step, Kernel) else step for step in steps]
    for size in extra.sizes:
        buffers.append((_Buffer(buffer_count), end))
        end += memory.align(size)
    rows = []
    for plan in plans:
        if isinstance(plan, Product):
            rows.append(_product_row(plan, buffers))
        else:
            codes = zip(plan, _code_for(tuple(map(template_of, plan))), strict=True)
            rows += [_Row(code.address, x.tasks, arguments_of(x, buffers), code.scratch_bytes(x)) for x, code in codes]
    return rows, end


def _stage_words(stage: Stage | None, buffers: list[tuple[int, int]]) -> list[int]:
    """Return a stage's address and arguments, for a function that calls it. It is compiled apart, as many share it."""
    return [_code_for((template_of(stage),))[0].address, *arguments_of(stage, buffers)] if stage else [0]


def _blocked_row(plan: Blocked, buffers: list[tuple[int, int]]) -> _Row:
    numbers = [_code_for((x,))[0].address if type(x) in _EMITTERS else x for x in plan.numbers]
    own, stages = list(itertools.chain(*buffers[-plan.buffers :])), [_stage_words(x, buffers) for x in plan.stages]
    starts = itertools.accumulate(map(len, stages[:-1]), initial=len(numbers) + len(stages) + len(own))
    (code,) = _code_for((plan.template,))
    return _Row(code.address, plan.tasks, [*numbers, *starts, *own, *itertools.chain(*stages)], plan.scratch_bytes)


def _product_row(product: Product, buffers: list[tuple[int, int]]) -> _Row:
    """Lay out the microkernel's arguments."""

    def of_operand(operand: Operand) -> list[int]:
        access = operand.access
        array, start = (-1, 0) if operand.copy else buffers[access.buffer]
        return [array, start + access.at.offset * access.dtype.itemsize, len(operand.steps) // 2, *operand.steps]

    left, right = product.streamed, product.packed
    condition = [*buffers[product.condition[0]], product.condition[1]] if product.condition else [-1, 0, 0]
    stages = (_stage_words(stage, buffers) for stage in (left.copy, right.copy, product.combine, product.finish))
    tables = left.line_offsets, left.depth_offsets, right.depth_offsets
    parts = [condition, *stages, of_operand(left), of_operand(right)]
    starts = itertools.accumulate(map(len, parts[:-1]), initial=len(product.layout) + len(microkernel.Slots._fields))
    (multiply,) = _code_for((tiles.TilesTemplate(product.dtype),))
    slots = microkernel.Slots._make([multiply.address, *starts, *tables])
    (code,) = _code_for((microkernel.MicrokernelTemplate(product.dtype),))
    arguments = [*product.layout, *slots, *itertools.chain(*parts)]
    return _Row(code.address, product.tasks, arguments, code.scratch_bytes(product))


@functools.lru_cache(maxsize=4096)
def _table_of(numbers: tuple[int, ...]) -> Table:
    """Return the table for the tiles and then the strides of some `Offsets`."""
    axes = zip(numbers, numbers[len(numbers) // 2 :], strict=False)
    steps = [np.arange(tile, dtype=np.int64) * stride for tile, stride in axes if tile != 1] or [np.zeros(1, np.int64)]
    offsets = functools.reduce(np.add.outer, steps)
    return Table(offsets, memory.address_of(offsets) // 8)


class Scheduled:
    """A kernel's rows, as places in a list of `numbers`. Those may be sizes, and none comes twice."""

    def __init__(self, kernel: Kernel | Routine, buffer_count: int) -> None:
        rows, partial_bytes = _rows(kernel, buffer_count)
        sources: dict[Any, int] = {}

        def source_of(number: int) -> int:
            return sources.setdefault(number, len(sources))

        words: list[Any] = []
        ways, self._tables = [], []
        for row in rows:
            words += driver.ROW_WORDS + len(row.arguments), row.address, row.tasks
            start = len(words)
            for argument in row.arguments:
                if type(argument) is Offsets:  # The word counts from the row's first argument to the table.
                    ways.append(len(words))
                    self._tables.append(operator.itemgetter(*map(source_of, argument.tiles + argument.strides)))
                words.append(-start if type(argument) is Offsets else argument)
        self.words = np.array(list(map(source_of, words)), np.int64)
        # Some words hold a buffer's number, with an offset in the next; and some lead to the tables, in their order.
        self.buffers = np.array([place for place, word in enumerate(words) if type(word) is _Buffer], np.int64)
        self.ways = np.array(ways, np.int64)
        # For each row its tasks, its scratch memory, and the bytes of one more buffer after the kernel's own.
        self.needs = np.array([list(map(source_of, (x.tasks, x.scratch_bytes, partial_bytes))) for x in rows], np.int64)
        self.numbers = list(sources)

    def bind(self, numbers: list[int]) -> Rows:
        """Return the rows for these values of the numbers."""
        return Rows(self, numbers, [_table_of(pick(numbers)) for pick in self._tables])
