"""What a compiled function derives from its weights alone, and keeps for as long as those stay the same."""

import operator
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ...compiler.ir.graph import Graph, in_order
from ...compiler.ir.node import Node
from ...compiler.passes.hoist import hoist
from ...compiler.program.build import compile_graph
from ...compiler.program.program import Program
from ...kernels.backend import Array, Backend
from ...kernels.language.sizes import structurally
from ..tensor.parameter import Parameter
from ..tensor.recording import settle
from ..tensor.storage import LEAST_WATCHED, Storage, lendings, storage_of, version_of
from ..tensor.tensor import Tensor
from ..tracing.tracer import Traced

_programs: WeakValueDictionary[tuple[Graph, Backend], Program] = WeakValueDictionary()  # Equal layers share theirs.
_version = operator.attrgetter("version")


class _Recipe(NamedTuple):
    graph: Graph
    sources: list[int]  # The numbers of the tensors that it takes. The first one's Storage keeps the result.


class _Last(NamedTuple):
    lendings: int
    storages: list[Storage]
    versions: list[int]
    arrays: list[Array]


@structurally
def split_off_derived(traced: Traced, backend: Backend) -> tuple[Graph, "Derived | None"]:
    """Return a trace's graph with further inputs for what it derives from steady tensors, and what gives those."""
    written, inputs = {number for number, _ in traced.writes}, traced.graph.inputs
    numbers = {
        inputs[number]: number
        for number, tensor in enumerate(traced.captured, traced.argument_count)
        if number not in written and type(tensor) in (Parameter, Tensor)
    }
    graph, values = hoist(traced.graph, numbers, backend)
    return graph, Derived([_recipe_for(value, numbers) for value in values], backend) if values else None


class Derived:
    """Computes each array anew only when one of its own sources has changed. Other traces share the arrays."""

    def __init__(self, recipes: list[_Recipe], backend: Backend) -> None:
        self._recipes = recipes
        self._sources = sorted({number for recipe in self._recipes for number in recipe.sources})
        self._backend = backend.plain
        self._programs: dict[Graph, Program] = {}
        self._last: _Last | None = None

    def first_sources(self) -> list[int]:
        """Return for each further input the number of the largest tensor that it comes from."""
        return [recipe.sources[0] for recipe in self._recipes]

    def __call__(self, tensors: Sequence[Any]) -> list[Array]:
        """Return the further inputs, given a call's tensors. It should hold none of their arrays yet."""
        storages, last, count = [storage_of(tensors[number]) for number in self._sources], self._last, lendings[0]
        if last and (count, storages, list(map(_version, storages))) == last[:3]:
            return last.arrays
        self._last = last = None  # An old array goes before its successor comes.
        stamps = {number: _stamp_of(tensors[number]) for number in self._sources}
        arrays = [self._array(recipe, tensors, list(map(stamps.get, recipe.sources))) for recipe in self._recipes]
        if all(type(stamp) is int for stamp in stamps.values()):
            self._last = _Last(count, storages, list(stamps.values()), arrays)
        return arrays

    def _program_for(self, graph: Graph) -> Program:
        program = _programs.get(key := (graph, self._backend)) or compile_graph(graph, self._backend)
        _programs[key] = self._programs[graph] = program
        return program

    def _array(self, recipe: _Recipe, tensors: Sequence[Any], stamps: list[Hashable]) -> Array:
        graph, (first, *others) = recipe
        kept, key = storage_of(tensors[first]).derived, (graph, self._backend, *others)
        state = stamps, [storage_of(tensors[number]) for number in others]
        if (found := kept.get(key)) and found[0] == state:
            return found[1]
        kept[key] = found = None
        (array,) = self._program_for(graph).run([settle(tensors[number]) for number in recipe.sources])
        if None not in stamps:
            kept[key] = state, array
        return array


def _recipe_for(value: Node, numbers: dict[Node, int]) -> _Recipe:
    order = in_order([value])
    inputs = sorted((node for node in order if node in numbers), key=lambda node: -node.nbytes)
    graph = Graph(inputs, [node for node in order if node not in numbers], [value]).copy()
    return _Recipe(graph, [numbers[node] for node in inputs])


def _stamp_of(tensor: Tensor) -> Any:
    """Return what stays equal while a tensor's elements do, or None."""
    if settle(tensor) is not tensor._value:  # Another thread is tracing it.
        return None
    version, array = version_of(tensor), tensor._value
    if version is None and isinstance(array, np.ndarray) and array.size < LEAST_WATCHED:
        return array.tobytes()  # Nobody notes when so little is lent, but it is quick to compare.
    return version
