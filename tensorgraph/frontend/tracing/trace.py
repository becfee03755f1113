"""Recordings that compute nothing: that of graph mode, and those that vmap, loops and forward mode nest in any."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any, Self

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.builder import Rebuild, unchanged
from ...compiler.ir.compressed import expanded
from ...compiler.ir.graph import Graph, depending_on
from ...compiler.ir.interpreter import NoValueError
from ...compiler.ir.node import Node, Primitive, Shape
from ...errors import Location, is_ours, user_location, warn_once
from ...kernels.backend import Array
from ...kernels.interrupts import uninterrupted
from ...kernels.language.kernel import to_bits
from ..tensor import evaluation
from ..tensor.recording import Recording
from ..tensor.scalars import ScalarTape, TracedFloat
from ..tensor.tensor import Tensor, is_compressed_weight, wrap
from .printing import replace_print, restore_print

MOST_OPERATIONS = 1_000_000  # In one trace. It stops an endless loop before the memory does.
_FEW_OPERATIONS = 4_000  # Below this a trace is quick, loops or not.
_MANY_ROUNDS = 1_000


class _LoopFinder:
    """Warns once if the user's code calls one operator very often."""

    def __init__(self) -> None:
        self._rounds: Counter[tuple[CodeType, int]] = Counter()
        self._last_call: FrameType | None = None
        self._has_warned = False

    def note_operation(self) -> None:
        """Count the call of an operator that is running, unless it has been counted."""
        frame = sys._getframe()
        while frame.f_back and is_ours(frame.f_back.f_code):
            frame = frame.f_back
        if self._has_warned or frame is self._last_call or not (caller := frame.f_back):
            return
        self._last_call = frame
        self._rounds[site := (caller.f_code, caller.f_lasti)] += 1
        if self._rounds[site] == _MANY_ROUNDS:
            self._has_warned, self._last_call = True, None
            message = (
                "a Python loop around this line unrolls into a huge graph, which is slow to compile. "
                "With ops.Scan, ops.ForiLoop or ops.WhileLoop its body is compiled once."
            )
            warn_once(message, Location(caller.f_code.co_filename, caller.f_lineno))


class Trace(Recording):
    """Computes nothing, and changes nothing outside: it notes what a compiled trace must read and write."""

    is_trace = True

    def __init__(
        self,
        scalars: ScalarTape,
        observe: Callable[[Node], Array] | None = None,
        parent: Recording | None = None,
        is_forward: bool = False,
    ) -> None:
        super().__init__(parent, is_forward)
        self.scalars = scalars
        self._operations = 0
        self._observe = observe or super().value_of
        self.origins: dict[Node, Tensor | TracedFloat] = {}  # Where each input's value is.
        self.captured: list[tuple[Tensor, Node]] = []
        self.float_inputs: dict[tuple[int, np.dtype], Node] = {}
        self.written: dict[int, Tensor] = {}
        self._loops = _LoopFinder()

    def read(self, tensor: Tensor) -> Node:
        """Return a tensor's node; one from outside becomes an input, or an expression over its parts."""
        value: Any = super().read(tensor)
        if isinstance(value, Node):
            return value
        if is_compressed_weight(tensor):
            self.scope.add(node := expanded(value.layout, list(map(self.read, value.parts))))
            self.outside[id(tensor)] = tensor, node
            return node
        node = self.placeholder(value.shape, value.dtype)
        self.capture(tensor, node)
        self.origins[node] = tensor
        return node

    def capture(self, tensor: Tensor, node: Node) -> None:
        """Let a node stand for a tensor from outside."""
        self.outside[id(tensor)] = tensor, node
        self.captured.append((tensor, node))

    def value_of(self, node: Node) -> Array:
        """Return a node's elements in this call, which become a condition for what follows."""
        return self._observe(node)

    def text_for(self, tensor: Tensor, format_spec: str = "") -> str:
        """Return a stand-in for a tensor's text, which `print` replaces on every call."""
        self.shown.append((self.read(tensor), format_spec))
        return f"<traced {len(self.shown) - 1}>"

    def apply(self, primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any]) -> Tensor:
        """Check the operands and add a node."""
        self._operations += 1
        if self._operations > _FEW_OPERATIONS:
            self._loops.note_operation()
        if self._operations > MOST_OPERATIONS:
            raise RuntimeError(
                f"the trace has reached the limit of {MOST_OPERATIONS:,} operations at {user_location()}. "
                "Tracing unrolls Python's loops; use ops.ForiLoop, ops.WhileLoop or ops.Scan."
            )
        try:
            self.watch(False)
            node = self.scope.append(primitive(*map(self.read, operands), **params))
            node.location = user_location()
            return wrap(self.unless_stopped(node))
        finally:
            self.watch(True)

    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Wrap the nodes."""
        self.scope.add(*nodes)
        return [wrap(self.unless_stopped(node)) for node in nodes]

    def nested(self, refusal: str = "", is_forward: bool = False) -> Subtrace:
        """Return a trace on top of this one."""
        return Subtrace(self, refusal, is_forward)

    def adopt(self, tensor: Tensor) -> None:
        """Turn the tensor's array into a constant if it has one element, or else into an input with a value."""
        array = tensor._value
        if isinstance(array, np.ndarray) and array.size == 1:
            tensor._value = self.scope.append(
                p.constant(bits=to_bits(array.flat[0]), dtype=array.dtype, shape=array.shape)
            )
        elif not isinstance(array, Node):
            tensor._value = self.scope.append(evaluation.known(array))

    def traced_float(self, number: TracedFloat, dtype: np.dtype) -> Tensor | None:
        """Return a float argument as a 0-d tensor, unless it is left over from another trace."""
        if number.tape is not self.scalars:
            return None
        node = self.float_inputs.setdefault((number.number, dtype), self.placeholder((), dtype))
        self.origins[node] = number
        return wrap(node)

    def _write_outside(self, target: Tensor, node: Node) -> None:
        self.written[id(target)] = target

    def check_attribute(self, name: str) -> None:
        """Raise if a Cell's attribute cannot take a tensor now."""


