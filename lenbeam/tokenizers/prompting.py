"""A sentence inside a prompt, where only the prompt's own special tokens are read as such."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import LEAST_BATCH, JsonTokenizer, using

LONGEST_CHARACTER = 4  # In bytes.


class PromptTokenizer(JsonTokenizer):
    """Its `encode` spells a special token out, like any other text."""

    specials: frozenset[int] = frozenset()

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        added = self._tokenizer.get_added_tokens_decoder()
        self.specials = frozenset(token for token in added if added[token].special)
        with using(path):
            first, *_ = self._tokenizer.encode("a").ids
        # What it would put before a plain text.
        self.start: str = added[first].content if first in self.specials else ""

    def encode(self, text: str) -> list[int]:
        tokens = super().encode(text)
        return tokens if self.specials.isdisjoint(tokens) else self._spelt_out(text)

    encode_target = encode

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        found = zip(texts, super().encode_batch(texts), strict=True)
        return [
            tokens if self.specials.isdisjoint(tokens) else self._spelt_out(text)
            for text, tokens in found
        ]

    def encode_prompts(self, prompts: list[str]) -> list[list[int]]:
        """Here a special token is one."""
        if len(prompts) >= LEAST_BATCH:
            return super().encode_batch(prompts)
        return list(map(super().encode, prompts))

    def specials_in(self, prompt: str) -> list[int]:
        return [token for token in super().encode(prompt) if token in self.specials]

    def _spelt_out(self, text: str) -> list[int]:
        """Takes the library's steps, but for the one that looks for added tokens."""
        normalizer, cutter = self._tokenizer.normalizer, self._tokenizer.pre_tokenizer
        model = self._tokenizer.model
        tokens = []
        with using(self._path):
            text = normalizer.normalize_str(text) if normalizer else text
            for word, _ in cutter.pre_tokenize_str(text) if cutter else [(text, None)]:
                for piece in model.tokenize(word):
                    is_special = piece.id in self.specials  # The vocabulary may have it as well.
                    letters = (each for letter in piece.value for each in model.tokenize(letter))
                    tokens += [each.id for each in letters] if is_special else [piece.id]
        return tokens


@dataclass(frozen=True, kw_only=True)
class PromptCodec(Codec):
    """A source is the whole prompt. Its size counts the text alone, and one more as for EOS."""

    before: str
    after: str
    growth: int  # How many times the usual cap its targets get.

    def sources(self, texts: list[str]) -> list[list[int] | None]:
        """Each prompt is cut whole, as in training, since a token may span an edge of the text."""
        prompts = self._encode([self.before + text + self.after for text in texts])
        return [
            self._guarded(text, tokens) if text.strip() else None
            for text, tokens in zip(texts, prompts, strict=True)
        ]

    def blank_source(self) -> list[int]:
        return self._encode([self.before + self.after])[0] or [self.eos]

    def overhead(self) -> int:
        return len(self._samples[0]) - 2

    def text_range(self, size: int) -> slice:
        first = self._first_of_text
        return slice(first, max(first + size - self.overhead() - 1, first))

    def text_tokens(self, source: list[int]) -> list[int]:
        return source[self.text_range(len(source))]

    def source_pieces(self, text: str) -> tuple[str, ...]:
        return tuple(self.target_texts(self.source(text) or []))

    def target_texts(self, tokens: list[int]) -> list[str]:
        """A byte-level vocabulary's pieces are no text, and a character may take several."""
        texts, first = [""] * len(tokens), 0
        for end in range(1, len(tokens) + 1):
            text = self.tokenizer.decode(tokens[first:end])
            if not text.endswith("\ufffd") or end - first == LONGEST_CHARACTER:
                texts[first], first = text.strip().strip("\ufffd"), end
        return texts

    def cap_basis(self, source: list[int]) -> int:
        return self.growth * max(len(source) - self.overhead(), 1)

    def shared(self, source: list[int]) -> int:
        """Returns how many of its first tokens all sources of this task have."""
        size = min(len(self._start), len(source) - 1)
        return size if source[:size] == self._start[:size] else 0

    def written(self, text: str) -> list[int]:
        """After a plain prompt's "German:", a model writes a space."""
        return self.tokenizer.encode_target(self._separator + text) if text else []

    @property
    def is_prompted(self) -> bool:
        return True

    @cached_property
    def never_written(self) -> tuple[int, ...]:
        return tuple(sorted({*super().never_written, *self._prompting.specials} - {self.eos}))

    @property
    def _prompting(self) -> PromptTokenizer:
        assert isinstance(self.tokenizer, PromptTokenizer)
        return self.tokenizer

    def _encode(self, prompts: list[str]) -> list[list[int]]:
        return self._prompting.encode_prompts(prompts)

    @cached_property
    def _samples(self) -> list[list[int]]:
        """The prompts for some texts of one token, which join their neighbours differently."""
        return self._encode([self.before + text + self.after for text in "aI1"])

    @cached_property
    def _start(self) -> list[int]:
        return self._samples[0][: _common_size(self._samples)]

    @cached_property
    def _first_of_text(self) -> int:
        """Before a digit, some tokenizers cut the prompt otherwise. So only the letters count."""
        return _common_size(self._samples[:2])

    @cached_property
    def _separator(self) -> str:
        last = self._samples[0][-1]
        is_open = last not in self._prompting.specials and not self.after[-1:].isspace()
        adds_its_own = self.tokenizer.encode("a") == self.tokenizer.encode("a a")[-1:]
        return " " if is_open and not adds_its_own else ""

    @cached_property
    def _own_specials(self) -> list[int]:
        return self._prompting.specials_in(self.before + " " + self.after)

    def _guarded(self, text: str, tokens: list[int]) -> list[int]:
        """Returns the tokens, unless the text has brought a special one into them."""
        specials = self._prompting.specials
        if [token for token in tokens if token in specials] == self._own_specials:
            return tokens
        before, after = self._encode([self.before, self.after])
        return [*before, *self.tokenizer.encode(text), *after]


def _common_size(prompts: list[list[int]]) -> int:
    """Returns how many first tokens they have in common."""
    columns = enumerate(zip(*prompts, strict=False))
    return next((place for place, tokens in columns if len(set(tokens)) > 1), 0)
