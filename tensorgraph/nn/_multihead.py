"""Multi-head attention as a function, and its steps, from which libraries build attention layers (internal)."""

from typing import Any

from .. import ops
from ..frontend.tensor.tensor import Tensor
from ..operators.nn.attention import attend, masks_for, with_position
from .layer.attention import _thirds


def _check_qkv_shape(query_ndim: int, key_ndim: int, value_ndim: int) -> bool:
    """Tell whether the inputs are batches."""
    if query_ndim not in (2, 3) or not query_ndim == key_ndim == value_ndim:
        counts = f"{query_ndim}, {key_ndim} and {value_ndim}"
        raise ValueError(f"query, key and value must all have 2 axes, or all 3, not {counts}")
    return query_ndim == 3


def _check_kpm_shape(query_ndim: int, mask_ndim: int) -> None:
    if mask_ndim != query_ndim - 1:
        raise ValueError(f"key_padding_mask must have {query_ndim - 1} axes, not {mask_ndim}")


def _check_attn_mask_shape(
    query_ndim: int, query_shape: Any, key_shape: Any, mask_ndim: int, mask_shape: Any, num_heads: int
) -> None:
    pairs = query_shape[0], key_shape[0]
    by_head = (num_heads * (query_shape[1] if query_ndim == 3 else 1), *pairs)
    if tuple(mask_shape) != (pairs if mask_ndim == 2 else by_head):
        raise ValueError(f"attn_mask must have shape {pairs} or {by_head}, not {mask_shape}")


def _inner_dropout(x: Tensor, p: float, training: bool) -> Tensor:
    return ops.dropout(x, p, training)


def _inner_pad(x: Tensor, padding: Any, value: Any = None) -> Tensor:
    return ops.pad(x, padding, value=value)


def _in_projection(
    q: Tensor, k: Tensor, v: Tensor, w_q: Any, w_k: Any, w_v: Any, b_q: Any = None, b_k: Any = None, b_v: Any = None
) -> tuple[Tensor, ...]:
    return ops.dense(q, w_q, b_q), ops.dense(k, w_k, b_k), ops.dense(v, w_v, b_v)


def _in_projection_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: Tensor | None, k_is_v: bool, q_is_k: bool
) -> tuple[Tensor, ...]:
    if k_is_v and q_is_k:
        return _thirds(ops.dense(q, w, b), -1)
    return _in_projection(q, k, k if k_is_v else v, *_thirds(w, 0), *_thirds(b, 0))


def _heads_joined(x: Tensor, heads: int) -> Tensor:
    """Turn (batch * heads, positions, width) into (batch, positions, heads * width)."""
    return x.reshape(-1, heads, *x.shape[1:]).swapaxes(1, 2).flatten(start_dim=2)


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Any,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    k_is_v: bool = False,
    q_is_k: bool = False,
    dtype: Any = None,
) -> tuple[Tensor, Tensor]:
    """Return the output and the weights of `nn.MultiheadAttention`, for inputs of (positions, [batch,] features).

    In MindSpore `dtype` is that of the scale. Here the scale is never rounded to a narrow float.
    """
    is_batched = _check_qkv_shape(query.ndim, key.ndim, value.ndim)
    if query.shape[-1] != embed_dim_to_check or embed_dim_to_check % num_heads:
        raise ValueError(f"a query of shape {query.shape} has no {embed_dim_to_check} features in {num_heads} heads")
    if (bias_k is None) != (bias_v is None) or (bias_k is not None and (static_k is not None or static_v is not None)):
        raise ValueError("bias_k and bias_v go together, and not with static_k or static_v")
    if use_separate_proj_weight:
        weights = q_proj_weight, k_proj_weight, v_proj_weight
        projected = _in_projection(query, key, value, *weights, *_thirds(in_proj_bias, 0))
    else:
        projected = _in_projection_packed(query, key, value, in_proj_weight, in_proj_bias, k_is_v, q_is_k)
    q, k, v = (x.swapaxes(0, 1) if is_batched else x[None] for x in projected)
    k = k if static_k is None else _heads_joined(static_k, num_heads)
    v = v if static_v is None else _heads_joined(static_v, num_heads)
    if key_padding_mask is not None and not is_batched:
        key_padding_mask = key_padding_mask[None]
    masks = masks_for((q.shape[0], num_heads, q.shape[1], k.shape[1]), attn_mask, key_padding_mask)
    if is_causal:
        masks.append(ops.arange(k.shape[1]) > ops.arange(q.shape[1])[:, None])
    if bias_k is not None:
        k, v = with_position(k, bias_k), with_position(v, bias_v)
    if add_zero_attn:
        k, v = with_position(k, None), with_position(v, None)
    mixed, shares = attend(q, k, v, num_heads, masks, dropout_p if training else 0.0, True, False)
    assert shares is not None
    output = ops.dense(mixed.swapaxes(0, 1) if is_batched else mixed[0], out_proj_weight, out_proj_bias)
    shares = shares.mean(1) if average_attn_weights else shares
    return output, shares if is_batched else shares[0]
