"""One segment as the model sees it, its requests, and the drafts that their results give."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import (
    Bans,
    Prefix,
    Pruning,
    SearchRequest,
    Stopping,
    default_cap,
)
from lenbeam.backends.sources import expected_length
from lenbeam.driver.decoding import Decoding, ask
from lenbeam.models.profile import Framing
from lenbeam.results import Attention, Flag
from lenbeam.text.alignment import Alignment, Link
from lenbeam.text.glossary import Term
from lenbeam.text.inline.masking import STYLES, Protected, readable
from lenbeam.text.inline.spans import Kind
from lenbeam.text.ordinary import Ordinary
from lenbeam.text.segments import Segment
from lenbeam.text.terms import missing, with_terms
from lenbeam.translate.attention import replace_unknown
from lenbeam.translate.quality import checks as guard
from lenbeam.translate.quality import coverage as meaning
from lenbeam.translate.settings import LengthRules, Settings, TableCache
from lenbeam.translate.quality.spelling import Spellings, spell


@dataclass(slots=True, unsafe_hash=True)  # Not frozen, which would take five times as long to make.
class Draft:
    text: str
    written: str = ""  # By the model, with stand-ins for the spans.
    score: float = 0.0
    log_probability: float = 0.0
    length: int = 0
    flags: frozenset[Flag] = frozenset()
    attention: tuple[Attention, ...] = ()
    links: tuple[Link, ...] = ()
    missed: tuple[Term, ...] = ()
    coverage: meaning.Coverage | None = field(default=None, compare=False)
    broke_off: bool = False


@dataclass
class Sentence:
    settings: Settings
    segment: Segment
    terms: tuple[Term, ...] = ()  # Of the glossary, that it has.
    # How it is shown: with which stand-ins; in which framing; and with which terms given, each as
    # a span of that kind.
    style: str = STYLES[0]
    framing: Framing | None = None
    given: dict[Term, Kind] = field(default_factory=dict)
    spellings: Spellings = field(default_factory=dict)  # Which its searches find.

    def __post_init__(self) -> None:
        pipeline, reader = self.settings.pipeline, self.settings.reader
        self.codec, text, spans = pipeline.codec, self.segment.text, self.segment.spans
        self._protected: Protected | None = None
        self._ordinary: Ordinary | None = None
        if reader:
            if self.given:
                own = with_terms(self.segment, self.given, reader, escapes=self.settings.escapes)
                self._protected = Protected(text, own[0], reader, self.style, own[1])
            elif spans or self.settings.escapes or self.settings.options.alignment:
                self._protected = Protected(text, spans, reader, self.style)
            text = self._protected.text if self._protected else readable(text, reader)
            languages = pipeline.source_language, pipeline.target_language
            self._ordinary = Ordinary(text, self.codec.tokenizer, *languages, self.segment.cut)
            text = self._ordinary.text
        self._plain = text
        self.shown = self.framing.before + text + self.framing.after if self.framing else text

    @cached_property
    def source(self) -> list[int]:
        """Empty if the model would see nothing."""
        return self.codec.source(self.shown) or []

    def size(self) -> int:
        return max(len(self.source) - self.codec.overhead(), 1)

    def request(
        self, lengths: LengthRules, length: float | None = None, tables: TableCache | None = None
    ) -> SearchRequest:
        """`tables` keeps the policy's tables for other sentences with the same `lengths`."""
        pipeline, beam = self.settings.pipeline, self.settings.options.beam
        spec, (policy, shortest, longest, no_repeat_ngram) = pipeline.spec, lengths
        banned = pipeline.banned[bool(self.settings.allows_unknown or self.spellings)]
        cap = longest or min(
            max(default_cap(expected_length(self.source)), shortest), spec.max_target
        )
        known = {} if tables is None else tables
        if (key := (self.size(), cap)) not in known:
            known[key] = policy.for_source(key[0]).tables(cap, min_length=shortest)
        return SearchRequest(
            pipeline.members.joined(self.shown, self.source),
            spec.start,
            known[key],
            beam=beam,
            n_best=beam,  # The rest cost nothing, and may serve.
            target_length=length,
            prefix=Prefix(self.codec.frame.forced),
            bans=Bans(banned, no_repeat_ngram),
            stopping=Stopping(narrows=spec.narrowing_beam),
            # They would drop the wordings that reach a given length, before it matters.
            pruning=self.settings.pruning if length is None and shortest == 1 else Pruning(),
            heads=self.settings.heads,
        )

    def search(self, request: SearchRequest) -> Decoding[Answer]:
        backend = self.settings.pipeline.backend
        if self.settings.speller:
            result = yield from self.settings.speller.search(backend, request, self.spellings)
        else:
            (result,) = yield from ask(backend, [request])
        return result

    def drafts(
        self,
        request: SearchRequest,
        result: Answer,
        expected: guard.Expectation | None = None,
        *,
        judged: bool = False,
    ) -> Iterator[Draft]:
        """Their lengths are held against `expected`. Their meaning is `judged`, or not."""
        pipeline = self.settings.pipeline
        for found in result.hypotheses:
            if (written := self._written(found)) is None:
                continue
            length = len(found.tokens) + (not found.capped)
            flags = guard.faults(self._plain, written, length, expected) if expected else set()
            may_break = pipeline.profile.training_cutoff is not None and not found.capped
            broke_off = may_break and guard.breaks_off(self._plain, written, length)
            if broke_off and Flag.LOOP not in flags:
                flags.add(Flag.TOO_SHORT)
            seen = meaning.coverage(pipeline, self.source, found) if judged else None
            if judged and pipeline.judges_meaning:
                if seen and seen.is_suspect:
                    flags.add(Flag.UNFAITHFUL)
                if meaning.is_copy(self._plain, written):
                    flags.add(Flag.UNTRANSLATED)
            text, is_sure, links = self._finished(found, written)
            missed = missing(self.terms, text) if self.terms else ()
            if found.capped:
                flags.add(Flag.LENGTH_CAP)
            if not is_sure:
                flags.add(Flag.SPAN_GUESSED)
            if missed:
                flags.add(Flag.TERM_MISSED)
            plain = found.log_probability
            score = plain if request.budget else found.score
            yield Draft(
                text,
                written,
                score,
                plain,
                length,
                frozenset(flags),
                self._attention(found),
                links,
                missed,
                seen,
                broke_off,
            )

    def _finished(self, found: Hypothesis, written: str) -> tuple[str, bool, tuple[Link, ...]]:
        """With its case and its spans; whether those are surely in place; and its alignment."""
        text = self._ordinary.finish(written) if self._ordinary else written
        settings, protected = self.settings, self._protected
        if not (self.segment.spans or self.given or settings.escapes or settings.options.alignment):
            return text, True, ()
        align = functools.cache(functools.partial(self._align, found, text))
        if protected is None:
            return text, True, tuple(align().links())
        restored = protected.restore(text, align, escapes=settings.escapes)
        links = protected.links(align(), restored) if settings.options.alignment else ()
        return restored.text, restored.is_sure, tuple(links)

    def _align(self, found: Hypothesis, text: str) -> Alignment:
        codec, source = self.codec, self._plain
        if found.aligned is None or (heads := self.settings.pipeline.heads) is None:
            return Alignment.in_order(source, text)
        weights = heads.weights(found, codec, len(self.source))
        read = codec.source_pieces(self.shown)[codec.text_range(len(self.source))]
        written = codec.target_pieces(found.tokens[len(codec.frame.forced) :][: len(weights)])
        if self.framing:
            skipped = len(codec.tokenizer.encode(self.framing.before.strip()))
            read, written, weights = read[skipped:], written[skipped:], weights[skipped:, skipped:]
        return Alignment.of(source, text, (read, written), weights)

    def _written(self, found: Hypothesis) -> str | None:
        if self.settings.speller and self.codec.has_stray_byte(found.tokens):
            return None
        if self.settings.dictionary is not None and found.attention is not None:
            text = replace_unknown(self.codec, self.shown, found, self.settings.dictionary)
        else:
            text = self.codec.decode(found.tokens)
        if self.framing:
            text = self.framing.in_translation.sub("", text)
        return spell(text, self.spellings) if self.spellings else text

    def _attention(self, found: Hypothesis) -> tuple[Attention, ...]:
        if not self.settings.options.attention or found.attention is None:
            return ()
        source = self.codec.source_pieces(self.shown)
        weights = tuple(map(tuple, found.attention[:, : len(source)].tolist()))
        return (Attention(source, self.codec.target_pieces(found.whole(self.codec.eos)), weights),)
