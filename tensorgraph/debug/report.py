"""What the compiler makes of a function."""

from __future__ import annotations

import linecache
import os
import textwrap
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from ..compiler.ir.graph import Graph
from ..compiler.ir.node import Kind, Node
from ..compiler.ir.printing import format_graph, node_names
from ..compiler.ir.results import WHILE
from ..compiler.passes.partition import phases_of
from ..compiler.passes.plan import Plan, PlanStep, make_plan, optimize
from ..compiler.passes.simplify import simplify
from ..frontend.jit.derived import split_off_derived
from ..frontend.settings import settings
from ..frontend.tracing.observer import Observer
from ..frontend.tracing.tracer import take_apart, trace
from ..kernels.language.kernel import Routine
from ..kernels.language.printing import format_kernel
from ._counts import Counts

if TYPE_CHECKING:  # The page's modules load on first use, which keeps `import tensorgraph` quick.
    from ._page_outline import Label, Outline, Section


@dataclass(frozen=True)
class KernelReport:
    """One launch: its loops, the user's lines that it computes, and why it is not part of another kernel."""

    name: str
    loops: str
    source: str  # On the CPU the loops again; on a GPU, the CUDA source.
    lines: list[str]
    boundaries: list[str]
    counts: ClassVar[Counts | None] = None  # `explain` sets it for a GPU.

    def __str__(self) -> str:
        notes = [f"# {line}" for line in (*self.lines, *self.boundaries, *filter(None, [self.counts]))]
        return f"{self.name}\n" + textwrap.indent(
            "\n".join([*notes, "\n\n".join(dict.fromkeys((self.loops, self.source)))]), "    "
        )


@dataclass(frozen=True, repr=False)
class Report:
    """A function's simplified graph, its launches in order, and the bytes of memory between them.

    `sizes` has the extents and ints that have changed from call to call, and `guards` the conditions on them under
    which one compiled trace serves. The rest is shown for their values in this call.
    """

    graph: str
    kernels: list[KernelReport]
    intermediate_bytes: int
    # `explain` sets these on each report. They are no fields, for `asdict`'s sake.
    sizes: ClassVar[Sequence[str]] = ()
    guards: ClassVar[Sequence[str]] = ()
    waits: ClassVar[int] = 0  # How often in a call Python needs a tensor's elements, and so waits for a GPU.
    _outline: ClassVar[Outline | None] = None

    @property
    def counts(self) -> list[tuple[Counts, int]]:
        """On a GPU, the counts of each kernel, those in loops too, with how often one call runs it."""
        return self._outline.sections[0].counts if self._outline else []

    def __repr__(self) -> str:
        summary = f"kernels: {len(self.kernels)}; bytes of intermediates: {self.intermediate_bytes:,}"
        if self.counts:
            launches = sum(len(counts.blocks) * times for counts, times in self.counts)
            summary += f"\nlaunches per call: {launches}; waits for the card: {self.waits}"
        parts = {"sizes": "\n".join(self.sizes), "guards": "\n".join(self.guards), "graph": self.graph}
        sections = [f"{title}\n{textwrap.indent(text, '    ')}" for title, text in parts.items() if text]
        return "\n\n".join([*sections, *map(str, self.kernels), summary])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one HTML page, in UTF-8, which needs no other file and no network."""
        from ._page import page

        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"save: expected a str or a Path, not {type(path).__name__}")
        if self._outline is None:
            raise ValueError("save: only a report that `explain` has returned has a page")
        content = page(self._outline, self.graph).encode()  # First, so that a failure spares an earlier file.
        with open(path, "wb") as file:
            file.write(content)

    def _repr_html_(self) -> str | None:
        from ._page import framed, page

        return framed(page(self._outline, self.graph)) if self._outline else None


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Trace a call of a Cell or function, and report its graph and kernels. Only what Python branches on is run."""
    from ._page_names import input_labels, output_labels, title_of
    from ._page_outline import Outline
    from ._sizes import sizes_and_guards

    if not callable(function):
        raise TypeError(f"explain: expected a Cell or a function, not {type(function).__name__}")
    observer = Observer()
    traced = trace(function, take_apart(args, kwargs), observer)
    inputs, graph = input_labels(function, args, kwargs, traced), traced.graph
    if not observer.observed:
        graph, derived = split_off_derived(traced, settings.backend)
        inputs += [(inputs[number][0], "derived") for number in (derived.first_sources() if derived else ())]
    graph = optimize(replace(graph, outputs=[*observer.observed, *graph.outputs]), settings.backend.fusion)
    outputs = [("decision", "read by Python")] * len(observer.observed) + output_labels(traced, inputs)
    bodies: dict[Hashable, Section] = {}
    kernels, section = _survey(graph, inputs, outputs, bodies)
    for number, body in enumerate(bodies.values()):
        body.title = f"loop body {number}"
    outline = Outline(title_of(function), "CPU" if settings.backend.is_host else "GPU", [section, *bodies.values()])
    report = Report(format_graph(graph), kernels, section.arena_bytes)
    sizes, guards = sizes_and_guards(function, take_apart(args, kwargs))
    vars(report).update(sizes=sizes, guards=guards, waits=section.waits + len(observer.observed), _outline=outline)
    return report


