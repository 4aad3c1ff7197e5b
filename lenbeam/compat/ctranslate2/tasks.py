"""Translating and scoring by CTranslate2's rules: from tokens to a request, and back."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

from lenbeam._util.checks import check_choice, check_count
from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import Bans, Prefix, ScoreRequest, SearchRequest
from lenbeam.compat.ctranslate2.results import ScoringResult, TranslationResult
from lenbeam.compat.ctranslate2.search import UNLIMITED, SearchOptions, refuse_lacking
from lenbeam.errors import OptionError, SentenceError
from lenbeam.length.policies import Norm
from lenbeam.models.importers.ctranslate2.token_model import TokenModel
from lenbeam.options import Tables

Tokens = Sequence[str]


class Outcome(NamedTuple):
    """One sentence after its first pass through the model."""

    source: Tokens
    target: Tokens | None
    requests: list[Any]
    results: list[Answer]


SecondPass = Callable[[list[ScoreRequest]], list[Answer]]


def shorten(ids: list[int], limit: int, eos: int | None, what: str) -> list[int]:
    """To `limit`, unless that is 0. EOS, and a language tag after it, stay at the end."""
    if not 0 < limit < len(ids):
        return ids
    warnings.warn(
        f"a {what} of {len(ids):,} tokens was cut to {limit:,}; max_input_length=0 cuts none",
        stacklevel=2,
    )
    kept = 1 if ids[-1] == eos else 2 if ids[-2] == eos and limit > 1 else 0
    return ids[: limit - kept] + ids[len(ids) - kept :]


@dataclass(kw_only=True)
class CallOptions:
    model: TokenModel
    max_input_length: int = 1024
    # The engine makes its own batches, and no result depends on them.
    max_batch_size: int = 0
    batch_type: str = "examples"

    def __post_init__(self) -> None:
        check_count("max_input_length", self.max_input_length, UNLIMITED, lowest=0)
        check_count("max_batch_size", self.max_batch_size, UNLIMITED, lowest=0)
        check_choice("batch_type", self.batch_type, ["examples", "tokens"])

    @classmethod
    def from_options(cls, model: TokenModel, options: dict[str, Any], **fixed: Any) -> Self:
        own = {field.name for field in fields(cls)} - {"model"}
        refuse_lacking({name: options[name] for name in options.keys() - own})
        return cls(model=model, **fixed, **{name: options[name] for name in options.keys() & own})

    def source_ids(self, index: int, tokens: Tokens) -> list[int]:
        model, limit = self.model, self.model.network.spec.max_source
        ids = [
            *model.source.number(model.before),
            *model.source.number(tokens),
            *model.source.number(model.after),
        ]
        ids = shorten(ids, self.max_input_length, model.source.ids.get(model.source_eos), "source")
        if len(ids) > limit:
            raise SentenceError(
                index, f"has {len(ids):,} tokens, and the model has {limit:,} positions"
            )
        return ids

    def target_ids(self, index: int, tokens: Tokens | None) -> list[int]:
        """From the start token on."""
        ids = self.model.target.number(tokens or [])
        if self.model.start is not None:
            return [self.model.start, *ids]
        if not ids:
            raise SentenceError(index, "needs a target prefix that names the target language")
        return ids


@dataclass(kw_only=True)
class Translating(CallOptions, SearchOptions):
    beam_size: int = 2
    disable_unk: bool = False
    suppress_sequences: Sequence[Tokens] | None = None
    end_token: str | Sequence[str | int] | None = None
    return_end_token: bool = False
    max_decoding_length: int = 256
    min_decoding_length: int = 1
    return_scores: bool = False
    return_attention: bool = False
    replace_unknowns: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        spec, target = self.model.network.spec, self.model.target
        self.check_search()
        check_count("max_decoding_length", self.max_decoding_length, UNLIMITED)
        check_count(
            "min_decoding_length", self.min_decoding_length, self.max_decoding_length, lowest=0
        )
        eos = target.tokens[spec.eos]
        if self.end_token not in (None, eos, [eos], [spec.eos], []):
            raise OptionError(f"lenbeam does not support end_token={self.end_token!r}, only {eos}")

        words = [*(self.suppress_sequences or []), *[[target.unknown]] * self.disable_unk]
        sequences = [tuple(target.number(word)) for word in words if word]
        for token in (token for word in words for token in word if token not in target.ids):
            raise OptionError(f"suppress_sequences has {token!r}, which the vocabulary lacks")
        cap = min(self.max_decoding_length, spec.max_target)
        policy = Norm(float(self.length_penalty))
        self._tables: Tables = policy.tables(cap, min_length=self.min_decoding_length + 1)
        self._bans: Bans = Bans(
            (*self.model.absent, *(each[0] for each in sequences if len(each) == 1)),
            self.no_repeat_ngram_size,
            tuple(each for each in sequences if len(each) > 1),
            self.repetition_penalty,
            unseen=1,
            on_logits=True,
        )

    def requests(self, index: int, source: Tokens, prefix: Tokens | None) -> list[SearchRequest]:
        """None for an empty source, which the model never sees."""
        ids = self.source_ids(index, source)
        if self.model.is_blank(source):
            return []
        start, *forced = self.target_ids(index, prefix)
        if not prefix and self.model.needs_language:
            warnings.warn("this model was given no target language by target_prefix", stacklevel=2)
        request = SearchRequest(
            ids,
            start,
            self._tables,
            self.beam_size,
            self.num_hypotheses,
            prefix=Prefix(tuple(forced), demotes_eos=bool(forced)),
            bans=self._bans,
            stopping=self.stopping(),
        )
        return self.samples_of(request)

    def ranked(self, results: list[Answer]) -> list[Hypothesis]:
        cap = len(self._tables.scale)
        found = sorted((h for each in results for h in each.hypotheses), key=lambda h: -h.score)
        unasked = cap == Translating.max_decoding_length or cap < self.max_decoding_length
        if unasked and found and found[0].capped:
            message = (
                f"a translation was cut at {cap:,} tokens, by max_decoding_length or the model"
            )
            warnings.warn(message, stacklevel=2)
        return found

    def results(self, outcomes: list[Outcome], run: SecondPass) -> list[TranslationResult]:
        """Attention takes a second pass, along only those hypotheses that need it."""
        target, eos = self.model.target, self.model.network.spec.eos
        replaced = target.ids.get(target.unknown) if self.replace_unknowns else None
        found = [self.ranked(outcome.results) for outcome in outcomes]
        needed = {
            (index, rank): ScoreRequest(first.source, first.start, each.whole(eos), attends=True)
            for index, outcome in enumerate(outcomes)
            for first in outcome.requests[:1]
            for rank, each in enumerate(found[index])
            if self.return_attention or replaced in each.tokens
        }
        attended = run(list(needed.values())) if needed else []
        for (index, rank), result in zip(needed, attended, strict=True):
            found[index][rank] = found[index][rank]._replace(attention=result.attention)
        return [
            self._result(outcome.source, own) if outcome.requests else self._skipped(outcome)
            for outcome, own in zip(outcomes, found, strict=True)
        ]

    def _result(self, source: Tokens, found: list[Hypothesis]) -> TranslationResult:
        model, eos, result = self.model, self.model.network.spec.eos, TranslationResult([], [])
        for each in found:
            ids = list(each.whole(eos))
            while ids[-1:] == [eos] and not self.return_end_token:
                ids.pop()
            tokens = [model.target.tokens[i] for i in ids]
            if each.attention is not None:
                # A column for each token that the caller gave, even if that was cut off.
                end = each.attention.shape[1] - len(model.after)
                rows = each.attention[: len(ids), len(model.before) : end].tolist()
                rows = [row + [0.0] * (len(source) - len(row)) for row in rows]
                for place, row in enumerate(rows):
                    if self.replace_unknowns and tokens[place] == model.target.unknown:
                        tokens[place] = source[row.index(max(row))]
                if self.return_attention:
                    result.attention.append(rows)
            result.hypotheses.append(tokens)
            if self.return_scores:
                result.scores.append(each.score)
        return result

    def _skipped(self, outcome: Outcome) -> TranslationResult:
        """An empty source gives its prefix."""
        target, count = self.model.target, self.num_hypotheses
        first = 1 if self.model.start is None else 0
        ids = target.number(outcome.target or [])[first:][: self.max_decoding_length]
        attention = [[[0.0] * len(outcome.source) for _ in ids] for _ in range(count)]
        return TranslationResult(
            [[target.tokens[i] for i in ids] for _ in range(count)],
            [0.0] * count if self.return_scores else [],
            attention if self.return_attention else [],
        )


@dataclass(kw_only=True)
class Scoring(CallOptions):
    offset: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("offset", self.offset, UNLIMITED, lowest=0)

    def requests(self, index: int, source: Tokens, target: Tokens | None) -> list[ScoreRequest]:
        spec, ids = self.model.network.spec, self.source_ids(index, source)
        if not ids:
            return []
        limit = self.max_input_length and self.max_input_length + 1
        start, *forced = shorten(
            [*self.target_ids(index, target), spec.eos], limit, spec.eos, "target"
        )
        if len(forced) > spec.max_target:
            raise SentenceError(
                index, f"has a target past the model's {spec.max_target:,} positions"
            )
        return [ScoreRequest(ids, start, forced, self.model.absent)]

    def results(self, outcomes: list[Outcome], _: SecondPass) -> list[ScoringResult]:
        return list(map(self._result, outcomes))

    def _result(self, outcome: Outcome) -> ScoringResult:
        if outcome.requests:
            ids = outcome.requests[0].target[self.offset :]
            scores = list(outcome.results[0].log_probabilities[self.offset :])
        else:
            ids = [*self.model.target.number(outcome.target or []), self.model.network.spec.eos]
            scores = [0.0] * len(ids)
        return ScoringResult([self.model.target.tokens[i] for i in ids], scores)
