"""Where each intermediate lies in the arena. Two share memory if their lifetimes do not overlap."""

import bisect
from collections import defaultdict

from ...kernels.backend import aligned
from ...kernels.language.sizes import Size, known_factor
from ..ir.node import Node

_GRAIN = aligned(1)


def place_in_arena(nodes_by_step: list[list[Node]]) -> tuple[dict[Node, int], int]:
    """Return each intermediate's offset, and the arena's size.

    The layout must hold for all values of the sizes. So the arena has a region for each unit in which they grow.
    """
    regions: defaultdict[int, dict[Node, int]] = defaultdict(dict)
    for node in dict.fromkeys(node for nodes in nodes_by_step for node in nodes):
        unit, count = _in_units(node.nbytes)
        regions[unit][node] = count
    offsets: dict[Node, int] = {}
    end = 0
    for unit, counts in regions.items():
        starts, total = _first_fit([[node for node in nodes if node in counts] for nodes in nodes_by_step], counts)
        places = {start: end + start * unit for start in set(starts.values())}
        offsets.update((node, places[start]) for node, start in starts.items())
        end += total * unit
    return offsets, end


def _in_units(nbytes: int) -> tuple[int, int]:
    """Return an aligned number of bytes, and a fixed number of those that hold `nbytes`."""
    if type(nbytes) is not Size:
        return _GRAIN, aligned(nbytes) // _GRAIN
    count, leftover = divmod(known_factor(nbytes), _GRAIN)
    return (aligned(nbytes), 1) if leftover else (nbytes // count, count)


def _first_fit(nodes_by_step: list[list[Node]], sizes: dict[Node, int]) -> tuple[dict[Node, int], int]:
    """Return for each node the lowest offset that is free from its first step to its last, and the highest end."""
    dying = defaultdict(list)
    for node, last in {node: step for step, nodes in enumerate(nodes_by_step) for node in nodes}.items():
        dying[last].append(node)
    offsets: dict[Node, int] = {}
    gaps = [(0, 1 << 63)]
    end = 0
    for step, nodes in enumerate(nodes_by_step):
        for node in nodes:
            if node not in offsets:
                size = sizes[node]
                number, (start, stop) = next((n, gap) for n, gap in enumerate(gaps) if gap[1] - gap[0] >= size)
                gaps[number : number + 1] = [(start + size, stop)] if start + size < stop else []
                offsets[node], end = start, max(end, start + size)
        for node in dying[step]:
            _free(gaps, offsets[node], offsets[node] + sizes[node])
    return offsets, end


def _free(gaps: list[tuple[int, int]], start: int, stop: int) -> None:
    number = bisect.bisect(gaps, (start, stop))
    if gaps[number][0] == stop:
        stop = gaps.pop(number)[1]
    if number and gaps[number - 1][1] == start:
        number -= 1
        start = gaps.pop(number)[0]
    gaps.insert(number, (start, stop))
