"""XML as a tree that knows its bytes, so that a format can replace some and keep all the others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from lenbeam._util.files import LineError
from lenbeam.formats.splice import Edit

MOST_DEPTH = 100
_DECLARED_ENCODING = re.compile(
    rb"""(?i)\A(.{0,3}<\?xml[^>]*?encoding\s*=\s*["'])(?!utf-8)[\w.-]+"""
)
_ATTRIBUTE = re.compile(rb"""\s([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")
_NOT_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_OF_TEXT = str.maketrans(_ESCAPES)
_OF_VALUE = str.maketrans(_ESCAPES | {'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


@dataclass(slots=True, eq=False)
class Text:
    """A run of characters, or a whole CDATA section."""

    start: int
    end: int
    line: int
    text: str  # With character references resolved, and LF for each line end.
    is_cdata: bool = False


@dataclass(slots=True, eq=False)
class Other:
    """A comment, a processing instruction, or a reference to an entity of the DOCTYPE."""

    start: int
    end: int
    line: int


@dataclass(slots=True, eq=False)
class Element:
    start: int
    end: int
    line: int
    namespace: str
    name: str  # With no prefix.
    prefix: str  # With its colon, or empty.
    attributes: dict[str, str]  # The key is "namespace name" for one that has a namespace.
    inner_start: int = 0  # Both are `end` in an element such as <br/>.
    inner_end: int = 0
    children: list["Element | Text | Other"] = field(default_factory=list)

    def elements(self, name: str | None = None) -> list["Element"]:
        """Its own children, or those of that name."""
        return [c for c in self.children if isinstance(c, Element) and name in (None, c.name)]

    def descendants(self) -> Iterator["Element"]:
        for child in self.elements():
            yield child
            yield from child.descendants()


Node = Element | Text | Other


class XmlSource:
    """Well-formed XML in UTF-8, whatever its declaration says. Raises LineError for any other.

    Nothing is fetched. An entity in text is not expanded, and expat bounds one in an attribute.
    """

    def __init__(self, name: str, data: bytes) -> None:
        self.data = _DECLARED_ENCODING.sub(rb"\1UTF-8", data)
        self.root = _Builder(name).parse(self.data)

    def raw(self, start: int, end: int) -> str:
        return self.data[start:end].decode()

    def content(self, element: Element) -> str:
        return self.raw(element.inner_start, element.inner_end)

    def gap(self, node: Node) -> str:
        """The white space before it."""
        before = self.data[max(node.start - 200, 0) : node.start]
        return before[len(before.rstrip()) :].decode()

    def set_content(self, element: Element, content: str) -> Edit:
        """The content is XML. An element such as <target/> gets a closing tag."""
        if element.inner_start < element.end:
            return Edit(element.inner_start, element.inner_end, content)
        return Edit(element.end - 2, element.end, f">{content}</{element.prefix}{element.name}>")

    def set_attribute(self, element: Element, name: str, value: str) -> Edit:
        """The name is as the file writes it, with any prefix."""
        end = element.start + len(f"<{element.prefix}{element.name}".encode())
        for found in _ATTRIBUTE.finditer(self.data, end, element.inner_start):
            if found[1] == name.encode():
                return Edit(*found.span(2), quoted(value))
            end = found.end()
        return Edit(end, end, f" {name}={quoted(value)}")


def escaped(text: str) -> str:
    """As the content of an element. XML has no way to write most control characters."""
    return _NOT_XML.sub("\ufffd", text).translate(_OF_TEXT)


def quoted(value: str) -> str:
    """As the value of an attribute."""
    return '"' + _NOT_XML.sub("\ufffd", value).translate(_OF_VALUE) + '"'


class _Builder:
    """expat tells only where an event starts. Every byte has one, so it ends at the next."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._open = [Element(0, 0, 1, "", "", "", {})]
        self._last: Node | None = None  # The node of the last event.
        self._parts: list[str] = []  # Of that node, if it is text that may go on.
        self._parser = parser = expat.ParserCreate("utf-8", " ")
        parser.namespace_prefixes = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartCdataSectionHandler = lambda: self._start_text(is_cdata=True)
        parser.EndCdataSectionHandler = self._end_text
        parser.CharacterDataHandler = self._characters
        parser.DefaultHandler = self._other  # This also stops it from expanding entities.

    def parse(self, data: bytes) -> Element:
        try:
            self._parser.Parse(data, True)
        except expat.ExpatError as error:
            cause = f"is not well-formed XML: {expat.ErrorString(error.code)}"
            raise LineError(self._name, error.lineno, cause) from None
        self._end_last(len(data))
        return self._open[0].elements()[0]

    def _end_last(self, place: int) -> None:
        self._end_text()
        if self._last is self._open[-1]:
            self._open[-1].inner_start = place
        elif self._last:
            self._last.end = place

    def _add(self, node: Node) -> None:
        self._end_last(node.start)
        self._open[-1].children.append(node)
        self._last = node

    def _place(self) -> tuple[int, int, int]:
        return self._parser.CurrentByteIndex, 0, self._parser.CurrentLineNumber

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MOST_DEPTH:
            cause = f"has elements nested more than {MOST_DEPTH} deep"
            raise LineError(self._name, self._parser.CurrentLineNumber, cause)
        namespace, name, *prefix = name.split(" ") if " " in name else ("", name)
        values = {" ".join(key.split(" ")[:2]): value for key, value in attributes.items()}
        element = Element(
            *self._place(), namespace, name, f"{prefix[0]}:" if prefix else "", values
        )
        self._add(element)
        self._open.append(element)

    def _end(self, _: str) -> None:
        self._end_last(place := self._parser.CurrentByteIndex)
        self._last = self._open.pop()
        self._last.inner_end = place

    def _start_text(self, *, is_cdata: bool) -> None:
        self._add(Text(*self._place(), "", is_cdata))
        self._parts = [""]

    def _characters(self, text: str) -> None:
        if not self._parts:
            self._start_text(is_cdata=False)
        self._parts.append(text)

    def _end_text(self) -> None:
        if self._parts and isinstance(self._last, Text):
            self._last.text, self._parts = "".join(self._parts), []

    def _other(self, _: str) -> None:
        self._add(Other(*self._place()))
