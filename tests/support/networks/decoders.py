"""Tiny decoder-only models: specs for the back ends, and folders as transformers saves them."""

import json
from dataclasses import replace

import torch

from lenbeam.backends.requests import ScoreRequest
from lenbeam.backends.sources import Prompt
from lenbeam.length import NoPenalty, Predicted
from tests.support.networks import models

LLAMA_LIKE = replace(
    models.T5_LIKE,
    encoder_layers=0,
    positions="rotary",
    heads=6,
    group=3,
    activation="swish",
    gated=True,
    attention_scale=0.3,
    biases=True,
)
SPECS = {
    "llama": LLAMA_LIKE,
    "gemma": replace(
        LLAMA_LIKE,
        heads=5,
        group=5,
        head_width=128,
        attention_scale=0.09,
        head_norm="before",
        branch_norm=True,
        window_layers=(0,),
        window=7,
        embedding_scale=1.5,
        biases=False,
        other_ends=(150, 17, 40, 99),
    ),
    "hunyuan": replace(
        LLAMA_LIKE, heads=2, group=1, head_width=64, attention_scale=0.125, head_norm="after"
    ),
}


def prompts(spec, sizes, shared=6, seed=0):
    (start,) = models.random_sources(spec, [shared], seed + 1)
    return [Prompt(start + own, 5, shared) for own in models.random_sources(spec, sizes, seed)]


def prompted(spec, requests, shared=6):
    """Returns the requests with one start before their sources, and with the other ends banned."""
    (start,) = models.random_sources(spec, [shared], 1)
    return [
        replace(
            each,
            source=Prompt(start + each.source, 5, shared),
            bans=each.bans._replace(tokens=each.bans.tokens + spec.other_ends),
        )
        for each in requests
    ]


def some_requests(spec):
    """A score, and searches whose prompts have one token, or take several passes."""
    short, long, target = models.random_sources(spec, [1, 200, 9])
    searches = [
        models.request(short, n_best=4, cap=20, policy=Predicted(3)),
        models.request(long, beam=1, cap=6, policy=NoPenalty()),
    ]
    score = ScoreRequest(prompts(spec, [12])[0], spec.start, target)
    return [score, models.request(short, beam=2), *prompted(spec, searches)]


def assert_int8_scores_are_near(found, wanted):
    """The same bound as for an encoder-decoder: 0.1 for each token."""
    pairs = zip(found.log_probabilities, wanted.log_probabilities, strict=True)
    errors = [abs(one - other) for one, other in pairs]
    assert 0 < sum(errors) < 0.1 * len(errors)


SPECIALS = ["<s>", "<|end|>", "<|user|>", "<|assistant|>", "<pad>", "</s>"]
START, END, USER, ASSISTANT, PAD, OTHER_END = range(len(SPECIALS))
VOCABULARY = 320
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|user|>{{ message.content | trim }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
# Each has what its family's published configs have, at a size that these tests reach.
CONFIGS = {
    "llama": {
        "tie_word_embeddings": True,
        "attention_bias": True,
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 100.0,
            "original_max_position_embeddings": 40,
            **LLAMA3,
        },
    },
    "mistral": {"sliding_window": 5},
    "qwen2": {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
    "qwen3": {"head_dim": 16, "eos_token_id": [END, OTHER_END]},
    "gemma3_text": {
        "head_dim": 12,
        "query_pre_attn_scalar": 20,
        "sliding_window": 5,
        "sliding_window_pattern": 2,
        "rope_theta": 1000.0,
        "rope_local_base_freq": 50.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        "eos_token_id": [OTHER_END, END],
    },
    "hunyuan_v1_dense": {
        "head_dim": 8,
        "rope_parameters": {
            "rope_type": "dynamic",
            "rope_theta": 100.0,
            "alpha": 50.0,
            "factor": 1.0,
        },
    },
}


def make_config(family, **changes):
    from transformers import AutoConfig

    sizes = {"hidden_size": 32, "intermediate_size": 44, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": VOCABULARY}
    tokens = {"bos_token_id": START, "eos_token_id": END, "pad_token_id": PAD}
    own = json.loads(json.dumps(CONFIGS[family]))  # transformers changes what it is given.
    return AutoConfig.for_model(family, **sizes | tokens | own | changes)


@torch.no_grad()
def randomize(model):
    """So that every norm and bias matters, and some outputs end."""
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1:
            parameter.add_(0.3 * torch.randn_like(parameter))
        else:
            parameter.normal_(std=0.3 if "proj" in name else 0.2)
    model.get_output_embeddings().weight[[END, OTHER_END]] *= 2
    return model.eval()


def make_model(family, **changes):
    from transformers import AutoModelForCausalLM

    return randomize(AutoModelForCausalLM.from_config(make_config(family, **changes)))


def save_tokenizer(folder, template=TEMPLATE):
    from tokenizers import Tokenizer, decoders, pre_tokenizers, processors, trainers
    from tokenizers.models import BPE

    tokenizer = Tokenizer(BPE())
    # As SmolLM2's: before a digit, two line breaks are one word, and before a letter they are two.
    cutters = [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(cutters)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", START)])
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=SPECIALS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*models.SENTENCES, *["\n\n"] * 20], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": "<s>", "eos_token": "<|end|>", "chat_template": template}
    settings |= {"pad_token": "<pad>", "tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def save(folder, family):
    make_model(family).save_pretrained(folder)
    save_tokenizer(folder)
    return folder
