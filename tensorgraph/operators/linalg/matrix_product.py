"""The matrix product, and the bias that follows it."""

from __future__ import annotations

import math

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import in_order
from ...compiler.transforms.find_attention import as_attention
from ...errors import operator_error, user_location
from ...frontend.settings import settings
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_tensor, promote
from ...frontend.tensor.recording import state
from ...frontend.tensor.tensor import Tensor
from ..composition import operator
from ..shape.movement import expand_dims, squeeze


def _as_attention(x: Tensor, y: Tensor) -> Tensor | None:
    """Return a traced product as attention, if x is a softmax of another product."""
    recording = state.recording
    if not (recording and recording.is_trace and min(x.ndim, y.ndim) >= 2):
        return None
    if x.shape[-1] != y.shape[-2]:
        return None
    if not (found := as_attention(recording.node_of(x), recording.node_of(y), settings.backend)):
        return None
    for node in in_order([found], lambda node: node.scope is not None or node.primitive is p.input_):
        node.location = user_location()
    return recording.tensors_for([found])[0]


@operator
def matmul(input: Operand, other: Operand) -> Tensor:
    """Multiply matrices as NumPy does: leading axes broadcast, and a vector acts as one row or column."""
    x, y = as_tensor(input), as_tensor(other)
    if state.recording and (attended := _as_attention(x, y)) is not None:
        return attended
    if x.ndim == 2 == y.ndim and x.shape[1] == y.shape[0]:
        return apply(p.matmul, x, y)
    if not x.ndim or not y.ndim or x.shape[-1] != y.shape[-min(y.ndim, 2)]:
        raise operator_error(ValueError, f"cannot multiply shapes {x.shape} and {y.shape}")
    if x.ndim > 2 and y.ndim == 2:  # One tall product, so that the gradient of y needs no sum over batches.
        rows = apply(p.reshape, x, shape=(math.prod(x.shape[:-1]), x.shape[-1]))
        return apply(p.reshape, apply(p.matmul, rows, y), shape=(*x.shape[:-1], y.shape[1]))
    product = apply(p.matmul, expand_dims(x, 0) if x.ndim == 1 else x, expand_dims(y, 1) if y.ndim == 1 else y)
    added = [axis for axis, operand in ((-2, x), (-1, y)) if operand.ndim == 1]
    return squeeze(product, added) if added else product


@operator
def bias_add(input_x: Operand, bias: Operand) -> Tensor:
    """Add a vector along axis 1."""
    return add_to_channels(input_x, bias, 1)


@operator
def add_to_channels(input_x: Operand, bias: Operand, channel_axis: int) -> Tensor:
    """Add a vector along the channel axis."""
    x, offsets = promote(input_x, bias)
    if x.ndim < 2 or offsets.shape != (x.shape[channel_axis],):
        raise operator_error(
            ValueError, f"a bias of shape {offsets.shape} does not fit the channels of shape {x.shape}"
        )
    return x + apply(p.reshape, offsets, shape=offsets.shape + (1,) * (x.ndim - 1 - channel_axis % x.ndim))
