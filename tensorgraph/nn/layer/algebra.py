"""Reductions and products as layers."""

import math
from typing import Any

from ... import ops
from ...common.initializer import Uniform, initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, integer, positive, real
from ..cell import Cell

__all__ = ["BiDense", "CosineSimilarity", "Moments", "ReduceLogSumExp"]


class ReduceLogSumExp(Cell):
    """log(sum(exp(x))) over some axes."""

    def __init__(self, axis: Any, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis, self.keep_dims = axis, flag(keep_dims, "keep_dims")

    def construct(self, x: Tensor) -> Tensor:
        """Reduce."""
        return ops.logsumexp(x, self.axis, self.keep_dims)


class Moments(Cell):
    """The mean and the biased variance over some axes, by default all."""

    def __init__(self, axis: Any = None, keep_dims: bool | None = None) -> None:
        super().__init__()
        self.axis, self.keep_dims = axis, keep_dims is not None and flag(keep_dims, "keep_dims")

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return both."""
        variance, mean = ops.var_mean(x, self.axis, 0, self.keep_dims)
        return mean, variance


class CosineSimilarity(Cell):
    """The cosine of the angle between vectors along an axis."""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = integer(dim, "dim"), real(eps, "eps")

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        """Compare."""
        return ops.cosine_similarity(x1, x2, self.dim, self.eps)


class BiDense(Cell):
    """input1 @ weight[k] @ input2 + bias[k], for each k. Weight and bias start uniform in ±1 / sqrt(in1_channels)."""

    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.in1_channels = positive(in1_channels, "in1_channels")
        self.in2_channels = positive(in2_channels, "in2_channels")
        self.out_channels, self.has_bias = positive(out_channels, "out_channels"), flag(has_bias, "has_bias")
        default, shape = Uniform(1 / math.sqrt(in1_channels)), (out_channels, in1_channels, in2_channels)
        self.weight = Parameter(initializer(default if weight_init is None else weight_init, shape, dtype))
        self.bias = None
        if has_bias:
            self.bias = Parameter(initializer(default if bias_init is None else bias_init, out_channels, dtype))

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        """Combine the last axes."""
        return ops.bidense(input1, input2, self.weight, self.bias)
