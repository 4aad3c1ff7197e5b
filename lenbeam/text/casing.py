"""Truecases text in capitals or Title Case, and gives its translation the source's case again.

The tokenizer says how a word is usually written. The usual form is the one with the fewest and
the commonest tokens.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto

import regex

from lenbeam._util.patterns import pattern
from lenbeam.tokenizers.origins import SOURCE, TARGET, rank
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, Tokenizer, bare, pieces_by_token

# A form's rarity is about minus the logarithm of its frequency, by Zipf's law. These were chosen
# for the fewest wrong words in newstest2012, with T5's vocabulary and with Firefox's.
TOKEN_RARITY = 1.5
SPACE_RARITY = 1.0
NAME_PENALTY = 1.0  # Added to the rarity of a form that starts with a capital.
PENALTY_BESIDE_NAME = -0.3  # In place of NAME_PENALTY, as for New in New York.
ACRONYM_PENALTY = 0.5  # Added to the rarity of a form in capitals.
CLEAR_MARGIN = 2.0  # A difference in rarity that leaves no doubt.
RARE = 10.5  # No word that is rarer shows a style: gates may well be Gates.
LONGEST_ACRONYM = 3  # In letters, if the vocabulary has no form of it.
LONGEST_MINOR_WORD = 4  # In letters. Title Case may leave it in lower case.
SHORTEST_SHOUT = 3  # In words. One or two are as often an acronym or code, such as ORDER BY.

_DOTTED_I_LANGUAGES = ("az", "tr")
CAPITAL_NOUN_LANGUAGES = ("de", "lb")
_WORD = pattern(r"(?P<stem>[\p{L}\p{M}\p{N}]++)(?P<ending>['\u2019]\p{L}{1,2}+\b)?")
# A long word in lower case, or a script with no case. Nearly every sentence has one, and no shout.
_ORDINARY = pattern(rf"(?<![\w'\u2019-])\p{{Ll}}{{{LONGEST_MINOR_WORD + 1}}}|[^\P{{Lo}}\xaa\xba]")
_SHOUT = pattern(r"\p{Lu}{2}(?::|(?<=\p{Lu}\W{1,3}\p{Lu}{2}))")
_HEADING = pattern(r"[^:\uff1a]*+(?=[:\uff1a])")
# Georgian is not written in its capitals, and that of the micro sign would read as mega.
_CAPITALISABLE = pattern(rf"{UNKNOWN_TEXT}(*SKIP)(*FAIL)|[^\p{{Georgian}}\xb5<]++")
_WITHOUT_GREEK_ACCENTS = str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ", "\u0301")

Word = regex.Match[str]


class CaseStyle(Enum):
    CAPITALS = auto()
    TITLE = auto()
    SHOUTS = auto()  # Some words in capitals, within an ordinary sentence.


class Truecased:
    """A sentence whose `text` is the original in ordinary case, with no character moved."""

    def __init__(self, original: str, tokenizer: Tokenizer, language: str) -> None:
        self.text = original
        self._original = original
        looks_ordinary = bool(_ORDINARY.search(original))
        if looks_ordinary and not _SHOUT.search(original):
            return
        truecaser = _Truecaser(original, _WordFrequencies(tokenizer, language), language)
        self._style = CaseStyle.SHOUTS if looks_ordinary else truecaser.style()
        self.text = truecaser.truecase(self._style)

    def recase(self, translation: str, language: str) -> str:
        """Returns the translation, which is in `language`, in the original's style.

        Sentinels stay as they are. The length may change, as ß becomes SS.
        """
        if self.text == self._original:
            return translation
        if self._style is CaseStyle.CAPITALS:
            return self._in_capitals(translation, language)
        if self._style is CaseStyle.SHOUTS:
            return self._with_heading_in_capitals(translation, language)
        if language == "en":
            return _english_title(translation)
        return self._with_names_restored(translation)

    def _in_capitals(self, translation: str, language: str) -> str:
        """Words such as km and iPhone keep the form that the original gave them."""
        forms = {word.upper(): word for word in _stems(self._original) if len(word) > 1}
        return _with_forms(in_capitals(translation, language), forms)

    def _with_heading_in_capitals(self, translation: str, language: str) -> str:
        heading = _HEADING.match(self._original)
        translated = _HEADING.match(translation)
        if heading and heading[0].isupper() and translated:
            return in_capitals(translated[0], language) + translation[translated.end() :]
        return translation

    def _with_names_restored(self, translation: str) -> str:
        """Languages share words, but two in a row that the model copied are a name."""
        shown = _stems(self.text)
        forms = zip(shown, _stems(self._original), strict=True)
        originals = {new: old for new, old in forms if new != old}
        copied_pairs = set(itertools.pairwise(shown)) & set(itertools.pairwise(_stems(translation)))
        names = {word: originals.get(word, word) for pair in copied_pairs for word in pair}
        return _with_forms(translation, names)


def without_opening_capital(source: str, translation: str, tokenizer: Tokenizer) -> str:
    """Takes off a capital that only its place gave to a later part of a sentence."""
    first = _WORD.match(translation)
    if not (source[:1].islower() and first and first["stem"].istitle()) or first[0] == "I":
        return translation

    def rarity(word: str) -> tuple[int, list[int]]:
        tokens = tokenizer.encode_target(f" {word}")
        return len(tokens), [rank(tokenizer, TARGET, token) for token in tokens]

    if rarity(first[0].lower()) < rarity(first[0]):
        return translation[0].lower() + translation[1:]
    return translation


class _WordFrequencies:
    """What a tokenizer's vocabulary shows of how often each form of a word is written."""

    def __init__(self, tokenizer: Tokenizer, language: str) -> None:
        self._tokenizer = tokenizer
        self._language = language

    def rarity(self, form: str) -> float:
        has_space_token, tokens = self._tokenise(form)
        if not tokens or self._tokenizer.source_unknown in tokens:
            return math.inf
        ranks = [rank(self._tokenizer, SOURCE, token) for token in tokens]
        rarities = (math.log(place + 2) + TOKEN_RARITY for place in ranks)
        return SPACE_RARITY * has_space_token + sum(rarities)

    def is_in_pieces(self, form: str) -> bool:
        _, tokens = self._tokenise(form)
        return len(tokens) > 1

    def is_common_word(self, form: str, margin: float = CLEAR_MARGIN) -> bool:
        """Tells whether it is an everyday word, which is seldom written with these capitals."""
        lowered = self.rarity(in_lower_case(form, self._language))
        return lowered < RARE and self.rarity(form) - lowered > margin

    def is_name(self, form: str) -> bool:
        lowered = self.rarity(in_lower_case(form, self._language))
        return lowered - self.rarity(form) > CLEAR_MARGIN

    def _tokenise(self, form: str) -> tuple[bool, list[int]]:
        """Returns whether the space before the word is a token of its own, and its other tokens."""
        tokens = self._tokenizer.encode(f" {form}")
        if len(tokens) > 1 and not bare(pieces_by_token(self._tokenizer)[SOURCE][tokens[0]]):
            return True, tokens[1:]
        return False, tokens


