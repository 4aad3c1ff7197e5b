"""SmolLM2's published weights: float32 against transformers, and int8 against float32."""

import copy
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import lenbeam
from bench.decoders.shapes import SMOL
from bench.support.figures import by_cpu
from bench.support.metrics import percent
from lenbeam import Translator
from lenbeam.backends.requests import Probe, SearchRequest
from lenbeam.backends.sources import Prompt
from lenbeam.length import NoPenalty
from lenbeam.translator import plan_for

SIZES = ["135M", "360M"]
BLOCK = 32  # Of llama.cpp's Q8_0.


def original(size):
    return AutoModelForCausalLM.from_pretrained(SMOL.format(size), dtype=torch.float32).eval()


def in_blocks(values):
    blocks = values.unflatten(-1, (-1, BLOCK))
    scales = (blocks.abs().amax(dim=-1, keepdim=True) / 127).clamp(min=1e-30)
    return ((blocks / scales).round() * scales).flatten(-2)


def as_q8_0(model):
    """Returns a copy that rounds each matrix and its input as Q8_0 does. Keys stay in float32."""
    rounded = copy.deepcopy(model)
    for module in rounded.modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.copy_(in_blocks(module.weight))
            module.register_forward_pre_hook(lambda _, inputs: in_blocks(inputs[0]))
    return rounded


def distributions(pipeline, prompt, target):
    """Returns the engine's log-probabilities of every token, before each token of the target."""
    probe = Probe(0, tuple(range(pipeline.spec.vocabulary)))
    step = SearchRequest([], pipeline.spec.start, NoPenalty().tables(1), 1, probe=probe)
    sources = [Prompt(prompt + target[:size], 1, len(prompt) - 1) for size in range(len(target))]
    answers = pipeline.backend.submit([replace(step, source=each) for each in sources]).wait()
    return torch.tensor([answer.log_probabilities for answer in answers])


@pytest.mark.parametrize("size", SIZES)
@torch.no_grad()
def test_int8_keeps_the_distribution(figures, german_news, quick, size):
    pipeline = plan_for(Translator(SMOL.format(size), source="de", target="en")).pipeline()
    exact = original(size)
    rounded = as_q8_0(exact)
    ours, theirs = [], []
    for source, reference in list(zip(*german_news, strict=True))[: 1 if quick else 16]:
        prompt, target = pipeline.codec.source(source), pipeline.codec.target(reference)
        tokens = torch.tensor([prompt + target[:-1]])
        wanted, by_q8_0 = (
            model(tokens, logits_to_keep=len(target)).logits[0].log_softmax(dim=1)
            for model in (exact, rounded)
        )
        for divergences, found in (
            (ours, distributions(pipeline, prompt, target)),
            (theirs, by_q8_0),
        ):
            divergences += (wanted.exp() * (wanted - found)).sum(dim=1).tolist()
    print(f"\n{len(ours)} tokens. Q8_0's rounding, simulated: {sum(theirs) / len(theirs):.4f}")
    limit = by_cpu(vnni=0.009, without=0.012)
    figures.at_most("KL divergence of int8 from float32", sum(ours) / len(ours), limit, goal=0.01)


@pytest.mark.parametrize("size", SIZES)
def test_float32_gives_the_ids_of_transformers(figures, german_news, quick, size):
    tokenizer = AutoTokenizer.from_pretrained(SMOL.format(size), padding_side="left")
    model = lenbeam.accelerate(original(size))
    lines = sorted(german_news[0], key=len)[10 : 12 if quick else 18]
    turns = [[{"role": "user", "content": f"Translate into English: {line}"}] for line in lines]
    inputs = tokenizer.apply_chat_template(
        turns, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    for beams in 1, 4:
        options = {"num_beams": beams, "max_new_tokens": 24, **inputs}
        found, wanted = model.generate(**options), type(model).generate(model, **options)
        same = percent(map(torch.equal, found, wanted))
        figures.at_least(f"Outputs with transformers' ids at beam {beams}, %", same, 100)
