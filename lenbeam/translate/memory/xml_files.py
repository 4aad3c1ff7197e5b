"""Reads the entries of a memory from TMX and from XLIFF.

Such a file may have hundreds of megabytes, and no byte of it is written again. So it is read as a
stream, and not by formats/xml_source.py. Nothing is fetched, and expat bounds the entities.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, XMLParser, iterparse
from xml.parsers import expat

from lenbeam._util.files import LineError
from lenbeam.errors import LenbeamError
from lenbeam.formats.document import Source
from lenbeam.formats.messages.xliff_source import PAIRED_ELEMENTS, inline_role
from lenbeam.formats.xml_source import MOST_DEPTH
from lenbeam.pieces import Inline, Piece, Role
from lenbeam.text.inline import grammar
from lenbeam.translate.memory.entries import Text, marked_span, stripped
from lenbeam.translate.memory.sides import Found, Sides

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_UNFINISHED_STATES = "new", "initial", "needs-"
_HEAD_BYTES = 200


class _Names(dict[str, str]):
    """Gives each tag's name without its namespace."""

    def __missing__(self, tag: str) -> str:
        name = self[tag] = tag.rpartition("}")[2]
        return name


def read_xml(source: Source, sides: Sides, *, takes_drafts: bool = False) -> Iterator[Found]:
    try:
        yield from _Reader(source, sides, takes_drafts).entries()
    except ParseError as error:
        cause = f"is not well-formed XML: {expat.ErrorString(error.code)}"
        raise LineError(source.name, error.position[0], cause) from None
    except (ValueError, LookupError) as error:  # Its declaration names such an encoding.
        raise LineError(source.name, 1, f"must be in UTF-8 or UTF-16 ({error})") from None
    except OSError as error:
        raise LenbeamError(f"cannot read {source.name}: {error.strerror}") from None


class _Reader:
    def __init__(self, source: Source, sides: Sides, takes_drafts: bool) -> None:
        self._takes_drafts = takes_drafts
        self._source = source
        self._sides = sides
        self._names = _Names()

    def entries(self) -> Iterator[Found]:
        names = self._names
        segments: list[
            tuple[Text, Text]
        ] = []  # Of XLIFF, until the element that has the languages.
        name = ""
        with self._source.open() as file:
            parser = XMLParser(encoding=self._true_encoding(file.read(_HEAD_BYTES)))
            file.seek(0)
            for _, element in iterparse(file, ["end"], parser):
                name = names[element.tag]
                if name == "tu":
                    yield from self._of_translation_unit(element)
                elif name in ("trans-unit", "segment"):
                    segments += self._of_segment(element)
                elif name == "xliff" or (name == "file" and "source-language" in element.attrib):
                    yield from self._with_languages(segments, element)
                    segments = []
                elif name != "unit":
                    continue
                element.clear()
        if name not in ("tmx", "xliff"):
            raise LineError(self._source.name, 1, f"has the root <{name}>, not <tmx> or <xliff>")

    def _true_encoding(self, head: bytes) -> str | None:
        """A file that has been converted to or from UTF-16 often keeps its old declaration."""
        is_converted = self._source.encoding == "UTF-16" or b"utf-16" in head.lower()
        return self._source.encoding if is_converted else None

    def _of_translation_unit(self, unit: Element) -> Iterator[Found]:
        names = self._names
        variants = [child for child in unit if names[child.tag] == "tuv"]
        codes = tuple([each.get(_XML_LANG) or each.get("lang", "") for each in variants])
        for source, target in self._sides.pairs(codes):
            text = self._text_of(self._child(variants[source], "seg"))
            translation = self._text_of(self._child(variants[target], "seg"))
            if translation:
                yield codes[target], text, translation

    def _of_segment(self, holder: Element) -> Iterator[tuple[Text, Text]]:
        """One that is still to be translated or reviewed is a draft."""
        target = self._child(holder, "target")
        if target is None:
            return
        state = target.get("state") or holder.get("state", "")
        if state.startswith(_UNFINISHED_STATES) and not self._takes_drafts:
            return
        pairs = [(self._child(holder, "source"), target)]
        segmented = self._child(holder, "seg-source") if len(target) else None
        if segmented is not None:
            sources = self._marked_segments(segmented)
            targets = self._marked_segments(target)
            pairs = [(sources[mid], targets[mid]) for mid in sources if mid in targets] or pairs
        for source, translation in pairs:
            texts = self._text_of(source), self._text_of(translation)
            if all(texts):
                yield texts

    def _marked_segments(self, element: Element) -> dict[str, Element]:
        return {each.get("mid", ""): each for each in element.iter() if each.get("mtype") == "seg"}

    def _with_languages(
        self, segments: list[tuple[Text, Text]], holder: Element
    ) -> Iterator[Found]:
        source_code = holder.get("source-language") or holder.get("srcLang", "")
        target_code = holder.get("target-language") or holder.get("trgLang", "")
        codes = source_code, target_code
        for source, target in self._sides.pairs(codes):
            for segment in segments:
                yield codes[target], segment[source], segment[target]

    def _child(self, element: Element, name: str) -> Element | None:
        for child in element:
            if self._names[child.tag] == name:
                return child
        return None

    def _text_of(self, element: Element | None) -> Text:
        if element is None:
            return ""
        if len(element) == 0:
            return (element.text or "").strip()
        return stripped(self._pieces(element, depth=0))

    def _pieces(self, element: Element, depth: int) -> Iterator[Piece]:
        if depth > MOST_DEPTH:
            raise LenbeamError(f"{self._source.name} has elements nested over {MOST_DEPTH} deep")
        yield element.text or ""
        for child in element:
            name = self._names[child.tag]
            if name == "hi" or (name in PAIRED_ELEMENTS and (child.text or len(child))):
                label = child.get("x") or child.get("id", "")
                yield marked_span(Role.OPEN, label, name)
                yield from self._pieces(child, depth + 1)
                yield marked_span(Role.CLOSE, label, name)
            else:
                yield _span_of(name, child)
            yield child.tail or ""


def _span_of(name: str, element: Element) -> Inline:
    """What such an element holds is the code that it stands for."""
    attributes = element.attrib
    code = element.text or ""
    role = inline_role(name, attributes, is_empty=not code)
    if role is Role.WORD and (name == "ut" or code.startswith("<")):
        role = Role.BREAK if grammar.LINE_BREAKS.pattern().fullmatch(code) else Role.MARK
    number = attributes.get("i", "")  # It pairs the tags of TMX, within one language.
    label = attributes.get("x") or attributes.get("id") or code or number
    return marked_span(role, "" if name == "ept" else label, number)
