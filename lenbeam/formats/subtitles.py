"""SubRip and WebVTT. Only the cues' text changes: every other line is written as it was read."""

import html
import itertools
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator

import regex
import srt

from lenbeam.formats.cues import Cue, passages, share_out, visible
from lenbeam.formats.document import Document, Note, Translated, Unit
from lenbeam.options import MAX_CHARS
from lenbeam.results import Flag
from lenbeam.text.patterns import pattern
from lenbeam.text.spans import TAG

ARROW = "-->"
_KEPT_BLOCK = pattern(r"(NOTE|STYLE|REGION)($|\s)")
# Loose, so that a damaged one is refused and is not taken for text.
_TIMING = pattern(r"\d+:.*-->|\d+:\d+:[\d,.]+\s*-+\s*>")
_TIME = pattern(r"\d+:\d+:\d+[,.]\d")
_DAMAGED_NUMBER = pattern(r"\d++[^\d\s]{1,2}")
LONGEST_CUE = 2000  # In characters. No screen holds more, and wrapping it would be slow.
Block = tuple[list[str], Cue | None]  # The lines that are kept, and then any cue's text.


class Subtitles(Document):
    def units(self) -> Iterator[Unit]:
        # In WebVTT's standard, and for players of SubRip, a CR alone ends a line too.
        self._lines = (
            part for line in self._source.lines() for part in line.rstrip("\r").split("\r")
        )
        self._blocks = list(self._read())
        options, cues = self._options, [cue for _, cue in self._blocks if cue]
        for cue in cues:
            if sum(map(len, cue.lines)) > LONGEST_CUE:
                raise self._error(cue.line, f"begins a cue of over {LONGEST_CUE:,} characters")
            by_speed = options.max_cps and math.floor(
                round(min(options.max_cps * max(cue.end - cue.start, 0), MAX_CHARS), 6)
            )
            cue.limit = min(
                (int(n) for n in (by_speed, options.max_chars) if n is not None), default=None
            )
        for passage in passages(cues, self._languages.source):
            (first, _), text = passage[0], " ".join(piece.text for _, piece in passage)
            room = sum(piece.room + 1 for _, piece in passage) - 1 + len(text) - visible(text)
            yield Unit(
                first.line,
                self._unescaped(text),
                None if first.limit is None else min(max(int(room + 1e-6), 0), MAX_CHARS),
                passage,
            )

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        flags: dict[int, frozenset[Flag]] = defaultdict(frozenset)
        for unit, translation in translated:
            share_out(
                self._escaped(translation.text, str(unit.text)),
                [piece for _, piece in unit.context],
            )
            for cue, _ in unit.context:
                # Whether a limit is met is a matter of the whole cue.
                flags[cue.line] |= (
                    translation.flags - {Flag.BUDGET_MISSED}
                    if cue.limit is not None
                    else translation.flags
                )
        for kept, cue in self._blocks:
            yield from (f"{line}\n" for line in kept)
            if cue:
                lines = [regex.sub(r"-+(?=->)", "", line) for line in cue.wrapped()]
                over = cue.limit is not None and visible(" ".join(lines)) > cue.limit
                note(cue.line, flags[cue.line] | ({Flag.BUDGET_MISSED} if over else set()))
                yield from (f"{line}\n" for line in lines)
            yield "\n"

    @abstractmethod
    def _read(self) -> Iterator[Block]: ...

    def _unescaped(self, text: str) -> str:
        return text

    def _escaped(self, text: str, source: str) -> str:
        return text

    def _bad_timing(self, number: int, line: str, example: str) -> Exception:
        return self._error(
            number, f"should be a timing such as {example} {ARROW} ..., not {line[:60]!r}"
        )


