"""NumPy's functions on tensors, with MindSpore's signatures and dtypes. They work in both modes, and differentiate."""

# ruff: noqa: F401, I001

from math import e, inf, nan, pi

# fmt: off
from ..compat.names import complete_modules as _complete_modules
from ..dtype import bool_, float16, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64
from . import fft
from .algebra import (
    cross, dot, inner, kron, matrix_power, multi_dot, outer, tensordot, trace,
)
from .creating import (
    arange, bartlett, blackman, diag, diagflat, empty, empty_like, eye, full, full_like, geomspace, hamming, hanning,
    identity, indices, ix_, linspace, logspace, meshgrid, mgrid, ogrid, ones, ones_like, rand, randint, randn, tri,
    vander, zeros, zeros_like,
)
from .elementwise import (
    abs, absolute, add, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, around, array_equal, array_equiv,
    bitwise_and, bitwise_not, bitwise_or, bitwise_xor, cbrt, ceil, clip, copysign, cos, cosh, deg2rad, divide, divmod,
    equal, exp, exp2, expm1, fabs, fix, float_power, floor, floor_divide, fmod, gcd, greater, greater_equal, heaviside,
    hypot, invert, isclose, isfinite, isinf, isnan, isneginf, isposinf, lcm, less, less_equal, log, log10, log1p, log2,
    logaddexp, logaddexp2, logical_and, logical_not, logical_or, logical_xor, matmul, maximum, minimum, mod, multiply,
    negative, not_equal, positive, power, rad2deg, radians, reciprocal, remainder, rint, round, sign, signbit, sin,
    sinh, sqrt, square, subtract, tan, tanh, true_divide, trunc,
)
from .histograms import (
    histogram, histogram2d, histogram_bin_edges, histogramdd,
)
from .operands import (
    array, array_str, asarray, asfarray, copy, isscalar, promote_types, result_type,
)
from .padding import (
    pad,
)
from .reducing import (
    all, amax, amin, any, argmax, argmin, average, bincount, corrcoef, count_nonzero, cov, cumprod, cumsum, max, mean,
    min, nancumsum, nanmax, nanmean, nanmin, nanstd, nansum, nanvar, norm, prod, ptp, sometrue, std, sum, var,
)
from .selecting import (
    apply_along_axis, apply_over_axes, argsort, argwhere, choose, diag_indices, diagonal, digitize, in1d, intersect1d,
    isin, nonzero, piecewise, ravel_multi_index, searchsorted, select, setdiff1d, sort, take, take_along_axis, tril,
    tril_indices, tril_indices_from, triu, triu_indices, triu_indices_from, unique, unravel_index, where,
)
from .shaping import (
    append, array_split, atleast_1d, atleast_2d, atleast_3d, broadcast_arrays, broadcast_to, column_stack, concatenate,
    dsplit, dstack, expand_dims, flip, fliplr, flipud, hsplit, hstack, moveaxis, ravel, repeat, reshape, roll, rollaxis,
    rot90, size, split, squeeze, stack, swapaxes, tile, transpose, vsplit, vstack,
)
from .signals import (
    convolve, correlate, diff, ediff1d, gradient, interp, polyadd, polyder, polyint, polymul, polysub, polyval, trapz,
    unwrap,
)
# fmt: on

int_, uint, float_ = int32, uint32, float32
PINF, NINF = inf, -inf
newaxis = None

_complete_modules()
