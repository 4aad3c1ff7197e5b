"""Transformers in Marian's own files, with self-attention or an SSRU in the decoder."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

from lenbeam._util import cache
from lenbeam.errors import ModelError
from lenbeam.languages import short_code
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.importers.bart import fairseq_sinusoids
from lenbeam.models.importers.config import Config
from lenbeam.models.importers.marian.files import MarianFiles
from lenbeam.models.importers.marian.shortlist import read_shortlist
from lenbeam.models.importers.marian.vocabulary import read_vocabulary
from lenbeam.models.importers.marian.weights import open_items, read_bytes
from lenbeam.models.profile import Profile
from lenbeam.models.shortlist import Shortlist, with_spellings
from lenbeam.models.spec import Array, ModelSpec
from lenbeam.tokenizers.tokenizer import (
    UNKNOWN_TEXT,
    RenumberedTokenizer,
    SentencePieceTokenizer,
    Tokenizer,
    check_numbered,
    open_pieces,
)

MAX_SOURCE = 1024  # Sinusoids set no limit of their own.
MAX_TARGET = 3 * MAX_SOURCE + 10
SETTINGS = "special:model.yml"
EOS_TEXT = "</s>"
DEFAULTS = {"transformer-heads": 8, "transformer-dim-ffn": 2048}
# The values that lenbeam implements. The first is Marian's default.
CHOICES: dict[str, tuple[object, ...]] = {
    "type": ("transformer",),
    "transformer-decoder-autoreg": ("self-attention", "rnn"),
    "transformer-ffn-activation": ("swish", "relu"),
    "transformer-ffn-depth": (2,),
    "transformer-decoder-ffn-depth": (0, 2),
    # "d" is dropout, "a" the residual sum, and "n" a norm. Marian's versions disagree on what a
    # norm before self-attention does.
    "transformer-preprocess": ("", "d"),
    "transformer-postprocess": ("dan", "an"),
    "transformer-postprocess-top": ("", "d"),
    "transformer-postprocess-emb": ("d", "", "n", "nd", "dn"),
}
MUST_BE_OFF = """right-left ulr layer-normalization factors-dim-emb lemma-dim-emb lemma-dependency
    transformer-no-affine transformer-no-bias transformer-no-projection transformer-pool
    transformer-rnn-projection transformer-tied-layers transformer-train-position-embeddings"""
UNTRAINED_ON_CAPITALS = "zh", "ja", "ko"  # As targets, in Mozilla's first recipe for them.
BLOCKS = {"self_attention": "self", "cross_attention": "context", "feed_forward": "ffn"}
MATRICES = {"query": "q", "key": "k", "value": "v", "hidden": "1", "candidate": "", "forget": "f"}


def load_marian(name: str, files: MarianFiles) -> Checkpoint:
    path = files.weights
    items = functools.cache(lambda: open_items(path))

    def contents() -> tuple[dict[str, Any], list[str]]:
        if SETTINGS not in items():
            raise ModelError(f"{path} is not a model of Marian's: it lacks {SETTINGS}")
        return _read_yaml(path, items()[SETTINGS]().tobytes().rstrip(b"\0")), list(items())

    settings, names = cache.remember([path], "marian", tuple[dict[str, Any], list[str]], contents)
    tokenizer, sizes, eos, tags = _tokenizer(files)
    spec = _spec(Config(str(path), settings, DEFAULTS), names, eos, tokenizer.unknown)
    if sizes != (spec.source_tokens(), spec.vocabulary):
        raise ModelError(
            f"{path} has vocabularies of {spec.source_tokens():,} and {spec.vocabulary:,} tokens, "
            f"but those beside it have {sizes[0]:,} and {sizes[1]:,}: they are another model's"
        )
    shapes = spec.weight_shapes()
    stored = {each: _stored_name(each, spec, names) for each in shapes if "positions" not in each}
    _check_names(path, wanted=set(stored.values()), present=set(names))

    def read(weight: str) -> Array:
        if weight not in stored:
            return fairseq_sinusoids(0, *shapes[weight])
        values = items()[stored[weight]]()
        shape = shapes[weight]
        if len(shape) == 1:
            values = values.ravel()
        elif not stored[weight].endswith(("Wemb", "_Wt")):
            values = values.T
        if values.shape != shape or values.dtype.kind != "f":
            raise ModelError(f"{path}: {stored[weight]} does not fit the model's settings")
        return np.require(values, np.float32, ["C", "W"])

    def shortlist() -> Shortlist:
        assert files.shortlist
        listed = read_shortlist(files.shortlist, *sizes, copies=_share_vocabulary(files))
        return listed if listed.copies else with_spellings(listed, *tokenizer.vocabularies())

    source, target = files.pair
    tagged_tasks = tuple(Task(source, tag[2:-2], f"{tag} ") for tag in tags)  # Such as >>deu<<.
    return Checkpoint(
        name,
        spec,
        read,
        tokenizer,
        tagged_tasks or (Task(source, target, ""),),
        profile=_profile(spec, settings, names, target, has_shortlist=bool(files.shortlist)),
        paths=tuple(files.paths()),
        shortlist=shortlist if files.shortlist else None,
        release=items.cache_clear,
    )


def _check_names(path: Path, *, wanted: set[str], present: set[str]) -> None:
    for name in sorted(wanted ^ present):
        if name in wanted:
            raise ModelError(f"{path} lacks the weight {name}")
        if not re.fullmatch(r"special:.*|.*_QuantMultA", name):
            raise ModelError(f"{path} has the unsupported weight {name!r:.80}")


def _profile(
    spec: ModelSpec,
    settings: dict[str, Any],
    names: list[str],
    target: str | None,
    *,
    has_shortlist: bool,
) -> Profile:
    """A student has an SSRU. Firefox's also have the scales of its int8 arithmetic."""
    if not spec.ssru:
        return Profile()
    layer = str(settings.get("transformer-guided-alignment-layer"))  # From 1, or "last".
    is_numbered = layer.isdecimal() and 0 < int(layer) <= spec.decoder_layers
    guided_layer = (int(layer) if is_numbered else spec.decoder_layers) - 1
    is_firefoxs = any(name.endswith("_QuantMultA") for name in names)
    return Profile(
        guided_head=guided_layer * spec.heads,  # Marian guides a layer's first head.
        knows_capitals=is_firefoxs and short_code(target or "en") not in UNTRAINED_ON_CAPITALS,
        closes_quotations=is_firefoxs,
        preset="fast" if has_shortlist else "exact",
        is_greedy=is_firefoxs,
    )


