"""Finds where a line's sentences end.

sentencex does so well in English. In other languages it both cuts at ordinals and takes common
words for abbreviations, so it proposes the places only where abbreviations.py lacks the language.
"""

import functools
from collections.abc import Iterator

import regex
import sentencex

from lenbeam._util.patterns import pattern
from lenbeam.languages import is_wide

LONGEST_ABBREVIATION = 6
LOOK_BACK = 50  # How many characters before a mark are searched for its word.

_QUOTE_OR_BRACKET = pattern(r"[\"()\u201c\u201d\u201e\u00ab\u00bb]")
_INNER_MARK = pattern(r"(?s)[.!?\n\r].")
_CLOSING = pattern(r"[\"')\]\u2019\u201c\u201d\u00bb\u300d]*+")
# As in J.D. Smith and Missouri-St. Louis.
_INITIALS = pattern(r"(?:\p{Lu}\.\p{Lu}|-\p{Lu}\p{Ll})\.$")
_WITHIN_NAME = pattern(r"(?<=\p{Lu}\.)\p{Lu}{2}")  # As in ASP.NET.
_NEXT_LETTER = pattern(r"\s*+(?P<dash>[-\u2013\u2014]?)\s*+(?P<next>.?)")

# What opens a quotation in one language closes it in another, so its place decides.
_AFTER_MARK = pattern(
    r"(?P<closing>(?:[\"'\p{Pe}\p{Pf}]|\p{Pi}++(?!\w)"
    r"|\s++(?:[\u00bb\u203a\u201d](?!\w|\.\.|\u2026)|[\"'](?!\S)))*+)"  # As in French.
    r"(?P<space>\s*+)(?P<dash>[-\u2013\u2014]?)"
    r"(?:['\u2019][nst][\s-]|[\s\"'\u00bf\u00a1\p{Ps}\p{Pi}\p{Pf}])*+"  # With Dutch 's Avonds.
    r"(?P<next>.?)"
)
# A word, or short ones with full stops between them, and any number that comes before.
_WORD_BEFORE = pattern(
    r"(?P<number>\d\s?)?(?<![\p{L}\p{M}])(?P<word>"
    r"(?:\p{L}{1,4}\.-?){1,5}\p{L}{1,3}|\p{Ll}\.\s\p{Ll}|\p{L}{1,40}['\u2019]s|[\p{L}\p{M}]{1,40})",
    regex.REVERSE,
)
_SPACE_FORGOTTEN = pattern(r"(?<=\p{Ll}{3}[.!?])\p{Lu}\p{Ll}")
_LETTER = pattern(r"\p{L}")
_WIDE_MARKS = "\u3002\uff01\uff1f"
_MARKS_WITHIN_WORDS = ".!?;\u2026\uff0e"  # These also stand in numbers and in names.
_NEVER_FIRST = frozenset(",;:.!?\u060c\u061f\u06d4\u0964\u3001\u3002\uff0c\uff1a\uff1b")
_STOP_OR_DIGIT = frozenset(".0123456789")


def sentence_ends(line: str, language: str) -> list[int]:
    """Returns the offset just after each sentence, in a line whose spans are masked."""
    inner_ends = _english_ends(line) if language == "en" else _splitter(language).ends(line)
    return [*inner_ends, len(line)]


def _proposed_ends(line: str, language: str) -> Iterator[int]:
    position = 0
    for sentence in map(str.strip, sentencex.segment(language, line)):
        start = line.find(sentence, position)
        if sentence and start >= 0:
            position = start + len(sentence)
            yield position


def _without_quotes(line: str) -> str:
    """sentencex keeps a quotation whole, and a model drops sentences from a long one."""
    return _QUOTE_OR_BRACKET.sub(" ", line)


def _english_ends(line: str) -> Iterator[int]:
    if line.isascii() and not _INNER_MARK.search(line):
        return
    unquoted = _without_quotes(line)
    for end in _proposed_ends(unquoted, "en"):
        closing = _CLOSING.match(line, end)
        after = _NEXT_LETTER.match(unquoted, end)
        assert closing and after  # They match an empty string, at the least.
        following = after["next"]
        if not following or following in ",;:":
            continue
        if (closing[0] or after["dash"]) and following.islower():  # As in: "Why?" he asked.
            continue
        if _INITIALS.search(unquoted, max(end - 9, 0), end) or _WITHIN_NAME.match(line, end):
            continue
        yield closing.end()


