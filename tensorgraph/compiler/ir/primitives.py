"""The table of primitives: each one's type rule, meaning in NumPy, gradient, batch and simplifications.

Gradient rules take `g`, the gradient of the result, then the result `out`, then the operands. They build
ordinary nodes, so they can be differentiated again. They see floats only, selectors aside, and need not
undo broadcasting or conjugate a complex slope: `transforms.reverse` takes care of all that.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...kernels.language.dtypes import compute_dtype, is_inexact
from ...kernels.language.kernel import cost_of, from_bits, to_bits
from ...kernels.language.sizes import Size, hint, is_same, smaller
from . import reference, types
from .node import ArrayType, Contraction, Feeds, Kind, Linear, Node, Primitive, Shape, Simplification
from .ranges import backwards, between, count_of, counted, only_along, whole
from .reference import in_float64
from .types import around

Gradients = Sequence[Node | None]


def batch_broadcasting(node: Node, *operands: Node) -> Node:
    """Line up the axes after the first, as broadcasting would for each example."""
    return node.on(*(_with_rank(operand, len(node.shape) + 1) for operand in operands))


def _with_rank(batch: Node, rank: int) -> Node:
    return reshape(batch, shape=(batch.shape[0], *(1,) * (rank - len(batch.shape)), *batch.shape[1:]))


def batch_along_axis(node: Node, *operands: Node) -> Node:
    """Batch a primitive that works along its `axis`."""
    return node.on(*operands, axis=node.params["axis"] + 1)


def unshared(*batches: Node) -> list[Node]:
    """Repeat the batches that have one example for all, to match the others."""
    (size,) = types.broadcast_shapes(*(batch.shape[:1] for batch in batches))
    return [x if is_same(x.shape[0], size) else broadcast(x, shape=(size, *x.shape[1:])) for x in batches]


def _elementwise(
    name: str,
    kinds: str,
    evaluate: Callable[..., Any],
    gradient: Callable[..., Gradients] | None = None,
    linear: Linear = Linear.NONE,
    *simplifications: Simplification,
) -> Primitive:
    return Primitive(
        name,
        Kind.ELEMENTWISE,
        types.elementwise(kinds),
        evaluate,
        gradient=gradient,
        batch=batch_broadcasting,
        linear=linear,
        simplifications=simplifications,
        cost=cost_of(name),
    )


def _comparison(name: str, kinds: str, evaluate: np.ufunc) -> Primitive:
    return Primitive(name, Kind.ELEMENTWISE, types.elementwise(kinds, types.BOOL), evaluate, batch=batch_broadcasting)


def full(number: float, dtype: np.dtype, shape: Shape = ()) -> Node:
    """Return a node that holds one number everywhere."""
    if type(number) is Size:
        return broadcast(cast(size_value(number=number), dtype=dtype), shape=shape)
    return constant(bits=to_bits(dtype.type(number)), dtype=dtype, shape=shape)


def _like(x: Node, number: float) -> Node:
    return full(number, x.dtype)


def _where(condition: Node, x: Node) -> Node:
    return select(condition, x, _like(x, 0))


def _is(x: Node, number: float) -> Node:
    return equal(x, _like(x, number))


# Simplifications that several primitives share. None changes a bit of any result.


def _neutral(number: float, *positions: int) -> Simplification:
    """Return the rule that drops an operand equal to `number`, sign included, at one of these positions."""

    def rule(node: Node) -> Node | None:
        for position in positions:
            operand = node.operands[position]
            if operand.primitive is constant and operand.params["bits"] == _like(operand, number).params["bits"]:
                return node.operands[1 - position]
        return None

    return rule


def _unless_type_changes(node: Node) -> Node | None:
    x = node.operands[0]
    return x if (x.shape, x.dtype) == (node.shape, node.dtype) else None


def _repeated(combine: Callable[[Node, Node], Node]) -> Simplification:
    """Return the rule for a primitive applied to its own result."""
    return lambda node: combine(node, node.operands[0]) if node.operands[0].primitive is node.primitive else None


# Leaves


def _refuse_input(shape: Shape, dtype: np.dtype) -> None:
    raise LookupError("an input has no value of its own")


input_ = Primitive("input", Kind.LEAF, lambda shape, dtype: (shape, dtype), _refuse_input)
constant = Primitive(
    "constant",
    Kind.LEAF,
    lambda bits, dtype, shape: types.of_shape(shape, dtype),
    lambda bits, dtype, shape: np.full(shape, from_bits(bits, dtype)),
    cost=0,
)
iota = Primitive(
    "iota", Kind.LEAF, lambda size, dtype: ((size,), dtype), lambda size, dtype: np.arange(size).astype(dtype)
)
# A size as a 0-d tensor. Unlike a constant's, its number is not known to the passes.
size_value = Primitive("size", Kind.LEAF, lambda number: ((), types.INDEX), lambda number: np.int64(number), cost=0)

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


# Adding +0.0 would turn -0.0 into +0.0, so only -0.0 is neutral.
add = _elementwise("add", "fiuc", np.add, lambda g, out, x, y: [g, g], Linear.ALL, _neutral(-0.0, 0, 1))
sub = _elementwise("sub", "fiuc", np.subtract, lambda g, out, x, y: [g, neg(g)], Linear.ALL, _neutral(0.0, 1))
mul: Primitive = _elementwise(
    "mul", "fiuc", np.multiply, lambda g, out, x, y: [mul(g, y), mul(g, x)], Linear.EACH, _neutral(1, 0, 1)
)
div: Primitive = _elementwise(
    "div",
    "fiuc",
    reference.divide,
    lambda g, out, x, y: [div(g, y), neg(mul(div(g, y), div(x, y)))],
    Linear.FIRST,
    _neutral(1, 1),
)
floor_div = _elementwise("floor_div", "fiu", np.floor_divide)
mod = _elementwise("mod", "fiu", np.fmod, lambda g, out, x, y: [g, mul(g, round_(div(sub(out, x), y)))])
floor_mod = _elementwise("floor_mod", "fiu", np.remainder, lambda g, out, x, y: [g, neg(mul(g, floor_div(x, y)))])
pow_ = _elementwise("pow", "fiuc", reference.power, _power_gradient)
neg: Primitive = _elementwise(
    "neg",
    "fiuc",
    np.negative,
    lambda g, out, x: [neg(g)],
    Linear.ALL,
    _repeated(lambda outer, inner: inner.operands[0]),
)
abs_ = _elementwise("abs", "fiu", np.abs, _abs_gradient)
maximum = _elementwise("maximum", "bfiu", np.maximum, lambda g, out, x, y: [_share(g, y, x), _share(g, x, y)])
minimum = _elementwise("minimum", "bfiu", np.minimum, lambda g, out, x, y: [_share(g, x, y), _share(g, y, x)])
floor = _elementwise("floor", "f", np.floor)
round_: Primitive = _elementwise("round", "f", np.rint)
# Like `x - stop_gradient(x)`, but exactly 0 also for infinities, so that it vanishes once gradients are taken.
drift = _elementwise("drift", "f", np.zeros_like, lambda g, out, x: [g], Linear.NONE, lambda node: _like(node, 0))

# Comparison, logic and conversion


def _select_gradient(g: Node, out: Node, condition: Node, x: Node, y: Node) -> Gradients:
    return None, _where(condition, g), select(condition, _like(g, 0), g)


equal = _comparison("equal", "bfiuc", np.equal)
not_equal = _comparison("not_equal", "bfiuc", np.not_equal)
less = _comparison("less", "bfiu", np.less)
less_equal = _comparison("less_equal", "bfiu", np.less_equal)
and_ = _elementwise("and", "biu", np.bitwise_and)
or_ = _elementwise("or", "biu", np.bitwise_or)
xor = _elementwise("xor", "biu", np.bitwise_xor)
not_ = _elementwise("not", "biu", np.invert)
shift_left = _elementwise("shift_left", "iu", np.left_shift)
shift_right = _elementwise("shift_right", "iu", np.right_shift)
select = Primitive(
    "select",
    Kind.ELEMENTWISE,
    types.select,
    np.where,
    gradient=_select_gradient,
    batch=batch_broadcasting,
    linear=Linear.ALL,
    selectors=(0,),
)
cast = Primitive(
    "cast",
    Kind.ELEMENTWISE,
    lambda x, dtype: (x.shape, dtype),
    reference.cast,
    gradient=lambda g, out, x, dtype: [g],
    # Rounding a float to an integer has no slope.
    gradient_if=lambda node: is_inexact(node.dtype) or not is_inexact(node.operands[0].dtype),
    batch=batch_broadcasting,
    linear=Linear.ALL,
    linear_if=lambda node: is_inexact(node.dtype),
    simplifications=(_unless_type_changes,),
)

# Complex numbers


def _part(name: str, number: int) -> Primitive:
    def gradient(g: Node, out: Node, x: Node) -> Gradients:
        return [complex_(_like(g, 0), g) if number else complex_(g, _like(g, 0))]

    return Primitive(
        name,
        Kind.ELEMENTWISE,
        types.part,
        lambda x: getattr(x, name).copy(),
        gradient=gradient,
        batch=batch_broadcasting,
        linear=Linear.ALL,
        simplifications=(lambda node: x.operands[number] if (x := node.operands[0]).primitive is complex_ else None,),
        cost=0,
    )


def conjugate(x: Node) -> Node:
    """Negate the imaginary parts."""
    return complex_(real(x), neg(imag(x)))


real, imag = _part("real", 0), _part("imag", 1)
complex_: Primitive = Primitive(
    "complex",
    Kind.ELEMENTWISE,
    types.from_parts,
    reference.from_parts,
    gradient=lambda g, out, x, y: [real(g), imag(g)],
    batch=batch_broadcasting,
    linear=Linear.ALL,
    cost=0,
)

# Elementary functions


def _erf_slope(x: Node) -> Node:
    return mul(_like(x, 2 / math.sqrt(math.pi)), exp(neg(mul(x, x))))


def _atan2_gradient(g: Node, out: Node, y: Node, x: Node) -> Gradients:
    # In units of the larger coordinate no square leaves the range. At the origin and at infinity the slope is 0.
    size = stop_gradient(maximum(abs_(x), abs_(y)))
    is_flat = or_(_is(size, 0), _is(size, math.inf))
    unit, across, up = (select(is_flat, _like(x, 1), each) for each in (size, x, y))
    across, up = div(across, unit), div(up, unit)
    scaled = div(select(is_flat, _like(g, 0), g), add(mul(across, across), mul(up, up)))
    return div(mul(scaled, across), unit), neg(div(mul(scaled, up), unit))


sqrt = _elementwise("sqrt", "fc", np.sqrt, lambda g, out, x: [div(g, add(out, out))])
exp = _elementwise("exp", "fc", np.exp, lambda g, out, x: [mul(g, out)])
expm1 = _elementwise("expm1", "fc", np.expm1, lambda g, out, x: [mul(g, exp(x))])
log = _elementwise("log", "fc", np.log, lambda g, out, x: [div(g, x)])
log2 = _elementwise("log2", "fc", np.log2, lambda g, out, x: [div(g, mul(x, _like(x, math.log(2))))])
log10 = _elementwise("log10", "fc", np.log10, lambda g, out, x: [div(g, mul(x, _like(x, math.log(10))))])
log1p = _elementwise("log1p", "fc", reference.log1p, lambda g, out, x: [div(g, add(x, _like(x, 1)))])
tanh = _elementwise("tanh", "fc", np.tanh, lambda g, out, x: [mul(g, sub(_like(x, 1), mul(out, out)))])
sigmoid = _elementwise(
    "sigmoid", "fc", in_float64(reference.sigmoid), lambda g, out, x: [mul(g, mul(out, sub(_like(x, 1), out)))]
)
erf = _elementwise("erf", "f", reference.each_element(math.erf), lambda g, out, x: [mul(g, _erf_slope(x))])
erfc = _elementwise("erfc", "f", reference.each_element(math.erfc), lambda g, out, x: [neg(mul(g, _erf_slope(x)))])
sin = _elementwise("sin", "fc", np.sin, lambda g, out, x: [mul(g, cos(x))])
cos: Primitive = _elementwise("cos", "fc", np.cos, lambda g, out, x: [neg(mul(g, sin(x)))])
atan2 = _elementwise("atan2", "f", np.arctan2, _atan2_gradient)

# Movement


def along(x: Node, axis: int, positions: range) -> Node:
    """Slice along one axis."""
    return slice_(x, ranges=only_along(x.shape, axis, positions))


def pad_along(x: Node, axis: int, before: int, after: int, fill: float = 0) -> Node:
    """Pad along one axis."""
    widths = tuple((before, after) if other == axis else (0, 0) for other in range(len(x.shape)))
    return pad(x, _like(x, fill), widths=widths)


def unslice(x: Node, ranges: tuple[range, ...], shape: Shape) -> Node:
    """Return zeros of `shape`, with x at the positions that slicing by `ranges` would pick."""
    if not x.size:
        return full(0, x.dtype, shape)
    for axis, positions in enumerate(ranges):
        count, step = count_of(positions), abs(positions.step)
        if positions.step < 0:
            x = flipped(x, axis)
        if step > 1:
            before, after = x.shape[:axis], x.shape[axis + 1 :]
            spaced = pad_along(reshape(x, shape=(*before, count, 1, *after)), axis + 1, 0, step - 1)
            x = reshape(spaced, shape=(*before, count * step, *after))
        first = positions.start - (count - 1) * step * (positions.step < 0)
        x = along(x, axis, counted(0, smaller(x.shape[axis], shape[axis] - first)))
        x = pad_along(x, axis, first, shape[axis] - first - x.shape[axis])
    return x


def _is_border(x: Node, widths: tuple[tuple[int, int], ...]) -> Node:
    return pad(full(0, types.BOOL, x.shape), full(1, types.BOOL), widths=widths)


def _pad_gradient(g: Node, out: Node, x: Node, fill: Node, widths: tuple[tuple[int, int], ...]) -> Gradients:
    inside = tuple(counted(low, extent) for extent, (low, _) in zip(x.shape, widths, strict=True))
    return slice_(g, ranges=inside), _where(_is_border(x, widths), g)


def _batch_pad(node: Node, x: Node, fill: Node) -> Node:
    widths = ((0, 0), *node.params["widths"])
    if fill.size == 1:
        return node.on(x, reshape(fill, shape=()), widths=widths)
    return select(_is_border(x, widths), _with_rank(fill, len(x.shape)), node.on(x, _like(x, 0), widths=widths))


def _concat_gradient(g: Node, out: Node, *pieces: Node, axis: int) -> Gradients:
    ends = itertools.accumulate((piece.shape[axis] for piece in pieces), initial=0)
    return [along(g, axis, between(start, stop)) for start, stop in itertools.pairwise(ends)]


def broadcast_source(coordinates: Sequence[Any], operand: Shape, **_: Any) -> Sequence[Any]:
    """Return the coordinates of the element that broadcasting puts at `coordinates`."""
    trailing = coordinates[len(coordinates) - len(operand) :]
    return [position * (extent != 1) for position, extent in zip(trailing, operand, strict=True)]


def _same_type(x: Node) -> tuple[Shape, np.dtype]:
    return x.shape, x.dtype


def _compose_transposes(outer: Node, inner: Node) -> Node:
    return transpose(*inner.operands, order=tuple(inner.params["order"][axis] for axis in outer.params["order"]))


def _trivial_transpose(node: Node) -> Node | None:
    moved = [axis for axis in node.params["order"] if node.operands[0].shape[axis] != 1]
    return reshape(*node.operands, shape=node.shape) if moved == sorted(moved) else None


def _whole_slice(node: Node) -> Node | None:
    return node.operands[0] if node.params["ranges"] == whole(node.operands[0].shape) else None


def _only_border(node: Node) -> Node | None:
    x, fill = node.operands
    return None if x.size else fill


def _without_empty_pieces(node: Node) -> Node | None:
    pieces = [piece for piece in node.operands if piece.size]
    return node.on(*pieces) if len(pieces) < len(node.operands) else None


def _corners_of_pieces(node: Node) -> list[list[int]]:
    axis = node.params["axis"]
    starts = itertools.accumulate((piece.shape[axis] for piece in node.operands[:-1]), initial=0)
    return [[start if other == axis else 0 for other in range(len(node.shape))] for start in starts]


def movement(name: str, infer: Callable[..., ArrayType], evaluate: Callable[..., Any], **rules: Any) -> Primitive:
    """Return a primitive that only moves elements."""
    return Primitive(name, Kind.MOVEMENT, infer, evaluate, linear=Linear.ALL, **rules)


identity = movement(
    "identity",
    _same_type,
    lambda x: x,
    gradient=lambda g, out, x: [g],
    batch=Node.on,
    simplifications=(_unless_type_changes,),
    keeps_layout=True,
)
barrier = dataclasses.replace(identity, name="barrier", simplifications=(), is_barrier=True)
stop_gradient = dataclasses.replace(identity, name="stop_gradient", gradient=None, linear=Linear.NONE)
reshape: Primitive = movement(
    "reshape",
    types.reshape,
    lambda x, shape: x.reshape(shape),
    gradient=lambda g, out, x, shape: [reshape(g, shape=x.shape)],
    batch=lambda node, x: node.on(x, shape=(x.shape[0], *node.shape)),
    simplifications=(_unless_type_changes, _repeated(lambda outer, inner: outer.on(*inner.operands))),
    keeps_layout=True,
)
transpose: Primitive = movement(
    "transpose",
    lambda x, order: (tuple(x.shape[axis] for axis in order), x.dtype),
    lambda x, order: x.transpose(order),
    gradient=lambda g, out, x, order: [transpose(g, order=tuple(map(order.index, range(len(order)))))],
    batch=lambda node, x: node.on(x, order=(0, *(axis + 1 for axis in node.params["order"]))),
    simplifications=(_trivial_transpose, _repeated(_compose_transposes)),
    source=lambda coordinates, operand, order: [coordinates[order.index(axis)] for axis in range(len(order))],
)
broadcast = movement(
    "broadcast",
    types.broadcast,
    lambda x, shape: np.broadcast_to(x, shape).copy(),
    gradient=lambda g, out, x, shape: [g],
    batch=lambda node, x: node.on(_with_rank(x, len(node.shape) + 1), shape=(x.shape[0], *node.shape)),
    simplifications=(_unless_type_changes,),
    source=broadcast_source,
)
slice_ = movement(
    "slice",
    lambda x, ranges: (tuple(map(count_of, ranges)), x.dtype),
    lambda x, ranges: reference.take_slice(x, ranges).copy(),  # Or a write to x could not be done in place.
    gradient=lambda g, out, x, ranges: [unslice(g, ranges, x.shape)],
    batch=lambda node, x: node.on(x, ranges=(counted(0, x.shape[0]), *node.params["ranges"])),
    simplifications=(_whole_slice,),
    source=lambda coordinates, operand, ranges: [
        at * each.step + each.start for at, each in zip(coordinates, ranges, strict=True)
    ],
)
pad = movement(
    "pad",
    types.pad,
    reference.pad,
    gradient=_pad_gradient,
    batch=_batch_pad,
    simplifications=(_only_border, _unless_type_changes),
    corners=lambda node: [[before for before, _ in node.params["widths"]], None],
)
concat = movement(
    "concat",
    types.concat,
    lambda *pieces, axis: np.concatenate(pieces, axis),
    gradient=_concat_gradient,
    batch=lambda node, *pieces: batch_along_axis(node, *unshared(*pieces)),
    simplifications=(_without_empty_pieces, _unless_type_changes),
    corners=_corners_of_pieces,
)


def _update_gradient(g: Node, out: Node, base: Node, box: Node, ranges: tuple[range, ...]) -> Gradients:
    return update_slice(g, full(0, g.dtype, box.shape), ranges=ranges), slice_(g, ranges=ranges)


def _batch_update(node: Node, base: Node, box: Node) -> Node:
    base, box = unshared(base, box)
    return node.on(base, box, ranges=(counted(0, base.shape[0]), *node.params["ranges"]))


def _all_or_nothing(node: Node) -> Node | None:
    base, box = node.operands
    return box if node.params["ranges"] == whole(base.shape) else None if box.size else base


# Its first operand, with its second at the positions that slicing by `ranges` would pick.
update_slice: Primitive = Primitive(
    "update_slice",
    Kind.UPDATE,
    lambda base, box, ranges: (base.shape, types.common_dtype(base, box)),
    reference.update_slice,
    gradient=_update_gradient,
    batch=_batch_update,
    linear=Linear.ALL,
    simplifications=(_all_or_nothing,),
    updates_first=True,
)

# Reductions


def _extreme_gradient(g: Node, out: Node, x: Node, axes: tuple[int, ...]) -> Gradients:
    is_extreme = equal(x, out)
    wide = compute_dtype(x.dtype)  # A narrow float cannot count many ties.
    count = sum_(cast(is_extreme, dtype=wide), axes=axes)
    return [_where(is_extreme, cast(div(cast(g, dtype=wide), count), dtype=x.dtype))]


def _product_gradient(g: Node, out: Node, x: Node, axes: tuple[int, ...]) -> Gradients:
    # Dividing the product by each factor fails at zeros, and when the product overflows. So this
    # multiplies the factors before each one by those after it.
    for place, axis in enumerate(axes):
        factors = prod(x, axes=axes[place + 1 :]) if axes[place + 1 :] else x
        if x.shape[axis] > 1:
            before = scan(shifted(factors, axis, 1, 1), axis=axis, combine="mul")
            after = scan(shifted(flipped(factors, axis), axis, 1, 1), axis=axis, combine="mul")
            g = mul(g, mul(before, flipped(after, axis)))
    return [g]


def shifted(x: Node, axis: int, distance: int, fill: float) -> Node:
    """Move the elements along an axis."""
    before, after = max(distance, 0), max(-distance, 0)
    return pad_along(along(x, axis, between(after, x.shape[axis] - before)), axis, before, after, fill)


def flipped(x: Node, axis: int) -> Node:
    """Reverse one axis."""
    return along(x, axis, backwards(x.shape[axis]))


def _reduction(
    name: str,
    infer: Callable[..., ArrayType],
    evaluate: Callable[..., Any],
    gradient: Callable[..., Gradients],
    linear: Linear = Linear.NONE,
) -> Primitive:
    def batch(node: Node, x: Node) -> Node:
        return node.on(x, axes=tuple(axis + 1 for axis in node.params["axes"]))

    return Primitive(
        name,
        Kind.REDUCTION,
        infer,
        evaluate,
        gradient=gradient,
        batch=batch,
        linear=linear,
        simplifications=(_unless_type_changes,),
    )


def swap_last(x: Node) -> Node:
    """Transpose the last two axes."""
    rank = len(x.shape)
    return transpose(x, order=(*range(rank - 2), rank - 1, rank - 2))


sum_ = _reduction(
    "sum",
    types.reduction("fiuc"),
    in_float64(reference.reduce_with(np.add)),
    lambda g, out, x, axes: [g],
    linear=Linear.ALL,
)
prod = _reduction("prod", types.reduction("fiuc"), in_float64(reference.reduce_with(np.multiply)), _product_gradient)
max_ = _reduction("max", types.reduction("bfiu", True), reference.reduce_with(np.maximum), _extreme_gradient)
min_ = _reduction("min", types.reduction("bfiu", True), reference.reduce_with(np.minimum), _extreme_gradient)
matmul: Primitive = Primitive(
    "matmul",
    Kind.PRODUCT,
    types.matmul,
    in_float64(np.matmul),
    gradient=lambda g, out, x, y: [matmul(g, swap_last(y)), matmul(swap_last(x), g)],
    batch=batch_broadcasting,
    linear=Linear.EACH,
    contraction=Contraction(
        depth=lambda x, y: x.shape[-1:], sources=lambda at, depth: ([*at[:-1], *depth], [*at[:-2], *depth, at[-1]])
    ),
)

# Positions and order along one axis


def _positions(x: Node, axis: int) -> Node:
    """Return each element's position along an axis, in a shape that broadcasts against x."""
    shape = tuple(extent if other == axis else 1 for other, extent in enumerate(x.shape))
    return reshape(iota(size=x.shape[axis], dtype=types.INDEX), shape=shape)


