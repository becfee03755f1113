"""Joining nests into kernels, by the way they walk memory and never by what they compute.

Two groups of nests join when their loops can be identified so that whatever one stores, the other
reads at the very same point; or when they read the same data along the same loops.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...kernels.backend import Fusion
from ...kernels.language.sizes import hint
from ..ir.node import Kind, Node
from .affine import Affine, Axis, current, offset_of, paired_axes, position_of
from .cut import MAX_OPERATIONS, Nest, takes_epilogue

_MAX_ACCESSES = 64
_MAX_SEARCH = 256  # Groups visited in looking for a cycle, before one is assumed.
_MAX_SIBLINGS = 4  # Recent readers of a buffer that a nest tries to join.
_LONG_COLUMN = 128  # The places of one channel, if channels lie last.

Access = tuple[Node, Affine]


class _Refusal(Exception):  # noqa: N818
    """Why two groups stay apart."""


@dataclass(eq=False)
class Group:
    """The nests of one kernel. `depth` exceeds that of every group in `needs`."""

    nests: list[Nest]
    axes: list[Axis]
    loads: list[Access]
    row_axes: list[Axis] = field(default_factory=list)
    needs: set[Group] = field(default_factory=set)
    feeds: set[Group] = field(default_factory=set)
    depth: int = 0


def fuse(nests: list[Nest], reasons: dict[Node, str], fusion: Fusion) -> list[Group]:
    """Return the kernels in an order in which they can run, and add to `reasons` why each stays apart."""
    fuser = _Fuser(nests, reasons, fusion)
    for nest in nests:
        fuser.add(nest)
    return fuser.in_running_order()


class _Fuser:
    def __init__(self, nests: list[Nest], reasons: dict[Node, str], fusion: Fusion) -> None:
        self.reasons = reasons
        self.fusion = fusion
        self.rank = {nest: number for number, nest in enumerate(nests)}
        self.loads = {nest: nest.loads() for nest in nests}
        self.group_of: dict[Nest, Group] = {}
        self.writers: defaultdict[Node, list[Nest]] = defaultdict(list)
        self.readers: defaultdict[Node, list[Nest]] = defaultdict(list)

    def add(self, nest: Nest) -> None:
        group = self.group_of[nest] = Group([nest], nest.axes, self.loads[nest])
        read = sorted(dict.fromkeys(node for node, _ in group.loads), key=lambda node: -hint(node.nbytes))
        producers = [writer for node in read for writer in self.writers[node]]
        _link(group, {self.group_of[writer] for writer in producers}, set())
        # The latest producers first: a group that feeds this one through another can join only after it.
        producers.sort(key=lambda writer: -self.group_of[writer].depth)
        siblings = [reader for node in read for reader in self.readers[node][: -_MAX_SIBLINGS - 1 : -1]]
        refused: dict[Group, str] = {}
        for other in (*producers, *(sibling for sibling in siblings if sibling.is_repeat == nest.is_repeat)):
            candidate = self.group_of[other]
            if candidate is not self.group_of[nest] and candidate not in refused:
                try:
                    self._join(candidate, self.group_of[nest])
                except _Refusal as refusal:
                    refused[candidate] = str(refusal)
        for writer in producers:
            if self.group_of[writer] in refused:
                self.reasons.setdefault(writer.node, refused[self.group_of[writer]])
        self.writers[nest.node].append(nest)
        for node in read:
            self.readers[node].append(nest)

    def _join(self, first: Group, second: Group) -> None:
        nests = sorted(first.nests + second.nests, key=self.rank.__getitem__)
        if any(nest.is_routine for nest in nests):
            raise _Refusal("a scan, a sort, a scatter or attention is a kernel of its own")
        if any(nest.copies or nest.node.primitive.kind is Kind.UPDATE for nest in nests):
            raise _Refusal("an update is a kernel of its own")
        stored = {nest.node for nest in nests}
        loads = [load for load in first.loads + second.loads if load[0] not in stored]
        accesses = len({node for node, _ in loads}) + len(nests) // 4
        if sum(nest.operations + 1 for nest in nests) > MAX_OPERATIONS or accesses > _MAX_ACCESSES:
            raise _Refusal("the kernel has reached its size limit")
        if _feeds_indirectly(first, second) or _feeds_indirectly(second, first):
            raise _Refusal("another kernel must run in between")
        pairs = _match_axes(first, second)
        for ours, theirs in pairs:
            theirs.parts = (ours,)
        try:
            axes = max(current(first.axes), current(second.axes), key=len)
            row_axes = self._row_axes(nests, axes)
        except _Refusal:
            for _, theirs in pairs:
                theirs.parts = ()
            raise
        first.nests, first.axes, first.row_axes = nests, axes, row_axes
        first.loads = list(dict.fromkeys((node, index.normalized()) for node, index in loads))
        self.group_of.update(dict.fromkeys(second.nests, first))
        for other in second.needs:
            other.feeds.remove(second)
        for other in second.feeds:
            other.needs.remove(second)
        _link(first, second.needs - {first}, second.feeds - {first})

    def _row_axes(self, nests: list[Nest], axes: list[Axis]) -> list[Axis]:
        """Check that nests whose axes have been identified make one kernel, and return the axes of its rows."""
        everything = frozenset(axes)
        spans = {nest: frozenset(current(nest.axes)) for nest in nests}
        reduced = {nest: frozenset(current(nest.reduced)) for nest in nests}
        writers = {nest.node: nest for nest in nests}
        sources: dict[Nest, set[Nest]] = {}  # The reductions that each nest's value comes from.
        rows: set[frozenset[Axis]] = set()
        for nest in nests:
            sources[nest] = set()
            for node, index in self.loads[nest]:
                if writer := writers.get(node):
                    if writer.is_piece or index.normalized() != writer.index.normalized():
                        raise _Refusal("it is read in another order than it is written")
                    sources[nest] |= {writer} if reduced[writer] else sources[writer]
            for source in sources[nest]:
                if reduced[nest] or spans[nest] != spans[source] - reduced[source]:
                    rows.add(reduced[source])
            if len({reduced[source] for source in sources[nest]}) > 1:
                raise _Refusal("it joins reductions over different axes")
        if products := [nest for nest in nests if nest.node.primitive.kind is Kind.PRODUCT]:
            result = spans[products[0]] - reduced[products[0]]
            inputs = {node for node, _ in self.loads[products[0]]}
            if any(reduced[n] or spans[n] != result or n.node in inputs for n in nests if n is not products[0]):
                raise _Refusal("a matmul takes only elementwise work on its result")
            if not takes_epilogue(products[0].node, self.fusion) and any(nest.operations for nest in nests):
                raise _Refusal("this device's matmul takes no work on its result")
        if len(rows) > 1:
            raise _Refusal("it is reduced along other axes than the rows of the kernel that reads it")
        row = rows.pop() if rows else frozenset()
        for nest in nests:
            if reduced[nest] and spans[nest] not in (everything, everything - row):
                raise _Refusal("its reduction would be repeated along an axis that it does not have")
            if reduced[nest] and spans[nest] != everything and 0 < self.fusion.unfused_row <= hint(_size(row)):
                raise _Refusal("it combines the results of all blocks, which takes a launch of its own anyway")
        together = self.fusion.rows_per_line if row and axes[-1] not in row else 1
        if together > 1 and hint(_size(row)) > _LONG_COLUMN and any(nest.has_channels_last for nest in nests):
            raise _Refusal("its columns are long, and are quicker read row by row in each pass")
        if row and self.fusion.splits_passes(_size(row), _size(everything - row), together):
            raise _Refusal("all threads share its reduction, and must finish before it is read")
        return list(row)

    def in_running_order(self) -> list[Group]:
        """Follow the program's order where the dependencies allow, which keeps intermediates short-lived."""

        def last_rank(group: Group) -> int:
            return self.rank[group.nests[-1]]

        done: dict[Group, None] = {}
        pending = sorted(set(self.group_of.values()), key=last_rank, reverse=True)
        while pending:
            if waiting := [group for group in pending[-1].needs if group not in done]:
                pending += sorted(waiting, key=last_rank, reverse=True)
            else:
                done[pending.pop()] = None
        return list(done)


