"""Models that Marian trained, against what Marian and fxtranslate say.

tests/support/marian/make.py made them, and recorded those answers.
"""

import gzip
import io
import itertools
import json
import random
import shutil
import struct
import weakref
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import yaml

from lenbeam import Flag, ModelError, Sampling, Translator
from lenbeam.models.importers.marian.model import load_marian
from lenbeam.models.importers.marian.vocabulary import read_vocabulary
from lenbeam.models.importers.marian.weights import open_items
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.shortlist import Shortlist, with_spellings
from lenbeam.options import Input
from lenbeam.translate.cutting import prepare
from lenbeam.translator import plan_for
from tests.support.marian import firefox
from tests.support.networks import toy
from tests.support.paths import FIXTURES

HERE = FIXTURES / "marian"
RESULTS = json.loads((HERE / "results.json").read_text())
LINES, INT8 = RESULTS["lines"], "model.xxen.intgemm.alphas.bin"
PLAIN = {"split": False, "length": "none"}
SIX_WORDS = Input("ka lo mi nu ka lo")
SEARCHES = {
    "beam 1": {"beam": 1, "preset": "exact"},
    "beam 4": {"preset": "exact"},
    "shortlist": {"beam": 1, "preset": "fast"},
}


def copy_of(name, tmp_path):
    return Path(shutil.copytree(HERE / name, tmp_path / name))


def texts(model, lines=LINES, **options):
    found = Translator(model, precision="float32").translate(lines, **PLAIN | options)
    return [each.text for each in found]


def test_a_shortlist_between_two_vocabularies_lets_a_name_through():
    source = ["\u2581Ov", "\xe9ch", "\u2581he"]
    target = ["\u2581", "O", "v", "Ov", "ch", "c", "h", "e", "<0xC3>", "<0xA9>", "er"]
    given = Shortlist(0, np.array([0, 0, 0, 1], np.uint64), np.array([10], np.uint32), copies=False)
    numbered = ({piece: token for token, piece in enumerate(side)} for side in (source, target))
    found = with_spellings(given, *numbered)
    lists = [found.tokens[start:end] for start, end in itertools.pairwise(found.starts)]
    assert [[target[token] for token in each] for each in lists] == [
        ["\u2581", "Ov"],
        ["ch", "<0xC3>", "<0xA9>"],
        ["er"],
    ]

    checkpoint = load_checkpoint(HERE / "two-sided")
    _, starts, tokens, _ = checkpoint.shortlist()
    read, written = (vocabulary["u"] for vocabulary in checkpoint.tokenizer.vocabularies())
    assert written in tokens[starts[read] : starts[read + 1]]


def test_a_student_aligns_with_its_guided_head():
    student = load_checkpoint(HERE / "student")
    assert student.profile.guided_head == (student.spec.decoder_layers - 1) * student.spec.heads
    assert load_checkpoint(HERE / "two-sided").profile.guided_head is None


@pytest.mark.parametrize("backend", ["native", "reference", "torch"])
@pytest.mark.parametrize("name", ["student", "two-sided"])
def test_it_writes_what_marian_writes(name, backend, tmp_path, monkeypatch):
    """Given Marian's own shortlist, to which lenbeam would add the spellings of names."""
    monkeypatch.setattr(f"{load_marian.__module__}.with_spellings", lambda listed, *_: listed)
    translator = Translator(copy_of(name, tmp_path), backend=backend, precision="float32")
    for search, options in SEARCHES.items():
        found = translator.translate(LINES, **PLAIN, **options)
        capped = 0
        for ours, (text, score) in zip(found, RESULTS[name][search], strict=True):
            if Flag.LENGTH_CAP in ours.flags:  # Marian's cap was higher.
                capped += 1
                assert text.startswith(ours.text)
            else:
                assert (ours.text, ours.score) == (text, pytest.approx(score, abs=1e-4))
        assert capped <= 1
    assert RESULTS[name]["shortlist"] != RESULTS[name]["beam 1"]


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("ending", ["", ".gz"])
def test_firefoxs_files_give_what_fxtranslate_gives(tmp_path, precision, ending):
    files = {INT8: HERE / INT8, "vocab.xxen.spm": HERE / "student/vocab.spm"}
    files["lex.50.50.xxen.s2t.bin"] = HERE / "student/lex.s2t.bin"
    for name, path in files.items():
        (tmp_path / (name + ending)).write_bytes(
            (gzip.compress if ending else bytes)(path.read_bytes())
        )
    translator = Translator(tmp_path, precision=precision)
    assert translator.pairs == [("xx", "en")]
    pieces = sentencepiece.SentencePieceProcessor(str(HERE / "student/vocab.spm"))
    for line, theirs in zip(LINES, RESULTS["fxtranslate"], strict=True):
        cap = 2 * (len(pieces.encode(line)) + 1) + 4  # That of fxtranslate.
        (ours,) = translator.translate([line], beam=1, preset="fast", max_length=cap, **PLAIN)
        assert ours.text == theirs


