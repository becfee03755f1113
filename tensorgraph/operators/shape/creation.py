"""New tensors, and conversion."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.ranges import between, count_of
from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import FLOAT32, FLOAT64, INT32, INT64, Operand, as_tensor, convert, in_dtype, promote
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_complex, is_floating, is_integral
from ...kernels.language.sizes import Size
from ..arguments import check_rank, extent, one_axis, one_of, positive, sizes
from ..composition import operator
from ..math.logic import select
from .movement import broadcast_to, expand_dims, reshape


@operator
def cast(input: Operand, dtype: Any) -> Tensor:
    """Convert to a dtype. Floats become integers by truncation, and complex numbers real by their real part."""
    if isinstance(input, Tensor) and is_complex(dtype_of(input)):
        return apply(p.cast, input, dtype=_to_numpy(dtype))
    converted = in_dtype(input, _to_numpy(dtype))
    return apply(p.identity, converted) if converted is input else converted


@operator
def type_as(input: Operand, other: Tensor) -> Tensor:
    """Convert to another tensor's dtype."""
    return cast(input, other.dtype)


@operator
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


@operator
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


def fill(type: Any, shape: Sequence[int], value: Operand) -> Tensor:
    """Return a tensor that holds one value everywhere."""
    return full(shape, value, dtype=type)


def fills(x: Operand, value: Operand) -> Tensor:
    """Return one value everywhere, in the input's shape and dtype."""
    return full_like(x, value)


@operator
def scalar_to_tensor(input_x: float, dtype: Any = FLOAT32) -> Tensor:
    """Return a number as a 0-d tensor."""
    return full((), input_x, dtype=dtype)


@operator
def scalar_to_array(input_x: float) -> Tensor:
    """Return a number as a 0-d tensor: int32 for an integer, and else float32."""
    return full((), input_x, dtype=INT32 if isinstance(input_x, int) else FLOAT32)


@operator
def tuple_to_array(input_x: Sequence[float]) -> Tensor:
    """Return numbers as a tensor: int32 if they are all integers, and else float32."""
    if not isinstance(input_x, tuple | list | range):
        raise operator_error(TypeError, f"expected a tuple of numbers, not {type(input_x).__name__}")
    return Tensor(tuple(input_x), INT32 if all(isinstance(item, int) for item in input_x) else FLOAT32)


def dyn_shape(input_x: Operand) -> Tensor:
    """Return a tensor's shape as an int64 tensor."""
    return Tensor(as_tensor(input_x).shape, INT64)


def counting(count: int, trailing: int = 0, dtype: np.dtype = INT64) -> Tensor:
    """Return 0, 1, ... short of `count`, along an axis that `trailing` axes of extent 1 follow."""
    return reshape(apply(p.iota, size=count, dtype=dtype), (count, *(1,) * trailing))


def _number(value: Any) -> Any:
    return as_tensor(value).item() if isinstance(value, Tensor) else value


@operator
def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None) -> Tensor:
    """Return start, start + step, ... short of end: int64 if all three are integers, and else float32."""
    start, end, step = map(_number, (0, start, step) if end is None else (start, end, step))
    if step == 0:
        raise operator_error(ValueError, "step must not be 0")
    if all(isinstance(number, int | np.integer) for number in (start, end, step)):
        start, end, step = (number if type(number) is Size else int(number) for number in (start, end, step))
        values = apply(p.iota, size=count_of(between(start, end, step)), dtype=INT64) * step + start
        return values if dtype is None else cast(values, dtype)
    # Whole bounds beside a size count as ints, which leaves the length a size.
    first, stride = (int(x) if type(end) is Size and type(x) is float and x.is_integer() else x for x in (start, step))
    counts = apply(p.iota, size=max(0, math.ceil((end - first) / stride)), dtype=FLOAT64)
    return cast(counts * step + start, FLOAT32 if dtype is None else dtype)


