"""Gives an entry's translation the case and the final mark of a text that differs in those."""

from collections.abc import Callable
from typing import NamedTuple, Self

from lenbeam._util.patterns import pattern
from lenbeam.pieces import Inline, Pieces, Role, merged, prose
from lenbeam.text.abbreviations import ends_in_abbreviation
from lenbeam.text.casing import CAPITAL_NOUN_LANGUAGES, LONGEST_ACRONYM, in_capitals, in_lower_case
from lenbeam.text.spacing import RUN_ON_LANGUAGES
from lenbeam.translate.memory.entries import FINAL_MARKS

_SPACES = " \xa0\u202f"
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("\u3002\uff0e\u06d4\u0964\u0589\u1362", ".")
    | {"\uff01": "!", "\uff1f": "?", "\u061f": "?", "\uff1a": ":", "\u2026": "..."}
    | dict.fromkeys(_SPACES, "")
)
_WIDE_MARKS = {".": "\u3002", "!": "\uff01", "?": "\uff1f", ":": "\uff1a"}
# Where a language does not write the plain mark.
_OWN_MARKS = {
    **dict.fromkeys(RUN_ON_LANGUAGES, _WIDE_MARKS),
    **{language: {"?": "\u061f"} for language in ("ar", "fa")},
    **{language: {".": "\u0964"} for language in ("bn", "hi", "ne", "pa")},
    **{language: {".": ""} for language in ("lo", "th")},
    "am": {".": "\u1362"},
    "el": {"?": ";"},
    "fr": {"!": "\xa0!", "?": "\xa0?", ":": "\xa0:"},
    "hy": {".": "\u0589"},
    "ur": {".": "\u06d4", "?": "\u061f"},
}
_SPANISH_OPENERS = {"?": "\xbf", "!": "\xa1"}
_WORD = pattern(r"\p{L}[\p{L}\p{M}]*+")
_FIRST_WORD = pattern(r"[^\w]*+(?P<word>\p{L}[\p{L}\p{M}]*+)")


class Ended(NamedTuple):
    """A text, cut at its final mark. Closing tags and the like may come `after` that."""

    body: Pieces
    mark: str = ""
    after: Pieces = ()

    @classmethod
    def of(cls, pieces: Pieces, language: str = "") -> Self:
        end = len(pieces)
        while end and _is_no_word(pieces[end - 1]):
            end -= 1
        last = pieces[end - 1] if end else ""
        if isinstance(last, Inline):
            return cls(pieces)
        marks = f"{FINAL_MARKS};" if language == "el" else FINAL_MARKS
        text = last.rstrip(marks + _SPACES)
        mark = last[len(text) :]
        if not mark.strip():
            return cls(pieces)
        return cls(merged([*pieces[: end - 1], text]), mark, pieces[end:])

    @property
    def plain_mark(self) -> str:
        return self.mark.translate(_PLAIN_MARKS)

    def pieces(self) -> Pieces:
        return merged([*self.body, self.mark, *self.after])


def with_mark_of(text: Ended, translation: Ended, language: str) -> Ended | None:
    """Returns None if the entry is an abbreviation, as "No." is, and so another word."""
    body = translation.body
    plain_mark = text.plain_mark
    usual_mark = text.mark.strip() if plain_mark == "..." else plain_mark
    mark = _OWN_MARKS.get(language, {}).get(plain_mark, usual_mark)
    words = prose(body)
    if translation.mark == "." and ends_in_abbreviation(words, language):
        if len(words.split()) == 1:
            return None
        mark = mark if mark.startswith(".") else f".{mark}"
    if language == "es":
        body = _with_spanish_opener(body, translation.plain_mark, plain_mark)

    # The spans that close after the text's mark do so in the translation too.
    after = translation.after
    while body and body[-1] in text.after:
        after = (body[-1], *after)
        body = body[:-1]
    return Ended(body, mark, after)


def with_case_of(text: str, source: str, translation: Pieces, language: str) -> Pieces | None:
    """Returns None if one of the two may be an acronym, as US is, and the other a word."""
    if text.isupper() != source.isupper():
        letters = "".join(_WORD.findall(text))
        is_kept = source.strip() == prose(translation).strip()
        if len(letters) <= LONGEST_ACRONYM and source.isupper() and not is_kept:
            return None
        if text.isupper():
            return _changed(translation, lambda words: in_capitals(words, language))
        if prose(translation).isupper():
            return _out_of_capitals(text, translation, language)
    starts_upper = _first_word(text)[:1].isupper()
    if starts_upper == _first_word(source)[:1].isupper():
        return translation
    if starts_upper:
        return _with_first_word(translation, lambda word: _capitalised(word, language))

    def lowered(word: str) -> str:
        keeps_capital = language in CAPITAL_NOUN_LANGUAGES or not word.istitle() or word == "I"
        return word if keeps_capital else in_lower_case(word, language)

    return _with_first_word(translation, lowered)


def _out_of_capitals(text: str, translation: Pieces, language: str) -> Pieces:
    """Names get the form that they have in the text. Nothing tells which German words are nouns."""
    if language in CAPITAL_NOUN_LANGUAGES and len(prose(translation).split()) > 1:
        return translation
    forms = {word.upper(): word for word in _WORD.findall(text) if not word.islower()}

    def ordinary(words: str) -> str:
        return _WORD.sub(lambda word: forms.get(word[0]) or in_lower_case(word[0], language), words)

    translation = _changed(translation, ordinary)
    if _first_word(text)[:1].isupper() or language in CAPITAL_NOUN_LANGUAGES:
        return _with_first_word(translation, lambda word: _capitalised(word, language))
    return translation


def _capitalised(word: str, language: str) -> str:
    """A word such as iPhone stays."""
    return in_capitals(word[0], language) + word[1:] if word.islower() else word


def _first_word(text: str) -> str:
    word = _WORD.search(text)
    return word[0] if word else ""


def _changed(pieces: Pieces, change: Callable[[str], str]) -> Pieces:
    return tuple(change(piece) if isinstance(piece, str) else piece for piece in pieces)


def _with_first_word(pieces: Pieces, change: Callable[[str], str]) -> Pieces:
    """Changes nothing if the text begins with a number or a placeholder."""
    for index, piece in enumerate(pieces):
        if _is_no_word(piece):
            continue
        match = _FIRST_WORD.match(piece) if isinstance(piece, str) else None
        if match:
            start, end = match.span("word")
            text = match.string[:start] + change(match["word"]) + match.string[end:]
            return (*pieces[:index], text, *pieces[index + 1 :])
        if isinstance(piece, Inline) or any(map(str.isalnum, piece)):
            break
    return pieces


def _with_spanish_opener(body: Pieces, old_mark: str, new_mark: str) -> Pieces:
    old = _SPANISH_OPENERS.get(old_mark, "")
    body = _changed(body, lambda words: words.replace(old, ""))
    return merged([_SPANISH_OPENERS.get(new_mark, ""), *body])


def _is_no_word(piece: object) -> bool:
    return isinstance(piece, Inline) and piece.role is not Role.WORD
