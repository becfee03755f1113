"""What the compiler makes of a function."""

import linecache
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..compiler.plan import Plan, Step, make_plan
from ..ir.node import Node
from ..ir.printing import format_graph, node_names
from ..kernels.printing import format_kernel
from ..settings import settings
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
    """Trace a Cell or function with these arguments, and report its graph and kernels. Nothing is run."""
    if not callable(function):
        raise TypeError(f"explain: expected a Cell or a function, not {type(function).__name__}")
    plan = make_plan(trace(function, take_apart(args, kwargs)).graph, settings.backend)
    names = node_names(plan.graph)
    writers: dict[Node, str] = {}
    kernels = []
    for number, step in enumerate(plan.steps):
        kernel, name = step.launch.kernel, f"kernel {number}"
        lines = [f"{place}: {linecache.getline(*place).strip()}" for place in step.locations]
        buffers = [names[node] for node in step.nodes]
        texts = format_kernel(kernel, buffers), settings.backend.describe(kernel, buffers)
        kernels.append(KernelReport(name, *texts, lines, _boundaries(plan, step, names, writers)))
        writers.update((step.nodes[kernel.body[store].buffer], name) for store in kernel.effects)
    return Report(format_graph(plan.graph), kernels, plan.arena_bytes)


def _boundaries(plan: Plan, step: Step, names: dict[Node, str], writers: dict[Node, str]) -> list[str]:
    kernel = step.launch.kernel
    read = dict.fromkeys(step.nodes[kernel.body[load].buffer] for load in kernel.find("load"))
    found = [f"boundary: {names[x]} comes from {writers[x]}, because {plan.reasons[x]}" for x in read if x in writers]
    return found or ["boundary: it needs no earlier kernel, and shares its loops and data with none"] * bool(writers)
