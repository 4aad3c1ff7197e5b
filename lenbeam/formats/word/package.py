"""Word's .docx: a zip of XML parts. A part or a paragraph that does not change keeps its bytes."""

import bisect
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial

from lenbeam._util.patterns import pattern
from lenbeam.errors import LenbeamError
from lenbeam.formats.document import Document, Note, Result, Translated, Unit, is_right_to_left
from lenbeam.formats.splice import Edit
from lenbeam.formats.word.paragraph import WORD, Paragraph, value
from lenbeam.formats.xml_source import Element, Text, XmlSource, escaped

MOST_BYTES, MOST_XML_BYTES, MOST_PARTS = 512 << 20, 64 << 20, 10_000  # When it is unpacked.
_TYPES = "[Content_Types].xml"
_MAIN = pattern(r"(?:wordprocessingml|ms-word)\..*\.main\+xml$")
_WITH_TEXT = pattern(
    rf"{_MAIN.pattern}|(?:wordprocessingml\.(?:header|footer|footnotes|endnotes|comments|styles)"
    r"|core-properties)\+xml$"
)
_DRAWN = "drawingml.chart+xml", "drawingml.diagramData+xml"
_PROPERTIES = "http://purl.org/dc/elements/1.1/"  # A cover page shows these.
_PROSE_PROPERTIES = "title", "subject", "description"
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"


class _Part:
    """Its edits may nest, since a paragraph may hold a text box with paragraphs of its own."""

    def __init__(self, xml: XmlSource) -> None:
        self.xml = xml
        self._edits: list[tuple[int, int, Callable[[], str]]] = []

    def add(self, start: int, end: int, new: Callable[[], str]) -> None:
        bisect.insort(self._edits, (start, end, new), key=lambda edit: edit[0])

    def add_edit(self, edit: Edit) -> None:
        self.add(edit.start, edit.end, lambda: edit.new)

    def copy(self, start: int, end: int) -> str:
        """That range, with the edits that begin in it."""
        parts: list[str] = []
        while True:
            index = bisect.bisect_left(self._edits, start, key=lambda edit: edit[0])
            if index == len(self._edits) or self._edits[index][0] >= end:
                return "".join([*parts, self.xml.raw(start, end)])
            first, last, new = self._edits[index]
            parts += [self.xml.raw(start, first), new()]
            start = last


