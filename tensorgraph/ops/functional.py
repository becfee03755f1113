"""Operators as functions."""

from typing import Any

from .. import tree
from .._tensor import Tensor
from ..dtype import Type
from ..functions import linear, promotion, reductions
from ..functions.activations import (
    elu,
    gelu,
    hardsigmoid,
    hardswish,
    leaky_relu,
    logsigmoid,
    mish,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softplus,
    softsign,
)
from ..functions.arguments import Axes
from ..functions.arithmetic import (
    abs,
    add,
    addn,
    ceil,
    clamp,
    div,
    floor,
    floor_div,
    floor_mod,
    fmod,
    maximum,
    minimum,
    mul,
    neg,
    pow,
    reciprocal,
    round,
    sign,
    square,
    sub,
    trunc,
)
from ..functions.creation import arange, cast, full, full_like, ones, ones_like, zeros, zeros_like
from ..functions.elementary import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    expm1,
    log,
    log1p,
    log2,
    log10,
    rsqrt,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)
from ..functions.linear import matmul
from ..functions.logic import (
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    invert,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    masked_fill,
    not_equal,
    select,
)
from ..functions.movement import (
    broadcast_to,
    chunk,
    concat,
    expand_dims,
    flatten,
    flip,
    pad,
    reshape,
    split,
    squeeze,
    stack,
    swapaxes,
    tile,
    transpose,
    unsqueeze,
    unstack,
)
from ..functions.normalization import layer_norm, log_softmax, softmax
from ..functions.reductions import all, amax, amin, any, argmax, argmin, logsumexp, max, mean, min, prod, std, sum, var
from ..functions.state import assign, assign_add, assign_sub, depend, stop_gradient
from ..ir import primitives
from ..transforms.grad import grad, value_and_grad

absolute = abs
cat = concat
clip = clamp
divide = div
eq = equal
floor_divide = floor_div
ge = greater_equal
gt = greater
le = less_equal
lt = less
multiply = mul
ne = not_equal
negative = neg
permute = transpose
remainder = floor_mod
subtract = sub
true_divide = tensor_div = div
tensor_add = add
tensor_mul = mul
tensor_pow = pow
tensor_sub = sub
where = select
reduce_max = amax
reduce_min = amin
reduce_mean = mean


def reduce_sum(x: promotion.Operand, axis: Axes = ()) -> Tensor:
    """Return the sum in the input's own dtype."""
    return reductions.reduce(primitives.sum_, promotion.as_tensor(x), axis, False)


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    """Limit a tensor, or each of a tuple or list of tensors, to a range."""
    return tree.map_leaves(lambda leaf: clamp(leaf, clip_value_min, clip_value_max), x)


def bias_add(input_x: promotion.Operand, bias: promotion.Operand) -> Tensor:
    """Add a vector along axis 1."""
    return linear.bias_add(input_x, bias)


def shape(input_x: promotion.Operand) -> tuple[int, ...]:
    """Return a tensor's shape."""
    return promotion.as_tensor(input_x).shape


def dtype(input_x: promotion.Operand) -> Type:
    """Return a tensor's element type."""
    return promotion.as_tensor(input_x).dtype


# fmt: off
__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "addn", "all", "amax", "amin", "any", "arange", "argmax", "argmin",
    "asin", "asinh", "assign", "assign_add", "assign_sub", "atan", "atan2", "atanh", "bias_add", "bitwise_and",
    "bitwise_or", "bitwise_xor", "broadcast_to", "cast", "cat", "ceil", "chunk", "clamp", "clip", "clip_by_value",
    "concat", "cos", "cosh", "depend", "div", "divide", "dtype", "elu", "eq", "equal", "erf", "erfc", "exp",
    "expand_dims", "expm1", "flatten", "flip", "floor", "floor_div", "floor_divide", "floor_mod", "fmod", "full",
    "full_like", "ge", "gelu", "grad", "greater", "greater_equal", "gt", "hardsigmoid", "hardswish", "invert",
    "isfinite", "isinf", "isnan", "layer_norm", "le", "leaky_relu", "less", "less_equal", "log", "log10", "log1p",
    "log2", "log_softmax", "logical_and", "logical_not", "logical_or", "logical_xor", "logsigmoid", "logsumexp", "lt",
    "masked_fill", "matmul", "max", "maximum", "mean", "min", "minimum", "mish", "mul", "multiply", "ne", "neg",
    "negative", "not_equal", "ones", "ones_like", "pad", "permute", "pow", "prod", "reciprocal", "reduce_max",
    "reduce_mean", "reduce_min", "reduce_sum", "relu", "relu6", "remainder", "reshape", "round", "rsqrt", "select",
    "selu", "shape", "sigmoid", "sign", "silu", "sin", "sinh", "softmax", "softplus", "softsign", "split", "sqrt",
    "square", "squeeze", "stack", "std", "stop_gradient", "sub", "subtract", "sum", "swapaxes", "tan", "tanh", "tile",
    "transpose", "true_divide", "trunc", "unsqueeze", "unstack", "value_and_grad", "var", "where", "zeros",
    "zeros_like",
    "tensor_add", "tensor_div", "tensor_mul", "tensor_pow", "tensor_sub",
]
# fmt: on
