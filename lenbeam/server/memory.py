"""Bounds on what all requests together hold in memory. They are used from the event loop alone."""

import asyncio
import math
from typing import Self

from lenbeam.server.refusal import busy

SMALL_BODY = 1 << 16  # Bytes. No such body is refused for the sake of others.
# How many requests are worked on at once, by the most bytes or characters that each of them has.
# The work takes about fifty times the memory of the request itself.
PLACES = {32_000: 32, 250_000: 2, math.inf: 1}


class Turns:
    """Large requests wait for each other, and never for one that is far larger."""

    def __init__(self) -> None:
        self._lanes = {largest: asyncio.Semaphore(count) for largest, count in PLACES.items()}

    def of_size(self, size: int) -> asyncio.Semaphore:
        return next(lane for largest, lane in self._lanes.items() if size <= largest)


class Allowance:
    """The bytes that the bodies of the requests under way may have together."""

    def __init__(self, size: int) -> None:
        self.left = size


class Body:
    """Counts one body against an allowance as it arrives, until the block ends."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self.size = 0

    def add(self, size: int) -> None:
        self.size += size
        self._allowance.left -= size
        if self._allowance.left < 0 and self.size > SMALL_BODY:
            raise busy("large requests", 5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._allowance.left += self.size
