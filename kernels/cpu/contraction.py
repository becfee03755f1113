"""How a ``dot`` runs on the CPU: a matmul, a convolution or any other contraction over any number of axes.

The axes fall into groups: the *rows* that only one operand has, the *columns* that only the other has, the
*depth* that is summed, and the *batch*. A task takes a box of each group, which it sees as one flat axis.
Ordinary loop nests copy the operands' boxes into scratch memory, `tiles` multiplies them there, and another
nest does the elementwise work on the sums. So a convolution's patches exist only a box at a time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from ..language import Index, Instruction, Kernel
from ..rewrite import BodyBuilder, ExtraBuffers, coalesce, contiguous_index, split_axis, with_axes, without_idle_axes
from .conversions import register_dtype
from .memory import align
from .schedule import LOCAL, Schedule, Stage, native_lanes
from .tiles import HEIGHTS, Layout, lanes_of, most_vectors

_DEPTH = 256  # Of a box. It also bounds each run of roundings.
_PANEL_BYTES = 1 << 18  # Of the columns' box, and of the sums: both stay in the second-level cache.
_TASK_STEPS = 1 << 15  # Vector multiply-adds: about ten microseconds.
_LEAST_PRODUCT = 512  # Multiply-adds per matrix, below which copying costs more than it saves.
_MOST_TASKS = 256
_MOST_PARTS = 16
_SHORT_RUN = 64
# In units of one vector multiply-add: copying a vector, and transposing one.
_COPY, _TRANSPOSE = 3, 6


class Box(NamedTuple):
    """A group's tile: whole inner axes, part of one axis, and one point of the axes outside it."""

    tiles: dict[int, int]
    boxes: int  # In the group.
    size: int
    line: int  # The points of the parted axis and those inside it.


class Product(NamedTuple):
    """A contraction's plan. Its stages copy the rows' operand (unless None) and the columns', and finish the sums."""

    dtype: np.dtype
    layout: Layout
    stages: tuple[Stage | None, Stage, Stage]
    in_place: Instruction | None  # The load of the rows' operand, if that needs no copy.
    batch: list[tuple[int, int]]  # Its batch axes, innermost first: the extent and the stride.
    tasks: int
    scratch_bytes: int


class _Groups(NamedTuple):
    streamed: int  # The operand that has the rows. Its elements are read one by one.
    packed: int
    batch: list[int]
    rows: list[int]
    columns: list[int]
    depth: list[int]


def plan(kernel: Kernel, buffers: ExtraBuffers) -> tuple[Product, list[Kernel]] | None:
    """Return how to run a ``dot``, and any kernel that must follow; or None if it had better be a plain sum."""
    (number,) = kernel.find("dot")
    first, second = kernel.body[number].operands
    options = [_groups(kernel, first, second), _groups(kernel, second, first)]
    rows, columns, depth = map(kernel.size, options[0][3:])
    if min(rows, columns) == 1 or rows * columns * depth < _LEAST_PRODUCT:
        return None
    kernel, after = _with_split_depth(kernel, options[0], buffers)
    first, second = kernel.body[kernel.find("dot")[0]].operands
    plans = [_Plan(kernel, _groups(kernel, *pair)) for pair in ((first, second), (second, first))]
    return min(plans, key=_Plan.cost).product(), after


def _strides(kernel: Kernel, number: int) -> tuple[int, ...]:
    """Return the strides of the load or store that matters most to an instruction."""
    accesses = [kernel.body[each] for each in kernel.needed_by([number]) if kernel.body[each].buffer >= 0]
    return tuple(map(abs, accesses[-1].at.strides)) if accesses else (0,) * len(kernel.extents)


def _groups(kernel: Kernel, streamed: int, packed: int) -> _Groups:
    dot, ours, theirs = kernel.body[kernel.find("dot")[0]], kernel.spans[streamed], kernel.spans[packed]
    rows, columns = dot.kept & ours - theirs, dot.kept & theirs - ours
    result, summed = _strides(kernel, kernel.effects[-1]), _strides(kernel, max(streamed, packed))
    kept = [sorted(axes, key=lambda axis: -result[axis]) for axes in (dot.kept - rows - columns, rows, columns)]
    batch, row_axes, column_axes = kept
    return _Groups(streamed, packed, batch, row_axes, column_axes, sorted(dot.reduced, key=lambda axis: -summed[axis]))


