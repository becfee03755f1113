"""How a ``dot`` runs on the CPU: a matmul, a convolution or any other contraction over any number of axes.

The axes fall into groups: the *rows* that only one operand has, the *columns* that only the other has, the
*depth* that is summed, and the *batch*. A task takes a block of each group, which it sees as one flat axis.
The microkernel multiplies the operands' blocks where they lie, through tables of offsets, or after an ordinary loop
nest has copied them into scratch memory. Another nest does the elementwise work on the sums. So a convolution's
patches exist at most a block at a time.
"""

import enum

import numba

from ...language.dtypes import compute_dtype
from ...language.kernel import Instruction, Kernel
from ...language.rewrite import BodyBuilder, ExtraBuffers, coalesce, contiguous_index, split_axis, without_idle_axes
from ...language.sizes import Size, hint
from . import winograd
from .blocking import (
    TASK_STEPS,
    Groups,
    Product,
    Scratch,
    block_of,
    dense,
    extents_of,
    groups_of,
    has_runs,
    is_plain,
    panel_step_of,
    places_of,
    strides_of,
    with_columns_lined_up,
)
from .microkernel import Layout
from .tiles import HEIGHTS, lanes_of, panel_of

_DEPTH = 256  # Of a block. It also bounds each run of roundings.
_COLUMNS = 256  # Of a block.
_BLOCK_BYTES = 1 << 17  # Of the rows' block, and of the sums: both stay in the second-level cache.
_SHALLOW, _SHALLOW_BYTES = 64, 1 << 14  # A depth up to which the sums take so little memory.
_NEAR_BYTES = 256
_MOST_PARTIAL_SUMS = 1 << 18
_LEAST_PRODUCT = 512  # Multiply-adds per matrix, below which copying costs more than it saves.
_MOST_LINED_UP = 1 << 22  # Elements.
_MOST_TASKS = 256
_MOST_PARTS = 16
_FEW_COLUMNS = 8
_WINOGRAD_MARGIN = 0.85
# In units of one vector multiply-add: copying a vector, starting a run of them, transposing one, and how much
# dearer a copy is that leaves the cache.
_COPY, _RUN, _TRANSPOSE, _FAR = 4, 6, 6, 1.5


class _Way(enum.Enum):
    """How the operand with the columns is read."""

    PACKED = enum.auto()  # It lies in panels already.
    IN_PLACE = enum.auto()
    COPIED = enum.auto()  # Each task copies its blocks.
    LINED_UP = enum.auto()  # A kernel before the product copies all of it, once.


def plan(kernel: Kernel, buffers: ExtraBuffers) -> list[Product | Kernel]:
    """Return the steps that run a ``dot``. It stays a kernel if it had better be a plain sum."""
    groups, _ = _both_ways(kernel)
    rows, columns, depth = map(kernel.points, groups[3:])
    # Few channels in each group cannot fill a tile. Plain loops fill their lanes with the groups, if those lie last.
    has_groups_last = any(strides_of(kernel, groups.streamed)[axis] == 1 for axis in groups.batch)
    if min(rows, columns) <= (_FEW_COLUMNS if has_groups_last else 1) or rows * columns * depth < _LEAST_PRODUCT:
        return [kernel]
    kernel, after = _with_split_depth(kernel, groups, buffers)
    options = _both_ways(kernel)
    ways = [(x, way) for x in options for way in _ways_to_read(kernel, x)]

    # The choice affects the order of the sums, so it must ignore the threads. Those only affect the other blocks.
    chosen, threads = min((_Plan(kernel, *way, 1) for way in ways), key=_Plan.cost), numba.config.NUMBA_NUM_THREADS
    for groups in options:
        if (cost := winograd.cost_of(kernel, groups)) and cost < _WINOGRAD_MARGIN * chosen.cost():
            # The direct way seldom runs. With these groups it shares most of its code with the other.
            direct = _Plan(kernel, groups, _ways_to_read(kernel, groups)[0], threads).product()
            return [*winograd.steps(kernel, groups, direct, threads, buffers), *after]
    if chosen.way is _Way.LINED_UP:
        copy, rest = with_columns_lined_up(kernel, chosen.groups, buffers)
        return [copy, _Plan(rest, chosen.groups, _ways_to_read(rest, chosen.groups)[-1], threads).product(), *after]
    return [_Plan(kernel, chosen.groups, chosen.way, threads).product(), *after]


