"""lenbeam beside Marian, on models that Marian trains on Multi30k. `make marian` runs it."""

import itertools
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import sentencepiece

from bench.support.metrics import bleu, texts_of
from lenbeam import Flag, Translator
from lenbeam._util.files import read_file
from tests.support.marian import engines, firefox

MODELS = Path("build/marian-models")  # They take minutes to train, and are kept.
TRAINING = (
    "--dim-emb 64 --transformer-heads 4 --transformer-dim-ffn 256 --enc-depth 2 --dec-depth 2 "
    "--mini-batch 64 --maxi-batch 100 --learn-rate 0.003 --lr-warmup 200 "
    "--lr-decay-inv-sqrt 600 --label-smoothing 0.1"
)
KINDS = {"student": engines.STUDENT, "transformer": "--tied-embeddings-all"}
PLAIN = {"split": False, "length": "none"}


@pytest.fixture(scope="module")
def multi30k(given, marian_tools):
    folder = given("--multi30k")
    return lambda name: [folder / f"{name}.{language}" for language in ("en", "de")]


@pytest.fixture(scope="module")
def test2016(multi30k, thinned):
    return [thinned(read_file(path)) for path in multi30k("test2016")]


def likely_pairs(vocabulary, texts):
    """Each source piece's ten best partners, by how often they share a pair of lines."""
    cut = sentencepiece.SentencePieceProcessor(str(vocabulary))
    sources, targets = ([set(x) for x in cut.encode(read_file(t), out_type=str)] for t in texts)
    alone, together = Counter(itertools.chain(*targets)), defaultdict(Counter)
    for source, target in zip(sources, targets, strict=True):
        for piece in source:
            together[piece].update(target)
    for piece, counts in together.items():
        for partner in sorted(counts, key=lambda x: (-(counts[x] ** 2) / alone[x], x))[:10]:
            yield partner, piece, 0.1


@pytest.fixture(scope="module")
def trained(multi30k, quick):
    """Returns the files of a model of that kind. With --quick, it has hardly learnt."""
    updates = 100 if quick else 2000

    def get(kind):
        folder = MODELS / f"{kind}-{updates}"
        vocabularies, shortlist = [folder / "vocab.spm"] * 2, folder / "lex.s2t.bin"
        if not shortlist.exists():
            options = TRAINING, f"--after {updates}u", KINDS[kind]
            engines.train(folder, multi30k("train"), ["vocab.spm"] * 2, 2000, *options)
            pairs = likely_pairs(vocabularies[0], multi30k("train"))
            engines.convert_shortlist(pairs, vocabularies, shortlist, 50)
        return folder / "model.npz", vocabularies, shortlist

    return get


@pytest.mark.parametrize(("beam", "listed"), [(1, False), (4, False), (1, True)])
@pytest.mark.parametrize("kind", KINDS)
def test_float32_gives_marians_text(figures, trained, test2016, kind, beam, listed):
    model, vocabularies, shortlist = trained(kind)
    lines, references = test2016
    theirs = engines.decode(model, vocabularies, lines, beam, *["--shortlist", shortlist] * listed)
    translator, preset = Translator(model, precision="float32"), "fast" if listed else "exact"
    ours = translator.translate(lines, beam=beam, preset=preset, **PLAIN)
    gaps = [
        abs(a.score - score)
        for a, (text, score) in zip(ours, theirs, strict=True)
        if a.text == text and Flag.LENGTH_CAP not in a.flags
    ]
    capped = sum(Flag.LENGTH_CAP in each.flags for each in ours)
    print(f"\n{kind}: {capped} reached the cap; BLEU {bleu(texts_of(ours), references):.2f}")
    figures.at_least("Lines with Marian's text, %", 100 * len(gaps) / len(lines), 99)
    figures.at_most("The largest difference of a log-probability", max(gaps, default=0), 1e-3)


def test_firefoxs_int8_layout(figures, trained, test2016, tmp_path):
    model, vocabularies, _ = trained("student")
    lines, references = test2016
    firefox.quantize(model, int8 := tmp_path / "model.ende.intgemm.alphas.bin")
    (tmp_path / "vocab.ende.spm").write_bytes(vocabularies[0].read_bytes())
    found = {"fxtranslate": engines.fxtranslate(int8, vocabularies, lines)[0]}
    for name, translator in [
        ("float32", Translator(model, precision="float32")),
        ("int8", Translator(tmp_path)),
    ]:
        found[name] = [each.text for each in translator.translate(lines, beam=1, **PLAIN)]
    scores = {name: bleu(texts, references) for name, texts in found.items()}
    print("\nBLEU:", *(f"{name} {score:.2f}" for name, score in scores.items()))
    for name, limit in ("int8", 0.5), ("fxtranslate", 1):
        figures.at_most(
            f"BLEU between {name} and float32", abs(scores[name] - scores["float32"]), limit
        )