def _size(axes: Iterable[Axis]) -> int:
    return math.prod(axis.extent for axis in axes)


def _link(group: Group, needs: set[Group], feeds: set[Group]) -> None:
    """Add dependencies, and restore the order of depths."""
    group.needs |= needs
    group.feeds |= feeds
    for other in needs:
        other.feeds.add(group)
        group.depth = max(group.depth, other.depth + 1)
    for other in feeds:
        other.needs.add(group)
    pending = [group]
    while pending:
        earlier = pending.pop()
        for later in earlier.feeds:
            if later.depth <= earlier.depth:
                later.depth = earlier.depth + 1
                pending.append(later)


def _feeds_indirectly(source: Group, target: Group) -> bool:
    """Tell whether a third group lies on a path from `source` to `target`."""
    seen = {group for group in target.needs if group.depth > source.depth}
    pending = list(seen)
    while pending:
        needs = pending.pop().needs
        if source in needs or len(seen) > _MAX_SEARCH:
            return True
        fresh = {group for group in needs if group.depth > source.depth} - seen
        seen |= fresh
        pending += fresh
    return False


def _shared_accesses(first: Group, second: Group) -> tuple[list[tuple[Affine, Affine]], list[tuple[Affine, Affine]]]:
    """Return the pairs of indices at which one group reads what the other stores, and at which both read."""
    ours, theirs = ({nest.node: nest.index for nest in group.nests} for group in (first, second))
    handed = [(ours[node], index) for node, index in second.loads if node in ours]
    handed += [(index, theirs[node]) for node, index in first.loads if node in theirs]
    our_loads = dict(reversed(first.loads))
    by_size = sorted(second.loads, key=lambda load: -hint(load[0].size))
    return handed, [(our_loads[node], index) for node, index in by_size if node in our_loads]


