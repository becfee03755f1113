"""A float32 ``dot`` over any affine indices, such as a convolution, as one kernel that stores no patches.

A block copies a few terms of its rows and columns into shared memory, while it multiplies those that it copied earlier.
Its results then go through shared memory too, so that the work after the product reads and writes whole sectors.
"""

import math
import string
from collections.abc import Sequence
from typing import NamedTuple

from ...language.kernel import Index, Instruction, Kernel
from ...language.rewrite import ExtraBuffers, coalesce, contiguous_index, with_axes, without_idle_axes
from ...language.sizes import hint
from .body import Body, Point, counters_of, decoded, variable_names
from .contraction import Contraction, follows_memory
from .loops import index_type_of
from .schedule import Schedule, Stage, width_of
from .tiling import STEP, Tile, tiling_for
from .writer import Grid, Source, Writer

_SLOTS = 3  # The steps that shared memory holds: one is multiplied while the others arrive.
_PACK = 4  # Also the gap after each line in shared memory, which moves the next line to other banks.
_UNROLL = 4
_REGISTERS = 168  # So a multiprocessor runs three blocks or more.


class Operand(NamedTuple):
    """Elements in a buffer, or zeros where one of `guards` is not in range(its limit)."""

    buffer: int
    at: Index
    guards: tuple[tuple[Index, int], ...]


class Tiled(NamedTuple):
    """One launch of a product. `finish` takes its value from the instruction ``product``."""

    kernel: Kernel
    tile: Tile
    chunks: int
    product: Contraction
    operands: tuple[Operand, Operand]
    finish: Kernel


def _guards(kernel: Kernel, number: int) -> list[tuple[Index, int]]:
    step = kernel.body[number]
    if step.operation == "and":
        return [guard for operand in step.operands for guard in _guards(kernel, operand)]
    index, limit = (kernel.body[operand] for operand in step.operands)
    return [(index.at, limit.bits)]


def _operand(kernel: Kernel, number: int) -> Operand | None:
    """Return a factor that is a load, perhaps padded with zeros."""
    step = kernel.body[number]
    if step.operation == "load" and len(step.operands) < 2:
        return Operand(step.buffer, step.at, tuple(guard for x in step.operands for guard in _guards(kernel, x)))
    if step.operation == "select" and kernel.body[step.operands[2]] == Instruction("constant", step.dtype):
        return _operand(kernel, step.operands[1])  # Its load has the padding's guards too.
    return None


def split(kernel: Kernel, product: Contraction, buffers: ExtraBuffers) -> list[Kernel | Tiled] | None:
    """Return the steps of a product, or None if its factors are more than padded loads."""
    left, right = _operand(kernel, product.left), _operand(kernel, product.right)
    if not left or not right:
        return None
    (tile, chunks), dtype = tiling_for(*map(hint, product.sizes(kernel))), kernel.body[product.number].dtype
    # The first axis of the depth counts the chunks, and the others are done with.
    extents = [1 if axis in product.depth else extent for axis, extent in enumerate(kernel.extents)]
    extents[product.depth[0]] = chunks
    parts, order = Kernel(tuple(extents), ()), [*product.depth, *product.batch, *product.columns, *product.rows]
    at = contiguous_index(parts, order)
    # These strides tell the three kinds of axes apart, and keep them from being merged.
    gaps = [1 if axis in product.rows else 2 if axis in product.columns else 4 for axis in range(len(extents))]
    value = Instruction("product", dtype, at=Index(0, tuple(map(math.prod, zip(at.strides, gaps, strict=True)))))
    after = []
    if chunks == 1:
        body = product.epilogue(kernel, value).body
    else:
        buffer, depth = buffers.add(parts.size(order) * dtype.itemsize), frozenset(product.depth)
        body = value, Instruction("store", dtype, (0,), buffer, at)
        total = Instruction("sum", dtype, (0,), reduced=depth, kept=frozenset(order) - depth)
        summed = product.epilogue(kernel, Instruction("load", dtype, (), buffer, at), total)
        after.append(coalesce(without_idle_axes(Kernel(parts.extents, summed.body))))
    finish = coalesce(without_idle_axes(with_axes(Kernel(parts.extents, body), order)))
    return [Tiled(kernel, tile, chunks, product, (left, right), finish), *after]


