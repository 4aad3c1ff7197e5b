"""Strings to requests, and hypotheses to translations: all between text and a back end."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lenbeam.backends import Backend, Hypothesis, Job, Request, Result
from lenbeam.backends.rules import Rules
from lenbeam.checkpoints.checkpoint import Habits
from lenbeam.checkpoints.spec import ModelSpec
from lenbeam.errors import ModelError, OptionError, SentenceError
from lenbeam.length.policies import NO_PREDICTOR, NoPenalty, Norm, Policy, choose_policy
from lenbeam.length.spec import HeadSpec
from lenbeam.options import SearchOptions
from lenbeam.results import Flag, Translation
from lenbeam.text.codec import Codec
from lenbeam.text.segments import Segmented, segment

# Longer text is far past any model's limit, and slow to tokenise only to find that out.
MAX_SEGMENT_CHARACTERS = 1_000_000


@dataclass(frozen=True, slots=True)
class Prepared:
    """One string, ready for a back end."""

    text: Segmented
    # For each segment. None where the model would see nothing: such a segment passes through.
    sources: list[list[int] | None]
    flags: frozenset[Flag]
    length: float | None  # What the translation of all of it is expected to have, in tokens.


class Pipeline:
    def __init__(
        self,
        spec: ModelSpec,
        codec: Codec,
        habits: Habits,
        backend: Backend,
        head: HeadSpec | None = None,
        alpha: float | None = None,
    ) -> None:
        """`head` is the one whose lengths the back end gives, and `alpha` was tuned with it."""
        self.spec = spec
        self.head = head
        self.alpha = alpha
        self.codec = codec
        self._habits = habits
        self._backend = backend
        self.lookahead = backend.lookahead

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
        habits, limit = self._habits, self.spec.max_target
        policy = choose_policy(length, self.alpha, lengths_given=lengths_given)
        if length == "auto" and isinstance(policy, Norm):
            policy = Norm(habits.power)
        given = SearchOptions(
            policy=policy,
            min_length=1 if min_length is None else min_length,
            max_length=max_length,
            **others,
        )
        given.check(limit)
        if max_length is not None and max_length <= len(self.codec.frame.forced):
            raise OptionError("max_length must be 2 or more: this model's first token is a tag")
        if max_length is None and habits.max_length:
            max_length = max(habits.max_length, given.min_length)
        return replace(
            given,
            min_length=min_length or min(habits.min_length, max_length or limit),
            max_length=max_length,
            no_repeat_ngram=habits.no_repeat_ngram,
        )

    def translate(
        self, texts: Sequence[str], options: SearchOptions, lengths: Sequence[float] | None = None
    ) -> list[Translation]:
        strings = [
            self.prepare(index, text, options, None if lengths is None else lengths[index])
            for index, text in enumerate(texts)
        ]
        return self.submit(strings, options).wait()

    def predict_length(self, texts: Sequence[str]) -> list[int]:
        if self.head is None:
            raise OptionError(NO_PREDICTOR)
        options = SearchOptions(policy=NoPenalty(), beam=1, n_best=0)
        strings = [self.prepare(index, text, options) for index, text in enumerate(texts)]
        return [_total_length(results) or 0 for results in self.submit(strings, options).results()]

    def prepare(
        self, index: int, text: str, options: SearchOptions, length: float | None = None
    ) -> Prepared:
        """Raises SentenceError with `index` if the model cannot take the text."""
        if not isinstance(text, str):
            raise SentenceError(index, f"is {type(text).__name__}, not a string")
        segmented = segment(text, split=options.split)
        sources = [self._tokenize(index, each) for each in segmented.segments]
        codec = self.codec
        # Text such as "</s>" is read as the special token, and so is lost too.
        special = {
            codec.tokenizer.source_unknown,
            self.spec.pad,
            self.spec.eos,
            *codec.frame.hidden,
        }
        unread = any(each and not special.isdisjoint(codec.text_tokens(each)) for each in sources)
        return Prepared(
            segmented, sources, frozenset([Flag.UNKNOWN_SOURCE] if unread else []), length
        )

    def submit(self, strings: Sequence[Prepared], options: SearchOptions) -> "Pending":
        spec = self.spec
        if options.n_best and not spec.decoder_layers:
            raise ModelError("this model was trained as length-only, so it cannot translate")
        unwanted = [spec.pad] if options.allow_unknown else [spec.pad, spec.unknown]
        banned = tuple(token for token in unwanted if token is not None and token != spec.eos)
        frame, rules = self.codec.frame, Rules(no_repeat_ngram=options.no_repeat_ngram)
        requests, owners = [], []
        for index, string in enumerate(strings):
            sources = [source for source in string.sources if source]
            for source, length in zip(
                sources, self._share_length(string.length, sources), strict=True
            ):
                cap = options.cap(len(source), spec.max_target)
                tables = options.policy.tables(cap, min_length=options.min_length)
                requests.append(
                    Request(
                        source,
                        options.beam,
                        options.n_best,
                        banned,
                        tables,
                        length,
                        frame.start,
                        frame.forced,
                        rules,
                    )
                )
                owners.append(index)
        return Pending(self._backend.submit(requests), strings, owners, self.codec)

    def _tokenize(self, index: int, text: str) -> list[int] | None:
        limit = f"the model takes at most {self.spec.max_source:,} tokens; split it into sentences"
        if len(text) > MAX_SEGMENT_CHARACTERS:
            raise SentenceError(index, f"has {len(text):,} characters, and {limit}")
        if not is_text(text):
            raise SentenceError(index, "holds a lone surrogate, which is not text")
        if (tokens := self.codec.source(text)) is None:
            return None
        if len(tokens) > self.spec.max_source:
            raise SentenceError(index, f"has {len(tokens):,} tokens, and {limit}")
        if max(tokens) >= self.spec.source_tokens():
            raise SentenceError(
                index, f"has the token {max(tokens)}, which the tokenizer knows and the model lacks"
            )
        return tokens

    def _share_length(self, length: float | None, sources: list[list[int]]) -> list[float | None]:
        """Shares a string's expected length among its segments, by their own lengths."""
        sizes = [max(len(source) - self.codec.overhead(), 1) for source in sources]
        total = sum(sizes)
        return [None if length is None else max(length * size / total, 1) for size in sizes]


