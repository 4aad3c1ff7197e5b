"""Files of every format version stay usable.

Never rewrite those in tests/fixtures/stored: add a folder.
"""

import json
import shutil

import pytest

from lenbeam import ModelError, Translator
from lenbeam.models.predictor import Predictor
from lenbeam.training.checkpoints import Checkpoints
from lenbeam.training.config import read_config
from lenbeam.training.run import train
from tests.support.networks import models, toy
from tests.support.paths import FIXTURES

FOLDERS = sorted((FIXTURES / "stored").iterdir())
VERSIONS = [folder for folder in FOLDERS if (folder / "run").exists()]
each_version = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_model_and_a_predictor_give_what_they_gave(folder):
    model = (folder if folder in VERSIONS else VERSIONS[1]) / "run"  # Some hold only a predictor.
    for predictor, wanted in json.loads((folder / "results.json").read_text()).items():
        path = None if predictor == "own head" else folder / predictor
        found = Translator(model, precision="float32", predictor=path).translate(wanted)
        figures = [[t.text, t.predicted_length, pytest.approx(t.score, abs=1e-4)] for t in found]
        assert figures == list(wanted.values())


def test_version_2_keeps_its_counts_and_its_sketch():
    folder = VERSIONS[1]
    for predictor in (None, folder / "predictor.safetensors"):
        translator = Translator(folder / "run", predictor=predictor)
        assert translator.translate(["ri mi"], length="prior")[0].text.startswith("far from")
    assert Predictor.read(predictor).sketch.down.shape == (6, 8)


@each_version
def test_a_checkpoint_resumes(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    toy.write_pairs(tmp_path, "train", 600)
    toy.write_pairs(tmp_path, "valid", 40, seed=1)
    checkpoints = Checkpoints(tmp_path / "run")
    before, old = checkpoints.read_last()
    train(read_config(tmp_path / "config.toml"))
    after, new = checkpoints.read_last()
    assert after.step == before.step + 1 == new["step.embedding.weight"].item()
    assert 0 < abs(new["model.embedding.weight"] - old["model.embedding.weight"]).max() < 0.05


def test_a_model_of_a_later_version_is_refused(tmp_path):
    shutil.copytree(VERSIONS[-1] / "run", tmp_path, dirs_exist_ok=True)
    models.edit_config(tmp_path, format_version=99)
    with pytest.raises(ModelError, match="format version 99"):
        Translator(tmp_path)
