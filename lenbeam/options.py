"""The options of a search, checked once."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral

from lenbeam._native import MAX_BEAM
from lenbeam.errors import OptionError
from lenbeam.length.policies import Policy

MAX_THREADS = 1024
MAX_CHARS = 1_000_000_000


def check_count(
    name: str, value: object, highest: int, limit: str = "", *, lowest: int = 1
) -> None:
    """Raises OptionError unless `value` is a whole number from `lowest` to `highest`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not lowest <= int(value) <= highest
    ):
        raise OptionError(
            f"{name} must be a whole number from {lowest} to {highest}{limit}, not {value!r}"
        )


def check_threads(threads: int | None) -> None:
    if threads is not None:
        check_count("threads", threads, MAX_THREADS)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def default_cap(source_length: int) -> int:
    return 3 * source_length + 10


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    policy: Policy
    beam: int = 4
    n_best: int = 1
    min_length: int = 1
    max_length: int | None = None
    allow_unknown: bool = False
    split: bool = False
    isometric: bool = False
    no_repeat_ngram: int = 0

    def check(self, max_target: int) -> None:
        """Raises OptionError unless they suit a model that writes up to `max_target` tokens."""
        check_count("beam", self.beam, MAX_BEAM)
        check_count("n_best", self.n_best, self.beam, " (the beam)")
        if self.max_length is not None:
            check_count("max_length", self.max_length, max_target, " (the model's limit)")
        check_count(
            "min_length", self.min_length, self.max_length or max_target, " (the maximum length)"
        )

    def cap(self, source_length: int, max_target: int) -> int:
        """The most tokens that a hypothesis may have."""
        return self.max_length or min(max(default_cap(source_length), self.min_length), max_target)
