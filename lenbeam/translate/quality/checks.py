"""Notices a translation that is far too short or loops, and says how to search again."""

import functools
import math
import operator
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.length.policies import Predicted
from lenbeam.results import Flag
from lenbeam.translate.settings import LengthRules

LONGEST_LOOP = 8  # In words.
SLACK = 4  # In tokens, so that a short sentence may differ by a word or two.
NGRAM = 4
FIRM_ALPHA = 30
LONG = 48  # In tokens.
# Greek asks with a semicolon, and Thai and Lao write no full stop.
_END = pattern(r"(?:[\p{Sentence_Terminal}\u2026]|\p{Greek}\W*[;\u037e])\W*$")
_NO_STOPS = pattern(r"[\p{Thai}\p{Lao}]")
_WORD, _NUMBER = pattern(r"\w+"), pattern(r"\d+(?:[.,]\d+|\s\d{3}\b)*")


class Expectation(NamedTuple):
    length: float
    # The shares of it between which a length is no cause for doubt.
    least: float
    most: float

    @classmethod
    def of(cls, predicted: int | None, source_tokens: int) -> "Expectation":
        """With no predictor, all that is known is that tokenizers cut languages roughly alike."""
        return cls(predicted, 0.7, 1.7) if predicted else cls(source_tokens, 0.4, 2.5)


def words(text: str) -> list[str]:
    found: list[str] = _WORD.findall(text.casefold())
    return found


def repeats(text: str) -> int:
    """The most times that some words come in a row."""
    return _repeats(words(text), LONGEST_LOOP)


def _repeats(found: list[str], longest: int) -> int:
    most = 1
    for size in range(1, longest + 1):
        same = bytes(map(operator.eq, found, found[size:]))
        while b"\1" * (most * size) in same:
            most += 1
    return most


def faults(source: str, text: str, length: int, expected: Expectation) -> set[Flag]:
    shortest = min(expected.least * expected.length, expected.length - SLACK)
    if length < shortest or not _WORD.search(text) or _lacks_a_number(source, text):
        return {Flag.TOO_SHORT}
    if length > expected.most * expected.length + SLACK or loops(source, text):
        return {Flag.LOOP}
    return set()


def breaks_off(source: str, text: str, length: int) -> bool:
    """A model whose training cut its targets at some length stops there, even within a word."""
    if length < LONG or _NO_STOPS.search(text):
        return False
    if length < 2 * LONG:
        return bool(_END.search(source)) and not _END.search(text)
    if initial := _shortened().match(text):
        return not source.endswith(initial[0])
    return not (_END.search(text) or (text[-1:] == source[-1:] and text[-1:] in ",:;"))


@functools.cache
def _shortened() -> regex.Pattern[str]:
    """An initial, a small number or a title, with its dot, at the end of a text."""
    from lenbeam.text.abbreviations import EVERYWHERE

    return pattern(rf"(?r)\b(?:\p{{Lu}}|\d\d?|{'|'.join(EVERYWHERE.split())})\.")


def numbers(text: str) -> list[str]:
    """Their digits alone, since languages group them differently."""
    found = _NUMBER.findall(text)
    return ["".join(str(int(digit)) for digit in each if digit.isdecimal()) for each in found]


def _lacks_a_number(source: str, text: str) -> bool:
    """A small one may be spelt out, and one that was rewritten, like 1990s as 90er, is not lost."""
    if not (given := numbers(source)):
        return False
    written = numbers(text)
    digits = "".join(written)
    return len(written) < len(given) and any(
        len(n.strip("0")) > 2 and n not in digits for n in given
    )


def loops(source: str, text: str) -> bool:
    found = words(text)
    # Words that come three times are there twice too often.
    count = _repeats(found, min((len(found) - len(set(found))) // 2, LONGEST_LOOP))
    return count > 2 and count > 1.5 * repeats(source)


def constrained(
    source: list[int], found: frozenset[Flag], expected: Expectation, limit: int
) -> LengthRules:
    """For a second search, whose target length is the expected one."""
    longest = min(math.ceil(expected.most * expected.length) + SLACK, limit)
    shortest = math.ceil(expected.least * expected.length) + 1 if Flag.TOO_SHORT in found else 1
    ngrams = [tuple(source[i : i + NGRAM - 1]) for i in range(len(source) - NGRAM + 2)]
    # What the source repeats, its translation must.
    banned = NGRAM if len(set(ngrams)) == len(ngrams) else 0
    return LengthRules(Predicted(FIRM_ALPHA), min(shortest, longest), longest, banned)
