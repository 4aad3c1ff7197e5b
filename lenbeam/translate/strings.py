"""One string and one model: checks the string, decodes its sentences, and joins their drafts."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import replace

from msgspec import Struct

from lenbeam._util.files import MAX_LINE_CHARACTERS
from lenbeam.driver.decoding import Decoding, batched, together
from lenbeam.driver.repeats import Repeats
from lenbeam.errors import OptionError, SentenceError
from lenbeam.options import Input, is_text
from lenbeam.pieces import Inline, Piece, depth, substituted
from lenbeam.results import Flag, Translation
from lenbeam.text.glossary import Glossary
from lenbeam.text.inline.placement import MOST_DEPTH
from lenbeam.text.segments import Segment
from lenbeam.translate.attention import with_attention
from lenbeam.translate.budget.fitting import Fitting
from lenbeam.translate.budget.windows import windows_for
from lenbeam.translate.cutting import Cut, cut, fitted, prepare
from lenbeam.translate.joining import Joiner
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.search import alternatives
from lenbeam.translate.search.decoding import Decoded, decode
from lenbeam.translate.sentence import Sentence
from lenbeam.translate.settings import Settings


def check_text(index: int, text: object, *, split: bool) -> None:
    if not isinstance(text, str):
        raise SentenceError(index, f"is {type(text).__name__}, not a string")
    if not is_text(text):
        raise SentenceError(index, "holds a lone surrogate, which is not text")
    if len(text) <= MAX_LINE_CHARACTERS:
        return
    longest = max(map(len, text.split("\n"))) if split else len(text)
    if longest > MAX_LINE_CHARACTERS:
        raise SentenceError(
            index, f"has {longest:,} characters in a line, and the limit is {MAX_LINE_CHARACTERS:,}"
        )


def check_depth(index: int, pieces: Sequence[Piece]) -> None:
    if len(pieces) > MOST_DEPTH and depth(pieces) > MOST_DEPTH:
        raise SentenceError(index, f"has tags that nest deeper than the limit of {MOST_DEPTH}")


def check_budget(settings: Settings, given: Input) -> None:
    if settings.options.sampling and (settings.options.isometric or given.max_chars is not None):
        raise OptionError("a character budget needs a search, and does not go with sampling")


def check_length_source(settings: Settings, given: Input) -> None:
    if settings.pipeline.countdowns is None or settings.pipeline.head:
        return
    if given.length is None and given.max_chars is None and not settings.options.isometric:
        raise OptionError(
            "this model has a length encoding and no length head, so it needs target_lengths, "
            "a character budget, or a predictor from `lenbeam fit-length`"
        )


def check_input(settings: Settings, index: int, given: Input) -> None:
    """Finds why the model cannot take a string that has passed `check_text`.

    It costs little, and so can be done before hours are spent on the other strings.
    """
    settings = settings.for_input(given)
    check_budget(settings, given)
    check_length_source(settings, given)
    check_depth(index, given.pieces)
    # Only a long text is worth tokenising twice. Tokens have about four characters.
    if not settings.reader and len(given.text) > settings.pipeline.spec.max_source // 2:
        prepare(settings, index, given)


def translate(
    settings: Settings, repeats: Repeats, index: int, given: Input, glossary: Glossary | None = None
) -> Decoding[Translation]:
    """Translates one string with one model. A `glossary` takes the place of the settings' own."""
    settings = settings.for_input(given)
    decoding = _translate(settings, repeats, index, given, glossary or settings.glossary)
    if settings.options.attention or settings.dictionary is not None:
        return _with_attention(settings, decoding)
    # Under a budget the sentences depend on each other, so only whole strings repeat.
    has_budget = given.max_chars is not None or settings.options.isometric
    if has_budget and not (glossary and glossary.entries):
        return repeats.once((settings, given), decoding)
    return decoding


def _with_attention(settings: Settings, decoding: Decoding[Translation]) -> Decoding[Translation]:
    """A dictionary needs it only for the hypotheses with an unknown word."""
    spec = settings.pipeline.spec
    if settings.options.attention:
        return with_attention(decoding, spec.eos, lambda hypothesis: True)
    return with_attention(decoding, spec.eos, lambda hypothesis: spec.unknown in hypothesis.tokens)


def _translate(
    settings: Settings, repeats: Repeats, index: int, given: Input, glossary: Glossary | None
) -> Decoding[Translation]:
    """Every line of a corpus comes through here, so what few need is in functions of its own."""
    options = settings.options
    parts = cut(settings, given)
    sources = yield from batched(settings.pipeline.codec.sources, parts.shown())
    parts.take_sources(sources)
    parts = fitted(settings, index, given, glossary, parts)

    windows = windows_for(given.original or given.text, given.max_chars, options.isometric)
    shared = None if windows else repeats
    decoded = yield from _decode_all(shared, parts.sentences, given.length)
    # A sentence whose translation broke off is cut into parts, as often as that gives new ones.
    too_long: frozenset[Segment] = frozenset()
    while broken := _newly_broken(decoded, too_long):
        too_long = too_long.union(broken)
        parts = prepare(settings, index, given, glossary, too_long)
        decoded = yield from _decode_new_parts(shared, decoded, parts)
    for outcome in decoded:
        if not outcome.drafts:
            raise SentenceError(index, "the options ban every token that the model could write")

    joiner = Joiner.of(settings, given, parts, windows, decoded)
    ranked = (yield from _within_budget(joiner, decoded)) if windows else joiner.ranked(decoded)
    if len(ranked) == 1:
        return ranked[0]
    return replace(ranked[0], alternatives=tuple(ranked[1 : options.n_best]))


