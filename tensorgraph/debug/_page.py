"""A report as one HTML page. All its content is in the markup; the script only selects, searches and zooms."""

import base64
import functools
import hashlib
import html
import importlib.util
from importlib import resources
from xml.etree.ElementTree import Element

from ._page_drawing import Arranger, draw_cards, draw_groups, sheets_of
from ._page_layout import lay_out_in_rows
from ._page_markup import Child, Keys, counted, element, html_of, size_text
from ._page_memory import memory_of
from ._page_outline import Label, Launch, Outline, Value

# A graph with more of both opens with its kernels as cards.
_FEW_LAUNCHES = 6
_FEW_OPERATIONS = 80

_LEGEND = {
    "input": "input",
    "parameter": "Parameter",
    "output": "output",
    "product": "product",
    "reduction": "reduction",
    "stored": "stored",
    "elsewhere": "made elsewhere",
}


def framed(document: str) -> str:
    """Return a page as a fragment of another, with which it shares no styles, ids or scripts."""
    style = "width:100%;height:640px;border:1px solid #8884;border-radius:6px;box-sizing:border-box;resize:vertical"
    source = html.escape(document)
    return f'<iframe title="tensorgraph report" sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def page(outline: Outline, graph_text: str) -> str:
    """Return the whole document."""
    style, script = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=policy),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", f"{outline.title} · tensorgraph"),
        element("link", rel="icon", href="data:,"),  # Or the browser asks a server for one.
        element("style", style),
    )
    sections = [Keys(number, section) for number, section in enumerate(outline.sections)]
    memory = [
        element(
            "section",
            element("h2", keys.section.title.capitalize()) if keys.number else None,
            *memory_of(keys),
            data_section=keys.number,
        )
        for keys in sections
    ]
    main = element(
        "main",
        _graph(sections),
        element("div.view", *memory, id="memory", hidden=""),
        element("div.view", element("pre", graph_text), id="text", hidden=""),
    )
    details = [article for keys in sections for article in _details(keys, sections)]
    aside = element("aside", *details, aria_label="The selected launch") if details else None
    body = element("body", _header(outline), _list(sections), main, aside, element("script", script))
    return html_of(element("html", head, body, lang="en"))


def _choice(attribute: str, names: tuple[str, ...], chosen: str) -> Element:
    buttons = [
        element("button", x.capitalize(), **{attribute: x}, aria_pressed=str(x == chosen).lower()) for x in names
    ]
    return element("div.buttons", *buttons)


def _header(outline: Outline) -> Element:
    section = outline.sections[0]
    kernels = [launch for launch in section.launches if launch.is_kernel]
    facts = [counted(len(kernels), "kernel"), counted(section.operation_count, "operation")]
    if calls := len(section.launches) - len(kernels):
        facts.append(f"{counted(calls, 'call')} in Python")
    facts += [f"{size_text(section.arena_bytes)} of intermediates", outline.device]
    return element(
        "header",
        element("h1", outline.title),
        element("p.faint", " · ".join(facts)),
        element("span.faint", id="found", role="status"),
        element("input", id="search", type="search", placeholder="Find a name or line", aria_label="Find"),
        _choice("data_view", ("graph", "memory", "text"), "graph"),
        element("div.buttons", element("button", "◐", id="theme", title="Light or dark", aria_label="Light or dark")),
    )


def _list(sections: list[Keys]) -> Element | None:
    items: list[Child] = []
    for keys in sections:
        items.append(element("h3", keys.section.title.capitalize() or "Launches"))
        for place, launch in enumerate(keys.section.launches):
            parts = element("b", launch.number), " ", launch.summary
            items.append(element("button", *parts, title=launch.summary, data_launch=keys.launch(place)))
    return element("nav", *items, aria_label="Launches") if sections[0].section.launches else None


def _arranger() -> Arranger:
    """Return Graphviz's layout if that is installed, and else our plainer one."""
    if importlib.util.find_spec("pygraphviz") is None:
        return lay_out_in_rows
    from ._page_graphviz import lay_out

    return lay_out


