"""Finding attention in a product of a softmax with values, as users spell it.

This runs as the product is recorded, before any gradient can use the scores. Primitives are told by their names, which
their twins with strong zeros share.
"""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.backend import Backend
from ...kernels.language.dtypes import compute_dtype, is_floating, is_narrow_float
from ...kernels.language.kernel import from_bits
from ...kernels.language.sizes import Size, hint, is_same
from ..ir import chunked_attention as chunked
from ..ir import primitives as p
from ..ir.attention import PLANES, attention
from ..ir.node import Node, Shape
from ..ir.results import results_of
from ..ir.types import broadcast_shapes

_MOST_STEPS = 8  # Between the first product and the softmax, and between that and the second.
_WIDEST = 1024
_LEAST_QUERIES, _LEAST_KEYS = 24, 24  # Fewer make few scores, and would not repay the copies of each block.


class _Scores(NamedTuple):
    """The value `where(keep, q @ keys * scale, 0) + bias`. A plane that is None does nothing."""

    q: Node
    keys: Node  # Transposed.
    bias: Node | None = None
    keep: Node | None = None
    scale: Node | None = None  # Only in a narrow float, where q could overflow. Otherwise q takes it.


def as_attention(shares: Node, values: Node, backend: Backend) -> Node | None:
    """Return the product of two nodes as attention, if it is that and is large enough."""
    if shares.dtype != values.dtype or not is_floating(values.dtype):
        return None
    has_routine = backend.can_attend(values.dtype, hint(values.shape[-1]))
    if not (has_routine or _may_need_chunks(shares)) or not (found := _shares(shares, _MOST_STEPS, values.dtype)):
        return None
    extents = zip(shares.shape[-2:], (_LEAST_QUERIES, _LEAST_KEYS), strict=True)
    if any(type(extent) is not Size and extent < least for extent, least in extents):
        return None
    (q, keys, bias, keep, scale), factor, allows_empty = found
    batch = broadcast_shapes(shares.shape[:-2], values.shape[:-2])
    if q.dtype != values.dtype:
        return None
    if any(extent in (0, 1) for extent in (*q.shape[-2:], *values.shape[-2:])) or not math.prod(batch):
        return None
    if hint(math.prod(batch)) > hint(math.prod(shares.shape[:-2])):  # Each batch of values would repeat the scores.
        return None
    if max(hint(q.shape[-1]), hint(values.shape[-1])) > max(_WIDEST, hint(shares.shape[-1])):
        return None  # The scores are then the smallest part.
    planes = {name: x for name, x in zip((*PLANES, "scale"), (bias, keep, factor, scale), strict=True) if x}
    operands = [_spread(x, (*batch, *x.shape[-2:])) for x in (q, p.swap_last(keys), values)]
    operands += [_spread(x, (*batch, *shares.shape[-2:])) for x in planes.values()]
    primitive = attention if has_routine else chunked.chunked_attention
    return results_of(primitive(*operands, planes=tuple(planes), allows_empty=allows_empty))[0]


def _may_need_chunks(shares: Node) -> bool:
    limits = (shares.size, chunked.MOST_SCORES), (shares.shape[-2], chunked.FEW_QUERIES)
    return all(type(count) is Size or count > most for count, most in limits)


def _is_rounding(node: Node, dtype: np.dtype) -> bool:
    """Tell whether a node converts between the values' dtype and the wider one in which a softmax of that works."""
    return node.primitive is p.cast and {node.dtype, node.operands[0].dtype} == {dtype, compute_dtype(dtype)}


def _spread(x: Node, shape: Shape) -> Node:
    return x if is_same(x.shape, shape) else p.broadcast(x, shape=shape)


def _in_dtype(x: Node, dtype: np.dtype) -> Node:
    return x if x.dtype == dtype else p.cast(x, dtype=dtype)


def _bare(node: Node) -> Node:
    """Look through what leaves a value as it is. An identity may be what a gradient is taken for, so it stays."""
    while node.primitive.name in ("cast", "reshape", "broadcast") and _is_like(node.operands[0], node):
        node = node.operands[0]
    return node


def _is_like(first: Node, second: Node) -> bool:
    return first.dtype == second.dtype and is_same(first.shape, second.shape)


def _operands(node: Node, name: str) -> list[Node]:
    return list(map(_bare, node.operands)) if node.primitive.name == name else []


def _is_number(node: Node, number: float) -> bool:
    return node.primitive is p.constant and from_bits(node.params["bits"], node.dtype) == number


def _regroups(node: Node) -> bool:
    """Tell whether a node reshapes or transposes only the axes before the last two."""
    if node.primitive is p.transpose:
        return node.params["order"][-2:] == (len(node.shape) - 2, len(node.shape) - 1)
    return node.primitive is p.reshape and is_same(node.shape[-2:], node.operands[0].shape[-2:])


def _regrouped(x: Node | None, move: Node, is_plane: bool = True) -> Node | None:
    if x is None:
        return None
    own = move.shape[-2:] if is_plane else x.shape[-2:]
    x = _spread(x, (*move.operands[0].shape[:-2], *own))
    return move.on(x) if move.primitive is p.transpose else move.on(x, shape=(*move.shape[:-2], *own))


def _regrouped_scores(scores: _Scores, move: Node) -> _Scores:
    return _Scores._make(_regrouped(x, move, number >= 2) for number, x in enumerate(scores))


