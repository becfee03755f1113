"""Choosing how a ``dot`` runs: in cuBLAS, as tiles of our own, or as plain sums."""

from collections.abc import Sequence

import numpy as np

from ...backend import Tf32
from ...language.dtypes import is_floating
from ...language.kernel import Kernel
from ...language.rewrite import ExtraBuffers, coalesce, expand_dot, unroll, without_idle_axes
from . import gemm, tiles
from .contraction import Contraction, contraction_of

_FEW = 4  # With no more rows or columns than this, a convolution has too little to reuse.
_MOST_TAPS = 32  # That are written out.


def refine(kernel: Kernel, buffers: ExtraBuffers, tf32: Tf32) -> Sequence[Kernel | gemm.Gemm | tiles.Tiled]:
    """Return the steps of a kernel that has a ``dot``."""
    kernel = without_idle_axes(kernel)
    product = contraction_of(kernel)
    dot, (rows, columns, _, _) = kernel.body[product.number], product.sizes(kernel)
    is_thin = dot.is_convolution and min(rows, columns) <= _FEW and _taps(kernel, product)
    if is_floating(dot.dtype) and product.rows and product.columns and not is_thin:
        # Tensor cores are worth a copy of the patches. Without them, the copy would cost as much as the product.
        is_ours = dot.is_convolution and dot.dtype == np.float32 and not tf32.convolution
        if steps := (is_ours and tiles.split(kernel, product, buffers)) or gemm.split(kernel, product, buffers):
            return steps
    sums = expand_dot(kernel)
    for axis in sorted(_taps(kernel, product) if dot.is_convolution else (), reverse=True):
        sums = unroll(sums, axis)
    return [coalesce(without_idle_axes(sums))]


def _taps(kernel: Kernel, product: Contraction) -> list[int]:
    """Return the short axes of a window. They are summed over, or kept if the result is the filters' gradient."""
    taps: list[int] = []
    is_short = kernel.size(product.depth) < kernel.size(product.rows + product.columns)
    for axis in reversed(product.depth if is_short else product.rows + product.columns):
        if kernel.size([*taps, axis]) <= _MOST_TAPS and len(taps) + 1 < len(kernel.extents):
            taps.append(axis)
    return taps
