"""The fused step on given logits against the same step in PyTorch, each on one thread."""

import pytest
import torch

from lenbeam import _native
from lenbeam._util import machine

SENTENCES, BEAM, VOCABULARY, EOS = 32, 4, 32128, 1


@pytest.fixture(scope="module")
def inputs():
    torch.manual_seed(0)
    logits = 3 * torch.randn(SENTENCES, BEAM, VOCABULARY)
    return logits, -5 * torch.rand(SENTENCES, BEAM), torch.randn(SENTENCES)


def in_pytorch(logits, sums, eos_bonus):
    scores = logits.log_softmax(dim=2).add_(sums[:, :, None])
    scores[:, :, EOS] += eos_bonus[:, None]
    return scores.flatten(1).topk(2 * BEAM).values.numpy()


def fused(logits, sums, eos_bonus):
    kernels = _native.Kernels.named(machine.instruction_set())
    found = kernels.search_step(logits.numpy(), sums.numpy(), eos_bonus.numpy(), BEAM, EOS, [])
    return found["score"]


@pytest.mark.benchmark(group="search step")
@pytest.mark.parametrize(("name", "step"), [("lenbeam", fused), ("PyTorch", in_pytorch)])
def test_search_step(benchmark, one_torch_thread, inputs, name, step):
    benchmark.extra_info["contender"] = name
    assert benchmark(step, *inputs) == pytest.approx(in_pytorch(*inputs), abs=1e-4)
