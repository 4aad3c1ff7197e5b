"""SubRip, and WebVTT, which grew out of it."""

import html
import itertools
from collections.abc import Iterator

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.base import STAMP, UNSEEN, Row, Subtitles
from lenbeam.formats.subtitles.cues import Cue
from lenbeam.text.inline.spans import TAG, partners

ARROW = "-->"
_DIGITS, _POINT = r"[0-9]{1,9}+", r"[,.:\uff0c\uff0e\u3002\uff1a]"  # SubRip is often typed by hand.
_KEPT_BLOCK = pattern(r"(NOTE|STYLE|REGION)($|\s)")
# Loose, so that a damaged one is refused and is not taken for text.
_TIMING = pattern(r"\d+:.*-->|\d+:\d+:[\d,.]+\s*-+\s*>")
_TIME = pattern(r"\d+:\d+:\d+[,.]\d")
_DAMAGED_NUMBER = pattern(r"\d++[^\d\s]{1,2}")
_ENTITY = pattern(r"&#?\w{1,31}+;")
_WRITTEN_BREAK = pattern(r"\\N|(?i:<br\s?/?>)")  # Which converters leave behind.
_LINE_END = pattern(r"\r*+\n|\r")
_CLASSES = pattern(r"(?<=^<[a-z]+)\.[^\s>]*+")
_WORD_TIME = pattern(r"<[\d:.]+>|<c>")
_AS_MARKUP = pattern(
    r"(?<=<)(?=\s*+[\p{L}/!_]|[\d:.]+>)|(?<=\\)(?=[Nnh])|(?<=\{)(?=\\|\w:)|(?<=--)(?=>)"
)


class _Tagged(Subtitles):
    _MARKUP = pattern(
        rf"{_WRITTEN_BREAK.pattern}|[\r\n]\s*+"
        rf"|(?P<tag><rt>[^<]*+</rt>|\{{(?:\\|\w:)[^{{}}\r\n]*+\}}|{TAG})"
    )
    _STAMP: regex.Pattern[str]
    _FULL_TIMING: regex.Pattern[str]
    _EXAMPLE: str

    def _timed(self, timing: Row, rows: list[Row]) -> Cue:
        if not (found := self._FULL_TIMING.match(self._text, timing.start, timing.end)):
            cause = (
                f"should be a timing such as {self._EXAMPLE} {ARROW} ..., not {timing.text[:60]!r}"
            )
            raise self._error(timing.number, cause)
        stamps = list(self._STAMP.finditer(self._text, *found.span()))
        return self._cue(timing, stamps, (rows[0].start, rows[-1].end) if rows else (0, 0))

    def _pairs(self, tags: list[str]) -> dict[int, int]:
        return partners([_CLASSES.sub("", tag) for tag in tags])

    def _beats(self, body: str, tags: list[regex.Match[str]]) -> set[int]:
        """Automatic captions time each word, and put it into a <c> with no class."""
        return {tag.start() for tag in tags if _WORD_TIME.fullmatch(tag[0])} | {
            closer.start()
            for opener, closer in itertools.pairwise(tags)
            if (opener[0], closer[0]) == ("<c>", "</c>")
        }

    def _unescaped(self, text: str) -> str:
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)

    def _body(self, cue: Cue, lines: list[str]) -> str:
        """An empty line would end the cue."""
        end = _WRITTEN_BREAK.search(self._text, *cue.body) or _LINE_END.search(
            self._text, cue.stamps[1].end()
        )
        assert end  # The text follows the timing's line.
        return end[0].join(line for line in lines if line.strip(" \t"))