def search_of(translator, given=SIX_WORDS, **options):
    """Returns the beam of its first search, and whether that has the shortlist."""
    settings = plan_for(translator, **options).route().last.for_input(given)
    request = prepare(settings, 0, given).sentences[0].request()
    return request.beam, request.pruning.listed


def test_firefoxs_models_are_searched_as_in_firefox_unless_a_call_needs_more(tmp_path):
    shutil.copy(HERE / INT8, tmp_path)
    shutil.copy(HERE / "student/vocab.spm", tmp_path / "vocab.xxen.spm")
    assert search_of(Translator(tmp_path)) == (4, False)
    shutil.copy(HERE / "student/lex.s2t.bin", tmp_path)
    translator = Translator(tmp_path)
    assert search_of(translator) == search_of(translator, preset="fast") == (1, True)
    assert search_of(translator, Input("ka")) == (1, True)
    assert search_of(translator, preset="exact") == (4, False)
    assert search_of(translator, beam=2) == (2, True)
    for options in {"n_best": 2}, {"isometric": True}, {"length": "norm"}:
        assert search_of(translator, **options) == (4, True)
    with_budget = SIX_WORDS._replace(max_chars=20)
    assert search_of(translator, with_budget) == (4, True)
    assert search_of(translator, with_budget, beam=1) == (1, True)


def test_another_student_keeps_its_beam_and_searches_a_label_in_full():
    translator = Translator(HERE / "student")
    assert search_of(translator) == (4, True)
    assert search_of(translator, Input("ka lo mi nu")) == (4, False)
    assert search_of(translator, Input("ka lo mi nu"), split=False) == (4, True)


@pytest.mark.slow
def test_all_of_lenbeam_works_on_a_student(lenbeam, tmp_path):
    model, (sources, targets) = HERE / "student", toy.pairs(20, seed=3)
    translator = Translator(model, source="xx", target="en", precision="float32")
    found = translator.translate(sources, n_best=2, attention=True, preset="exact", **PLAIN)
    assert [each.text for each in found] == targets
    assert all(each.alternatives and each.attention for each in found)
    scores = [each.log_probability for each in translator.score(sources, targets)]
    assert scores == pytest.approx([each.score for each in found], abs=1e-4)
    assert [each.text for each in translator.translate(sources, preset="fast", **PLAIN)] == targets
    drawn = translator.translate(sources, sampling=Sampling(top_k=1), split=False)
    assert [each.text for each in drawn] == targets
    (short,) = translator.translate(["ka lo mi nu"], max_chars=12, preset="fast")
    assert len(short.text) <= 12 or Flag.BUDGET_MISSED in short.flags

    source, target = toy.write_pairs(tmp_path, "fit", 600)
    options = "--model", model, "--source", source, "--target", target, "-o", tmp_path / "predictor"
    assert lenbeam("fit-length", *options, "--threads", 1).returncode == 0
    fitted = Translator(model, predictor=tmp_path / "predictor")
    for preset in "exact", "fast":
        found = fitted.translate(sources, preset=preset)
        assert sum(each.text == target for each, target in zip(found, targets, strict=True)) >= 18
    assert all(each.predicted_length for each in found)


