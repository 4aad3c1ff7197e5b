"""The decoding of one excerpt: its search, what that skipped, and its words' times."""

import itertools
import statistics
from dataclasses import replace

from lenbeam.driver.decoding import Decoding, answer_to, together
from lenbeam.results import Flag, SpeechSegment, SpokenWord
from lenbeam.speech import guards
from lenbeam.speech.alignment import alignment_request, read_alignment
from lenbeam.speech.guards import Passage, TimeRange
from lenbeam.speech.pauses import Excerpt
from lenbeam.speech.requests import (
    Detection,
    detection_request,
    read_detection,
    task_tokens,
)
from lenbeam.speech.search import SpeechSettings, WindowSearch
from lenbeam.speech.windows import SHORT, window_of
from lenbeam.speech.words import split_words, without_stretches
from lenbeam.translate.quality.draft import Draft

MOST_DEPTH = 2  # A part of a window may be heard again, and then a part of that.


class Listener:
    """Hears one excerpt. `detect` comes first, and has its window encoded for all that follows.

    Attributes:
        dropped: Where a guard has dropped what the model wrote, in this hearing or in a part's.
    """

    _detection: Detection
    _language: str
    _passages: list[Passage]

    def __init__(self, settings: SpeechSettings, excerpt: Excerpt, depth: int = 0) -> None:
        self._settings = settings
        self._model = settings.model
        self._excerpt = excerpt
        self._depth = depth
        thinning = SHORT if settings.is_fast or depth else None
        self._window = window_of(excerpt.samples.ravel(), self._model.spec, thinning)
        self.dropped: list[TimeRange] = []

    def detect(self) -> Decoding[Detection]:
        request = detection_request(self._model, self._window)
        answer = yield from answer_to(self._settings.backend, request)
        self._detection = read_detection(self._model, answer)
        return self._detection

    def transcribe(self, language: str) -> Decoding[list[SpeechSegment]]:
        self._language = language
        search = WindowSearch(self._settings, self._excerpt, self._window, language)
        first = yield from search.first()
        if guards.is_invented(first, self._detection, was_skipped=self._depth > 0):
            for passage in search.passages[first]:
                self.dropped.append(self._excerpt.seconds(passage.start, passage.end))
            return []
        draft = yield from search.repaired(first)
        self._passages = search.passages[draft]
        if Flag.LOOP in first.flags and guards.is_in_no_language(self._detection):
            # On noise, a repair only makes the words look likelier.
            draft = replace(draft, flags=first.flags)
        segments = yield from self._segments(draft)
        if Flag.LOOP in draft.flags:
            if not segments:  # Nothing is left to carry the flag.
                self.dropped.append(self._excerpt.seconds(0, len(self._excerpt)))
            return segments
        if self._depth == MOST_DEPTH:
            on_music = [each for each in segments if guards.is_on_music(each, self._detection)]
            self.dropped += [(each.start, each.end) for each in on_music]
            return [each for each in segments if each not in on_music]
        decodings = list(map(self._filled_in, self._passages, segments))
        for start, end in guards.skipped_ranges(self._passages, self._excerpt):
            decodings.append(self._heard_again(start, end))
        heard = yield from together(decodings)
        return sorted(itertools.chain(*heard), key=lambda segment: segment.start)

    def _filled_in(self, passage: Passage, segment: SpeechSegment) -> Decoding[list[SpeechSegment]]:
        """Gives the segment, or what its two halves have if it has skipped some of that."""
        seconds = self._excerpt.speech_seconds(passage.start, passage.end)
        if not guards.falls_short(segment.text, seconds, guards.THIN_SHARE):
            return [segment]
        heard = yield from self._heard_again(passage.start, passage.end, in_halves=True)
        if guards.is_on_music(segment, self._detection):
            if not heard:
                self.dropped.append((segment.start, segment.end))
            return heard
        text = " ".join(each.text for each in heard)
        return heard if guards.says_more(text, segment.text) else [segment]

    def _heard_again(
        self, start: int, end: int, *, in_halves: bool = False
    ) -> Decoding[list[SpeechSegment]]:
        """Gives what is said in a range of positions, and not in the passages on either side."""
        passages = self._passages
        before = [passage.tokens for passage in passages if passage.end <= start]
        after = [passage.tokens for passage in passages if passage.start >= end]
        neighbours = " ".join(map(self._settings.text_of, before[-1:] + after[:1]))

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
        segments = yield from listener.transcribe(self._language)
        self.dropped += listener.dropped
        return segments

    def _segments(self, draft: Draft) -> Decoding[list[SpeechSegment]]:
        passages = self._passages
        words: list[tuple[SpokenWord, ...]] = [()] * len(passages)
        if self._settings.times_words and passages:
            words = yield from self._words(passages)
        is_loop = Flag.LOOP in draft.flags or guards.is_repetitive(draft.text)
        segments = []
        for passage, own in zip(passages, words, strict=True):
            start, end = self._excerpt.seconds(passage.start, passage.end)
            if own:
                start, end = own[0].start, own[-1].end
            text = self._settings.text_of(passage.tokens)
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
        task = task_tokens(self._model, self._language, self._settings.task)
        text = [token for passage in passages for token in passage.tokens]
        request = alignment_request(self._model, self._window, task, text)
        answer = yield from answer_to(self._settings.backend, request)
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
            words.append(tuple(without_stretches(own)))
            offset += len(passage.tokens)
        return words
