"""The one point through which every operator passes: it runs a primitive, or records it (internal)."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from . import eager
from .errors import user_location
from .ir.calls import results_of
from .ir.interpreter import QUIET, NoValueError
from .ir.node import Node, Primitive
from .kernels.backend import Array
from .settings import settings

if TYPE_CHECKING:
    from ._tensor import Tensor
    from .recording import Recording

Value: TypeAlias = Array | Node
_ndarray, _new = np.ndarray, object.__new__  # Looking these up is a tenth of a small operator's time.


class Holder:
    """The state of a Tensor, for the layers below that class.

    `_value` is an array in C order, or a node while a recording follows the tensor. Nothing here
    writes into an array that a tensor holds: a write replaces the array.
    """

    __slots__ = ("__weakref__", "_value")
    _value: Value
    _is_shared = False  # Whether another library may write to the array, which then must stay where it is.
    _passes_gradient = True  # Whether a gradient passes through a write to the tensor.
    _tensor_class: ClassVar[type[Tensor]]


class _State(threading.local):
    recording: Recording | None = None
    is_rehearsing = False  # Whether what runs now will run again, and so should print nothing.


state = _State()

# Plans trust a Parameter to keep its shape. Changing one replaces this token, which every plan checks.
parameter_shapes = {"token": object()}


def wrap(value: Value) -> Tensor:
    """Return a new tensor that holds a value."""
    tensor = _new(Holder._tensor_class)
    tensor._value = value
    return tensor


def dtype_of(tensor: Holder) -> np.dtype:
    """Return a tensor's NumPy dtype."""
    return tensor._value.dtype


def array_of(tensor: Holder) -> Array:
    """Return a tensor's elements wherever they are. In graph mode, the plan then holds only for these elements."""
    recording = state.recording
    value = recording.read(tensor) if recording else tensor._value
    if not isinstance(value, Node):
        return value
    try:
        return recording.value_of(value) if recording else eager.evaluate([value])[0]
    except NoValueError as error:
        raise unknown_value_error(value, error.node) from None


def settle(tensor: Holder) -> Array:
    """Return a tensor's elements on the current device, where they then stay."""
    value = tensor._value
    if isinstance(value, Node):
        return settings.backend.place(array_of(tensor))
    placed = settings.backend.place(value)
    if placed is not value and not tensor._is_shared:
        tensor._value = placed
    return placed


def unknown_value_error(node: Node, unknown: Node) -> Exception:
    """Return the error for a tensor whose elements are asked for, though they come from an input without any."""
    if min(unknown.shape, default=0) < 0:
        return RuntimeError(f"a tensor of shape {unknown.shape} only describes an input, and has no value")
    made = f", made at {node.location}," if node.location else ""
    return RuntimeError(
        f"a tensor of shape {node.shape}{made} escaped from a traced function and has no value; "
        "return it, or assign it to an attribute of a Cell"
    )


def apply(primitive: Primitive, *operands: Holder, **params: Any) -> Tensor:
    """Apply a primitive to tensors."""
    if recording := state.recording:
        return recording.apply(primitive, operands, params)
    backend, arrays = settings.backend, []
    key: tuple[Any, ...] = (backend, primitive, *params.items()) if params else (backend, primitive)
    for operand in operands:
        if type(value := operand._value) is not _ndarray or not backend.is_host:
            value = settle(operand)
        arrays.append(value)
        key += value.shape, value.dtype
    runner, result = eager.runners.get(key), _new(Holder._tensor_class)
    result._value = QUIET.copy().run(runner, *arrays) if runner else eager.run(primitive, arrays, params)
    return result


def call(primitive: Primitive, operands: Sequence[Holder], is_effect: bool = False, **params: Any) -> list[Tensor]:
    """Apply a primitive of the kind CALL. One without results is an effect, which runs on every call, in order."""
    recording = state.recording
    if recording is None or not (recording.is_trace or params["types"]):
        return list(map(wrap, eager.run(primitive, list(map(array_of, operands)), params)))
    node = primitive(*map(recording.node_of, operands), **params)
    node.location = user_location()
    if is_effect or not params["types"]:
        recording.effect(node)
    return recording.tensors_for(results_of(node))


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
