"""Compiled traces, which form a tree.

A trace is cut into segments wherever Python used a tensor's value. After a segment that value is compared
with the traced one; another value leads to the segments of another trace, which has shared the way so far.
"""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from .. import tree
from .._tensor import Tensor
from ..compiler.executable import Form, Spare, detached, divide, executable
from ..dispatch import Holder, settle, wrap
from ..ir.calls import Journal
from ..ir.node import Graph, Node
from ..kernels.backend import Array, Backend
from ..kernels.interrupts import Hold
from ..parameter import Parameter
from ..scalars import TracedFloat
from .observer import Decision, History, Observer, input_key, outcome_of
from .shortcut import STALE, Shortcut, decline, write_shortcut
from .spare import spare_among
from .tracing import Output, Traced, tracing_lock

_CALLS_BEFORE_SHORTCUT = 4
_MAX_PATHS = 512
_MAX_PATHS_PER_OUTCOME = 16  # They differ in the Python state that they read.

Bound = tuple[tuple[Holder, ...], list[Array], list[Any]]  # A call's tensors, the graph's inputs, and traced floats.


@dataclass(eq=False, slots=True)
class _Segment:
    execute: Callable[[Sequence[Any]], list[Any]]
    reads: Sequence[Node]
    writes: Sequence[Node]  # The first is the decision, unless the segment is a last one.
    outcome: bytes = b""
    following: _Segment | None = None
    detours: dict[bytes, list[Path]] = field(default_factory=dict)
    releases: frozenset[Node] = frozenset()  # No later segment of any path reads these.


class Miss(NamedTuple):
    """A call that has left the known paths, after these segments."""

    root: Path
    segments: list[_Segment]
    history: History


