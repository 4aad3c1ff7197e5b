"""Checks a window's transcript against its sound, so that nothing is invented and nothing dropped.

The drafts, the flags and the repair of a loop are those of a translation. Only the expected length
comes from elsewhere: from the seconds of speech.

What is too short is not pulled to that length, as a translation is. Whisper does not stop early: it
skips, and a pull makes it fill the length with repeats. In a smaller window it hears the words.
"""

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lenbeam.backends import Hypothesis
from lenbeam.languages import size_in_letters
from lenbeam.results import Flag, SpeechSegment
from lenbeam.speech.pauses import Excerpt
from lenbeam.speech.requests import Detection
from lenbeam.translate.quality.checks import Expectation, repeats, words
from lenbeam.translate.quality.draft import Draft

LETTERS_PER_SECOND = 16  # Of speech without its pauses. Languages differ far less than in tokens.
LETTERS_PER_TOKEN = 4  # In English. Other languages have fewer.
LEAST_SHARE = 0.4  # Of the expected length.
MOST_SHARE = 2.2
THIN_SHARE = 0.6  # A passage with less may have skipped something.
SPARE_TOKENS = 8  # Even the shortest sound may hold a few words.
MOST_REPEATS = 4  # People do say a thing several times.

# On noise the model doubts that there is speech, which language it is, and its own words.
LIKELY_SILENCE = 0.5
LIKELY_SILENCE_IF_SKIPPED = 0.3  # The model has passed over that sound once already.
SURE_LANGUAGE = 0.7
DOUBTFUL_LANGUAGE = 0.5
SURE_WORDS = -0.5  # A confidence, as is the next.
HOPELESS_WORDS = -1.0

REACH = 15  # In positions. A timestamp is often so far off.
LEAST_WORD = 0.2  # In seconds of speech, as are the next two.
LEAST_SKIPPED = 1.0
LEAST_THIN = 3.0
LEAST_GAIN = 1.25  # A second hearing with fewer times the letters has found nothing new.
SAID_AGAIN = 0.6  # The share of a text's words that makes it a repeat of another.
LEAST_APART = 2.0  # In seconds. Ranges that are left out count as one if they are closer.

TimeRange = tuple[float, float]  # A start and an end, in seconds of the recording.


class Passage(NamedTuple):
    """The text between two timestamps, which are positions of its window."""

    start: int
    end: int
    tokens: list[int]


def expectation(speech_seconds: float, draft: Draft) -> Expectation:
    """The draft shows how many tokens its language takes for a letter."""
    letters_per_token = min(max(size_in_letters(draft.text), 1) / draft.length, LETTERS_PER_TOKEN)
    length = speech_seconds * LETTERS_PER_SECOND / letters_per_token
    return Expectation(length, LEAST_SHARE, MOST_SHARE)


def loops(draft: Draft, expected: Expectation) -> bool:
    return draft.capped or draft.length > expected.longest + SPARE_TOKENS


def falls_short(text: str, speech_seconds: float, share: float) -> bool:
    """Tells whether it has less than that share of the expected letters."""
    expected = speech_seconds * LETTERS_PER_SECOND
    return speech_seconds >= LEAST_THIN and size_in_letters(text) < share * expected


def says_more(text: str, first: str) -> bool:
    return size_in_letters(text) > LEAST_GAIN * size_in_letters(first)


def carries_on(longer: Hypothesis, begun: Hypothesis) -> bool:
    """Tells whether to believe what a search added, when it was not allowed to end."""
    added = len(longer.tokens) - len(begun.tokens)
    if added < 1 or longer.capped:
        return False
    return longer.log_probability / (added + 1) >= HOPELESS_WORDS


def is_repetitive(text: str) -> bool:
    """If it fits its time, it may have been said so. Then it is flagged, and not repaired."""
    return repeats(text) > MOST_REPEATS


def is_speech_in_a_language(detection: Detection) -> bool:
    surest = max(detection.languages.values(), default=0)
    return detection.no_speech < LIKELY_SILENCE and surest >= SURE_LANGUAGE


def is_invented(draft: Draft, detection: Detection, *, was_skipped: bool) -> bool:
    """Tells whether the window has no speech, so that the model has made all its words up."""
    if detection.no_speech < (LIKELY_SILENCE_IF_SKIPPED if was_skipped else LIKELY_SILENCE):
        return False
    if draft.confidence < HOPELESS_WORDS:
        return True
    is_language_sure = max(detection.languages.values(), default=0) >= SURE_LANGUAGE
    is_twice_doubted = was_skipped and detection.no_speech >= LIKELY_SILENCE
    if is_language_sure and not is_twice_doubted:
        return False
    # A loop is sure of itself.
    return draft.confidence < SURE_WORDS or Flag.LOOP in draft.flags or is_repetitive(draft.text)


def is_in_no_language(detection: Detection) -> bool:
    """An English-only model cannot tell."""
    return max(detection.languages.values(), default=1) < DOUBTFUL_LANGUAGE


def is_on_music(segment: SpeechSegment, detection: Detection) -> bool:
    """Music may pass for speech. Then it gets a few unsure words, in no particular language."""
    is_few_and_unsure = Flag.TOO_SHORT in segment.flags and segment.confidence < SURE_WORDS
    return is_few_and_unsure and is_in_no_language(detection)


def left_out(dropped: Sequence[TimeRange], kept: Sequence[SpeechSegment]) -> list[TimeRange]:
    """Returns, in order, the dropped ranges for which no other hearing has given a segment.

    Very unclear speech raises the same doubts as noise does, so the user is told of these.
    """
    ranges: list[TimeRange] = []
    for start, end in sorted(dropped):
        middle = (start + end) / 2
        if any(segment.start <= middle <= segment.end for segment in kept):
            continue
        if ranges and start - ranges[-1][1] < LEAST_APART:
            earlier_start, earlier_end = ranges.pop()
            start, end = earlier_start, max(earlier_end, end)
        ranges.append((start, end))
    return ranges


def is_on_silence(passage: Passage, excerpt: Excerpt) -> bool:
    """Mostly it lies in the padding, where the model thanks its viewers or repeats itself."""
    return not excerpt.speech_seconds(passage.start, passage.end + REACH)


def skipped_ranges(passages: Sequence[Passage], excerpt: Excerpt) -> Iterator[tuple[int, int]]:
    """Yields each range of positions that has speech, and lies outside all the passages."""
    ends = [0, *(passage.end for passage in passages)]
    starts = [*(passage.start for passage in passages), len(excerpt)]
    for start, end in zip(ends, starts, strict=True):
        if excerpt.speech_seconds(start, end) >= LEAST_SKIPPED:
            yield start, end


def cut_near(position: int, excerpt: Excerpt) -> int:
    """Moves a timestamp into the pause that it stands for."""
    if position <= REACH:
        return 0
    if position >= len(excerpt) - REACH:
        return len(excerpt)
    return excerpt.quietest(position - REACH, position + REACH)


def is_said_again(text: str, other: str) -> bool:
    """Tells whether much of a text stands in the other, as when only a timestamp was wrong."""
    own = words(text)
    matcher = difflib.SequenceMatcher(None, own, words(other), autojunk=False)
    runs = [block.size for block in matcher.get_matching_blocks()]
    shared = sum(run for run in runs if run >= min(len(own), 2))  # Any text shares single words.
    return shared >= SAID_AGAIN * len(own)
