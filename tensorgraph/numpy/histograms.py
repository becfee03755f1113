"""Histograms. Their counts are floats, as MindSpore's are."""

from __future__ import annotations

import math
from typing import Any

from ..errors import operator_error
from ..frontend.tensor.promotion import FLOAT32, FLOAT64, INT64, as_float, convert, working
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..operators.arguments import check_rank, positive
from ..operators.host import require
from ..operators.index import indexing
from ..operators.math.logic import select
from ..operators.shape import movement
from .creating import ix_, linspace, ones, zeros
from .operands import ArrayLike, asarray
from .selecting import searchsorted


def histogram_bin_edges(a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike = None) -> Tensor:
    """Return the edges given, or those of equal parts of a range, by default the data's, whatever the weights."""
    x = as_float(asarray(a))
    if isinstance(bins, str):
        raise operator_error(NotImplementedError, f"bins must be a number or edges; the rule {bins!r} is not supported")
    if (edges := asarray(bins)).ndim:
        check_rank(edges.shape, "bins", 1)
        require(edges[1:] >= edges[:-1], ValueError, "the edges of the bins must not fall")
        return edges
    bounds = range if range is not None else (x.amin(), x.amax()) if x.size else (0, 1)
    low, high = (asarray(bound, FLOAT64) for bound in bounds)
    require((low <= high) & (high - low).isfinite(), ValueError, "the range must be finite, and must not fall")
    margin = convert(low == high, FLOAT64) / 2
    return linspace(low - margin, high + margin, positive(bins, "bins") + 1, dtype=x.dtype)


def _counts(columns: list[Tensor], edges: list[Tensor], weights: ArrayLike, density: bool) -> Tensor:
    shape, count = tuple(row.size - 1 for row in edges), columns[0].size
    amounts, dtype = (ones(count, INT64), FLOAT32) if weights is None else working(asarray(weights).ravel())
    if amounts.size != count:
        raise operator_error(ValueError, f"got {amounts.size} weights for {count} samples")
    cells, is_inside = zeros(count, INT64), ones(count, bool)
    for column, row in zip(columns, edges, strict=True):
        # The last bin includes its upper edge.
        cells = cells * (row.size - 1) + (searchsorted(row, column, "right") - 1).clamp(max=row.size - 2)
        is_inside = is_inside & (column >= row[0]) & (column <= row[-1])
    base = zeros(math.prod(shape), dtype_of(amounts))
    counts = as_float(indexing.scatter_along(base, select(is_inside, cells, -1), amounts, 0, "add")).reshape(shape)
    if density:
        counts = counts / counts.sum()
        for widths in ix_(*(row[1:] - row[:-1] for row in edges)):
            counts = counts / widths
    return convert(counts, dtype)


def histogram(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike = None, density: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the count, weight or density in each bin, and the edges of the bins."""
    edges = histogram_bin_edges(a, bins, range)
    return _counts([asarray(a).ravel()], [edges], weights, density), edges


def _is_listed(bins: Any) -> bool:
    return isinstance(bins, list | tuple) or bool(getattr(bins, "shape", ()))


def histogramdd(
    sample: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike = None, density: bool = False
) -> tuple[Tensor, list[Tensor]]:
    """Return the histogram of a tensor's rows, or of a list of coordinates, and the edges along each axis."""
    points = asarray(sample)
    check_rank(points.shape, "sample", 1, 2)
    columns = [points] if points.ndim == 1 else list(movement.unstack(points, int(hasattr(sample, "shape"))))
    each = bins if _is_listed(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    if not len(each) == len(ranges) == len(columns):
        raise operator_error(ValueError, f"needs bins and a range for each of {len(columns)} coordinates")
    edges = [histogram_bin_edges(*arguments) for arguments in zip(columns, each, ranges, strict=True)]
    return _counts(columns, edges, weights, density), edges


def histogram2d(
    x: ArrayLike, y: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike = None, density: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the histogram of the points (x, y), and the edges along either axis."""
    is_shared = _is_listed(bins) and len(bins) != 2
    counts, edges = histogramdd([x, y], [bins, bins] if is_shared else bins, range, weights, density)
    return counts, edges[0], edges[1]
