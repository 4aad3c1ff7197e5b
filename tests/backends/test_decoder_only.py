"""Models with no encoder, on each back end, against the reference."""

import functools
import random
from dataclasses import replace

import numpy as np
import pytest

from lenbeam import SentenceError, _native
from lenbeam.backends.native.rewriting import hadamard
from lenbeam.backends.requests import LengthRequest, ScoreRequest
from lenbeam.backends.sources import Prompt
from tests.support.networks import decoders, models
from tests.support.networks.decoders import LLAMA_LIKE, SPECS
from tests.support.requests import (
    budget_requests,
    fast_requests,
    random_request,
    sampling_requests,
    varied_requests,
)


def open_backend(name, spec, weights=None, threads=2):
    weights = weights or models.random_weights(spec.weight_shapes())
    return models.open_backend(name, spec, weights, models.with_sketch(spec), threads)


def answers(backend, requests):
    return backend.submit(requests).wait()


@functools.cache
def problems(name):
    spec, chance = SPECS[name], random.Random(0)
    searches = varied_requests(spec) + budget_requests(spec) + sampling_requests(spec)[2:]
    searches += [each for each in fast_requests(spec)[::3] if not each.pruning.listed]
    searches += [random_request(chance, spec, range(3, 30)) for _ in range(8)]
    requests = decoders.some_requests(spec) + decoders.prompted(spec, searches)
    heads = 0, spec.heads - 1, spec.heads, 2 * spec.heads - 1
    requests[1:8] = [replace(each, heads=heads) for each in requests[1:8]]
    requests += [
        replace(requests[0], attends=True),
        replace(requests[0], attends=True, heads=heads, apart=True),
    ]
    requests += map(LengthRequest, decoders.prompts(spec, [1, 30]))
    return requests, answers(open_backend("reference", spec), requests)


@pytest.mark.parametrize("name", SPECS)
def test_float32_equals_the_reference(isa, name):
    requests, wanted = problems(name)
    models.assert_same_results(answers(open_backend("float32", SPECS[name]), requests), wanted)


def test_the_torch_back_end_equals_the_reference():
    requests, wanted = problems("gemma")
    models.assert_same_results(answers(open_backend("torch", SPECS["gemma"]), requests), wanted)


@pytest.mark.parametrize("name", SPECS)
def test_int8_stays_near_the_reference(isa, name):
    (score, *_), (wanted, *_) = problems(name)
    (found,) = answers(open_backend("int8", SPECS[name]), [score])
    decoders.assert_int8_scores_are_near(found, wanted)


def test_without_vnni_int8_has_the_finer_weights(monkeypatch):
    if not _native.instruction_sets().get("avx2"):
        pytest.skip("this CPU lacks avx2")
    name = next(iter(SPECS))
    (score, *_), _ = problems(name)

    def scores(isa):
        monkeypatch.setenv("LENBEAM_ISA", isa)
        (found,) = answers(open_backend("int8", SPECS[name]), [score])
        return list(found.log_probabilities)

    by_default = scores("avx2")
    assert by_default == scores("avx2-fine")
    monkeypatch.setattr("lenbeam.backends.native.backend.FINER_SETS", {})
    assert by_default != scores("avx2")


def test_int8_sketches_nearly_as_float32_does():
    (prompt,) = decoders.prompts(LLAMA_LIKE, [9])
    request = replace(models.request([], cap=1, n_best=4), source=prompt)
    request.pruning = request.pruning._replace(rescored=8)
    rough, exact = (
        answers(open_backend(each, LLAMA_LIKE), [request]) for each in ("int8", "float32")
    )
    assert rough[0].hypotheses[0].tokens == exact[0].hypotheses[0].tokens
    assert rough[0].hypotheses[0].score == pytest.approx(exact[0].hypotheses[0].score, abs=0.1)


