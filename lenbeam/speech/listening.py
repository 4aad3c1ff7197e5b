"""The decoding of one excerpt: its search, its repairs, what it skipped, and its words' times."""

import itertools
import math
import statistics
from dataclasses import dataclass, replace
from typing import Literal

from lenbeam.backends import Backend
from lenbeam.backends.requests import Pruning, SearchRequest
from lenbeam.driver.decoding import Decoding, ask, together
from lenbeam.models.profile import Profile
from lenbeam.models.speech import SECONDS_PER_POSITION, SpeechModel
from lenbeam.options import Tables
from lenbeam.results import Flag, SpeechSegment, SpokenWord
from lenbeam.speech import guards
from lenbeam.speech.alignment import alignment_request, read_alignment
from lenbeam.speech.guards import Passage
from lenbeam.speech.pauses import Excerpt
from lenbeam.speech.requests import (
    Detection,
    detection_request,
    read_detection,
    task_tokens,
    transcript_request,
    transcript_tokens,
    whisper_tables,
)
from lenbeam.speech.windows import SHORT, window_of
from lenbeam.speech.words import split_words
from lenbeam.tokenizers.tokenizer import Tokenizer
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.quality.repairs import Attempt, Retry, repair, steered

MOST_TOKENS_PER_SECOND = 30  # Some scripts take three tokens for a letter.
FEWEST_ALLOWED_TOKENS = 24
MOST_DEPTH = 2  # A part of a window may be heard again, and then a part of that.
PRUNING = Pruning()


@dataclass(frozen=True, kw_only=True)
class SpeechSettings:
    """A model on its back end, and the checked options of a call."""

    model: SpeechModel
    tokenizer: Tokenizer
    backend: Backend
    language: str | None  # In the model's own code.
    task: Literal["transcribe", "translate"]
    beam: int
    is_fast: bool
    times_words: bool
    context: tuple[int, ...]  # The tokens that stand before each window's task.


