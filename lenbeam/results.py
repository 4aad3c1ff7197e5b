"""What a translation or a transcription gives back."""

from dataclasses import dataclass, field
from enum import StrEnum

from lenbeam.pieces import Pieces


class Flag(StrEnum):
    """A reason to look at a translation, or at a segment of a transcript."""

    LENGTH_CAP = "length_cap"
    UNKNOWN_SOURCE = "unknown_source"
    LONG_SENTENCE = "long_sentence"
    TOO_SHORT = "too_short"
    LOOP = "loop"
    SPAN_GUESSED = "span_guessed"
    BUDGET_MISSED = "budget_missed"
    UNTRANSLATED = "untranslated"
    UNFAITHFUL = "unfaithful"
    TERM_MISSED = "term_missed"
    WRONG_LANGUAGE = "wrong_language"
    LENGTH_MISSED = "length_missed"


FLAG_MEANINGS = {
    Flag.LENGTH_CAP: "the translation reached the length cap and may be unfinished",
    Flag.UNKNOWN_SOURCE: "the model cannot read some of the source, so that is not translated",
    Flag.LONG_SENTENCE: "a sentence was too long, and was translated in parts",
    Flag.TOO_SHORT: "the translation breaks off, lacks a number or is far shorter than expected",
    Flag.LOOP: "the translation repeats itself, or is far longer than expected",
    Flag.SPAN_GUESSED: "the model lost a placeholder or a name, so its place is a guess",
    Flag.BUDGET_MISSED: "no whole translation was found within the character budget",
    Flag.UNTRANSLATED: "the model copied the source",
    Flag.UNFAITHFUL: "the translation says something else, or leaves a part out",
    Flag.TERM_MISSED: "the translation lacks a term of the glossary",
    Flag.WRONG_LANGUAGE: "the text seems not to be in the source language",
    Flag.LENGTH_MISSED: "no whole translation was found with the number of tokens asked for",
}


@dataclass(frozen=True, slots=True)
class Attention:
    """Where the model looked. `weights[i][j]` is the share of `source[j]` in `target[i]`."""

    source: tuple[str, ...]
    target: tuple[str, ...]
    weights: tuple[tuple[float, ...], ...]


@dataclass(frozen=True, slots=True)
class Score:
    """How likely a model finds a translation that it is given.

    Attributes:
        log_probability: The log-probability of the whole target, given the source.
        tokens: The target's tokens, with EOS.
        log_probabilities: The log-probability of each of those tokens.
    """

    log_probability: float
    tokens: tuple[str, ...]
    log_probabilities: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Translation:
    """What became of one string.

    Attributes:
        text: The translation.
        score: Its log-probability, as the length policy weighs it.
        predicted_length: The length in tokens, with EOS, that was expected of it, if any.
        flags: The reasons to look at it. There are none when all is well.
        alternatives: The rest of the n-best list, best first.
        length: Its own length in tokens, with an EOS for each sentence.
        attention: Where the model looked in each of its sentences, if that was asked for.
        alignment: The characters of a source word and of a word that it became, for each such pair,
            if that was asked for.
        source_language: The language that the source was read as: as given, as detected, or else
            as the model declares it. None if none of those says. It does not count in `==`.
        from_memory: Whether all of it comes from a translation memory, and none from the model.
    """

    text: str
    score: float
    predicted_length: int | None = None
    flags: frozenset[Flag] = frozenset()
    alternatives: tuple["Translation", ...] = ()
    length: int = 0
    attention: tuple[Attention, ...] = ()
    alignment: tuple[tuple[tuple[int, int], tuple[int, int]], ...] = ()
    source_language: str | None = field(default=None, compare=False)
    # For lenbeam's own formats: `text` with the spans of its input. A caller's strings have none.
    pieces: Pieces = field(default=(), repr=False)
    from_memory: bool = False


@dataclass(frozen=True, slots=True)
class SpokenWord:
    """A word of a transcript.

    Attributes:
        start, end: When it is said, in seconds.
        text: With its punctuation and any space before it, so that a segment's words join up.
        probability: The mean of its tokens' probabilities.
    """

    start: float
    end: float
    text: str
    probability: float


@dataclass(frozen=True, slots=True)
class SpeechSegment:
    """A stretch of speech, mostly a sentence or a part of one.

    Attributes:
        start, end: When it is said, in seconds.
        flags: The reasons to listen to it. There are none when all is well.
        words: They are there only if they were asked for.
        tokens: The ids of its text's tokens.
        confidence: The mean log-probability of the tokens of its window.
        no_speech: How likely the model finds it that its window has no speech.
    """

    start: float
    end: float
    text: str
    flags: frozenset[Flag] = frozenset()
    words: tuple[SpokenWord, ...] = ()
    tokens: tuple[int, ...] = field(default=(), repr=False)
    confidence: float = 0.0
    no_speech: float = 0.0


@dataclass(frozen=True, slots=True)
class Transcript:
    """What was said in one recording.

    Attributes:
        language: As given or as detected. It is None if there was no speech to detect it in.
        duration: Of the recording, in seconds.
        left_out: The start and the end of each sound whose words were dropped, since it seems to be
            noise or music. It may be unclear speech.
    """

    text: str
    language: str | None
    segments: tuple[SpeechSegment, ...]
    duration: float
    left_out: tuple[tuple[float, float], ...] = ()