@pytest.mark.parametrize("name", ["llama", "gemma"])
def test_int8_bears_keys_with_outliers(name):
    """Qwen has such keys, from a bias or from a norm's gain, and small queries to meet them."""
    spec, (score, *_) = SPECS[name], problems(name)[0]
    weights = models.random_weights(spec.weight_shapes())
    pair = [1, 1 + spec.head_width // 2]
    parts = ["_norm.weight"] if spec.head_norm else [".weight", ".bias"]
    for part in parts:
        for side, factor in ("key", 300), ("query", 1 / 300):
            array = weights[f"decoder.layers.1.self_attention.{side}{part}"]
            array.reshape(-1, spec.head_width, array[0].size)[:, pair] *= factor
    found, wanted = (
        answers(open_backend(each, spec, weights), [score]) for each in ("int8", "reference")
    )
    decoders.assert_int8_scores_are_near(found[0], wanted[0])


def test_the_hadamard_transform_spreads_an_outlier_and_keeps_products():
    rows = np.random.default_rng(0).standard_normal((3, 100), np.float32)
    assert hadamard(rows) @ hadamard(rows).T == pytest.approx(rows @ rows.T, abs=1e-4)
    assert (abs(hadamard(np.eye(64, dtype=np.float32))) == 1 / 8).all()


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_no_bit_depends_on_the_batch_the_threads_or_a_shared_start(precision):
    spec = SPECS["gemma"]
    requests, _ = problems("gemma")
    together = answers(open_backend(precision, spec, threads=1), requests)
    engine = open_backend(precision, spec, threads=3)
    alone = [answers(engine, [replace(each, source=list(each.source))])[0] for each in requests]
    np.testing.assert_equal(alone, together)


def test_a_shared_start_is_read_once_until_others_push_it_out():
    weights = models.random_weights(LLAMA_LIKE.weight_shapes())
    engine = models.open_backend("float32", LLAMA_LIKE, weights, threads=1)

    def work_for(seed):
        _, before = _native.stages()["encoder matrices"]
        (prompt,) = decoders.prompts(LLAMA_LIKE, [3], shared=200, seed=seed)
        (answer,) = answers(engine, [ScoreRequest(prompt, 0, [5, 6])])
        return _native.stages()["encoder matrices"][1] - before, answer

    first, answer = work_for(0)
    work_for(2)
    second, same = work_for(0)
    assert 50 * second < first
    assert same == answer
    work_for(4), work_for(6)
    assert work_for(0) == (first, answer)


def test_the_likeliest_end_stands_for_eos():
    spec = SPECS["gemma"]
    ends = [spec.eos, *spec.other_ends]
    sources = decoders.prompts(spec, range(1, 9))
    plain = open_backend("reference", replace(spec, other_ends=()))
    engine, seen = open_backend("float32", spec), set()
    for source in sources:
        own = answers(plain, [ScoreRequest(source, 0, [end]) for end in ends])
        best, end = max(
            (each.log_probabilities[0], end) for each, end in zip(own, ends, strict=True)
        )
        others = tuple(set(range(spec.vocabulary)) - {spec.eos})
        request = replace(models.request(source, beam=1), bans=models.Bans(others))
        ((found,),) = (each.hypotheses for each in answers(engine, [request]))
        assert (found.tokens, found.end) == ([], end)
        assert found.log_probability == pytest.approx(best, abs=1e-4)
        seen.add(end)
    assert len(seen) > 1


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_broken_weight_fails_the_request(precision):
    weights = models.random_weights(LLAMA_LIKE.weight_shapes())
    weights["decoder.layers.0.self_attention.key.weight"][3, 4] = np.nan
    with pytest.raises(SentenceError, match="NaN"):
        answers(open_backend(precision, LLAMA_LIKE, weights), problems("llama")[0][:3])


def test_the_engine_refuses_a_start_that_leaves_no_token():
    engine, plain = open_backend("float32", LLAMA_LIKE), models.request([5, 6])
    with pytest.raises(ValueError, match="shared start"):
        engine.submit([replace(plain, source=Prompt([5, 6], 1, shared=2))])
