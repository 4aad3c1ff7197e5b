"""The segments of a file of XLIFF 1.2 or 2, their inline elements, and the edits that fill them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.splice import Edit
from lenbeam.formats.xml_source import Element, Opaque, Text, XmlSource, escaped
from lenbeam.pieces import Inline, Piece, Role

_XML_SPACE = "http://www.w3.org/XML/1998/namespace space"
_CONTAINERS = "file", "body", "group", "unit"
_PAIRED_ELEMENTS = "g", "pc", "mrk"  # What the other inline elements hold is the original's code.
_ROLES = {
    **dict.fromkeys(["bx", "bpt", "sc", "sm"], Role.OPEN),
    **dict.fromkeys(["ex", "ept", "ec", "em"], Role.CLOSE),
    **dict.fromkeys(["it", "cp"], Role.MARK),
}
_INDENTED_LINE_BREAK = re.compile(r"(?<![ \t\n])[ \t]*+\n++[ \t]\s*+")


class XliffSegment(NamedTuple):
    key: tuple[str, ...]  # It has the source too, so that a changed text is translated again.
    holder: Element  # A trans-unit in 1.2, and a segment in 2.
    source: Element
    target: Element | None
    keeps_space: bool

    @property
    def state(self) -> str | None:
        if self.target and "state" in self.target.attributes:
            return self.target.attributes["state"]
        return self.holder.attributes.get("state")


class _Inherited(NamedTuple):
    """What an element takes from those around it."""

    ids: tuple[str, ...] = ()
    is_translatable: bool = True
    keeps_space: bool = False

    def within(self, element: Element) -> "_Inherited":
        attributes = element.attributes
        element_id = attributes.get("original") or attributes.get("id", "")
        is_translatable = self.is_translatable
        if "translate" in attributes:
            is_translatable = attributes["translate"] != "no"
        keeps_space = self.keeps_space
        if _XML_SPACE in attributes:
            keeps_space = _preserves_space(element)
        return _Inherited((*self.ids, element_id), is_translatable, keeps_space)


class XliffSource:
    """Raises LineError for a file that is not XLIFF."""

    def __init__(self, source: Source) -> None:
        self.xml = XmlSource(source.name, source.text().encode())
        root = self.xml.root
        if root.name != "xliff":
            raise LineError(source.name, root.line, f"has the root <{root.name}>, not <xliff>")
        self.is_version_2 = root.attributes.get("version", "").startswith("2")
        self._language_attribute = "trgLang" if self.is_version_2 else "target-language"
        self.segments = list(self._find_segments(root, _Inherited()))

    def target_languages(self) -> dict[Element, str]:
        """Returns each element that should name the target language, with the code that it has."""
        root = self.xml.root
        elements = [root] if self.is_version_2 else root.elements("file")
        return {
            element: element.attributes.get(self._language_attribute, "") for element in elements
        }

    def set_target_language(self, element: Element, code: str) -> Edit:
        return self.xml.set_attribute(element, self._language_attribute, code)

    def translation(self, segment: XliffSegment) -> str | None:
        """Returns the XML in a segment's target, or None if that is still to be translated."""
        if segment.target is None or segment.state == "needs-translation":
            return None
        content = self.xml.content(segment.target)
        is_copy = content == self.xml.content(segment.source)  # Tools fill a new target with one.
        if not content.strip() or (is_copy and segment.state in ("new", "initial")):
            return None
        return content

    def set_target(self, segment: XliffSegment, content: str, state: str | None) -> list[Edit]:
        """The state belongs to the target in 1.2, and to the segment in 2."""
        state_holder = segment.holder if self.is_version_2 else segment.target
        edits = []
        if state and state_holder:
            edits.append(self.xml.set_attribute(state_holder, "state", state))
        if segment.target:
            edits.append(self.xml.set_content(segment.target, content))
        else:
            target_state = None if self.is_version_2 else state
            edits.append(self._add_target(segment.source, content, target_state))
        return edits

    def _add_target(self, source: Element, content: str, state: str | None) -> Edit:
        attributes = ""
        if state and state.isascii():
            attributes += f' state="{escaped(state)}"'
        if _preserves_space(source):
            attributes += ' xml:space="preserve"'
        target = f"<{source.prefix}target{attributes}>{content}</{source.prefix}target>"
        return Edit(source.end, source.end, self.xml.indent(source) + target)

    def read_pieces(self, element: Element, *, keeps_space: bool) -> Iterator[Piece]:
        for node in element.children:
            if isinstance(node, Text):
                yield node.text if keeps_space else _INDENTED_LINE_BREAK.sub(" ", node.text)
            elif isinstance(node, Opaque):
                yield self.xml.opaque_span(node)
            elif node.name in _PAIRED_ELEMENTS and node.children and not _is_protected(node):
                is_segment = node.attributes.get("mtype") == "seg"
                opener, closer = self.xml.tag_spans(node, is_block=is_segment)
                yield opener
                yield from self.read_pieces(node, keeps_space=keeps_space)
                yield closer
            else:
                role = _role(node)
                shown = "x" if role is Role.WORD else ""  # What it stands for is not known.
                yield Inline(role, self.xml.raw(node.start, node.end), shown)

    def _find_segments(self, parent: Element, outer: _Inherited) -> Iterator[XliffSegment]:
        for element in parent.elements():
            inherited = outer.within(element)
            if element.name in _CONTAINERS:
                yield from self._find_segments(element, inherited)
                continue
            if element.name not in ("trans-unit", "segment") or not inherited.is_translatable:
                continue
            source = element.first("seg-source") or element.first("source")
            if source:
                key = (*inherited.ids, self.xml.content(source).replace("\r\n", "\n"))
                keeps_space = inherited.keeps_space or _preserves_space(source)
                yield XliffSegment(key, element, source, element.first("target"), keeps_space)


def _preserves_space(element: Element) -> bool:
    return element.attributes.get(_XML_SPACE) == "preserve"


def _is_protected(element: Element) -> bool:
    attributes = element.attributes
    return attributes.get("translate") == "no" or attributes.get("mtype") == "protected"


def _role(element: Element) -> Role:
    """Returns that of an inline element that is kept whole."""
    attributes = element.attributes
    # Angular writes each tag as an <x>, with a name such as START_LINK.
    name = attributes.get("equiv") or attributes.get("id", "")
    is_line_break = attributes.get("ctype") == "lb" or attributes.get("subType") == "xlf:lb"
    if is_line_break or name == "LINE_BREAK":
        return Role.BREAK
    if name.startswith("START_"):
        return Role.OPEN
    if name.startswith("CLOSE_"):
        return Role.CLOSE
    is_empty_pair = element.name in _PAIRED_ELEMENTS and not element.children
    if is_empty_pair or attributes.get("isolated") == "yes":
        return Role.MARK
    return _ROLES.get(element.name, Role.WORD)
