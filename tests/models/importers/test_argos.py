"""Argos packages against CTranslate2, and what a bad one gets."""

import json
import random
import shutil
import sys
import zipfile

import ctranslate2
import pytest

from bench.contenders import with_argos
from lenbeam import Flag, ModelError, OptionError, Translator
from lenbeam._util import cache
from lenbeam.compat.ctranslate2 import install
from lenbeam.models.importers.argos.package import package_pair
from lenbeam.models.loading import load_checkpoint
from lenbeam.tokenizers.pieces import MosesCutter, SentencePieceCutter
from tests.support.networks import argos

KINDS = {"plain": {}, "prefixed": {"target_prefix": "__de__"}, "bpe": {"bpe": True}}
SHORT = {"beam": 1, "max_length": 12, "split": False}


@pytest.fixture(scope="module")
def package(once):
    """Gives its folder. The zip lies beside that."""

    def get(kind="plain"):
        fill = lambda folder: argos.save_package(folder / "en_de", **KINDS[kind])  # noqa: E731
        return once(f"argos-{kind}", fill) / "en_de"

    return get


@pytest.fixture
def copy(package, tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache"))
    return shutil.copytree(package(), tmp_path / "en_de")


def texts(path, lines=argos.TEXT, **settings):
    with Translator(path, precision="float32", **settings) as translator:
        return [each.text for each in translator.translate(lines, **SHORT)]


def edit_metadata(folder, **changes):
    path = folder / "metadata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_text_and_scores_as_ctranslate2(package, kind):
    folder = package(kind)
    zipped = folder.with_suffix(".argosmodel")
    banned = {"disable_unk": True, "suppress_sequences": [] if kind == "bpe" else [["<blank>"]]}
    lengths = {"min_decoding_length": 0, "max_decoding_length": 12}
    wanted = with_argos.load(zipped, precision="float32", beam=1, **lengths, **banned)(argos.TEXT)
    assert len(set(wanted)) > 2
    assert texts(zipped) == texts(folder) == texts(folder, backend="torch") == wanted

    cut, prefix = with_argos.tokenizer(folder, "en", "de")[0], ["__de__"] * (kind == "prefixed")
    targets = argos.TEXT[-1:] * len(argos.TEXT)
    scores = ctranslate2.Translator(str(folder / "model")).score_batch(
        list(map(cut, argos.TEXT)), [prefix + cut(text) for text in targets], offset=len(prefix)
    )
    found = Translator(zipped, precision="float32").score(argos.TEXT, targets)
    for one, other in zip(found, scores, strict=True):
        assert list(one.tokens) == other.tokens
        assert one.log_probabilities == pytest.approx(other.log_probs, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_calls_of_argostranslate_after_install(package, kind, monkeypatch):
    def run():
        load = with_argos.load(package(kind), precision="float32", max_decoding_length=12)
        return [load([line]) for line in argos.TEXT]

    wanted = run()
    monkeypatch.delitem(sys.modules, "ctranslate2")
    monkeypatch.delattr(ctranslate2, "Translator")
    install()
    assert run() == wanted


def test_languages(copy):
    assert Translator(copy).pairs == [("en", "de")]
    with pytest.raises(OptionError, match="translates en to de"):
        Translator(copy, target="fr")
    edit_metadata(copy, from_code="pb", to_code="zt")
    assert package_pair(copy) == package_pair(argos.pack(copy)) == ("pt-BR", "zh-Hant")
    assert Translator(copy, source="pt", target="zh-TW").pairs == [("pt-BR", "zh-Hant")]
    edit_metadata(copy, type="sbd")
    assert package_pair(copy) is package_pair(copy / "model") is None


def test_the_command(package, lenbeam):
    options = "--precision", "float32", "--beam", 1, "--max-length", 12, "--no-split"
    zipped = package().with_suffix(".argosmodel")
    done = lenbeam("translate", "--model", zipped, *options, stdin=argos.TEXT[0].encode())
    assert done.stdout.decode().splitlines() == texts(zipped)[:1]


def test_only_a_lost_source_is_flagged(package):
    """The source's commonest words have the numbers of the target's <s> and </s>."""
    translator, codec = Translator(package()), load_checkpoint(package()).tokenizer
    assert {2, 3} <= {token for line in argos.TEXT for token in codec.encode(line)}
    results = translator.translate([*argos.TEXT, "The \N{SNOWMAN}"], **SHORT)
    flagged = [Flag.UNKNOWN_SOURCE in each.flags for each in results]
    assert flagged == [False] * len(argos.TEXT) + [True]
    assert translator.score([""], ["Das"])[0].tokens


@pytest.mark.parametrize("kind", KINDS)
def test_the_last_token_is_a_part_of_the_text(package, kind):
    model = load_checkpoint(package(kind))
    codec = model.codec(model.tasks[0])
    source = codec.source(text := "Das Haus")
    assert source[codec.text_range(len(source))] == model.tokenizer.encode(text)


def test_pieces_are_joined(package, tmp_path):
    pieces = SentencePieceCutter(package() / "sentencepiece.model")
    assert pieces.join([*pieces.cut("Das"), "▁not_its", "▁own", "<unk>"]) == "Das not_its own<unk>"
    moses = MosesCutter(package("bpe") / "bpe.model", "en")
    assert moses.join(moses.cut(argos.TEXT[-2])) == argos.TEXT[-2]
    # With no header, the end of a word is a symbol of its own.
    (tmp_path / "merges").write_text("l o\nlo w\nlow </w>\ne r\n")
    assert MosesCutter(tmp_path / "merges", "en").cut("low lower") == ["low", "low@@", "er"]


def test_an_unpacked_package_names_the_extra_that_it_needs(package, tmp_path, monkeypatch):
    folder = shutil.copytree(package("bpe"), tmp_path / "en_de")
    monkeypatch.setattr("lenbeam._util.checks.find_spec", lambda name: None)
    with pytest.raises(OptionError, match=r"needs sacremoses.*\[moses\]"):
        load_checkpoint(folder)


def test_a_zip_is_unpacked_again_when_it_or_the_cache_changes(package, copy):
    zipped, plain, other = argos.pack(copy), texts(package()), texts(package("bpe"))
    assert texts(zipped) == plain != other
    shutil.copy(package("bpe").with_suffix(".argosmodel"), zipped)
    assert texts(zipped) == other
    cache.entry([zipped], "bpe.model").write_text("#version: 0.2\n")
    assert texts(str(zipped).replace("/en_de", "/./en_de")) == other


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("metadata.json", "{", "metadata.json cannot be read"),
        ("metadata.json", "{}", "lacks from_code"),
        ("metadata.json", '{"type": "sbd"}', "does not translate"),
        ("metadata.json", '{"from_code": "a", "to_code": "b", "target_prefix": "?!"}', "prefix"),
        ("model/model.bin", "\6\0\0\0", "model.bin is truncated"),
        ("model/model.bin", None, "has no model.bin"),
        ("model/target_vocabulary.json", '["a"]', "has 1 tokens"),
        ("sentencepiece.model", "?", "not a usable tokenizer"),
        ("sentencepiece.model", None, "has no tokenizer"),
        ("bpe.model", "a b c", "not a pair"),
    ],
)
def test_a_damaged_package(copy, name, content, message):
    (copy / name.replace("bpe", "sentencepiece")).unlink()
    if content:
        (copy / name).write_text(content)
    for path in copy, argos.pack(copy):
        with pytest.raises(ModelError, match=f"{path}.*{message}"):
            Translator(path)