def _ways_to_read(kernel: Kernel, groups: Groups) -> list[_Way]:
    if panel_step_of(kernel, groups):
        return [_Way.PACKED]
    if _columns_in_place(kernel, groups):
        return [_Way.COPIED, _Way.IN_PLACE]
    # The windows of an image would take many times its memory.
    strides = strides_of(kernel, groups.packed)
    has_windows = len({strides[axis] for axis in kernel.spans[groups.packed]}) < len(kernel.spans[groups.packed])
    is_small = kernel.points(kernel.spans[groups.packed]) <= _MOST_LINED_UP
    return (
        [_Way.COPIED, _Way.LINED_UP]
        if is_plain(kernel, groups.packed) and is_small and not has_windows
        else [_Way.COPIED]
    )


def _both_ways(kernel: Kernel) -> list[Groups]:
    first, second = kernel.body[kernel.find("dot")[0]].operands
    return [groups_of(kernel, first, second), groups_of(kernel, second, first)]


def _with_split_depth(kernel: Kernel, groups: Groups, buffers: ExtraBuffers) -> tuple[Kernel, list[Kernel]]:
    """Where a long sum has too few results to share among threads, make parts of it a batch, and add those after."""
    (number,) = kernel.find("dot")
    if panel_step_of(kernel, groups) and kernel.points(groups.columns) >= _MOST_PARTS * lanes_of(
        kernel.body[number].dtype
    ):
        return kernel, []  # The threads share its panels.
    # A window's taps stay together, for Winograd's method.
    dot, axis = kernel.body[number], max(groups.depth, key=lambda axis: kernel.points([axis]) > 3)
    results, depth = kernel.points(dot.kept), kernel.points(dot.reduced)
    most = min(_MOST_PARTS, depth // (4 * _DEPTH), _MOST_PARTIAL_SUMS // results, results * depth // (16 * TASK_STEPS))
    extent = kernel.extents[axis]
    # Each number of parts would need a schedule of its own, so a size tries only a few.
    counts = [count for count in range(most, 1, -1) if type(extent) is not Size or count in (2, 4, 8)]
    parts = next((count for count in counts if hint(extent) % count == 0), 1)
    if parts == 1 or (parts, len(groups.depth)) == (hint(extent), 1) or extent % parts:
        return kernel, []
    if parts != extent:
        kernel = split_axis(kernel, axis, extent // parts)
    dot, wide = kernel.body[number], compute_dtype(dot.dtype)
    result = strides_of(kernel, kernel.effects[-1])
    at = contiguous_index(kernel, [axis, *sorted(dot.kept, key=lambda other: -result[other])])
    cell = Instruction("load", wide, (), buffers.add(parts * kernel.size(dot.kept) * wide.itemsize), at)
    partial, total = BodyBuilder(), BodyBuilder()
    moved = partial.copy(kernel, kernel.needed_by(dot.operands), {})
    operands = tuple(moved[operand] for operand in dot.operands)
    part = partial.add(Instruction("dot", wide, operands, reduced=dot.reduced - {axis}, kept=dot.kept | {axis}))
    partial.add(cell._replace(operation="store", operands=(part,)))
    added = total.add(Instruction("sum", dot.dtype, (total.add(cell),), reduced=frozenset([axis]), kept=dot.kept))
    total.copy(kernel, kernel.needed_by(kernel.effects, [number]), {number: added})
    return partial.finish(kernel.extents), [coalesce(without_idle_axes(total.finish(kernel.extents)))]


def _columns_in_place(kernel: Kernel, groups: Groups) -> list[int]:
    """Return the innermost column axes that lie in memory in their order, with gaps that are worth multiplying."""
    if not is_plain(kernel, groups.packed):
        return []
    axes, span = list[int](), 1
    for axis in reversed(groups.columns):
        stride = kernel.body[groups.packed].at.strides[axis]
        if not hint(span) <= hint(stride) <= 1.5 * kernel.points(axes) or stride < span:
            break
        axes, span = [axis, *axes], span + (kernel.extents[axis] - 1) * stride
    return axes


class _Plan:
    """The blocks and copies for one choice of the operand whose axes fill the lanes, and of how it is read."""

    def __init__(self, kernel: Kernel, groups: Groups, way: _Way, threads: int) -> None:
        self.kernel, self.groups, self.way = kernel, groups, way
        (self.dot,) = kernel.find("dot")
        self.dtype, self.is_direct = compute_dtype(kernel.body[self.dot].dtype), way in (_Way.PACKED, _Way.IN_PLACE)
        self.lanes, self.has_gaps = lanes_of(self.dtype), way is _Way.IN_PLACE
        self.rows_run = self._run(groups.streamed, groups.depth, groups.rows)
        self.columns_run = groups.columns if self.is_direct else self._run(groups.packed, groups.columns, groups.depth)
        self.result_run = self._run(kernel.effects[-1], groups.columns, groups.rows)
        # Elements that are a cache line apart along the depth are worth copying, if they are used often.
        steps = [strides_of(kernel, groups.streamed)[axis] for axis in groups.depth]
        is_near = min(steps) <= 4 or (steps[-1] * self.dtype.itemsize <= _NEAR_BYTES and self.rows_run is groups.rows)
        is_used_once = kernel.points(groups.columns) <= panel_of(self.dtype)
        self.streams_in_place = is_plain(kernel, groups.streamed) and (is_near or is_used_once)
        # Unless a row is contiguous, each step takes a cache line, and those must fit in the cache beside the panel.
        self.depth = block_of(kernel, groups.depth, _DEPTH // (1 + (min(steps) > 4)), self.lanes, is_limit=True)
        self._choose_blocks(threads)

    def _run(self, number: int, usual: list[int], other: list[int]) -> list[int]:
        """Return the group along whose last axis a copy had best fill its lanes."""
        return usual if self._copy_cost(number, usual) <= 2 * self._copy_cost(number, other) else other

    def _copy_cost(self, number: int, run: list[int]) -> float:
        """Estimate the cost of one element of a copy."""
        strides, length = strides_of(self.kernel, number), 1
        for axis in reversed(run):
            if length > 1 and strides[axis] != length * strides[run[-1]]:
                break
            length *= self.kernel.points([axis])
        per_vector = _COPY * (max(strides[run[-1]], 1) if strides[run[-1]] <= 4 else 12)
        return (per_vector * -(-length // self.lanes) + _RUN) / length

    def _choose_blocks(self, threads: int) -> None:
        """Take the largest blocks that fit the cache, and halve them until all threads have work."""
        kernel, groups, panel = self.kernel, self.groups, panel_of(self.dtype)
        cells, batches = _BLOCK_BYTES // self.dtype.itemsize, kernel.points(groups.batch)
        most = kernel.points(_columns_in_place(kernel, groups) if self.has_gaps else groups.columns)
        width = min(_COLUMNS, most)
        # If the sums are finished soon after they are made, they had best stay in the first-level cache.
        is_shallow = self.way is _Way.PACKED and kernel.points(groups.depth) <= _SHALLOW
        height = (
            _SHALLOW_BYTES // self.dtype.itemsize // width if is_shallow else cells // max(width, hint(self.depth.size))
        )
        height = min(max(height, 4 * HEIGHTS[0]) * (1 + (self.way is _Way.COPIED)), kernel.points(groups.rows))
        while True:
            self.columns, self.rows = (
                block_of(kernel, groups.columns, width, panel),
                block_of(kernel, groups.rows, height, HEIGHTS[0]),
            )
            own = kernel.body[groups.packed].at.strides
            self.column_strides = {a: own[a] for a in groups.columns} if self.has_gaps else dense(self.columns)
            self.span = 1 + sum(self.column_strides[axis] * (tile - 1) for axis, tile in self.columns.tiles.items())
            self.steps = hint(self.rows.size) * -(-hint(self.span) // self.lanes) * kernel.points(groups.depth)
            blocks = batches * hint(self.rows.blocks) * hint(self.columns.blocks)
            if blocks % threads == 0 or blocks >= 8 * threads or self.steps < 2 * TASK_STEPS:
                return
            # Parting the rows repeats the reading of the columns' operand, and the other way round.
            if width >= 2 * panel and width >= height / (4 if self.streams_in_place else 1):
                width = -(-min(width, hint(self.columns.size)) // 2)
            elif height >= 4 * HEIGHTS[0]:
                height = -(-min(height, hint(self.rows.size)) // 2)
            else:
                return

    def cost(self) -> float:
        """Estimate the time, in vector multiply-adds."""
        groups, (rows, columns, depth) = self.groups, map(self.kernel.points, self.groups[3:])
        transposing, result = _TRANSPOSE / self.lanes, self.kernel.effects[-1]
        # With one vector in a row, the loads outnumber the multiply-adds.
        row_blocks, column_blocks = hint(self.rows.blocks), hint(self.columns.blocks)
        multiplying = column_blocks * max(-(-hint(self.span) // self.lanes), 1.3) * rows
        of_rows = 0 if self.streams_in_place else self._copy_cost(groups.streamed, self.rows_run)
        of_columns = self._copy_cost(groups.packed, self.columns_run) + transposing * (self.columns_run is groups.depth)
        of_columns *= 0 if self.is_direct else 1 if self.way is _Way.COPIED else _FAR / row_blocks
        if self.way is not _Way.PACKED:
            of_columns += _COPY / self.lanes * hint(self.span) / hint(self.columns.size)
        of_sums = self._copy_cost(result, self.result_run) + transposing * (self.result_run is groups.rows)
        copying = of_rows * rows * column_blocks + of_columns * columns * row_blocks
        return (multiplying + copying) * depth + of_sums * rows * columns

    def product(self) -> Product:
        """Lay out the scratch memory, and build the stages."""
        kernel, groups, rows, columns, depth = self.kernel, self.groups, self.rows, self.columns, self.depth
        left, right, none = kernel.body[groups.streamed], kernel.body[groups.packed], (0, 0)
        scratch = Scratch(kernel, groups.batch, self.dtype)
        copy_rows = copy_columns = None
        if not self.streams_in_place:
            lines, line = (rows, depth) if self.rows_run is groups.depth else (depth, rows)
            place, pitch = scratch.region(lines.size, line.size)
            left = scratch.cell(place, dense(lines, pitch) | dense(line))
            copy_rows = scratch.copy(groups.streamed, left, rows.tiles | depth.tiles)
        panel = none if self.is_direct else scratch.region(depth.size, columns.size)
        raw = scratch.region(columns.size, depth.size) if self.columns_run is groups.depth else none
        if not self.is_direct:
            right = scratch.cell(panel[0], dense(depth, panel[1]) | dense(columns))
            target = scratch.cell(raw[0], dense(columns, raw[1]) | dense(depth)) if raw is not none else right
            copy_columns = scratch.copy(groups.packed, target, columns.tiles | depth.tiles)
        sums = scratch.region(rows.size, self.span)
        transposed = scratch.region(self.span, rows.size) if self.result_run is groups.rows else none
        if transposed is not none:
            result = scratch.cell(
                transposed[0], {a: step * transposed[1] for a, step in self.column_strides.items()} | dense(rows)
            )
        else:
            result = scratch.cell(sums[0], dense(rows, sums[1]) | self.column_strides)
        finish = scratch.finish(kernel, result, rows.tiles | columns.tiles)

        step = self.column_strides[columns.axis]
        blocks = kernel.size(groups.batch) * rows.blocks * columns.blocks
        share = max(1, TASK_STEPS // self.steps, hint(blocks) // _MOST_TASKS)
        layout = Layout(
            share=share,
            blocks=blocks,
            **extents_of(row=rows, column=columns, depth=depth),
            inner=columns.inner,
            inner_span=self.span - (columns.size // columns.inner - 1) * step,
            outer_step=step,
            has_runs=has_runs(left, depth),
            panel_step=panel_step_of(kernel, groups),
            **places_of(panel=panel, raw=raw, sums=sums, transposed=transposed),
            results=sums[0],
        )
        operands = scratch.operand(left, rows, depth, copy_rows), scratch.operand(right, columns, depth, copy_columns)
        return Product(self.dtype, layout, *operands, finish, -(-blocks // share), scratch.end * self.dtype.itemsize)
