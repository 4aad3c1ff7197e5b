"""A policy is three tables over the length L, so that no back end knows one by name.

L counts the generated tokens, EOS among them. `eos_bonus[L]` is added to the score of EOS before
the top-k. A hypothesis that finishes with the score c is ranked by `c * scale[L] + offset[L]`.
"""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam.errors import OptionError

Lengths = NDArray[np.float64]
DEFAULT_ALPHA = 10.0


class Tables(NamedTuple):
    """Entry i is for L = i + 1, and the last is for the length cap."""

    eos_bonus: NDArray[np.float32]
    scale: NDArray[np.float32]
    offset: NDArray[np.float32]


class Policy:
    def eos_bonus(self, lengths: Lengths, predicted: float | None) -> Lengths | float:
        return 0.0

    def scale(self, lengths: Lengths) -> Lengths | float:
        return 1.0

    def offset(self, lengths: Lengths) -> Lengths | float:
        return 0.0

    def tables(self, cap: int, *, min_length: int = 1, predicted: float | None = None) -> Tables:
        lengths = np.arange(1.0, cap + 1)
        rows = np.empty((3, cap), np.float32)
        rows[0] = self.eos_bonus(lengths, predicted)
        rows[0, : min_length - 1] = -np.inf
        rows[1] = self.scale(lengths)
        rows[2] = self.offset(lengths)
        return Tables(*rows)


def _check(name: str, value: object, lowest: float, highest: float) -> None:
    if not isinstance(value, Real) or not lowest <= float(value) <= highest:
        raise OptionError(f"{name} must be a number from {lowest} to {highest}, not {value!r}")


@dataclass(frozen=True)
class NoPenalty(Policy):
    """Ranks by log-probability alone."""


@dataclass(frozen=True)
class Norm(Policy):
    """Divides by L to the given power."""

    power: float = 1.0

    def __post_init__(self) -> None:
        _check("power", self.power, -8, 8)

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
        _check("reward", self.reward, -1000, 1000)

    def offset(self, lengths: Lengths) -> Lengths:
        return self.reward * lengths


@dataclass(frozen=True)
class Predicted(Policy):
    """Adds alpha * ln(L / predicted L) to EOS (Yang, Gao, Wang and Ney 2020)."""

    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            _check("alpha", self.alpha, 0, 1000)

    def eos_bonus(self, lengths: Lengths, predicted: float | None) -> Lengths:
        assert predicted is not None
        alpha = DEFAULT_ALPHA if self.alpha is None else self.alpha
        return alpha * np.log(lengths / max(predicted, 1))


POLICIES: dict[str, type[Policy]] = {
    "none": NoPenalty,
    "norm": Norm,
    "gnmt": GNMT,
    "reward": Reward,
    "predicted": Predicted,
}


def choose_policy(length: str | Policy, *, lengths_given: bool) -> Policy:
    """The policy that a caller's `length` stands for."""
    if length == "auto":
        length = "predicted" if lengths_given else "norm"
    if isinstance(length, str) and length in POLICIES:
        length = POLICIES[length]()
    if not isinstance(length, Policy):
        names = ", ".join(["auto", *POLICIES])
        raise OptionError(f"length must be a policy or one of {names}, not {length!r}")
    if isinstance(length, Predicted) and not lengths_given:
        raise OptionError("the length policy 'predicted' needs target_lengths, one for each string")
    if lengths_given and not isinstance(length, Predicted):
        raise OptionError("target_lengths is used only by the length policy 'predicted'")
    return length