@operator
def range_(start: Any, end: Any, step: Any, maxlen: int = 1000000) -> Tensor:
    """Return start, start + step, ... short of end, which must be at most `maxlen` numbers. Tensors give the dtype."""
    dtype = dtype_of(promote(start, end, step)[0])
    start, end, step = map(_number, (start, end, step))
    if not step:
        raise operator_error(ValueError, "step must not be 0")
    # In the bounds' own precision, so that their rounding adds no number.
    count = np.ceil(float(dtype.type((end - start) / step))) if is_floating(dtype) else -((start - end) // step)
    if (end - start) * step < 0 or not count <= positive(maxlen, "maxlen"):
        raise operator_error(ValueError, f"steps of {step} do not get from {start} to {end} within maxlen {maxlen}")
    counts = counting(count if isinstance(count, int) else int(count), dtype=FLOAT64 if is_floating(dtype) else INT64)
    return cast(counts * step + start, dtype)


def _spaced(start: Operand, end: Operand, steps: int) -> Tensor:
    """Return `linspace` in float64."""
    first, last = (reshape(in_dtype(bound, FLOAT64), ()) for bound in (start, end))
    count = extent(steps, "steps", 0)
    counts, gaps = counting(count, dtype=FLOAT64), max(count - 1, 1)
    return select(counts == gaps, last, first + counts * ((last - first) / gaps))


@operator
def linspace(start: Operand, end: Operand, steps: int, *, dtype: Any = None) -> Tensor:
    """Return `steps` evenly spaced numbers, from start to end inclusive."""
    return cast(_spaced(start, end, steps), promote(start, end, floating=True)[0].dtype if dtype is None else dtype)


@operator
def logspace(start: Operand, end: Operand, steps: int, base: float = 10, *, dtype: Any = FLOAT32) -> Tensor:
    """Return `base` to the powers `linspace(start, end, steps)`."""
    return cast(base ** _spaced(start, end, steps), dtype)


@operator
def eye(n: int, m: int | None = None, dtype: Any = None) -> Tensor:
    """Return n rows of m columns, with ones on the diagonal and zeros elsewhere."""
    rows, columns = extent(n, "n", 0), extent(n if m is None else m, "m", 0)
    return cast(counting(rows, 1) == counting(columns), FLOAT32 if dtype is None else dtype)


@operator
def meshgrid(*inputs: Operand, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Spread each vector along an axis of its own. With "xy" rather than "ij", the first two axes change places."""
    vectors = list(map(as_tensor, inputs))
    for vector in vectors:
        check_rank(vector.shape, "each input", 0, 1)
    axes = list(range(len(vectors)))
    if one_of(indexing, "indexing", "xy", "ij") == "xy":
        axes[:2] = axes[:2][::-1]
    shape = [vectors[axis].size for axis in axes]
    return tuple(
        broadcast_to(reshape(vector, [vector.size if other == axis else 1 for other in range(len(axes))]), shape)
        for vector, axis in zip(vectors, axes, strict=True)
    )


@operator
def vander(x: Operand, N: int | None = None) -> Tensor:  # noqa: N803
    """Return a row for each element of a vector, with its powers from 0 up to N - 1."""
    x = as_tensor(x)
    check_rank(x.shape, "x", 1)
    return expand_dims(x, 1) ** counting(x.size if N is None else positive(N, "N"), dtype=dtype_of(x))


def integer_tensor(value: Operand, name: str) -> Tensor:
    """Return an operand that must hold integers, in int64."""
    x = as_tensor(value)
    if not is_integral(dtype_of(x)):
        raise operator_error(TypeError, f"{name} must have an integer dtype, not {dtype_of(x)}")
    return convert(x, INT64)


@operator
def one_hot(indices: Operand, depth: int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1) -> Tensor:
    """Add an axis of `depth` that holds `on_value` at each index. One outside range(depth) marks nothing."""
    labels = integer_tensor(indices, "indices")
    axis = one_axis(axis, labels.shape, new=1)
    classes = counting(extent(depth, "depth", 0), labels.ndim - axis)
    return select(expand_dims(labels, axis) == classes, on_value, off_value)


@operator
def sequence_mask(lengths: Operand, maxlen: int | None = None) -> Tensor:
    """Add a last axis that is true short of each length. Its extent is by default the greatest length."""
    counts = integer_tensor(lengths, "lengths")
    longest = max(int(counts.amax()), 0) if maxlen is None and counts.size else maxlen or 0
    return counting(extent(longest, "maxlen", 0)) < expand_dims(counts, -1)
