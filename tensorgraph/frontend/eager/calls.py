"""A traced operator, and what runs it at the numbers of one call."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...compiler.ir.compressed import Layout
from ...compiler.ir.graph import Graph, Scope, graph_of
from ...compiler.ir.node import Node, Shape
from ...compiler.program.computation import Computation, Runner
from ...compiler.program.versions import Numbers, Region
from ...compiler.transforms.split import applied
from ...kernels.backend import Array, Backend, copy_of
from ...kernels.language.sizes import bound
from ..tensor.compressed import Compressed
from ..tensor.promotion import number_as_array
from ..tensor.storage import LEAST_WATCHED, may_change
from ..tensor.tensor import wrap
from ..tensor.transposed import Transposed
from .trace import Traced


class Version:
    """A trace of an operator, with the computations that run it."""

    def __init__(self, traced: Traced, backend: Backend) -> None:
        self.traced, self.backend = traced, backend
        self.region: Region
        self.seed_count = len(traced.derivative.results) if traced.derivative else 0
        donors = {traced.result_count + place: number for place, number in enumerate(traced.written)}
        self.forward = Computation(
            functools.partial(self.bound, traced.graph), backend, True, donors, traced.only_reshapes
        )
        self.literals = list(map(backend.place, traced.literals))
        # Most operators make one tensor from their arguments alone.
        is_pure = not (traced.written or traced.captured or traced.graph.effects)
        self.is_direct = is_pure and (traced.structure, traced.leaves) == (None, [0])
        saved = traced.derivative.saved if traced.derivative else []
        self.saved_of = operator.itemgetter(*saved) if len(saved) > 1 else operator.itemgetter(_slice_for(saved))
        self._backward: dict[tuple[bool, ...], tuple[Computation, list[bool]]] = {}

    def bound(self, graph: Graph, sizes: Numbers) -> Graph:
        """Return one of the trace's graphs for some values of its sizes. Those may be sizes again."""
        return bound(graph, self.region.guard(sizes) or ()) if sizes else graph

    def backward(self, has_seeds: tuple[bool, ...]) -> tuple[Computation, list[bool]]:
        """Return what computes the gradients from some of the seeds; and, once it has run, which of them it gives."""
        if has_seeds not in self._backward:
            are_given: list[bool] = []
            graph_for = functools.partial(self._backward_graph, has_seeds, are_given)
            self._backward[has_seeds] = Computation(graph_for, self.backend, True, may_share=True), are_given
        return self._backward[has_seeds]

    def _backward_graph(self, has_seeds: Sequence[bool], are_given: list[bool], sizes: Numbers) -> Graph:
        assert self.traced.derivative
        graph = self.bound(self.traced.derivative.graph, sizes)
        seeds = [node if has_seed else None for node, has_seed in zip(graph.inputs, has_seeds, strict=False)]
        gradients = applied(graph, seeds, saved := graph.inputs[len(seeds) :], Scope())
        are_given[:] = map(bool, gradients)
        return graph_of([*filter(None, seeds), *saved], list(filter(None, gradients)))


class _Reshaper(NamedTuple):
    """Stands in for the runner of a reshape, which would take longer to make than all its calls take to run."""

    shape: Shape
    microseconds: float = 0.0
    is_large: bool = False

    def run(self, inputs: list[Any]) -> list[Any]:
        """Return the same memory in another shape."""
        return [inputs[0].reshape(self.shape)]


class _Postponer(NamedTuple):
    """Stands in for the runner of a transpose, and puts its work off."""

    computation: Computation
    sizes: tuple[int, ...]
    order: Shape
    microseconds: float = math.inf
    is_large: bool = False

    def run(self, inputs: list[Array]) -> list[Any]:
        """Return what stands for the result."""
        source = copy_of(inputs[0]) if may_change(inputs[0]) else inputs[0]
        return [Transposed(source, self.order, self._compute)]

    def _compute(self, inputs: list[Array]) -> list[Any]:
        return self.computation.runner(self.sizes)(inputs)


class _Forwarder(NamedTuple):
    """Stands in for the runner of an operator whose result is a compressed matrix or its transpose."""

    layout: Layout
    microseconds: float = 0.0
    is_large: bool = False

    def run(self, inputs: list[Array]) -> list[Any]:
        """Return the same parts in the result's layout."""
        return [Compressed(self.layout, list(map(wrap, inputs)))]


class Call:
    """What runs an operator on the arguments of one key."""

    def __init__(
        self, version: Version, variables: Numbers, floats: Sequence[Any], retrace: Callable[[], Traced]
    ) -> None:
        self.version, self.sizes, self._retrace = version, tuple(variables[: len(version.region.places)]), retrace
        self.traced = traced = version.traced
        self.derivative = traced.derivative
        self.runner: Any  # A `Runner`, or what stands in for one.
        if traced.layout:
            self.runner = _Forwarder(traced.layout)
        elif traced.only_reshapes and len(traced.graph.inputs) == 1 == len(traced.graph.outputs):
            self.runner = _Reshaper(bound(traced.graph.outputs[0].shape, variables))
        elif traced.order and (traced.derivative or _size_of(traced.graph.outputs[0], variables) >= LEAST_WATCHED):
            # On a tape even a small one is put off, so that steps of all sizes have the same entries.
            self.runner = _Postponer(version.forward, self.sizes, traced.order)
        else:
            self.runner = version.forward.runner(self.sizes)
        self.constants: list[Any] = version.literals  # The inputs after the tensors.
        if traced.float_inputs:
            arrays = [number_as_array(floats[number], dtype) for number, dtype in traced.float_inputs]
            self.constants = [*version.literals, *map(version.backend.place, arrays)]
        self.is_direct_on_host = version.is_direct and version.backend.is_host

    @functools.cached_property
    def backward(self) -> tuple[Runner, list[bool]]:
        """What `Version.backward` gives if all seeds are there, at this call's sizes."""
        computation, are_given = self.version.backward((True,) * self.version.seed_count)
        return computation.runner(self.sizes), are_given

    @functools.cached_property
    def definition(self) -> Traced:
        """The operator's primitives for these very numbers, as they were before simplification."""
        return self._retrace()


def _size_of(node: Node, variables: Numbers) -> int:
    return math.prod(bound(node.shape, variables))


def _slice_for(numbers: Sequence[int]) -> slice:
    """Return the slice that picks no item, or one."""
    return slice(numbers[0], numbers[0] + 1) if numbers else slice(0)
