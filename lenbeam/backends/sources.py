"""What a request's target is made from: tokens, a prompt or audio.

Each has a size, `len(source)`, which is the number of positions that the decoder attends to, and an
expected length for its target. Those two set a search's cap and the memory that it is given.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lenbeam import _native


class Prompt(list[int]):
    """Tokens that hold instructions too, so that their number says little of the target's.

    Other prompts begin with the same `shared` tokens, which the engine so reads only once. That
    changes no result.
    """

    def __init__(self, tokens: Iterable[int], expected_length: int, shared: int = 0) -> None:
        super().__init__(tokens)
        self.expected_length = expected_length
        self.shared = shared


@dataclass(frozen=True, eq=False)
class Audio:
    """One window of sound. A back end encodes it once, for all requests that come after the first.

    The encoder has a position for every second frame. It reads only those that are listed, and
    attention weighs each by the number of positions that it stands for.
    """

    features: NDArray[np.float32]  # [frame, mel bin]
    positions: NDArray[np.int32]  # In rising order.
    counts: NDArray[np.float32]  # One for each of those.
    expected_length: int
    encoding: _native.Encoding = field(default_factory=_native.Encoding, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.positions)


# Text is a plain list, which costs nothing more to make.
Source = list[int] | Prompt | Audio


def expected_length(source: Source) -> int:
    """Returns about how many tokens the target will have. A translation has as many as its text."""
    return source.expected_length if isinstance(source, Prompt | Audio) else len(source)


def tokens_of(source: Source) -> list[int]:
    """Returns the source's tokens, of which audio has none."""
    return [] if isinstance(source, Audio) else source
