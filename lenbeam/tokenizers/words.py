"""A vocabulary of whole words for each language. Every other word is the unknown token."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from lenbeam._util.patterns import pattern
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, WORD_START, Vocabulary

SPECIALS = ("<pad>", "</s>", UNKNOWN_TEXT, "<s>")
_TOKEN = pattern(r"(\s*)(<unk>|\w+(?:[-'\u2019]\w+)*|\X)")


def cut_words(text: str) -> list[str]:
    """Words and single signs. One that follows a space begins with WORD_START."""
    found = _TOKEN.findall(" " + unicodedata.normalize("NFC", text).strip()) if text.strip() else []
    return [WORD_START * bool(space) + word for space, word in found]


def commonest_words(lines: Iterable[str], size: int) -> tuple[str, ...]:
    """A word that comes only once is left out, so that the model learns the unknown token."""
    counts = Counter(word for line in lines for word in cut_words(line) if UNKNOWN_TEXT not in word)
    return SPECIALS + tuple(w for w, n in counts.most_common(size - len(SPECIALS)) if n > 1)


@dataclass(frozen=True)
class WordTokenizer:
    source: tuple[str, ...]
    target: tuple[str, ...]
    spells = False

    @property
    def unknown(self) -> int:
        return SPECIALS.index(UNKNOWN_TEXT)

    source_unknown = unknown

    @cached_property
    def _numbers(self) -> list[Vocabulary]:
        return [{word: i for i, word in enumerate(side)} for side in (self.source, self.target)]

    def encode(self, text: str) -> list[int]:
        return [self._numbers[0].get(word, self.unknown) for word in cut_words(text)]

    def encode_target(self, text: str) -> list[int]:
        return [self._numbers[1].get(word, self.unknown) for word in cut_words(text)]

    def decode(self, tokens: list[int], replacements: Mapping[int, str] = {}) -> str:
        """`replacements` are for unknown tokens, by their places."""
        words = (
            f" {replacements.get(place, UNKNOWN_TEXT)}"
            if token == self.unknown
            else self.target[token] * (token >= len(SPECIALS))
            for place, token in enumerate(tokens)
        )
        return "".join(words).replace(WORD_START, " ").strip()

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        return self._numbers[0], self._numbers[1]