class Listener:
    """Hears one excerpt. `detect` comes first, and has its window encoded for all that follows."""

    _detection: Detection
    _language: str

    def __init__(self, settings: SpeechSettings, excerpt: Excerpt, depth: int = 0) -> None:
        self._settings = settings
        self._model = settings.model
        self._excerpt = excerpt
        self._depth = depth
        thinning = SHORT if settings.is_fast or depth else None
        self._window = window_of(excerpt.samples.ravel(), self._model.spec, thinning)
        self._passages: dict[Draft, list[Passage]] = {}

    def detect(self) -> Decoding[Detection]:
        request = detection_request(self._model, self._window)
        (answer,) = yield from ask(self._settings.backend, [request])
        self._detection = read_detection(self._model, answer)
        return self._detection

    def transcribe(self, language: str) -> Decoding[list[SpeechSegment]]:
        self._language = language
        first = yield from self._search(self._request())
        if guards.is_invented(first, self._detection, was_skipped=self._depth > 0):
            return []
        draft = yield from self._repaired(first)
        segments = yield from self._segments(draft)
        passages = self._passages[draft]
        if self._depth == MOST_DEPTH or Flag.LOOP in draft.flags:
            return segments
        decodings = [self._filled_in(draft, *pair) for pair in zip(passages, segments, strict=True)]
        for start, end in guards.skipped_ranges(passages, self._excerpt):
            decodings.append(self._heard_again(draft, start, end))
        heard = yield from together(decodings)
        return sorted(itertools.chain(*heard), key=lambda segment: segment.start)

    def _task(self) -> list[int]:
        return task_tokens(self._model, self._language, self._settings.task)

    def _cap(self) -> int:
        room = self._model.spec.max_target - len(self._settings.context) - len(self._task())
        seconds = len(self._excerpt) * SECONDS_PER_POSITION
        return min(FEWEST_ALLOWED_TOKENS + math.ceil(seconds * MOST_TOKENS_PER_SECOND), room)

    def _request(self, tables: Tables | None = None) -> SearchRequest:
        settings = self._settings
        prompt = [*settings.context, *self._task()]
        tables = tables or whisper_tables(self._cap())
        request = transcript_request(self._model, self._window, prompt, settings.beam, tables)
        return replace(request, pruning=PRUNING) if settings.is_fast else request

    def _search(self, request: SearchRequest) -> Decoding[Draft]:
        (answer,) = yield from ask(self._settings.backend, [request])
        best = answer.hypotheses[0]
        tokens = transcript_tokens(request, best)
        passages = self._read_passages(tokens)
        text = [token for passage in passages for token in passage.tokens]
        confidence = best.log_probability / (len(tokens) + 1)
        length = len(text) + 2 * len(passages) + 1  # With the timestamps and EOS.
        draft = Draft(
            self._text(text), log_probability=confidence * length, length=length, capped=best.capped
        )
        if guards.loops(draft, guards.expectation(self._excerpt.speech_seconds(), draft)):
            draft.flags = frozenset({Flag.LOOP})
        self._passages[draft] = passages
        return draft

    def _read_passages(self, tokens: list[int]) -> list[Passage]:
        """One that lacks its last timestamp runs to the end of the sound."""
        special = self._model.special
        passages = []
        start = 0
        text: list[int] = []
        for token in tokens:
            if token < special.eos:
                text.append(token)
            elif token >= special.first_timestamp:
                position = token - special.first_timestamp
                passages.append(Passage(start, position, text))
                start = position
                text = []
        passages.append(Passage(start, len(self._excerpt), text))
        return [
            passage
            for passage in passages
            if self._text(passage.tokens) and not guards.is_on_silence(passage, self._excerpt)
        ]

    def _text(self, tokens: list[int]) -> str:
        return " ".join(self._settings.tokenizer.decode(tokens).split())

    def _repaired(self, first: Draft) -> Decoding[Draft]:
        def search(retry: Retry) -> Decoding[list[Draft]]:
            assert retry.window  # The repair of a loop is the expected length.
            pulled = steered(self._request(), retry.window, self._cap())
            delayed = self._request(pulled.tables).tables  # The prompt's steps come first.
            return [(yield from self._search(replace(pulled, tables=delayed)))]

        expected = guards.expectation(self._excerpt.speech_seconds(), first)
        best = yield from repair(Attempt([first]), search, expected, Profile())
        return best.drafts[0]

    def _filled_in(
        self, draft: Draft, passage: Passage, segment: SpeechSegment
    ) -> Decoding[list[SpeechSegment]]:
        """Gives the segment, or what its two halves have if it has skipped some of that."""
        seconds = self._excerpt.speech_seconds(passage.start, passage.end)
        if not guards.falls_short(segment.text, seconds, guards.THIN_SHARE):
            return [segment]
        heard = yield from self._heard_again(draft, passage.start, passage.end, in_halves=True)
        text = " ".join(each.text for each in heard)
        return heard if guards.says_more(text, segment.text) else [segment]

    def _heard_again(
        self, draft: Draft, start: int, end: int, *, in_halves: bool = False
    ) -> Decoding[list[SpeechSegment]]:
        """Gives what is said in a range of positions, and not in the passages on either side."""
        passages = self._passages[draft]
        before = [passage.tokens for passage in passages if passage.end <= start]
        after = [passage.tokens for passage in passages if passage.start >= end]
        neighbours = " ".join(map(self._text, before[-1:] + after[:1]))

        start, end = (guards.cut_near(edge, self._excerpt) for edge in (start, end))
        parts = [self._excerpt[start:end]]
        if in_halves:
            quarter = (end - start) // 4
            middle = self._excerpt.quietest(start + quarter, end - quarter)
            parts = [self._excerpt[start:middle], self._excerpt[middle:end]]
        heard = itertools.chain(*(yield from together(map(self._in_own_window, parts))))
        return [each for each in heard if not guards.is_said_again(each.text, neighbours)]

    def _in_own_window(self, part: Excerpt) -> Decoding[list[SpeechSegment]]:
        listener = Listener(self._settings, part, self._depth + 1)
        yield from listener.detect()
        return (yield from listener.transcribe(self._language))

    def _segments(self, draft: Draft) -> Decoding[list[SpeechSegment]]:
        passages = self._passages[draft]
        words: list[tuple[SpokenWord, ...]] = [()] * len(passages)
        if self._settings.times_words and passages:
            words = yield from self._words(passages)
        is_loop = Flag.LOOP in draft.flags or guards.is_repetitive(draft.text)
        segments = []
        for passage, own in zip(passages, words, strict=True):
            start, end = self._excerpt.seconds(passage.start, passage.end)
            if own:
                start, end = own[0].start, own[-1].end
            text = self._text(passage.tokens)
            flags = {Flag.LOOP} if is_loop else set()
            seconds = self._excerpt.speech_seconds(passage.start, passage.end)
            if guards.falls_short(text, seconds, guards.LEAST_SHARE):
                flags.add(Flag.TOO_SHORT)
            segments.append(
                SpeechSegment(
                    start,
                    end,
                    text,
                    frozenset(flags),
                    words=own,
                    tokens=tuple(passage.tokens),
                    confidence=draft.confidence,
                    no_speech=self._detection.no_speech,
                )
            )
        return segments

    def _words(self, passages: list[Passage]) -> Decoding[list[tuple[SpokenWord, ...]]]:
        """Gives the words of each passage."""
        task = self._task()
        text = [token for passage in passages for token in passage.tokens]
        request = alignment_request(self._model, self._window, task, text)
        (answer,) = yield from ask(self._settings.backend, [request])
        times = read_alignment(answer, len(task), len(self._excerpt))
        starts = times.starts()

        words = []
        offset = 0
        for passage in passages:
            own = []
            for word in split_words(self._settings.tokenizer, passage.tokens):
                first, last = offset + word.start, offset + word.end
                start, end = self._excerpt.seconds(starts[first], starts[last])
                probability = statistics.fmean(times.probabilities[first:last])
                own.append(SpokenWord(start, end, word.text, probability))
            words.append(tuple(own))
            offset += len(passage.tokens)
        return words
