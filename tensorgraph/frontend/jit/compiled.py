"""Compiled traces: one that runs straight through, and one at whose branches further traces are added."""

from __future__ import annotations

import abc
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ...compiler.ir.graph import Graph
from ...compiler.ir.node import Node
from ...compiler.passes.checks import is_check
from ...compiler.passes.partition import partition
from ...compiler.program.build import compile_graph
from ...compiler.program.program import Branch, Program, Step
from ...errors import calls_for_user
from ...kernels.backend import Array, Backend
from ...kernels.language.sizes import structurally
from ...kernels.language.terms import is_constant
from ..settings import settings
from ..tensor.tensor import Tensor
from ..tracing.journal import Journal
from ..tracing.observer import Decision, History, Observer, input_key, outcome_of
from ..tracing.opening import Varying
from ..tracing.stores import CallState
from ..tracing.tracer import Arguments, Traced, trace
from .derived import split_off_derived
from .entry import Binding, Entry
from .fast_call import STALE, FastCall, decline, write_fast_call
from .history import Family

_CALLS_BEFORE_FAST_CALL = 4
_CALLS_BEFORE_FAST_CALL_WITH_SIZES = 16
_MOST_BINDINGS = 32  # Of a program with sizes, for the values that came last.
_MAX_SIDE_TRACES = 512
_MAX_SIDE_TRACES_PER_OUTCOME = 16  # They differ in the Python state that they read.


@dataclass(eq=False, slots=True)
class _Bound:
    """A trace's program for some values of its sizes."""

    program: Program
    plain_calls: int = 1
    fast_call: FastCall = decline


class CompiledTrace(abc.ABC):
    """One trace of a function, as a program."""

    program: Program
    family: Family

    def __init__(self, traced: Traced, backend: Backend) -> None:
        self.entry = Entry(traced, backend)
        self.guard = traced.guard
        self.varying = traced.varying
        self.is_reusable = traced.is_reusable
        self._bindings: dict[tuple[int, ...], _Bound] = {}
        self.fast_call: FastCall = decline  # For the sizes of its last call.
        self.is_root = True  # Whether it starts at the function's start, and not at another trace's branch.
        self.exit_score = 0  # Rises with each side exit, and falls with each call that has none.

    @property
    def has_open_arguments(self) -> bool:
        """Whether it also serves arguments of other shapes, or other ints."""
        traced = self.entry.traced
        variables = {~number for leaf in traced.open_arguments.values() for number in leaf.numbers if number < 0}
        return any(not is_constant(traced.symbols.replacements.get(n, {(n,): 1})) for n in variables)

    def takes(self, arguments: Arguments) -> bool:
        """Tell whether a call of the trace's family has the same arguments, but for those that are open."""
        keys: Any = arguments.key
        return all(keys[place] == key for place, key in self.entry.traced.fixed_arguments)

    def _bound_to(self, variables: Sequence[int]) -> _Bound:
        """Return the program for these values of the sizes, and make it the last used."""
        bindings, key = self._bindings, tuple(variables)
        bound = bindings.pop(key, None) or _Bound(self.program.bind(variables) if variables else self.program)
        bindings[key] = bound
        if len(bindings) > _MOST_BINDINGS:
            bindings.pop(list(bindings)[0], None)  # noqa: RUF015  # Another thread may be changing it.
        return bound

    @abc.abstractmethod
    def run(self, arguments: Arguments, is_plain: bool = False) -> Any:
        """Return the function's result; or `STALE` if the trace does not fit the call; or a `SideExit`.

        A call `is_plain` if it passes only tensors.
        """

    @abc.abstractmethod
    def run_as_traced(self, bound: Binding, observer: Observer) -> Any:
        """Finish the call that was traced."""


