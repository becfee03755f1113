"""How a ``dot`` runs on the CPU: a matmul, a convolution or any other contraction over any number of axes.

The axes fall into groups: the *rows* that only one operand has, the *columns* that only the other has, the
*depth* that is summed, and the *batch*. A task takes a box of each group, which it sees as one flat axis.
`tiles` multiplies the operands' boxes where they lie, through tables of offsets, or after an ordinary loop nest
has copied them into scratch memory. Another nest does the elementwise work on the sums. So a convolution's
patches exist at most a box at a time.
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
from .tiles import HEIGHTS, Layout, has_masks, lanes_of, most_vectors

_DEPTH = 256  # Of a box. It also bounds each run of roundings.
_PANEL_BYTES = 1 << 18  # Of the columns' box, and of the sums: both stay in the second-level cache.
_TASK_STEPS = 1 << 15  # Vector multiply-adds: about ten microseconds.
_LEAST_PRODUCT = 512  # Multiply-adds per matrix, below which copying costs more than it saves.
_MOST_TASKS = 256
_MOST_PARTS = 16
_SHORT_RUN = 64
_AHEAD = 4  # Lines of a box that a copy prefetches.
# In units of one vector multiply-add: copying a vector, starting a run of them, transposing one, and what a
# multiply-add loses to a vector that comes from far away.
_COPY, _RUN, _TRANSPOSE, _SCATTERED = 4, 6, 6, 0.15


class Box(NamedTuple):
    """A group's tile: whole inner axes, part of one axis, and one point of the axes outside it."""

    tiles: dict[int, int]
    boxes: int  # In the group.
    size: int
    line: int  # The points of the parted axis and those inside it.
    axis: int  # The parted one.
    inner: int  # The points inside it.


class Operand(NamedTuple):
    """Where `tiles` reads an operand, and the stage that first copies it there, if one does."""

    access: Instruction
    steps: list[int]  # For each axis, innermost first: the number of boxes, and the elements from one to the next.
    line_offsets: list[int]
    depth_offsets: list[int]
    copy: Stage | None


