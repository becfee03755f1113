"""Complex arithmetic as arithmetic on real and imaginary parts, which any back end fuses like other work.

Afterwards the only complex nodes are those that come from memory or go there, and `complex`, `real` and `imag`.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from ...kernels.language.dtypes import is_complex, kind_of, part_dtype
from ...kernels.language.kernel import from_bits
from ..ir import primitives as p
from ..ir.node import Linear, Node
from ..ir.ranges import counted

Pair: TypeAlias = tuple[Node, Node]


def in_parts(node: Node) -> Node | None:
    """Return a node that has complex operands or a complex result, as computed from their parts."""
    primitive = node.primitive
    if not any(is_complex(x.dtype) for x in (node, *node.operands)) or not node.operands:
        return None
    if primitive in (p.complex_, p.real, p.imag):
        return None
    pairs = [(x, x) if place in primitive.selectors else _parts(x) for place, x in enumerate(node.operands)]
    if primitive is p.cast:
        return _cast(*pairs[0], node)
    if primitive in (p.equal, p.not_equal):
        return (p.and_ if primitive is p.equal else p.or_)(*map(primitive, *pairs))
    if primitive.linear is Linear.EACH:
        return p.complex_(*_product(pairs[0], pairs[1], node.on))
    if primitive is p.prod or (primitive is p.scan and node.params["combine"] == "mul"):
        return _products_along(node)
    if primitive.name in _FORMULAS:
        return p.complex_(*_FORMULAS[primitive.name](*pairs))
    # The rest move elements or add them up, which they do to each part alike.
    return p.complex_(*(node.on(*parts) for parts in zip(*pairs, strict=True)))


def _parts(z: Node) -> Pair:
    """Return both parts in the shape of z. One that is known to be 0 is a constant, so that work on it is left out."""
    if not is_complex(z.dtype):
        return z, p.full(0, z.dtype, z.shape)
    known = z.operands if z.primitive is p.complex_ else (z, z)
    real, imag = (
        p.full(0, part_dtype(z.dtype), z.shape) if _is_zero(x, part.name) else part(z)
        for x, part in zip(known, (p.real, p.imag), strict=True)
    )
    return real, imag


def _is_zero(x: Node, part: str = "real") -> bool:
    if x.primitive is not p.constant:
        return False
    number = getattr(from_bits(x.params["bits"], x.dtype), part if is_complex(x.dtype) else "real")
    return number == 0 and math.copysign(1, number) > 0


def _like(x: Node, number: float) -> Node:
    return p.full(number, x.dtype)


def _cast(real: Node, imag: Node, node: Node) -> Node:
    if is_complex(node.dtype):
        return p.complex_(*(node.on(x, dtype=part_dtype(node.dtype)) for x in (real, imag)))
    return p.or_(node.on(real), node.on(imag)) if kind_of(node.dtype) == "b" else node.on(real)


def _product(z: Pair, w: Pair, times: Callable[..., Node] = p.mul) -> Pair:
    (a, b), (c, d) = z, w
    if _is_zero(b):
        return times(a, c), times(a, d)
    if _is_zero(d):
        return times(a, c), times(b, c)
    return p.sub(times(a, c), times(b, d)), p.add(times(a, d), times(b, c))


def _products_along(node: Node) -> Node:
    """Multiply in steps that double, since kernels reduce and scan only real numbers."""
    (x,), is_scan = node.operands, node.primitive is p.scan
    for axis in [node.params["axis"]] if is_scan else node.params["axes"]:
        reach = 1
        while reach < x.shape[axis]:
            x, reach = p.mul(x, p.shifted(x, axis, reach, 1)), 2 * reach
        x = x if is_scan else p.along(x, axis, counted(x.shape[axis] - 1, 1))
    return x


def _quotient(z: Pair, w: Pair) -> Pair:
    """Divide by Smith's method, in which no square leaves the range."""
    (a, b), (c, d) = z, w
    if _is_zero(d):
        return p.div(a, c), p.div(b, c)
    is_steep = p.less(p.abs_(c), p.abs_(d))  # Then both are turned by a right angle.
    a, b = p.select(is_steep, b, a), p.select(is_steep, p.neg(a), b)
    c, d = p.select(is_steep, d, c), p.select(is_steep, p.neg(c), d)
    slope = _unless_zero(d, p.div(d, c))
    size = p.add(c, p.mul(d, slope))
    return p.div(p.add(a, p.mul(b, slope)), size), p.div(p.sub(b, p.mul(a, slope)), size)


def _unless_zero(x: Node, value: Node) -> Node:
    """Return x where that is 0, and the value elsewhere."""
    return p.select(p.equal(x, _like(x, 0)), x, value)


