"""Notices a part of a translation that was invented, or a part of its source that was left out.

Attention names the suspects, at no cost. The model's own probabilities then confirm or clear them.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from lenbeam._native import CoverageMeter
from lenbeam.backends import Hypothesis
from lenbeam.driver.decoding import Decoding, together
from lenbeam.tokenizers.codec import Codec
from lenbeam.translate.quality.heads import Heads

# Shares of the heads' strength. A token is unaligned below the first, and from the second on it
# counts in full against a run of unaligned tokens.
UNALIGNED = 0.28
ALIGNED = 0.67
LONGEST_RUN = 12  # In letters.
# A shorter run is suspect too, if it has this share of its sentence and so many letters.
LARGE_PART = 1 / 3
FEWEST_LETTERS = 6
LEAST_DEPENDENCE = 1.4  # Of a token's log-probability on the source, in nats.
LEAST_NEED = 4.0  # What a translation must lose in log-probability if a part of its source goes.
LEAST_RELIEF = 1.0  # What one must gain by that, to count as lacking even a short word.

# It finds the worst run of unaligned tokens on each side. If both sides are unaligned on average,
# the whole of each is suspect.
_METER = CoverageMeter(UNALIGNED, ALIGNED, LONGEST_RUN, LARGE_PART, FEWEST_LETTERS)

# Gives the log-probabilities of a hypothesis's tokens, for each of these sources.
Scorer = Callable[[Hypothesis, Sequence[list[int]]], Decoding[list[Sequence[float]]]]


class Coverage(Struct, frozen=True):
    """How much attention each token of the text got, or gave, as a share of the heads' strength."""

    hypothesis: Hypothesis
    source: list[float]
    target: list[float]
    omitted: range  # Of the source's tokens. It is empty if there is no cause for doubt.
    invented: range  # Of the target's.

    @property
    def is_suspect(self) -> bool:
        return bool(self.omitted or self.invented)


def measure_coverage(
    hypothesis: Hypothesis, source: list[int], codec: Codec, heads: Heads
) -> Coverage:
    weights = heads.weights(hypothesis, codec, len(source))
    source_letters = codec.letters(0, source[codec.text_range(len(source))])
    target_letters = codec.letters(1, hypothesis.tokens[len(codec.frame.forced) :])
    measured = _METER.measure(weights, heads.strength, source_letters, target_letters)
    source_shares, target_shares, omitted, invented = measured
    return Coverage(hypothesis, source_shares, target_shares, range(*omitted), range(*invented))


def confirm(coverage: Coverage, source: list[int], codec: Codec, score: Scorer) -> Decoding[bool]:
    """Tells whether the suspect tokens really have no bearing on the other side."""
    # A model that invents on the source's subject depends on the source, so two runs are proof.
    if coverage.omitted and coverage.invented:
        return True
    hypothesis = coverage.hypothesis
    if coverage.invented:
        with_source, without = yield from score(hypothesis, [source, codec.blank_source()])
        gain = sum(with_source[place] - without[place] for place in coverage.invented)
        return gain < LEAST_DEPENDENCE * len(coverage.invented)
    (without,) = yield from score(hypothesis, [_without(source, coverage.omitted, codec)])
    needed = math.fsum(without) + LEAST_NEED
    # The search's own figure mostly settles it. A shortlist can only have raised that.
    if hypothesis.log_probability < needed:
        return True
    (with_source,) = yield from score(hypothesis, [source])
    return math.fsum(with_source) < needed


def lacks_a_word_of(
    best: Coverage, other: Coverage, source: list[int], codec: Codec, score: Scorer
) -> Decoding[bool]:
    """Tells whether `other` leaves out a part of the source that `best` translates.

    On its own, a word as short as "not" is too little to go by, since many need no translation.
    """
    letters = codec.letters(0, source[codec.text_range(len(source))])
    parts = [
        run
        for run in _ignored_runs(other.source)
        if any(letters[place] and best.source[place] >= 2 * UNALIGNED for place in run)
    ]
    if not parts:
        return False
    sources = [source, *(_without(source, part, codec) for part in parts)]
    other_scores, best_scores = yield from together(
        score(coverage.hypothesis, sources) for coverage in (other, best)
    )
    other_whole, *other_without = map(math.fsum, other_scores)
    best_whole, *best_without = map(math.fsum, best_scores)
    return any(
        other_score >= other_whole + LEAST_RELIEF and best_score <= best_whole - LEAST_NEED
        for other_score, best_score in zip(other_without, best_without, strict=True)
    )


def _ignored_runs(shares: Sequence[float]) -> Iterator[range]:
    """Yields each run of unaligned tokens, unless it is the whole text."""
    places = range(len(shares))
    for is_ignored, group in itertools.groupby(places, lambda place: shares[place] < UNALIGNED):
        run = list(group)
        if is_ignored and len(run) < len(shares):
            yield range(run[0], run[-1] + 1)


def _without(source: list[int], part: range, codec: Codec) -> list[int]:
    """`part` counts the tokens of the text, after any prefix."""
    start = codec.text_range(len(source)).start
    return source[: start + part.start] + source[start + part.stop :]
