"""`lenbeam fit-length`, and the predictor files that it writes."""

import re
import shutil
import statistics
from dataclasses import replace

import pytest
from click.testing import CliRunner

from lenbeam import ModelError, OptionError, Translator
from lenbeam.cli.commands.fit_length import fit_length
from lenbeam.length import Predicted
from lenbeam.models.predictor import SHIPPED, Predictor
from tests.support.networks import toy

SOURCES = toy.pairs(30, seed=2)[0]


@pytest.fixture(scope="module", params=["additive", "conv"])
def fitted(request, lenbeam, trained, tmp_path_factory):
    """The model, its predictor, and what the command said."""
    folder, model = tmp_path_factory.mktemp("fit"), trained("baseline")
    sources, targets = zip(*(toy.write_pairs(folder, n, 500, seed=n) for n in (5, 6)), strict=True)
    options = ["--head", request.param, "--threads", 1, "-o", folder / "predictor"]
    done = lenbeam(
        "fit-length", "--model", model, "--source", *sources, "--target", *targets, *options
    )
    assert done.returncode == 0, done.stderr
    return model, folder / "predictor", done.stderr


def test_the_head_beats_the_ratio_baseline(fitted):
    assert "holding out 100 pairs" in fitted[2]
    head, baseline = re.search(r"dev pairs: (\S+)% \(ratio baseline: (\S+)%\)", fitted[2]).groups()
    assert float(head) > 90 > 60 > float(baseline)
    assert int(re.search(r"added (\d+) phrases", fitted[2])[1]) > 20
    assert Predictor.read(fitted[1]).facts.head.trust.spread_at(4) < 0.15


def test_source_text_alone_gives_the_predictor_of_the_models_translations(
    trained, tmp_path, monkeypatch
):
    monkeypatch.setattr("lenbeam.training.predictor.head_fitting.MAX_EPOCHS", 1)
    model, (source, target) = trained("baseline"), toy.write_pairs(tmp_path, "text", 500)
    lines = source.read_text().splitlines()
    found = Translator(model).translate(lines, length="norm", split=False)
    target.write_text("".join(f"{each.text}\n" for each in found))
    (junk := tmp_path / "junk").write_text(f"\n \n{'ka ' * 600}\n")

    def fit(*arguments):
        arguments = map(str, ["--model", model, "--threads", 1, "--source", source, *arguments])
        return CliRunner().invoke(fit_length, list(arguments), catch_exceptions=False).stderr

    said = fit(junk, "-o", tmp_path / "alone")
    assert "translated 500 lines; skipped 3 that are empty or have over" in said
    fit("--target", target, "-o", tmp_path / "given")
    assert (tmp_path / "alone").read_bytes() == (tmp_path / "given").read_bytes()
    # Its lengths are those of norm, so they can teach norm nothing.
    assert Predictor.read(tmp_path / "alone").facts.head.trust.alpha == 0


def test_a_predictor_sets_the_lengths_and_the_alpha_of_its_policy(fitted):
    model, path, _ = fitted
    translator = Translator(model, predictor=path)
    found = translator.translate(SOURCES, length="predicted")
    lengths = translator.predict_length(SOURCES)
    assert [each.predicted_length for each in found] == lengths
    policy = Predicted(Predictor.read(path).facts.alpha)
    assert found == Translator(model).translate(SOURCES, length=policy, target_lengths=lengths)
    assert found != translator.translate(SOURCES, length=Predicted(policy.alpha + 50))
    joined = "\n".join(SOURCES[:2])
    assert translator.predict_length(["", joined]) == [0, lengths[0] + lengths[1]]


def test_a_predictor_knows_its_model_by_the_weights(fitted, trained, tmp_path):
    model, path, _ = fitted
    assert Translator(shutil.copytree(model, tmp_path / "copy"), predictor=path).predict_length(
        ["ka"]
    )
    with pytest.raises(ModelError, match="has other weights"):
        Translator(trained("cross-concat"), predictor=path)
    with pytest.raises(ModelError, match="fitted for xx to en, not for the prefix 'ka '"):
        Translator(model, prefix="ka ", predictor=path)


def test_a_damaged_predictor_is_refused(fitted, tmp_path):
    model, path, _ = fitted
    content, copy = path.read_bytes(), tmp_path / "copy"
    for damaged, message in [
        (content[:-1], "is damaged"),
        (content[:-4] + b"ouch", "checksum"),
        (b"", "is damaged"),
        (content.replace(b'version\\":3', b'version\\":9'), "format version 9"),
        ((model / "model.safetensors").read_bytes(), "is not a length predictor"),
    ]:
        copy.write_bytes(damaged)
        with pytest.raises(ModelError, match=message):
            Translator(model, predictor=copy)
    replace(Predictor.read(path), weights={}).write(copy)
    with pytest.raises(ModelError, match="lacks the weights"):
        Translator(model, predictor=copy)
    with pytest.raises(ModelError, match="there is no length predictor file"):
        Translator(model, predictor=tmp_path / "absent")


def test_lengths_need_a_predictor(trained):
    with pytest.raises(OptionError, match="fit-length"):
        Translator(trained("baseline")).predict_length(SOURCES)


def test_bad_text_is_refused(lenbeam, trained, tmp_path):
    (few, few_targets), (_, more) = (toy.write_pairs(tmp_path, n, n) for n in (499, 501))
    for arguments, message in [
        ([], "there are 499 usable pairs, and it takes 500"),
        (["--target", few_targets], "there are 499 usable pairs, and it takes 500"),
        (["--target", more], f"{few} has 499 and {more} has 501"),
        (["--target", few_targets, more], "1 source files and 2 target files"),
        (["-o", few], "exists and is no predictor"),
        (["--dev-target", few], "--dev-target needs --dev-source"),
        (["--target", few_targets, "--dev-source", few], "--dev-source needs --dev-target"),
        ([few, "--model", trained("length-only")], "so it cannot translate"),
    ]:
        command = ["fit-length", "--model", trained("baseline"), "-o", tmp_path / "out"]
        done = lenbeam(*command, "--source", few, *arguments)
        assert (done.returncode, (tmp_path / "out").exists()) == (2, False)
        assert message in done.stderr


def test_the_shipped_predictor_is_small():
    (path,) = SHIPPED.glob("*.safetensors")
    assert path.stat().st_size < 1e6


def test_a_decoder_only_models_head_reads_its_prompt(decoder, tmp_path, monkeypatch):
    monkeypatch.setattr("lenbeam.training.predictor.head_fitting.MAX_EPOCHS", 4)
    model, (source, target) = decoder("qwen3"), toy.write_pairs(tmp_path, "text", 500)
    arguments = ["--model", model, "--prompt", "Say: {text}", "--threads", 1, "--source", source]
    arguments += ["--target", target, "-o", path := tmp_path / "predictor"]
    CliRunner().invoke(fit_length, list(map(str, arguments)), catch_exceptions=False)

    engine, reference = (
        Translator(model, prompt="Say: {text}", predictor=path, precision="float32", backend=name)
        for name in ("native", "reference")
    )
    sources, targets = toy.pairs(30, seed=2)
    lengths = engine.predict_length(sources)
    assert lengths == reference.predict_length(sources)
    true = [len(score.tokens) for score in engine.score(sources, targets)]
    assert statistics.correlation(lengths, true) > 0.7
    with pytest.raises(ModelError, match="was fitted for"):
        Translator(model, prompt="Other: {text}", predictor=path)
