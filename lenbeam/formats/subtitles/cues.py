"""Finds the whole sentences in subtitle cues: who speaks, and what runs on into the next cue."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Inline, Role
from lenbeam.formats.subtitles.cue_text import Styled, gap
from lenbeam.languages import is_wide
from lenbeam.text.sentences import sentence_ends

# A sentence runs on into the next cue only across so many milliseconds, and so many cues.
LONGEST_PAUSE, MOST_CUES = 3000, 5
LONGEST_CAPTION = 4  # In words. A longer text with no full stop is taken for part of a sentence.

_DASH = r"[-\u2010\u2013\u2014](?!\d)|>>"
_NOTE = r"[\u2669-\u266c\u00b6\U0001f3b5\U0001f3b6]|(?<!\S)#++(?!\S)"
_NAME = r"\p{Lu}[\p{L}.'\u2019-]{0,29}+(?: (?:\p{Lu}[\p{L}.'\u2019-]{0,29}+|#?\d++)){0,2}+"
_LABEL = pattern(rf"(?:(?:{_DASH})\s*+)?(?P<name>{_NAME})(?P<aside> \([^()]*+\))?:(?:\s++|$)")
_NEW_SPEAKER = pattern(rf"{_DASH}|{_LABEL.pattern}")
# What stands before and after the words: a speaker's dash, notes of music and an ellipsis.
_LEAD = pattern(rf"(?:{_DASH}|{_NOTE}|[\s\u2026\u200e\u200f]|\.\.\.|#(?=.*#$))*+")
_TRAIL = pattern(rf"(?:{_NOTE}|(?<!\b\w)#|[\s\u200e\u200f])*+", regex.REVERSE)
_SOUND = pattern(r"\[[^\[\]]++\]|\([^()]++\)")
_SUNG = pattern(rf"{_NOTE}|^#.*#$")
_APART = pattern(rf"(?:\]|{_NOTE}|^\([^()]*\)|^#.*#)\n|\n(?:\[|{_NOTE}|#.*#$)")
_ELLIPSIS = pattern(r"(?:\.\.\.|\u2026)$")
_ENDED = pattern(r"(?:\p{Sentence_Terminal}[\"'\p{Pe}\p{Pf}\p{Pi}]*|[)\]\u2026\u2013\u2014-])$")
_QUOTED = pattern(r'["\u201c\u201e\u00ab].*["\u201c\u201d\u00bb]')
_COMMA = pattern(r"[,;\u060c\u3001\uff0c\uff1b]$")
_WORD = pattern(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+")

# Words that end no caption, and words that have a capital only when they begin a sentence.
_HANGING = {
    "en": "a an the of to in at for with from by into about and or but my your our their than "
    "that is are was were if when because as",
    "de": "der die das den dem des einen einem einer eine von vom zum zur im am in nach für mit "
    "und oder aber dass weil wenn",
    "es": "el la los las un una de del a al en con por para y o pero que",
    "fr": "le la les un une de du des à au aux en dans avec pour par chez et ou mais que qui",
    "it": "il lo la gli le un una di del della a al in da con per e o ma che",
    "nl": "de het een van naar in met voor en of maar dat",
    "pt": "o a os as um uma de do da em no na com por para e ou mas que",
}
_OPENING = {
    "en": "we you he she it they this these those there here what who why how where yes no well "
    "oh so now please let do don did does can are have her his hello okay come look",
    "de": "ich du er es wir was wer wie wo warum ja nein",
}


@dataclass(eq=False)
class Part:
    """A sentence, or as much of one as a cue has."""

    lead: Styled
    text: Styled
    trail: Styled
    translation: Styled | None = None  # If that differs from the text.
    room: float = math.inf  # Its share of its cue's characters.


@dataclass(eq=False)
class Line:
    raw: str
    styled: Styled
    beats: list[tuple[int, Inline]]  # The tags that time or colour each word or letter.
    voices: tuple[str, str]  # The speaker's name or colour, at its start and at its end.
    origin: "Turn | None" = None  # In rolling captions: where it was new, if not here.


@dataclass(eq=False)
class Turn:
    """The lines that are wrapped as one: a speaker's, a sound, a caption or a line of a song."""

    lines: list[Line]
    parts: list[Part] = field(default_factory=list)

    def text(self) -> str:
        return " ".join(line.styled.text for line in self.lines)

    def translation(self) -> Styled | None:
        if not any(part.translation for part in self.parts):
            return None
        whole = Styled()
        for part in self.parts:
            space = "" if not whole.text or is_wide(whole.text[-1]) else " "
            whole = Styled.of([whole, space, part.lead, part.translation or part.text, part.trail])
        return whole


