"""What needs a real GPU. These are collected only with --gpu."""

import pytest
import torch

from lenbeam import Translator
from lenbeam.backends.torch.batch import Batch
from lenbeam.backends.torch.graphs import StepGraphs
from lenbeam.backends.torch.state import Shape
from lenbeam.training.config import read_config
from lenbeam.training.run import train
from tests import toy
from tests.gpu.test_backend import static_model
from tests.models import PAD, SPECS, random_weights, request


def test_a_step_never_waits_for_the_device(fused, device):
    spec = SPECS["conv"]
    model = static_model(fused, device, spec, random_weights(spec.weight_shapes()), torch.bfloat16)
    with torch.no_grad():
        batch = Batch(model, fused.search_step, Shape(2, 4, 16, 20, (PAD,)), StepGraphs(device))
        batch.admit([request([5, 6], cap=3)] * 2)
        batch.run(1)
        torch.cuda.set_sync_debug_mode("error")
        try:
            batch._step(2)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        batch.run(1)
        assert len(batch.collect()) == 2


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
    assert b"GPU kernels: Triton\n" in lenbeam("info").stdout
