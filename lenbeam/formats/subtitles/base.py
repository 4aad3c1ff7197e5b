"""What all formats of subtitles share. A cue whose text does not change keeps its bytes."""

import bisect
import itertools
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Document, Inline, Note, Piece, Role, Translated, Unit
from lenbeam.formats.splice import Edit, spliced
from lenbeam.formats.subtitles import cue_text
from lenbeam.formats.subtitles.cue_text import Styled
from lenbeam.formats.subtitles.cues import Cue, Line, Part, Turn, sentences
from lenbeam.formats.subtitles.retiming import lengthened
from lenbeam.options import MAX_CHARS
from lenbeam.results import Flag
from lenbeam.text.alignment import Link

LONGEST_CUE = 2000  # In characters, and in tags. No screen holds more, and it would be slow.
UNSEEN = "\u2060"  # A word joiner. It keeps text from reading as markup where nothing escapes it.
STAMP = (
    r"(?:(?P<hours>\d{1,4}):)?(?P<minutes>\d{1,2}):(?P<seconds>\d{1,2})"
    r"(?:(?P<point>[,.:])(?P<fraction>\d{1,9}))?"
)
_ROW = pattern(r"([^\r\n]*+)(\r*+\n|\r|\Z)")  # For players, a CR alone ends a line too.
_CONTROL = pattern(r"[\0-\x1f\x85\u2028\u2029]")
_VOICE = pattern(
    r"""(?i)<font\b[^>]*?\bcolor\s*=\s*["']?([^\s"'>]+)|<c\.([^\s>]+)|<v[ .]([^>]*)"""
    r"|\\1?c(?:&?H?([\da-f]+)&?)?(?=[\\}])"
)


class Row(NamedTuple):
    """A line of the file."""

    number: int
    start: int
    end: int
    text: str


class _Shown(NamedTuple):
    raw: str
    text: str