class Word(Document):
    def units(self) -> Iterator[Unit]:
        self._data = self._source.data()
        self._entries = self._unpacked()
        self._parts = self._parsed()
        source, target = self._languages.source, self._languages.tag()
        self._to_right_to_left = bool(target) and is_right_to_left(target)
        self._from_right_to_left = is_right_to_left(source) and not self._to_right_to_left
        number = 0
        for part in self._parts.values():
            for element in part.xml.root.descendants():
                number += element.name == "p" and element.namespace in WORD
                yield from self._units(max(number, 1), part, element)

    def render(self, translated: Translated, note: Note) -> Iterator[bytes]:
        is_changed = False
        for unit, result in translated:
            note(unit.line, result.flags)
            if not result.unchanged:
                unit.context(result)
                is_changed = True
        if not is_changed:
            yield self._data
            return
        with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
            for entry, data in self._entries:
                if part := self._parts.get(entry.filename):
                    self._set_language(part)
                    data = part.copy(0, len(part.xml.data)).encode()
                new = zipfile.ZipInfo(entry.filename, entry.date_time)
                new.external_attr = entry.external_attr
                archive.writestr(new, data, entry.compress_type)
        yield output.getvalue()

    def _units(self, number: int, part: _Part, element: Element) -> Iterator[Unit]:
        """The context of each is what takes its result."""
        xml, budget = part.xml, self._options.max_chars
        if element.name == "p" and element.namespace in WORD:
            paragraph = Paragraph(element, part.copy, right_to_left=self._to_right_to_left)

            def replace(passage: int, result: Result) -> None:
                if not paragraph.translations:
                    part.add(paragraph.start, element.inner_end, paragraph.content)
                paragraph.translations[passage] = result.pieces

            for passage, pieces in paragraph.passages():
                yield Unit(number, pieces, budget, partial(replace, passage))
        elif element.name == "docPr" and (text := element.attributes.get("descr")):

            def describe(result: Result) -> None:
                part.add_edit(xml.set_attribute(element, "descr", result.text))

            yield Unit(number, text, budget, describe)
        elif element.namespace == _PROPERTIES and element.name in _PROSE_PROPERTIES:

            def fill(result: Result) -> None:
                part.add_edit(xml.set_content(element, escaped(result.text)))

            if text := "".join(each.text for each in element.children if isinstance(each, Text)):
                yield Unit(number, text, budget, fill)

    def _set_language(self, part: _Part) -> None:
        """Or the spelling checker would underline every word, and English run from the right."""
        source, target = self._languages.source, self._languages.tag()
        for element in part.xml.root.descendants() if target else ():
            if self._from_right_to_left and element.name in ("bidi", "bidiVisual", "rtl"):
                part.add_edit(Edit(element.start, element.end, ""))
            is_language = element.name == "lang" and element.namespace in WORD
            if is_language and value(element).partition("-")[0] == source.partition("-")[0]:
                part.add_edit(
                    part.xml.set_attribute(element, f"{element.prefix}val", _locale(target))
                )

    def _unpacked(self) -> list[tuple[zipfile.ZipInfo, bytes]]:
        if self._data.startswith(_OLD_OR_LOCKED):
            raise self._refusal("it has a password, or is a .doc; save it as a plain .docx")
        try:
            with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
                entries = archive.infolist()
                if len(entries) > MOST_PARTS or sum(e.file_size for e in entries) > MOST_BYTES:
                    limit = f"{MOST_BYTES >> 20} MiB or {MOST_PARTS:,} parts"
                    raise LenbeamError(f"{self.name} unpacks to more than the limit of {limit}")
                if len({entry.filename for entry in entries}) < len(entries):
                    raise self._refusal("two of its parts have one name")
                return [(entry, self._read(archive, entry)) for entry in entries]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise self._refusal(f"its zip cannot be read ({error or 'it is cut off'})") from None

    def _read(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        """zipfile unpacks no more than it is asked for, if the method is one of Word's two."""
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self._refusal(f"{entry.filename} is compressed by a method that Word lacks")
        with archive.open(entry) as file:
            return file.read(entry.file_size + 1)

    def _parsed(self) -> dict[str, _Part]:
        """The parts that may hold text, with the body first."""
        files = {entry.filename: data for entry, data in self._entries}
        if _TYPES not in files:
            raise self._refusal(f"it has no {_TYPES}")
        self._check_size(len(files[_TYPES]))
        listed = {
            each.attributes.get("PartName", each.attributes.get("Extension", "")).lower(): kind
            for each in XmlSource(f"{self.name}, {_TYPES}", files[_TYPES]).root.elements()
            if (kind := each.attributes.get("ContentType"))
        }
        kinds = {
            name: listed.get(f"/{name.lower()}") or listed.get(name.rpartition(".")[2].lower(), "")
            for name in files
            if name != _TYPES
        }
        names = [name for name, kind in kinds.items() if _WITH_TEXT.search(kind)]
        names.sort(key=lambda name: not _MAIN.search(kinds[name]))
        if not names or not _MAIN.search(kinds[names[0]]):
            raise self._refusal("it has no main part")
        drawn = sum(kind.endswith(_DRAWN) for kind in kinds.values())
        self._count(
            "chart or diagram was left as it is", "charts or diagrams were left as they are", drawn
        )
        self._check_size(sum(len(files[name]) for name in names))
        return {name: _Part(XmlSource(f"{self.name}, {name}", files[name])) for name in names}

    def _check_size(self, size: int) -> None:
        if size > MOST_XML_BYTES:
            raise LenbeamError(
                f"{self.name} has more XML than the limit of {MOST_XML_BYTES >> 20} MiB"
            )

    def _refusal(self, cause: str) -> LenbeamError:
        return LenbeamError(f"{self.name} cannot be read as a Word document: {cause}")


@cache
def _locale(language: str) -> str:
    """Word's languages all have a region."""
    from langcodes import Language, tag_is_valid

    likely = Language.get(language).maximize() if tag_is_valid(language) else None
    return f"{likely.language}-{likely.territory}" if likely else language
