"""One string and one model: checks the string, decodes its sentences, and joins their drafts."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from lenbeam._util.files import MAX_LINE_CHARACTERS
from lenbeam.driver.decoding import Decoding, batched, together
from lenbeam.driver.repeats import Repeats
from lenbeam.errors import OptionError, SentenceError
from lenbeam.options import Input, is_text
from lenbeam.pieces import Inline, Piece, Pieces, depth, substituted
from lenbeam.results import Attention, Flag, Translation
from lenbeam.text.alignment import Link, moved
from lenbeam.text.glossary import Glossary
from lenbeam.text.inline.placement import MOST_DEPTH
from lenbeam.text.segments import Segment, Segmented
from lenbeam.translate import alternatives, search
from lenbeam.translate.attention import with_attention
from lenbeam.translate.budget.fitting import Fitting
from lenbeam.translate.budget.windows import Window, windows_for
from lenbeam.translate.cutting import cut, fitted, prepare
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.search import Decoded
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
    may_be_too_long = len(given.text) > settings.pipeline.spec.max_source // 2
    if may_be_too_long and not settings.reader:
        prepare(settings, index, given)


def translate(
    settings: Settings, repeats: Repeats, index: int, given: Input, glossary: Glossary | None = None
) -> Decoding[Translation]:
    """Translates one string with one model. A `glossary` takes the place of the settings' own."""
    settings = settings.for_input(given)
    decoding = _translate(settings, repeats, index, given, glossary or settings.glossary)
    spec = settings.pipeline.spec
    if settings.options.attention:
        return with_attention(decoding, spec.eos, lambda hypothesis: True)
    if settings.dictionary is not None:
        return with_attention(
            decoding, spec.eos, lambda hypothesis: spec.unknown in hypothesis.tokens
        )
    # Under a budget the sentences depend on each other, so only whole strings repeat.
    has_budget = given.max_chars is not None or settings.options.isometric
    if has_budget and not (glossary and glossary.entries):
        return repeats.once((settings, given), decoding)
    return decoding


def _translate(
    settings: Settings, repeats: Repeats, index: int, given: Input, glossary: Glossary | None
) -> Decoding[Translation]:
    options = settings.options
    first_cut = cut(settings, given)
    yield from _tokenise(settings, first_cut.sentences)
    segmented, sentences = fitted(settings, index, given, glossary, first_cut)

    windows = windows_for(given.original or given.text, given.max_chars, options.isometric)
    decode = _decode_for_budget if windows else functools.partial(_decode_once, repeats)
    decoded = yield from together(map(decode, sentences, _length_shares(given, sentences)))

    # A sentence whose translation broke off is cut into parts, as often as that gives new ones.
    too_long: set[Segment] = set()
    while True:
        broken = {outcome.sentence.segment for outcome in decoded if outcome.needs_cutting}
        if broken <= too_long:
            break
        too_long |= broken
        segmented, sentences = prepare(settings, index, given, glossary, too_long)
        decoded = yield from _decode_new_parts(decoded, sentences, decode)
    if not all(outcome.drafts for outcome in decoded):
        raise SentenceError(index, "the options ban every token that the model could write")

    joiner = _Joiner(
        given,
        segmented,
        windows,
        _source_flags(settings, given.prose, sentences),
        _predicted_length(given, decoded),
        options.alignment,
        settings.pipeline.meets_lengths and given.length is not None,
    )
    listed = decoded
    if windows and alternatives.are_checked(settings):
        listed = yield from together(map(alternatives.checked, decoded))
    ranked = [joiner.join(drafts) for drafts in _drafts_by_rank(listed, options.n_best)]
    if Flag.BUDGET_MISSED in ranked[0].flags:
        fitting_drafts = yield from Fitting(decoded, segmented, windows).fit()
        if fitting_drafts:
            best = joiner.join(fitting_drafts)
            ranked = [best, *(other for other in ranked if other.text != best.text)]
    others = tuple(ranked[1 : options.n_best])
    return replace(ranked[0], alternatives=others) if others else ranked[0]


def _tokenise(settings: Settings, sentences: list[Sentence]) -> Decoding[None]:
    """Gives the sentences their sources, in one batch with those of the other strings."""
    shown = [sentence.shown for sentence in sentences]
    sources = yield from batched(settings.pipeline.codec.sources, shown)
    for sentence, source in zip(sentences, sources, strict=True):
        sentence.source = source or []


def _length_shares(given: Input, sentences: list[Sentence]) -> Sequence[float | None]:
    """Shares the caller's expected length out among the sentences, by their sizes."""
    if given.length is None:
        return [None] * len(sentences)
    total = sum(sentence.size() for sentence in sentences)
    shares = [max(given.length * sentence.size() / total, 1) for sentence in sentences]
    if not (sentences and sentences[0].settings.pipeline.meets_lengths):
        return shares
    # Each will be met exactly, so they must be whole numbers with the right sum.
    ends = [0, *map(round, itertools.accumulate(shares))]
    return [max(end - start, 1) for start, end in itertools.pairwise(ends)]


def _decode_for_budget(sentence: Sentence, length: float | None) -> Decoding[Decoded]:
    """Keeps the whole beam, since any of its drafts may be the one that fits."""
    return search.decode(sentence, length, sentence.settings.options.beam)


