"""The one cache of eager mode: from an operator's arguments to what runs it.

Calls that differ only in extents and numbers are a *family*. Its first trace is for the numbers of its first call, and
later ones leave open those that have changed. A `Call` is a trace at the numbers of one key.
"""

from __future__ import annotations

import functools
import math
import operator
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ...compiler.ir.graph import Graph, Scope, graph_of
from ...compiler.ir.node import Node, Shape
from ...compiler.program.computation import Computation, Runner, policy
from ...compiler.program.versions import Numbers, Recent, Region, Versions
from ...compiler.transforms.split import applied
from ...kernels.backend import Array, Backend, copy_of
from ...kernels.language.sizes import bound
from ...kernels.language.symbols import Symbols
from ..tensor.promotion import number_as_array
from ..tensor.recording import state
from ..tensor.scalars import ScalarTape
from ..tensor.storage import LEAST_WATCHED, may_change
from ..tensor.transposed import Transposed
from .keys import Key, Outline, Uncacheable, outline_of
from .trace import Traced, trace_operator

_MOST_FAMILIES, _MOST_SEEN = 1024, 8192  # For one operator.
_FIRST_TAPES = 8
_TINY_ELEMENTS = 1 << 10
_LIGHT_MICROSECONDS = 30  # Work below this is quicker than preparing for new numbers.
_PLAIN_CALLS = 4  # A short script uses most operators no more often than this, and should not pay for traces.


class Situation(NamedTuple):
    """What a trace depends on, besides the types of the arguments."""

    backend: Backend
    has_strong_zeros: bool = False
    followed: tuple[int, ...] = ()  # The numbers of the tensors that a gradient follows.
    orders: tuple[tuple[int, Shape], ...] = ()  # The number of each tensor that is a `Transposed`, and its order.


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


class Call:
    """What runs an operator on the arguments of one key."""

    __slots__ = (
        "__dict__",
        "constants",
        "derivative",
        "is_direct_on_host",
        "runner",
        "sizes",
        "traced",
        "version",
    )

    def __init__(
        self, version: Version, variables: Numbers, floats: Sequence[Any], retrace: Callable[[], Traced]
    ) -> None:
        self.version, self.sizes, self._retrace = version, tuple(variables[: len(version.region.places)]), retrace
        self.traced = traced = version.traced
        self.derivative = traced.derivative
        self.runner: Runner | _Postponer | _Reshaper
        if traced.only_reshapes and len(traced.graph.inputs) == 1 == len(traced.graph.outputs):
            self.runner = _Reshaper(bound(traced.graph.outputs[0].shape, variables))
        elif traced.order and (traced.derivative or _size_of(traced.graph.outputs[0], variables) >= LEAST_WATCHED):
            # On a tape even a small one is put off, so that steps of all sizes have the same entries.
            self.runner = _Postponer(version.forward, self.sizes, traced.order)
        else:
            self.runner = version.forward.runner(self.sizes)
        self.constants = version.literals  # The inputs after the tensors.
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


class _Family:
    """The calls of an operator that have one outline."""

    def __init__(self, outline: Outline) -> None:
        self.versions = Versions[Version]()
        self.first_floats, self.open_floats = list(map(repr, outline.floats)), set[int]()
        self.recent = Recent()
        self.earlier: dict[int, Version] = {}  # By the hashes of keys.
        self.first_tape = state.tapes
        self.is_cacheable = True
        self.plain_calls = 0
        self.light_elements = _TINY_ELEMENTS  # Up to this size its calls are known to be quick.


