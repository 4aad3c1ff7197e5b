"""Word's .docx. A part or a paragraph that does not change keeps its bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from lenbeam.formats.document import Document, Note, Translated, Unit, UnitResult, is_right_to_left
from lenbeam.formats.outline import Outline
from lenbeam.formats.splice import Edit, Splicer, spliced
from lenbeam.formats.word.atoms import attribute, is_word_element
from lenbeam.formats.word.outline import WordOutline, is_prose_metadata, place_of_metadata
from lenbeam.formats.word.package import WordPackage
from lenbeam.formats.word.paragraph import WordParagraph
from lenbeam.formats.word.passage import WordPassage
from lenbeam.formats.xml_source import Element, XmlSource, escaped
from lenbeam.pieces import has_letters

_RIGHT_TO_LEFT_PROPERTIES = "bidi", "bidiVisual", "rtl"


@dataclass
class _TextPart:
    xml: XmlSource
    paragraphs: list[WordParagraph] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)  # All but those of the paragraphs.


class _Description(NamedTuple):
    """What a picture shows, for those who cannot see it."""

    part: _TextPart
    element: Element


class _Metadata(NamedTuple):
    part: _TextPart
    element: Element


class Word(Document):
    """In place of a line, a unit has the number of its paragraph."""

    _package: WordPackage
    _parts: dict[str, _TextPart]

    def units(self) -> Iterator[Unit]:
        self._package = WordPackage(self.name, self._source.data())
        self._parts = {name: _TextPart(xml) for name, xml in self._package.text_parts().items()}
        self._count(
            "chart or diagram was left as it is",
            "charts or diagrams were left as they are",
            self._package.count_charts(),
        )
        paragraph_count = 0
        for part in self._parts.values():
            for element in part.xml.root.descendants():
                if is_word_element(element, "p"):
                    paragraph_count += 1
                yield from self._units_of(element, part, max(paragraph_count, 1))

    def render(self, translated: Translated, note: Note) -> Iterator[bytes]:
        is_changed = False
        for unit, result in translated:
            note(unit.line, result.flags)
            if result.is_kept or not result.unchanged:
                _put_translation(unit.context, result)
                is_changed = True
        if not is_changed:
            yield self._package.data
            return
        contents = {name: self._write_part(part).encode() for name, part in self._parts.items()}
        yield self._package.packed_with(contents)

    def outline(self) -> Outline:
        package = WordPackage(self.name, self._source.data())
        return WordOutline(package, package.text_parts())

    def source_outline(self) -> Outline:
        return WordOutline(self._package, {name: part.xml for name, part in self._parts.items()})

    def places(self, unit: Unit) -> Iterable[int]:
        holder = unit.context
        return [place_of_metadata(holder.element) if isinstance(holder, _Metadata) else unit.line]

    def _units_of(self, element: Element, part: _TextPart, number: int) -> Iterator[Unit]:
        max_chars = self._options.max_chars
        if is_word_element(element, "p"):
            paragraph = WordParagraph(element)
            part.paragraphs.append(paragraph)
            for passage in paragraph.passages:
                if has_letters(passage.pieces):
                    yield Unit(number, passage.pieces, max_chars, passage)
        elif element.name == "docPr":
            description = element.attributes.get("descr")
            if description:
                yield Unit(number, description, max_chars, _Description(part, element))
        elif is_prose_metadata(element):
            text = element.own_text()
            if text:
                yield Unit(number, text, max_chars, _Metadata(part, element))

    def _write_part(self, part: _TextPart) -> str:
        target = self._languages.tag()
        edits = part.edits.copy()
        if target:
            edits += _language_edits(part.xml, self._languages.source, target)
        right_to_left = bool(target) and is_right_to_left(target)
        changed = [paragraph for paragraph in part.paragraphs if paragraph.is_changed()]
        for paragraphs in _innermost_first(changed):
            splicer = Splicer(part.xml.data, edits)
            for paragraph in paragraphs:
                edits.append(paragraph.edit(splicer, right_to_left=right_to_left))
        return spliced(part.xml.data, edits)


def _put_translation(holder: WordPassage | _Description | _Metadata, result: UnitResult) -> None:
    if isinstance(holder, WordPassage):
        holder.translation = result.pieces
        return
    part, element = holder
    if isinstance(holder, _Description):
        part.edits.append(part.xml.set_attribute(element, "descr", result.text))
    else:
        part.edits.append(part.xml.set_content(element, escaped(result.text)))


def _innermost_first(paragraphs: list[WordParagraph]) -> list[list[WordParagraph]]:
    """Groups them by depth, since a paragraph may hold a text box with paragraphs of its own."""
    by_depth = defaultdict(list)
    enclosing: list[Element] = []
    for paragraph in paragraphs:
        while enclosing and enclosing[-1].end <= paragraph.element.start:
            enclosing.pop()
        by_depth[len(enclosing)].append(paragraph)
        enclosing.append(paragraph.element)
    return [by_depth[depth] for depth in sorted(by_depth, reverse=True)]


def _language_edits(xml: XmlSource, source: str, target: str) -> Iterator[Edit]:
    """Without these, Word would underline every word, and English would run from the right."""
    source_code = source.partition("-")[0]
    turns_left_to_right = is_right_to_left(source) and not is_right_to_left(target)
    for element in xml.root.descendants():
        if turns_left_to_right and element.name in _RIGHT_TO_LEFT_PROPERTIES:
            yield Edit(element.start, element.end, "")
        elif is_word_element(element, "lang"):
            code = attribute(element).partition("-")[0]
            if code == source_code:
                yield xml.set_attribute(element, f"{element.prefix}val", _with_region(target))


@cache
def _with_region(language: str) -> str:
    """Word's languages all have a region."""
    import langcodes

    if not langcodes.tag_is_valid(language):
        return language
    likely = langcodes.get(language).maximize()
    return f"{likely.language}-{likely.territory}"
