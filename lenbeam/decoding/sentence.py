"""One segment's searches, and the drafts that they give."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from lenbeam.backends import Hypothesis, Result
from lenbeam.backends.requests import (
    Bans,
    Draws,
    Prefix,
    SearchRequest,
    Shortcuts,
    Stopping,
    default_cap,
)
from lenbeam.decoding import guard
from lenbeam.decoding.attention import replace_unknown
from lenbeam.decoding.rounds import Decoding, together
from lenbeam.decoding.settings import LengthRules, Settings
from lenbeam.decoding.spelling import Spellings, spell
from lenbeam.options import Sampling
from lenbeam.results import Attention, Flag
from lenbeam.text.codec import Codec
from lenbeam.text.ordinary import Ordinary
from lenbeam.text.protection import STYLES, Protected
from lenbeam.text.segments import Segment


@dataclass(frozen=True)
class Draft:
    text: str
    written: str = ""  # By the model, with stand-ins for the spans.
    score: float = 0.0
    log_probability: float = 0.0
    length: int = 0
    flags: frozenset[Flag] = frozenset()
    attention: tuple[Attention, ...] = ()


@dataclass(frozen=True)
class Sentence:
    settings: Settings
    segment: Segment
    style: str = STYLES[0]
    spellings: Spellings = field(default_factory=dict)  # Which its first search finds.

    @property
    def codec(self) -> Codec:
        return self.settings.pipeline.codec

    @cached_property
    def _protected(self) -> Protected | None:
        if (reader := self.settings.reader) is None:
            return None
        return Protected(self.segment.text, self.segment.spans, reader, self.style)

    @cached_property
    def _ordinary(self) -> Ordinary | None:
        if self._protected is None:
            return None
        pipeline = self.settings.pipeline
        languages = pipeline.source_language, pipeline.target_language
        return Ordinary(self._protected.text, self.codec.tokenizer, *languages)

    @cached_property
    def shown(self) -> str:
        return self._ordinary.text if self._ordinary else self.segment.text

    @cached_property
    def source(self) -> list[int]:
        """Empty if the model would see nothing."""
        return self.codec.source(self.shown) or []

    def size(self) -> int:
        return max(len(self.source) - self.codec.overhead(), 1)

    def request(self, lengths: LengthRules, length: float | None = None) -> SearchRequest:
        pipeline, beam = self.settings.pipeline, self.settings.options.beam
        spec, (policy, shortest, longest, no_repeat_ngram) = pipeline.spec, lengths
        allowed = self.settings.allows_unknown or self.spellings
        unwanted = [spec.pad] if allowed else [spec.pad, spec.unknown]
        banned = tuple(token for token in unwanted if token is not None and token != spec.eos)
        cap = longest or min(max(default_cap(len(self.source)), shortest), spec.max_target)
        return SearchRequest(
            pipeline.joined(self.shown, self.source),
            spec.start,
            policy.for_source(self.size()).tables(cap, min_length=shortest),
            beam=beam,
            n_best=beam,  # The rest cost nothing, and may serve.
            target_length=length,
            prefix=Prefix(self.codec.frame.forced),
            bans=Bans(banned, no_repeat_ngram),
            stopping=Stopping(narrows=spec.narrowing_beam),
            # They would drop the wordings that reach a given length, before it matters.
            shortcuts=self.settings.shortcuts if length is None and shortest == 1 else Shortcuts(),
        )

    def drafts(
        self, request: SearchRequest, result: Result, expected: guard.Expectation | None = None
    ) -> Iterator[Draft]:
        for found in result.hypotheses:
            if (written := self._written(found)) is None:
                continue
            text = self._ordinary.finish(written) if self._ordinary else written
            length = len(found.tokens) + (not found.capped)
            flags = guard.faults(self.shown, written, length, expected) if expected else set()
            if found.capped:
                flags.add(Flag.LENGTH_CAP)
            if self._protected and self.segment.spans:
                text, sure = self._protected.restore(text)
                if not sure:
                    flags.add(Flag.SPAN_GUESSED)
            plain = _log_probability(found, request, result)
            score = plain if request.budget else found.score
            yield Draft(
                text, written, score, plain, length, frozenset(flags), self._attention(found)
            )

    def _written(self, found: Hypothesis) -> str | None:
        if self.settings.dictionary is not None and found.attention is not None:
            return replace_unknown(self.codec, self.shown, found, self.settings.dictionary)
        text = self.codec.decode(found.tokens)
        return spell(text, self.spellings) if self.spellings else text

    def _attention(self, found: Hypothesis) -> tuple[Attention, ...]:
        if not self.settings.options.attention or found.attention is None:
            return ()
        source = self.codec.source_pieces(self.shown)
        weights = tuple(map(tuple, found.attention[:, : len(source)].tolist()))
        return (Attention(source, self.codec.target_pieces(found.whole(self.codec.eos)), weights),)

    def _search(self, request: SearchRequest) -> Decoding[Result]:
        if self.settings.speller:
            return (yield from self.settings.speller.search(request, self.spellings))
        (result,) = yield [request]
        return result

    def _sample(self, sampling: Sampling, length: float | None) -> Decoding["Decoded"]:
        """In the order of their drawing, and unguarded: a choice among them would be a bias."""
        plain = replace(self.request(self.settings.lengths, length), beam=1, n_best=1)
        numbers = range(self.settings.options.n_best)
        draws = (Draws.of(sampling, self.source, number, plain.cap) for number in numbers)
        results = yield from together(self._search(replace(plain, draws=each)) for each in draws)
        drafts = [draft for result in results for draft in self.drafts(plain, result)]
        return Decoded(self, drafts, results[0].predicted_length)

    def decode(self, length: float | None, wanted: int) -> Decoding["Decoded"]:
        """Gives up to `wanted` drafts. `length` takes the place of the predicted one."""
        lengths, pipeline = self.settings.lengths, self.settings.pipeline
        if not self.source:
            return Decoded(self, [Draft(self.segment.text)], None)
        if sampling := self.settings.options.sampling:
            return (yield from self._sample(sampling, length))
        result = yield from self._search(request := self.request(lengths, length))
        # The caller's own lengths overrule the guard's.
        guarded = self.settings.reader and length is None and lengths.min_length == 1
        expected = guard.Expectation.of(result.predicted_length, self.size()) if guarded else None
        if expected and lengths.max_length:
            expected = expected._replace(length=min(expected.length, lengths.max_length))
        drafts = self._sound_first(self.drafts(request, result, expected), wanted)
        best = Decoded(self, drafts, result.predicted_length)

        def again(sentence: Sentence, request: SearchRequest) -> Decoding[list[Draft]]:
            (result,) = yield [request]
            return self._sound_first(sentence.drafts(request, result, expected), wanted)

        if drafts and Flag.SPAN_GUESSED in drafts[0].flags:
            other = replace(self, style=STYLES[1])
            if not pipeline.fault(other.shown, other.source):
                best = best.better(other, (yield from again(other, other.request(lengths, length))))
        if expected and drafts and (faults := best.drafts[0].flags & {Flag.TOO_SHORT, Flag.LOOP}):
            sentence = best.sentence
            limit = lengths.max_length or pipeline.spec.max_target
            firm = guard.constrained(sentence.source, faults, expected, limit)
            drafts = yield from again(sentence, sentence.request(firm, max(expected.length, 1)))
            best = best.better(sentence, drafts, expected.length)
        return best

    def _sound_first(self, drafts: Iterator[Draft], wanted: int) -> list[Draft]:
        """Where text is handled, those with no flag come first."""
        sound: list[Draft] = []
        flagged: list[Draft] = []
        for draft in drafts:
            (flagged if self.settings.reader and draft.flags - self._asked_for() else sound).append(
                draft
            )
            if len(sound) == wanted:
                break
        return [*sound, *flagged][:wanted]

    def _asked_for(self) -> set[Flag]:
        return {Flag.LENGTH_CAP} if self.settings.lengths.max_length else set()


@dataclass(frozen=True)
class Decoded:
    sentence: Sentence  # As it was shown for these drafts.
    drafts: list[Draft]
    predicted_length: int | None

    def better(
        self, sentence: Sentence, drafts: list[Draft], length: float | None = None
    ) -> "Decoded":
        """The one whose best draft has fewer flags, or else is nearer to `length`."""

        def badness(draft: Draft) -> tuple[int, float]:
            return len(draft.flags), abs(math.log(draft.length / length)) if length else 0

        if drafts and badness(drafts[0]) < badness(self.drafts[0]):
            return replace(self, sentence=sentence, drafts=drafts)
        return self


def _log_probability(found: Hypothesis, request: SearchRequest, result: Result) -> float:
    """Its score, without what the length policy and a budget did to it."""
    tables, last = request.tables, len(found.tokens) - found.capped
    total = (found.score - tables.offset[last]) / tables.scale[last]
    if not found.capped:
        length = request.target_length or result.predicted_length or 1
        total -= tables.eos_bonus[last] - tables.length_weight * math.log(length)
    if request.budget:
        charged = found.tokens[len(request.prefix.tokens) :]
        total += request.budget.cost * request.budget.widths[charged].sum(dtype=int)
    return float(total)
