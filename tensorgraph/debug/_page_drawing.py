"""A section's graph, drawn with each launch as a group of operations or as one card.

Three things keep a large graph legible, and its layout quick. It is drawn in sheets. A kernel of very many
operations is one box. And a value whose arrow would be very long, or one of many, is named where it is read instead.
"""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ._page_layout import GROUP_MARGIN, Box, Figure, Layout, Point
from ._page_markup import Keys, counted, element
from ._page_outline import Launch, Operation, Section, Value
from ._page_svg import arrow, boundary, caption, frame, picture, shortened, text_width

_LARGE_GRAPH = 1000  # Operations.
_MOST_OPERATIONS = 100  # That are drawn one by one in a kernel of a large graph.
_MOST_ENDS = 12  # The reads, and the outputs, that are drawn for a kernel that is one box, or for a call.
_MOST_ARROWS = 2  # That bring one value into a group. More start from a box inside it.
_MOST_READERS = 6  # Of a value that gets arrows.
_LARGEST_BUNDLE = 4  # Of the values that get arrows from one group to another.
_SHEET_BOXES = 1200
_SHEET_LAUNCHES = 120
_LONGEST_ARROW = 4  # In launches, along the longest way between its ends.
_LONGEST_CARD_ARROW = 6
_CARD_COLUMNS = 26

Arranger = Callable[[Figure], Layout]


def _is_folded(section: Section, launch: Launch) -> bool:
    return section.operation_count > _LARGE_GRAPH and len(launch.operations) > _MOST_OPERATIONS


def sheets_of(section: Section) -> Iterator[range]:
    """Part a section's launches into runs that are drawn together."""
    start = boxes = 0
    for place, launch in enumerate(section.launches):
        own = len(launch.reads) + (1 if _is_folded(section, launch) else len(launch.operations))
        if place > start and (boxes + own > _SHEET_BOXES or place - start == _SHEET_LAUNCHES):
            yield range(start, place)
            start, boxes = place, 0
        boxes += own
    if section.launches:
        yield range(start, len(section.launches))


def _distances(section: Section, places: range) -> dict[int, dict[int, int]]:
    """For each launch of a sheet, return the length of the longest way to it from each that it depends on."""
    found: dict[int, dict[int, int]] = {}
    for place in places:
        own = {place: 0}
        for writer in {writer for value in section.launches[place].reads for writer in value.writers}:
            for origin, distance in found.get(writer, {}).items():
                own[origin] = max(own.get(origin, 0), distance + 1)
        found[place] = own
    return found


def _card(launch: Launch, outputs: dict[Value, str], far: list[str]) -> list[tuple[str, str]]:
    """Return the style and the text of each line of a card."""

    def listed(style: str, mark: str, names: list[str]) -> list[tuple[str, str]]:
        more = f" +{len(names) - 1}" if names[1:] else ""
        return [(style, f"{mark} {shortened(name, _CARD_COLUMNS - 2)}{more}") for name in names[:1]]

    def ranked(names: dict[Value, str]) -> list[str]:
        # An optimizer's state has its weight's size, and a longer name.
        return [names[x] for x in sorted(names, key=lambda x: (-(x.nbytes or 0), len(names[x])))]

    summary = textwrap.wrap(launch.summary, _CARD_COLUMNS, max_lines=2, placeholder=" …")
    inputs = {value: value.label for value in launch.reads if value.label}
    written = {value: outputs[value] for value in launch.writes if value in outputs}
    return [
        *(("summary", shortened(line)) for line in summary),
        *listed("reads", "←", ranked(inputs)),
        *listed("afield", "←", far),
        *listed("writes", "→", ranked(written)),
    ]


