"""Whole searches on the torch back end, against the reference."""

import os
import random
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch

from lenbeam import OptionError, SentenceError, Translator
from lenbeam.backends.requests import FAST, Bans, LengthRequest, Pruning, ScoreRequest, Stopping
from lenbeam.backends.torch.devices import open_torch
from lenbeam.backends.torch.precision import without_cudnn
from lenbeam.length import NoPenalty, Predicted
from lenbeam.nn.transformer import Transformer
from lenbeam.opening.single import OpenModel
from lenbeam.translator import plan_for
from tests.support.mock_catalogue import STUDENT
from tests.support.networks import models, recurrent, toy
from tests.support.networks.models import (
    EOS,
    PAD,
    SPECS,
    UNKNOWN,
    random_sources,
    random_weights,
    request,
)
from tests.support.requests import (
    budget_requests,
    random_request,
    sampling_requests,
    varied_requests,
)
from tests.support.torch_backends import assert_same, many_requests, open_both


def test_a_whole_search_through_each_set_of_kernels(fused, device):
    spec = replace(SPECS["conv"], heads=1, decoder_layers=1, positions="relative")
    first, second, third = random_sources(spec, [9, 3, 5])
    requests = [
        replace(request(first, beam=2, n_best=2, cap=3, policy=Predicted(3)), heads=(0,)),
        request(second, beam=2, cap=6, policy=Predicted(9), length=1),
        replace(request(third, beam=2, n_best=2, cap=2), stopping=Stopping(narrows=True)),
    ]
    assert_same(open_both(fused, device, spec, rows=4), requests)


def random_rules(spec, reference, count, seed):
    """Of the drop-in replacements, and then a budget, pruning or sampling with some."""
    chance, budgets = random.Random(seed), [each.budget for each in budget_requests(spec)]
    (plain,) = reference.submit([request([5, 6], n_best=4)]).wait()
    common = sorted({token for found in plain.hypotheses for token in found.tokens})
    for _ in range(count):
        asked = random_request(chance, spec, common)
        changes = {"heads": chance.choice([(), (1,), (4, 0, 2)]), "pruning": Pruning()}
        if asked.beam == 1 and chance.random() < 0.6:
            draws = chance.choice(sampling_requests(spec)).draws
            changes["draws"] = draws._replace(uniforms=draws.uniforms.repeat(2)[: asked.cap])
        elif chance.random() < 0.3:
            changes["budget"] = chance.choice(budgets)
        elif asked.stopping.rule.name == "own":
            changes["pruning"] = Pruning(chance.choice([0.7, 3]), chance.randint(0, 3))
        # A sketch may leave a forced token no probability, so it never goes with scoring those.
        rescored = 0 if asked.prefix.scored else 20
        tokens = chance.choice([{}, {}, {}, {"listed": True}, {"rescored": rescored}])
        changes["pruning"] = changes["pruning"]._replace(**tokens)
        yield replace(asked, **changes)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "post-norm"])
def test_random_rules_share_a_batch_and_equal_the_reference(default, device, name):
    backend, reference = open_both(default, device, SPECS[name], rows=40, sketched=True)
    requests = list(random_rules(SPECS[name], reference, 60, name))
    found = backend.submit(requests).wait()
    models.assert_same_results(found, reference.submit(requests).wait())
    assert sorted(batch.shape.beam for batch in backend.batches) == [1, 2, 5]
    for asked, result in zip(requests, found, strict=True):
        assert all((each.aligned is None) == (not asked.heads) for each in result.hypotheses)


@pytest.mark.kernels("triton", "cuda")
def test_random_rules_through_each_search_kernel(fused, default, device):
    kernels = default._replace(search_step=fused.search_step)
    backends = open_both(kernels, device, SPECS["t5"], steps=1, sketched=True)
    count = int(os.environ.get("LENBEAM_TEST_SEARCHES", 200 if device.type == "cuda" else 2))
    assert_same(backends, list(random_rules(SPECS["t5"], backends[1], count, 1)))


