"""A sentence as one model takes and gives it for one task: with its prefix and special tokens."""

from dataclasses import dataclass
from functools import cached_property

from lenbeam.text.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The special tokens around a sentence."""

    before: tuple[int, ...] = ()  # The source.
    after: tuple[int, ...] = ()  # The source and its EOS.
    start: int | None = None  # In place of the model's own start token.
    forced: tuple[int, ...] = ()  # Before the target.
    hidden: frozenset[int] = frozenset()  # What the model may write and has no text, such as tags.


@dataclass(frozen=True)
class Codec:
    tokenizer: Tokenizer
    eos: int
    prefix: str = ""
    frame: Frame = Frame()

    @cached_property
    def _prefix_tokens(self) -> list[int]:
        return self.tokenizer.encode(self.prefix.rstrip())

    def source(self, text: str) -> list[int] | None:
        """None if the model would see nothing of the text."""
        tokens = self.tokenizer.encode(self.prefix + text)
        if tokens == self._prefix_tokens:
            return None
        return [*self.frame.before, *tokens, self.eos, *self.frame.after]

    def text_tokens(self, source: list[int]) -> list[int]:
        """The part of a source that is its text, with the prefix."""
        return source[len(self.frame.before) : -1 - len(self.frame.after)]

    def overhead(self) -> int:
        """The tokens of every source besides its own text and EOS."""
        return len(self.frame.before) + len(self._prefix_tokens) + len(self.frame.after)

    def target(self, text: str) -> list[int] | None:
        tokens = self.tokenizer.encode_target(text)
        return [*self.frame.forced, *tokens, self.eos] if tokens else None

    def decode(self, tokens: list[int]) -> str:
        """As one line."""
        written = tokens[len(self.frame.forced) :]
        text = self.tokenizer.decode([each for each in written if each not in self.frame.hidden])
        return " ".join(text.strip().splitlines())