def _match_axes(first: Group, second: Group) -> list[tuple[Axis, Axis]]:
    """Pair each axis of the smaller group with one of the larger."""
    handed, shared = _shared_accesses(first, second)
    # Pairing splits axes, so it is repeated until it has stopped doing so.
    while True:
        count = len(current(first.axes + second.axes))
        pairings = [paired_axes(*indices) for indices in handed + shared]
        if len(current(first.axes + second.axes)) == count:
            break
    if None in pairings[: len(handed)]:
        raise _Refusal("it is read in another order than it is written")
    partner: dict[Axis, Axis] = {}
    for pairs in filter(None, pairings):
        if all(partner.get(ours, theirs) is theirs and partner.get(theirs, ours) is ours for ours, theirs in pairs):
            partner.update([*pairs, *((theirs, ours) for ours, theirs in pairs)])
    unpaired_axes = [[axis for axis in current(group.axes) if axis not in partner] for group in (first, second)]
    extra: list[tuple[Axis, Axis]] | None = []
    if all(unpaired_axes):
        # Loops that nothing ties together can still be run as one, if that saves a trip through memory.
        extra = (
            paired_axes(*map(_counting, unpaired_axes))
            if handed and _size(unpaired_axes[0]) == _size(unpaired_axes[1])
            else None
        )
    elif not handed and not partner and _size(first.axes) != _size(second.axes):
        extra = None
    if extra is None:
        raise _Refusal("the kernel that reads it has other loops")
    return [(axis, partner[axis]) for axis in current(first.axes) if axis in partner] + extra


def _counting(axes: list[Axis]) -> Affine:
    """Return the index that counts the points of these axes."""
    return offset_of(position_of([Affine(0, ((axis, 1),)) for axis in axes], tuple(axis.extent for axis in axes)))
