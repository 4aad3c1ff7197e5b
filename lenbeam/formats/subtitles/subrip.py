"""SubRip, and the tags and timings that it shares with WebVTT, which grew out of it."""

import html
import itertools
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.base import WORD_JOINER, FileLine, Subtitles
from lenbeam.formats.subtitles.cues import Cue
from lenbeam.formats.subtitles.timestamps import Timestamp
from lenbeam.pieces import partners
from lenbeam.text.inline.grammar import TAGS
from lenbeam.text.inline.scanning import tag_span

ARROW = "-->"

_ENTITY = pattern(r"&#?\w{1,31}+;")
_LINE_END = pattern(r"\r*+\n|\r")
_WRITTEN_BREAK = pattern(r"\\N|(?i:<br\s?/?>)")  # Converters leave these behind.
_RUBY_TEXT = r"<rt>[^<]*+</rt>"
_BRACED_TAG = r"\{(?:\\|\w:)[^{}\r\n]*+\}"  # As SubStation and MicroDVD have them.
_TAG_CLASSES = pattern(r"(?<=^<[a-z]+)\.[^\s>]*+")
_WORD_TIMING = pattern(r"<[\d:.]+>|<c>")
# The place just after the first sign of what would read as markup.
_WITHIN_MARKUP = pattern(
    r"(?<=<)(?=\s*+[\p{L}/!_]|[\d:.]+>)"  # A tag.
    r"|(?<=\\)(?=[Nnh])"  # A line break or a hard space.
    r"|(?<=\{)(?=\\|\w:)"  # A tag in braces.
    r"|(?<=--)(?=>)"  # The arrow of a timing.
)

# SubRip is often typed by hand, so its timestamps may have any digits and any point.
_DIGITS = r"[0-9]{1,9}+"
_POINT = r"[,.:\uff0c\uff0e\u3002\uff1a]"
_LOOSE_TIMESTAMP = (
    rf"(?P<hours>{_DIGITS}){_POINT}(?P<minutes>{_DIGITS}){_POINT}(?P<seconds>{_DIGITS})"
    rf"(?:(?P<point>{_POINT})(?P<fraction>{_DIGITS})?)?"
)
# These also match what is damaged, so that it is refused and is not taken for text.
_LIKE_TIMING = pattern(r"\d+:.*-->|\d+:\d+:[\d,.]+\s*-+\s*>")
_LIKE_TIMESTAMP = pattern(r"\d+:\d+:\d+[,.]\d")
_DAMAGED_NUMBER = pattern(r"\d++[^\d\s]{1,2}")


def without_markup(text: str) -> str:
    """Returns text that looks the same, and of which no player takes a part for markup."""
    return _WITHIN_MARKUP.sub(WORD_JOINER, text)


class TaggedSubtitles(Subtitles):
    """Each cue has a line with its timing, and then lines of text with tags like those of HTML."""

    _MARKUP = pattern(
        rf"{_WRITTEN_BREAK.pattern}|[\r\n]\s*+|(?P<tag>{_RUBY_TEXT}|{_BRACED_TAG}|{TAGS.source()})"
    )
    _TIMESTAMP: ClassVar[regex.Pattern[str]]
    _TIMING: ClassVar[regex.Pattern[str]]
    _EXAMPLE_TIMESTAMP: ClassVar[str]

    def _read_cue(self, timing_line: FileLine, text_lines: list[FileLine]) -> Cue:
        timing = self._TIMING.match(self._text, timing_line.start, timing_line.end)
        if not timing:
            example = f"{self._EXAMPLE_TIMESTAMP} {ARROW} ..."
            cause = f"should be a timing such as {example}, not {timing_line.text[:60]!r}"
            raise self._error(timing_line.number, cause)
        start, end, *_ = self._TIMESTAMP.finditer(self._text, timing.start(), timing.end())
        body_range = (text_lines[0].start, text_lines[-1].end) if text_lines else (0, 0)
        return self._make_cue(timing_line.number, Timestamp(start), Timestamp(end), body_range)

    def _name_line(self, cue: Cue, previous_end: int) -> FileLine | None:
        line = self._lines[cue.line_number - 2] if cue.line_number > 1 else None
        if line is None or not line.text.strip() or line.start < previous_end:
            return None
        return line

    def _pair_tags(self, tags: list[str]) -> dict[int, int]:
        return partners(tag_span(_TAG_CLASSES.sub("", tag)) for tag in tags)

    def _find_beats(self, body: str, tags: list[regex.Match[str]]) -> set[int]:
        """Automatic captions time each word, and put it into a <c> with no class."""
        beats = {tag.start() for tag in tags if _WORD_TIMING.fullmatch(tag[0])}
        for opener, closer in itertools.pairwise(tags):
            if opener[0] == "<c>" and closer[0] == "</c>":
                beats.add(closer.start())
        return beats

    def _unescape(self, text: str) -> str:
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)

    def _escape(self, text: str, cue: Cue) -> str:
        if self._writes_entities(cue):
            text = html.escape(text, quote=False)
        return without_markup(text)

    def _writes_entities(self, cue: Cue) -> bool:
        return True

    def _join_lines(self, cue: Cue, lines: list[str]) -> str:
        line_break = _WRITTEN_BREAK.search(self._text, *cue.body)
        if not line_break:
            line_break = _LINE_END.search(self._text, cue.end.offset)
        assert line_break  # The text follows the timing's line.
        filled_lines = [line for line in lines if line.strip(" \t")]  # An empty one ends the cue.
        return line_break[0].join(filled_lines)


