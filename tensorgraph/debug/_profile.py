"""Where the time of a compiled call goes."""

import json
import linecache
import math
import os
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..compiler.ir.node import Kind, Node
from ..compiler.passes.plan import Plan, PlanStep
from ..compiler.program.build import compile_graph
from ..compiler.program.probe import Probe
from ..compiler.program.program import Donation
from ..errors import Location
from ..frontend.jit.derived import split_off_derived
from ..frontend.settings import settings
from ..frontend.tensor.recording import state
from ..kernels.backend import Backend, copy_of
from ..kernels.interrupts import Hold
from ..kernels.language.kernel import Launch
from ._counts import least_bytes
from ._rehearsal import Rehearsal

_SECONDS, _FEWEST_CALLS, _MOST_CALLS = 0.3, 3, 100
_ROWS_SHOWN = 20


@dataclass(frozen=True)
class Timing:
    """A kernel's or a line's share of one call."""

    name: str
    seconds: float
    bytes: float
    operations: float
    description: str

    @property
    def gigabytes_per_second(self) -> float:
        """The rate at which distinct elements are read and written."""
        return self.bytes / self.seconds / 1e9 if self.seconds else 0.0

    @property
    def gigaflops(self) -> float:
        """The rate of arithmetic, in which a multiply-add counts twice and an elementary function once."""
        return self.operations / self.seconds / 1e9 if self.seconds else 0.0


