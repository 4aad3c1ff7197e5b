"""The drop-in replacement for ctranslate2.Translator."""

import functools
import itertools
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lenbeam._util.files import LineError, stream_file
from lenbeam._util.outputs import replacing, writing
from lenbeam.compat.ctranslate2.loaded import FilePath, Loaded
from lenbeam.compat.ctranslate2.model import load_token_model
from lenbeam.compat.ctranslate2.results import (
    AsyncResult,
    ExecutionStats,
    GenerationStepResult,
    ScoringResult,
    TranslationResult,
)
from lenbeam.compat.ctranslate2.tasks import Outcome, Scoring, Tokens, Translating
from lenbeam.compat.devices import DeviceBackend
from lenbeam.errors import SentenceError
from lenbeam.models.checkpoint import Network
from lenbeam.models.importers.ctranslate2.token_model import TokenModel

Pair = tuple[Tokens, Tokens | None]


class Translator(Loaded[TokenModel]):
    """It takes CTranslate2's arguments, and also opens a Hugging Face folder or hub name."""

    def _read_model(self) -> tuple[TokenModel, Network, bool]:
        model = load_token_model(self._path)
        return model, model.network, model.is_int8

    def translate_batch(
        self,
        source: Sequence[Tokens],
        target_prefix: Sequence[Tokens | None] | None = None,
        *,
        asynchronous: bool = False,
        **options: Any,
    ) -> list[Any]:
        pairs = list(_pairs(source, target_prefix or None))
        model, backend = self._ready()
        return _batch(backend, Translating.from_options(model, options), pairs, asynchronous)

    def translate_iterable(
        self,
        source: Iterable[Tokens],
        target_prefix: Iterable[Tokens | None] | None = None,
        max_batch_size: int = 32,
        batch_type: str = "examples",
        **options: Any,
    ) -> Iterator[TranslationResult]:
        options |= {"max_batch_size": max_batch_size, "batch_type": batch_type}
        model, backend = self._ready()
        task = Translating.from_options(model, options)
        return _stream(backend, task, _pairs(source, target_prefix))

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
        sources = _read_tokens(source_path, source_tokenize_fn)
        prefixes = _read_tokens(target_path, target_tokenize_fn) if target_path else None
        results = self.translate_iterable(sources, prefixes, return_scores=True, **options)
        with _writing_lines(output_path, source_path) as write:
            for result in results:
                tokens, examples = tokens + len(result.hypotheses[0]), examples + 1
                for found, score in zip(result.hypotheses, result.scores, strict=True):
                    text = (target_detokenize_fn or " ".join)(found)
                    write(f"{score:g} ||| {text}" if with_scores else text)
        return ExecutionStats(tokens, examples, 1000 * (time.perf_counter() - begun))

    def score_batch(
        self,
        source: Sequence[Tokens],
        target: Sequence[Tokens],
        *,
        asynchronous: bool = False,
        **options: Any,
    ) -> list[Any]:
        model, backend = self._ready()
        task = Scoring.from_options(model, options)
        return _batch(backend, task, list(_pairs(source, target)), asynchronous)

    def score_iterable(
        self,
        source: Iterable[Tokens],
        target: Iterable[Tokens],
        max_batch_size: int = 64,
        batch_type: str = "examples",
        **options: Any,
    ) -> Iterator[ScoringResult]:
        options |= {"max_batch_size": max_batch_size, "batch_type": batch_type}
        model, backend = self._ready()
        return _stream(backend, Scoring.from_options(model, options), _pairs(source, target))

    def score_file(
        self,
        source_path: FilePath,
        target_path: FilePath,
        output_path: FilePath,
        *,
        read_batch_size: int = 0,
        with_tokens_score: bool = False,
        source_tokenize_fn: Callable[[str], Tokens] | None = None,
        target_tokenize_fn: Callable[[str], Tokens] | None = None,
        target_detokenize_fn: Callable[[list[str]], str] | None = None,
        **options: Any,
    ) -> ExecutionStats:
        """Each line has the mean log-probability and the target, and then perhaps each token's."""
        begun, tokens, examples = time.perf_counter(), 0, 0
        sources = _read_tokens(source_path, source_tokenize_fn)
        targets = _read_tokens(target_path, target_tokenize_fn)
        results = self.score_iterable(sources, targets, **options)
        with _writing_lines(output_path, source_path) as write:
            for result in results:
                scores = result.log_probs
                tokens, examples = tokens + len(scores), examples + 1
                text = (target_detokenize_fn or " ".join)(result.tokens)
                each = " |||" + "".join(f" {s:g}" for s in scores) if with_tokens_score else ""
                write(f"{sum(scores) / max(len(scores), 1):g} ||| {text}{each}")
        return ExecutionStats(tokens, examples, 1000 * (time.perf_counter() - begun))

    def generate_tokens(
        self,
        source: Tokens,
        target_prefix: Tokens | None = None,
        *,
        return_log_prob: bool = False,
        **options: Any,
    ) -> Iterator[GenerationStepResult]:
        """Greedy search or sampling, a token at a time. Closing the generator stops it."""
        model, backend = self._ready()
        task = Translating.from_options(model, options, beam_size=1)
        if not (requests := task.requests(0, source, target_prefix)):
            return
        request = requests[0]
        job = backend.submit([replace(request, traced=True)])
        try:
            for step, (token, log_probability) in enumerate(job.steps(0)):
                ends = token == model.network.spec.eos and step >= len(request.prefix.tokens)
                yield GenerationStepResult(
                    step,
                    token,
                    model.target.tokens[token],
                    log_probability if return_log_prob else None,
                    ends or step + 1 == request.cap,
                )
            task.ranked(job.wait())  # For its errors and warnings.
        finally:
            job.cancel()


