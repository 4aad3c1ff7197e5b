"""Makes the translation of a whole string from its sentences' drafts."""

import math
from collections.abc import Sequence

from msgspec import Struct

from lenbeam.options import Input
from lenbeam.pieces import Pieces
from lenbeam.results import Attention, Flag, Translation
from lenbeam.text.alignment import Link, moved
from lenbeam.translate.budget.windows import Window
from lenbeam.translate.cutting import Cut
from lenbeam.translate.quality.draft import NO_FLAGS, Draft
from lenbeam.translate.search.decoding import Decoded
from lenbeam.translate.settings import Settings


class Joiner(Struct):
    """What all the translations of one string have in common."""

    settings: Settings
    given: Input
    cut: Cut
    windows: Sequence[Window]
    source_flags: frozenset[Flag]
    predicted_length: int | None

    @classmethod
    def of(
        cls,
        settings: Settings,
        given: Input,
        cut: Cut,
        windows: Sequence[Window],
        decoded: list[Decoded],
    ) -> "Joiner":
        flags = _source_flags(settings, given, cut)
        return cls(settings, given, cut, windows, flags, _predicted_length(given, decoded))

    def ranked(self, decoded: list[Decoded]) -> list[Translation]:
        """The k-th best of a string takes the k-th draft of each sentence, or else its last."""
        translations = [self.join([outcome.drafts[0] for outcome in decoded])]
        for rank in range(1, self.settings.options.n_best):
            if all(rank >= len(outcome.drafts) for outcome in decoded):
                break
            translations.append(self.join([outcome.drafts[: rank + 1][-1] for outcome in decoded]))
        return translations

    def join(self, drafts: Sequence[Draft]) -> Translation:
        """Takes one draft of each sentence."""
        given = self.given
        flags = self.source_flags
        texts = []
        scores = []
        length = 0
        attention: list[Attention] = []
        for draft in drafts:
            if draft.flags:
                flags |= draft.flags
            texts.append(draft.text)
            scores.append(draft.score)
            length += draft.length
            attention += draft.attention
        text = self.cut.segmented.join(texts)
        for window in self.windows:
            if not window.holds(text):
                flags |= {Flag.BUDGET_MISSED}
        must_meet_length = given.length is not None and self.settings.pipeline.meets_lengths
        if must_meet_length and drafts and length != self.predicted_length:
            flags |= {Flag.LENGTH_MISSED}
        pieces: Pieces = ()
        if given.pieces:
            pieces = self.cut.segmented.join_pieces(draft.pieces for draft in drafts)
        return Translation(
            text,
            math.fsum(scores),
            self.predicted_length,
            flags,
            length=length,
            attention=tuple(attention),
            alignment=self._links(drafts) if self.settings.options.alignment else (),
            source_language=given.source,
            pieces=pieces,
        )

    def _links(self, drafts: Sequence[Draft]) -> tuple[Link, ...]:
        """Returns the sentences' links, with their ranges in the whole texts."""
        starts = self.cut.segmented.starts([draft.text for draft in drafts])
        links = []
        for (source_start, target_start), draft in zip(starts, drafts, strict=True):
            links += [moved(link, source_start, target_start) for link in draft.links]
        return tuple(links)


def _predicted_length(given: Input, decoded: list[Decoded]) -> int | None:
    if given.length is not None:
        return max(round(given.length), 1)
    total = 0
    for outcome in decoded:
        total += outcome.predicted_length or 0
    return total or None


def _source_flags(settings: Settings, given: Input, cut: Cut) -> frozenset[Flag]:
    flags = NO_FLAGS
    for sentence in cut.sentences:
        if not settings.lost_tokens.isdisjoint(sentence.codec.text_tokens(sentence.source)):
            flags |= {Flag.UNKNOWN_SOURCE}
        if sentence.segment.cut:
            flags |= {Flag.LONG_SENTENCE}
    if not given.text.isascii() and _is_in_unknown_script(settings, given.prose):
        flags |= {Flag.UNKNOWN_SOURCE}
    return flags


def _is_in_unknown_script(settings: Settings, text: str) -> bool:
    """Whether the model lacks most of the text's letters. A foreign name is no cause for doubt."""
    if not settings.reader or text.isascii() or settings.reader.plain(text) is not None:
        return False
    letters = [character for character in text if character.isalpha()]
    known_count = sum(settings.reader.plain(letter) is not None for letter in letters)
    return 2 * known_count < len(letters)
