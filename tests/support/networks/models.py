"""Tiny models with random or chosen weights, and ways to run them."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.reference.backend import ReferenceBackend
from lenbeam.backends.requests import Bans, SearchRequest
from lenbeam.backends.torch.devices import open_torch
from lenbeam.length import Norm
from lenbeam.length.spec import HeadSpec, LengthEncoding
from lenbeam.models.checkpoint import Network, Task
from lenbeam.models.predictor import Facts, Predictor, Sketch
from lenbeam.models.shortlist import Shortlist
from lenbeam.models.spec import ModelSpec
from lenbeam.nn.architectures import load_model
from tests.support.paths import ROOT

SAMPLE = ROOT / "examples" / "sample.en"
SENTENCES = [line for line in SAMPLE.read_text().split("\n") if line]
PAD, EOS, UNKNOWN = range(3)
BANS = Bans((PAD, UNKNOWN))

# No size is a multiple of a vector or a tile, unless it is there to reach a special path.
T5_LIKE = ModelSpec(
    vocabulary=203,
    width=40,
    heads=3,
    head_width=12,
    hidden_width=70,
    encoder_layers=2,
    decoder_layers=2,
    max_source=300,
    max_target=100,
    norm="rms",
    norm_epsilon=1e-6,
    pre_norm=True,
    final_norm=True,
    positions="relative",
    max_distance=9,
    activation="relu",
    biases=False,
    output_scale=0.5,
    start=PAD,
    eos=EOS,
    pad=PAD,
    unknown=UNKNOWN,
)
POST_NORM = replace(
    T5_LIKE,
    norm="layer",
    pre_norm=False,
    final_norm=False,
    positions="absolute",
    activation="swish",
    biases=True,
    output_bias=True,
    embedding_scale=1.5,
    attention_scale=0.3,
)
SPECS = {
    "t5": T5_LIKE,
    "gated": replace(
        T5_LIKE,
        heads=2,
        head_width=64,
        attention_scale=0.125,
        activation="gelu_tanh",
        gated=True,
        tied_output=False,
        keep_float32=("feed_forward.out",),
    ),
    "post-norm": replace(POST_NORM, source_vocabulary=211, unplaced_pad=True),
    "embedding-norm": replace(POST_NORM, width=64, activation="gelu", embedding_norm=True),
    "ssru": replace(POST_NORM, ssru=True, zero_start=True, activation="relu", attention_layer=0),
    "shaw": replace(T5_LIKE, positions="shaw", attention_scale=0.3, attention_heads=2),
    "additive": replace(T5_LIKE, length_head=HeadSpec("additive", 1.1), cross_concat=True),
    "conv": replace(
        POST_NORM,
        length_head=HeadSpec("conv", 1.1),
        cross_concat=True,
        length_encoding=LengthEncoding("characters"),
    ),
}


def random_weights(shapes, seed=0):
    random, weights = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        values = random.standard_normal(shape)
        if name.endswith("norm.weight"):
            values = 1 + 0.1 * values
        elif len(shape) == 1:
            values *= 0.1
        elif name.endswith(".weight") and not name.endswith("embedding.weight"):
            values /= np.prod(shape[1:]) ** 0.5
        else:
            values *= 0.5
        weights[name] = values.astype(np.float32)
    return weights


def with_sketch(spec, rank=24, share=0.6):
    """A predictor whose sketch keeps random directions and tokens, and often misses the best."""
    rng, head = np.random.default_rng(1), HeadSpec("additive", 1.1)
    up = np.linalg.qr(rng.standard_normal((spec.width, rank)))[0].astype(np.float32)
    mean = 0.1 * rng.standard_normal(spec.width, np.float32)
    sketch = Sketch(mean, up.T.copy(), up, np.float32(rng.random(spec.vocabulary) < share))
    facts = Facts(head, 3, "", "", Task(None, None, ""))
    return Predictor(facts, random_weights(head.weight_shapes(spec.width)), sketch)


def random_shortlist(spec):
    random, copies = np.random.default_rng(2), not spec.source_vocabulary
    starts = np.cumsum([0, *random.integers(4, size=spec.source_tokens())], dtype=np.uint64)
    tokens = random.integers(spec.vocabulary, size=starts[-1], dtype=np.uint32)
    return Shortlist(10, starts, tokens, copies)


def network_of(spec, weights):
    shortlist = None if spec.is_decoder_only() else lambda: random_shortlist(spec)
    return Network("", spec, lambda name: weights[name].copy(), shortlist=shortlist)


def open_backend(name, spec, weights, predictor=None, threads=2):
    """`name` is "reference", "torch", or a precision of the native back end."""
    network = network_of(spec, weights)
    if name == "reference":
        return ReferenceBackend(load_model(network, predictor), spec.eos)
    if name == "torch":
        return open_torch(load_model(network, predictor), spec, torch.device("cpu"), None)
    return NativeBackend(network, name, threads).with_predictor(predictor)


def request(source, *, beam=4, n_best=1, cap=12, policy=None, min_length=1, length=None):
    tables = (policy or Norm()).tables(cap, min_length=min_length)
    return SearchRequest(list(source), PAD, tables, beam, n_best, length, bans=BANS)


def random_sources(spec, sizes, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(spec.vocabulary, size=size).tolist() for size in sizes]


def assert_same_results(found, wanted):
    """Float32 sums in another order: some 1e-6 for each token, and tests have at most dozens."""
    for ours, right in zip(found, wanted, strict=True):
        assert ours.predicted_length == right.predicted_length
        assert [(h.tokens, h.capped) for h in ours.hypotheses] == [
            (h.tokens, h.capped) for h in right.hypotheses
        ]
        for one, other in zip(ours.hypotheses, right.hypotheses, strict=True):
            if one.aligned is not None:
                assert one.aligned == pytest.approx(other.aligned, abs=1e-5)
        scores = [h.score for h in right.hypotheses]
        assert [h.score for h in ours.hypotheses] == pytest.approx(scores, abs=1e-4, rel=1e-5)
        plain = [h.log_probability for h in right.hypotheses]
        assert [h.log_probability for h in ours.hypotheses] == pytest.approx(
            plain, abs=1e-4, rel=1e-5
        )
        assert ours.log_probabilities == pytest.approx(right.log_probabilities, abs=1e-4)
        if right.attention is not None:
            assert ours.attention == pytest.approx(right.attention, abs=1e-5)


@torch.inference_mode()
def log_probabilities(model, source, target):
    """Of each token of `target`, in one pass with no cache and no search."""
    shifted = torch.tensor([[model.spec.start, *target[:-1]]])
    logits, _ = model.decode(model.encode(torch.tensor([source])), shifted)
    return logits[0].log_softmax(dim=1)[range(len(target)), target]


def save_tiny_t5(folder, seed=0, **changes):
    from tokenizers import Tokenizer, decoders, pre_tokenizers, trainers
    from tokenizers.models import BPE
    from transformers import T5Config, T5ForConditionalGeneration

    prefixes = {"de": "translate English to German: ", "fr": "translate English to French: "}
    tokenizer = Tokenizer(BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=120, special_tokens=["<pad>", "</s>", "<unk>"], show_progress=False
    )
    tokenizer.train_from_iterator([*SENTENCES, *prefixes.values()], trainer)
    sizes = {"d_model": 24, "d_kv": 8, "d_ff": 40, "num_layers": 2, "num_heads": 2}
    config = T5Config(vocab_size=120, decoder_start_token_id=PAD, **sizes | changes)
    torch.manual_seed(seed)
    model = T5ForConditionalGeneration(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "layer_norm" in name or "relative_attention_bias" in name:
                parameter.add_(0.3 * torch.randn_like(parameter))
            elif name.startswith("decoder") and name.endswith((".o.weight", ".wo.weight")):
                parameter.mul_(8)  # Else a random model only ever repeats its last token.
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    tasks = {f"translation_en_to_{code}": {"prefix": text} for code, text in prefixes.items()}
    edit_config(folder, task_specific_params=tasks)
    return folder


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, edit):
    from safetensors.numpy import load_file, save_file

    weights = {name: x.copy() for name, x in load_file(folder / "model.safetensors").items()}
    edit(weights)
    save_file(weights, folder / "model.safetensors")
