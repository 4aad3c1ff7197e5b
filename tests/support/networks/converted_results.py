"""Compares the drop-in replacement's results with those of CTranslate2."""

import numpy as np
import pytest

# In a batch, CTranslate2's beam search gives a first token the attention of another sentence's.
ALONE = {"max_batch_size": 1}


def assert_same(found, wanted, context=None):
    assert [each.hypotheses for each in found] == [each.hypotheses for each in wanted], context
    for one, other in zip(found, wanted, strict=True):
        assert one.scores == pytest.approx(other.scores, abs=1e-4, rel=1e-5), context
        for rows, wanted_rows in zip(one.attention, other.attention, strict=True):
            np.testing.assert_allclose(rows, wanted_rows, atol=1e-4, err_msg=str(context))


def assert_same_scores(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        assert one.tokens == other.tokens
        assert one.log_probs == pytest.approx(other.log_probs, abs=1e-4)
