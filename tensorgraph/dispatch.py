"""The one point through which every operator passes: it runs a primitive, or records it (internal)."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from . import eager
from .ir.interpreter import evaluate
from .ir.node import Node, Primitive

if TYPE_CHECKING:
    from ._tensor import Tensor
    from .recording import Recording

Value: TypeAlias = np.ndarray | Node


class Holder:
    """The state of a Tensor, for the layers below that class.

    `_value` is an array in C order, or a node while a recording follows the tensor. Nothing here
    writes into an array that a tensor holds: a write replaces the array.
    """

    __slots__ = ("__weakref__", "_value")
    _value: Value
    _tensor_class: ClassVar[type[Tensor]]


class _State(threading.local):
    recording: Recording | None = None


state = _State()

# Plans trust a Parameter to keep its shape. Changing one replaces this token, which every plan checks.
parameter_shapes = {"token": object()}


def wrap(value: Value) -> Tensor:
    """Return a new tensor that holds a value."""
    tensor = object.__new__(Holder._tensor_class)
    tensor._value = value
    return tensor


def dtype_of(tensor: Holder) -> np.dtype:
    """Return a tensor's NumPy dtype."""
    return tensor._value.dtype


def array_of(tensor: Holder) -> np.ndarray:
    """Return a tensor's elements, or raise if graph mode has not got them."""
    recording = state.recording
    value = recording.read(tensor) if recording else tensor._value
    if not isinstance(value, Node):
        return value
    try:
        return evaluate([value], eager.run)[0]
    except LookupError:
        raise unknown_value_error(value, is_tracing=bool(recording and recording.is_trace)) from None


def unknown_value_error(node: Node, is_tracing: bool) -> Exception:
    """Return the error for a traced tensor whose elements are asked for."""
    if is_tracing:
        return TypeError(
            f"Python needs the value of a tensor of shape {node.shape}, which graph mode has not computed yet; "
            "choose between tensors with ops.select, or use PYNATIVE_MODE"
        )
    made = f", made at {node.location}," if node.location else ""
    return RuntimeError(
        f"a tensor of shape {node.shape}{made} escaped from a traced function and has no value; "
        "return it, or assign it to an attribute of a Cell"
    )


def apply(primitive: Primitive, *operands: Holder, **params: Any) -> Tensor:
    """Apply a primitive to tensors."""
    if recording := state.recording:
        return recording.apply(primitive, operands, params)
    arrays: Sequence[Any] = [operand._value for operand in operands]
    if Node in map(type, arrays):
        arrays = [array_of(operand) for operand in operands]
    return wrap(eager.run(primitive, arrays, params))


def initialize(tensor: Holder, value: Value) -> None:
    """Give a tensor that the program is making its first value."""
    tensor._value = value
    if recording := state.recording:
        recording.adopt(tensor)


def write(target: Holder, source: Holder) -> None:
    """Give `target` the value of `source`, which has its shape and dtype."""
    if recording := state.recording:
        recording.write(target, source)
    else:
        target._value = array_of(source)