class OperatorCache:
    """The calls of one operator.

    A key is the encoded arguments. In `calls` it starts with the
    back end alone, or a `Situation` as a plain tuple.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.calls: dict[Hashable, Call] = {}
        self._families: dict[Hashable, _Family] = {}
        self._seen: set[int] = set()  # The hashes of the keys of calls that have run as plain Python.
        _caches.add(self)

    def clear(self) -> None:
        """Forget all."""
        for table in (self.calls, self._families, self._seen):
            table.clear()

    def find(self, key: Key) -> Call | None:
        """Return what runs a call that is not in `calls`; or None if plain Python should."""
        if len(self._families) >= _MOST_FAMILIES:
            self.clear()
        situation, outline = Situation(*key[0]) if type(key[0]) is tuple else Situation(key[0]), outline_of(key[1:])
        family = self._families.get(name := (situation, outline.family)) or self._families.setdefault(
            name, _Family(outline)
        )
        if not family.is_cacheable:
            return None
        if situation.backend.is_host and not situation.followed and outline.elements <= family.light_elements:
            family.plain_calls += 1
            if family.plain_calls <= _PLAIN_CALLS or hash(key) not in self._seen:
                if len(self._seen) >= _MOST_SEEN:
                    self._seen.clear()
                self._seen.add(hash(key))
                return None
        function = functools.partial(_with_strong_zeros, self.function) if situation.has_strong_zeros else self.function
        count = family.versions.count
        try:
            call = _call_for(function, key[1:], outline, family, situation)
        except Exception as error:  # If the arguments are wrong, plain Python raises it at the user's line.
            family.is_cacheable = type(error) is not Uncacheable
            return None
        if 0 < call.runner.microseconds < _LIGHT_MICROSECONDS:
            family.light_elements = max(family.light_elements, outline.elements)
        is_new = situation.followed and family.versions.count > count
        if is_new and 0 < state.tapes - family.first_tape <= _FIRST_TAPES:
            # The shapes change from the start, so those that have been will hardly come again all together.
            for old in family.recent.clear():
                self.calls.pop(old, None)
            family.earlier.clear()
        self.calls.pop(family.recent.add(key), None)
        self.calls[key] = call
        if situation.followed:
            if len(family.earlier) >= _MOST_SEEN:
                family.earlier.clear()
            family.earlier[hash(key[1:])] = call.version
        return call


def _with_strong_zeros(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    before = state.has_strong_zeros
    try:
        state.has_strong_zeros = True
        return function(*args, **kwargs)
    finally:
        state.has_strong_zeros = before


def _retraced(function: Callable[..., Any], key: Key, situation: Situation) -> Traced:
    _, ints, floats, _ = outline_of(key)
    return trace_operator(function, key, ints, ScalarTape(floats), (), situation.followed, situation.orders, False)


def _call_for(function: Callable[..., Any], key: Key, outline: Outline, family: _Family, situation: Situation) -> Call:
    backend, _, followed, orders = situation

    retrace = functools.partial(_retraced, function, key, situation)

    def build(ints: Numbers, symbols: Symbols) -> Version:
        scalars = ScalarTape(outline.floats)
        scalars.symbols, symbols.float_step = symbols, scalars.step
        return Version(trace_operator(function, key, ints, scalars, family.open_floats, followed, orders), backend)

    # A key that comes again gets the version that it had, or the plans of backward passes would not fit any more.
    earlier = family.earlier.get(hash(key))
    for version, _, variables in family.versions.fitting(outline.ints, earlier, widest_first=bool(followed)):
        scalars = version.traced.scalars
        if (floats := () if scalars.is_empty else scalars.replay(outline.floats, variables)) is not None:
            return Call(version, variables, floats, retrace)
    if not policy.is_deterministic:
        family.open_floats |= {n for n, x in enumerate(outline.floats) if repr(x) != family.first_floats[n]}
    version, region, variables = family.versions.add(outline.ints, build, not policy.is_deterministic)
    version.region = region
    floats = version.traced.scalars.replay(outline.floats, variables)
    assert floats is not None
    return Call(version, variables, floats, retrace)


_caches: weakref.WeakSet[OperatorCache] = weakref.WeakSet()


def forget_calls() -> None:
    """Empty the caches of all operators."""
    for cache in _caches:
        cache.clear()
