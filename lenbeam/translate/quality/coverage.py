"""Notices a translation that was invented, that leaves a part out, or that copies its source.

Attention names the suspects, at no cost. The model's own probabilities then confirm or clear them.
"""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lenbeam._util.patterns import pattern
from lenbeam.backends import Hypothesis
from lenbeam.backends.requests import ScoreRequest
from lenbeam.driver.decoding import Decoding, ask
from lenbeam.text.alignment import best_run
from lenbeam.tokenizers.codec import Codec
from lenbeam.translate.pipeline import Pipeline

# A token is unaligned below the first share of the heads' strength, and counts in full against a
# run of such tokens at the second.
UNALIGNED, ALIGNED = 0.28, 0.67
_AGAINST = 1 - ALIGNED / UNALIGNED
LONGEST_RUN = 12  # In letters. A shorter run is suspect too, if it is a large part of its sentence.
LARGE_PART, FEWEST_LETTERS = 1 / 3, 6
LEAST_DEPENDENCE = 1.4  # Of a token's log-probability on the source, in nats.
LEAST_NEED = 4.0  # What a translation must lose in log-probability if a part of its source goes.
FEWEST_COPIED, COPIED_SHARE = 3, 0.6
_LOWER_WORD, _WORD = pattern(r"\b\p{Ll}{3,}+\b"), pattern(r"\b\p{L}{2,}+\b")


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
    weights = heads.weights(found, codec, len(source))
    read, written = (
        (np.maximum.reduce(weights, axis, initial=0) / heads.strength).tolist() for axis in (0, 1)
    )
    sides = source[codec.text_range(len(source))], found.tokens[len(codec.frame.forced) :]
    source_letters, target_letters = map(codec.letters, (0, 1), sides)
    is_unrelated = _mean(read, source_letters) < UNALIGNED > _mean(written, target_letters)
    if is_unrelated and sum(source_letters) >= FEWEST_LETTERS:
        return Coverage(found, read, written, range(len(read)), range(len(written)))
    runs = _unaligned(read, source_letters), _unaligned(written, target_letters)
    return Coverage(found, read, written, *runs)


def _mean(shares: Sequence[float], letters: Sequence[int]) -> float:
    return sum(map(operator.mul, shares, letters)) / max(sum(letters), 1)


def _unaligned(shares: Sequence[float], letters: Sequence[int]) -> range:
    if min(shares, default=1) >= UNALIGNED:
        return range(0)
    pairs = zip(shares, letters, strict=False)
    total, first, end = best_run(
        [n * (1 - share / UNALIGNED if share < ALIGNED else _AGAINST) for share, n in pairs]
    )
    is_large_part = sum(letters[first:end]) >= max(LARGE_PART * sum(letters), FEWEST_LETTERS)
    return range(first, end) if total > LONGEST_RUN or is_large_part else range(0)


def confirm(
    pipeline: Pipeline, source: list[int], seen: Coverage, log_probability: float
) -> Decoding[bool]:
    """Whether the suspect tokens really have no bearing on the other side."""
    # A model that invents on the source's subject depends on the source, so two runs are proof.
    # So is one in an ensemble, whose other members cut the source elsewhere.
    if (seen.omitted and seen.invented) or len(pipeline.members) > 1:
        return True
    codec, target = pipeline.codec, seen.found.whole(pipeline.spec.eos)
    text, tags = codec.text_range(len(source)), len(codec.frame.forced)

    def scores(*sources: list[int]) -> Decoding[list[Sequence[float]]]:
        requests = [ScoreRequest(each, pipeline.spec.start, target) for each in sources]
        results = yield from ask(pipeline.backend, requests)
        return [result.log_probabilities[tags:] for result in results]

    if seen.invented:
        whole, blank = yield from scores(source, codec.blank_source())
        gain = sum(whole[at] - blank[at] for at in seen.invented)
        return gain < LEAST_DEPENDENCE * len(seen.invented)
    shorter = source[: text.start + seen.omitted.start] + source[text.start + seen.omitted.stop :]
    (without,) = yield from scores(shorter)
    needed = math.fsum(without) + LEAST_NEED
    # The search's own figure mostly settles it. A shortlist can only have raised that.
    if log_probability < needed:
        return True
    (whole,) = yield from scores(source)
    return math.fsum(whole) < needed


def is_copy(source: str, text: str) -> bool:
    """Names are copied rightly, so only words in lower case count."""
    given = set(_LOWER_WORD.findall(source))
    if source == text:
        return bool(given) and len(_WORD.findall(source)) > 1
    least = max(COPIED_SHARE * len(given), FEWEST_COPIED)
    is_possible = sum(map(text.__contains__, given)) >= least  # Which is quick to count.
    return is_possible and len(given.intersection(_LOWER_WORD.findall(text))) >= least


def copied_pairs(codec: Codec, source: str) -> tuple[tuple[int, ...], ...]:
    """The last token of a word of the source and the first of the next, if that is lower case."""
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
