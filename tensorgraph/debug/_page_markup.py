"""The page's elements. They form a tree that is written out once, so no text is ever taken for markup."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, tostring

from ._page_outline import Section, Value

Child = Element | str | None

# Control characters, overrides of the writing direction, and the surrogates that stand for a file name's odd bytes.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def element(selector: str, *children: Child, **attributes: object) -> Element:
    """Return an element, given as `tag.class.class`. An attribute's underscores stand for hyphens."""
    tag, *classes = selector.split(".")
    made = Element(tag, {"class": " ".join(classes)} if classes else {})
    for name, value in attributes.items():
        if value is not None:
            made.set(name.replace("_", "-"), str(round(value, 3) if isinstance(value, float) else value))
    for child in children:
        if isinstance(child, Element):
            made.append(child)
        elif child and len(made):
            made[-1].tail = (made[-1].tail or "") + child
        elif child:
            made.text = (made.text or "") + child
    return made


def showable(text: str) -> str:
    """Return text in which each character that cannot be shown is written as Python would escape it."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def html_of(root: Element) -> str:
    """Return a whole document."""
    return "<!DOCTYPE html>\n" + showable(tostring(root, encoding="unicode", method="html")) + "\n"


def table(headings: Iterable[str], rows: Iterable[Element]) -> Element:
    """Return a table. A heading that starts with `>` is that of a column of numbers."""
    cells = (element("th.number" if text.startswith(">") else "th", text.lstrip(">")) for text in headings)
    return element("table", element("thead", element("tr", *cells)), element("tbody", *rows))


def size_text(nbytes: float | None) -> str:
    """Return a number of bytes in the largest unit that suits it."""
    if nbytes is None:
        return "grows"
    units = "B", "KiB", "MiB", "GiB", "TiB", "PiB"
    power = min(max(int(nbytes).bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{round(nbytes / 1024**power, 1):g} {units[power]}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Keys:
    """Names a section's launches and values, so that the script can find all that shows the same one."""

    def __init__(self, number: int, section: Section) -> None:
        self.number, self.section = number, section
        self._values: dict[Value, int] = {}

    def launch(self, place: int) -> str:
        """Return the key of the launch at this place."""
        return f"{self.number}-{place}"

    def value(self, value: Value) -> str:
        """Return a value's key."""
        return f"{self.number}-{self._values.setdefault(value, len(self._values))}"

    def link(self, place: int) -> Element:
        """Return a button that goes to a launch."""
        return element("button.link", self.section.launches[place].title, data_go=self.launch(place))

    def links(self, places: list[int], most: int = 4) -> list[Child]:
        """Return buttons for the first few launches and the last."""
        shown: list[Child] = list(map(self.link, places if len(places) <= most else places[: most - 1]))
        if len(places) > most:
            shown += [f"{len(places) - most} more", self.link(places[-1])]
        return [part for link in shown for part in (", ", link)][1:]

    def name(self, value: Value, label: str = "") -> Element:
        """Return the user's name for a value, if it has one, and the name that the kernels use."""
        if not (label := label or value.label):
            return element("code", value.name)
        return element("span", element("code", label), " ", element("code.faint", value.name))
