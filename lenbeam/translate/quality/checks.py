"""The checks of a draft. They are pure functions, and `check` gives the flags of them all."""

import functools
import operator

from msgspec import Struct

from lenbeam._util.patterns import pattern
from lenbeam.languages import NOT_LATIN, UNSPACED, has_unspaced, size_in_letters
from lenbeam.results import Flag
from lenbeam.text.abbreviations import ends_in_abbreviation
from lenbeam.translate.quality.draft import NO_FLAGS, Draft

SLACK = 4  # In tokens, so that a short sentence may differ by a word or two.
LONGEST_LOOP = 8  # In words.
LONGEST_UNSPACED_LOOP = 32  # In a script with no spaces, where each character counts as a word.
LONG = 48  # In tokens. A shorter translation is never taken to have broken off.
FEWEST_COPIED_WORDS = 3
COPIED_SHARE = 0.6

_WORD = pattern(r"\w+")
_WORD_BEYOND_LATIN_1 = pattern(r"[^\x00-\xff](?<=\w)")
_WORD_OR_CHARACTER = pattern(rf"[{UNSPACED}]\p{{M}}*+(?<=\w)|[^\W{UNSPACED}]++")
_DRAWN_OUT = pattern(rf"([{UNSPACED}])\1{{1,4}}+(?!\1)(?<!\1{{6}})")  # As laughter is written.
_LETTER_WORD = pattern(r"\b\p{L}{2,}+\b")
_LOWER_CASE_WORD = pattern(r"\b\p{Ll}{3,}+\b")
_NOT_LATIN = pattern(NOT_LATIN)
_DECADE = pattern(r"\b\d{3}0'?s\b")
_CODE = pattern(r"(?=\D*+\d)\S++")  # Such as a reference number. It is rightly copied.
_NUMBER = pattern(r"\d+(?:[.,\u066b\u066c]\d+|\s\d{3}\b)*")
# Greek asks with a semicolon, and Thai and Lao write no full stop.
_SENTENCE_END = pattern(r"(?:[\p{Sentence_Terminal}\u2026]|\p{Greek}\W*[;\u037e])\W*$")
_WRITES_NO_STOPS = pattern(r"[\p{Thai}\p{Lao}]")
_INITIAL_OR_ORDINAL = pattern(r"(?r)\b(?:\p{Lu}|\d\d?)\.")


class Expectation(Struct, frozen=True):
    """The expected length in tokens, and the shares of it between which a length is no fault."""

    length: float
    least_share: float
    most_share: float
    is_predicted: bool = True

    @classmethod
    def of(cls, predicted: int | None, source_tokens: int) -> "Expectation":
        """With no predictor, all that is known is that tokenizers cut languages roughly alike."""
        if predicted:
            return cls(predicted, least_share=0.7, most_share=1.7)
        return cls(source_tokens, least_share=0.4, most_share=2.5, is_predicted=False)

    @property
    def shortest(self) -> float:
        return min(self.least_share * self.length, self.length - SLACK)

    @property
    def longest(self) -> float:
        return self.most_share * self.length + SLACK


class Criteria(Struct, frozen=True):
    """What the drafts of one source are held against. A default switches its check off."""

    source: str = ""  # As the model read it.
    target_language: str = ""
    expected: Expectation | None = None
    training_cutoff: int | None = None  # See Profile.
    judges_meaning: bool = False


def check(draft: Draft, criteria: Criteria) -> frozenset[Flag]:
    flags = set()
    if criteria.expected:
        flags |= length_flags(draft, criteria.source, criteria.expected)
    if breaks_off(draft, criteria) and Flag.LOOP not in flags:
        flags.add(Flag.TOO_SHORT)
    if criteria.judges_meaning:
        flags |= meaning_flags(draft, criteria.source)
    if draft.capped:
        flags.add(Flag.LENGTH_CAP)
    if not draft.spans_are_sure:
        flags.add(Flag.SPAN_GUESSED)
    if draft.missed_terms:
        flags.add(Flag.TERM_MISSED)
    return frozenset(flags) if flags else NO_FLAGS


def length_flags(draft: Draft, source: str, expected: Expectation) -> set[Flag]:
    text = draft.written
    is_short = draft.length < expected.shortest
    is_long = draft.length > expected.longest
    if (is_short or is_long) and _is_only_cut_otherwise(source, text, expected):
        is_short = is_long = False
    if is_short or not _WORD.search(text) or lacks_a_number(source, text):
        return {Flag.TOO_SHORT}
    if is_long or loops(source, text):
        return {Flag.LOOP}
    return set()


def _is_only_cut_otherwise(source: str, text: str, expected: Expectation) -> bool:
    """A vocabulary may cut two scripts very differently. Then the letters are a better guide."""
    if expected.is_predicted or not _NOT_LATIN.search(source + text):
        return False
    share = size_in_letters(text) / max(size_in_letters(source), 1)
    return expected.least_share <= share <= expected.most_share


