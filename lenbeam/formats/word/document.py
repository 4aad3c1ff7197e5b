"""Word's .docx. A part or a paragraph that does not change keeps its bytes."""

import functools
import io
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from lenbeam._util.files import LineError
from lenbeam._util.patterns import pattern
from lenbeam.formats.document import (
    Document,
    Note,
    Source,
    Translated,
    Unit,
    UnitResult,
    is_right_to_left,
)
from lenbeam.formats.markup.html import Html
from lenbeam.formats.outline import Outline
from lenbeam.formats.splice import Edit, Splicer, spliced
from lenbeam.formats.word.atoms import attribute, is_word_element, text_within
from lenbeam.formats.word.bindings import bound_element, text_binding
from lenbeam.formats.word.instructions import NESTED, Instruction, InstructionReader
from lenbeam.formats.word.outline import WordOutline, is_prose_metadata, place_of_metadata
from lenbeam.formats.word.package import WordPackage
from lenbeam.formats.word.paragraph import WordParagraph, grouped
from lenbeam.formats.word.passage import WordPassage
from lenbeam.formats.word.styles import CodeStyles
from lenbeam.formats.xml_source import Element, XmlSource, escaped
from lenbeam.pieces import Piece, has_letters
from lenbeam.text.alignment import Range

_RIGHT_TO_LEFT_PROPERTIES = "bidi", "bidiVisual", "rtl"
# By the name of their element. Those with "w:" are in its own namespace.
_PROSE_ATTRIBUTES = {
    "docPr": ("descr", "title"),  # What a picture shows, for those who cannot see it.
    "tblCaption": ("w:val",),
    "tblDescription": ("w:val",),
    "textpath": ("string",),  # A watermark.
    "hyperlink": ("w:tooltip",),
    "listItem": ("w:displayText",),  # Its value is for programs.
    "listEntry": ("w:val",),
    "lvlText": ("w:val",),  # Such as "Chapter %1:".
}
_HAS_WORD = pattern(r"\p{L}{2}|\p{Lo}")
_CHART_TYPES = "drawingml.chart+xml", "drawingml.diagramData+xml"
_HTML_TYPES = "text/html", "application/xhtml+xml"


@dataclass
class _TextPart:
    xml: XmlSource
    paragraphs: list[WordParagraph] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)  # All but those of the two above.


class _Holder(NamedTuple):
    """A unit's context. It has no places if it lies outside the outline."""

    put: Callable[[UnitResult], None]
    places: Sequence[int] = ()


