"""The length heads, their losses, the fused kernel, and the heads inside the engine."""

import functools
import math

import numpy as np
import pytest
import torch

from lenbeam.length import Predicted, heads, operator
from lenbeam.length.spec import HeadSpec
from lenbeam.models.checkpoint import Task
from lenbeam.models.predictor import Facts, Predictor
from lenbeam.nn.transformer import Transformer
from lenbeam.training.data import Batch
from lenbeam.training.losses import Losses
from tests.support.networks import models
from tests.support.networks.conv_head import as_published, conv_problem
from tests.support.networks.models import (
    SPECS,
    open_backend,
    random_sources,
    random_weights,
    request,
)

SIZES = [1, 7, 8, 9, 33, 199, 200, 201, 260]
both_kinds = pytest.mark.parametrize("kind", ["additive", "conv"])


@pytest.mark.parametrize("size", SIZES)
def test_the_short_cut_past_the_longest_sentence_changes_nothing(size):
    problem = conv_problem([size, 1])
    torch.testing.assert_close(heads.conv_pool(*problem), as_published(*problem))


@pytest.mark.parametrize(("width", "channels"), [(512, 64), (5, 70), (64, 3)])
def test_the_fused_kernel(isa, width, channels):
    problem = conv_problem([0, *SIZES], width, channels)
    torch.testing.assert_close(torch.ops.lenbeam.conv_pool(*problem), as_published(*problem))


def test_the_fused_kernel_passes_nan_on(isa):
    problem = conv_problem([30])
    problem[0][0, 10, 3] = torch.nan
    torch.testing.assert_close(operator.conv_pool(*problem), as_published(*problem), equal_nan=True)


@pytest.mark.slow
def test_the_operator_has_gradients_and_keeps_torchs_rules():
    x, sizes, weight, bias = conv_problem([3, 20])
    inputs = [each.requires_grad_() for each in (x, weight, bias)]
    found, wanted = (
        torch.autograd.grad(function(x, sizes, weight, bias).square().sum(), inputs)
        for function in (operator.conv_pool, as_published)
    )
    torch.testing.assert_close(found, wanted)
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    torch.library.opcheck(operator.conv_pool, (x, sizes, weight, bias), test_utils=checks)


def test_the_operator_refuses_a_size_past_its_input():
    x, sizes, weight, bias = conv_problem([3, 20])
    with pytest.raises(ValueError, match="a size is out of range"):
        operator.conv_pool(x, sizes + 1, weight, bias)


@both_kinds
def test_a_sentence_does_not_depend_on_its_batch(kind):
    torch.manual_seed(0)
    head = heads.make_head(HeadSpec(kind, 1.1), 8).eval()
    features = torch.randn(2, 30, 16)
    alone = head(features[:1, :9], torch.tensor([9]))
    together = head(features, torch.tensor([9, 30]))
    torch.testing.assert_close(together.scores[:1], alone.scores, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("true", [1, 17, 200, 350])
def test_the_conv_loss_is_the_published_divergence(true):
    scores = torch.randn(1, 201, generator=torch.Generator().manual_seed(0))
    t, extra = min(true, 200), {0: 1, 1: 0.1}
    a = [
        math.exp(-(((length - t) / 2) ** 2)) + extra.get(abs(length - t), 0)
        for length in range(201)
    ]
    p, q = np.array(a) / sum(a), scores[0].softmax(dim=0).numpy()
    head = heads.make_head(HeadSpec("conv", 1), 4)
    loss = head.loss(heads.Prediction(scores, None), torch.tensor([true]))
    assert loss.item() == pytest.approx(sum(p[p > 0] * np.log(p[p > 0] / q[p > 0])), rel=1e-5)


def test_the_additive_head_is_a_log_normal():
    head = heads.make_head(HeadSpec("additive", 1.5), 4).eval()
    head.start_from(torch.tensor([10, 10]), torch.tensor([12, 18]))
    prediction = head(torch.zeros(1, 300, 8), torch.tensor([20]))
    assert prediction.estimates.item() == pytest.approx(30, rel=0.05)
    distribution = torch.distributions.LogNormal(prediction.estimates.log(), head.log_spread.exp())
    wanted = distribution.log_prob(torch.arange(1.0, 201))
    torch.testing.assert_close(prediction.scores[0, 1:], wanted.clamp(min=-20))
    torch.testing.assert_close(head.loss(prediction, torch.tensor([25])), -wanted[24:25])
    assert head(torch.zeros(1, 300, 8), torch.tensor([300])).lengths() > 400


def test_the_conv_head_starts_from_the_empirical_distribution():
    head = heads.make_head(HeadSpec("conv", 2), 4).eval()
    head.start_from(torch.tensor([5] * 1000), torch.tensor([7] * 750 + [19] * 250))
    table = head.by_source_length.detach()
    torch.testing.assert_close(table.sum(dim=1), torch.ones(201))
    assert table[5, [7, 19]].tolist() == pytest.approx([0.75, 0.25], abs=0.01)
    # A source that is too long for it falls back on the ratio.
    assert head(torch.zeros(2, 250, 8), torch.tensor([5, 250])).lengths().tolist() == [7, 500]


@both_kinds
def test_each_loss_reaches_what_it_should(kind):
    spec = SPECS[kind]
    model = Transformer.load(spec, random_weights(spec.weight_shapes()).__getitem__)
    tokens = torch.tensor(random_sources(spec, [9, 9]))
    batch = Batch(tokens, torch.tensor([9, 5]), tokens, torch.tensor([4, 9]))
    translation, length = range(2)

    def reached(which, module):
        loss = Losses(model, 0.1)(batch)[which]
        parameters = list(module.parameters())
        gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
        return any(each is not None and each.any() for each in gradients)

    parts = model.length_head, model.encoder, model.decoder.layers[0].connection
    assert [reached(translation, part) for part in parts] == [False, True, True]
    assert [reached(length, part) for part in parts] == [True, True, False]


def answers_with_a_predictor(backend, kind, model):
    spec, head = SPECS[model], HeadSpec(kind, 1.3)
    facts = Facts(head, 3, "a model", "", Task(None, None, ""))
    predictor = Predictor(facts, random_weights(head.weight_shapes(spec.width), seed=1))
    weights = random_weights(spec.weight_shapes())
    requests = [
        request(source, n_best=n_best, policy=Predicted(3))
        for source in random_sources(spec, SIZES)
        for n_best in (0, 1)
    ]
    return open_backend(backend, spec, weights, predictor).submit(requests).wait()


@functools.cache
def reference_answers(kind, model):
    """They are the same for every instruction set."""
    return answers_with_a_predictor("reference", kind, model)


@pytest.mark.slow
@both_kinds
@pytest.mark.parametrize("model", ["t5", "additive", "conv"])
def test_a_predictor_in_the_engine_equals_the_reference(isa, kind, model):
    found = answers_with_a_predictor("float32", kind, model)
    wanted = reference_answers(kind, model)
    models.assert_same_results(found, wanted)
    assert len({each.predicted_length for each in wanted}) > 3
