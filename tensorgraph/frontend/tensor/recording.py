"""What follows a thread's operators to make a graph of them, and how to get at a tensor's elements meanwhile."""

from __future__ import annotations

import abc
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.builder import Builder
from ...compiler.ir.interpreter import NoValueError
from ...compiler.ir.node import Node, Primitive
from ...errors import Location, user_location
from ...kernels.backend import Array
from ...kernels.interrupts import uninterrupted
from ..settings import settings
from ..tracked import tracking
from . import evaluation
from .scalars import TracedFloat
from .storage import is_foreign, store
from .tensor import Tensor, Value, is_compressed_weight, own_class
from .transposed import computed


class Recording(Builder, abc.ABC):
    """Follows one thread's operators. A tensor from outside keeps its array; its node is noted here."""

    is_trace = False

    def __init__(self, parent: Recording | None = None, is_forward: bool = False) -> None:
        super().__init__(parent, is_forward)
        # What each stand-in for a tensor's text is of, and in which format. Nested traces share the list.
        self.shown: list[tuple[Node, str]] = parent.shown if parent else []
        self.trained: set[int] = parent.trained if parent else set()  # The ids of weights that have got a gradient.
        self.outside: dict[int, tuple[Tensor, Node]] = {}  # By the tensors' ids.
        self._weight_versions: list[dict[int, list[Node]]] = []

    @uninterrupted
    def __enter__(self) -> Self:
        """Record what this thread does in the block."""
        self._previous, state.recording = state.recording, self
        return self

    @uninterrupted
    def __exit__(self, *error: object) -> None:
        state.recording = self._previous

    def watch(self, is_on: bool) -> None:
        """Take the running trace's profile hook away, or put it back."""
        if listener := tracking.listener:
            sys.setprofile(listener.on_event if is_on else None)

    def current_line(self) -> Location | None:
        """Return the user's line that is running."""
        return user_location()

    @property
    def is_differentiating(self) -> bool:
        """Whether a gradient will be taken of what runs now."""
        return bool(self._weight_versions)

    def unless_stopped(self, node: Node) -> Node:
        """Return an operator's result, which passes no gradient inside `_no_grad`."""
        if not (state.stops_gradients and self.is_differentiating):
            return node
        self.scope.add(stopped := p.stop_gradient(node))
        return stopped

    def read(self, tensor: Tensor) -> Value:
        """Return a tensor's value at this point of the program."""
        if type(tensor)._is_view:  # It reads its base on the active recording.
            active = state.recording
            try:
                state.recording = self
                return tensor._value
            finally:
                state.recording = active
        noted = self.outside.get(id(tensor))
        return noted[1] if noted else tensor._value

    def node_of(self, tensor: Tensor) -> Node:
        """Return a tensor's value as a node."""
        value = self.read(tensor)
        return value if isinstance(value, Node) else evaluation.known(value)

    def value_of(self, node: Node) -> Array:
        """Return a node's elements, for Python to use."""
        return evaluation.evaluate([node], keeps=True)[0]

    def alias(self, node: Node) -> Node:
        """Return a new node with the same value, whose gradient counts only the uses from here on."""
        if node.scope is None and node.primitive is not p.input_:
            self.scope.add(node)
        alias = self.scope.append(Node(p.identity, (node,), {}, node.shape, node.dtype))
        alias.value = node.value
        return alias

    def stand_in(self, tensor: Tensor, node: Node) -> Tensor:
        """Return a tensor of the same class and attributes that holds `node`."""
        proxy = object.__new__(own_class(tensor))
        vars(proxy).update(vars(tensor))
        proxy._value = node
        self.adopt(proxy)
        return proxy

    @contextmanager
    def differentiating(self, weights: Sequence[Tensor]) -> Iterator[list[list[Node]]]:
        """Yield, for each weight, the nodes that stand for it in the block: one more after each write."""
        versions = {id(weight): [self.alias(self.node_of(weight))] for weight in weights}
        self.outside.update((id(weight), (weight, versions[id(weight)][0])) for weight in weights)
        self.trained.update(versions)
        self._weight_versions.append(versions)
        try:
            yield [versions[id(weight)] for weight in weights]
        finally:
            self._weight_versions.pop()

    def versions_of(self, weight: Tensor) -> list[list[Node]]:
        """Return the nodes that have stood for a weight, for each gradient that is being taken for it."""
        return [versions[id(weight)] for versions in self._weight_versions if id(weight) in versions]

    def write(self, target: Tensor, source: Tensor) -> None:
        """Give `target` the value of `source`."""
        self.read(target)
        node = self.node_of(source)
        if not type(target)._passes_gradient:
            value, node = node.value, p.stop_gradient(node)
            node.value = value
        node = self.alias(node)
        for versions in Recording.versions_of(self, target):
            versions.append(node)
        if isinstance(target._value, Node) and id(target) not in self.outside:
            store(target, node)
        else:
            self.outside[id(target)] = target, node
            self._write_outside(target, node)

    @abc.abstractmethod
    def _write_outside(self, target: Tensor, node: Node) -> None: ...

    @abc.abstractmethod
    def apply(self, primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any]) -> Tensor:
        """Apply a primitive, and note that."""

    @abc.abstractmethod
    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Return tensors for nodes that a transform has built."""

    @abc.abstractmethod
    def adopt(self, tensor: Tensor) -> None:
        """Take note of a tensor that the recorded function has made."""

    def traced_float(self, number: TracedFloat, dtype: np.dtype) -> Tensor | None:
        """Return a float argument as a 0-d tensor, if it is an input of this recording."""
        return None


class _State(threading.local):
    recording: Recording | None = None
    has_strong_zeros = False  # Whether an operator marked `@strong_zeros` is running.
    stops_gradients = False  # Whether what runs now is inside `_no_grad`.
    is_plain = False  # Whether a small operator is running whose parts should not be looked up.
    tapes = 0  # How many the thread has started.
    # While a model is exported, it gets each operator's function and arguments in a trace, and makes the call.
    around_operators: Callable[..., Any] | None = None
    is_rehearsing = False  # Whether what runs now will run again, and so should print nothing.


state = _State()


@contextmanager
def stopping_gradients(is_on: bool) -> Iterator[None]:
    """Let the results of the operators in a block be constants to any gradient, or let them not be."""
    before = state.stops_gradients
    try:
        state.stops_gradients = is_on
        yield
    finally:
        state.stops_gradients = before


def array_of(tensor: Tensor) -> Array:
    """Return a tensor's elements wherever they are. In graph mode, what follows holds only for these elements."""
    recording = state.recording
    value = recording.read(tensor) if recording else tensor._value
    if not isinstance(value, Node):
        return computed(value)
    try:
        return computed(recording.value_of(value) if recording else evaluation.evaluate([value])[0])
    except NoValueError as error:
        raise unknown_value_error(value, error.node) from None


def settle(tensor: Tensor) -> Array:
    """Return a tensor's elements on the current device, where they then stay."""
    value = tensor._value
    if isinstance(value, Node):
        return settings.backend.place(array_of(tensor))
    placed = settings.backend.place(computed(value))
    if placed is not value and not (is_foreign(tensor) or type(tensor)._is_view or is_compressed_weight(tensor)):
        tensor._value = placed
    return placed


def unknown_value_error(node: Node, unknown: Node) -> Exception:
    """Return the error for a tensor whose elements are asked for, though they come from an input without any."""
    if min(unknown.shape, default=0) < 0:
        return RuntimeError(f"a tensor of shape {unknown.shape} only describes an input, and has no value")
    made = f", made at {node.location}," if node.location else ""
    return RuntimeError(
        f"a tensor of shape {node.shape}{made} escaped from a traced function and has no value; "
        "return it, or store it in an attribute, a list or a dict"
    )
