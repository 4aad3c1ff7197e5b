"""XLIFF as entries to edit in place: each trans-unit of 1.2, and each unit of 2."""

import re
from collections.abc import Iterator
from typing import Self

from lenbeam.formats.catalogue import Node
from lenbeam.formats.messages.xliff_source import XliffSegment, XliffSource
from lenbeam.formats.outline import Block, MergedBlock, Part, collapsed
from lenbeam.formats.splice import Edit
from lenbeam.formats.xml_catalogue import (
    XmlCatalogue,
    child_part,
    entry_node,
    filled_children,
    group_node,
    remark_part,
    within_tags,
)
from lenbeam.formats.xml_source import Element, XmlNode

_GROUPS = "file", "body", "group"
_ENTRIES = "trans-unit", "unit"
_SOURCE_AND_TARGET = "source", "seg-source", "target"
_REFERENCES = "context-group", "count-group"  # They change with every edit of the program's code.
_APPROVAL = re.compile(r"""(?<=\sapproved=["'])yes""")
_NAMING_ATTRIBUTE = re.compile(r"""\s+(?:id|resname|name)\s*=\s*(?:"[^"]*"|'[^']*')""")


class XliffOutline(XmlCatalogue):
    """A source with its target is one part. Each note is another, so it stays when they change."""

    def __init__(self, xliff: XliffSource, bom: str = "", *, is_source: bool = False) -> None:
        self._xliff = xliff
        self._xml = xliff.xml
        self._is_source = is_source
        self._segments = {segment.holder: segment for segment in xliff.segments}
        self.language = next(filter(None, xliff.target_languages().values()), "")
        super().__init__(xliff.xml, self._group(xliff.xml.root), bom)

    def _group(self, element: Element) -> Node:
        children = [
            self._group(child) if child.name in _GROUPS else self._entry(child)
            for child in element.elements()
            if child.name in _GROUPS or child.name in _ENTRIES
        ]
        return group_node(self._xml, element, _name_of(element), children)

    def _entry(self, unit: Element) -> Node:
        holders = [unit] if unit.name == "trans-unit" else unit.elements("segment")
        segments = [self._segments[holder] for holder in holders if holder in self._segments]
        block = Block(unit.line, within_tags(self._xml, unit, list(self._parts(unit))))
        block.label = unit.attributes.get("id", "")
        if segments:
            block.origin = "\n".join(collapsed(self._xml.content(each.source)) for each in segments)
        block.has_target = any(part.words for part in block.texts())
        block.is_stale = any(segment.state == "needs-translation" for segment in segments)
        return entry_node(self._xml, unit, _name_of(unit), block)

    def _parts(self, unit: Element) -> Iterator[Part]:
        xml = self._xml
        children = filled_children(unit)
        if unit in self._segments:
            pair = [child for child in children if _name(child) in _SOURCE_AND_TARGET]
            children = [child for child in children if child not in pair]
            yield self._text_part(self._segments[unit], pair)
        for child in children:
            if isinstance(child, Element) and child in self._segments:
                yield self._text_part(self._segments[child], [child])
            elif _name(child) in _REFERENCES:
                yield child_part(xml, child, _name(child))
            else:
                yield remark_part(xml, child)

    def _text_part(self, segment: XliffSegment, nodes: list[XmlNode]) -> Part:
        xml = self._xml
        source = collapsed(xml.content(segment.source))
        words = xml.content(segment.target) if segment.target else ""
        is_copy = self._xliff.translation(segment) is None and collapsed(words) == source
        if is_copy or (segment.target and self._xliff.is_blank(segment.target)):
            words = ""
        content = f"{segment.state} {collapsed(words)}" if words else ""
        if self._is_source and source:
            content = f"{source}\n{content}"
        raw = "".join(xml.indent(node) + xml.raw(node.start, node.end) for node in nodes)
        return Part(nodes[0].start, nodes[-1].end, raw, content, is_text=True, words=words)

    def entry_text(self, entry: MergedBlock) -> str:
        """A translation that is replaced is no longer approved."""
        opening, *others = entry.parts
        tag = opening.raw
        if any(part.is_text and entry.is_fresh(part) for part in others):
            tag = _APPROVAL.sub("no", tag)
        if entry.old and entry.new and entry.old.key != entry.new.key:
            names = "".join(_NAMING_ATTRIBUTE.findall(entry.new.parts[0].raw))
            tag = re.sub(r"(?=[\s>])", lambda _: names, _NAMING_ATTRIBUTE.sub("", tag), count=1)
        return tag + "".join(part.raw for part in others)

    def _other_edits(self, fresh: Self) -> list[Edit]:
        """An output that began as a copy of its source names no language yet."""
        codes = self._xliff.target_languages()
        unnamed = [element for element, code in codes.items() if fresh.language and not code]
        return [self._xliff.set_target_language(element, fresh.language) for element in unnamed]


def _name(node: XmlNode) -> str:
    return node.name if isinstance(node, Element) else ""


def _name_of(element: Element) -> tuple[str, str]:
    return element.name, element.attributes.get("original") or element.attributes.get("id", "")
