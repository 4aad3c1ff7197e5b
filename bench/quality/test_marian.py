"""lenbeam beside Marian, on models that Marian trains on Multi30k. `make marian` runs it."""

import itertools
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import sacrebleu
import sentencepiece

from lenbeam import Flag, Translator
from lenbeam._util.files import read_file
from tests.support.marian import engines, firefox

MODELS = Path("build/marian-models")  # They take minutes to train, and are kept.
TRAINING = (
    "--dim-emb 64 --transformer-heads 4 --transformer-dim-ffn 256 --enc-depth 2 --dec-depth 2 "
    "--mini-batch 64 --maxi-batch 100 --after 2000u --learn-rate 0.003 --lr-warmup 200 "
    "--lr-decay-inv-sqrt 600 --label-smoothing 0.1"
)
KINDS = {"student": engines.STUDENT, "transformer": "--tied-embeddings-all"}
PLAIN = {"split": False, "length": "none"}


@pytest.fixture(scope="module")
def multi30k(request):
    if not (folder := request.config.getoption("--multi30k")):
        pytest.fail(
            "give --multi30k, a folder with train.en, train.de, test2016.en and test2016.de"
        )
    return lambda name: [folder / f"{name}.{language}" for language in ("en", "de")]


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


def trained(kind, multi30k):
    folder = MODELS / kind
    vocabularies, shortlist = [folder / "vocab.spm"] * 2, folder / "lex.s2t.bin"
    if not shortlist.exists():
        engines.train(folder, multi30k("train"), ["vocab.spm"] * 2, 2000, TRAINING, KINDS[kind])
        pairs = likely_pairs(vocabularies[0], multi30k("train"))
        engines.convert_shortlist(pairs, vocabularies, shortlist, 50)
    return folder / "model.npz", vocabularies, shortlist


@pytest.mark.parametrize(("beam", "listed"), [(1, False), (4, False), (1, True)])
@pytest.mark.parametrize("kind", KINDS)
def test_float32_gives_marians_text(multi30k, kind, beam, listed):
    model, vocabularies, shortlist = trained(kind, multi30k)
    lines, references = map(read_file, multi30k("test2016"))
    theirs = engines.decode(model, vocabularies, lines, beam, *["--shortlist", shortlist] * listed)
    translator, preset = Translator(model, precision="float32"), "fast" if listed else "exact"
    ours = translator.translate(lines, beam=beam, preset=preset, **PLAIN)
    gaps = [
        abs(a.score - score)
        for a, (text, score) in zip(ours, theirs, strict=True)
        if a.text == text and Flag.LENGTH_CAP not in a.flags
    ]
    capped = sum(Flag.LENGTH_CAP in each.flags for each in ours)
    bleu = sacrebleu.corpus_bleu([each.text for each in ours], [references]).score
    print(
        f"\n{kind}, beam {beam}, {preset}: the same text on {len(gaps)} of {len(lines)}, with "
        f"log-probabilities within {max(gaps):.1e}; {capped} reached the cap; BLEU {bleu:.2f}"
    )
    assert len(gaps) >= 0.99 * len(lines) and max(gaps) < 1e-3


def test_firefoxs_int8_layout(multi30k, tmp_path):
    model, vocabularies, _ = trained("student", multi30k)
    lines, references = map(read_file, multi30k("test2016"))
    firefox.quantize(model, int8 := tmp_path / "model.ende.intgemm.alphas.bin")
    (tmp_path / "vocab.ende.spm").write_bytes(vocabularies[0].read_bytes())
    found = {"fxtranslate": engines.fxtranslate(int8, vocabularies, lines)[0]}
    for name, translator in [
        ("float32", Translator(model, precision="float32")),
        ("int8", Translator(tmp_path)),
    ]:
        found[name] = [each.text for each in translator.translate(lines, beam=1, **PLAIN)]
    bleu = {name: sacrebleu.corpus_bleu(each, [references]).score for name, each in found.items()}
    print("\nBLEU:", *(f"{name} {score:.2f}" for name, score in bleu.items()))
    assert abs(bleu["int8"] - bleu["float32"]) <= 0.5
    assert abs(bleu["fxtranslate"] - bleu["float32"]) <= 1