def _with_split_depth(kernel: Kernel, groups: _Groups, buffers: ExtraBuffers) -> tuple[Kernel, list[Kernel]]:
    """Where a long sum has too few results to share among threads, make parts of it a batch, and add those after."""
    (number,) = kernel.find("dot")
    dot, axis = kernel.body[number], groups.depth[0]
    results, depth = kernel.size(dot.kept), kernel.size(dot.reduced)
    most = min(_MOST_PARTS, depth // (4 * _DEPTH), _PANEL_BYTES // results, results * depth // (16 * _TASK_STEPS))
    parts = next((count for count in range(most, 1, -1) if kernel.extents[axis] % count == 0), 1)
    if parts == 1 or (parts, len(groups.depth)) == (kernel.extents[axis], 1):
        return kernel, []
    if parts < kernel.extents[axis]:
        kernel = split_axis(kernel, axis, kernel.extents[axis] // parts)
    dot, wide = kernel.body[number], register_dtype(dot.dtype)
    result = _strides(kernel, kernel.effects[-1])
    at = contiguous_index(kernel, [axis, *sorted(dot.kept, key=lambda other: -result[other])])
    cell = Instruction("load", wide, (), buffers.add(parts * results * wide.itemsize), at)
    partial, total = BodyBuilder(), BodyBuilder()
    moved = partial.copy(kernel, kernel.needed_by(dot.operands), {})
    operands = tuple(moved[operand] for operand in dot.operands)
    part = partial.add(Instruction("dot", wide, operands, reduced=dot.reduced - {axis}, kept=dot.kept | {axis}))
    partial.add(cell._replace(operation="store", operands=(part,)))
    added = total.add(Instruction("sum", dot.dtype, (total.add(cell),), reduced=frozenset([axis]), kept=dot.kept))
    total.copy(kernel, kernel.needed_by(kernel.effects, [number]), {number: added})
    return partial.finish(kernel.extents), [coalesce(without_idle_axes(total.finish(kernel.extents)))]


def _box(kernel: Kernel, axes: Sequence[int], most: int, unit: int = 1) -> Box:
    """Return a box of at most about `most` points, and if it can, of a multiple of `unit`."""
    tiles, inside = dict.fromkeys(axes, 1), 1
    for place, axis in reversed(list(enumerate(axes))):
        extent = kernel.extents[axis]
        if inside * extent > most or not place:
            pieces = -(-extent // max(1, most // inside))
            step = unit // math.gcd(unit, inside)
            tile = -(-extent // pieces)
            tiles[axis] = tile = min(extent, -(-tile // step) * step) if step <= tile else tile
            return Box(tiles, kernel.size(axes[:place]) * -(-extent // tile), tile * inside, extent * inside)
        tiles[axis], inside = extent, inside * extent
    return Box(tiles, 1, 1, 1)


def _stride_of(kernel: Kernel, load: Instruction, axes: Sequence[int]) -> int | None:
    """Return the one stride with which a load walks these axes, if it has one."""
    unit, steps = load.at.strides[axes[-1]], contiguous_index(kernel, axes).strides
    return unit if all(load.at.strides[axis] == unit * steps[axis] for axis in axes) else None


class _Plan:
    """The boxes and copies for one choice of the operand whose axes fill the lanes."""

    def __init__(self, kernel: Kernel, groups: _Groups) -> None:
        self.kernel, self.groups = kernel, groups
        (self.dot,) = kernel.find("dot")
        self.dtype = register_dtype(kernel.body[self.dot].dtype)
        self.lanes = lanes_of(self.dtype)
        load = kernel.body[groups.streamed]
        is_plain = load.operation == "load" and not load.operands and load.dtype == self.dtype
        self.row_stride = _stride_of(kernel, load, groups.rows) if is_plain else None
        self.is_in_place = self.row_stride is not None and _stride_of(kernel, load, groups.depth) == 1
        self.rows_run = self._run(groups.streamed, groups.depth, groups.rows)
        self.columns_run = self._run(groups.packed, groups.columns, groups.depth)
        self.result_run = self._run(kernel.effects[-1], groups.columns, groups.rows)
        self.depth = _box(kernel, groups.depth, _DEPTH, self.lanes)
        self._choose_boxes()

    def _run(self, number: int, usual: list[int], other: list[int]) -> list[int]:
        """Return the group along whose last axis a copy had best fill its lanes."""
        strides = _strides(self.kernel, number)

        def cost(axes: list[int]) -> float:
            extent, stride = self.kernel.extents[axes[-1]], strides[axes[-1]]
            return (stride if stride <= 4 else 16) / min(extent, self.lanes)

        return usual if cost(usual) <= 2 * cost(other) else other

    def _choose_boxes(self) -> None:
        """Take the largest boxes that fit the cache, and halve them until all threads have work."""
        kernel, groups, panel = self.kernel, self.groups, self.lanes * most_vectors()
        cells, batches = _PANEL_BYTES // self.dtype.itemsize, kernel.size(groups.batch)
        width = min(cells // max(self.depth.size, 128), kernel.size(groups.columns))
        height = min(cells // max(width, 128), kernel.size(groups.rows))
        threads = numba.config.NUMBA_NUM_THREADS  # Only the depth's boxes affect the bits, and those ignore it.
        while True:
            self.columns, self.rows = (
                _box(kernel, groups.columns, width, panel),
                _box(kernel, groups.rows, height, HEIGHTS[0]),
            )
            self.steps = self.rows.size * -(-self.columns.size // self.lanes) * kernel.size(groups.depth)
            self.boxes = batches * self.rows.boxes * self.columns.boxes
            is_even = self.boxes % threads == 0 or self.boxes >= 8 * threads
            if is_even or self.steps < 2 * _TASK_STEPS:
                return
            # Parting the rows repeats the copy of the columns' operand, and the other way round.
            if width >= 2 * panel and (self.is_in_place or width >= height):
                width = -(-min(width, self.columns.size) // 2)
            elif height >= 4 * HEIGHTS[0]:
                height = -(-min(height, self.rows.size) // 2)
            else:
                return

    def _copy_cost(self, number: int, run: list[int]) -> float:
        """Estimate the cost of one element of a copy."""
        stride = _strides(self.kernel, number)[run[-1]]
        length = self.kernel.size(run) if number in self.kernel.effects else self.kernel.extents[run[-1]]
        return _COPY * (max(stride, 1) if stride <= 4 else 12) * -(-length // self.lanes) / length

    def cost(self) -> float:
        """Estimate the time, in vector multiply-adds."""
        groups, (rows, columns, depth) = self.groups, map(self.kernel.size, self.groups[3:])
        vectors, transposing = -(-self.columns.size // self.lanes), _TRANSPOSE / self.lanes
        # With one vector in a row, the loads outnumber the multiply-adds.
        multiplying = self.columns.boxes * max(vectors, 1.3) * rows * depth
        of_rows = 0 if self.is_in_place else self._copy_cost(groups.streamed, self.rows_run)
        of_columns = self._copy_cost(groups.packed, self.columns_run) + transposing * (self.columns_run is groups.depth)
        of_sums = self._copy_cost(self.kernel.effects[-1], self.result_run) + transposing * (
            self.result_run is groups.rows
        )
        copying = of_rows * rows * self.columns.boxes + of_columns * columns * self.rows.boxes
        return multiplying + copying * depth + of_sums * rows * columns

    def _pitch(self, size: int) -> int:
        """Return the elements from one line of a box to the next: an odd number of vectors, to use all cache sets."""
        return (-(-size // self.lanes) | 1) * self.lanes

    def product(self) -> Product:
        """Lay out the scratch memory, and build the stages."""
        groups, rows, columns, depth = self.groups, self.rows, self.columns, self.depth
        end = 0

        def region(lines: Box, line: Box) -> tuple[int, int]:
            nonlocal end
            start, pitch = end, self._pitch(line.size)
            end += align(pitch * -(-lines.size // self.lanes) * self.lanes * self.dtype.itemsize) // self.dtype.itemsize
            return start, pitch

        panel, sums = region(depth, columns), region(rows, columns)
        raw = region(columns, depth) if self.columns_run is groups.depth else (0, 0)
        turned = region(columns, rows) if self.result_run is groups.rows else (0, 0)
        load, copy_rows = self.kernel.body[groups.streamed], None
        if self.is_in_place:
            streamed = 0, self.row_stride or 0, 1
        elif self.rows_run is groups.depth:
            streamed = *(place := region(rows, depth)), 1
            copy_rows = self._stage(groups.streamed, (groups.rows, groups.depth), rows, depth, place)
        else:
            place = region(depth, rows)
            streamed = place[0], 1, place[1]
            copy_rows = self._stage(groups.streamed, (groups.rows, groups.depth), depth, rows, place)
        lines = (columns, depth, raw) if raw[1] else (depth, columns, panel)
        copy_columns = self._stage(groups.packed, (groups.columns, groups.depth), *lines)
        finish = self._stage(
            None, (groups.rows, groups.columns), *((columns, rows, turned) if turned[1] else (rows, columns, sums))
        )
        share = max(1, _TASK_STEPS // self.steps, self.boxes // _MOST_TASKS)
        layout = Layout(share, self.boxes, *rows[1:], *columns[1:], *depth[1:], *streamed, *panel, *raw, *sums, *turned)
        batch = (
            [(self.kernel.extents[a], load.at.strides[a]) for a in reversed(groups.batch)] if self.is_in_place else []
        )
        stages, scratch_bytes = (copy_rows, copy_columns, finish), end * self.dtype.itemsize
        in_place = load if self.is_in_place else None
        return Product(self.dtype, layout, stages, in_place, batch, -(-self.boxes // share), scratch_bytes)

    def _stage(
        self, operand: int | None, groups: tuple[list[int], list[int]], lines: Box, line: Box, place: tuple[int, int]
    ) -> Stage:
        """Return the nest that copies a box of an operand to scratch memory, or else that finishes the sums there."""
        kernel, builder = self.kernel, BodyBuilder()
        strides = [0] * len(kernel.extents)
        for box, stride in ((line, 1), (lines, place[1])):
            for axis in reversed(box.tiles):
                strides[axis], stride = stride, stride * box.tiles[axis]
        for axis in self.groups.batch:
            strides[axis] = -1  # A task stands at one point of it. Without a stride, only the first would store.
        cell = Instruction("load", self.dtype, (), LOCAL, Index(place[0], tuple(strides)))
        if operand is None:
            total = builder.add(Instruction("cast", kernel.body[self.dot].dtype, (builder.add(cell),)))
            builder.copy(kernel, kernel.needed_by(kernel.effects, [self.dot]), {self.dot: total})
        else:
            value = builder.copy(kernel, kernel.needed_by([operand]), {})[operand]
            builder.add(
                cell._replace(operation="store", operands=(builder.add(Instruction("cast", self.dtype, (value,))),))
            )
        axes = [*self.groups.batch, *groups[0], *groups[1]]
        tiles = [{**lines.tiles, **line.tiles}.get(axis, 1) for axis in axes]
        nest = coalesce(with_axes(builder.finish(kernel.extents), axes), tiles)
        (local,) = (step for step in nest.body if step.buffer == LOCAL)
        vector = max(axis for axis, stride in enumerate(local.at.strides) if stride == 1)
        order = sorted(range(len(tiles)), key=lambda axis: (tiles[axis] > 1, axis == vector))
        longest = max(order, key=lambda axis: tiles[axis] * (axis != vector))
        if tiles[vector] <= _SHORT_RUN and longest != vector:  # Its mask is then worked out once for many runs.
            order.append(order.pop(order.index(longest)))
        return Stage(nest, Schedule(tuple(order), (), vector, native_lanes(nest)), tuple(tiles))
