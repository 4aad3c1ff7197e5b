"""Turns capitals and Title Case into ordinary case, and gives a translation its source's case.

The tokenizer says how a word is usually written. A vocabulary is in order of frequency, so the
usual form is the one with the fewest and the earliest tokens.
"""

import math

import regex

from lenbeam.text.patterns import pattern
from lenbeam.text.tokenizer import UNKNOWN_TEXT, Tokenizer

_WORD = pattern(r"[\p{L}\p{M}\p{N}]++")


class Recased:
    def __init__(self, text: str, tokenizer: Tokenizer, language: str) -> None:
        self._tokenizer = tokenizer
        self.text = _WORD.sub(self._usual, text) if text.isupper() else text
        self._changed = self.text != text

    def restore(self, translation: str, language: str) -> str:
        if not self._changed:
            return translation
        return UNKNOWN_TEXT.join(map(str.upper, translation.split(UNKNOWN_TEXT)))

    def _usual(self, word: regex.Match[str]) -> str:
        if not word[0].isalpha() or len(word[0].lower()) != len(word[0]):
            return word[0]
        forms = [word[0].capitalize(), word[0], *[word[0].lower()] * bool(word.start())]
        return min(forms, key=self._cost)

    def _cost(self, word: str) -> float:
        return sum(math.log(token + 2) + 1 for token in self._tokenizer.encode(word))