def _scaled(z: Pair) -> Pair:
    """Return the larger part's size, and the square of the smaller one's in units of that."""
    sizes = p.abs_(z[0]), p.abs_(z[1])
    larger, smaller = p.maximum(*sizes), p.minimum(*sizes)
    ratio = p.select(p.equal(larger, smaller), _like(larger, 1), p.div(smaller, larger))  # Also for 0 and infinity.
    return larger, p.mul(ratio, ratio)


def _half(x: Node) -> Node:
    return p.mul(x, _like(x, 0.5))


def _exp(z: Pair) -> Pair:
    size = p.exp(z[0])
    return p.mul(size, p.cos(z[1])), _unless_zero(z[1], p.mul(size, p.sin(z[1])))


def _expm1(z: Pair) -> Pair:
    sine = p.sin(_half(z[1]))
    return p.sub(p.mul(p.expm1(z[0]), p.cos(z[1])), p.mul(p.add(sine, sine), sine)), _exp(z)[1]


def _log(z: Pair) -> Pair:
    larger, square = _scaled(z)
    return p.add(p.log(larger), _half(p.log1p(square))), p.atan2(z[1], z[0])


def _log1p(z: Pair) -> Pair:
    (x, y), (far, angle) = z, _log((p.add(z[0], _like(z[0], 1)), z[1]))
    near = _half(p.log1p(p.add(p.mul(x, p.add(x, _like(x, 2))), p.mul(y, y))))
    return p.select(p.less(_scaled(z)[0], _like(x, 0.5)), near, far), angle


def _log_to(base: float) -> Callable[[Pair], Pair]:
    return lambda z: _product(_log(z), (_like(z[0], 1 / math.log(base)), _like(z[0], 0)))


def _sqrt(z: Pair) -> Pair:
    (x, y), (larger, square) = z, _scaled(z)
    cosine = p.select(p.equal(p.abs_(x), larger), _like(x, 1), p.div(p.abs_(x), larger))
    major = p.mul(p.sqrt(larger), p.sqrt(_half(p.add(cosine, p.sqrt(p.add(square, _like(x, 1)))))))
    minor = _unless_zero(y, _half(p.div(y, major)))
    is_left, is_below = p.less(x, _like(x, 0)), p.less(p.div(_like(y, 1), y), _like(y, 0))  # -0.0 is below the cut.
    return p.select(is_left, p.abs_(minor), major), p.select(is_left, p.select(is_below, p.neg(major), major), minor)


def _power(base: Pair, exponent: Pair) -> Pair:
    real, imag = _exp(_product(_log(base), exponent))
    zero = _like(real, 0)
    is_one = p.and_(p.equal(exponent[0], zero), p.equal(exponent[1], zero))
    is_plain = p.or_(is_one, p.and_(p.equal(_scaled(base)[0], zero), p.less(zero, exponent[0])))
    return p.select(is_plain, p.cast(is_one, dtype=real.dtype), real), p.select(is_plain, zero, imag)


def _sinh_and_cosh(x: Node) -> Pair:
    up, down = p.expm1(x), p.expm1(p.neg(x))
    return _half(p.sub(up, down)), p.add(_half(p.add(up, down)), _like(x, 1))


def _sin(z: Pair) -> Pair:
    sinh, cosh = _sinh_and_cosh(z[1])
    return p.mul(p.sin(z[0]), cosh), p.mul(p.cos(z[0]), sinh)


def _cos(z: Pair) -> Pair:
    sinh, cosh = _sinh_and_cosh(z[1])
    return p.mul(p.cos(z[0]), cosh), p.neg(p.mul(p.sin(z[0]), sinh))


def _tanh(z: Pair) -> Pair:
    """Divide both parts by the square of cosh(x), so that nothing overflows."""
    tanh, sine, cosine, cosh = p.tanh(z[0]), p.sin(z[1]), p.cos(z[1]), _sinh_and_cosh(z[0])[1]
    size = p.add(p.mul(cosine, cosine), p.mul(p.mul(tanh, sine), p.mul(tanh, sine)))
    return p.div(tanh, size), p.div(p.mul(p.div(sine, cosh), p.div(cosine, cosh)), size)


def _sigmoid(z: Pair) -> Pair:
    is_right = p.less(_like(z[0], 0), z[0])
    real, imag = _exp((p.neg(p.abs_(z[0])), p.select(is_right, p.neg(z[1]), z[1])))
    above = p.select(is_right, _like(real, 1), real), p.select(is_right, _like(real, 0), imag)
    return _quotient(above, (p.add(real, _like(real, 1)), imag))


_FORMULAS: dict[str, Callable[..., Any]] = {
    "div": _quotient,
    "pow": _power,
    "sqrt": _sqrt,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "log2": _log_to(2),
    "log10": _log_to(10),
    "sin": _sin,
    "cos": _cos,
    "tanh": _tanh,
    "sigmoid": _sigmoid,
}