def _is_dropout(node: Node) -> bool:
    """Tell whether a selection keeps elements at random, and zeroes the others.

    A factor can stand for that. It cannot for any other selection, which may be there to remove a whole row of NaN.
    """
    test, _, otherwise = map(_bare, node.operands)
    if test.primitive is not p.less or not _is_number(otherwise, 0):
        return False
    while test.primitive.name in ("less", "mul", "cast"):
        test = test.operands[0]
    return test.primitive is p.shift_right


def _shares(node: Node, steps: int, dtype: np.dtype) -> tuple[_Scores, Node | None, bool] | None:
    """Return the scores under a softmax, what multiplies its result, and whether it allows an empty row."""
    node = _bare(node)
    if found := _softmax(node):
        scores = _scores(found[0], _MOST_STEPS, dtype)
        return scores and (scores, None, found[1])
    name, operands = node.primitive.name, node.operands
    if steps and _is_rounding(node, dtype):
        return _shares(operands[0], steps - 1, dtype)
    if steps and _regroups(node) and (inner := _shares(operands[0], steps - 1, dtype)):
        return _regrouped_scores(inner[0], node), _regrouped(inner[1], node), inner[2]
    places = {"mul": (0, 1), "div": (0,), "select": (1,)}.get(name, ()) if steps else ()
    for place in places:
        if (
            (name != "select" or _is_dropout(node))
            and _is_like(operands[place], node)
            and (inner := _shares(operands[place], steps - 1, dtype))
        ):
            factor = _in_dtype(inner[1] or p.full(1, node.dtype), node.dtype)
            return inner[0], node.on(*operands[:place], factor, *operands[place + 1 :]), inner[2]
    return None


def _reduced(node: Node, name: str) -> Node | None:
    """Return what a node reduces along its last axis."""
    # The maximum cancels out of a softmax, so its gradient does not matter.
    while node.primitive in (p.reshape, *[p.stop_gradient] * (name == "max")) and node.shape[-1:] == (1,):
        found = node.operands[0]
        if found.primitive is p.reshape and node.primitive is p.reshape:  # The axis was dropped, and is put back.
            found = found.operands[0]
        if not is_same(found.shape, node.shape):
            return None
        node = found
    is_last = node.primitive.name == name and node.params["axes"] == (len(node.shape) - 1,)
    return _bare(node.operands[0]) if is_last else None


def _unless(node: Node, old: float, new: float) -> Node | None:
    """Return x, if a node is `where(x == old, new, x)`."""
    match _operands(node, "select"):
        case [test, other, x] if _is_number(other, new) and (compared := _operands(test, "equal")):
            return x if compared[0] is x and _is_number(compared[1], old) else None
    return None


def _softmax(node: Node) -> tuple[Node, bool] | None:
    """Return x, if a node is `exp(x - max(x))` over its sum; and whether a row of -inf gives zeros."""
    match _operands(node, "div"), _operands(node, "mul"):
        case [weights, total], _:
            pass
        case _, [weights, reciprocal] if (parts := _operands(reciprocal, "div")) and _is_number(parts[0], 1):
            total = parts[1]
        case _:
            return None
    if not ((exponent := _operands(weights, "exp")) and (terms := _operands(exponent[0], "sub"))):
        return None
    x, peak = terms
    bare_peak, bare_total = _unless(peak, -math.inf, 0), _unless(total, 0, 1)
    if bare_peak and bare_total:
        peak, total = bare_peak, bare_total
    return (x, peak is bare_peak) if _reduced(peak, "max") is x and _reduced(total, "sum") is weights else None


def _scores(node: Node, steps: int, dtype: np.dtype) -> _Scores | None:
    node = _bare(node)
    name, operands = node.primitive.name, node.operands
    if node.primitive is p.matmul:
        return _Scores(*operands)
    if steps and _is_rounding(node, dtype) and (inner := _scores(operands[0], steps - 1, dtype)):
        return inner._replace(bias=_in_dtype(inner.bias, dtype)) if inner.bias and node.dtype == dtype else inner
    if steps and _regroups(node) and (inner := _scores(operands[0], steps - 1, dtype)):
        return _regrouped_scores(inner, node)
    places = {"add": (0, 1), "sub": (0,), "mul": (0, 1), "div": (0,), "select": (1, 2)}.get(name, ()) if steps else ()
    for place in places:
        is_scale = name in ("mul", "div")
        if is_scale and operands[1 - place].shape[-1:] not in ((), (1,)):
            continue
        if is_same(operands[place].shape[-2:], node.shape[-2:]) and (
            inner := _scores(operands[place], steps - 1, dtype)
        ):
            if inner.bias and inner.bias.dtype != node.dtype:  # The narrow sum may have rounded the scores away.
                return None

            def applied(x: Node, place: int = place) -> Node:
                return node.on(*operands[:place], x, *operands[place + 1 :])

            if is_scale:
                inner = inner._replace(bias=inner.bias and applied(inner.bias))
                if not is_narrow_float(dtype):
                    return inner._replace(q=applied(inner.q))
                wide = compute_dtype(dtype)
                return inner._replace(
                    scale=node.on(inner.scale or p.full(1, wide), _in_dtype(operands[1 - place], wide))
                )
            keep = inner.keep
            if name == "select":
                chosen = operands[0] if place == 1 else p.not_(operands[0])
                keep = p.and_(keep, chosen) if keep else chosen
            return inner._replace(bias=applied(inner.bias or p.full(-0.0, node.dtype)), keep=keep)
    return None