def test_a_score_and_a_recurrent_model(default, device):
    requests = [ScoreRequest([4, 5, 6], PAD, [7, 8], attends=True), *many_requests(SPECS["t5"], 5)]
    requests += [ScoreRequest([4], PAD, [9, 8, 7], attends=True), LengthRequest([4, 5])]
    requests.append(replace(requests[2], heads=(1,)))
    assert_same(open_both(default, device, SPECS["t5"]), requests)
    spec = recurrent.variant(11)
    reference, other = (
        models.open_backend("reference", spec, recurrent.weights_for(spec)) for _ in "ab"
    )
    assert_same([open_torch(other.model, spec, device, "float32"), reference], requests)


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECS)
def test_every_kind_of_model_and_request(default, device, name):
    spec = SPECS[name]
    long = [
        request(source, n_best=n) for source in random_sources(spec, [150, 230]) for n in (0, 1)
    ]
    backends = open_both(default, device, spec, sketched=not spec.length_head)
    if not spec.length_head:
        long.append(replace(request([5, 6, 7], n_best=4), pruning=FAST._replace(rescored=8)))
    if spec.positions == "shaw":  # It has no static step.
        weights = random_weights(spec.weight_shapes())
        model = Transformer.load(spec, weights.get, models.with_sketch(spec))
        backends = open_torch(model, spec, device, "float32"), backends[1]
    assert_same(backends, varied_requests(spec) + long + many_requests(spec, 8))


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["t5", "conv"])
def test_half_precision_scores_are_near_those_of_the_reference(default, device, name, half):
    spec = SPECS[name]
    backend, reference = open_both(default, device, spec, dtype=half)
    (source,) = random_sources(spec, [20])
    (result,) = backend.submit([request(source, n_best=4, policy=NoPenalty())]).wait()
    for found in result.hypotheses:
        target = found.tokens if found.capped else [*found.tokens, EOS]
        exact = models.log_probabilities(reference.model, source, target).sum().item()
        # A logit is up to 8 and is rounded once, and the products before it add as much again.
        assert found.score == pytest.approx(exact, abs=8 * torch.finfo(half).eps * len(target))


def test_an_overflow_names_the_precision_to_use(default, device):
    spec, requests = SPECS["t5"], [request([5, 6, EOS])]
    weights = random_weights(spec.weight_shapes())
    weights["decoder.layers.0.feed_forward.hidden.weight"] *= 1e3
    weights["decoder.layers.0.feed_forward.out.weight"] *= 1e3

    def search(dtype):
        return open_both(default, device, spec, 4, dtype, weights)[0].submit(requests).wait()

    with pytest.raises(SentenceError, match="overflowed float16: use the precision bfloat16"):
        search(torch.float16)
    assert search(torch.bfloat16)[0].hypotheses


def test_nan_fails_its_own_sentence_and_leaves_its_slot_usable(default, device):
    spec = replace(SPECS["conv"], tied_output=False)
    weights = random_weights(spec.weight_shapes())
    weights["embedding.weight"][[100, PAD]] = torch.nan  # Not even padding may reach a sentence.
    backends = open_both(default, device, spec, weights=weights)
    good, bad = (
        replace(request(s), start=UNKNOWN, bans=Bans((PAD, 100)))
        for s in ([5, EOS], [5, 6, 7, 100, EOS])
    )
    with pytest.raises(SentenceError, match="NaN") as caught:
        backends[0].submit([good, bad, good]).wait()
    assert caught.value.index == 1
    scores = [ScoreRequest(each.source, UNKNOWN, each.source[:-1]) for each in (good, bad)]
    for asked in (good, bad), scores:
        first, second = (backends[0].submit([each]) for each in asked)
        models.assert_same_results(first.wait(), backends[1].submit(asked[:1]).wait())
        with pytest.raises(SentenceError, match="NaN"):
            second.wait()
    assert_same(backends, [good] * 4)


