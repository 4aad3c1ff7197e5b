"""A model of the shape of Firefox's `tiny`, with random weights, for timing alone.

Every engine must write as many tokens as every other. So the last feed-forward block is given a few
units that each turn one token into the next, and any source gives the same sentence.
"""

import gzip
import itertools
import json
import re
from pathlib import Path

import numpy as np
import sentencepiece
import yaml

from lenbeam.models.importers.bart import fairseq_sinusoids
from tests.support.marian import firefox

LENGTH = 28  # With EOS: about the mean of a news sentence.
INT8 = "model.ende.intgemm.alphas.bin"


def _random_weights(settings, chance):
    width, hidden = settings["dim-emb"], settings["transformer-dim-ffn"]
    weights = {"Wemb": chance.standard_normal((settings["dim-vocabs"][0], width), np.float32) / 4}
    weights["decoder_ff_logit_out_b"] = np.zeros((1, len(weights["Wemb"])), np.float32)
    attention = {f"W{part}": (width, width) for part in "qkvo"}
    feed_forward = {"W1": (width, hidden), "W2": (hidden, width)}
    recurrence = {"W": (width, width), "Wf": (width, width)}
    stacks = {
        "encoder": {"self": attention, "ffn": feed_forward},
        "decoder": {"rnn": recurrence, "context": attention, "ffn": feed_forward},
    }
    for stack, blocks in stacks.items():
        layers = range(1, settings[f"{stack[:3]}-depth"] + 1)
        for layer, (block, matrices) in itertools.product(layers, blocks.items()):
            prefix = f"{stack}_l{layer}_{block}_"
            for name, shape in matrices.items():
                weights[prefix + name] = 0.01 * chance.standard_normal(shape, np.float32)
                if name != "W":
                    weights[f"{prefix}b{name[1:]}"] = np.zeros((1, shape[1]), np.float32)
            norm = prefix + ("Wo" if matrices is attention else "ffn")
            weights[f"{norm}_ln_scale"] = np.ones((1, width), np.float32)
            weights[f"{norm}_ln_bias"] = np.zeros((1, width), np.float32)
    return weights


def pieces(folder: Path) -> sentencepiece.SentencePieceProcessor:
    return sentencepiece.SentencePieceProcessor(str(folder / "vocab.ende.spm"))


def fitting(lines: list[str], folder: Path) -> list[str]:
    """Those for which the model's one sentence passes every cap, and lenbeam's length guard."""
    encode = pieces(folder).encode
    plain = (line for line in dict.fromkeys(lines) if not re.search(r"\d", line))
    return [line for line in plain if 12 <= len(encode(line)) <= 60]


def save(given: Path, parent: Path, changes: dict | None = None) -> Path:
    """From Firefox's settings, vocabulary and shortlist in `given`.

    It returns the model's folder. Beside that is model.npz, in float32.
    """
    (folder := parent / "ende").mkdir()
    for name, stored in ("vocab.ende.spm", "vocab.*"), ("lex.50.50.ende.s2t.bin", "lex.*"):
        (folder / name).write_bytes(gzip.decompress(next(given.glob(f"{stored}.gz")).read_bytes()))
    settings = json.loads((given / "tiny.metadata.json").read_text())["modelConfig"]
    settings |= changes or {}
    weights = _random_weights(settings, np.random.default_rng(0))
    cut = pieces(folder)
    # Whole words among the 50 tokens that the shortlist always has, so they are cut the same again.
    words = [token for token in range(2, 50) if cut.encode(cut.decode([token])) == [token]]
    written = [*words[: LENGTH - 1], cut.eos_id()]
    assert len(written) == LENGTH

    width, embeddings = settings["dim-emb"], weights["Wemb"]
    inputs = np.vstack([fairseq_sinusoids(0, 1, width), embeddings[written[:-1]]])
    inputs = (inputs - inputs.mean(axis=1, keepdims=True)) / inputs.std(axis=1, keepdims=True)
    last = f"decoder_l{settings['dec-depth']}_ffn_"
    weights[f"{last}W1"][:, :LENGTH] = inputs.T * 4 / width
    weights[f"{last}b1"][:, :LENGTH] = -2
    weights[f"{last}W2"][:LENGTH] = 8 * embeddings[written]
    weights["special:model.yml"] = np.frombuffer(yaml.safe_dump(settings).encode() + b"\0", np.int8)
    np.savez(npz := parent / "model.npz", **weights)
    firefox.quantize(npz, folder / INT8)
    return folder
