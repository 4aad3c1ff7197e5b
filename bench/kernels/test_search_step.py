"""The fused step on given logits against the same step in PyTorch, each on one thread."""

import time
from functools import partial

import pytest
import torch

from bench.contenders import pytorch_kernels
from lenbeam import _native
from lenbeam._util import machine
from lenbeam.benchmark.timing import race

SENTENCES, BEAM, VOCABULARY, EOS = 32, 4, 32128, 1
CALLS_A_ROUND = 10


def fused(logits, sums, eos_bonus):
    kernels = _native.Kernels.named(machine.instruction_set())
    found = kernels.search_step(logits.numpy(), sums.numpy(), eos_bonus.numpy(), BEAM, EOS, [])
    return found["score"]


def test_search_step(figures, one_torch_thread, rounds):
    torch.manual_seed(0)
    logits = 3 * torch.randn(SENTENCES, BEAM, VOCABULARY)
    sums = -5 * torch.rand(SENTENCES, BEAM)
    eos_bonus = torch.randn(SENTENCES)
    calls = {
        "lenbeam": partial(fused, logits, sums, eos_bonus),
        "PyTorch": partial(pytorch_kernels.search_step, logits, sums, eos_bonus[:, None], EOS),
    }
    times = race(calls, CALLS_A_ROUND * rounds, time.thread_time)
    assert times.outputs["lenbeam"] == pytest.approx(times.outputs["PyTorch"].numpy(), abs=1e-4)
    print("\nms:", ", ".join(f"{name} {1000 * times.median(name):.2f}" for name in calls))
    speed = times.speed_of("lenbeam", against="PyTorch")
    figures.at_least("Speed against PyTorch", speed, 3.5, goal=5)