def test_a_file_may_be_named_where_a_folder_has_several(tmp_path):
    folder = copy_of("student", tmp_path)
    shutil.copy(HERE / INT8, folder)
    with pytest.raises(ModelError, match=r"several models, model\.bin, model\.xxen"):
        Translator(folder)
    assert texts(folder / "model.bin") == texts(HERE / "student")


def as_yaml(pieces):
    return yaml.safe_dump({piece: token for token, piece in enumerate(pieces)}, allow_unicode=True)


def as_opus_package(folder, name, write):
    """Of two-sided, with its ids reversed, except that EOS gets 3 on both sides."""
    orders = {}
    for side, word in ("src", "source"), ("trg", "target"):
        path = (folder / f"{side}vocab.spm").rename(folder / f"{word}.spm")
        pieces = sentencepiece.SentencePieceProcessor(str(path))
        orders[side] = order = list(range(len(pieces) - 1, 0, -1))
        order.insert(3, 0)
        (folder / name.format(side)).write_text(write(pieces.id_to_piece(order)))

    def edit(items):
        for key in filter(lambda key: "Wemb" in key or "logit_out" in key, items):
            order = orders["src" if "encoder" in key else "trg"]
            items[key] = items[key].take(order, axis=key.endswith(("_b", "_W")) * 1)
        return items

    edit_npz(folder, edit)
    (folder / "lex.s2t.bin").unlink()
    return folder


@pytest.mark.parametrize(
    ("name", "write"), [("opus.{}.vocab.yml", as_yaml), ("opus.spm32k.{}.vocab", "\n".join)]
)
def test_the_layout_of_opus_mts_own_packages(tmp_path, name, write):
    folder = as_opus_package(copy_of("two-sided", tmp_path), name, write)
    assert texts(folder) == texts(HERE / "two-sided")


def test_a_vocabulary_is_read_line_by_line(tmp_path):
    pieces = ["</s>", ":", "a: 1", "'", '"', "\\", "?", "no", "1", "\x01", "\xa0", "#", "x" * 200]
    (path := tmp_path / "vocab.yml").write_text(as_yaml(pieces) + '"\x80": 13\n\x85\u2028: 14\n')
    assert "\n? x" in path.read_text()
    assert read_vocabulary(path) == {p: n for n, p in enumerate([*pieces, "\x80", "\x85\u2028"])}
    path.write_text("a: 0\nb: c\n")
    with pytest.raises(ModelError, match="'b: c' is not a token and its id"):
        read_vocabulary(path)


def test_an_archive_is_to_be_unpacked(tmp_path):
    with pytest.raises(ModelError, match="is a zip file: unpack it"):
        Translator(shutil.make_archive(tmp_path / "opus", "zip", HERE / "student"))


@pytest.mark.parametrize(("letters", "pairs"), [("best", []), ("xxen", [("xx", "en")])])
def test_a_name_gives_the_pair_only_if_the_vocabularys_agrees(tmp_path, letters, pairs):
    shutil.copy(HERE / "student/model.bin", tmp_path / f"model.{letters}.bin")
    shutil.copy(HERE / "student/vocab.spm", tmp_path / "vocab.xxen.spm")
    assert Translator(tmp_path).pairs == pairs


def test_an_open_model_does_not_keep_what_it_unpacked(tmp_path, monkeypatch):
    def watched(path):
        items = open_items(path)
        readers.extend(map(weakref.ref, items.values()))
        return items

    readers = []
    monkeypatch.setattr("lenbeam.models.importers.marian.model.open_items", watched)
    translator = Translator(copy_of("student", tmp_path))
    assert readers and not any(each() for each in readers)
    assert translator.translate(["ka"])[0].text == "one"


