"""Places for boxes in groups, and curves for the arrows between them."""

import graphlib
from collections.abc import Sequence
from typing import NamedTuple

Point = tuple[float, float]

GROUP_MARGIN = 26
_GAP_ACROSS, _GAP_DOWN = 14, 30
_MOST_IN_A_ROW = 8
_ARROWHEAD = 6


class Box(NamedTuple):
    """A rectangle, with y growing downwards."""

    x: float
    y: float
    width: float
    height: float


class Figure(NamedTuple):
    """The size of each box, the boxes of each group, and the arrows."""

    sizes: tuple[Point, ...]
    groups: tuple[range, ...]
    arrows: tuple[tuple[int, int], ...]


class Layout(NamedTuple):
    """Where a figure's parts go. An arrow is a chain of cubic curves, and then its tip."""

    whole: Box
    boxes: list[Box]
    groups: list[Box]
    arrows: list[list[Point]]


def _ranks(count: int, arrows: Sequence[tuple[int, int]]) -> list[int]:
    """Return each box's row: below those that point to it, and for a box that none points to, just above its reader."""
    tails: dict[int, list[int]] = {box: [] for box in range(count)}
    for tail, head in arrows:
        tails[head].append(tail)
    ranks = [0] * count
    for box in graphlib.TopologicalSorter(tails).static_order():
        ranks[box] = max((ranks[tail] + 1 for tail in tails[box]), default=0)
    lowest: dict[int, int] = {}
    for tail, head in arrows:
        if not tails[tail]:
            lowest[tail] = min(lowest.get(tail, count), ranks[head] - 1)
    return [lowest.get(box, rank) for box, rank in enumerate(ranks)]


def _in_rows(sizes: Sequence[Point], arrows: Sequence[tuple[int, int]]) -> tuple[list[Box], Point]:
    """Place boxes in centred rows, so that every arrow points down. Also return the size of the whole."""
    by_rank: dict[int, list[int]] = {}
    for box, rank in enumerate(_ranks(len(sizes), arrows)):
        by_rank.setdefault(rank, []).append(box)
    rows = [
        boxes[start : start + _MOST_IN_A_ROW]
        for _, boxes in sorted(by_rank.items())
        for start in range(0, len(boxes), _MOST_IN_A_ROW)
    ]
    widths = [sum(sizes[box][0] + _GAP_ACROSS for box in row) - _GAP_ACROSS for row in rows]
    placed, whole_width, y = {}, max(widths, default=0), 0.0
    for row, width in zip(rows, widths, strict=True):
        x = (whole_width - width) / 2
        for box in row:
            placed[box] = Box(x, y, *sizes[box])
            x += sizes[box][0] + _GAP_ACROSS
        y += max(sizes[box][1] for box in row) + _GAP_DOWN
    return [placed[box] for box in range(len(sizes))], (whole_width, max(y - _GAP_DOWN, 0))


def _curve(tail: Box, head: Box) -> list[Point]:
    (start_x, start_y), (tip_x, tip_y) = (
        (tail.x + tail.width / 2, tail.y + tail.height),
        (head.x + head.width / 2, head.y),
    )
    end_y = tip_y - _ARROWHEAD
    # An arrow that passes other rows swings out to the side, so that it is not taken for a chain of short ones.
    swing = (tail.width + head.width) / 2 if tip_y - start_y > 3 * _GAP_DOWN and abs(tip_x - start_x) < 20 else 0
    middle = (start_y + end_y) / 2
    return [(start_x, start_y), (start_x + swing, middle), (tip_x + swing, middle), (tip_x, end_y), (tip_x, tip_y)]


def lay_out_in_rows(figure: Figure) -> Layout:
    """Arrange each group's boxes in rows, and then the groups. Arrows may cross each other, and boxes."""
    groups = figure.groups or tuple(range(box, box + 1) for box in range(len(figure.sizes)))
    margin = GROUP_MARGIN if figure.groups else 0
    group_of = {box: number for number, group in enumerate(groups) for box in group}
    inside: list[list[tuple[int, int]]] = [[] for _ in groups]
    between = []
    for tail, head in figure.arrows:
        if (number := group_of[tail]) == group_of[head]:
            inside[number].append((groups[number].index(tail), groups[number].index(head)))
        else:
            between.append((number, group_of[head]))
    contents = [_in_rows([figure.sizes[box] for box in group], own) for group, own in zip(groups, inside, strict=True)]
    frames, size = _in_rows([(width + 2 * margin, height + 2 * margin) for _, (width, height) in contents], between)
    placed = {
        number: box._replace(x=frame.x + margin + box.x, y=frame.y + margin + box.y)
        for group, frame, (boxes, _) in zip(groups, frames, contents, strict=True)
        for number, box in zip(group, boxes, strict=True)
    }
    arrows = [_curve(placed[tail], placed[head]) for tail, head in figure.arrows]
    width = max([size[0], *(x for arrow in arrows for x, _ in arrow)])
    return Layout(
        Box(0, 0, width, size[1]), [placed[box] for box in sorted(placed)], frames if figure.groups else [], arrows
    )
