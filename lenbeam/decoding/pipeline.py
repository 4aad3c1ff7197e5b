"""A model, or an ensemble, on a back end and for one language pair."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from lenbeam.backends import Backend
from lenbeam.checkpoints.checkpoint import SearchDefaults
from lenbeam.checkpoints.spec import Interface
from lenbeam.decoding.spelling import Speller
from lenbeam.length.counts import LengthCounts
from lenbeam.length.spec import HeadSpec
from lenbeam.text.codec import Codec
from lenbeam.text.readable import Reader


class EnsembleMember(NamedTuple):
    spec: Interface
    codec: Codec


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Members share a target vocabulary, and the first one speaks for all.

    Each may cut the source in its own way. So a request's source is theirs end to end, with each
    member's tokens numbered after those of the members before it.
    """

    members: tuple[EnsembleMember, ...]
    backend: Backend
    source_language: str  # For splitting sentences.
    target_language: str  # For spelling. It may be empty.
    search_defaults: SearchDefaults | None  # Only a summariser has them.
    head: HeadSpec | None  # The one whose lengths the back end gives.
    alpha: float | None  # Tuned with it. None if the back end predicts no lengths.
    counts: LengthCounts | None
    sketched: bool
    listed: bool  # Whether it has a lexical shortlist.
    paths: tuple[Path, ...]  # Of the weights and the predictor.
    identity: str  # Another pipeline with the same one gives the same translations.

    @functools.cached_property
    def spec(self) -> Interface:
        specs, start = [member.spec for member in self.members], self.codec.frame.start
        longest = min(spec.max_target for spec in specs)
        return replace(
            specs[0], max_target=longest, start=specs[0].start if start is None else start
        )

    @property
    def codec(self) -> Codec:
        return self.members[0].codec

    @functools.cached_property
    def reader(self) -> Reader:
        return Reader(self.codec.knows)

    @functools.cached_property
    def speller(self) -> Speller | None:
        speller = Speller(self.codec, self.target_language if self.codec.tokenizer.spells else "")
        return speller if speller.lost else None

    @functools.cached_property
    def widths(self) -> Any:
        return functools.cache(functools.partial(self.codec.widths, self.spec.vocabulary))

    def joined(self, text: str, first: list[int]) -> list[int]:
        """`first` is the first member's source for the text."""
        tokens, offset = [], 0
        for (spec, _), source in zip(self.members, self._sources(text, first), strict=True):
            tokens += [token + offset for token in source] if offset else source
            offset += spec.source_tokens()
        return tokens

    def fault(self, text: str, first: list[int]) -> str | None:
        """Why some member cannot take the text."""
        for (spec, _), source in zip(self.members, self._sources(text, first), strict=True):
            if len(source) > spec.max_source:
                return (
                    f"has {len(source):,} tokens, and the model takes at most "
                    f"{spec.max_source:,} tokens"
                )
            if max(source, default=0) >= spec.source_tokens():
                return f"has the token {max(source)}, which the tokenizer knows and the model lacks"
        return None

    def _sources(self, text: str, first: list[int]) -> list[list[int]]:
        others = (member.codec for member in self.members[1:])
        return [first, *(codec.source(text) or codec.blank_source() for codec in others)]
