"""The torch back end on tiny models, with small batches and several steps in a round."""

import torch

from lenbeam.backends.torch.scheduler import TorchBackend
from lenbeam.backends.torch.sharing import Limits, SharedDevice
from lenbeam.backends.torch.static import StaticTransformer
from lenbeam.length import Predicted
from lenbeam.length.heads import ConvHead
from tests import models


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


def many_requests(spec, count=20):
    return [
        models.request(source, n_best=2, cap=3 + n % 9, policy=Predicted(), length=1 + n % 7)
        for n, source in enumerate(models.random_sources(spec, range(1, count + 1)))
    ]
