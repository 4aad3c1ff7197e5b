"""The fused kernels against the same work in PyTorch, in half precision, from a cold cache.

Each contender is captured in a CUDA graph and timed by CUDA events, so launches do not count.
"""

import statistics
import time
from functools import partial

import pytest
import torch

from bench.contenders import pytorch_kernels
from lenbeam.backends.requests import SearchRequest
from lenbeam.backends.torch.fused.choice import KERNELS_VARIABLE, kernels_for
from lenbeam.backends.torch.state import SearchState, Shape
from lenbeam.errors import OptionError
from lenbeam.kernels.layout import WORD_OF
from lenbeam.length import NoPenalty
from lenbeam.length.heads import without_padding

BEAM, EOS = 4, 1
contenders = pytest.mark.parametrize("name", ["lenbeam cuda", "lenbeam triton", "PyTorch"])


@pytest.fixture(params=["bfloat16", "float16"])
def half(request, benchmark):
    benchmark.group += f", {request.param}"
    return getattr(torch, request.param)


def chosen_kernels(name, device, half, monkeypatch):
    monkeypatch.setenv(KERNELS_VARIABLE, name.split()[1])
    try:
        choice = kernels_for(device, half)
    except OptionError as error:
        pytest.skip(str(error))
    assert not choice.faults
    return choice.kernels


def measure(benchmark, name, device, run, reset=lambda: None):
    """Gives the result of `run`. The report takes the device's own time from extra_info."""
    reset()
    result, times = run(), []
    if device.type == "cuda":
        graph, flush = (
            torch.cuda.CUDAGraph(),
            torch.empty(256 << 20, dtype=torch.uint8, device=device),
        )
        with torch.cuda.graph(graph):
            run()

    def once():
        reset()
        if device.type == "cpu":
            start = time.perf_counter()
            run()
            return times.append(time.perf_counter() - start)
        before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        flush.sum()  # It reads, so that no dirty line is left to be written back on our time.
        before.record()
        graph.replay()
        after.record()
        after.synchronize()
        return times.append(before.elapsed_time(after) / 1e3)

    benchmark.pedantic(once, rounds=50 if device.type == "cuda" else 1)
    benchmark.extra_info.update(contender=name, seconds=statistics.median(times))
    return result


@pytest.mark.benchmark(group="GPU search step")
@contenders
def test_search_step(benchmark, device, half, monkeypatch, name):
    sentences, vocabulary = (128, 32_000) if device.type == "cuda" else (2, 200)
    torch.manual_seed(0)
    logits = (3 * torch.randn(sentences * BEAM, vocabulary, device=device)).to(half)
    sums = -torch.rand(sentences, BEAM, device=device)
    plain = partial(pytorch_kernels.search_step, logits, sums, -100.0, EOS)
    goal = "4 times PyTorch, and half the bandwidth of the memory"
    benchmark.extra_info.update(bytes=logits.nbytes, goal=goal)
    if name == "PyTorch":
        assert measure(benchmark, name, device, plain).isfinite().all()
        return
    step = chosen_kernels(name, device, half, monkeypatch).search_step
    state = SearchState(Shape(sentences, BEAM, 1, 8, 1), vocabulary, EOS, device)
    slots, tables = torch.arange(sentences, device=device), NoPenalty().tables(8, min_length=8)
    state.start(slots, [SearchRequest([0], 0, tables, BEAM)] * sentences, None)
    live_sums = state.beams[:, WORD_OF["sums"] :][:, :BEAM].view(torch.float32)
    live_sums.copy_(sums)
    state.beams[:, WORD_OF["live"]] = BEAM
    shifts = torch.zeros(len(logits), device=device)
    reset = partial(state.beams.copy_, state.beams.clone())
    measure(benchmark, name, device, partial(step, logits, shifts, slots, state), reset)
    torch.testing.assert_close(live_sums, plain()[:, :BEAM])


@pytest.mark.benchmark(group="GPU conv and pool")
@contenders
def test_conv_pool(benchmark, device, half, monkeypatch, name):
    sentences, width = (256, 512) if device.type == "cuda" else (2, 16)
    torch.manual_seed(0)
    # As in news text: a median of 30 tokens, and a long tail.
    sizes = (30 * (0.45 * torch.randn(sentences, device=device)).exp()).long().clamp(1, 200)
    x = without_padding(torch.randn(sentences, int(sizes.max()), width, device=device), sizes)
    weight, bias = torch.randn(64, width, 3, device=device) / width, torch.randn(64, device=device)
    problem = x.to(half), sizes, weight.to(half), bias.to(half)
    benchmark.extra_info["goal"] = "2 times PyTorch"
    if name == "PyTorch":
        plain = partial(pytorch_kernels.conv_pool, *problem)
        assert measure(benchmark, name, device, plain).isfinite().all()
        return
    kernel = chosen_kernels(name, device, half, monkeypatch).conv_pool
    found = measure(benchmark, name, device, partial(kernel, *problem))
    exact = pytorch_kernels.conv_pool(*(each.double() for each in problem))
    torch.testing.assert_close(found, exact.to(half))
