"""The drop-in replacement for ctranslate2.models.Whisper, on which faster-whisper runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from lenbeam._native import MAX_BEAM
from lenbeam._util.checks import check_count
from lenbeam.backends import Answer, Backend, Hypothesis
from lenbeam.backends.requests import LengthRequest, SearchRequest
from lenbeam.backends.sources import Audio
from lenbeam.compat.ctranslate2.loaded import Loaded
from lenbeam.compat.ctranslate2.results import AsyncResult
from lenbeam.compat.ctranslate2.search import UNLIMITED, SearchOptions, refuse_lacking
from lenbeam.compat.ctranslate2.storage import EncodedWindows, StorageView
from lenbeam.compat.devices import answers_to
from lenbeam.errors import OptionError
from lenbeam.models.checkpoint import Network
from lenbeam.models.loading import load_speech_model
from lenbeam.models.spec import FRAMES_PER_POSITION
from lenbeam.models.speech import SpeechModel
from lenbeam.speech import alignment, requests
from lenbeam.speech.windows import window_of_features

DEFAULT_SUPPRESSED = -1  # In `suppress_tokens`, it stands for those of the model's config.


@dataclass(frozen=True)
class WhisperGenerationResult:
    sequences: list[list[str]]
    sequences_ids: list[list[int]]
    scores: list[float]
    no_speech_prob: float
    logits: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class WhisperAlignmentResult:
    alignments: list[tuple[int, int]]
    text_token_probs: list[float]


WhisperGenerationResultAsync = AsyncResult


class Whisper(Loaded[SpeechModel]):
    """It takes CTranslate2's arguments, and also opens a Hugging Face folder or hub name."""

    def _read_model(self) -> tuple[SpeechModel, Network, bool]:
        model = load_speech_model(self._path)
        self.n_mels = model.spec.mel_bins
        self.num_languages = model.special.translate - model.special.start - 1
        self.is_multilingual = bool(model.languages())
        return model, model, model.is_int8

    def encode(self, features: StorageView, to_cpu: bool = False) -> StorageView:
        """Runs the encoder once, for any number of calls of the other methods."""
        model, backend = self._ready()
        windows = _windows(model, features)
        answers_to(backend, [LengthRequest(window) for window in windows])
        positions = max(map(len, windows), default=0)
        return EncodedWindows(windows, [len(windows), positions, model.spec.width])

    def detect_language(self, features: StorageView) -> list[list[tuple[str, float]]]:
        """Returns for each window the languages' tokens and probabilities, likeliest first."""
        model, backend = self._ready()
        if not self.is_multilingual:
            raise OptionError(f"{model.name} knows only English, so it detects no language")
        windows = _windows(model, features)
        answers = answers_to(backend, [requests.detection_request(model, each) for each in windows])
        detected = [requests.read_detection(model, answer).languages for answer in answers]
        return [[(f"<|{code}|>", share) for code, share in each.items()] for each in detected]

    def generate(
        self,
        features: StorageView,
        prompts: Sequence[Sequence[int] | Sequence[str]],
        *,
        asynchronous: bool = False,
        **options: Any,
    ) -> list[Any]:
        model, backend = self._ready()
        own = {each.name for each in fields(_Generating)} - {"model"}
        refuse_lacking({name: options[name] for name in options.keys() - own})
        task = _Generating(model=model, **{name: options[name] for name in options.keys() & own})
        windows = _windows(model, features)
        _check_batch(windows, "prompts", prompts)
        searches = [task.requests(*pair) for pair in zip(windows, prompts, strict=True)]
        if asynchronous:
            return [task.start(backend, each) for each in searches]
        answers = iter(answers_to(backend, [request for each in searches for request in each]))
        return [task.result(each[0], [next(answers) for _ in each]) for each in searches]

    def align(
        self,
        features: StorageView,
        start_sequence: Sequence[int],
        text_tokens: Sequence[Sequence[int]],
        num_frames: int | Sequence[int],
        *,
        median_filter_width: int = alignment.FILTER_WIDTH,
    ) -> list[WhisperAlignmentResult]:
        """Returns for each window the path of its text through its first `num_frames` frames."""
        model, backend = self._ready()
        windows = _windows(model, features)
        frames = (
            list(num_frames) if isinstance(num_frames, Sequence) else [num_frames] * len(windows)
        )
        _check_batch(windows, "text_tokens", text_tokens)
        _check_batch(windows, "num_frames", frames)
        if check_count("median_filter_width", median_filter_width, 99) % 2 == 0:
            raise OptionError(f"median_filter_width must be odd, not {median_filter_width}")
        task = _token_ids(model, "start_sequence", start_sequence)
        texts = [_token_ids(model, "text_tokens", each) for each in text_tokens]
        room = model.spec.max_target - len(task) - 2
        if not task or any(len(text) > room for text in texts):
            raise OptionError(f"align needs a start_sequence, and at most {room} text_tokens")
        scores = [
            alignment.alignment_request(model, window, task, text)
            for window, text in zip(windows, texts, strict=True)
        ]
        results = []
        for answer, count in zip(answers_to(backend, scores), frames, strict=True):
            sound = check_count("num_frames", count, UNLIMITED, lowest=0) // FRAMES_PER_POSITION
            times = alignment.read_alignment(answer, len(task), sound, median_filter_width)
            results.append(WhisperAlignmentResult(times.path, times.probabilities))
        return results


