"""The drop-in replacements' rules on the native engine, against the reference."""

import random
from dataclasses import replace

import pytest

from lenbeam._native import Stop
from lenbeam.backends.requests import Prefix, Stopping
from lenbeam.length import Norm, Predicted
from tests import models
from tests.models import SPECS, open_backend


def random_request(chance, spec, common):
    beam = chance.choice([1, 2, 5])
    stop = chance.choice(list(Stop))

    def some(**choices):
        return {name: value for name, value in choices.items() if chance.random() < 0.5}

    bans = some(
        no_repeat_ngram=chance.randint(1, 3),
        sequences=tuple(tuple(chance.choices(common, k=2)) for _ in range(9)),
        repetition_penalty=chance.choice([0.5, 2.0]),
        sees_start=False,
        on_logits=True,
        renormalize=True,
    )
    stopping, prefix = some(forced_eos=True), some(scored=True)
    if stop is not Stop.own:
        stopping |= some(finishers=chance.randint(1, 7), bound_scale=0.1)
        prefix |= some(demotes_eos=True)
    else:
        stopping |= some(narrows=True)
    policy = chance.choice([Norm(), Predicted(4), Predicted(9)])
    source = chance.choices(range(spec.vocabulary), k=5)
    request = models.request(
        source, beam=beam, policy=policy, length=2, min_length=chance.randint(1, 4)
    )
    forced = tuple(chance.choices(common, k=chance.randint(0, 2)))
    return replace(
        request,
        n_best=stopping.get("finishers", beam),
        prefix=Prefix(forced, **prefix),
        bans=request.bans._replace(**bans),
        stopping=Stopping(stop, **stopping),
    )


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
