"""Strings to segments, and their drafts to translations: all between text and a back end."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lenbeam.backends import Backend, Hypothesis
from lenbeam.checkpoints.checkpoint import Habits
from lenbeam.checkpoints.spec import Interface
from lenbeam.decoding import budget
from lenbeam.decoding.attention import with_attention
from lenbeam.decoding.members import Members
from lenbeam.decoding.rounds import Decoding, Run, together
from lenbeam.decoding.scoring import score_pair
from lenbeam.decoding.sentence import Draft, Sentence
from lenbeam.decoding.spelling import Speller
from lenbeam.errors import ModelError, OptionError, SentenceError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import NO_PREDICTOR, NoPenalty, Norm, Policy, choose_policy
from lenbeam.length.spec import HeadSpec
from lenbeam.options import SearchOptions
from lenbeam.results import Flag, Score, Translation
from lenbeam.text import segments
from lenbeam.text.codec import Codec
from lenbeam.text.files import MAX_LINE_CHARACTERS
from lenbeam.text.readable import Reader
from lenbeam.text.words import WordTokenizer

# In tokens. Models learn from single sentences, and leave out parts of anything far longer.
LONGEST_SENTENCE = 128


class Order(NamedTuple):
    """A string to translate."""

    text: str
    length: float | None = None  # In tokens, in place of the predicted one.
    max_chars: int | None = None


@dataclass(frozen=True)
class Pipeline:
    members: Members
    backend: Backend
    language: str  # The source's, for splitting sentences.
    habits: Habits | None = None  # Only a summariser has them.
    head: HeadSpec | None = None  # The one whose lengths the back end gives.
    alpha: float | None = None  # Tuned with it. None if the back end predicts no lengths.
    identity: str = ""  # Another pipeline with the same one gives the same translations.
    counts: LengthCounts | None = None
    sketched: bool = False
    target_language: str = ""  # For spelling.

    @property
    def spec(self) -> Interface:
        return self.members.spec

    @property
    def codec(self) -> Codec:
        return self.members.codec

    def options(
        self,
        length: str | Policy,
        *,
        lengths_given: bool = False,
        min_length: int | None = None,
        max_length: int | None = None,
        **others: Any,
    ) -> SearchOptions:
        """A caller's options, checked, with the checkpoint's own where the caller is silent."""
        habits, limit = self.habits or Habits(), self.spec.max_target
        if length == "auto" and others.get("sampling") and not lengths_given:
            length = "none"
        policy = choose_policy(length, self.alpha, self.counts, lengths_given=lengths_given)
        if length == "auto" and isinstance(policy, Norm):
            policy = Norm(habits.power)
        given = SearchOptions(
            policy=policy,
            min_length=1 if min_length is None else min_length,
            max_length=max_length,
            sketched=self.sketched,
            **others,
        )
        given.check(limit)
        if given.preset == "fast" and not self.backend.has_all_rules:
            raise OptionError("the preset 'fast' needs the native or the reference back end")
        replaces = given.dictionary is not None
        if replaces and not isinstance(self.codec.tokenizer, WordTokenizer):
            raise OptionError("replacing unknown words needs a model with a vocabulary of words")
        if (replaces or given.attention) and not self.spec.attends():
            raise OptionError("this model has no attention")
        if max_length is not None and max_length <= len(self.codec.frame.forced):
            raise OptionError("max_length must be 2 or more: this model's first token is a tag")
        if max_length is None and habits.max_length:
            max_length = max(habits.max_length, given.min_length)
        return replace(
            given,
            min_length=min_length or min(habits.min_length, max_length or limit),
            max_length=max_length,
            allow_unknown=given.allow_unknown or replaces,
            no_repeat_ngram=habits.no_repeat_ngram,
        )

    def translate(self, orders: Iterable[str | Order], options: SearchOptions) -> list[Translation]:
        return self.start(orders, options).finish()

    def start(self, orders: Iterable[str | Order], options: SearchOptions) -> Run[Translation]:
        self._require_decoder()
        given = (order if isinstance(order, Order) else Order(order) for order in orders)
        decodings = (self._decode(index, order, options) for index, order in enumerate(given))
        if options.attention or options.dictionary is not None:

            def is_wanted(found: Hypothesis) -> bool:
                return options.attention or self.spec.unknown in found.tokens

            decodings = (with_attention(each, self.spec.eos, is_wanted) for each in decodings)
        return Run(self.backend, decodings)

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[Score]:
        self._require_decoder()
        pairs = list(enumerate(zip(sources, targets, strict=True)))
        for index, pair in pairs:
            for text in pair:
                _check_text(index, text, split=False)
        return Run(self.backend, (score_pair(self.members, i, *pair) for i, pair in pairs)).finish()

    def predict_length(self, texts: Sequence[str], *, split: bool = False) -> list[int]:
        if self.alpha is None:
            raise OptionError(NO_PREDICTOR)
        options = SearchOptions(policy=NoPenalty(), beam=1, n_best=0, split=split)

        def predict(index: int, text: str) -> Decoding[int]:
            sentences = self.prepare(index, text, options)[1]
            results = yield [each.request(options) for each in sentences if each.source]
            return sum(result.predicted_length or 0 for result in results)

        return Run(self.backend, (predict(*each) for each in enumerate(texts))).finish()

    def prepare(
        self, index: int, text: str, options: SearchOptions
    ) -> tuple[segments.Segmented, list[Sentence]]:
        """Raises SentenceError with `index` if the model cannot take the text."""
        _check_text(index, text, split=options.split)
        reader = self._reader if options.split and not self.habits else None
        speller = self._speller if reader and not options.allow_unknown else None

        @functools.cache
        def sentence(segment: segments.Segment) -> Sentence:
            return Sentence(segment, self.members, options, reader, speller)

        def size(segment: segments.Segment) -> float:
            room = max(min(LONGEST_SENTENCE, self.spec.max_source - self.codec.overhead()), 1)
            # No token has so many characters, and a huge segment is slow to tokenise.
            return (
                math.inf
                if len(segment.text) > 50 * LONGEST_SENTENCE
                else sentence(segment).size() / room
            )

        if reader:
            segmented = segments.by_sentence(text, self.language, reader, size)
        else:
            segmented = segments.by_line(text) if options.split else segments.whole(text)
        sentences = list(map(sentence, segmented.segments))
        for each in sentences:
            if fault := self.members.fault(each.shown, each.source):
                raise SentenceError(index, fault)
        return segmented, sentences

    @functools.cached_property
    def _reader(self) -> Reader:
        return Reader(self.codec.knows)

    @functools.cached_property
    def _speller(self) -> Speller | None:
        speller = Speller(self.codec, self.target_language if self.codec.tokenizer.spells else "")
        return speller if speller.lost else None

    @functools.cached_property
    def _widths(self) -> Any:
        return functools.cache(functools.partial(self.codec.widths, self.spec.vocabulary))

    def _require_decoder(self) -> None:
        if not self.spec.translates():
            raise ModelError("this model was trained as length-only, so it cannot translate")

    def _decode(self, index: int, order: Order, options: SearchOptions) -> Decoding[Translation]:
        segmented, sentences = self.prepare(index, order.text, options)
        windows = budget.windows(order.text, order.max_chars, options.isometric)
        if (options.isometric or windows) and not self.backend.has_all_rules:
            raise OptionError("a character budget needs the native or the reference back end")
        if (options.isometric or windows) and options.sampling:
            raise OptionError("a character budget needs a search, and does not go with sampling")
        total = sum(each.size() for each in sentences)
        decoded = yield from together(
            each.decode(
                None if order.length is None else max(order.length * each.size() / total, 1),
                options.beam if windows else options.n_best,
            )
            for each in sentences
        )
        lists = [each.drafts[: options.n_best] for each in decoded]
        if not all(lists):
            raise SentenceError(index, "the options ban every token that the model could write")
        flags = self._source_flags(order.text, sentences, options)
        predicted = sum(each.predicted_length or 0 for each in decoded) or None
        predicted = predicted if order.length is None else max(round(order.length), 1)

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
            )

        # The k-th best of a string joins the k-th best of each of its segments.
        found = [
            join([each[min(rank, len(each) - 1)] for each in lists])
            for rank in range(max(map(len, lists), default=1))
        ]
        if Flag.BUDGET_MISSED in found[0].flags:
            fitting = budget.Fitting(decoded, segmented, windows, self._widths)
            if chosen := (yield from fitting.fit()):
                best = join(chosen)
                found = [best, *(each for each in found if each.text != best.text)]
        return replace(found[0], alternatives=tuple(found[1 : options.n_best]))

    def _source_flags(
        self, text: str, sentences: list[Sentence], options: SearchOptions
    ) -> frozenset[Flag]:
        codec, flags = self.codec, set()
        # Text such as "</s>" is read as the special token, and so is lost too.
        special: set[int | None] = {self.spec.pad, self.spec.eos, *codec.frame.hidden}
        if options.dictionary is None:
            special.add(codec.tokenizer.source_unknown)
        lost = any(not special.isdisjoint(codec.text_tokens(each.source)) for each in sentences)
        if options.split and not text.isascii() and not self.habits:
            # A name is no cause for doubt, but a text in a script that the model lacks is.
            known = [self._reader.plain(letter) is not None for letter in text if letter.isalpha()]
            lost |= 2 * sum(known) < len(known)
        if lost:
            flags.add(Flag.UNKNOWN_SOURCE)
        if any(each.segment.cut for each in sentences):
            flags.add(Flag.LONG_SENTENCE)
        return frozenset(flags)


def _check_text(index: int, text: object, *, split: bool) -> None:
    if not isinstance(text, str):
        raise SentenceError(index, f"is {type(text).__name__}, not a string")
    if not is_text(text):
        raise SentenceError(index, "holds a lone surrogate, which is not text")
    longest = max(map(len, text.split("\n"))) if split else len(text)
    if longest > MAX_LINE_CHARACTERS:
        raise SentenceError(
            index, f"has {longest:,} characters in a line, and the limit is {MAX_LINE_CHARACTERS:,}"
        )


def is_text(string: str) -> bool:
    return not re.search(r"[\ud800-\udfff]", string)
