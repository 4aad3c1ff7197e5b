"""Admits requests for texts, and hands them to the running batches."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple

from starlette.concurrency import run_in_threadpool

from lenbeam import Translation, detect_language, detect_source
from lenbeam.server import metrics
from lenbeam.server.languages import ServedLanguages, ServedPair
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import Refusal, busy

SMALL, LEAST = 4096, 256  # A small call's characters, and what a text counts as at least.
LARGE_SHARE = 8  # One place in so many may go to a large call, so those cannot shut others out.


class TextResult(NamedTuple):
    translation: Translation
    source: str
    confidence: float | None  # From 0 to 1, if the source was detected.


class Texts:
    """It is used from the event loop alone."""

    def __init__(self, languages: ServedLanguages, limits: Limits, max_models: int) -> None:
        self._languages, self._limits = languages, limits
        self._running = self._large = 0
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
        is_large = sum(max(len(text), LEAST) for text in texts) > SMALL
        with self._place(is_large):
            found: list[tuple[str, float | None]]
            if source is None:
                found = await run_in_threadpool(lambda: [self._detect(t, target) for t in texts])
            else:
                found = [(source, None)] * len(texts)
            done: dict[str, Iterator[Translation]] = {}
            for code in dict(found):
                own = [text for text, (read, _) in zip(texts, found, strict=True) if read == code]
                if code == target:
                    done[code] = (Translation(text, 0) for text in own)
                else:
                    pair = self._languages.pairs[target][code]
                    done[code] = iter(await self._run(pair, own, is_large, options))
        results = [TextResult(next(done[code]), code, confidence) for code, confidence in found]
        for flag in (flag for each in results for flag in each.translation.flags):
            metrics.flags.labels(flag).inc()
        return results

    async def rank(self, text: str) -> list[tuple[str, float]]:
        with self._place(False):
            return await run_in_threadpool(detect_language, text, self._languages.codes)

    def _detect(self, text: str, target: str) -> tuple[str, float | None]:
        """Returns the text's source language and its probability."""
        sources = self._languages.pairs[target]
        language, probability = detect_source(text, sources, target)
        if language is None:  # The protocols name a language even for a text with no letters.
            language = "en" if "en" in sources else target
        return language, probability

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
