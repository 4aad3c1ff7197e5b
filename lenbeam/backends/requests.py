"""What can be asked of a back end: a search, a score or a length.

csrc/search/request.h has the same fields, and reads them by their names.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lenbeam._native import Stop
from lenbeam.backends.sources import Source, tokens_of
from lenbeam.options import Sampling, Tables


class Prefix(NamedTuple):
    """The forced first tokens of every hypothesis. They count in its length."""

    tokens: tuple[int, ...] = ()
    scored: bool = False  # Each with its probability among the tokens that are not banned.
    # On the step after them, an EOS that is not the best candidate keeps its rank, but becomes the
    # token 0 with a hopeless score. CTranslate2 does so.
    demotes_eos: bool = False


class Bans(NamedTuple):
    """Edits to a hypothesis's next token."""

    tokens: tuple[int, ...] = ()
    no_repeat_ngram: int = 0
    sequences: tuple[tuple[int, ...], ...] = ()
    repetition_penalty: float = 1.0  # Multiplies a negative value, and divides a positive one.
    unseen: int = 0  # So many tokens, from the start token on, do not count among those so far.
    on_logits: bool = False  # If not, the edits come after the softmax.
    renormalize: bool = False  # A second softmax, after them.
    at_start: tuple[int, ...] = ()  # These are banned right after the prefix. Only for audio.


class Timestamps(NamedTuple):
    """Whisper's rules, which come after the other edits and count from the prefix's end.

    The vocabulary has words, then EOS and other special tokens, and then timestamps. Those come in
    pairs around text, and never fall. Where they are together likelier than any other one token,
    only they are allowed.
    """

    first: int  # The first timestamp's token.
    opening: int  # The first token is one of the first so many timestamps. With 0 it is any token.


class Probe(NamedTuple):
    """Asks for some tokens' log-probabilities at one step, before any ban. Only for audio."""

    step: int  # At most the prefix's length, so that there is only one hypothesis.
    tokens: tuple[int, ...]


class Stopping(NamedTuple):
    """Each rule but `own` waits for `finishers` finished hypotheses, by default the beam's size.

    `count` then stops. `best` also waits until EOS has been the best candidate. `bound` also waits
    until the best live sum, times `bound_scale` or else the policy's present scale, beats no
    finisher. At the cap, each but `own` finishes the first B candidates, with EOS or not.
    """

    rule: Stop = Stop.own
    finishers: int = 0
    bound_scale: float = 0.0
    forced_eos: bool = False  # At the cap, at no cost.
    narrows: bool = False  # With `own`: a step keeps B candidates, less one for each finisher.


class Pruning(NamedTuple):
    """A candidate is dropped if it is `margin` below the best that is not EOS, or if its last
    `merge` tokens are those of a better one. With a margin, so is a hypothesis that would lose to
    a finished one even if EOS came next, and cost nothing.
    """

    margin: float = 0.0
    merge: int = 0
    # If not 0, the only possible tokens are EOS, the source's, and so many of the sketch's best.
    rescored: int = 0
    listed: bool = False  # Otherwise, whether they are those that the model's shortlist gives.


FAST = Pruning(margin=0.8, merge=2, rescored=48)


class Budget(NamedTuple):
    """Each hypothesis counts its characters.

    A row offers EOS and its likeliest tokens: BUDGET_CHOICES, or the beam's size if that is more.
    Of candidates with the same token and count, only the best stays, which varies the lengths.
    """

    widths: NDArray[np.uint8]  # Of each token.
    least: int  # EOS is banned below this.
    most: int  # So is a token that would pass this.
    cost: float  # Taken from the score for each character, so that a wording is shortened in time.
    margin: float  # A candidate that is further below the best is dropped.


class Countdown(NamedTuple):
    """The least and the most that a model with a length encoding is told to write, in its unit.

    It only informs the model: it bans no token and changes no score. With none, as in a score, the
    model is told that any length will do.
    """

    widths: NDArray[np.uint8]  # How much each token counts.
    least: float
    most: float
    scale: float = 1.0  # The model's units for one of those counts.
    relative: bool = False  # Whether the bounds are to be multiplied by the predicted length.


class Draws(NamedTuple):
    """A beam of 1 draws each token, after the bans and the bonus. The score stays the model's own.

    The caller brings the random numbers, so a sample depends on neither batch nor back end.
    """

    temperature: float
    top_k: int  # 0 keeps all.
    top_p: float
    uniforms: NDArray[np.float32]  # One for each step, from 0 up to 1.

    @classmethod
    def of(cls, sampling: Sampling, source: Source, number: int, cap: int) -> Self:
        """For that sample of that source."""
        seed = None if sampling.seed is None else [sampling.seed, number, *tokens_of(source)]
        uniforms = np.random.default_rng(seed).random(cap, np.float32)
        # The caller's numbers may be NumPy's, or fractions.
        top_k = int(sampling.top_k or 0)
        return cls(float(sampling.temperature), top_k, float(sampling.top_p), uniforms)


@dataclass(slots=True)  # Never changed, but a frozen one takes five times as long to make.
class SearchRequest:
    kind: ClassVar[str] = "search"
    source: Source
    start: int  # The decoder's first token.
    tables: Tables
    beam: int
    n_best: int = 1
    target_length: float | None = None  # From 1 up. It takes the place of the predicted one.
    prefix: Prefix = Prefix()
    bans: Bans = Bans()
    stopping: Stopping = Stopping()
    pruning: Pruning = Pruning()
    budget: Budget | None = None
    countdown: Countdown | None = None
    draws: Draws | None = None
    traced: bool = False  # For a beam of 1: its job reports each token as it comes.
    # If any, each hypothesis comes with the mean of their attention.
    heads: tuple[int, ...] = ()
    timestamps: Timestamps | None = None
    probe: Probe | None = None

    @property
    def cap(self) -> int:
        """The most tokens that a hypothesis may have."""
        return len(self.tables.scale)

    def with_bans(self, bans: Bans) -> "SearchRequest":
        """Is `dataclasses.replace` at a fifth of its cost, for what every sentence goes through."""
        other = SearchRequest(*_search_fields(self))
        other.bans = bans
        return other


_search_fields = operator.attrgetter(*(field.name for field in fields(SearchRequest)))


@dataclass(frozen=True, slots=True)
class ScoreRequest:
    """For the log-probability of each token of `target`, among those that are not banned."""

    kind: ClassVar[str] = "score"
    source: Source
    start: int
    target: Sequence[int]
    banned: tuple[int, ...] = ()
    attends: bool = False  # Whether it also asks for the attention.
    heads: tuple[int, ...] = ()  # Whose that is, in place of those that the model shows.
    apart: bool = False  # Whether it is each head's, and not their mean.


@dataclass(frozen=True, slots=True)
class LengthRequest:
    kind: ClassVar[str] = "length"
    source: Source


Request = SearchRequest | ScoreRequest | LengthRequest


def default_cap(expected_length: int) -> int:
    return 3 * expected_length + 10
