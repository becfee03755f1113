"""A scatter of rows that are never stored. A task takes some columns of all rows, so their order is kept."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ...language.dtypes import compute_dtype
from ...language.kernel import Routine
from ...language.sizes import hint
from ..codegen.access import Access
from ..codegen.conversions import rounded
from ..codegen.operations import OPERATIONS
from ..codegen.task import Task
from ..codegen.vector import BYTE, WORD, Vector, least, loop
from ..matmul.blocking import Blocked, Scratch, block_of, dense

_ROWS = 64
_COLUMNS, _FEWEST_TASKS, _LINE = 128, 2, 16


class ScatterTemplate(NamedTuple):
    """All that the machine code depends on."""

    dtype: np.dtype
    combine: str
    lanes: int


class _Numbers(NamedTuple):
    length: Any
    inner: Any
    extent: Any
    index_step: Any  # From one point of the outer axes to the next.
    column_blocks: Any
    column_size: Any
    column_line: Any
    pitch: Any


def plan(routine: Routine) -> Blocked:
    """Return how to run a scatter with a feed."""
    feed, (batch, (rows,), inner_axes), (outer, length, inner) = routine.feed, routine.loops, routine.shape
    assert feed
    scratch = Scratch(feed, batch, routine.dtype)
    most = min(_COLUMNS, max(_LINE, hint(outer * inner) // _FEWEST_TASKS))
    columns = block_of(feed, inner_axes, most, _LINE)
    place, pitch = scratch.region(_ROWS, columns.size)
    (updates,) = feed.body[feed.effects[0]].operands
    stage = scratch.copy(updates, scratch.cell(place, {rows: pitch} | dense(columns)), columns.tiles | {rows: _ROWS})
    numbers = _Numbers(
        length, inner, routine.extent, routine.index_strides[0], columns.blocks, columns.size, columns.line, pitch
    )
    template = ScatterTemplate(routine.dtype, routine.combine, scratch.lanes)
    return Blocked(template, outer * columns.blocks, scratch.end * scratch.dtype.itemsize, numbers, [stage], 2)


def scratch_bytes(template: ScatterTemplate) -> Callable[[Blocked], int]:
    """Return a function that gives the scratch memory that one task needs."""
    return lambda blocked: blocked.scratch_bytes


def emit(function: ir.Function, template: ScatterTemplate) -> None:
    """Write the body of a function that runs one task."""
    dtype, combine, lanes = template
    task = Task(function, dtype)
    builder, words = task.builder, map(task.word, map(WORD, itertools.count()))
    at, stage = _Numbers(*itertools.islice(words, len(_Numbers._fields))), next(words)
    indices, result = (task.buffer(next(words), next(words)) for _ in range(2))
    outer, block = builder.udiv(task.task, at.column_blocks), builder.urem(task.task, at.column_blocks)
    per_line = task.blocks_in(at.column_line, at.column_size)
    first = builder.mul(builder.urem(block, per_line), at.column_size)
    count = least(builder, at.column_size, builder.sub(at.column_line, first))
    result = task.moved(
        result, (builder.mul(outer, at.extent), at.inner), (builder.udiv(block, per_line), at.column_line), first
    )
    first_block, wide = builder.mul(task.task, task.blocks_in(at.length, WORD(_ROWS))), compute_dtype(dtype)
    with loop(builder, WORD(0), at.length, _ROWS) as top:
        task.run_stage(stage, builder.add(first_block, builder.udiv(top, WORD(_ROWS))))
        with loop(builder, top, least(builder, builder.add(top, WORD(_ROWS)), at.length)) as row:
            target = task.word(builder.mul(outer, at.index_step), row, indices)
            start = builder.mul(builder.sub(row, top), at.pitch)

            def update(
                column: ir.Value, mask: Vector | None, target: ir.Value = target, start: ir.Value = start
            ) -> None:
                offset = builder.mul(builder.add(start, column), WORD(wide.itemsize))
                value = Access(builder, builder.gep(task.scratch, [offset], source_etype=BYTE), wide, lanes).load()
                cell = task.vector(lanes, result, (target, at.inner), column)
                cell.store(
                    value if combine == "set" else rounded(OPERATIONS[combine](cell.load(mask), value), dtype), mask
                )

            with builder.if_then(builder.icmp_unsigned("<", target, at.extent), likely=True):
                task.each_vector(count, lanes, update)
    builder.ret_void()
