"""The segments of a file of XLIFF 1.2 or 2, their inline elements, and the edits that fill them."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.splice import Edit
from lenbeam.formats.xml_source import Element, Opaque, Text, XmlSource
from lenbeam.pieces import Inline, Piece, Role

LEAST_COPY = 4  # In words. A shorter target that is its source again may be a name.

_XML_SPACE = "http://www.w3.org/XML/1998/namespace space"
_CONTAINERS = "file", "body", "group", "unit"
PAIRED_ELEMENTS = "g", "pc", "mrk"  # What the other inline elements hold is the original's code.
_ROLES = {
    **dict.fromkeys(["bx", "bpt", "sc", "sm"], Role.OPEN),
    **dict.fromkeys(["ex", "ept", "ec", "em"], Role.CLOSE),
    **dict.fromkeys(["it", "cp"], Role.MARK),
}
_TRADOS = "http://sdl.com/FileTypes/SdlXliff/1.0"
_MEMOQ_STATUS = "MQXliff status"
_SIZE_RESTRICTION = "urn:oasis:names:tc:xliff:sizerestriction:2.0 sizeRestriction"
_NO_CONTENT = re.compile(r"</?(?:\w+:)?mrk\b[^<>]*>|<!\[CDATA\[\s*\]\]>")
_UNFINISHED_STATES = "new", "initial", "needs-l10n", "needs-adaptation"
_WORD = re.compile(r"[^\W\d_]{2,}")
_INDENTED_LINE_BREAK = re.compile(r"(?<![ \t\n])[ \t]*+\n++[ \t]\s*+")


class XliffSegment(NamedTuple):
    holder: Element  # A trans-unit in 1.2, and a segment in 2.
    source: Element
    target: Element | None
    keeps_space: bool
    max_chars: int | None = None

    @property
    def state(self) -> str | None:
        if self.target and "state" in self.target.attributes:
            return self.target.attributes["state"]
        return self.holder.attributes.get("state")


class XliffGap(NamedTuple):
    """A text that lacks its translation, which goes into a mark or else is the whole target."""

    source: Element
    mark: Element | None = None


class _Inherited(NamedTuple):
    """What an element takes from those around it."""

    is_translatable: bool = True
    keeps_space: bool = False
    max_chars: int | None = None

    def within(self, element: Element) -> "_Inherited":
        attributes = element.attributes
        is_translatable = self.is_translatable
        if "translate" in attributes:
            is_translatable = attributes["translate"] != "no"
        keeps_space = self.keeps_space
        if _XML_SPACE in attributes:
            keeps_space = _preserves_space(element)
        is_translatable = is_translatable and not _is_locked(element)
        max_chars = _max_chars(element) or self.max_chars
        return _Inherited(is_translatable, keeps_space, max_chars)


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
        # Some programs export each target as a copy of its source.
        self._has_only_copies = all(
            self._is_same(segment.source, segment.target)
            for segment in self.segments
            if segment.target and segment.target.children
        )

    def target_languages(self) -> dict[Element, str]:
        """Returns each element that should name the target language, with the code that it has."""
        root = self.xml.root
        elements = [root] if self.is_version_2 else root.elements("file")
        return {
            element: element.attributes.get(self._language_attribute, "") for element in elements
        }

    def set_target_language(self, element: Element, code: str) -> Edit:
        return self.xml.set_attribute(element, self._language_attribute, code)

    def gaps(self, segment: XliffSegment) -> list[XliffGap]:
        """Returns what is still to be translated. Trados marks each sentence of a unit."""
        marks = _marks(segment.target) if segment.target else {}
        sources = _marks(segment.source)
        if not sources or sources.keys() - marks.keys():
            is_open = self._is_open(segment, segment.source, segment.target)
            return [XliffGap(segment.source)] if is_open else []
        definitions = _definitions(segment)
        return [
            XliffGap(source, marks[number])
            for number, source in sources.items()
            if self._is_open(segment, source, marks[number], definitions.get(number))
        ]

    def translation(self, segment: XliffSegment) -> str | None:
        """Returns the XML in a segment's target, or None if all of it is still to be translated."""
        gaps = self.gaps(segment)
        is_all_open = gaps and (not gaps[0].mark or len(gaps) == len(_marks(segment.source)))
        return None if is_all_open or not segment.target else self.xml.content(segment.target)

    def is_blank(self, target: Element) -> bool:
        return not _NO_CONTENT.sub("", self.xml.content(target)).strip()

    def _is_open(
        self,
        segment: XliffSegment,
        source: Element,
        target: Element | None,
        definition: Element | None = None,
    ) -> bool:
        if definition and _is_locked(definition):
            return False
        if target is None or segment.state == "needs-translation" or self.is_blank(target):
            return True
        if not self._is_same(source, target):
            return False
        status = segment.holder.attributes.get(_MEMOQ_STATUS)
        if segment.state in _UNFINISHED_STATES or status == "NotStarted":
            return True  # Tools fill a new target with a copy.
        is_confirmed = definition and definition.attributes.get("conf", "Draft") != "Draft"
        is_approved = segment.holder.attributes.get("approved") == "yes"
        if segment.state or status or is_confirmed or is_approved:
            return False
        return self._has_only_copies or len(_WORD.findall(_all_text(source))) >= LEAST_COPY

    def _is_same(self, source: Element, target: Element) -> bool:
        """A text is the same in CDATA as it is with escapes, and however it is indented."""
        if source.elements() or target.elements():
            return self.xml.content(source) == self.xml.content(target)
        return source.own_text().split() == target.own_text().split()

    def fill(self, segment: XliffSegment, contents: Mapping[XliffGap, str]) -> list[Edit]:
        """Puts in the translations, and says in each tool's way that a person must check them."""
        state = "translated" if self.is_version_2 else "needs-review-translation"
        definitions = _definitions(segment)
        edits = []
        numbers = []
        for gap, content in contents.items():
            if gap.mark:
                edits.append(self.xml.set_content(gap.mark, content))
                numbers.append(gap.mark.attributes["mid"])
            else:
                edits += self._set_target(segment, content, state)
                numbers += definitions
        if segment.target and any(gap.mark for gap in contents):
            edits.append(self.xml.set_attribute(segment.target, "state", state))
        for definition in filter(None, map(definitions.get, numbers)):
            edits.append(self.xml.set_attribute(definition, "conf", "Draft"))
            edits.append(self.xml.set_attribute(definition, "origin", "mt"))
        if _MEMOQ_STATUS in segment.holder.attributes:
            edits.append(self.xml.set_attribute(segment.holder, "mq:status", "MachineTranslated"))
        return edits

    def _set_target(self, segment: XliffSegment, content: str, state: str) -> list[Edit]:
        """The state belongs to the target in 1.2, and to the segment in 2."""
        state_holder = segment.holder if self.is_version_2 else segment.target
        edits = []
        if state_holder:
            edits.append(self.xml.set_attribute(state_holder, "state", state))
        if segment.target:
            edits.append(self.xml.set_content(segment.target, content))
        else:
            target_state = None if self.is_version_2 else state
            edits.append(self._add_target(segment.source, content, target_state))
        return edits

    def _add_target(self, source: Element, content: str, state: str | None) -> Edit:
        attributes = ""
        if state:
            attributes += f' state="{state}"'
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
            elif node.name in PAIRED_ELEMENTS and node.children and not _is_protected(node):
                is_segment = node.attributes.get("mtype") == "seg"
                opener, closer = self.xml.tag_spans(node, is_block=is_segment)
                yield opener
                yield from self.read_pieces(node, keeps_space=keeps_space)
                yield closer
            else:
                role = inline_role(node.name, node.attributes, is_empty=not node.children)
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
                keeps_space = inherited.keeps_space or _preserves_space(source)
                target = element.first("target")
                yield XliffSegment(element, source, target, keeps_space, inherited.max_chars)