class StraightTrace(CompiledTrace):
    """A trace in which Python has used no tensor's value."""

    def __init__(self, traced: Traced, backend: Backend) -> None:
        super().__init__(traced, backend)
        graph, self.entry.derived = (traced.graph, None) if backend.probe else split_off_derived(traced, backend)
        self.program = compile_graph(graph, backend, self.entry.donors)
        rebinds = self.entry.written_plain_tensors, traced.shared, traced.changed, traced.guard.changing
        self._has_fast_call = not (any(rebinds) or traced.float_inputs or traced.outcome.needs_state)

    def run(self, arguments: Arguments, is_plain: bool = False) -> Any:
        """Return the function's result, or `STALE`."""
        if not (bound := self.entry.bind(arguments)):
            return STALE
        own = self._bound_to(bound.state.variables)
        if is_plain and self._has_fast_call:
            self._note_plain_call(own, arguments.tensors, bound.state)
        return self.entry.run(own.program, *bound)

    def run_as_traced(self, bound: Binding, observer: Observer) -> Any:
        """Finish the call that was traced."""
        return self.entry.commit(bound, self._bound_to(bound.state.variables).program.run(bound.inputs))

    def _note_plain_call(self, own: _Bound, arguments: Sequence[Tensor], state: CallState) -> None:
        """Write the fast call for calls like this one. It is written again after twice as many others, and so on."""
        own.plain_calls = calls = own.plain_calls + 1
        least = _CALLS_BEFORE_FAST_CALL_WITH_SIZES if state.variables else _CALLS_BEFORE_FAST_CALL
        if calls >= least and calls.bit_count() == 1:
            state = CallState(variables=state.variables, numbers=state.numbers)
            own.fast_call = write_fast_call(self.entry, own.program, arguments, state)
        self.fast_call = own.fast_call


class SideExit(NamedTuple):
    """A call that has met an outcome for which no trace exists, after running these segments."""

    root: BranchingTrace
    segments: list[Program]
    history: History


