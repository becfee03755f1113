"""Products over a 3 x 3 sliding window, with 16 multiplications for each 2 x 2 tile in place of 36.

This is Winograd's F(2 x 2, 3 x 3). One operand, the *image*, steps alike along a *place* axis and a *tap* axis, and has
two such pairs. The other operand has either the taps, as in a convolution, or the places, as in its filters' gradient;
the result has the rest. A task turns each operand's block into 16 planes, multiplies them, and combines the sums.

The planes subtract neighbours, which would turn an infinity into NaN. So both operands are searched first, and the
direct product runs instead if either has an element that is NaN, infinite or large enough to overflow.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...language.dtypes import compute_dtype, is_floating
from ...language.kernel import Index, Instruction, Kernel, to_bits, type_of_index
from ...language.rewrite import BodyBuilder, ExtraBuffers
from ...language.sizes import hint, known_factor
from ..codegen.schedule import LOCAL, Stage
from ..runtime.native import host
from .blocking import (
    Block,
    Groups,
    Product,
    Scratch,
    block_of,
    dense,
    extents_of,
    has_runs,
    is_dense,
    odd,
    panel_step_of,
    places_of,
    strides_of,
    with_columns_lined_up,
)
from .microkernel import Layout
from .tiles import HEIGHTS, panel_of

Matrix = Sequence[Sequence[int]]

# Along one pair: the sum over i and r of place[i] * tap[r] * image[i + r] is the sum over the four rows of the
# products of these three forms, each times its scale.
_OF_IMAGE: Matrix = (1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, -1, 0, 1)
_OF_TAPS: Matrix = (1, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 1)
_OF_PLACES: Matrix = (1, 0), (1, 1), (1, -1), (0, 1)
_SCALES = 1, 0.5, 0.5, 1
_PLANES = 16

_LARGEST = 2.0**48  # No sum of products of smaller elements overflows.
_COLUMNS, _DEPTH, _SUMS = 256, 128, 12_288  # Of a block. Its planes then about fill the second-level cache.
# In units of one vector multiply-add: making or combining a vector of each plane, and moving one vector.
_IMAGE_PLANES, _OTHER_PLANES, _MOVE = 160, 50, 14
_BOOL = np.dtype(bool)


class _Pairs(NamedTuple):
    places: tuple[int, ...]
    taps: tuple[int, ...]
    sums_taps: bool  # Or else it sums the places.


def cost_of(kernel: Kernel, groups: Groups) -> float | None:
    """Estimate the time on one thread for each point of the batch, if the streamed operand is an image."""
    pairs = _pairs_of(kernel, groups)
    return _Plan(kernel, groups, pairs, 1).cost() if pairs else None


def steps(
    kernel: Kernel, groups: Groups, direct: Product, threads: int, buffers: ExtraBuffers
) -> list[Product | Kernel]:
    """Return the steps that run a product, given the direct way."""
    pairs, flags = _pairs_of(kernel, groups), buffers.add(2)
    assert pairs
    plan = _Plan(kernel, groups, pairs, threads)
    searches = [_search(kernel, load, flags, place) for place, load in enumerate(plan.searched)]
    other, copies = kernel.body[groups.packed], []
    if not plan.has_planes and other.at.strides[groups.columns[-1]] != 1:
        copy, rest = with_columns_lined_up(kernel, groups, buffers)
        other, copies = rest.body[groups.packed], [copy]
    ways = plan.product(other)._replace(condition=(flags, False)), direct._replace(condition=(flags, True))
    return [*searches, *copies, *ways]


def _reach(kernel: Kernel, load: Instruction) -> tuple[int, int]:
    """Return a load's lowest place, and how many lie from there to its highest."""
    moves = list(zip(load.at.strides, kernel.extents, strict=True))
    lowest = load.at.offset + sum(stride * (extent - 1) for stride, extent in moves if stride < 0)
    return lowest, 1 + sum(abs(stride) * (extent - 1) for stride, extent in moves)


