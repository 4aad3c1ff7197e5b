"""Which characters a tokenizer would lose, and the harmless substitutes for some of them."""

import functools
import unicodedata
from collections.abc import Callable

import regex

from lenbeam._util.patterns import pattern

# A tokenizer's normaliser flattens these kinds of character, so that 10² would become 102.
_MEANINGFUL_FORMS = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>", "<font>")
_FANCY_FORMS = {
    '"': "\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033\u300c\u300d",
    "'": "\u2018\u2019\u201a\u201b\u2039\u203a\u2032\u00b4\u02bc",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "": "\u00ad\u200b\u2060\ufeff",
}
_SUBSTITUTES = {fancy: plain for plain, forms in _FANCY_FORMS.items() for fancy in forms}
_BACKTICK_AS_APOSTROPHE = pattern(r"(?<=\p{L})`(?=\p{L})")
_SMALL_LATIN_WORD = pattern(r"(?<![\p{L}\p{M}])(?:[\p{Latin}&&\p{Ll}]\p{M}*+)++(?!\p{L})", regex.V1)


class Reader:
    """Knows what a model can read."""

    def __init__(self, knows: Callable[[str], bool]) -> None:
        """`knows` tells whether the tokenizer has tokens for one character."""
        self._knows = knows
        self._plain_form = functools.cache(self._find_plain_form)
        self._readable_ascii = frozenset[
            str
        ]()  # As far as it has been met. Most text is only that.

    def plain(self, text: str) -> str | None:
        """Returns the text in a form that the model reads with its meaning whole, if it has one."""
        if self._readable_ascii.issuperset(text):
            return text
        if "`" in text:
            text = _BACKTICK_AS_APOSTROPHE.sub("'", text)
        if text.isascii():
            characters = set(text)
            if not all(map(self._plain_form, characters)):
                return None
            self._readable_ascii |= characters - {"`"}
            return text
        text = unicodedata.normalize("NFC", text)
        text = _SMALL_LATIN_WORD.sub(self._without_lost_accents, text)
        forms = list(map(self._plain_form, text))
        return None if None in forms else "".join(filter(None, forms))

    def _without_lost_accents(self, word: regex.Match[str]) -> str:
        """A word such as naïve is still an ordinary word. One with a capital may be a name."""
        return "".join(
            letter if self._plain_form(letter) else unicodedata.normalize("NFD", letter)[0]
            for letter in word[0]
        )

    def _find_plain_form(self, character: str) -> str | None:
        if character.isspace():
            return " "
        if unicodedata.decomposition(character).startswith(_MEANINGFUL_FORMS):
            return None
        substitute = _SUBSTITUTES.get(character)
        is_invisible = substitute == ""
        if self._knows(character) and not is_invisible:
            return character
        if substitute is None:
            substitute = unicodedata.normalize("NFKC", character)
        return substitute if all(map(self._knows, substitute)) else None