class Subtrace(Trace):
    """Builds nodes on top of its parent's. Effects and writes wait for the transform to hand them on.

    `refusal` is the error's text if Python asks for a value that depends on a placeholder.
    """

    parent: Recording

    def __init__(self, parent: Recording, refusal: str, is_forward: bool = False) -> None:
        super().__init__(ScalarTape(()), parent.value_of, parent, is_forward)
        self.refusal = refusal
        self.observed: list[Node] = []
        self._placeholders: set[Node] = set()

    @uninterrupted
    def __enter__(self) -> Self:
        replace_print()
        return super().__enter__()

    @uninterrupted
    def __exit__(self, *error: object) -> None:
        super().__exit__()
        restore_print()

    @property
    def is_differentiating(self) -> bool:
        """Whether a gradient will be taken of what runs now, inside the transform or around it."""
        return super().is_differentiating or self.is_forward or self.parent.is_differentiating

    def placeholder(self, shape: Shape, dtype: np.dtype) -> Node:
        """Return a new input, which stands for many values."""
        self._placeholders.add(node := super().placeholder(shape, dtype))
        return node

    def read(self, tensor: Tensor) -> Node:
        """Return a tensor's node. One from outside gets an alias, which a loop replaces if the tensor is written."""
        value = Recording.read(self, tensor)
        if isinstance(value, Node) and value in self.scope:
            return value
        node = self.scope.append(p.identity(self.parent.node_of(tensor)))
        self.capture(tensor, node)
        return node

    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Wrap the nodes, as tensors of this trace."""
        self.scope.add(*nodes)
        return super().tensors_for([node if node in self.scope else p.identity(node) for node in nodes])

    def value_of(self, node: Node) -> Array:
        """Return a node's elements, if they are the same for all that the placeholders stand for."""
        self.observed.append(node)
        try:
            return super().value_of(node)
        except NoValueError as error:
            if error.node in self._placeholders:
                raise TypeError(self.refusal) from None
            raise

    def write(self, target: Tensor, source: Tensor) -> None:
        """Give `target` the value of `source`."""
        super().write(target, source)
        if lists := self.parent.versions_of(target):
            # A gradient outside cannot be taken for a node in here, but it can for a zero that is added to that.
            zero, node = p.input_(shape=source._value.shape, dtype=source._value.dtype), self.read(target)
            zero.value = np.full(zero.shape, -0.0, zero.dtype)
            for versions in lists:
                versions.append(zero)
            self.outside[id(target)] = target, self.scope.append(p.add(node, zero))

    def versions_of(self, weight: Tensor) -> list[list[Node]]:
        """Return the lists of a weight's versions, here and in the recordings around."""
        return super().versions_of(weight) + self.parent.versions_of(weight)

    def traced_float(self, number: TracedFloat, dtype: np.dtype) -> Tensor | None:
        """Return a float argument as the parent does."""
        return self.parent.traced_float(number, dtype)

    def check_attribute(self, name: str) -> None:
        """Refuse: the tensor would stand for all examples or iterations at once."""
        raise TypeError(f"cannot set the attribute {name!r} inside vmap or a structured loop; use a Parameter")

    @property
    def has_writes(self) -> bool:
        """Whether the traced code has written to a tensor from outside."""
        return bool(self.written)

    def hand_on(self, rebuild: Rebuild = unchanged) -> None:
        """Repeat the effects and the writes in the parent."""
        tensors = list(self.written.values())
        written = rebuild(list(map(self.read, tensors)))
        for tensor, (_, is_batch) in zip(tensors, written, strict=True):
            if is_batch:
                name = getattr(tensor, "name", "a tensor from outside")
                raise ValueError(f"vmap: each example writes its own value to {name}; pass it as a mapped argument")
        super().hand_on(rebuild)
        for tensor, value in zip(tensors, self.parent.tensors_for([node for node, _ in written]), strict=True):
            self.parent.write(tensor, value)

    def closed(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> tuple[Graph, list[Node]]:
        """Return the work done here as a graph, unless Python has used a value that depends on its inputs."""
        if not depending_on(inputs, self.nodes_for(self.observed)).isdisjoint(self.observed):
            raise TypeError(self.refusal)
        return super().closed(inputs, outputs)
