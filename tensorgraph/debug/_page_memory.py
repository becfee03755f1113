"""A section's memory plan: the arena over the launches, and tables of what lies in it and outside it."""

import itertools
import math
from xml.etree.ElementTree import Element

from ._page_markup import Child, Keys, counted, element, size_text, table
from ._page_outline import Value

_COLORS = 6
_TICK_DIGITS = 40  # That fit under the chart.


def _lifetime(value: Value) -> range:
    uses = value.writers + value.readers
    return range(min(uses), max(uses) + 1)


def _across(places: range, count: int) -> str:
    return f"left:{100 * places.start / count:.4f}%;width:{100 * len(places) / count:.4f}%"


def _chart(keys: Keys, buffers: list[Value]) -> Element:
    launches, total = keys.section.launches, keys.section.arena_bytes
    every = math.ceil(len(launches) * len(str(len(launches))) / _TICK_DIGITS)
    columns = [
        element(
            "div.column" + ".python" * (not launch.is_kernel),
            element("span", launch.number) if place % every == 0 else None,
            style=_across(range(place, place + 1), len(launches)),
            title=f"{launch.title}: {launch.summary}",
            data_launch=keys.launch(place),
        )
        for place, launch in enumerate(launches)
    ]
    blocks = []
    for number, value in enumerate(buffers):
        places, offset = _lifetime(value), value.offset or 0
        span = f"{launches[places[0]].title} to {launches[places[-1]].title}"
        height = f"bottom:{100 * offset / total:.4f}%;height:{100 * (value.nbytes or 0) / total:.4f}%"
        blocks.append(
            element(
                f"div.block.color{number % _COLORS}",
                element("span", element("b", value.name), " ", element("span", size_text(value.nbytes))),
                style=f"{_across(places, len(launches))};{height}",
                title=f"{value.name}: {value.type}\n{value.nbytes:,} bytes at offset {offset:,}\n{span}",
                data_value=keys.value(value),
                data_go=keys.launch(places[0]),
            )
        )
    ticks = [element("span", size_text(total * part / 4), style=f"bottom:{25 * part}%") for part in range(5)]
    plot = element("div.plot", *columns, *blocks)
    height = f"height:{min(440, 110 + 30 * len(buffers))}px"
    return element("div.chart", element("div.ticks", *ticks), plot, style=height)


def _row(keys: Keys, value: Value, name: Element, *cells: list[Child]) -> Element:
    exact = None if value.nbytes is None else counted(value.nbytes, "byte")
    return element(
        "tr",
        element("td.name", name),
        element("td", element("code", value.type)),
        element("td.number", size_text(value.nbytes), title=exact),
        *(element("td", *cell) for cell in cells),
        data_value=keys.value(value),
    )


def _life(keys: Keys, value: Value) -> list[list[Child]]:
    places = _lifetime(value)
    bar = element("div.life", element("div", style=_across(places, len(keys.section.launches))))
    return [[keys.link(places[0])], [keys.link(places[-1])], [bar]]


def _heading(title: str, values: list[Value]) -> Element:
    total = size_text(sum(value.nbytes or 0 for value in values))
    return element("h3", title, element("span.faint", f" {len(values):,}, {total} in all"))


def memory_of(keys: Keys) -> list[Element]:
    """Return the parts of a section's memory plan."""
    section = keys.section
    outputs = [value for value, _ in section.outputs]
    made = dict.fromkeys(value for launch in section.launches for value in launch.writes)
    buffers = [value for value in made if value.offset is not None]
    apart = {*buffers, *outputs}
    handed = [value for value in made if value not in apart]
    start, life = ["Name", "Type", ">Size"], ["Written by", "Last use", "Lifetime"]
    parts = [element("h3", "Arena", element("span.faint", f" {size_text(section.arena_bytes)}"))]
    if buffers:
        changes = [0] * (len(section.launches) + 1)
        for value in buffers:
            changes[_lifetime(value).start] += value.nbytes or 0
            changes[_lifetime(value).stop] -= value.nbytes or 0
        peak, place = max((live, -place) for place, live in enumerate(itertools.accumulate(changes)))
        text = f"Launches run from left to right, and addresses grow upwards. The most in use is {size_text(peak)}, at "
        parts += [element("p.faint", text, keys.link(-place), "."), _chart(keys, buffers)]
        rows = [_row(keys, x, keys.name(x), [f"{x.offset:,}"], *_life(keys, x)) for x in buffers]
        parts += [_heading("Buffers in the arena", buffers), table([*start, "Offset", *life], rows)]
    else:
        parts.append(element("p.faint", "Nothing lies in the arena: no kernel stores a value just for the next ones."))
    if handed:
        rows = [_row(keys, value, keys.name(value), *_life(keys, value)) for value in handed]
        parts += [_heading("Handed to, from or past calls", handed), table([*start, *life], rows)]
    if section.inputs:
        rows = [_row(keys, x, keys.name(x), [x.role], keys.links(x.readers, 3)) for x in section.inputs]
        parts += [_heading("Inputs", section.inputs), table([*start, "Role", "Read by"], rows)]
    if outputs:
        rows = [
            _row(keys, value, keys.name(value, name), [role], keys.links(value.writers, 3))
            for value, (name, role) in section.outputs
        ]
        parts += [_heading("Outputs", outputs), table([*start, "Role", "Written by"], rows)]
    return parts
