"""Groups a passage's tokens into words."""

from collections.abc import Sequence
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED
from lenbeam.tokenizers.tokenizer import Tokenizer

LONGEST_CHARACTER = 4  # In tokens, which may be single bytes.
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
