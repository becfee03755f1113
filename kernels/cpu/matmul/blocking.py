"""What the plans of a ``dot`` share: its groups of axes, their blocks, and a task's scratch memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...language.dtypes import compute_dtype
from ...language.kernel import Index, Instruction, Kernel
from ...language.rewrite import BodyBuilder, ExtraBuffers, coalesce, contiguous_index, with_axes
from ...language.sizes import hint, is_same, known_factor, larger, smaller
from ..codegen.schedule import AHEAD, LOCAL, Schedule, Stage, is_long_chain, native_lanes
from ..runtime.memory import ALIGNMENT, align
from .microkernel import Layout
from .tiles import RUN, lanes_of, panel_of

TASK_STEPS = 1 << 15  # Vector multiply-adds: about ten microseconds.
_SHORT_RUN = 64


class Block(NamedTuple):
    """A group's tile: whole inner axes, part of one axis, and one point of the axes outside it."""

    tiles: dict[int, int]
    blocks: int  # In the group.
    size: int
    line: int  # The points of the parted axis and those inside it.
    axis: int  # The parted one.
    inner: int  # The points inside it.


class Offsets(NamedTuple):
    """A table with the place of each point of a block, in C order."""

    tiles: tuple[int, ...]
    strides: tuple[int, ...]


class Operand(NamedTuple):
    """Where the microkernel reads an operand, and the stage that first copies it there, if one does."""

    access: Instruction
    steps: list[int]  # For each axis, innermost first: the number of blocks, and the elements from one to the next.
    line_offsets: Offsets
    depth_offsets: Offsets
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
    combine: Stage | None = None  # What makes one plane of sums from several.
    condition: tuple[int, bool] | None = None  # It runs only if this is whether either of a buffer's two bools is true.


class Blocked(NamedTuple):
    """The plan of a routine with a feed. Its arguments are the `numbers`, the places of the stages, and `buffers`."""

    template: Any
    tasks: int
    scratch_bytes: int
    numbers: Sequence[Any]  # Ints, sizes, `Offsets`, and templates in place of their functions' addresses.
    stages: Sequence[Stage]
    buffers: int  # How many it has after those of the feed.


class Groups(NamedTuple):
    """A product's operands, and its axes by their part."""

    streamed: int  # The operand that has the rows. Its elements are read one by one.
    packed: int
    batch: list[int]
    rows: list[int]
    columns: list[int]
    depth: list[int]


def strides_of(kernel: Kernel, number: int) -> tuple[int, ...]:
    """Return how far the load or store that matters most to an instruction now steps along each axis."""
    accesses = [kernel.body[each] for each in kernel.needed_by([number]) if kernel.body[each].buffer >= 0]
    return tuple(abs(hint(x)) for x in accesses[-1].at.strides) if accesses else (0,) * len(kernel.extents)


def groups_of(kernel: Kernel, streamed: int, packed: int) -> Groups:
    """Sort a product's axes, each group outermost first."""
    dot, ours, theirs = kernel.body[kernel.find("dot")[0]], kernel.spans[streamed], kernel.spans[packed]
    rows, columns = dot.kept & ours - theirs, dot.kept & theirs - ours
    result, summed = strides_of(kernel, kernel.effects[-1]), strides_of(kernel, max(streamed, packed))
    kept = [sorted(axes, key=lambda axis: -result[axis]) for axes in (dot.kept - rows - columns, rows, columns)]
    batch, row_axes, column_axes = kept
    # The tile is quickest along a run of the rows' operand. Failing that, the depth follows the later operand.
    own = strides_of(kernel, streamed)
    has_run = any(own[axis] == 1 and known_factor(kernel.extents[axis]) % RUN == 0 for axis in dot.reduced)
    depth = sorted(dot.reduced, key=lambda axis: -(own if has_run else summed)[axis])
    return Groups(streamed, packed, batch, row_axes, column_axes, depth)


