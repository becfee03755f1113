"""How a kernel runs on a GPU: which threads share a row, how wide their loads are, and what needs another launch.

Every choice depends on the shapes alone, and nothing is atomic, so a sum has the same bits on every run.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...language import partials
from ...language.kernel import REDUCTIONS, Instruction, Kernel, cost_of
from ...language.rewrite import (
    BodyBuilder,
    ExtraBuffers,
    coalesce,
    contiguous_index,
    unroll,
    without_idle_axes,
)
from ...language.sizes import hint, pinned
from .crossings import NEAR, Order, can_copy, crossings_of, order_of, tile_for, with_copy
from .writer import BLOCK, ENOUGH_BLOCKS, MANY_ELEMENTS, WARP, blocks_for

ACCESS_BYTES = 16
SECTOR_BYTES = 32  # What the memory moves at a time.
_LARGEST_TEAM = 1024
_BYTES_IN_FLIGHT = 32  # That each thread must ask for at once, to keep the memory busy.
_MOST_UNROLL = 4
_FULL_GRID = 1024  # Blocks that keep a large card busy.
_CARRYING_BLOCKS = 792
_STEPS_PER_THREAD = 8  # The least work that is worth a partial result.
_MOST_CARRIED_ROWS = 256
_MOST_STEPS = 8
_SOURCE_BUDGET = 1200  # Instructions times their copies; compile time and registers grow with it.
_MOST_TILE_BYTES = 8 << 10  # With their gaps, the tiles of all dtypes then fit into a block's shared memory.
_TINY_EXTENT = 4
_MOST_WINDOW = 9  # The terms of a reduction that is written out.
_LARGE = 1 << 14
_WORTH_COPYING = 1 << 18  # The elements from which a long stride costs more than another launch.


class Schedule(NamedTuple):
    """A *team* of threads takes each point of `outer`, and shares out the points of `inner` in packs."""

    outer: tuple[int, ...]
    inner: tuple[int, ...]
    vector: int  # The last axis of either.
    width: int  # The elements of a pack, which lie side by side along the vector axis.
    team: int
    steps: int  # The packs that each thread holds in registers through all passes; 0 if every pass is a loop.
    blocks: int
    chunks: int = 1  # The teams that share one row, each leaving a partial result.
    unroll: int = 1  # The packs that one turn of the innermost loop takes.
    spacing: int = 1  # Between the threads of a team. Above 1, neighbouring threads have neighbouring rows.
    tile: tuple[int, ...] = ()  # If some accesses cross the vector axis, the extents of the box that a block takes.
    crossings: tuple[tuple[int, Order], ...] = ()

    @property
    def threads(self) -> int:
        """The threads in a block."""
        return max(BLOCK, self.team)

    def extent(self, kernel: Kernel, axis: int) -> int:
        """Return the number of packs along an axis."""
        return kernel.extents[axis] // (self.width if axis == self.vector else 1)

    def packs(self, kernel: Kernel, axes: Sequence[int]) -> int:
        """Return the number of packs of some axes."""
        return math.prod(self.extent(kernel, axis) for axis in axes)


class Stage(NamedTuple):
    """One launch of generated code."""

    kernel: Kernel
    schedule: Schedule


def refine(kernel: Kernel, buffers: ExtraBuffers) -> Sequence[Kernel | Stage]:
    """Schedule a kernel that has no ``dot``, or part it into simpler ones."""
    vector, everything = _vector_axis(kernel), frozenset(range(len(kernel.extents)))
    extent = kernel.extents[vector]
    is_tiny = extent <= _TINY_EXTENT and extent * len(kernel.body) <= _SOURCE_BUDGET
    # Without the end of a long row, its team would run down a column, and few blocks would have all the work.
    ends_long_row = vector in kernel.row_axes and hint(kernel.size(kernel.row_axes)) > BLOCK
    if (
        is_tiny
        and not (ends_long_row or _needs_threads(kernel, vector))
        and len(everything) > 1
        and kernel.size(everything) > _LARGE
    ):
        return [unroll(kernel, vector)]
    reduced = {number: kernel.body[number].reduced for number in kernel.find(*REDUCTIONS)}
    window = frozenset().union(*reduced.values())
    is_short = kernel.size(window) <= min(_MOST_WINDOW, _SOURCE_BUDGET // (4 * _source_size(kernel)))
    if is_short and set(reduced.values()) == {window} and kernel.size(everything - window) > _LARGE:
        return [unroll(kernel, max(window))]
    row = kernel.row_axes or max(reduced.values(), key=lambda axes: (vector in axes, -len(axes)), default=frozenset())
    finals = [number for number, axes in reduced.items() if axes != row]
    crossings = crossings_of(kernel, vector)
    if crossings and not reduced and kernel.size(everything) > BLOCK:
        return [Stage(kernel, _in_tiles(kernel, vector, crossings))]
    is_large = bool(crossings and reduced) and kernel.size(everything) > _WORTH_COPYING
    costly = {number: order for number, order in crossings.items() if is_large and can_copy(kernel, number)}
    schedule = _schedule(kernel, row, vector, bool(finals), costly)
    if costly and not _fills_sectors(kernel, schedule, costly):
        return with_copy(kernel, max(costly), vector, buffers)
    # A thread that keeps the same columns from row to row can carry their sums along.
    carried = (everything - row, everything) if schedule.steps else ()
    if apart := [reduced[number] for number in finals if reduced[number] not in carried]:
        return [*_separate(kernel, [number for number in finals if reduced[number] == apart[0]], row, buffers)]
    counts = [1] * len(everything)
    if finals:
        fewest = blocks_for(kernel.size(schedule.outer) * schedule.team, BLOCK * _MOST_CARRIED_ROWS)
        schedule = schedule._replace(blocks=max(fewest, min(_CARRYING_BLOCKS, schedule.blocks // _STEPS_PER_THREAD)))
        counts[schedule.outer[0]] = schedule.blocks * BLOCK // schedule.team
    elif schedule.chunks > 1:
        counts[schedule.inner[0]], finals = schedule.chunks, list(reduced)
    else:
        return [Stage(kernel, schedule)]
    first, finishers = partials.split(kernel, finals, row, vector, counts, buffers, np.float32)
    return [Stage(first, schedule), *(without_idle_axes(Kernel(each.extents, each.body)) for each in finishers)]


def _vector_axis(kernel: Kernel) -> int:
    """Return the axis along which the most memory lies side by side, or with gaps of one element."""

    def weight(axis: int) -> float:
        accesses = [(step, span) for step, span in zip(kernel.body, kernel.spans, strict=True) if step.buffer >= 0]
        return sum(
            hint(kernel.size(span)) / hint(stride)
            for step, span in accesses
            if 0 < (stride := abs(step.at.strides[axis])) <= NEAR
        )

    return max(reversed(range(len(kernel.extents))), key=weight)


def _needs_threads(kernel: Kernel, axis: int) -> bool:
    """Tell whether a kernel touches many elements, and would have too few points without an axis to fill a card."""
    touched = sum(kernel.points(span) for step, span in zip(kernel.body, kernel.spans, strict=True) if step.buffer >= 0)
    others = (other for other in range(len(kernel.extents)) if other != axis)
    return touched >= MANY_ELEMENTS and kernel.points(others) < ENOUGH_BLOCKS * BLOCK


def _separate(kernel: Kernel, finals: list[int], row: frozenset[int], buffers: ExtraBuffers) -> list[Kernel]:
    """Move some final reductions into a kernel of their own, which loads the row results that it needs."""
    late = kernel.depending_on(finals).intersection(kernel.effects)
    of_rows = {number for number in kernel.find(*REDUCTIONS) if kernel.body[number].reduced == row}
    needed = kernel.needed_by(late, of_rows)
    handed = sorted(of_rows.intersection(operand for number in needed for operand in kernel.body[number].operands))
    main, side = BodyBuilder(), BodyBuilder()
    moved = main.copy(kernel, kernel.needed_by([*set(kernel.effects) - late, *handed]), {})
    loaded = {}
    for number in handed:
        step = kernel.body[number]
        buffer, at = (
            buffers.add(kernel.size(step.kept) * step.dtype.itemsize),
            contiguous_index(kernel, sorted(step.kept)),
        )
        main.add(Instruction("store", step.dtype, (moved[number],), buffer, at))
        loaded[number] = side.add(Instruction("load", step.dtype, (), buffer, at))
    side.copy(kernel, needed, loaded)
    parts = main.finish(kernel.extents, kernel.row_axes), side.finish(kernel.extents)
    return [coalesce(without_idle_axes(part)) for part in parts if part.body]


def is_packed(step: Instruction, vector: int, width: int) -> bool:
    """Tell whether an access can move a whole pack at once, given that every buffer starts 16-byte aligned."""
    others = [stride for axis, stride in enumerate(step.at.strides) if axis != vector]
    is_guarded = step.operation == "load" and step.operands
    is_aligned = not any(number % width for number in (step.at.offset, *others))
    return (
        step.at.strides[vector] == 1 and is_aligned and width * step.dtype.itemsize <= ACCESS_BYTES and not is_guarded
    )


def width_of(kernel: Kernel, vector: int, allows_tail: bool = False) -> int:
    """Return the most elements along the vector axis that a thread can move as one pack."""
    accesses = [number for number, step in enumerate(kernel.body) if step.buffer >= 0 and step.at.strides[vector] == 1]
    widest_span = max((len(kernel.spans[number]) for number in accesses), default=0)
    largest = [kernel.body[number] for number in accesses if len(kernel.spans[number]) == widest_span]
    width = ACCESS_BYTES // max((step.dtype.itemsize for step in largest), default=ACCESS_BYTES)
    while width > 1 and not (
        (kernel.extents[vector] > 1 if allows_tail else kernel.extents[vector] % width == 0)
        and width * _source_size(kernel) <= _SOURCE_BUDGET
        and any(is_packed(step, vector, width) for step in largest)
    ):
        width //= 2
    return width


def _source_size(kernel: Kernel) -> int:
    return sum(min(cost_of(step.operation), 4) for step in kernel.body)


def _power_of_two(least: int) -> int:
    return 1 << max(hint(least) - 1, 0).bit_length()


def _schedule(
    kernel: Kernel, row: frozenset[int], vector: int, has_finals: bool, crossings: dict[int, Order]
) -> Schedule:
    across = {order[0] for order in crossings.values()}
    order = sorted(range(len(kernel.extents)), key=lambda axis: (axis == vector, axis in across))
    outer, inner = tuple(axis for axis in order if axis not in row), tuple(axis for axis in order if axis in row)
    revisits = bool(kernel.row_axes) or has_finals
    width = width_of(kernel, vector, allows_tail=len(order) == 1 and not revisits)
    rows, packs = (max(kernel.size(axes) // (width if vector in axes else 1), 1) for axes in (outer, inner))
    touched = hint(kernel.size(order)) * max(len(_largest_accesses(kernel)), 1)
    # A crossing fills a sector if so many threads of a warp lie side by side along its axis.
    lanes = max((min(SECTOR_BYTES // kernel.body[number].dtype.itemsize, WARP // 2) for number in crossings), default=1)
    spacing, steps, fewest = 1, 0, ENOUGH_BLOCKS if touched >= MANY_ELEMENTS else 0
    if vector in row:
        team = min(BLOCK, max(min(WARP, _power_of_two(packs)), _power_of_two(packs // (3 if revisits else 8))))
        if kernel.row_axes and not has_finals and packs > _MOST_STEPS * BLOCK:
            team = _LARGEST_TEAM  # With fewer rows under way at once, each is still in the cache for its next pass.
        if across - row and team >= BLOCK // lanes:
            team, spacing = BLOCK // lanes, lanes
        steps, most_steps = -(-packs // team), _MOST_STEPS if team <= BLOCK else _MOST_STEPS // 2
        if not revisits or steps > most_steps or steps * width * _source_size(kernel) > _SOURCE_BUDGET:
            steps = 0
        steps = pinned(steps)
    else:  # Neighbouring threads take neighbouring columns, and a team runs down each.
        is_shared = packs > WARP and (rows < _FULL_GRID * BLOCK or packs > WARP * WARP)
        is_shared = is_shared or (bool(inner) and hint(rows) < fewest * BLOCK)
        team = BLOCK // min(WARP, _power_of_two(rows)) if is_shared else 1
        if across & row and team > 1 and packs >= WARP * lanes:
            team = max(team, BLOCK * lanes // WARP)
        spacing = BLOCK // team
    schedule = Schedule(outer, inner, vector, width, team, steps, 0, spacing=spacing)
    blocks = -(-rows * team // schedule.threads)
    most_chunks = _FULL_GRID * (4 if vector in row else 1) // hint(blocks)
    chunks = 1 if revisits or team == 1 else max(1, min(most_chunks, hint(packs) // (team * _STEPS_PER_THREAD)))
    if team > 1 and not revisits:
        chunks = max(chunks, min(-(-fewest // hint(blocks)), hint(packs) // team))
    turns = hint(packs) // (team * chunks) if inner else hint(blocks) // _FULL_GRID
    unroll = 1 if steps or kernel.size(order) <= _LARGE else _unroll(kernel, vector, width, turns)
    blocks = blocks_for(blocks, 1 if inner else unroll)
    return schedule._replace(blocks=blocks, chunks=chunks, unroll=unroll)


def _largest_accesses(kernel: Kernel) -> list[Instruction]:
    """Return the loads and stores that vary along every axis."""
    everything = len(kernel.extents)
    return [
        kernel.body[n] for n, span in enumerate(kernel.spans) if kernel.body[n].buffer >= 0 and len(span) == everything
    ]


def _unroll(kernel: Kernel, vector: int, width: int, turns: int) -> int:
    """Return how many packs a thread should load before it uses any. A card does not run ahead of a loop's test."""
    loaded = width * sum(step.dtype.itemsize for step in _largest_accesses(kernel) if step.operation == "load")
    wanted = _BYTES_IN_FLIGHT // (loaded or ACCESS_BYTES // 2)
    most = min(wanted, turns, _MOST_UNROLL, _SOURCE_BUDGET // (4 * width * _source_size(kernel)))
    return _power_of_two(most + 1) // 2 or 1


def _fills_sectors(kernel: Kernel, schedule: Schedule, crossings: dict[int, Order]) -> bool:
    """Tell whether a reduction can keep its crossings.

    A warp spreads along the last outer axis and the last inner one. One is the vector axis; the other can be theirs.
    """
    other = schedule.outer if schedule.vector in schedule.inner else schedule.inner
    if {order[0] for order in crossings.values()} != set(other[-1:]):
        return False
    # Rows that share a block are too much for its cache if they are read again, and they make the blocks fewer.
    reads_again = kernel.row_axes and schedule.vector in schedule.inner and not schedule.steps
    is_few = (
        kernel.size(schedule.outer + schedule.inner) >= MANY_ELEMENTS
        and hint(schedule.blocks) * schedule.chunks < ENOUGH_BLOCKS
    )
    return not (reads_again or is_few)


def _in_tiles(kernel: Kernel, vector: int, crossings: dict[int, Order]) -> Schedule:
    """Schedule an elementwise kernel that transposes."""
    everything = range(len(kernel.extents))
    at = next((step.at for step in _largest_accesses(kernel) if 0 < abs(hint(step.at.strides[vector])) <= NEAR), None)
    home = vector, *(axis for axis in (order_of(at) if at else reversed(everything)) if axis != vector)
    most = _MOST_TILE_BYTES // (BLOCK * max(4, *(kernel.body[number].dtype.itemsize for number in crossings)))
    width = min(width_of(kernel, vector), most)
    each = min(
        most,
        _SOURCE_BUDGET // (_source_size(kernel) + 4 * len(crossings)),
        kernel.points(everything) // (ENOUGH_BLOCKS * BLOCK),
    )
    points = BLOCK * max(width, _power_of_two(each + 1) // 2)
    tile = tile_for(kernel, dict.fromkeys([home, *crossings.values()]), vector, width, points)
    blocks = blocks_for(math.prod(-(-extent // size) for extent, size in zip(kernel.extents, tile, strict=True)), 1)
    return Schedule(home[::-1], (), vector, width, 1, 0, blocks, tile=tile, crossings=tuple(crossings.items()))