class SubRip(Subtitles):
    def _read(self) -> Iterator[Block]:
        """Real files have stray blank lines, and lack some. So a cue begins where a timing is."""
        lines = ["", *map(str.strip, self._lines), ""]
        filled = [number for number, line in enumerate(lines) if line]
        block: Block | None = None
        index: list[str] = []
        for number, following in zip(filled, [*filled[1:], 0], strict=False):
            line, opens = lines[number], not lines[number - 1]
            is_timing = _TIMING.match(line) or (opens and _TIME.match(line))
            if opens and _DAMAGED_NUMBER.fullmatch(line) and ARROW in lines[number + 1]:
                raise self._error(number, f"should be a cue's number, not {line[:60]!r}")
            if index or is_timing or (not block and not line.isdigit()):
                if block:
                    yield block
                block, index = ([*index, line], self._cue(number, line)), []
            elif line.isdigit() and (
                ARROW in lines[following]
                or (opens and (lines[number + 1] or not following))
                or not block
            ):
                index = [line]
            elif block and block[1]:
                block[1].lines.append(line)
        if index:
            raise self._error(filled[-1], "begins a cue that has no timing")
        if block:
            yield block

    def _cue(self, number: int, line: str) -> Cue:
        try:
            (found,) = srt.parse(f"1\n{line}\n")
        except (srt.SRTParseError, ValueError, OverflowError):
            raise self._bad_timing(number, line, "00:00:01,500") from None
        return Cue(number, found.start.total_seconds(), found.end.total_seconds(), [])


class WebVtt(Subtitles):
    def _read(self) -> Iterator[Block]:
        blocks = self._blocks_of_lines()
        if not blocks or not regex.match(r"WEBVTT($|\s)", blocks[0][1][0]):
            raise self._error(blocks[0][0] if blocks else 1, "should begin with WEBVTT")
        yield blocks[0][1], None
        for number, block in blocks[1:]:
            timing = next((index for index, line in enumerate(block) if ARROW in line), None)
            if _KEPT_BLOCK.match(block[0]) and not timing:
                yield block, None
                continue
            if timing is None:
                timing = int(len(block) > 1 and not regex.match(r"\d+:\d", block[0]))
            yield (
                block[: timing + 1],
                self._cue(number + timing, block[timing], block[timing + 1 :]),
            )

    def _blocks_of_lines(self) -> list[tuple[int, list[str]]]:
        """Each with the number of its first line."""
        blocks: list[tuple[int, list[str]]] = []
        gap: list[str] = []
        for number, (line, following) in enumerate(itertools.pairwise([*self._lines, ""]), 1):
            if not line.strip():
                gap.append(line)
                continue
            last = blocks[-1][1] if blocks else []
            if ARROW in line:  # As in a browser, only a cue's identifier may come before it.
                joins = not gap and len(last) == 1 and ARROW not in last[0] and len(blocks) > 1
            else:
                # A line of spaces ends no cue, nor does an empty one before its text.
                stray = last and ("" not in gap or ARROW in last[-1]) and ARROW not in following
                joins = bool(last and not gap) or bool(
                    stray and not _KEPT_BLOCK.match(line) and not regex.match(r"\d+:\d\d[:.]", line)
                )
            if joins:
                last.append(line)
            else:
                blocks.append((number, [line]))
            gap = []
        return blocks

    def _cue(self, number: int, line: str, lines: list[str]) -> Cue:
        import webvtt

        try:
            (found,) = webvtt.from_string(f"WEBVTT\n\n{line}\ntext\n").captions
        except (webvtt.errors.MalformedCaptionError, ValueError):
            raise self._bad_timing(number, line, "00:01.500") from None
        start, end = (
            srt.srt_timestamp_to_timedelta(t).total_seconds() for t in (found.start, found.end)
        )
        return Cue(number, start, end, lines)

    def _unescaped(self, text: str) -> str:
        """All but those that would read as markup."""
        return regex.sub(
            r"&(?!lt;|gt;|amp;[\w#])#?\w+;",
            lambda m: plain if (plain := html.unescape(m[0])) not in "<>\n\r" else m[0],
            text,
        )

    def _escaped(self, text: str, source: str) -> str:
        def escape(match: regex.Match[str]) -> str:
            return (
                match[0]
                if len(match[0]) > 1 and match[0] in source
                else html.escape(match[0], False)
            )

        return regex.sub(rf"{TAG}|&#?\w+;|[&<>]", escape, text)