def draw_cards(keys: Keys, places: range, lay_out: Arranger) -> Element:
    """Draw each launch as a card, with its operations and the largest of its inputs and outputs."""
    launches, distances = keys.section.launches, _distances(keys.section, places)
    outputs = {value: name for value, (name, _) in keys.section.outputs}
    flows: dict[tuple[int, int], list[Value]] = {}
    cards = []
    for place in places:
        far = set()
        for value in launches[place].reads:
            for writer in value.writers_before(place):
                if distances[place].get(writer, math.inf) <= _LONGEST_CARD_ARROW:
                    flows.setdefault((writer, place), []).append(value)
                else:
                    far.add(writer)
        cards.append(_card(launches[place], outputs, [launches[writer].title for writer in sorted(far)]))
    sizes = [(max(80, *(text_width(text, 11) for _, text in card)) + 16, 26 + 14 * len(card)) for card in cards]
    layout = lay_out(Figure(tuple(sizes), (), tuple((a - places.start, b - places.start) for a, b in flows)))
    parts = [boundary(keys, *ends, flows[ends], points) for ends, points in zip(flows, layout.arrows, strict=True)]
    for place, card, box in zip(places, cards, layout.boxes, strict=True):
        lines = [
            element(f"text.line.{style}", text, x=box.x + 8, y=box.y + 31 + 14 * row)
            for row, (style, text) in enumerate(card)
        ]
        parts += [frame(keys, place, box), caption(keys, place, box, *lines)]
    return picture(layout, *parts)


def draw_groups(keys: Keys, places: range, lay_out: Arranger) -> Element:
    """Draw each launch as a frame around its operations, its inputs and its outputs."""
    return _Groups(keys, places).draw(lay_out)


class _Shape(NamedTuple):
    """A box with two lines of text."""

    place: int
    style: str
    first: str
    second: str
    tip: str
    attributes: dict[str, str]

    @property
    def size(self) -> Point:
        return max(48, text_width(self.first, 12), text_width(self.second, 10)) + 18, 34


def _typed(name: str, type_text: str) -> str:
    return f"{name} {type_text.replace(', ', ',').replace('float', 'f')}"


