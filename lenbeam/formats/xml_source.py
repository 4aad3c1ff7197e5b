"""XML as a tree that knows its bytes, so that a format can replace some and keep all the others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from lenbeam._util.files import LineError
from lenbeam.formats.splice import Edit
from lenbeam.pieces import Inline, Role

MOST_DEPTH = 100
LONGEST_INDENT = 200  # In bytes.

# The first group is all that comes before the name of the encoding, from any BOM on.
_OTHER_ENCODING = re.compile(rb"""(?i)\A(.{0,3}<\?xml[^>]*?encoding\s*=\s*["'])(?!utf-8)[\w.-]+""")
_ATTRIBUTE = re.compile(rb"""\s(?P<name>[^\s=]++)\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+')""")
_PREFIX_DECLARATION = re.compile(r"""\sxmlns:(?P<prefix>[^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_COMMENT_OR_TAG = re.compile(r"(?s)<!--.*?-->|(?P<tag><\w[^\s/>]*)")
_COMMENTS_ON_LINE = re.compile(rb"(?:[ \t]*+<!--(?:(?!-->).)*+-->)++(?=[ \t]*+[\r\n])")
_UNWRITABLE = re.compile("[\0-\b\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_TEXT_ESCAPES = str.maketrans(_ESCAPES)
_VALUE_ESCAPES = str.maketrans(_ESCAPES | {'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


@dataclass(slots=True, eq=False)
class Text:
    """A run of characters, or a whole CDATA section."""

    start: int
    end: int
    line: int
    text: str  # With character references resolved, and LF for each line end.
    is_cdata: bool = False


@dataclass(slots=True, eq=False)
class Opaque:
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
    children: list["Element | Text | Opaque"] = field(default_factory=list)

    def elements(self, name: str | None = None) -> list["Element"]:
        """Returns the children that are elements, or those of that name."""
        elements = [child for child in self.children if isinstance(child, Element)]
        if name is None:
            return elements
        return [element for element in elements if element.name == name]

    def first(self, name: str) -> "Element | None":
        """Returns the first child of that name."""
        elements = self.elements(name)
        return elements[0] if elements else None

    def descendants(self) -> Iterator["Element"]:
        for child in self.elements():
            yield child
            yield from child.descendants()

    def own_text(self) -> str:
        """Returns its text, without that of the elements within it."""
        return "".join(child.text for child in self.children if isinstance(child, Text))


XmlNode = Element | Text | Opaque


class XmlSource:
    """Well-formed XML in UTF-8, whatever its declaration says. Raises LineError for any other.

    Nothing is fetched. An entity in text is not expanded, and expat bounds one in an attribute.
    """

    def __init__(self, name: str, data: bytes) -> None:
        self.data = _OTHER_ENCODING.sub(rb"\1UTF-8", data)
        self.root = _TreeBuilder(name).parse(self.data)

    def raw(self, start: int, end: int) -> str:
        return self.data[start:end].decode()

    def content(self, element: Element) -> str:
        return self.raw(element.inner_start, element.inner_end)

    def indent(self, node: XmlNode) -> str:
        """Returns the white space before a node, with any line ends."""
        before = self.data[max(node.start - LONGEST_INDENT, 0) : node.start]
        return before[len(before.rstrip()) :].decode()

    def end_of_comments(self, node: XmlNode) -> int:
        """Returns the end of the node, or of the comments that follow it and end its line."""
        comments = _COMMENTS_ON_LINE.match(self.data, node.end)
        return comments.end() if comments else node.end

    def opaque_span(self, node: Opaque) -> Inline:
        """An entity stands for words, and a comment shows nothing."""
        raw = self.raw(node.start, node.end)
        if raw.startswith("&"):
            return Inline(Role.WORD, raw, raw)
        return Inline(Role.MARK, raw)

    def tag_spans(self, element: Element, *, is_block: bool) -> tuple[Inline, Inline]:
        """Returns its opening and its closing tag. No sentence runs across those of a block."""
        opening = self.raw(element.start, element.inner_start)
        closing = self.raw(element.inner_end, element.end)
        if is_block:
            return Inline(Role.BREAK, opening), Inline(Role.BREAK, closing)
        return Inline(Role.OPEN, opening), Inline(Role.CLOSE, closing)

    def set_content(self, element: Element, content: str) -> Edit:
        """The content is XML. An element such as <target/> gets a closing tag."""
        if element.inner_start < element.end:
            return Edit(element.inner_start, element.inner_end, content)
        closing_tag = f"</{element.prefix}{element.name}>"
        return Edit(element.end - len("/>"), element.end, f">{content}{closing_tag}")

    def set_attribute(self, element: Element, name: str, value: str) -> Edit:
        """The name is as the file writes it, with any prefix. A new attribute comes last."""
        position = element.start + len(f"<{element.prefix}{element.name}".encode())
        for attribute in _ATTRIBUTE.finditer(self.data, position, element.inner_start):
            if attribute["name"] == name.encode():
                return Edit(attribute.start("value"), attribute.end("value"), quoted_value(value))
            position = attribute.end()
        return Edit(position, position, f" {name}={quoted_value(value)}")


def escaped(text: str) -> str:
    """Returns the text as the content of an element."""
    return _writable(text).translate(_TEXT_ESCAPES)


def quoted_value(value: str) -> str:
    """Returns it as an attribute's, with its quotation marks."""
    return f'"{_writable(value).translate(_VALUE_ESCAPES)}"'


def with_namespaces_of(lender: XmlSource, text: str) -> str:
    """Gives a document's root the lender's prefixes that it uses, and does not declare."""
    root_tag = lender.raw(lender.root.start, lender.root.inner_start)
    missing = ""
    for declaration in _PREFIX_DECLARATION.finditer(root_tag):
        prefix = re.escape(declaration["prefix"])
        used = re.search(rf"<{prefix}:|\s{prefix}:[\w-]+=", text)
        declared = re.search(rf"\sxmlns:{prefix}\s*=", text)
        if used and not (declared and declared.start() < text.find(">", used.start())):
            missing += declaration[0]
    root = next(match for match in _COMMENT_OR_TAG.finditer(text) if match["tag"])
    return text[: root.end()] + missing + text[root.end() :]


def cdata(text: str) -> str:
    """A section cannot hold its own closing mark, so that is split between two."""
    split = _writable(text).replace("]]>", "]]]]><![CDATA[>")
    return f"<![CDATA[{split}]]>"


def _writable(text: str) -> str:
    """XML has no way to write most control characters."""
    return _UNWRITABLE.sub("\ufffd", text)


class _TreeBuilder:
    """expat tells only where an event starts. Every byte has one, so each ends at the next."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._document = Element(0, 0, 1, namespace="", name="", prefix="", attributes={})
        self._open = [self._document]
        self._last: XmlNode | None = None  # The node of the last event.
        self._chunks: list[str] | None = None  # Of that node, if it is text that may go on.

        parser = expat.ParserCreate("utf-8", namespace_separator=" ")
        parser.namespace_prefixes = True
        parser.specified_attributes = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.StartCdataSectionHandler = lambda: self._start_text(is_cdata=True)
        parser.EndCdataSectionHandler = self._end_text
        parser.CharacterDataHandler = self._add_characters
        parser.DefaultHandler = self._add_opaque  # This also stops it from expanding entities.
        self._parser = parser

    def parse(self, data: bytes) -> Element:
        try:
            self._parser.Parse(data, True)
        except expat.ExpatError as error:
            cause = f"is not well-formed XML: {expat.ErrorString(error.code)}"
            raise LineError(self._name, error.lineno, cause) from None
        self._end_last_event(len(data))
        return self._document.elements()[0]

    def _end_last_event(self, position: int) -> None:
        self._end_text()
        if self._last is self._open[-1]:  # It was an opening tag.
            self._open[-1].inner_start = position
        elif self._last:
            self._last.end = position

    def _add(self, node: XmlNode) -> None:
        self._end_last_event(node.start)
        self._open[-1].children.append(node)
        self._last = node

    def _start_element(self, full_name: str, attributes: dict[str, str]) -> None:
        start = self._parser.CurrentByteIndex
        line = self._parser.CurrentLineNumber
        if len(self._open) > MOST_DEPTH:
            raise LineError(self._name, line, f"has elements nested more than {MOST_DEPTH} deep")
        namespace, name, prefix = _split_name(full_name)
        values = {_without_prefix(key): value for key, value in attributes.items()}
        element = Element(start, start, line, namespace, name, prefix, values)
        self._add(element)
        self._open.append(element)

    def _end_element(self, full_name: str) -> None:
        position = self._parser.CurrentByteIndex
        self._end_last_event(position)
        element = self._open.pop()
        element.inner_end = position
        self._last = element

    def _start_text(self, *, is_cdata: bool) -> None:
        start = self._parser.CurrentByteIndex
        self._add(Text(start, start, self._parser.CurrentLineNumber, "", is_cdata))
        self._chunks = []

    def _add_characters(self, text: str) -> None:
        if self._chunks is None:
            self._start_text(is_cdata=False)
        assert self._chunks is not None
        self._chunks.append(text)

    def _end_text(self) -> None:
        if self._chunks is not None and isinstance(self._last, Text):
            self._last.text = "".join(self._chunks)
            self._chunks = None

    def _add_opaque(self, raw: str) -> None:
        start = self._parser.CurrentByteIndex
        self._add(Opaque(start, start, self._parser.CurrentLineNumber))


def _split_name(full_name: str) -> tuple[str, str, str]:
    """expat gives a name as "name", as "namespace name" or as "namespace name prefix"."""
    words = full_name.split(" ")
    if len(words) == 1:
        return "", full_name, ""
    prefix = f"{words[2]}:" if len(words) > 2 else ""
    return words[0], words[1], prefix


def _without_prefix(full_name: str) -> str:
    return " ".join(full_name.split(" ")[:2])