def _read_yaml(path: Path, text: bytes) -> dict[str, Any]:
    import yaml

    try:
        found = yaml.load(text, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise ModelError(f"{path} is damaged: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise ModelError(f"{path} is damaged: its YAML is no mapping")
    return {str(key): value for key, value in found.items()}


def _share_vocabulary(files: MarianFiles) -> bool:
    return len(set(files.numbers or (files.source, files.target))) == 1


def _tokenizer(files: MarianFiles) -> tuple[Tokenizer, tuple[int, int], int, list[str]]:
    """Also the sizes of its two vocabularies, EOS, and the tags that ask for a target language."""
    pieces = functools.cache(lambda path: open_pieces(path, read_bytes))
    source, target = pieces(files.source), pieces(files.target)
    if not files.numbers:
        if source.eos_id() != target.eos_id() or target.eos_id() < 0:
            raise ModelError(f"{files.source} and {files.target} must have {EOS_TEXT}, with one id")
        sizes = len(source), len(target)
        return SentencePieceTokenizer(source, target), sizes, target.eos_id(), []

    reads, writes = map(functools.cache(read_vocabulary), files.numbers)
    for path, found in zip(files.numbers, (reads, writes), strict=True):
        if EOS_TEXT not in found or UNKNOWN_TEXT not in found:
            raise ModelError(f"{path} must have both {EOS_TEXT} and {UNKNOWN_TEXT}")
    check_numbered(source, reads, (files.source, files.numbers[0]))
    eos = writes[EOS_TEXT]
    if eos != reads[EOS_TEXT]:
        raise ModelError(f"{files.numbers[0]} and {files.numbers[1]} must give {EOS_TEXT} one id")
    tags = {tag: reads[tag] for tag in filter(re.compile(r">>\w+<<").fullmatch, reads)}
    sizes = max(reads.values()) + 1, max(writes.values()) + 1
    return RenumberedTokenizer((source, reads), (target, writes), tags), sizes, eos, list(tags)


def _spec(config: Config, names: list[str], eos: int, unknown: int | None) -> ModelSpec:
    values = config.values
    for key, choices in CHOICES.items():
        if values.setdefault(key, choices[0]) not in choices:
            raise config.refuse(key)
    if switched_on := next(filter(values.get, MUST_BE_OFF.split()), None):
        raise config.refuse(switched_on)
    ssru = values["transformer-decoder-autoreg"] == "rnn"
    if ssru and values.get("dec-cell") != "ssru":
        raise config.refuse("dec-cell")

    width, heads = config.integer("dim-emb", 2, 1 << 14), config.integer("transformer-heads")
    if width % heads:
        raise config.refuse("transformer-heads", ", which does not divide dim-emb")
    hidden = config.integer("transformer-dim-ffn")
    if values.get("transformer-decoder-dim-ffn") not in (None, 0, hidden):
        raise config.refuse("transformer-decoder-dim-ffn", ", which differs from the encoder's")
    match values.get("dim-vocabs"):
        case [int(source), int(target)] if eos < min(source, target):
            pass
        case _:
            raise config.refuse("dim-vocabs")
    return ModelSpec(
        vocabulary=target,
        source_vocabulary=None if "Wemb" in names else source,
        width=width,
        heads=heads,
        head_width=width // heads,
        hidden_width=hidden,
        encoder_layers=config.integer("enc-depth", highest=1024),
        decoder_layers=config.integer("dec-depth", highest=1024),
        max_source=MAX_SOURCE,
        max_target=MAX_TARGET,
        norm="layer",
        norm_epsilon=1e-6,
        pre_norm=False,
        final_norm=False,
        embedding_norm="n" in values["transformer-postprocess-emb"],
        positions="absolute",
        zero_start=True,
        ssru=ssru,
        activation=config.activation("transformer-ffn-activation"),
        biases=True,
        output_bias=not values.get("output-omit-bias"),
        tied_output=bool(values.get("tied-embeddings") or values.get("tied-embeddings-all")),
        embedding_scale=width**0.5,
        attention_scale=(width // heads) ** -0.5,
        start=eos,
        eos=eos,
        pad=eos,
        unknown=unknown,
        narrowing_beam=True,
    )


def _stored_name(name: str, spec: ModelSpec, names: list[str]) -> str:
    stack, *path = name.split(".")
    norm = "ln_scale" if name.endswith("weight") else "ln_bias"
    match path:
        case _ if stack == "output_bias":
            return "decoder_ff_logit_out_b"
        case _ if stack == "output_weight":  # Older versions store its transpose.
            older = "decoder_ff_logit_out_W"
            return older if older in names else f"{older}t"
        case ["weight"] if not spec.source_vocabulary:
            return "Wemb"
        case ["weight"]:
            return "decoder_Wemb" if stack == "embedding" else "encoder_Wemb"
        case ["embedding_norm", _]:
            return f"{stack}_emb_{norm}_pre"
    _, layer, block, part, kind = path
    prefix = f"{stack}_l{int(layer) + 1}_{BLOCKS.get(block, 'rnn')}"
    attends = block.endswith("attention")
    if part == "norm":
        return f"{prefix}_{'Wo' if attends else 'ffn'}_{norm}"
    letter = "W" if kind == "weight" else "b"
    return f"{prefix}_{letter}{MATRICES.get(part, 'o' if attends else '2')}"
