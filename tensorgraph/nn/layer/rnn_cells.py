"""Recurrent layers that take one step."""

from typing import Any

from ...common.initializer import Uniform, initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, one_of, positive
from ...operators.nn.recurrent import KINDS, Weights, one_step
from ..cell import Cell

__all__ = ["GRUCell", "LSTMCell", "RNNCell"]


class _Step(Cell):
    _kind: str

    def __init__(self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: Any = float32) -> None:
        super().__init__()
        self.input_size, self.hidden_size = positive(input_size, "input_size"), positive(hidden_size, "hidden_size")
        self.has_bias = flag(has_bias, "has_bias")
        rows, start = KINDS[self._kind].gates * hidden_size, Uniform(hidden_size**-0.5)
        self.weight_ih = Parameter(initializer(start, (rows, input_size), dtype))
        self.weight_hh = Parameter(initializer(start, (rows, hidden_size), dtype))
        self.bias_ih = Parameter(initializer(start, rows, dtype)) if has_bias else None
        self.bias_hh = Parameter(initializer(start, rows, dtype)) if has_bias else None

    def construct(self, x: Tensor, hx: Any) -> Any:
        """Return the next state, for an input of shape (batch, input_size)."""
        state = one_step(self._kind, x, hx, Weights(self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh))
        return state if len(state) > 1 else state[0]

    def extend_repr(self) -> str:
        """Return the sizes."""
        return f"{self.input_size}, {self.hidden_size}, has_bias={self.has_bias}"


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