class Subtitles(Document):
    _MARKUP: ClassVar[regex.Pattern[str]]  # Finds each `tag`, and each break between two lines.
    _TICK: ClassVar = 1  # In milliseconds.

    def units(self) -> Iterator[Unit]:
        self._text = self._source.text()
        rows = (Row(n, *row.span(1), row[1]) for n, row in enumerate(_ROW.finditer(self._text), 1))
        self._cues = list(self._read(list(rows)))
        found = sentences(self._cues, self._languages.source)
        times = self._times(dict.fromkeys(self._cues, math.inf))
        for cue in self._cues:
            if (limit := self._limit(*times[cue])) is not None:
                cue.share_room(limit)
        for sentence in found:
            parts = [part for _, _, part in sentence]
            whole, starts = _joined(parts)
            room = sum(part.room + 1 for part in parts) - 1
            budget = None if room == math.inf else min(int(room + 1e-6), MAX_CHARS)
            # The alignment also shows where words end, in a script with no spaces.
            aligned = len(parts) > 1 or self._languages.target[:2] in cue_text.NO_SPACES
            text = whole.text if self.is_verbatim else whole.pieces()
            yield Unit(sentence[0][0].line, text, budget, (sentence, whole, starts), aligned)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        flags: dict[Cue, frozenset[Flag]] = defaultdict(frozenset)
        for unit, result in translated:
            sentence, source, starts = unit.context
            if not result.unchanged:
                whole = Styled.of(result.pieces)
                if self.is_verbatim:  # No search has placed the tags.
                    tags = [(place / len(source.text), tag) for place, tag in source.tags]
                    (whole,) = cue_text.with_beats([whole], tags)
                _share_out(whole, result.alignment, [part for _, _, part in sentence], starts)
            for cue, _, _ in sentence:
                flags[cue] |= result.flags
        edits, sizes = [], {}
        for cue in self._cues:
            new = [line for turn in cue.turns for line in self._shown(cue, turn)]
            sizes[cue] = len(" ".join(filter(None, (line.text for line in new))))
            lines = [*(self._carried(cue, line) for line in cue.lines if line.origin), *new]
            if (raw := [line.raw for line in lines]) != [line.raw for line in cue.lines]:
                edits.append(Edit(*cue.body, self._body(cue, raw)))
        speed = self._options.max_cps or math.inf
        times = self._times({cue: 1000 * size / speed for cue, size in sizes.items()})
        for cue in self._cues:
            if (limit := self._limit(*times[cue])) is not None:
                # Whether a limit is met is a matter of the whole cue.
                is_over = sizes[cue] > limit
                others = flags[cue] - {Flag.BUDGET_MISSED}
                flags[cue] = others | {Flag.BUDGET_MISSED} if is_over else others
                self._count("cue is still over the limit", "cues are still over the limit", is_over)
            note(cue.line, flags[cue])
            moved = [
                Edit(*stamp.span(), _stamp(time, stamp, self._TICK))
                for stamp, time in zip(cue.stamps, times[cue], strict=True)
                if time != _time(stamp)
            ]
            self._count("cue was lengthened", "cues were lengthened", bool(moved))
            edits += moved
        yield self._source.bom
        yield spliced(self._text, edits)

    def _spelled(self, pieces: Sequence[Piece]) -> str:
        return "".join(each if isinstance(each, str) else each.data for each in pieces)

    @abstractmethod
    def _read(self, rows: list[Row]) -> Iterator[Cue]: ...

    @abstractmethod
    def _pairs(self, tags: list[str]) -> dict[int, int]:
        """For the index of each tag that is closed, that of its closing tag."""

    @abstractmethod
    def _beats(self, body: str, tags: list[regex.Match[str]]) -> set[int]:
        """The starts of the tags that time or colour each word, which no translation follows."""

    @abstractmethod
    def _unescaped(self, text: str) -> str: ...

    @abstractmethod
    def _escaped(self, text: str, cue: Cue) -> str: ...

    @abstractmethod
    def _body(self, cue: Cue, lines: list[str]) -> str: ...

    def _line_count(self, cue: Cue, turn: Turn) -> int | None:
        """None for as few as hold it."""
        return 1 if cue.rolls else None

    def _cue(
        self, row: Row, stamps: Sequence[regex.Match[str]], body: tuple[int, int], voice: str = ""
    ) -> Cue:
        cue = Cue(row.number, _time(stamps[0]), _time(stamps[1]), stamps, body)
        text = self._text[slice(*body)]
        marks = list(self._MARKUP.finditer(text))
        if max(len(text) - sum(len(mark[0]) for mark in marks), len(marks)) > LONGEST_CUE:
            raise self._error(cue.line, f"begins a cue of over {LONGEST_CUE:,} characters")
        cue.lines = list(self._lines(text, marks, voice)) if text else []
        return cue

    def _lines(self, body: str, marks: list[regex.Match[str]], voice: str) -> Iterator[Line]:
        tags = [mark for mark in marks if mark["tag"]]
        beats = self._beats(body, tags)
        tags = [tag for tag in tags if tag.start() not in beats]
        roles: dict[int, Role] = {}
        for first, last in self._pairs([tag[0] for tag in tags]).items():
            roles |= {tags[first].start(): Role.OPEN, tags[last].start(): Role.CLOSE}
        start, done, text, voices, heard = 0, 0, "", [voice], list[str]()
        placed, timed = list[tuple[int, Inline]](), list[tuple[int, Inline]]()
        for mark in [*marks, None]:
            between = self._unescaped(body[done : mark.start() if mark else None])
            heard += voices[-1:] * any(map(str.isalnum, between))
            text, done = text + _CONTROL.sub(" ", between), mark.end() if mark else 0
            if mark and mark["tag"]:
                tag = Inline(roles.get(mark.start(), Role.MARK), mark[0])
                (timed if mark.start() in beats else placed).append((len(text), tag))
                _follow(voices, tag, voice)
                continue
            raw, styled = body[start : mark.start() if mark else None], Styled(text, tuple(placed))
            heard = heard or voices[-1:]
            yield Line(raw, styled.stripped(), timed, (heard[0], heard[-1]))
            start, text, placed, timed, heard = done, "", [], [], []

    def _limit(self, start: int, end: int) -> int | None:
        limits = [self._options.max_chars]
        if speed := self._options.max_cps:
            limits.append(math.floor(round(min(speed * max(end - start, 0) / 1000, MAX_CHARS), 6)))
        return min((limit for limit in limits if limit is not None), default=None)

    def _times(self, wanted: dict[Cue, float]) -> dict[Cue, tuple[int, int]]:
        times = {cue: (cue.start, cue.end) for cue in self._cues}
        if self._options.retime:
            times |= {cue: (a, b) for cue, a, b in lengthened(self._cues, wanted, self._TICK)}
        return times

    def _shown(self, cue: Cue, turn: Turn) -> list[_Shown]:
        if not (translation := turn.translation()):
            return [_Shown(line.raw, line.styled.text) for line in turn.lines]
        lines = cue_text.wrap(translation, self._line_count(cue, turn))
        if any(line.beats for line in turn.lines):
            starts = itertools.accumulate(
                (len(line.styled.text) + 1 for line in turn.lines), initial=0
            )
            beats = [
                ((start + place) / max(len(turn.text()), 1), tag)
                for start, line in zip(starts, turn.lines, strict=False)
                for place, tag in line.beats
            ]
            lines = cue_text.with_beats(lines, beats)
        return [self._written(cue, line) for line in lines]

    def _carried(self, cue: Cue, line: Line) -> _Shown:
        translation = line.origin and line.origin.translation()
        return self._written(cue, translation) if translation else _Shown(line.raw, "")

    def _written(self, cue: Cue, line: Styled) -> _Shown:
        pieces = line._replace(tags=tuple(tag for tag in line.tags if tag[1].data)).pieces()
        raw = (self._escaped(each, cue) if isinstance(each, str) else each.data for each in pieces)
        return _Shown("".join(raw), line.text)


