"""The three decodings of a string: its translation, its predicted length and a target's score."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from lenbeam._util.files import MAX_LINE_CHARACTERS
from lenbeam.backends.requests import LengthRequest, ScoreRequest
from lenbeam.driver.decoding import Decoding, ask, batched, together
from lenbeam.driver.repeats import Repeats
from lenbeam.errors import OptionError, SentenceError
from lenbeam.options import Input, is_text
from lenbeam.pieces import Inline, Piece, depth, substituted
from lenbeam.results import Flag, Score, Translation
from lenbeam.text import segments
from lenbeam.text.alignment import Link
from lenbeam.text.glossary import Glossary
from lenbeam.text.inline.placement import MOST_DEPTH
from lenbeam.translate import search
from lenbeam.translate.attention import with_attention
from lenbeam.translate.budget.fitting import Fitting
from lenbeam.translate.budget.windows import windows_for
from lenbeam.translate.cutting import cut, fitted, prepare
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.sentence import Sentence
from lenbeam.translate.settings import Settings


class Shared:
    """What the sentences of one call share and change. Only the thread that decodes uses it."""

    def __init__(self) -> None:
        self.repeats = Repeats()


def check_text(index: int, text: object, *, split: bool) -> None:
    if not isinstance(text, str):
        raise SentenceError(index, f"is {type(text).__name__}, not a string")
    if not is_text(text):
        raise SentenceError(index, "holds a lone surrogate, which is not text")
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


def check_input(settings: Settings, index: int, given: Input) -> None:
    """Finds what is wrong with a string at little cost, before hours are spent on the others."""
    settings = settings.for_input(given)
    text, options, pipeline = given.text, settings.options, settings.pipeline
    check_text(index, text, split=options.split)
    check_budget(settings, given)
    check_depth(index, given.pieces)
    # Only a long text is worth tokenising twice. Tokens have about four characters.
    if not settings.reader and len(text) > pipeline.spec.max_source // 2:
        prepare(settings, index, given)


def translate(
    settings: Settings, shared: Shared, index: int, given: Input, glossary: Glossary | None = None
) -> Decoding[Translation]:
    """A `glossary` takes the place of that of the settings."""
    settings = settings.for_input(given)
    decoding = _translate(settings, shared, index, given, glossary or settings.glossary)
    spec = settings.pipeline.spec
    if settings.options.attention:
        return with_attention(decoding, spec.eos, lambda found: True)
    if settings.dictionary is not None:
        return with_attention(decoding, spec.eos, lambda found: spec.unknown in found.tokens)
    has_budget = given.max_chars is not None or settings.options.isometric
    if has_budget and not (glossary and glossary.entries):
        return shared.repeats.once((settings, given), decoding)
    return decoding


def predict_length(settings: Settings, index: int, given: Input) -> Decoding[int]:
    sentences, joined = prepare(settings, index, given)[1], settings.pipeline.members.joined
    requests = [LengthRequest(joined(s.shown, s.source)) for s in sentences if s.source]
    results = yield from ask(settings.pipeline.backend, requests)
    return sum(result.predicted_length or 0 for result in results)


def score(pipeline: Pipeline, targets: list[str], index: int, given: Input) -> Decoding[Score]:
    spec, codec, source = pipeline.spec, pipeline.codec, given.text.strip()
    ids = codec.source(source) or codec.blank_source()
    tokens = codec.target(targets[index].strip()) or [*codec.frame.forced, spec.eos]
    if fault := pipeline.members.fault(source, ids):
        raise SentenceError(index, fault)
    if len(tokens) > spec.max_target:
        cause = f"has a target of {len(tokens):,} tokens, and the limit is {spec.max_target:,}"
        raise SentenceError(index, cause)
    if max(tokens) >= spec.vocabulary:
        raise SentenceError(index, f"has the target token {max(tokens)}, which the model lacks")
    request = ScoreRequest(pipeline.members.joined(source, ids), spec.start, tokens)
    (result,) = yield from ask(pipeline.backend, [request])
    tags = len(codec.frame.forced)  # A search is given them, and pays nothing for them.
    scores = tuple(result.log_probabilities[tags:])
    return Score(math.fsum(scores), codec.target_pieces(tokens[tags:]), scores)


def _translate(
    settings: Settings, shared: Shared, index: int, given: Input, glossary: Glossary | None
) -> Decoding[Translation]:
    options = settings.options
    first = cut(settings, given)
    shown = [sentence.shown for sentence in first.sentences]
    sources = yield from batched(settings.pipeline.codec.sources, shown)
    for sentence, source in zip(first.sentences, sources, strict=True):
        sentence.source = source or []
    segmented, sentences = fitted(settings, index, given, glossary, first)
    windows = windows_for(given.original or given.text, given.max_chars, options.isometric)
    lengths: list[float | None] = [None] * len(sentences)
    if given.length is not None:
        total = sum(each.size() for each in sentences)
        lengths = [max(given.length * each.size() / total, 1) for each in sentences]
    decode = _for_budget if windows else functools.partial(_decode, shared)
    decoded = yield from together(map(decode, sentences, lengths))
    too_long: set[segments.Segment] = set()
    while more := {each.sentence.segment for each in decoded if each.needs_cutting} - too_long:
        too_long |= more
        segmented, sentences = prepare(settings, index, given, glossary, too_long)
        decoded = yield from _with_parts(decoded, sentences, decode)
    lists = [each.drafts[: options.n_best] for each in decoded]
    if not all(lists):
        raise SentenceError(index, "the options ban every token that the model could write")
    flags = _source_flags(settings, given.prose, sentences)
    predicted = sum(each.predicted_length or 0 for each in decoded) or None
    predicted = predicted if given.length is None else max(round(given.length), 1)

    if list(map(len, lists)) == [1] and not (windows or options.alignment or given.pieces):
        (only,) = lists[0]  # Which is what the rest comes to, for most strings.
        text, own = segmented.join([only.text]), flags | only.flags
        return Translation(text, only.score, predicted, own, (), only.length, only.attention)

    def join(drafts: Sequence[Draft]) -> Translation:
        text = segmented.join(draft.text for draft in drafts)
        missed = [] if all(window.holds(text) for window in windows) else [Flag.BUDGET_MISSED]
        return Translation(
            text,
            math.fsum(draft.score for draft in drafts),
            predicted,
            flags.union(missed, *(draft.flags for draft in drafts)),
            length=sum(draft.length for draft in drafts),
            attention=tuple(each for draft in drafts for each in draft.attention),
            alignment=_links(segmented, drafts) if options.alignment else (),
            pieces=segmented.join_pieces(draft.pieces for draft in drafts) if given.pieces else (),
        )

    # The k-th best of a string joins the k-th best of each of its segments.
    found = [
        join([each[min(rank, len(each) - 1)] for each in lists])
        for rank in range(max(map(len, lists), default=1))
    ]
    if Flag.BUDGET_MISSED in found[0].flags:
        fitting = Fitting(decoded, segmented, windows)
        if chosen := (yield from fitting.fit()):
            best = join(chosen)
            found = [best, *(each for each in found if each.text != best.text)]
    others = tuple(found[1 : options.n_best])
    return replace(found[0], alternatives=others) if others else found[0]


def _with_parts(
    decoded: list[search.Decoded],
    sentences: list[Sentence],
    decode: Callable[[Sentence, None], Decoding[search.Decoded]],
) -> Decoding[list[search.Decoded]]:
    """For each of the sentences. Only those that are new are decoded."""
    known = {each.sentence.segment: each for each in decoded}
    parts = yield from together(decode(s, None) for s in sentences if s.segment not in known)
    known |= {each.sentence.segment: each for each in parts}
    return [known[each.segment] for each in sentences]


def _for_budget(sentence: Sentence, length: float | None) -> Decoding[search.Decoded]:
    return search.decode(sentence, length, sentence.settings.options.beam)


def _decode(shared: Shared, sentence: Sentence, length: float | None) -> Decoding[search.Decoded]:
    """Once in a call, however often the sentence comes."""
    settings, segment = sentence.settings, sentence.segment
    decoding = search.decode(sentence, length, settings.options.n_best)
    if settings.options.sampling or settings.options.attention:
        return (yield from decoding)
    key = settings, segment.shape(), sentence.terms, length
    remembered = yield from shared.repeats.once(key, _to_remember(decoding))
    drafts = remembered.drafts
    if remembered.spans:  # They may be those of another sentence of the same shape.
        own = dict(zip(remembered.spans, segment.format_spans(), strict=True))
        drafts = [replace(draft, restored=substituted(draft.restored, own)) for draft in drafts]
    return search.Decoded(sentence, drafts, remembered.predicted_length, remembered.needs_cutting)


class _Remembered(NamedTuple):
    """What a repeated sentence needs of the first one. Only a budget needs more."""

    spans: list[Inline]
    drafts: list[Draft]
    predicted_length: int | None
    needs_cutting: bool


def _to_remember(decoding: Decoding[search.Decoded]) -> Decoding[_Remembered]:
    sentence, drafts, predicted_length, needs_cutting = yield from decoding
    for draft in drafts:
        draft.coverage = None
    return _Remembered(sentence.segment.format_spans(), drafts, predicted_length, needs_cutting)


def _links(segmented: segments.Segmented, drafts: Sequence[Draft]) -> tuple[Link, ...]:
    starts = segmented.starts([draft.text for draft in drafts])
    return tuple(
        ((source + a, source + b), (target + c, target + d))
        for (source, target), draft in zip(starts, drafts, strict=True)
        for (a, b), (c, d) in draft.links
    )


def _source_flags(settings: Settings, text: str, sentences: list[Sentence]) -> frozenset[Flag]:
    spec, codec, flags = settings.pipeline.spec, settings.pipeline.codec, set()
    # Text such as "</s>" is read as the special token, and so is lost too.
    special: set[int | None] = {spec.pad, spec.eos, *codec.frame.hidden}
    if settings.dictionary is None:
        special.add(codec.tokenizer.source_unknown)
    lost = any(not special.isdisjoint(codec.text_tokens(each.source)) for each in sentences)
    if settings.reader and not text.isascii():
        # A name is no cause for doubt, but a text in a script that the model lacks is.
        known = [settings.reader.plain(letter) is not None for letter in text if letter.isalpha()]
        lost |= 2 * sum(known) < len(known)
    if lost:
        flags.add(Flag.UNKNOWN_SOURCE)
    if any(each.segment.cut for each in sentences):
        flags.add(Flag.LONG_SENTENCE)
    return frozenset(flags)
