"""How much each token says, in letters."""

from collections.abc import Mapping, Sequence

from lenbeam.languages import is_wide
from lenbeam.tokenizers.tokenizer import BYTE_PIECES, WORD_START, bare

_NOT_COUNTED = 255


class TokenLetters:
    """Counts a token's letters when it first comes. A byte each keeps the table in the cache."""

    def __init__(self, pieces: Mapping[int, str]) -> None:
        self._pieces = pieces
        self._counts = bytearray([_NOT_COUNTED]) * (max(pieces, default=0) + 1)

    def of(self, tokens: Sequence[int]) -> bytes:
        """Returns a byte for each token."""
        table = self._counts
        try:
            counts = bytes([table[token] for token in tokens])
        except IndexError:  # A model may have more ids than its tokenizer.
            table.extend(bytes(max(max(tokens) + 1 - len(table), 0)))
            return self.of(tokens)
        if _NOT_COUNTED not in counts:
            return counts
        for token in tokens:
            if table[token] == _NOT_COUNTED:
                table[token] = min(_letters(self._pieces.get(token, "")), _NOT_COUNTED - 1)
        return self.of(tokens)


def _letters(piece: str) -> int:
    """A character of Chinese says as much as three letters."""
    if piece in BYTE_PIECES:
        return 1
    word = piece.lstrip(WORD_START)
    if word.isascii() and word.isalnum():  # As most are.
        return len(word)
    return sum(3 if is_wide(each) else 1 for each in bare(piece) if each.isalnum())
