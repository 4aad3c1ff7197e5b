"""A glossary: terms of the source, and what each must become. docs/wording.md has the rules."""

import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from lenbeam.errors import OptionError
from lenbeam.text.alignment import WORD

MOST_WORDS = 32  # In a term, with its punctuation marks.
# A service gives the same entries with every call, so the last few glossaries are kept.
_recent: deque[tuple[dict[str, str], "Glossary"]] = deque(maxlen=4)


class Term(NamedTuple):
    """A use of a term in a text."""

    start: int
    end: int
    target: str
    stays: bool  # Whether it maps to itself.


def folded(text: str) -> str:
    """Returns the form in which two spellings of a word are equal."""
    return unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'")


class Glossary:
    def __init__(self) -> None:
        self.entries: dict[str, str] = {}  # As they were given.
        # By a term's folded words: the entries that have them. "US" and "us" may differ.
        self._spellings: dict[tuple[str, ...], dict[str, str]] = {}
        self._most_words: dict[str, int] = {}  # Of any term, by its first word.

    @classmethod
    def of(cls, entries: Mapping[str, str]) -> "Glossary":
        """Raises OptionError for an entry that is empty, too long or not text."""
        for known_entries, glossary in list(_recent):
            if known_entries == entries:
                return glossary
        glossary = cls()
        for term, target in entries.items():
            try:
                glossary.add(term, target)
            except ValueError as error:
                raise OptionError(f"the glossary {error}") from None
        _recent.append((dict(entries), glossary))
        return glossary

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> "Glossary":
        """Leaves out any entry that `of` would refuse."""
        glossary = cls()
        for term, target in pairs:
            with suppress(ValueError):
                glossary.add(term, target)
        return glossary

    def add(self, term: object, target: object) -> None:
        """Raises ValueError with a cause that lacks its subject."""
        entry = _tidied(term), _tidied(target)
        if not all(entry):
            raise ValueError(f"needs a term and its translation, not {(term, target)!r:.100}")
        spelling, translation = entry
        words = tuple(map(folded, WORD.findall(spelling)))
        if len(words) > MOST_WORDS:
            raise ValueError(f"has a term of over {MOST_WORDS} words, {term!r:.60}")
        self.entries[spelling] = translation
        self._spellings.setdefault(words, {})[spelling] = translation
        self._most_words[words[0]] = max(self._most_words.get(words[0], 0), len(words))

    def find(self, text: str) -> list[Term]:
        """Finds terms as whole words, in any case. Of those that overlap, the longest holds."""
        terms: list[Term] = []
        longest_first = sorted(self._candidates(text), key=lambda term: term.start - term.end)
        for term in longest_first:
            if not any(term.start < other.end and other.start < term.end for other in terms):
                terms.append(term)
        return sorted(terms)

    def _candidates(self, text: str) -> Iterator[Term]:
        matches = list(WORD.finditer(text))
        words = tuple(folded(match[0]) for match in matches)
        for first, word in enumerate(words):
            latest_stop = min(first + self._most_words.get(word, 0), len(words))
            for stop in range(first + 1, latest_stop + 1):
                spellings = self._spellings.get(words[first:stop])
                if spellings:
                    yield _term(text, matches[first].start(), matches[stop - 1].end(), spellings)


def _term(text: str, start: int, end: int, spellings: Mapping[str, str]) -> Term:
    """Takes the entry that is spelled as the text is, or else the first."""
    as_written = _tidied(text[start:end])
    spelling = as_written if as_written in spellings else next(iter(spellings))
    stays = spellings[spelling] == spelling
    return Term(start, end, as_written if stays else spellings[spelling], stays)


def _tidied(text: object) -> str:
    """Returns it with single spaces. It is empty if it is no string."""
    return " ".join(text.split()) if isinstance(text, str) else ""
