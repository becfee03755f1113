"""Attention with the arguments of Ascend's fused operator, which some libraries call on every device (internal)."""

from __future__ import annotations

from typing import Any

from ..errors import operator_error
from ..frontend.tensor.promotion import Operand, as_tensor
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import integer, one_of, positive, within
from ..operators.nn.attention import scaled_dot_product_attention
from ..operators.shape.creation import arange
from ._built_in import BuiltIn

ALL_TOKENS = 2**31 - 1

# The order of axes that turns each layout into (batch, heads, positions, width), once the heads are apart.
_ORDERS = {"BNSD": (0, 1, 2, 3), "BSND": (0, 2, 1, 3), "BSH": (0, 2, 1, 3), "SBH": (1, 2, 0, 3), "TND": (0, 2, 1, 3)}


def _by_head(x: Tensor, layout: str, width: int) -> Tensor:
    if x.ndim != len(layout):
        raise operator_error(ValueError, f"shape {x.shape} does not have the layout {layout}")
    apart = x[None] if layout == "TND" else x.reshape(*x.shape[:2], -1, width) if "H" in layout else x
    return apart.permute(_ORDERS[layout])


def _sequences(ends: Any, count: int) -> tuple[Tensor, Tensor]:
    """Return the number of the sequence to which each token belongs, and where each sequence ends."""
    if ends is None:
        raise operator_error(ValueError, "the layout TND needs actual_seq_qlen and actual_seq_kvlen")
    ends = Tensor(ends, "int64")
    return (arange(count)[:, None] >= ends).sum(1), ends


def flash_attention_score(
    query: Operand,
    key: Operand,
    value: Operand,
    head_num: int,
    real_shift: None = None,
    drop_mask: None = None,
    padding_mask: None = None,
    attn_mask: Operand | None = None,
    prefix: None = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = ALL_TOKENS,
    next_tokens: int = ALL_TOKENS,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """Return softmax(query @ key.T * scalar_value) @ value in each head. The mask hides where it is not 0.

    The layout names the axes: Batch, Sequence, Number of heads, their width D, or H for N * D. "TND" holds sequences
    end to end, and `actual_seq_qlen` and `actual_seq_kvlen` list where those end. In `sparse_mode` 0, a mask also hides
    what lies beyond `pre_tokens` and `next_tokens`. In modes 2 and 3 it stands for a causal mask, which aligns the
    first query and key, or the last.
    """
    unsupported = {"real_shift": real_shift, "drop_mask": drop_mask, "padding_mask": padding_mask, "prefix": prefix}
    for name, given in unsupported.items():
        if given is not None:
            raise operator_error(NotImplementedError, f"{name} is not supported")
    layout, mode = one_of(input_layout, "input_layout", *_ORDERS), integer(sparse_mode, "sparse_mode")
    if mode not in range(4):
        raise operator_error(NotImplementedError, f"sparse_mode {mode} is not supported; use 0, 1, 2 or 3")
    given_query = as_tensor(query)
    width = given_query.shape[-1] // positive(head_num, "head_num")
    q, k, v = (_by_head(as_tensor(x), layout, width) for x in (query, key, value))
    if q.shape[1] != head_num:
        raise operator_error(ValueError, f"a query of shape {given_query.shape} in {layout} has no {head_num} heads")
    rows, columns, shown = arange(q.shape[2])[:, None], arange(k.shape[2]), []
    if layout == "TND":
        if attn_mask is not None and mode < 2:
            raise operator_error(ValueError, "in the layout TND, attn_mask needs sparse_mode 2 or 3")
        of_row, row_ends = _sequences(actual_seq_qlen, q.shape[2])
        of_column, column_ends = _sequences(actual_seq_kvlen, k.shape[2])
        shown.append(of_row[:, None] == of_column)
        gaps = column_ends - row_ends  # Between the last key and the last query of each sequence.
        shift = gaps[of_row, None] if mode == 3 else gaps[of_row - 1, None] * (of_row[:, None] > 0)
    elif actual_seq_qlen is not None or actual_seq_kvlen is not None:
        raise operator_error(ValueError, "actual_seq_qlen and actual_seq_kvlen go with the layout TND")
    else:
        shift = as_tensor(k.shape[2] - q.shape[2] if mode == 3 else 0)
    if mode >= 2:
        if attn_mask is None:
            raise operator_error(ValueError, f"sparse_mode {mode} needs an attn_mask")
        shown.append(columns <= rows + shift)
    elif attn_mask is not None:
        shown.append(~as_tensor(attn_mask).bool())
        if mode == 0 and min(pre_tokens, next_tokens) < ALL_TOKENS:
            shown.append((rows - pre_tokens <= columns) & (columns <= rows + next_tokens))
    mask = shown[0] & shown[1] if len(shown) == 2 else shown[0] if shown else None
    rate = 1 - within(keep_prob, "keep_prob", 0, 1, "(]")
    mixed = scaled_dot_product_attention(q, k, v, mask, rate, scale=scalar_value, enable_gqa=k.shape[1] != head_num)
    restored = mixed.permute([_ORDERS[layout].index(axis) for axis in range(4)])
    return restored[0] if layout == "TND" else restored.flatten(2) if "H" in layout else restored


class FlashAttentionScore(BuiltIn):
    """`flash_attention_score` as a class."""

    def __init__(
        self,
        head_num: int,
        keep_prob: float = 1.0,
        scale_value: float = 1.0,
        pre_tokens: int = ALL_TOKENS,
        next_tokens: int = ALL_TOKENS,
        inner_precise: int = 0,
        input_layout: str = "BSH",
        sparse_mode: int = 0,
    ) -> None:
        self.head_num, self.keep_prob, self.scale_value = head_num, keep_prob, scale_value
        self.pre_tokens, self.next_tokens, self.inner_precise = pre_tokens, next_tokens, inner_precise
        self.input_layout, self.sparse_mode = input_layout, sparse_mode

    def __call__(self, query: Operand, key: Operand, value: Operand, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return three times None, where Ascend has what its gradient needs, and then the result."""
        names = "keep_prob", "pre_tokens", "next_tokens", "input_layout", "sparse_mode"
        settings: dict[str, Any] = {name: getattr(self, name) for name in names} | {"scalar_value": self.scale_value}
        return None, None, None, flash_attention_score(query, key, value, self.head_num, *args, **(kwargs | settings))
