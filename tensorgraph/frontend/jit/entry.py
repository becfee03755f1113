"""What a compiled call does around its program: it binds the inputs, and commits the writes and the result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir.graph import Graph
from ...compiler.ir.node import Node
from ...compiler.program.program import Donation, Program
from ...kernels.backend import Array, Backend
from ...kernels.interrupts import Hold
from ...kernels.language.dtypes import as_array
from .. import tree
from ..tensor.parameter import Parameter
from ..tensor.recording import settle
from ..tensor.scalars import TracedFloat
from ..tensor.storage import Storage, Stored, storage_of, store_each, unique_among
from ..tensor.tensor import Tensor, wrap
from ..tracing.hooks import tracing_lock
from ..tracing.tracer import Output, Traced


class Binding(NamedTuple):
    """One call's values."""

    tensors: Sequence[Any]  # The tensor arguments, and then the captured tensors.
    inputs: list[Array]  # The graph's.
    numbers: Sequence[Any]  # The traced floats.


class Entry:
    """The way into and out of one trace's program."""

    def __init__(self, traced: Traced, backend: Backend) -> None:
        # Only the program is needed from here on, and the graph's nodes would keep their arrays alive.
        self.traced = traced._replace(graph=Graph((), (), ()), literals=list(map(backend.place, traced.literals)))
        self.has_effects = bool(traced.writes or traced.attributes)
        is_one_leaf = traced.result_structure == (tuple, None, (None,))
        self.returns_one_tensor = is_one_leaf and type(traced.result_leaves[0]) is Output
        self._is_host = backend.is_host
        tensors = [*[None] * traced.argument_count, *traced.captured]
        self.written_plain_tensors = [n for n, _ in traced.writes if not isinstance(tensors[n], Parameter)]
        least = 1 if backend.is_host else 2  # On another device, a single element may be on the host.
        self.donors = {output: n for n, output in traced.writes if traced.graph.inputs[n].size >= least}

    def bind(
        self, arguments: Sequence[Tensor], floats: Sequence[float], is_just_traced: bool = False
    ) -> Binding | None:
        """Return the values for a call, or None if the trace does not hold for it."""
        traced, guard = self.traced, None if is_just_traced else self.traced.guard
        replacements = guard.check() if guard else {}
        if guard and replacements and any(type(tensor._value) is Node for tensor in replacements.values()):
            with tracing_lock:  # Another thread's trace has put it there, and will take it away.
                replacements = guard.check()
        numbers = traced.scalars.replay(floats) if floats else []
        if replacements is None or numbers is None:
            return None
        captured = [replacements.get(id(old), old) for old in traced.captured] if replacements else traced.captured
        tensors = (*arguments, *captured)
        for number in self.written_plain_tensors:
            if sum(tensor is tensors[number] for tensor in tensors) > 1:
                raise ValueError("compiled code cannot assign to a tensor that it gets twice; pass a copy")
        inputs: list[Array] = []
        for tensor in tensors:
            value = tensor._value
            inputs.append(value if type(value) is np.ndarray and self._is_host else settle(tensor))
        inputs += traced.literals
        if floats:
            with np.errstate(over="ignore"):
                inputs += [as_array(numbers[number], dtype) for number, dtype in traced.float_inputs]
        return Binding(tensors, inputs, numbers)

    def run(self, program: Program, tensors: Sequence[Any], inputs: list[Array], numbers: Sequence[Any]) -> Any:
        """Run a program without branches, and commit. It may overwrite the memory of a tensor that it replaces."""
        if not self.has_effects:
            return self.result_of(program.run(inputs), numbers)
        with Hold(is_on=False) as hold:
            donated = unique_among([(n, tensors[n]) for n in self.donors.values()], held=1)  # `inputs` holds each.
            outputs = program.run(inputs, Donation(donated, hold))
            hold.start()
            return self._commit(tensors, outputs, numbers)

    def commit(self, bound: Binding, outputs: list[Array]) -> Any:
        """Make the call's writes take effect, all or none, and return the function's result."""
        if not self.has_effects:
            return self.result_of(outputs, bound.numbers)
        with Hold():
            return self._commit(bound.tensors, outputs, bound.numbers)

    def _commit(self, tensors: Sequence[Tensor], outputs: list[Array], numbers: Sequence[Any]) -> Any:
        store_each(self.targets_among(tensors), outputs)
        return self.result_of(outputs, numbers)

    def targets_among(self, tensors: Sequence[Tensor]) -> list[tuple[Stored, Storage, int]]:
        """Return each tensor that a call writes, with its Storage and the number of its output."""
        return [(tensors[target], storage_of(tensors[target]), output) for target, output in self.traced.writes]

    def result_of(self, outputs: list[Array], numbers: Sequence[Any]) -> Any:
        """Return the function's result, and set the attributes that it assigns."""
        if self.returns_one_tensor:
            return wrap(outputs[0])
        traced, leaves = self.traced, []
        for leaf in traced.result_leaves:
            if type(leaf) is Output:
                leaf = wrap(outputs[leaf.number])
            elif type(leaf) is TracedFloat and leaf.tape is traced.scalars:
                leaf = numbers[leaf.number]
            leaves.append(leaf)
        result, *values = tree.unflatten(traced.result_structure, leaves)
        for (owner, name), value in zip(traced.attributes, values, strict=True):
            with tracing_lock:  # Or another thread's trace would take this value for the one that it has assigned.
                vars(owner)[name] = value
        return result
