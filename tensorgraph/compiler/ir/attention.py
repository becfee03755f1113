"""Attention as one primitive, which never stores its scores.

It is `(softmax(where(keep, q @ k.T, 0) + bias) * factor) @ v`. The three *planes* `bias`, `keep` and `factor` have the
scores' shape, and each is optional: the parameter `planes` names those that follow q, k and v. All operands have the
same leading axes.

Transforms see two composites, `attention` and its gradient, and can fall back on their decomposition. Afterwards each
becomes one routine and a little work around it. So each formula here is written once, around a `kernel` that is either
the routine or its meaning in other primitives.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...kernels.language.sizes import hint, larger
from . import interpreter
from . import primitives as p
from .builder import Builder
from .node import Feeds, Kind, Node, Primitive, Typed
from .ranges import counted
from .results import results_of, types_of

PLANES = "bias", "keep", "factor"

_LANES = 16  # The routines' rows have room for whole vectors.
_LEAST_TASKS, _ROWS_OF_A_PART = 4, 256
_BATCH, _QUERIES, _KEYS, _WIDTH, _VALUE_WIDTH = range(5)

Planes = tuple[str, ...]
Formula = Callable[..., Node]


def _roomy(width: int) -> int:
    return -(-width // _LANES) * _LANES


def rows_of(x: Node, start: int, count: int) -> Node:
    """Slice the second axis from the end."""
    return p.along(x, len(x.shape) - 2, counted(start, count))


def columns_of(x: Node, start: int, count: int) -> Node:
    """Slice the last axis."""
    return p.along(x, len(x.shape) - 1, counted(start, count))


def _widened(x: Node, width: int) -> Node:
    return p.pad_along(x, len(x.shape) - 1, 0, width - x.shape[-1])


def replaced(x: Node, old: float, new: float) -> Node:
    """Return x with one number in the place of another."""
    return p.select(p.equal(x, p.full(old, x.dtype)), p.full(new, x.dtype), x)


def kept(x: Node, given: dict[str, Node]) -> Node:
    """Apply the plane `keep`, if it is given."""
    return p.select(given["keep"], x, p.full(0, x.dtype)) if "keep" in given else x


def _scaled(x: Node, given: dict[str, Node]) -> Node:
    return p.mul(x, given["factor"]) if "factor" in given else x


def _scores(q: Node, k: Node, given: dict[str, Node]) -> Node:
    scores = kept(p.matmul(q, p.swap_last(k)), given)
    return p.add(scores, given["bias"]) if "bias" in given else scores


def through_softmax(shares: Node, slopes: Node, mean: Node) -> Node:
    """Return the gradient of the scores, given that of the shares and its weighted mean."""
    # As in a plain softmax, a row of NaN that the loss leaves out passes nothing on to its scores.
    is_left_out = p.and_(p.equal(slopes, p.full(0, slopes.dtype)), p.not_equal(mean, mean))
    return p.select(is_left_out, slopes, p.mul(shares, p.sub(slopes, mean)))


# The routines. Their last operand bounds the magnitude of q @ k.T, and is not finite if any element of theirs is not.
# With it they can tell that the bias makes all shares in a block exactly 0, and skip that block.


def _sums(q: Node, k: Node, v: Node, *others: Node, planes: Planes) -> Node:
    """Return rows of: the weighted sum of the values, the highest score, and the sum of the weights."""
    given, last = dict(zip(planes, others, strict=False)), (len(q.shape) - 1,)
    scores = _scores(q, k, given)
    peak = replaced(p.stop_gradient(p.max_(scores, axes=last)), -math.inf, 0)
    weights = p.exp(p.sub(scores, peak))
    mixed = _widened(p.matmul(_scaled(weights, given), v), _roomy(v.shape[-1]))
    return p.concat(mixed, peak, p.sum_(weights, axes=last), axis=last[0])


def _sums_type(q: Typed, k: Typed, v: Typed, *_: Typed, planes: Planes) -> Any:
    return (*q.shape[:-1], _roomy(v.shape[-1]) + 2), q.dtype


def _gradients(q: Node, k: Node, v: Node, *others: Node, planes: Planes, parts: int) -> Node:
    """Return the gradient of q, and under it that of k and then that of v, each as `parts` terms.

    After the planes come the result's gradient, and rows of: the highest score, the reciprocal of the sum of the
    weights, and the product of the result with its gradient.
    """
    given, (g, rows, _) = dict(zip(planes, others, strict=False)), others[len(planes) :]
    peak, reciprocal, mean = (columns_of(rows, column, 1) for column in range(3))
    shares = p.mul(p.exp(p.sub(_scores(q, k, given), peak)), reciprocal)
    slopes = _scaled(p.matmul(g, p.swap_last(v)), given)
    of_scores = kept(through_softmax(shares, slopes, mean), given)
    axis, width = len(q.shape) - 2, _roomy(larger(q.shape[-1], v.shape[-1]))
    sums = p.matmul(p.swap_last(of_scores), q), p.matmul(p.swap_last(_scaled(shares, given)), g)
    found = [p.matmul(of_scores, k), *(p.pad_along(x, axis, 0, (parts - 1) * k.shape[-2]) for x in sums)]
    return p.concat(*(_widened(x, width) for x in found), axis=axis)


def _gradients_type(q: Typed, k: Typed, v: Typed, *_: Typed, planes: Planes, parts: int) -> Any:
    return (*q.shape[:-2], q.shape[-2] + 2 * parts * k.shape[-2], _roomy(larger(q.shape[-1], v.shape[-1]))), q.dtype


def _feeds(node: Node) -> Feeds:
    (q, k, v, *_), after = node.operands, 3 + len(node.params["planes"])
    loops = [(_QUERIES, _WIDTH), (_KEYS, _WIDTH), (_KEYS, _VALUE_WIDTH), *[(_QUERIES, _KEYS)] * (after - 3)]
    loops += [(_QUERIES, _VALUE_WIDTH)] * ("parts" in node.params)
    extents = math.prod(q.shape[:-2]), q.shape[-2], k.shape[-2], q.shape[-1], v.shape[-1]
    return Feeds(extents, (_BATCH,), {number: (_BATCH, *own) for number, own in enumerate(loops)}, (1, 2))


def _in_numpy(formula: Callable[..., Any]) -> Callable[..., Any]:
    def evaluate(*arrays: np.ndarray, **params: Any) -> Any:
        inputs = [p.input_(shape=array.shape, dtype=array.dtype) for array in arrays]
        for node, array in zip(inputs, arrays, strict=True):
            node.value = array
        results = formula(*inputs, **params)
        roots = results if isinstance(results, list) else [results]
        found = interpreter.evaluate(
            interpreter.still_to_compute(roots),
            roots,
            lambda x, given: interpreter.run_in_numpy(x.primitive, given, x.params),
        )
        return found if isinstance(results, list) else found[0]

    return evaluate


_blocked_sums = Primitive("attention", Kind.ROUTINE, _sums_type, _in_numpy(_sums), feeds=_feeds)
_blocked_gradients = Primitive("attention_gradient", Kind.ROUTINE, _gradients_type, _in_numpy(_gradients), feeds=_feeds)


def _bound(planes: Planes, q: Node, k: Node, *others: Node) -> Node:
    if "bias" not in planes or hint(k.shape[-2]) <= _ROWS_OF_A_PART:  # There is little to skip.
        return p.full(math.inf, q.dtype)
    largest = [p.reshape(p.max_(p.abs_(x), axes=tuple(range(len(x.shape)))), shape=()) for x in (q, k, *others)]
    bound = p.mul(p.mul(*largest[:2]), p.full(2 * q.shape[-1], q.dtype))  # Twice, to allow for rounding.
    return functools.reduce(p.add, [p.sub(x, x) for x in largest[2:]], bound)


# The composites. If `allows_empty`, a row whose scores are all -inf gives zeros, and else NaN.


def _forward(kernel: Formula, *operands: Node, planes: Planes, allows_empty: bool) -> list[Node]:
    """Return the result, and rows of the highest score and the reciprocal of the sum of the weights."""
    q, k, v = operands[:3]
    sums, width = kernel(*operands, _bound(planes, q, k, v), planes=planes), v.shape[-1]
    peak, total = (columns_of(sums, _roomy(width) + column, 1) for column in range(2))
    reciprocal = p.div(p.full(1, q.dtype), replaced(total, 0, 1) if allows_empty else total)
    return [p.mul(columns_of(sums, 0, width), reciprocal), p.concat(peak, reciprocal, axis=len(q.shape) - 1)]


def _backward(kernel: Formula, *operands: Node, planes: Planes, allows_empty: bool) -> list[Node]:
    """Return the gradients of q, k and v, given the forward operands, the result's gradient, and both results."""
    *inputs, g, result, rows = operands
    (q, k, v), axis, parts = inputs[:3], len(g.shape) - 2, 1
    if kernel is _gradients:  # A further derivative must see where the results come from.
        result, rows = _forward(_sums, *inputs, planes=planes, allows_empty=allows_empty)
    else:  # Few heads are parted among more tasks, each of which sums terms of its own.
        parts = max(1, min(_LEAST_TASKS // hint(math.prod(q.shape[:-2])), hint(q.shape[-2]) // _ROWS_OF_A_PART))
    rows = p.concat(rows, p.sum_(p.mul(g, result), axes=(axis + 1,)), axis=axis + 1)
    found = kernel(*inputs, g, rows, _bound(planes, q, k, v, g, rows), planes=planes, parts=parts)
    queries, keys = q.shape[-2], k.shape[-2]
    terms = [rows_of(found, queries + number * keys, keys) for number in range(2 * parts)]
    sums = rows_of(found, 0, queries), functools.reduce(p.add, terms[:parts]), functools.reduce(p.add, terms[parts:])
    return [columns_of(total, 0, x.shape[-1]) for total, x in zip(sums, (q, k, v), strict=True)]


def composite(name: str, formula: Callable[..., list[Node]], plain: Any, blocked: Any, **rules: Any) -> Primitive:
    """Return a primitive whose formula gets `plain` first for the transforms, and `blocked` first in order to run."""
    decompose = functools.partial(formula, plain)
    return Primitive(
        name,
        Kind.COMPOSITE,
        lambda *operands, **params: types_of(
            decompose(*(p.input_(shape=x.shape, dtype=x.dtype) for x in operands), **params)
        ),
        _in_numpy(decompose),
        decompose=decompose,
        implement=functools.partial(formula, blocked),
        **rules,
    )


def _gradient(_: Builder, node: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None] | None:
    if any(wanted[3:]) or given[1] or not given[0]:  # A plane's gradient is as large as the scores in any case.
        return None
    found = _attention_gradient(*node.operands, given[0], *map(p.stop_gradient, results_of(node)), **node.params)
    return [*results_of(found), *[None] * len(wanted[3:])]


attention = composite("attend", _forward, _sums, _blocked_sums, gradient=_gradient)
_attention_gradient = composite("attend_backward", _backward, _gradients, _blocked_gradients)