class Word(Document):
    """In place of a line, a unit has the number of its paragraph."""

    _package: WordPackage
    _parts: dict[str, _TextPart]
    _other_parts: dict[str, _TextPart]  # The numbering and the custom XML.
    _pages: dict[str, tuple[Html, list[tuple[Unit, UnitResult]]]]  # HTML that Word imports.

    def units(self) -> Iterator[Unit]:
        self._package = package = WordPackage(self.name, self._source.data())
        parts = package.text_parts()
        self._parts = {name: _TextPart(xml) for name, xml in parts.items()}
        self._other_parts = {}
        self._pages = {}
        self._code_styles = CodeStyles(parts.values())
        self._paragraph_count = 0
        self._bindings: list[Element] = []
        self._import_count = 0

        for part in self._parts.values():
            yield from self._units_of_part(part)
        for part in self._add_other_parts(package.names_of("numbering+xml")):
            for element in part.xml.root.descendants():
                yield from self._attribute_units(element, part, 1, places=())
        yield from self._bound_units()
        yield from self._imported_units()
        charts = package.names_of(*_CHART_TYPES)
        self._count_left("chart or diagram", "charts or diagrams", len(charts))

    def render(self, translated: Translated, note: Note) -> Iterator[bytes]:
        is_changed = False
        for unit, result in translated:
            note(unit.line, result.flags)
            if result.is_kept or not result.unchanged:
                unit.context.put(result)
                is_changed = True
        if not is_changed:
            yield self._package.data
            return
        others = {name: part for name, part in self._other_parts.items() if part.edits}
        parts = self._parts | others
        contents = {name: self._write_part(part).encode() for name, part in parts.items()}
        for name, (page, pairs) in self._pages.items():
            html = "".join(page.render(pairs, lambda line, flags: None)).removeprefix("\ufeff")
            contents[name] = html.encode("ascii", "xmlcharrefreplace")  # It may name no charset.
        yield self._package.packed_with(contents)

    def outline(self) -> Outline:
        package = WordPackage(self.name, self._source.data())
        return WordOutline(package, package.text_parts())

    def source_outline(self) -> Outline:
        joined: dict[Element, str] = {}
        for part in self._parts.values():
            for paragraph in part.paragraphs:
                if len(paragraph.elements) > 1:
                    text = "".join(map(text_within, paragraph.elements))
                    joined |= dict.fromkeys(paragraph.elements, xxh3_64_hexdigest(text.encode()))
        parts = {name: part.xml for name, part in self._parts.items()}
        return WordOutline(self._package, parts, joined)

    def places(self, unit: Unit) -> Iterable[int]:
        holder: _Holder = unit.context
        return holder.places

    def _unit(self, number: int, text: str | Sequence[Piece], holder: _Holder) -> Unit:
        return Unit(number, text, self._options.max_chars, holder)

    def _count_left(self, one: str, many: str, number: int = 1) -> None:
        self._count(f"{one} was left as it is", f"{many} were left as they are", number)

    def _units_of_part(self, part: _TextPart) -> Iterator[Unit]:
        elements = list(part.xml.root.descendants())
        paragraphs = [element for element in elements if is_word_element(element, "p")]
        numbers = dict(zip(paragraphs, itertools.count(self._paragraph_count + 1), strict=False))
        groups = {group[0]: group for group in grouped(paragraphs, part.xml.data)}
        instructions = InstructionReader()
        paragraph_end = 0
        for element in elements:
            if element in numbers:
                self._paragraph_count += 1
                paragraph_end = max(paragraph_end, element.end)
            number = max(self._paragraph_count, 1)
            instruction = instructions.read(element)
            if instruction:
                yield from self._instruction_units(instruction, part, number)
            elif element in groups:
                group = groups[element]
                yield from self._paragraph_units(group, part, [numbers[each] for each in group])
            elif element.name in _PROSE_ATTRIBUTES:
                places = [number] if element.start < paragraph_end else []
                yield from self._attribute_units(element, part, number, places)
            elif is_prose_metadata(element) and element.own_text():
                put = functools.partial(_put_content, part, element)
                holder = _Holder(put, [place_of_metadata(element)])
                yield self._unit(number, element.own_text(), holder)
            else:
                self._note(element)

    def _note(self, element: Element) -> None:
        """Notes an element whose text lies in another part."""
        binding = text_binding(element) if element.name == "sdt" else None
        if binding:
            self._bindings.append(binding)
        elif element.name == "altChunk":
            self._import_count += 1
        elif element.name == "OLEObject" and "Equation" not in element.attributes.get("ProgID", ""):
            self._count_left("embedded object", "embedded objects")

    def _paragraph_units(
        self, elements: list[Element], part: _TextPart, numbers: list[int]
    ) -> Iterator[Unit]:
        paragraph = WordParagraph(elements, self._code_styles)
        part.paragraphs.append(paragraph)
        for passage in paragraph.passages:
            if has_letters(passage.pieces):
                holder = _Holder(functools.partial(_put_passage, passage), numbers)
                yield self._unit(numbers[0], passage.pieces, holder)

    def _attribute_units(
        self, element: Element, part: _TextPart, number: int, places: Sequence[int]
    ) -> Iterator[Unit]:
        for name in _PROSE_ATTRIBUTES.get(element.name, ()):
            text = element.attributes.get(name.replace("w:", f"{element.namespace} "), "")
            if _HAS_WORD.search(text):
                written_name = name.replace("w:", element.prefix)
                put = functools.partial(_put_attribute, part, element, written_name)
                yield self._unit(number, text, _Holder(put, places))

    def _instruction_units(
        self, instruction: Instruction, part: _TextPart, number: int
    ) -> Iterator[Unit]:
        part.instructions.append(instruction)
        for start, end in instruction.prose():
            text = instruction.text[start:end]
            if not _HAS_WORD.search(text):
                continue
            if NESTED in text or "\\" in text:
                self._count_left("text within a field", "texts within fields")
            else:
                put = functools.partial(_put_argument, instruction, (start, end))
                yield self._unit(number, text, _Holder(put, [number]))

    def _add_other_parts(self, names: list[str]) -> list[_TextPart]:
        parts = {name: _TextPart(xml) for name, xml in self._package.readable_xml(names).items()}
        self._other_parts |= parts
        return list(parts.values())

    def _bound_units(self) -> Iterator[Unit]:
        if not self._bindings:
            return
        stores = self._add_other_parts(self._package.names_of("/xml"))
        values: dict[Element, _TextPart] = {}  # Several controls may show one.
        for binding in self._bindings:
            found = ((bound_element(binding, store.xml.root), store) for store in stores)
            texts = {each: store for each, store in found if each and _is_plain_text(each)}
            values |= texts
            if not texts:
                self._count_left("value of a content control", "values of content controls")
        for element, store in values.items():
            put = functools.partial(_put_content, store, element)
            yield self._unit(1, element.own_text(), _Holder(put))

    def _imported_units(self) -> Iterator[Unit]:
        """An import may also be RTF, a web archive or another Word document."""
        for name in self._package.names_of(*_HTML_TYPES) if self._import_count else ():
            content = self._package.content(name) or b""
            source = Source(name, functools.partial(io.BytesIO, content))
            page = Html(source, self._languages, self._options)
            pairs: list[tuple[Unit, UnitResult]] = []
            with suppress(LineError):  # It is not UTF-8.
                for unit in list(page.units()):
                    yield self._unit(
                        1, unit.text, _Holder(functools.partial(_put_pair, pairs, unit))
                    )
                self._pages[name] = page, pairs
        left = max(self._import_count - len(self._pages), 0)
        self._count_left("imported file", "imported files", left)

    def _write_part(self, part: _TextPart) -> str:
        target = self._languages.tag()
        edits = part.edits.copy()
        for instruction in part.instructions:
            edits += instruction.xml_edits(part.xml)
        if target:
            edits += _language_edits(part.xml, self._languages.source, target)
        right_to_left = bool(target) and is_right_to_left(target)
        changed = [paragraph for paragraph in part.paragraphs if paragraph.is_changed()]
        for paragraphs in _innermost_first(changed):
            splicer = Splicer(part.xml.data, edits)
            for paragraph in paragraphs:
                edits += paragraph.edits(splicer, right_to_left=right_to_left)
        return spliced(part.xml.data, edits)


