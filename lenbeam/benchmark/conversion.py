"""Writes a model in CTranslate2's format. Its own converters need PyTorch, and this does not.

It undoes lenbeam/models/importers/ctranslate2/converted.py, with the same tables of names.
"""

from pathlib import Path
from typing import Any

import numpy as np

from lenbeam.models.checkpoint import Network
from lenbeam.models.importers.ctranslate2.converted import ACTIVATIONS, BLOCKS, MATRICES, NORMS
from lenbeam.models.importers.t5 import distance_buckets
from lenbeam.models.spec import Architecture, Array, ModelSpec

T5_BUCKETS = 32  # Every published model of that family has so many.


def obstacle(spec: Architecture) -> str | None:
    """Returns why CTranslate2 cannot run such a model, or None if it can."""
    if not isinstance(spec, ModelSpec):
        return "it runs no recurrent model"
    if spec.is_decoder_only():
        return "lenbeam converts no decoder-only model to its format"
    if spec.ssru:
        return "it runs no decoder with an SSRU, which Firefox's models have"
    if spec.cross_concat or spec.length_encoding:
        return "it runs no decoder that is told a length"
    return None


def convert(network: Network, start: int, folder: Path, precision: str) -> None:
    """Each token is named by its number. `start` is the decoder's first token."""
    spec = network.spec
    assert isinstance(spec, ModelSpec)
    converted = _empty_model(spec)
    weights = _Weights(network)
    for stack, _, _ in spec.stacks():
        _fill_stack(getattr(converted, stack), stack, spec, weights)
    _fill_ends(converted, spec, weights)

    converted.register_source_vocabulary(list(map(str, range(spec.source_tokens()))))
    converted.register_target_vocabulary(list(map(str, range(spec.vocabulary))))
    config = converted.config
    config.bos_token = config.decoder_start_token = str(start)
    config.eos_token = str(spec.eos)
    config.unk_token = str(spec.pad if spec.unknown is None else spec.unknown)
    config.layer_norm_epsilon = spec.norm_epsilon
    converted.validate()
    converted.optimize(quantization=precision)
    converted.save(str(folder))


class _Weights:
    def __init__(self, network: Network) -> None:
        self.read = network.read
        self._names = network.spec.weight_shapes()

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def fill_norm(self, norm: Any, prefix: str) -> None:
        norm.gamma = self.read(f"{prefix}.weight")
        if f"{prefix}.bias" in self:
            norm.beta = self.read(f"{prefix}.bias")

    def fill_linear(self, linear: Any, prefixes: list[str]) -> None:
        """It keeps matrices that read the same input as one."""
        for kind in "weight", "bias":
            if f"{prefixes[0]}.{kind}" in self:
                parts = [self.read(f"{prefix}.{kind}") for prefix in prefixes]
                setattr(linear, kind, np.concatenate(parts))


def _empty_model(spec: ModelSpec) -> Any:
    from ctranslate2.specs import TransformerSpec

    return TransformerSpec.from_config(
        (spec.encoder_layers, spec.decoder_layers),
        spec.heads,
        with_relative_position=spec.positions == "shaw",
        relative_attention_bias=spec.positions == "relative",
        pre_norm=spec.pre_norm,
        no_final_norm=not spec.final_norm,
        activation=next(code for code, name in ACTIVATIONS.items() if name == spec.activation),
        layernorm_embedding=spec.embedding_norm,
        ffn_glu=spec.gated,
        rms_norm=spec.norm == "rms",
    )


def _fill_ends(converted: Any, spec: ModelSpec, weights: _Weights) -> None:
    """Fills the embeddings and the output layer."""
    encoder, decoder = converted.encoder, converted.decoder
    embedding = weights.read("embedding.weight")
    decoder.embeddings.weight = embedding
    encoder.embeddings[0].weight = (
        weights.read("source_embedding.weight") if spec.source_vocabulary else embedding
    )
    decoder.projection.weight = embedding if spec.tied_output else weights.read("output_weight")
    if spec.output_bias:
        decoder.projection.bias = weights.read("output_bias")
    if spec.output_scale != 1:
        decoder.scale_outputs = spec.output_scale
    decoder.start_from_zero_embedding = spec.zero_start


def _fill_stack(target: Any, stack: str, spec: ModelSpec, weights: _Weights) -> None:
    target.scale_embeddings = spec.embedding_scale != 1 and spec.embedding_scale
    if spec.positions == "absolute":
        target.position_encodings.encodings = weights.read(f"{stack}.positions")
    for ours, theirs in NORMS.items():
        if f"{stack}.{ours}.weight" in weights:
            weights.fill_norm(getattr(target, theirs), f"{stack}.{ours}")
    for number, layer in enumerate(target.layer):
        for ours, theirs in BLOCKS.items():
            prefix = f"{stack}.layers.{number}.{ours}"
            if f"{prefix}.norm.weight" in weights:
                _fill_block(getattr(layer, theirs), ours, prefix, spec, weights)
        attention = layer.self_attention
        if spec.positions == "relative":
            by_distance = weights.read(f"{stack}.position_bias")
            attention.relative_attention_bias = _by_bucket(by_distance, stack, spec)
            attention.relative_attention_max_distance = np.int32(spec.max_distance)
        elif spec.positions == "shaw":
            prefix = f"{stack}.layers.{number}.self_attention"
            attention.relative_position_keys = weights.read(f"{prefix}.relative_keys")
            attention.relative_position_values = weights.read(f"{prefix}.relative_values")


def _fill_block(block: Any, kind: str, prefix: str, spec: ModelSpec, weights: _Weights) -> None:
    weights.fill_norm(block.layer_norm, f"{prefix}.norm")
    joined: dict[str, list[str]] = {}
    for matrix, (stored, _, _) in MATRICES[kind].items():
        if f"{prefix}.{matrix}.weight" in weights:
            joined.setdefault(stored, []).append(f"{prefix}.{matrix}")
    is_attention = kind != "feed_forward"
    for stored, prefixes in joined.items():
        linear = block.linear[int(stored)] if is_attention else getattr(block, f"linear_{stored}")
        weights.fill_linear(linear, prefixes)
    if is_attention:
        block.queries_scale = spec.attention_scale


def _by_bucket(by_distance: Array, stack: str, spec: ModelSpec) -> Array:
    table = np.zeros((T5_BUCKETS, spec.heads), np.float32)
    table[distance_buckets(T5_BUCKETS, spec.max_distance, stack == "encoder")] = by_distance.T
    return table