def _added_up(terms: Node, index: Node, axis: int, extent: int) -> Node:
    """Return the sum of the terms that go to each position."""
    wide = compute_dtype(terms.dtype)
    zeros = full(0, wide, (*terms.shape[:axis], extent, *terms.shape[axis + 1 :]))
    return scatter(zeros, index, cast(terms, dtype=wide), axis=axis, combine="add")


def _scatter_gradient(
    g: Node,
    out: Node,
    base: Node,
    index: Node,
    updates: Node,
    axis: int,
    combine: str,
    times: Callable[[Node, Node], Node] = mul,
) -> Gradients:
    def at_index(x: Node) -> Node:
        return gather(x, index, axis=axis)

    def scattered(start: Node, values: Node, combine: str) -> Node:
        return scatter(start, index, values, axis=axis, combine=combine)

    extent = base.shape[axis]
    if combine == "add":
        return g, None, at_index(g)
    if combine == "set":  # Only the last update of a position counts.
        order = broadcast(_positions(index, axis), shape=index.shape)
        last = scattered(full(-1, types.INDEX, (*index.shape[:axis], extent, *index.shape[axis + 1 :])), order, "set")
        return _where(_is(last, -1), g), None, _where(equal(at_index(last), order), at_index(g))
    if combine == "mul":  # Zeros are counted apart, since they cannot be divided out.
        is_zero = _is(updates, 0)
        factors, zeros = select(is_zero, _like(g, 1), updates), cast(is_zero, dtype=np.dtype(np.float32))
        is_alone = equal(at_index(_added_up(zeros, index, axis, extent)), zeros)
        others = times(at_index(g), div(at_index(scattered(base, factors, "mul")), factors))
        return times(g, scattered(full(1, g.dtype, g.shape), updates, "mul")), None, _where(is_alone, others)
    base_wins, update_wins = equal(base, out), equal(updates, at_index(out))
    ties = _added_up(cast(update_wins, dtype=g.dtype), index, axis, extent)
    share = cast(div(cast(g, dtype=ties.dtype), add(ties, cast(base_wins, dtype=ties.dtype))), dtype=g.dtype)
    return _where(base_wins, share), None, _where(update_wins, at_index(share))


