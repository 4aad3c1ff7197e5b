"""`lenbeam evaluate` and its measures."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
from matplotlib.image import imread

from lenbeam import Translator
from lenbeam.evaluation.alpha import tune_alpha
from lenbeam.evaluation.compare import Output, character_error_rate, score_systems
from lenbeam.evaluation.lengths import accuracy
from lenbeam.text.parallel import read_parallel
from tests.support.networks import toy


@pytest.fixture
def files(tmp_path):
    """The references disagree with the model on one word, and one pair is blank."""
    source, reference = toy.write_pairs(tmp_path, "test", 60, seed=3)
    source.write_text("\n" + source.read_text())
    reference.write_text("\n" + reference.read_text().replace("red", "sun"))
    return ["--source", source, "--reference", reference]


def test_the_figures_are_sacrebleus_and_the_pictures_are_drawn(lenbeam, trained, files, tmp_path):
    model = trained("cross-concat")
    done = lenbeam("evaluate", "--model", model, *files, "--json", "--report", tmp_path / "report")
    figures = json.loads(done.stdout)
    sources, references = (path.read_text().splitlines() for path in files[1::2])
    norm, predicted = figures["policies"]
    for policy in norm, predicted:
        found = Translator(model).translate(sources, length=policy["name"], split=False)
        texts = [each.text for each in found]
        bleu = sacrebleu.corpus_bleu(texts, [references])
        assert 50 < policy["bleu"]["score"] == bleu.score < 99
        assert policy["chrf"]["score"] == sacrebleu.corpus_chrf(texts, [references]).score
        assert policy["length_ratio"] == bleu.ratio
        assert 0 < policy["character"] < 30
    assert norm["bleu"]["p_value"] is None
    assert predicted["bleu"]["p_value"] > 0.05
    assert figures["length_accuracy"]["head"] > 90 > figures["length_accuracy"]["ratio_baseline"]
    assert "tok:13a" in figures["signatures"]["bleu"]
    for name in ("accuracy", "error-by-length"):
        assert imread(tmp_path / "report" / f"{name}.png").std() > 0.05


def test_the_same_output_twice_is_no_significant_difference():
    output = Output(["one two red sun", "big old cat"], 1, 0)
    systems, _ = score_systems({"a": output, "b": output}, ["one two red sun", "far"])
    assert (systems[1].bleu.p_value, systems[1].chrf.p_value) == (1, 1)


@pytest.mark.parametrize(
    ("reference", "output", "tokenizer"),
    [
        ("我们的火车七点半从Bern出发。", "我们的火车八点半从Bern出发。", "zh"),
        ("私たちの列車は七時半に出発します。", "私たちの列車は八時半に出発します。", "char"),
        ("우리 기차는 일곱 시 반에 출발합니다.", "우리 기차가 일곱 시 반에 출발합니다.", "char"),
        ("รถไฟของเราออกตอนเจ็ดโมงครึ่ง", "รถไฟของเราออกตอนแปดโมงครึ่ง", "char"),
        ("Our train to 東京 leaves at seven.", "Our train to 東京 leaves at eight.", "13a"),
    ],
)
def test_bleu_has_a_tokenizer_for_the_script(reference, output, tokenizer):
    (system,), signatures = score_systems({"a": Output([output], 1, 0)}, [reference])
    assert f"tok:{tokenizer}|" in signatures["bleu"]
    wanted = sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenizer)
    assert 60 < system.bleu.score == wanted.score


def test_alpha_is_tuned_on_chinese(tmp_path):
    class Lengthening:
        def translate(self, _, length, split):
            return [SimpleNamespace(text="我们的火车七点半出发"[: int(length.alpha) + 3])]

    (tmp_path / "dev").write_text("我们的火车七点半\n")
    dev = read_parallel([tmp_path / "dev"], [tmp_path / "dev"])
    assert tune_alpha(Lengthening(), dev) == 5


def test_the_table(lenbeam, trained, files):
    done = lenbeam("evaluate", "--model", trained("baseline"), *files, "--length", "none", "gnmt")
    starts = [line.split()[0] for line in done.stdout.decode().splitlines()]
    assert starts == ["policy", "none", "gnmt", "bleu:", "chrf:"]


def test_a_length_only_model_gets_its_accuracy_alone(lenbeam, trained, files):
    done = lenbeam("evaluate", "--model", trained("length-only"), *files)
    assert done.stdout.startswith(b"length accuracy at 20%: ")


def test_an_overlong_line_is_refused_by_its_number(lenbeam, trained, files):
    files[1].write_text("ka " * 50 + files[1].read_text())
    done = lenbeam("evaluate", "--model", trained("baseline"), *files)
    assert done.returncode == 2
    assert f"{files[1]}, line 1: has 51 tokens" in done.stderr


def test_accuracy_includes_its_bound():
    assert accuracy(np.array([8, 12, 13, 7, 18]), np.array([10, 10, 10, 10, 15])) == 60


def test_character_counts_edits_over_the_length_of_the_output():
    assert character_error_rate(["abcd efgh", ""], ["abcd efgx", ""]) == pytest.approx(100 / 9)
    assert character_error_rate([""], ["word"]) == 100
