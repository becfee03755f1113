"""Activations, as layers."""

from typing import Any

from ... import ops
from ...common.initializer import initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...kernels.language.dtypes import is_float_scalar
from ...operators.arguments import Axes, check_rank, flag, integer, positive, real
from ..cell import Cell
from ..offered import Offered, offered

# fmt: off
__all__ = [
    "CELU", "ELU", "FastGelu", "GELU", "GLU", "HShrink", "HSigmoid", "HSwish", "Hardtanh", "LRN", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "SeLU", "SiLU", "Sigmoid", "SoftShrink",
    "Softmax", "Softmax2d", "Softmin", "Softsign", "Tanh", "Tanhshrink", "Threshold", "get_activation",
]
# fmt: on


def _interval(low: float, high: float, low_name: str, high_name: str) -> tuple[float, float]:
    if real(low, low_name) > real(high, high_name):
        raise ValueError(f"{low_name} must not exceed {high_name}, but they are {low} and {high}")
    return low, high


class ReLU(Cell):
    """max(x, 0)."""

    relu = offered(ops.ReLU)

    def construct(self, input: Tensor) -> Tensor:
        """Return the activation."""
        return ops.relu(input)


class ReLU6(Cell):
    """x, limited to [0, 6]."""

    relu6 = offered(ops.ReLU6)

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.relu6(x)


class SeLU(Cell):
    """ELU with the constants that keep the mean at 0 and the variance at 1."""

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.selu(input_x)


class SiLU(Cell):
    """x * sigmoid(x)."""

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.silu(x)


class Tanh(Cell):
    """The hyperbolic tangent."""

    tanh = offered(ops.Tanh)

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.tanh(x)


class Tanhshrink(Cell):
    """x - tanh(x)."""

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.tanhshrink(x)


class FastGelu(Cell):
    """A cheap approximation of GELU."""

    fast_gelu = offered(ops.FastGeLU)

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.fast_gelu(x)


class Sigmoid(Cell):
    """1 / (1 + exp(-x))."""

    sigmoid = offered(ops.Sigmoid)

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.sigmoid(x)


class Softsign(Cell):
    """x / (1 + |x|)."""

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.softsign(x)


class HSigmoid(Cell):
    """(x + 3) / 6, limited to [0, 1]."""

    hsigmoid = offered(ops.HSigmoid)

    def construct(self, input: Tensor) -> Tensor:
        """Return the activation."""
        return ops.hardsigmoid(input)


class HSwish(Cell):
    """x times its hard sigmoid."""

    hswish = offered(ops.HSwish)

    def construct(self, input: Tensor) -> Tensor:
        """Return the activation."""
        return ops.hardswish(input)


class LogSigmoid(Cell):
    """log(sigmoid(x))."""

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.logsigmoid(input_x)


class Mish(Cell):
    """x * tanh(softplus(x))."""

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.mish(input_x)


class Softmax(Cell):
    """exp(x), scaled to sum to 1 along an axis."""

    softmax = Offered(lambda cell: ops.Softmax(cell.axis))

    def __init__(self, axis: Axes = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, input: Tensor) -> Tensor:
        """Return the activation."""
        return ops.softmax(input, self.axis)


class Softmin(Cell):
    """The softmax of -x."""

    def __init__(self, axis: Axes = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.softmin(x, self.axis)


class LogSoftmax(Cell):
    """The logarithm of the softmax."""

    log_softmax = Offered(lambda cell: ops.LogSoftmax(cell.axis))

    def __init__(self, axis: Axes = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.log_softmax(x, self.axis)


class Softmax2d(Cell):
    """The softmax over the channels of (C, H, W) or (N, C, H, W)."""

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        check_rank(x.shape, "the input", 3, 4)
        return ops.softmax(x, -3)


class GLU(Cell):
    """The first half of an axis, times the sigmoid of the second."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = integer(axis, "axis")

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.glu(x, self.axis)


class LeakyReLU(Cell):
    """x where it is positive, and alpha * x elsewhere."""

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = real(alpha, "alpha")

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.leaky_relu(x, self.alpha)


class ELU(Cell):
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = real(alpha, "alpha")

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.elu(x, self.alpha)


class CELU(Cell):
    """x where it is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = real(alpha, "alpha")

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.celu(x, self.alpha)


class SoftShrink(Cell):
    """x moved toward 0 by lambd, but not past it."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = real(lambd, "lambd")

    def construct(self, input: Tensor) -> Tensor:
        """Return the activation."""
        return ops.softshrink(input, self.lambd)


class HShrink(Cell):
    """x where its magnitude exceeds lambd, and 0 elsewhere."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = real(lambd, "lambd")

    def construct(self, input: Tensor) -> Tensor:
        """Return the activation."""
        return ops.hardshrink(input, self.lambd)


class GELU(Cell):
    """x times the normal distribution function, by default approximated with tanh."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate = flag(approximate, "approximate")

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.gelu(x, "tanh" if self.approximate else "none")


class Hardtanh(Cell):
    """x, limited to an interval."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__()
        self.min_val, self.max_val = _interval(min_val, max_val, "min_val", "max_val")

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.hardtanh(x, self.min_val, self.max_val)


class RReLU(Cell):
    """LeakyReLU with a random slope for each element."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower, self.upper = _interval(lower, upper, "lower", "upper")

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.rrelu(x, self.lower, self.upper)


class Threshold(Cell):
    """x where it exceeds the threshold, and a value elsewhere."""

    def __init__(self, threshold: float, value: float) -> None:
        super().__init__()
        self.threshold, self.value = real(threshold, "threshold"), real(value, "value")

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.threshold(input_x, self.threshold, self.value)


class LRN(Cell):
    """Local response normalization across channels."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        self._lrn = ops.LRN(depth_radius, bias, alpha, beta, norm_region)

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the activation."""
        return self._lrn(input_x)


class PReLU(Cell):
    """LeakyReLU whose slope is learned: one for all channels, or one for each."""

    prelu = offered(ops.PReLU)

    def __init__(self, channel: int = 1, w: Any = 0.25) -> None:
        super().__init__()
        shape = (positive(channel, "channel"),)
        if not (is_float_scalar(w) or isinstance(w, list | Tensor)):
            raise TypeError(f"PReLU: w must be a float, a list or a Tensor, not {w!r}")
        self.w = Parameter(initializer(Tensor(w, float32) if isinstance(w, list) else w, shape))

    def construct(self, x: Tensor) -> Tensor:
        """Return the activation."""
        return ops.prelu(x, self.w.astype(x.dtype))


_BY_NAME = {name.lower(): globals()[name] for name in set(__all__) - {"FastGelu", "Threshold", "get_activation"}}
_BY_NAME["fast_gelu"] = FastGelu
_activation = _BY_NAME  # Libraries add their own layers under MindSpore's name for it.


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    """Return a new activation layer by its name in lower case, such as "relu"; or None for None."""
    if name is not None and name not in _BY_NAME:
        raise KeyError(f"{prim_name or 'get_activation'}: {name!r} is not among {', '.join(sorted(_BY_NAME))}")
    return None if name is None else _BY_NAME[name]()
