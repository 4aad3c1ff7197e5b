"""A lexical shortlist: for each source token, the target tokens that it tends to become."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam.tokenizers.tokenizer import WORD_START

MULTIPLE = 8  # Marian fills a sentence's list up to a multiple of this, with the lowest other ids.


class Shortlist(NamedTuple):
    first: int  # The ids below it are always possible.
    starts: NDArray[np.uint64]  # Of each source token's part of `tokens`, and then the end.
    tokens: NDArray[np.uint32]
    copies: bool  # Whether the source's own tokens are possible too.


def with_spellings(
    shortlist: Shortlist, source: Mapping[str, int], target: Mapping[str, int]
) -> Shortlist:
    """Lets names through where each side has its own vocabulary, and no token can be copied.

    A source token gains the target's tokens that spell it, at a word's start and within a word.
    One that begins a word in lower case is seldom a name's, and gains only its very own piece.
    """
    listed = np.split(shortlist.tokens, shortlist.starts.astype(np.int64))[1:-1]
    for piece, token in source.items():
        if piece.startswith(WORD_START) and piece.islower():
            own = {target[piece]} if piece in target else set()
        else:
            own = {*_spelling(piece, target), *_spelling(piece.removeprefix(WORD_START), target)}
        listed[token] = np.union1d(listed[token], np.fromiter(own, np.uint32))
    starts = np.cumsum([0, *map(len, listed)], dtype=np.uint64)
    return shortlist._replace(starts=starts, tokens=np.concatenate(listed))


def _spelling(text: str, vocabulary: Mapping[str, int]) -> Iterator[int]:
    """Takes the longest piece each time. A character that has none is in bytes, if those exist."""
    while text:
        size = len(text)
        while size > 1 and text[:size] not in vocabulary:
            size -= 1
        pieces = [text[:size]]
        if pieces[0] not in vocabulary:
            pieces = [f"<0x{byte:02X}>" for byte in text[0].encode()]
        yield from (vocabulary[piece] for piece in pieces if piece in vocabulary)
        text = text[size:]
