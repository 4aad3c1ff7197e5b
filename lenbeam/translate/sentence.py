"""One segment on its way to the model and back: what the model sees, and the drafts it gives."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import Pruning, ScoreRequest, SearchRequest, default_cap
from lenbeam.driver.decoding import Decoding, answer_to, ask
from lenbeam.pieces import plain
from lenbeam.results import Attention
from lenbeam.text.alignment import Alignment, Range, locate
from lenbeam.text.casing import Truecased, without_opening_capital
from lenbeam.text.edge_marks import mend_edges
from lenbeam.text.glossary import Term
from lenbeam.text.inline.masking import Masked, readable
from lenbeam.text.readable import Reader
from lenbeam.text.segments import Segment
from lenbeam.text.terms import missing, with_terms
from lenbeam.tokenizers.origins import source_ranges
from lenbeam.tokenizers.tokenizer import bare
from lenbeam.translate.attention import replace_unknown
from lenbeam.translate.quality.checks import Criteria, Expectation, check
from lenbeam.translate.quality.coverage import measure_coverage
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.quality.repairs import Presentation
from lenbeam.translate.quality.replies import (
    confirm_doubt,
    doubted_start,
    doubted_without_heads,
    is_reply,
)
from lenbeam.translate.quality.spelling import Spellings, spell
from lenbeam.translate.settings import Settings

MOST_WORDS_IN_LABEL = 4
LONGEST_LABEL = 16  # In tokens.


@dataclass
class Sentence:
    """On the way in, a segment is masked, truecased and framed. `drafts` undoes each of those."""

    settings: Settings
    segment: Segment
    terms: tuple[Term, ...] = ()  # Those of the glossary that it has.
    presentation: Presentation = Presentation()
    spellings: Spellings = field(default_factory=dict)  # Its searches add to them.

    def __post_init__(self) -> None:
        pipeline = self.settings.pipeline
        reader = self.settings.reader
        self.codec = pipeline.codec
        self._masked: Masked | None = None
        self._truecased: Truecased | None = None
        text = self.segment.text
        if reader:
            self._masked = self._mask(reader)
            text = self._masked.text if self._masked else readable(text, reader)
        if reader and not pipeline.profile.knows_capitals:
            self._truecased = Truecased(text, self.codec.tokenizer, pipeline.source_language)
            text = self._truecased.text
        framing = self.presentation.framing
        self._unframed = text
        self.shown = framing.before + text + framing.after if framing else text

    @cached_property
    def source(self) -> list[int]:
        """The tokens of `shown`. There are none if the model would see nothing."""
        return self.codec.source(self.shown) or []

    def size(self) -> int:
        """Returns the number of its own tokens, with EOS."""
        return max(len(self.source) - self.codec.overhead(), 1)

    def presented(self, presentation: Presentation) -> "Sentence":
        if presentation == self.presentation:
            return self
        return replace(self, presentation=presentation)

    def request(self, length: float | None = None) -> SearchRequest:
        """Returns the search that the options ask for. `length` replaces the predicted one."""
        settings = self.settings
        pipeline = settings.pipeline
        lengths = settings.lengths
        cap = lengths.max_length
        if cap is None:
            cap = max(default_cap(self.codec.cap_basis(self.source)), lengths.min_length)
            cap = min(cap, pipeline.spec.max_target)
        bans = settings.bans
        if self.spellings:
            bans = bans._replace(tokens=pipeline.banned(allows_unknown=True))
        # Pruning would drop the wordings that reach a given length, before that matters.
        may_prune = length is None and lengths.min_length == 1 and not self._is_label()
        return SearchRequest(
            pipeline.members.joined(self.shown, self.source),
            pipeline.spec.start,
            settings.tables(self.size(), cap),
            beam=settings.beam,
            n_best=settings.beam,  # The runners-up cost nothing, and may serve.
            target_length=length,
            prefix=settings.prefix,
            bans=bans,
            stopping=settings.stopping,
            pruning=settings.pruning if may_prune else Pruning(),
            countdown=pipeline.countdown(length),
            heads=settings.heads,
        )

    def search(self, request: SearchRequest) -> Decoding[Answer]:
        backend = self.settings.pipeline.backend
        if self.settings.speller:
            return self.settings.speller.search(backend, request, self.spellings)
        return answer_to(backend, request)

    def score(
        self, hypothesis: Hypothesis, sources: Sequence[list[int]]
    ) -> Decoding[list[Sequence[float]]]:
        """Returns the log-probabilities of its tokens but the forced ones, for each source."""
        pipeline = self.settings.pipeline
        target = hypothesis.whole(pipeline.spec.eos)
        requests = [ScoreRequest(source, pipeline.spec.start, target) for source in sources]
        answers = yield from ask(pipeline.backend, requests)
        return [answer.log_probabilities[len(self.codec.frame.forced) :] for answer in answers]

    def confirm_doubt(self, draft: Draft) -> Decoding[bool]:
        """Tells whether the draft's doubted start really is a reply."""
        pipeline = self.settings.pipeline
        return confirm_doubt(
            self._unframed, draft.written, draft.doubted, pipeline.members, pipeline.backend
        )

    def criteria(
        self, expected: Expectation | None = None, judges_meaning: bool = False
    ) -> Criteria:
        pipeline = self.settings.pipeline
        cutoff = pipeline.profile.training_cutoff
        return Criteria(self._unframed, pipeline.target_language, expected, cutoff, judges_meaning)

    def drafts(
        self, answer: Answer, expected: Expectation | None = None, *, with_coverage: bool = False
    ) -> Iterator[Draft]:
        """Yields a checked draft for each hypothesis that can be spelt, best first.

        Lengths are checked only against `expected`, and meaning only `with_coverage`.
        """
        pipeline = self.settings.pipeline
        criteria = self.criteria(expected, with_coverage and pipeline.judges_meaning)
        for hypothesis in answer.hypotheses:
            written = self.written(hypothesis)
            if written is None:
                continue
            draft = Draft(
                self._in_style_of_source(written),
                written,
                hypothesis.score,
                hypothesis.log_probability,
                length=len(hypothesis.tokens) + (not hypothesis.capped),
                capped=hypothesis.capped,
                is_reply=self.codec.is_prompted and self._is_reply(hypothesis, written),
            )
            if self._is_aligned():
                self._restore(draft, hypothesis)
            if self.terms:
                draft.missed_terms = missing(self.terms, draft.pieces)
            if self.settings.options.attention:
                draft.attention = self._attention(hypothesis)
            if with_coverage and pipeline.coverage_heads and hypothesis.aligned is not None:
                draft.coverage = measure_coverage(
                    hypothesis, self.source, self.codec, pipeline.coverage_heads
                )
            if expected and criteria.judges_meaning and self.codec.is_prompted:
                draft.doubted = self._doubted_start(draft, hypothesis)
            draft.flags = check(draft, criteria)
            yield draft

    def written(self, hypothesis: Hypothesis) -> str | None:
        """Returns its text without the framing, or None if it holds what is no character."""
        settings = self.settings
        if settings.speller and self.codec.has_stray_byte(hypothesis.tokens):
            return None
        if settings.dictionary is not None and hypothesis.attention is not None:
            text = replace_unknown(self.codec, self.shown, hypothesis, settings.dictionary)
        else:
            text = self.codec.decode(hypothesis.tokens)
        if self.presentation.framing:
            text = self.presentation.framing.in_translation.sub("", text)
        return spell(text, self.spellings) if self.spellings else text

    def _is_reply(self, hypothesis: Hypothesis, written: str) -> bool:
        lines = self.codec.tokenizer.decode(hypothesis.tokens).strip().splitlines()
        return len(lines) > 1 or is_reply(self._unframed, written)

    def _doubted_start(self, draft: Draft, hypothesis: Hypothesis) -> str:
        heads = self.settings.pipeline.heads
        if heads is None or hypothesis.aligned is None or not hypothesis.tokens:
            return doubted_without_heads(self._unframed, draft.written, draft.confidence)
        attention = heads.weights(hypothesis, self.codec, len(self.source)).sum(axis=1)
        return doubted_start(self._unframed, draft.written, attention / heads.strength, self.codec)

    def _is_aligned(self) -> bool:
        """Whether it has spans to put back, or the caller wants its links."""
        return self._masked is not None or self.settings.options.alignment

    def _is_label(self) -> bool:
        """A few words leave the model in doubt, so pruning loses most, and a full beam is cheap."""
        if self.settings.beam == 1 or not self.settings.reader:
            return False
        return self.size() <= LONGEST_LABEL and self._unframed.count(" ") < MOST_WORDS_IN_LABEL

    def _mask(self, reader: Reader) -> Masked | None:
        """Returns None if there is nothing to hide from the model or to put back."""
        style = self.presentation.sentinel_style
        if self.presentation.terms:
            pieces = with_terms(self.segment, dict(self.presentation.terms), reader)
            return Masked(pieces, reader, style)
        if self.segment.has_spans() or self.settings.options.alignment:
            return Masked(self.segment.pieces, reader, style)
        return None

    def _restore(self, draft: Draft, hypothesis: Hypothesis) -> None:
        """Puts the spans back into the draft's text, and gives it its links if they are wanted."""
        align = functools.cache(functools.partial(self._align, hypothesis, draft.text))
        if self._masked is None:
            draft.links = tuple(align().links())
            return
        restored = self._masked.restore(draft.text, align)
        draft.restored = restored.pieces
        draft.text = plain(restored.pieces)
        draft.spans_are_sure = restored.is_sure
        if self.settings.options.alignment:
            draft.links = tuple(self._masked.links(align(), restored))

    def _in_style_of_source(self, text: str) -> str:
        """Returns the model's text with the source's edge marks and case."""
        if not self.settings.reader:
            return text
        pipeline = self.settings.pipeline
        language = pipeline.target_language
        mends_quotes = not pipeline.profile.closes_quotations
        text = mend_edges(self._unframed, text, language, quotes=mends_quotes)
        if self.segment.cut:
            text = without_opening_capital(self._unframed, text, self.codec.tokenizer)
        return self._truecased.recase(text, language) if self._truecased else text

    def _align(self, hypothesis: Hypothesis, text: str) -> Alignment:
        codec = self.codec
        heads = self.settings.pipeline.heads
        if hypothesis.aligned is None or heads is None:
            return Alignment.in_order(self._unframed, text)
        weights = heads.weights(hypothesis, codec, len(self.source))
        framing = self.presentation.framing
        skipped = len(codec.tokenizer.encode(framing.before.strip())) if framing else 0
        written = hypothesis.tokens[len(codec.frame.forced) :][skipped : len(weights)]
        ranges = self._source_ranges(skipped), locate(codec.target_texts(written), text)
        return Alignment.of(self._unframed, text, ranges, weights[skipped:, skipped:])

    def _source_ranges(self, skipped: int) -> list[Range]:
        """Returns the range of each of the text's tokens, but for so many at the start."""
        text_range = self.codec.text_range(len(self.source))
        ranges = source_ranges(self.codec.tokenizer, self._unframed)
        if ranges is not None and len(ranges) == len(self.source[text_range]) and not skipped:
            return ranges
        pieces = self.codec.source_pieces(self.shown)[text_range][skipped:]
        return locate([bare(piece) for piece in pieces], self._unframed)

    def _attention(self, hypothesis: Hypothesis) -> tuple[Attention, ...]:
        if hypothesis.attention is None:
            return ()
        source = self.codec.source_pieces(self.shown)
        target = self.codec.target_pieces(hypothesis.whole(self.codec.eos))
        rows = hypothesis.attention[:, : len(source)].tolist()
        return (Attention(source, target, tuple(map(tuple, rows))),)
