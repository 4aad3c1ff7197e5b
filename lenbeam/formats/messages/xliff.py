"""XLIFF 1.2 and 2. Each source that lacks a target gets one, and nothing else changes."""

import re

from lenbeam.formats.messages import placeholders
from lenbeam.formats.messages.base import AppStrings, CatalogueMessage
from lenbeam.formats.messages.xliff_outline import XliffOutline
from lenbeam.formats.messages.xliff_source import XliffSegment, XliffSource
from lenbeam.formats.outline import Outline
from lenbeam.formats.splice import Edit, spliced
from lenbeam.formats.xml_source import escaped


class Xliff(AppStrings):
    _xliff: XliffSource
    _edits: list[Edit]  # They name the language.
    _targets: list[tuple[XliffSegment, CatalogueMessage]]

    def _read(self) -> None:
        self._xliff = XliffSource(self._source)
        segments = self._segments_to_fill()
        self._edits = self._language_edits(has_targets=len(segments) < len(self._xliff.segments))
        self._targets = []

        for segment in segments:
            if not segment.source.children:
                continue
            pieces = list(self._xliff.read_pieces(segment.source, keeps_space=segment.keeps_space))
            message = self._message(segment.source.line, pieces, placeholders.USUAL)
            self._ask(message, segment.source.start)
            self._targets.append((segment, message))

    def outline(self) -> Outline:
        return XliffOutline(XliffSource(self._source), self._source.bom)

    def source_outline(self) -> Outline:
        return XliffOutline(self._xliff, is_source=True)

    def _segments_to_fill(self) -> list[XliffSegment]:
        targets_are_sources = self._targets_are_sources()
        segments = []
        for segment in self._xliff.segments:
            if segment.target is None or self._xliff.translation(segment) is None:
                segments.append(segment)
            elif targets_are_sources:
                segments.append(segment._replace(source=segment.target))
        return segments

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
        state = "translated" if self._xliff.is_version_2 else "needs-review-translation"
        edits = self._edits.copy()
        for segment, message in self._targets:
            edits += self._xliff.set_target(segment, self._content(segment, message), state)
        return self._source.bom + spliced(self._xliff.xml.data, edits)

    def _content(self, segment: XliffSegment, message: CatalogueMessage) -> str:
        if not message.is_changed:
            return self._xliff.xml.content(segment.source)
        pieces = message.translation
        return "".join(escaped(piece) if isinstance(piece, str) else piece.data for piece in pieces)
