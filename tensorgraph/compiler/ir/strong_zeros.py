"""Gradient rules in which a zero gradient stays zero, though the slope is infinite or NaN.

A loss that leaves out part of a result gives that part a zero gradient. By IEEE's rules 0 * inf is NaN, which would
then spread to every weight. So inside an operator marked `@strong_zeros`, a primitive is recorded as its twin from
`TWINS`. The twin computes the same, and its gradient rule masks the product where the gradient is zero.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...kernels.language.kernel import from_bits
from . import primitives as p
from .node import Kind, Linear, Node, Primitive
from .types import broadcast_shapes


def _as_select(node: Node) -> Node:
    """Return an `unless_zero` in the primitives that kernels have."""
    g, product = node.operands
    return p.select(p.equal(g, p.full(0, g.dtype)), p.full(0, product.dtype), product)


# Its second operand, which is the first times a slope; but 0 where the first is 0. That changes no finite value, so
# it counts as the identity in a further derivative, and in forward mode, where the first operand is always 0.
unless_zero = Primitive(
    "unless_zero",
    Kind.ELEMENTWISE,
    lambda g, product: (broadcast_shapes(g.shape, product.shape), product.dtype),
    lambda g, product: np.where(g == 0, np.zeros((), product.dtype), product),
    gradient=lambda g, out, first, product: [None, g],
    batch=p.batch_broadcasting,
    linear=Linear.ALL,
    simplifications=(_as_select,),
)


def _is_factor(node: Node) -> bool:
    """Tell whether a node is a constant that scales by a finite amount, as a factor and as a divisor."""
    return node.primitive is p.constant and bool(0 < abs(from_bits(node.params["bits"], node.dtype)) < np.inf)


def _has_finite_slopes(primitive: Primitive, operands: Sequence[Node]) -> bool:
    if primitive is p.mul:
        return any(map(_is_factor, operands))
    return primitive.linear is Linear.ALL or (primitive is p.div and _is_factor(operands[1]))


def added(first: Node, second: Node) -> Node:
    """Return the sum of two gradients. If they have the same mask, it is applied once, to the sum."""
    if first.primitive is second.primitive is unless_zero and first.operands[0] is second.operands[0]:
        return unless_zero(first.operands[0], p.add(first.operands[1], second.operands[1]))
    return p.add(first, second)


def _twin(plain: Primitive, gradient: Callable[..., p.Gradients]) -> Primitive:
    """Return a primitive with another gradient. Once all gradients are taken, simplification turns it back."""
    return dataclasses.replace(
        plain, gradient=gradient, simplifications=(lambda node: plain(*node.operands, **node.params),)
    )


def _masked(primitive: Primitive) -> Primitive:
    def gradient(g: Node, out: Node, *operands: Node, **params: Any) -> p.Gradients:
        assert primitive.gradient
        # A mask moves on through a chain of elementwise steps, so that the whole chain pays for just one.
        mask, bare = g.operands if g.primitive is unless_zero else (g, g)
        products = primitive.gradient(bare, out, *operands, **params)
        if mask is g and _has_finite_slopes(primitive, operands):
            return products
        return [product and unless_zero(mask, product) for product in products]

    return _twin(primitive, gradient)


def _times(g: Node, slope: Node) -> Node:
    return unless_zero(g, p.mul(g, slope))


def _with_strong_products(primitive: Primitive) -> Primitive:
    """Return the twin of a primitive whose gradient mixes elements, so that each product needs a mask of its own."""
    assert primitive.gradient
    return _twin(primitive, functools.partial(primitive.gradient, times=_times))


# The others only move or select elements, but for matmul and convolution, whose masks would cost as much as they do.
_ARITHMETIC = (
    *(p.sub, p.neg, p.mul, p.div, p.mod, p.floor_mod, p.pow_, p.sqrt, p.exp, p.expm1, p.log, p.log2, p.log10, p.log1p),
    *(p.tanh, p.sigmoid, p.erf, p.erfc, p.sin, p.cos, p.atan2, p.prod),
)
TWINS = {primitive: _masked(primitive) for primitive in _ARITHMETIC}
TWINS |= {primitive: _with_strong_products(primitive) for primitive in (p.scan, p.scatter)}
