"""Dense and other small layers."""

import math
from typing import Any

from ... import ops
from ...common.initializer import Uniform, initializer
from ...dtype import float32, int32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import Axes, flag, integer, positive, real
from ...operators.composition import strong_zeros
from ..cell import Cell
from ..offered import Offered, offered
from .activation import get_activation

# fmt: off
__all__ = [
    "ClipByNorm", "Dense", "Identity", "L1Regularizer", "MatMul", "Norm", "OneHot", "Range",
]
# fmt: on


class Dense(Cell):
    """activation(x @ weight.T + bias). Weight and bias start uniform in ±1 / sqrt(in_channels)."""

    matmul, bias_add = offered(ops.MatMul, transpose_b=True), offered(ops.BiasAdd)
    reshape, shape_op = offered(ops.Reshape), offered(ops.Shape)
    activation_flag = Offered(lambda cell: cell.activation is not None)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.in_channels = positive(in_channels, "in_channels")
        self.out_channels = positive(out_channels, "out_channels")
        self.has_bias = flag(has_bias, "has_bias")
        if not isinstance(activation, str | Cell | ops.Primitive | None):
            raise TypeError(f"Dense: activation must be a name, a Cell or an operator, not {activation!r}")
        default = Uniform(1 / math.sqrt(in_channels))
        self.weight = Parameter(
            initializer(default if weight_init is None else weight_init, (out_channels, in_channels), dtype)
        )
        self.bias = None
        if has_bias:
            self.bias = Parameter(initializer(default if bias_init is None else bias_init, out_channels, dtype))
        self.activation = get_activation(activation, "Dense") if isinstance(activation, str) else activation

    def construct(self, x: Tensor) -> Tensor:
        """Transform the last axis."""
        y = ops.dense(x, self.weight, self.bias if self.has_bias else None)
        return y if self.activation is None else self.activation(y)

    def extend_repr(self) -> str:
        """Return the sizes."""
        return f"input_channels={self.in_channels}, output_channels={self.out_channels}, has_bias={self.has_bias}"


class Identity(Cell):
    """Returns its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, input: Any) -> Any:
        """Return the input."""
        return input


class MatMul(Cell):
    """The matrix product, with broadcasting. Either operand's last two axes may be swapped first."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1, self.transpose_x2 = flag(transpose_x1, "transpose_x1"), flag(transpose_x2, "transpose_x2")

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        """Return the product."""
        x1 = ops.swapaxes(x1, -1, -2) if self.transpose_x1 and x1.ndim > 1 else x1
        x2 = ops.swapaxes(x2, -1, -2) if self.transpose_x2 and x2.ndim > 1 else x2
        return ops.matmul(x1, x2)


class OneHot(Cell):
    """Marks each index along a new axis."""

    def __init__(
        self, axis: int = -1, depth: int = 1, on_value: float = 1.0, off_value: float = 0.0, dtype: Any = float32
    ) -> None:
        super().__init__()
        self.axis, self.depth = integer(axis, "axis"), integer(depth, "depth")
        self.on_value, self.off_value, self.dtype = on_value, off_value, dtype

    def construct(self, indices: Tensor) -> Tensor:
        """Return `on_value` at the marks, and `off_value` elsewhere."""
        on, off = Tensor(self.on_value, self.dtype), Tensor(self.off_value, self.dtype)
        return ops.one_hot(indices, self.depth, on, off, self.axis)


class Range(Cell):
    """Numbers from start up to limit, or from 0 up to start: int32 if all three are ints, and else float32."""

    def __init__(self, start: float, limit: float | None = None, delta: float = 1) -> None:
        super().__init__()
        if delta == 0:
            raise ValueError("Range: delta must not be 0")
        self.start = 0 if limit is None else start
        self.limit = start if limit is None else limit
        self.delta = delta

    def construct(self) -> Tensor:
        """Return the numbers."""
        bounds = self.start, self.limit, self.delta
        return ops.arange(*bounds, dtype=int32 if all(isinstance(bound, int) for bound in bounds) else float32)


class Norm(Cell):
    """The Euclidean norm along axes, by default all."""

    def __init__(self, axis: Axes = (), keep_dims: bool = False) -> None:
        super().__init__()
        self.axis, self.keep_dims = axis, flag(keep_dims, "keep_dims")

    def construct(self, x: Tensor) -> Tensor:
        """Return the norm."""
        return ops.vector_norm(x, 2, self.axis, self.keep_dims)


class L1Regularizer(Cell):
    """scale * sum(|weights|)."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        if not 0 < real(scale, "scale") < math.inf:
            raise ValueError(f"L1Regularizer: scale must be positive and finite, not {scale}")
        self.scale = Tensor(scale, float32)

    def construct(self, weights: Tensor) -> Tensor:
        """Return the penalty."""
        return self.scale * ops.abs(weights).sum()


class ClipByNorm(Cell):
    """Scales a tensor down to a Euclidean norm of at most `clip_norm`, along axes or as a whole."""

    def __init__(self, axis: Axes = None) -> None:
        super().__init__()
        self.axis = axis

    @strong_zeros
    def construct(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        """Return the scaled tensor, in float32 or wider."""
        x = x if x.itemsize > 4 else x.astype(float32)
        return x * (clip_norm / ops.maximum(ops.vector_norm(x, 2, self.axis, True), clip_norm))