def _decode_once(repeats: Repeats, sentence: Sentence, length: float | None) -> Decoding[Decoded]:
    """Decodes a sentence only once in a call, however often it comes."""
    settings = sentence.settings
    if alternatives.are_checked(settings):
        decoding = alternatives.decode(sentence, length)
    else:
        decoding = search.decode(sentence, length, settings.options.n_best)
    if settings.options.sampling or settings.options.attention:
        return (yield from decoding)
    key = settings, sentence.segment.shape(), sentence.terms, length
    remembered = yield from repeats.once(key, _to_remember(decoding))
    drafts = remembered.drafts
    if remembered.spans:  # They may be those of another sentence of the same shape.
        own_spans = dict(zip(remembered.spans, sentence.segment.format_spans(), strict=True))
        drafts = [
            replace(draft, restored=substituted(draft.restored, own_spans)) for draft in drafts
        ]
    return Decoded(sentence, drafts, remembered.predicted_length, remembered.needs_cutting)


class _Remembered(NamedTuple):
    """What a repeated sentence needs of the first one. Only a budget needs more."""

    spans: list[Inline]
    drafts: list[Draft]
    predicted_length: int | None
    needs_cutting: bool


def _to_remember(decoding: Decoding[Decoded]) -> Decoding[_Remembered]:
    sentence, drafts, predicted_length, needs_cutting = yield from decoding
    for draft in drafts:
        draft.coverage = None
    return _Remembered(sentence.segment.format_spans(), drafts, predicted_length, needs_cutting)


def _decode_new_parts(
    decoded: list[Decoded],
    sentences: list[Sentence],
    decode: Callable[[Sentence, None], Decoding[Decoded]],
) -> Decoding[list[Decoded]]:
    """Returns the outcome of each sentence, and decodes only those that `decoded` lacks."""
    by_segment = {outcome.sentence.segment: outcome for outcome in decoded}
    new_sentences = [sentence for sentence in sentences if sentence.segment not in by_segment]
    parts = yield from together(decode(sentence, None) for sentence in new_sentences)
    by_segment |= {outcome.sentence.segment: outcome for outcome in parts}
    return [by_segment[sentence.segment] for sentence in sentences]


def _predicted_length(given: Input, decoded: list[Decoded]) -> int | None:
    if given.length is not None:
        return max(round(given.length), 1)
    return sum(outcome.predicted_length or 0 for outcome in decoded) or None


def _drafts_by_rank(decoded: list[Decoded], n_best: int) -> list[list[Draft]]:
    """The k-th best of a string takes the k-th draft of each sentence, or else its last."""
    by_rank = [[outcome.drafts[0] for outcome in decoded]]
    for rank in range(1, n_best):
        if all(rank >= len(outcome.drafts) for outcome in decoded):
            break
        by_rank.append([outcome.drafts[min(rank, len(outcome.drafts) - 1)] for outcome in decoded])
    return by_rank


class _Joiner(NamedTuple):
    """Makes a translation of the whole string from one draft of each sentence."""

    given: Input
    segmented: Segmented
    windows: Sequence[Window]
    source_flags: frozenset[Flag]
    predicted_length: int | None
    aligns: bool
    must_meet_length: bool  # If so, `predicted_length` is the one that was asked for.

    def join(self, drafts: Sequence[Draft]) -> Translation:
        text = self.segmented.join([draft.text for draft in drafts])
        flags = self.source_flags
        scores = []
        length = 0
        attention: list[Attention] = []
        for draft in drafts:
            flags |= draft.flags
            scores.append(draft.score)
            length += draft.length
            attention += draft.attention
        for window in self.windows:
            if not window.holds(text):
                flags |= {Flag.BUDGET_MISSED}
        if self.must_meet_length and drafts and length != self.predicted_length:
            flags |= {Flag.LENGTH_MISSED}
        pieces: Pieces = ()
        if self.given.pieces:
            pieces = self.segmented.join_pieces(draft.pieces for draft in drafts)
        return Translation(
            text,
            math.fsum(scores),
            self.predicted_length,
            flags,
            length=length,
            attention=tuple(attention),
            alignment=self._links(drafts) if self.aligns else (),
            source_language=self.given.source,
            pieces=pieces,
        )

    def _links(self, drafts: Sequence[Draft]) -> tuple[Link, ...]:
        """Returns the sentences' links, with their ranges in the whole texts."""
        starts = self.segmented.starts([draft.text for draft in drafts])
        links = []
        for (source_start, target_start), draft in zip(starts, drafts, strict=True):
            links += [moved(link, source_start, target_start) for link in draft.links]
        return tuple(links)


def _source_flags(settings: Settings, text: str, sentences: list[Sentence]) -> frozenset[Flag]:
    flags = set()
    if _has_unknown_tokens(settings, sentences) or _is_in_unknown_script(settings, text):
        flags.add(Flag.UNKNOWN_SOURCE)
    if any(sentence.segment.cut for sentence in sentences):
        flags.add(Flag.LONG_SENTENCE)
    return frozenset(flags)


def _has_unknown_tokens(settings: Settings, sentences: list[Sentence]) -> bool:
    spec = settings.pipeline.spec
    codec = settings.pipeline.codec
    # Text such as "</s>" is read as the special token, and so is lost too.
    lost: set[int | None] = {spec.pad, spec.eos, *codec.frame.hidden}
    if settings.dictionary is None:
        lost.add(codec.tokenizer.source_unknown)
    return any(not lost.isdisjoint(codec.text_tokens(sentence.source)) for sentence in sentences)


def _is_in_unknown_script(settings: Settings, text: str) -> bool:
    """Whether the model lacks most of the text's letters. A foreign name is no cause for doubt."""
    if not settings.reader or text.isascii() or settings.reader.plain(text) is not None:
        return False
    letters = [character for character in text if character.isalpha()]
    known_count = sum(settings.reader.plain(letter) is not None for letter in letters)
    return 2 * known_count < len(letters)
