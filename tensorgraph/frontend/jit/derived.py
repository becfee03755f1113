"""What a compiled function derives from its weights alone, and keeps for as long as those stay the same."""

import functools
import operator
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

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
from ..tensor.storage import Storage, lendings, storage_of, version_of
from ..tensor.tensor import Tensor
from ..tracing.tracer import Traced

# Equal layers share their programs, and so do all traces.
_programs: weakref.WeakValueDictionary[tuple[Graph, Backend], Program] = weakref.WeakValueDictionary()
_SNAPSHOT = "snapshot"
_version = operator.attrgetter("version")


class _Recipe(NamedTuple):
    graph: Graph
    sources: list[int]  # The numbers of the tensors that it takes. The first one's Storage keeps the result.


class _Last(NamedTuple):
    lendings: int
    storages: list[Storage]
    versions: list[int]
    boxes: list[list[Array]]  # As in a Storage, which may empty them.


@structurally
def split_off_derived(traced: Traced, backend: Backend) -> tuple[Graph, "Derived | None"]:
    """Return a trace's graph with further inputs for what it derives from steady tensors, and what gives those."""
    # A weight whose gradient it takes is about to change, as is one that it writes.
    written, inputs = {number for number, _ in traced.writes}, traced.graph.inputs
    numbers = {
        inputs[number]: number
        for number, tensor in enumerate(traced.captured, traced.argument_count)
        if number not in written and id(tensor) not in traced.trained and type(tensor) in (Parameter, Tensor)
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
            arrays = [array for box in last.boxes for array in box]
            if len(arrays) == len(last.boxes):
                return arrays
        stamps = {number: _stamp_of(tensors[number]) for number in self._sources}
        found = [self._array(recipe, tensors, list(map(stamps.get, recipe.sources))) for recipe in self._recipes]
        is_versioned = all(type(stamp) is int for stamp in stamps.values())
        self._last = _Last(count, storages, list(stamps.values()), [box for _, box in found]) if is_versioned else None
        return [array for array, _ in found]

    def _program_for(self, graph: Graph) -> Program:
        program = _programs.get(key := (graph, self._backend)) or compile_graph(graph, self._backend)
        _programs[key] = self._programs[graph] = program
        return program

    def _array(self, recipe: _Recipe, tensors: Sequence[Any], stamps: list[Any]) -> tuple[Array, list[Array]]:
        """Return an array, and the box in which it is kept."""
        graph, (first, *others) = recipe
        program = self._programs.get(graph) or self._program_for(graph)
        kept, key = storage_of(tensors[first]).derived, (id(program), *others)
        # The entry goes with the last trace that has this program.
        lease = weakref.ref(program, functools.partial(kept.pop, key))
        state = stamps, [storage_of(tensors[number]) for number in others], lease
        old_state, box = kept.get(key, (None, []))
        if old_state == state and (held := box.copy()):
            return held[0], box
        box.clear()  # The old array goes before its successor comes.
        (array,) = box = program.run([settle(tensors[number]) for number in recipe.sources])
        if None not in stamps:
            kept[key] = state, box
        return array, box


def _recipe_for(value: Node, numbers: dict[Node, int]) -> _Recipe:
    order = in_order([value])
    inputs = sorted((node for node in order if node in numbers), key=lambda node: -node.nbytes)
    graph = Graph(inputs, [node for node in order if node not in numbers], [value]).copy()
    return _Recipe(graph, [numbers[node] for node in inputs])


def _stamp_of(tensor: Tensor) -> Any:
    """Return what stays equal while a tensor's elements do, or None."""
    if settle(tensor) is not tensor._value:  # Another thread is tracing it.
        return None
    version, array, kept = version_of(tensor), tensor._value, storage_of(tensor).derived
    if version is not None or not isinstance(array, np.ndarray):
        kept.pop(_SNAPSHOT, None)
        return version
    # The user may have an array of this memory. Comparing it with a copy is still far quicker than packing it.
    elements, (snapshot, _) = array.reshape(-1).view(np.uint8).data, kept.get(_SNAPSHOT, (None, []))
    if snapshot is None or snapshot != elements:
        kept[_SNAPSHOT] = (snapshot := bytearray(elements)), []
    return snapshot
