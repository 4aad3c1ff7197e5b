"""Which word of a sentence became which, from the attention between their tokens."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import regex
from numpy.typing import NDArray

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED
from lenbeam.tokenizers.tokenizer import bare

Range = tuple[int, int]
Link = tuple[Range, Range]  # Of the source's characters, and of the target's.
Shares = NDArray[np.floating]

# A punctuation mark counts as a word, and so does each character of a script with no spaces.
WORD = pattern(rf"<unk>|[{UNSPACED}]\p{{M}}*+|[^\W{UNSPACED}]++|\S")
_SPACES = pattern(r"\s*+")
_SKIPPED = pattern(r"(?:\S\s*+){0,30}")  # The most that pieces that were not found may stand for.
FLOOR = 0.05  # Keeps a token that looks at no word from giving all its share to one.
LEAST_LINK = 0.25


def locate(pieces: Sequence[str], text: str) -> list[Range]:
    """Each piece's characters. One that is spelt otherwise has all between its neighbours."""
    folded, done, lost = _folded(text), 0, list[int]()
    ranges: list[Range] = []
    for piece in [*pieces, None]:
        done = _after(_SPACES, folded, done)
        if piece is None:
            start = len(text)
        else:
            reach = _after(_SKIPPED, folded, done) if lost and piece else done
            start = folded.find(_folded(piece), done, reach + len(piece))
        if start < 0:
            lost.append(len(ranges))
        elif piece != "":
            while lost:
                ranges[lost.pop()] = done, done + len(text[done:start].rstrip())
            done = start + len(piece or "")
        ranges.append((start, done))
    return ranges[:-1]


def _after(skipped: regex.Pattern[str], text: str, place: int) -> int:
    return found.end() if (found := skipped.match(text, place)) else place


def _folded(text: str) -> str:
    lower = text.lower()
    return lower if len(lower) == len(text) else "".join(each.lower()[0] for each in text)


def _overlap(tokens: list[Range], words: list[Range]) -> Shares:
    """[token, word]: the share of the token's characters that the word has."""
    first, second = (np.array(each, int).reshape(-1, 2) for each in (tokens, words))
    common = np.minimum(first[:, 1:], second[:, 1]) - np.maximum(first[:, :1], second[:, 0])
    shares: Shares = common.clip(0) / np.maximum(common.clip(0).sum(axis=1, keepdims=True), 1)
    return shares


class Alignment(NamedTuple):
    source: list[Range]  # The words of each side.
    target: list[Range]
    weights: Shares  # [target word, source word]. A row adds up to at most 1.

    @classmethod
    def of(cls, source: str, target: str, pieces: Sequence[Sequence[str]], weights: Shares) -> Self:
        """From the tokens of each side, and the attention [target token, source token]."""
        words = [[match.span() for match in WORD.finditer(text)] for text in (source, target)]
        read, written = (
            locate(list(map(bare, p)), t) for p, t in zip(pieces, (source, target), strict=True)
        )
        # A source token that is only a space stands for the word after it.
        by_word = weights @ _overlap([(a, max(b, a + 1)) for a, b in read], words[0])
        by_word /= by_word.sum(axis=1, keepdims=True) + FLOOR
        owners = (_overlap(written, words[1]) > 0).T
        return cls(
            words[0], words[1], owners @ by_word / np.maximum(owners.sum(axis=1, keepdims=True), 1)
        )

    @classmethod
    def in_order(cls, source: str, target: str) -> Self:
        """For a model that has no attention to go by."""
        read, written = ([m.span() for m in WORD.finditer(text)] for text in (source, target))
        places = (np.arange(len(written)) + 0.5) * len(read) // max(len(written), 1)
        return cls(read, written, (places[:, None] == np.arange(len(read))).astype(float))

    def words_within(self, start: int, end: int) -> slice:
        """Of the source: those that have one of those characters."""
        first = sum(edge <= start for _, edge in self.source)
        return slice(first, max(first, sum(edge < end for edge, _ in self.source) * (start < end)))

    def shares(self, start: int, end: int) -> Shares:
        """How far each target word comes from those characters of the source."""
        found: Shares = self.weights[:, self.words_within(start, end)].sum(axis=1)
        return found

    def links(self) -> list[Link]:
        """Each word with its best partner, seen from either side, if it has one."""
        if not self.weights.size:
            return []
        pairs = {*enumerate(self.weights.argmax(axis=1))}
        pairs |= {(row, column) for column, row in enumerate(self.weights.argmax(axis=0))}
        linked = (pair for pair in pairs if self.weights[pair] >= LEAST_LINK)
        return sorted((self.source[column], self.target[row]) for row, column in linked)


def best_run(gains: Sequence[float]) -> tuple[float, int, int]:
    """The largest sum of adjacent gains, and their range. It is empty if none is above 0."""
    best, total, first = (0.0, 0, 0), 0.0, 0
    for end, gain in enumerate(gains, 1):
        if (total := total + gain) <= 0:
            total, first = 0.0, end
        elif total > best[0]:
            best = total, first, end
    return best
