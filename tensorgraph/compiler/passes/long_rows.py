"""Both statistics of a long row in one pass over it.

A variance waits for the mean, and a softmax's sum for the maximum. Where many threads share a row, each such wait
costs another read of it. So the row is cut into pieces, which take both statistics around a centre of their own while
they are in registers. The pieces' results are then moved to the row's centre.
"""

import math
from typing import NamedTuple

from ...kernels.backend import Fusion
from ...kernels.language.dtypes import float_limits, is_floating, is_narrow_float
from ...kernels.language.sizes import hint
from ..ir import primitives as p
from ..ir.graph import Graph, in_order
from ..ir.node import Kind, Node

_LEAST_PIECE = 128


class _Pieces(NamedTuple):
    """How a row is cut: one of its axes into runs of some length, each with all of the row's later axes."""

    axis: int
    length: int
    inner: tuple[int, ...]  # The axes of a piece, once the runs have one of their own.
    outer: tuple[int, ...]  # Those that count a row's pieces.

    def of(self, x: Node) -> Node:
        """Return x with an axis for the runs. Only -inf fills the last one up, so a sum's runs must be whole."""
        count = -(-x.shape[self.axis] // self.length)
        x = p.pad_along(x, self.axis, 0, count * self.length - x.shape[self.axis], -math.inf)
        return p.reshape(x, shape=(*x.shape[: self.axis], count, self.length, *x.shape[self.axis + 1 :]))

    def centre(self, centre: Node, rank: int) -> Node:
        """Return what is subtracted from each row, in a shape that broadcasts against its pieces."""
        shape = (1,) * (rank - len(centre.shape)) + centre.shape
        return p.reshape(centre, shape=(*shape[: self.axis], 1, *shape[self.axis :]))


def in_one_pass(graph: Graph, fusion: Fusion) -> Graph:
    """Return a simplified graph with its long rows in pieces, or that very graph if it has none."""
    reductions = {
        (x.primitive, *x.operands, x.params["axes"]): x for x in graph.nodes if x.primitive.kind is Kind.REDUCTION
    }
    cuts: dict[Node, _Pieces] = {}
    seconds: set[Node] = set()  # The sums that wait for a first statistic of the same rows.
    for node in reductions.values():
        if (x := _centred(node)) is not None:
            primitive = p.max_ if node.operands[0].primitive is p.exp else p.sum_
            first = reductions.get((primitive, x, node.params["axes"]))
            if first and (pieces := _pieces_for(first, fusion)):
                cuts[first] = cuts[node] = pieces
                seconds.add(node)
    if not cuts:
        return graph
    copies, nodes = {node: node for node in graph.inputs}, dict.fromkeys(graph.inputs)
    for old in graph.nodes:
        node = old.copy_on(tuple(map(copies.__getitem__, old.operands)))
        if pieces := cuts.get(old):
            parts = _moved(node, pieces) if old in seconds else node.on(pieces.of(*node.operands), axes=pieces.inner)
            node = p.reshape(node.on(parts, axes=pieces.outer), shape=node.shape)
        for new in in_order([node], nodes.__contains__):
            new.location, nodes[new] = old.location, None
        copies[old] = node
    outputs, effects = ([copies[node] for node in part] for part in (graph.outputs, graph.effects))
    return Graph(graph.inputs, list(nodes)[len(graph.inputs) :], outputs, effects)


def _centred(node: Node) -> Node | None:
    """Return x if a node is the sum of exp(x - c) or of (x - c) ** 2, where c is the same all along each row."""
    (term,) = node.operands
    is_square = term.primitive is p.mul and term.operands[0] is term.operands[1]
    if node.primitive is not p.sum_ or not (is_square or term.primitive is p.exp):
        return None
    if term.operands[0].primitive is not p.sub or not is_floating(node.dtype) or is_narrow_float(node.dtype):
        return None
    x, centre = term.operands[0].operands
    extents = (1,) * (len(term.shape) - len(centre.shape)) + centre.shape
    return x if x.shape == term.shape and all(extents[axis] == 1 for axis in node.params["axes"]) else None


def _pieces_for(first: Node, fusion: Fusion) -> _Pieces | None:
    """Cut the rows of a reduction, if they would be read from memory twice and each lies side by side there."""
    (x,), axes = first.operands, sorted(first.params["axes"])
    row, rows = hint(x.size) // hint(first.size), hint(first.size)
    is_read_twice = fusion.splits_passes(row, rows) or row > 2 * fusion.long_row
    if not is_read_twice or hint(math.prod(x.shape[axes[-1] + 1 :])) > 1:
        return None
    longest = max(min(fusion.piece, row * rows // (2 * fusion.few_rows)), 2 * _LEAST_PIECE)
    # A piece takes the last axes whole while they fit, and then a run of the next one.
    tails = {axis: hint(math.prod(x.shape[other] for other in axes if other > axis)) for axis in axes}
    axis = min(axis for axis, tail in tails.items() if tail <= longest)
    extent, tail = x.shape[axis], tails[axis]
    lengths = [n for n in range(1, longest // tail + 1) if n == 1 or (type(extent) is int and extent % n == 0)]
    length = max(lengths, key=lambda n: n * (4 if n * tail % 4 == 0 else 1))  # Threads load four elements at once.
    if length * tail < _LEAST_PIECE:
        if first.primitive is p.sum_ or type(extent) is not int:
            return None
        length = 2 ** int(math.log2(longest // tail // 2))
    inner, outer = tuple(other + 1 for other in axes if other >= axis), tuple(other for other in axes if other <= axis)
    return _Pieces(axis, length, inner, outer)


def _moved(total: Node, pieces: _Pieces) -> Node:
    """Return each piece's part of a sum that `_centred` has found."""
    (term,), axes = total.operands, pieces.inner
    x, centre = term.operands[0].operands
    x, centre = pieces.of(x), pieces.centre(centre, len(x.shape))

    def number(value: float) -> Node:
        return p.full(value, x.dtype)

    if term.primitive is p.exp:
        peak, most = p.max_(x, axes=axes), float_limits(x.dtype).max
        own = p.minimum(p.maximum(peak, number(-most)), number(most))  # Infinity less itself would be NaN.
        return p.mul(p.sum_(p.exp(p.sub(x, own)), axes=axes), p.exp(p.sub(peak, centre)))
    count = number(math.prod(x.shape[axis] for axis in axes))
    own = p.div(p.sum_(x, axes=axes), count)
    deviations, shift = p.sub(x, own), p.sub(own, centre)
    # The deviations add up to the rounding error of the piece's mean, which matters beside a large one.
    squares, rest = p.sum_(p.mul(deviations, deviations), axes=axes), p.sum_(deviations, axes=axes)
    moved = p.add(squares, p.mul(shift, p.add(p.add(rest, rest), p.mul(count, shift))))
    return p.select(p.equal(squares, number(math.inf)), squares, p.maximum(moved, number(0)))