class BranchingTrace(CompiledTrace):
    """A trace that is cut into segments wherever Python used a tensor's value.

    Each segment is a program that ends in a branch on that value. After a side exit the function is traced again, and
    what follows the branch becomes a *side trace*. So the traces of a function form a tree, whose variables are the
    observer's canonical nodes. A trace with sizes has no side traces, since another trace could not share its sizes.
    It does not fit a call that leaves it, and must have no effect that such a call would run twice.
    """

    def __init__(self, traced: Traced, observer: Observer, backend: Backend, side_exit: SideExit | None) -> None:
        super().__init__(traced, backend)
        self.is_root = not observer.shared
        self.exit_score = side_exit.root.exit_score if side_exit else 0
        earlier = None if self.is_root else side_exit
        # Segments of one structure share their machine code, throughout the tree.
        self._programs: WeakValueDictionary[Graph, Program] = (
            earlier.root._programs if earlier else WeakValueDictionary()
        )
        self._side_traces: deque[tuple[Branch, bytes, BranchingTrace]] = deque()
        self._inputs = observer.canonical(traced.graph.inputs)
        self._compile_segments(traced.graph, observer, backend, earlier)
        if earlier and self.is_reusable:
            earlier.root._add_side_trace(earlier, self)

    @structurally
    def _compile_segments(self, graph: Graph, observer: Observer, backend: Backend, earlier: SideExit | None) -> None:
        start, decisions = observer.shared, observer.decisions[observer.shared :]
        order = list(dict.fromkeys(observer.canonical([*graph.inputs, *graph.nodes])))
        roots = [*([node] for node, _ in decisions), observer.canonical(graph.outputs)]
        effects: list[list[Node]] = [[] for _ in roots]
        for effect in observer.canonical(graph.effects):
            if observer.part_of[effect] >= start:
                effects[observer.part_of[effect] - start].append(effect)
        known = {*self._inputs, *(earlier.history.computed if earlier else ())}
        part_of = {node: max(part - start, 0) for node, part in observer.part_of.items()}
        parts = partition(order, roots, effects, part_of, known)

        # The segments are built last first, since each names the one after it.
        needed: set[Node] = set()
        for part, decision in zip(reversed(parts), (None, *reversed(decisions)), strict=True):
            closed = part.copy()
            action = self._programs[closed] = self._programs.get(closed) or compile_graph(closed, backend)
            step = Step(action, part.inputs, part.outputs)
            if decision:
                step.releases.update({*part.inputs, *part.outputs}.difference(needed, self._inputs, [decision.node]))
                self.program = Program((), [step], (), Branch(decision.node, outcome_of(decision.value), self.program))
            else:
                # Two outputs may be one node, but the user gets two arrays.
                step.writes = range(len(part.outputs))
                self.program = Program((), [step], step.writes)
            needed.update(part.inputs)
        for segment in earlier.segments if earlier else ():
            segment.steps[0].releases = segment.steps[0].releases - needed
        self._carried_over = [node for node in needed if node in known]

    def _add_side_trace(self, side_exit: SideExit, trace: BranchingTrace) -> None:
        branch, outcome = side_exit.segments[-1].branch, outcome_of(side_exit.history.decisions[-1].value)
        assert branch
        branch.others[outcome] = [trace, *branch.others.get(outcome, ())][:_MAX_SIDE_TRACES_PER_OUTCOME]
        self._side_traces.append((branch, outcome, trace))
        if len(self._side_traces) > _MAX_SIDE_TRACES:
            branch, outcome, oldest = self._side_traces.popleft()
            if others := [other for other in branch.others.pop(outcome, ()) if other is not oldest]:
                branch.others[outcome] = others

    def run(self, arguments: Arguments, is_plain: bool = False) -> Any:
        """Run segment after segment, as far as the outcomes are known."""
        if not (first := self.entry.bind(arguments)):
            return STALE
        trace, bound, journal = self, first, Journal()
        values: dict[Any, Any] = dict(zip(self._inputs, bound.inputs, strict=True))
        segments: list[Program] = []
        decisions: list[Decision] = []

        def choose(segment: Program, value: Array) -> Program | None:
            nonlocal trace, bound
            branch: Any = segment.branch
            segments.append(segment)
            decisions.append(Decision(branch.condition, value))
            if (outcome := outcome_of(value)) == branch.outcome:
                return branch.following
            for other in branch.others.get(outcome, ()):
                if rebound := other.entry.bind(arguments):
                    values.update(zip(other._inputs, rebound.inputs, strict=True))
                    # Another thread may have added that trace too late for this call to keep what it needs.
                    if all(node in values for node in other._carried_over):
                        trace, bound = other, rebound
                        return other.program
            return None

        if (
            outputs := journal.run(self._bound_to(first.state.variables).program.execute, values, None, choose)
        ) is not None:
            if self.exit_score:
                self.exit_score -= 1
            return trace.entry.commit(bound, outputs)
        if self.entry.has_sizes or self.guard.is_open:
            return STALE
        inputs = dict(zip(trace._input_keys(bound, len(arguments.tensors)), trace._inputs, strict=True))
        computed: list[Any] = [node for segment in segments for node in segment.steps[0].writes]
        return SideExit(self, segments, History(inputs, computed, values, decisions, journal))

    def _input_keys(self, bound: Binding, argument_count: int) -> list[Hashable]:
        traced = self.entry.traced
        origins: list[Any] = [*range(argument_count), *bound.tensors[argument_count:]]
        origins += [*[None] * len(traced.literals), *traced.float_inputs]
        return list(map(input_key, origins, bound.inputs))

    def run_as_traced(self, bound: Binding, observer: Observer) -> Any:
        """Finish the call that was traced. It keeps to Python's decisions, though kernels might round differently."""
        assert observer.journal

        def run_segments() -> Any:
            values: dict[Any, Any] = dict(zip(self._inputs, bound.inputs, strict=True))
            values |= {node: observer.value(node) for node in self._carried_over if node not in values}
            return self._bound_to(bound.state.variables).program.execute(values, choose=_as_traced)

        return self.entry.commit(bound, observer.journal.run(run_segments))


@calls_for_user
def compile_trace(
    function: Callable[..., Any],
    arguments: Arguments,
    observer: Observer,
    varying: Varying,
    side_exit: SideExit | None = None,
) -> CompiledTrace:
    """Trace a call, and compile that."""
    traced = trace(function, arguments, observer, varying)
    try:
        compiled: CompiledTrace
        if not observer.decisions:
            compiled = StraightTrace(traced, settings.backend)
        elif (traced.found.sizes or traced.guard.is_open) and not all(map(is_check, traced.graph.effects)):
            raise NotImplementedError("Python branches on a tensor in a function that also prints or calls the host")
        else:
            compiled = BranchingTrace(traced, observer, settings.backend, side_exit)
        compiled.entry.close()
        return compiled
    finally:
        traced.symbols.is_open = False


def _as_traced(segment: Program, _: Array) -> Program:
    assert segment.branch
    return segment.branch.following
