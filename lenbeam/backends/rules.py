"""What a request may add to the search: a budget, sampling, shortcuts and look-alikes' rules."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam._native import Stop

BUDGET_CHOICES = 16  # csrc/engine/search.cpp has the same number.


class Budget(NamedTuple):
    """Each hypothesis counts its characters. The torch back end has no budgets.

    A row offers EOS and its likeliest tokens: BUDGET_CHOICES, or the beam's size if that is more.
    Of candidates with the same token and count, only the best stays, which varies the lengths.
    """

    widths: NDArray[np.uint8]  # Of each token.
    least: int  # EOS is banned below this.
    most: int  # So is a token that would pass this.
    cost: float  # Taken from the score for each character, so that a wording is shortened in time.
    margin: float  # A candidate that is further below the best is dropped.


class Draws(NamedTuple):
    """A beam of 1 draws each token, after the bans and the bonus. The score stays the model's own.

    The caller brings the random numbers, so a sample depends on neither batch nor back end.
    """

    temperature: float
    top_k: int  # 0 keeps all.
    top_p: float
    uniforms: NDArray[np.float32]  # One for each step, from 0 up to 1.


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The torch back end has only `no_repeat_ngram`, `follows` and `attends`."""

    # Edits to a hypothesis's next token, by the tokens that it has so far.
    no_repeat_ngram: int = 0
    banned_sequences: tuple[tuple[int, ...], ...] = ()
    repetition_penalty: float = 1.0  # Multiplies a negative value, and divides a positive one.
    sees_start: bool = True  # Whether the start token counts among them.
    # These edits and all bans come after the softmax, unless they are on the logits.
    on_logits: bool = False
    renormalize: bool = False  # A second softmax, after them.

    # Each but `own` waits for `finishers` finished hypotheses, by default the beam's size. `count`
    # then stops. `best` also waits until EOS has been the best candidate. `bound` also waits until
    # the best live sum, times `bound_scale` or else the policy's present scale, beats no finisher.
    # At the cap, each but `own` finishes the first B candidates, with EOS or not.
    stop: Stop = Stop.own
    finishers: int = 0
    bound_scale: float = 0.0

    forced_eos: bool = False  # At the cap, at no cost.
    # On the step after the forced tokens, an EOS that is not the best candidate keeps its rank,
    # but becomes the token 0 with a hopeless score.
    wary_after_forced: bool = False
    # Forced tokens count in the score, each with its probability among those that are not banned.
    scores_forced: bool = False
    # The shortcuts of the fast preset. A candidate is dropped if it is `margin` below the best that
    # is not EOS, or if its last `merge` tokens are those of a better one. With a margin, so is a
    # hypothesis that would lose to a finished one even if EOS came next, and cost nothing.
    margin: float = 0.0
    merge: int = 0
    # If not 0, the only possible tokens are EOS, the source's, and so many of the sketch's best.
    rescored: int = 0

    follows: bool = False  # No search: see `following`.
    attends: bool = False  # Whether following also gives the attention.
    traced: bool = False  # For a beam of 1: the native engine reports each token as it comes.
