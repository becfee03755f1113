"""New tensors: constant, evenly spaced, triangular and random ones, grids and windows."""

# ruff: noqa: N803

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import operator_error
from ..frontend.tensor.promotion import FLOAT32, FLOAT64, INT32, INT64, convert
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import is_floating, is_integral, kind_of
from ..operators.arguments import check_rank, extent, integer, one_axis, one_of, sizes, spread_out
from ..operators.composition import strong_zeros
from ..operators.host import require
from ..operators.math import signal
from ..operators.math.logic import select
from ..operators.random import sampling
from ..operators.shape import arranging, creation, diagonals, movement
from ..operators.shape.creation import counting
from .operands import ArrayLike, _common, _finished, _resolved, asarray

Sizes = int | Sequence[int]


def full(shape: Sizes, fill_value: ArrayLike, dtype: Any = None) -> Tensor:
    """Return a value, or a tensor, repeated to fill a shape."""
    return movement.broadcast_to(asarray(fill_value, dtype), sizes(shape))


def zeros(shape: Sizes, dtype: Any = FLOAT32) -> Tensor:
    """Return zeros."""
    return full(shape, 0.0, dtype)


def ones(shape: Sizes, dtype: Any = FLOAT32) -> Tensor:
    """Return ones."""
    return full(shape, 1.0, dtype)


def empty(shape: Sizes, dtype: Any = FLOAT32) -> Tensor:
    """Return a tensor that is yet to be filled. It holds zeros."""
    return zeros(shape, dtype)


def full_like(a: ArrayLike, fill_value: ArrayLike, dtype: Any = None, shape: Sizes | None = None) -> Tensor:
    """Return one value everywhere, by default in the dtype and shape of `a`."""
    x = asarray(a)
    return full(x.shape if shape is None else shape, fill_value, x.dtype if dtype is None else dtype)


def zeros_like(a: ArrayLike, dtype: Any = None, shape: Sizes | None = None) -> Tensor:
    """Return zeros, by default in the dtype and shape of `a`."""
    return full_like(a, 0, dtype, shape)


def ones_like(a: ArrayLike, dtype: Any = None, shape: Sizes | None = None) -> Tensor:
    """Return ones, by default in the dtype and shape of `a`."""
    return full_like(a, 1, dtype, shape)


def empty_like(prototype: ArrayLike, dtype: Any = None, shape: Sizes | None = None) -> Tensor:
    """Return `empty`, by default in the prototype's dtype and shape."""
    return zeros_like(prototype, dtype, shape)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Tensor:
    """Return start, start + step, ... short of stop: int32 if all three are integers, and else float32."""
    values = creation.arange(start, stop, 1 if step is None else step, dtype=dtype and _resolved(dtype))
    return convert(values, INT32) if dtype is None and dtype_of(values) == INT64 else values


def _spaced(start: ArrayLike, stop: ArrayLike, num: int, endpoint: bool, axis: int) -> tuple[Tensor, Tensor]:
    """Return the samples and their step, in float64."""
    first, last, count = asarray(start, FLOAT64), asarray(stop, FLOAT64), extent(num, "num", 0)
    gaps = count - 1 if endpoint else count
    step = (last - first) / max(gaps, 1)
    counts = counting(count, step.ndim, FLOAT64)
    samples = select(counts == max(gaps, 1), last, first + counts * step)
    return arranging.movedim(samples, 0, one_axis(axis, samples.shape)), step if gaps > 0 else step * math.nan


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    """Return `num` evenly spaced samples, and with `retstep` their spacing too."""
    samples, step = _spaced(start, stop, num, endpoint, axis)
    wanted = _resolved(dtype or FLOAT32)
    samples = convert(samples.floor() if is_integral(wanted) else samples, wanted)
    return (samples, convert(step, wanted if is_floating(wanted) else FLOAT32)) if retstep else samples


@strong_zeros
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    """Return `base` to evenly spaced powers."""
    return _finished(base ** _spaced(start, stop, num, endpoint, axis)[0], dtype or FLOAT32)


@strong_zeros
def geomspace(
    start: ArrayLike, stop: ArrayLike, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    """Return `num` samples from start to stop, of which neighbours have one ratio."""
    first, last = asarray(start, FLOAT64), asarray(stop, FLOAT64)
    require((first != 0) & (last != 0), ValueError, "neither end may be zero")
    samples = first * 10.0 ** _spaced(0, (last / first).log10(), num, endpoint, 0)[0]
    return _finished(arranging.movedim(samples, 0, axis), dtype or FLOAT32)


def _offsets(rows: int, columns: int | None) -> Tensor:
    """Return the number of the diagonal on which each place of a matrix lies."""
    return diagonals.offsets(extent(rows, "N", 0), extent(rows if columns is None else columns, "M", 0))


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = FLOAT32) -> Tensor:
    """Return a matrix with ones on diagonal k, and zeros elsewhere."""
    return _finished(_offsets(N, M) == integer(k, "k"), dtype or FLOAT32)


