"""The cache of packed weights."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lenbeam import Translator, _native
from lenbeam._util import cache
from tests.support.networks import models


@pytest.fixture
def model(tiny_t5, tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache"))
    return shutil.copytree(tiny_t5, tmp_path / "model")


def translate(model, **options):
    return Translator(model, target="fr", **options).translate(models.SENTENCES[:2], max_length=9)


def packed():
    return sorted(cache.folder().glob("*/*.packed"))


def test_the_second_start_maps_what_the_first_wrote(model):
    wanted = translate(model)
    (path,) = packed()
    written, translator = path.stat().st_ino, Translator(model, target="fr")
    assert str(path) in Path("/proc/self/maps").read_text()
    assert path.stat().st_ino == written
    assert translate(model, precision="float32") != wanted
    assert len(packed()) == 2
    shutil.rmtree(cache.folder())
    assert translator.translate(models.SENTENCES[:2], max_length=9) == wanted


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:5],
        lambda data: data[: len(data) // 2],
        lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
    ],
)
def test_a_damaged_file_is_made_again(model, damage):
    wanted = translate(model)
    (path,) = packed()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert translate(model) == wanted
    assert path.read_bytes() == whole


def test_new_weights_with_the_old_size_and_time_are_noticed(model):
    models.edit_weights(model, lambda weights: None)
    before, stat = translate(model), (model / "model.safetensors").stat()
    models.edit_weights(model, lambda weights: weights["shared.weight"].__imul__(2))
    os.utime(model / "model.safetensors", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert before != (changed := translate(model))
    models.edit_config(model, scale_decoder_outputs=False)
    assert translate(model) != changed
    assert len(packed()) == 1


def test_another_install_shares_the_file_only_if_its_engine_is_the_same(model, monkeypatch):
    translate(model)
    (path,) = packed()
    written, engine = path.stat().st_ino, Path(shutil.copy(_native.__file__, model.parent))
    monkeypatch.setattr(_native, "__file__", str(engine))
    translate(model)
    assert path.stat().st_ino == written
    engine.write_bytes(engine.read_bytes() + b"!")
    translate(model)
    assert path.stat().st_ino != written


def test_first_starts_at_the_same_time(model):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(translate, [model] * 4)
    assert others == [first] * 3
    assert not list(cache.folder().glob("*/.*"))


def test_a_folder_that_cannot_be_written_costs_a_warning(model, monkeypatch):
    wanted = translate(model)
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(model / "config.json" / "cache"))
    with pytest.warns(UserWarning, match="cannot write .* LENBEAM_CACHE"):
        assert translate(model) == wanted


def test_a_model_that_is_gone_leaves_the_cache(model):
    translate(model)
    (bystander := cache.folder() / "other" / "file").parent.mkdir()
    bystander.touch()
    translate(model.rename(model.with_name("moved")))
    assert len(packed()) == 1
    assert bystander.exists()


def test_embeddings_whose_pages_are_dropped_are_read_again(decoder, tmp_path, monkeypatch):
    """Weights that could not be cached are in no file, and to drop their pages would wipe them."""

    def translations():
        translator = Translator(decoder("mistral"), source="en", target="de")
        return translator.translate(models.SENTENCES, max_length=9, split=False)

    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache"))
    mapped = translations()
    assert packed()
    (tmp_path / "file").touch()
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "file" / "cache"))
    with pytest.warns(UserWarning, match="cannot write"):
        assert translations() == mapped