@dataclass(eq=False)
class Cue:
    line: int
    start: int  # In milliseconds.
    end: int
    stamps: Sequence[regex.Match[str]]  # Those two in the file.
    body: tuple[int, int] = (0, 0)  # The range of its text there.
    lines: list[Line] = field(default_factory=list)
    track: str = ""  # Only cues of one track share a sentence.
    is_sign: bool = False  # Whether it is placed on something in the picture.
    rolls: bool = False
    turns: list[Turn] = field(default_factory=list)  # Of the lines that are new in it.

    def share_room(self, limit: int) -> None:
        parts = [part for turn in self.turns for part in turn.parts]
        sizes = [max(len(part.text.text), 1) for part in parts]
        fixed = sum(len(part.lead.text + part.trail.text) + 1 for part in parts) - 1
        for part, size in zip(parts, sizes, strict=True):
            part.room = size * max(limit - fixed, 1) / sum(sizes)


Spoken = tuple[Cue, Turn, Part]


def sentences(cues: Sequence[Cue], language: str) -> list[list[Spoken]]:
    """Fills in the cues' turns, and gives the parts of each sentence."""
    tracks: dict[str, list[Cue]] = {}
    for cue in sorted(cues, key=lambda cue: cue.start):
        tracks.setdefault(cue.track, []).append(cue)
    style = _Style(cues, language)
    found = [sentence for track in tracks.values() for sentence in _sentences(track, style)]
    found = [each for each in found if any(map(str.isalpha, each[0][2].text.text))]
    return sorted(found, key=lambda sentence: sentence[0][0].line)


def _sentences(track: list[Cue], style: "_Style") -> Iterator[list[Spoken]]:
    if not _roll(track):
        for cue in track:
            cue.turns = list(_turns(cue.lines, style))
    sentence: list[Spoken] = []
    for cue in track:
        for turn in cue.turns:
            turn.parts = list(_parts(turn, style))
            for part in turn.parts:
                spoken = cue, turn, part
                if sentence and not _runs_on(sentence, spoken, style):
                    yield sentence
                    sentence = []
                if sentence and (dots := _ELLIPSIS.search((last := sentence[-1][2]).text.text)):
                    last.text = last.text.part(0, dots.start())
                    last.trail = Styled.of([dots[0], last.trail])
                sentence.append(spoken)
    if sentence:
        yield sentence


def _roll(track: list[Cue]) -> bool:
    """Whether these are rolling captions, which show a line again above the next one."""
    carried = [0, *itertools.starmap(_carried, itertools.pairwise(track))]
    grows = any(
        count and (count < len(cue.lines) or last.lines[-1].beats)
        for count, (last, cue) in zip(carried[1:], itertools.pairwise(track), strict=True)
    )
    if not grows or 5 * sum(map(bool, carried)) < len(track):
        return False
    shown: list[Turn] = []
    for cue, count in zip(track, carried, strict=True):
        shown = shown[len(shown) - count :]
        for line, origin in zip(cue.lines, shown, strict=False):
            line.origin = origin
        cue.rolls, cue.turns = True, [Turn([line]) for line in cue.lines[count:]]
        shown += cue.turns
    return True


def _carried(last: Cue, cue: Cue) -> int:
    """How many of its first lines are the last ones of the cue before."""
    old, new = ([line.styled.text for line in each.lines] for each in (last, cue))
    if cue.is_sign or not last.start < cue.start <= last.end + LONGEST_PAUSE:
        return 0
    counts = range(min(len(old), len(new)), 0, -1)
    count = next((count for count in counts if old[-count:] == new[:count]), 0)
    return count if all(line.styled.text and not line.beats for line in cue.lines[:count]) else 0


class _Style:
    """How a file is written, which tells what a capital letter or a missing full stop means."""

    def __init__(self, cues: Sequence[Cue], language: str) -> None:
        self.language = language
        code, labels = language.partition("-")[0], Counter[str]()
        self._hanging = set(_HANGING.get(code, "").split())
        self._common = self._hanging | set(_OPENING.get(code, "").split())
        texts = [[line.styled.text for line in cue.lines] for cue in cues if cue.lines]
        for lines in texts:
            self._common.update(filter(str.islower, _WORD.findall(" ".join(lines))))
            names = [label["name"] for line in lines if (label := _LABEL.match(line))]
            labels.update(names * len(names))  # Two in one cue are speakers too.
        self._names = {name for name, count in labels.items() if count > 1}
        # Chinese subtitles have question marks, and no full stops.
        ends = [lines[-1] for lines in texts if not lines[-1].endswith(tuple("?!\uff1f\uff01"))]
        self._has_stops = 3 * sum(bool(_ENDED.search(end)) for end in ends) >= len(ends)

    def label_end(self, text: str) -> int:
        """Of a speaker's name at its start. Any other label, such as "Note:", is translated."""
        if not (label := _LABEL.match(text)) or label["aside"]:
            return 0
        stands_out = label["name"].isupper() and not text[label.end() :].isupper()
        return label.end() if stands_out or label["name"] in self._names else 0

    def goes_on(self, before: str, after: str, *, likely: bool) -> bool:
        """Whether text with no full stop goes on. If nothing tells, `likely` does."""
        words, first = _WORD.findall(before), _WORD.search(after)
        if _COMMA.search(before) or not (words and first):
            return likely or bool(words)
        if before.isupper() and len(before) > 4 and not after.isupper():
            return False
        if first[0][0].islower() or (words[-1].lower() in self._hanging and before[-1].isalpha()):
            return True
        if before.upper() == before and after.upper() == after:  # There are no capitals to go by.
            return likely or self._has_stops
        if _QUOTED.fullmatch(before) or (first[0].istitle() and first[0].lower() in self._common):
            return False
        is_long = len(words) > LONGEST_CAPTION and words[-1].islower()
        return likely or (is_long and self._has_stops)


