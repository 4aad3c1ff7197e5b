"""One segment's searches, and the drafts that they give."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from lenbeam.backends import Hypothesis, Request, Result
from lenbeam.backends.rules import Budget, Rules
from lenbeam.checkpoints.spec import ModelSpec
from lenbeam.decoding import guard
from lenbeam.decoding.rounds import Decoding
from lenbeam.options import SearchOptions
from lenbeam.results import Flag
from lenbeam.text.codec import Codec
from lenbeam.text.protection import STYLES, Protected
from lenbeam.text.readable import Reader
from lenbeam.text.segments import Segment


@dataclass(frozen=True)
class Draft:
    text: str
    written: str = ""  # By the model, with stand-ins for the spans.
    score: float = 0.0
    length: int = 0
    flags: frozenset[Flag] = frozenset()


@dataclass(frozen=True)
class Sentence:
    """With no `reader`, the segment goes to the model as it is, and the model's word is final."""

    segment: Segment
    spec: ModelSpec
    codec: Codec
    options: SearchOptions
    reader: Reader | None = None
    style: str = STYLES[0]

    @cached_property
    def _protected(self) -> Protected | None:
        return self.reader and Protected(
            self.segment.text, self.segment.spans, self.reader, self.style
        )

    @cached_property
    def shown(self) -> str:
        return self._protected.text if self._protected else self.segment.text

    @cached_property
    def source(self) -> list[int]:
        """Empty if the model would see nothing."""
        return self.codec.source(self.shown) or []

    def size(self) -> int:
        return max(len(self.source) - self.codec.overhead(), 1)

    def request(
        self, options: SearchOptions, length: float | None = None, budget: Budget | None = None
    ) -> Request:
        spec, frame = self.spec, self.codec.frame
        unwanted = [spec.pad] if options.allow_unknown else [spec.pad, spec.unknown]
        cap = options.cap(len(self.source), spec.max_target)
        return Request(
            self.source,
            options.beam,
            options.n_best and options.beam,  # The rest cost nothing, and may serve.
            tuple(token for token in unwanted if token is not None and token != spec.eos),
            options.policy.tables(cap, min_length=options.min_length),
            length,
            frame.start,
            frame.forced,
            Rules(no_repeat_ngram=options.no_repeat_ngram),
            budget,
        )

    def draft(self, hypothesis: Hypothesis, expected: guard.Expectation | None = None) -> Draft:
        written, length = (
            self.codec.decode(hypothesis.tokens),
            len(hypothesis.tokens) + (not hypothesis.capped),
        )
        text, sure = (
            self._protected.restore(written)
            if self._protected and self.segment.spans
            else (written, True)
        )
        flags = guard.faults(self.shown, written, length, expected) if expected else set()
        flags |= {
            flag
            for flag, holds in [(Flag.LENGTH_CAP, hypothesis.capped), (Flag.SPAN_GUESSED, not sure)]
            if holds
        }
        return Draft(text, written, hypothesis.score, length, frozenset(flags))

    def decode(self, length: float | None, wanted: int) -> Decoding["Decoded"]:
        """Gives up to `wanted` drafts. `length` takes the place of the predicted one."""
        options = self.options
        if not self.source:
            return Decoded(self, [Draft(self.segment.text)], None)
        (result,) = yield [self.request(options, length)]
        # The caller's own lengths overrule the guard's.
        guarded = self.reader and length is None and options.min_length == 1
        expected = guard.Expectation.of(result.predicted_length, self.size()) if guarded else None
        if expected and options.max_length:
            expected = expected._replace(length=min(expected.length, options.max_length))
        best = Decoded(self, self._drafts(result, expected, wanted), result.predicted_length)

        if best.drafts and Flag.SPAN_GUESSED in best.drafts[0].flags:
            other = replace(self, style=STYLES[1])
            if len(other.source) <= self.spec.max_source:
                (result,) = yield [other.request(options, length)]
                best = best.better(other, other._drafts(result, expected, wanted))
        if (
            expected
            and best.drafts
            and (found := best.drafts[0].flags & {Flag.TOO_SHORT, Flag.LOOP})
        ):
            sentence = best.sentence
            firm = guard.constrained(
                options, sentence.source, found, expected, self.spec.max_target
            )
            (result,) = yield [sentence.request(firm, max(expected.length, 1))]
            best = best.better(
                sentence, sentence._drafts(result, expected, wanted), expected.length
            )
        return best

    def _drafts(
        self, result: Result, expected: guard.Expectation | None, wanted: int
    ) -> list[Draft]:
        """Where text is handled, those with no flag come first."""
        drafts: Iterator[Draft] = (self.draft(each, expected) for each in result.hypotheses)
        sound, flagged = [], []
        for draft in drafts:
            (flagged if self.reader and draft.flags - self._asked_for() else sound).append(draft)
            if len(sound) == wanted:
                break
        return [*sound, *flagged][:wanted]

    def _asked_for(self) -> set[Flag]:
        return {Flag.LENGTH_CAP} if self.options.max_length else set()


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