def _batch_scatter(node: Node, base: Node, index: Node, updates: Node) -> Node:
    base, _, updates = unshared(base, index, updates)
    return batch_along_axis(node, base, index, updates)


def _scan_gradient(
    g: Node, out: Node, x: Node, axis: int, combine: str, times: Callable[[Node, Node], Node] = mul
) -> Gradients:
    if not x.size:
        return [g]
    if combine == "add":
        return [flipped(scan(flipped(g, axis), axis=axis, combine="add"), axis)]
    if combine == "mul":
        # Solve total[i] = g[i] + x[i + 1] * total[i + 1] in steps that double, which divides by no zero.
        factor, reach = shifted(x, axis, -1, 0), 1
        while reach < x.shape[axis]:
            g = add(g, times(shifted(g, axis, -reach, 0), factor))
            factor, reach = mul(factor, shifted(factor, axis, -reach, 0)), 2 * reach
        return [times(g, shifted(out, axis, 1, 1))]
    is_record = or_(equal(x, out), not_equal(x, x))
    holder = scan(_where(is_record, _positions(x, axis)), axis=axis, combine="maximum")
    return [_added_up(g, holder, axis, x.shape[axis])]


def _batch_borrowed(node: Node, is_live: Node, x: Node) -> Node:
    if is_live.shape[0] > 1 and x.shape[0] > 1:
        donor = max_(_where(is_live, _positions(is_live, 0)), axes=(0,))
        theirs = gather(stop_gradient(x), _with_rank(donor, len(x.shape)), axis=0)
        x = select(_with_rank(is_live, len(x.shape)), x, theirs)
    return borrowed(reshape(max_(is_live, axes=(0,)), shape=()), x)