class _Splitter:
    """The rules for a language other than English. A `place` is the offset just after a mark."""

    def __init__(self, language: str) -> None:
        from lenbeam.text.abbreviations import CONVENTIONS, EVERYWHERE, Conventions

        leading, trailing, runs_on, marks = CONVENTIONS.get(language, Conventions())
        self._language = language
        self._is_listed = language in CONVENTIONS
        self._leading = _with_capitals(f"{EVERYWHERE} {leading}")
        self._trailing = _with_capitals(trailing)
        self._runs_on = pattern(runs_on)
        self._marks = pattern(rf"[\p{{Sentence_Terminal}}\u2026{marks}]++")

    def ends(self, line: str) -> Iterator[int]:
        start = 0
        for place in self._places(line):
            if not start < place < len(line):
                continue
            plainly_ends = self._plainly_ends(line, place)
            if plainly_ends is None:
                end = self._end(line, start, place)
            else:
                end = place if plainly_ends else None
            if end:
                start = end
                yield end

    def _places(self, line: str) -> Iterator[int]:
        if self._is_listed:
            return (mark.end() for mark in self._marks.finditer(line))
        return _proposed_ends(_without_quotes(line), self._language)

    def _plainly_ends(self, line: str, place: int) -> bool | None:
        """Decides the commonest cases, sooner than `_end` would. Returns None for the others."""
        mark = line[place - 1]
        if line[place] != " ":
            return True if mark in _WIDE_MARKS and line[place].isalpha() else None
        following = line[place + 1 : place + 2]
        word = line[max(place - LOOK_BACK, 0) : place - 1].rpartition(" ")[2]
        if not (following.isalpha() and word.isalpha()):
            return None
        is_initial = len(word) == 1 and word.isupper()
        if word in self._leading or is_initial:
            return False if mark == "." else None
        is_ordinary = len(word) > 1 and not word[-1].isupper()
        return True if is_ordinary and not following.islower() else None

    def _end(self, line: str, start: int, place: int) -> int | None:
        """Returns the end of the sentence that began at `start`, if the mark ends it."""
        after = _AFTER_MARK.match(line, place)
        assert after  # It matches an empty string, at the least.
        mark = line[place - 1]
        closing = after["closing"]
        following = after["next"]
        if not following or following in _NEVER_FIRST or self._runs_on.match(line, place):
            return None
        if closing and _is_aside(line, place, closing):
            return None
        if not after["space"] and mark in _MARKS_WITHIN_WORDS and not _ends_unspaced(line, after):
            return None

        word = ""
        before = _WORD_BEFORE.match(line, max(start, place - LOOK_BACK), place - 1)
        if mark == "." and before and not closing:
            word = "".join(before["word"].split())
            if self._goes_on_after(word, before["number"], following):
                return None
        if following.islower():
            if closing or after["dash"] or line[place - 2 : place - 1] in _STOP_OR_DIGIT:
                return None
            # It may follow an abbreviation that no list has, unless the writer uses no capitals.
            first_letter = _LETTER.search(line, start, min(place, start + LOOK_BACK))
            if len(word) <= LONGEST_ABBREVIATION and first_letter and first_letter[0].isupper():
                return None
        return after.end("closing")

    def _goes_on_after(self, word: str, number: str | None, following: str) -> bool:
        """Tells whether the full stop after that word is only an abbreviation's."""
        if word in self._leading:
            return True
        is_letter = len(word) == 1 and not is_wide(word)
        touches_number = number is not None and number.isdigit()  # As in 3D.
        if is_letter and word.isupper() and not touches_number:
            return True
        is_unit = is_letter and number is not None  # As in 1990 r.
        if word in self._trailing or is_unit:
            return following.islower() or following.isdigit()
        return is_letter or ("." in word and not is_wide(word[0]))


_splitter = functools.lru_cache(64)(_Splitter)


def _with_capitals(words: str) -> frozenset[str]:
    """Returns each of those words as it is, and as it would begin a sentence."""
    capitalised = (word[0].upper() + word[1:] for word in words.split())
    return frozenset([*words.split(), *capitalised])


def _is_aside(line: str, place: int, closing: str) -> bool:
    """Tells whether the mark is as in (!) and [...], or in a title between Chinese title marks."""
    before = line[max(place - 4, 0) : place].rstrip(".!?\u2026")
    return before.endswith(("(", "[")) or closing[0] in "\u3009\u300b"


def _ends_unspaced(line: str, after: regex.Match[str]) -> bool:
    """Tells whether a mark that no space follows ends a sentence all the same."""
    place = after.start()
    if is_wide(after["next"]) and after["next"].isalpha():
        return line[place - 1] in "!?" or is_wide(line[place - 2 : place - 1])
    return bool(_SPACE_FORGOTTEN.match(line, place))
