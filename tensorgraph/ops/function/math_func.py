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
    floor_divide,
    floor_mod,
    fmod,
    maximum,
    minimum,
    mul,
    neg,
    pow,
    reciprocal,
    remainder,
    round,
    sign,
    square,
    sub,
    true_divide,
    trunc,
    truncate_div,
    truncate_mod,
)
from ...functions.cumulative import cummax, cummin, cumprod, cumsum, diff, logcumsumexp, trapz
from ...functions.decompositions import lstsq, pinv, qr, svd
from ...functions.einsum import einsum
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
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    invert,
    isfinite,
    isinf,
    isnan,
    isneginf,
    isposinf,
    isreal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    masked_fill,
    not_equal,
    select,
    signbit,
)
from ...functions.norms import (
    cdist,
    clip_by_global_norm,
    clip_by_norm,
    cond,
    dist,
    matrix_norm,
    norm,
    pdist,
    renorm,
    vector_norm,
)
from ...functions.pointwise import (
    addcdiv,
    addcmul,
    approximate_equal,
    copysign,
    deg2rad,
    eps,
    exp2,
    float_power,
    fmax,
    fmin,
    frac,
    gcd,
    heaviside,
    hypot,
    inv,
    isclose,
    lcm,
    ldexp,
    lerp,
    logaddexp,
    logaddexp2,
    logit,
    nan_to_num,
    population_count,
    positive,
    rad2deg,
    sinc,
    xdivy,
    xlogy,
)
from ...functions.products import (
    addbmm,
    addmm,
    addmv,
    addr,
    baddbmm,
    batch_dot,
    bmm,
    cross,
    dot,
    inner,
    kron,
    mm,
    mv,
    outer,
    tensor_dot,
    trace,
    vecdot,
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
from ...functions.solving import (
    adjoint,
    cholesky,
    cholesky_inverse,
    cholesky_solve,
    det,
    inverse,
    logdet,
    lu_solve,
    lu_unpack,
    matrix_exp,
    matrix_power,
    matrix_solve,
    slogdet,
)
from ...functions.sorting import (
    argsort,
    bucketize,
    intopk,
    median,
    msort,
    nanmedian,
    nanquantile,
    quantile,
    searchsorted,
    sort,
    top_k,
    topk,
)
from ...functions.special import (
    bessel_i0,
    bessel_i0e,
    bessel_i1,
    bessel_i1e,
    digamma,
    erfinv,
    i0,
    lgamma,
    mvlgamma,
    polygamma,
    zeta,
)
from ...functions.statistics import aminmax, bincount, count_nonzero, cov, histc, nanmean, nansum, std_mean, var_mean

absolute = abs
clip = clamp
divide = div
eq = equal
floordiv = tensor_floordiv = floor_divide
floormod = tensor_mod = floor_mod
ge = tensor_ge = greater_equal
gt = tensor_gt = greater
le = tensor_le = less_equal
lt = tensor_lt = less
multiply = mul
ne = not_equal
negative = neg
subtract = sub
tensor_div = div
tensor_add = add
tensor_mul = mul
tensor_pow = pows = pow
tensor_sub = sub
reduce_max = amax
reduce_min = amin
reduce_mean = mean
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
accumulate_n = addn
ger = outer
log_matrix_determinant = slogdet
matrix_determinant = det
sgn = sign
tensor_exp = exp
tensor_expm1 = expm1