def source_of(stage: Tiled) -> Source:
    """Return the CUDA source of a product."""
    return _Product(stage).source()


class _Product:
    def __init__(self, stage: Tiled) -> None:
        self.kernel, self.tile, self.chunks, self.product, self.operands, self.finish = stage
        self.rows, self.columns, self.depth, self.batches = self.product.sizes(self.kernel)
        vector = len(self.finish.extents) - 1
        width = min(width_of(self.finish, vector), _PACK)
        self.after = Stage(self.finish, Schedule(tuple(range(vector + 1)), (), vector, width, 1, 0, 0))
        before = Stage(self.kernel, Schedule(tuple(self.product.rows), tuple(self.product.depth), -1, 1, 1, 0, 0))
        self.writer = Writer(max(map(index_type_of, (before, self.after))))
        self.slot = STEP * (self.tile.rows + self.tile.columns + 2 * _PACK)
        self.slab = self.tile.columns // self.tile.own_columns * _PACK  # The columns that are finished at a time.
        self.shared = self.writer.shared("shared", max(_SLOTS * self.slot, self.slab * (self.tile.rows + _PACK)), "f32")

    def source(self) -> Source:
        writer, tile = self.writer, self.tile
        writer.declare("thread", "i32(cuda.threadIdx.x)")
        counts = {"chunk": self.chunks, "batch": self.batches}
        counts |= {"row_tile": -(-self.rows // tile.rows), "column_tile": -(-self.columns // tile.columns)}
        for name, place in zip(
            counts, decoded(writer, writer.let_index("block", "cuda.blockIdx.x"), counts), strict=True
        ):
            writer.let_index(name, place)
        writer.let_index("first_row", f"row_tile * {tile.rows}")
        writer.let_index("first_column", f"column_tile * {tile.columns}")
        # A warp has 8 x 4 threads in a zigzag, so that neighbours share each load from shared memory.
        warps_down = tile.rows // tile.own_rows // 8
        down = f"((thread >> 1) & 7) + ((thread >> 5) & {warps_down - 1}) * 8"
        across = f"(thread & 1) + ((thread >> 3) & 2) + (thread >> {4 + warps_down.bit_length()}) * 4"
        writer.let("own_row", f"i32(({down}) * {_PACK})")
        writer.let("own_column", f"i32(({across}) * {_PACK})")
        self._sum()
        self._finish()
        return writer.finish(Grid(math.prod(counts.values()), 1, tile.threads), _REGISTERS)

    def _parts(self, side: int, counters: dict[int, str], tag: str, starts: Sequence[str] = ()) -> list[str]:
        """Return what some axes add to an operand's index, and to that of each guard."""
        writer, operand, parts = self.writer, self.operands[side], []
        for number, at in enumerate([operand.at, *(at for at, _ in operand.guards)]):
            name = f"{'lr'[side]}{number}"
            terms = [
                f"{counter} * {writer.parameter(f'{name}_stride{axis}', at.strides[axis])}"
                for axis, counter in counters.items()
                if at.strides[axis]
            ]
            parts.append(writer.let_index(f"{name}_{tag}", " + ".join([*starts[number : number + 1], *terms]) or "0"))
        return parts

    def _lines(self, side: int, batch: dict[int, str]) -> tuple[str, list[tuple[str, list[str]]]]:
        """Return which term of a step this thread copies, and for each of its lines a place and an index's parts."""
        writer, operand, name = self.writer, self.operands[side], ("row", "column")[side]
        axes, count = (self.product.rows, self.product.columns)[side], self.tile[side]
        lanes, number = self.tile.threads // STEP, (self.product.left, self.product.right)[side]
        if follows_memory(self.kernel, number, self.product.depth, axes):
            term, lane = f"thread & {STEP - 1}", f"thread >> {STEP.bit_length() - 1}"
        else:
            term, lane = f"thread >> {lanes.bit_length() - 1}", f"thread & {lanes - 1}"
        term, lane = writer.let(f"{name}_term", f"i32({term})"), writer.let(f"{name}_lane", f"i32({lane})")
        first = writer.let(f"{name}_place", f"i32({term} * {count + _PACK} + {lane} + {self._start(side)})")
        offsets = [at.offset for at in (operand.at, *(at for at, _ in operand.guards))]
        starts = [writer.parameter(f"{name}_start{n}", offset) for n, offset in enumerate(offsets)]
        starts, last, lines = self._parts(side, batch, "batch", starts), self._last(name), []
        for distance, tag in zip(range(0, count, lanes), string.ascii_lowercase, strict=False):
            # A line beyond the end repeats the last, and its results are dropped.
            line = writer.let_index(f"{name}_{tag}", f"min(first_{name} + {lane} + {distance}, {last})")
            counters = counters_of(writer, self.kernel, line, axes, tag)
            lines.append((f"{first} + {distance}", self._parts(side, counters, tag, starts)))
        return term, lines

    def _start(self, side: int) -> int:
        return side * STEP * (self.tile.rows + _PACK)

    def _last(self, name: str) -> str:
        return self.writer.parameter(f"last_{name}", (self.rows if name == "row" else self.columns) - 1)

    def _copy(self, side: int, term: str, lines: list[tuple[str, list[str]]]) -> None:
        writer, operand = self.writer, self.operands[side]
        number = writer.let_index("term", f"coming + {term}")
        is_term = writer.let("is_term", f"{number} < stop")
        moves = self._parts(side, counters_of(writer, self.kernel, number, self.product.depth, ""), "term")
        pointer, unsigned = writer.buffer(operand.buffer, "f32"), writer.index_type.replace("i", "u")
        limits = [writer.parameter(f"limit{side}_{n}", limit, unsigned) for n, (_, limit) in enumerate(operand.guards)]
        for place, parts in lines:
            index, *bounded = (f"add({part}, {move})" for part, move in zip(parts, moves, strict=True))
            tests = [is_term, *(f"({unsigned}({x}) < {limit})" for x, limit in zip(bounded, limits, strict=True))]
            writer.line(f"copy_if({' & '.join(tests)}, {self.shared}, written + {place}, {pointer}, {index})")

    def _multiply(self) -> None:
        writer, tile = self.writer, self.tile
        for term in range(STEP):
            factors = []
            for side, name in enumerate(("row", "column")):
                count, own = tile[side], tile[2 + side]
                factors.append(names := variable_names(name, own))
                for first in range(0, own, _PACK):
                    distance = self._start(side) + term * (count + _PACK) + first * count // own
                    place = f"read_{name} + {distance}"
                    writer.let(", ".join(names[first : first + _PACK]), f"load{_PACK}({self.shared}, {place})")
            writer.let("totals", f"add_products(totals, ({', '.join(factors[0])}), ({', '.join(factors[1])}))")

    def _sum(self) -> None:
        writer, ahead = self.writer, (_SLOTS - 1) * STEP
        batch = counters_of(writer, self.kernel, "batch", self.product.batch, "")
        copiers = [self._lines(side, batch) for side in range(2)]
        length = writer.parameter("chunk_length", -(-self.depth // (self.chunks * STEP)) * STEP)
        start = writer.let_index("start", f"chunk * {length}")
        writer.let_index("stop", f"min({start} + {length}, {writer.parameter('depth', self.depth)})")
        writer.let("totals", f"zeros({self.tile.own_rows * self.tile.own_columns})")
        writer.let("coming", start)
        writer.let("written", "i32(0)")
        with writer.block(f"while coming < stop + {ahead}"):
            writer.line(f"wait_for_copies({_SLOTS - 2})")
            writer.line("cuda.syncthreads()")
            with writer.block("if coming < stop"):
                for side, copier in enumerate(copiers):
                    self._copy(side, *copier)
            writer.line("end_copies()")
            # The slot that is written next is the oldest.
            writer.let("written", f"select(written < {(_SLOTS - 1) * self.slot}, i32(written + {self.slot}), i32(0))")
            with writer.block(f"if coming >= start + {ahead}"):
                for name in ("row", "column"):
                    writer.let(f"read_{name}", f"i32(written + own_{name})")
                self._multiply()
            writer.let_index("coming", f"coming + {STEP}")

    def _finish(self) -> None:
        writer, tile = self.writer, self.tile
        with writer.block(f"while {writer.let('slab', 'i32(0)')} < {tile.own_columns // _PACK}"):
            writer.line("cuda.syncthreads()")
            for slab in range(tile.own_columns // _PACK):
                with writer.block(f"if slab == {slab}"):
                    for column in range(_PACK):
                        for row in range(0, tile.own_rows, _PACK):
                            first = (slab * _PACK + column) * tile.own_rows + row
                            down = row * tile.rows // tile.own_rows
                            place = f"(own_column + {column}) * {tile.rows + _PACK} + own_row + {down}"
                            values = ", ".join(f"totals[{first + element}]" for element in range(_PACK))
                            writer.line(f"store_pack({self.shared}, {place}, ({values}))")
            writer.line("cuda.syncthreads()")
            self._finish_slab()
            writer.let("slab", "i32(slab + 1)")

    def _finish_slab(self) -> None:
        """Let each thread keep one pack of rows, and go through its share of the columns."""
        writer, finish, body, width = self.writer, self.finish, Body(self.after, self.writer), self.after.schedule.width
        (value,) = finish.find("product")
        kinds = [(x >= self.rows) + (x >= 2 * self.rows * self.columns) for x in finish.body[value].at.strides]
        rows, columns, matrices = ([axis for axis, kind in enumerate(kinds) if kind == own] for own in range(3))
        packs = min(self.tile.rows // width, self.tile.threads)
        lanes = self.tile.threads // packs
        counters = counters_of(writer, finish, writer.let_index("matrix", "chunk * nbatch + batch"), matrices, stem="")
        writer.let("row_here", f"i32((thread & {packs - 1}) * {width})")
        with body.scope(f"while (row_here < {self.tile.rows}) & (first_row + row_here <= last_row)"):
            counters |= counters_of(writer, finish, writer.let_index("row", "first_row + row_here"), rows, stem="")
            writer.let("column_here", f"i32(thread >> {packs.bit_length() - 1})")
            with body.scope(f"while column_here < {self.slab}"):
                points, unroll = [], max(1, min(_UNROLL, self.slab // lanes, 256 // (width * len(finish.body))))
                unroll = 1 << unroll.bit_length() - 1
                for turn, tag in enumerate(string.ascii_lowercase[:unroll]):
                    here = f"column_here + {turn * lanes}"
                    column = writer.let_index(f"column_{tag}", f"first_column + slab * {self.slab} + {here}")
                    is_real = writer.let(f"has_{tag}", f"{column} <= last_column")
                    own = counters_of(
                        writer, finish, writer.let_index(column, f"min({column}, last_column)"), columns, tag, ""
                    )
                    points.append(point := Point(counters | own, width, tag, (is_real,)))
                    place, names = (
                        f"({here}) * {self.tile.rows + _PACK} + row_here",
                        variable_names(f"total_{tag}", width),
                    )
                    writer.let(
                        ", ".join(names),
                        f"load{width}({self.shared}, {place})" if width > 1 else f"{self.shared}[{place}]",
                    )
                    body.define(value, names, point)
                    body.evaluate([finish.body[number].operands[0] for number in finish.effects], point)
                for point in points:
                    for step in (finish.body[number] for number in finish.effects):
                        body.store(step, body.value(step.operands[0], point), point, point.conditions)
                writer.let("column_here", f"i32(column_here + {unroll * lanes})")
            writer.let("row_here", f"i32(row_here + {packs * width})")