class _Truecaser:
    """Finds the style of one sentence, and the usual form of each of its words."""

    def __init__(self, text: str, frequencies: _WordFrequencies, language: str) -> None:
        self._text = text
        self._frequencies = frequencies
        self._language = language
        words = list(_WORD.finditer(text))
        self._start = words[0].start() if words else 0
        self._words = [word for word in words if _shows_case(word["stem"])]

    def style(self) -> CaseStyle:
        if _are_in_capitals(self._words):
            return CaseStyle.CAPITALS
        return CaseStyle.TITLE if self._is_title() else CaseStyle.SHOUTS

    def truecase(self, style: CaseStyle) -> str:
        if style is CaseStyle.CAPITALS:
            words = [word for word in self._words if _is_upper(word)]
        elif style is CaseStyle.TITLE:
            words = [word for word in self._words if word["stem"].istitle()]
        else:
            words = list(self._shouted_words())
        letters = list(self._text)
        for word, form in zip(words, self._usual_forms(words), strict=True):
            ending = in_lower_case(word["ending"] or "", self._language)
            letters[word.start() : word.end()] = form + ending
        return "".join(letters)

    def _is_title(self) -> bool:
        """Names have capitals too, so it takes words that are surely no names."""
        words = self._words
        if not words or words[0]["stem"].islower() or words[-1]["stem"].islower():
            return False
        capitalised, lowered = self._later_words_by_case()
        if len(lowered) > len(capitalised):
            return False
        frequencies = self._frequencies
        surely_common = sum(map(frequencies.is_common_word, capitalised))
        if self._language in CAPITAL_NOUN_LANGUAGES:
            return surely_common > 2 and not lowered
        if lowered and self._text.endswith("."):  # It may name a button, as in "Go to Settings."
            return surely_common > max(len(lowered), 2)
        likely_common = sum(frequencies.is_common_word(word, NAME_PENALTY) for word in capitalised)
        if likely_common > max(len(capitalised) / 2, 2):
            return True
        needed = 2 if any(map(frequencies.is_name, capitalised)) else 1
        return surely_common >= needed and 3 * surely_common >= len(lowered)

    def _later_words_by_case(self) -> tuple[list[str], list[str]]:
        """Returns the words after the first that are capitalised, and those in lower case."""
        capitalised, lowered = [], []
        for word in self._words:
            if word.start() == self._start:
                continue
            stem = word["stem"]
            follows_hyphen = self._text[word.start() - 1] in "-'\u2019"
            if stem.istitle() and len(stem) > 1:
                capitalised.append(stem)
            elif stem.islower() and not follows_hyphen:
                lowered.append(stem)
        return capitalised, lowered

    def _shouted_words(self) -> Iterator[Word]:
        """Yields runs of words in capitals, and a heading such as WARNING before its colon."""
        for is_upper, group in itertools.groupby(self._words, _is_upper):
            run = list(group)
            is_heading = run[0].start() == self._start and self._text.startswith(":", run[-1].end())
            if is_upper and (is_heading or len(run) >= SHORTEST_SHOUT):
                common = sum(self._frequencies.is_common_word(word["stem"]) for word in run)
                if 2 * common >= len(run):
                    yield from run

    def _usual_forms(self, words: Sequence[Word]) -> list[str]:
        """A word beside a name is more readily taken as a part of that name."""
        alone = [self._usual_form(word, NAME_PENALTY) for word in words]
        forms = list(alone)
        for index, (left, right) in enumerate(itertools.pairwise(words)):
            are_neighbours = self._text[left.end() : right.start()] == " "
            if not are_neighbours or left.start() == self._start:
                continue
            for name, other in (index, index + 1), (index + 1, index):
                is_name = alone[name].istitle() and len(alone[name]) > 1
                if is_name and alone[other].islower():
                    forms[other] = self._usual_form(words[other], PENALTY_BESIDE_NAME)
        return forms

    def _usual_form(self, word: Word, name_penalty: float) -> str:
        frequencies = self._frequencies
        as_written: str = word["stem"]
        lowered = in_lower_case(as_written, self._language)
        capitalised = as_written[0] + lowered[1:]
        if len(as_written) == 1:
            if self._text.startswith(".", word.end()):  # It is an initial.
                return as_written
            name_penalty = 0
        elif frequencies.is_in_pieces(lowered) and frequencies.is_in_pieces(capitalised):
            if len(as_written) <= LONGEST_ACRONYM and as_written.isalpha() and not word["ending"]:
                return as_written
            name_penalty = 0  # A word that the vocabulary lacks is as likely a name as not.
        penalties = {as_written: ACRONYM_PENALTY, capitalised: name_penalty}
        if word.start() > self._start:
            penalties[lowered] = 0
        # In a tie, the form with the fewest capitals wins.
        return min(reversed(penalties), key=lambda form: frequencies.rarity(form) + penalties[form])


