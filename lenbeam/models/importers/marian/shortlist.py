"""Reads a lexical shortlist from Marian's binary file."""

import struct
from pathlib import Path

import numpy as np

from lenbeam.errors import ModelError
from lenbeam.models.importers.marian.weights import read_bytes
from lenbeam.models.shortlist import Shortlist

MAGIC = 0xF11A48D5013417F5
# The magic number, a checksum, `first`, a token's most ids, and the numbers of starts and ids.
HEADER = struct.Struct("<6Q")


def read_shortlist(path: Path, sources: int, targets: int, *, copies: bool) -> Shortlist:
    """From Marian's binary file, for vocabularies of those sizes."""
    content = read_bytes(path)
    magic, _, first, _, offsets, count = HEADER.unpack_from(
        content[: HEADER.size].ljust(HEADER.size)
    )
    if magic != MAGIC:
        raise ModelError(f"{path} is not a binary shortlist of Marian's")
    if len(content) != HEADER.size + 8 * offsets + 4 * count:
        raise ModelError(f"{path} is truncated or damaged: its size is not the one that it states")
    starts = np.frombuffer(content, "<u8", offsets, HEADER.size)
    tokens = np.frombuffer(content, "<u4", count, HEADER.size + starts.nbytes)
    if not offsets or starts[-1] > count or (starts[1:] < starts[:-1]).any():
        raise ModelError(f"{path} is damaged: its offsets are out of order")
    if offsets > sources + 1 or tokens.max(initial=0) >= targets:
        raise ModelError(
            f"{path} has ids past the model's vocabulary of {targets:,} tokens, "
            "so it is damaged or belongs to another model"
        )
    starts = np.pad(starts, (0, sources + 1 - offsets), "edge")
    return Shortlist(min(first, targets), starts, tokens, copies)