def _follow(voices: list[str], tag: Inline, default: str) -> None:
    """Keeps the last of the voices that of the text after the tag."""
    if tag.role is Role.OPEN:
        voices.append(voices[-1])
    elif tag.role is Role.CLOSE:
        voices.pop()
    if found := _VOICE.search(tag.data):
        voices[-1] = "".join(filter(None, found.groups())).lower() or default


def _joined(parts: list[Part]) -> tuple[Styled, list[int]]:
    """The sentence, and the start of each later part in it."""
    whole, starts = parts[0].text, []
    for part in parts[1:]:
        starts.append(len(whole.text))
        whole = Styled.of([whole, cue_text.gap(whole.text, part.text.text), part.text])
    return whole, starts


def _share_out(whole: Styled, links: Sequence[Link], parts: list[Part], starts: list[int]) -> None:
    whole = cue_text.with_joints(whole._replace(text=_CONTROL.sub(" ", whole.text)), links)
    if not starts:
        parts[0].translation = whole.stripped()
        return
    owners = {
        place: bisect.bisect_right(starts, source)
        for (source, _), target in links
        for place in range(*target)
    }
    sizes, rooms = [len(part.text.text) + 1 for part in parts], [part.room for part in parts]
    for part, text in zip(parts, cue_text.share_out(whole, owners, sizes, rooms), strict=True):
        part.translation = text


def _time(stamp: regex.Match[str]) -> int:
    seconds = (int(stamp["hours"] or 0) * 60 + int(stamp["minutes"])) * 60 + int(stamp["seconds"])
    return 1000 * seconds + int(f"{stamp['fraction'] or ''}000"[:3])


def _stamp(time: int, old: regex.Match[str], tick: int) -> str:
    """In the form of the old one."""
    hours, minutes, seconds = time // 3_600_000, time // 60_000 % 60, time // 1000 % 60
    head = f"{hours:0{len(old['hours'] or '00')}}:" if hours or old["hours"] else ""
    fraction = f"{time % 1000:03}"[: 3 if tick == 1 else 2]
    return f"{head}{minutes:02}:{seconds:02}{old['point'] or '.'}{fraction}"
