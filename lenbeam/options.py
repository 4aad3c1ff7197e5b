"""The options of a search, checked once."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from lenbeam._native import MAX_BEAM
from lenbeam.backends.rules import Draws, Rules
from lenbeam.errors import OptionError
from lenbeam.length.policies import Policy

PRESETS = ("exact", "fast")
# The shortcuts of the fast preset. See Rules.
MARGIN, MERGE, RESCORED = 1.2, 2, 48
MAX_THREADS = 1024
MAX_SAMPLES = 100_000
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
class Sampling:
    """Draws each token from the model's distribution, in place of searching.

    Attributes:
        temperature: Divides the log-probabilities. Below 1 sharpens, and above 1 flattens.
        top_k: Keeps only so many of the likeliest tokens.
        top_p: Then keeps the fewest of the likeliest that have this share of the probability.
        seed: With the same one, a sentence gets the same samples, whatever else is in the call.
    """

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    seed: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.temperature, Real) or not 1e-30 < float(self.temperature) < math.inf:
            raise OptionError(f"temperature must be a number above 0, not {self.temperature!r}")
        if not isinstance(self.top_p, Real) or not 0 < float(self.top_p) <= 1:
            raise OptionError(f"top_p must be a number above 0 and at most 1, not {self.top_p!r}")
        if self.top_k is not None:
            check_count("top_k", self.top_k, 1 << 30)
        if self.seed is not None:
            check_count("seed", self.seed, (1 << 64) - 1, lowest=0)

    def draws(self, source: list[int], number: int, cap: int) -> Draws:
        """For that sample of that source."""
        random = np.random.default_rng(None if self.seed is None else [self.seed, number, *source])
        return Draws(self.temperature, self.top_k or 0, self.top_p, random.random(cap, np.float32))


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
    preset: str = "exact"
    sketched: bool = False  # Whether the model has a sketch.
    sampling: Sampling | None = None
    attention: bool = False
    dictionary: Mapping[str, str] | None = None  # With one, even empty, unknown words are replaced.

    def check(self, max_target: int) -> None:
        """Raises OptionError unless they suit a model that writes up to `max_target` tokens."""
        check_count("beam", self.beam, MAX_BEAM)
        check_choice("preset", self.preset, PRESETS)
        if self.sampling is None:
            check_count("n_best", self.n_best, self.beam, " (the beam)")
        elif isinstance(self.sampling, Sampling):
            check_count("n_best", self.n_best, MAX_SAMPLES)
        else:
            raise OptionError(f"sampling must be a lenbeam.Sampling, not {self.sampling!r}")
        if self.max_length is not None:
            check_count("max_length", self.max_length, max_target, " (the model's limit)")
        check_count(
            "min_length", self.min_length, self.max_length or max_target, " (the maximum length)"
        )

    def rules(self) -> Rules:
        if self.preset == "exact" or self.sampling:
            return Rules(no_repeat_ngram=self.no_repeat_ngram)
        return Rules(
            no_repeat_ngram=self.no_repeat_ngram,
            # A list of translations needs the hypotheses that pruning would drop.
            margin=MARGIN if self.n_best <= 1 else 0,
            merge=MERGE,
            rescored=max(RESCORED, 2 * self.beam) if self.sketched else 0,
        )

    def cap(self, source_length: int, max_target: int) -> int:
        """The most tokens that a hypothesis may have."""
        return self.max_length or min(max(default_cap(source_length), self.min_length), max_target)
