"""What needs a real GPU. These are collected only with --gpu."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch

from lenbeam import Translator
from lenbeam.backends.requests import ScoreRequest
from lenbeam.backends.torch.fused.choice import kernels_for
from lenbeam.backends.torch.graphs import graphs_of
from lenbeam.training.config import read_config
from lenbeam.training.run import train
from tests.support.networks import toy
from tests.support.networks.models import PAD, SPECS
from tests.support.torch_backends import assert_same, many_requests, open_both


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_all_passes_its_check(device, precision):
    choice = kernels_for(device, precision, again=True)
    assert not choice.faults
    assert choice.kernels.capture


def test_a_round_waits_only_for_its_mark(default, device):
    backends = open_both(default, device, SPECS["conv"])
    requests = [replace(each, heads=(1,)) for each in many_requests(SPECS["conv"])]
    requests.append(ScoreRequest([4, 5, 6], PAD, [7, 8], attends=True))
    assert_same(backends, requests)
    torch.cuda.set_sync_debug_mode("error")  # Which lets a wait for an event pass.
    try:
        backends[0].submit(requests).wait()
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_graph_outlives_the_workspaces_and_other_graphs(default, device):
    requests = many_requests(SPECS["t5"])
    other, backends = (open_both(default, device, SPECS["t5"]) for _ in range(2))
    for each in other, backends:
        assert_same(each, requests)
    del other
    torch._C._cuda_clearCublasWorkspaces()  # As torch.compile does.
    torch.cuda.empty_cache()
    assert_same(backends, requests)


def test_another_thread_may_draw_during_a_capture(device):
    x = torch.zeros(4, device=device)
    with ThreadPoolExecutor(1) as pool:

        def step():
            pool.submit(torch.rand, 4, device=device).result()
            x.add_(1)

        step()
        graphs_of(device).capture(step)()
    assert x.tolist() == [2] * 4


@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_training_with_the_fused_head(tmp_path, precision):
    settings = {"steps": 400, "validate_every": 200, "checkpoint_every": 200, "dropout": 0}
    settings |= {"device": "cuda", "precision": precision}
    train(read_config(toy.write_config(tmp_path, "cross-concat", {"head": "conv"}, **settings)))
    sources, targets = toy.pairs(100, seed=2)
    found = Translator(tmp_path / "run", device="cuda").translate(sources)
    assert sum(each.text == target for each, target in zip(found, targets, strict=True)) >= 90


def test_info_names_the_kernels(lenbeam, monkeypatch):
    monkeypatch.setenv("LENBEAM_GPU_KERNELS", "triton")
    assert b"GPU kernels: search step: Triton" in lenbeam("info").stdout
