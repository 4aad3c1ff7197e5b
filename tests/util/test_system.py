"""Machines that are not the developer's: an old CPU, a read-only home, and the other systems."""

import re
import subprocess
import sys
import warnings

import huggingface_hub.constants
import pytest

from lenbeam import Translator, _native
from lenbeam._util import cache, machine
from lenbeam.models.catalogue import install
from lenbeam.models.storage.hub import ModelFiles
from tests.support.mock_catalogue import STUDENT, MockCatalogue
from tests.support.networks import argos
from tests.support.paths import ROOT


@pytest.fixture
def read_only(tmp_path, monkeypatch):
    """A home within a file, since root may write to any folder."""
    (tmp_path / "file").touch()
    for name in (
        "XDG_CACHE_HOME",
        "XDG_DATA_HOME",
        cache.FOLDER_VARIABLE,
        install.FOLDER_VARIABLE,
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home := tmp_path / "file/home"))
    return home


@pytest.mark.slow
def test_the_check_that_each_wheel_must_pass():
    subprocess.run([sys.executable, "-m", "wheels.check_installed"], cwd=ROOT, check=True)


def test_only_one_module_calls_what_some_system_lacks():
    particular = re.compile(
        r"\b(import (fcntl|msvcrt|resource|pwd|termios)|SIG(HUP|ALRM|KILL|PIPE|USR)|O_NOFOLLOW"
        r"|register_at_fork|sched_\w+affinity|madvise|os\.(fork|gete?uid|killpg)|sys\.platform)"
    )
    found = [path for path in ROOT.glob("lenbeam/**/*.py") if particular.search(path.read_text())]
    assert found == [ROOT / "lenbeam/_util/system.py"]


def test_an_old_cpu_gets_one_warning(monkeypatch):
    monkeypatch.delenv("LENBEAM_ISA", raising=False)
    monkeypatch.setattr(_native, "instruction_sets", lambda: {"avx2": False, "portable": True})
    machine._warn_of_old_cpu.cache_clear()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert Translator(STUDENT).translate(["ka lo"])[0].text == "one two"
    assert ["neither AVX2 nor NEON" in str(each.message) for each in caught] == [True]


def test_the_catalogue_with_a_read_only_home(read_only, monkeypatch):
    with MockCatalogue() as mock, pytest.warns(UserWarning, match="cannot write") as caught:
        mock.add("de", "en", STUDENT)
        monkeypatch.setenv(install.ADDRESS_VARIABLE, mock.address)
        assert Translator().translate(["ka lo"], source="de", target="en")[0].text == "one two"
    assert "only for this run; LENBEAM_MODELS names" in str(caught[0].message)


def test_an_argos_package_with_a_read_only_home(read_only, tmp_path):
    argos.save_package(tmp_path / "package")
    with pytest.warns(UserWarning, match="cannot write") as caught:
        zipped, plain = map(Translator, [argos.pack(tmp_path / "package"), tmp_path / "package"])
        assert zipped.translate(["The house."]) == plain.translate(["The house."])
    assert "only for this run; LENBEAM_CACHE names" in str(caught[0].message)


def test_the_hub_with_a_read_only_home(read_only, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(read_only / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_TOKEN_PATH", str(read_only / "token"))
    with pytest.warns(UserWarning, match="only for this run; HF_HOME names"):
        assert ModelFiles("google-t5/t5-small").read_json("config.json")["model_type"] == "t5"
