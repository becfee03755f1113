"""MindSpore's torch-style functions. One whose arguments and results are those of an operator is that operator."""

# isort: skip_file
from ..compat.names import complete_modules as _complete_modules
from ..operators.index.data_dependent import masked_select, nonzero, unique_consecutive, where
from ..operators.index.data_dependent import sorted_unique as unique
from ..operators.index.gathering import gather_elements as gather
from ..operators.index.gathering import take_flat as take
from ..operators.linalg.einsum import einsum
from ..operators.linalg.matrix_product import matmul
from ..operators.linalg.products import addbmm, addmm, addmv, baddbmm, cross, mm, outer
from ..operators.linalg.solving import inverse
from ..operators.math.arithmetic import abs, add, ceil, clamp, div, floor, floor_divide, fmod, maximum, minimum, mul
from ..operators.math.arithmetic import neg, pow, reciprocal, remainder, round, sign, square, sub, trunc
from ..operators.math.complex_numbers import imag, polar, real
from ..operators.math.cumulative import cumprod
from ..operators.math.elementary import acos, acosh, asin, asinh, atan, atan2, atanh, cos, cosh, erf, erfc, exp, expm1
from ..operators.math.elementary import log, log1p, log2, log10, rsqrt, sin, sinh, tan, tanh
from ..operators.math.logic import bitwise_and, bitwise_or, bitwise_xor, greater, greater_equal, isfinite, isinf, isnan
from ..operators.math.logic import equal as eq
from ..operators.math.logic import isneginf, less, less_equal, logical_and, logical_not, logical_or, logical_xor
from ..operators.math.logic import not_equal
from ..operators.math.pointwise import addcdiv, addcmul, exp2, float_power, gcd, isclose, lerp, logaddexp, logaddexp2
from ..operators.math.pointwise import nan_to_num, sinc, xlogy
from ..operators.math.sorting import kthvalue, searchsorted
from ..operators.math.special import erfinv
from ..operators.math.statistics import histc
from ..operators.nn.activations import sigmoid
from ..operators.shape.arranging import dstack, hstack, ravel, roll, t, unbind
from ..operators.shape.creation import arange, eye, full_like, linspace, ones_like, zeros_like
from ..operators.shape.diagonals import tril, triu
from ..operators.shape.movement import broadcast_to, flip, reshape, swapaxes, tile, unsqueeze
from . import linalg, nn, optim, special
from ._arrays import cat, chunk, clone, diag, flatten, index_add, index_select, narrow, permute, repeat_interleave
from ._arrays import scatter, scatter_add, select, split, squeeze, stack, transpose
from ._creation import bernoulli, empty, empty_like, full, meshgrid, multinomial, normal, ones, rand, rand_like
from ._creation import randint, randint_like, randn, randn_like, randperm, zeros
from ._math import allclose, bitwise_not, bmm, cdist, dot, equal, frac, item, mv, softmax, sqrt, trace, triangular_solve
from ._reductions import all, amax, amin, any, argmax, argmin, argsort, bincount, count_nonzero, cummax, cummin, cumsum
from ._reductions import diff, logsumexp, max, mean, median, min, nansum, norm, prod, sort, std, std_mean, sum, topk
from ._reductions import var, var_mean
from .nn import functional
from .nn.functional import conv2d

arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh = acos, acosh, asin, asinh, atan, atan2, atanh
ge, gt, le, lt, ne = greater_equal, greater, less_equal, less, not_equal
clip, concat, divide, fix, negative = clamp, cat, div, trunc, neg

_complete_modules()
