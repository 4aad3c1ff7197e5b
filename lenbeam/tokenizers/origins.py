"""What the library behind a tokenizer knows of a token: how common it is, and where it was cut."""

from typing import Any

from lenbeam.tokenizers.pieces import PieceTokenizer, SentencePieceCutter
from lenbeam.tokenizers.tokenizer import (
    BYTE_PIECES,
    JsonTokenizer,
    RenumberedTokenizer,
    SentencePieceTokenizer,
    Tokenizer,
    pieces_by_token,
)

SOURCE, TARGET = 0, 1


def rank(tokenizer: Tokenizer, side: int, token: int) -> int:
    """Returns about how many tokens of that side are commoner.

    SentencePiece numbers its pieces in that order, and so do most vocabularies. But one that stands
    beside a SentencePiece model may be in any order, and OPUS-MT's newer ones are alphabetical.
    """
    model = _sentencepiece(tokenizer, side)
    if model is None:
        return token
    number: int = model.piece_to_id(pieces_by_token(tokenizer)[side].get(token, ""))
    if model.is_unknown(number) or model.is_byte(number):
        return len(model)
    first_byte = model.piece_to_id("<0x00>")
    follows_bytes = model.is_byte(first_byte) and number > first_byte
    return number - len(BYTE_PIECES) if follows_bytes else number


def source_ranges(tokenizer: Tokenizer, text: str) -> list[tuple[int, int]] | None:
    """Returns the characters of the text that each of its tokens comes from, if that is known.

    A token may not look like them: Mozilla's model for Serbian reads Cyrillic letters as Latin.
    """
    model = _sentencepiece(tokenizer, SOURCE)
    if model is not None:
        ranges = model.encode_as_offset_mapping(text)["offsets"]
    elif isinstance(tokenizer, JsonTokenizer):
        ranges = tokenizer.offsets(text)
    else:
        return None
    return [_without_spaces(text, start, end) for start, end in ranges]


def _without_spaces(text: str, start: int, end: int) -> tuple[int, int]:
    """A token that is only a space, or only a first byte, stands for the character after it."""
    start = end - len(text[start:end].lstrip())
    return start, max(end, start + 1)


def _sentencepiece(tokenizer: Tokenizer, side: int) -> Any:
    """Returns the SentencePiece model that cuts that side's text, or None."""
    if isinstance(tokenizer, SentencePieceTokenizer | RenumberedTokenizer):
        return tokenizer.models[side]
    if isinstance(tokenizer, PieceTokenizer):
        cutter = tokenizer.cutters[side]
        return cutter.model if isinstance(cutter, SentencePieceCutter) else None
    return None