def _without_updates(node: Node) -> Node | None:
    return None if all(operand.size for operand in node.operands) else node.operands[0]


def _partly_shared_index(node: Node) -> Node | None:
    """Leave a scatter an index that has all or none of the axes before its own, and likewise of those after."""
    (base, index, updates), axis = node.operands, node.params["axis"]
    parts = (slice(axis), slice(axis, axis + 1), slice(axis + 1, None))
    sources = [(index if math.prod(index.shape[part]) == 1 else updates).shape[part] for part in parts]
    shape = tuple(itertools.chain(*sources))
    return None if shape == index.shape else node.on(base, broadcast(index, shape=shape), updates)


def _scatter_feeds(node: Node) -> Feeds | None:
    """Let a scatter compute long rows of updates as it goes, unless it may work in place on what those come from."""
    (base, index, updates), axis = node.operands, node.params["axis"]
    while base.primitive.keeps_layout:
        base = base.operands[0]
    source, (outer, length, inner) = updates, around(updates.shape, axis)
    while source.primitive.keeps_layout:
        source = source.operands[0]
    is_computed = source.primitive.kind in (Kind.ELEMENTWISE, Kind.GATHER) and hint(updates.size) >= 1 << 15
    has_rows = hint(inner) >= 8 and length != 1 and math.prod(index.shape[axis + 1 :]) == 1
    is_in_place = base.primitive is input_ or base.primitive.updates_first
    return (
        Feeds((outer, length, inner), (0, 2), {2: (0, 1, 2)}) if is_computed and has_rows and not is_in_place else None
    )