def meaning_flags(draft: Draft, source: str) -> set[Flag]:
    flags = set()
    if draft.is_reply or draft.doubted or (draft.coverage and draft.coverage.is_suspect):
        flags.add(Flag.UNFAITHFUL)
    if is_copy(source, draft.written):
        flags.add(Flag.UNTRANSLATED)
    return flags


def breaks_off(draft: Draft, criteria: Criteria) -> bool:
    """Tells whether the model stopped within a long sentence.

    A model does if its training targets were cut off, as those of many a fine-tuned one are. A lost
    full stop shows that. Where the profile knows the cutoff, it takes less to show it.
    """
    source = criteria.source
    text = draft.written
    if draft.length < LONG or draft.capped or _WRITES_NO_STOPS.search(text):
        return False
    if criteria.training_cutoff is None or draft.length < criteria.training_cutoff:
        return lacks_its_full_stop(source, text)
    if _may_go_on_after_its_dot(text, criteria.target_language):
        return not source.endswith(text.split()[-1])
    ends_as_source = text[-1:] == source[-1:] and text.endswith((",", ":", ";"))
    return not (ends_as_source or _SENTENCE_END.search(text))


def lacks_its_full_stop(source: str, text: str) -> bool:
    """Tells whether the source ends a sentence, and the text does not."""
    is_open = not (_SENTENCE_END.search(text) or _WRITES_NO_STOPS.search(text))
    return is_open and bool(_SENTENCE_END.search(source))


def _may_go_on_after_its_dot(text: str, language: str) -> bool:
    if not text.endswith(".") or text.endswith(".."):
        return False
    return bool(_INITIAL_OR_ORDINAL.match(text)) or ends_in_abbreviation(text[:-1], language)


def lacks_a_number(source: str, text: str) -> bool:
    """A small one may be spelt out, and one that was rewritten, like 1990s as 90er, is not lost."""
    wanted_count = len(_NUMBER.findall(source))
    if not wanted_count or len(_NUMBER.findall(text)) >= wanted_count:
        return False
    digits = "".join(numbers(text))
    wanted = numbers(_DECADE.sub("", source))  # Many languages write "the seventies".
    return any(len(number.strip("0")) > 2 and number not in digits for number in wanted)


def loops(source: str, text: str) -> bool:
    """Tells whether some words come three times in a row, and far more often than in the source."""
    if has_unspaced(text):
        written = words(_DRAWN_OUT.sub(r"\1", text))
        longest = LONGEST_UNSPACED_LOOP
    else:
        written = _words_as_written(text.casefold())
        longest = LONGEST_LOOP
    # A phrase that comes three times has each of its words twice too often. That bounds its size.
    surplus = len(written) - len(set(written))
    if surplus < 2:
        return False
    count = _most_repeats(written, min(surplus // 2, longest))
    return count > 2 and count > 1.5 * repeats(source)


def is_copy(source: str, text: str) -> bool:
    """Names are copied rightly, so only words in lower case count."""
    if source == text:
        has_several_words = len(_LETTER_WORD.findall(source)) > 1
        has_lower_case = bool(_LOWER_CASE_WORD.search(source))
        return has_lower_case and has_several_words and not _CODE.fullmatch(source)
    shared = set(_words_as_written(source)).intersection(_words_as_written(text))
    if len(shared) < FEWEST_COPIED_WORDS:  # This is quick, and mostly settles it.
        return False
    copied = _LOWER_CASE_WORD.findall(" ".join(shared))
    if len(copied) < FEWEST_COPIED_WORDS:
        return False
    return len(copied) >= COPIED_SHARE * len(set(_LOWER_CASE_WORD.findall(source)))


def _words_as_written(text: str) -> list[str]:
    """Returns the matches of _WORD. A table of bytes finds them in a third of the time."""
    if not text.isascii() and _WORD_BEYOND_LATIN_1.search(text):
        found: list[str] = _WORD.findall(text)
        return found
    return text.encode("latin-1", "replace").translate(_word_bytes()).decode("latin-1").split()


@functools.cache
def _word_bytes() -> bytes:
    """Returns a table that makes a space of each character of Latin-1 that is in no word."""
    return bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))


def words(text: str) -> list[str]:
    word = _WORD_OR_CHARACTER if has_unspaced(text) else _WORD
    found: list[str] = word.findall(text.casefold())
    return found


def numbers(text: str) -> list[str]:
    """Returns the digits of each number, since languages group them differently."""
    return [
        "".join(str(int(digit)) for digit in number if digit.isdecimal())
        for number in _NUMBER.findall(text)
    ]


def repeats(text: str) -> int:
    """Returns the most times that a word or a phrase comes in a row."""
    longest = LONGEST_UNSPACED_LOOP if has_unspaced(text) else LONGEST_LOOP
    return _most_repeats(words(text), longest)


def _most_repeats(text: list[str], longest_phrase: int) -> int:
    most = 1
    for size in range(1, longest_phrase + 1):
        # A byte for each word, which is 1 if it comes again `size` words later.
        comes_again = bytes(map(operator.eq, text, text[size:]))
        while b"\1" * (most * size) in comes_again:
            most += 1
    return most
