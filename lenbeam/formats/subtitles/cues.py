"""What a file of subtitles is read into.

A cue has lines. Its lines are grouped into turns, and each turn is cut into fragments. The
fragments of one sentence, in one cue or in several, are translated together.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from lenbeam.formats.subtitles.breaks import SpreadTag
from lenbeam.formats.subtitles.styled import PlacedTag, Styled
from lenbeam.formats.subtitles.timestamps import Timestamp
from lenbeam.languages import is_wide

LONGEST_PAUSE = 3000  # In milliseconds. No sentence or rolling caption goes on after a longer one.


class Timing(NamedTuple):
    """When a cue is shown, in milliseconds."""

    start: int
    end: int


@dataclass(eq=False)
class Fragment:
    """A sentence, or as much of one as a turn has. The model sees only its words."""

    lead: Styled  # Such as a speaker's dash or name.
    words: Styled
    trail: Styled  # Such as a note of music.
    translation: Styled | None = None  # None if that is the same as the words.
    room: float = math.inf  # Its share of the characters that its cue may have.


@dataclass(eq=False)
class CueLine:
    raw: str  # As the file has it.
    styled: Styled
    beats: list[PlacedTag]  # The tags that time or colour each word or letter, as karaoke does.
    first_voice: str  # The speaker's name or colour, at the start of the line.
    last_voice: str
    carried_from: "Turn | None" = None  # In rolling captions: where it was new, if not here.

    @property
    def text(self) -> str:
        return self.styled.text


@dataclass(eq=False)
class Turn:
    """The lines that are wrapped as one: a speaker's, a sound, a caption or a line of a song."""

    lines: list[CueLine]
    fragments: list[Fragment] = field(default_factory=list)

    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    def beats(self) -> list[SpreadTag]:
        length = max(len(self.text()), 1)
        beats = []
        line_start = 0
        for line in self.lines:
            for position, tag in line.beats:
                beats.append(SpreadTag((line_start + position) / length, tag))
            line_start += len(line.text) + 1
        return beats

    def translation(self) -> Styled | None:
        """Returns its new text as one line, or None if nothing in it has changed."""
        if all(fragment.translation is None for fragment in self.fragments):
            return None
        whole = Styled()
        for fragment in self.fragments:
            needs_space = whole.text and not is_wide(whole.text[-1])
            space = " " if needs_space else ""
            words = fragment.words if fragment.translation is None else fragment.translation
            whole = Styled.join([whole, space, fragment.lead, words, fragment.trail])
        return whole


@dataclass(eq=False)
class Cue:
    line_number: int
    start: Timestamp
    end: Timestamp
    body: tuple[int, int]  # The range of its text in the file.
    lines: list[CueLine]
    track: str = ""  # Only cues of one track share a sentence.
    is_sign: bool = False  # Whether it is placed on something in the picture.
    is_rolling: bool = False
    turns: list[Turn] = field(default_factory=list)  # Of the lines that are new in it.

    @property
    def timing(self) -> Timing:
        return Timing(self.start.time, self.end.time)

    def follows(self, previous: "Cue") -> bool:
        """Tells whether it begins soon enough after that cue to go on with its text."""
        is_later = self.start.time > previous.start.time
        pause = self.start.time - previous.end.time
        return is_later and pause <= LONGEST_PAUSE

    def share_room(self, limit: int) -> None:
        """Gives each fragment a share of that many characters, by the length of its words."""
        fragments = [fragment for turn in self.turns for fragment in turn.fragments]
        marks = sum(len(fragment.lead.text + fragment.trail.text) for fragment in fragments)
        spaces = len(fragments) - 1
        room = max(limit - marks - spaces, 1)
        sizes = [max(len(fragment.words.text), 1) for fragment in fragments]
        for fragment, size in zip(fragments, sizes, strict=True):
            fragment.room = size * room / sum(sizes)