class _Groups:
    def __init__(self, keys: Keys, places: range) -> None:
        self.keys, self.places, self.launches = keys, places, keys.section.launches
        self.labels = dict(keys.section.outputs)
        self.distances = _distances(keys.section, places)
        self.shapes: list[_Shape] = []
        self.groups: list[range] = []
        self.arrows: dict[tuple[int, int], list[Value]] = {}
        self.stores: dict[tuple[int, Value], int] = {}
        for place in places:
            start = len(self.shapes)
            self._add_launch(place)
            self.groups.append(range(start, len(self.shapes)))

    def _add(self, place: int, style: str, first: str, second: str, tip: str = "", **attributes: str) -> int:
        tip = tip or f"{first}\n{second}"
        self.shapes.append(_Shape(place, style, shortened(first), shortened(second), tip, attributes))
        return len(self.shapes) - 1

    def _connect(self, tails: list[int], head: int, *values: Value) -> None:
        for tail in tails:
            known = self.arrows.setdefault((tail, head), [])
            known += [value for value in values if value not in known]

    def _add_launch(self, place: int) -> None:
        launch = self.launches[place]
        operations, reads = launch.operations, launch.reads
        outputs = [value for value in launch.writes if value in self.labels and value.writers[-1] == place]
        if is_folded := _is_folded(self.keys.section, launch):
            title = counted(len(operations), "operation")
            operations = [Operation("", title, "folded", launch.summary, [*reads], [], "", launch.writes)]
        most = _MOST_ENDS if is_folded or not launch.is_kernel else None
        reads = sorted(reads, key=lambda value: -(value.nbytes or 0))[:most]
        uses = Counter(operand for operation in operations for operand in set(operation.operands))
        bundles: Counter[int] = Counter()
        sources = {value: self._sources(value, place, uses[value], bundles) for value in reads}
        boxes: list[int] = []
        for operation in operations:
            boxes.append(box := self._add_operation(place, operation))
            for operand in operation.operands:
                if isinstance(operand, int):
                    self._connect([boxes[operand]], box)
                elif isinstance(operand, Value):
                    self._connect(sources.get(operand, []), box, operand)
            self.stores |= {(place, value): box for value in operation.stores}
        for value in outputs[:most]:
            output = self._add(place, "output", *self.labels[value], data_value=self.keys.value(value))
            self._connect([self.stores[place, value]], output)
        if hidden := len(launch.reads) - len(reads):
            self._connect([self._add(place, "elsewhere", f"{hidden:,} more", "reads")], boxes[0])
        if hidden := len(outputs) - len(outputs[:most]):
            self._connect(boxes, self._add(place, "output", f"{hidden:,} more", "outputs"))

    def _add_operation(self, place: int, operation: Operation) -> int:
        launch, first = self.launches[place], operation.primitive
        style = operation.kind + ".stored" * bool(operation.stores)
        if operation.kind == "folded":
            return self._add(place, style, first, textwrap.shorten(operation.type, 36, placeholder=" …"))
        tip = "\n".join(filter(None, [launch.statement(operation), operation.type, operation.place]))
        if not launch.is_kernel:
            return self._add(place, style, first, launch.body.title if launch.body else "on the host", tip)
        if operation.kind == "elementwise" and any(isinstance(x, str) for x in operation.operands):
            first += f"({', '.join(x if isinstance(x, str) else '·' for x in operation.operands)})"
        attributes = {"data_value": self.keys.value(operation.stores[0])} if operation.stores else {}
        return self._add(place, style, first, _typed(operation.name, operation.type), tip, **attributes)

    def _sources(self, value: Value, place: int, uses: int, bundles: Counter[int]) -> list[int]:
        """Return the boxes from which arrows bring a value to a launch. `bundles` counts those from each writer."""
        writers, key = value.writers_before(place), self.keys.value(value)
        if not writers:
            style = "parameter" if value.role == "Parameter" else "input"
            first, second = value.label or value.role or "empty", _typed(value.name, value.type)
            return [self._add(place, style, first, second, data_value=key)]
        near = [
            writer
            for writer in (writers if len(value.readers) <= _MOST_READERS else ())
            if self.distances[place].get(writer, math.inf) <= _LONGEST_ARROW and bundles[writer] < _LARGEST_BUNDLE
        ]
        bundles.update(near)
        stores = [self.stores[writer, value] for writer in near]
        if near == writers and uses <= _MOST_ARROWS:
            return stores
        origin = f"from {self.launches[writers[-1]].title}" + (f" +{len(writers) - 1}" if writers[1:] else "")
        tip, link = f"{value.name}: {value.type}\n{origin}", self.keys.launch(writers[-1])
        entry = self._add(place, "elsewhere", value.name, origin, tip, data_value=key, data_go=link)
        self._connect(stores, entry, value)
        return [entry]

    def draw(self, lay_out: Arranger) -> Element:
        layout = lay_out(Figure(tuple(shape.size for shape in self.shapes), tuple(self.groups), tuple(self.arrows)))
        inset = GROUP_MARGIN - 12  # Only the top needs the whole margin, for the title.
        frames = {
            place: Box(x + inset, y + 2, width - 2 * inset, height - inset - 2)
            for place, (x, y, width, height) in zip(self.places, layout.groups, strict=True)
        }
        parts = [frame(self.keys, place, box) for place, box in frames.items()]
        for (ends, values), points in zip(self.arrows.items(), layout.arrows, strict=True):
            writer, reader = (self.shapes[end].place for end in ends)
            parts.append(arrow(points) if writer == reader else boundary(self.keys, writer, reader, values, points))
        parts += map(self._box, self.shapes, layout.boxes)
        return picture(layout, *parts, *(caption(self.keys, place, box) for place, box in frames.items()))

    def _box(self, shape: _Shape, box: Box) -> Element:
        middle, is_value = box.x + box.width / 2, shape.style in ("input", "parameter", "output", "elsewhere")
        return element(
            f"g.box.{shape.style}",
            element("title", shape.tip),
            element("rect", **box._asdict(), rx=14 if is_value else 4),
            element("text", shape.first, x=middle, y=box.y + 15),
            element("text.second", shape.second, x=middle, y=box.y + 27),
            data_launch=self.keys.launch(shape.place),
            **shape.attributes,
        )