def _survey(
    graph: Graph, inputs: Sequence[Label], outputs: Sequence[Label], bodies: dict[Hashable, Section]
) -> tuple[list[KernelReport], Section]:
    """Plan a simplified graph, and describe it for the text and for the page. Its loops are added to `bodies`."""
    from ._page_outline import SectionBuilder

    names = node_names(graph)
    builder = SectionBuilder(graph, names, inputs, outputs)
    section, writers = builder.section, dict[Node, str]()
    kernels: list[KernelReport] = []
    for part, calls in phases_of(graph):
        copy = simplify(part.copy()) if calls or writers else graph
        own_names = names if copy is graph else _names_in_part(copy, part, names, len(kernels))
        plan = make_plan(copy, settings.backend)
        builder.start_stage(graph if copy is graph else part, plan, own_names)
        for step in plan.steps:
            kernel, name = step.launch.kernel, f"kernel {len(kernels)}"
            lines = [f"{place}: {linecache.getline(*place).strip()}" for place in step.locations]
            buffers = [own_names[node] for node in step.nodes]
            texts = format_kernel(kernel, buffers), settings.backend.describe(kernel, buffers)
            kernels.append(KernelReport(name, *texts, lines, _boundaries(plan, step, own_names, writers)))
            if not settings.backend.is_host:
                vars(kernels[-1])["counts"] = counts = Counts(step, settings.backend.tf32)
                section.counts.append((counts, 1))
            read, written = _read_and_written(step)
            builder.add_kernel(name, plan, step, read, written, *texts)
            writers.update(dict.fromkeys(written, name))
        for call in calls:
            labels = [builder.value(operand).label for operand in call.operands]
            builder.add_call(call, body := _body_of(call, labels, bodies) if call.primitive.kind is Kind.LOOP else None)
            if body:  # A loop whose length only its run can tell counts as one iteration.
                iterations = max(call.params["iterations"], 1)
                section.counts += [(counts, times * iterations) for counts, times in body.counts]
                section.waits += (body.waits + (call.params["iterations"] == WHILE)) * iterations
        section.waits += any(call.primitive.kind is Kind.CALL for call in calls)
        writers.update(dict.fromkeys(calls, "Python"))
    return kernels, section


def _body_of(loop: Node, labels: list[str], bodies: dict[Hashable, Section]) -> Section:
    """Describe one iteration of a loop, given the user's names for its operands."""
    body, carries, sequences = (loop.params[key] for key in ("body", "carries", "sequences"))
    inputs = [(f"carry[{number}]", "carried") for number in range(carries)]
    inputs += [(f"{label or 'sequence'}[iteration]", "element") for label in labels[carries : carries + sequences]]
    inputs += [(label, "same each iteration") for label in labels[carries + sequences :]]
    if (key := (body, loop.location, *inputs)) not in bodies:
        graph = body.copy()
        labelled = [*inputs[:carries], *((f"yield[{n}]", "collected") for n in range(len(graph.outputs) - carries))]
        # As when the loop runs, a value that is handed on unchanged needs no kernel.
        outputs = {x: label for x, label in zip(graph.outputs, labelled, strict=True) if x not in graph.inputs}
        graph = optimize(replace(graph, outputs=list(outputs)), settings.backend.fusion)
        bodies[key] = _survey(graph, inputs, list(outputs.values()), bodies)[1]
    return bodies[key]


def _names_in_part(copy: Graph, part: Graph, names: dict[Node, str], number: int) -> dict[Node, str]:
    """Name the nodes of a copy of some part of a graph, with the graph's own names at its edges."""
    edges = zip([*copy.inputs, *copy.outputs], [*part.inputs, *part.outputs], strict=True)
    inside = {node: f"k{number}_{name}" for node, name in node_names(copy).items()}
    return inside | {node: names[original] for node, original in edges}


def _read_and_written(step: PlanStep) -> tuple[list[Node], list[Node]]:
    kernel = step.launch.kernel
    if isinstance(kernel, Routine):
        return step.nodes, step.nodes[-1:]
    read, written = (
        [step.nodes[kernel.body[n].buffer] for n in found] for found in (kernel.find("load"), kernel.effects)
    )
    return read, written


def _boundaries(plan: Plan, step: PlanStep, names: dict[Node, str], writers: dict[Node, str]) -> list[str]:
    read = dict.fromkeys(_read_and_written(step)[0])
    found = [f"boundary: {names[x]} comes from {writers[x]}, because {plan.reasons[x]}" for x in read if x in writers]
    if found or not writers:
        return found
    if "Python" in writers.values():
        return ["boundary: it comes after a loop, a check or another call that runs in Python"]
    return ["boundary: it needs no earlier kernel, and shares its loops and data with none"]