@pytest.mark.parametrize("name", ["conv", "ssru"])
def test_the_users_default_device_and_type_change_nothing(device, name):
    spec = SPECS[name]
    weights = random_weights(spec.weight_shapes())
    reference, other = (
        models.open_backend("reference", spec, weights, models.with_sketch(spec)) for _ in "ab"
    )
    requests = [replace(request([5, 6], cap=4), heads=(1,)), LengthRequest([4, 5])]
    for pruning in FAST, Pruning(listed=True):
        requests.append(replace(requests[0], pruning=pruning))
    torch.set_default_dtype(torch.float16)
    try:
        with torch.device("meta"):
            found = open_torch(other.model, spec, device, "float32").submit(requests).wait()
    finally:
        torch.set_default_dtype(torch.float32)
    models.assert_same_results(found, reference.submit(requests).wait())


def test_cudnn_is_off_until_the_last_model_has_done():
    first, second = (without_cudnn(torch.device("cuda")) for _ in range(2))
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not torch.backends.cudnn.enabled
    assert torch.backends.cudnn.enabled


def test_a_trained_model_through_the_front_door(trained, device):
    folder, (sources, targets) = trained("cross-concat", "conv"), toy.pairs(100, seed=2)
    wanted = Translator(folder, backend="reference").translate(sources)
    place = {"device": str(device), "backend": "torch"}
    exact = Translator(folder, precision="float32", **place)
    assert [t.text for t in exact.translate(sources)] == [t.text for t in wanted]
    assert exact.predict_length(sources) == [t.predicted_length for t in wanted]
    for precision in (None, "bfloat16", "float16"):
        found = Translator(folder, precision=precision, **place).translate(sources)
        assert sum(t.text == target for t, target in zip(found, targets, strict=True)) >= 90


@pytest.mark.parametrize(("model", "target"), [(STUDENT, None), ("google-t5/t5-small", "de")])
def test_on_a_gpu_fast_has_no_shortlist_and_no_sketch(model, target, monkeypatch):
    monkeypatch.setattr("lenbeam._util.checks.find_spec", lambda name: True)
    monkeypatch.setattr(OpenModel, "_backend", Mock())

    def pruning(device):
        translator = Translator(model, target=target, device=device, backend="torch")
        return plan_for(translator, preset="fast").route().last.pruning

    on_cpu = pruning("cpu")
    assert on_cpu.listed or on_cpu.rescored
    assert pruning("cuda") == on_cpu._replace(listed=False, rescored=0)


def test_the_command_streams_through_it(lenbeam, trained, device):
    sources = toy.pairs(300, seed=3)[0]
    model, text = trained("cross-concat", "conv"), "\n".join(["", *sources]).encode()
    command = ["translate", "--model", model, "--precision", "float32"]
    found = lenbeam(*command, "--device", device, "--backend", "torch", stdin=text)
    assert found.stdout.count(b"\n") == 301
    assert found.stdout == lenbeam(*command, stdin=text).stdout


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("torch", r"needs torch: install lenbeam with its \[gpu\] extra"),
        ("triton", r"needs triton: install lenbeam with its \[gpu\] extra"),
        ("build", "install a CUDA build of PyTorch"),
        ("GPU", "needs an NVIDIA GPU"),
        ("driver", "driver is too old"),
        ("second GPU", "there is no device cuda:1"),
    ],
)
def test_what_is_missing_is_named(trained, monkeypatch, missing, message):
    folder = trained("cross-concat", "conv")
    monkeypatch.setattr(
        "lenbeam._util.checks.find_spec", lambda name: None if name == missing else True
    )
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: missing != "build")
    causes = {
        "GPU": RuntimeError("No CUDA GPUs are available"),
        "driver": RuntimeError("The NVIDIA driver on your system is too old (found version 12040)"),
    }
    monkeypatch.setattr(torch.cuda, "init", Mock(side_effect=causes.get(missing)))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(OptionError, match=message):
        Translator(folder, device="cuda:1")