def _graph(sections: list[Keys]) -> Element:
    if not sections[0].section.launches:
        text = "This call launches no kernel: none of its results has an element to compute."
        return element("div.view", element("p.empty", text), id="graph")
    remembering = functools.cache(_arranger())  # The sheets of an unrolled loop are often alike.
    main = sections[0].section
    is_large = len(main.launches) > _FEW_LAUNCHES and main.operation_count > _FEW_OPERATIONS
    first_level = "kernels" if is_large else "operations"
    sheets, options = [], []
    for keys in sections:
        launches = keys.section.launches
        for places in sheets_of(keys.section):
            span = " to ".join(dict.fromkeys(launches[place].title for place in (places[0], places[-1])))
            options.append(element("option", ": ".join(filter(None, [keys.section.title, span]))))
            for level, draw in (("kernels", draw_cards), ("operations", draw_groups)):
                is_hidden = len(options) > 1 or level != first_level
                drawing = draw(keys, places, remembering)
                sheets.append(element(f"div.sheet.{level}", drawing, hidden="" if is_hidden else None))
    zooms = {"out": ("\N{MINUS SIGN}", "Zoom out"), "in": ("+", "Zoom in"), "fit": ("Fit", "Show the whole sheet")}
    buttons = [element("button", text, data_zoom=key, title=tip) for key, (text, tip) in zooms.items()]
    tools = element(
        "div.tools",
        element("select", *options, id="sheets", aria_label="Sheet", hidden=None if options[1:] else ""),
        _choice("data_level", ("kernels", "operations"), first_level),
        element("div.buttons", *buttons),
    )
    legend = element(
        "div.legend",
        *(element("span", element(f"i.{key}"), text) for key, text in _LEGEND.items()),
        element("span.hint", "← reads   → writes   Double-click a kernel to see its operations."),
    )
    return element("div.view", tools, element("div", *sheets, id="canvas", tabindex=0), legend, id="graph")


def _details(keys: Keys, sections: list[Keys]) -> list[Element]:
    articles, labels = [], dict(keys.section.outputs)
    for place, launch in enumerate(keys.section.launches):
        steps = [
            element("button", text, data_step=step, title=tip, aria_label=tip)
            for text, step, tip in (("←", -1, "Previous launch"), ("→", 1, "Next launch"))
        ]
        where = element("span.faint", f" in {keys.section.title}") if keys.section.title else None
        widen = element("button.widen", "Wide", title="Make this panel wider or narrower")
        parts: list[Child] = [
            element("div.top", element("h2", launch.title, where), element("div.buttons", widen, *steps))
        ]
        if launch.lines:
            lines = (element("li", element("span.faint", at), " ", element("code", text)) for at, text in launch.lines)
            parts += [element("h3", "Your lines"), element("ul.lines", *lines)]
        parts += _boundaries(keys, place, launch)
        if launch.body:
            body = next(other for other in sections if other.section is launch.body)
            link = element("button.link", body.section.title, data_go=body.launch(0))
            parts.append(element("p", "Each iteration runs ", link if launch.body.launches else "no kernel", "."))
        parts += _accesses(keys, "Reads", launch.reads, {})
        parts += _accesses(keys, "Writes", launch.writes, labels)
        parts += _code(launch)
        articles.append(element("article", *parts, id=f"launch-{keys.launch(place)}", hidden=""))
    return articles


def _boundaries(keys: Keys, place: int, launch: Launch) -> list[Child]:
    items = [element("li", launch.note)] if launch.note else []
    for value, reason in launch.reasons.items():
        writers = keys.links(value.writers_before(place))
        words = keys.name(value), " comes from ", *writers, f", because {reason}."
        items.append(element("li", *words, data_value=keys.value(value)))
    return [element("h3", "Why it is apart"), element("ul.reasons", *items)] if items else []


def _accesses(keys: Keys, title: str, values: list[Value], labels: dict[Value, Label]) -> list[Child]:
    rows = []
    for value in values:
        name = keys.name(value, labels.get(value, ("", ""))[0])
        readers = [" → ", *keys.links(value.readers, 3)] if title == "Writes" and value.readers else []
        facts = element("td", element("code.faint", value.type), element("span.number", size_text(value.nbytes)))
        rows.append(element("tr", element("td.name", name, *readers), facts, data_value=keys.value(value)))
    return [element("h3", title), element("table", element("tbody", *rows))] if rows else []


def _code(launch: Launch) -> list[Child]:
    if not launch.is_kernel:
        return []
    parts: list[Child] = [element("h3", "Loops"), element("pre", launch.loops)]
    if launch.source != launch.loops:
        parts += [element("h3", "Source for the GPU"), element("pre", launch.source)]
    rows = [f"{launch.statement(x):<32} # {x.type} {x.place}".rstrip() for x in launch.operations]
    summary = element("summary", counted(len(rows), "operation"))
    return [*parts, element("details", summary, element("pre", "\n".join(rows)))]
