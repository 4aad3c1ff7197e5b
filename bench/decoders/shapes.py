"""Published decoder-only models' shapes, with random weights and SmolLM2's tokenizer."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

from lenbeam.models.importers import causal
from tests.support.paths import ROOT

SMOL = "HuggingFaceTB/SmolLM2-{}-Instruct"
FOLDER = ROOT / "build" / "decoders"  # What is made there is kept between runs.
SPREAD = 0.02


class Shape(NamedTuple):
    family: str
    layers: int
    width: int
    hidden_width: int
    heads: int
    key_heads: int
    head_width: int
    vocabulary: int

    def matrices(self) -> dict[str, tuple[int, int]]:
        """Those of one layer, as [outputs, inputs]."""
        queries, keys = self.heads * self.head_width, self.key_heads * self.head_width
        return {
            "self_attention.query": (queries, self.width),
            "self_attention.key": (keys, self.width),
            "self_attention.value": (keys, self.width),
            "self_attention.out": (self.width, queries),
            "feed_forward.hidden": (self.hidden_width, self.width),
            "feed_forward.linear": (self.hidden_width, self.width),
            "feed_forward.out": (self.width, self.hidden_width),
        }

    def norms(self) -> dict[str, int]:
        norms = dict.fromkeys(["self_attention.norm", "feed_forward.norm"], self.width)
        if causal.FAMILIES[self.family].head_norm:
            heads = ["self_attention.query_norm", "self_attention.key_norm"]
            norms |= dict.fromkeys(heads, self.head_width)
        return norms


# Each name gets its model's own prompt. LMT-60-0.6B is Qwen3-0.6B, trained further.
SHAPES = {
    "LMT-60-0.6B": Shape("qwen3", 28, 1024, 3072, 16, 8, 128, 151_936),
    "Hy-MT2-1.8B": Shape("hunyuan_v1_dense", 32, 2048, 6144, 16, 4, 128, 120_818),
}
SMOL_360M = Shape("llama", 32, 960, 2560, 15, 5, 64, 49_152)


def named(name: str, *, quick: bool) -> tuple[str, Shape]:
    return (f"{name}-quick", SHAPES[name]._replace(layers=1)) if quick else (name, SHAPES[name])


def saved(name: str, shape: Shape) -> Path:
    """Returns its folder, as transformers would save it in bfloat16."""
    folder = FOLDER / name
    if (folder / "config.json").exists():  # Which is written last.
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    for file in "tokenizer.json", "tokenizer_config.json":
        shutil.copyfile(hf_hub_download(SMOL.format("135M"), file), folder / file)
    save_file(_weights(shape), folder / "model.safetensors")
    config = {
        "model_type": shape.family,
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.width,
        "intermediate_size": shape.hidden_width,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.key_heads,
        "head_dim": shape.head_width,
        "vocab_size": shape.vocabulary,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def _weights(shape: Shape) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)

    def matrix(size):
        return (SPREAD * random.standard_normal(size, np.float32)).astype(ml_dtypes.bfloat16)

    # All layers have the same values, which takes a step no less time.
    layer = {name: matrix(size) for name, size in shape.matrices().items()}
    layer |= {name: np.ones(size, np.float32) for name, size in shape.norms().items()}
    names = causal.NAMES | dict(causal.FAMILIES[shape.family].names)
    weights = {
        f"model.layers.{index}.{names[name]}.weight": values
        for index in range(shape.layers)
        for name, values in layer.items()
    }
    weights["model.embed_tokens.weight"] = matrix((shape.vocabulary, shape.width))
    weights["model.norm.weight"] = np.ones(shape.width, np.float32)
    return weights
