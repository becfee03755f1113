"""Each primitive as ONNX's operators, or as other primitives that are."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import in_order
from ...compiler.ir.node import Node
from ...compiler.ir.ranges import count_of, counted
from ...compiler.ir.types import BOOL, INDEX
from ...kernels.language.dtypes import is_floating
from ...kernels.language.kernel import from_bits
from ...kernels.language.sizes import is_same, sizes_in
from .operation import like, onnx_node, onnx_pads
from .operators import softmax_or_zeros

_INT32, _UINT64 = np.dtype(np.int32), np.dtype(np.uint64)
_HIDING = -1e9  # A score that is filled with so little has no share, whatever is added to it.

_NAMES = {
    **{name: name.capitalize() for name in "add sub mul div pow neg abs floor round sqrt exp log tanh".split()},
    **{name: name.capitalize() for name in "sigmoid erf sin cos equal less identity".split()},
    **{"less_equal": "LessOrEqual", "maximum": "Max", "minimum": "Min", "select": "Where", "matmul": "MatMul"},
    **{name: f"Bitwise{name.capitalize()}" for name in ("and", "or", "xor", "not")},
    "barrier": "Identity",
}
_FOR_BOOLS = {"and": "And", "or": "Or", "xor": "Xor", "not": "Not", "maximum": "Or", "minimum": "And"}
_REDUCTIONS = {"sum": "ReduceSum", "prod": "ReduceProd", "max": "ReduceMax", "min": "ReduceMin"}
_COMBINERS = {"set": "none", "add": "add", "mul": "mul", "maximum": "max", "minimum": "min"}


def _of(x: Node, number: float) -> Node:
    return p.full(number, x.dtype)


def _spread(x: Node, shape: tuple[int, ...]) -> Node:
    return p.broadcast(x, shape=shape)


def _floor_mod(node: Node, x: Node, y: Node) -> Node:
    if not is_floating(x.dtype):
        return like(node, "Mod", x, y)
    rest = p.mod(x, y)
    is_across = p.and_(p.not_equal(rest, _of(x, 0)), p.xor(p.less(rest, _of(x, 0)), p.less(y, _of(x, 0))))
    return p.select(is_across, p.add(rest, y), rest)


def _floor_div(node: Node, x: Node, y: Node) -> Node:
    quotient = p.div(p.sub(x, p.floor_mod(x, y)), y)
    return p.round_(quotient) if is_floating(x.dtype) else quotient


def _shifted_left(node: Node, x: Node, y: Node) -> Node:
    wide = onnx_node(
        "BitShift", *(p.cast(z, dtype=_UINT64) for z in (x, y)), shape=node.shape, dtype=_UINT64, direction="LEFT"
    )
    return p.cast(wide, dtype=x.dtype)


def _shifted_right(node: Node, x: Node, y: Node) -> Node:
    if x.dtype == _UINT64:
        return like(node, "BitShift", x, y, direction="RIGHT")
    unit = p.shift_left(p.full(1, INDEX), p.minimum(p.cast(y, dtype=INDEX), p.full(62, INDEX)))
    return p.cast(p.floor_div(p.cast(x, dtype=INDEX), unit), dtype=x.dtype)


def _log1p(node: Node, x: Node) -> Node:
    rounded = p.add(x, _of(x, 1))
    corrected = p.mul(p.log(rounded), p.div(x, p.sub(rounded, _of(x, 1))))
    return p.select(p.equal(rounded, _of(x, 1)), x, p.select(p.less(x, _of(x, 1)), corrected, p.log(rounded)))


def _atan2(node: Node, y: Node, x: Node) -> Node:
    is_below, is_left = (p.or_(p.less(z, _of(z, 0)), p.less(p.div(_of(z, 1), z), _of(z, 0))) for z in (y, x))
    slope = p.select(p.equal(y, _of(y, 0)), y, p.div(y, x))
    angle = like(slope, "Atan", slope)
    return p.select(is_left, p.add(angle, p.select(is_below, _of(x, -math.pi), _of(x, math.pi))), angle)


def _reshape(node: Node, x: Node, shape: tuple[int, ...]) -> Node:
    """Write as few extents as can be in sizes, since a runtime plans better with a constant shape."""
    short = [
        0 if sizes_in(extent) and is_same(x.shape[n : n + 1], (extent,)) else extent for n, extent in enumerate(shape)
    ]
    if len(sizes_in(short)) == 1:
        short = [-1 if sizes_in(extent) else extent for extent in short]
    return like(node, "Reshape", x, tuple(short))


def _slice(node: Node, x: Node, ranges: tuple[range, ...]) -> Node:
    cut = {n: each for n, each in enumerate(ranges) if not is_same(each, counted(0, x.shape[n]))}
    starts, steps = tuple(each.start for each in cut.values()), tuple(each.step for each in cut.values())
    # Counted from the end, a stop before the first element needs no special number.
    ends = tuple(
        each.start + (count_of(each) - 1) * each.step + (1 if each.step > 0 else -1 - x.shape[n])
        for n, each in cut.items()
    )
    return like(node, "Slice", x, starts, ends, tuple(cut), steps) if cut else x


def _counting(count: int, step: int, shape: tuple[int, ...]) -> Node:
    return p.reshape(p.mul(p.iota(size=count, dtype=INDEX), p.full(step, INDEX)), shape=shape)


def _window(node: Node, x: Node, axis: int, size: int, stride: int, dilation: int) -> Node:
    count = node.shape[axis]
    places = p.add(_counting(count, stride, (count, 1)), _counting(size, dilation, (size,)))
    return like(node, "Gather", x, places, axis=axis)


def _shear(node: Node, x: Node, axis: int, step: int) -> Node:
    count, width = node.shape[axis : axis + 2]
    flat = p.reshape(x, shape=(*x.shape[:axis], x.shape[axis] * width, *x.shape[axis + 2 :]))
    places = p.add(_counting(count, width, (count, 1)), _counting(width, step * width + 1, (width,)))
    return like(node, "Gather", flat, places, axis=axis)


def _update_slice(node: Node, base: Node, box: Node, ranges: tuple[range, ...]) -> Node:
    places = p.reshape(p.slice_(_counting(base.size, 1, base.shape), ranges=ranges), shape=(box.size,))
    flat = p.reshape(base, shape=(base.size,))
    return p.reshape(like(flat, "ScatterElements", flat, places, p.reshape(box, shape=(box.size,))), shape=base.shape)


def _inside(index: Node, extent: int) -> Node:
    return p.and_(p.less_equal(p.full(0, INDEX), index), p.less(index, p.full(extent, INDEX)))


def _gather(node: Node, x: Node, index: Node, axis: int) -> Node:
    is_inside = _inside(index, x.shape[axis])
    safe = p.select(is_inside, index, p.full(0, INDEX))
    if is_same(index.size, index.shape[axis]):
        picked = like(node, "Gather", x, p.reshape(safe, shape=(index.size,)), axis=axis)
    else:
        whole = _spread(x, (*node.shape[:axis], x.shape[axis], *node.shape[axis + 1 :]))
        picked = like(node, "GatherElements", whole, _spread(safe, node.shape), axis=axis)
    return p.select(is_inside, picked, _of(x, 0))


def _scatter(node: Node, base: Node, index: Node, updates: Node, axis: int, combine: str) -> Node:
    """Updates that lie outside go to one further position, which is then cut off."""
    extent, roomy = base.shape[axis], p.pad_along(base, axis, 0, 1)
    safe = _spread(p.select(_inside(index, extent), index, p.full(extent, INDEX)), updates.shape)
    found = like(roomy, "ScatterElements", roomy, safe, updates, axis=axis, reduction=_COMBINERS[combine])
    return p.along(found, axis, counted(0, extent))


def _scan(node: Node, x: Node, axis: int, combine: str) -> Node | None:
    if combine == "add":
        return like(node, "CumSum", x, p.full(axis, INDEX))
    if sizes_in(extent := x.shape[axis]):
        return None
    for power in range((extent - 1).bit_length()):  # ONNX has no other running result, so the steps double.
        done, rest = p.along(x, axis, range(1 << power)), p.along(x, axis, range(1 << power, extent))
        combined = getattr(p, combine)(rest, p.along(x, axis, range(extent - (1 << power))))
        x = p.concat(done, combined, axis=axis)
    return x


def _conv(node: Node, x: Node, w: Node, strides: Any, dilations: Any, widths: Any) -> Node:
    groups, filters, channels, *window = w.shape
    images = p.reshape(x, shape=(x.shape[0], x.shape[1] * channels, *x.shape[3:]))
    weights = p.reshape(w, shape=(groups * filters, channels, *window))
    settings: dict[str, Any] = {"group": int(x.shape[1]), "strides": strides, "dilations": dilations}
    shape = x.shape[0], groups * filters, *node.shape[3:]
    return p.reshape(onnx_node("Conv", images, weights, shape=shape, dtype=x.dtype, **settings), shape=node.shape)


def _iota(node: Node, size: int, dtype: np.dtype) -> Node:
    limits = (p.full(number, INDEX) for number in (0, size, 1))
    return p.cast(onnx_node("Range", *limits, shape=node.shape, dtype=INDEX), dtype=dtype)


_RULES: dict[str, Callable[..., Node | None]] = {
    "not_equal": lambda node, x, y: p.not_(p.equal(x, y)),
    "mod": lambda node, x, y: like(node, "Mod", x, y, fmod=1),
    "floor_mod": _floor_mod,
    "floor_div": _floor_div,
    "shift_left": _shifted_left,
    "shift_right": _shifted_right,
    "expm1": lambda node, x: p.mul(p.tanh(p.mul(x, _of(x, 0.5))), p.add(p.exp(x), _of(x, 1))),
    "log1p": _log1p,
    "log2": lambda node, x: p.div(p.log(x), _of(x, math.log(2))),
    "log10": lambda node, x: p.div(p.log(x), _of(x, math.log(10))),
    "erfc": lambda node, x: p.sub(_of(x, 1), p.erf(x)),
    "atan2": _atan2,
    "cast": lambda node, x, dtype: like(node, "Cast", x, to=dtype),
    "iota": _iota,
    "reshape": _reshape,
    "transpose": lambda node, x, order: like(node, "Transpose", x, perm=order),
    "broadcast": lambda node, x, shape: like(node, "Expand", x, shape),
    "slice": _slice,
    "pad": lambda node, x, fill, widths: like(node, "Pad", x, onnx_pads(widths), fill),
    "concat": lambda node, *pieces, axis: like(node, "Concat", *pieces, axis=axis),
    "window": _window,
    "shear": _shear,
    "update_slice": _update_slice,
    "gather": _gather,
    "scatter": _scatter,
    "scan": _scan,
    "argsort": lambda node, x, axis: like(node, "TopK", x, (x.shape[axis],), output=(1, 2), axis=axis, largest=0),
    "conv": _conv,
}
# Runtimes do these only for numbers.
_NOT_FOR_BOOLS = {"less", "less_equal", "max", "min", "pad", "scatter", "argsort", "select"}


def as_operation(node: Node) -> Node | None:
    """Return what takes a primitive one step closer to ONNX's operators, if there is anything."""
    name, operands = node.primitive.name, node.operands
    is_of_bools = bool(operands) and operands[-1].dtype == BOOL
    if is_of_bools and name in _FOR_BOOLS:
        return like(node, _FOR_BOOLS[name], *operands)
    if is_of_bools and name in _NOT_FOR_BOOLS:
        numbers = [x if n in node.primitive.selectors else p.cast(x, dtype=_INT32) for n, x in enumerate(operands)]
        return p.cast(node.on(*numbers), dtype=node.dtype)
    if name in _REDUCTIONS:
        return like(node, _REDUCTIONS[name], *operands, node.params["axes"])
    if name in _NAMES:
        return like(node, _NAMES[name], *operands)
    return _RULES[name](node, *operands, **node.params) if name in _RULES else None


