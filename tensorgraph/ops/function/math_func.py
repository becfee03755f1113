"""Arithmetic, logic, reductions, sorting and linear algebra."""

from ...functions.arithmetic import (
    abs,
    add,
    addn,
    ceil,
    clamp,
    clip_by_value,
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
from ...functions.elementary import (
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
from ...functions.linear import matmul
from ...functions.logic import (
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
from ...functions.reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    logsumexp,
    max,
    mean,
    min,
    prod,
    reduce_sum,
    std,
    sum,
    var,
)

absolute = abs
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
