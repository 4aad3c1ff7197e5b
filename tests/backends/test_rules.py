"""The drop-in replacements' rules on the native engine, against the reference."""

import random

import pytest

from tests.support.networks import models
from tests.support.networks.models import SPECS, open_backend
from tests.support.requests import random_request


@pytest.mark.parametrize("name", ["t5", "post-norm"])
def test_random_rules_equal_the_reference(name):
    spec, chance = SPECS[name], random.Random(name)
    weights = models.random_weights(spec.weight_shapes())
    engine, reference = (open_backend(each, spec, weights) for each in ("float32", "reference"))
    (plain,) = engine.submit([models.request([5, 6], n_best=4)]).wait()
    common = sorted({token for found in plain.hypotheses for token in found.tokens})
    requests = [random_request(chance, spec, common) for _ in range(80)]
    wanted = reference.submit(requests).wait()
    models.assert_same_results(engine.submit(requests).wait(), wanted)
    assert len({len(found.tokens) for result in wanted for found in result.hypotheses}) > 6
