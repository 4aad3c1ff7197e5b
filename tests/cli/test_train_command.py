import shutil

import pytest

from lenbeam.training.config import read_config
from tests.support.networks import toy
from tests.support.paths import ROOT


@pytest.mark.slow
def test_steps_override_the_config_and_a_log_shows_the_first(lenbeam, tmp_path):
    done = lenbeam("train", toy.write_config(tmp_path, "baseline", steps=20), "--steps", 2)
    assert done.returncode == 0
    assert "step 1 of 2, loss " in done.stderr
    assert "step 2: " in done.stderr
    assert "step 10" not in done.stderr


@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.stem
)
def test_each_example_says_where_to_get_its_data(lenbeam, tmp_path, example):
    (tmp_path / "examples").mkdir()
    config = shutil.copy(example, tmp_path / "examples")
    done = lenbeam("train", config)
    assert done.returncode == 2
    name = read_config(example).data.train_source[0].name
    assert f"the data file {tmp_path}/data/" in done.stderr
    assert f"{name} is missing. " in done.stderr
    assert "https://" in done.stderr
    assert not (tmp_path / "runs").exists()