def _bare(node: Node) -> Node:
    while node.primitive in (p.broadcast, p.reshape, p.transpose, p.not_):
        node = node.operands[0]
    return node


def _hides_all(keep: Node, bias: Node) -> bool:
    """Tell whether the bias alone takes the share of each score that is not kept."""
    if (keep := _bare(keep)).primitive is p.and_ and all(_hides_all(x, bias) for x in keep.operands):
        return True
    return any(
        x.primitive is p.constant and from_bits(x.params["bits"], x.dtype) <= _HIDING
        for node in in_order([bias])
        if node.primitive is p.select and _bare(node.operands[0]) is keep
        for x in node.operands[1:]
    )


def attention(q: Node, k: Node, v: Node, *others: Node, planes: tuple[str, ...], allows_empty: bool) -> Node:
    """Return the result of the composite in `compiler.ir.attention`."""
    given, (*batch, queries, _), keys = dict(zip(planes, others, strict=True)), q.shape, k.shape[-2]
    bias, shape = given.get("bias"), (*q.shape[:-1], v.shape[-1])
    if "factor" in given or q.dtype != np.float32 or ("keep" in given and not _hides_all(given["keep"], given["bias"])):
        scores = p.matmul(q, p.swap_last(k))
        scores = p.select(given["keep"], scores, _of(q, 0)) if "keep" in given else scores
        scores = p.add(scores, bias) if bias else scores
        shares = softmax_or_zeros(scores) if allows_empty else like(scores, "Softmax", scores, axis=-1)
        return p.matmul(p.mul(shares, given["factor"]) if "factor" in given else shares, v)
    heads = math.prod(batch[:-1]), math.prod(batch[-1:])
    q, k, v = (p.reshape(x, shape=(*heads, *x.shape[-2:])) for x in (q, k, v))
    if bias and bias.primitive is p.broadcast and len(batch) == 2:  # What the heads share is not repeated.
        bias = _spread(bias.operands[0], (*(1, 1, 1, 1, *bias.operands[0].shape)[-4:-2], queries, keys))
    elif bias:
        bias = p.reshape(bias, shape=(*heads, queries, keys))
    result = onnx_node("Attention", q, k, v, bias, shape=(*heads, *shape[-2:]), dtype=q.dtype, scale=1.0)
    return p.reshape(result, shape=shape)
