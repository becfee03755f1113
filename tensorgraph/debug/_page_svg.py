"""The parts that the page's drawings are made of."""

import math
import unicodedata
from xml.etree.ElementTree import Element

from ._page_layout import Box, Layout, Point
from ._page_markup import Keys, element, showable
from ._page_outline import Value

_COLUMN_WIDTH = 0.61  # Of a monospace font, for a size of 1.


def text_width(text: str, size: int) -> int:
    """Return the width of monospace text."""
    columns = sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
    return math.ceil(columns * _COLUMN_WIDTH * size)


def shortened(text: str, most: int = 36) -> str:
    """Return text on one line, without its middle if it is long."""
    text = " ".join(showable(text).split())
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def picture(layout: Layout, *parts: Element) -> Element:
    """Return the root of a drawing."""
    bounds = " ".join(f"{number:.0f}" for number in layout.whole)
    return element("svg", *parts, viewBox=bounds, width=layout.whole.width, height=layout.whole.height)


def frame(keys: Keys, place: int, box: Box) -> Element:
    """Return the outline of a launch."""
    style = "rect.frame" if keys.section.launches[place].is_kernel else "rect.frame.python"
    return element(style, **box._asdict(), rx=8, data_launch=keys.launch(place))


def caption(keys: Keys, place: int, box: Box, *more: Element) -> Element:
    """Return a frame's title. From afar, where nothing else can be read, its number fills the frame instead."""
    launch = keys.section.launches[place]
    size = min(1.3 * box.width / len(launch.number), 0.8 * box.height, 130)
    middle = {"x": box.x + box.width / 2, "y": box.y + box.height / 2}
    return element(
        "g",
        *more,
        element("text.title", launch.title if launch.is_kernel else "Python", x=box.x + 8, y=box.y + 15),
        element("text.afar", launch.number, **middle, font_size=round(size)),
        data_launch=keys.launch(place),
    )


def arrow(points: list[Point]) -> Element:
    """Return an arrow inside a launch."""
    start, *controls, tip = (f"{x:.1f},{y:.1f}" for x, y in points)
    (x, y), (tip_x, tip_y) = points[-2:]
    across, down = (tip_y - y) * 0.45, (x - tip_x) * 0.45
    corners = f"{tip} {x + across:.1f},{y + down:.1f} {x - across:.1f},{y - down:.1f}"
    return element("g.arrow", element("path", d=f"M{start}C{' '.join(controls)}"), element("polygon", points=corners))


def boundary(keys: Keys, writer: int, reader: int, values: list[Value], points: list[Point]) -> Element:
    """Return an arrow from one launch to another, which tells why they are two."""
    reasons, (curve, head) = keys.section.launches[reader].reasons, arrow(points)
    return element(
        "g.arrow.boundary",
        element("title", "\n".join(f"{x.name}: {x.type} goes through memory, because {reasons[x]}." for x in values)),
        element("path.reach", d=curve.get("d")),  # Wider, for the pointer.
        curve,
        head,
        data_launch=keys.launch(reader),
        data_from=keys.launch(writer),
        data_value=keys.value(values[0]) if len(values) == 1 else None,
    )
