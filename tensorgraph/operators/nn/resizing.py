"""Resizing images, one axis after another.

Which inputs each output reads, and with what weights, follows from the shapes alone, so NumPy works that out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import operator_error
from ...frontend.tensor.promotion import INT64, Operand, as_tensor, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.sizes import exact_quotient
from ..arguments import check_rank, extents, flag, one_of, per_axis
from ..arguments import extent as checked_extent
from ..composition import operator
from ..host import from_numbers
from ..index.indexing import take
from ..shape.arranging import repeat_each


def _sources(extent: int, size: int, mapping: str, ratio: float | None = None) -> np.ndarray:
    """Return where in an axis of `extent` each of `size` outputs lies. `ratio` overrides extent / size.

    The mapping lines up the first and last pixels ("corners"), the image's "edges", or the first pixel ("origin").
    """
    outputs = np.arange(size)
    if mapping == "corners":
        return outputs * (extent - 1) / max(size - 1, 1)
    half = 0.5 if mapping == "edges" else 0.0
    return ((outputs + half) * extent / size if ratio is None else (outputs + half) * ratio) - half


def _nearest(x: Tensor, axis: int, size: int, mapping: str, ratio: float | None) -> Tensor:
    extent = x.shape[axis]
    times = exact_quotient(size, extent)
    if type(times) is int and mapping != "corners" and ratio in (None, 1 / times):
        return repeat_each(x, times, axis)  # A plain repetition fuses with its readers.

    def positions(extent: int, size: int) -> list[np.ndarray]:
        sources = _sources(extent, size, mapping, ratio) + (0 if mapping == "origin" else 0.5)
        return [np.minimum(sources.astype(INT64), extent - 1)]

    return take(x, from_numbers(positions, (extent, size), [((size,), INT64)])[0], axis)


def _linear_taps(extent: int, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    below, fraction = np.divmod(sources.clip(0, extent - 1), 1)
    return np.stack([below, below + 1]), np.stack([1 - fraction, fraction])


def _cubic_taps(extent: int, sources: np.ndarray, is_centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return Keys's cubic convolution. As in MindSpore's `ops`, its slope and its border depend on the mapping."""
    positions = np.floor(sources) + np.arange(-1, 3)[:, None]
    distance, slope = abs(positions - sources), -0.5 if is_centred else -0.75
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    weights = np.where(distance <= 1, near, slope * (distance - 1) * (distance - 2) ** 2)
    weights = weights * ((positions >= 0) & (positions < extent)) if is_centred else weights
    return positions.clip(0, extent - 1), weights / weights.sum(0)


