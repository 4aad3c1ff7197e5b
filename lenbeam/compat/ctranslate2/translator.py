"""The drop-in replacement for ctranslate2.Translator."""

import itertools
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lenbeam.backends.native import NativeBackend
from lenbeam.checks import check_choice, check_count
from lenbeam.compat.ctranslate2.model import load_model
from lenbeam.compat.ctranslate2.results import (
    AsyncResult,
    ExecutionStats,
    GenerationStepResult,
    ScoringResult,
    TranslationResult,
)
from lenbeam.compat.ctranslate2.tasks import Scoring, Tokens, Translating, refuse_lacking
from lenbeam.errors import OptionError, SentenceError
from lenbeam.files import LineError, replacing, stream_file, writing
from lenbeam.options import MAX_THREADS

PRECISIONS = {
    "auto": "int8",
    "int8": "int8",
    "int8_float32": "int8",
    "float32": "float32",
    "float": "float32",
}
Pair = tuple[Tokens, Tokens | None]
FilePath = str | os.PathLike[str]


class Translator:
    """It takes CTranslate2's arguments, and also opens a Hugging Face folder or hub name."""

    device = "cpu"
    model_is_loaded = True

    def __init__(
        self,
        model_path: FilePath,
        device: str = "cpu",
        *,
        device_index: int | list[int] = 0,
        compute_type: str | Mapping[str, str] = "default",
        inter_threads: int = 1,
        intra_threads: int = 0,
        max_queued_batches: int = 0,  # The engine's queue has no limit.
        **others: Any,
    ) -> None:
        refuse_lacking(others)
        check_choice("device", device, ["cpu", "auto"])
        if device_index not in (0, [0]):
            raise OptionError(f"lenbeam does not support device_index={device_index!r}")
        if isinstance(compute_type, Mapping):
            compute_type = compute_type.get("cpu", "default")
        check_choice("compute_type", compute_type, ["default", *PRECISIONS])
        check_count("inter_threads", inter_threads, MAX_THREADS)
        check_count("intra_threads", intra_threads, MAX_THREADS // inter_threads, lowest=0)
        self._model = load_model(os.fspath(model_path))
        precision = PRECISIONS.get(compute_type, "int8" if self._model.is_int8 else "float32")
        threads = int(inter_threads) * int(intra_threads) or None
        self._backend = NativeBackend(self._model.network, precision, threads)
        self.compute_type = "int8_float32" if precision == "int8" else precision
        self.device_index, self.num_translators = [0], inter_threads

    def translate_batch(
        self,
        source: Sequence[Tokens],
        target_prefix: Sequence[Tokens | None] | None = None,
        *,
        asynchronous: bool = False,
        **options: Any,
    ) -> list[Any]:
        pairs = list(_pairs(source, target_prefix or None))
        return self._batch(Translating.from_options(self._model, options), pairs, asynchronous)

    def translate_iterable(
        self,
        source: Iterable[Tokens],
        target_prefix: Iterable[Tokens | None] | None = None,
        max_batch_size: int = 32,
        batch_type: str = "examples",
        **options: Any,
    ) -> Iterator[TranslationResult]:
        options |= {"max_batch_size": max_batch_size, "batch_type": batch_type}
        task = Translating.from_options(self._model, options)
        return self._stream(task, _pairs(source, target_prefix))

    def translate_file(
        self,
        source_path: FilePath,
        output_path: FilePath,
        target_path: FilePath | None = None,
        *,
        read_batch_size: int = 0,  # It reads as far ahead as the engine needs.
        with_scores: bool = False,
        source_tokenize_fn: Callable[[str], Tokens] | None = None,
        target_tokenize_fn: Callable[[str], Tokens] | None = None,
        target_detokenize_fn: Callable[[list[str]], str] | None = None,
        **options: Any,
    ) -> ExecutionStats:
        begun, tokens, examples = time.perf_counter(), 0, 0
        sources = map(source_tokenize_fn or _split, stream_file(Path(source_path)))
        prefixes = (
            map(target_tokenize_fn or _split, stream_file(Path(target_path)))
            if target_path
            else None
        )
        results = self.translate_iterable(sources, prefixes, return_scores=True, **options)
        try:
            with writing(Path(output_path)), replacing(Path(output_path)) as file:
                for result in results:
                    tokens, examples = tokens + len(result.hypotheses[0]), examples + 1
                    for found, score in zip(result.hypotheses, result.scores, strict=True):
                        text = (target_detokenize_fn or " ".join)(found)
                        file.write(f"{f'{score:g} ||| ' if with_scores else ''}{text}\n".encode())
        except SentenceError as error:
            raise LineError(os.fspath(source_path), error.index + 1, error.cause) from None
        return ExecutionStats(tokens, examples, 1000 * (time.perf_counter() - begun))

    def score_batch(
        self,
        source: Sequence[Tokens],
        target: Sequence[Tokens],
        *,
        asynchronous: bool = False,
        **options: Any,
    ) -> list[Any]:
        task = Scoring.from_options(self._model, options)
        return self._batch(task, list(_pairs(source, target)), asynchronous)

    def score_iterable(
        self,
        source: Iterable[Tokens],
        target: Iterable[Tokens],
        max_batch_size: int = 64,
        batch_type: str = "examples",
        **options: Any,
    ) -> Iterator[ScoringResult]:
        options |= {"max_batch_size": max_batch_size, "batch_type": batch_type}
        task = Scoring.from_options(self._model, options)
        return self._stream(task, _pairs(source, target))

    def generate_tokens(
        self,
        source: Tokens,
        target_prefix: Tokens | None = None,
        *,
        return_log_prob: bool = False,
        **options: Any,
    ) -> Iterator[GenerationStepResult]:
        """Greedy search or sampling, a token at a time. Closing the generator stops it."""
        task = Translating.from_options(self._model, options, beam_size=1)
        if not (requests := task.requests(0, source, target_prefix)):
            return
        request = requests[0]
        job = self._backend.submit([replace(request, traced=True)])
        try:
            for step, (token, log_probability) in enumerate(job.steps(0)):
                ends = token == self._model.network.spec.eos and step >= len(request.prefix.tokens)
                yield GenerationStepResult(
                    step,
                    token,
                    self._model.target.tokens[token],
                    log_probability if return_log_prob else None,
                    ends or step + 1 == request.cap,
                )
            task.result(requests, job.wait())  # For its errors and warnings.
        finally:
            job.cancel()

    def _batch(
        self, task: Translating | Scoring, pairs: list[Pair], asynchronous: bool
    ) -> list[Any]:
        if not asynchronous:
            return self._submit(task, dict(enumerate(pairs)), list).result()  # type: ignore[no-any-return]
        # Longest first, as the engine orders the sentences of one job.
        order = sorted(range(len(pairs)), key=lambda index: -len(pairs[index][0]))
        started = {index: self._submit(task, {index: pairs[index]}, next) for index in order}
        return [started[index] for index in range(len(pairs))]

    def _stream(self, task: Translating | Scoring, pairs: Iterator[Pair]) -> Iterator[Any]:
        ahead: deque[AsyncResult[Any]] = deque()
        for index, pair in enumerate(pairs):
            ahead.append(self._submit(task, {index: pair}, next))
            while ahead and (ahead[0].done() or len(ahead) >= self._backend.lookahead):
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

    def _submit(
        self,
        task: Translating | Scoring,
        pairs: dict[int, Pair],
        gather: Callable[[Iterator[Any]], Any],
    ) -> AsyncResult[Any]:
        """One job for the pairs, by their indices. `gather` makes its result of theirs."""
        requests = {index: task.requests(index, *pair) for index, pair in pairs.items()}
        job = self._backend.submit([request for own in requests.values() for request in own])

        def fetch() -> Any:
            try:
                results = iter(job.wait())
            except SentenceError as error:
                owners = [index for index, own in requests.items() for _ in own]
                raise SentenceError(owners[error.index], error.cause) from None
            return gather(
                task.result(own, [next(results) for _ in own])
                if own
                else task.skipped(pairs[index][1])
                for index, own in requests.items()
            )

        return AsyncResult(job, fetch)


def _pairs(sources: Iterable[Tokens], targets: Iterable[Tokens | None] | None) -> Iterator[Pair]:
    missing: Any = object()
    if targets is None:
        yield from zip(sources, itertools.repeat(None))
        return
    for index, pair in enumerate(itertools.zip_longest(sources, targets, fillvalue=missing)):
        if any(side is missing for side in pair):
            lacking = "source" if pair[0] is missing else "target"
            raise SentenceError(index, f"has no {lacking}: there must be as many of each")
        yield pair


def _split(line: str) -> list[str]:
    return [token for token in line.split(" ") if token]