class Path:
    """One trace of a function, as machine code: all of it, or what follows a `Miss`."""

    def __init__(self, traced: Traced, observer: Observer, backend: Backend, miss: Miss | None) -> None:
        self._is_host = backend.is_host
        self._traced = traced._replace(graph=Graph((), ()), literals=list(map(backend.place, traced.literals)))
        self._is_one_tensor = (
            traced.result_structure == (tuple, None, (None,)) and type(traced.result_leaves[0]) is Output
        )
        self.guard = traced.guard
        self.floats = traced.scalars.arguments
        self.varying_floats = traced.varying_floats
        self.is_root = not observer.shared
        self.pressure: int = miss.root.pressure if miss else 0  # Rises with each miss, and falls with each hit.
        tensors = [*[None] * traced.argument_count, *traced.captured]
        self._written_tensors = [n for n, _ in traced.writes if not isinstance(tensors[n], Parameter)]
        least = 1 if backend.is_host else 2  # On another device, a single element may be on the host.
        donors = {output: target for target, output in traced.writes if traced.graph.inputs[target].size >= least}
        self._donors = list(donors.values())
        self.shortcut: Shortcut = decline
        self._plain_calls = 0
        self._execute = None if observer.decisions else executable(traced.graph, backend, donors)
        if observer.decisions:
            earlier = miss if observer.shared else None
            self._executables: WeakValueDictionary[Form, Any] = (
                earlier.root._executables if earlier else WeakValueDictionary()
            )
            self._descendants: deque[tuple[_Segment, bytes, Path]] = deque()
            self._inputs = observer.canonical(traced.graph.inputs)
            self._first = self._segments(traced.graph, observer, backend, earlier)
            if earlier and self.guard:
                earlier.root._adopt(earlier.segments[-1], outcome_of(earlier.history.decisions[-1].value), self)

    def _segments(self, graph: Graph, observer: Observer, backend: Backend, earlier: Miss | None) -> _Segment:
        start, part_of = observer.shared, observer.part_of
        decisions = observer.decisions[start:]
        results = [*([node] for node, _ in decisions), observer.canonical(graph.outputs)]
        effects: list[list[Node]] = [[] for _ in results]
        for effect in observer.canonical(graph.effects):
            if part_of[effect] >= start:
                effects[part_of[effect] - start].append(effect)
        known = {*self._inputs, *(earlier.history.computed if earlier else ())}
        parts = divide(results, effects, {node: max(part - start, 0) for node, part in part_of.items()}, known)
        needed: set[Node] = set()
        segment = None
        for part, decision in zip(reversed(parts), (None, *reversed(decisions)), strict=True):
            form = Form(detached(part))
            execute = self._executables[form] = self._executables.get(form) or executable(form.graph, backend)
            releases = frozenset({*part.inputs, *part.outputs} - needed).difference(self._inputs)
            outcome = outcome_of(decision.value) if decision else b""
            segment = _Segment(execute, part.inputs, part.outputs, outcome, segment, {}, releases)
            needed.update(part.inputs)
        for before in earlier.segments if earlier else ():
            before.releases -= needed
        self._carried_over = [node for node in needed if node in known]
        assert segment
        return segment

    def _adopt(self, segment: _Segment, outcome: bytes, path: Path) -> None:
        segment.detours[outcome] = [path, *segment.detours.get(outcome, ())][:_MAX_PATHS_PER_OUTCOME]
        self._descendants.append((segment, outcome, path))
        if len(self._descendants) > _MAX_PATHS:
            segment, outcome, oldest = self._descendants.popleft()
            if others := [other for other in segment.detours.pop(outcome, ()) if other is not oldest]:
                segment.detours[outcome] = others

    def _bind(self, tensors: Sequence[Tensor], floats: Sequence[float], is_fresh: bool = False) -> Bound | None:
        """Return the inputs for a call, or None if the trace does not hold for it."""
        traced = self._traced
        replacements = {} if is_fresh or not self.guard else self.guard.check()
        if replacements and self.guard and any(type(tensor._value) is Node for tensor in replacements.values()):
            with tracing_lock:  # Another thread's trace has put it there, and will take it away.
                replacements = self.guard.check()
        numbers = traced.scalars.replay(floats) if floats else []
        if replacements is None or numbers is None:
            return None
        captured = [replacements.get(id(old), old) for old in traced.captured] if replacements else traced.captured
        holders = (*tensors, *captured)
        for number in self._written_tensors:
            if sum(holder is holders[number] for holder in holders) > 1:
                raise ValueError("compiled code cannot assign to a tensor that it gets twice; pass a copy")
        arrays: list[Array] = []
        for holder in holders:
            value = holder._value
            arrays.append(value if type(value) is np.ndarray and self._is_host else settle(holder))
        arrays += traced.literals
        if floats:
            with np.errstate(over="ignore"):
                arrays += [np.array(numbers[number], dtype) for number, dtype in traced.float_inputs]
        return holders, arrays, numbers

    def run(self, tensors: Sequence[Tensor], floats: Sequence[float]) -> Any:
        """Return the function's result; or `STALE` if this root does not fit the call; or a `Miss`."""
        if (bound := self._bind(tensors, floats)) is None:
            return STALE
        if self._execute:
            if not self._donors:
                return self._finish(bound, self._execute(bound[1]))
            with Hold(is_on=False) as hold:
                spare = Spare(spare_among(self._donors, *bound[:2]), hold)
                outputs = self._execute(bound[1], spare)
                hold.start()
                return self._commit(bound, outputs)
        with (journal := Journal()):
            return self._follow(bound, tensors, floats, journal)

    def _follow(self, bound: Bound, tensors: Sequence[Tensor], floats: Sequence[float], journal: Journal) -> Any:
        """Run segment after segment, as far as the outcomes are known."""
        path, segment, values = self, self._first, dict(zip(self._inputs, bound[1], strict=True))
        passed: list[tuple[_Segment, Array]] = []
        while True:
            try:
                operands = [values[node] for node in segment.reads]
            except KeyError:  # Another thread has just added this path, too late for this call to keep what it needs.
                break
            outputs = segment.execute(operands)
            if segment.following is None:
                self.pressure -= self.pressure > 0
                return path._finish(bound, outputs)
            _advance(values, segment, outputs)
            passed.append((segment, outputs[0]))
            if (outcome := outcome_of(outputs[0])) == segment.outcome:
                segment = segment.following
                continue
            for other in segment.detours.get(outcome, ()):
                if rebound := other._bind(tensors, floats):
                    path, bound, segment = other, rebound, other._first
                    values.update(zip(other._inputs, bound[1], strict=True))
                    break
            else:
                break
        segments = [segment for segment, _ in passed]
        inputs = dict(zip(path._input_keys(bound, len(tensors)), path._inputs, strict=True))
        computed = [node for segment in segments for node in segment.writes]
        decisions = [Decision(segment.writes[0], value) for segment, value in passed]
        return Miss(self, segments, History(inputs, computed, values, decisions, journal))

    def note_plain_call(self, arguments: Sequence[Tensor]) -> None:
        """Count a call with only tensors that took the long way. Now and then, write the shortcut for its like."""
        self._plain_calls = calls = self._plain_calls + 1
        is_due = calls >= _CALLS_BEFORE_SHORTCUT and calls.bit_count() == 1
        traced = self._traced
        if is_due and self._execute and not (self._written_tensors or traced.float_inputs):
            result_of = None if self._is_one_tensor else functools.partial(_result_of, traced, numbers=[])
            self.shortcut = write_shortcut(traced, arguments, self._execute, result_of)

    def _input_keys(self, bound: Bound, argument_count: int) -> list[Hashable]:
        holders, arrays, _ = bound
        literals = [None] * len(self._traced.literals)
        origins: list[Any] = [*range(argument_count), *holders[argument_count:], *literals, *self._traced.float_inputs]
        return list(map(input_key, origins, arrays))

    def run_as_traced(self, tensors: Sequence[Tensor], floats: Sequence[float], observer: Observer) -> Any:
        """Finish the call that was traced. It takes Python's decisions, which kernels might round differently."""
        bound = self._bind(tensors, floats, is_fresh=True)
        assert bound
        if self._execute:
            return self._finish(bound, self._execute(bound[1]))
        values = dict(zip(self._inputs, bound[1], strict=True))
        with observer.journal:
            values |= {node: observer.value(node) for node in self._carried_over if node not in values}
            segment = self._first
            while True:
                outputs = segment.execute([values[node] for node in segment.reads])
                if segment.following is None:
                    return self._finish(bound, outputs)
                _advance(values, segment, outputs)
                segment = segment.following

    def _finish(self, bound: Bound, outputs: list[Array]) -> Any:
        if not (self._traced.writes or self._traced.attributes):
            return self._commit(bound, outputs)
        with Hold():
            return self._commit(bound, outputs)

    def _commit(self, bound: Bound, outputs: list[Array]) -> Any:
        """Commit the writes, and return the function's result."""
        traced, (holders, _, numbers) = self._traced, bound
        for target, output in traced.writes:
            holders[target]._value = outputs[output]
        return wrap(outputs[0]) if self._is_one_tensor else _result_of(traced, outputs, numbers)


def _result_of(traced: Traced, outputs: list[Array], numbers: list[Any]) -> Any:
    """Return a function's result, and set the attributes that it assigns."""
    leaves = [
        wrap(outputs[leaf.number])
        if type(leaf) is Output
        else (numbers[leaf.number] if type(leaf) is TracedFloat and leaf.tape is traced.scalars else leaf)
        for leaf in traced.result_leaves
    ]
    result, *values = tree.unflatten(traced.result_structure, leaves)
    for (owner, name), value in zip(traced.attributes, values, strict=True):
        with tracing_lock:  # Or another thread's trace would take this value for the one that it has assigned.
            vars(owner)[name] = value
    return result


def _advance(values: dict[Node, Any], segment: _Segment, outputs: list[Any]) -> None:
    values.update(zip(segment.writes, outputs, strict=True))
    for node in segment.releases:
        values.pop(node, None)
