"""Admits requests for texts, and hands them to the running batches."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

from starlette.concurrency import run_in_threadpool

from lenbeam import Translation, detect_language, detect_source
from lenbeam.server import metrics
from lenbeam.server.languages import ServedLanguages, ServedPair, name_of
from lenbeam.server.limits import Limits
from lenbeam.server.memory import Turns
from lenbeam.server.refusal import LanguageRefusal, Refusal, busy

SMALL_CALL = 4096  # Characters.
LEAST_SIZE = 256  # Characters that even the shortest text counts as.
LARGE_SHARE = 8  # One place in so many may go to a large call, so those cannot shut others out.


class TextResult(NamedTuple):
    translation: Translation
    source: str
    confidence: float | None  # From 0 to 1, if the source was detected.


class Texts:
    """It is used from the event loop alone."""

    def __init__(self, languages: ServedLanguages, limits: Limits, max_models: int) -> None:
        self._languages = languages
        self._limits = limits
        self._running = 0
        self._large = 0
        self._turns = Turns()
        # A pair takes at most two models, so those of the last few pairs are still loaded.
        self._recent: deque[ServedPair] = deque(maxlen=max_models // 2)
        self._loading: defaultdict[ServedPair, asyncio.Lock] = defaultdict(asyncio.Lock)
        metrics.queue.set_function(lambda: self._running)

    def check_room(self) -> None:
        if self._running >= self._limits.max_queue:
            raise busy("requests")

    async def translate(
        self, texts: list[str], source: str | None, target: str, **options: Any
    ) -> list[TextResult]:
        """With no `source`, each text's own is detected. Cancelling it frees the batches."""
        source, target = self._languages.resolve(source, target)
        if len(texts) > self._limits.max_texts:
            raise Refusal(f"The request exceeds the limit of {self._limits.max_texts:,} texts.")
        size = sum(max(len(text), LEAST_SIZE) for text in texts)
        is_large = size > SMALL_CALL
        with self._place(is_large):
            async with self._turns.of_size(size) if is_large else nullcontext():
                results = await self._translate(texts, source, target, is_large, options)
        for result in results:
            for flag in result.translation.flags:
                metrics.flags.labels(flag).inc()
        return results

    async def rank(self, text: str) -> list[tuple[str, float]]:
        self._languages.check_any()
        with self._place(False):
            return await run_in_threadpool(self._rank, text)

    async def _translate(
        self,
        texts: list[str],
        source: str | None,
        target: str,
        is_large: bool,
        options: dict[str, Any],
    ) -> list[TextResult]:
        readings: list[tuple[str, float | None]]  # Each text's language, and its probability.
        if source is None:
            readings = await run_in_threadpool(self._detect_each, texts, target)
        else:
            readings = [(source, None)] * len(texts)
        by_language: defaultdict[str, list[str]] = defaultdict(list)
        for text, (language, _) in zip(texts, readings, strict=True):
            by_language[language].append(text)

        translations: dict[str, Iterator[Translation]] = {}
        for language, group in by_language.items():
            if language == target:
                translations[language] = (Translation(text, 0) for text in group)
            else:
                pair = self._languages.pairs[target][language]
                translations[language] = iter(await self._run(pair, group, is_large, options))
        return [
            TextResult(next(translations[language]), language, probability)
            for language, probability in readings
        ]

    def _detect_each(self, texts: list[str], target: str) -> list[tuple[str, float | None]]:
        """Returns each text's source language and its probability."""
        sources = self._languages.pairs[target]
        readings: list[tuple[str, float | None]] = []
        for number, text in enumerate(texts, 1):
            language, probability = detect_source(text, sources, target)
            if language is None:  # The protocols name a language even for a text with no letters.
                language = "en" if "en" in sources else target
            if language != target and language not in sources:
                subject = f"Text {number}" if len(texts) > 1 else "The text"
                raise LanguageRefusal(
                    "source",
                    f"{subject} seems to be in {name_of(language)}, which this server does not "
                    f"translate into {name_of(target)}. If it is not, name the source language.",
                )
            readings.append((language, probability))
        return readings

    def _rank(self, text: str) -> list[tuple[str, float]]:
        """A text that is surely in none of the server's languages is not said to be in one."""
        codes = self._languages.codes
        language, probability = detect_source(text, codes, codes[0])
        if language is None or language in codes:
            return detect_language(text, codes)
        return [(language, probability)]

    @contextmanager
    def _place(self, is_large: bool) -> Iterator[None]:
        self.check_room()
        if is_large and self._large * LARGE_SHARE >= self._limits.max_queue:
            raise busy("large requests", 5)
        self._running += 1
        self._large += is_large
        try:
            yield
        finally:
            self._running -= 1
            self._large -= is_large

    async def _run(
        self, pair: ServedPair, texts: list[str], is_large: bool, options: dict[str, Any]
    ) -> list[Translation]:
        """`submit` may load a model, check a long text or index a glossary: not in the loop."""

        def submit() -> Future[list[Translation]]:
            return pair.translator.submit(texts, source=pair.source, target=pair.target, **options)

        if pair in self._recent and not (is_large or options.get("glossary")):
            future = submit()
        else:
            async with self._loading[pair]:  # So that a download holds only one thread.
                starting = asyncio.ensure_future(run_in_threadpool(submit))
                try:
                    future = await asyncio.shield(starting)
                except asyncio.CancelledError:
                    starting.add_done_callback(_abandon)
                    raise
        if pair in self._recent:
            self._recent.remove(pair)
        self._recent.append(pair)
        return await asyncio.wrap_future(future)


def _abandon(starting: "asyncio.Future[Future[Any]]") -> None:
    if not (starting.cancelled() or starting.exception()):
        starting.result().cancel()
