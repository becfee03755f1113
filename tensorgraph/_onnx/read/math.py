"""ONNX's arithmetic, activations, reductions and products."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...frontend.tensor.promotion import INT64, convert, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating
from ...kernels.language.kernel import identity_of
from ...operators import table
from ...operators.assignment import stop_gradient
from ...operators.linalg.einsum import einsum
from ...operators.linalg.matrix_product import matmul
from ...operators.math import arithmetic, cumulative, logic, reductions, sorting
from ...operators.math.logic import select
from ...operators.nn import activations
from ...operators.shape.creation import cast, full, ones_like
from .values import Value, as_tensor, number, numbers, reads, unsupported

_FUNCTIONS = table.spellings("ops")
_UNARY = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish IsNaN Log Log1p Mish Neg"
_UNARY += " Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"
_BINARY = {
    **{name: name.lower() for name in "Add Sub Mul Equal Less Greater MatMul".split()},
    **{name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{"LessOrEqual": "less_equal", "GreaterOrEqual": "greater_equal"},
}


def _of_one(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, /: function(x)


def _of_two(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, y, /: function(x, y)


for _name in _UNARY.split():
    reads(_name)(_of_one(_FUNCTIONS[_name.lower()]))
for _name, _ours in _BINARY.items():
    reads(_name)(_of_two(_FUNCTIONS[_ours]))
reads("Div")(_of_two(arithmetic.real_div))
reads("Not BitwiseNot")(_of_one(logic.invert))
reads("Where")(lambda condition, x, y, /: select(condition, x, y))
reads("Sum")(lambda *xs: functools.reduce(arithmetic.add, xs))
reads("Mean")(lambda *xs: functools.reduce(arithmetic.add, xs) / len(xs))
reads("Max")(lambda *xs: functools.reduce(arithmetic.maximum, xs))
reads("Min")(lambda *xs: functools.reduce(arithmetic.minimum, xs))
reads("Mod")(lambda x, y, fmod=0: (arithmetic.fmod if fmod else arithmetic.floor_mod)(x, y))
reads("Cast")(lambda x, to, saturate=1, round_mode="up": cast(x, to))  # The other two are for 8-bit floats.
reads("CastLike")(lambda x, model, saturate=1, round_mode="up": cast(x, dtype_of(model)))
reads("Gelu")(lambda x, approximate="none": activations.gelu(x, approximate))
reads("LeakyRelu")(lambda x, alpha=0.01: select(x < 0, x * alpha, x))
reads("PRelu")(lambda x, slope: select(x < 0, x * slope, x))
reads("Elu")(lambda x, alpha=1.0: select(x > 0, x, alpha * select(x > 0, 0, x).expm1()))
reads("Celu")(lambda x, alpha=1.0: activations.celu(x, alpha))
reads("HardSigmoid")(lambda x, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1))
reads("ThresholdedRelu")(lambda x, alpha=1.0: select(x > alpha, x, 0))
reads("Swish")(lambda x, alpha=1.0: x * activations.sigmoid(x * alpha))
reads("Einsum")(lambda *xs, equation: einsum(equation, *xs))


@reads("Selu")
def _selu(x: Tensor, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Tensor:
    return gamma * select(x > 0, x, alpha * select(x > 0, 0, x).expm1())


@reads("Pow", settings=[1])
def _pow(x: Tensor, y: Value) -> Tensor:
    is_number = isinstance(y, np.ndarray) and not y.ndim and is_floating(dtype_of(x))  # A square is then a product.
    if is_number:
        return x ** float(number(y))
    is_mixed = (y := as_tensor(y)).dtype != x.dtype
    return cast(x.double() ** y.double(), dtype_of(x)) if is_mixed else x**y


@reads("BitShift")
def _bit_shift(x: Tensor, y: Tensor, direction: str) -> Tensor:
    return (logic.bitwise_left_shift if direction == "LEFT" else logic.bitwise_right_shift)(x, y)


@reads("IsInf")
def _is_inf(x: Tensor, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    return (logic.isneginf(x) & bool(detect_negative)) | (logic.isposinf(x) & bool(detect_positive))


@reads("Clip")
def _clip(x: Tensor, min: Value = None, max: Value = None) -> Tensor:
    return x if min is None and max is None else arithmetic.clamp(x, min, max)


@reads("Dropout", settings=[1, 2])
def _dropout(x: Tensor, ratio: Value = 0.5, training_mode: Value = None, seed: int = 0) -> list[Tensor]:
    if training_mode is not None and number(training_mode) and (ratio is None or number(ratio)):
        raise unsupported("Dropout in training mode")
    return [x, ones_like(x, dtype=bool)]


@reads("Gemm")
def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    product = arithmetic.scaled(matmul(a.mT if transA and a.ndim > 1 else a, b.T if transB else b), alpha)
    return cast(product if c is None or not beta else product + arithmetic.scaled(c, beta), dtype_of(a))


def _extreme(name: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axes: tuple[int, ...], keepdims: bool) -> Tensor:
        if x.size:
            return function(x, axes, keepdims)
        return full(reductions.sum(x, axes, keepdims).shape, identity_of(name, dtype_of(x)), dtype=dtype_of(x))

    return reduce


_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "Sum": reductions.sum,
    "Prod": reductions.prod,
    "Mean": reductions.mean,
    "Max": _extreme("max", reductions.amax),
    "Min": _extreme("min", reductions.amin),
    "L1": lambda x, *how: reductions.sum(abs(x), *how),
    "L2": lambda x, *how: reductions.sum(x * x, *how).sqrt(),
    "SumSquare": lambda x, *how: reductions.sum(x * x, *how),
    "LogSum": lambda x, *how: reductions.sum(x, *how).log(),
    "LogSumExp": lambda x, *how: reductions.logsumexp(x, *how) if x.size else reductions.sum(x, *how).log(),
}


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axes: Value = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
        if not (chosen := numbers(axes)) and noop_with_empty_axes:
            x, chosen, keepdims = x[None], [0], 0
        return cast(function(x, tuple(chosen or range(x.ndim)), bool(keepdims)), dtype_of(x))

    return reduce


def _position(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def find(x: Tensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        found = convert(function(x.flip([axis]) if select_last_index else x, axis, bool(keepdims)), INT64)
        return x.shape[axis] - 1 - found if select_last_index else found

    return find


def _running(combine: str) -> Callable[..., Tensor]:
    def run(x: Tensor, axis: Value, exclusive: int = 0, reverse: int = 0) -> Tensor:
        return cumulative.running(x, number(axis), combine, bool(exclusive), bool(reverse))

    return run


for _name, _function in _REDUCTIONS.items():
    reads(f"Reduce{_name}", settings=[1])(_reduction(_function))
reads("ArgMax")(_position(reductions.argmax))
reads("ArgMin")(_position(reductions.argmin))
reads("CumSum", settings=[1])(_running("add"))
reads("CumProd", settings=[1])(_running("mul"))


@reads("TopK", settings=[1])
def _top_k(x: Tensor, k: Value, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    values, positions = sorting.topk(x, number(k), axis, bool(largest))
    return [values, convert(positions, INT64)]


@reads("LpNormalization")
def _lp_normalization(x: Tensor, axis: int = -1, p: int = 2) -> Tensor:
    wide, dtype = working(x)
    return convert(arithmetic.div_no_nan(wide, _REDUCTIONS[f"L{p}"](wide, (axis,), True)), dtype)


def _softmax(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(x: Tensor, axis: int | None = None, *, opset: int) -> Tensor:
        if opset >= 13:
            return function(x, -1 if axis is None else axis)
        first = (1 if axis is None else axis) % x.ndim  # It used to take all axes from this one on.
        return function(x, -1 if first == x.ndim - 1 else tuple(range(first, x.ndim)))

    return apply


def _log_softmax(x: Tensor, axis: Any) -> Tensor:
    """Unlike `ops.log_softmax`, keep the digits of a result near 0, as ONNX's tests demand."""
    wide, dtype = working(x)
    shifted = wide - stop_gradient(reductions.amax(wide, axis, True))
    is_peak = shifted == 0
    others = reductions.sum(select(is_peak, shifted.expm1(), shifted.exp()), axis, True)
    return convert(shifted - (others + (reductions.sum(is_peak, axis, True) - 1)).log1p(), dtype)


reads("Softmax")(_softmax(_FUNCTIONS["softmax"]))
reads("LogSoftmax")(_softmax(_log_softmax))
