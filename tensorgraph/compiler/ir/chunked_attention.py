"""Attention for which a back end has no routine: plain products, on a chunk of the queries at a time.

It has the operands and the meaning of `attention`. The planes `bias` and `factor` may be wider than q, k and v, and are
then applied in their own dtype. The gradient computes each chunk's scores again, so only one chunk's are ever stored.
All results are updates of one array, in place, which makes a chunk finish before the next one starts.
"""

import itertools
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


def _shares(q: Node, k: Node, given: dict[str, Node], allows_empty: bool) -> Node:
    scores, last = kept(p.matmul(q, p.swap_last(k)), given), (len(q.shape) - 1,)
    scores = _wide(p.add(p.cast(scores, dtype=given["bias"].dtype), given["bias"]) if "bias" in given else scores)
    weights = p.exp(p.sub(scores, replaced(p.stop_gradient(p.max_(scores, axes=last)), -math.inf, 0)))
    total = p.sum_(weights, axes=last)
    return p.mul(weights, p.div(p.full(1, total.dtype), replaced(total, 0, 1) if allows_empty else total))


def _scaled(x: Node, given: dict[str, Node]) -> Node:
    return p.mul(x, _wide(given["factor"])) if "factor" in given else x


def _box(first_row: int, x: Node) -> tuple[range, ...]:
    return only_along(x.shape, len(x.shape) - 2, counted(first_row, x.shape[-2]))


def _forward(
    chunks: Chunks, q: Node, k: Node, v: Node, *others: Node, planes: Planes, allows_empty: bool
) -> list[Node]:
    result = p.full(0, v.dtype, (*q.shape[:-1], v.shape[-1]))
    for rows in chunks(q, k):
        given = {name: rows_of(x, *rows) for name, x in zip(planes, others, strict=True)}
        mixing = _scaled(_shares(rows_of(q, *rows), k, given, allows_empty), given)
        mixed = p.matmul(p.cast(mixing, dtype=v.dtype), v)
        result = p.update_slice(result, mixed, ranges=_box(rows[0], mixed))
    return [result]


def _backward(
    chunks: Chunks, q: Node, k: Node, v: Node, *others: Node, planes: Planes, allows_empty: bool
) -> list[Node]:
    """Return the gradients of q, k and v, given the forward operands and then the result's gradient."""
    *batch, queries, _ = q.shape
    keys, found = k.shape[-2], chunks(q, k)
    again = p.barrier(q) if len(found) > 1 else q  # Or the forward pass would keep its scores for this one.
    terms = []
    for rows in found:
        given = {name: rows_of(x, *rows) for name, x in zip(planes, others, strict=False)}
        own, g = rows_of(again, *rows), rows_of(others[-1], *rows)
        shares, slopes = _shares(own, k, given, allows_empty), _scaled(_wide(p.matmul(g, p.swap_last(v))), given)
        mean = p.sum_(p.mul(shares, slopes), axes=(len(q.shape) - 1,))
        of_scores = p.cast(kept(through_softmax(shares, slopes, mean), given), dtype=q.dtype)
        mixing = p.cast(_scaled(shares, given), dtype=v.dtype)
        terms += [p.matmul(of_scores, k), p.matmul(p.swap_last(of_scores), own), p.matmul(p.swap_last(mixing), g)]
    if len(found) == 1:
        return terms
    sums = p.full(0, compute_dtype(q.dtype), (*batch, queries + 2 * keys, larger(q.shape[-1], v.shape[-1])))
    starts = itertools.chain.from_iterable((first, queries, queries + keys) for first, _ in found)
    for start, term in zip(starts, terms, strict=True):
        box = _box(start, term)
        sums = p.update_slice(sums, p.add(p.slice_(sums, ranges=box), _wide(term)), ranges=box)
    parts = zip((0, queries, queries + keys), (q, k, v), strict=True)
    return [p.cast(columns_of(rows_of(sums, start, x.shape[-2]), 0, x.shape[-1]), dtype=x.dtype) for start, x in parts]


def _gradient(_: Builder, node: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None] | None:
    if any(wanted[3:]) or not given[0]:  # A plane's gradient is as large as the scores in any case.
        return None
    return [*results_of(_chunked_gradient(*node.operands, given[0], **node.params)), *[None] * len(wanted[3:])]


chunked_attention = composite("attend_in_chunks", _forward, _one_chunk, _small_chunks, gradient=_gradient)
_chunked_gradient = composite("attend_in_chunks_backward", _backward, _one_chunk, _small_chunks)
