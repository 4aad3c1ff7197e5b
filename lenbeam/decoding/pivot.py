"""The way through English, for a language pair that has no model of its own.

Both steps of a string are one decoding. So runs, streams and futures need not know of the second
model, and one part of a call is in its second step while the next is in its first.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lenbeam.backends import Backend, Job, Result
from lenbeam.backends.requests import Request
from lenbeam.decoding import strings
from lenbeam.decoding.pipeline import Pipeline
from lenbeam.decoding.rounds import Decoding
from lenbeam.decoding.route import Route, check_translates, needs_one_model
from lenbeam.decoding.settings import Settings
from lenbeam.errors import SentenceError
from lenbeam.options import Input, Options
from lenbeam.results import Flag, Translation
from lenbeam.text.alignment import Link, Range
from lenbeam.text.glossary import Glossary, Term
from lenbeam.text.terms import missing


class Pivot(Route):
    """The first step finds the best English. All that shapes the output is left to the last."""

    def __init__(self, first: Pipeline, last: Pipeline, options: Options) -> None:
        if options.attention or options.replace_unknown is not False:
            raise needs_one_model("attention" if options.attention else "replacing unknown words")
        super().__init__(Settings(last, options, first.source_language))
        check_translates(first)
        plain = Options(
            beam=options.beam, preset=options.preset, split=options.split, format=options.format
        )
        self._aligning = Settings(first, replace(plain, alignment=first.spec.attends()))
        self.first, self.backend = Settings(first, plain), _Both(first.backend, last.backend)

    def pipelines(self) -> list[Pipeline]:
        return [self.first.pipeline, self.last.pipeline]

    def check(self, index: int, given: Input) -> Input:
        strings.check_input(self.first, index, Input(given.text, format=given.format))
        strings.check_budget(self.last, given)
        return given

    def translate(self, index: int, given: Input) -> Decoding[Translation]:
        text, glossary = given.text, self.last.glossary
        own = Input(text, format=given.format, aligned=given.aligned)
        terms = strings.terms_in(self.first.of(own), index, text, glossary) if glossary else []
        names = Glossary.from_pairs((term.target, term.target) for term in terms if term.stays)
        first = self._aligning if terms or self.last.options.alignment else self.first
        english = yield from _on_first(strings.translate(first, index, own, names))
        # Its spans are back in place, where the last step finds them and protects them again.
        onward = given._replace(text=english.text, original=text)
        carried = Glossary.from_pairs(_in_english(term, english) for term in terms)
        try:
            found = yield from strings.translate(self.last, index, onward, carried)
        except SentenceError as error:
            raise SentenceError(index, f"in English, on its way: {error.cause}") from None

        def whole(last: Translation) -> Translation:
            flags = (english.flags | last.flags) - {Flag.TERM_MISSED}
            if missing(terms, last.text):
                flags |= {Flag.TERM_MISSED}
            links = _chained(english.alignment, last.alignment)
            return replace(last, score=english.score + last.score, flags=flags, alignment=links)

        return replace(whole(found), alternatives=tuple(map(whole, found.alternatives)))


def _in_english(term: Term, english: Translation) -> tuple[str, str]:
    """The words that the term became, and what they must become."""
    ranges = [
        written
        for (start, end), written in english.alignment
        if term.start < end and start < term.end
    ]
    if term.stays or not ranges:
        return term.target, term.target
    return english.text[min(ranges)[0] : max(ranges)[1]], term.target


def _chained(first: Sequence[Link], last: Sequence[Link]) -> tuple[Link, ...]:
    targets: dict[Range, list[Range]] = {}
    for middle, target in last:
        targets.setdefault(middle, []).append(target)
    return tuple(
        sorted({(source, target) for source, middle in first for target in targets.get(middle, ())})
    )


class _ForFirst(NamedTuple):
    request: Request


def _on_first(decoding: Decoding[Translation]) -> Decoding[Translation]:
    """Marks its requests, for `_Both`."""
    try:
        requests = next(decoding)
        while True:
            marked: list[Any] = [_ForFirst(request) for request in requests]
            requests = decoding.send((yield marked))
    except StopIteration as stop:
        answer: Translation = stop.value
        return answer


class _Both:
    """Two back ends as one."""

    def __init__(self, first: Backend, last: Backend) -> None:
        self._first, self._last = first, last
        self.lookahead = min(first.lookahead, last.lookahead)

    def submit(self, requests: Sequence[Request | _ForFirst], *, urgent: bool = False) -> Job:
        first = {n: each.request for n, each in enumerate(requests) if isinstance(each, _ForFirst)}
        last = {n: each for n, each in enumerate(requests) if not isinstance(each, _ForFirst)}
        return _Jobs(
            [
                (backend.submit(list(share.values()), urgent=urgent), list(share))
                for backend, share in ((self._first, first), (self._last, last))
                if share
            ]
        )


class _Jobs(NamedTuple):
    shares: list[tuple[Job, list[int]]]  # Each job, and the places of its requests among all.

    def over(self) -> bool:
        return all(job.over() for job, _ in self.shares)

    def wait(self) -> list[Result]:
        results: dict[int, Result] = {}
        for job, places in self.shares:
            try:
                results.update(zip(places, job.wait(), strict=True))
            except SentenceError as error:
                self.cancel()
                raise SentenceError(places[error.index], error.cause) from None
        return [results[place] for place in range(len(results))]

    def watch(self, wake: Callable[[], None]) -> None:
        if running := next((job for job, _ in self.shares if not job.over()), None):
            running.watch(wake)
        else:
            wake()

    def cancel(self) -> None:
        for job, _ in self.shares:
            job.cancel()