@dataclass(frozen=True, slots=True)
class Pending:
    """Translations that a back end is working on."""

    job: Job
    strings: Sequence[Prepared]
    owners: list[int]  # For each request, the index of its string.
    codec: Codec

    def results(self) -> list[list[Result]]:
        """For each string, those of its segments."""
        try:
            found = self.job.wait()
        except SentenceError as error:
            raise SentenceError(self.owners[error.index], error.cause) from None
        finally:
            self.job.cancel()  # After Ctrl-C, this frees the cores.
        remaining = iter(found)
        return [[next(remaining) for source in each.sources if source] for each in self.strings]

    def wait(self) -> list[Translation]:
        translations = []
        for index, (string, results) in enumerate(zip(self.strings, self.results(), strict=True)):
            lists = [result.hypotheses for result in results]
            if not all(lists):
                raise SentenceError(index, "the options ban every token that the model could write")
            length = (
                _total_length(results) if string.length is None else max(round(string.length), 1)
            )
            # The k-th best of a string joins the k-th best of each of its segments.
            best, *rest = (
                self._join(string, [each[min(rank, len(each) - 1)] for each in lists], length)
                for rank in range(max(map(len, lists), default=1))
            )
            translations.append(replace(best, alternatives=tuple(rest)) if rest else best)
        return translations

    def _join(
        self, string: Prepared, hypotheses: list[Hypothesis], length: int | None
    ) -> Translation:
        texts = (self.codec.decode(hypothesis.tokens) for hypothesis in hypotheses)
        pairs = zip(string.text.segments, string.sources, strict=True)
        capped = any(hypothesis.capped for hypothesis in hypotheses)
        return Translation(
            text=string.text.join(next(texts) if source else kept for kept, source in pairs),
            score=math.fsum(hypothesis.score for hypothesis in hypotheses),
            predicted_length=length,
            flags=string.flags | {Flag.LENGTH_CAP} if capped else string.flags,
        )


def is_text(string: str) -> bool:
    return not re.search(r"[\ud800-\udfff]", string)


def _total_length(results: list[Result]) -> int | None:
    return sum(result.predicted_length or 0 for result in results) or None
