"""The policy `prior`, and its counts."""

import numpy as np
import pytest

from lenbeam import OptionError, Translator
from lenbeam.length import Prior
from lenbeam.length.counts import LengthCounts
from lenbeam.models.loading import load_checkpoint


def test_counts_rule_where_there_are_many_and_the_ratio_elsewhere():
    sizes, lengths = np.array([(10, 12)] * 600 + [(10, 20)] * 300 + [(5, 7)] * 100).T
    counts = LengthCounts.of(sizes, lengths)
    seen, unseen = (np.exp(counts.log_probabilities(size, 200)) for size in (10, 40))
    assert seen[[11, 19]] == pytest.approx([2 / 3, 1 / 3], abs=0.01)
    assert [seen.sum(), unseen.sum()] == pytest.approx([1, 1], abs=1e-3)
    assert 48 < unseen.argmax() < 60
    assert np.isfinite(counts.log_probabilities(1, 4096)).all()


def test_training_stores_counts_that_the_policy_adds(trained):
    folder = trained("cross-concat")
    counts, translator = load_checkpoint(folder).counts, Translator(folder)
    assert sum(count for *_, count in counts.cells) == 600
    plain, found = (translator.translate(["ka pe"], length=each)[0] for each in ("none", Prior(2)))
    assert found.text == plain.text
    assert found.score - plain.score == pytest.approx(
        2 * counts.log_probabilities(3, 9)[4], abs=1e-5
    )


def test_with_no_counts_it_says_how_to_get_them(tiny_t5):
    with pytest.raises(OptionError, match="fit-length"):
        Translator(tiny_t5, target="de").translate(["a"], length="prior")
