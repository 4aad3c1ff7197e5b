"""Both drop-in replacements on the torch back end, against themselves on the native engine."""

import random
from unittest.mock import PropertyMock, create_autospec

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

import lenbeam
from lenbeam.backends.torch import devices
from lenbeam.backends.torch.scheduler import TorchBackend
from lenbeam.compat import ctranslate2
from tests.support.networks import families
from tests.support.networks.generating import batch, random_options


@pytest.fixture(autouse=True)
def cuda_is_the_device(monkeypatch, device):
    monkeypatch.setattr(devices, "find_device", lambda name: device)


@pytest.mark.slow
def test_ctranslate2(family):
    folder = family("marian")
    tokenizer = families.open_tokenizer(folder, "marian")
    sources = [tokenizer.convert_ids_to_tokens(tokenizer.encode(t)) for t in families.sentences(3)]
    native, ours = ctranslate2.Translator(folder), ctranslate2.Translator(folder, device="cuda")
    assert (ours.device, ours.compute_type) == ("cuda", "float32")
    assert isinstance(ours._ready().backend, TorchBackend)

    def outcomes(translator):
        prefix, short = sources[0][:2], {"max_decoding_length": 9}
        options = {"repetition_penalty": 1.5, "return_scores": True, "return_attention": True}
        found = translator.translate_batch(sources, [prefix, None, None], **options, **short)
        scored = translator.score_iterable(sources, sources)
        steps = [*translator.generate_tokens(sources[0], prefix, return_log_prob=True, **short)]
        numbers = [each.scores + each.attention[0][-1] for each in found]
        numbers += [each.log_probs for each in scored] + [[each.log_prob for each in steps]]
        tokens = [each.hypotheses for each in found], [(s.token, s.is_last) for s in steps]
        return tokens, [number for part in numbers for number in part]

    (tokens, numbers), wanted = outcomes(ours), outcomes(native)
    assert (tokens, numbers) == (wanted[0], pytest.approx(wanted[1], abs=1e-4))
    half = ctranslate2.Translator(folder, device="cuda", compute_type="int8_bfloat16")
    assert half.compute_type in ctranslate2.get_supported_compute_types("cuda") - {"float32"}


@pytest.mark.filterwarnings("error:lenbeam does not support")
def test_accelerate(family, device, monkeypatch):
    folder, chance = family("marian"), random.Random(0)
    native = lenbeam.accelerate(AutoModelForSeq2SeqLM.from_pretrained(folder))
    model, inputs = (
        AutoModelForSeq2SeqLM.from_pretrained(folder).to(device),
        batch(folder, "marian"),
    )
    common = sorted(set(native.generate(**inputs, max_new_tokens=9)[:, 1:-1].flatten().tolist()))
    cases = [random_options(chance, common, 4) for _ in range(4)]
    wanted = [native.generate(**inputs, **options).sequences for options in cases]
    if device.type == "cpu":
        with monkeypatch.context() as patch:
            patch.setattr(type(model), "device", PropertyMock(return_value=torch.device("cuda", 0)))
            lenbeam.accelerate(model)
    else:
        lenbeam.accelerate(model)
    assert isinstance(model.generate._live._engine.backend, TorchBackend)
    for options, sequences in zip(cases, wanted, strict=True):
        found = model.generate(**inputs.to(device), **options).sequences
        assert found.device == device
        assert torch.equal(found.cpu(), sequences)


def test_accelerate_leaves_to_the_original_what_a_gpu_cannot_run(family, monkeypatch):
    folder = family("marian")
    model, inputs = AutoModelForSeq2SeqLM.from_pretrained(folder), batch(folder, "marian")
    wanted = object()
    monkeypatch.setattr(type(model), "device", PropertyMock(return_value=torch.device("cuda", 0)))
    monkeypatch.setattr(
        type(model), "generate", create_autospec(type(model).generate, return_value=wanted)
    )
    lenbeam.accelerate(model, precision="int8")
    with pytest.warns(UserWarning, match="this model on cuda:0 .*int8"):
        assert model.generate(**inputs, max_new_tokens=3) is wanted