def _marks(element: Element) -> dict[str, Element]:
    """Returns those of its sentences, by their numbers."""
    return {
        mark.attributes["mid"]: mark
        for mark in element.descendants()
        if mark.attributes.get("mtype") == "seg" and "mid" in mark.attributes
    }


def _definitions(segment: XliffSegment) -> dict[str, Element]:
    """Returns what Trados knows of each sentence, by the number of its mark."""
    holder = segment.holder.first("seg-defs")
    definitions = holder.elements() if holder and holder.namespace == _TRADOS else []
    # A sentence that was split is "1 a" here, and "1_x0020_a" in its mark.
    return {each.attributes.get("id", "").replace(" ", "_x0020_"): each for each in definitions}


def _is_locked(element: Element) -> bool:
    """Each tool has this attribute in a namespace of its own."""
    return any(
        key.rpartition(" ")[2] == "locked" and value.lower() in ("true", "locked", "yes")
        for key, value in element.attributes.items()
    )


def _max_chars(element: Element) -> int | None:
    """XLIFF's default unit is the pixel, but tools that name no unit mean characters."""
    attributes = element.attributes
    limit = attributes.get(_SIZE_RESTRICTION, "").rpartition(",")[2]
    if attributes.get("size-unit", "char") == "char":
        limit = attributes.get("maxwidth", limit)
    return int(limit) if re.fullmatch("[0-9]{1,6}", limit) else None


def _all_text(element: Element) -> str:
    return " ".join(each.own_text() for each in [element, *element.descendants()])


def _preserves_space(element: Element) -> bool:
    return element.attributes.get(_XML_SPACE) == "preserve"


def _is_protected(element: Element) -> bool:
    attributes = element.attributes
    return attributes.get("translate") == "no" or attributes.get("mtype") == "protected"


def inline_role(element: str, attributes: Mapping[str, str], *, is_empty: bool) -> Role:
    """Returns that of an inline element that is kept whole."""
    # Angular writes each tag as an <x>, with a name such as START_LINK.
    name = attributes.get("equiv") or attributes.get("id", "")
    is_line_break = attributes.get("ctype") == "lb" or attributes.get("subType") == "xlf:lb"
    if is_line_break or name == "LINE_BREAK":
        return Role.BREAK
    if name.startswith("START_"):
        return Role.OPEN
    if name.startswith("CLOSE_"):
        return Role.CLOSE
    is_empty_pair = element in PAIRED_ELEMENTS and is_empty
    if is_empty_pair or attributes.get("isolated") == "yes":
        return Role.MARK
    return _ROLES.get(element, Role.WORD)
