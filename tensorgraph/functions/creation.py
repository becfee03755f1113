"""New tensors, and conversion."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..dispatch import apply
from ..dtype import _to_numpy
from ..errors import operator_error
from ..ir import primitives as p
from .arguments import sizes
from .promotion import (
    FLOAT32,
    INT64,
    Operand,
    as_tensor,
    in_dtype,
)

if TYPE_CHECKING:
    from .._tensor import Tensor


def cast(input: Operand, dtype: Any) -> Tensor:
    """Convert to a dtype. Floats become integers by truncation."""
    converted = in_dtype(input, _to_numpy(dtype))
    return apply(p.identity, converted) if converted is input else converted


def full(size: int | Sequence[int], fill_value: Operand, *, dtype: Any = None) -> Tensor:
    """Return a tensor that holds one value everywhere."""
    value = as_tensor(fill_value) if dtype is None else in_dtype(fill_value, _to_numpy(dtype))
    if value.shape:
        raise operator_error(ValueError, f"fill_value must be a scalar, not of shape {value.shape}")
    return apply(p.broadcast, value, shape=sizes(size))


def zeros(size: int | Sequence[int], dtype: Any = None) -> Tensor:
    """Return zeros, float32 by default."""
    return full(size, 0.0, dtype=dtype)


def ones(shape: int | Sequence[int], dtype: Any = None) -> Tensor:
    """Return ones, float32 by default."""
    return full(shape, 1.0, dtype=dtype)


def full_like(input: Operand, fill_value: Operand, *, dtype: Any = None) -> Tensor:
    """Return one value everywhere, in the input's shape and by default its dtype."""
    x = as_tensor(input)
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype)


def zeros_like(input: Operand, *, dtype: Any = None) -> Tensor:
    """Return zeros in the input's shape and by default its dtype."""
    return full_like(input, 0, dtype=dtype)


def ones_like(input: Operand, *, dtype: Any = None) -> Tensor:
    """Return ones in the input's shape and by default its dtype."""
    return full_like(input, 1, dtype=dtype)


def arange(start: float = 0, end: float | None = None, step: float = 1, *, dtype: Any = None) -> Tensor:
    """Return start, start + step, ... short of end: int64 if all three are integers, and else float32."""
    start, end = (0, start) if end is None else (start, end)
    if step == 0:
        raise operator_error(ValueError, "step must not be 0")
    if all(isinstance(number, int | np.integer) for number in (start, end, step)):
        values = apply(p.iota, size=len(range(int(start), int(end), int(step))), dtype=INT64) * int(step) + int(start)
        return values if dtype is None else cast(values, dtype)
    counts = apply(p.iota, size=max(0, math.ceil((end - start) / step)), dtype=np.dtype(np.float64))
    return cast(counts * step + start, FLOAT32 if dtype is None else dtype)
