"""Which word of a sentence became which, from the attention between their tokens."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import regex
from numpy.typing import NDArray

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED

Range = tuple[int, int]
Link = tuple[Range, Range]  # Some characters of the source, and those of the target they became.
Shares = NDArray[np.floating]

# A punctuation mark counts as a word, and so does each character of a script with no spaces.
WORD = pattern(rf"<unk>|[{UNSPACED}]\p{{M}}*+|[^\W{UNSPACED}]++|\S")
FLOOR = 0.05  # It keeps a token that looks at no word from giving all its share to one.
LEAST_LINK = 0.25  # The share that two words need to be linked.

_SPACES = pattern(r"\s*+")
_MOST_SKIPPED = pattern(r"(?:\S\s*+){0,30}")  # What the tokens that were not found may stand for.


class Alignment(NamedTuple):
    source: list[Range]  # The words of each side.
    target: list[Range]
    weights: Shares  # [target word, source word]. A row adds up to at most 1.

    @classmethod
    def of(
        cls, source: str, target: str, tokens: tuple[list[Range], list[Range]], attention: Shares
    ) -> Self:
        """Sums up the attention [target token, source token] by word.

        `tokens` has the range of each token of the source, and of the target.
        """
        source_words = _words(source)
        target_words = _words(target)
        source_tokens, target_tokens = tokens
        # A source token that is only a space stands for the word after it.
        source_tokens = [(start, max(end, start + 1)) for start, end in source_tokens]

        by_source_word = attention @ _overlap(source_tokens, source_words)
        by_source_word /= by_source_word.sum(axis=1, keepdims=True) + FLOOR
        has_token = (_overlap(target_tokens, target_words) > 0).T  # [target word, target token]
        token_counts = np.maximum(has_token.sum(axis=1, keepdims=True), 1)
        return cls(source_words, target_words, has_token @ by_source_word / token_counts)

    @classmethod
    def in_order(cls, source: str, target: str) -> Self:
        """Links the words by their order alone, for a model that has no attention to go by."""
        source_words = _words(source)
        target_words = _words(target)
        middles = np.arange(len(target_words)) + 0.5
        partners = middles * len(source_words) // max(len(target_words), 1)
        weights = partners[:, None] == np.arange(len(source_words))
        return cls(source_words, target_words, weights.astype(float))

    def words_within(self, start: int, end: int) -> slice:
        """Returns the source words that have one of those characters."""
        first = sum(word_end <= start for _, word_end in self.source)
        if start >= end:
            return slice(first, first)
        stop = sum(word_start < end for word_start, _ in self.source)
        return slice(first, max(first, stop))

    def shares(self, start: int, end: int) -> Shares:
        """Returns how far each target word comes from those characters of the source."""
        shares: Shares = self.weights[:, self.words_within(start, end)].sum(axis=1)
        return shares

    def links(self) -> list[Link]:
        """Links each word of either side with its best partner, if that is good enough."""
        if not self.weights.size:
            return []
        pairs = set(enumerate(self.weights.argmax(axis=1)))
        pairs |= {(row, column) for column, row in enumerate(self.weights.argmax(axis=0))}
        return sorted(
            (self.source[column], self.target[row])
            for row, column in pairs
            if self.weights[row, column] >= LEAST_LINK
        )


def locate(tokens: Sequence[str], text: str) -> list[Range]:
    """Returns the range of each token in the text, in any case.

    A token that the text spells otherwise gets all that lies between its neighbours.
    """
    lowered = _lowered(text)
    ranges: list[Range] = []
    lost: list[int] = []  # The indices of the tokens since the last one that was found.
    position = 0

    def settle_lost(end: int) -> None:
        while lost:
            ranges[lost.pop()] = position, position + len(text[position:end].rstrip())

    for token in tokens:
        position = _skip(_SPACES, lowered, position)
        if not token:
            ranges.append((position, position))
            continue
        latest_start = _skip(_MOST_SKIPPED, lowered, position) if lost else position
        start = lowered.find(_lowered(token), position, latest_start + len(token))
        if start < 0:
            lost.append(len(ranges))
        else:
            settle_lost(start)
            position = start + len(token)
        ranges.append((start, position))
    position = _skip(_SPACES, lowered, position)
    settle_lost(len(text))
    return ranges


def best_run(gains: Sequence[float]) -> tuple[float, int, int]:
    """Returns the largest sum of adjacent gains, and their range. It is empty if none is over 0."""
    best = 0.0, 0, 0
    total = 0.0
    start = 0
    for end, gain in enumerate(gains, 1):
        total += gain
        if total <= 0:
            total = 0.0
            start = end
        elif total > best[0]:
            best = total, start, end
    return best


def _words(text: str) -> list[Range]:
    return [match.span() for match in WORD.finditer(text)]


def _skip(skipped: regex.Pattern[str], text: str, position: int) -> int:
    match = skipped.match(text, position)
    return match.end() if match else position


def _lowered(text: str) -> str:
    """Returns it in lower case, with each character at its own offset."""
    lowered = text.lower()
    if len(lowered) == len(text):
        return lowered
    return "".join(character.lower()[0] for character in text)


def _overlap(tokens: list[Range], words: list[Range]) -> Shares:
    """Returns [token, word]: the share of the token's characters that the word has."""
    token_ranges = np.array(tokens, int).reshape(-1, 2)
    word_ranges = np.array(words, int).reshape(-1, 2)
    starts = np.maximum(token_ranges[:, :1], word_ranges[:, 0])
    ends = np.minimum(token_ranges[:, 1:], word_ranges[:, 1])
    common = (ends - starts).clip(0)
    shares: Shares = common / np.maximum(common.sum(axis=1, keepdims=True), 1)
    return shares


def moved(link: Link, source_shift: int, target_shift: int) -> Link:
    """Returns the link with its two ranges shifted."""
    (source_start, source_end), (target_start, target_end) = link
    source = source_start + source_shift, source_end + source_shift
    return source, (target_start + target_shift, target_end + target_shift)