def with_byte_fallback(folder, likely=()):
    """The student with the 256 bytes. It prefers those that are `likely` to the word "one"."""
    (one,) = sentencepiece.SentencePieceProcessor(str(HERE / "student/vocab.spm")).encode("one")
    # As protobuf: the pieces, and then the trainer's byte_fallback.
    added = b"".join(b"\n\x0f\n\x06<0x%02X>\x15\0\0\0\0\x18\x06" % byte for byte in range(256))
    added += b"\x12\x03\x98\x02\x01"
    (folder / "vocab.spm").write_bytes((HERE / "student/vocab.spm").read_bytes() + added)
    items = {name: read() for name, read in open_items(HERE / "student/model.bin").items()}
    np.savez(folder / "model.npz", **items)

    def edit(items):
        order = [*range(len(items["Wemb"])), *[one] * 256]
        items["Wemb"], bias = items["Wemb"][order], items["decoder_ff_logit_out_b"][:, order]
        bias[0, -256:] += [2 if byte in likely else -30 for byte in range(256)]
        items["decoder_ff_logit_out_b"] = bias
        settings = yaml.safe_load(items["special:model.yml"].tobytes().rstrip(b"\0"))
        settings["dim-vocabs"] = [size + 256 for size in settings["dim-vocabs"]]
        text = yaml.safe_dump(settings).encode()
        return items | {"special:model.yml": np.frombuffer(text + b"\0", np.int8)}

    edit_npz(folder, edit)
    (folder / "metadata.json").write_text('{"targetLanguage": "en"}')
    return folder


def test_a_character_in_bytes_is_protected_unless_it_is_the_sources_own(tmp_path):
    translator = Translator(with_byte_fallback(tmp_path))
    for source, kept in ("en", "東京😀"), ("ja", "😀"):
        (found,) = translator.translate(["ka 東京 lo 😀"], source=source)
        assert [each for each in "東京😀" if each in found.text] == list(kept)
    checkpoint = load_checkpoint(tmp_path)
    codec = checkpoint.codec(checkpoint.tasks[0])
    widths = codec.widths(checkpoint.spec.vocabulary, len)
    assert widths[codec.tokenizer.encode_target("東😀")[-7:]].tolist() == [1, 0, 0, 1, 0, 0, 0]
    assert not codec.has_stray_byte(codec.target("one 東😀"))


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_neither_a_control_byte_nor_a_stray_one_is_written(tmp_path, backend):
    folder = with_byte_fallback(tmp_path, likely=(0x01, 0xE6))
    translator = Translator(folder, backend=backend)
    (plain,) = translator.translate(["ka lo"], **PLAIN)
    assert "\ufffd" in plain.text and "\x01" not in plain.text
    for options in {}, {"beam": 1}, {"sampling": Sampling(top_k=1)}:
        assert translator.translate(["ka lo"], **options)[0].text == "one two"


def edit_npz(folder, edit):
    np.savez(path := folder / "model.npz", **edit(dict(np.load(path))))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("type", "s2s"),
        ("transformer-decoder-autoreg", "average-attention"),
        ("transformer-preprocess", "n"),
        ("transformer-postprocess", "dhn"),
        ("transformer-ffn-activation", "gelu"),
        ("transformer-ffn-depth", 3),
        ("transformer-decoder-dim-ffn", 64),
        ("transformer-tied-layers", [1, 1]),
        ("transformer-train-position-embeddings", True),
        ("right-left", True),
        ("transformer-heads", 5),
        ("dim-vocabs", [0]),
    ],
)
def test_an_option_that_is_not_implemented_is_refused_by_name(tmp_path, key, value):
    def edit(items):
        settings = yaml.safe_load(items["special:model.yml"].tobytes().rstrip(b"\0"))
        text = yaml.safe_dump(settings | {key: value}).encode()
        return items | {"special:model.yml": np.frombuffer(text + b"\0", np.int8)}

    edit_npz(folder := copy_of("two-sided", tmp_path), edit)
    with pytest.raises(ModelError, match=f"unsupported {key} "):
        Translator(folder)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda items: items | {"decoder_l2_ffn_b1": np.zeros(3)},
            "unsupported weight 'decoder_l2",
        ),
        (lambda items: items | {"encoder_Wemb": np.zeros((3, 3))}, "encoder_Wemb does not fit"),
        (lambda items: items | {"encoder_Wemb": np.array([{}])}, "truncated or damaged"),
        (lambda items: {k: v for k, v in items.items() if "W1" not in k}, "lacks the weight"),
        (lambda items: {"x": np.zeros(1)}, "is not a model of Marian's"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, edit, message):
    edit_npz(folder := copy_of("two-sided", tmp_path), edit)
    with pytest.raises(ModelError, match=message):
        Translator(folder)