def _shows_case(word: str) -> bool:
    """A code such as MP3 shows none, nor does a sentinel such as X1."""
    has_case = word.lower() != word.upper()
    is_code = not word[0].isdigit() and any(map(str.isdigit, word))
    return has_case and not is_code


def _is_upper(word: Word) -> bool:
    """Many writers of German keep the small ß among capitals."""
    return word["stem"].replace("ß", "").isupper()


def _are_in_capitals(words: Sequence[Word]) -> bool:
    """Among many capitals there may be a unit such as km, or a name such as iPhone."""
    if not words or (words[0]["stem"].istitle() and not _is_upper(words[0])):
        return False
    capitals = sum(len(word["stem"]) for word in words if _is_upper(word))
    lower_lengths = [len(word["stem"]) for word in words if word["stem"][1:].islower()]
    return (
        capitals > 1
        and 4 * sum(lower_lengths) <= capitals
        and max(lower_lengths, default=0) < LONGEST_MINOR_WORD
    )


def _stems(text: str) -> list[str]:
    return [word["stem"] for word in _WORD.finditer(text)]


def _with_forms(text: str, forms: dict[str, str]) -> str:
    def form_of(word: Word) -> str:
        stem: str = word["stem"]
        return forms.get(stem, stem) + (word["ending"] or "")

    return _WORD.sub(form_of, text)


def in_lower_case(word: str, language: str) -> str:
    """The length stays the same. Only the capital I with a dot would grow."""
    if language in _DOTTED_I_LANGUAGES:
        word = word.replace("I", "\u0131")
    return word.replace("\u0130", "i").lower()


def in_capitals(text: str, language: str) -> str:
    def upper(part: regex.Match[str]) -> str:
        letters = part[0]
        if language in _DOTTED_I_LANGUAGES:
            letters = letters.replace("i", "\u0130")
        letters = letters.upper()
        return letters.translate(_WITHOUT_GREEK_ACCENTS) if language == "el" else letters

    return _CAPITALISABLE.sub(upper, text)


def _english_title(text: str) -> str:
    """Capitalises as newspapers do: the first word, the last, and those of four letters or more."""
    words = list(_WORD.finditer(text))
    edges = {word.start() for word in words[:1] + words[-1:]}

    def title(word: Word) -> str:
        is_major = len(word["stem"]) >= LONGEST_MINOR_WORD or word.start() in edges
        is_unknown_token = text.startswith(UNKNOWN_TEXT, word.start() - 1)
        if is_major and word[0].islower() and not is_unknown_token:
            return word[0].capitalize()
        return word[0]

    return _WORD.sub(title, text)
