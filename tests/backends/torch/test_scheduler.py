"""How the torch back end batches, captures, waits, and recovers."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lenbeam import SentenceError, Translator
from lenbeam.backends.requests import FAST, LengthRequest, ScoreRequest
from lenbeam.backends.torch import sharing
from lenbeam.backends.torch.batch import Batch, slot_bytes
from lenbeam.backends.torch.scheduler import TorchBackend
from lenbeam.backends.torch.sharing import Limits, SharedDevice
from lenbeam.backends.torch.static import StaticTransformer
from lenbeam.length import heads
from lenbeam.translator import plan_for
from tests.support.networks import models, toy
from tests.support.networks.models import PAD, SPECS, request
from tests.support.requests import budget_requests, sampling_requests, varied_requests
from tests.support.serving import save_students
from tests.support.torch_backends import assert_same, many_requests, open_both, watch_as_on_a_gpu

NO_MEMORY = torch.OutOfMemoryError("CUDA out of memory")


def slots_of(backend):
    return [batch.shape.slots for batch in backend.batches]


def break_when(monkeypatch, owner, method, error, when):
    real = getattr(owner, method)

    def instead(*arguments):
        if when(*arguments):
            raise error
        return real(*arguments)

    monkeypatch.setattr(owner, method, instead)


@pytest.mark.parametrize("method", ["allocate", "encode", "capture"])
def test_too_little_memory_gives_smaller_batches_and_then_an_error(
    default, device, monkeypatch, method
):
    owner, room = SimpleNamespace(capture=lambda step: None), 3
    kernels = default._replace(capture=lambda step: owner.capture(step))
    backends = open_both(kernels, device, SPECS["t5"], rows=64)
    where = owner if method == "capture" else StaticTransformer
    break_when(monkeypatch, where, method, NO_MEMORY, lambda *_: sum(slots_of(backends[0])) > room)
    assert_same(backends, requests := many_requests(SPECS["t5"], 9))
    room = 0
    with pytest.raises(SentenceError, match="not enough free memory"):
        backends[0].submit([request([5], beam=2)]).wait()
    room = 100
    assert_same(backends, requests)
    assert slots_of(backends[0]) == [16]


def test_too_little_memory_gives_smaller_passes(default, device, monkeypatch):
    backends = open_both(default, device, SPECS["additive"])
    model = backends[0]._model.plain
    break_when(monkeypatch, model, "encode", NO_MEMORY, lambda source, sizes: len(source) > 2)
    assert_same(backends, [ScoreRequest([4, 5 + n], PAD, [7, 8]) for n in range(7)])
    assert_same(backends, [LengthRequest([4, 5 + n]) for n in range(7)])


def test_a_batch_grows_with_the_load_and_goes_when_it_is_idle(default, device, monkeypatch):
    backends, requests = (
        open_both(default, device, SPECS["t5"], rows=64),
        many_requests(SPECS["t5"]),
    )
    with torch.inference_mode():
        assert_same(backends, requests[:1])
    assert slots_of(backends[0]) == [1]
    early = backends[0].submit(requests[8:9])
    early.work()
    assert_same(backends, requests[:3])
    models.assert_same_results(early.wait(), backends[1].submit(requests[8:9]).wait())
    assert slots_of(backends[0]) == [4]
    assert_same(backends, [LengthRequest([7, 8]), requests[0]])
    assert slots_of(backends[0]) == [4]
    later = sharing.time.monotonic() + sharing.IDLE_SECONDS
    monkeypatch.setattr(sharing, "time", SimpleNamespace(monotonic=lambda: later))
    assert_same(backends, [LengthRequest([7, 8])])
    assert slots_of(backends[0]) == []


def test_models_on_a_device_share_one_budget(default, device):
    spec, requests = SPECS["t5"], many_requests(SPECS["t5"], 12)
    probe = open_both(default, device, spec)[0]
    size = slot_bytes(probe._model, probe._work_for(requests[0]))
    shared = SharedDevice(device, Limits(64, 3, memory=8 * size))
    first, second = (open_both(default, device, spec, shared=shared) for _ in range(2))
    job = first[0].submit(requests)
    job.work()
    assert_same(second, requests[:3])
    assert (slots_of(first[0]), slots_of(second[0])) == ([6], [1])
    job.wait()
    assert_same(second, requests)  # The idle batch makes way.
    assert (slots_of(first[0]), slots_of(second[0])) == ([], [6])


def test_a_small_call_goes_ahead_of_a_large_one(default, device):
    backend, _ = open_both(default, device, SPECS["t5"])
    large = backend.submit([request([5, 6], min_length=12)] * 9)
    large.work()
    backend.submit([request([5, 6], cap=6)], urgent=True).wait()
    assert not large.results


def test_both_models_are_fed_on_the_way_through_english(tmp_path, monkeypatch):
    fed = set()
    monkeypatch.setattr(TorchBackend, "keep_busy", lambda backend: fed.add(id(backend)))
    translator = Translator(save_students(tmp_path, "de-en", "en-it"), backend="torch")
    translator.translate(["ka lo", "mi lo"], source="de", target="it")
    assert len(fed) == 2


def test_a_mixed_load_captures_each_bucket_once_and_waits_once_a_round(trained, monkeypatch):
    translator = Translator(trained("cross-concat", "conv"), backend="torch")
    translator.translate(["ka lo"])  # It looks for the heads that align.
    backend = plan_for(translator).pipeline().backend
    seen = watch_as_on_a_gpu(monkeypatch, backend)
    monkeypatch.setattr(backend, "lookahead", 16)  # Several parts, each with its own retries.
    sources = [*toy.pairs(40, seed=5)[0], "ka ka ka ka ka ka ka ka ka", "pe 1234 ri"]
    options = {"glossary": {"mi": "two"}, "max_chars": [12, None, None] * 14}
    translator.translate(sources, **options)
    searches = [each for each in seen.requests if each.kind == "search"]
    assert any(each.budget for each in searches)
    assert len({each.beam for each in searches}) > 1
    assert sum(each.beam == 4 for each in searches) > len(sources)
    # Some rounds took no wait, since they were done between two strings.
    assert max(Counter(seen.waits).values()) == 1
    assert len(seen.waits) < len(seen.rounds)
    before = len(seen.captures)
    translator.translate(sources, **options)
    assert max(Counter(seen.captures).values()) == 1
    assert len(seen.captures) < 2 * before


def test_ctrl_c_in_one_call_loses_nothing_of_another(default, device, monkeypatch):
    backend, reference = open_both(default, device, SPECS["t5"])
    requests, rounds = many_requests(SPECS["t5"], 6), iter(range(1000))
    break_when(monkeypatch, Batch, "_collect", KeyboardInterrupt, lambda *_: next(rounds) == 1)
    other, stopped = backend.submit(requests), backend.submit(requests)
    with pytest.raises(KeyboardInterrupt):
        stopped.wait()
    stopped.cancel()
    models.assert_same_results(other.wait(), reference.submit(requests).wait())


def test_a_models_error_goes_to_the_call_that_caused_it(default, device, monkeypatch):
    backend, reference = open_both(default, device, SPECS["t5"])
    good, bad = many_requests(SPECS["t5"], 6), request([9] * 7)

    def has_bad(batch, *_):
        return any(task.request is bad for task in batch.tasks.values())

    break_when(monkeypatch, Batch, "_start", ZeroDivisionError, has_bad)
    first, failing, last = map(backend.submit, (good, [bad], good))
    for job in first, last:
        models.assert_same_results(job.wait(), reference.submit(good).wait())
    with pytest.raises(ZeroDivisionError):
        failing.wait()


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


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "conv", "ssru"])
def test_a_round_reads_nothing_from_the_device_and_its_steps_are_alike(default, name, monkeypatch):
    """The meta device's tensors have no values, so any read of one raises an error."""
    spec, meta, steps = SPECS[name], torch.device("meta"), []

    def capture(step):
        with Recorder() as recorder:
            step()
        steps.append(recorder.calls)
        return step

    hollow = default._replace(
        search_step=lambda *arguments: None,
        attend=lambda queries, *rest: torch.empty_like(queries),
        conv_pool=heads.conv_pool,
        capture=capture,
    )
    monkeypatch.setattr(StaticTransformer, "in_precision", lambda self: nullcontext())
    for module in "batch", "scoring":
        monkeypatch.setattr(f"lenbeam.backends.torch.{module}.download", lambda tensor: None)
    passes = [ScoreRequest([4, 5], PAD, [7, 8], (3,), True), LengthRequest([4])]
    ruled = [budget_requests(spec)[0], replace(varied_requests(spec)[-1], heads=(1,))]
    fast = [replace(request([5, 6]), pruning=FAST)]
    for requests in many_requests(spec, 2), ruled, sampling_requests(spec)[:2], fast:
        backend = open_both(hollow, meta, spec, rows=8, sketched=True)[0]
        backend.submit([*requests, *passes]).work()
        assert len(backend._pending) == 3
    assert len(steps[0]) > 50
    assert steps[0] == steps[1]
