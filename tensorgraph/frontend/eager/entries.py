"""What a tape holds: one entry for each operator that a gradient may pass through.

A plain gradient is computed from the entries alone. Hooks, `bprop`, `recompute`, vmap and gradients of gradients work
on nodes. For them, a result turns into the primitives of its operator when its operands are first asked for.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import Scope
from ...compiler.ir.node import Node
from ..tensor.evaluation import known
from .calls import Call

# Not `identity` itself, which marks the aliases that gradients are taken for.
_operator_result = dataclasses.replace(p.identity, name="operator_result")


class Entry:
    """One call of an operator. It holds only the arrays that its gradient needs, so that the others can be freed.

    Its results have the positions from `position` on. For each input that gets a gradient, `sources` has the entry or
    the node that it came from, and `addresses` its position.
    """

    __slots__ = ("addresses", "call", "outputs", "position", "saved", "scope", "sources")
    addresses: tuple[int, ...]
    call: Call
    outputs: list[Node]  # Once it has turned into primitives.
    position: int
    saved: Sequence[Any] | None  # None once the gradient has used them, or the primitives have taken them.
    scope: Scope
    sources: list[Entry | Node]

    def expand(self) -> None:
        """Make the operator's primitives, with the values that are saved."""
        definition, derivative = self.call.definition, self.call.derivative
        assert derivative
        assert self.saved is not None
        graph, input_count = definition.graph, len(self.call.traced.graph.inputs)
        saved = dict(zip(derivative.saved, self.saved, strict=True))
        tensor_count = len(graph.inputs) - len(definition.literals)
        arrays = [*map(saved.get, range(tensor_count)), *definition.literals]
        copies = {node: known(array) for node, array in zip(graph.inputs, arrays, strict=True) if array is not None}
        for number, source, address in zip(derivative.sources, self.sources, self.addresses, strict=True):
            node = graph.inputs[number]
            copies[node] = result_of(source, address, node, arrays[number]) if isinstance(source, Entry) else source
        for node in graph.nodes:
            copy = copies[node] = node.copy_on(tuple(map(copies.__getitem__, node.operands)))
            copy.scope, copy.position = self.scope, self.position
        for number in derivative.results:
            if graph.outputs[number] not in graph.inputs:
                copies[graph.outputs[number]].value = saved.get(input_count + number)
        self.outputs, self.saved = [copies[graph.outputs[number]] for number in derivative.results], None


class Result(Node):
    """A result of an entry."""

    __slots__ = ("_operands", "entry")
    _operands: tuple[Node, ...]
    entry: Entry

    # These hide the slots, which would take time to fill.
    primitive, params, types = _operator_result, {}, ()

    @property
    def operands(self) -> tuple[Node, ...]:  # type: ignore[override]
        """The last of the primitives that compute it; or its value, if the entry is used up."""
        if not hasattr(self, "_operands"):
            entry = self.entry
            if entry.saved is not None:
                entry.expand()
            node = entry.outputs[self.position - entry.position] if hasattr(entry, "outputs") else known(self.value)
            if node.value is None:
                node.value = self.value
            self._operands = (node,)
        return self._operands


_new = object.__new__


def result_of(entry: Entry, position: int, like: Any, value: Any) -> Result:
    """Return a node for one of an entry's results, which has the type of `like`."""
    node = _new(Result)
    node.shape, node.dtype, node.value, node.location = like.shape, like.dtype, value, None
    node.entry, node.scope, node.position = entry, entry.scope, position
    return node
