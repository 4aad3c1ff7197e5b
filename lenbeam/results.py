"""What a translation gives back."""

from dataclasses import dataclass
from enum import StrEnum


class Flag(StrEnum):
    """A reason to look at a translation."""

    LENGTH_CAP = "length_cap"
    UNKNOWN_SOURCE = "unknown_source"


FLAG_MEANINGS = {
    Flag.LENGTH_CAP: "the translation reached the length cap and may be unfinished",
    Flag.UNKNOWN_SOURCE: "the model cannot read some of the characters, so they may be missing",
}


@dataclass(frozen=True, slots=True)
class Translation:
    """
    Attributes:
        text: The translation.
        score: Its log-probability, as the length policy weighs it.
        predicted_length: The length in tokens, with EOS, that was expected of it, if any.
        flags: Empty when all is well.
        alternatives: The rest of the n-best list, best first.
    """

    text: str
    score: float
    predicted_length: int | None = None
    flags: frozenset[Flag] = frozenset()
    alternatives: tuple["Translation", ...] = ()
