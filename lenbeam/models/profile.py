"""The quirks of a model family, which its importer supplies and text handling allows for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import regex


class Framing(NamedTuple):
    """Text around a sentence, which leads a model away from the pages that it would recite."""

    before: str
    after: str
    in_translation: regex.Pattern[str]  # Matches what the model makes of both.


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The defaults describe a family that has no quirks.

    Attributes:
        framings: What to put around a sentence after the model has invented its translation.
        training_cutoff: The length in tokens, with EOS, at which its training targets were cut
            off. Such a model stops there, even within a word.
        missing_letters: For each target language, the letters that the model learnt as the unknown
            token. Each maps to a form that the vocabulary has, such as its small letter.
        guided_head: The head of cross-attention that was trained to align words.
        knows_capitals: Whether it was trained on capitals and Title Case, and so reads them as
            they are.
        closes_quotations: Whether it can be left to close the quotations that it opens.
        preset: The preset of a call that names none.
        is_greedy: Whether it was distilled for a greedy search, which the fast preset then runs
            unless the call asks for a beam or needs one.
    """

    framings: tuple[Framing, ...] = ()
    training_cutoff: int | None = None
    missing_letters: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    guided_head: int | None = None
    knows_capitals: bool = False
    closes_quotations: bool = False
    preset: str = "exact"
    is_greedy: bool = False
