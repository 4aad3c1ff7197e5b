"""The engine's arithmetic of coverage, against the same in NumPy."""

import numpy as np
import pytest

from lenbeam.text.alignment import best_run
from lenbeam.tokenizers.letters import TokenLetters
from lenbeam.translate.quality import coverage
from lenbeam.translate.quality.coverage import ALIGNED, FEWEST_LETTERS, UNALIGNED

STRENGTH = 0.7


def unaligned_run(shares, letters):
    gains = letters * (1 - np.minimum(shares, ALIGNED) / UNALIGNED)
    total, first, end = best_run(gains.tolist())
    large_part = max(coverage.LARGE_PART * letters.sum(), FEWEST_LETTERS)
    matters = total > coverage.LONGEST_RUN or letters[first:end].sum() >= large_part
    return (first, end) if matters else (0, 0)


def reference(weights, *letters):
    shares = [(weights.max(axis, initial=0) / STRENGTH).astype(float) for axis in (0, 1)]
    sides = list(zip(shares, letters, strict=True))
    means = [each @ counts / max(counts.sum(), 1) for each, counts in sides]
    if max(means) < UNALIGNED and letters[0].sum() >= FEWEST_LETTERS:
        runs = [(0, len(each)) for each in shares]
    else:
        runs = [unaligned_run(*side) for side in sides]
    return shares[0].tolist(), shares[1].tolist(), *runs


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_meter_gives_the_references_shares_and_runs(order):
    chance = np.random.default_rng(0)
    kinds = set()
    for _ in range(300):
        rows, columns = chance.integers(0, 14, 2)
        whole = chance.random((rows + 2, columns + 3), np.float32) ** int(chance.integers(4, 60))
        weights = np.array(whole, order=order)[1:-1, 2:-1]
        letters = [chance.integers(0, 9, size) for size in (columns, rows)]
        found = coverage._METER.measure(weights, STRENGTH, *(bytes(list(each)) for each in letters))
        assert found == reference(weights, *letters)
        kinds.add((found[2] != (0, 0), found[3] != (0, 0)))
    assert len(kinds) == 4


def test_a_token_that_the_tokenizer_lacks_has_no_letters():
    letters = TokenLetters({0: "▁ab.", 1: "<0x41>", 3: "中", 4: "a" * 300})
    for _ in range(2):
        assert list(letters.of([0, 1, 2, 3, 4])) == [2, 1, 0, 3, 254]
        assert list(letters.of([9, 0])) == [0, 2]
