"""The models of an ensemble, of which there is mostly just one."""

from dataclasses import replace
from typing import NamedTuple

from lenbeam.backends.sources import Prompt
from lenbeam.models.spec import Interface
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.prompting import PromptCodec


class Member(NamedTuple):
    spec: Interface
    codec: Codec


class EnsembleMembers(tuple[Member, ...]):
    """They share a target vocabulary, and the first one speaks for all.

    Each may cut the source in its own way. So a request's source is theirs end to end, with each
    member's tokens numbered after those of the members before it.
    """

    def spec(self) -> Interface:
        """Returns the first member's spec, with the pair's start token and the tightest limit."""
        first = self[0]
        start = first.codec.frame.start_token(first.spec.start)
        max_target = min(member.spec.max_target for member in self)
        # The members may count in different units, so each is told that any length will do.
        encoding = first.spec.length_encoding if len(self) == 1 else None
        return replace(first.spec, max_target=max_target, start=start, length_encoding=encoding)

    def joined(self, text: str, first_source: list[int]) -> list[int]:
        """Returns a request's source for the text, given the first member's."""
        codec = self[0].codec
        if isinstance(codec, PromptCodec):
            size = max(len(first_source) - codec.overhead(), 1)
            return Prompt(first_source, size, codec.shared(first_source))
        if len(self) == 1:
            return first_source
        tokens = []
        offset = 0
        for member, source in zip(self, self._sources(text, first_source), strict=True):
            tokens += [token + offset for token in source]
            offset += member.spec.source_tokens()
        return tokens

    def fault(self, text: str, first_source: list[int]) -> str | None:
        """Returns why some member cannot take the text, or None if all can."""
        for member, source in zip(self, self._sources(text, first_source), strict=True):
            limit = member.spec.max_source
            if len(source) > limit:
                return f"has {len(source):,} tokens, and the model takes at most {limit:,} tokens"
            highest = max(source) if source else 0
            if highest >= member.spec.source_tokens():
                return f"has the token {highest}, which the tokenizer knows and the model lacks"
        return None

    def _sources(self, text: str, first_source: list[int]) -> list[list[int]]:
        sources = [first_source]
        for member in self[1:]:
            sources.append(member.codec.source(text) or member.codec.blank_source())
        return sources
