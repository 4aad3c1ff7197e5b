"""The look-alikes' rules on the native engine, against the reference."""

import random
from dataclasses import replace

import pytest

from lenbeam._native import Stop
from lenbeam.backends.rules import Rules
from lenbeam.length import Norm, Predicted
from tests import models
from tests.models import SPECS, open_backend


def random_request(chance, spec, common):
    beam = chance.choice([1, 2, 5])
    choices = {
        "no_repeat_ngram": chance.randint(1, 3),
        "banned_sequences": tuple(tuple(chance.choices(common, k=2)) for _ in range(9)),
        "repetition_penalty": chance.choice([0.5, 2.0]),
        "sees_start": False,
        "on_logits": True,
        "renormalize": True,
        "forced_eos": True,
        "scores_forced": True,
    }
    if (stop := chance.choice(list(Stop))) is not Stop.own:
        choices |= {
            "finishers": chance.randint(1, 7),
            "bound_scale": 0.1,
            "wary_after_forced": True,
        }
    rules = Rules(stop=stop, **{k: v for k, v in choices.items() if chance.random() < 0.5})
    policy = chance.choice([Norm(), Predicted(4), Predicted(9)])
    source = chance.choices(range(spec.vocabulary), k=5)
    request = models.request(
        source, beam=beam, policy=policy, length=2, min_length=chance.randint(1, 4)
    )
    forced = tuple(chance.choices(common, k=chance.randint(0, 2)))
    return replace(request, n_best=rules.finishers or beam, forced=forced, rules=rules)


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