@dataclass(frozen=True, repr=False)
class Profile:
    """The time of a call, and its parts: for each kernel in order, and for each of the user's lines, slowest first."""

    seconds: float
    kernels: list[Timing]
    lines: list[Timing]
    _events: list[dict[str, Any]] = field(compare=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one call as a Chrome trace file, which Perfetto and chrome://tracing open."""
        Path(path).write_text(json.dumps({"traceEvents": self._events}), encoding="utf-8")

    def __repr__(self) -> str:
        in_kernels = sum(kernel.seconds for kernel in self.kernels)
        summary = f"{1e3 * in_kernels:.3f} ms in kernels, {1e3 * max(self.seconds - in_kernels, 0):.3f} ms in Python"
        return "\n\n".join([_table("kernel", self.kernels), _table("line", self.lines), summary])


def _table(heading: str, timings: list[Timing]) -> str:
    total = sum(timing.seconds for timing in timings) or 1
    slowest = sorted(timings, key=lambda timing: -timing.seconds)
    shown, rest = slowest[:_ROWS_SHOWN], slowest[_ROWS_SHOWN:]
    shown += [_summed(f"{len(rest)} more", "", [(timing, 1) for timing in rest])] if rest else []
    width = max(map(len, [heading, *(timing.name for timing in shown)]))
    rows = [f"{heading:{width}} {'ms':>9} {'share':>6} {'GB/s':>7} {'GFLOP/s':>8}"]
    for x in shown:
        figures = f"{1e3 * x.seconds:9.3f} {x.seconds / total:6.0%} {x.gigabytes_per_second:7.1f} {x.gigaflops:8.1f}"
        rows.append(f"{x.name:{width}} {figures}  {x.description[:100]}".rstrip())
    return "\n".join(rows)


def _summed(name: str, description: str, shares: Sequence[tuple[Timing, float]]) -> Timing:
    seconds, moved, operations = (
        sum(getattr(timing, figure) * share for timing, share in shares)
        for figure in ("seconds", "bytes", "operations")
    )
    return Timing(name, seconds, moved, operations, description)


def _operations_of(node: Node) -> int:
    kind = node.primitive.kind
    if contraction := node.primitive.contraction:
        return 2 * node.size * math.prod(contraction.depth(*node.operands))
    if "planes" in node.params:  # Attention has two products and its gradient five, if no block is hidden.
        q, k, v, *_ = node.operands
        of_width, of_value_width = (3, 2) if "parts" in node.params else (1, 1)
        return 2 * math.prod(q.shape[:-1]) * k.shape[-2] * (of_width * q.shape[-1] + of_value_width * v.shape[-1])
    if kind in (Kind.REDUCTION, Kind.ROUTINE):
        return node.operands[-1].size
    return node.size if kind is Kind.ELEMENTWISE else 0


class _Run(NamedTuple):
    kernel: int
    start: float
    end: float


class _Clock(Probe):
    """Runs each kernel of a plan by itself, and notes when."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[PlanStep] = []
        self.runs: list[_Run] = []

    def launch_for(self, plan: Plan, backend: Backend) -> Callable[[Sequence[Any], Sequence[Any]], None]:
        arena = backend.allocator((plan.arena_bytes,), np.dtype(np.uint8))()
        launchers = []
        for number, ((kernel, places), *_) in enumerate(plan.steps, len(self.steps)):
            launch = Launch(kernel, tuple((own, offset) for own, (_, offset) in enumerate(places)))
            launchers.append((number, backend.launcher([launch], len(places), 0).run, [array for array, _ in places]))
        self.steps += plan.steps

        def run(inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
            arrays = [*inputs, *outputs, arena]
            for number, launch, used in launchers:
                own, start = [arrays[array] for array in used], time.perf_counter()
                launch(own, ())
                backend.synchronize()
                self.runs.append(_Run(number, start, time.perf_counter()))

        return run


def _time_calls(rehearsal: Rehearsal, clock: _Clock) -> list[tuple[_Run, list[_Run]]]:
    """Return each call's own start and end, and the runs of its kernels."""
    backend = settings.backend.probed(clock)
    backend.can_stop = False  # Checks then run in Python, and the kernels are those that `explain` lists.
    donors = {output: target for target, output in rehearsal.traced.writes if rehearsal.graph.inputs[target].size > 1}
    graph, derived = rehearsal.graph, None
    if len(graph.outputs) == len(rehearsal.traced.graph.outputs):  # Python has branched on nothing.
        graph, derived = split_off_derived(rehearsal.traced, backend.plain)
    kept = derived(rehearsal.tensors) if derived else []
    program, written = compile_graph(graph, backend, donors), set(donors.values())
    calls: list[tuple[_Run, list[_Run]]] = []
    while len(calls) <= _FEWEST_CALLS or (len(calls) <= _MOST_CALLS and calls[-1][0].end < calls[0][0].end + _SECONDS):
        inputs = [copy_of(array) if number in written else array for number, array in enumerate(rehearsal.inputs())]
        backend.synchronize()
        clock.runs, start = [], time.perf_counter()
        program.run([*inputs, *kept], Donation(written, Hold()))
        calls.append((_Run(-1, start, time.perf_counter()), clock.runs))
    return calls[1:]  # The first compiles loops, and faults memory in.


def _shares_of_lines(step: PlanStep) -> dict[Location | None, float]:
    """Part a kernel among its lines by their estimated cost, since fused lines cannot be timed apart."""
    costs: defaultdict[Location | None, float] = defaultdict(float)
    for node in step.computed:
        costs[node.location] += _operations_of(node) * node.primitive.cost + node.size / 8
    return {location: cost / sum(costs.values()) for location, cost in costs.items()}


def _timing_of(number: int, step: PlanStep, seconds: float, launches: int) -> Timing:
    names = dict.fromkeys(node.primitive.name for node in step.computed if _operations_of(node))
    description = (
        f"{' '.join(map(str, step.locations[:3]))}{' ...' * (len(step.locations) > 3)}: {', '.join(names) or 'copy'}"
    )
    operations = launches * sum(map(_operations_of, step.computed))
    return Timing(f"kernel {number}", seconds, launches * least_bytes(step), operations, description.lstrip(": "))


def _lines_of(steps: list[PlanStep], kernels: list[Timing]) -> list[Timing]:
    parts: defaultdict[Location | None, list[tuple[Timing, float]]] = defaultdict(list)
    for step, kernel in zip(steps, kernels, strict=True):
        own = defaultdict[Location | None, int](int)
        for node in step.computed:
            own[node.location] += _operations_of(node)
        for location, share in _shares_of_lines(step).items():
            operations = kernel.operations * own[location] / (sum(own.values()) or 1)
            parts[location].append((Timing("", kernel.seconds * share, kernel.bytes * share, operations, ""), 1))
    lines = [
        _summed(str(place or "no line"), linecache.getline(*place).strip() if place else "", shares)
        for place, shares in parts.items()
    ]
    return sorted(lines, key=lambda line: -line.seconds)


def _event(run: _Run, origin: float, name: str, details: dict[str, Any]) -> dict[str, Any]:
    times = {"ts": 1e6 * (run.start - origin), "dur": 1e6 * (run.end - run.start)}
    return {"name": name, "ph": "X", "pid": 0, "tid": 0, **times, "args": details}


def profile(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Profile:
    """Compile a call, whatever the mode, and time each of its kernels. Nothing is written or printed."""
    rehearsal, clock = Rehearsal("profile", function, args, kwargs), _Clock()
    try:
        state.is_rehearsing = True
        calls = _time_calls(rehearsal, clock)
    finally:
        state.is_rehearsing = False
    seconds = np.zeros((len(calls), len(clock.steps)))
    for row, (_, runs) in zip(seconds, calls, strict=True):
        np.add.at(row, np.array([run.kernel for run in runs], int), [run.end - run.start for run in runs])
    whole, runs = sorted(calls, key=lambda call: call[0].end - call[0].start)[len(calls) // 2]
    launches = Counter(run.kernel for run in runs)
    kernels = [
        _timing_of(n, step, statistics.median(seconds[:, n].tolist()), launches[n])
        for n, step in enumerate(clock.steps)
    ]
    details = [{"computes": x.description, "GB/s": x.gigabytes_per_second, "GFLOP/s": x.gigaflops} for x in kernels]
    events = [_event(whole, whole.start, "call", {})]
    events += [_event(run, whole.start, kernels[run.kernel].name, details[run.kernel]) for run in runs]
    return Profile(whole.end - whole.start, kernels, _lines_of(clock.steps, kernels), events)
