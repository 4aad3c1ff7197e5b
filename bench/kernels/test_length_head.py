"""The fused kernel of the convolutional head against PyTorch, and each head's share of the time."""

import time
from functools import partial

import numpy as np
import pytest
import torch

from bench.contenders import MODEL, pytorch_kernels
from lenbeam import Translator
from lenbeam.backends.requests import LengthRequest
from lenbeam.benchmark.timing import race, timed
from lenbeam.length import operator
from lenbeam.length.heads import make_head, without_padding
from lenbeam.length.spec import CHANNELS, TAPS, HeadSpec
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.predictor import Facts, Predictor
from lenbeam.translator import plan_for

BATCH = 32
PASSES_A_ROUND = 5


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


def test_kernel(figures, one_torch_thread, batches, rounds):
    def on_every_batch(conv_pool):
        return [conv_pool(*batch) for batch in batches]

    calls = {
        "lenbeam": partial(on_every_batch, operator.conv_pool),
        "PyTorch": partial(on_every_batch, pytorch_kernels.conv_pool),
    }
    times = race(calls, PASSES_A_ROUND * rounds, time.thread_time)
    torch.testing.assert_close(*times.outputs.values())
    print("\nms:", ", ".join(f"{name} {1000 * times.median(name):.1f}" for name in calls))
    speed = times.speed_of("lenbeam", against="PyTorch")
    figures.at_least("Speed against PyTorch", speed, 3.5, goal=5)


@pytest.mark.parametrize("kind", ["additive", "conv"])
def test_cost(figures, checkpoint, workload, rounds, kind):
    """Whole runs vary by more than a head costs, so it is timed on the encoder pass alone."""
    lines = workload[0]
    task = checkpoint.task_for("en", "de", None)
    spec = HeadSpec(kind, 1)
    head = make_head(spec, checkpoint.spec.width)
    weights = {name: tensor.numpy() for name, tensor in head.state_dict().items()}
    predictor = Predictor(Facts(spec, 1, MODEL, "", task), weights)
    bare = Translator(checkpoint, target="de", predictor=False)
    with_head = Translator(checkpoint, target="de", predictor=predictor)
    requests = [LengthRequest(checkpoint.codec(task).source(line)) for line in lines]

    def encode(translator):
        plan_for(translator).pipeline().backend.submit(requests).wait()

    calls = {"bare": partial(encode, bare), "with the head": partial(encode, with_head)}
    seconds = race(calls, PASSES_A_ROUND * rounds).seconds
    added = np.median(np.subtract(seconds["with the head"], seconds["bare"]))
    _, decoding = timed(with_head.translate, lines, length="norm", split=False)
    figures.at_most("Share of the decoding time, %", 100 * added / decoding, 4, goal=3)

    parameters = sum(each.size for each in weights.values())
    models_own = sum(map(np.prod, checkpoint.spec.weight_shapes().values()))
    print(f"\n{kind}: {parameters:,} parameters")
    figures.at_most("Parameters against the model's, %", 100 * parameters / models_own, 2, goal=10)
