"""A model, or an ensemble, on a back end and for one language pair."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lenbeam.backends import Backend
from lenbeam.errors import SentenceError
from lenbeam.languages import is_in_script
from lenbeam.length.counts import LengthCounts
from lenbeam.length.spec import HeadSpec
from lenbeam.models.checkpoint import SearchDefaults, Task
from lenbeam.models.profile import Profile
from lenbeam.models.spec import Interface
from lenbeam.text.readable import Reader
from lenbeam.tokenizers.codec import Codec
from lenbeam.translate.members import EnsembleMembers
from lenbeam.translate.quality.heads import Heads
from lenbeam.translate.quality.spelling import Speller, speller_for


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    members: EnsembleMembers
    backend: Backend
    task: Task
    source_language: str  # For splitting sentences.
    target_language: str  # For spelling. It may be empty.
    search_defaults: SearchDefaults | None  # Only a summariser has them.
    profile: Profile  # An ensemble has its first model's.
    head: HeadSpec | None  # The one whose lengths the back end gives.
    alpha: float | None  # Tuned with it. None if the back end predicts no lengths.
    counts: LengthCounts | None
    sketched: bool
    listed: bool  # Whether it has a lexical shortlist.
    find_heads: Callable[[], Heads | None]
    paths: tuple[Path, ...]  # Of the weights and the predictor.
    identity: str  # Another pipeline with the same one gives the same translations.

    @functools.cached_property
    def spec(self) -> Interface:
        return self.members.spec()

    @functools.cached_property
    def codec(self) -> Codec:
        return self.members[0].codec

    @functools.cached_property
    def banned(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The tokens that no search writes, with the unknown token and without it."""

        def of(*tokens: int | None) -> tuple[int, ...]:
            real = (token for token in tokens if token is not None and token != self.spec.eos)
            return *real, *self.codec.control_bytes

        return of(self.spec.pad, self.spec.unknown), of(self.spec.pad)

    @functools.cached_property
    def heads(self) -> Heads | None:
        """Those that align words."""
        try:
            return self.find_heads()
        except SentenceError:  # The call that needs them will meet the same fault, and report it.
            return None

    @functools.cached_property
    def judges_meaning(self) -> bool:
        """A prefix of the caller's own may ask for something other than a translation."""
        translates = (
            self.target_language != self.source_language
            if self.target_language
            else not self.codec.prefix
        )
        return translates and self.heads is not None and self.heads.are_trusted

    @functools.cached_property
    def reader(self) -> Reader:
        is_native = functools.partial(is_in_script, self.source_language)
        return Reader(functools.partial(self.codec.knows, is_native=is_native))

    @functools.cached_property
    def speller(self) -> Speller | None:
        letters = self.profile.missing_letters.get(self.target_language, {})
        return speller_for(self.codec, letters)

    @functools.cached_property
    def widths(self) -> Any:
        return functools.cache(functools.partial(self.codec.widths, self.spec.vocabulary))
