"""A policy is three tables over the length L, so that no back end knows one by name.

L counts the generated tokens, EOS among them. `eos_bonus[L]` is added to the score of EOS before
the top-k. A hypothesis that finishes with the score c is ranked by `c * scale[L] + offset[L]`.

The predicted length is known only once a back end has run the encoder. So its term, the same at
every L, is left to the back end: it lowers each bonus by `length_weight * ln(predicted length)`.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from lenbeam._util.checks import check_number
from lenbeam.errors import OptionError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.trust import Trust
from lenbeam.options import Lengths, Policy

DEFAULT_ALPHA = 10.0
MAX_ALPHA = 1000
Alpha = Annotated[float, Meta(ge=0, le=MAX_ALPHA)]


@dataclass(frozen=True)
class NoPenalty(Policy):
    """Ranks by log-probability alone."""


@dataclass(frozen=True)
class Norm(Policy):
    """Divides by L to the given power."""

    power: float = 1.0

    def __post_init__(self) -> None:
        check_number("power", self.power, -8, 8)

    def scale(self, lengths: Lengths) -> Lengths:
        return lengths**-self.power


@dataclass(frozen=True)
class GNMT(Norm):
    """Divides by (5 + L) / 6 to the given power (Wu et al. 2016)."""

    power: float = 0.6

    def scale(self, lengths: Lengths) -> Lengths:
        return super().scale((5 + lengths) / 6)


@dataclass(frozen=True)
class Reward(Policy):
    """Adds a reward for each token (He et al. 2016)."""

    reward: float = 0.3

    def __post_init__(self) -> None:
        check_number("reward", self.reward, -1000, 1000)

    def offset(self, lengths: Lengths) -> Lengths:
        return self.reward * lengths


@dataclass(frozen=True)
class Predicted(Policy):
    """Adds alpha * ln(L / predicted L) to EOS (Yang, Gao, Wang and Ney 2020).

    By default, alpha is 10 with the caller's own lengths, and else the predictor's tuned one.
    """

    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_number("alpha", self.alpha, 0, MAX_ALPHA)

    def length_weight(self) -> float:
        return DEFAULT_ALPHA if self.alpha is None else self.alpha

    def eos_bonus(self, lengths: Lengths) -> Lengths:
        return self.length_weight() * np.log(lengths)


@dataclass(frozen=True)
class Hedged(Norm):
    """Norm, and the bonus of Predicted with the weight that the head deserves for this source."""

    trust: Trust = field(kw_only=True)
    _size: int = field(default=1, repr=False, kw_only=True)

    def for_source(self, size: int) -> Policy:
        return replace(self, _size=size)

    def length_weight(self) -> float:
        return self.trust.weight(self._size)

    def eos_bonus(self, lengths: Lengths) -> Lengths:
        return self.length_weight() * np.log(lengths)


@dataclass(frozen=True)
class Prior(Policy):
    """Adds weight * ln P(L | the source's length), by the counts of the model or its predictor."""

    weight: float = 1.0
    _counts: LengthCounts | None = field(default=None, repr=False, kw_only=True)
    _size: int = field(default=1, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        check_number("weight", self.weight, 0, 1000)

    def for_source(self, size: int) -> Policy:
        return replace(self, _size=size)

    def offset(self, lengths: Lengths) -> Lengths:
        assert self._counts is not None
        return self.weight * self._counts.log_probabilities(self._size, len(lengths))


POLICIES: dict[str, type[Policy]] = {
    "none": NoPenalty,
    "norm": Norm,
    "gnmt": GNMT,
    "reward": Reward,
    "prior": Prior,
    "predicted": Predicted,
}


NO_PREDICTOR = "this model has no length predictor for this task: `lenbeam fit-length` makes one"


def choose_policy(
    length: str | Policy,
    tuned_alpha: float | None,
    counts: LengthCounts | None = None,
    *,
    lengths_given: bool = False,
    trust: Trust | None = None,
    power: float = 1.0,
) -> Policy:
    """The policy that a caller's `length` stands for. With no predictor, there is no alpha.

    `trust` and `power` are for `auto`: the predictor's, and the model's own for normalising.
    """
    if isinstance(length, str) and length == "auto":
        if trust and not lengths_given:
            return Hedged(power, trust=trust)
        length = "predicted" if lengths_given or tuned_alpha is not None else Norm(power)
    if isinstance(length, str) and length in POLICIES:
        length = POLICIES[length]()
    if not isinstance(length, Policy):
        names = ", ".join(["auto", *POLICIES])
        raise OptionError(f"length must be a policy or one of {names}, not {length!r}")
    if isinstance(length, Predicted) and not lengths_given:
        if tuned_alpha is None:
            raise OptionError(f"the length policy 'predicted' needs lengths, and {NO_PREDICTOR}")
        return Predicted(tuned_alpha) if length.alpha is None else length
    if lengths_given and not isinstance(length, Predicted):
        raise OptionError("target_lengths is used only by the length policy 'predicted'")
    if isinstance(length, Prior):
        if counts is None:
            raise OptionError(
                "the length policy 'prior' needs length counts, and this model has none: "
                "`lenbeam fit-length` and `lenbeam train` store them"
            )
        return replace(length, _counts=counts)
    return length
