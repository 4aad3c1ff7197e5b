"""Notices a translation that was invented, that leaves a part out, or that copies its source.

Attention names the suspects, at no cost. The model's own probabilities then confirm or clear them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lenbeam.backends import Hypothesis
from lenbeam.backends.requests import ScoreRequest
from lenbeam.decoding.pipeline import Pipeline
from lenbeam.decoding.rounds import Decoding
from lenbeam.text.alignment import best_run
from lenbeam.text.codec import Codec
from lenbeam.text.patterns import pattern

# A token is unaligned below the first share of the heads' strength, and counts in full against a
# run of such tokens at the second.
UNALIGNED, ALIGNED = 0.28, 0.67
LONGEST_RUN = 12  # In letters. In a short sentence, a run may be at most SHORT_RUN of the whole.
SHORT_RUN, FEWEST_LETTERS = 0.6, 8
LEAST_DEPENDENCE = 1.4  # Of a token's log-probability on the source, in nats.
LEAST_NEED = 2.0  # What a translation must lose in log-probability if a part of its source goes.
FEWEST_COPIED, COPIED_SHARE = 3, 0.7
_SMALL_WORD = pattern(r"\b\p{Ll}{3,}+\b")


class Coverage(NamedTuple):
    """How much attention each token of the text got, or gave, as a share of the heads' strength."""

    found: Hypothesis
    source: list[float]
    target: list[float]
    omitted: range  # Of the source's tokens. It is empty if there is no cause for doubt.
    invented: range  # Of the target's.

    @property
    def is_suspect(self) -> bool:
        return bool(self.omitted or self.invented)


def coverage(pipeline: Pipeline, source: list[int], found: Hypothesis) -> Coverage | None:
    if found.aligned is None or (heads := pipeline.heads) is None:
        return None
    codec = pipeline.codec
    weights = heads.weights(found, codec, len(source)) / heads.strength
    read, written = (weights.max(axis=axis, initial=0).tolist() for axis in (0, 1))
    sides = source[codec.text_range(len(source))], found.tokens[len(codec.frame.forced) :]
    runs = map(_unaligned, (read, written), map(codec.letters, (0, 1), sides))
    return Coverage(found, read, written, *runs)


def _unaligned(shares: Sequence[float], letters: Sequence[int]) -> range:
    gains = [
        size * (1 - min(share, ALIGNED) / UNALIGNED)
        for share, size in zip(shares, letters, strict=False)
    ]
    total, first, end = best_run(gains)
    most = min(LONGEST_RUN, max(SHORT_RUN * sum(letters), FEWEST_LETTERS))
    return range(first, end) if total > most else range(0)


def confirm(pipeline: Pipeline, source: list[int], seen: Coverage) -> Decoding[bool]:
    """Whether the suspect tokens really have no bearing on the other side."""
    if len(pipeline.members) > 1:  # The others cut the source elsewhere.
        return True
    codec, target = pipeline.codec, seen.found.whole(pipeline.spec.eos)
    text = codec.text_range(len(source))
    shorter = source[: text.start + seen.omitted.start] + source[text.start + seen.omitted.stop :]
    sources = [
        source,
        shorter if seen.omitted else None,
        codec.blank_source() if seen.invented else None,
    ]
    results = iter(
        (yield [ScoreRequest(each, pipeline.spec.start, target) for each in sources if each])
    )
    whole = next(results).log_probabilities
    if seen.omitted and math.fsum(whole) - math.fsum(next(results).log_probabilities) < LEAST_NEED:
        return True
    if not seen.invented:
        return False
    blank, tags = next(results).log_probabilities, len(codec.frame.forced)
    gain = sum(whole[tags + place] - blank[tags + place] for place in seen.invented)
    return gain < LEAST_DEPENDENCE * len(seen.invented)


def is_copy(source: str, text: str) -> bool:
    """Names are copied rightly, so only words in small letters count."""
    given = set(_SMALL_WORD.findall(source))
    copied = sum(word in text for word in given)  # At most so many, and quick to count.
    if copied < max(COPIED_SHARE * len(given), FEWEST_COPIED):
        return False
    return len(given.intersection(_SMALL_WORD.findall(text))) >= max(
        COPIED_SHARE * len(given), FEWEST_COPIED
    )


def copied_pairs(codec: Codec, source: str) -> tuple[tuple[int, ...], ...]:
    """The last token of a word of the source and the first of the next, if that is a small one."""
    words = source.split()
    ends = [
        len(codec.tokenizer.encode_target(" ".join(words[:count])))
        for count in range(1, len(words))
    ]
    tokens = codec.tokenizer.encode_target(source)
    pairs = (
        tokens[end - 1 : end + 1]
        for end, word in zip(ends, words[1:], strict=True)
        if word[0].islower()
    )
    return tuple(tuple(pair) for pair in pairs if len(pair) == 2)