def _area_taps(extent: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an even average of the inputs that each output overlaps."""
    starts, stops = np.arange(size) * extent // size, -(-np.arange(1, size + 1) * extent // size)
    positions = starts + np.arange((stops - starts).max())[:, None]
    return positions, (positions < stops) / (stops - starts)


def _blended(x: Tensor, axis: int, size: int, method: str, mapping: str, ratio: float | None) -> Tensor:
    def taps(extent: int, size: int) -> list[np.ndarray]:
        sources = _sources(extent, size, mapping, ratio)
        if method == "area":
            positions, weights = _area_taps(extent, size)
        elif method in ("cubic", "mint cubic"):
            positions, weights = _cubic_taps(extent, sources, mapping == "edges" and method == "cubic")
        else:
            positions, weights = _linear_taps(extent, sources)
        # A tap without weight reads the zero outside the axis, since an infinite pixel would turn it into NaN.
        return [np.where(weights == 0, -1, positions), weights]

    numbers = x.shape[axis], size
    shape = {"linear": 2, "cubic": 4, "mint cubic": 4}.get(method) or len(taps(*map(int, numbers))[0]), size
    positions, weights = from_numbers(taps, numbers, [(shape, INT64), (shape, dtype_of(x))])
    return (take(x, positions, axis) * weights.reshape(shape + (1,) * (x.ndim - 1 - axis))).sum(axis)


@operator
def resize(
    image: Operand, rank: int, size: Any, method: str, mapping: str, ratios: Sequence[float] | None = None
) -> Tensor:
    """Resize the axes after N and C of a tensor of some rank.

    The method is "nearest", "linear", "area", "cubic", or "mint cubic", which is the same for each mapping.
    """
    x = as_tensor(image)
    check_rank(x.shape, "the input", rank)
    if 0 in x.shape[2:]:
        raise operator_error(ValueError, f"images of shape {x.shape} have no pixels")
    result = x if method == "nearest" else widened(x)
    for axis, extent in enumerate(per_axis(size, "size", rank - 2, check=checked_extent), start=2):
        ratio = ratios[axis - 2] if ratios else None
        if method == "nearest":
            result = _nearest(result, axis, extent, mapping, ratio)
        else:
            result = _blended(result, axis, extent, method, mapping, ratio)
    return convert(result, dtype_of(x))


def mapping_for(align_corners: bool, half_pixel_centers: bool) -> str:
    """Return the mapping from outputs to inputs that the two options of the resizing classes ask for."""
    if flag(align_corners, "align_corners") & flag(half_pixel_centers, "half_pixel_centers"):
        raise operator_error(ValueError, "align_corners and half_pixel_centers exclude each other")
    return "corners" if align_corners else "edges" if half_pixel_centers else "origin"


_MODES = {  # The method, and the rank that it needs.
    "nearest": ("nearest", None),
    "nearest-exact": ("nearest", None),
    "area": ("area", None),
    "linear": ("linear", 3),
    "bilinear": ("linear", 4),
    "trilinear": ("linear", 5),
    "bicubic": ("cubic", 4),
}


def _scaled(extent: int, factor: float) -> int:
    """Return an extent times a factor, rounded down. With a factor such as 2 or 1.5, a size stays one."""
    numerator, denominator = float(factor).as_integer_ratio()
    return extent * numerator // denominator if denominator <= 1 << 16 else math.floor(extent * factor)


@operator
def interpolate(
    input: Operand,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize the axes after N and C, to a size or by a factor. A recomputed factor is the ratio of the whole sizes."""
    return interpolated(input, size, scale_factor, mode, align_corners, recompute_scale_factor, is_mint=False)


def interpolated(
    input: Operand,
    size: int | Sequence[int] | None,
    scale_factor: float | Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    is_mint: bool,
) -> Tensor:
    """Do `interpolate`. In `ops` a linear result of one element is the first input, and `mint` has its own cubic."""
    x, (method, rank) = as_tensor(input), _MODES[one_of(mode, "mode", *_MODES)]
    check_rank(x.shape, "the input", 3, 5)
    if (size is None) == (scale_factor is None):
        raise operator_error(ValueError, "takes exactly one of size and scale_factor")
    if size is not None and recompute_scale_factor:
        raise operator_error(ValueError, "recompute_scale_factor goes with scale_factor, not with size")
    if align_corners is not None and rank is None:
        raise operator_error(ValueError, f"mode {mode!r} takes no align_corners")
    ratios = None
    if scale_factor is not None:
        factors = scale_factor if isinstance(scale_factor, Sequence) else [scale_factor] * (x.ndim - 2)
        if len(factors) != x.ndim - 2 or min(factors) <= 0:
            raise operator_error(ValueError, f"scale_factor {scale_factor} does not suit shape {x.shape}")
        size = [_scaled(extent, factor) for extent, factor in zip(x.shape[2:], factors, strict=True)]
        ratios = None if recompute_scale_factor else [1 / float(factor) for factor in factors]
    is_lone = not is_mint and mode == "linear" and extents(size, "size") == (1,)
    mapping = "corners" if align_corners or is_lone else "origin" if mode == "nearest" else "edges"
    return resize(x, rank or x.ndim, size, "mint cubic" if is_mint and method == "cubic" else method, mapping, ratios)
