"""The one point through which every operator passes: it runs a primitive, or records it (internal)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.interpreter import WITHOUT_WARNINGS
from ...compiler.ir.node import Node, Primitive
from ...compiler.ir.reference import take_slice
from ...compiler.ir.results import results_of
from ...compiler.ir.strong_zeros import TWINS
from ...errors import user_location, warn_once
from ...kernels.backend import copy_of, on_host
from ..settings import settings
from . import evaluation
from .recording import array_of, settle, state
from .storage import is_unique, storage_of, store
from .tensor import Tensor, Value, refuse_compressed, wrap

_ndarray, _new = np.ndarray, object.__new__  # Looking these up is a tenth of a small operator's time.


def apply(primitive: Primitive, *operands: Tensor, **params: Any) -> Tensor:
    """Apply a primitive to tensors."""
    if recording := state.recording:
        return recording.apply(
            TWINS.get(primitive, primitive) if state.has_strong_zeros else primitive, operands, params
        )
    backend, arrays = settings.backend, []
    key: tuple[Any, ...] = (backend, primitive, *params.items()) if params else (backend, primitive)
    for operand in operands:
        if type(value := operand._value) is not _ndarray or not backend.is_host:
            value = settle(operand)
        arrays.append(value)
        key += value.shape, value.dtype
    runner, result = evaluation.runners.get(key), _new(Tensor)
    result._value = (
        WITHOUT_WARNINGS.copy().run(runner, *arrays) if runner else evaluation.run(primitive, arrays, params)
    )
    return result


def call(primitive: Primitive, operands: Sequence[Tensor], is_effect: bool = False, **params: Any) -> list[Tensor]:
    """Apply a primitive with several results. One with none is an effect, which runs on every call, in order."""
    recording, is_only_effect = state.recording, params.get("types") == ()
    if recording is None or (is_only_effect and not recording.is_trace):
        return list(map(wrap, evaluation.run(primitive, list(map(array_of, operands)), params)))
    node = recording.scope.append(primitive(*map(recording.node_of, operands), **params))
    node.location = user_location()
    if is_effect or is_only_effect:
        recording.effect(node)
    return recording.tensors_for(results_of(node))


def initialize(tensor: Tensor, value: Value) -> None:
    """Give a tensor that the program is making its first value."""
    tensor._value, tensor._source = value, None
    if recording := state.recording:
        recording.adopt(tensor)


def write(target: Tensor, source: Tensor) -> None:
    """Give `target` the value of `source`, which has its shape and dtype."""
    refuse_compressed(target, "write to", "only set_data and loading replace it, outside compiled code and gradients")
    _warn_if_copy(target)
    if type(target)._is_view:
        target._write_through(source)  # type: ignore[attr-defined]
    elif recording := state.recording:
        recording.write(target, source)
    else:
        store(target, array_of(source))


def _warn_if_copy(target: Tensor) -> None:
    reference = getattr(target, "_source", None)
    if reference and (source := reference()) is not None and not storage_of(source).has_warned:
        storage_of(source).has_warned = True
        remedy = "index by an int, not by a tensor" if settings.has_views else "call set_context(views=True)"
        message = (
            "this writes to a copy, and the tensor that the slice, view or transpose came from stays as it is. "
            f"To write to that, use one index, as in x[i, j] = v, or {remedy}. To mean a copy, call .copy() on it."
        )
        warn_once(message, user_location())


def array_to_overwrite(target: Tensor) -> np.ndarray | None:
    """Return a tensor's array for a write to some of its elements, if nobody could tell that from a new array."""
    backend = settings.backend
    if state.recording or not backend.is_host or backend.probe or type(target)._is_view:
        return None
    if type(target._value) is not _ndarray or not is_unique(target) or not target._value.flags.writeable:
        return None
    _warn_if_copy(target)
    storage_of(target).version += 1
    return target._value


def write_slice(target: Tensor, box: Tensor, ranges: tuple[range, ...]) -> None:
    """Give a slice of `target` the value of `box`, in place if that can be."""
    if (array := array_to_overwrite(target)) is not None:
        take_slice(array, ranges)[...] = on_host(array_of(box))
    else:
        write(target, apply(p.update_slice, target, box, ranges=ranges))


def write_copy(target: Tensor, source: Tensor) -> None:
    """Like `write`, but the target gets memory of its own, since the user may write to the array behind the source."""
    write(target, source if isinstance(source._value, Node) else wrap(copy_of(source._value)))
