"""The error that docs/numerics.md allows each inexact primitive, given its operands."""

import math

import numpy as np

from tensorgraph.kernels.language.dtypes import as_array, compute_dtype, float_limits

ULPS = 4
LONGEST_RUN = 300  # Of roundings in a sum.


def check_inexact(primitive, operands, params, got):
    with np.errstate(all="ignore"):
        wide = [operand.astype(np.float64) for operand in operands]
        want = np.asarray(primitive.evaluate(*wide, **params))
        assert (got.shape, got.dtype) == (want.shape, operands[0].dtype)
        if primitive.name == "prod" or params.get("combine") == "mul":
            allowed, is_defined = _of_product(wide[0], params, want, got.dtype)
        elif primitive.name in ("sum", "scan", "matmul", "conv"):
            allowed, is_defined = _of_sum(primitive, wide, params, got.dtype)
        else:  # In float64 the reference has an error of its own.
            allowed, is_defined = (ULPS - 1 + (got.dtype == np.float64)) * _ulp(want, got.dtype), True
            is_zero = (want == 0) & (got == 0)
            assert (np.signbit(want) == np.signbit(got))[is_zero].all(), f"{primitive} gives a zero of the wrong sign"
        largest, rounded = float(float_limits(got.dtype).max), as_array(want, got.dtype)
        error = abs(np.clip(got.astype(np.float64), -largest, largest) - np.clip(want, -largest, largest))
        is_near = np.isfinite(want) & (error <= allowed + _ulp(want, got.dtype))
        is_wrong = is_defined & ~(is_near | (got == rounded) | (np.isnan(got) & np.isnan(want)))
    assert not is_wrong.any(), f"{primitive} gives {got[is_wrong][:3]} for {want[is_wrong][:3]}"


def _ulp(values, dtype):
    return np.spacing(np.minimum(abs(values), float(float_limits(dtype).max) / 2).astype(dtype)).astype(np.float64)


def _finite_size(x):
    return np.where(np.isfinite(x), abs(x), 0)


def _of_sum(primitive, operands, params, dtype):
    """A sum that could overflow on the way has no defined result."""
    limits, sizes = np.finfo(compute_dtype(dtype)), list(map(_finite_size, operands))
    terms = primitive.evaluate(*map(np.ones_like, sizes), **params)
    if primitive.name == "conv" and sizes[1].size:  # For Winograd's method.
        sizes[1] = np.broadcast_to(sizes[1].max(tuple(range(3, sizes[1].ndim)), keepdims=True), sizes[1].shape)
        terms = terms + 16
    total = primitive.evaluate(*sizes, **params)
    allowed = (np.minimum(terms, LONGEST_RUN) + terms / 128) * limits.eps * total + terms * limits.smallest_subnormal
    return allowed, total < limits.max / 2


def _of_product(x, params, want, dtype):
    """Nor has a product that could overflow or underflow on the way."""
    limits, axes = np.finfo(compute_dtype(dtype)), params.get("axes", params.get("axis"))
    reach = abs(np.log(np.where(_finite_size(x) > 0, abs(x), 1))).sum(axes, keepdims=True)
    count = np.ones_like(x).sum(axes, keepdims=True)
    return count * limits.eps * abs(want), reach < -math.log(limits.smallest_normal)
