"""The table of primitives: for each, its type rule, its meaning in NumPy, its gradient and its batch.

Gradient rules take `g`, the gradient of the result, then the result `out`, then the operands. They build
ordinary nodes, so they can be differentiated again. They see floats only, selectors aside, and need not
undo broadcasting: `rewrites.reverse` takes care of both.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..kernels.language import from_bits, to_bits
from . import reference, types
from .node import Kind, Linear, Node, Primitive, Shape
from .reference import in_float64

Gradients = Sequence[Node | None]


def _batch_broadcasting(node: Node, *operands: Node) -> Node:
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
    return [x if x.shape[0] == size else broadcast(x, shape=(size, *x.shape[1:])) for x in batches]


def _elementwise(
    name: str,
    kinds: str,
    evaluate: Callable[..., Any],
    gradient: Callable[..., Gradients] | None = None,
    linear: Linear = Linear.NONE,
) -> Primitive:
    return Primitive(name, Kind.ELEMENTWISE, types.elementwise(kinds), evaluate, gradient, _batch_broadcasting, linear)


def _comparison(name: str, evaluate: np.ufunc) -> Primitive:
    return Primitive(name, Kind.ELEMENTWISE, types.elementwise("bfiu", types.BOOL), evaluate, None, _batch_broadcasting)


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
    lambda bits, dtype, shape: types.of_shape(shape, dtype),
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


add = _elementwise("add", "fiu", np.add, lambda g, out, x, y: [g, g], Linear.ALL)
sub = _elementwise("sub", "fiu", np.subtract, lambda g, out, x, y: [g, neg(g)], Linear.ALL)
mul: Primitive = _elementwise("mul", "fiu", np.multiply, lambda g, out, x, y: [mul(g, y), mul(g, x)], Linear.EACH)
div: Primitive = _elementwise(
    "div", "fiu", reference.divide, lambda g, out, x, y: [div(g, y), neg(mul(div(g, y), div(x, y)))], Linear.FIRST
)
floor_div = _elementwise("floor_div", "fiu", np.floor_divide)
mod = _elementwise("mod", "fiu", np.fmod, lambda g, out, x, y: [g, mul(g, round_(div(sub(out, x), y)))])
floor_mod = _elementwise("floor_mod", "fiu", np.remainder, lambda g, out, x, y: [g, neg(mul(g, floor_div(x, y)))])
pow_ = _elementwise("pow", "fiu", reference.power, _power_gradient)
neg: Primitive = _elementwise("neg", "fiu", np.negative, lambda g, out, x: [neg(g)], Linear.ALL)
abs_ = _elementwise("abs", "fiu", np.abs, _abs_gradient)
maximum = _elementwise("maximum", "bfiu", np.maximum, lambda g, out, x, y: [_share(g, y, x), _share(g, x, y)])
minimum = _elementwise("minimum", "bfiu", np.minimum, lambda g, out, x, y: [_share(g, x, y), _share(g, y, x)])
floor = _elementwise("floor", "f", np.floor)
round_: Primitive = _elementwise("round", "f", np.rint)

# Comparison, logic and conversion


def _select_gradient(g: Node, out: Node, condition: Node, x: Node, y: Node) -> Gradients:
    return None, _where(condition, g), select(condition, _like(g, 0), g)


equal = _comparison("equal", np.equal)
not_equal = _comparison("not_equal", np.not_equal)
less = _comparison("less", np.less)
less_equal = _comparison("less_equal", np.less_equal)
and_ = _elementwise("and", "biu", np.bitwise_and)
or_ = _elementwise("or", "biu", np.bitwise_or)
xor = _elementwise("xor", "biu", np.bitwise_xor)
not_ = _elementwise("not", "biu", np.invert)
shift_left = _elementwise("shift_left", "iu", np.left_shift)
shift_right = _elementwise("shift_right", "iu", np.right_shift)
select = Primitive(
    "select", Kind.ELEMENTWISE, types.select, np.where, _select_gradient, _batch_broadcasting, Linear.ALL, (0,)
)
cast = Primitive(
    "cast",
    Kind.ELEMENTWISE,
    lambda x, dtype: (x.shape, dtype),
    reference.cast,
    lambda g, out, x, dtype: [g],
    _batch_broadcasting,
    Linear.ALL,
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


def along(x: Node, axis: int, positions: range) -> Node:
    """Slice along one axis."""
    return slice_(x, ranges=tuple(positions if other == axis else range(size) for other, size in enumerate(x.shape)))


def pad_along(x: Node, axis: int, before: int, after: int, fill: float = 0) -> Node:
    """Pad along one axis."""
    widths = tuple((before, after) if other == axis else (0, 0) for other in range(len(x.shape)))
    return pad(x, _like(x, fill), widths=widths)


def unslice(x: Node, ranges: tuple[range, ...], shape: Shape) -> Node:
    """Return zeros of `shape`, with x at the positions that slicing by `ranges` would pick."""
    if not x.size:
        return full(0, x.dtype, shape)
    for axis, positions in enumerate(ranges):
        count, step = len(positions), abs(positions.step)
        if positions.step < 0:
            x = along(x, axis, range(count - 1, -1, -1))
        if step > 1:
            before, after = x.shape[:axis], x.shape[axis + 1 :]
            spaced = pad_along(reshape(x, shape=(*before, count, 1, *after)), axis + 1, 0, step - 1)
            x = reshape(spaced, shape=(*before, count * step, *after))
        first = min(positions[0], positions[-1])
        x = along(x, axis, range(min(x.shape[axis], shape[axis] - first)))
        x = pad_along(x, axis, first, shape[axis] - first - x.shape[axis])
    return x


def _is_border(x: Node, widths: tuple[tuple[int, int], ...]) -> Node:
    return pad(full(0, types.BOOL, x.shape), full(1, types.BOOL), widths=widths)


def _pad_gradient(g: Node, out: Node, x: Node, fill: Node, widths: tuple[tuple[int, int], ...]) -> Gradients:
    inside = tuple(range(low, low + extent) for extent, (low, _) in zip(x.shape, widths, strict=True))
    return slice_(g, ranges=inside), _where(_is_border(x, widths), g)


def _batch_pad(node: Node, x: Node, fill: Node) -> Node:
    widths = ((0, 0), *node.params["widths"])
    if fill.size == 1:
        return node.on(x, reshape(fill, shape=()), widths=widths)
    return select(_is_border(x, widths), _with_rank(fill, len(x.shape)), node.on(x, _like(x, 0), widths=widths))


def _concat_gradient(g: Node, out: Node, *pieces: Node, axis: int) -> Gradients:
    ends = itertools.accumulate((piece.shape[axis] for piece in pieces), initial=0)
    return [along(g, axis, range(start, stop)) for start, stop in itertools.pairwise(ends)]


def broadcast_source(coordinates: Sequence[Any], operand: Shape, **_: Any) -> Sequence[Any]:
    """Return the coordinates of the element that broadcasting puts at `coordinates`."""
    trailing = coordinates[len(coordinates) - len(operand) :]
    return [position * (extent != 1) for position, extent in zip(trailing, operand, strict=True)]


def _same_type(x: Node) -> tuple[Shape, np.dtype]:
    return x.shape, x.dtype


def movement(name: str, *rules: Any, source: Callable[..., Sequence[Any]] | None = None) -> Primitive:
    """Return a movement, given its type rule, meaning, gradient and batch rule."""
    infer, evaluate, gradient, batch = rules
    return Primitive(name, Kind.MOVEMENT, infer, evaluate, gradient, batch, Linear.ALL, (), source)


# These four leave every element where it is in memory, so they need no `source`.
identity = movement("identity", _same_type, lambda x: x, lambda g, out, x: [g], Node.on)
# Work on its result repeats earlier work on purpose, so the compiler must not share the two.
again = movement("again", _same_type, lambda x: x, lambda g, out, x: [g], Node.on)
stop_gradient = Primitive("stop_gradient", Kind.MOVEMENT, _same_type, lambda x: x, None, Node.on)
reshape: Primitive = movement(
    "reshape",
    types.reshape,
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: [reshape(g, shape=x.shape)],
    lambda node, x: node.on(x, shape=(x.shape[0], *node.shape)),
)
transpose: Primitive = movement(
    "transpose",
    lambda x, order: (tuple(x.shape[axis] for axis in order), x.dtype),
    lambda x, order: x.transpose(order),
    lambda g, out, x, order: [transpose(g, order=tuple(map(order.index, range(len(order)))))],
    lambda node, x: node.on(x, order=(0, *(axis + 1 for axis in node.params["order"]))),
    source=lambda coordinates, operand, order: [coordinates[order.index(axis)] for axis in range(len(order))],
)
broadcast = movement(
    "broadcast",
    types.broadcast,
    lambda x, shape: np.broadcast_to(x, shape).copy(),
    lambda g, out, x, shape: [g],
    lambda node, x: node.on(_with_rank(x, len(node.shape) + 1), shape=(x.shape[0], *node.shape)),
    source=broadcast_source,
)
slice_ = movement(
    "slice",
    lambda x, ranges: (tuple(map(len, ranges)), x.dtype),
    reference.take_slice,
    lambda g, out, x, ranges: [unslice(g, ranges, x.shape)],
    lambda node, x: node.on(x, ranges=(range(x.shape[0]), *node.params["ranges"])),
    source=lambda coordinates, operand, ranges: [
        at * each.step + each.start for at, each in zip(coordinates, ranges, strict=True)
    ],
)
pad = movement("pad", types.pad, reference.pad, _pad_gradient, _batch_pad)
concat = movement(
    "concat",
    types.concat,
    lambda *pieces, axis: np.concatenate(pieces, axis),
    _concat_gradient,
    lambda node, *pieces: batch_along_axis(node, *unshared(*pieces)),
)

# Reductions


def _extreme_gradient(g: Node, out: Node, x: Node, axes: tuple[int, ...]) -> Gradients:
    is_extreme = equal(x, out)
    wide = np.promote_types(x.dtype, np.float32)  # float16 cannot count many ties.
    count = sum_(cast(is_extreme, dtype=wide), axes=axes)
    return [_where(is_extreme, cast(div(cast(g, dtype=wide), count), dtype=x.dtype))]


def _product_gradient(g: Node, out: Node, x: Node, axes: tuple[int, ...]) -> Gradients:
    # Dividing the product by each factor fails at zeros, and when the product overflows. So this
    # multiplies the factors before each one by those after it.
    for place, axis in enumerate(axes):
        factors = prod(x, axes=axes[place + 1 :]) if axes[place + 1 :] else x
        if x.shape[axis] > 1:
            before = scan(_shifted(factors, axis, 1, 1), axis=axis, combine="mul")
            after = scan(_shifted(flipped(factors, axis), axis, 1, 1), axis=axis, combine="mul")
            g = mul(g, mul(before, flipped(after, axis)))
    return [g]


def _shifted(x: Node, axis: int, distance: int, fill: float) -> Node:
    """Move the elements along an axis."""
    before, after = max(distance, 0), max(-distance, 0)
    return pad_along(along(x, axis, range(after, x.shape[axis] - before)), axis, before, after, fill)


def flipped(x: Node, axis: int) -> Node:
    """Reverse one axis."""
    return along(x, axis, range(x.shape[axis])[::-1])


def _reduction(name: str, *rules: Any, linear: Linear = Linear.NONE) -> Primitive:
    def batch(node: Node, x: Node) -> Node:
        return node.on(x, axes=tuple(axis + 1 for axis in node.params["axes"]))

    infer, evaluate, gradient = rules
    return Primitive(name, Kind.REDUCTION, infer, evaluate, gradient, batch, linear)


def _swap_last(x: Node) -> Node:
    rank = len(x.shape)
    return transpose(x, order=(*range(rank - 2), rank - 1, rank - 2))


sum_ = _reduction(
    "sum",
    types.reduction("fiu"),
    in_float64(reference.reduce_with(np.add)),
    lambda g, out, x, axes: [g],
    linear=Linear.ALL,
)
prod = _reduction("prod", types.reduction("fiu"), in_float64(reference.reduce_with(np.multiply)), _product_gradient)
max_ = _reduction("max", types.reduction("bfiu", True), reference.reduce_with(np.maximum), _extreme_gradient)
min_ = _reduction("min", types.reduction("bfiu", True), reference.reduce_with(np.minimum), _extreme_gradient)
matmul: Primitive = Primitive(
    "matmul",
    Kind.PRODUCT,
    types.matmul,
    in_float64(np.matmul),
    lambda g, out, x, y: [matmul(g, _swap_last(y)), matmul(_swap_last(x), g)],
    _batch_broadcasting,
    Linear.EACH,
)

# Positions and order along one axis


def _positions(x: Node, axis: int) -> Node:
    """Return each element's position along an axis, in a shape that broadcasts against x."""
    shape = tuple(extent if other == axis else 1 for other, extent in enumerate(x.shape))
    return reshape(iota(size=x.shape[axis], dtype=types.INDEX), shape=shape)