class Product(NamedTuple):
    """A contraction's plan."""

    dtype: np.dtype
    layout: Layout
    streamed: Operand
    packed: Operand
    finish: Stage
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
    options = [_groups(kernel, first, second), _groups(kernel, second, first)]
    plans = [_Plan(kernel, groups, False) for groups in options]
    plans += [_Plan(kernel, groups, True) for groups in options if _columns_in_place(kernel, groups)]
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
    place = next(place for place in range(len(axes)) if kernel.size(axes[place + 1 :]) < max(most, 2))
    extent, inner = kernel.extents[axes[place]], kernel.size(axes[place + 1 :])
    tile, step = -(-extent // -(-extent // (most // inner))), unit // math.gcd(unit, inner)
    tile = min(extent, -(-tile // step) * step) if step <= tile else tile
    tiles = dict.fromkeys(axes[:place], 1) | {axes[place]: tile} | {a: kernel.extents[a] for a in axes[place + 1 :]}
    return Box(tiles, kernel.size(axes[:place]) * -(-extent // tile), tile * inner, extent * inner, axes[place], inner)


def _is_plain(kernel: Kernel, number: int) -> bool:
    step = kernel.body[number]
    return step.operation == "load" and not step.operands and step.dtype == register_dtype(step.dtype)


def _columns_in_place(kernel: Kernel, groups: _Groups) -> list[int]:
    """Return the innermost column axes that lie in memory in their order, with gaps that are worth multiplying."""
    if not (has_masks() and _is_plain(kernel, groups.packed)):
        return []
    axes, span = list[int](), 1
    for axis in reversed(groups.columns):
        if not span <= (stride := kernel.body[groups.packed].at.strides[axis]) <= 1.5 * kernel.size(axes):
            break
        axes, span = [axis, *axes], span + (kernel.extents[axis] - 1) * stride
    return axes


def _offsets(box: Box, strides: Sequence[int]) -> list[int]:
    offsets = np.zeros(1, np.int64)
    for axis, tile in box.tiles.items():
        offsets = np.add.outer(offsets, strides[axis] * np.arange(tile)).ravel()
    return list(offsets.tolist())


def _dense(box: Box, unit: int = 1) -> dict[int, int]:
    """Return the strides of a box whose points lie `unit` apart."""
    return {axis: unit * math.prod(list(box.tiles.values())[place + 1 :]) for place, axis in enumerate(box.tiles)}


class _Plan:
    """The boxes and copies for one choice of the operand whose axes fill the lanes, and of how it is read."""

    def __init__(self, kernel: Kernel, groups: _Groups, is_direct: bool) -> None:
        self.kernel, self.groups, self.is_direct = kernel, groups, is_direct
        (self.dot,) = kernel.find("dot")
        self.dtype = register_dtype(kernel.body[self.dot].dtype)
        self.lanes = lanes_of(self.dtype)
        self.rows_run = self._run(groups.streamed, groups.depth, groups.rows)
        self.columns_run = groups.columns if is_direct else self._run(groups.packed, groups.columns, groups.depth)
        self.result_run = self._run(kernel.effects[-1], groups.columns, groups.rows)
        # Elements that are a cache line apart along the depth are worth copying, if they are used often.
        is_near = _strides(kernel, groups.streamed)[groups.depth[-1]] <= 4
        is_used_once = kernel.size(groups.columns) <= self.lanes * most_vectors()
        self.streams_in_place = _is_plain(kernel, groups.streamed) and (is_near or is_used_once)
        self.depth = _box(kernel, groups.depth, _DEPTH, self.lanes)
        self._choose_boxes()
        self._end = 0

    def _run(self, number: int, usual: list[int], other: list[int]) -> list[int]:
        """Return the group along whose last axis a copy had best fill its lanes."""
        return usual if self._copy_cost(number, usual) <= 2 * self._copy_cost(number, other) else other

    def _copy_cost(self, number: int, run: list[int]) -> float:
        """Estimate the cost of one element of a copy."""
        strides, length = _strides(self.kernel, number), 1
        for axis in reversed(run):
            if length > 1 and strides[axis] != length * strides[run[-1]]:
                break
            length *= self.kernel.extents[axis]
        per_vector = _COPY * (max(strides[run[-1]], 1) if strides[run[-1]] <= 4 else 12)
        return (per_vector * -(-length // self.lanes) + _RUN) / length

    def _choose_boxes(self) -> None:
        """Take the largest boxes that fit the cache, and halve them until all threads have work."""
        kernel, groups, panel = self.kernel, self.groups, self.lanes * most_vectors()
        cells, batches = _PANEL_BYTES // self.dtype.itemsize, kernel.size(groups.batch)
        most = kernel.size(_columns_in_place(kernel, groups) if self.is_direct else groups.columns)
        width = min(cells // max(self.depth.size, 128), most)
        height = min(cells // max(width, 128), kernel.size(groups.rows))
        threads = numba.config.NUMBA_NUM_THREADS  # Only the depth's boxes affect the bits, and those ignore it.
        while True:
            self.columns, self.rows = (
                _box(kernel, groups.columns, width, panel),
                _box(kernel, groups.rows, height, HEIGHTS[0]),
            )
            own = kernel.body[groups.packed].at.strides
            self.column_strides = {a: own[a] for a in groups.columns} if self.is_direct else _dense(self.columns)
            self.span = 1 + sum(self.column_strides[axis] * (tile - 1) for axis, tile in self.columns.tiles.items())
            self.steps = self.rows.size * -(-self.span // self.lanes) * kernel.size(groups.depth)
            self.boxes = batches * self.rows.boxes * self.columns.boxes
            if self.boxes % threads == 0 or self.boxes >= 8 * threads or self.steps < 2 * _TASK_STEPS:
                return
            # Parting the rows repeats the reading of the columns' operand, and the other way round.
            if width >= 2 * panel and width >= height / (4 if self.streams_in_place else 1):
                width = -(-min(width, self.columns.size) // 2)
            elif height >= 4 * HEIGHTS[0]:
                height = -(-min(height, self.rows.size) // 2)
            else:
                return

    def cost(self) -> float:
        """Estimate the time, in vector multiply-adds."""
        groups, (rows, columns, depth) = self.groups, map(self.kernel.size, self.groups[3:])
        transposing, result = _TRANSPOSE / self.lanes, self.kernel.effects[-1]
        # With one vector in a row, the loads outnumber the multiply-adds.
        multiplying = self.columns.boxes * max(-(-self.span // self.lanes), 1.3) * rows
        of_rows = 0 if self.streams_in_place else self._copy_cost(groups.streamed, self.rows_run)
        of_columns = self._copy_cost(groups.packed, self.columns_run) + transposing * (self.columns_run is groups.depth)
        if self.is_direct:  # Each register tile reads the columns again, from lines that may share a cache set.
            is_scattered = _strides(self.kernel, groups.packed)[groups.depth[-1]] * self.dtype.itemsize > 256
            of_columns = is_scattered * _SCATTERED * self.rows.size / self.lanes
        of_sums = self._copy_cost(result, self.result_run) + transposing * (self.result_run is groups.rows)
        copying = of_rows * rows * self.columns.boxes + of_columns * columns * self.rows.boxes
        return (multiplying + copying) * depth + of_sums * rows * columns

    def _region(self, lines: int, length: int) -> tuple[int, int]:
        """Reserve scratch memory, and return its place and pitch: an odd number of vectors, to use all cache sets."""
        start, pitch = self._end, (-(-length // self.lanes) | 1) * self.lanes
        self._end += align(pitch * -(-lines // self.lanes) * self.lanes * self.dtype.itemsize) // self.dtype.itemsize
        return start, pitch

    def _cell(self, place: int, strides: dict[int, int]) -> Instruction:
        # A task stands at one point of a batch axis. Without a stride there, only the first point would store.
        known = dict.fromkeys(self.groups.batch, -1) | strides
        return Instruction(
            "load", self.dtype, (), LOCAL, Index(place, tuple(known.get(a, 0) for a in range(len(self.kernel.extents))))
        )

    def product(self) -> Product:
        """Lay out the scratch memory, and build the stages."""
        kernel, groups, rows, columns, depth = self.kernel, self.groups, self.rows, self.columns, self.depth
        left, right, none = kernel.body[groups.streamed], kernel.body[groups.packed], (0, 0)
        copy_rows = copy_columns = None
        if not self.streams_in_place:
            lines, line = (rows, depth) if self.rows_run is groups.depth else (depth, rows)
            place, pitch = self._region(lines.size, line.size)
            left = self._cell(place, _dense(lines, pitch) | _dense(line))
            copy_rows = self._stage(groups.streamed, left, rows, depth)
        panel = none if self.is_direct else self._region(depth.size, columns.size)
        raw = self._region(columns.size, depth.size) if self.columns_run is groups.depth else none
        if not self.is_direct:
            right = self._cell(panel[0], _dense(depth, panel[1]) | _dense(columns))
            target = self._cell(raw[0], _dense(columns, raw[1]) | _dense(depth)) if raw[1] else right
            copy_columns = self._stage(groups.packed, target, columns, depth)
        sums = self._region(rows.size, self.span)
        turned = self._region(self.span, rows.size) if self.result_run is groups.rows else none
        if turned[1]:
            result = self._cell(
                turned[0], {a: step * turned[1] for a, step in self.column_strides.items()} | _dense(rows)
            )
        else:
            result = self._cell(sums[0], _dense(rows, sums[1]) | self.column_strides)
        finish = self._stage(None, result, rows, columns)

        parted = columns.size // columns.inner - 1
        step = self.column_strides[columns.axis]
        spacing = columns.inner, self.span - parted * step, step
        share = max(1, _TASK_STEPS // self.steps, self.boxes // _MOST_TASKS)
        layout = Layout(
            share, self.boxes, *rows[1:4], *columns[1:4], *depth[1:4], *spacing, *panel, *raw, *sums, *turned
        )
        operands = self._operand(left, rows, copy_rows), self._operand(right, columns, copy_columns)
        return Product(self.dtype, layout, *operands, finish, -(-self.boxes // share), self._end * self.dtype.itemsize)

    def _operand(self, access: Instruction, box: Box, copy: Stage | None) -> Operand:
        tiles, strides = dict.fromkeys(self.groups.batch, 1) | box.tiles | self.depth.tiles, access.at.strides
        steps = [
            (-(-self.kernel.extents[axis] // tile), tile * strides[axis]) for axis, tile in reversed(tiles.items())
        ]
        words = [] if copy else [word for pair in steps if pair[0] > 1 for word in pair]
        return Operand(access, words, _offsets(box, strides), _offsets(self.depth, strides), copy)

    def _stage(self, operand: int | None, cell: Instruction, first: Box, second: Box) -> Stage:
        """Return the nest that copies a box of an operand to scratch memory, or else that finishes the sums there."""
        kernel, builder = self.kernel, BodyBuilder()
        if operand is None:
            total = builder.add(Instruction("cast", kernel.body[self.dot].dtype, (builder.add(cell),)))
            builder.copy(kernel, kernel.needed_by(kernel.effects, [self.dot]), {self.dot: total})
        else:
            value = builder.copy(kernel, kernel.needed_by([operand]), {})[operand]
            widened = builder.add(Instruction("cast", self.dtype, (value,)))
            builder.add(cell._replace(operation="store", operands=(widened,)))
        by_axis = dict.fromkeys(self.groups.batch, 1) | first.tiles | second.tiles
        tiles = list(by_axis.values())
        nest = coalesce(with_axes(builder.finish(kernel.extents), list(by_axis)), tiles)
        (local,) = (step for step in nest.body if step.buffer == LOCAL)
        vector = max(axis for axis, stride in enumerate(local.at.strides) if stride == 1)
        order = sorted(range(len(tiles)), key=lambda axis: (tiles[axis] > 1, -local.at.strides[axis], axis == vector))
        ahead = (order[-2], _AHEAD) if len(order) > 1 and tiles[order[-2]] > _AHEAD else ()
        if tiles[vector] <= _SHORT_RUN and len(order) > 1 and tiles[order[-2]] > 4:
            order[-2:] = order[-1], order[-2]  # Its mask is then worked out once for many runs.
        return Stage(nest, Schedule(tuple(order), (), vector, native_lanes(nest), ahead=ahead), tuple(tiles))
