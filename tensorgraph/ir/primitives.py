"""The table of primitives: for each, its type rule, its meaning in NumPy and its gradient.

Gradient rules take `g`, the gradient of the result, then the result `out`, then the operands. They build
ordinary nodes, so they can be differentiated again. They see floats only, and need not undo
broadcasting: `transforms.reverse` takes care of both.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..kernels.language import from_bits, to_bits
from . import reference, types
from .node import Kind, Node, Primitive, Shape
from .reference import in_float64

Gradients = Sequence[Node | None]


def _elementwise(
    name: str, kinds: str, evaluate: Callable[..., Any], gradient: Callable[..., Gradients] | None = None
) -> Primitive:
    return Primitive(name, Kind.ELEMENTWISE, types.elementwise(kinds), evaluate, gradient)


def _comparison(name: str, evaluate: np.ufunc) -> Primitive:
    return Primitive(name, Kind.ELEMENTWISE, types.elementwise("bfiu", types.BOOL), evaluate)


def full(number: float, dtype: np.dtype, shape: Shape = ()) -> Node:
    """Return a constant node."""
    return constant(bits=to_bits(dtype.type(number)), dtype=dtype, shape=shape)


def _like(x: Node, number: float) -> Node:
    return full(number, x.dtype)


def _where(condition: Node, x: Node) -> Node:
    return select(condition, x, _like(x, 0))


def _is(x: Node, number: float) -> Node:
    return equal(x, _like(x, number))


# Leaves


def _refuse_input(shape: Shape, dtype: np.dtype) -> None:
    raise LookupError("an input has no value of its own")


input_ = Primitive("input", Kind.LEAF, lambda shape, dtype: (shape, dtype), _refuse_input)
constant = Primitive(
    "constant",
    Kind.LEAF,
    lambda bits, dtype, shape: (shape, dtype),
    lambda bits, dtype, shape: np.full(shape, from_bits(bits, dtype)),
)
iota = Primitive(
    "iota", Kind.LEAF, lambda size, dtype: ((size,), dtype), lambda size, dtype: np.arange(size).astype(dtype)
)

# Arithmetic


def _power_gradient(g: Node, out: Node, base: Node, exponent: Node) -> Gradients:
    one = _like(base, 1)
    # At a zero base the formulas alone would give 0 * inf, where the true derivative is 0.
    lowered = select(and_(_is(exponent, 0), _is(base, 0)), one, sub(exponent, one))
    return mul(g, mul(exponent, pow_(base, lowered))), mul(g, mul(out, log(select(_is(base, 0), one, base))))


def _share(g: Node, loser: Node, winner: Node) -> Node:
    """Return all of g where `winner` is the larger, and half at a tie."""
    return select(equal(loser, winner), mul(g, _like(g, 0.5)), _where(less(loser, winner), g))


def _abs_gradient(g: Node, out: Node, x: Node) -> Gradients:
    return [select(less(x, _like(x, 0)), neg(g), _where(not_equal(x, _like(x, 0)), g))]


add = _elementwise("add", "fiu", np.add, lambda g, out, x, y: [g, g])
sub = _elementwise("sub", "fiu", np.subtract, lambda g, out, x, y: [g, neg(g)])
mul: Primitive = _elementwise("mul", "fiu", np.multiply, lambda g, out, x, y: [mul(g, y), mul(g, x)])
div: Primitive = _elementwise(
    "div", "fiu", reference.divide, lambda g, out, x, y: [div(g, y), neg(mul(div(g, y), div(x, y)))]
)
floor_div = _elementwise("floor_div", "fiu", np.floor_divide)
mod = _elementwise("mod", "fiu", np.fmod, lambda g, out, x, y: [g, mul(g, round_(div(sub(out, x), y)))])
floor_mod = _elementwise("floor_mod", "fiu", np.remainder, lambda g, out, x, y: [g, neg(mul(g, floor_div(x, y)))])
pow_ = _elementwise("pow", "fiu", reference.power, _power_gradient)
neg: Primitive = _elementwise("neg", "fiu", np.negative, lambda g, out, x: [neg(g)])
abs_ = _elementwise("abs", "fiu", np.abs, _abs_gradient)
maximum = _elementwise("maximum", "bfiu", np.maximum, lambda g, out, x, y: [_share(g, y, x), _share(g, x, y)])
minimum = _elementwise("minimum", "bfiu", np.minimum, lambda g, out, x, y: [_share(g, x, y), _share(g, y, x)])
floor = _elementwise("floor", "f", np.floor)
round_: Primitive = _elementwise("round", "f", np.rint)

# Comparison, logic and conversion


def _select_gradient(g: Node, out: Node, condition: Node, x: Node, y: Node) -> Gradients:
    (truth,) = condition.operands  # Like every operand that is no float, it arrives inside a cast.
    return None, _where(truth, g), select(truth, _like(g, 0), g)


equal = _comparison("equal", np.equal)
not_equal = _comparison("not_equal", np.not_equal)
less = _comparison("less", np.less)
less_equal = _comparison("less_equal", np.less_equal)
and_ = _elementwise("and", "biu", np.bitwise_and)
or_ = _elementwise("or", "biu", np.bitwise_or)
xor = _elementwise("xor", "biu", np.bitwise_xor)
not_ = _elementwise("not", "biu", np.invert)
select = Primitive(
    "select",
    Kind.ELEMENTWISE,
    types.select,
    np.where,
    _select_gradient,
)
cast = Primitive(
    "cast",
    Kind.ELEMENTWISE,
    lambda x, dtype: (x.shape, dtype),
    reference.cast,
    lambda g, out, x, dtype: [g],
)

# Elementary functions


def _erf_slope(x: Node) -> Node:
    return mul(_like(x, 2 / math.sqrt(math.pi)), exp(neg(mul(x, x))))


def _atan2_gradient(g: Node, out: Node, y: Node, x: Node) -> Gradients:
    scaled = div(g, add(mul(x, x), mul(y, y)))
    return mul(scaled, x), neg(mul(scaled, y))


sqrt = _elementwise("sqrt", "f", np.sqrt, lambda g, out, x: [div(g, add(out, out))])
exp = _elementwise("exp", "f", np.exp, lambda g, out, x: [mul(g, out)])
expm1 = _elementwise("expm1", "f", np.expm1, lambda g, out, x: [mul(g, exp(x))])
log = _elementwise("log", "f", np.log, lambda g, out, x: [div(g, x)])
log2 = _elementwise("log2", "f", np.log2, lambda g, out, x: [div(g, mul(x, _like(x, math.log(2))))])
log10 = _elementwise("log10", "f", np.log10, lambda g, out, x: [div(g, mul(x, _like(x, math.log(10))))])
log1p = _elementwise("log1p", "f", np.log1p, lambda g, out, x: [div(g, add(x, _like(x, 1)))])
tanh = _elementwise("tanh", "f", np.tanh, lambda g, out, x: [mul(g, sub(_like(x, 1), mul(out, out)))])
sigmoid = _elementwise(
    "sigmoid", "f", in_float64(reference.sigmoid), lambda g, out, x: [mul(g, mul(out, sub(_like(x, 1), out)))]
)
erf = _elementwise("erf", "f", reference.each_element(math.erf), lambda g, out, x: [mul(g, _erf_slope(x))])
erfc = _elementwise("erfc", "f", reference.each_element(math.erfc), lambda g, out, x: [neg(mul(g, _erf_slope(x)))])
sin = _elementwise("sin", "f", np.sin, lambda g, out, x: [mul(g, cos(x))])
cos: Primitive = _elementwise("cos", "f", np.cos, lambda g, out, x: [neg(mul(g, sin(x)))])
atan2 = _elementwise("atan2", "f", np.arctan2, _atan2_gradient)

# Movement


def _along(x: Node, axis: int, positions: range) -> Node:
    return slice_(x, ranges=tuple(positions if other == axis else range(size) for other, size in enumerate(x.shape)))


def _pad_along(x: Node, axis: int, before: int, after: int, fill: float = 0) -> Node:
    widths = tuple((before, after) if other == axis else (0, 0) for other in range(len(x.shape)))
    return pad(x, _like(x, fill), widths=widths)


def unslice(x: Node, ranges: tuple[range, ...], shape: Shape) -> Node:
    """Return zeros of `shape`, with x at the positions that slicing by `ranges` would pick."""
    if not x.size:
        return full(0, x.dtype, shape)
    for axis, positions in enumerate(ranges):
        count, step = len(positions), abs(positions.step)
        if positions.step < 0:
            x = _along(x, axis, range(count - 1, -1, -1))
        if step > 1:
            before, after = x.shape[:axis], x.shape[axis + 1 :]
            spaced = _pad_along(reshape(x, shape=(*before, count, 1, *after)), axis + 1, 0, step - 1)
            x = reshape(spaced, shape=(*before, count * step, *after))
        first = min(positions[0], positions[-1])
        x = _along(x, axis, range(min(x.shape[axis], shape[axis] - first)))
        x = _pad_along(x, axis, first, shape[axis] - first - x.shape[axis])
    return x


def _pad_gradient(g: Node, out: Node, x: Node, fill: Node, widths: tuple[tuple[int, int], ...]) -> Gradients:
    inside = tuple(range(low, low + extent) for extent, (low, _) in zip(x.shape, widths, strict=True))
    is_border = pad(full(0, types.BOOL, x.shape), full(1, types.BOOL), widths=widths)
    return slice_(g, ranges=inside), _where(is_border, g)


def _concat_gradient(g: Node, out: Node, *pieces: Node, axis: int) -> Gradients:
    ends = itertools.accumulate((piece.shape[axis] for piece in pieces), initial=0)
    return [_along(g, axis, range(start, stop)) for start, stop in itertools.pairwise(ends)]


def broadcast_source(coordinates: Sequence[Any], operand: Shape, **_: Any) -> Sequence[Any]:
    """Return the coordinates of the element that broadcasting puts at `coordinates`."""
    trailing = coordinates[len(coordinates) - len(operand) :]
    return [position * (extent != 1) for position, extent in zip(trailing, operand, strict=True)]


def _same_type(x: Node) -> tuple[Shape, np.dtype]:
    return x.shape, x.dtype


# These three leave every element where it is in memory, so they need no `source`.
identity = Primitive("identity", Kind.MOVEMENT, _same_type, lambda x: x, lambda g, out, x: [g])
stop_gradient = Primitive("stop_gradient", Kind.MOVEMENT, _same_type, lambda x: x)
reshape: Primitive = Primitive(
    "reshape",
    Kind.MOVEMENT,
    types.reshape,
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: [reshape(g, shape=x.shape)],
)
transpose: Primitive = Primitive(
    "transpose",
    Kind.MOVEMENT,
    lambda x, order: (tuple(x.shape[axis] for axis in order), x.dtype),
    lambda x, order: x.transpose(order),
    lambda g, out, x, order: [transpose(g, order=tuple(map(order.index, range(len(order)))))],
    lambda coordinates, operand, order: [coordinates[order.index(axis)] for axis in range(len(order))],
)
broadcast = Primitive(
    "broadcast",
    Kind.MOVEMENT,
    types.broadcast,
    lambda x, shape: np.broadcast_to(x, shape).copy(),
    lambda g, out, x, shape: [g],
    broadcast_source,
)
slice_ = Primitive(
    "slice",
    Kind.MOVEMENT,
    lambda x, ranges: (tuple(map(len, ranges)), x.dtype),
    reference.take_slice,
    lambda g, out, x, ranges: [unslice(g, ranges, x.shape)],
    lambda coordinates, operand, ranges: [
        at * each.step + each.start for at, each in zip(coordinates, ranges, strict=True)
    ],
)
pad = Primitive("pad", Kind.MOVEMENT, types.pad, reference.pad, _pad_gradient)
concat = Primitive(
    "concat", Kind.MOVEMENT, types.concat, lambda *pieces, axis: np.concatenate(pieces, axis), _concat_gradient
)

# Reductions


def _extreme_gradient(g: Node, out: Node, x: Node, axes: tuple[int, ...]) -> Gradients:
    is_extreme = equal(x, out)
    wide = np.promote_types(x.dtype, np.float32)  # float16 cannot count many ties.
    count = sum_(cast(is_extreme, dtype=wide), axes=axes)
    return [_where(is_extreme, cast(div(cast(g, dtype=wide), count), dtype=x.dtype))]


def _product_gradient(g: Node, out: Node, x: Node, axes: tuple[int, ...]) -> Gradients:
    # Dividing the product by each factor fails at zeros, and when the product overflows. So this
    # multiplies the factors before each one by those after it, in a number of steps that doubles.
    for place, axis in enumerate(axes):
        factors = prod(x, axes=axes[place + 1 :]) if axes[place + 1 :] else x
        count = x.shape[axis]
        for direction in (1, -1) if count > 1 else ():
            partial, reach = _shifted(factors, axis, direction), 1
            while reach < count - 1:
                partial, reach = mul(partial, _shifted(partial, axis, direction * reach)), 2 * reach
            g = mul(g, partial)
    return [g]


def _shifted(x: Node, axis: int, distance: int) -> Node:
    """Move the elements along an axis, filling with ones."""
    before, after = max(distance, 0), max(-distance, 0)
    return _pad_along(_along(x, axis, range(after, x.shape[axis] - before)), axis, before, after, 1)


def _swap_last(x: Node) -> Node:
    rank = len(x.shape)
    return transpose(x, order=(*range(rank - 2), rank - 1, rank - 2))


sum_ = Primitive(
    "sum",
    Kind.REDUCTION,
    types.reduction("fiu"),
    in_float64(reference.reduce_with(np.add)),
    lambda g, out, x, axes: [g],
)
prod = Primitive(
    "prod", Kind.REDUCTION, types.reduction("fiu"), in_float64(reference.reduce_with(np.multiply)), _product_gradient
)
max_ = Primitive(
    "max", Kind.REDUCTION, types.reduction("bfiu", True), reference.reduce_with(np.maximum), _extreme_gradient
)
min_ = Primitive(
    "min", Kind.REDUCTION, types.reduction("bfiu", True), reference.reduce_with(np.minimum), _extreme_gradient
)
matmul: Primitive = Primitive(
    "matmul",
    Kind.REDUCTION,
    types.matmul,
    in_float64(np.matmul),
    lambda g, out, x, y: [matmul(g, _swap_last(y)), matmul(_swap_last(x), g)],
)
