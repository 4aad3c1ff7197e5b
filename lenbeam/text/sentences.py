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

_QUOTE_OR_BRACKET = pattern(r"[\"()\u201c\u201d\u201e\u00ab\u00bb]")
_INNER_MARK = pattern(r"(?s)[.!?\n\r].")
_CLOSING = pattern(r"[\"')\]\u2019\u201c\u201d\u00bb\u300d]*+")
# As in J.D. Smith and Missouri-St. Louis.
_INITIALS = pattern(r"(?:\p{Lu}\.\p{Lu}|-\p{Lu}\p{Ll})\.$")
_WITHIN_NAME = pattern(r"(?<=\p{Lu}\.)\p{Lu}{2}")  # As in ASP.NET.
_NEXT_LETTER = pattern(r"\s*+([-\u2013\u2014]?)\s*+(.?)")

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
_FIRST_LETTER = pattern(r"\p{L}")
_WIDE_MARKS = "\u3002\uff01\uff1f"
_GOES_ON = frozenset(",;:.!?\u060c\u3001\u3002\uff0c\uff1a\uff1b")
LONGEST_ABBREVIATION = 6


def sentence_ends(line: str, language: str) -> list[int]:
    """The place just after each sentence, in a line whose spans are masked."""
    return [*(_english(line) if language == "en" else _splitter(language).ends(line)), len(line)]


def _proposed(bare: str, language: str) -> Iterator[int]:
    done = 0
    for sentence in map(str.strip, sentencex.segment(language, bare)):
        if sentence and (found := bare.find(sentence, done)) >= 0:
            yield (done := found + len(sentence))


def _bare(line: str) -> str:
    """The library keeps a quotation whole, and a model drops sentences from a long one."""
    return _QUOTE_OR_BRACKET.sub(" ", line)


def _english(line: str) -> Iterator[int]:
    if line.isascii() and not _INNER_MARK.search(line):
        return
    for place in _proposed(bare := _bare(line), "en"):
        closing, following = _CLOSING.match(line, place), _NEXT_LETTER.match(bare, place)
        assert closing and following  # They match nothing, at the least.
        inserted = (closing[0] or following[1]) and following[2].islower()  # "Why?" he asked.
        runs_on = following[2] in tuple(",;:") or _INITIALS.search(bare, max(place - 9, 0), place)
        if following[2] and not (inserted or runs_on or _WITHIN_NAME.match(line, place)):
            yield closing.end()


class _Splitter:
    def __init__(self, language: str) -> None:
        from lenbeam.text.abbreviations import CONVENTIONS, EVERYWHERE, Conventions

        self._language, self._is_listed = language, language in CONVENTIONS
        leading, trailing, runs_on, marks = CONVENTIONS.get(language, Conventions())
        self._leading, self._trailing = _forms(f"{EVERYWHERE} {leading}"), _forms(trailing)
        self._runs_on = pattern(runs_on)
        self._marks = pattern(rf"[\p{{Sentence_Terminal}}\u2026{marks}]++")

    def ends(self, line: str) -> Iterator[int]:
        if self._is_listed:
            places: Iterator[int] = (mark.end() for mark in self._marks.finditer(line))
        else:
            places = _proposed(_bare(line), self._language)
        start = 0
        for place in places:
            if not start < place < len(line):
                continue
            if plainly := self._plainly_ends(line, place):
                yield (start := place)
            elif plainly is None and (end := self._end(line, start, place)):
                yield (start := end)

    def _plainly_ends(self, line: str, place: int) -> bool | None:
        """The commonest cases, decided sooner than `_end` would. None for the others."""
        if line[place] != " ":
            return True if line[place - 1] in _WIDE_MARKS and line[place].isalpha() else None
        following = line[place + 1 : place + 2]
        word = line[max(place - 50, 0) : place - 1].rpartition(" ")[2]
        if not (following.isalpha() and word.isalpha()):
            return None
        if word in self._leading or (len(word) == 1 and word.isupper()):
            return False if line[place - 1] == "." else None
        is_ordinary = len(word) > 1 and not word[-1].isupper()
        return True if is_ordinary and not following.islower() else None

    def _end(self, line: str, start: int, place: int) -> int | None:
        """Of the sentence from `start`, if the mark before `place` ends it."""
        after = _AFTER_MARK.match(line, place)
        assert after  # It matches nothing, at the least.
        mark, closing, following = line[place - 1], after["closing"], after["next"]
        if not following or following in _GOES_ON or self._runs_on.match(line, place):
            return None
        if closing and _is_aside(line, place, closing):
            return None
        if not after["space"] and mark in ".!?;\u2026\uff0e" and not _ends_unspaced(line, after):
            return None
        word = ""
        if mark == "." and not closing:
            before = _WORD_BEFORE.match(line, max(start, place - 50), place - 1)
            word = "".join(before["word"].split()) if before else ""
            if before and self._goes_on_after(word, before["number"], following):
                return None
        if following.islower():
            if closing or after["dash"] or line[place - 2 : place - 1] in tuple(".0123456789"):
                return None
            # It may follow an abbreviation that no list has, unless the writer uses no capitals.
            first = _FIRST_LETTER.search(line, start, min(place, start + 50))
            if len(word) <= LONGEST_ABBREVIATION and first and first[0].isupper():
                return None
        return after.end("closing")

    def _goes_on_after(self, word: str, number: str | None, following: str) -> bool:
        if word in self._leading:
            return True
        is_letter = len(word) == 1 and not is_wide(word)
        if is_letter and word.isupper() and not (number and number.isdigit()):  # But not 3D.
            return True
        if word in self._trailing or (is_letter and number):  # A unit, as in 1990 r.
            return following.islower() or following.isdigit()
        return is_letter or ("." in word and not is_wide(word[0]))


_splitter = functools.lru_cache(64)(_Splitter)


def _forms(words: str) -> frozenset[str]:
    return frozenset(form for w in words.split() for form in (w, w[0].upper() + w[1:]))


def _is_aside(line: str, place: int, closing: str) -> bool:
    """As in (!) and [...], or in a title between Chinese title marks."""
    before = line[max(place - 4, 0) : place].rstrip(".!?\u2026")
    return before.endswith(("(", "[")) or closing[0] in "\u3009\u300b"


def _ends_unspaced(line: str, after: regex.Match[str]) -> bool:
    """Whether a mark that also stands within numbers and names ends a sentence with no space."""
    place = after.start()
    if is_wide(after["next"]) and after["next"].isalpha():
        return line[place - 1] in "!?" or is_wide(line[place - 2 : place - 1])
    return bool(_SPACE_FORGOTTEN.match(line, place))
