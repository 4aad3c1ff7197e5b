"""CTranslate2 folders with the shapes of real models and random weights, for timing alone."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec, model_spec
from tokenizers import Tokenizer

from bench.contenders import MODEL


class Shape(NamedTuple):
    layers: int
    width: int
    vocabulary: int
    pre_norm: bool
    activation: Activation
    lines: int  # To time it on.


SHAPES = {
    "marian-base": Shape(6, 512, 58_100, False, Activation.SWISH, 256),
    "nllb-600m": Shape(12, 1024, 256_206, True, Activation.RELU, 64),
}
SEARCH = {"beam_size": 4, "min_decoding_length": 30, "max_decoding_length": 30}


def named(name: str, *, quick: bool) -> Shape:
    """With `quick`, it has one layer, and no more tokens than the sources need."""
    return SHAPES[name]._replace(layers=1, vocabulary=32_200) if quick else SHAPES[name]


def sources(shape: Shape, lines: list[str]) -> list[list[str]]:
    """They have their real lengths."""
    tokenizer = Tokenizer.from_pretrained(MODEL)
    return [list(map(str, each.ids)) for each in tokenizer.encode_batch(lines[: shape.lines])]


def save(shape: Shape, folder: Path) -> None:
    """Its tokens are the numbers."""
    width, chance = shape.width, np.random.default_rng(0)
    spec = TransformerSpec.from_config(
        shape.layers, width // 64, pre_norm=shape.pre_norm, activation=shape.activation
    )
    embeddings = 0.03 * chance.standard_normal((shape.vocabulary, width), np.float32)
    sizes = {  # In widths.
        "self_attention/linear_0": (3, 1),
        "attention/linear_1": (2, 1),
        "ffn/linear_0": (4, 1),
        "ffn/linear_1": (1, 4),
    }

    def fill(layer, name, value):
        *scope, last = name.split("/")
        rows, columns = (width * size for size in sizes.get("/".join(scope[-2:]), (1, 1)))
        if last == "weight" and scope[-1].startswith(("embeddings", "projection")):
            layer.weight = embeddings.copy()
        elif last == "weight":
            layer.weight = 0.03 * chance.standard_normal((rows, columns), np.float32)
        elif last in ("gamma", "beta") or (last == "bias" and scope[-1] != "projection"):
            setattr(
                layer, last, (last == "gamma") + 0.03 * chance.standard_normal(rows, np.float32)
            )

    model_spec.visit_spec(spec, fill)
    tokens = ["<unk>", "<s>", "</s>", *map(str, range(3, shape.vocabulary))]
    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    spec.validate()
    spec.optimize("int8")
    spec.save(str(folder))
