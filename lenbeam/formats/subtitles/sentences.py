"""Finds the whole sentences in subtitles, which may run on from one cue into the next."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.breaks import space_between
from lenbeam.formats.subtitles.conventions import (
    LABEL,
    MUSIC,
    NEW_SPEAKER,
    SENTENCE_END,
    SubtitleConventions,
    changes_voice,
)
from lenbeam.formats.subtitles.cues import Cue, Fragment, Turn
from lenbeam.formats.subtitles.styled import Styled
from lenbeam.formats.subtitles.turns import add_turns

MOST_CUES = 5  # Of one sentence.

_SONG = pattern(rf"{MUSIC}|^#.*#$")
_FINAL_ELLIPSIS = pattern(r"(?:\.\.\.|\u2026)$")


class _Spoken(NamedTuple):
    """A fragment, with the turn and the cue that hold it."""

    cue: Cue
    turn: Turn
    fragment: Fragment


class CueSentence:
    """The fragments that are translated as one text."""

    def __init__(self, spoken: Sequence[_Spoken]) -> None:
        self.cues = [cue for cue, _, _ in spoken]
        self.fragments = [fragment for _, _, fragment in spoken]
        self.line_number = self.cues[0].line_number
        self.source = self.fragments[0].words
        self.fragment_starts = [0]  # In the source's text.
        for fragment in self.fragments[1:]:
            self.fragment_starts.append(len(self.source.text))
            space = space_between(self.source.text, fragment.words.text)
            self.source = Styled.join([self.source, space, fragment.words])

    def room(self) -> float:
        """Returns how many characters its translation may have. A space at a cut is not shown."""
        return sum(fragment.room + 1 for fragment in self.fragments) - 1


def find_sentences(cues: Sequence[Cue], language: str) -> list[CueSentence]:
    """Fills in the turns of the cues, and returns their sentences in the order of the file."""
    tracks = defaultdict(list)
    for cue in sorted(cues, key=lambda cue: cue.start.time):
        tracks[cue.track].append(cue)
    conventions = SubtitleConventions(cues, language)
    sentences = []
    for track in tracks.values():
        add_turns(track, conventions)
        for spoken in _group_fragments(track, conventions):
            if _has_letters(spoken[0].fragment):
                sentences.append(CueSentence(spoken))
    return sorted(sentences, key=lambda sentence: sentence.line_number)


def _group_fragments(track: list[Cue], conventions: SubtitleConventions) -> list[list[_Spoken]]:
    all_spoken = [
        _Spoken(cue, turn, fragment)
        for cue in track
        for turn in cue.turns
        for fragment in turn.fragments
    ]
    sentences = []
    sentence: list[_Spoken] = []
    for spoken in all_spoken:
        has_room = 0 < len(sentence) < MOST_CUES
        if has_room and _runs_on(sentence[-1], spoken, conventions):
            _move_ellipsis_to_trail(sentence[-1].fragment)
            sentence.append(spoken)
        else:
            sentence = [spoken]
            sentences.append(sentence)
    return sentences


def _move_ellipsis_to_trail(fragment: Fragment) -> None:
    """Dots that only say that the sentence goes on are not shown to the model."""
    ellipsis = _FINAL_ELLIPSIS.search(fragment.words.text)
    if ellipsis:
        fragment.words = fragment.words.excerpt(0, ellipsis.start())
        fragment.trail = Styled.join([ellipsis[0], fragment.trail])


def _runs_on(previous: _Spoken, following: _Spoken, conventions: SubtitleConventions) -> bool:
    before = previous.fragment.words.text
    after = following.fragment.words.text
    if not _has_letters(previous.fragment) or not after or before == after:
        return False
    if not _is_next_on_screen(previous, following):
        return False
    if _is_sound_or_song(previous, following) or _changes_speaker(previous, following):
        return False
    if previous.fragment.words.has_lone_tag() or following.fragment.words.has_lone_tag():
        return False  # A tag with no partner must stay in its own cue.
    if _FINAL_ELLIPSIS.search(before):
        resumes_with_dots = _FINAL_ELLIPSIS.search(following.fragment.lead.text.strip())
        return after[0].islower() or bool(resumes_with_dots)
    if SENTENCE_END.search(before):
        return False
    return conventions.goes_on(before, after, by_default=False)


def _is_next_on_screen(previous: _Spoken, following: _Spoken) -> bool:
    if previous.turn is following.turn or previous.cue.is_sign or following.cue.is_sign:
        return False
    if previous.cue is following.cue:
        return following.cue.is_rolling
    return following.cue.follows(previous.cue)


def _is_sound_or_song(previous: _Spoken, following: _Spoken) -> bool:
    if previous.fragment.trail.text.strip(" \u200e\u200f"):
        return True
    fragment = following.fragment
    if fragment.words.text.startswith(("(", "[")) or fragment.lead.text.endswith(("(", "[")):
        return True
    return bool(_SONG.search(previous.turn.text()) or _SONG.search(following.turn.text()))


def _changes_speaker(previous: _Spoken, following: _Spoken) -> bool:
    cue, turn, fragment = following
    if not cue.is_rolling and changes_voice(previous.turn.lines[-1], turn.lines[0]):
        return True
    text = turn.text()
    if LABEL.match(text) or fragment.lead.text.startswith(">>"):
        return True
    # Before a small letter, a dash shows that the sentence goes on.
    return bool(NEW_SPEAKER.match(text)) and not fragment.words.text[0].islower()


def _has_letters(fragment: Fragment) -> bool:
    return any(map(str.isalpha, fragment.words.text))
