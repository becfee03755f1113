"""The loops of a kernel: a grid-stride loop over rows, and in each row the passes of a team of threads."""

import string
from collections.abc import Callable, Sequence

from ...language.dtypes import is_floating
from ...language.kernel import REDUCTIONS, Index, Instruction
from .accumulators import Accumulator
from .body import Body, Point, decoded
from .schedule import Stage
from .writer import BLOCK, NARROW_LIMIT, Grid, Source, Writer

_RUN_STEPS = 32  # How many packs a thread adds up before they join its total, which bounds the rounding error.
_REGISTERS = 1 << 16  # That the threads of a block share.


def source_of(stage: Stage) -> Source:
    """Return the CUDA source of a stage."""
    return _Nest(stage).source()


def index_type_of(stage: Stage) -> str:
    """Return the narrower type that holds all of a stage's indices."""
    kernel, schedule = stage
    reaches = [schedule.packs(kernel, schedule.outer) * schedule.width, kernel.size(schedule.inner)]
    for step in kernel.body:
        lengths = zip(step.at.strides, kernel.extents, strict=False)
        parts = schedule.blocks * BLOCK * max(step.at.strides) if step.reduced and step.at.strides else 0
        reaches.append(abs(step.at.offset) + sum(abs(stride) * extent for stride, extent in lengths) + parts)
    return "i32" if all(reach < NARROW_LIMIT for reach in reaches) else "i64"


