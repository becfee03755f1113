"""Attention and its gradient in float32, a tile of scores at a time. `compiler.ir.attention` says what they give.

A block *owns* some lines, and goes through all the *others*. It owns queries going forward and for their gradient,
and keys for the gradients of keys and values. So each result has one writer, and nothing is atomic.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...language.kernel import Routine
from ...language.rewrite import ExtraBuffers
from .body import Body, Point, counters_of, decoded, variable_names
from .loops import index_type_of
from .schedule import Schedule, Stage
from .writer import NARROW_LIMIT, Grid, Writer, Written

_THREADS, _LINES, _DEPTH = 128, 64, 32  # A tile has so many lines of either kind, and takes so many terms at a time.
_OWN, _OTHERS = 8, 4  # The lines of a tile that one thread has.
_PITCH = _LINES + 4  # In shared memory. The gap moves each line to other banks.
_SECOND, _WIDE = _DEPTH * _PITCH, _LINES * _PITCH  # Where the second factor starts, and what the weights multiply.
_UNROLL = 8
_MOST_COLUMNS = 128  # Of a result, in one block. Blocks that take further ones compute the scores again.
_UNDERFLOW = 110  # How far below the highest score `exp` gives 0.
_CELLS = list(itertools.product(range(_OTHERS), range(_OWN)))  # In the order of `add_products`.


class _Sum(NamedTuple):
    """Columns of a result: some weights times an operand."""

    weights: str
    operand: str
    column: int

    @property
    def name(self) -> str:
        return f"{self.operand}_sums{self.column}"


def forward(routine: Routine, _: ExtraBuffers) -> list[Written]:
    """Return the launch of attention."""
    return [_Block(routine, owns_keys=False).forward()]


def backward(routine: Routine, _: ExtraBuffers) -> list[Written]:
    """Return the launches of attention's gradient."""
    return [_Block(routine, owns_keys).backward() for owns_keys in (False, True)]


