"""Attention for which a back end has no routine: plain products, on a chunk of the queries at a time.

It has the operands and the meaning of `attention`, and one more plane: `scale` multiplies the product of q and k.
Planes may be wider than q, k and v, and the bias is added in its own dtype. The gradient computes the scores again.

All chunks work in place on one array, in which their results replace their queries. So each waits for the one before,
no pass can join their kernels, and only one chunk's scores are ever stored.
"""

import math
from collections.abc import Callable, Sequence

from ...kernels.language.dtypes import compute_dtype
from ...kernels.language.sizes import larger
from . import primitives as p
from .attention import Planes, columns_of, composite, kept, replaced, rows_of, through_softmax
from .builder import Builder
from .node import Node
from .ranges import counted, only_along
from .results import results_of

MOST_SCORES = 1 << 26  # In a chunk, unless it has only few queries.
FEW_QUERIES = 512  # With fewer, products spend their time in reading the keys and the values.

Chunks = Callable[[Node, Node], list[tuple[int, int]]]  # From q and k to each chunk's first query and their count.


def _one_chunk(q: Node, k: Node) -> list[tuple[int, int]]:
    return [(0, q.shape[-2])]


def _small_chunks(q: Node, k: Node) -> list[tuple[int, int]]:
    queries, scores, count = q.shape[-2], math.prod(q.shape[:-1]) * k.shape[-2], 1
    while scores > count * MOST_SCORES and queries > count * FEW_QUERIES:
        count *= 2
    length = queries // count
    return [(number * length, length) for number in range(count - 1)] + [
        ((count - 1) * length, queries - (count - 1) * length)
    ]


def _wide(x: Node) -> Node:
    return p.cast(x, dtype=compute_dtype(x.dtype))


def _scaled(x: Node, given: dict[str, Node], plane: str) -> Node:
    return p.mul(x, _wide(given[plane])) if plane in given else x


def _shares(q: Node, k: Node, given: dict[str, Node], allows_empty: bool) -> Node:
    scores, last = kept(_scaled(_wide(p.matmul(q, p.swap_last(k))), given, "scale"), given), (len(q.shape) - 1,)
    if bias := given.get("bias"):
        scores = _wide(p.add(p.cast(scores, dtype=bias.dtype), bias))
    weights = p.exp(p.sub(scores, replaced(p.stop_gradient(p.max_(scores, axes=last)), -math.inf, 0)))
    total = p.sum_(weights, axes=last)
    return p.mul(weights, p.div(p.full(1, total.dtype), replaced(total, 0, 1) if allows_empty else total))


def _box(first_row: int, x: Node) -> tuple[range, ...]:
    """Return the positions that x takes in the one array, from some row on."""
    return only_along(x.shape, len(x.shape) - 2, counted(first_row, x.shape[-2]))


def _with_room(q: Node, v: Node, rows: int) -> Node:
    """Return the one array at the start: q, with zeros up to the width of v and in some more rows."""
    wider = p.pad_along(q, len(q.shape) - 1, 0, larger(q.shape[-1], v.shape[-1]) - q.shape[-1])
    return p.pad_along(wider, len(q.shape) - 2, 0, rows)


def _forward(
    chunks: Chunks, q: Node, k: Node, v: Node, *others: Node, planes: Planes, allows_empty: bool
) -> list[Node]:
    found, state = chunks(q, k), _with_room(q, v, 0)
    for rows in found:
        given = {name: rows_of(x, *rows) for name, x in zip(planes, others, strict=True)}
        own = columns_of(rows_of(state, *rows), 0, q.shape[-1]) if len(found) > 1 else q
        mixed = p.matmul(p.cast(_scaled(_shares(own, k, given, allows_empty), given, "factor"), dtype=v.dtype), v)
        state = p.update_slice(state, mixed, ranges=_box(rows[0], mixed))
    return [columns_of(state, 0, v.shape[-1]) if len(found) > 1 else mixed]


def _backward(
    chunks: Chunks, q: Node, k: Node, v: Node, *others: Node, planes: Planes, allows_empty: bool
) -> list[Node]:
    """Return the gradients of q, k and v, given the forward operands and then the result's gradient."""
    queries, keys, found = q.shape[-2], k.shape[-2], chunks(q, k)
    # Under the queries lie the gradients of k and then of v, to which every chunk adds its terms.
    state = _with_room(_wide(q), v, 2 * keys)

    def part(first_row: int, like: Node) -> Node:
        return p.cast(p.slice_(state, ranges=_box(first_row, like)), dtype=like.dtype)

    for rows in found:
        given = {name: rows_of(x, *rows) for name, x in zip(planes, others, strict=False)}
        own, g = part(rows[0], rows_of(q, *rows)) if len(found) > 1 else q, rows_of(others[-1], *rows)
        shares = _shares(own, k, given, allows_empty)
        slopes = _scaled(_wide(p.matmul(g, p.swap_last(v))), given, "factor")
        mean = p.sum_(p.mul(shares, slopes), axes=(len(q.shape) - 1,))
        of_scores = p.cast(_scaled(kept(through_softmax(shares, slopes, mean), given), given, "scale"), dtype=q.dtype)
        mixing = p.cast(_scaled(shares, given, "factor"), dtype=v.dtype)
        of_q, of_k, of_v = (
            p.matmul(of_scores, k),
            p.matmul(p.swap_last(of_scores), own),
            p.matmul(p.swap_last(mixing), g),
        )
        if len(found) == 1:
            return [of_q, of_k, of_v]
        for first_row, term in ((queries, _wide(of_k)), (queries + keys, _wide(of_v))):
            state = p.update_slice(state, p.add(part(first_row, term), term), ranges=_box(first_row, term))
        state = p.update_slice(state, _wide(of_q), ranges=_box(rows[0], of_q))
    return [part(0, q), part(queries, k), part(queries + keys, v)]


def _gradient(_: Builder, node: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None] | None:
    if any(wanted[3:]) or not given[0]:  # A plane's gradient is as large as the scores in any case.
        return None
    return [*results_of(_chunked_gradient(*node.operands, given[0], **node.params)), *[None] * len(wanted[3:])]


chunked_attention = composite("attend_in_chunks", _forward, _one_chunk, _small_chunks, gradient=_gradient)
_chunked_gradient = composite("attend_in_chunks_backward", _backward, _one_chunk, _small_chunks)
