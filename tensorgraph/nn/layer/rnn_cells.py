"""Recurrent layers that take one step."""

import functools
from typing import Any

from ...common.initializer import Uniform, initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, one_of, positive
from ...operators.nn.recurrent import KINDS, Weights, one_step
from ..cell import Cell

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]


def _next_state(kind: str, x: Tensor, hidden: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Any, b_hh: Any) -> Any:
    state = one_step(kind, x, hidden, Weights(w_ih, w_hh, b_ih, b_hh))
    return state if len(state) > 1 else state[0]


# Libraries import these, by MindSpore's names.
_gru_cell = functools.partial(_next_state, "GRU")
_lstm_cell = functools.partial(_next_state, "LSTM")
_rnn_relu_cell = functools.partial(_next_state, "relu")
_rnn_tanh_cell = functools.partial(_next_state, "tanh")


class RNNCellBase(Cell):
    """The weights of a step with `num_chunks` gates, uniform in ±1 / sqrt(hidden_size). Define `construct`."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool, num_chunks: int, dtype: Any = float32
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size = positive(input_size, "input_size"), positive(hidden_size, "hidden_size")
        self.has_bias = flag(has_bias, "has_bias")
        rows, start = positive(num_chunks, "num_chunks") * hidden_size, Uniform(hidden_size**-0.5)
        self.weight_ih = Parameter(initializer(start, (rows, input_size), dtype))
        self.weight_hh = Parameter(initializer(start, (rows, hidden_size), dtype))
        self.bias_ih = Parameter(initializer(start, rows, dtype)) if has_bias else None
        self.bias_hh = Parameter(initializer(start, rows, dtype)) if has_bias else None

    def reset_parameters(self, dtype: Any = float32) -> None:
        """Draw all Parameters anew, in `dtype`. Each keeps its own dtype."""
        for weight in self.get_parameters():
            weight.set_data(initializer(Uniform(self.hidden_size**-0.5), weight.shape, dtype))

    def extend_repr(self) -> str:
        """Return the sizes."""
        return f"{self.input_size}, {self.hidden_size}, has_bias={self.has_bias}"


class _Step(RNNCellBase):
    _kind: str

    def __init__(self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: Any = float32) -> None:
        super().__init__(input_size, hidden_size, has_bias, KINDS[self._kind].gates, dtype)

    def construct(self, x: Tensor, hx: Any) -> Any:
        """Return the next state, for an input of shape (batch, input_size)."""
        return _next_state(self._kind, x, hx, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)


class RNNCell(_Step):
    """One step of `RNN`."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, nonlinearity: str = "tanh", dtype: Any = float32
    ) -> None:
        self._kind = one_of(nonlinearity, "nonlinearity", "tanh", "relu")
        super().__init__(input_size, hidden_size, has_bias, dtype)


class GRUCell(_Step):
    """One step of `GRU`."""

    _kind = "GRU"


class LSTMCell(_Step):
    """One step of `LSTM`, whose state is a pair (h, c)."""

    _kind = "LSTM"
