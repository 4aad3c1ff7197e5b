"""An Argos package of the published ones' shape, with random weights, for timing alone.

Every engine must write as many tokens as every other. So, as in student.py, a few units of the last
feed-forward block each turn one token into the next, and any source gives the same sentence.
"""

import json
from pathlib import Path

import numpy as np
import sentencepiece
from ctranslate2.specs import TransformerSpec, model_spec

LAYERS, WIDTH, HEADS, VOCABULARY, DISTANCE = 6, 512, 8, 32_000, 20
LENGTH = 28  # With EOS: about the mean of a news sentence.
SIZES = {  # In widths.
    "self_attention/linear_0": (3, 1),
    "attention/linear_1": (2, 1),
    "ffn/linear_0": (4, 1),
    "ffn/linear_1": (1, 4),
}


def save(folder: Path, lines: list[str]) -> str:
    """Its pieces are learnt from `lines`. Gives the sentence that it writes."""
    (folder / "model").mkdir(parents=True)
    with (folder / "sentencepiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=file, vocab_size=8000, minloglevel=2
        )
    own = sentencepiece.SentencePieceProcessor(model_file=file.name)
    tokens = own.id_to_piece(list(range(len(own))))  # <unk>, <s> and </s> come first.
    words = [n for n, t in enumerate(tokens) if t[0] == "▁" and t[1:].isalpha() and t.islower()]
    written = [*words[: LENGTH - 1], own.eos_id()]
    tokens += (f"▁spare{n}" for n in range(len(tokens), VOCABULARY))

    chance = np.random.default_rng(0)
    embeddings = chance.standard_normal((VOCABULARY, WIDTH), np.float32) / 4
    spec = TransformerSpec.from_config(LAYERS, HEADS, with_relative_position=True)

    def fill(layer, name, _):
        *scope, last = name.split("/")
        rows, columns = (WIDTH * size for size in SIZES.get("/".join(scope[-2:]), (1, 1)))
        if last == "weight" and scope[-1].startswith(("embeddings", "projection")):
            layer.weight = embeddings.copy()
        elif last == "weight":
            layer.weight = 0.01 * chance.standard_normal((rows, columns), np.float32)
        elif last.startswith("relative_position") and "self_attention" in scope:
            shape = 2 * DISTANCE + 1, WIDTH // HEADS
            setattr(layer, last, 0.01 * chance.standard_normal(shape, np.float32))
        elif last in ("gamma", "beta") or (last == "bias" and scope[-1] != "projection"):
            setattr(layer, last, np.full(rows, last == "gamma", np.float32))

    model_spec.visit_spec(spec, fill)
    # The runner-up repeats a token, so the other hypotheses end just after the best one.
    block, inputs = spec.decoder.layer[-1].ffn, embeddings[[own.bos_id(), *written[:-1]]]
    block.linear_0.weight[:LENGTH] = inputs / inputs.std(axis=1, keepdims=True) * 4 / WIDTH
    block.linear_0.bias[:LENGTH] = -2
    block.linear_1.weight[:, :LENGTH] = WIDTH**0.5 * embeddings[written].T
    spec.decoder.layer_norm.gamma *= 0.15
    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    spec.validate()
    spec.optimize("int8")
    spec.save(str(folder / "model"))
    languages = {"from_code": "en", "from_name": "English", "to_code": "de", "to_name": "German"}
    versions = {"package_version": "1.0", "argos_version": "1.9.0"}
    (folder / "metadata.json").write_text(json.dumps(versions | languages))
    return own.decode(written[:-1])
