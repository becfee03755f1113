"""Attention."""

from typing import Any

from ... import ops
from ...common.initializer import initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.recording import state
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, positive
from ...operators.nn.attention import attend, masks_for, with_position
from ...operators.nn.dropouts import probability
from ..cell import Cell
from .basic import Dense

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Cell):
    """Scaled dot-product attention in several heads, between projections of the inputs and of the result."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.embed_dim, self.num_heads = positive(embed_dim, "embed_dim"), positive(num_heads, "num_heads")
        if embed_dim % num_heads:
            raise ValueError(f"MultiheadAttention: embed_dim {embed_dim} must be a multiple of num_heads {num_heads}")
        self.head_dim = embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else positive(kdim, "kdim")
        self.vdim = embed_dim if vdim is None else positive(vdim, "vdim")
        self.dropout, self.batch_first = probability(dropout, "dropout"), flag(batch_first, "batch_first")
        self.add_zero_attn, self.dtype = flag(add_zero_attn, "add_zero_attn"), float32 if dtype is None else dtype

        def optional(is_wanted: bool, start: str, *shape: int) -> Any:
            return Parameter(initializer(start, shape, self.dtype)) if is_wanted else None

        is_packed = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = optional(is_packed, "xavier_uniform", 3 * embed_dim, embed_dim)
        self.q_proj_weight = optional(not is_packed, "xavier_uniform", embed_dim, embed_dim)
        self.k_proj_weight = optional(not is_packed, "xavier_uniform", embed_dim, self.kdim)
        self.v_proj_weight = optional(not is_packed, "xavier_uniform", embed_dim, self.vdim)
        self.in_proj_bias = optional(has_bias, "zeros", 3 * embed_dim)
        self.out_proj = Dense(embed_dim, embed_dim, has_bias=has_bias, dtype=self.dtype)
        self.bias_k = optional(flag(add_bias_kv, "add_bias_kv"), "xavier_normal", 1, 1, embed_dim)
        self.bias_v = optional(add_bias_kv, "xavier_normal", 1, 1, embed_dim)

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:
        """Return a tuple of the output and, if needed, the weights. A mask hides where it is true, or is added."""
        packed, bias, is_batched = self.in_proj_weight, self.in_proj_bias, query.ndim == 3
        is_transposed = is_batched and not self.batch_first
        _check_shapes((query, key, value), (self.embed_dim, self.kdim, self.vdim), int(is_transposed))
        if packed is not None and query is key is value:
            projected = _thirds(ops.dense(query, packed, bias), -1)
        else:
            separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
            weights = separate if packed is None else _thirds(packed, 0)
            projected = tuple(map(ops.dense, (query, key, value), weights, _thirds(bias, 0)))
        q, k, v = (x.swapaxes(0, 1) if is_transposed else x if is_batched else x[None] for x in projected)
        if key_padding_mask is not None and not is_batched:
            key_padding_mask = key_padding_mask[None]
        masks = masks_for((q.shape[0], self.num_heads, q.shape[1], k.shape[1]), attn_mask, key_padding_mask)
        if self.bias_k is not None:
            k, v = with_position(k, self.bias_k), with_position(v, self.bias_v)
        if self.add_zero_attn:
            k, v = with_position(k, None), with_position(v, None)
        # A compiled function drops the shares if its caller does. Eager mode cannot know that.
        in_blocks = not need_weights or bool(state.recording and state.recording.is_trace)
        rate = self.dropout if self.training else 0.0
        mixed, shares = attend(q, k, v, self.num_heads, masks, rate, bool(need_weights), in_blocks)
        output = self.out_proj(mixed.swapaxes(0, 1) if is_transposed else mixed if is_batched else mixed[0])
        if shares is None:
            return (output,)
        shares = shares.mean(1) if average_attn_weights else shares
        return output, shares if is_batched else shares[0]


def _thirds(x: Tensor | None, axis: int) -> tuple[Any, ...]:
    return (None,) * 3 if x is None else tuple(ops.chunk(x, 3, axis))


def _check_shapes(inputs: tuple[Tensor, Tensor, Tensor], widths: tuple[int, int, int], batch_axis: int) -> None:
    query, key, value = shapes = tuple(x.shape for x in inputs)
    if len(query) not in (2, 3) or len(key) != len(query):
        problem = "must all have 2 axes, or all 3"
    elif query[-1:] + key[-1:] + value[-1:] != widths:
        problem = f"must have {widths} features"
    elif key[:-1] != value[:-1] or (len(query) == 3 and query[batch_axis] != key[batch_axis]):
        problem = "must have one batch size, and a value for each key"
    else:
        return
    raise ValueError(f"MultiheadAttention: query, key and value {problem}, but their shapes are {shapes}")
