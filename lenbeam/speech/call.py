"""Transcribes recordings as one stream of excerpts, so that all their windows share the batches."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from lenbeam import driver
from lenbeam.driver.call import SENTENCE_SIZE
from lenbeam.driver.decoding import Decoding, Event
from lenbeam.errors import AudioError, ModelError, SentenceError
from lenbeam.languages import listing
from lenbeam.results import SpeechSegment, Transcript
from lenbeam.speech import guards
from lenbeam.speech.audio import Recording, clock
from lenbeam.speech.guards import TimeRange
from lenbeam.speech.listening import Listener
from lenbeam.speech.pauses import Excerpt, excerpts
from lenbeam.speech.search import SpeechSettings
from lenbeam.speech.writing import joined

# To the driver, a window counts as so many sentences. That sets how many are in memory at once.
WINDOW_SENTENCES = 48


class Progress(NamedTuple):
    """What is known of a recording after one more step. Only the last has an outcome."""

    number: int  # Of the recording.
    seconds: float  # That are done.
    total: float | None  # None if it does not say how long it is.
    language: str | None
    outcome: Transcript | AudioError | None = None


def transcribe(settings: SpeechSettings, recordings: Iterable[Recording]) -> Generator[Progress]:
    """Yields the steps of each recording in turn. One that cannot be read fails alone."""

    def decode(index: int, step: _Step) -> Decoding[_Heard]:
        if step.excerpt is None:
            return _Heard(step, [], [], None)
        return (yield from step.language.transcribe(settings, step))

    segments: list[SpeechSegment] = []
    left_out: list[TimeRange] = []
    guess = None
    steps = _steps(settings, recordings)
    with closing(driver.stream(decode, steps, [settings.backend])) as stream:  # type: ignore[type-var]
        try:
            for step, heard, doubted, language in stream:
                segments += heard
                left_out += doubted
                guess = guess or (language if heard else None)
                known = step.language.settled
                outcome: Transcript | AudioError | None = step.error
                if step.is_last and not outcome:
                    text = joined(segment.text for segment in segments)
                    outcome = Transcript(
                        text, known or guess, tuple(segments), step.seconds, tuple(left_out)
                    )
                    if left_out:
                        _warn_of_left_out(step.name, left_out)
                yield Progress(step.number, step.seconds, step.total, known, outcome)
                if step.is_last:
                    segments, left_out, guess = [], [], None
        except SentenceError as error:  # The engine's, which no sound can cause.
            raise ModelError(f"{settings.model.name}: {error.cause}") from None


def _warn_of_left_out(name: str, left_out: list[TimeRange]) -> None:
    times = listing(f"from {clock(start)} to {clock(end)}" for start, end in left_out)
    warnings.warn(
        f"{name} has sound that is left out of the transcript as noise or music, but may be "
        f"unclear speech: {times}",
        stacklevel=1,
    )


class _Language:
    """That of one recording: as it was given, or as the first excerpt that leaves no doubt has it.

    Until then, each excerpt goes by its own guess. They take turns, so the batch has no say.
    """

    def __init__(self, given: str | None) -> None:
        self.settled = given
        self._turn = 0
        self._turn_ended = Event()

    def transcribe(self, settings: SpeechSettings, step: "_Step") -> Decoding["_Heard"]:
        assert step.excerpt is not None
        listener = Listener(settings, step.excerpt)
        detection = yield from listener.detect()
        while self.settled is None and self._turn < step.turn:
            yield self._turn_ended
        language = self.settled or next(iter(detection.languages))
        if guards.is_speech_in_a_language(detection):
            self.settled = language
        self._turn += 1
        self._turn_ended.set()
        segments = yield from listener.transcribe(language)
        left_out = guards.left_out(listener.dropped, segments)
        return _Heard(step._replace(excerpt=None), segments, left_out, language)


class _Step(NamedTuple):
    """An excerpt, or a pause, or the end of a recording."""

    number: int
    language: _Language
    seconds: float
    total: float | None = None
    excerpt: Excerpt | None = None
    turn: int = 0  # How many excerpts of its recording come before it.
    is_last: bool = False
    error: AudioError | None = None
    name: str = ""  # The recording's, in its last step.

    @property
    def size(self) -> int:
        return 0 if self.excerpt is None else WINDOW_SENTENCES * SENTENCE_SIZE


class _Heard(NamedTuple):
    step: _Step
    segments: list[SpeechSegment]
    left_out: list[TimeRange]
    language: str | None


def _steps(settings: SpeechSettings, recordings: Iterable[Recording]) -> Iterator[_Step]:
    for number, recording in enumerate(recordings):
        language = _Language(settings.language)
        turn = 0
        try:
            for excerpt, seconds in excerpts(recording.blocks(), settings.model.spec.max_source):
                total = recording.seconds and max(recording.seconds, seconds)
                step = _Step(number, language, seconds, total)
                if excerpt is not None and excerpt.speech_seconds():
                    step = step._replace(excerpt=excerpt, turn=turn)
                    turn += 1
                yield step
        except AudioError as error:
            yield _Step(number, language, 0, is_last=True, error=error)
        else:
            total = recording.seconds
            yield _Step(number, language, total or 0, total, is_last=True, name=recording.name)
