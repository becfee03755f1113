"""The Transformer of "Attention Is All You Need", and its parts."""

import copy
from collections.abc import Callable
from typing import Any, TypeAlias

from ... import ops
from ...common.initializer import initializer
from ...dtype import float32
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import at_least, flag
from ..cell import Cell
from .attention import MultiheadAttention
from .basic import Dense
from .container import CellList
from .dropout import Dropout
from .normalization import LayerNorm

# fmt: off
__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder", "TransformerEncoderLayer",
]
# fmt: on

Function: TypeAlias = Callable[[Tensor], Tensor]
_ACTIVATIONS: dict[str, Function] = {"relu": ops.relu, "gelu": ops.gelu}


def _residual(x: Tensor, block: Function, norm: Function, dropout: Function, norm_first: bool) -> Tensor:
    return x + dropout(block(norm(x))) if norm_first else norm(x + dropout(block(x)))


class _Layer(Cell):
    _has_memory = False

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Function = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        if not (activation in _ACTIVATIONS if isinstance(activation, str) else callable(activation)):
            raise ValueError(f"{self.cls_name}: activation must be 'relu', 'gelu' or a function, not {activation!r}")
        self.d_model, self.nhead, self.dim_feedforward = d_model, nhead, dim_feedforward
        self.batch_first, self.norm_first = batch_first, flag(norm_first, "norm_first")
        self.self_attn = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)
        if self._has_memory:
            self.multihead_attn = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)
        self.dense1, self.dropout = Dense(d_model, dim_feedforward, dtype=dtype), Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        self.norm1, self.dropout1 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype), Dropout(p=dropout)
        self.norm2, self.dropout2 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype), Dropout(p=dropout)
        if self._has_memory:
            self.norm3, self.dropout3 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype), Dropout(p=dropout)
        self.activation = _ACTIVATIONS[activation] if isinstance(activation, str) else activation


def _attending(attention: Cell, memory: Tensor | None, mask: Tensor | None, padding: Tensor | None) -> Function:
    """Return a block that attends to the memory, or else to its own input."""

    def block(x: Tensor) -> Tensor:
        source = x if memory is None else memory
        return attention(x, source, source, key_padding_mask=padding, need_weights=False, attn_mask=mask)[0]

    return block


def _in_turn(*functions: Function) -> Function:
    def block(x: Tensor) -> Tensor:
        for function in functions:
            x = function(x)
        return x

    return block


class TransformerEncoderLayer(_Layer):
    """Self-attention and a feed-forward network, each added to its input, with a norm after it or first."""

    def construct(
        self, src: Tensor, src_mask: Tensor | None = None, src_key_padding_mask: Tensor | None = None
    ) -> Tensor:
        """Return a tensor of the same shape."""
        attention = _attending(self.self_attn, None, src_mask, src_key_padding_mask)
        feed_forward = _in_turn(self.dense1, self.activation, self.dropout, self.dense2)
        x = _residual(src, attention, self.norm1, self.dropout1, self.norm_first)
        return _residual(x, feed_forward, self.norm2, self.dropout2, self.norm_first)


class TransformerDecoderLayer(_Layer):
    """Like `TransformerEncoderLayer`, with attention to the encoder's output between its two blocks."""

    _has_memory = True

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        """Return a tensor of the shape of `tgt`."""
        attention = _attending(self.self_attn, None, tgt_mask, tgt_key_padding_mask)
        recall = _attending(self.multihead_attn, memory, memory_mask, memory_key_padding_mask)
        feed_forward = _in_turn(self.dense1, self.activation, self.dropout, self.dense2)
        x = _residual(tgt, attention, self.norm1, self.dropout1, self.norm_first)
        x = _residual(x, recall, self.norm2, self.dropout2, self.norm_first)
        return _residual(x, feed_forward, self.norm3, self.dropout3, self.norm_first)


class TransformerEncoder(Cell):
    """Copies of an encoder layer, one after another, and then `norm`."""

    def __init__(self, encoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__()
        self.num_layers = at_least(num_layers, "num_layers", 0)
        self.layers, self.norm = CellList([copy.deepcopy(encoder_layer) for _ in range(num_layers)]), norm

    def construct(
        self, src: Tensor, src_mask: Tensor | None = None, src_key_padding_mask: Tensor | None = None
    ) -> Tensor:
        """Return a tensor of the same shape."""
        for layer in self.layers:
            src = layer(src, src_mask, src_key_padding_mask)
        return src if self.norm is None else self.norm(src)


class TransformerDecoder(Cell):
    """Copies of a decoder layer, one after another, and then `norm`."""

    def __init__(self, decoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__()
        self.num_layers = at_least(num_layers, "num_layers", 0)
        self.layers, self.norm = CellList([copy.deepcopy(decoder_layer) for _ in range(num_layers)]), norm

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        """Return a tensor of the shape of `tgt`."""
        for layer in self.layers:
            tgt = layer(tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Cell):
    """An encoder and a decoder. All matrices in them, custom ones too, start from Xavier's uniform distribution."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Function = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        settings = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first, dtype
        if custom_encoder is None:
            norm = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
            custom_encoder = TransformerEncoder(TransformerEncoderLayer(*settings), num_encoder_layers, norm)
        if custom_decoder is None:
            norm = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
            custom_decoder = TransformerDecoder(TransformerDecoderLayer(*settings), num_decoder_layers, norm)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        for parameter in self.get_parameters():
            if parameter.ndim > 1:
                parameter.set_data(initializer("xavier_uniform", parameter.shape, parameter.dtype))

    def construct(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        """Encode `src`, and decode `tgt` with that as the memory."""
        return self.decoder(
            tgt,
            self.encoder(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask),
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )
