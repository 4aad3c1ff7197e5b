"""Turns capitals and Title Case into ordinary case, and gives a translation its source's case.

The tokenizer says how a word is usually written. A vocabulary is in order of frequency, so the
usual form is the one with the fewest and the earliest tokens.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto

import regex

from lenbeam._util.patterns import pattern
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, Tokenizer

# A form's rarity is about minus the logarithm of its frequency, by Zipf's law. These were chosen
# for the fewest wrong words in newstest2012, with T5's vocabulary and with Firefox's.
TOKEN_RARITY, SPACE_RARITY = 1.5, 1.0
NAME_DOUBT, ACRONYM_DOUBT = 1.0, 0.5  # Added to the rarity of such a form.
BESIDE_NAME = -0.3  # In place of NAME_DOUBT, as for New in New York.
SURE = 2.0  # A difference in rarity that leaves no doubt.
RARE = 10.5  # No word that is rarer shows a style: gates may well be Gates.
LONGEST_ACRONYM = 3  # In letters, if the vocabulary has no form of it.
LONGEST_MINOR_WORD = 4  # In letters. Title Case may leave it small.
SHORTEST_SHOUT = 3  # In words. One or two are as often an acronym or code, such as ORDER BY.

_DOTTED_I = ("az", "tr")
_CAPITAL_NOUNS = ("de", "lb")
_WORD = pattern(r"(?P<stem>[\p{L}\p{M}\p{N}]++)(?P<ending>['\u2019]\p{L}{1,2}+\b)?")
# A long word in lower case, or a script with no case. Nearly every sentence has one, and no shout.
_ORDINARY = pattern(rf"(?<![\w'\u2019-])\p{{Ll}}{{{LONGEST_MINOR_WORD + 1}}}|[^\P{{Lo}}\xaa\xba]")
_SHOUT = pattern(r"\p{Lu}{2}(?::|(?<=\p{Lu}\W{1,3}\p{Lu}{2}))")
_HEADING = pattern(r"[^:\uff1a]*+(?=[:\uff1a])")
# Georgian is not written in its capitals, and that of the micro sign would read as mega.
_CAPITALISABLE = pattern(rf"{UNKNOWN_TEXT}(*SKIP)(*FAIL)|[^\p{{Georgian}}\xb5<]++")
_WITHOUT_GREEK_ACCENTS = str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ", "\u0301")

Word = regex.Match[str]


class Style(Enum):
    CAPITALS = auto()
    TITLE = auto()
    SHOUTS = auto()  # In an ordinary sentence.


class Recased:
    """`text` is `given` in ordinary case, with each character in its place."""

    def __init__(self, given: str, tokenizer: Tokenizer, language: str) -> None:
        self.text = self._given = given
        self._tokenizer, self._language = tokenizer, language
        is_ordinary = _ORDINARY.search(given)
        if is_ordinary and not _SHOUT.search(given):
            return
        words = list(_WORD.finditer(given))
        self._first = words[0].start() if words else 0
        words = [word for word in words if _shows_case(word["stem"])]
        if not is_ordinary and _is_in_capitals(words):
            self._style, words = Style.CAPITALS, [word for word in words if _is_loud(word)]
        elif not is_ordinary and self._is_title(words):
            self._style, words = Style.TITLE, [word for word in words if word["stem"].istitle()]
        else:
            self._style, words = Style.SHOUTS, list(self._shouted(words))
        letters = list(given)
        for word, form in zip(words, self._usual_forms(words), strict=True):
            letters[word.start() : word.end()] = form + self._lower(word["ending"] or "")
        self.text = "".join(letters)

    def restore(self, translation: str, language: str) -> str:
        """`language` is the translation's."""
        if self.text == self._given:
            return translation
        given, shown = _stems(self._given), _stems(self.text)
        if self._style is Style.CAPITALS:
            kept = {word.upper(): word for word in given if len(word) > 1}  # Such as km and iPhone.
            return _replaced(_upper(translation, language), kept)
        if self._style is Style.TITLE and language == "en":
            return _english_title(translation)
        lowered = {new: old for new, old in zip(shown, given, strict=True) if new != old}
        if self._style is Style.TITLE:
            # Languages share words, but two in a row that the model copied are a name.
            pairs = set(itertools.pairwise(shown)) & set(itertools.pairwise(_stems(translation)))
            return _replaced(translation, {w: lowered.get(w, w) for pair in pairs for w in pair})
        heading, translated = _HEADING.match(self._given), _HEADING.match(translation)
        if heading and heading[0].isupper() and translated:
            translation = _upper(translated[0], language) + translation[translated.end() :]
        return translation

    def continued(self, translation: str) -> str:
        """Of a part of a sentence: with no capital that only its place gave to the first word."""
        if not (self._given[:1].islower() and (first := _WORD.match(translation))):
            return translation
        word, encode = first[0], self._tokenizer.encode_target
        small, large = (encode(f" {form}") for form in (word.lower(), word))
        if first["stem"].istitle() and word != "I" and (len(small), small) < (len(large), large):
            return word[0].lower() + translation[1:]
        return translation

    def _is_title(self, words: Sequence[Word]) -> bool:
        """Names have capitals too, so it takes words that are surely no names."""
        if not words or words[0]["stem"].islower() or words[-1]["stem"].islower():
            return False
        rest = [word for word in words if word.start() > self._first]
        large = [word["stem"] for word in rest if word["stem"].istitle() and len(word["stem"]) > 1]
        small = [
            word["stem"]
            for word in rest
            if word["stem"].islower() and self._given[word.start() - 1] not in "-'\u2019"
        ]
        if len(small) > len(large):
            return False
        common = sum(map(self._is_common, large))
        if self._language in _CAPITAL_NOUNS:
            return common > 2 and not small
        if small and self._given.endswith("."):  # It may name a button, as in "Go to Settings."
            return common > max(len(small), 2)
        if sum(self._is_common(word, NAME_DOUBT) for word in large) > max(len(large) / 2, 2):
            return True
        has_name = any(self._rarity(self._lower(w)) - self._rarity(w) > SURE for w in large)
        return common > has_name and 3 * common >= len(small)

    def _shouted(self, words: Sequence[Word]) -> Iterator[Word]:
        """Runs of words in capitals, and a heading such as WARNING before its colon."""
        for loud, group in itertools.groupby(words, _is_loud):
            run = list(group)
            heads = run[0].start() == self._first and self._given.startswith(":", run[-1].end())
            if loud and (heads or len(run) >= SHORTEST_SHOUT):
                common = sum(self._is_common(word["stem"]) for word in run)
                yield from run if 2 * common >= len(run) else ()

    def _is_common(self, word: str, margin: float = SURE) -> bool:
        """Whether it is an everyday word, which is seldom written so."""
        small = self._rarity(self._lower(word))
        return small < RARE and self._rarity(word) - small > margin

    def _usual_forms(self, words: Sequence[Word]) -> list[str]:
        alone = [self._usual(word, NAME_DOUBT) for word in words]
        forms = list(alone)
        for index, (left, right) in enumerate(itertools.pairwise(words)):
            if self._given[left.end() : right.start()] == " " and left.start() > self._first:
                for name, other in (index, index + 1), (index + 1, index):
                    if alone[name].istitle() and len(alone[name]) > 1 and alone[other].islower():
                        forms[other] = self._usual(words[other], BESIDE_NAME)
        return forms

    def _usual(self, word: Word, name_doubt: float) -> str:
        given: str = word["stem"]
        small = self._lower(given)
        name = given[0] + small[1:]
        if len(given) == 1:
            if self._given.startswith(".", word.end()):  # An initial.
                return given
            name_doubt = 0
        elif all(len(self._tokens(form)[1]) > 1 for form in (small, name)):
            if len(given) <= LONGEST_ACRONYM and given.isalpha() and not word["ending"]:
                return given
            name_doubt = 0  # A word that the vocabulary lacks is as likely a name as not.
        doubts = {given: ACRONYM_DOUBT, name: name_doubt}
        if word.start() > self._first:
            doubts[small] = 0
        return min(reversed(doubts), key=lambda form: self._rarity(form) + doubts[form])

    def _tokens(self, word: str) -> tuple[bool, list[int]]:
        """Whether the space before it is a token of its own, and the others."""
        tokens = self._tokenizer.encode(f" {word}")
        is_apart = len(tokens) > 1 and not self._tokenizer.decode(tokens[:1]).strip()
        return is_apart, tokens[is_apart:]

    def _rarity(self, word: str) -> float:
        is_apart, tokens = self._tokens(word)
        if not tokens or self._tokenizer.source_unknown in tokens:
            return math.inf
        return SPACE_RARITY * is_apart + sum(math.log(token + 2) + TOKEN_RARITY for token in tokens)

    def _lower(self, word: str) -> str:
        """Of the same length. Only the capital I with a dot would grow."""
        word = word.replace("I", "\u0131") if self._language in _DOTTED_I else word
        return word.replace("\u0130", "i").lower()


def _shows_case(word: str) -> bool:
    """Unlike a code such as MP3, or a stand-in such as X1."""
    return word.lower() != word.upper() and (word[0].isdigit() or not any(map(str.isdigit, word)))


def _is_loud(word: Word) -> bool:
    """Many writers of German keep the small ß among capitals."""
    return word["stem"].replace("ß", "").isupper()


def _is_in_capitals(words: Sequence[Word]) -> bool:
    """Among many capitals there may be a unit such as km, or a name such as iPhone."""
    if not words or (words[0]["stem"].istitle() and not _is_loud(words[0])):
        return False
    loud = sum(len(word["stem"]) for word in words if _is_loud(word))
    small = [len(word["stem"]) for word in words if word["stem"][1:].islower()]
    return loud > 1 and 4 * sum(small) <= loud and max(small, default=0) < LONGEST_MINOR_WORD


def _stems(text: str) -> list[str]:
    return [word["stem"] for word in _WORD.finditer(text)]


def _replaced(text: str, forms: dict[str, str]) -> str:
    return _WORD.sub(lambda w: forms.get(w["stem"], w["stem"]) + (w["ending"] or ""), text)


def _upper(text: str, language: str) -> str:
    def upper(part: regex.Match[str]) -> str:
        letters = (part[0].replace("i", "\u0130") if language in _DOTTED_I else part[0]).upper()
        return letters.translate(_WITHOUT_GREEK_ACCENTS) if language == "el" else letters

    return _CAPITALISABLE.sub(upper, text)


def _english_title(text: str) -> str:
    """As in newspapers: the first word, the last, and each one of four letters or more."""
    words = list(_WORD.finditer(text))
    edges = {word.start() for word in words[:1] + words[-1:]}

    def title(word: Word) -> str:
        is_major = len(word["stem"]) >= LONGEST_MINOR_WORD or word.start() in edges
        is_small = word[0].islower() and not text.startswith(UNKNOWN_TEXT, word.start() - 1)
        return word[0].capitalize() if is_major and is_small else word[0]

    return _WORD.sub(title, text)
