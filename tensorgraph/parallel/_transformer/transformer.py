"""Attention and the feed-forward layer. Their Parameters have MindSpore's names and shapes, which checkpoints hold."""

from collections.abc import Callable
from typing import Any

from ... import nn, ops
from ...dtype import float16, float32
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, positive
from .layers import _Linear
from .op_parallel_config import MoEParallelConfig, OpParallelConfig, _check_config, _undivided, default_dpmp_config

_HIDDEN = -10000.0  # Added to the score of a masked key.


class TransformerOpParallelConfig(MoEParallelConfig):
    """How a stack of layers would be divided among devices, and whether each is recomputed for the gradient."""

    def __init__(
        self,
        data_parallel: int = 1,
        model_parallel: int = 1,
        expert_parallel: int = 1,
        pipeline_stage: int = 1,
        *,
        recompute: bool = False,
    ) -> None:
        super().__init__(data_parallel, model_parallel, expert_parallel)
        self.pipeline_stage, self.recompute = _undivided(pipeline_stage, "pipeline_stage"), flag(recompute, "recompute")
        self.dp_mp_config = self.dpmp
        self.moe_parallel_config = MoEParallelConfig(data_parallel, model_parallel, expert_parallel)


default_transformer_config = TransformerOpParallelConfig()


def _get_lambda_func(total_layer: int | None = None) -> Callable[..., None]:
    """Return a function that applies a TransformerOpParallelConfig to one layer of a stack."""

    def configure(network: nn.Cell, layer_id: int, offset: int, parallel_config: Any, layers: int) -> None:
        if parallel_config.recompute:
            network.recompute()

    return configure


class FeedForward(nn.Cell):
    """Two dense layers with an activation between them, and dropout. It computes in float16."""

    def __init__(
        self,
        hidden_size: int,
        ffn_hidden_size: int,
        dropout_rate: float,
        hidden_act: Any = "gelu",
        expert_num: int = 1,
        expert_group_size: int | None = None,
        param_init_type: Any = float32,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        _check_config(parallel_config)
        _undivided(expert_num, "expert_num")
        settings: dict[str, Any] = {"transpose_b": False, "param_init_type": param_init_type}
        self.mapping = _Linear(hidden_size, ffn_hidden_size, activation=hidden_act, **settings)
        self.projection = _Linear(ffn_hidden_size, hidden_size, **settings)
        self.dropout = nn.Dropout(p=dropout_rate)

    def construct(self, x: Tensor) -> Tensor:
        """Transform the last axis."""
        return self.dropout(self.projection(self.mapping(x.astype(float16))))


class MultiHeadAttention(nn.Cell):
    """Attention between sequences of fixed lengths, which come as (batch, length, hidden) or (rows, hidden)."""

    def __init__(
        self,
        batch_size: int | None,
        src_seq_length: int,
        tgt_seq_length: int,
        hidden_size: int,
        num_heads: int,
        hidden_dropout_rate: float = 0.1,
        attention_dropout_rate: float = 0.1,
        compute_dtype: Any = float16,
        softmax_compute_type: Any = float32,
        param_init_type: Any = float32,
        use_past: bool = False,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        _check_config(parallel_config)
        if flag(use_past, "use_past"):
            raise NotImplementedError("MultiHeadAttention: use_past is not supported")
        if positive(hidden_size, "hidden_size") % positive(num_heads, "num_heads"):
            raise ValueError(f"MultiHeadAttention: num_heads {num_heads} must divide hidden_size {hidden_size}")
        self.src_seq_length, self.tgt_seq_length = src_seq_length, tgt_seq_length
        self.n_head, self.size_per_head = num_heads, hidden_size // num_heads
        self.dtype, self.softmax_dtype = compute_dtype, softmax_compute_type
        dtypes: dict[str, Any] = {"compute_dtype": compute_dtype, "param_init_type": param_init_type}
        self.projection = _Linear(hidden_size, hidden_size, transpose_b=False, **dtypes)
        self.dense1, self.dense2, self.dense3 = (_Linear(hidden_size, hidden_size, **dtypes) for _ in range(3))
        self.dropout, self.prob_dropout = nn.Dropout(p=hidden_dropout_rate), nn.Dropout(p=attention_dropout_rate)

    def _heads(self, dense: nn.Cell, x: Tensor, length: int) -> Tensor:
        return dense(x.astype(self.dtype)).reshape(-1, length, self.n_head, self.size_per_head).swapaxes(1, 2)

    def construct(
        self,
        query_tensor: Tensor,
        key_tensor: Tensor,
        value_tensor: Tensor,
        attention_mask: Tensor | None,
        key_past: None = None,
        value_past: None = None,
        batch_valid_length: None = None,
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Return the result, and the heads' keys (transposed) and values. The mask is 1 where a query sees a key."""
        if not (key_past is None and value_past is None and batch_valid_length is None):
            raise TypeError("MultiHeadAttention: key_past, value_past and batch_valid_length must be None")
        queries = self._heads(self.dense1, query_tensor, self.src_seq_length)
        keys = self._heads(self.dense2, key_tensor, self.tgt_seq_length).swapaxes(2, 3)
        values = self._heads(self.dense3, value_tensor, self.tgt_seq_length)
        share = self.size_per_head**-0.25  # Scaling both factors keeps a float16 product in range.
        scores = ((queries * share) @ (keys * share)).astype(self.softmax_dtype)
        if attention_mask is not None:
            mask = attention_mask[:, None] if attention_mask.ndim == 3 else attention_mask
            scores = scores + (1 - mask.astype(scores.dtype)) * _HIDDEN
        weights = self.prob_dropout(ops.softmax(scores, -1).astype(self.dtype))
        merged = (weights @ values).swapaxes(1, 2).reshape(query_tensor.shape)
        return self.dropout(self.projection(merged)).astype(query_tensor.dtype), (keys, values)