def _is_plain_text(value: Element) -> bool:
    """Rich text is stored as a whole package, in escaped XML."""
    return not value.elements() and not value.own_text().startswith("<")


def _put_passage(passage: WordPassage, result: UnitResult) -> None:
    passage.translation = result.pieces


def _put_attribute(part: _TextPart, element: Element, name: str, result: UnitResult) -> None:
    part.edits.append(part.xml.set_attribute(element, name, result.text))


def _put_content(part: _TextPart, element: Element, result: UnitResult) -> None:
    part.edits.append(part.xml.set_content(element, escaped(result.text)))


def _put_argument(instruction: Instruction, prose: Range, result: UnitResult) -> None:
    instruction.put(prose, result.text)


def _put_pair(pairs: list[tuple[Unit, UnitResult]], unit: Unit, result: UnitResult) -> None:
    pairs.append((unit, result))


def _innermost_first(paragraphs: list[WordParagraph]) -> list[list[WordParagraph]]:
    """Groups them by depth, since a paragraph may hold a text box with paragraphs of its own."""
    by_depth = defaultdict(list)
    enclosing: list[Element] = []
    for paragraph in paragraphs:
        while enclosing and enclosing[-1].end <= paragraph.elements[0].start:
            enclosing.pop()
        by_depth[len(enclosing)].append(paragraph)
        enclosing.append(paragraph.elements[-1])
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


@functools.cache
def _with_region(language: str) -> str:
    """Word's languages all have a region."""
    import langcodes

    if not langcodes.tag_is_valid(language):
        return language
    likely = langcodes.get(language).maximize()
    return f"{likely.language}-{likely.territory}"
