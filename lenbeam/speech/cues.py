"""Groups a transcript's words into cues that are fit to read: a sentence each, or a part of one."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from lenbeam.formats.subtitles import breaks
from lenbeam.formats.subtitles.conventions import SENTENCE_END, hanging_words
from lenbeam.formats.subtitles.cues import Timing
from lenbeam.formats.subtitles.retiming import LEAST_GAP, MOST_LATER
from lenbeam.formats.subtitles.styled import Styled
from lenbeam.results import SpeechSegment, SpokenWord, Transcript
from lenbeam.text.abbreviations import ends_in_abbreviation

MOST_LINES = 2
READING_SPEED = 17  # Characters a second.
# These are in seconds.
SHORTEST_CUE = 1.0
LONGEST_CUE = 7.0
LONGEST_SILENCE = 1.5  # Within a cue.
FLASH = 0.2  # Even a cue that the next one crowds is shown so long.

# What a cut within a sentence gains. One at its very edge loses 1, against one in its middle.
AT_PUNCTUATION = 0.6
AT_PAUSE = 0.5  # For a pause of a second.
AFTER_HANGING_WORD = -0.3

Words = list[SpokenWord]


class NewCue(NamedTuple):
    timing: Timing
    lines: list[str]


def cues_of(transcript: Transcript) -> list[NewCue]:
    language = transcript.language or ""
    groups: list[Words] = []
    for sentence in _sentences(transcript):
        for part in _parts(sentence, hanging_words(language)):
            if groups and _belong_together(groups[-1], part):
                groups[-1] += part
            else:
                groups.append(part)
    return list(map(NewCue, _timings(groups), map(_lines, groups)))


def cues_within(timing: Timing, text: str, language: str) -> list[NewCue]:
    """Cuts a text that is too long for one cue. Its parts share that cue's time by their sizes."""
    words = list(_spread(SpeechSegment(timing.start / 1000, timing.end / 1000, text)))
    parts = list(_parts(words, hanging_words(language)))
    starts = [round(1000 * part[0].start) for part in parts]
    ends = [max(later - LEAST_GAP, start + 1) for start, later in itertools.pairwise(starts)]
    timings = map(Timing, starts, [*ends, timing.end])
    return list(map(NewCue, timings, map(_lines, parts)))


def ends_sentence(text: str, language: str | None) -> bool:
    if text.endswith(".") and ends_in_abbreviation(text[:-1], language or ""):
        return False
    return bool(SENTENCE_END.search(text))


def _sentences(transcript: Transcript) -> Iterator[Words]:
    """A silence ends one too."""
    words = [word for segment in transcript.segments for word in segment.words or _spread(segment)]
    start = 0
    for end, (word, following) in enumerate(itertools.pairwise(words), 1):
        is_silence = following.start - word.end > LONGEST_SILENCE
        if is_silence or ends_sentence(word.text, transcript.language):
            yield words[start:end]
            start = end
    if words:
        yield words[start:]


def _spread(segment: SpeechSegment) -> Iterator[SpokenWord]:
    """For a segment whose words were not timed. They are taken to be spoken evenly."""
    text = segment.text
    pace = (segment.end - segment.start) / max(len(text), 1)
    for start, end in itertools.pairwise([0, *breaks.cut_costs(Styled(text)), len(text)]):
        space = " " if text[start - 1 : start] == " " else ""
        if start == 0:
            space = breaks.space_between(text[:1], text[:1])
        word = space + text[start:end].rstrip()
        yield SpokenWord(segment.start + start * pace, segment.start + end * pace, word, 1.0)


def _parts(words: Words, hanging: set[str]) -> Iterator[Words]:
    """Cuts a sentence in two, and those again, until each part fits a cue."""
    if len(words) == 1 or _fits(words):
        yield words
        return
    sizes = list(itertools.accumulate(len(word.text) for word in words))

    def gain(cut: int) -> float:
        last, following = words[cut - 1], words[cut]
        total = AT_PAUSE * min(following.start - last.end, 1)
        if breaks.follows_punctuation(last.text, len(last.text)):
            total += AT_PUNCTUATION
        elif last.text.strip().lower() in hanging:
            total += AFTER_HANGING_WORD
        return total - abs(2 * sizes[cut - 1] / sizes[-1] - 1)

    cut = max(range(1, len(words)), key=gain)
    yield from _parts(words[:cut], hanging)
    yield from _parts(words[cut:], hanging)


def _belong_together(first: Words, second: Words) -> bool:
    """A cue that the next one would crowd out before it can be read shares a cue with that."""
    return second[0].start - first[0].start < SHORTEST_CUE and _fits(first + second)


def _fits(words: Words) -> bool:
    if words[-1].end - words[0].start > LONGEST_CUE:
        return False
    return len(_text(words)) <= MOST_LINES * breaks.LINE_WIDTH and len(_lines(words)) <= MOST_LINES


def _text(words: Words) -> str:
    return " ".join("".join(word.text for word in words).split())


def _lines(words: Words) -> list[str]:
    return [line.text for line in breaks.wrap(Styled(_text(words)), None)]


def _timings(groups: list[Words]) -> Iterator[Timing]:
    """Each cue stays until it can have been read, as far as the next one leaves room."""
    end = 0
    for words, following in itertools.zip_longest(groups, groups[1:]):
        start = max(round(1000 * words[0].start), end)
        reading = max(len(_text(words)) / READING_SPEED, SHORTEST_CUE)
        end = round(1000 * words[-1].end)
        end = min(max(end, start + round(1000 * reading)), end + MOST_LATER)
        if following:
            end = min(end, round(1000 * following[0].start) - LEAST_GAP)
        end = max(end, start + round(1000 * FLASH))
        yield Timing(start, end)
