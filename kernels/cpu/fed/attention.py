"""Attention and its gradient, a block of queries against a block of keys at a time.

Going forward, each row keeps its highest score so far, and rescales its sums when that rises. Going backward, the
shares are computed again from the scores. `compiler.ir.attention` says what the results hold.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ...language.kernel import Routine
from ...language.sizes import larger
from ..codegen.access import Access
from ..codegen.elementary import decay
from ..codegen.task import Task
from ..codegen.vector import WORD, Vector, least, loop
from ..matmul.blocking import Blocked, Offsets, Scratch
from ..matmul.tiles import Multiplication, TilesTemplate, lanes_of, multiply, panel_of

_QUERIES, _KEYS = 192, 128  # Of a block.
_UNDERFLOW = {4: 110, 8: 750}  # By the bytes of a float: how far below the highest score `exp` gives 0.


class AttentionTemplate(NamedTuple):
    """All that the machine code depends on."""

    dtype: np.dtype
    planes: tuple[str, ...]
    is_gradient: bool


class _Numbers(NamedTuple):
    queries: Any
    keys: Any
    width: Any
    value_width: Any
    parts: Any  # The tasks for each point of the batch.
    result_rows: Any
    result_pitch: Any
    narrow_pitch: Any  # Of the blocks of q, k, v and the result's gradient, in scratch memory.
    wide_pitch: Any  # Of those whose rows run along the keys.
    multiply: Any
    by_one: Any  # Tables of offsets, with steps of 1 and of each pitch.
    by_narrow: Any
    by_wide: Any


def _fed(template: AttentionTemplate) -> list[str]:
    return ["q", "k", "v", *template.planes, *["g"] * template.is_gradient]


def _regions(template: AttentionTemplate) -> list[str]:
    return [*_fed(template), "transposed", "scores", *["slopes"] * template.is_gradient]


def plan(routine: Routine) -> Blocked:
    """Return how to run attention or its gradient."""
    feed, (batch, (i,), (j,), (d,), (e,)) = routine.feed, routine.loops
    assert feed
    template = AttentionTemplate(routine.dtype, routine.planes, routine.name == "attention_gradient")
    (queries, keys, width, value_width), scratch = (
        (feed.extents[x] for x in (i, j, d, e)),
        Scratch(feed, batch, routine.dtype),
    )
    widest, tiles = larger(width, value_width), {i: _QUERIES, j: _KEYS, d: width, e: value_width}
    narrow = {"q": (i, d), "k": (j, d), "v": (j, e), "g": (i, e)}
    regions = {
        name: scratch.region(tiles[narrow[name][0]], widest)
        if name in narrow
        else scratch.region(widest if name == "transposed" else _QUERIES, _KEYS)
        for name in _regions(template)
    }
    stages = []
    for name, store in zip(_fed(template), feed.effects, strict=True):
        (rows, columns), (place, pitch) = narrow.get(name, (i, j)), regions[name]
        cell, own = scratch.cell(place, {rows: pitch, columns: 1}), {axis: tiles[axis] for axis in (rows, columns)}
        stages.append(scratch.copy(feed.body[store].operands[0], cell, own))
    (*_, rows, pitch), pitches = routine.shape, (regions["q"][1], regions["scores"][1])
    parts = (rows - queries) // (2 * keys) if template.is_gradient else -(-queries // _QUERIES)
    tables = (Offsets((larger(widest, max(_QUERIES, _KEYS)),), (step,)) for step in (1, *pitches))
    numbers = _Numbers(
        queries, keys, width, value_width, parts, rows, pitch, *pitches, TilesTemplate(routine.dtype), *tables
    )
    places, size = [place for place, _ in regions.values()], scratch.end * routine.dtype.itemsize
    return Blocked(template, feed.size(batch) * parts, size, [*numbers, *places], stages, 2 + template.is_gradient)


def scratch_bytes(template: AttentionTemplate) -> Callable[[Blocked], int]:
    """Return a function that gives the scratch memory that one task needs."""
    return lambda blocked: blocked.scratch_bytes


def emit(function: ir.Function, template: AttentionTemplate) -> None:
    """Write the body of a function that runs one task."""
    task = _Attention(function, template)
    task.backward() if template.is_gradient else task.forward()
    task.builder.ret_void()


def _higher(best: Vector, term: Vector) -> Vector:
    return (term > best).select(term, best)  # It passes over NaN, which spoils the sums in any case.


class _Matrix(NamedTuple):
    address: ir.Value
    row_offsets: ir.Value
    column_offsets: ir.Value
    has_runs: bool = True

    @property
    def transposed(self) -> "_Matrix":
        return _Matrix(self.address, self.column_offsets, self.row_offsets, False)


class _Attention(Task):
    def __init__(self, function: ir.Function, template: AttentionTemplate) -> None:
        super().__init__(function, template.dtype)
        builder, words = self.builder, map(self.word, map(WORD, itertools.count()))
        self.at = at = _Numbers(*itertools.islice(words, len(_Numbers._fields)))
        self.lanes, self.blocks = lanes_of(self.dtype), dict[str, _Matrix]()
        for name in _regions(template):
            rows = at.by_narrow if name in ("q", "k", "v", "g") else at.by_wide
            self.blocks[name] = _Matrix(self.moved(self.scratch, next(words)), self.slot(rows), self.slot(at.by_one))
        self.stages = {name: next(words) for name in _fed(template)}
        *self.statistics, bound, result = (
            self.buffer(next(words), next(words)) for _ in range(2 + template.is_gradient)
        )
        self.bound = self.vector(1, bound).load()
        self.head, self.part = builder.udiv(self.task, at.parts), builder.urem(self.task, at.parts)
        self.result = self.moved(result, (builder.mul(self.head, at.result_rows), at.result_pitch))
        self.query_blocks, self.key_blocks = (
            self.blocks_in(at.queries, WORD(_QUERIES)),
            self.blocks_in(at.keys, WORD(_KEYS)),
        )

    def _constant(self, number: float, lanes: int = 1) -> Vector:
        return Vector.constant(self.builder, number, self.dtype, lanes)

    def _cell(self, name: str, row: ir.Value, column: ir.Value) -> Access:
        return self.vector(self.lanes, self.blocks[name].address, (row, self.at.wide_pitch), column)

    def _result_row(self, *rows: ir.Value) -> ir.Value:
        return self.moved(self.result, *((row, self.at.result_pitch) for row in rows))

    def _multiply(
        self,
        left: _Matrix,
        right: str,
        extents: tuple[ir.Value, ...],
        sums: str | ir.Value,
        panel_step: ir.Value | None = None,
    ) -> None:
        """Put a product of (rows, columns, depth) into a block; or add it to the rows of the result at an address."""
        other = self.blocks[right]
        target, *how = (
            (self.blocks[sums].address, self.at.wide_pitch, WORD(0))
            if isinstance(sums, str)
            else (sums, self.at.result_pitch, WORD(1))
        )
        addresses = (
            left.address,
            other.address,
            target,
            other.address,
            left.row_offsets,
            left.column_offsets,
            other.row_offsets,
        )
        multiply(
            self,
            self.at.multiply,
            Multiplication._make([*addresses, *extents, WORD(int(left.has_runs)), panel_step or WORD(0), *how]),
        )

    def _start_queries(self, block: ir.Value) -> None:
        builder = self.builder
        self.top, self.number = (
            builder.mul(block, WORD(_QUERIES)),
            builder.add(builder.mul(self.head, self.query_blocks), block),
        )
        self.rows = least(builder, WORD(_QUERIES), builder.sub(self.at.queries, self.top))
        for name in filter(self.stages.__contains__, ("q", "g")):
            self.run_stage(self.stages[name], self.number)

    def _each_key_block(self, peak_of: Callable[[ir.Value], Vector], inside: Callable[[ir.Value], None]) -> None:
        """Compute the scores of each block that the bias does not hide, and emit some code for it."""
        builder, at = self.builder, self.at
        with loop(builder, WORD(0), self.key_blocks) as block:
            first, pair = builder.mul(block, WORD(_KEYS)), builder.add(builder.mul(self.number, self.key_blocks), block)
            self.columns = least(builder, WORD(_KEYS), builder.sub(at.keys, first))
            if "bias" in self.stages:
                self.run_stage(self.stages["bias"], pair)
            with builder.if_then(self._is_visible(peak_of)):
                for name in ("keep", "factor", "k", "v"):
                    if name in self.stages:
                        own = builder.add(builder.mul(self.head, self.key_blocks), block)
                        self.run_stage(self.stages[name], own if name in ("k", "v") else pair)
                self._times_transposed("q", "k", at.width, "scores")
                inside(first)

    def _times_transposed(self, left: str, right: str, depth: ir.Value, sums: str) -> None:
        at, target, panel = self.at, self.blocks["transposed"].address, WORD(panel_of(self.dtype))
        lines = self.builder.mul(self.blocks_in(depth, WORD(self.lanes)), WORD(self.lanes))
        with loop(self.builder, WORD(0), self.columns, panel_of(self.dtype)) as key:
            source = self.moved(self.blocks[right].address, (key, at.narrow_pitch))
            keys = least(self.builder, panel, self.builder.sub(self.columns, key))
            self.transpose(self.lanes, source, at.narrow_pitch, self.moved(target, (key, lines)), panel, keys, depth)
        self._multiply(
            self.blocks[left], "transposed", (self.rows, self.columns, depth), sums, self.builder.mul(lines, panel)
        )

    def _is_visible(self, peak_of: Callable[[ir.Value], Vector]) -> ir.Value:
        """Return whether a score of the block could come near enough to its row's highest to have a share."""
        builder, found = self.builder, Access.holding(self._constant(1))
        if "bias" not in self.stages:
            return ir.IntType(1)(1)
        with builder.if_then((self.bound < math.inf).scalar()):
            found.store(self._constant(0))
            with loop(builder, WORD(0), self.rows) as row, builder.if_then((found.load() < 1).scalar()):
                limit = (peak_of(row) - _UNDERFLOW[self.dtype.itemsize]).spread(self.lanes)
                seen = Access.holding(self._constant(0, self.lanes))

                def look(column: ir.Value, mask: Vector | None) -> None:
                    highest = self._cell("bias", row, column).load() + self.bound
                    shows = ~((highest < limit) | (highest <= -math.inf))
                    seen.store((shows & mask if mask else shows).select(1, seen.load()))

                self.each_vector(self.columns, self.lanes, look)
                found.store(seen.load().fold(_higher))
        return (found.load() > 0).scalar()

    def _kept(self, value: Vector, row: ir.Value, column: ir.Value) -> Vector:
        return (self._cell("keep", row, column).load() > 0).select(value, 0) if "keep" in self.stages else value

    def _scaled(self, value: Vector, row: ir.Value, column: ir.Value) -> Vector:
        return value * self._cell("factor", row, column).load() if "factor" in self.stages else value

    def _score(self, row: ir.Value, column: ir.Value, mask: Vector | None) -> Vector:
        score = self._kept(self._cell("scores", row, column).load(), row, column)
        score = score + self._cell("bias", row, column).load() if "bias" in self.stages else score
        return mask.select(score, -math.inf) if mask else score

    def _clear(self, start: ir.Value, rows: ir.Value) -> None:
        zero = self._constant(0, self.lanes)
        count = self.builder.mul(rows, self.at.result_pitch)
        self.each_vector(count, self.lanes, lambda place, mask: self.vector(self.lanes, start, place).store(zero, mask))

    def forward(self) -> None:
        builder, at, lanes = self.builder, self.at, self.lanes
        # Under a causal mask the last queries take longest, so they come first.
        self._start_queries(builder.sub(builder.sub(at.parts, WORD(1)), self.part))

        def statistic(row: ir.Value, number: int) -> Access:  # The highest score, and the sum of the weights.
            return self.vector(1, self._result_row(self.top, row), at.result_pitch, WORD(number - 2))

        def safe(peak: Vector) -> Vector:
            return (peak <= -math.inf).select(0, peak)

        def weigh(row: ir.Value) -> None:
            highest, total = Access.holding(self._constant(-math.inf, lanes)), Access.holding(self._constant(0, lanes))

            def find_peak(column: ir.Value, mask: Vector | None) -> None:
                self._cell("scores", row, column).store(score := self._score(row, column, mask))
                highest.store(_higher(highest.load(), score))

            def add_weights(column: ir.Value) -> None:
                weights = decay((cell := self._cell("scores", row, column)).load() - shift)
                cell.store(self._scaled(weights, row, column))
                total.store(total.load() + weights)

            self.each_vector(self.columns, lanes, find_peak)
            old = statistic(row, 0).load()
            statistic(row, 0).store(new := _higher(old, highest.load().fold(_higher)))
            shift = safe(new).spread(lanes)
            with loop(builder, WORD(0), self.columns, lanes) as column:
                add_weights(column)
            with builder.if_then(((old < new) & (old > -math.inf)).scalar()):
                statistic(row, 1).store(statistic(row, 1).load() * (scale := decay(old - new)))
                with loop(builder, WORD(0), at.value_width, lanes) as column:
                    cell = self.vector(lanes, self._result_row(self.top, row), column)
                    cell.store(cell.load() * scale)
            statistic(row, 1).store(statistic(row, 1).load() + total.load().fold(Vector.__add__))

        def mix(_: ir.Value) -> None:
            with loop(builder, WORD(0), self.rows) as row:
                weigh(row)
            self._multiply(
                self.blocks["scores"], "v", (self.rows, at.value_width, self.columns), self._result_row(self.top)
            )

        self._clear(self._result_row(self.top), self.rows)
        with loop(builder, WORD(0), self.rows) as row:
            statistic(row, 0).store(self._constant(-math.inf))
        self._each_key_block(lambda row: statistic(row, 0).load(), mix)
        with loop(builder, WORD(0), self.rows) as row:
            statistic(row, 0).store(safe(statistic(row, 0).load()))

    def backward(self) -> None:
        builder, at, lanes = self.builder, self.at, self.lanes
        of_keys, of_values = (
            builder.add(at.queries, builder.mul(number, at.keys))
            for number in (self.part, builder.add(at.parts, self.part))
        )

        def statistic(row: ir.Value, number: int) -> Vector:
            place = builder.add(builder.mul(self.head, at.queries), builder.add(self.top, row))
            return self.vector(1, self.statistics[0], (place, WORD(3)), WORD(number)).load()

        def differentiate(first: ir.Value) -> None:
            self._times_transposed("g", "v", at.value_width, "slopes")
            with loop(builder, WORD(0), self.rows) as row:
                peak, reciprocal, mean = (statistic(row, number).spread(lanes) for number in range(3))
                is_nan = mean.compare("!=", mean)

                def at_columns(column: ir.Value, mask: Vector | None) -> None:
                    shares = decay(self._score(row, column, mask) - peak) * reciprocal
                    slopes = self._scaled((cell := self._cell("slopes", row, column)).load(), row, column)
                    of_scores = (slopes.compare("==", 0) & is_nan).select(slopes, shares * (slopes - mean))
                    cell.store(self._kept(of_scores, row, column))
                    self._cell("scores", row, column).store(self._scaled(shares, row, column))

                self.each_vector(self.columns, lanes, at_columns)
            shares, slopes, rows, columns = self.blocks["scores"], self.blocks["slopes"], self.rows, self.columns
            self._multiply(slopes, "k", (rows, at.width, columns), self._result_row(self.top))
            self._multiply(slopes.transposed, "q", (columns, at.width, rows), self._result_row(of_keys, first))
            self._multiply(shares.transposed, "g", (columns, at.value_width, rows), self._result_row(of_values, first))

        for start in (of_keys, of_values):
            self._clear(self._result_row(start), at.keys)
        # The parts take turns, which gives each as much work under a causal mask.
        with loop(builder, WORD(0), self.blocks_in(builder.sub(self.query_blocks, self.part), at.parts)) as turn:
            self._start_queries(builder.add(builder.mul(turn, at.parts), self.part))
            self._clear(self._result_row(self.top), self.rows)
            self._each_key_block(lambda row: statistic(row, 0), differentiate)