class SubRip(_Tagged):
    _STAMP = pattern(
        rf"(?P<hours>{_DIGITS}){_POINT}(?P<minutes>{_DIGITS}){_POINT}(?P<seconds>{_DIGITS})"
        rf"(?:(?P<point>{_POINT})(?P<fraction>{_DIGITS})?)?"
    )
    _FULL_TIMING = pattern(rf"\s*+{_STAMP.pattern}\s*+-[ -]\s*+>\s*+{_STAMP.pattern}(?![\d:])")
    _EXAMPLE = "00:00:01,500"

    def _read(self, rows: list[Row]) -> Iterator[Cue]:
        """Real files have stray blank lines, and lack some. So a cue begins where a timing is."""
        lines = ["", *(row.text.strip() for row in rows), ""]
        filled = [number for number, line in enumerate(lines) if line]
        blocks: list[tuple[Row, list[Row]]] = []
        is_numbered = False
        for number, following in zip(filled, [*filled[1:], 0], strict=False):
            line, opens = lines[number], not lines[number - 1]
            is_timing = _TIMING.match(line) or (opens and _TIME.match(line))
            if opens and _DAMAGED_NUMBER.fullmatch(line) and ARROW in lines[number + 1]:
                raise self._error(number, f"should be a cue's number, not {line[:60]!r}")
            if is_numbered or is_timing or (not blocks and not line.isdigit()):
                blocks.append((rows[number - 1], []))
                is_numbered = False
            elif line.isdigit() and (
                ARROW in lines[following]
                or (opens and (lines[number + 1] or not following))
                or not blocks
            ):
                is_numbered = True
            else:
                blocks[-1][1].append(rows[number - 1])
        yield from itertools.starmap(self._timed, blocks)
        if is_numbered:
            raise self._error(filled[-1], "begins a cue that has no timing")

    def _escaped(self, text: str, cue: Cue) -> str:
        """Few players read entities, so they are written only where the file has them."""
        if _ENTITY.search(self._text, *cue.body):
            text = html.escape(text, False)
        return _AS_MARKUP.sub(UNSEEN, text)


class WebVtt(_Tagged):
    _STAMP = pattern(STAMP)
    _FULL_TIMING = pattern(rf"\s*+(?=[\d:]+[.,]\d){STAMP}\s*+-->\s*+(?=[\d:]+[.,]\d){STAMP}(?!\S)")
    _EXAMPLE = "00:01.500"

    def _read(self, rows: list[Row]) -> Iterator[Cue]:
        blocks = _blocks(rows)
        if not blocks or not regex.match(r"WEBVTT($|\s)", blocks[0][0].text):
            raise self._error(blocks[0][0].number if blocks else 1, "should begin with WEBVTT")
        for block in blocks[1:]:
            timing = next((index for index, row in enumerate(block) if ARROW in row.text), None)
            if _KEPT_BLOCK.match(block[0].text) and not timing:
                continue
            if timing is None:
                timing = int(len(block) > 1 and not regex.match(r"\d+:\d", block[0].text))
            yield self._timed(block[timing], block[timing + 1 :])

    def _escaped(self, text: str, cue: Cue) -> str:
        return _AS_MARKUP.sub(UNSEEN, html.escape(text, False))


def _blocks(rows: list[Row]) -> list[list[Row]]:
    blocks: list[list[Row]] = []
    gap: list[str] = []
    for row, following in zip(rows, [*(row.text for row in rows[1:]), ""], strict=True):
        if not (line := row.text).strip():
            gap.append(line)
            continue
        last = blocks[-1] if blocks else []
        if ARROW in line:  # As in a browser, only a cue's identifier may come before it.
            joins = not gap and len(last) == 1 and ARROW not in last[0].text and len(blocks) > 1
        else:
            # A line of spaces ends no cue, nor does an empty one before its text.
            stray = last and ("" not in gap or ARROW in last[-1].text) and ARROW not in following
            joins = bool(last and not gap) or bool(
                stray and not _KEPT_BLOCK.match(line) and not regex.match(r"\d+:\d\d[:.]", line)
            )
        if joins:
            last.append(row)
        else:
            blocks.append([row])
        gap = []
    return blocks
