"""Attention with several heads, on tensors of shape (batch, positions, features)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..dispatch import dtype_of
from ..errors import operator_error
from .creation import zeros
from .linear import matmul
from .logic import select
from .movement import broadcast_to, concat
from .noise import dropout
from .normalization import softmax
from .promotion import Operand, as_tensor, convert, widened

if TYPE_CHECKING:
    from .._tensor import Tensor


def with_position(x: Tensor, extra: Tensor | None) -> Tensor:
    """Append one position to each sequence: `extra`, or else zeros."""
    shape, dtype = (len(x), 1, x.shape[2]), dtype_of(x)
    return concat([x, zeros(shape, dtype) if extra is None else broadcast_to(convert(extra, dtype), shape)], 1)


def _checked_mask(value: Operand, name: str, *shapes: tuple[int, ...]) -> Tensor:
    mask = as_tensor(value)
    if dtype_of(mask).kind not in "bf":
        raise operator_error(ValueError, f"{name} must be bool or floating, not {dtype_of(mask)}")
    if mask.shape not in shapes:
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


def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, masks: list[Tensor], drop_rate: float
) -> tuple[Tensor, Tensor]:
    """Return the mixed values, and the shares of shape (batch, heads, queries, keys).

    A bool mask hides where it is true, and a floating one is added. Keys past its end are never hidden.
    """
    width = query.shape[2] // heads
    q, k, v = (x.reshape(*x.shape[:2], heads, width).swapaxes(1, 2) for x in (query, key, value))
    scores = widened(matmul(q * width**-0.5, k.swapaxes(2, 3)))
    for mask in masks:
        if missing := key.shape[1] - mask.shape[-1]:
            mask = concat([mask, zeros((*mask.shape[:-1], missing), dtype_of(mask))], -1)
        if dtype_of(mask).kind == "b":
            scores = select(mask, float("-inf"), scores)
        else:
            scores = scores + convert(mask, dtype_of(scores))
    shares = convert(dropout(softmax(scores, -1), drop_rate), dtype_of(v))
    return matmul(shares, v).swapaxes(1, 2).reshape(query.shape), shares
