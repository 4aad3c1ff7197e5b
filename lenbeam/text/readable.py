"""Which characters a tokenizer would lose, and the harmless substitutes for some of them."""

import functools
import unicodedata
from collections.abc import Callable

import regex

from lenbeam._util.patterns import pattern
from lenbeam.languages import JOINERS, is_in_script

# A tokenizer's normaliser flattens these kinds of character, so that 10² would become 102.
_MEANINGFUL_FORMS = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>", "<font>")
# A language's own signs. Its models have learnt them in whatever form their tokenizer gives them.
_OWN_SIGNS = {
    **dict.fromkeys(["ast", "es", "gl"], "ºª¿¡"),
    **dict.fromkeys(["ca", "it", "pt"], "ºª"),
    **dict.fromkeys(["bn", "hi", "mr", "ne", "pa"], "|"),  # It is typed for the danda.
    "fr": "ºᵒᵉʳ",
}
# Every language has these: ASCII's letters and punctuation, and the signs that go with a number.
_EVERYWHERE = pattern(r"[!-;=?-\[\]a-z\p{Sc}\u00b0\u2030\u2103\u2109]")
_SQUARED_UNIT = pattern(r"\p{L}+")  # What ㎞ is flattened to, and ㎡ is not.
# A word is the same without these: the vowel points of Hebrew and Arabic, Arabic's stretching
# stroke, and the selectors of a glyph.
_OPTIONAL_MARK = pattern(
    r"[[\u0591-\u05c7&&\p{Mn}]\u064b-\u0652\u0670\u0640\ufe00-\ufe0d\U000e0100-\U000e01ef]",
    regex.V1,
)
_STRESS = "\N{COMBINING ACUTE ACCENT}"
_CYRILLIC_STRESS = pattern(rf"(?<=\p{{Cyrillic}}){_STRESS}")
_FANCY_FORMS = {
    '"': "\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033\u300c\u300d\u300e\u300f\u05f4",
    "'": "\u2018\u2019\u201a\u201b\u2039\u203a\u2032\u00b4\u02bb\u02bc\u05f3",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u05be",
    "": "\u00ad\u200b\u2060\ufeff",
}
_SUBSTITUTES = {fancy: plain for plain, forms in _FANCY_FORMS.items() for fancy in forms}
_BACKTICK_AS_APOSTROPHE = pattern(r"(?<=\p{L})`(?=\p{L})")
_SMALL_LATIN_WORD = pattern(r"(?<![\p{L}\p{M}])(?:[\p{Latin}&&\p{Ll}]\p{M}*+)++(?!\p{L})", regex.V1)


def is_native(language: str, character: str) -> bool:
    """Tells whether a model of that language can read the character even when it is in bytes."""
    if character in _OWN_SIGNS.get(language, "") or _EVERYWHERE.fullmatch(character):
        return True
    return is_in_script(language, character)


class Reader:
    """Knows what a model can read."""

    def __init__(self, knows: Callable[[str], bool], language: str = "") -> None:
        """`knows` tells whether the tokenizer has tokens for one character."""
        self._knows = knows
        self._own_signs = _OWN_SIGNS.get(language, "")
        self._plain_form = functools.cache(self._find_plain_form)
        # The characters so far that are read as they are. Most text has only those.
        self._as_they_are: set[str] = set()

    def plain(self, text: str) -> str | None:
        """Returns the text in a form that the model reads with its meaning whole, if it has one."""
        if self._as_they_are.issuperset(text) and unicodedata.is_normalized("NFC", text):
            return text
        if "`" in text:
            text = _BACKTICK_AS_APOSTROPHE.sub("'", text)
        text = unicodedata.normalize("NFC", text)
        if _STRESS in text:
            text = _CYRILLIC_STRESS.sub("", text)
        forms = self._forms(text)
        if None in forms.values():
            text = _SMALL_LATIN_WORD.sub(self._without_lost_accents, text)
            forms = self._forms(text)
        return None if None in forms.values() else text.translate(forms)

    def _forms(self, text: str) -> dict[int, str | None]:
        """Returns the plain form of each of its characters that may have another, by its code."""
        return {ord(each): self._plain_form(each) for each in set(text) - self._as_they_are}

    def _without_lost_accents(self, word: regex.Match[str]) -> str:
        """A word such as naïve is still an ordinary word. One with a capital may be a name."""
        return "".join(
            letter if self._plain_form(letter) else unicodedata.normalize("NFD", letter)[0]
            for letter in word[0]
        )

    def _find_plain_form(self, character: str) -> str | None:
        if character.isspace():
            form: str | None = " "
        elif _is_flattened(character) and character not in self._own_signs:
            form = None
        else:
            form = self._known_form(character)
        if form == character and character not in ("`", _STRESS):  # Those go by their neighbours.
            self._as_they_are.add(character)
        return form

    def _known_form(self, character: str) -> str | None:
        substitute = _SUBSTITUTES.get(character)
        is_invisible = substitute == ""
        if self._knows(character) and not is_invisible:
            return character
        if character in JOINERS or _OPTIONAL_MARK.match(character):
            return ""
        if substitute is None:
            substitute = unicodedata.normalize("NFKC", character)
        return substitute if all(map(self._knows, substitute)) else None


def _is_flattened(character: str) -> bool:
    """Tells whether a normaliser would change its meaning."""
    decomposition = unicodedata.decomposition(character)
    if decomposition.startswith("<square>"):
        return not _SQUARED_UNIT.fullmatch(unicodedata.normalize("NFKC", character))
    return decomposition.startswith(_MEANINGFUL_FORMS)
