"""Recurrent operators."""

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, positive
from ...operators.nn import recurrent as recurrent
from ...operators.nn.dropouts import probability
from ...operators.shape.creation import zeros
from .._built_in import BuiltIn

__all__ = ["LSTM"]


class LSTM(BuiltIn):
    """Layers of long short-term memory, whose weights come packed in one tensor."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        has_bias: bool,
        bidirectional: bool,
        dropout: float,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size = positive(input_size, "input_size"), positive(hidden_size, "hidden_size")
        self.num_layers, self.has_bias = positive(num_layers, "num_layers"), flag(has_bias, "has_bias")
        self.bidirectional, self.dropout = flag(bidirectional, "bidirectional"), probability(dropout, "dropout")
        if proj_size != 0:
            raise operator_error(ValueError, "does not support proj_size")

    def __call__(self, input: Operand, h: Operand, c: Operand, w: Operand) -> tuple[Tensor, ...]:
        """Return the outputs, the last h and c, and two placeholders where MindSpore has its kernel's workspace."""
        directions = 1 + self.bidirectional
        sizes = self.input_size, self.hidden_size, self.num_layers, directions
        weights = recurrent.unpacked_lstm_weights(w, *sizes, self.has_bias)
        outputs, state = recurrent.all_steps("LSTM", input, (h, c), weights, directions, self.dropout)
        return outputs, *state, zeros((1, 1), outputs.dtype), zeros((1, 1), outputs.dtype)