def _within_budget(joiner: Joiner, decoded: list[Decoded]) -> Decoding[list[Translation]]:
    """Returns the translations, best first. If the best misses its budget, it seeks another."""
    listed = decoded
    if alternatives.are_checked(joiner.settings):
        listed = yield from together(map(alternatives.checked, decoded))
    ranked = joiner.ranked(listed)
    if Flag.BUDGET_MISSED not in ranked[0].flags:
        return ranked
    fitting_drafts = yield from Fitting(decoded, joiner.cut.segmented, joiner.windows).fit()
    if not fitting_drafts:
        return ranked
    best = joiner.join(fitting_drafts)
    return [best, *(other for other in ranked if other.text != best.text)]


def _decode_all(
    repeats: Repeats | None, sentences: list[Sentence], length: float | None
) -> Decoding[list[Decoded]]:
    """`length` is that of them all. There are no `repeats` under a budget."""
    decodings = []
    for sentence, share in zip(sentences, _length_shares(length, sentences), strict=True):
        if repeats is None:  # Any draft of the whole beam may be the one that fits.
            decodings.append(decode(sentence, share, sentence.settings.beam))
        else:
            decodings.append(_decode_once(repeats, sentence, share))
    return together(decodings)


def _length_shares(length: float | None, sentences: list[Sentence]) -> Sequence[float | None]:
    """Shares the caller's expected length out among the sentences, by their sizes."""
    if length is None:
        return [None] * len(sentences)
    total = sum(sentence.size() for sentence in sentences)
    shares = [max(length * sentence.size() / total, 1) for sentence in sentences]
    if not (sentences and sentences[0].settings.pipeline.meets_lengths):
        return shares
    # Each will be met exactly, so they must be whole numbers with the right sum.
    ends = [0, *map(round, itertools.accumulate(shares))]
    return [max(end - start, 1) for start, end in itertools.pairwise(ends)]


def _decode_once(repeats: Repeats, sentence: Sentence, length: float | None) -> Decoding[Decoded]:
    """Decodes a sentence only once in a call, however often it comes."""
    settings = sentence.settings
    if alternatives.are_checked(settings):
        decoding = alternatives.decode(sentence, length)
    else:
        decoding = decode(sentence, length, settings.options.n_best)
    if settings.options.sampling or settings.options.attention:
        return (yield from decoding)
    key: Hashable = settings, sentence.segment.shape(), sentence.terms, length
    remembered = yield from repeats.once(key, decoding, _Remembered.of)
    return remembered.given_to(sentence)


class _Remembered(Struct, gc=False):
    """What a repeated sentence needs of the first one. Only a budget needs more."""

    spans: tuple[Inline, ...]
    drafts: list[Draft]
    predicted_length: int | None
    needs_cutting: bool

    @staticmethod
    def of(decoded: Decoded) -> "_Remembered":
        for draft in decoded.drafts:
            draft.coverage = None
        spans = decoded.sentence.segment.format_spans()
        return _Remembered(spans, decoded.drafts, decoded.predicted_length, decoded.needs_cutting)

    def given_to(self, sentence: Sentence) -> Decoded:
        drafts = self._drafts_with(sentence.segment.format_spans()) if self.spans else self.drafts
        return Decoded(sentence, drafts, self.predicted_length, self.needs_cutting)

    def _drafts_with(self, spans: tuple[Inline, ...]) -> list[Draft]:
        """Its own spans may be those of another sentence of the same shape."""
        others = dict(zip(self.spans, spans, strict=True))
        return [
            replace(draft, restored=substituted(draft.restored, others)) for draft in self.drafts
        ]


def _newly_broken(decoded: list[Decoded], known: frozenset[Segment]) -> list[Segment]:
    broken = []
    for outcome in decoded:
        if outcome.needs_cutting and outcome.sentence.segment not in known:
            broken.append(outcome.sentence.segment)
    return broken


def _decode_new_parts(
    repeats: Repeats | None, decoded: list[Decoded], parts: Cut
) -> Decoding[list[Decoded]]:
    """Returns the outcome of each sentence, and decodes only those that `decoded` lacks."""
    by_segment = {outcome.sentence.segment: outcome for outcome in decoded}
    new_sentences = [sentence for sentence in parts.sentences if sentence.segment not in by_segment]
    outcomes = yield from _decode_all(repeats, new_sentences, None)
    by_segment |= {outcome.sentence.segment: outcome for outcome in outcomes}
    return [by_segment[sentence.segment] for sentence in parts.sentences]
