"""Groups a passage's tokens into words, and keeps each to a likely time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.breaks import follows_punctuation
from lenbeam.languages import UNSPACED, size_in_letters
from lenbeam.results import SpokenWord
from lenbeam.tokenizers.tokenizer import Tokenizer

LONGEST_CHARACTER = 4  # In tokens, which may be single bytes.
LONGEST_WORD = 2.0  # In seconds, as is the next.
SLOW_LETTER = 0.1
_HAS_WORD = pattern(r"[\p{L}\p{N}]")
_OPENS = pattern(r"\s*+[\p{Ps}\p{Pi}\"\u00bf\u00a1$#]")
_BEGINS_UNSPACED = pattern(rf"(?=[\p{{L}}\p{{N}}])[{UNSPACED}]")


class WordTokens(NamedTuple):
    text: str  # With the space before it, and with its punctuation.
    start: int  # The range of its tokens, less the marks around it, which the pauses align with.
    end: int


def split_words(tokenizer: Tokenizer, tokens: Sequence[int]) -> list[WordTokens]:
    """In a script with no spaces, each token that begins with a letter counts as a word."""
    words: list[WordTokens] = []
    for piece in _whole_characters(tokenizer, tokens):
        if words and not _begins_word(words[-1].text, piece.text):
            words[-1] = _extended(words[-1], piece)
        else:
            words.append(piece)
    return words


def without_stretches(words: Sequence[SpokenWord]) -> Iterator[SpokenWord]:
    """An alignment gives all the sound to some word, so one beside music lasts as long as that.

    The music lies before a word that opens a passage or a clause, and after any other.
    """
    opens = True
    for word in words:
        likely = SLOW_LETTER * size_in_letters(word.text)
        if word.end - word.start <= max(likely, LONGEST_WORD):
            yield word
        elif opens:
            yield replace(word, start=round(word.end - likely, 2))
        else:
            yield replace(word, end=round(word.start + likely, 2))
        opens = follows_punctuation(word.text, len(word.text))


def _extended(word: WordTokens, piece: WordTokens) -> WordTokens:
    start = word.start if _HAS_WORD.search(word.text) else piece.start
    end = piece.end if _HAS_WORD.search(piece.text) else max(word.end, start + 1)
    return WordTokens(word.text + piece.text, start, end)


def _begins_word(before: str, piece: str) -> bool:
    if not _HAS_WORD.search(before):  # An opening mark belongs to the word after it.
        return False
    if piece[:1].isspace():
        return bool(_HAS_WORD.search(piece) or _OPENS.match(piece))
    return bool(_BEGINS_UNSPACED.match(piece))


def _whole_characters(tokenizer: Tokenizer, tokens: Sequence[int]) -> list[WordTokens]:
    """Joins the tokens that share the bytes of one character."""
    pieces = []
    start = 0
    for end in range(1, len(tokens) + 1):
        text = tokenizer.decode(list(tokens[start:end]))
        is_broken = text.endswith("\N{REPLACEMENT CHARACTER}")
        if not is_broken or end == len(tokens) or end - start > 2 * LONGEST_CHARACTER:
            pieces.append(WordTokens(text, start, end))
            start = end
    return pieces
