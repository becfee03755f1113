"""The two ways in which a running function becomes a graph: a tape in eager mode, a trace in graph mode (internal)."""

from __future__ import annotations

import abc
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from . import eager
from .dispatch import Holder, Value, array_of, settle, state, wrap
from .errors import user_location
from .ir import primitives as p
from .ir.node import Node, Primitive
from .kernels.backend import Array
from .kernels.interrupts import Hold
from .kernels.language import to_bits
from .scalars import ScalarTape, TracedFloat

if TYPE_CHECKING:
    from ._tensor import Tensor

MOST_OPERATIONS = 1_000_000  # In one trace. It stops an endless loop before the memory does.


def known(array: Array) -> Node:
    """Return a leaf whose value is at hand."""
    node = p.input_(shape=array.shape, dtype=array.dtype)
    node.value = array
    return node


def _array_behind(value: Value, tensor: Holder) -> Array:
    array = value.value if isinstance(value, Node) else value
    return array_of(tensor) if array is None else array


class Recording(abc.ABC):
    """Follows one thread's operators. A tensor from outside keeps its array; its node is noted here."""

    is_trace = False
    is_forward = False  # Whether gradient rules run only to be turned into forward-mode derivatives.

    def __init__(self) -> None:
        self._outside: dict[int, tuple[Holder, Node]] = {}
        self._weight_versions: list[dict[int, list[Node]]] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        """Record what this thread does in the block."""
        previous, state.recording = state.recording, self
        try:
            yield
        finally:
            state.recording = previous

    @property
    def is_differentiating(self) -> bool:
        """Whether a gradient will be taken of what runs now."""
        return bool(self._weight_versions)

    def read(self, tensor: Holder) -> Value:
        """Return a tensor's value at this point of the program."""
        noted = self._outside.get(id(tensor))
        return noted[1] if noted else tensor._value

    def node_of(self, tensor: Holder) -> Node:
        """Return a tensor's value as a node."""
        value = self.read(tensor)
        return value if isinstance(value, Node) else known(value)

    def value_of(self, node: Node) -> Array:
        """Return a node's elements, for Python to use."""
        return eager.evaluate([node], keeps=True)[0]

    def alias(self, node: Node) -> Node:
        """Return a new node with the same value, whose gradient counts only the uses from here on."""
        alias = p.identity(node)
        alias.value = node.value
        return alias

    def stand_in(self, tensor: Tensor, node: Node) -> Tensor:
        """Return a tensor of the same class and attributes that holds `node`."""
        proxy = object.__new__(type(tensor))
        vars(proxy).update(vars(tensor))
        proxy._value = node
        self.adopt(proxy)
        return proxy

    @contextmanager
    def differentiating(self, weights: Sequence[Holder]) -> Iterator[list[list[Node]]]:
        """Yield, for each weight, the nodes that stand for it in the block: one more after each write."""
        versions = {id(weight): [self.alias(self.node_of(weight))] for weight in weights}
        self._outside.update((id(weight), (weight, versions[id(weight)][0])) for weight in weights)
        self._weight_versions.append(versions)
        try:
            yield [versions[id(weight)] for weight in weights]
        finally:
            self._weight_versions.pop()

    def versions_of(self, weight: Holder) -> list[list[Node]]:
        """Return the nodes that have stood for a weight, for each gradient that is being taken for it."""
        return [versions[id(weight)] for versions in self._weight_versions if id(weight) in versions]

    def write(self, target: Holder, source: Holder) -> None:
        """Give `target` the value of `source`."""
        self.read(target)
        node = self.node_of(source)
        if not target._passes_gradient:
            value, node = node.value, p.stop_gradient(node)
            node.value = value
        node = self.alias(node)
        for versions in Recording.versions_of(self, target):
            versions.append(node)
        if isinstance(target._value, Node) and id(target) not in self._outside:
            target._value = node
        else:
            self._outside[id(target)] = target, node
            self._write_outside(target, node)

    @abc.abstractmethod
    def _write_outside(self, target: Holder, node: Node) -> None: ...

    @abc.abstractmethod
    def apply(self, primitive: Primitive, operands: Sequence[Holder], params: dict[str, Any]) -> Tensor:
        """Apply a primitive, and note that."""

    @abc.abstractmethod
    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Return tensors for nodes that a transform has built."""

    @abc.abstractmethod
    def effect(self, call: Node) -> None:
        """Have a call run, whether or not its results are needed."""

    @abc.abstractmethod
    def adopt(self, tensor: Holder) -> None:
        """Take note of a tensor that the recorded function has made."""

    def traced_float(self, number: TracedFloat, dtype: np.dtype) -> Tensor | None:
        """Return a float argument as a 0-d tensor, if it is an input of this recording."""
        return None


class Tape(Recording):
    """Runs each operator at once, and keeps the nodes that a gradient will need."""

    def __init__(self) -> None:
        super().__init__()
        self._followed: list[weakref.ref[Holder]] = []  # Without callbacks, in which a Ctrl-C would be lost.
        self._overwritten: dict[int, tuple[Holder, Value]] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Record what this thread does in the block; after it, tensors hold plain arrays and the graph is freed."""
        with Hold(is_on=False):
            try:
                with super().active():
                    yield
            finally:
                for tensor in map(operator.call, self._followed):
                    if tensor is not None:
                        tensor._value = array_of(tensor)

    def read(self, tensor: Holder) -> Value:
        """Return a tensor's node, or its array on the current device."""
        value = super().read(tensor)
        return value if isinstance(value, Node) else settle(tensor)

    def adopt(self, tensor: Holder) -> None:
        """Remember to take the tensor's node away."""
        self._followed.append(weakref.ref(tensor))

    def apply(self, primitive: Primitive, operands: Sequence[Holder], params: dict[str, Any]) -> Tensor:
        """Apply a primitive; keep a node only if some gradient can pass through it."""
        values = [self.read(operand) for operand in operands]
        arrays = [_array_behind(value, operand) for value, operand in zip(values, operands, strict=True)]
        result = eager.run(primitive, arrays, params)
        if not primitive.gradient or Node not in map(type, values):
            return wrap(result)
        node = Node(primitive, tuple(map(self.node_of, operands)), params, result.shape, result.dtype)
        node.value, node.location = result, user_location()
        self.adopt(tensor := wrap(node))
        return tensor

    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Compute the nodes. No two results share memory."""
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
        eager.evaluate([call], keeps=True)

    def _write_outside(self, target: Holder, node: Node) -> None:
        self._overwritten.setdefault(id(target), (target, target._value))
        target._value = eager.evaluate([node])[0]

    def undo_writes(self) -> None:
        """Give the tensors from outside their old values back."""
        for tensor, value in self._overwritten.values():
            tensor._value = value


class Trace(Recording):
    """Computes nothing, and changes nothing outside: it notes what a plan must read and write."""

    is_trace = True

    def __init__(self, scalars: ScalarTape, observe: Callable[[Node], Array] | None = None) -> None:
        super().__init__()
        self.scalars = scalars
        self._operations = 0
        self._observe = observe or super().value_of
        self.origins: dict[Node, Holder | TracedFloat] = {}  # Where each input's value is.
        self.shown: list[tuple[Node, str]] = []  # What each stand-in text is of, and in which format.
        self.captured: list[tuple[Holder, Node]] = []
        self.float_inputs: dict[tuple[int, np.dtype], Node] = {}
        self.effects: list[Node] = []
        self.written: dict[int, Holder] = {}
        self.attributes: dict[tuple[int, str], tuple[object, dict[str, Any]]] = {}
        self.consulted: list[tuple[object, str]] = []  # Attributes that a transform's result depends on.

    def read(self, tensor: Holder) -> Node:
        """Return a tensor's node; one from outside becomes an input."""
        value = super().read(tensor)
        if isinstance(value, Node):
            return value
        node = p.input_(shape=value.shape, dtype=value.dtype)
        self._outside[id(tensor)] = tensor, node
        self.captured.append((tensor, node))
        self.origins[node] = tensor
        return node

    def value_of(self, node: Node) -> Array:
        """Return a node's elements in this call, which become a condition for what follows."""
        return self._observe(node)

    def text_for(self, tensor: Holder, format_spec: str = "") -> str:
        """Return a stand-in for a tensor's text, which `print` replaces on every call."""
        self.shown.append((self.read(tensor), format_spec))
        return f"<traced {len(self.shown) - 1}>"

    def apply(self, primitive: Primitive, operands: Sequence[Holder], params: dict[str, Any]) -> Tensor:
        """Check the operands and add a node."""
        self._operations += 1
        if self._operations > MOST_OPERATIONS:
            raise RuntimeError(
                f"the trace has reached the limit of {MOST_OPERATIONS:,} operations at {user_location()}. "
                "Tracing unrolls Python's loops; use ops.ForiLoop, ops.WhileLoop or ops.Scan."
            )
        node = primitive(*map(self.read, operands), **params)
        node.location = user_location()
        return wrap(node)

    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Wrap the nodes."""
        return [wrap(node) for node in nodes]

    def effect(self, call: Node) -> None:
        """Note the call."""
        self.effects.append(call)

    def adopt(self, tensor: Holder) -> None:
        """Turn the tensor's array into a constant if it has one element, or else into an input that the plan keeps."""
        array = tensor._value
        if isinstance(array, np.ndarray) and array.size == 1:
            tensor._value = p.constant(bits=to_bits(array.flat[0]), dtype=array.dtype, shape=array.shape)
        elif not isinstance(array, Node):
            tensor._value = known(array)

    def traced_float(self, number: TracedFloat, dtype: np.dtype) -> Tensor | None:
        """Return a float argument as a 0-d tensor, unless it is left over from another trace."""
        if number.tape is not self.scalars:
            return None
        node = self.float_inputs.setdefault((number.number, dtype), p.input_(shape=(), dtype=dtype))
        self.origins[node] = number
        return wrap(node)

    def _write_outside(self, target: Holder, node: Node) -> None:
        self.written[id(target)] = target

    def note_attribute(self, owner: object, name: str) -> None:
        """Note, before it happens, an assignment that every call must repeat."""
        before = {name: vars(owner)[name]} if name in vars(owner) else {}
        self.attributes.setdefault((id(owner), name), (owner, before))

    def undo_attributes(self) -> list[tuple[object, str, Any]]:
        """Put the noted attributes back as they were, and return what the function left in them."""
        assigned = []
        for (_, name), (owner, before) in self.attributes.items():
            if name in vars(owner):
                assigned.append((owner, name, vars(owner)[name] if before else vars(owner).pop(name)))
            vars(owner).update(before)
        return assigned


@contextmanager
def recorded() -> Iterator[Recording]:
    """Yield the active recording; or, if there is none, a tape that is active in the block."""
    if state.recording:
        yield state.recording
    else:
        with (tape := Tape()).active():
            yield tape
