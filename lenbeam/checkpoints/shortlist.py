"""A lexical shortlist: for each source token, the target tokens that it tends to become."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam.checkpoints.marian_weights import read_bytes
from lenbeam.errors import ModelError

MAGIC = 0xF11A48D5013417F5
# The magic number, a checksum, `first`, a token's most ids, and the numbers of starts and ids.
HEADER = struct.Struct("<6Q")
MULTIPLE = 8  # Marian fills a sentence's list up to a multiple of this, with the lowest other ids.


class Shortlist(NamedTuple):
    first: int  # The ids below it are always possible.
    starts: NDArray[np.uint64]  # Of each source token's part of `tokens`, and then the end.
    tokens: NDArray[np.uint32]
    copies: bool  # Whether the source's own tokens are possible too.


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
