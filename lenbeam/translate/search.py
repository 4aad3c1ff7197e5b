"""A segment's first search, and the further ones that its faults call for."""

import math
from dataclasses import replace
from typing import NamedTuple

from lenbeam._native import MAX_BEAM
from lenbeam.backends import Answer
from lenbeam.backends.requests import Draws, Pruning, SearchRequest
from lenbeam.driver.decoding import Decoding, together
from lenbeam.length.policies import Norm
from lenbeam.options import Sampling
from lenbeam.results import Flag
from lenbeam.text.inline.masking import STYLES
from lenbeam.text.inline.spans import Kind
from lenbeam.translate.quality import checks as guard
from lenbeam.translate.quality import coverage as meaning
from lenbeam.translate.sentence import Draft, Sentence
from lenbeam.translate.settings import TableCache

LEAST_BEAM = 4
LEAST_UNCOPIED = -1.0  # The mean log-probability of a translation that may replace a copy.
SURE_COPY = -0.12  # And that of a copy that is left alone.


class Decoded(NamedTuple):
    sentence: Sentence  # As it was shown for these drafts.
    drafts: list[Draft]
    predicted_length: int | None
    needs_cutting: bool = False  # Its translation broke off, and no other search would get further.

    @property
    def flags(self) -> frozenset[Flag]:
        return self.drafts[0].flags if self.drafts else frozenset()

    def better(
        self, sentence: Sentence, drafts: list[Draft], length: float | None = None
    ) -> "Decoded":
        """The one whose best draft has fewer faults, or else is nearer to `length`."""

        def badness(draft: Draft) -> tuple[int, int, float]:
            distance = abs(math.log(draft.length / length)) if length else 0
            return len(draft.flags - {Flag.TERM_MISSED}), len(draft.missed), distance

        if drafts and badness(drafts[0]) < badness(self.drafts[0]):
            return self._replace(sentence=sentence, drafts=drafts)
        return self


def decode(
    sentence: Sentence, length: float | None, wanted: int, tables: TableCache
) -> Decoding[Decoded]:
    """Gives up to `wanted` drafts. `length` takes the place of the predicted one."""
    settings, lengths = sentence.settings, sentence.settings.lengths
    if not sentence.source:
        return Decoded(sentence, [Draft(sentence.segment.text)], None)
    if sampling := settings.options.sampling:
        return (yield from _sample(sentence, sampling, length))
    result = yield from sentence.search(request := sentence.request(lengths, length, tables))
    expected = None
    # The caller's own lengths overrule the guards.
    if settings.reader and length is None and lengths.min_length == 1:
        expected = guard.Expectation.of(result.predicted_length, sentence.size())
        if lengths.max_length:
            expected = expected._replace(length=min(expected.length, lengths.max_length))
    retries = _Retries(length, wanted, expected)
    drafts = yield from retries.judged(sentence, request, result)
    best = Decoded(sentence, drafts, result.predicted_length)
    if not best.flags:
        return best
    if not retries.is_hopeless(drafts[0]):
        best = yield from retries.improve(best)
    return best._replace(needs_cutting=bool(expected) and best.drafts[0].broke_off)


def _sample(sentence: Sentence, sampling: Sampling, length: float | None) -> Decoding[Decoded]:
    """In the order of their drawing, and unguarded: a choice among them would be a bias."""
    plain = replace(sentence.request(sentence.settings.lengths, length), beam=1, n_best=1)
    numbers = range(sentence.settings.options.n_best)
    draws = (Draws.of(sampling, sentence.source, number, plain.cap) for number in numbers)
    results = yield from together(sentence.search(replace(plain, draws=each)) for each in draws)
    drafts = [draft for result in results for draft in sentence.drafts(plain, result)]
    return Decoded(sentence, drafts, results[0].predicted_length)


