"""Recurrent layers, which run over whole sequences."""

import itertools
from typing import Any

from ...common.initializer import Uniform, initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter, ParameterTuple
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, one_of, positive
from ...operators.nn.dropouts import probability
from ...operators.nn.recurrent import KINDS, Weights, all_steps
from ..cell import Cell

__all__ = ["GRU", "LSTM", "RNN"]

_LISTS = {"weight_ih": "w_ih_list", "weight_hh": "w_hh_list", "bias_ih": "b_ih_list", "bias_hh": "b_hh_list"}


class _Recurrent(Cell):
    _kind: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size = positive(input_size, "input_size"), positive(hidden_size, "hidden_size")
        self.num_layers, self.has_bias = positive(num_layers, "num_layers"), flag(has_bias, "has_bias")
        self.batch_first, self.bidirectional = flag(batch_first, "batch_first"), flag(bidirectional, "bidirectional")
        self.dropout = probability(dropout, "dropout")
        if dropout == 1:
            raise ValueError(f"{self.cls_name}: dropout must be below 1")
        rows, start = KINDS[self._kind].gates * hidden_size, Uniform(hidden_size**-0.5)
        suffixes = ("", "_reverse") if bidirectional else ("",)
        sweeps = [(layer, suffix) for layer in range(num_layers) for suffix in suffixes]

        def for_each_sweep(name: str, first_shape: tuple[int, ...], later_shape: tuple[int, ...]) -> ParameterTuple:
            return ParameterTuple(
                Parameter(initializer(start, later_shape if layer else first_shape, dtype), f"{name}_l{layer}{suffix}")
                for layer, suffix in sweeps
                if has_bias or name.startswith("weight")
            )

        self.w_ih_list = for_each_sweep("weight_ih", (rows, input_size), (rows, len(suffixes) * hidden_size))
        self.w_hh_list = for_each_sweep("weight_hh", (rows, hidden_size), (rows, hidden_size))
        self.b_ih_list = for_each_sweep("bias_ih", (rows,), (rows,))
        self.b_hh_list = for_each_sweep("bias_hh", (rows,), (rows,))

    def __getattr__(self, name: str) -> Parameter:
        """Find a Parameter by a name such as `weight_ih_l0`."""
        for parameter in vars(self).get(_LISTS.get(name.partition("_l")[0], ""), ()):
            if parameter._own_name == name:
                return parameter
        return object.__getattribute__(self, name)  # It fails again, with any advice that the class has.

    def construct(self, x: Tensor, hx: Any = None, seq_length: Tensor | None = None) -> tuple[Tensor, Any]:
        """Return the last layer's output at each step, and the last state of each layer and direction."""
        lists = self.w_ih_list, self.w_hh_list, self.b_ih_list, self.b_hh_list
        weights = [Weights(*group) for group in itertools.zip_longest(*lists)]
        x = x.swapaxes(0, 1) if self.batch_first and x.ndim == 3 else x
        drop_rate = self.dropout if self.training else 0.0
        outputs, state = all_steps(self._kind, x, hx, weights, 1 + self.bidirectional, drop_rate, seq_length)
        return outputs.swapaxes(0, 1) if self.batch_first else outputs, state if len(state) > 1 else state[0]

    def extend_repr(self) -> str:
        """Return the sizes."""
        return f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}"


class RNN(_Recurrent):
    """Elman's network: h = f(x @ weight_ih.T + h @ weight_hh.T + biases), where f is "tanh" or "relu"."""

    def __init__(self, *args: Any, nonlinearity: str = "tanh", **kwargs: Any) -> None:
        self._kind = one_of(nonlinearity, "nonlinearity", "tanh", "relu")
        super().__init__(*args, **kwargs)


class GRU(_Recurrent):
    """Gated recurrent units. The weights hold the gates in the order reset, update, new."""

    _kind = "GRU"


class LSTM(_Recurrent):
    """Long short-term memory, whose state is a pair (h, c). The gates' order is input, forget, cell, output."""

    _kind = "LSTM"