class _Surroundings(NamedTuple):
    """A line that is not blank, and what is around it. No text has spaces at its ends."""

    line: FileLine
    text: str
    follows_blank: bool
    next_line: str
    next_text: str  # Of the next line that is not blank. It is empty if there is none.

    def is_timing(self) -> bool:
        if _LIKE_TIMING.match(self.text):
            return True
        return self.follows_blank and bool(_LIKE_TIMESTAMP.match(self.text))

    def is_cue_number(self) -> bool:
        """A cue's text may be a number too."""
        if not self.text.isdigit():
            return False
        if ARROW in self.next_text:
            return True
        is_last = not self.next_text
        return self.follows_blank and (is_last or bool(self.next_line))

    def is_damaged_cue_number(self) -> bool:
        is_before_timing = self.follows_blank and ARROW in self.next_line
        return is_before_timing and bool(_DAMAGED_NUMBER.fullmatch(self.text))


class SubRip(TaggedSubtitles):
    _TIMESTAMP = pattern(_LOOSE_TIMESTAMP)
    _TIMING = pattern(rf"\s*+{_LOOSE_TIMESTAMP}\s*+-[ -]\s*+>\s*+{_LOOSE_TIMESTAMP}(?![\d:])")
    _EXAMPLE_TIMESTAMP = "00:00:01,500"

    def _read_cues(self, lines: list[FileLine]) -> Iterator[Cue]:
        """Real files have stray blank lines, and lack some. So a cue begins where a timing is."""
        blocks: list[list[FileLine]] = []  # Each has what should be a timing, and then the text.
        number_line = None  # Of a cue whose timing has not come yet.
        for here in _filled_lines(lines):
            if here.is_damaged_cue_number():
                cause = f"should be a cue's number, not {here.text[:60]!r}"
                raise self._error(here.line.number, cause)
            if number_line or here.is_timing():
                blocks.append([here.line])
                number_line = None
            elif here.is_cue_number() or (not blocks and here.text.isdigit()):
                number_line = here.line
            elif blocks:
                blocks[-1].append(here.line)
            else:
                blocks.append([here.line])
        for timing_line, *text_lines in blocks:
            yield self._read_cue(timing_line, text_lines)
        if number_line:
            raise self._error(number_line.number, "begins a cue that has no timing")

    def _writes_entities(self, cue: Cue) -> bool:
        """Few players read entities, so they are written only where the file has them."""
        return bool(_ENTITY.search(self._text, *cue.body))


def _filled_lines(lines: list[FileLine]) -> Iterator[_Surroundings]:
    texts = {line.number: line.text.strip() for line in lines}
    filled = [line for line in lines if texts[line.number]]
    for line, following in itertools.zip_longest(filled, filled[1:]):
        yield _Surroundings(
            line,
            text=texts[line.number],
            follows_blank=not texts.get(line.number - 1),
            next_line=texts.get(line.number + 1, ""),
            next_text=texts[following.number] if following else "",
        )
