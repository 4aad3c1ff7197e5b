import re
import subprocess
import sys

import pytest

from tests.support.networks import families
from tests.support.paths import ROOT

STUDENT = ROOT / "tests/fixtures/marian/student"


@pytest.fixture
def sentences(tmp_path):
    path = tmp_path / "sentences.txt"
    path.write_text("\n".join(families.sentences(5)) + "\n\n")
    return path


@pytest.mark.slow
def test_it_races_ctranslate2_with_no_pytorch(family, sentences):
    program = "import sys; sys.modules['torch'] = None; import lenbeam.cli; lenbeam.cli.main()"
    arguments = ["--model", family("bart"), "-i", sentences, "--precision=float32", "--threads=1"]
    command = [sys.executable, "-c", program, "bench", *arguments]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "5 lines of" in output
    assert re.search(r"lenbeam, the default call +[\d,.]+ +[\d.]+ x\n", output)
    assert "1 x 1 threads" in output
    assert "the same text as lenbeam's same search on 100% of the lines" in output
    assert "transformers was not timed: torch is not installed" in output


def test_a_rival_that_cannot_run_the_model_is_named_with_the_reason(lenbeam, sentences):
    done = lenbeam("bench", "--model", STUDENT, "-i", sentences)
    output = done.stdout.decode()
    assert re.search(r"lenbeam, --preset fast +[\d,.]+\n", output)
    assert "CTranslate2 was not timed: it runs no decoder with an SSRU" in output
    assert "transformers was not timed: the model is not in its format" in output


@pytest.mark.slow
def test_another_language_than_english_needs_sentences(lenbeam, family):
    done = lenbeam("bench", "--model", family("nllb"), "--from", "fr", "--to", "de")
    assert done.returncode == 2
    assert "this model reads 'fr': give a few hundred of your own with -i" in done.stderr


def test_a_file_with_no_text_is_refused(lenbeam, tmp_path):
    (tmp_path / "empty.txt").write_text("\n \n")
    done = lenbeam("bench", "-i", tmp_path / "empty.txt")
    assert done.returncode == 2
    assert "empty.txt has no text" in done.stderr
