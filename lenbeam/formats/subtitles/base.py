"""What all formats of subtitles share. A cue whose text does not change keeps its bytes."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Document, Note, Translated, Unit, UnitResult
from lenbeam.formats.outline import Outline, Stretch
from lenbeam.formats.splice import Edit, spliced
from lenbeam.formats.subtitles import breaks
from lenbeam.formats.subtitles.blocks import CueOutline, cue_stretch
from lenbeam.formats.subtitles.body import BodyMark, BodyReader, without_controls
from lenbeam.formats.subtitles.breaks import SpreadTag
from lenbeam.formats.subtitles.cues import Cue, CueLine, Timing, Turn
from lenbeam.formats.subtitles.retiming import lengthened
from lenbeam.formats.subtitles.sentences import CueSentence, find_sentences
from lenbeam.formats.subtitles.sharing import share_out
from lenbeam.formats.subtitles.styled import Styled
from lenbeam.formats.subtitles.timestamps import Timestamp
from lenbeam.options import MAX_CHARS
from lenbeam.pieces import Inline, Piece, Role
from lenbeam.results import Flag

LONGEST_CUE = 2000  # In characters, and in tags. No screen holds more, and it would be slow.
WORD_JOINER = "\u2060"  # It is invisible, and keeps text from reading as markup.
_FILE_LINE = pattern(r"([^\r\n]*+)(\r*+\n|\r|\Z)")  # For players, a CR alone ends a line too.


class FileLine(NamedTuple):
    number: int
    start: int
    end: int  # Before its line end.
    text: str


class _NewLine(NamedTuple):
    raw: str  # As the file will have it.
    text: str  # As the viewer sees it.


class Subtitles(Document):
    """A subclass finds the cues in the file, and knows its syntax of tags."""

    _MARKUP: ClassVar[regex.Pattern[str]]  # It finds each `tag`, and each break between two lines.
    _DECIMALS: ClassVar = 3  # Of the seconds in a timestamp.

    _text: str
    _lines: list[FileLine]
    _cues: list[Cue]
    _sentences: list[CueSentence]

    @abstractmethod
    def _read_cues(self, lines: list[FileLine]) -> Iterator[Cue]: ...

    @abstractmethod
    def _pair_tags(self, tags: list[str]) -> dict[int, int]:
        """Maps the index of each tag that is closed to that of its closing tag."""

    @abstractmethod
    def _find_beats(self, body: str, tags: list[regex.Match[str]]) -> set[int]:
        """Returns the starts of the tags that time or colour each word."""

    @abstractmethod
    def _unescape(self, text: str) -> str: ...

    @abstractmethod
    def _escape(self, text: str, cue: Cue) -> str: ...

    @abstractmethod
    def _join_lines(self, cue: Cue, lines: list[str]) -> str: ...

    def _most_lines(self, cue: Cue, turn: Turn) -> int | None:
        """Returns how many lines a translated turn may have, or None for as few as hold it."""
        return 1 if cue.is_rolling else None

    def _name_line(self, cue: Cue, previous_end: int) -> FileLine | None:
        """Returns the line before its timing, if that has its number or its name."""
        return None

    def _read(self) -> None:
        self._text = self._source.text()
        self._lines = [
            FileLine(number, match.start(1), match.end(1), match[1])
            for number, match in enumerate(_FILE_LINE.finditer(self._text), 1)
        ]
        self._cues = list(self._read_cues(self._lines))
        self._sentences = []

    def units(self) -> Iterator[Unit]:
        self._read()
        self._sentences = find_sentences(self._cues, self._languages.source)

        # A shorter wording is sought only where the longest that a cue can become is not enough.
        longest_timings = self._timings(dict.fromkeys(self._cues, math.inf))
        for cue in self._cues:
            limit = self._character_limit(longest_timings[cue])
            if limit is not None:
                cue.share_room(limit)
        for sentence in self._sentences:
            yield self._unit(sentence)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        flags: dict[Cue, set[Flag]] = {cue: set() for cue in self._cues}
        kept_cues = set()
        for unit, result in translated:
            sentence: CueSentence = unit.context
            if result.is_kept:
                kept_cues.update(sentence.cues)
            if not result.unchanged:
                self._share_out(sentence, result)
            for cue in sentence.cues:
                flags[cue] |= result.flags

        edits = []
        lengths = {}  # Of the text that is new in each cue.
        for cue in self._cues:
            new_lines = [line for turn in cue.turns for line in self._new_lines(cue, turn)]
            lengths[cue] = len(" ".join(line.text for line in new_lines if line.text))
            edits += self._body_edits(cue, new_lines)

        timings = self._timings(lengths)
        for cue in self._cues:
            if cue not in kept_cues:
                self._check_limit(lengths[cue], timings[cue], flags[cue])
            note(cue.line_number, frozenset(flags[cue]))
        for cue in self._cues:
            edits += self._timing_edits(cue, timings[cue])
        yield self._source.bom
        yield spliced(self._text, edits)

    def outline(self) -> Outline:
        self._read()
        return self.source_outline()

    def source_outline(self) -> Outline:
        """A cue has changed with any sentence that it has a part of."""
        stretches = {}
        end = 0
        for cue in self._cues:
            stretches[cue] = self._stretch(cue, end)
            end = stretches[cue].end
        for sentence in self._sentences:
            cues = dict.fromkeys(sentence.cues)
            for cue in cues if len(cues) > 1 else ():
                stretches[cue].parts[-1].content += f"\n{sentence.source.text}"
        return CueOutline.of_text(self._text, stretches.values(), self._source.bom)

    def places(self, unit: Unit) -> Iterable[int]:
        return [cue.body[0] for cue in unit.context.cues]

    def _stretch(self, cue: Cue, previous_end: int) -> Stretch:
        line = self._lines[cue.line_number - 1]
        start = (self._name_line(cue, previous_end) or line).start
        body_start, end = cue.body
        if not line.start < body_start < line.end:  # The text has lines of its own, or is empty.
            body_start = line.end
        return cue_stretch(self._text, start, line.start, body_start, max(end, line.end))

    def _spelled(self, pieces: Sequence[Piece]) -> str:
        return "".join(piece if isinstance(piece, str) else piece.data for piece in pieces)

    def _make_cue(
        self,
        line_number: int,
        start: Timestamp,
        end: Timestamp,
        body_range: tuple[int, int],
        speaker: str = "",
    ) -> Cue:
        body = self._text[slice(*body_range)]
        matches = list(self._MARKUP.finditer(body))
        markup_length = sum(len(match[0]) for match in matches)
        if len(body) - markup_length > LONGEST_CUE or len(matches) > LONGEST_CUE:
            raise self._error(line_number, f"begins a cue of over {LONGEST_CUE:,} characters")
        lines = BodyReader(body, self._unescape, speaker).lines(self._marks(body, matches))
        return Cue(line_number, start, end, body_range, lines)

    def _marks(self, body: str, matches: list[regex.Match[str]]) -> list[BodyMark]:
        tags = [match for match in matches if match["tag"]]
        beats = self._find_beats(body, tags)
        styles = [tag for tag in tags if tag.start() not in beats]
        roles = {}  # By the start of each tag that has a partner.
        for opener, closer in self._pair_tags([style[0] for style in styles]).items():
            roles[styles[opener].start()] = Role.OPEN
            roles[styles[closer].start()] = Role.CLOSE

        marks = []
        for match in matches:
            start, end = match.span()
            if match["tag"]:
                tag = Inline(roles.get(start, Role.MARK), match[0])
                marks.append(BodyMark(start, end, tag, is_beat=start in beats))
            else:
                marks.append(BodyMark(start, end, None))
        return marks

    def _unit(self, sentence: CueSentence) -> Unit:
        text = sentence.source.text if self.is_verbatim else sentence.source.pieces()
        room = sentence.room()
        max_chars = None
        if room < math.inf:
            max_chars = min(int(room + 1e-6), MAX_CHARS)  # Rounding must not lose a character.
        # The alignment also shows where words end, in a script with no spaces.
        is_unspaced = self._languages.target[:2] in breaks.UNSPACED_LANGUAGES
        aligned = len(sentence.fragments) > 1 or is_unspaced
        return Unit(sentence.line_number, text, max_chars, context=sentence, aligned=aligned)

    def _share_out(self, sentence: CueSentence, result: UnitResult) -> None:
        """Gives each fragment of the sentence its part of the translation."""
        translation = Styled.join(result.pieces)
        if self.is_verbatim:  # No search has placed the tags.
            source = sentence.source
            tags = [SpreadTag(position / len(source.text), tag) for position, tag in source.tags]
            (translation,) = breaks.with_spread_tags([translation], tags)
        translation = Styled(without_controls(translation.text), translation.tags)
        translation = breaks.with_word_ends(translation, result.alignment)
        fragments = sentence.fragments
        parts = share_out(translation, result.alignment, fragments, sentence.fragment_starts)
        for fragment, part in zip(fragments, parts, strict=True):
            fragment.translation = part

    def _new_lines(self, cue: Cue, turn: Turn) -> list[_NewLine]:
        translation = turn.translation()
        if translation is None:
            return [_NewLine(line.raw, line.text) for line in turn.lines]
        lines = breaks.wrap(translation, self._most_lines(cue, turn))
        beats = turn.beats()
        if beats:
            lines = breaks.with_spread_tags(lines, beats)
        return [_NewLine(self._write_line(cue, line), line.text) for line in lines]

    def _write_carried_line(self, cue: Cue, line: CueLine, origin: Turn) -> str:
        translation = origin.translation()
        if translation is None:
            return line.raw
        return self._write_line(cue, translation)

    def _write_line(self, cue: Cue, line: Styled) -> str:
        tags = tuple(placed for placed in line.tags if placed.tag is not breaks.WORD_END)
        pieces = Styled(line.text, tags).pieces()
        return "".join(
            self._escape(piece, cue) if isinstance(piece, str) else piece.data for piece in pieces
        )

    def _body_edits(self, cue: Cue, new_lines: list[_NewLine]) -> list[Edit]:
        raw_lines = [
            self._write_carried_line(cue, line, line.carried_from)
            for line in cue.lines
            if line.carried_from
        ]
        raw_lines += [line.raw for line in new_lines]
        if raw_lines == [line.raw for line in cue.lines]:
            return []
        return [Edit(*cue.body, self._join_lines(cue, raw_lines))]

    def _timings(self, lengths: Mapping[Cue, float]) -> dict[Cue, Timing]:
        """Returns when each cue is shown, if its text has that many characters."""
        max_cps = self._options.max_cps
        if not self._options.retime or max_cps is None:
            return {cue: cue.timing for cue in self._cues}
        durations = {cue: 1000 * length / max_cps for cue, length in lengths.items()}
        return lengthened(durations, tick=10 ** (3 - self._DECIMALS))

    def _timing_edits(self, cue: Cue, timing: Timing) -> list[Edit]:
        edits = []
        if timing.start != cue.start.time:
            edits.append(cue.start.moved_to(timing.start, self._DECIMALS))
        if timing.end != cue.end.time:
            edits.append(cue.end.moved_to(timing.end, self._DECIMALS))
        if edits:
            self._count("cue was lengthened", "cues were lengthened")
        return edits

    def _character_limit(self, timing: Timing) -> int | None:
        limits = []
        if self._options.max_chars is not None:
            limits.append(self._options.max_chars)
        if self._options.max_cps is not None:
            duration = max(timing.end - timing.start, 0)
            readable = min(self._options.max_cps * duration / 1000, MAX_CHARS)
            limits.append(math.floor(round(readable, 6)))
        return min(limits, default=None)

    def _check_limit(self, length: int, timing: Timing, flags: set[Flag]) -> None:
        """Sets or clears the flag of the budget: the whole cue decides, and not its sentences."""
        limit = self._character_limit(timing)
        if limit is None:
            return
        if length > limit:
            flags.add(Flag.BUDGET_MISSED)
            self._count("cue is still over the limit", "cues are still over the limit")
        else:
            flags.discard(Flag.BUDGET_MISSED)
