"""The recording of an eager gradient."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

from ...compiler.ir.node import Node, Primitive
from ...errors import user_location
from ...kernels.backend import Array
from ...kernels.interrupts import Hold, uninterrupted
from ..tensor import eager
from ..tensor.recording import Recording, array_of, settle, state
from ..tensor.storage import store
from ..tensor.tensor import Tensor, Value, wrap
from .trace import Subtrace


def _array_behind(value: Value, tensor: Tensor) -> Array:
    array = value.value if isinstance(value, Node) else value
    return array_of(tensor) if array is None else array


class Tape(Recording):
    """Runs each operator at once, and keeps the nodes that a gradient will need."""

    def __init__(self) -> None:
        super().__init__()
        self._followed: list[weakref.ref[Tensor]] = []  # Without callbacks, in which a Ctrl-C would be lost.
        self._overwritten: dict[int, tuple[Tensor, Value]] = {}

    @uninterrupted
    def __enter__(self) -> Self:
        self._hold = Hold(is_on=False).__enter__()
        return super().__enter__()

    @uninterrupted
    def __exit__(self, *error: object) -> None:
        """Leave plain arrays in the tensors, which frees the graph."""
        try:
            super().__exit__()
            for tensor in map(operator.call, self._followed):
                if tensor is not None:
                    tensor._value = array_of(tensor)
        finally:
            self._hold.__exit__()

    def read(self, tensor: Tensor) -> Value:
        """Return a tensor's node, or its array on the current device."""
        value = super().read(tensor)
        return value if isinstance(value, Node) else settle(tensor)

    def nested(self, refusal: str = "", is_forward: bool = False) -> Subtrace:
        """Return a trace on top of this tape."""
        return Subtrace(self, refusal, is_forward)

    def adopt(self, tensor: Tensor) -> None:
        """Remember to take the tensor's node away."""
        self._followed.append(weakref.ref(tensor))

    def apply(self, primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any]) -> Tensor:
        """Apply a primitive; keep a node only if some gradient can pass through it."""
        values = [self.read(operand) for operand in operands]
        arrays = [_array_behind(value, operand) for value, operand in zip(values, operands, strict=True)]
        result = eager.run(primitive, arrays, params)
        if not primitive.gradient or Node not in map(type, values):
            return wrap(result)
        node = Node(primitive, tuple(map(self.node_of, operands)), params, result.shape, result.dtype)
        node.value, node.location = result, user_location()
        self.adopt(tensor := wrap(self.scope.append(node)))
        return tensor

    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Compute the nodes. No two results share memory."""
        self.scope.add(*nodes)
        owners: set[int] = set()
        tensors = []
        # A gradient that is still to come needs the values on the way.
        arrays = eager.evaluate(nodes, keeps=True) if self.is_differentiating else eager.evaluate_together(nodes)
        for node, array in zip(nodes, arrays, strict=True):
            node.value = array
            owner = id(array if array.base is None else array.base)
            result = self.alias(node)
            result.value = array.copy() if owner in owners else array
            owners.add(owner)
            tensors.append(wrap(result))
        self._followed += map(weakref.ref, tensors)
        return tensors

    def effect(self, call: Node) -> None:
        """Run the call now."""
        self.scope.add(call)
        eager.evaluate([call], keeps=True)

    def _write_outside(self, target: Tensor, node: Node) -> None:
        self._overwritten.setdefault(id(target), (target, target._value))
        store(target, eager.evaluate([node])[0])

    def undo_writes(self) -> None:
        """Give the tensors from outside their old values back."""
        for tensor, value in self._overwritten.values():
            store(tensor, value)


def recorded() -> AbstractContextManager[Recording]:
    """Return a block that gives the active recording; or, if there is none, a new tape."""
    return nullcontext(state.recording) if state.recording else Tape()
