"""The torch back end on tiny models, with small batches and several steps in a round."""

from types import SimpleNamespace

import torch

from lenbeam.backends.torch.scheduler import TorchBackend
from lenbeam.backends.torch.sharing import Limits, SharedDevice
from lenbeam.backends.torch.static import StaticTransformer
from lenbeam.length import Predicted
from lenbeam.length.heads import ConvHead
from tests.support.networks import models


def static_model(kernels, device, spec, weights, dtype=torch.float32, predictor=None):
    model = models.open_backend("reference", spec, weights, predictor).model
    if isinstance(model.length_head, ConvHead):
        model.length_head.conv_pool = kernels.conv_pool
    return StaticTransformer(model, device, dtype, kernels.attend)


def open_both(
    kernels,
    device,
    spec,
    rows=12,
    dtype=torch.float32,
    weights=None,
    steps=3,
    shared=None,
    sketched=False,
):
    """It, and the reference."""
    weights = weights or models.random_weights(spec.weight_shapes())
    predictor = models.with_sketch(spec) if sketched else None
    model = static_model(kernels, device, spec, weights, dtype, predictor)
    shared = shared or SharedDevice(device, Limits(rows, steps, memory=1 << 30))
    backend = TorchBackend(model, kernels.search_step, shared, kernels.capture)
    return backend, models.open_backend("reference", spec, weights, predictor)


def assert_same(backends, requests):
    models.assert_same_results(*(each.submit(requests).wait() for each in backends))


def watch_as_on_a_gpu(monkeypatch, backend):
    """Records its requests, rounds, waits and captures, with stand-ins for events and graphs."""
    seen = SimpleNamespace(requests=[], rounds=[], waits=[], captures=[])

    def capture(step):
        seen.captures.append((step.func.__self__.shape, *step.args))
        return step

    def mark(self):
        """It has been reached whenever it is asked."""
        round_ = len(seen.rounds)
        return SimpleNamespace(synchronize=lambda: seen.waits.append(round_), query=lambda: True)

    def counted(method, record):
        real = getattr(TorchBackend, method)
        monkeypatch.setattr(TorchBackend, method, lambda *a, **k: (record(a), real(*a, **k))[1])

    counted("_round", seen.rounds.append)
    counted("submit", lambda arguments: seen.requests.extend(arguments[1]))
    monkeypatch.setattr(backend, "_capture", capture)
    monkeypatch.setattr(SharedDevice, "mark", mark)
    return seen


def many_requests(spec, count=20):
    return [
        models.request(source, n_best=2, cap=3 + n % 9, policy=Predicted(), length=1 + n % 7)
        for n, source in enumerate(models.random_sources(spec, range(1, count + 1)))
    ]
