"""A folder of models behind one Translator, and the way through English."""

import gc
import json
import pickle
import re
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from lenbeam import (
    Flag,
    ModelError,
    OptionError,
    Sampling,
    SentenceError,
    Translator,
    translate_file,
)
from lenbeam.jobs.journal import Journal
from lenbeam.length import Predicted
from lenbeam.models.catalogue.routing import find_route, pair_named
from lenbeam.models.loading import load_checkpoint
from lenbeam.opening import pool
from lenbeam.translator import plan_for
from tests.support.mock_catalogue import STUDENT
from tests.support.networks import argos, models, toy
from tests.support.paths import FIXTURES

TOY = FIXTURES / "stored" / "2/run"
LINES = toy.pairs(12, seed=3)[0]
PAIR = {"source": "xx", "target": "de"}


def add_toy(folder, source, target, name=None):
    path = folder / (name or f"{source}-{target}")
    shutil.copytree(TOY, path, ignore=shutil.ignore_patterns("checkpoints"))
    config = json.loads((path / "config.json").read_text())
    (path / "config.json").write_text(json.dumps(config | {"source": source, "target": target}))
    return path


def texts(translations):
    return [each.text for each in translations]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The toy language into English, and t5-small out of it."""
    folder = tmp_path_factory.mktemp("models")
    add_toy(folder, "xx", "en", "toy")
    (folder / "t5").symlink_to(load_checkpoint("google-t5/t5-small").paths[0].parent)
    (folder / "notes").mkdir()
    (folder / "README.txt").write_text("No model.")
    return folder


@pytest.fixture(scope="module")
def translator(folder):
    return Translator(folder, **PAIR, threads=1)


@pytest.fixture(scope="module")
def step_by_step(folder):
    first = Translator(folder / "toy", threads=1)
    last = Translator(folder / "t5", target="de", threads=1)

    def translate(lines, **options):
        english = first.translate(lines)
        return english, last.translate(texts(english), **options)

    return translate


@pytest.fixture
def small(tmp_path, tiny_t5):
    """The same, with a small random model in the place of t5-small."""
    add_toy(tmp_path / "models", "xx", "en")
    shutil.copytree(tiny_t5, tmp_path / "models/t5")
    return tmp_path / "models"


def test_the_pair_chooses_the_model(translator):
    direct = [("en", "de"), ("en", "fr"), ("en", "ro"), ("xx", "en")]
    assert translator.pairs == [*direct, ("xx", "de"), ("xx", "fr"), ("xx", "ro")]
    assert texts(translator.translate(["pe"], target="en")) == ["big old cat"]
    (found,) = translator.translate(["The house is small."], source="en-GB", target="fra_Latn")
    assert found.text == "La maison est petite."


def test_through_english_is_one_model_after_the_other(translator, step_by_step):
    english, wanted = step_by_step(LINES)
    found = translator.translate(LINES)
    assert texts(found) == texts(wanted) != texts(english)
    assert [each.score for each in found] == [
        a.score + b.score for a, b in zip(english, wanted, strict=True)
    ]
    assert list(translator.stream(iter(LINES))) == found
    assert translator.submit(LINES).result(60) == found
    assert pickle.loads(pickle.dumps(translator)).translate(LINES[:2]) == found[:2]
    assert texts(translator.translate(["", " "])) == ["", " "]


@pytest.mark.parametrize(
    "options",
    [
        {"max_length": 3},
        {"min_length": 9},
        {"target_lengths": [2, 12], "length": Predicted(200)},
        {"max_chars": [None, 13]},
        {"n_best": 3},
        {"n_best": 5, "sampling": Sampling(seed=1)},
    ],
    ids=lambda options: "-".join(options),
)
def test_what_shapes_the_output_applies_to_the_last_step(translator, step_by_step, options):
    def outputs(found):
        return [(texts([each, *each.alternatives]), each.flags, each.length) for each in found]

    lines = ["ka pe", "ri nu mi"]
    found = outputs(translator.translate(lines, **options))
    assert found == outputs(step_by_step(lines, **options)[1])
    assert found != outputs(translator.translate(lines))


def test_isometric_is_measured_against_the_original(translator, step_by_step):
    line = "pe ri.\nri pe.\nka pe."
    (english,), (wanted,) = step_by_step([line], isometric=True)
    assert len(english.text) > 2 * len(line)
    assert Flag.BUDGET_MISSED not in wanted.flags
    assert Flag.BUDGET_MISSED in translator.translate([line], isometric=True)[0].flags


def test_spans_and_flags_are_carried_across(small):
    spans = ["{count}", "<b>", "</b>", "%s", "https://example.org/a", "\N{SNOWMAN}", "`a b`"]
    line = "ka {} lo {}mi{} nu {} pe {} ri {} ka {} lo".format(*spans)
    translator = Translator(small, **PAIR)
    (found,) = translator.translate([line], max_length=9)
    assert [found.text.count(span) for span in spans] == [1] * len(spans)

    (english,) = translator.translate(["ka zzz"], target="en")
    (onward,) = translator.translate([english.text], source="en", max_length=9)
    (found,) = translator.translate(["ka zzz"], n_best=2, max_length=9)
    assert Flag.UNKNOWN_SOURCE in english.flags - onward.flags
    assert found.flags == english.flags | onward.flags
    assert Flag.UNKNOWN_SOURCE in found.alternatives[0].flags


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "torch"])
def test_a_long_call_has_parts_in_both_steps(small, backend):
    translator = Translator(small, **PAIR, threads=1, backend=backend)
    # With spans, some strings take more searches than others, so one round has both kinds.
    lines = [f"{line} {{a}} ka" if n % 3 else line for n, line in enumerate(LINES)]
    english = texts(translator.translate(lines, target="en"))
    wanted = texts(translator.translate(english, source="en", max_length=4))
    copies = 6 if backend == "native" else 1
    assert texts(translator.submit(lines * copies, max_length=4).result(60)) == wanted * copies
    assert texts(translator.stream(lines * copies, max_length=4)) == wanted * copies


def test_an_error_in_either_step_names_its_string(small):
    with pytest.raises(SentenceError, match=r"line 2 .*at most 24 tokens"):
        Translator(small, **PAIR).translate(["ka", "ka " * 30], split=False)
    models.edit_weights(small / "t5", lambda w: w["decoder.final_layer_norm.weight"].put(3, np.nan))
    stream = Translator(small, **PAIR).stream(["", "42", "ka", "lo"])
    assert texts([next(stream), next(stream)]) == ["", "42"]
    with pytest.raises(SentenceError, match=r"line 3 .*NaN"):
        next(stream)


@pytest.mark.parametrize(
    ("call", "what"),
    [
        (lambda each: each.score(["ka"], ["eins"]), "scoring"),
        (lambda each: each.predict_length(["ka"]), "predicting a length"),
        (lambda each: each.translate(["ka"], attention=True), "attention"),
        (lambda each: each.submit("ka", replace_unknown={}), "replacing unknown words"),
    ],
)
def test_what_takes_one_model_is_refused_through_english(translator, call, what):
    with pytest.raises(OptionError, match=f"{what} needs one model .* through English"):
        call(translator)


def test_a_direct_pair_does_all_that_its_model_does(translator, folder):
    wanted = Translator(folder / "toy").score(["ka"], ["one"])
    assert translator.score(["ka"], ["one"], target="en") == wanted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "ja", "target": "de"}, "from 'ja' to 'de': it reads en, xx"),
        ({"source": "xx", "target": "ja"}, "it writes de, en, fr, ro"),
        ({"source": "en", "target": "en"}, "the same language"),
        ({"target": "de"}, "needs both a source and a target"),
        ({"prefix": "summarize: "}, "has many models, so it takes no prefix"),
        ({"predictor": "file"}, "takes no predictor"),
        ({"max_models": 1}, "max_models must be a whole number from 2"),
    ],
)
def test_bad_arguments(folder, arguments, message):
    with pytest.raises(OptionError, match=message):
        Translator(folder, **arguments).translate([])


@pytest.mark.parametrize(
    ("names", "pair", "route"),
    [
        ("de-en en-fr de-fr", "de-fr", "de-fr"),
        ("de-en en-fr deu_Latn-fra_Latn", "de-fr", "deu_Latn-fra_Latn"),
        ("de-en eng_Latn-jpn_Jpan", "de-ja", "de-en eng_Latn-jpn_Jpan"),
        ("en-zh en-zh_hant", "en-zh-Hans", "en-zh"),
        ("en-zh en-zh_hant", "en-zh-TW", "en-zh_hant"),
        ("zh-en zh_hant-en en-zh en-zh_hant", "zh-Hant-zh", "zh_hant-en en-zh"),
        ("hbs-en en-hr en-de", "hr-de", "hbs-en en-de"),
        ("hbs-en en-hr en-de", "sr-en", "hbs-en"),
        ("zh-en", "zh-TW-en", "zh-en"),
        ("en-no en-nb", "en-no", "en-no"),
        ("de-en en-de", "de-de", None),
        ("de-en en-de", "de-AT-de", None),
        ("hbs-en en-hr", "hr-hr", None),
        ("en-zh", "en-zh-Hant", None),
        ("de-fr fr-it", "de-it", None),
    ],
)
def test_routes(names, pair, route):
    steps = set(map(pair_named, names.split()))
    if route:
        assert find_route("it", steps, *pair_named(pair)) == list(map(pair_named, route.split()))
    else:
        with pytest.raises(OptionError, match="it does not translate"):
            find_route("it", steps, *pair_named(pair))


def test_a_folders_name_says_what_its_files_do_not(tmp_path):
    path = add_toy(tmp_path, None, None, "mine")
    with pytest.raises(ModelError, match="mine does not name both of its languages"):
        Translator(tmp_path)
    path.rename(tmp_path / "xx-en")
    assert texts(Translator(tmp_path, source="xx", target="en").translate(["ka"])) == ["one"]


def test_a_stray_entry_spoils_no_folder(tmp_path):
    add_toy(tmp_path, "xx", "en")
    for name in "junk/data.bin", "stats.npz", "sbd/model/model.bin", "half.argosmodel":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("PK")
    (tmp_path / "sbd/metadata.json").write_text('{"type": "sbd"}')
    with pytest.warns(UserWarning, match="half.argosmodel is left out: .* no zip file") as seen:
        assert Translator(tmp_path).pairs == [("xx", "en")]
    assert len(seen) == 1


@pytest.mark.parametrize("kind", ["marian", "own", "argos", "t5"])
@pytest.mark.parametrize("removed", [False, True])
def test_an_open_model_needs_neither_its_files_nor_the_same_directory(
    tmp_path, monkeypatch, tiny_t5, kind, removed
):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    if kind == "argos":
        argos.save_package(Path("model"))
    else:
        shutil.copytree({"marian": STUDENT, "own": TOY, "t5": tiny_t5}[kind], "model")
    translator = Translator("model")
    monkeypatch.chdir(tmp_path)
    if removed:
        shutil.rmtree("here")
    source, target = translator.pairs[0]
    (found,) = translator.translate(["ka <b>lo</b>"], source=source, target=target, max_length=9)
    assert "<b>" in found.text


def test_a_model_of_one_pair_goes_first_and_two_of_them_are_refused(small):
    add_toy(small, "en", "de")
    assert texts(Translator(small, source="en", target="de").translate(["ka"])) == ["one"]
    add_toy(small, "en", "de", "other")
    with pytest.raises(ModelError, match="has both en-de and other for en-de"):
        Translator(small, source="en", target="de")


@pytest.mark.parametrize("name", ["marian", "nllb"])
def test_a_folder_has_the_pairs_that_its_model_declares(family, tmp_path, monkeypatch, name):
    (tmp_path / "model").symlink_to(family(name))
    alone = Translator(family(name))
    assert set(Translator(tmp_path).pairs) == set(alone.pairs)
    monkeypatch.setattr(
        "lenbeam.models.catalogue.folder.load_checkpoint", None
    )  # They are remembered.
    pair = dict(zip(["source", "target"], alone.pairs[0], strict=True))
    wanted = alone.translate(["The house."], max_length=5, **pair)
    assert Translator(tmp_path).translate(["The house."], max_length=5, **pair) == wanted


def test_a_student_and_an_argos_package_in_one_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "models").mkdir()
    package = argos.save_package(tmp_path / "package").rename(folder / "en_de.argosmodel")
    shutil.copytree(STUDENT, folder / "student")
    english = texts(Translator(STUDENT).translate(LINES))
    wanted = texts(Translator(package).translate(english, max_length=5))
    monkeypatch.setattr("lenbeam.models.catalogue.folder.load_checkpoint", None)
    translator = Translator(folder)
    assert translator.pairs == [("en", "de"), ("xx", "en"), ("xx", "de")]
    assert texts(translator.translate(LINES, max_length=5, **PAIR)) == wanted


def test_models_load_on_first_use_and_the_least_used_go(tmp_path, monkeypatch):
    for code in "aa", "bb", "cc", "dd":
        add_toy(tmp_path, code, "en")
    (tmp_path / "dd-en/model.safetensors").write_bytes(b"damaged")
    loaded = []
    monkeypatch.setattr("lenbeam.models.catalogue.folder.load_checkpoint", None)
    monkeypatch.setattr(
        pool, "load_checkpoint", lambda path: loaded.append(path.name) or load_checkpoint(path)
    )
    translator = Translator(tmp_path, target="en", max_models=2)
    assert len(translator.pairs) == 4
    assert loaded == []

    backend = weakref.ref(plan_for(translator, source="bb").pipeline().backend)
    stream = translator.stream(["ka", "lo"], source="bb")
    gc.disable()  # Its memory must not wait for the collector.
    try:
        for code in "aa", "bb", "aa", "cc", "aa":
            assert texts(translator.translate(["mi"], source=code)) == ["red"]
        assert loaded == ["bb-en", "aa-en", "cc-en"]
        assert texts(stream) == ["one", "two"]
        del stream
        assert backend() is None
    finally:
        gc.enable()
    with pytest.raises(ModelError, match="dd-en"):
        translator.translate(["mi"], source="dd")
    assert texts(translator.translate(["mi"], source="bb")) == ["red"]
    assert loaded[3:] == ["dd-en", "bb-en"]


def test_many_threads_share_more_models_than_stay_loaded(tmp_path):
    codes = ["aa", "bb", "cc", "dd", "ee"]
    for code in codes:
        add_toy(tmp_path, code, "en")
    translator = Translator(tmp_path, target="en", max_models=2)
    wanted = Translator(TOY).translate(LINES)
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda code: translator.translate(LINES, source=code), codes * 8))
    assert found == [wanted] * 40


def test_a_file_job_through_english_resumes(small, lenbeam, tmp_path, monkeypatch):
    source, output = tmp_path / "text.xx", tmp_path / "text.de"
    source.write_text("".join(f"{line}\n" for line in LINES))
    wanted = texts(Translator(small, **PAIR).translate(LINES, max_length=4))
    job = ["translate", "--model", small, "--from=xx", "--to=de", "--max-length=4", "-i", source]
    sent, add = tmp_path / "sent", Journal.add

    def stopped_after(count):
        def counted(journal, key, translation):
            if int(sent.read_text()) == count:
                raise OptionError("stopped")
            sent.write_text(str(int(sent.read_text()) + 1))
            add(journal, key, translation)

        sent.write_text("0")
        monkeypatch.setattr(Journal, "add", counted)
        return lenbeam(*job, "-o", output)

    assert "stopped" in stopped_after(5).stderr
    assert stopped_after(None).returncode == 0
    assert output.read_text().splitlines() == wanted
    assert int(sent.read_text()) == len(LINES) - 5

    weights = small / "xx-en/model.safetensors"
    assert "it is the input" in lenbeam(*job, "-o", weights).stderr
    stopped_after(5)
    weights.write_bytes(weights.read_bytes())
    assert (stopped_after(None).returncode, int(sent.read_text())) == (0, len(LINES))


def test_markdown_goes_through_english(small):
    translator, (first, *rest) = Translator(small, **PAIR), LINES[0].split()
    options = {"format": "markdown", "max_length": 12}
    (found,) = translator.translate([f"> [{first}](a.md) {' '.join(rest)}"], **options)
    (wanted,) = translator.translate(LINES[:1], max_length=12)
    assert re.sub(r"^> (.*)\[(.+)\]\(a.md\)", r"\1\2", found.text) == wanted.text != found.text


def test_workers_go_through_english(small, tmp_path):
    translator = Translator(small, **PAIR)
    (source := tmp_path / "in.txt").write_text("".join(f"{line}\n" for line in LINES))
    translate_file(translator, source, tmp_path / "out.txt", max_length=4, processes=2)
    found = (tmp_path / "out.txt").read_text().splitlines()
    assert found == texts(translator.translate(LINES, max_length=4))
