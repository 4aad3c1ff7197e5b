"""How much each token says, in letters."""

from collections.abc import Mapping, Sequence

from lenbeam.languages import is_wide
from lenbeam.tokenizers.tokenizer import BYTE_PIECES, bare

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
            return bytes(map(self._count, tokens))
        return bytes(map(self._count, tokens)) if _NOT_COUNTED in counts else counts

    def _count(self, token: int) -> int:
        if token not in self._pieces:
            return 0
        if self._counts[token] == _NOT_COUNTED:
            self._counts[token] = min(_letters(self._pieces[token]), _NOT_COUNTED - 1)
        return self._counts[token]


def _letters(piece: str) -> int:
    """A character of Chinese says as much as three letters."""
    if piece in BYTE_PIECES:
        return 1
    return sum(3 if is_wide(each) else 1 for each in bare(piece) if each.isalnum())
