"""Attention: on heads that are already apart, and on tensors of shape (batch, positions, features)."""

from __future__ import annotations

import math

from ...compiler.ir import primitives as p
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_tensor, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating, kind_of
from ..arguments import flag, real
from ..composition import operator
from ..linalg.matrix_product import matmul
from ..math.logic import select
from ..shape.creation import arange, zeros
from ..shape.movement import broadcast_to, concat
from .dropouts import dropout, probability
from .normalization import masked_softmax


def _with_heads(x: Tensor, heads: int) -> Tensor:
    """Repeat each of a tensor's heads, so that there are so many."""
    if x.ndim < 3 or not x.shape[-3] or heads % x.shape[-3]:
        raise operator_error(ValueError, f"{heads} heads of queries cannot share keys or values of shape {x.shape}")
    repeated = broadcast_to(x[..., None, :, :], (*x.shape[:-2], heads // x.shape[-3], *x.shape[-2:]))
    return repeated.reshape(*x.shape[:-3], heads, *x.shape[-2:])


@operator
def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return softmax(query @ key.T * scale + mask) @ value, over the last two axes.

    The scale defaults to width ** -0.5. A bool mask shows where it is true, and a floating one is added. With
    `is_causal`, query i sees keys 0 to i. A query that sees no key gets zeros. With `enable_gqa`, groups of heads along
    the third axis from the end share their keys and values.
    """
    q, k, v = map(as_tensor, (query, key, value))
    if not (is_floating(dtype := dtype_of(q)) and dtype == dtype_of(k) == dtype_of(v)):
        raise operator_error(TypeError, f"needs one floating dtype, not {dtype}, {dtype_of(k)} and {dtype_of(v)}")
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise operator_error(
            ValueError, f"a query, key and value of shapes {q.shape}, {k.shape} and {v.shape} do not fit"
        )
    q, k, v = map(widened, (q, k, v))
    if flag(enable_gqa, "enable_gqa") and q.ndim > 2:
        k, v = (_with_heads(x, q.shape[-3]) for x in (k, v))
    factor = max(q.shape[-1], 1) ** -0.5 if scale is None else real(scale, "scale")
    scores = matmul(q * factor, k.swapaxes(-1, -2))
    if attn_mask is not None:
        mask = as_tensor(attn_mask)
        if kind_of(dtype_of(mask)) not in "bf":
            raise operator_error(TypeError, f"attn_mask must be bool or floating, not {dtype_of(mask)}")
        mask = broadcast_to(mask, scores.shape)
        is_bool = kind_of(dtype_of(mask)) == "b"
        scores = select(mask, scores, -math.inf) if is_bool else scores + convert(mask, dtype_of(scores))
    if flag(is_causal, "is_causal"):
        scores = select(arange(k.shape[-2]) <= arange(q.shape[-2])[:, None], scores, -math.inf)
    return convert(matmul(dropout(masked_softmax(scores), probability(dropout_p, "dropout_p")), v), dtype)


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
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: int,
    masks: list[Tensor],
    drop_rate: float,
    needs_shares: bool,
    in_blocks: bool,
) -> tuple[Tensor, Tensor | None]:
    """Return the mixed values, and if it `needs_shares`, those, of shape (batch, heads, queries, keys).

    A bool mask hides where it is true, and a floating one is added. Keys past its end are never hidden.
    A query from which all keys are hidden gets zeros. Working `in_blocks` pays if the shares go unused.
    """
    width = query.shape[2] // heads
    q, k, v = (widened(x).reshape(*x.shape[:2], heads, width).swapaxes(1, 2) for x in (query, key, value))
    scores = matmul(q * width**-0.5, k.swapaxes(2, 3))
    for mask in masks:
        if missing := key.shape[1] - mask.shape[-1]:
            mask = concat([mask, zeros((*mask.shape[:-1], missing), dtype_of(mask))], -1)
        if kind_of(dtype_of(mask)) == "b":
            scores = select(mask, float("-inf"), scores)
        else:
            scores = scores + convert(mask, dtype_of(scores))
    shares = dropout(masked_softmax(scores), drop_rate)
    mixed = matmul(shares, v) if in_blocks else apply(p.matmul, shares, v)
    dtype = dtype_of(value)
    return convert(mixed, dtype).swapaxes(1, 2).reshape(query.shape), convert(shares, dtype) if needs_shares else None
