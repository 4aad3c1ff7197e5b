"""Who may call, and how often."""

import hashlib
import hmac
import math
import time
from pathlib import Path

from lenbeam import OptionError
from lenbeam.server.refusal import Refusal

EVERYONE = ""  # The owner of all that is stored while the server has no keys.
MOST_CALLERS = 100_000


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Keys:
    """Only their digests are kept. A key's digest is the owner of what that key stores."""

    def __init__(self, path: Path | None) -> None:
        self._digests = [digest(key) for key in _read(path)] if path else []
        self.required = bool(self._digests)

    def owner(self, key: str | None) -> str:
        if not self.required:
            return EVERYONE
        if not key:
            raise Refusal("This server needs an API key.", 403)
        given = digest(key)
        if not sum(hmac.compare_digest(given, each) for each in self._digests):
            raise Refusal("Invalid API key", 403)
        return given


def _read(path: Path) -> list[str]:
    lines = path.read_bytes().decode("utf-8-sig", "replace").splitlines()
    keys = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            if not (line.isascii() and line.isprintable()) or " " in line:
                raise OptionError(f"{path}, line {number}: a key must be one word, in ASCII")
            keys.append(line)
    if not keys:
        raise OptionError(f"{path} has no keys: write one on each line")
    return keys


class Rates:
    """A caller may use a minute's requests at once, and then gets them back evenly."""

    def __init__(self, per_minute: int) -> None:
        self._limit = per_minute
        self._left: dict[str, tuple[float, float]] = {}  # With the time, and the oldest first.

    def count(self, caller: str) -> None:
        if not self._limit:
            return
        now = time.monotonic()
        left, then = self._left.pop(caller, (self._limit, now))
        left = min(left + (now - then) * self._limit / 60, self._limit)
        self._left[caller] = left - (left >= 1), now
        if len(self._left) > MOST_CALLERS:
            del self._left[next(iter(self._left))]
        if left < 1:
            message = f"Too many requests: the limit is {self._limit:,} a minute."
            raise Refusal(message, 429, math.ceil((1 - left) * 60 / self._limit))
