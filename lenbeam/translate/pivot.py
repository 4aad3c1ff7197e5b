"""The way through English, for a language pair that has no model of its own.

Both steps of a string are one decoding. So runs, streams and futures need not know of the second
model, and one part of a call is in its second step while the next is in its first.
"""

from collections.abc import Sequence
from dataclasses import replace

from lenbeam.errors import SentenceError
from lenbeam.options import Input, Options
from lenbeam.results import Flag, Translation
from lenbeam.text.alignment import Link, Range
from lenbeam.text.glossary import Glossary, Term
from lenbeam.text.terms import missing
from lenbeam.translate import strings
from lenbeam.translate.cutting import terms_in
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.rounds import Decoding
from lenbeam.translate.route import Route, check_translates, needs_one_model
from lenbeam.translate.settings import Settings
from lenbeam.translate.several import SeveralBackends, on_backend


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
        self.first = Settings(first, plain)
        self.backend = SeveralBackends(min(first.backend.lookahead, last.backend.lookahead))

    def pipelines(self) -> list[Pipeline]:
        return [self.first.pipeline, self.last.pipeline]

    def check(self, index: int, given: Input) -> Input:
        strings.check_input(self.first, index, Input(given.text, format=given.format))
        strings.check_budget(self.last, given)
        return given

    def translate(self, index: int, given: Input) -> Decoding[Translation]:
        text, glossary = given.text, self.last.glossary
        own = Input(text, format=given.format, aligned=given.aligned)
        terms = terms_in(self.first.of(own), index, text, glossary) if glossary else []
        names = Glossary.from_pairs((term.target, term.target) for term in terms if term.stays)
        first = self._aligning if terms or self.last.options.alignment else self.first
        english = yield from _step(first, index, own, names)
        # Its spans are back in place, where the last step finds them and protects them again.
        onward = given._replace(text=english.text, original=text)
        carried = Glossary.from_pairs(_in_english(term, english) for term in terms)
        try:
            found = yield from _step(self.last, index, onward, carried)
        except SentenceError as error:
            raise SentenceError(index, f"in English, on its way: {error.cause}") from None

        def whole(last: Translation) -> Translation:
            flags = (english.flags | last.flags) - {Flag.TERM_MISSED}
            if missing(terms, last.text):
                flags |= {Flag.TERM_MISSED}
            links = _chained(english.alignment, last.alignment)
            return replace(last, score=english.score + last.score, flags=flags, alignment=links)

        return replace(whole(found), alternatives=tuple(map(whole, found.alternatives)))


def _step(settings: Settings, index: int, given: Input, terms: Glossary) -> Decoding[Translation]:
    return on_backend(settings.pipeline.backend, strings.translate(settings, index, given, terms))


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
