"""Weights in the order in which a product reads them: in *panels* of a few columns, each panel row after row."""

import dataclasses
import math

import numpy as np

from ...kernels.language.sizes import hint
from ..ir import primitives as p
from ..ir.node import Node
from ..ir.windows import LEAST_CHANNELS, conv

_LEAST_WORK = 1 << 16  # Multiply-adds.
_FEW_PANELS = 8
_LEAST_WINOGRAD_CHANNELS = 16

packed = dataclasses.replace(p.identity, name="packed", simplifications=(), is_stored=True)
assert conv.contraction
_conv_with_planes = dataclasses.replace(
    conv, name="conv_with_planes", contraction=dataclasses.replace(conv.contraction, has_planes=True)
)


def with_packed_weights(product: Node, panel: int) -> Node | None:
    """Return a product that reads its second operand through a `packed` node, if that is quicker."""
    x, weights = product.operands
    assert product.primitive.contraction
    depth = math.prod(product.primitive.contraction.depth(x, weights))
    # A product that uses each weight once, as for one token, reads them in any order.
    is_reused = hint(product.size) * hint(depth) >= max(2 * weights.size, _LEAST_WORK)
    if not is_reused or weights.dtype not in (np.float32, np.float64):
        return None
    if product.primitive is p.matmul:
        is_one_matrix = math.prod(weights.shape[:-2]) == 1 and weights.shape[-1] > 1
        return p.reshape(_matmul(x, weights, panel), shape=product.shape) if is_one_matrix else None
    is_wide = product.primitive is conv and weights.shape[1] >= LEAST_CHANNELS
    return p.reshape(_conv(product, panel), shape=product.shape) if is_wide else None


def _matmul(x: Node, weights: Node, panel: int) -> Node:
    depth, columns = weights.shape[-2:]
    # Cutting off a last panel's spare columns takes a further kernel, which few columns do not repay.
    width = panel if columns % panel == 0 or columns > _FEW_PANELS * panel else columns
    count = -(-columns // width)
    whole = p.pad_along(p.reshape(weights, shape=(depth, columns)), 1, 0, count * width - columns)
    panels = packed(p.transpose(p.reshape(whole, shape=(depth, count, width)), order=(1, 0, 2)))
    sums = p.matmul(p.reshape(x, shape=(*x.shape[:-1], 1, 1, depth)), panels)
    return p.along(p.reshape(sums, shape=(*x.shape[:-1], count * width)), len(x.shape) - 1, range(columns))


def _conv(product: Node, panel: int) -> Node:
    x, weights = product.operands
    groups, filters, channels, *window = weights.shape
    width = panel if groups == 1 and filters % panel == 0 else filters
    count, primitive, taps = groups * filters // width, conv, math.prod(window)
    panels = p.transpose(p.reshape(weights, shape=(count, width, channels, taps)), order=(0, 3, 2, 1))
    steps = {*product.params["strides"], *product.params["dilations"]}
    if window == [3, 3] and steps == {1} and channels >= _LEAST_WINOGRAD_CHANNELS:
        panels, primitive = _with_planes(packed(panels)), _conv_with_planes
    view = p.transpose(p.along(packed(panels), 1, range(taps)), order=(0, 3, 2, 1))
    return primitive(x, p.reshape(view, shape=(count, width, channels, *window)), **product.params)


def _with_planes(panels: Node) -> Node:
    """Return the 9 taps along axis 1, the 16 planes that Winograd's method multiplies, and their largest magnitude."""

    def forms(first: Node, middle: Node, last: Node) -> list[Node]:
        ends, half = p.add(first, last), p.full(0.5, panels.dtype)
        return [first, p.mul(p.add(ends, middle), half), p.mul(p.sub(ends, middle), half), last]

    taps = [p.along(panels, 1, range(tap, tap + 1)) for tap in range(9)]
    rows = zip(*(forms(*taps[column::3]) for column in range(3)), strict=True)
    largest = p.broadcast(p.max_(p.abs_(panels), axes=(0, 1, 2, 3)), shape=taps[0].shape)
    return p.concat(panels, *(plane for row in rows for plane in forms(*row)), largest, axis=1)
