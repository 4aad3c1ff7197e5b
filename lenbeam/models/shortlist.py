"""A lexical shortlist: for each source token, the target tokens that it tends to become."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MULTIPLE = 8  # Marian fills a sentence's list up to a multiple of this, with the lowest other ids.


class Shortlist(NamedTuple):
    first: int  # The ids below it are always possible.
    starts: NDArray[np.uint64]  # Of each source token's part of `tokens`, and then the end.
    tokens: NDArray[np.uint32]
    copies: bool  # Whether the source's own tokens are possible too.
