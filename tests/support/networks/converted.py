"""Small models with random weights, written by CTranslate2's own code, of whatever release.

`python -I tests/support/networks/converted.py RELEASE`, with that release installed, writes its
sample into tests/fixtures/ctranslate2. For 1.20.1 that takes Python 3.7, which this file keeps to.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from ctranslate2.specs import TransformerSpec, common_spec, model_spec

SAMPLES = Path(__file__).parents[2] / "fixtures/ctranslate2"
LETTERS = ["<unk>", "<blank>", "<s>", "</s>", *"abcdefgh"]
HEADS = 2
DISTANCE = 3  # Of Shaw's positions.


def randomise(spec, source, target, width=16, *, shaw=False, unbiased=()):
    """`source` and `target` are the vocabularies. Equal ones share their embedding."""
    chance = np.random.RandomState(0)

    def fill(layer, name, value):
        *scope, last = name.split("/")
        rows = {"self_attention/linear_0": 3 * width, "attention/linear_1": 2 * width}
        rows = rows.get("/".join(scope[-2:]), width)
        if len(scope) == 2 and scope[1].startswith(("embeddings", "projection")):
            rows = len(source if scope[0] == "encoder" else target)
        if shaw and last.startswith("relative_position") and "self_attention" in scope:
            shape = (2 * DISTANCE + 1, width // HEADS)
        elif value is None or (last == "bias" and not set(scope) & set(unbiased)):
            shape = (rows, width) if last == "weight" else (rows,)
        else:
            return
        values = (last == "gamma") + 0.4 * chance.standard_normal(shape)
        setattr(layer, last, values.astype(np.float32))

    model_spec.visit_spec(spec, fill)
    if source == target:
        embeddings = spec.encoder.embeddings
        first = embeddings[0] if isinstance(embeddings, list) else embeddings
        first.weight = spec.decoder.embeddings.weight.copy()
    for token in "</s>", "<unk>":  # So that outputs end, and have unknown words.
        spec.decoder.projection.bias[target.index(token)] += 1.5
    if hasattr(spec, "register_vocabulary"):
        spec.register_vocabulary("source", source)
        spec.register_vocabulary("target", target)
    else:
        spec.register_source_vocabulary(source)
        spec.register_target_vocabulary(target)
    return spec


def save(spec, folder, quantization=None):
    folder.mkdir(parents=True, exist_ok=True)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))
    return folder


def write_sample(release):
    """Each has what that release stored in a way of its own."""
    folder, quantization = SAMPLES / release, None
    shutil.rmtree(folder, ignore_errors=True)
    if release.startswith("1."):  # As the first Argos packages are.
        spec = TransformerSpec(1, HEADS, with_relative_position=True)
        randomise(spec, LETTERS, LETTERS, shaw=True)
        spec.encoder.embeddings.multiply_by_sqrt_depth = True
        spec.decoder.embeddings.multiply_by_sqrt_depth = True
        quantization = "int8"
    else:
        swish = common_spec.Activation.SWISH
        spec = TransformerSpec(
            (1, 2), HEADS, pre_norm=False, activation=swish, alignment_layer=0, alignment_heads=0
        )
        source, target = ["[UNK]", *LETTERS[2:]], ["[UNK]", *LETTERS]
        randomise(spec, source, target, 8)
        spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = False
        if release.startswith("2."):
            spec.unk_token, spec.with_source_eos, spec.with_target_bos = "[UNK]", True, False
        else:
            spec.config.unk_token, spec.config.add_source_bos = "[UNK]", True
            spec.decoder.start_from_zero_embedding = True
    save(spec, folder, quantization)


if __name__ == "__main__":
    write_sample(sys.argv[1])
