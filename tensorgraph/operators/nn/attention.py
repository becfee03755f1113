"""Attention with several heads, on tensors of shape (batch, positions, features)."""

from __future__ import annotations

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import kind_of
from ..composition import operator
from ..linalg.matrix_product import matmul
from ..math.logic import select
from ..shape.creation import zeros
from ..shape.movement import broadcast_to, concat
from .dropouts import dropout
from .normalization import masked_softmax


def with_position(x: Tensor, extra: Tensor | None) -> Tensor:
    """Append one position to each sequence: `extra`, or else zeros."""
    shape, dtype = (x.shape[0], 1, x.shape[2]), dtype_of(x)
    return concat([x, zeros(shape, dtype) if extra is None else broadcast_to(convert(extra, dtype), shape)], 1)


def _checked_mask(value: Operand, name: str, *shapes: tuple[int, ...]) -> Tensor:
    mask = as_tensor(value)
    if kind_of(dtype_of(mask)) not in "bf":
        raise operator_error(ValueError, f"{name} must be bool or floating, not {dtype_of(mask)}")
    if mask.shape not in [shape for shape in shapes if len(shape) == mask.ndim]:
        raise operator_error(ValueError, f"{name} must have shape {' or '.join(map(str, shapes))}, not {mask.shape}")
    return mask


def masks_for(shape: tuple[int, int, int, int], of_pairs: Operand | None, of_keys: Operand | None) -> list[Tensor]:
    """Return the masks that are given, so that they broadcast to (batch, heads, queries, keys)."""
    (batch, heads, queries, keys), masks = shape, []
    if of_pairs is not None:
        mask = _checked_mask(of_pairs, "attn_mask", (queries, keys), (batch * heads, queries, keys))
        masks.append(mask if mask.ndim == 2 else mask.reshape(shape))
    if of_keys is not None:
        masks.append(_checked_mask(of_keys, "key_padding_mask", (batch, keys))[:, None, None])
    return masks


@operator
def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, masks: list[Tensor], drop_rate: float
) -> tuple[Tensor, Tensor]:
    """Return the mixed values, and the shares of shape (batch, heads, queries, keys).

    A bool mask hides where it is true, and a floating one is added. Keys past its end are never hidden.
    A query from which all keys are hidden gets zeros.
    """
    width = query.shape[2] // heads
    q, k, v = (x.reshape(*x.shape[:2], heads, width).swapaxes(1, 2) for x in (query, key, value))
    scores = widened(matmul(q * width**-0.5, k.swapaxes(2, 3)))
    for mask in masks:
        if missing := key.shape[1] - mask.shape[-1]:
            mask = concat([mask, zeros((*mask.shape[:-1], missing), dtype_of(mask))], -1)
        if kind_of(dtype_of(mask)) == "b":
            scores = select(mask, float("-inf"), scores)
        else:
            scores = scores + convert(mask, dtype_of(scores))
    shares = convert(dropout(masked_softmax(scores), drop_rate), dtype_of(v))
    return matmul(shares, v).swapaxes(1, 2).reshape(query.shape), shares
