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
from ..tensor import evaluation
from ..tensor.compressed import Compressed
from ..tensor.dispatch import apply
from ..tensor.recording import Recording, array_of, settle, state
from ..tensor.storage import store
from ..tensor.tensor import Tensor, Value, wrap
from ..tensor.transposed import Transposed, computed
from ..tracing.trace import Subtrace
from .cache import OperatorCache, Plain
from .keys import setting
from .operators import run_cached


def _array_behind(value: Value, tensor: Tensor) -> Array:
    array = value.value if isinstance(value, Node) else value
    return array_of(tensor) if array is None else computed(array)


@setting
class _Params(tuple[tuple[str, Any], ...]):
    """A primitive's parameters, which count as a whole."""


def _primitive(primitive: Primitive, params: _Params, *operands: Tensor) -> Tensor:
    return apply(primitive, *operands, **dict(params))


_primitives = OperatorCache(_primitive)


class Tape(Recording):
    """Runs each operator at once, and keeps what a gradient will need."""

    def __init__(self) -> None:
        super().__init__()
        state.tapes += 1
        self.keeps_nodes = state.tapes == 1  # In place of entries, for as long as its operators are small.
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
                    array = getattr(tensor._value, "value", None)
                    tensor._value = array_of(tensor) if array is None else array
        finally:
            self._hold.__exit__()

    def read(self, tensor: Tensor) -> Value:
        """Return a tensor's node, or its array on the current device."""
        value = super().read(tensor)
        return value if isinstance(value, Node | Transposed | Compressed) else settle(tensor)

    def nested(self, refusal: str = "", is_forward: bool = False) -> Subtrace:
        """Return a trace on top of this tape."""
        return Subtrace(self, refusal, is_forward)

    def adopt(self, tensor: Tensor) -> None:
        """Remember to take the tensor's node away."""
        self._followed.append(weakref.ref(tensor))

    def apply(self, primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any]) -> Tensor:
        """Apply a primitive, as an operator of its own if a gradient can pass through it."""
        values = [self.read(operand) for operand in operands]
        is_followed = (
            primitive.gradient and not state.stops_gradients and any(isinstance(value, Node) for value in values)
        )
        if is_followed:
            tensor = run_cached(_primitives, self, (primitive, _Params(params.items()), *operands), {})
            if type(tensor) is not Plain:
                return tensor
        arrays = [_array_behind(value, operand) for value, operand in zip(values, operands, strict=True)]
        result = evaluation.run(primitive, arrays, params)
        if not is_followed:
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
        arrays = (
            evaluation.evaluate(nodes, keeps=True) if self.is_differentiating else evaluation.evaluate_together(nodes)
        )
        for node, array in zip(nodes, arrays, strict=True):
            node.value = array = computed(array)
            owner = id(array if array.base is None else array.base)
            result = self.alias(node)
            result.value = array.copy() if owner in owners else array
            owners.add(owner)
            tensors.append(wrap(result.value if state.stops_gradients else result))
        self._followed += map(weakref.ref, tensors)
        return tensors

    def effect(self, call: Node) -> None:
        """Run the call now."""
        self.scope.add(call)
        evaluation.evaluate([call], keeps=True)

    def write(self, target: Tensor, source: Tensor) -> None:
        """Give `target` the value of `source`. That takes a node only if a gradient follows one of them."""
        value = self.read(source)
        if isinstance(value, Node) or isinstance(self.read(target), Node):
            super().write(target, source)
        else:
            self._overwritten.setdefault(id(target), (target, target._value))
            store(target, computed(value))

    def _write_outside(self, target: Tensor, node: Node) -> None:
        self._overwritten.setdefault(id(target), (target, target._value))
        store(target, evaluation.evaluate([node])[0])

    def undo_writes(self) -> None:
        """Give the tensors from outside their old values back."""
        for tensor, value in self._overwritten.values():
            store(tensor, value)


def recorded() -> AbstractContextManager[Recording]:
    """Return a block that gives the active recording; or, if there is none, a new tape."""
    return nullcontext(state.recording) if state.recording else Tape()