@dataclass(kw_only=True)
class _Generating(SearchOptions):
    model: SpeechModel
    beam_size: int = 5
    max_length: int = 448
    return_scores: bool = False
    return_no_speech_prob: bool = False
    max_initial_timestamp_index: int = 50
    suppress_blank: bool = True
    suppress_tokens: Sequence[int] | None = (DEFAULT_SUPPRESSED,)

    def __post_init__(self) -> None:
        self.check_search()
        check_count("max_length", self.max_length, UNLIMITED, lowest=2)
        latest = self.max_initial_timestamp_index
        check_count("max_initial_timestamp_index", latest, UNLIMITED, lowest=0)
        given = list(self.suppress_tokens or ())
        suppressed = _token_ids(self.model, "suppress_tokens", [t for t in given if t >= 0])
        if DEFAULT_SUPPRESSED in given:
            suppressed += self.model.suppressed
        at_start = self.model.suppressed_at_start if self.suppress_blank else ()
        self.model = replace(self.model, suppressed=suppressed, suppressed_at_start=at_start)

    def requests(self, window: Audio, given: Sequence[int] | Sequence[str]) -> list[SearchRequest]:
        model, prompt = self.model, _token_ids(self.model, "a prompt", given)
        if model.special.start not in prompt:
            raise OptionError("a prompt lacks the token <|startoftranscript|>")
        forced_steps = requests.text_start(model.special, prompt) - 1
        longest = min(self.max_length, model.spec.max_target)
        cap = min(self.max_length // 2, longest - forced_steps)
        if cap < 1:
            raise OptionError(f"a prompt of {len(prompt)} tokens fills the max_length of {longest}")
        tables = requests.whisper_tables(cap, self.length_penalty)
        opening = min(self.max_initial_timestamp_index + 1, model.spec.vocabulary)
        plain = requests.transcript_request(model, window, prompt, self.beam_size, tables, opening)
        bans = plain.bans._replace(
            no_repeat_ngram=self.no_repeat_ngram_size, repetition_penalty=self.repetition_penalty
        )
        # All that finish, since `result` ranks them again.
        return self.samples_of(replace(plain, n_best=MAX_BEAM, bans=bans, stopping=self.stopping()))

    def start(self, backend: Backend, searches: list[SearchRequest]) -> AsyncResult[Any]:
        job = backend.submit(searches)
        return AsyncResult(job, lambda: self.result(searches[0], job.wait()))

    def result(self, request: SearchRequest, answers: list[Answer]) -> WhisperGenerationResult:
        found = [self._scored(request, each) for answer in answers for each in answer.hypotheses]
        best = sorted(found, key=lambda pair: -pair[0])[: self.num_hypotheses]
        return WhisperGenerationResult(
            [[self.model.vocabulary[token] for token in tokens] for _, tokens in best],
            [tokens for _, tokens in best],
            [score for score, _ in best] if self.return_scores else [],
            requests.no_speech_probability(answers[0]) if self.return_no_speech_prob else 0.0,
        )

    def _scored(self, request: SearchRequest, found: Hypothesis) -> tuple[float, list[int]]:
        """The search's tables are only near this for the shortest and the longest hypotheses."""
        tokens = requests.transcript_tokens(request, found)
        if not tokens and self.length_penalty > 0:
            return -math.inf, tokens
        return found.log_probability / max(len(tokens), 1) ** self.length_penalty, tokens


def _windows(model: SpeechModel, features: StorageView) -> list[Audio]:
    if isinstance(features, EncodedWindows):
        return features.windows
    if not isinstance(features, StorageView):
        raise OptionError(f"features must be a StorageView, not {type(features).__name__}")
    spec, batch = model.spec, np.asarray(features, np.float32)
    frames = FRAMES_PER_POSITION * spec.max_source
    if batch.ndim != 3 or batch.shape[1] != spec.mel_bins or not 0 < batch.shape[2] <= frames:
        raise OptionError(
            f"features must have the shape [windows, {spec.mel_bins}, {frames}], "
            f"not {list(batch.shape)}"
        )
    if not np.isfinite(batch).all():
        raise OptionError("the features hold NaN or infinity")
    positions = math.ceil(batch.shape[2] / FRAMES_PER_POSITION)
    return [window_of_features(np.ascontiguousarray(each.T), positions) for each in batch]


def _check_batch(windows: list[Audio], name: str, given: Sequence[Any]) -> None:
    if len(given) != len(windows):
        raise OptionError(f"{name} has {len(given)} entries, for {len(windows)} windows")


def _token_ids(model: SpeechModel, what: str, tokens: Sequence[int] | Sequence[str]) -> list[int]:
    ids = []
    for token in tokens:
        if isinstance(token, str) and token in model.vocabulary:
            ids.append(model.vocabulary.index(token))
        elif isinstance(token, Integral) and 0 <= int(token) < model.spec.vocabulary:
            ids.append(int(token))
        else:
            raise OptionError(f"{what} has {token!r}, which is not in the vocabulary")
    return ids


__all__ = [
    "Whisper",
    "WhisperAlignmentResult",
    "WhisperGenerationResult",
    "WhisperGenerationResultAsync",
]