def _combines_linearly(node: Node) -> bool:
    return node.params["combine"] in ("add", "set")


# x, where a 0-d flag is true. Only under vmap can it be false, for an example whose loop has ended. That then
# gets a live example's x, so that the work which is thrown away ends, raises nothing and gives no NaN.
borrowed: Primitive = movement(
    "borrowed",
    lambda is_live, x: _same_type(x),
    lambda is_live, x: x,
    gradient=lambda g, out, is_live, x: [None, _where(is_live, g)],
    batch=_batch_borrowed,
    selectors=(0,),
    simplifications=(lambda node: node.operands[1],),
)
gather: Primitive = Primitive(
    "gather",
    Kind.GATHER,
    types.gather,
    reference.gather,
    gradient=lambda g, out, x, index, axis: [_added_up(g, index, axis, x.shape[axis]), None],
    batch=batch_along_axis,
    linear=Linear.ALL,
    selectors=(1,),
)
scatter: Primitive = Primitive(
    "scatter",
    Kind.ROUTINE,
    types.scatter,
    reference.scatter,
    gradient=_scatter_gradient,
    batch=_batch_scatter,
    linear=Linear.ALL,
    linear_if=_combines_linearly,
    selectors=(1,),
    simplifications=(_without_updates, _partly_shared_index),
    feeds=_scatter_feeds,
    updates_first=True,
)
scan: Primitive = Primitive(
    "scan",
    Kind.ROUTINE,
    types.scan,
    in_float64(reference.scan),
    gradient=_scan_gradient,
    batch=batch_along_axis,
    linear=Linear.ALL,
    linear_if=_combines_linearly,
)
argsort = Primitive("argsort", Kind.ROUTINE, types.argsort, reference.argsort, batch=batch_along_axis)