def _batch(
    backend: DeviceBackend, task: Translating | Scoring, pairs: list[Pair], asynchronous: bool
) -> list[Any]:
    if not asynchronous:
        return _submit(backend, task, dict(enumerate(pairs)), list).result()  # type: ignore[no-any-return]
    # Longest first, as the engine orders the sentences of one job.
    order = sorted(range(len(pairs)), key=lambda index: -len(pairs[index][0]))
    started = {index: _submit(backend, task, {index: pairs[index]}, next) for index in order}
    return [started[index] for index in range(len(pairs))]


def _stream(
    backend: DeviceBackend, task: Translating | Scoring, pairs: Iterator[Pair]
) -> Iterator[Any]:
    """An error comes after the results before it."""
    ahead: deque[AsyncResult[Any]] = deque()
    for index in itertools.count():
        try:
            if (pair := next(pairs, None)) is None:
                break
            ahead.append(_submit(backend, task, {index: pair}, next))
        except Exception:
            yield from (each.result() for each in ahead)
            raise
        while ahead and (ahead[0].done() or len(ahead) >= backend.lookahead):
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


def _submit(
    backend: DeviceBackend,
    task: Translating | Scoring,
    pairs: dict[int, Pair],
    gather: Callable[[Iterator[Any]], Any],
) -> AsyncResult[Any]:
    """One job for the pairs, by their indices. `gather` makes its result of theirs."""
    requests = {index: task.requests(index, *pair) for index, pair in pairs.items()}
    job = backend.submit([request for own in requests.values() for request in own])

    def fetch() -> Any:
        try:
            results = iter(job.wait())
        except SentenceError as error:
            owners = [index for index, own in requests.items() for _ in own]
            raise SentenceError(owners[error.index], error.cause) from None
        outcomes = [
            Outcome(*pairs[index], own, [next(results) for _ in own])
            for index, own in requests.items()
        ]
        # The caller is waiting, so a second pass goes ahead of later sentences' first.
        finished = task.results(outcomes, lambda more: backend.submit(more, urgent=True).wait())
        return gather(iter(finished))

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


def _read_tokens(path: FilePath, tokenize: Callable[[str], Tokens] | None) -> Iterator[Tokens]:
    for line in stream_file(Path(path)):
        yield tokenize(line) if tokenize else [token for token in line.split(" ") if token]


@contextmanager
def _writing_lines(path: FilePath, source: FilePath) -> Iterator[Callable[[str], object]]:
    """The file appears whole or not at all. A sentence's error gets its line in `source`."""
    # The caller's own functions run meanwhile, and their errors are not this file's.
    blamed = functools.partial(writing, Path(path))
    with ExitStack() as stack:
        with blamed():
            file = stack.enter_context(replacing(Path(path)))

        def write(line: str) -> None:
            with blamed():
                file.write(f"{line}\n".encode())

        try:
            yield write
        except SentenceError as error:
            raise LineError(os.fspath(source), error.index + 1, error.cause) from None
        with blamed():
            stack.close()