def _pairs_of(kernel: Kernel, groups: Groups) -> _Pairs | None:
    """Return the two pairs of axes along which the streamed operand is an image, if it is one."""
    image, other = kernel.body[groups.streamed], kernel.body[groups.packed]
    if any(step.operation != "load" or step.operands or not is_floating(step.dtype) for step in (image, other)):
        return None
    strides, extents = image.at.strides, kernel.extents
    for sums_taps, places, taps in (True, groups.rows, groups.depth), (False, groups.depth, groups.rows):
        found = {
            strides[place]: (place, tap)
            for place, tap in itertools.product(places, taps)
            if strides[place] == strides[tap] != 0 and extents[tap] == 3
        }
        if len(found) >= 2:
            *_, down, across = found.values()
            if abs(hint(other.at.strides[down[1]])) < abs(hint(other.at.strides[across[1]])):  # As its planes lie.
                down, across = across, down
            pairs = _Pairs((down[0], across[0]), (down[1], across[1]), sums_taps)
            rest = [set(axes) - set(pairs.taps) for axes in (groups.rows, groups.depth)]
            return pairs if all(rest) else None
    return None


def _search(kernel: Kernel, load: Instruction, flags: int, place: int) -> Kernel:
    """Return a kernel that sets a flag if the memory of an operand holds an element that is too large, or NaN."""
    builder = BodyBuilder()
    (lowest, count), wide = _reach(kernel, load), compute_dtype(load.dtype)
    value = builder.add(Instruction("cast", wide, (builder.add(load._replace(at=Index(lowest, (1,)))),)))
    largest = builder.add(
        Instruction("max", wide, (builder.add(Instruction("abs", wide, (value,))),), reduced=frozenset([0]))
    )
    limit = builder.add(Instruction("constant", wide, bits=to_bits(wide.type(_LARGEST))))
    is_wild = builder.add(Instruction("not", _BOOL, (builder.add(Instruction("less", _BOOL, (largest, limit))),)))
    builder.add(Instruction("store", _BOOL, (is_wild,), flags, Index(place, (0,))))
    return builder.finish([count])


def _combined(builder: BodyBuilder, matrix: Matrix, grid: list[list[int]], dtype: np.dtype) -> list[int]:
    """Apply a matrix of ones and minus ones along both axes of a grid of values, and return the results row by row."""

    def form(signs: Sequence[int], values: Sequence[int]) -> int:
        (_, total), *others = sorted(((-sign, value) for sign, value in zip(signs, values, strict=True) if sign))
        for negated, value in others:
            total = builder.add(Instruction("add" if negated < 0 else "sub", dtype, (total, value)))
        return total

    across = [[form(signs, line) for line in grid] for signs in matrix]
    return [form(signs, line) for signs in matrix for line in across]


def _may_be_odd(extent: int) -> bool:
    return known_factor(extent) % 2 == 1


def _shifted(access: Instruction, offset: int) -> Instruction:
    return access._replace(at=Index(access.at.offset + offset, access.at.strides))


