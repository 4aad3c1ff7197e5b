"""`accelerate` on decoder-only models, against the original `generate`."""

import random
import warnings

import pytest
import torch

import lenbeam
from tests.support.networks import decoders
from tests.support.networks.decoders import CONFIGS, END, OTHER_END, PAD
from tests.support.networks.generating import SCORED, random_options


def batch(sizes, seed=0):
    """Padded on the left, and with a common start."""
    chance = random.Random(seed)
    rows = [[9, 8, 7][: size - 1] + chance.choices(range(6, 300), k=size) for size in sizes]
    width = max(map(len, rows))
    inputs = torch.tensor([[PAD] * (width - len(row)) + row for row in rows])
    return {"input_ids": inputs, "attention_mask": (inputs != PAD).long()}


def both(model, **options):
    wanted = type(model).generate(model, **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "lenbeam")
        return model.generate(**options), wanted


@pytest.mark.parametrize("family", CONFIGS)
@pytest.mark.parametrize("beams", [1, 4])
def test_a_family_gives_the_ids_of_transformers(family, beams):
    model = lenbeam.accelerate(decoders.make_model(family))
    inputs = batch([3, 4, 9, 14, 6, 5, 7, 8])
    found, wanted = both(model, **inputs, num_beams=beams, max_new_tokens=24, length_penalty=0.5)
    assert found.tolist() == wanted.tolist()
    assert found[:, -24:].unique().numel() > 4


def test_each_of_several_ends_is_reported_as_itself():
    model = lenbeam.accelerate(decoders.make_model("qwen3"))
    found, wanted = both(model, **batch(range(1, 25)), max_new_tokens=24)
    assert found.tolist() == wanted.tolist()
    assert {END, OTHER_END} <= set(found.flatten().tolist())


def test_random_options_see_the_prompt_as_the_original_does():
    model, chance = lenbeam.accelerate(decoders.make_model("mistral")), random.Random(0)
    for seed in range(12):
        inputs = batch([5, 5], seed)
        common = model.generate(**inputs, max_new_tokens=4)[:, 5:].flatten().tolist()
        options = random_options(chance, [token for token in common if token > OTHER_END], 2)
        for name in "decoder_input_ids", "forced_bos_token_id":
            options.pop(name, None)
        if "max_length" in options:
            options["max_length"] += 8
        found, wanted = both(model, **inputs, **options)
        assert isinstance(found, type(wanted))
        assert found.sequences.tolist() == wanted.sequences.tolist(), options
        if options.items() >= SCORED.items():
            assert found.sequences_scores == pytest.approx(wanted.sequences_scores, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"attention_mask": torch.tensor([[1] * 8, [1] * 7 + [0]])}, "on the right"),
        ({"attention_mask": None}, "no attention_mask hides"),
        ({"repetition_penalty": 1.2}, "padding together with"),
        ({"eos_token_id": 9}, "eos_token_id=9"),
        ({"suppress_tokens": [OTHER_END]}, "several eos_token_id"),
    ],
)
def test_what_it_cannot_do_goes_to_the_original(options, cause):
    model = lenbeam.accelerate(decoders.make_model("qwen3"))
    options = batch([5, 4]) | {"max_new_tokens": 3} | options
    with pytest.warns(UserWarning, match=cause):
        found = model.generate(**options)
    assert found.tolist() == type(model).generate(model, **options).tolist()