class _Block:
    def __init__(self, routine: Routine, owns_keys: bool) -> None:
        assert routine.feed
        self.routine, self.feed, self.owns_keys = routine, routine.feed, owns_keys
        feed, (batch, (i,), (j,), (d,), (e,)) = routine.feed, routine.loops
        self.is_gradient, self.queries, self.keys = routine.name == "attention_gradient", i, j
        self.own, self.other = (j, i) if owns_keys else (i, j)
        self.axes = {"q": (i, d), "k": (j, d), "v": (j, e), "g": (i, e)}
        stores = [feed.body[number] for number in feed.effects]
        self.fed = {name: x.operands[0] for name, x in zip(["q", "k", "v", *routine.planes, "g"], stores, strict=False)}
        stage = Stage(feed, Schedule((), (i, j, d, e), -1, 1, 1, 0, 0))
        *_, self.rows, self.pitch = routine.shape
        reaches = index_type_of(stage._replace(schedule=stage.schedule._replace(inner=())))
        self.writer = writer = Writer("i64" if feed.size(batch) * self.rows * self.pitch >= NARROW_LIMIT else reaches)
        self.body = Body(stage, writer)
        buffers = (writer.buffer(stores[0].buffer + number, "f32") for number in range(2 + self.is_gradient))
        *self.statistics, bound, self.result = buffers
        self.shared = writer.shared("shared", 2 * _WIDE, "f32")
        writer.let("bound", f"{bound}[0]")
        self.room = self.pitch - 2 * (not self.is_gradient)  # The columns that a row of the result has for sums.
        self.columns = _LINES // 2 if self.room <= _LINES // 2 else _LINES  # That one sum has.
        self.parts = (self.rows - feed.extents[i]) // (2 * feed.extents[j]) if owns_keys else 1
        counts = {"place": -(-feed.extents[self.own] // _LINES), "part": self.parts, "head": feed.size(batch)}
        self.grid = Grid(counts["place"] * self.parts * counts["head"], -(-self.room // _MOST_COLUMNS), _THREADS)
        for name, x in zip(counts, decoded(writer, writer.let_index("block", "cuda.blockIdx.x"), counts), strict=True):
            writer.let_index(name, x)
        self.head = counters_of(writer, feed, "head", batch)
        # Under a causal mask the last queries and the first keys take longest, so they come first.
        tile = "place" if owns_keys else f"({writer.parameter('last_tile', counts['place'] - 1)} - place)"
        writer.let_index("first_own", f"{tile} * {_LINES}")
        writer.let_index("first_column", f"cuda.blockIdx.y * {_MOST_COLUMNS}")
        # The 16 threads that share some own lines are every second lane of one warp.
        writer.declare("thread", "i32(cuda.threadIdx.x)")
        writer.let("own", "i32(((thread & 1) + (thread >> 5) * 2) * 4)")
        writer.let("lane", "i32((thread >> 1) & 15)")

    def _extent(self, axis: int) -> str:
        return self.writer.parameter(f"extent{axis}", self.feed.extents[axis])

    def _clamped(self, name: str, value: str, axis: int) -> str:
        """Define a counter that is safe to read at, and `has_` it, which tells whether it is real."""
        self.writer.let(f"has_{name}", f"{self.writer.let_index(name, value)} < {self._extent(axis)}")
        return self.writer.let(name, f"select(has_{name}, {name}, {self.writer.index_type}(0))")

    def _define_lines(self) -> None:
        for own in range(_OWN):
            self._clamped(f"own{own}", f"first_own + own + {own % 4 + own // 4 * _LINES // 2}", self.own)
        for other in range(_OTHERS):
            self._clamped(f"other{other}", f"first_other + lane * {_OTHERS} + {other}", self.other)

    def _plane(self, name: str, other: int, own: int) -> str:
        point = Point(self.head | {self.own: f"own{own}", self.other: f"other{other}"}, 1, f"_{other}_{own}")
        self.body.evaluate([self.fed[name]], point)
        return self.body.value(self.fed[name], point)[0]

    def _fetch(self, name: str, first_column: str, columns: int, start: int, is_transposed: bool) -> None:
        """Start to copy a tile's lines of an operand into shared memory, with zeros beyond its ends."""
        writer, body, (down, across), value = self.writer, self.body, self.axes[name], self.fed[name]
        lanes = 8 if is_transposed else 32  # Along a line. Either way a warp meets no bank twice.
        line, column = f"(thread >> {lanes.bit_length() - 1})", f"(thread & {lanes - 1})"
        pitches, first_line = (1, _PITCH) if is_transposed else (_PITCH, 1), "own" if down == self.own else "other"
        writer.let("corner", f"i32({line} * {pitches[0]} + {column} * {pitches[1]} + {start})")
        lines, steps = range(0, _LINES, _THREADS // lanes), range(0, columns, lanes)
        with body.scope(None):
            for step in steps:
                self._clamped(f"column{step}", f"{first_column} + {column} + {step}", across)
            stores = []
            for distance in lines:
                self._clamped(f"line{distance}", f"first_{first_line} + {line} + {distance}", down)
                for step in steps:
                    point = Point(
                        self.head | {down: f"line{distance}", across: f"column{step}"}, 1, f"_at{distance}_{step}"
                    )
                    is_real = f"has_line{distance} & has_column{step}"
                    place = f"corner + {distance * pitches[0] + step * pitches[1]}"
                    if source := body.source_of(value, point):
                        writer.line(f"copy_if({is_real}, {self.shared}, {place}, {source})")
                    else:
                        body.evaluate([value], point)
                        stores.append(
                            (f"{self.shared}[{place}]", f"select({is_real}, {body.value(value, point)[0]}, f32(0))")
                        )
            for store in stores:
                writer.let(*store)

    def _arrive(self) -> None:
        for line in ("end_copies()", "wait_for_copies(0)", "cuda.syncthreads()"):
            self.writer.line(line)

    def _multiply(self, totals: str, start: int, width: int, terms: str) -> None:
        """Add the products of the own lines, at the start of shared memory, with this lane's cells after `start`."""
        writer, rows, columns = self.writer, variable_names("row", _OWN), variable_names("cell", width)
        with writer.block(f"while {writer.let('term', 'i32(0)')} < {terms}"):
            writer.let("left", f"i32(term * {_PITCH} + own)")
            writer.let("right", f"i32(term * {_PITCH} + lane * {width} + {start})")
            for term in range(0, _UNROLL * _PITCH, _PITCH):
                writer.let(", ".join(rows[:4]), f"load4({self.shared}, left + {term})")
                writer.let(", ".join(rows[4:]), f"load4({self.shared}, left + {term + _LINES // 2})")
                writer.let(", ".join(columns), f"load{width}({self.shared}, right + {term})")
                writer.let(totals, f"add_products({totals}, ({', '.join(rows)}), ({', '.join(columns)}))")
            writer.let("term", f"i32(term + {_UNROLL})")

    def _product(self, totals: str, of_queries: str, of_keys: str) -> None:
        """Multiply two operands along their widths. Shared memory is free again afterwards."""
        writer, width = self.writer, self._extent(self.axes[of_queries][1])
        writer.let(totals, f"zeros({len(_CELLS)})")
        with self.body.scope(f"while {writer.let_index('done', '0')} < {width}"):
            for name, start in zip(
                (of_queries, of_keys), (_SECOND, 0) if self.owns_keys else (0, _SECOND), strict=True
            ):
                self._fetch(name, "done", _DEPTH, start, is_transposed=True)
            self._arrive()
            self._multiply(totals, _SECOND, _OTHERS, f"min({width} - done, {_DEPTH})")
            writer.line("cuda.syncthreads()")
            writer.let_index("done", f"done + {_DEPTH}")

    def _sums(self, *pairs: tuple[str, str]) -> list[_Sum]:
        columns = range(0, min(self.room, _MOST_COLUMNS), self.columns)
        sums = [_Sum(weights, operand, column) for weights, operand in pairs for column in columns]
        for each in sums:
            self.writer.let(each.name, f"zeros({_OWN * self.columns // 16})")
        return sums

    def _fetch_for(self, total: _Sum) -> None:
        self._fetch(total.operand, f"first_column + {total.column}", self.columns, _WIDE, is_transposed=False)

    def _add_up(self, sums: Sequence[_Sum]) -> None:
        """Add a tile's terms to each sum. The first one's operand has been fetched."""
        writer = self.writer
        for number, total in enumerate(sums):
            if number:
                writer.line("cuda.syncthreads()")
                self._fetch_for(total)
            for other, own in itertools.product(range(_OTHERS), (0, 4)) if not total.column else ():
                weights = ", ".join(f"{total.weights}{other}_{own + element}" for element in range(4))
                place = f"(lane * {_OTHERS} + {other}) * {_PITCH} + own + {own // 4 * _LINES // 2}"
                writer.line(f"store_pack({self.shared}, {place}, ({weights}))")
            self._arrive()
            self._multiply(total.name, _WIDE, self.columns // 16, str(_LINES))

    def _query(self, other: int, own: int) -> int:
        return other if self.owns_keys else own

    def _load_statistics(self, *names: str) -> None:
        for number in range(_OTHERS if self.owns_keys else _OWN) if self.is_gradient else ():
            place = f"(head * {self._extent(self.queries)} + {'other' if self.owns_keys else 'own'}{number}) * 3"
            for column, name in enumerate(names):
                self.writer.let(f"{name}{number}", f"{self.statistics[0]}[{place} + {column}]")

    def _test_bias(self) -> None:
        """Note whether any of this thread's scores could come near enough to its query's highest to have a share."""
        self._define_lines()
        self._load_statistics("peak")
        self.writer.let("shows", "False")
        for other, own in _CELLS:
            self.writer.let("highest", f"add({self._plane('bias', other, own)}, bound)")
            is_hidden = f"(highest < sub(peak{self._query(other, own)}, f32({_UNDERFLOW}))) | (highest <= f32(-inf))"
            self.writer.let("shows", f"shows | (has_own{own} & has_other{other} & (not ({is_hidden})))")

    @contextmanager
    def _each_tile(self, first: _Sum) -> Iterator[None]:
        """Go through the tiles in which the bias leaves a share to any score, and compute their scores."""
        writer, body = self.writer, self.body
        writer.let_index("first_other", f"part * {_LINES}")
        with body.scope(f"while first_other < {self._extent(self.other)}"):
            writer.let("shows", "True")
            if "bias" in self.fed:
                with body.scope("if bound < f32(inf)"):
                    self._test_bias()
            with body.scope("if cuda.syncthreads_or(shows)"):
                self._fetch_for(first)
                self._product("scores", "q", "k")
                yield
            writer.let_index("first_other", f"first_other + npart * {_LINES}")

    def _kept(self, value: str, other: int, own: int) -> str:
        return f"select({self._plane('keep', other, own)}, {value}, f32(0))" if "keep" in self.fed else value

    def _scaled(self, value: str, other: int, own: int) -> str:
        return f"mul({value}, {self._plane('factor', other, own)})" if "factor" in self.routine.planes else value

    def _score(self, other: int, own: int) -> str:
        score = self._kept(f"scores[{other * _OWN + own}]", other, own)
        return f"add({score}, {self._plane('bias', other, own)})" if "bias" in self.fed else score

    def _across_lanes(self, variable: str, combined: str) -> None:
        for distance in (2, 4, 8, 16):
            self.writer.let("theirs", f"cuda.shfl_xor_sync(WHOLE_WARP, {variable}, {distance})")
            self.writer.let(variable, combined)

    def _store(self, sums: Sequence[_Sum], first_rows: dict[str, str], statistics: Sequence[str] = ()) -> None:
        writer, width = self.writer, self.columns // 16
        rows, pitch, room = (writer.parameter(name, getattr(self, name)) for name in ("rows", "pitch", "room"))
        self._define_lines()
        for own, total in itertools.product(range(_OWN), sums):
            writer.let_index("column", f"first_column + {total.column} + lane * {width}")
            with writer.block(f"if has_own{own} & (column < {room})"):  # The room is a multiple of the width.
                writer.let_index("at", f"(head * {rows} + {first_rows[total.operand]} + own{own}) * {pitch}")
                for element in range(width):
                    writer.let(f"{self.result}[at + column + {element}]", f"{total.name}[{element * _OWN + own}]")
                with writer.block("if column == 0" if statistics else None):
                    for place, statistic in enumerate(statistics):
                        writer.let(f"{self.result}[at + {room} + {place}]", statistic.format(own))

    def _written(self, sums: Sequence[_Sum]) -> Written:
        is_light = len(sums) == 1 and not self.is_gradient  # Then a third block fits into a multiprocessor.
        return Written(self.writer.finish(self.grid, 168 if is_light else 0), self.routine.dtype)

    def forward(self) -> Written:
        writer, sums, safe = self.writer, self._sums(("weight", "v")), "select(peak{0} > f32(-inf), peak{0}, f32(0))"
        for own in range(_OWN):
            writer.let(f"peak{own}", "f32(-inf)")
            writer.let(f"total{own}", "f32(0)")
        with self._each_tile(sums[0]):
            self._define_lines()
            for own in range(_OWN):
                peak, weights = f"peak{own}", [f"weight{other}_{own}" for other in range(_OTHERS)]
                writer.let("before", peak)
                for other, weight in enumerate(weights):  # The maximum passes over NaN, which spoils the sums anyway.
                    writer.let(weight, f"select(has_other{other}, {self._score(other, own)}, f32(-inf))")
                    writer.let(peak, f"libdevice.fmaxf({peak}, {weight})")
                self._across_lanes(peak, f"libdevice.fmaxf({peak}, theirs)")
                writer.let("shift", safe.format(own))
                writer.let(f"scale{own}", "libdevice.expf(sub(before, shift))")
                writer.let(f"total{own}", f"mul(total{own}, scale{own})")
                for other, weight in enumerate(weights):
                    writer.let(weight, f"libdevice.expf(sub({weight}, shift))")
                    writer.let(f"total{own}", f"add(total{own}, {weight})")
                    writer.let(weight, f"select(has_other{other}, {self._scaled(weight, other, own)}, f32(0))")
            for total in sums:
                cells = (f"mul({total.name}[{n}], scale{n % _OWN})" for n in range(_OWN * self.columns // 16))
                writer.let(total.name, f"({', '.join(cells)})")
            self._add_up(sums)
        for own in range(_OWN):
            self._across_lanes(f"total{own}", f"add(total{own}, theirs)")
        self._store(sums, {"v": "0"}, (safe, "total{0}"))
        return self._written(sums)

    def backward(self) -> Written:
        writer = self.writer
        sums = self._sums(("weight", "g"), ("slope", "q")) if self.owns_keys else self._sums(("slope", "k"))
        with self._each_tile(sums[0]):
            self._product("slopes", "g", "v")
            self._define_lines()
            self._load_statistics("peak", "reciprocal", "mean")
            for other, own in _CELLS:
                peak, reciprocal, mean = (f"{name}{self._query(other, own)}" for name in ("peak", "reciprocal", "mean"))
                writer.let("share", f"mul(libdevice.expf(sub({self._score(other, own)}, {peak})), {reciprocal})")
                writer.let("slope", self._scaled(f"slopes[{other * _OWN + own}]", other, own))
                is_left_out = f"(slope == f32(0)) & ({mean} != {mean})"
                slope = self._kept(f"select({is_left_out}, slope, mul(share, sub(slope, {mean})))", other, own)
                for name, value in (("slope", slope), ("weight", self._scaled("share", other, own))):
                    writer.let(f"{name}{other}_{own}", f"select(has_other{other}, {value}, f32(0))")
            self._add_up(sums)
        queries, keys = self._extent(self.queries), self._extent(self.keys)
        self._store(sums, {"k": "0", "q": f"{queries} + part * {keys}", "g": f"{queries} + (npart + part) * {keys}"})
        return self._written(sums)
