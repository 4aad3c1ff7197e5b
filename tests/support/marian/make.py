"""Makes the models in this folder with Marian, and records what it and fxtranslate say with them.

make marian-tools && .venv/bin/python -m tests.support.marian.make
"""

import json
import shutil
import tempfile
from pathlib import Path

import sentencepiece

from tests.support.marian import engines, firefox
from tests.support.networks import toy
from tests.support.paths import FIXTURES

HERE = FIXTURES / "marian"
TRAINING = (
    "--dim-emb 32 --transformer-heads 2 --transformer-dim-ffn 48 --mini-batch 32 --after 1200u "
    "--learn-rate 0.005 --lr-warmup 50 --label-smoothing 0.1 "
)
# Between them, they have each option that lenbeam implements.
MODELS = {
    "student": (["vocab.spm"] * 2, f"{engines.STUDENT} --enc-depth 1 --dec-depth 2"),
    "two-sided": (
        ["srcvocab.spm", "trgvocab.spm"],
        "--enc-depth 1 --dec-depth 1 --transformer-postprocess-emb n --output-omit-bias",
    ),
}
# Some are longer than any that it has seen, so that it has its doubts.
LINES = [*toy.pairs(30, seed=5)[0], "ka lo mi nu ka", "pe nu lo lo", "kalo"]


def save_pieces(path, words):
    """Each word is one piece, which takes several spellings of it."""
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(
                word + end for word in sorted(words) * 9 for end in ("", "", ".", ",")
            ),
            model_writer=file,
            vocab_size=len(words) + len(set("".join(words))) + 5,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            **{"eos_id": 0, "unk_id": 1, "bos_id": -1, "minloglevel": 2},
        )


def write_links(source):
    """The true alignment, with which Firefox's students too are trained."""
    with source.with_suffix(".links").open("w") as file:
        for line in source.read_text().splitlines():
            owners = [i for i, word in enumerate(line.split()) for _ in toy.WORDS[word].split()]
            print(*(f"{i}-{j}" for j, i in enumerate(owners)), file=file)


def make(folder, texts, names, options):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in set(names):
        sides = texts if names[0] == names[1] else texts[names.index(name) :][:1]
        save_pieces(folder / name, {word for path in sides for word in path.read_text().split()})
    guide = "--guided-alignment", texts[0].with_suffix(".links"), "--guided-alignment-weight 1"
    engines.train(folder, texts, names, 0, TRAINING, options, *guide * ("ssru" in options))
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
        write_links(texts[0])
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
