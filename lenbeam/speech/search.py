"""Searches one window for its transcript, carries on where that breaks off, and repairs a loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lenbeam.backends import Backend, Hypothesis
from lenbeam.backends.requests import SearchRequest
from lenbeam.backends.sources import Audio
from lenbeam.driver.decoding import Decoding, answer_to
from lenbeam.models.profile import Profile
from lenbeam.models.speech import SECONDS_PER_POSITION, SpeechModel
from lenbeam.options import Tables
from lenbeam.results import Flag
from lenbeam.speech import guards
from lenbeam.speech.guards import Passage
from lenbeam.speech.pauses import Excerpt
from lenbeam.speech.requests import (
    task_tokens,
    transcript_request,
    transcript_tokens,
    whisper_tables,
)
from lenbeam.tokenizers.tokenizer import Tokenizer
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.quality.repairs import Attempt, Retry, repair, steered

MOST_TOKENS_PER_SECOND = 30  # Some scripts take three tokens for a letter.
FEWEST_ALLOWED_TOKENS = 24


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

    def text_of(self, tokens: list[int]) -> str:
        return " ".join(self.tokenizer.decode(tokens).split())


class WindowSearch:
    """Attributes:
    passages: Those of each draft that it has given.
    """

    def __init__(
        self, settings: SpeechSettings, excerpt: Excerpt, window: Audio, language: str
    ) -> None:
        self._settings = settings
        self._special = settings.model.special
        self._excerpt = excerpt
        self._window = window
        self._prompt = [*settings.context, *task_tokens(settings.model, language, settings.task)]
        most = math.ceil(len(excerpt) * SECONDS_PER_POSITION * MOST_TOKENS_PER_SECOND)
        room = settings.model.spec.max_target - len(self._prompt) - 2  # An alignment has two more.
        self._cap = min(FEWEST_ALLOWED_TOKENS + most, room)
        self.passages: dict[Draft, list[Passage]] = {}

    def first(self) -> Decoding[Draft]:
        return self._draft(self._request())

    def repaired(self, first: Draft) -> Decoding[Draft]:
        def search(retry: Retry) -> Decoding[list[Draft]]:
            assert retry.window  # The repair of a loop is the expected length.
            pulled = steered(self._request(), retry.window, self._cap)
            delayed = self._request(pulled.tables).tables  # The prompt's steps come first.
            draft = yield from self._draft(replace(pulled, tables=delayed))
            return [draft]

        expected = guards.expectation(self._excerpt.speech_seconds(), first)
        best = yield from repair(Attempt([first]), search, expected, Profile())
        return best.drafts[0]

    def _request(self, tables: Tables | None = None, begun: Sequence[int] = ()) -> SearchRequest:
        """EOS cannot come straight after the tokens that are `begun`."""
        model, beam = self._settings.model, self._settings.beam
        tables = tables or whisper_tables(self._cap)
        return transcript_request(model, self._window, [*self._prompt, *begun], beam, tables)

    def _best(self, request: SearchRequest) -> Decoding[Hypothesis]:
        """Gives it without the prompt's tokens."""
        answer = yield from answer_to(self._settings.backend, request)
        best = answer.hypotheses[0]
        return best._replace(tokens=transcript_tokens(request, best))

    def _draft(self, request: SearchRequest) -> Decoding[Draft]:
        found = yield from self._best(request)
        while not found.capped and self._breaks_off(found.tokens):
            longer = yield from self._best(self._request(begun=found.tokens))
            if not guards.carries_on(longer, found):
                break
            found = longer._replace(log_probability=found.log_probability + longer.log_probability)

        passages = self._read_passages(found.tokens)
        text = [token for passage in passages for token in passage.tokens]
        length = len(text) + 2 * len(passages) + 1  # With the timestamps and EOS.
        confidence = found.log_probability / (len(found.tokens) + 1)
        draft = Draft(
            self._settings.text_of(text),
            log_probability=confidence * length,
            length=length,
            capped=found.capped,
        )
        if guards.loops(draft, guards.expectation(self._excerpt.speech_seconds(), draft)):
            draft.flags = frozenset({Flag.LOOP})
        self.passages[draft] = passages
        return draft

    def _breaks_off(self, tokens: list[int]) -> bool:
        """Tells whether a transcript ends with the timestamp that opens a passage of speech.

        Whisper was trained to leave the last passage of a full window to the next window.
        """
        positions = [token - self._special.first_timestamp for token in tokens[-2:]]
        if len(positions) < 2 or min(positions) < 0 or len(tokens) + 1 >= self._cap:
            return False
        return self._excerpt.speech_seconds(positions[1]) >= guards.LEAST_WORD

    def _read_passages(self, tokens: list[int]) -> list[Passage]:
        """One that lacks its last timestamp runs to the end. One of marks alone is dropped."""
        passages = []
        start = 0
        text: list[int] = []
        for token in tokens:
            if token < self._special.eos:
                text.append(token)
            elif token >= self._special.first_timestamp:
                # A search that carries on does not know the timestamps before it.
                position = max(token - self._special.first_timestamp, start)
                passages.append(Passage(start, position, text))
                start = position
                text = []
        passages.append(Passage(start, len(self._excerpt), text))
        written = [passage for passage in passages if self._has_words(passage)]
        return [passage for passage in written if not guards.is_on_silence(passage, self._excerpt)]

    def _has_words(self, passage: Passage) -> bool:
        return any(map(str.isalnum, self._settings.text_of(passage.tokens)))
