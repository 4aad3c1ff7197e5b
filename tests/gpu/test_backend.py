"""Whole searches on the torch back end, against the reference."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lenbeam import OptionError, SentenceError, Translator
from lenbeam.backends.requests import Bans, LengthRequest, ScoreRequest, Stopping
from lenbeam.backends.torch.batch import Batch
from lenbeam.backends.torch.devices import open_torch
from lenbeam.backends.torch.kernels import kernels_for
from lenbeam.backends.torch.scheduler import Limits, TorchBackend
from lenbeam.backends.torch.state import Shape
from lenbeam.backends.torch.static import StaticTransformer
from lenbeam.length import NoPenalty, Predicted
from lenbeam.nn.transformer import Transformer
from tests import models, toy
from tests import test_recurrent as recurrent
from tests.models import EOS, PAD, SPECS, UNKNOWN, random_sources, random_weights, request
from tests.test_engine import varied_requests
from tests.test_sampling import sampling_requests


@pytest.fixture
def default(device):
    return kernels_for(device)


def static_model(kernels, device, spec, weights, dtype=torch.float32):
    model = Transformer.load(spec, lambda name: weights[name].copy())
    return StaticTransformer(model, device, dtype, kernels.attend, kernels.conv_pool)


def open_both(kernels, device, spec, rows=12, dtype=torch.float32, weights=None):
    """The torch back end, with a small batch and several steps in a round, and the reference."""
    weights = weights or random_weights(spec.weight_shapes())
    model = static_model(kernels, device, spec, weights, dtype)
    backend = TorchBackend(model, kernels.search_step, Limits(rows, memory=1 << 30, steps=3))
    return backend, models.open_backend("reference", spec, weights)


def assert_same(backends, requests):
    models.assert_same_results(*(each.submit(requests).wait() for each in backends))


def many_requests(spec, count=20):
    return [
        request(source, n_best=2, cap=3 + index % 9, policy=Predicted(), length=1 + index % 7)
        for index, source in enumerate(random_sources(spec, range(1, count + 1)))
    ]


@pytest.mark.parametrize("name", ["t5", "conv"])
def test_a_whole_search_through_each_set_of_kernels(fused, device, name):
    spec = replace(SPECS[name], heads=2)
    policy = Predicted(3) if spec.length_head else None
    requests = [
        request(s, beam=2, n_best=2, cap=6, policy=policy) for s in random_sources(spec, [9, 3, 5])
    ]
    requests[1] = request(requests[1].source, beam=2, cap=6, policy=Predicted(), length=2)
    narrowing = request([4, 5], beam=2, n_best=2, cap=6, policy=Predicted(4), length=1)
    requests.append(replace(narrowing, stopping=Stopping(narrows=True)))
    assert_same(open_both(fused, device, spec, rows=4), requests)


def test_sampling_through_each_set_of_kernels(fused, device):
    spec = replace(SPECS["t5"], heads=2)
    assert_same(open_both(fused, device, spec, rows=1), sampling_requests(spec)[4:])


def test_a_score_and_a_recurrent_model(default, device):
    requests = [ScoreRequest([4, 5, 6], PAD, [7, 8], attends=True), *many_requests(SPECS["t5"], 5)]
    assert_same(open_both(default, device, SPECS["t5"]), requests)
    spec = recurrent.variant(11)
    reference, other = (
        models.open_backend("reference", spec, recurrent.weights_for(spec)) for _ in "ab"
    )
    assert_same([open_torch(other.model, spec, device, "float32"), reference], requests)


@pytest.mark.parametrize("name", SPECS)
def test_every_kind_of_model_and_request(default, device, name):
    spec = SPECS[name]
    long = [
        request(source, n_best=n) for source in random_sources(spec, [150, 230]) for n in (0, 1)
    ]
    backends = open_both(default, device, spec)
    if spec.positions == "shaw":  # It has no static step.
        model = Transformer.load(spec, random_weights(spec.weight_shapes()).get)
        backends = open_torch(model, spec, device, "float32"), backends[1]
    assert_same(backends, varied_requests(spec) + long + many_requests(spec))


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
    assert_same(backends, [good] * 4)


def break_when(monkeypatch, owner, method, error, when):
    real = getattr(owner, method)

    def instead(*arguments):
        if when(*arguments):
            raise error
        return real(*arguments)

    monkeypatch.setattr(owner, method, instead)


@pytest.mark.parametrize("method", ["allocate", "encode"])
def test_too_little_memory_gives_smaller_batches_and_then_an_error(
    default, device, monkeypatch, method
):
    backends, room = open_both(default, device, SPECS["t5"], rows=64), 3

    def too_many(model, first, *rest):
        return (len(rest[0]) if rest else first.slots) > room

    break_when(
        monkeypatch,
        StaticTransformer,
        method,
        torch.OutOfMemoryError("CUDA out of memory"),
        too_many,
    )
    assert_same(backends, requests := many_requests(SPECS["t5"]))
    room = 0
    with pytest.raises(SentenceError, match="not enough free memory"):
        backends[0].submit([request([5], beam=2)]).wait()
    room = 100
    assert_same(backends, requests)
    assert backends[0]._batch.shape.slots == 16


def test_lengths_alone_keep_the_batch_in_any_autograd_mode(default, device):
    backends = open_both(default, device, SPECS["additive"])
    with torch.inference_mode():
        assert_same(backends, [request([5, 6])])
    batch = backends[0]._batch
    assert_same(backends, [LengthRequest([7, 8]), request([5, 6])])
    assert backends[0]._batch is batch


def test_ctrl_c_in_one_call_loses_nothing_of_another(default, device, monkeypatch):
    backend, reference = open_both(default, device, SPECS["t5"])
    requests, rounds = many_requests(SPECS["t5"], 6), iter(range(1000))
    break_when(monkeypatch, Batch, "collect", KeyboardInterrupt, lambda batch: next(rounds) == 1)
    other, stopped = backend.submit(requests), backend.submit(requests)
    with pytest.raises(KeyboardInterrupt):
        stopped.wait()
    stopped.cancel()
    models.assert_same_results(other.wait(), reference.submit(requests).wait())


def test_a_models_error_goes_to_the_call_that_caused_it(default, device, monkeypatch):
    backend, reference = open_both(default, device, SPECS["t5"])
    good, bad = many_requests(SPECS["t5"], 6), request([9] * 7)

    def has_bad(batch, *_):
        return any(each is bad for each in batch.requests.values())

    break_when(monkeypatch, Batch, "_start", ZeroDivisionError, has_bad)
    first, failing, last = map(backend.submit, (good, [bad], good))
    for job in first, last:
        models.assert_same_results(job.wait(), reference.submit(good).wait())
    with pytest.raises(ZeroDivisionError):
        failing.wait()


def test_edits_need_no_banned_token(default, device):
    spec = SPECS["ssru"]
    asked = [replace(each, bans=Bans()) for each in sampling_requests(spec)[4:]]
    asked.append(replace(request([5, 6, 7]), bans=Bans((), 2)))
    assert_same(open_both(default, device, spec), asked)


def test_many_threads_share_one_batch(default, device):
    backend, reference = open_both(default, device, SPECS["t5"])
    requests = many_requests(SPECS["t5"])
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda each: backend.submit([each]).wait()[0], requests)
    models.assert_same_results(found, reference.submit(requests).wait())


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        def described(value):
            return (value.shape, value.stride()) if torch.is_tensor(value) else value

        self.calls.append((operator, torch.utils._pytree.tree_map(described, (args, kwargs))))
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["t5", "conv", "ssru"])
def test_a_step_is_fit_for_a_cuda_graph(default, name, monkeypatch):
    """Around its kernels, it makes the same calls each time, and none of them needs a value."""
    spec, meta = SPECS[name], torch.device("meta")
    hollow = default._replace(attend=lambda queries, *rest: torch.empty_like(queries))
    model = static_model(hollow, meta, spec, random_weights(spec.weight_shapes()))
    # The meta device, whose tensors have no values, has no autocast.
    monkeypatch.setattr("lenbeam.backends.torch.static.autocast", lambda *arguments: nullcontext())
    batch = Batch(model, lambda *arguments: None, Shape(4, 3, 16, 20, (PAD,)))
    with Recorder() as first:
        batch._step(2)
    with Recorder() as second:
        batch._step(2)
    assert len(first.calls) > 50
    assert first.calls == second.calls


def test_a_trained_model_through_the_front_door(trained, device):
    folder, (sources, targets) = trained("cross-concat", "conv"), toy.pairs(200, seed=2)
    wanted = Translator(folder, backend="reference").translate(sources)
    place = {"device": str(device), "backend": "torch"}
    exact = Translator(folder, precision="float32", **place)
    assert [t.text for t in exact.translate(sources)] == [t.text for t in wanted]
    assert exact.predict_length(sources) == [t.predicted_length for t in wanted]
    for precision in (None, "bfloat16", "float16"):
        found = Translator(folder, precision=precision, **place).translate(sources)
        assert sum(t.text == target for t, target in zip(found, targets, strict=True)) >= 180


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
        ("second GPU", "there is no device cuda:1"),
    ],
)
def test_what_is_missing_is_named(trained, monkeypatch, missing, message):
    folder = trained("cross-concat", "conv")
    monkeypatch.setattr("lenbeam.checks.find_spec", lambda name: None if name == missing else True)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: missing != "build")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: missing != "GPU")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(OptionError, match=message):
        Translator(folder, device="cuda:1")
