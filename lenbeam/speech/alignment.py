"""When each token was said: the best path through the attention of the heads that follow time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lenbeam.backends import Answer
from lenbeam.backends.requests import ScoreRequest
from lenbeam.backends.sources import Audio
from lenbeam.models.spec import Array
from lenbeam.models.speech import SpeechModel

FILTER_WIDTH = 7


class TokenTimes(NamedTuple):
    probabilities: list[float]  # Of each token, among the words alone.
    # Pairs of a token's index and an encoder's position, which both rise. The last index is EOS's.
    path: list[tuple[int, int]]

    def starts(self) -> list[int]:
        """Returns the position at which each token begins, and then that at which the last ends."""
        firsts = dict(reversed(self.path))
        return [firsts[index] for index in range(len(self.probabilities) + 1)]


def alignment_request(
    model: SpeechModel, window: Audio, task: Sequence[int], text: Sequence[int]
) -> ScoreRequest:
    """`task` is from `task_tokens`, and `text` has no timestamps."""
    special = model.special
    # The row that reads EOS counts in each position's statistics, so one more token follows it.
    target = [*task[1:], special.no_timestamps, *text, special.eos, 0]
    banned = tuple(range(special.eos, model.spec.vocabulary))
    heads = model.aligning_heads()
    return ScoreRequest(window, task[0], target, banned, attends=True, heads=heads, apart=True)


def read_alignment(
    answer: Answer, task_size: int, sound: int, filter_width: int = FILTER_WIDTH
) -> TokenTimes:
    """Aligns the text with the window's first `sound` positions."""
    assert answer.attention is not None
    weights = answer.attention[:, :, : max(sound, 1)]  # [token, head, position]
    tiny = np.finfo(np.float32).tiny
    weights = weights / np.maximum(weights.sum(axis=2, keepdims=True), tiny)
    standardised = (weights - weights.mean(axis=0)) / np.maximum(weights.std(axis=0), tiny)
    smooth = median_filter(standardised[task_size:-1], filter_width).mean(axis=1)
    probabilities = np.exp(answer.log_probabilities[task_size:-2]).tolist()
    return TokenTimes(probabilities, best_path(smooth))


def median_filter(values: Array, width: int) -> Array:
    """Along the last axis, which is mirrored at its ends. `width` is odd."""
    reach, length = width // 2, values.shape[-1]
    if length <= reach:
        return values
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], mode="reflect")
    # A bubble sort of whole arrays, up to the middle. np.median takes ten times as long.
    shifted = [padded[..., first : first + length] for first in range(width)]
    for end in range(width - 1, reach - 1, -1):
        for i in range(end):
            one, other = shifted[i], shifted[i + 1]
            shifted[i], shifted[i + 1] = np.minimum(one, other), np.maximum(one, other)
    return shifted[reach]


def best_path(gains: Array) -> list[tuple[int, int]]:
    """Dynamic time warping: the path with the largest sum, from the first corner to the last.

    It steps to the next row, the next column, or both. A row is one running maximum, since the
    gain from any column on to a later one is the difference of two cumulative sums.
    """
    rows, columns = gains.shape
    totals = np.full((rows + 1, columns + 1), -np.inf)
    totals[0, 0] = 0
    sums = np.cumsum(gains, axis=1, dtype=np.float64)
    for row in range(rows):
        entering = np.maximum(totals[row, :-1], totals[row, 1:]) + gains[row]
        totals[row + 1, 1:] = np.maximum.accumulate(entering - sums[row]) + sums[row]

    path, row, column = [], rows, columns
    while row > 0 and column > 0:
        path.append((row - 1, column - 1))
        diagonal, above = totals.item(row - 1, column - 1), totals.item(row - 1, column)
        left = totals.item(row, column - 1)
        if left >= max(diagonal, above):
            column -= 1
        elif above > diagonal:
            row -= 1
        else:
            row, column = row - 1, column - 1
    return path[::-1]