def identity(n: int, dtype: Any = FLOAT32) -> Tensor:
    """Return the identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = FLOAT32) -> Tensor:
    """Return a matrix with ones on and below diagonal k, and zeros above."""
    return _finished(_offsets(N, M) <= integer(k, "k"), dtype or FLOAT32)


def diag(v: ArrayLike, k: int = 0) -> Tensor:
    """Return diagonal k of a matrix; or a matrix with a vector on that diagonal."""
    x = asarray(v)
    check_rank(x.shape, "v", 1, 2)
    return diagonals.diagflat(x, k) if x.ndim == 1 else diagonals.diagonal(x, k)


def diagflat(v: ArrayLike, k: int = 0) -> Tensor:
    """Return a matrix with all the elements along diagonal k."""
    return diagonals.diagflat(asarray(v), k)


@strong_zeros
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return a row for each element of a vector, with its powers from N - 1 down to 0, or up."""
    powers = creation.vander(asarray(x), N)
    return powers if increasing else movement.flip(powers, [1])


def ix_(*args: ArrayLike) -> tuple[Tensor, ...]:
    """Lay each vector along an axis of its own, so that together they index a block. A mask gives its positions."""
    vectors = list(map(asarray, args))
    for vector in vectors:
        check_rank(vector.shape, "each index", 1)
    return _open_grid([x.nonzero().ravel() if kind_of(dtype_of(x)) == "b" else x for x in vectors])


def _open_grid(vectors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    axes = range(len(vectors))
    return tuple(x.reshape([x.size if other == axis else 1 for other in axes]) for axis, x in enumerate(vectors))


def meshgrid(*xi: ArrayLike, sparse: bool = False, indexing: str = "xy") -> list[Tensor]:
    """Spread each vector along an axis of its own. With "xy" rather than "ij", the first two axes change places."""
    vectors = [asarray(x).ravel() for x in xi]
    if not sparse:
        return list(creation.meshgrid(*vectors, indexing=indexing))
    is_swapped = one_of(indexing, "indexing", "xy", "ij") == "xy" and len(vectors) > 1
    return [x.swapaxes(0, 1) if is_swapped else x for x in _open_grid(vectors)]


def indices(dimensions: Sequence[int], dtype: Any = INT32, sparse: bool = False) -> Any:
    """Return each place's coordinates, stacked along a first axis; or, if `sparse`, one open grid for each axis."""
    vectors = [arange(extent, dtype=dtype) for extent in sizes(dimensions, "dimensions")]
    return _open_grid(vectors) if sparse else movement.stack(meshgrid(*vectors, indexing="ij"))


class _Grid:
    """Makes coordinates from slices. An imaginary step is a number of samples, of which the last is the stop."""

    def __init__(self, is_sparse: bool) -> None:
        self._is_sparse = is_sparse

    def __getitem__(self, keys: slice | tuple[slice, ...]) -> Any:
        if isinstance(keys, slice):
            if isinstance(keys.step, complex):
                return linspace(keys.start or 0, keys.stop, int(abs(keys.step)))
            return arange(keys.start or 0, keys.stop, keys.step)
        if not isinstance(keys, tuple):
            raise operator_error(TypeError, f"a grid takes slices, not {keys!r}")
        grids = meshgrid(*_common(*(self[key] for key in keys)), sparse=self._is_sparse, indexing="ij")
        return grids if self._is_sparse else movement.stack(grids)


mgrid = _Grid(is_sparse=False)
ogrid = _Grid(is_sparse=True)


def rand(*shape: Any, dtype: Any = FLOAT32) -> Tensor:
    """Draw uniformly from [0, 1); without a shape, a vector of one element."""
    return sampling.rand(spread_out(shape or (1,)), dtype=_resolved(dtype))


def randn(*shape: Any, dtype: Any = FLOAT32) -> Tensor:
    """Draw standard normals; without a shape, a vector of one element."""
    return sampling.randn(spread_out(shape or (1,)), dtype=_resolved(dtype))


def randint(minval: int, maxval: int | None = None, shape: Sizes | None = None, dtype: Any = INT32) -> Tensor:
    """Draw integers from minval up to, but without, maxval; or, given one bound, from 0 up to that."""
    low, high = (0, minval) if maxval is None else (minval, maxval)
    return sampling.randint(low, high, sizes(1 if shape is None else shape), dtype=_resolved(dtype))


def _window(function: Callable[..., Tensor], length: int) -> Tensor:
    return function(max(integer(length, "M"), 0), periodic=False, dtype=np.float32)


def bartlett(M: int) -> Tensor:
    """Return a triangular window of M points."""
    return _window(signal.bartlett_window, M)


def blackman(M: int) -> Tensor:
    """Return Blackman's window of M points."""
    return _window(signal.blackman_window, M)


def hamming(M: int) -> Tensor:
    """Return Hamming's window of M points."""
    return _window(signal.hamming_window, M)


def hanning(M: int) -> Tensor:
    """Return Hann's window of M points."""
    return _window(signal.hann_window, M)
