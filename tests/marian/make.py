"""Makes the models in this folder with Marian, and records what it and fxtranslate say with them.

make marian-tools && .venv/bin/python -m tests.marian.make
"""

import json
import shutil
import tempfile
from pathlib import Path

import sentencepiece

from tests import toy
from tests.marian import engines, firefox

HERE = Path(__file__).parent
TRAINING = (
    "--dim-emb 32 --transformer-heads 2 --transformer-dim-ffn 48 --mini-batch 32 --after 1200u "
    "--learn-rate 0.005 --lr-warmup 50 --label-smoothing 0.1 "
)
PIECES = ["--sentencepiece-options=--hard_vocab_limit=false --normalization_rule_name=identity"]
# Between them, they have each option that lenbeam implements.
MODELS = {
    "student": (["vocab.spm"] * 2, 40, f"{engines.STUDENT} --enc-depth 1 --dec-depth 2"),
    "two-sided": (
        ["srcvocab.spm", "trgvocab.spm"],
        40,
        "--enc-depth 1 --dec-depth 1 --transformer-postprocess-emb n --output-omit-bias",
    ),
}
# Some are longer than any that it has seen, so that it has its doubts.
LINES = [*toy.pairs(30, seed=5)[0], "ka lo mi nu ka", "pe nu lo lo", "kalo"]


def make(folder, texts, names, size, options):
    shutil.rmtree(folder, ignore_errors=True)
    engines.train(folder, texts, names, size, TRAINING, options, PIECES)
    model, vocabularies = folder / "model.npz", [folder / name for name in names]
    source, target = (sentencepiece.SentencePieceProcessor(str(each)) for each in vocabularies)
    pairs = [
        (written, read, 0.5)
        for word, translation in toy.WORDS.items()
        for read in source.encode(word, out_type=str)
        for written in target.encode(translation, out_type=str)
    ]
    engines.convert_shortlist(pairs, vocabularies, shortlist := folder / "lex.s2t.bin", 3)
    results = {f"beam {beam}": engines.decode(model, vocabularies, LINES, beam) for beam in (1, 4)}
    listed = "--shortlist", shortlist, "false"
    results["shortlist"] = engines.decode(model, vocabularies, LINES, 1, *listed)
    return results


def main():
    with tempfile.TemporaryDirectory() as scratch:
        texts = toy.write_pairs(Path(scratch), "train", 2000)
        results = {name: make(HERE / name, texts, *each) for name, each in MODELS.items()}
    # The student stays in the two kinds of .bin alone, and the other model in its .npz.
    folder, npz = HERE / "student", HERE / "student/model.npz"
    engines.marian("convert", "-f", npz, "-t", folder / "model.bin", "-g float32")
    firefox.quantize(npz, int8 := HERE / "model.xxen.intgemm.alphas.bin")
    npz.unlink()
    (folder / "metadata.json").write_text('{"sourceLanguage": "xx", "targetLanguage": "en"}\n')
    results["fxtranslate"] = engines.fxtranslate(int8, [folder / "vocab.spm"] * 2, LINES)[0]
    (HERE / "results.json").write_text(json.dumps({"lines": LINES, **results}) + "\n")


if __name__ == "__main__":
    main()
