"""T5, Flan-T5, mT5 and MADLAD-400, as transformers saves them."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenbeam._util.patterns import pattern
from lenbeam.models.checkpoint import Checkpoint, Network, Task
from lenbeam.models.importers.config import ACTIVATIONS, Config, read_search_defaults
from lenbeam.models.importers.embeddings import Embeddings, ran_as_stored
from lenbeam.models.profile import Framing, Profile
from lenbeam.models.spec import Activation, Array, ModelSpec
from lenbeam.models.storage.hub import ModelFiles
from lenbeam.models.storage.tensors import Tensors, open_tensors
from lenbeam.tokenizers.tokenizer import (
    JsonTokenizer,
    SentencePieceTokenizer,
    Tokenizer,
    open_pieces,
)

# T5 has no position table to set a limit.
MAX_SOURCE = 4096
MAX_TARGET = 3 * MAX_SOURCE + 10

DEFAULTS: dict[str, Any] = {
    "vocab_size": 32128,
    "d_model": 512,
    "d_kv": 64,
    "d_ff": 2048,
    "num_layers": 6,
    "num_heads": 8,
    "relative_attention_num_buckets": 32,
    "relative_attention_max_distance": 128,
    "layer_norm_epsilon": 1e-6,
    "feed_forward_proj": "relu",
    "pad_token_id": 0,
    "eos_token_id": 1,
}
MT5_DEFAULTS = DEFAULTS | {
    "vocab_size": 250112,
    "d_ff": 1024,
    "num_layers": 8,
    "num_heads": 6,
    "feed_forward_proj": "gated-gelu",
}
BLOCKS = {
    "self_attention": "SelfAttention",
    "cross_attention": "EncDecAttention",
    "feed_forward": "DenseReluDense",
}


def _with_small_forms(capitals: str) -> dict[str, str]:
    return {letter: letter.lower() for letter in capitals}


PROFILE = Profile(
    # t5-small turns many a sentence about travel into a hotel review, but seldom a quoted one.
    framings=(
        Framing("X0: ", "", pattern(r"\s*X0\s*[:\uff1a]?\s*")),  # As a speaker's words.
        Framing('"', '"', pattern(r"^\p{Quotation_Mark}\s*|\s*\p{Quotation_Mark}(?=\W?$)")),
    ),
    training_cutoff=114,
    missing_letters={
        "de": _with_small_forms("ÄÖÜ"),
        "fr": _with_small_forms("ÀÂÇÉÈÊÎÔ") | {"œ": "oe", "ë": "e", "ï": "i"},
        "ro": _with_small_forms("ĂÂÎȘȚŞŢ"),
    },
)


def load(files: ModelFiles, stored: dict[str, Any]) -> Checkpoint:
    path = files.require_tokenizer("tokenizer.json", "spiece.model")
    tokenizer = (
        JsonTokenizer(path) if path.suffix == ".json" else SentencePieceTokenizer(open_pieces(path))
    )
    found = network(files.name, stored, open_tensors(files))
    tasks, own = [], {}
    declared = stored.get("task_specific_params")
    for task in declared.items() if isinstance(declared, dict) else ():
        match task:
            case "summarization", {"prefix": str(prefix)}:
                own[prefix] = read_search_defaults(files.name, task[1], MAX_TARGET)
            case name, {"prefix": str(prefix)} if pair := re.fullmatch(
                r"translation_(.+)_to_(.+)", name
            ):
                tasks.append(Task(pair[1], pair[2], prefix))
    spec = replace(found.spec, unknown=tokenizer.unknown)
    return Checkpoint(
        files.name,
        spec,
        found.read,
        tokenizer,
        tuple(tasks or _tagged_tasks(tokenizer)),
        search_defaults=own,
        profile=PROFILE,
        paths=found.paths,
    )


def _tagged_tasks(tokenizer: Tokenizer) -> list[Task]:
    """MADLAD-400 is told its target by a token such as <2de>. It has <2Latn> and others too."""
    if tokenizer.decode(tokenizer.encode("<2en>")[-1:]).strip() != "<2en>":
        return []  # Listing a vocabulary would slow every other model's start.
    tag = re.compile(r"<2([a-z]{2,3}(?:_[A-Z][a-z]{3})?(?:_[A-Z]{2})?)>")
    found = filter(None, map(tag.fullmatch, tokenizer.vocabularies()[0]))
    return [Task(None, code, f"<2{code}> ") for code in sorted(each[1] for each in found)]


def network(model: str, stored: dict[str, Any], tensors: Tensors) -> Network:
    is_mt5 = stored["model_type"] == "mt5"
    config = Config(model, stored, MT5_DEFAULTS if is_mt5 else DEFAULTS)
    config.values.setdefault("num_decoder_layers", config.values["num_layers"])
    config.values.setdefault("decoder_start_token_id", config.values["pad_token_id"])
    # Older configs say "unscaled" by saying "untied". Newer ones say "tied" whatever they store.
    tied = config.values.get("tie_word_embeddings", True)
    keep_head = is_mt5 or "scale_decoder_outputs" in config.values or ran_as_stored(config, tensors)
    embeddings = Embeddings.find(tensors, "", tied, keep_head=keep_head)
    spec = _spec(
        config, embeddings, not is_mt5 and config.values.get("scale_decoder_outputs", tied)
    )
    buckets = config.integer("relative_attention_num_buckets", 4, 2 * spec.max_distance - 1)
    shapes = spec.weight_shapes()
    tensors.check_layers(spec)

    def read(name: str) -> Array:
        stack, _, rest = name.partition(".")
        if rest != "position_bias":
            stored_name = embeddings.stored_names().get(name) or _stored_name(name, spec)
            return tensors.read(stored_name, shapes[name])
        stored_name = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        return bias_by_distance(tensors.read(stored_name, (buckets, spec.heads)), spec, stack)

    return Network(model, spec, read, paths=tensors.paths)


def bias_by_distance(by_bucket: Array, spec: ModelSpec, stack: str) -> Array:
    buckets = distance_buckets(len(by_bucket), spec.max_distance, stack == "encoder")
    return by_bucket[buckets].T.copy()


def distance_buckets(buckets: int, max_distance: int, both_ways: bool) -> NDArray[np.int64]:
    """The bucket of each (key position - query position) from -max_distance to max_distance.

    Half of one direction's buckets hold a single distance each. The rest widen geometrically.
    """
    offsets = np.arange(-max_distance, max_distance + 1)
    per_side = buckets // 2 if both_ways else buckets
    exact = per_side // 2
    distances = np.abs(offsets) if both_ways else np.maximum(-offsets, 0)
    # In float32, because models were trained with its rounding at the buckets' edges.
    ratios = np.maximum(distances, exact).astype(np.float32) / np.float32(exact)
    growth = np.log(ratios, dtype=np.float64).astype(np.float32) / np.float32(
        math.log(max_distance / exact)
    )
    wide = exact + (growth * np.float32(per_side - exact)).astype(np.int64)
    found = np.where(distances < exact, distances, np.minimum(wide, per_side - 1))
    return np.where(both_ways & (offsets > 0), found + per_side, found)


def _feed_forward(config: Config) -> tuple[Activation, bool]:
    """The activation, and whether it gates. Configs that name them outright are believed."""
    kind = str(config.values["feed_forward_proj"])
    implied = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    if implied not in ACTIVATIONS:
        raise config.refuse("feed_forward_proj")
    config.values.setdefault("dense_act_fn", implied)
    gated = config.values.get("is_gated_act", kind.startswith("gated-"))
    return config.activation("dense_act_fn"), bool(gated)


def _spec(config: Config, embeddings: Embeddings, scaled: bool) -> ModelSpec:
    vocabulary, width = config.integer("vocab_size"), config.integer("d_model")
    activation, gated = _feed_forward(config)
    return ModelSpec(
        vocabulary=vocabulary,
        source_vocabulary=None if embeddings.source == embeddings.target else vocabulary,
        width=width,
        heads=config.integer("num_heads"),
        head_width=config.integer("d_kv"),
        hidden_width=config.integer("d_ff"),
        encoder_layers=config.integer("num_layers", highest=1024),
        decoder_layers=config.integer("num_decoder_layers", highest=1024),
        max_source=MAX_SOURCE,
        max_target=MAX_TARGET,
        norm="rms",
        norm_epsilon=config.number("layer_norm_epsilon", 0, 1),
        pre_norm=True,
        final_norm=True,
        positions="relative",
        max_distance=config.integer("relative_attention_max_distance"),
        activation=activation,
        gated=gated,
        biases=False,
        tied_output=embeddings.output == embeddings.target,
        output_scale=width**-0.5 if scaled else 1.0,
        start=config.integer("decoder_start_token_id", 0, vocabulary - 1),
        eos=config.integer("eos_token_id", 0, vocabulary - 1),
        pad=config.integer("pad_token_id", 0, vocabulary - 1),
        unknown=None,
        keep_float32=("feed_forward.out",) if gated else (),
    )


def _stored_name(name: str, spec: ModelSpec) -> str:
    if name.endswith(".final_norm.weight"):
        return name.replace("final_norm", "final_layer_norm")
    stack, _, layer, block, part, _ = name.split(".")
    place = min(list(BLOCKS).index(block), 1 if stack == "encoder" else 2)
    prefix = f"{stack}.block.{layer}.layer.{place}"
    if part == "norm":
        return f"{prefix}.layer_norm.weight"
    if block == "feed_forward":
        parts = {"hidden": "wi_0" if spec.gated else "wi", "linear": "wi_1", "out": "wo"}
    else:
        parts = {"query": "q", "key": "k", "value": "v", "out": "o"}
    return f"{prefix}.{BLOCKS[block]}.{parts[part]}.weight"