class _Retries(NamedTuple):
    length: float | None
    wanted: int
    expected: guard.Expectation | None  # None switches the guards off.

    def is_hopeless(self, draft: Draft) -> bool:
        """If the best hypothesis broke off, those that did not have mostly left something out."""
        return bool(self.expected) and draft.broke_off and Flag.LOOP not in draft.flags

    def judged(
        self, sentence: Sentence, request: SearchRequest, result: Answer
    ) -> Decoding[list[Draft]]:
        """Where text is handled, the drafts with no flag come first."""
        settings, sound, flagged = sentence.settings, list[Draft](), list[Draft]()
        asked_for = {Flag.LENGTH_CAP} if settings.lengths.max_length else set()
        drafts = sentence.drafts(request, result, self.expected, judged=bool(self.expected))
        for draft in drafts:
            if sentence.framing and any(draft.text == each.text for each in (*sound, *flagged)):
                continue  # They differed in that alone.
            if not (sound or flagged) and self.is_hopeless(draft):
                return [draft]
            # The best one gets the benefit of a second look. To the others, suspicion is enough.
            if Flag.UNFAITHFUL in draft.flags and not (sound or flagged):
                assert draft.coverage
                evidence = settings.pipeline, sentence.source, draft.coverage, draft.log_probability
                if not (yield from meaning.confirm(*evidence)):
                    draft.flags -= {Flag.UNFAITHFUL}
            (flagged if settings.reader and draft.flags - asked_for else sound).append(draft)
            if len(sound) == self.wanted:
                break
        return [*sound, *flagged][: self.wanted]

    def improve(self, best: Decoded) -> Decoding[Decoded]:
        if Flag.SPAN_GUESSED in best.flags:
            best = yield from self._try(best, replace(best.sentence, style=STYLES[1]))
        # A model is very sure of a copy if the text is in the target language already.
        is_sure = best.drafts[0].log_probability > SURE_COPY * best.drafts[0].length
        for framing in best.sentence.settings.pipeline.profile.framings:
            seen = best.drafts[0].coverage
            if Flag.UNFAITHFUL in best.flags and seen and seen.invented:
                framed = replace(best.sentence, framing=framing)
                best = yield from self._try(best, framed, careful=True)
        if Flag.UNFAITHFUL in best.flags or (Flag.UNTRANSLATED in best.flags and not is_sure):
            best = yield from self._try(best, best.sentence, _wider(best))
        if self.expected and (faults := best.flags & {Flag.TOO_SHORT, Flag.LOOP}):
            sentence, settings = best.sentence, best.sentence.settings
            limit = settings.lengths.max_length or settings.pipeline.spec.max_target
            firm = guard.constrained(sentence.source, faults, self.expected, limit)
            request = sentence.request(firm, max(self.expected.length, 1))
            best = yield from self._try(best, sentence, request, self.expected.length)
        # First the model sees each missing term in the source, and then only a stand-in for it.
        for kind in Kind.TERM, Kind.WORD:
            if Flag.TERM_MISSED in best.flags:
                given = best.sentence.given | dict.fromkeys(best.drafts[0].missed, kind)
                best = yield from self._try(best, replace(best.sentence, given=given))
        return best

    def _try(
        self,
        best: Decoded,
        sentence: Sentence,
        request: SearchRequest | None = None,
        aim: float | None = None,
        careful: bool = False,
    ) -> Decoding[Decoded]:
        settings = sentence.settings
        if not sentence.source or settings.pipeline.members.fault(sentence.shown, sentence.source):
            return best
        request = request or sentence.request(settings.lengths, self.length)
        if careful:  # The faithful wording begins with tokens that pruning would drop.
            request = replace(request, pruning=Pruning())
        drafts = yield from self.judged(sentence, request, (yield from sentence.search(request)))
        if Flag.UNTRANSLATED in best.flags:
            drafts = [d for d in drafts if d.log_probability >= LEAST_UNCOPIED * d.length]
        return best.better(sentence, drafts, aim)


def _wider(best: Decoded) -> SearchRequest:
    """With no shortcut and no pull towards a length. After a copy, with copying banned."""
    sentence, settings = best.sentence, best.sentence.settings
    request = sentence.request(settings.lengths._replace(policy=Norm()))
    # A pruned search was far narrower than its beam.
    beam = min(max(request.beam * (1 if request.pruning.margin else 2), LEAST_BEAM), MAX_BEAM)
    if Flag.UNTRANSLATED in best.flags:
        copies = meaning.copied_pairs(sentence.codec, sentence.shown)
        request = replace(request, bans=request.bans._replace(sequences=copies))
    return replace(request, beam=beam, n_best=beam, pruning=Pruning())
