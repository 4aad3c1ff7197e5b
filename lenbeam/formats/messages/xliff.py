"""XLIFF 1.2 and 2. Each source that lacks a target gets one, and nothing else changes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lenbeam.formats.document import FormatOptions, StringSource, Unit, UnitResult
from lenbeam.formats.markup.html import Html
from lenbeam.formats.messages import placeholders
from lenbeam.formats.messages.base import AppStrings, CatalogueMessage
from lenbeam.formats.messages.xliff_outline import XliffOutline
from lenbeam.formats.messages.xliff_source import XliffGap, XliffSegment, XliffSource
from lenbeam.formats.outline import Outline
from lenbeam.formats.splice import Edit, spliced
from lenbeam.formats.xml_source import Text, cdata, escaped
from lenbeam.pieces import Pieces, plain, spans_of
from lenbeam.results import Translation

# What a message's own syntax would misread: elements that hold no prose, and attributes that are.
_ELEMENT = re.compile(
    r"(?i)<(?:p|div|li|table|h[1-6]|pre|code|kbd|script|style|svg|math|option)[\s>]"
)
_PROSE_ATTRIBUTE = re.compile(r"<\w[^<>]{0,999}?\s(?:alt|title|placeholder|aria-label|translate)=")


class _Target(NamedTuple):
    """The translation of a gap. If that holds HTML, it has a message for each unit of the page."""

    gap: XliffGap
    messages: list[CatalogueMessage]
    page: Html | None = None
    units: Sequence[Unit] = ()


class Xliff(AppStrings):
    _xliff: XliffSource
    _edits: list[Edit]  # They name the language.
    _targets: list[tuple[XliffSegment, list[_Target]]]

    def _read(self) -> None:
        self._xliff = XliffSource(self._source)
        targets_are_sources = self._targets_are_sources()
        translated = [each for each in self._xliff.segments if self._xliff.translation(each)]
        self._edits = self._language_edits(has_targets=bool(translated) and not targets_are_sources)
        self._targets = []
        for segment in self._xliff.segments:
            gaps = self._xliff.gaps(segment)
            if targets_are_sources and segment.target and not gaps:
                gaps = [XliffGap(segment.target)]
            targets = [self._target(segment, gap) for gap in gaps if gap.source.children]
            if targets:
                self._targets.append((segment, targets))
                self._ask_for(targets, segment.max_chars)

    def _target(self, segment: XliffSegment, gap: XliffGap) -> _Target:
        source = gap.source
        is_text = all(isinstance(child, Text) for child in source.children)
        if is_text and not self.is_verbatim and _has_page_markup(source.own_text()):
            page = Html(
                StringSource(self.name, source.own_text()), self._languages, FormatOptions()
            )
            units = list(page.units())
            messages = [
                self._message(source.line, unit.input().pieces, placeholders.XLIFF)
                for unit in units
            ]
            return _Target(gap, messages, page, units)
        pieces = list(self._xliff.read_pieces(source, keeps_space=segment.keeps_space))
        return _Target(gap, [self._message(source.line, pieces, placeholders.XLIFF)])

    def _ask_for(self, targets: list[_Target], max_chars: int | None) -> None:
        """The messages of a segment share its budget by their lengths."""
        messages = [message for target in targets for message in target.messages]
        total = sum(len(plain(message.source)) for message in messages)
        for target in targets:
            for message in target.messages:
                if max_chars and total:
                    message.max_chars = max(max_chars * len(plain(message.source)) // total, 1)
                self._ask(message, target.gap.source.start)

    def outline(self) -> Outline:
        return XliffOutline(XliffSource(self._source), self._source.bom)

    def source_outline(self) -> Outline:
        return XliffOutline(self._xliff, is_source=True)

    def _targets_are_sources(self) -> bool:
        """In a file such as Symfony's messages.en.xlf, a source may be only a key."""
        codes = list(self._xliff.target_languages().values())
        languages = {re.split("[-_]", code.lower())[0] for code in codes}
        return languages == {self._languages.source} and not self._languages.is_target(codes[0])

    def _language_edits(self, *, has_targets: bool) -> list[Edit]:
        target = self._languages.tag()
        edits = []
        for element, code in self._xliff.target_languages().items():
            if self._languages.is_target(code):
                continue
            if code and has_targets:
                cause = f"has translations into {code}, and this run is into {target}"
                raise self._error(element.line, cause)
            edits.append(self._xliff.set_target_language(element, target))
        return edits

    def _write(self) -> str:
        edits = self._edits.copy()
        for segment, targets in self._targets:
            contents = {target.gap: self._content(target) for target in targets}
            edits += self._xliff.fill(segment, contents)
        return self._source.bom + spliced(self._xliff.xml.data, edits)

    def _content(self, target: _Target) -> str:
        source = target.gap.source
        if not any(message.is_changed for message in target.messages):
            return self._xliff.xml.content(source)
        has_cdata = any(isinstance(child, Text) and child.is_cdata for child in source.children)
        write = cdata if has_cdata else escaped
        if target.page:
            pairs = zip(target.units, map(_as_result, target.messages), strict=True)
            return write("".join(target.page.render(pairs, lambda line, flags: None)))
        pieces = target.messages[0].translation
        return "".join(write(piece) if isinstance(piece, str) else piece.data for piece in pieces)

    def _spell(self, asked: CatalogueMessage, pieces: Pieces) -> str:
        """A span of a page has a range as its data."""
        is_of_page = any(not isinstance(span.data, str) for span in spans_of(pieces))
        return plain(pieces) if is_of_page else super()._spell(asked, pieces)


def _has_page_markup(text: str) -> bool:
    has_closing_tag = "</" in text
    return bool(_PROSE_ATTRIBUTE.search(text) or (has_closing_tag and _ELEMENT.search(text)))


def _as_result(message: CatalogueMessage) -> UnitResult:
    text = plain(message.translation)
    unchanged = not message.is_changed
    return UnitResult(text, message.translation, frozenset(), (), unchanged, Translation(text, 0))
