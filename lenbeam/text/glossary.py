"""A glossary: terms of the source, and what each must become. docs/wording.md has the rules."""

import unicodedata
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from lenbeam.errors import OptionError
from lenbeam.text.alignment import WORD

MOST_WORDS = 32  # In a term, with its signs.
_recent: deque[tuple[dict[str, str], "Glossary"]] = deque(maxlen=4)


class Term(NamedTuple):
    start: int
    end: int
    target: str
    stays: bool  # Whether it maps to itself.


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'")


def _words(text: str) -> tuple[str, ...]:
    return tuple(map(folded, WORD.findall(text)))


class Glossary:
    def __init__(self) -> None:
        self.entries: dict[str, str] = {}  # As they were given.
        self._targets: dict[tuple[str, ...], dict[str, str]] = {}  # By each spelling of the term.
        self._longest: dict[str, int] = {}  # The most words of a term, by its first.

    @classmethod
    def of(cls, entries: Mapping[str, str]) -> "Glossary":
        """A service gives the same one with every call, so the last few are kept."""
        for known, glossary in list(_recent):
            if known == entries:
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
        """Without any that is too long."""
        glossary = cls()
        for term, target in pairs:
            with suppress(ValueError):
                glossary.add(term, target)
        return glossary

    def add(self, term: object, target: object) -> None:
        if not (
            isinstance(term, str) and isinstance(target, str) and term.strip() and target.strip()
        ):
            raise ValueError(f"needs a term and its translation, not {(term, target)!r:.100}")
        if len(words := _words(term)) > MOST_WORDS:
            raise ValueError(f"has a term of over {MOST_WORDS} words, {term!r:.60}")
        term, target = " ".join(term.split()), " ".join(target.split())
        self.entries[term] = self._targets.setdefault(words, {})[term] = target
        self._longest[words[0]] = max(self._longest.get(words[0], 0), len(words))

    def find(self, text: str) -> list[Term]:
        """Whole words, in any case. Of terms that overlap, the longest holds."""
        matches = list(WORD.finditer(text))
        words, found = tuple(folded(match[0]) for match in matches), []
        for first, word in enumerate(words):
            for end in range(first + 1, min(first + self._longest.get(word, 0), len(words)) + 1):
                if spellings := self._targets.get(words[first:end]):
                    found.append((matches[first].start(), matches[end - 1].end(), spellings))
        terms: list[Term] = []
        for start, end, spellings in sorted(found, key=lambda each: each[0] - each[1]):
            if not any(start < term.end and term.start < end for term in terms):
                own = " ".join(text[start:end].split())
                term = own if own in spellings else next(iter(spellings))
                stays = spellings[term] == term
                terms.append(Term(start, end, own if stays else spellings[term], stays))
        return sorted(terms)