def block_of(kernel: Kernel, axes: Sequence[int], most: int, unit: int = 1, is_limit: bool = False) -> Block:
    """Return a block of at most about `most` points, and if it can, of a multiple of `unit`.

    As sizes grow, so does the block, which keeps the threads' shares even.
    But if `most` `is_limit`, the blocks multiply.
    """
    place = next(place for place in range(len(axes)) if kernel.points(axes[place + 1 :]) < max(most, 2))
    extent, inner = kernel.extents[axes[place]], kernel.size(axes[place + 1 :])
    pieces, step = -(-hint(extent) // (most // hint(inner))), unit // math.gcd(unit, known_factor(inner))
    if is_limit:
        pieces = -(-extent // larger(most // inner, 1))
    tile = -(-extent // pieces)
    if pieces != 1 and step <= hint(tile):
        tile = smaller(extent, -(-tile // step) * step)
    tiles = dict.fromkeys(axes[:place], 1) | {axes[place]: tile} | {a: kernel.extents[a] for a in axes[place + 1 :]}
    return Block(
        tiles, kernel.size(axes[:place]) * -(-extent // tile), tile * inner, extent * inner, axes[place], inner
    )


def extents_of(**blocks: Block) -> dict[str, int]:
    """Return the fields of a `Layout` that describe these blocks."""
    return {
        f"{group}_{name}": getattr(block, name)
        for group, block in blocks.items()
        for name in ("blocks", "size", "line")
    }


def places_of(**regions: tuple[int, int]) -> dict[str, int]:
    """Return the fields of a `Layout` that give the place and the pitch of these regions of scratch memory."""
    places = {name: place for name, (place, _) in regions.items()}
    return places | {f"{name}_pitch": pitch for name, (_, pitch) in regions.items()}


def is_plain(kernel: Kernel, number: int) -> bool:
    """Tell whether an operand can be multiplied where it lies."""
    step = kernel.body[number]
    return step.operation == "load" and not step.operands and step.dtype == compute_dtype(step.dtype)


def panel_step_of(kernel: Kernel, groups: Groups) -> int:
    """If the columns' operand lies in memory packed in panels, return the step from one to the next; or else 0."""
    if not is_plain(kernel, groups.packed):
        return 0
    load, panel = kernel.body[groups.packed], panel_of(kernel.body[groups.packed].dtype)
    sizes = [kernel.size(groups.columns[place:]) for place in range(len(groups.columns))]
    place = next((place for place, size in enumerate(sizes) if is_same(size, panel)), None)
    if place is None or not is_dense(kernel, load, [*groups.depth, *groups.columns[place:]]):
        return 0
    step = load.at.strides[groups.columns[place - 1]] if place else kernel.size(groups.depth) * panel
    return step if hint(step) > 0 and is_dense(kernel, load, groups.columns[:place], step) else 0


def is_dense(kernel: Kernel, access: Instruction, axes: Sequence[int], unit: int = 1) -> bool:
    """Tell whether the points of some axes lie in their order, `unit` apart."""
    strides = contiguous_index(kernel, axes).strides
    return all(is_same(access.at.strides[axis], unit * strides[axis]) for axis in axes)


def has_runs(left: Instruction, depth: Block) -> bool:
    """Tell whether the operand with the rows is contiguous within each run of a block's depth."""
    length = 1
    for axis, tile in reversed(depth.tiles.items()):
        if not (is_same(tile, 1) or is_same(left.at.strides[axis], length)):
            return known_factor(length) % RUN == 0
        length *= tile
    return True


def with_columns_lined_up(kernel: Kernel, groups: Groups, buffers: ExtraBuffers) -> tuple[Kernel, Kernel]:
    """Return a kernel that copies the columns' operand so that its columns are contiguous, and the rest."""
    # The copy walks every axis forwards, so that flipped taps still merge into one run.
    load, builder = kernel.body[groups.packed], BodyBuilder()
    own, span = load.at.strides, kernel.spans[groups.packed]
    summed = sorted(span.difference(groups.batch, groups.columns), key=lambda axis: -abs(hint(own[axis])))
    axes = [*(axis for axis in groups.batch if axis in span), *summed, *groups.columns]
    flipped, at = [axis for axis in axes if own[axis] < 0], contiguous_index(kernel, axes)
    lowest, start = (sum(x[axis] * (kernel.extents[axis] - 1) for axis in flipped) for x in (own, at.strides))
    source = builder.add(load._replace(at=Index(load.at.offset + lowest, tuple(map(abs, own)))))
    buffer = buffers.add(kernel.size(axes) * load.dtype.itemsize)
    builder.add(Instruction("store", load.dtype, (source,), buffer, at))
    at = Index(start, tuple(-stride if axis in flipped else stride for axis, stride in enumerate(at.strides)))
    body = [load._replace(buffer=buffer, at=at) if n == groups.packed else x for n, x in enumerate(kernel.body)]
    return coalesce(with_axes(builder.finish(kernel.extents), axes)), Kernel(kernel.extents, tuple(body))


def _offsets(block: Block, strides: Sequence[int]) -> Offsets:
    return Offsets(tuple(block.tiles.values()), tuple(strides[axis] for axis in block.tiles))


def dense(block: Block, unit: int = 1) -> dict[int, int]:
    """Return the strides of a block whose points lie `unit` apart."""
    return {axis: unit * math.prod(list(block.tiles.values())[place + 1 :]) for place, axis in enumerate(block.tiles)}


def odd(number: int) -> int:
    """Round up to an odd number."""
    return number // 2 * 2 + 1


class Scratch:
    """The scratch memory of one task, and the stages that fill and empty it."""

    def __init__(self, kernel: Kernel, batch: Sequence[int], dtype: np.dtype) -> None:
        self.kernel, self.batch, self.dtype = kernel, batch, compute_dtype(dtype)
        self.lanes = lanes_of(self.dtype)
        self.end = 0

    def region(self, lines: int, length: int) -> tuple[int, int]:
        """Reserve memory, and return its place and pitch: an odd number of cache lines, to use all sets."""
        line = max(ALIGNMENT // self.dtype.itemsize, self.lanes)
        start, pitch = self.end, odd(-(-length // line)) * line
        self.end += align(pitch * -(-lines // self.lanes) * self.lanes * self.dtype.itemsize) // self.dtype.itemsize
        return start, pitch

    def cell(self, place: int, strides: dict[int, int]) -> Instruction:
        """Return a load from scratch memory."""
        # A task stands at one point of a batch axis. Without a stride there, only the first point would store.
        known = dict.fromkeys(self.batch, -1) | strides
        at = Index(place, tuple(known.get(axis, 0) for axis in range(len(self.kernel.extents))))
        return Instruction("load", self.dtype, (), LOCAL, at)

    def operand(self, access: Instruction, block: Block, depth: Block, copy: Stage | None) -> Operand:
        """Return how the microkernel reads an operand's blocks."""
        tiles, strides = dict.fromkeys(self.batch, 1) | block.tiles | depth.tiles, access.at.strides
        steps = [
            (-(-self.kernel.extents[axis] // tile), tile * strides[axis]) for axis, tile in reversed(tiles.items())
        ]
        words = [] if copy else [word for pair in steps if pair[0] != 1 for word in pair]
        return Operand(access, words, _offsets(block, strides), _offsets(depth, strides), copy)

    def copy(self, operand: int, cell: Instruction, tiles: dict[int, int]) -> Stage:
        """Return the nest that copies a block of an operand to scratch memory."""
        builder = BodyBuilder()
        value = builder.copy(self.kernel, self.kernel.needed_by([operand]), {})[operand]
        builder.add(
            cell._replace(operation="store", operands=(builder.add(Instruction("cast", self.dtype, (value,))),))
        )
        return self.stage(builder.finish(self.kernel.extents), tiles)

    def finish(self, kernel: Kernel, cell: Instruction, tiles: dict[int, int]) -> Stage:
        """Return the nest that does a kernel's elementwise work on a block of sums in scratch memory."""
        builder, (dot,) = BodyBuilder(), kernel.find("dot")
        total = builder.add(Instruction("cast", kernel.body[dot].dtype, (builder.add(cell),)))
        builder.copy(kernel, kernel.needed_by(kernel.effects, [dot]), {dot: total})
        return self.stage(builder.finish(kernel.extents), tiles)

    def stage(self, kernel: Kernel, block_tiles: dict[int, int]) -> Stage:
        """Return loops over one block, in the order of the kernel's last access to scratch memory."""
        by_axis = dict.fromkeys(self.batch, 1) | block_tiles
        tiles = list(by_axis.values())
        nest = coalesce(with_axes(kernel, list(by_axis)), tiles)
        *_, local = (step for step in nest.body if step.buffer == LOCAL)
        vector = max(axis for axis, stride in enumerate(local.at.strides) if stride == 1)
        now, strides = list(map(hint, tiles)), list(map(hint, local.at.strides))
        order = sorted(range(len(now)), key=lambda axis: (now[axis] > 1, -strides[axis], axis == vector))
        ahead = (order[-2], AHEAD) if len(order) > 1 and now[order[-2]] > AHEAD else ()
        lanes = native_lanes(nest)
        is_ragged = now[vector] % lanes
        if now[vector] % (2 * lanes) == 0 and is_long_chain(nest):
            lanes *= 2
        if is_ragged and now[vector] <= _SHORT_RUN and len(order) > 1 and now[order[-2]] > 4:
            order[-2:] = order[-1], order[-2]  # Its mask is then worked out once for many runs.
        return Stage(nest, Schedule(tuple(order), (), vector, lanes, ahead=ahead), tuple(tiles))
