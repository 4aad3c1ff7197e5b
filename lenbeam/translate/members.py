"""The models of an ensemble, of which there is mostly just one."""

from dataclasses import replace
from typing import NamedTuple

from lenbeam.models.spec import Interface
from lenbeam.tokenizers.codec import Codec


class Member(NamedTuple):
    spec: Interface
    codec: Codec


class EnsembleMembers(tuple[Member, ...]):
    """They share a target vocabulary, and the first one speaks for all.

    Each may cut the source in its own way. So a request's source is theirs end to end, with each
    member's tokens numbered after those of the members before it.
    """

    def spec(self) -> Interface:
        (first, codec), longest = self[0], min(spec.max_target for spec, _ in self)
        start = first.start if codec.frame.start is None else codec.frame.start
        return replace(first, max_target=longest, start=start)

    def joined(self, text: str, first: list[int]) -> list[int]:
        """`first` is the first member's source for the text."""
        if len(self) == 1:
            return first
        tokens, offset = [], 0
        for (spec, _), source in zip(self, self._sources(text, first), strict=True):
            tokens += [token + offset for token in source] if offset else source
            offset += spec.source_tokens()
        return tokens

    def fault(self, text: str, first: list[int]) -> str | None:
        """Why some member cannot take the text."""
        for (spec, _), source in zip(self, self._sources(text, first), strict=True):
            if len(source) > spec.max_source:
                return (
                    f"has {len(source):,} tokens, and the model takes at most "
                    f"{spec.max_source:,} tokens"
                )
            if max(source, default=0) >= spec.source_tokens():
                return f"has the token {max(source)}, which the tokenizer knows and the model lacks"
        return None

    def _sources(self, text: str, first: list[int]) -> list[list[int]]:
        if len(self) == 1:
            return [first]
        others = (member.codec for member in self[1:])
        return [first, *(codec.source(text) or codec.blank_source() for codec in others)]