class _Nest:
    def __init__(self, stage: Stage) -> None:
        self.kernel, self.schedule = kernel, schedule = stage
        self.writer = Writer(index_type_of(stage))
        self.body = Body(stage, self.writer)
        self.passes, self.per_row = kernel.work_by_pass(frozenset(schedule.inner))
        self.carried: dict[tuple[int, str], Accumulator] = {}
        self.held: list[Point] = []

    def source(self) -> Source:
        writer, schedule = self.writer, self.schedule
        teams = schedule.threads // schedule.team
        writer.declare("thread", "i32(cuda.threadIdx.x)")
        if schedule.team == 1:
            member, team = "0", "thread"
        elif schedule.spacing == 1:
            member, team = f"thread & {schedule.team - 1}", f"thread >> {schedule.team.bit_length() - 1}"
        else:
            member, team = f"thread >> {teams.bit_length() - 1}", f"thread & {teams - 1}"
        if schedule.inner:
            chunk = f"cuda.blockIdx.y * {schedule.team} + ({member})" if schedule.chunks > 1 else member
            writer.let_index("first_pack", chunk)
            writer.let("is_leader", f"({member}) == 0")
        writer.let_index("first_row", f"cuda.blockIdx.x * {teams} + ({team})")
        writer.let_index("row_step", f"cuda.gridDim.x * {teams}")
        self._hold_columns()
        self._hoist(self.kernel.effects, Point({}))
        if schedule.team == 1:
            self._sweep("row", schedule.outer, Point({}), self._rows, 1 if schedule.inner else schedule.unroll)
        else:
            self._sweep_together(team)
        for (number, tag), accumulator in self.carried.items():
            point = next((point for point in self.held if point.tag == tag), Point({}, conditions=("is_leader",)))
            self._leave_partial(self.kernel.body[number], accumulator.variables, point, schedule.outer[0], "first_row")
        grid = Grid(schedule.blocks, schedule.chunks, schedule.threads)
        return writer.finish(grid, _REGISTERS // grid.threads if grid.threads > BLOCK else 0)

    def _count(self, name: str, axes: Sequence[int]) -> str:
        return self.writer.parameter(f"{name}_count", self.schedule.packs(self.kernel, axes))

    def _decoded(self, number: str, axes: Sequence[int], outside: Point, tag: str = "") -> Point:
        """Return the point that has this number among the packs of some axes."""
        writer, schedule, counters = self.writer, self.schedule, dict(outside.counters)
        extents = {str(axis): schedule.extent(self.kernel, axis) for axis in axes}
        for axis, position in zip(axes, decoded(writer, number, extents, tag), strict=True):
            width = schedule.width if axis == schedule.vector else 1
            counters[axis] = writer.let_index(f"i{axis}{tag}", f"{position} * {width}" if width > 1 else position)
        return Point(counters, schedule.width if schedule.vector in axes else outside.width, tag, outside.conditions)

    def _turn(self, name: str, axes: Sequence[int], outside: Point, unroll: int) -> list[Point]:
        """Return the points of one turn of a loop. Those beyond its end are safe, but not real."""
        writer, points = self.writer, [self._decoded(name, axes, outside, "a" * (unroll > 1))]
        for turn, tag in enumerate(string.ascii_lowercase[1:unroll], 1):
            number = writer.let_index(f"{name}_{tag}", f"{name} + {turn} * {name}_step")
            is_real = writer.let(f"has_{tag}", f"{number} < {name}_count")
            where = outside._replace(conditions=(*outside.conditions, is_real))
            points.append(self._decoded(writer.let(number, f"select({is_real}, {number}, {name})"), axes, where, tag))
        return points

    def _sweep(
        self,
        name: str,
        axes: Sequence[int],
        outside: Point,
        inside: Callable[[list[Point]], None],
        unroll: int,
        after_run: Callable[[], None] | None = None,
    ) -> None:
        """Loop over this thread's share of some axes. `after_run` follows every few steps."""
        writer, body, count = self.writer, self.body, self._count(name, axes)
        writer.let(name, f"first_{name}")
        with body.scope(f"while {name} < {count}" if after_run else None):
            stop = count
            if after_run:
                stop = writer.let_index("run_end", f"min({name} + {_RUN_STEPS} * {name}_step, {count})")
            with body.scope(f"while {name} < {stop}"):
                inside(self._turn(name, axes, outside, unroll))
                writer.let_index(name, f"{name} + {unroll} * {name}_step" if unroll > 1 else f"{name} + {name}_step")
            if after_run:
                after_run()
        if len(self.kernel.extents) == len(axes) == 1 and self.schedule.width > 1 and not self.kernel.row_axes:
            # The elements after the last whole pack.
            writer.let_index("tail", f"{count} * {self.schedule.width} + first_{name}")
            with body.scope(f"while tail < {writer.parameter('n0', self.kernel.extents[0])}"):
                inside([Point({0: "tail"}, conditions=outside.conditions)])
                writer.let_index("tail", f"tail + {name}_step")
            if after_run:
                after_run()

    def _sweep_together(self, team: str) -> None:
        """Loop over the rows so that all threads of a block take the same turns, and so meet at every barrier."""
        writer, count = self.writer, self._count("row", self.schedule.outer)
        writer.let("row", "first_row")
        with self.body.scope(f"while row - ({team}) < {count}"):
            writer.let("is_row", f"row < {count}")
            safe = writer.let("safe_row", f"select(is_row, row, {writer.index_type}(0))")
            self._rows([self._decoded(safe, self.schedule.outer, Point({}, conditions=("is_row",)))])
            writer.let_index("row", "row + row_step")

    def _hold_columns(self) -> None:
        """Fix the packs that this thread has in every row, and start the sums that it carries from row to row."""
        writer, schedule = self.writer, self.schedule
        for turn, tag in enumerate(string.ascii_lowercase[: schedule.steps]):
            pack = writer.let_index(f"pack_{tag}", f"first_pack + {turn * schedule.team}")
            is_real = writer.let(f"has_{tag}", f"{pack} < {self._count('pack', schedule.inner)}")
            safe = writer.let(f"safe_{tag}", f"select({is_real}, {pack}, {writer.index_type}(0))")
            self.held.append(self._decoded(safe, schedule.inner, Point({}, conditions=(is_real,)), tag))
        if schedule.inner and not schedule.steps:
            writer.let_index(
                "pack_step", f"{schedule.team} * cuda.gridDim.y" if schedule.chunks > 1 else f"{schedule.team}"
            )
        for number in self.kernel.effects:
            step = self.kernel.body[number]
            for point in (self.held if step.kept else [Point({})]) if step.reduced else ():
                self.carried[number, point.tag] = Accumulator(writer, f"sum{number}{point.tag}", step, point.width)

    def _hoist(self, roots: Sequence[int], point: Point) -> None:
        """Write now whatever the roots need that no deeper loop can change."""
        kernel, missing = self.kernel, self.body.missing(roots, point)
        waiting: set[int] = set()
        for number in missing:
            step = kernel.body[number]
            is_value = step.operation != "store" and step.operation not in REDUCTIONS
            if not (is_value and kernel.spans[number] <= point.counters.keys() and waiting.isdisjoint(step.operands)):
                waiting.add(number)
        self.body.evaluate(set(missing) - waiting, point)

    def _rows(self, points: list[Point]) -> None:
        for point in points:
            for members in self.passes:
                self._pass(members, point)
            self.body.evaluate([self.kernel.body[number].operands[0] for number in self.per_row], point)
        for point in points:  # No load may follow a store, or it would have to wait for it.
            self._write(self.per_row, point, ("is_leader",) if self.schedule.team > 1 else ())

    def _pass(self, members: list[int], row: Point) -> None:
        kernel, body, writer, schedule = self.kernel, self.body, self.writer, self.schedule
        effects = [number for number in members if number in kernel.effects]
        self._hoist(members, row)
        totals = {n: Accumulator(writer, f"v{n}", kernel.body[n], row.width) for n in members if n not in effects}
        runs = {
            number: Accumulator(writer, f"run{number}", total.reduction, row.width)
            for number, total in totals.items()
            if not schedule.steps and total.reduction.operation == "sum" and is_floating(total.dtype)
        }

        def step(points: list[Point]) -> None:
            for point in points:
                body.evaluate([kernel.body[number].operands[0] for number in members], point)
            for point in points:
                for number, total in totals.items():
                    terms = body.value(kernel.body[number].operands[0], point, point.width)
                    runs.get(number, total).add(terms, point.conditions[len(row.conditions) :])
                self._write(effects, point, ())

        def after_run() -> None:
            for number, run in runs.items():
                totals[number].add(run.variables)
                run.reset()

        step(
            [
                x._replace(counters=row.counters | x.counters, conditions=row.conditions + x.conditions)
                for x in self.held
            ]
        )
        if not self.held:
            self._sweep("pack", schedule.inner, row, step, schedule.unroll, after_run if runs else None)
        for number, total in totals.items():
            variables = total.share(schedule)  # They are all alike unless the result varies within a pack.
            body.define(number, variables if schedule.vector in kernel.spans[number] else variables[:1], row)

    def _write(self, effects: list[int], point: Point, conditions: tuple[str, ...]) -> None:
        kernel, body, schedule = self.kernel, self.body, self.schedule
        for number in effects:
            step = kernel.body[number]
            values = body.value(step.operands[0], point)
            if step.reduced:
                self.carried[number, point.tag].add(values, point.conditions)
            elif step.operation != "store":
                where = point._replace(conditions=point.conditions + conditions)
                self._leave_partial(step, values, where, schedule.inner[0], "cuda.blockIdx.y")
            else:
                once = body.only_once(step, point)  # So that no two threads write.
                once += ["cuda.blockIdx.y == 0"] if schedule.chunks > 1 and conditions else []
                body.store(step, values, point, (*point.conditions, *conditions, *once))

    def _leave_partial(self, step: Instruction, values: list[str], point: Point, axis: int, part: str) -> None:
        """Store a partial result. Its index has the number of the part in the place of an axis's counter."""
        strides = tuple(stride * (other == axis or other in step.kept) for other, stride in enumerate(step.at.strides))
        if axis == self.schedule.vector:
            point = point._replace(width=1)
        where = point._replace(counters=point.counters | {axis: part})
        self.body.store(step._replace(at=Index(0, strides)), values, where, point.conditions)