def _added_up(terms: Node, index: Node, axis: int, extent: int) -> Node:
    """Return the sum of the terms that go to each position."""
    wide = np.promote_types(terms.dtype, np.float32)
    zeros = full(0, wide, (*terms.shape[:axis], extent, *terms.shape[axis + 1 :]))
    return scatter(zeros, index, cast(terms, dtype=wide), axis=axis, combine="add")


def _scatter_gradient(g: Node, out: Node, base: Node, index: Node, updates: Node, axis: int, combine: str) -> Gradients:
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
        others = div(at_index(mul(g, scattered(base, factors, "mul"))), factors)
        return mul(g, scattered(full(1, g.dtype, g.shape), updates, "mul")), None, _where(is_alone, others)
    base_wins, update_wins = equal(base, out), equal(updates, at_index(out))
    ties = _added_up(cast(update_wins, dtype=g.dtype), index, axis, extent)
    share = cast(div(cast(g, dtype=ties.dtype), add(ties, cast(base_wins, dtype=ties.dtype))), dtype=g.dtype)
    return _where(base_wins, share), None, _where(update_wins, at_index(share))


def _batch_scatter(node: Node, base: Node, index: Node, updates: Node) -> Node:
    base, _, updates = unshared(base, index, updates)
    return batch_along_axis(node, base, index, updates)


