"""Plans of large graphs on disk, beside the machine code and under the same rules."""

import functools
import io
import pickle
from pathlib import Path
from typing import Any

from ...kernels import cache
from ...kernels.backend import Backend
from ...kernels.language import terms
from ...kernels.language.kernel import Launch
from ...kernels.language.sizes import Size, sizes_in
from ...kernels.language.symbols import Symbols
from ..ir.graph import Graph
from .plan import Plan, PlanStep, make_plan

_LEAST_NODES = 500  # A smaller graph is planned in a few hundredths of a second.


def cached_plan(graph: Graph, backend: Backend) -> Plan:
    """Like `make_plan`. A plan from disk lacks what only the debugging tools read."""
    if len(graph.nodes) < _LEAST_NODES or backend.probe:
        return make_plan(graph, backend)
    nodes, symbols = [*graph.inputs, *graph.nodes], symbols_of(graph) or Symbols()
    kind = backend.is_host, backend.fusion
    name = cache.name_for(repr((_passes_digest(), kind, symbols.facts(), graph.structure)))
    if stored := cache.read(name):
        file = io.BytesIO(stored)
        if symbols.adopt(pickle.load(file)):
            steps, arena_bytes = _Reader(file, symbols).load()
            steps = [PlanStep(launch, [nodes[n] for n in used], [], (), is_copy) for launch, used, is_copy in steps]
            return Plan(graph, steps, arena_bytes, {})
    mark, plan = symbols.mark(), make_plan(graph, backend)
    if additions := symbols.since(mark):
        numbers, kernels = {node: number for number, node in enumerate(nodes)}, dict[Any, Any]()
        steps = [
            (Launch(kernels.setdefault(kernel, kernel), buffers), [numbers[node] for node in used], is_copy)
            for (kernel, buffers), used, _, _, is_copy in plan.steps
        ]
        pickle.dump(additions, file := io.BytesIO())
        writer = pickle.Pickler(file)
        writer.dispatch_table = {Size: lambda size: (_size_of, (dict(size.terms),))}
        writer.dump((steps, plan.arena_bytes))
        cache.write(name, file.getvalue())
    return plan


def symbols_of(graph: Graph) -> Symbols | None:
    """Return the symbols of a graph's sizes, if it has any."""
    for node in (*graph.inputs, *graph.nodes):  # A node's shape comes from its own and earlier nodes' parameters.
        if node.params and (sizes := sizes_in(tuple(node.params.values()))):
            return sizes[0].symbols
    return None


@functools.cache
def _passes_digest() -> bytes:
    return cache.digest_of(Path(__file__).parent.parent)


def _size_of(polynomial: terms.Terms) -> Size:
    raise NotImplementedError("only a _Reader knows the size's symbols")


class _Reader(pickle.Unpickler):
    """Gives the sizes in a stored plan to the graph's symbols."""

    def __init__(self, file: io.BytesIO, symbols: Symbols) -> None:
        super().__init__(file)
        self._symbols = symbols

    def find_class(self, module: str, name: str) -> Any:
        found, symbols = super().find_class(module, name), self._symbols
        return (lambda each: Size(symbols, each, terms.evaluate(each, symbols.values))) if found is _size_of else found
