"""Where each intermediate lies in the arena. Two share memory if their lifetimes do not overlap."""

import bisect
from collections import defaultdict

from ...kernels.backend import aligned
from ..ir.node import Node


def place_in_arena(nodes_by_step: list[list[Node]]) -> tuple[dict[Node, int], int]:
    """Return for each intermediate the lowest offset that is free from its first step to its last, and the size."""
    dying = defaultdict(list)
    for node, last in {node: step for step, nodes in enumerate(nodes_by_step) for node in nodes}.items():
        dying[last].append(node)
    offsets: dict[Node, int] = {}
    gaps = [(0, 1 << 63)]
    arena_bytes = 0
    for step, nodes in enumerate(nodes_by_step):
        for node in nodes:
            if node not in offsets:
                size = aligned(node.nbytes)
                number, (start, stop) = next((n, gap) for n, gap in enumerate(gaps) if gap[1] - gap[0] >= size)
                gaps[number : number + 1] = [(start + size, stop)] if start + size < stop else []
                offsets[node], arena_bytes = start, max(arena_bytes, start + size)
        for node in dying[step]:
            _free(gaps, offsets[node], offsets[node] + aligned(node.nbytes))
    return offsets, arena_bytes


def _free(gaps: list[tuple[int, int]], start: int, stop: int) -> None:
    number = bisect.bisect(gaps, (start, stop))
    if gaps[number][0] == stop:
        stop = gaps.pop(number)[1]
    if number and gaps[number - 1][1] == start:
        number -= 1
        start = gaps.pop(number)[0]
    gaps.insert(number, (start, stop))