def _scan_gradient(g: Node, out: Node, x: Node, axis: int, combine: str) -> Gradients:
    if not x.size:
        return [g]
    if combine == "add":
        return [flipped(scan(flipped(g, axis), axis=axis, combine="add"), axis)]
    if combine == "mul":
        # Solve total[i] = g[i] + x[i + 1] * total[i + 1] in steps that double, which divides by no zero.
        factor, reach = _shifted(x, axis, -1, 0), 1
        while reach < x.shape[axis]:
            g = add(g, mul(factor, _shifted(g, axis, -reach, 0)))
            factor, reach = mul(factor, _shifted(factor, axis, -reach, 0)), 2 * reach
        return [mul(g, _shifted(out, axis, 1, 1))]
    is_record = or_(equal(x, out), not_equal(x, x))
    holder = scan(_where(is_record, _positions(x, axis)), axis=axis, combine="maximum")
    return [_added_up(g, holder, axis, x.shape[axis])]


def _batch_borrowed(node: Node, is_live: Node, x: Node) -> Node:
    if is_live.shape[0] > 1 and x.shape[0] > 1:
        donor = max_(_where(is_live, _positions(is_live, 0)), axes=(0,))
        theirs = gather(stop_gradient(x), _with_rank(donor, len(x.shape)), axis=0)
        x = select(_with_rank(is_live, len(x.shape)), x, theirs)
    return borrowed(reshape(max_(is_live, axes=(0,)), shape=()), x)


