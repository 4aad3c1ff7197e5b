"""A model, or an ensemble, on a back end and for one language pair."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lenbeam.backends import Backend
from lenbeam.backends.countdowns import Countdowns, token_counts
from lenbeam.backends.requests import Countdown
from lenbeam.errors import SentenceError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.spec import HeadSpec
from lenbeam.models.checkpoint import SearchDefaults, Task
from lenbeam.models.profile import Profile
from lenbeam.models.spec import Interface
from lenbeam.text.readable import Reader, is_native
from lenbeam.tokenizers.codec import Codec
from lenbeam.translate.members import EnsembleMembers
from lenbeam.translate.quality.heads import Heads
from lenbeam.translate.quality.spelling import Speller, speller_for


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """All that a call needs of a model. Any number of calls share it.

    Attributes:
        task: The pair and the prefix, in the first member's own codes.
        source_language: A short code, for splitting sentences. English if the model names none.
        target_language: A short code, for spelling. Empty if the model names none.
        search_defaults: The search that the model asks for. Only a summariser has one.
        profile: The quirks of the first member's family.
        head: The length head whose predictions the back end gives.
        alpha: The weight of a predicted length. None if the back end predicts no lengths.
        counts: The lengths in the training data, for the policy Prior.
        has_sketch: Whether its predictor has a sketch of the output layer, for the fast preset.
        has_shortlist: Whether it has a lexical shortlist, for the fast preset.
        paths: The files of the weights and of the predictor.
        identity: Another pipeline with the same one gives the same translations.
    """

    members: EnsembleMembers
    backend: Backend
    task: Task
    source_language: str
    target_language: str
    search_defaults: SearchDefaults | None
    profile: Profile
    head: HeadSpec | None
    alpha: float | None
    counts: LengthCounts | None
    has_sketch: bool
    has_shortlist: bool
    find_heads: Callable[[], Heads | None]
    paths: tuple[Path, ...]
    identity: str

    @functools.cached_property
    def spec(self) -> Interface:
        return self.members.spec()

    @functools.cached_property
    def codec(self) -> Codec:
        return self.members[0].codec

    def banned(self, *, allows_unknown: bool) -> tuple[int, ...]:
        """Returns the tokens that a search must not write."""
        special = [self.spec.pad] if allows_unknown else [self.spec.pad, self.spec.unknown]
        # Some models pad with EOS.
        banned = [token for token in special if token is not None and token != self.spec.eos]
        return *banned, *self._never_written

    @functools.cached_property
    def _never_written(self) -> list[int]:
        tokens = {*self.codec.never_written, *self.spec.other_ends}
        return sorted(token for token in tokens if token < self.spec.vocabulary)

    @functools.cached_property
    def heads(self) -> Heads | None:
        """The attention heads that align words, if the model has any."""
        try:
            return self.find_heads()
        except SentenceError:  # The call that needs them will meet the same fault, and report it.
            return None

    @functools.cached_property
    def coverage_heads(self) -> Heads | None:
        """Those that show what was left out. With a decoder-only model's, repairs do harm."""
        return None if self.spec.is_decoder_only() else self.heads

    @functools.cached_property
    def judges_meaning(self) -> bool:
        """Whether a copy, a preface and what `coverage_heads` show count as faults."""
        if self.target_language:
            translates = self.target_language != self.source_language
        else:  # A prefix of the caller's own may ask for something other than a translation.
            translates = not self.codec.prefix
        if self.spec.is_decoder_only():
            # If it is told only its target, it reads any language, and not just English.
            reads_any_language = bool(self.task.target) and self.task.source is None
            return translates or reads_any_language
        return translates and self.heads is not None and self.heads.are_trusted

    @functools.cached_property
    def reader(self) -> Reader:
        is_own = functools.partial(is_native, self.source_language)
        return Reader(functools.partial(self.codec.knows, is_native=is_own), self.source_language)

    @functools.cached_property
    def speller(self) -> Speller | None:
        letters = self.profile.missing_letters.get(self.target_language, {})
        return speller_for(self.codec, letters)

    @functools.cached_property
    def widths(self) -> Callable[[Callable[[str], int]], NDArray[np.uint8]]:
        """Gives each token's width under a way of counting characters, and remembers it."""
        return functools.cache(functools.partial(self.codec.widths, self.spec.vocabulary))

    @functools.cached_property
    def countdowns(self) -> Countdowns | None:
        """Only a model with a length encoding has them."""
        encoding = self.spec.length_encoding
        if encoding is None:
            return None
        if encoding.unit == "characters":
            return Countdowns(encoding, self.widths(len))
        return Countdowns(encoding, token_counts(self.spec.vocabulary, self.spec.eos))

    @functools.cached_property
    def meets_lengths(self) -> bool:
        """Whether it was trained to write exactly the number of tokens that it is asked for."""
        return self.countdowns is not None and self.countdowns.counts_tokens

    def countdown(self, length: float | None) -> Countdown | None:
        """Returns what to tell the model of the caller's length, or else of the predicted one."""
        if self.countdowns is None:
            return None
        if length is not None:
            return self.countdowns.for_tokens(length)
        return self.countdowns.for_prediction() if self.head else None
