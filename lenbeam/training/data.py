"""Parallel text as token ids, and batches of it by token count."""

import itertools
import zlib
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenbeam.errors import LenbeamError
from lenbeam.text.parallel import ParallelText
from lenbeam.tokenizers.codec import Codec

MIN_PAIRS = 500

Indices = NDArray[np.int64]


class Sequences:
    """Token ids end to end, so that millions of sentences take little memory."""

    def __init__(self, tokens: "array[int]", sizes: list[int]) -> None:
        self.tokens = np.frombuffer(tokens, np.int32)
        self.sizes = np.array(sizes, np.int64)
        self._starts = np.cumsum(self.sizes) - self.sizes

    def places(self, indices: Indices) -> Indices:
        """Where their tokens are, as [sentence, position]. Each is padded with its last."""
        sizes = self.sizes[indices, None]
        places: Indices = self._starts[indices, None] + np.arange(sizes.max()).clip(max=sizes - 1)
        return places

    def padded(self, indices: Indices) -> tuple[Tensor, Tensor]:
        """Their tokens and their sizes."""
        tokens = torch.from_numpy(self.tokens[self.places(indices)])
        return tokens.long(), torch.from_numpy(self.sizes[indices])


class Batch(NamedTuple):
    source: Tensor
    sizes: Tensor
    target: Tensor
    lengths: Tensor


@dataclass(frozen=True)
class Corpus:
    text: ParallelText
    source: Sequences  # Both with EOS.
    target: Sequences

    def __len__(self) -> int:
        return len(self.text)

    def batch(self, indices: Indices, device: torch.device) -> Batch:
        parts = (*self.source.padded(indices), *self.target.padded(indices))
        return Batch(*(part.to(device) for part in parts))

    def checksum(self) -> int:
        return zlib.crc32(self.target.tokens.data, zlib.crc32(self.source.tokens.data))


def encode_corpus(
    text: ParallelText,
    codec: Codec,
    *,
    max_length: int,
    least: int,
    say: Callable[[str], None],
) -> Corpus:
    """Skips empty and overlong pairs, and says how many. At least `least` must remain."""
    tokens = array("i"), array("i")
    sizes: tuple[list[int], list[int]] = [], []
    kept, empty = [], 0
    for index, (source, target) in enumerate(zip(text.sources, text.targets, strict=True)):
        pair = codec.source(source.strip()) or [], codec.target(target.strip()) or []
        if not source.strip() or not all(pair):
            empty += 1
        elif max(map(len, pair)) <= max_length:
            kept.append(index)
            for side, ids in enumerate(pair):
                tokens[side].extend(ids)
                sizes[side].append(len(ids))
    say(
        f"{text.name}: {len(kept):,} pairs; skipped {empty:,} empty and "
        f"{len(text) - len(kept) - empty:,} of over {max_length:,} tokens"
    )
    require_pairs(text.name, len(kept), least)
    return Corpus(text.select(kept), *map(Sequences, tokens, sizes))


def require_pairs(name: str, count: int, least: int) -> None:
    if count < least:
        raise LenbeamError(f"{name}: there are {count:,} usable pairs, and it takes {least:,}")


def make_batches(
    sizes: Indices, max_tokens: int, random: np.random.Generator | None = None
) -> list[Indices]:
    """Sentences of like size, up to `max_tokens` with padding. A larger one goes alone."""
    order = np.arange(len(sizes)) if random is None else random.permutation(len(sizes))
    order = order[sizes[order].argsort(kind="stable")]
    cuts = [0]
    for place, size in enumerate(sizes[order].tolist()):
        if place > cuts[-1] and (place - cuts[-1] + 1) * size > max_tokens:
            cuts.append(place)
    batches = np.split(order, cuts[1:])
    return batches if random is None else [batches[i] for i in random.permutation(len(batches))]


def endless_batches(corpus: Corpus, max_tokens: int, seed: int) -> Iterator[Indices]:
    """The same for the same seed, so a count of batches is all that resuming needs."""
    sizes = np.maximum(corpus.source.sizes, corpus.target.sizes)
    for epoch in itertools.count():
        yield from make_batches(sizes, max_tokens, np.random.default_rng([seed, epoch]))
