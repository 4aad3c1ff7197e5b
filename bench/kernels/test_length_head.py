"""The fused kernel of the convolutional head against PyTorch, and each head's share of the time."""

import time

import numpy as np
import pytest
import torch
from torch.nn import functional

from bench.contenders import MODEL
from lenbeam import Translator
from lenbeam.backends.requests import LengthRequest
from lenbeam.length import operator
from lenbeam.length.heads import make_head, without_padding
from lenbeam.length.spec import CHANNELS, POSITIONS, TAPS, WINDOW, HeadSpec
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.predictor import Facts, Predictor
from lenbeam.translator import plan_for

BATCH = 32


@pytest.fixture(scope="module")
def checkpoint():
    return load_checkpoint(MODEL)


@pytest.fixture(scope="module")
def batches(checkpoint, workload):
    """Random values, in the lengths of the workload's sentences."""
    torch.manual_seed(0)
    prefix, width = checkpoint.task_for("en", "de", None).prefix, checkpoint.spec.width
    sizes = torch.tensor([len(checkpoint.tokenizer.encode(prefix + s)) + 1 for s in workload[0]])
    weight, bias = torch.randn(CHANNELS, width, TAPS) / width, torch.randn(CHANNELS)
    return [
        (without_padding(torch.randn(len(part), int(part.max()), width), part), part, weight, bias)
        for part in sizes.split(BATCH)
    ]


def in_pytorch(x, sizes, weight, bias):
    padded = functional.pad(x.mT, (0, POSITIONS - x.shape[1]))
    convolved = functional.conv1d(padded, weight, bias, padding=1)
    return functional.max_pool1d(convolved.relu_(), WINDOW).mT


@pytest.mark.benchmark(group="conv and pool")
@pytest.mark.parametrize(
    ("name", "run"), [("lenbeam", operator.conv_pool), ("PyTorch", in_pytorch)]
)
def test_kernel(benchmark, one_torch_thread, batches, name, run):
    benchmark.extra_info["contender"] = name
    found = benchmark(lambda: [run(*batch) for batch in batches])
    torch.testing.assert_close(found[0], in_pytorch(*batches[0]))


@pytest.mark.benchmark(group="head cost")
@pytest.mark.parametrize("kind", ["additive", "conv"])
def test_cost(benchmark, checkpoint, workload, kind):
    """Whole runs vary by more than a head costs, so it is timed on the encoder pass alone."""
    task, spec = checkpoint.task_for("en", "de", None), HeadSpec(kind, 1)
    weights = {k: v.numpy() for k, v in make_head(spec, checkpoint.spec.width).state_dict().items()}
    predictor = Predictor(Facts(spec, 1, MODEL, "", task), weights)
    bare, with_head = (Translator(checkpoint, target="de", predictor=p) for p in (False, predictor))
    requests = [LengthRequest(checkpoint.codec(task).source(line)) for line in workload[0]]

    def seconds(translator):
        start = time.perf_counter()
        plan_for(translator).pipeline().backend.submit(requests).wait()
        return time.perf_counter() - start

    added = np.median([seconds(with_head) - seconds(bare) for _ in range(15)])
    benchmark.pedantic(with_head.translate, [workload[0]], {"length": "norm", "split": False})
    benchmark.extra_info.update(
        head=kind,
        added_seconds=added,
        parameters=sum(each.size for each in weights.values()),
        model_parameters=int(sum(map(np.prod, checkpoint.spec.weight_shapes().values()))),
    )