@pytest.mark.parametrize(
    ("name", "content", "method", "message"),
    [
        ("../escaped", b"", zipfile.ZIP_STORED, "leads outside"),
        ("en_de/..\\..\\escaped", b"", zipfile.ZIP_STORED, "leads outside"),
        ("{}/escaped", b"", zipfile.ZIP_STORED, "leads outside"),
        ("en_de/bpe.model", 1 << 23, zipfile.ZIP_DEFLATED, "the limit is 20 times"),
        ("en_fr/metadata.json", b"{}", zipfile.ZIP_STORED, "several packages"),
        ("en_de/bpe.model", b"", zipfile.ZIP_BZIP2, "unsupported compression"),
    ],
)
def test_a_zip_that_is_refused(copy, tmp_path, name, content, method, message):
    with zipfile.ZipFile(zipped := argos.pack(copy), "a") as archive:
        archive.writestr(zipfile.ZipInfo(name.format(tmp_path)), bytes(content), method)
    with pytest.raises(ModelError, match=f"{zipped}.*{message}"):
        Translator(zipped)
    assert sorted(tmp_path.iterdir()) == [copy, zipped]


def test_fuzzed_zips(copy, tmp_path):
    whole, chance, refused = argos.pack(copy).read_bytes(), random.Random(0), 0
    directory = whole.index(b"PK\1\2")
    for number in range(60):
        data = bytearray(whole[: chance.randrange(len(whole))] if number < 4 else whole)
        for _ in range(4):
            data[chance.randrange(directory if number > 12 else 0, len(data))] = chance.randrange(
                256
            )
        (path := tmp_path / f"{number}.argosmodel").write_bytes(data)
        try:
            load_checkpoint(path)
        except ModelError as error:
            refused += 1
            assert str(path) in str(error)
    assert refused > 30
    assert not list(tmp_path.rglob("*.partial"))