class _Plan:
    """The blocks and stages. `tiled` is the kernel with one point for each tile, and none for the taps."""

    def __init__(self, kernel: Kernel, groups: Groups, pairs: _Pairs, threads: int) -> None:
        self.kernel, self.pairs = kernel, pairs
        extents = list(kernel.extents)
        for place, tap in zip(pairs.places, pairs.taps, strict=True):
            extents[place], extents[tap] = -(-extents[place] // 2), 1
        self.tiled = tiled = Kernel(tuple(extents), kernel.body)
        rows, depth = ([axis for axis in axes if axis not in pairs.taps] for axes in (groups.rows, groups.depth))
        if not pairs.sums_taps:  # The channels come last if they lie last, before any taps of a third axis.
            rows.sort(key=lambda axis: -strides_of(kernel, groups.streamed)[axis])
        self.groups = groups._replace(rows=rows, depth=depth)
        self.scratch = Scratch(tiled, groups.batch, kernel.body[kernel.find("dot")[0]].dtype)
        panel, (image, other) = panel_of(self.scratch.dtype), (kernel.body[number] for number in groups[:2])
        dot = kernel.body[kernel.find("dot")[0]]
        self.panel_step = panel_step_of(tiled, self.groups)
        is_in_place = bool(self.panel_step) or is_dense(tiled, other, groups.columns)
        self.has_planes = dot.has_planes and pairs.sums_taps and groups.packed == dot.operands[1] and is_in_place
        self.plane_step = other.at.strides[pairs.taps[1]]
        largest = other._replace(at=Index(other.at.offset + (9 + _PLANES) * self.plane_step, (0,) * len(extents)))
        self.searched = image, largest if self.has_planes else other
        # The image's planes are made along the group in which it is contiguous: its channels, or else its places.
        self.is_channels_last = 1 in (image.at.strides[axis] for axis in (depth if pairs.sums_taps else rows))
        self.depth, self.columns = (
            block_of(tiled, depth, _DEPTH, is_limit=True),
            block_of(tiled, groups.columns, _COLUMNS, panel),
        )
        height = _SUMS // max(hint(self.columns.size), hint(self.depth.size), 64)
        while True:
            self.rows = block_of(tiled, rows, height, HEIGHTS[0] if not pairs.sums_taps else 1)
            self.blocks = tiled.size(groups.batch) * self.rows.blocks * self.columns.blocks
            if hint(self.blocks) % threads == 0 or hint(self.blocks) >= 8 * threads or height <= 4 * HEIGHTS[0]:
                return
            height //= 2

    def cost(self) -> float:
        """Estimate the time for each point of the batch, in vector multiply-adds."""
        lanes, (rows, _, depth) = self.scratch.lanes, map(self.tiled.points, self.groups[3:])
        row_blocks, column_blocks = hint(self.rows.blocks), hint(self.columns.blocks)
        vectors = column_blocks * -(-hint(self.columns.size) // lanes)
        line = self.tiled.points(self.pairs.places[-1:])
        if self.is_channels_last:
            line = hint((self.depth if self.pairs.sums_taps else self.rows).size)
        image = _IMAGE_PLANES * rows * depth / line * -(-line // lanes) * column_blocks
        image *= 0.4 if self.is_channels_last else 1 if host().has_avx512 else 3  # Without AVX-512 it would gather.
        other = (_OTHER_PLANES * row_blocks + 2 * _MOVE * (9 if self.pairs.sums_taps else 4)) * vectors * depth
        other *= not self.has_planes
        results = (_OTHER_PLANES + _MOVE * (4 if self.pairs.sums_taps else 9)) * vectors * rows
        searched = sum(hint(_reach(self.kernel, load)[1]) for load in self.searched)
        searching = 4 * searched / lanes / self.tiled.points(self.groups.batch)
        return _PLANES * rows * max(vectors, 1.3) * depth + image + other + results + searching

    def _window(self, access: Instruction, axes: Sequence[int], size: int) -> list[list[Instruction]]:
        """Return the accesses to a tile's window along two axes."""
        (down, across), (places, taps, _) = (access.at.strides[axis] for axis in axes), self.pairs
        strides = tuple(
            (axis not in taps) * (1 + (axis in places)) * step for axis, step in enumerate(access.at.strides)
        )
        corner = access._replace(at=Index(access.at.offset, strides))
        return [[_shifted(corner, row * down + column * across) for column in range(size)] for row in range(size)]

    def _is_whole(self, builder: BodyBuilder, axis: int) -> int:
        """Return whether a tile has both of its places along an axis."""
        at = Index(0, tuple(int(other == axis) for other in range(len(self.kernel.extents))))
        limit = builder.add(Instruction("constant", type_of_index, bits=self.kernel.extents[axis] // 2))
        return builder.add(Instruction("less", _BOOL, (builder.add(Instruction("index", type_of_index, at=at)), limit)))

    def _stage(
        self,
        sources: list[list[Instruction]],
        matrix: Matrix,
        targets: list[Instruction],
        blocks: tuple[Block, Block],
        is_scaled: bool = False,
    ) -> Stage:
        builder, dtype = BodyBuilder(), self.scratch.dtype

        def loaded(*corner: int) -> int:
            load, last = sources[corner[0]][corner[1]], len(sources) - 1
            # An odd extent ends with half a tile, whose window's last line lies outside the operand.
            axes = [axis for axis, at in zip(self.pairs.places, corner, strict=True) if at == last and last % 2]
            guards = [self._is_whole(builder, axis) for axis in axes if _may_be_odd(self.kernel.extents[axis])]
            if guards and load.buffer != LOCAL:
                both = builder.add(Instruction("and", _BOOL, tuple(guards))) if guards[1:] else guards[0]
                load = load._replace(operands=(both,))
            return builder.add(Instruction("cast", dtype, (builder.add(load),)))

        grid = [[loaded(row, column) for column in range(len(sources))] for row in range(len(sources))]
        for number, (target, value) in enumerate(zip(targets, _combined(builder, matrix, grid, dtype), strict=True)):
            if is_scaled and (scale := _SCALES[number // 4] * _SCALES[number % 4]) != 1:
                factor = builder.add(Instruction("constant", dtype, bits=to_bits(dtype.type(scale))))
                value = builder.add(Instruction("mul", dtype, (value, factor)))
            builder.add(target._replace(operation="store", operands=(value,)))
        return self.scratch.stage(builder.finish(self.tiled.extents), blocks[0].tiles | blocks[1].tiles)

    def _planes(self, lines: Block, line: Block) -> tuple[list[Instruction], int, int]:
        """Reserve the planes of a block, and return their cells, their pitch and the step from one to the next."""
        place, pitch = self.scratch.region(_PLANES * odd(lines.size), line.size)
        first, step = self.scratch.cell(place, dense(lines, pitch) | dense(line)), odd(lines.size) * pitch
        return [_shifted(first, plane * step) for plane in range(_PLANES)], pitch, step

    def product(self, other: Instruction) -> Product:
        """Lay out the scratch memory, and build the stages."""
        kernel, scratch, rows, columns, depth = self.kernel, self.scratch, self.rows, self.columns, self.depth
        places, taps, sums_taps = self.pairs
        sides = [(taps, _OF_TAPS), (places, _OF_PLACES)]
        (other_axes, of_other), (result_axes, of_result) = sides if sums_taps else sides[::-1]
        lefts, _, left_step = self._planes(*((depth, rows) if sums_taps != self.is_channels_last else (rows, depth)))
        sums, pitch, sums_step = self._planes(rows, columns)
        image = self._window(kernel.body[self.groups.streamed], places, 4)
        copy_rows = self._stage(image, _OF_IMAGE, lefts, (rows, depth))
        if self.has_planes:
            rights, right_step, copy_columns = [_shifted(other, 9 * self.plane_step)], self.plane_step, None
        else:
            rights, _, right_step = self._planes(depth, columns)
            window = self._window(other, other_axes, len(of_other[0]))
            copy_columns = self._stage(window, of_other, rights, (columns, depth), is_scaled=True)

        # The results' block has the kernel's own axes.
        doubled = {axis: tile * (1 + (axis in places)) for axis, tile in rows.tiles.items()}
        size = rows.size * len(of_result[0]) ** 2
        lines = rows._replace(tiles=doubled if sums_taps else doubled | dict.fromkeys(taps, 3))
        results, _ = scratch.region(size, columns.size)
        cell = scratch.cell(results, dense(lines, pitch) | dense(columns))
        targets = list(itertools.chain(*self._window(cell, result_axes, len(of_result[0]))))
        grid = [sums[first : first + 4] for first in range(0, _PLANES, 4)]
        combine = self._stage(grid, list(zip(*of_result, strict=True)), targets, (rows, columns))
        transposed = 0, 0
        if strides_of(kernel, kernel.effects[-1])[self.groups.columns[-1]] != 1:
            transposed = scratch.region(columns.size, size)
            cell = scratch.cell(transposed[0], dense(columns, transposed[1]) | dense(lines))
        finish = scratch.finish(kernel, cell, lines.tiles | columns.tiles)

        layout = Layout(
            share=1,
            blocks=self.blocks,
            **extents_of(row=rows, column=columns, depth=depth),
            inner=columns.inner,
            inner_span=columns.inner,
            outer_step=columns.inner,
            has_runs=has_runs(lefts[0], depth),
            panel_step=self.panel_step if self.has_planes else 0,
            **places_of(panel=(0, 0), raw=(0, 0), sums=(sums[0].at.offset, pitch), transposed=transposed),
            results=results,
            result_lines=size,
            planes=_PLANES,
            streamed_step=left_step,
            packed_step=right_step,
            sums_step=sums_step,
        )
        left, right = (
            scratch.operand(lefts[0], rows, depth, copy_rows),
            scratch.operand(rights[0], columns, depth, copy_columns),
        )
        return Product(
            scratch.dtype, layout, left, right, finish, self.blocks, scratch.end * scratch.dtype.itemsize, combine
        )
