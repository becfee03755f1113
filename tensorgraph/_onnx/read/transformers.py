"""ONNX's Attention and RotaryEmbedding."""

import math
from typing import Any

from ...frontend.tensor.promotion import BOOL, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.index.gathering import gather
from ...operators.linalg.matrix_product import matmul
from ...operators.math.logic import select
from ...operators.nn.normalization import masked_softmax
from ...operators.shape.arranging import repeat_each
from ...operators.shape.creation import counting
from ...operators.shape.movement import concat, stack
from ...operators.shape.paddings import pad_axes
from .values import reads


def _heads_apart(x: Tensor, heads: int) -> Tensor:
    """Return (batch, heads, positions, width), also for (batch, positions, features)."""
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _heads_together(x: Tensor, rank: int) -> Tensor:
    return x if rank == 4 else x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


@reads("Attention")
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: Any = None,  # It is always float32 at least.
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> list[Tensor]:
    q, k, v = _heads_apart(query, q_num_heads), _heads_apart(key, kv_num_heads), _heads_apart(value, kv_num_heads)
    offset: Any = 0
    if past_key is not None and past_value is not None:
        offset, k, v = past_key.shape[2], concat([past_key, k], 2), concat([past_value, v], 2)
    keys, values = (
        widened(x if x.shape[1] == q.shape[1] else repeat_each(x, q.shape[1] // x.shape[1], 1)) for x in (k, v)
    )
    raw = matmul(widened(q) * (q.shape[-1] ** -0.5 if scale is None else scale), keys.swapaxes(2, 3))
    scores = capped = softcap * (raw / softcap).tanh() if softcap > 0 else raw
    if mask is not None:
        is_bool = dtype_of(mask) == BOOL
        if missing := k.shape[2] - mask.shape[-1]:
            mask = pad_axes(mask, [*[(0, 0)] * (mask.ndim - 1), (0, missing)], value=False if is_bool else -math.inf)
        scores = select(mask, scores, -math.inf) if is_bool else scores + convert(mask, dtype_of(scores))
    places, shown = counting(k.shape[2]), []
    if lengths is not None:
        offset = lengths.reshape(-1, 1, 1, 1) - q.shape[2]
        shown.append(places < lengths.reshape(-1, 1, 1, 1))
    ahead = places - (counting(q.shape[2], 1) + offset)
    shown += [ahead <= limit for limit in (0 if is_causal else -1, right_window_size) if limit >= 0]
    shown += [ahead >= -left_window_size] if left_window_size >= 0 else []
    for condition in shown:
        scores = select(condition, scores, -math.inf)
    shares = masked_softmax(scores)
    result = _heads_together(convert(matmul(shares, values), dtype_of(q)), query.ndim)
    return [result, k, v, convert((raw, capped, scores, shares)[qk_matmul_output_mode], dtype_of(q))]


@reads("RotaryEmbedding")
def _rotary_embedding(
    given: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None = None,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    x = _heads_apart(given, num_heads)
    half = (rotary_embedding_dim or x.shape[-1]) // 2
    cos, sin = (
        (table if positions is None else gather(table, positions, 0))[:, None, :, :half] for table in (cos, sin)
    )
    turned, rest = x[..., : 2 * half], x[..., 2 * half :]
    first, second = (turned[..., ::2], turned[..., 1::2]) if interleaved else (turned[..., :half], turned[..., half:])
    parts = [first * cos - second * sin, first * sin + second * cos]
    return _heads_together(
        concat([stack(parts, -1 if interleaved else -2).reshape(turned.shape), rest], -1), given.ndim
    )