def _turns(lines: list[Line], style: _Style) -> Iterator[Turn]:
    turn = Turn(lines[:1])
    for last, line in itertools.pairwise(lines):
        before, after = last.styled.text, line.styled.text
        if (
            not (before and after)
            or _NEW_SPEAKER.match(after)
            or _other_voice(last, line)
            or _APART.search(f"{before}\n{after}")
            or not (
                _ENDED.search(before)
                or _LABEL.fullmatch(before)
                or style.goes_on(before, after, likely=True)
            )
        ):
            yield turn
            turn = Turn([])
        turn.lines.append(line)
    if lines:
        yield turn


def _other_voice(last: Line, line: Line) -> bool:
    """One word in a colour is no other speaker."""
    old, new = last.voices[1], line.voices[0]
    first = _WORD.search(line.styled.text)
    return old != new and (bool(old and new) or not (first and first[0].islower()))


def _joined(lines: list[Line]) -> Styled:
    """A style that each line opens and closes is then opened once."""
    whole = lines[0].styled
    for after in (line.styled for line in lines[1:]):
        pairs, count = whole.pairs(), 0
        for (end, closer), (start, opener) in zip(reversed(whole.tags), after.tags, strict=False):
            index = len(whole.tags) - 1 - count
            at_edges = end == len(whole.text) and start == 0
            touch = at_edges and closer.role is Role.CLOSE and opener.role is Role.OPEN
            if not (touch and index in pairs and whole.tags[pairs[index]][1].data == opener.data):
                break
            count += 1
        before = whole._replace(tags=whole.tags[: len(whole.tags) - count])
        whole = Styled.of(
            [before, gap(whole.text, after.text), after._replace(tags=after.tags[count:])]
        )
    return whole


def _parts(turn: Turn, style: _Style) -> Iterator[Part]:
    whole = _joined(turn.lines)
    text, name = whole.text, style.label_end(whole.text)
    last = _TRAIL.match(text, name)
    assert last  # It matches nothing, at the least.
    words = text[name : last.start()]
    ends = [name + end for end in sentence_ends(words, style.language) if end < len(words)]
    cuts = [end for end in ends if text[end].isspace() or is_wide(text[end - 1])]
    for index, sentence in enumerate(whole.split(cuts)):
        lead = _LEAD.match(sentence.text, 0 if index else name)
        assert lead
        trail = _TRAIL.match(sentence.text, lead.end())
        assert trail
        inset = bool(_SOUND.fullmatch(sentence.text, lead.end(), trail.start()))
        yield _part(sentence, lead.end() + inset, trail.start() - inset)


def _part(sentence: Styled, start: int, end: int) -> Part:
    """A tag at the edge of the words goes with them only if its partner is among them."""
    places, pairs = [place for place, _ in sentence.tags], sentence.pairs()
    inside = [index for index, place in enumerate(places) if start < place < end]
    inside += [
        pairs[index] for index in inside if index in pairs and start <= places[pairs[index]] <= end
    ]
    first = min(inside, default=sum(place <= start for place in places))
    stop = max(inside, default=first - 1) + 1
    return Part(
        sentence.part(0, start, slice(first)),
        sentence.part(start, end, slice(first, stop)),
        sentence.part(end, len(sentence.text), slice(stop, None)),
    )


def _runs_on(sentence: list[Spoken], following: Spoken, style: _Style) -> bool:
    (last_cue, last_turn, last), (cue, turn, part) = sentence[-1], following
    before, after = last.text.text, part.text.text
    if len(sentence) >= MOST_CUES or turn is last_turn or last_cue.is_sign or cue.is_sign:
        return False
    is_next = last_cue.start < cue.start <= last_cue.end + LONGEST_PAUSE
    if not (is_next or (cue is last_cue and cue.rolls)):
        return False
    if not (any(map(str.isalpha, before)) and after) or before == after:
        return False
    if (
        last.trail.text.strip(" \u200e\u200f")
        or after[0] in "(["
        or part.lead.text.endswith(("(", "["))
    ):
        return False
    if _SUNG.search(last_turn.text()) or _SUNG.search(turn.text()):
        return False
    if any(len(each.text.pairs()) < len(each.text.tags) for each in (last, part)):
        return False  # A tag with no partner must stay in its own cue.
    if not cue.rolls and _other_voice(last_turn.lines[-1], turn.lines[0]):
        return False
    if _LABEL.match(turn.text()) or (_NEW_SPEAKER.match(turn.text()) and not after[0].islower()):
        return False
    if part.lead.text.startswith(">>"):
        return False
    if _ELLIPSIS.search(before):
        return after[0].islower() or bool(_ELLIPSIS.search(part.lead.text.strip()))
    return not _ENDED.search(before) and style.goes_on(before, after, likely=False)