# x, where a 0-d flag is true. Only under vmap can it be false, for an example whose loop has ended. That then
# gets a live example's x, so that the work which is thrown away ends, raises nothing and gives no NaN.
borrowed: Primitive = Primitive(
    "borrowed",
    Kind.MOVEMENT,
    lambda is_live, x: _same_type(x),
    lambda is_live, x: x,
    lambda g, out, is_live, x: [None, _where(is_live, g)],
    _batch_borrowed,
    Linear.ALL,
    selectors=(0,),
)
gather: Primitive = Primitive(
    "gather",
    Kind.GATHER,
    types.gather,
    reference.gather,
    lambda g, out, x, index, axis: [_added_up(g, index, axis, x.shape[axis]), None],
    batch_along_axis,
    Linear.ALL,
    selectors=(1,),
)
# These two are linear only where `combine` is "add" or "set".
scatter: Primitive = Primitive(
    "scatter", Kind.ROUTINE, types.scatter, reference.scatter, _scatter_gradient, _batch_scatter, Linear.ALL, (1,)
)
scan: Primitive = Primitive(
    "scan",
    Kind.ROUTINE,
    lambda x, axis, combine: (x.shape, types.common_dtype(x, kinds="fiu")),
    in_float64(reference.scan),
    _scan_gradient,
    batch_along_axis,
    Linear.ALL,
)
argsort = Primitive(
    "argsort",
    Kind.ROUTINE,
    lambda x, axis: (x.shape, types.INDEX),
    reference.argsort,
    None,
    batch_along_axis,
)