def with_number(content, place, number):
    return content[:place] + struct.pack("<Q", number) + content[place + 8 :]


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("model.bin", lambda old: old[: len(old) // 2], "a size in it passes its end"),
        ("model.bin", lambda old: b"", "a size in it passes its end"),
        ("model.bin", lambda old: b"PK" + old, "is not a model of Marian's"),
        ("model.bin", lambda old: with_number(old, 8, 1 << 60), "a size in it passes its end"),
        ("model.bin", lambda old: with_number(old, 24, 0x10001), "unsupported type 0x10001"),
        ("lex.s2t.bin", lambda old: old[:-1], "its size is not the one that it states"),
        ("lex.s2t.bin", lambda old: old[1:], "is not a binary shortlist"),
        ("lex.s2t.bin", lambda old: old[:-4] + b"\xff" * 4, "ids past the model's vocabulary"),
        ("lex.s2t.bin", lambda old: with_number(old, 56, 999), "offsets are out of order"),
        ("vocab.spm", lambda old: old[:99], "is not a usable tokenizer"),
        ("vocab.spm", lambda _: (HERE / "two-sided/srcvocab.spm").read_bytes(), "another model's"),
        ("metadata.json", lambda old: old[:9], "cannot be read"),
    ],
)
def test_a_damaged_file_gets_one_message(tmp_path, name, edit, message):
    path = copy_of("student", tmp_path) / name
    path.write_bytes(edit(path.read_bytes()))
    with pytest.raises(ModelError, match=message):
        Translator(path.parent)


def test_a_file_that_grows_past_the_limit_is_refused(tmp_path):
    (folder := copy_of("student", tmp_path)).joinpath("model.bin").unlink()
    (folder / "model.bin.gz").write_bytes(gzip.compress(bytes(20 << 20), 1))
    np.savez_compressed(folder / "model.npz", Wemb=np.zeros(5 << 20, np.float32))
    for name in "model.bin.gz", "model.npz":
        with pytest.raises(ModelError, match="unpacks to more than the limit"):
            Translator(folder / name)


@pytest.mark.slow
@pytest.mark.parametrize("name", [INT8, "student/lex.s2t.bin", "two-sided/model.npz", "gzipped"])
def test_random_damage_gives_a_model_or_a_model_error(tmp_path, name):
    folder, chance = (
        copy_of("two-sided" if "npz" in name else "student", tmp_path),
        random.Random(0),
    )
    if name == "gzipped":
        (folder / "lex.s2t.bin").rename(folder / "unused")
        path, whole = folder / "lex.s2t.bin.gz", gzip.compress((folder / "unused").read_bytes())
    else:
        path, whole = (
            folder / Path(name).name.replace(INT8, "model.bin"),
            (HERE / name).read_bytes(),
        )
    refused = 0
    for _ in range(60):
        content = bytearray(whole)
        for _ in range(chance.choice([1, 4])):  # The headers are at one end or the other.
            content[chance.randrange(-300, 6000) % len(whole)] = chance.randrange(256)
        path.write_bytes(content)
        try:
            found = load_checkpoint(folder)
            found.shortlist()
            for weight, shape in found.spec.weight_shapes().items():
                assert "positions" in weight or found.read(weight).shape == shape
        except ModelError:
            refused += 1
    assert refused > 10


def test_float16_and_compressed_items_are_read(tmp_path):
    values = np.arange(6, dtype=np.float16).reshape(2, 3)
    np.savez_compressed(archive := io.BytesIO(), W=np.asfortranarray(values))
    (tmp_path / "a.npz.gz").write_bytes(gzip.compress(archive.getvalue()))
    (tmp_path / "a.bin").write_bytes(firefox.encode([("W", 0x0402, (2, 3), values.tobytes())]))
    for name in "a.npz.gz", "a.bin":
        assert open_items(tmp_path / name)["W"]().tolist() == values.tolist()
