"""A sentence as one model takes and gives it for one task: with its prefix and special tokens."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lenbeam.languages import JOINERS
from lenbeam.tokenizers.letters import TokenLetters
from lenbeam.tokenizers.tokenizer import BYTE_PIECES, Tokenizer, bare, encode_all, pieces_by_token
from lenbeam.tokenizers.words import WordTokenizer, cut_words


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The special tokens around a sentence."""

    before: tuple[int, ...] = ()  # The source.
    after: tuple[int, ...] = ()  # The source and its EOS.
    start: int | None = None  # In place of the model's own start token.
    forced: tuple[int, ...] = ()  # Before the target.
    hidden: frozenset[int] = frozenset()  # What the model may write and has no text, such as tags.

    def start_token(self, models_own: int) -> int:
        """Returns the decoder's first token."""
        return models_own if self.start is None else self.start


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
        return self.sources([text])[0]

    def sources(self, texts: list[str]) -> list[list[int] | None]:
        found = encode_all(self.tokenizer, [self.prefix + text for text in texts])
        return [None if tokens == self._prefix_tokens else self._framed(tokens) for tokens in found]

    def blank_source(self) -> list[int]:
        return self._framed(self._prefix_tokens)

    def _framed(self, tokens: list[int]) -> list[int]:
        return [*self.frame.before, *tokens, self.eos, *self.frame.after]

    @cached_property
    def _pieces(self) -> tuple[dict[int, str], dict[int, str]]:
        return pieces_by_token(self.tokenizer)

    @cached_property
    def _letters(self) -> list[TokenLetters]:
        return list(map(TokenLetters, self._pieces))

    def source_pieces(self, text: str) -> tuple[str, ...]:
        """The name of each token of `source`. A word that is unknown keeps its own."""
        pieces = [self._pieces[0].get(token, "") for token in self.source(text) or ()]
        if isinstance(self.tokenizer, WordTokenizer):
            pieces[:-1] = cut_words(self.prefix + text)
        return tuple(pieces)

    def target_pieces(self, tokens: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._pieces[1].get(token, "") for token in tokens)

    def target_texts(self, tokens: list[int]) -> list[str]:
        """The text of each token. That of a character in bytes goes to the first of them."""
        texts = list(map(bare, self.target_pieces(tokens)))
        byte_of = self.byte_tokens[1]
        for place, token in enumerate(tokens):
            if token in byte_of:
                encoded = bytes(byte_of.get(each, 0) for each in tokens[place : place + 4])
                texts[place] = encoded.decode(errors="replace")[0].strip("\ufffd ")
        return texts

    def text_tokens(self, source: list[int]) -> list[int]:
        """The part of a source that is its text, with the prefix."""
        return source[len(self.frame.before) : -1 - len(self.frame.after)]

    def text_range(self, size: int) -> slice:
        """Where the text alone lies in a source of so many tokens."""
        before, after = self._margins
        return slice(before, size - 1 - after)

    def letters(self, side: int, tokens: Sequence[int]) -> bytes:
        """Of each token of the source (0) or the target (1)."""
        return self._letters[side].of(tokens)

    def overhead(self) -> int:
        """The tokens of every source besides its own text and EOS."""
        before, after = self._margins
        return before + after

    @cached_property
    def _margins(self) -> tuple[int, int]:
        """How many tokens a source has before its text, and after its EOS."""
        return len(self.frame.before) + len(self._prefix_tokens), len(self.frame.after)

    def cap_basis(self, source: list[int]) -> int:
        """The length from which a search's usual cap is worked out."""
        return len(source)

    def written(self, text: str) -> list[int]:
        """The tokens in which the model would write that translation."""
        return self.tokenizer.encode_target(text)

    @property
    def is_prompted(self) -> bool:
        """Whether the model is asked to translate, and so may do something else."""
        return False

    def target(self, text: str) -> list[int] | None:
        tokens = self.written(text)
        return [*self.frame.forced, *tokens, self.eos] if tokens else None

    @cached_property
    def byte_tokens(self) -> tuple[dict[int, int], ...]:
        """For the source and the target, the byte that each token of a byte fallback stands for."""

        def find(side: int, encode: Callable[[str], list[int]]) -> dict[int, int]:
            # It is quicker to ask than to list a vocabulary.
            if not self.tokenizer.spells or len(encode("\U000f0000")) < 4:
                return {}
            known = self.tokenizer.vocabularies()[side]
            return {known[piece]: byte for piece, byte in BYTE_PIECES.items() if piece in known}

        return find(0, self.tokenizer.encode), find(1, self.tokenizer.encode_target)

    @cached_property
    def never_written(self) -> tuple[int, ...]:
        """The tokens of control characters, as in Marian."""
        return tuple(token for token, byte in self.byte_tokens[1].items() if byte < 0x20)

    def has_stray_byte(self, tokens: list[int]) -> bool:
        """Whether a target has one that is part of no character."""
        if not self.byte_tokens[1] or self.byte_tokens[1].keys().isdisjoint(tokens):
            return False
        try:
            bytes(map(self.byte_tokens[1].get, tokens, itertools.repeat(0))).decode()
        except UnicodeDecodeError:
            return True
        return False

    def knows(self, character: str, is_native: Callable[[str], bool] = lambda _: False) -> bool:
        """Whether a source keeps it, and neither drops it nor reads it as the unknown token.

        A model makes little of what it reads as bytes, unless that is native to its language.
        """
        if not self.tokenizer.spells:
            return True
        tokens = self.tokenizer.encode(character)
        if tokens in ([], self.tokenizer.encode(" ")):
            return character in JOINERS  # The model has learnt its words with that space in them.
        if self.tokenizer.source_unknown in tokens:
            return False
        return self.byte_tokens[0].keys().isdisjoint(tokens) or is_native(character)

    def widths(self, vocabulary: int, count: Callable[[str], int]) -> NDArray[np.uint8]:
        """The characters that each token adds to a text, as `count` counts them."""
        before = self.tokenizer.encode_target("1")
        base = count(self.tokenizer.decode(before * 2))
        texts = (self.tokenizer.decode([*before, token, *before]) for token in range(vocabulary))
        widths = np.array([count(text) - base for text in texts]).clip(0, 255).astype(np.uint8)
        continuing = (token for token, byte in self.byte_tokens[1].items() if 0x80 <= byte < 0xC0)
        widths[[self.eos, *self.frame.forced, *self.frame.hidden, *continuing]] = 0
        return widths

    def decode(self, tokens: list[int]) -> str:
        """As one line."""
        written = tokens[len(self.frame.forced) :]
        if self.frame.hidden and not self.frame.hidden.isdisjoint(written):
            written = [each for each in written if each not in self.frame.hidden]
        text = self.tokenizer.decode(written)
        return " ".join(text.strip().splitlines())
