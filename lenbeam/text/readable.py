"""Which characters a tokenizer would lose, and the harmless stand-ins for some of them."""

import functools
import unicodedata
from collections.abc import Callable

import regex

from lenbeam._util.patterns import pattern

# A tokenizer's normaliser flattens these, so that 10² would become 102.
_MEANINGFUL = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>", "<font>")
_PLAIN_FORMS = {
    '"': "\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033\u300c\u300d",
    "'": "\u2018\u2019\u201a\u201b\u2039\u203a\u2032\u00b4\u02bc",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "": "\u00ad\u200b\u2060\ufeff",
}
_PLAIN = {fancy: plain for plain, forms in _PLAIN_FORMS.items() for fancy in forms}
_APOSTROPHE = pattern(r"(?<=\p{L})`(?=\p{L})")  # As some people type it.
_SMALL_LATIN_WORD = pattern(r"(?<![\p{L}\p{M}])(?:[\p{Latin}&&\p{Ll}]\p{M}*+)++(?!\p{L})", regex.V1)


class Reader:
    def __init__(self, knows: Callable[[str], bool]) -> None:
        """`knows` tells whether the tokenizer has tokens for one character."""
        self._knows = knows
        self._plain = functools.cache(self._find_plain)
        self._unchanged = frozenset[str]()  # The characters of ASCII that have proved readable.

    def plain(self, text: str) -> str | None:
        """The text in a form that the model reads with its meaning whole, if there is one."""
        if self._unchanged.issuperset(text):
            return text
        text = _APOSTROPHE.sub("'", text) if "`" in text else text
        if text.isascii():
            if not all(map(self._plain, characters := set(text))):
                return None
            self._unchanged |= characters - {"`"}
            return text
        text = _SMALL_LATIN_WORD.sub(self._without_lost_accents, unicodedata.normalize("NFC", text))
        forms = list(map(self._plain, text))
        return None if None in forms else "".join(filter(None, forms))

    def _without_lost_accents(self, word: regex.Match[str]) -> str:
        """A word such as naïve is still an ordinary word. One with a capital may be a name."""
        return "".join(
            letter if self._plain(letter) else unicodedata.normalize("NFD", letter)[0]
            for letter in word[0]
        )

    def _find_plain(self, character: str) -> str | None:
        if character.isspace():
            return " "
        if unicodedata.decomposition(character).startswith(_MEANINGFUL):
            return None
        if _PLAIN.get(character) != "" and self._knows(character):
            return character
        plain = _PLAIN.get(character, unicodedata.normalize("NFKC", character))
        return plain if all(map(self._knows, plain)) else None
