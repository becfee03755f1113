"""ONNX's Resize, one axis after another. NumPy works out which inputs each output reads, and with what weights."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ...frontend.tensor.promotion import BOOL, INT64, convert, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.sizes import exact_quotient, is_same
from ...operators.host import from_numbers
from ...operators.index.indexing import take
from ...operators.math.logic import select
from ...operators.shape.arranging import repeat_each
from .values import Value, numbers, reads, unsupported

_ROUNDINGS: dict[str, Any] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_CROPPING = "tf_crop_and_resize"


class _Method(NamedTuple):
    mode: str
    mapping: str
    rounding: str
    slope: float
    excludes_outside: bool
    antialiases: bool


def _sources(mapping: str, extent: int, size: int, scale: float, region: tuple[float, float]) -> np.ndarray:
    """Return where each output lies in the input."""
    at, (start, end), exact = np.arange(size), region, extent * scale
    centred = (at + 0.5) / scale - 0.5
    if mapping == _CROPPING:
        return (extent - 1) * (start + at * (end - start) / (exact - 1) if size > 1 else at + (start + end) / 2)
    mappings = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + extent / 2 * (1 - size / exact),
        "pytorch_half_pixel": centred if size > 1 else at * 0.0,
        "tf_half_pixel_for_nn": centred + 0.5,
        "align_corners": at * (extent - 1) / max(size - 1, 1),
        "asymmetric": at / scale,
    }
    if mapping not in mappings:
        raise unsupported(f"the coordinate_transformation_mode {mapping}")
    return mappings[mapping]


def _reach(method: _Method, scale: float) -> int:
    """Return how many taps lie on either side of a source."""
    return math.ceil((2 if method.mode == "cubic" else 1) / (min(scale, 1) if method.antialiases else 1))


def _taps(fields: Any, given: float | None, region: Any, extent: int, size: int) -> list[np.ndarray]:
    """Return positions and weights of shape (taps, size), and where the source lies outside."""
    method, scale = _Method(*fields), given or size / extent
    sources = _sources(method.mapping, extent, size, scale, region)
    is_outside = (sources < 0) | (sources > extent - 1)
    if method.mode == "nearest":
        return [_ROUNDINGS[method.rounding](sources).clip(0, extent - 1)[None], np.ones((1, size)), is_outside]
    reach, slope = _reach(method, scale), method.slope
    positions = np.floor(sources) + np.arange(1 - reach, reach + 1)[:, None]
    gap = abs(positions - sources) * (min(scale, 1) if method.antialiases else 1)
    near, far = ((slope + 2) * gap - (slope + 3)) * gap**2 + 1, slope * (gap - 1) * (gap - 2) ** 2
    weights = np.where(gap <= 1, near, far * (gap < 2)) if method.mode == "cubic" else (1 - gap).clip(0)
    if method.excludes_outside:
        weights = weights * ((positions >= 0) & (positions < extent))
    return [positions.clip(0, extent - 1), weights / weights.sum(0), is_outside]


def _along(x: Tensor, axis: int, size: int, scale: float | None, method: _Method, region: Any, fill: float) -> Tensor:
    extent, is_nearest = x.shape[axis], method.mode == "nearest"
    if is_same(size, extent) and scale in (None, 1) and method.mapping != _CROPPING:
        return x
    times = exact_quotient(size, extent)
    repeats = (method.mapping, method.rounding) == ("asymmetric", "floor") or (
        method.mapping.endswith("half_pixel") and method.rounding.startswith("round")
    )
    if is_nearest and repeats and type(times) is int and scale in (None, times):
        return repeat_each(x, times, axis)  # A plain repetition fuses with its readers.
    count = 1 if is_nearest else 2 * _reach(method, scale or (size / extent if method.antialiases else 1))
    types = [((count, size), INT64), ((count, size), dtype_of(x)), ((size,), BOOL)]
    taps = functools.partial(_taps, tuple(method), scale, region)
    positions, weights, is_outside = from_numbers(taps, (extent, size), types)
    after = (1,) * (x.ndim - 1 - axis)
    if is_nearest:
        result = take(x, positions[0], axis)
    else:
        result = (take(x, positions, axis) * weights.reshape(count, size, *after)).sum(axis)
    return select(is_outside.reshape(size, *after), fill, result) if method.mapping == _CROPPING else result


@reads("Upsample", settings=[1])
def _upsample(x: Tensor, scales: Value, mode: str = "nearest") -> Tensor:
    return _resize(
        x, None, scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode="floor", opset=11
    )


@reads("Resize", settings=[1, 2, 3])
def _resize(
    x: Tensor,
    roi: Value = None,
    scales: Value = None,
    sizes: Value = None,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    *,
    opset: int,
) -> Tensor:
    if opset < 11:
        return _upsample(x, roi, mode)
    chosen, factors, wanted = [axis % x.ndim for axis in axes or range(x.ndim)], numbers(scales), numbers(sizes)
    extents = [x.shape[axis] for axis in chosen]
    if not wanted:
        pairs = zip(extents, factors, strict=True)
        wanted = [extent * int(factor) if factor % 1 == 0 else math.floor(extent * factor) for extent, factor in pairs]
    elif keep_aspect_ratio_policy != "stretch":
        choose = min if keep_aspect_ratio_policy == "not_larger" else max
        factors = [choose(size / extent for size, extent in zip(wanted, extents, strict=True))] * len(chosen)
        wanted = [math.floor(extent * factors[0] + 0.5) for extent in extents]
    mapping = coordinate_transformation_mode
    method = _Method(mode, mapping, nearest_mode, cubic_coeff_a, bool(exclude_outside), bool(antialias))
    bounds = numbers(roi) if mapping == _CROPPING else [0] * len(chosen) + [1] * len(chosen)
    result, dtype = (x, dtype_of(x)) if mode == "nearest" else (working(x)[0], dtype_of(x))
    for n, (axis, size) in enumerate(zip(chosen, wanted, strict=True)):
        region = bounds[n], bounds[n + len(chosen)]
        result = _along(result, axis, size, factors[n] if factors else None, method, region, extrapolation_value)
    return convert(result, dtype)
