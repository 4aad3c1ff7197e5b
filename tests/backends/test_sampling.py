"""Sampling, on every back end and through the front door."""

from collections import Counter

import numpy as np
import pytest
import torch

from lenbeam import OptionError, Sampling, Translator
from lenbeam.length import NoPenalty
from tests.support.networks import models
from tests.support.networks.models import PAD, SENTENCES, SPECS, UNKNOWN, open_backend
from tests.support.requests import SETTINGS, assert_frequencies, sample, sampling_requests


@pytest.mark.parametrize("backend", ["float32", "torch"])
@pytest.mark.parametrize("name", ["t5", "post-norm"])
def test_samples_equal_the_reference(backend, name):
    spec = SPECS[name]
    weights, requests = models.random_weights(spec.weight_shapes()), sampling_requests(spec)
    found, wanted = (
        open_backend(b, spec, weights).submit(requests).wait() for b in (backend, "reference")
    )
    models.assert_same_results(found, wanted)
    assert {each.hypotheses[0].capped for each in wanted} == {False, True}


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["float32", "torch"])
@pytest.mark.parametrize("sampling", SETTINGS, ids=lambda each: str(each.seed))
def test_frequencies_are_the_models_own(backend, sampling):
    spec, source = SPECS["t5"], [5, 6, 1]
    weights = models.random_weights(spec.weight_shapes())
    model = open_backend("reference", spec, weights).model
    with torch.no_grad():
        logits = model.step(model.encode(torch.tensor([source])), torch.tensor([PAD]))[0][0]
    shares = np.exp(logits.double().numpy() / sampling.temperature)
    shares[[PAD, UNKNOWN]] = 0
    ranked = np.argsort(-shares)
    shares[ranked[sampling.top_k or len(ranked) :]] = 0
    shares[
        ranked[1 + np.searchsorted(shares[ranked].cumsum(), sampling.top_p * shares.sum()) :]
    ] = 0

    requests = [sample(source, sampling, n, cap=1, policy=NoPenalty()) for n in range(3000)]
    found = [r.hypotheses[0] for r in open_backend(backend, spec, weights).submit(requests).wait()]
    tokens = [each.whole(spec.eos)[0] for each in found]
    assert_frequencies(tokens, shares / shares.sum())
    assert [h.score for h in found] == pytest.approx(
        logits.log_softmax(0)[tokens].tolist(), abs=1e-4
    )


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_a_seed_gives_the_same_samples_whatever_the_batch(tiny_t5, backend):
    translator = Translator(tiny_t5, target="de", backend=backend)

    def texts(lines, seed):
        found = translator.translate(lines, sampling=Sampling(seed=seed), n_best=5, max_length=6)
        return [[each.text for each in (t, *t.alternatives)] for t in found]

    together = texts(SENTENCES, 7)
    assert (
        together == [texts([line], 7)[0] for line in SENTENCES] == texts(SENTENCES[::-1], 7)[::-1]
    )
    assert len(Counter(together[0])) == 5
    assert texts(SENTENCES, 8) != together
    assert texts(SENTENCES, None) != texts(SENTENCES, None)


def test_the_command(lenbeam, tiny_t5):
    arguments = "translate", "--model", tiny_t5, "--to", "de", "--max-length", 9
    done = lenbeam(*arguments, "--seed", 3, "--top-p", 0.9, stdin=SENTENCES[0].encode())
    (wanted,) = Translator(tiny_t5, target="de").translate(
        SENTENCES[:1], sampling=Sampling(seed=3, top_p=0.9), max_length=9
    )
    assert done.stdout.decode() == f"{wanted.text}\n"
    done = lenbeam(*arguments, "--temperature", 0)
    assert (done.returncode, done.stderr) == (
        2,
        "lenbeam: temperature must be a number above 0, not 0.0\n",
    )


@pytest.mark.parametrize(
    "options",
    [{"temperature": -1}, {"temperature": float("nan")}, {"top_k": 0}, {"top_p": 0}, {"seed": -1}],
)
def test_bad_settings_are_named(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        Sampling(**options)
