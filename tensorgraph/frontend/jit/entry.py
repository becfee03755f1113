"""What a compiled call does around its program: it binds the inputs, and commits the writes and the result."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir.graph import Graph
from ...compiler.ir.node import Node
from ...compiler.program.program import Donation, Program
from ...kernels.backend import Array, Backend
from ...kernels.interrupts import Hold
from ...kernels.language.dtypes import as_array
from ...kernels.language.sizes import hint
from ..tensor.parameter import Parameter, is_plain_tensor
from ..tensor.recording import settle
from ..tensor.storage import Storage, Stored, storage_of, store_each, unique_among
from ..tensor.tensor import Tensor, wrap
from ..tensor.views import View, base_of
from ..tracing.hooks import tracing_lock
from ..tracing.pattern import Found
from ..tracing.stores import CallState, Output, log_in
from ..tracing.tracer import Arguments, Traced, reaches
from .derived import Derived


class Binding(NamedTuple):
    """One call's values."""

    tensors: Sequence[Any]  # The tensor arguments, and then the captured tensors.
    inputs: list[Array]  # The graph's.
    state: CallState


class Entry:
    """The way into and out of one trace's program."""

    def __init__(self, traced: Traced, backend: Backend) -> None:
        # Only the program is needed from here on, and the graph's nodes would keep their arrays alive.
        self.traced = traced._replace(graph=Graph((), (), ()), literals=list(map(backend.place, traced.literals)))
        outcome = traced.outcome
        self.has_effects = bool(traced.writes or outcome.effects)
        self.returns_one_tensor = outcome.structure == (tuple, None, (None,)) and type(outcome.leaves[0]) is Output
        self.has_sizes = bool(traced.found.sizes)
        self.variables_for: Callable[[Sequence[int]], list[int] | None]  # From the supplied ones. `close` sets it.
        self.derived: Derived | None = None  # It gives further inputs, after the graph's own.
        self._is_host = backend.is_host
        tensors = [*[None] * traced.argument_count, *traced.captured]
        self.written_plain_tensors = [n for n, _ in traced.writes if not isinstance(tensors[n], Parameter)]
        least = 1 if backend.is_host else 2  # On another device, a single element may be on the host.
        self.donors = {output: n for n, output in traced.writes if hint(traced.graph.inputs[n].size) >= least}

    def close(self) -> None:
        """Take the guards on sizes as they are, now that planning is over."""
        symbols = self.traced.symbols
        if self.has_sizes:
            self.variables_for = symbols.function_for([{(n,): 1} for n in range(len(symbols.variables))], checks=True)

    def _find(self, arguments: Arguments) -> Found | None:
        """Return what stands in for the trace's state and open numbers in a call; or None if they do not fit."""
        guard = self.traced.guard
        found = guard.check()
        replaced = found.replacements.values() if found else ()
        if replaced and any(isinstance(x, Tensor) and type(x._value) is Node for x in replaced):
            with tracing_lock:  # Another thread's trace has put it there, and will take it away.
                found = guard.check()
        if found is None:
            return None
        leaves = arguments.leaves
        if len(arguments.given) > len(leaves) and (records := arguments.records) and reaches(guard, records):
            return None
        for number, old in self.traced.shared.items():
            unless_replaced = old if id(old) in guard.tensors else leaves[number]
            if found.replacements.setdefault(id(old), unless_replaced) is not leaves[number]:
                return None
        for number, expected in self.traced.open_arguments.items():
            if not expected.fits(leaves[number], found):
                return None
        return found

    def bind(self, arguments: Arguments, is_just_traced: bool = False) -> Binding | None:
        """Return the values for a call, or None if the trace does not hold for it."""
        traced = self.traced
        if (found := traced.found if is_just_traced else self._find(arguments)) is None:
            return None
        variables: Sequence[int] | None = ()
        if self.has_sizes:
            variables = self.variables_for([found.sizes[number] for number in range(len(found.sizes))])
        numbers: Sequence[Any] | None = ()
        if variables is not None and not traced.scalars.is_empty:
            floats = [*arguments.floats, *map(found.floats.__getitem__, sorted(found.floats))]
            numbers = traced.scalars.replay(floats, variables)
        if variables is None or numbers is None:
            return None
        state = CallState(arguments.given, replacements := found.replacements, variables, numbers)
        if (traced.outcome.refilled or traced.outcome.logs) and self._has_aliases(arguments, state):
            return None
        captured = [replacements.get(id(old), old) for old in traced.captured] if replacements else traced.captured
        tensors = (*arguments.tensors, *captured)
        if self._has_twins(arguments, tensors, replacements):
            return None
        derived = self.derived(tensors) if self.derived else ()
        inputs: list[Array] = []
        for tensor in tensors:
            value = tensor._value
            inputs.append(value if type(value) is np.ndarray and self._is_host else settle(tensor))
        inputs += traced.literals
        if traced.float_inputs:
            with np.errstate(over="ignore"):
                inputs += [as_array(numbers[number], dtype) for number, dtype in traced.float_inputs]
        inputs += derived
        return Binding(tensors, inputs, state)

    def _has_twins(self, arguments: Arguments, tensors: Sequence[Tensor], replacements: Mapping[int, Any]) -> bool:
        """Tell whether tensors that the trace has taken for different ones are the same, and that would show."""
        traced = self.traced
        is_written = self.written_plain_tensors or (traced.writes and View in map(type, tensors))
        if not (is_written or traced.sees_identity):
            return False
        apart = [x for number, x in enumerate(arguments.leaves) if is_plain_tensor(x) and number not in traced.shared]
        if is_written:
            counts = Counter(id(base_of(tensor)) for tensor in (*apart, *tensors[traced.argument_count :]))
            if any(counts[id(base_of(tensors[number]))] > 1 for number, _ in traced.writes):
                return True
        held = traced.guard.tensors | {id(old): old for old in traced.shared.values()}
        apart += [replacements.get(identity, old) for identity, old in held.items()]
        return traced.sees_identity and len(set(map(id, apart))) < len(apart)

    def twins_among(self, arguments: Arguments) -> set[int]:
        """Return the ids of the tensor arguments that the traced call has got twice, or has also found in a place."""
        traced = self.traced
        held = [traced.found.replacements.get(identity, old) for identity, old in traced.guard.tensors.items()]
        counts = Counter(map(id, [*arguments.tensors, *held]))
        return {id(tensor) for tensor in arguments.tensors if counts[id(tensor)] > 1 and type(tensor) is not View}

    def _has_aliases(self, arguments: Arguments, state: CallState) -> bool:
        """Tell whether a call stores into a container that it can also reach in a way that the trace has not seen."""
        others = [state.replacements.get(old, container) for old, container in self.traced.guard.containers.items()]
        counts = Counter(map(id, [*others, *arguments.containers]))
        outcome = self.traced.outcome
        if any(counts[id(log_in(place, keys))] for place, keys in outcome.logs):
            return True
        return any(counts[id(state.find(marker))] > 1 for marker in outcome.refilled)

    def run(self, program: Program, tensors: Sequence[Any], inputs: list[Array], state: CallState) -> Any:
        """Run a program without branches, and commit. It may overwrite the memory of a tensor that it replaces."""
        if not self.has_effects:
            return self.result_of(program.run(inputs), state)
        with Hold(is_on=False) as hold:
            donated = unique_among([(n, tensors[n]) for n in self.donors.values()], held=1)  # `inputs` holds each.
            outputs = program.run(inputs, Donation(donated, hold))
            hold.start()
            return self._commit(tensors, outputs, state)

    def commit(self, bound: Binding, outputs: list[Array]) -> Any:
        """Make the call's writes take effect, all or none, and return the function's result."""
        if not self.has_effects:
            return self.result_of(outputs, bound.state)
        with Hold():
            return self._commit(bound.tensors, outputs, bound.state)

    def _commit(self, tensors: Sequence[Tensor], outputs: list[Array], state: CallState) -> Any:
        store_each(self.targets_among(tensors), outputs)
        return self.result_of(outputs, state)

    def targets_among(self, tensors: Sequence[Tensor]) -> list[tuple[Stored, Storage, int]]:
        """Return each tensor that a call writes, with its Storage and the number of its output."""
        return [(tensors[target], storage_of(tensors[target]), output) for target, output in self.traced.writes]

    def result_of(self, outputs: list[Array], state: CallState) -> Any:
        """Return the function's result, and repeat its stores."""
        if self.returns_one_tensor:
            return wrap(outputs[0])
        outcome = self.traced.outcome
        result, stored = outcome.fill_in(outputs, state, self.traced.scalars)
        if stored:
            with tracing_lock:  # Or another thread's trace would take these values for ones that it has stored.
                for effect, (target, value) in zip(outcome.effects, stored, strict=True):
                    effect(target, value)
        return result
