"""What the compiler makes of a function."""

import linecache
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..compiler.executable import detached, stages_of
from ..compiler.plan import Plan, Step, make_plan
from ..compiler.simplify import simplify
from ..ir.node import Graph, Node
from ..ir.printing import format_graph, node_names
from ..kernels.language import Routine
from ..kernels.printing import format_kernel
from ..settings import settings
from ..transforms.observer import Observer
from ..transforms.tracing import take_apart, trace


@dataclass(frozen=True)
class KernelReport:
    """One launch: its loops, the user's lines that it computes, and why it is not part of another kernel."""

    name: str
    loops: str
    source: str  # On the CPU the loops again; on a GPU, the Numba CUDA source.
    lines: list[str]
    boundaries: list[str]

    def __str__(self) -> str:
        notes = [f"# {line}" for line in (*self.lines, *self.boundaries)]
        return f"{self.name}\n" + textwrap.indent(
            "\n".join([*notes, "\n\n".join(dict.fromkeys((self.loops, self.source)))]), "    "
        )


@dataclass(frozen=True, repr=False)
class Report:
    """A function's simplified graph, its launches in order, and the bytes of memory between them."""

    graph: str
    kernels: list[KernelReport]
    intermediate_bytes: int

    def __repr__(self) -> str:
        summary = f"kernels: {len(self.kernels)}; bytes of intermediates: {self.intermediate_bytes:,}"
        return "\n\n".join(["graph\n" + textwrap.indent(self.graph, "    "), *map(str, self.kernels), summary])


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Trace a call of a Cell or function, and report its graph and kernels. Only what Python branches on is run."""
    if not callable(function):
        raise TypeError(f"explain: expected a Cell or a function, not {type(function).__name__}")
    observer = Observer()
    graph = trace(function, take_apart(args, kwargs), observer).graph
    graph = simplify(graph._replace(outputs=[*observer.observed, *graph.outputs]))
    names = node_names(graph)
    writers: dict[Node, str] = {}
    kernels: list[KernelReport] = []
    intermediate_bytes = 0
    for part, calls in stages_of(graph):
        copy = simplify(detached(part)) if calls or writers else graph
        own_names = node_names(copy) if copy is graph else _names_in_part(copy, part, names, len(kernels))
        plan = make_plan(copy, settings.backend)
        intermediate_bytes = max(intermediate_bytes, plan.arena_bytes)
        for step in plan.steps:
            kernel, name = step.launch.kernel, f"kernel {len(kernels)}"
            lines = [f"{place}: {linecache.getline(*place).strip()}" for place in step.locations]
            buffers = [own_names[node] for node in step.nodes]
            texts = format_kernel(kernel, buffers), settings.backend.describe(kernel, buffers)
            kernels.append(KernelReport(name, *texts, lines, _boundaries(plan, step, own_names, writers)))
            writers.update(dict.fromkeys(_read_and_written(step)[1], name))
        writers.update(dict.fromkeys(calls, "Python"))
    return Report(format_graph(graph), kernels, intermediate_bytes)


def _names_in_part(copy: Graph, part: Graph, names: dict[Node, str], number: int) -> dict[Node, str]:
    """Name the nodes of a copy of some part of a graph, with the graph's own names at its edges."""
    edges = zip([*copy.inputs, *copy.outputs], [*part.inputs, *part.outputs], strict=True)
    inside = {node: f"k{number}_{name}" for node, name in node_names(copy).items()}
    return inside | {node: names[original] for node, original in edges}


def _read_and_written(step: Step) -> tuple[list[Node], list[Node]]:
    kernel = step.launch.kernel
    if isinstance(kernel, Routine):
        return step.nodes, step.nodes[-1:]
    read, written = (
        [step.nodes[kernel.body[n].buffer] for n in found] for found in (kernel.find("load"), kernel.effects)
    )
    return read, written


def _boundaries(plan: Plan, step: Step, names: dict[Node, str], writers: dict[Node, str]) -> list[str]:
    read = dict.fromkeys(_read_and_written(step)[0])
    found = [f"boundary: {names[x]} comes from {writers[x]}, because {plan.reasons[x]}" for x in read if x in writers]
    if found or not writers:
        return found
    if "Python" in writers.values():
        return ["boundary: it comes after a loop, a check or another call that runs in Python"]
    return ["boundary: it needs no earlier kernel, and shares its loops and data with none"]
