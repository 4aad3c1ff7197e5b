"""Who may call, how often, and how much each has used."""

import hashlib
import hmac
import math
import threading
import time
from collections import Counter
from pathlib import Path

from lenbeam import OptionError
from lenbeam.server import metrics
from lenbeam.server.refusal import KeyRefusal, Refusal

EVERYONE = ""  # The owner of all that is stored while the server has no keys.
MOST_CALLERS = 100_000


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Keys:
    """Only their digests are kept. A key's digest is the owner of what that key stores."""

    def __init__(self, path: Path | None) -> None:
        self._digests = [digest(key) for key in _read_keys(path)] if path else []
        self.required = bool(self._digests)

    def owner(self, key: str | None) -> str:
        if not self.required:
            return EVERYONE
        if not key:
            raise KeyRefusal("This server needs an API key.")
        owner = digest(key)
        # All are compared, so that the time does not tell which one matched.
        matches = [hmac.compare_digest(owner, known) for known in self._digests]
        if not any(matches):
            raise KeyRefusal("Invalid API key")
        return owner


def _read_keys(path: Path) -> list[str]:
    lines = path.read_bytes().decode("utf-8-sig", "replace").splitlines()
    keys = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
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
        # How many requests each caller had left, and when. The longest silent comes first.
        self._callers: dict[str, tuple[float, float]] = {}

    def count(self, caller: str) -> None:
        if not self._limit:
            return
        now = time.monotonic()
        left, then = self._callers.pop(caller, (self._limit, now))
        left = min(left + (now - then) * self._limit / 60, self._limit)
        is_allowed = left >= 1
        self._callers[caller] = (left - 1 if is_allowed else left), now
        if len(self._callers) > MOST_CALLERS:
            del self._callers[next(iter(self._callers))]
        if not is_allowed:
            message = f"Too many requests: the limit is {self._limit:,} a minute."
            raise Refusal(message, 429, math.ceil((1 - left) * 60 / self._limit))


class Usage:
    """What each owner has translated since the server started. Any thread may add to it."""

    def __init__(self) -> None:
        self.characters: Counter[str] = Counter()
        self.documents: Counter[str] = Counter()
        self._lock = threading.Lock()

    def add(self, owner: str, characters: int, documents: int = 0) -> None:
        with self._lock:
            self.characters[owner] += characters
            self.documents[owner] += documents
        metrics.characters.inc(characters)
