"""A figure's layout by Graphviz, which the extra `graphviz` installs. No text of the user's reaches it."""

import threading

import pygraphviz

from ._page_layout import GROUP_MARGIN, Box, Figure, Layout, Point

_POINTS_PER_INCH = 72
_lock = threading.Lock()  # Graphviz keeps its state in globals.


def _source(figure: Figure) -> str:
    spacing = "nodesep=0.17, ranksep=0.25" if figure.groups else "nodesep=0.25, ranksep=0.35"
    packing = "pack=10, packmode=array_ti5"  # Unconnected parts go in rows of five.
    # `nslimit` bounds the search for better coordinates, which has no bound otherwise.
    lines = [f"digraph {{ graph [{spacing}, {packing}, nslimit=20]"]
    lines += ['node [shape=box, fixedsize=true, label=""] edge [arrowsize=0.55]']
    for box, (width, height) in enumerate(figure.sizes):
        lines.append(f"{box} [width={width / _POINTS_PER_INCH:.3f}, height={height / _POINTS_PER_INCH:.3f}]")
    for number, group in enumerate(figure.groups):
        lines.append(f"subgraph cluster{number} {{ margin={GROUP_MARGIN} {' '.join(map(str, group))} }}")
    lines += [f"{tail} -> {head}" for tail, head in figure.arrows]
    return "\n".join([*lines, "}"])


def lay_out(figure: Figure) -> Layout:
    """Arrange a figure from top to bottom, with few crossings, and with arrows that go around the boxes."""
    with _lock:
        graph = pygraphviz.AGraph(string=_source(figure))
        try:
            graph.layout(prog="dot")
            bounds = graph.graph_attr["bb"]
            centers = [graph.get_node(box).attr["pos"] for box in range(len(figure.sizes))]
            frames = [graph.get_subgraph(f"cluster{n}").graph_attr["bb"] for n in range(len(figure.groups))]
            curves = [graph.get_edge(*arrow).attr["pos"] for arrow in figure.arrows]
        finally:
            graph.close()

    def point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x), -float(y)

    def frame(text: str) -> Box:
        left, bottom, right, top = map(float, text.split(","))
        return Box(left, -top, right - left, top - bottom)

    boxes = [
        Box(x - width / 2, y - height / 2, width, height)
        for (x, y), (width, height) in zip(map(point, centers), figure.sizes, strict=True)
    ]
    arrows = [list(map(point, [*rest, tip])) for tip, *rest in map(str.split, curves)]
    return Layout(frame(bounds), boxes, list(map(frame, frames)), arrows)
