"""The wheel, and one by Clang, beside this checkout's own build. See docs/development.md."""

import sys
import zipfile

import pytest

from bench.contenders import MODEL, Contender, race_contenders
from bench.support.metrics import percent_same
from lenbeam._util import cache
from wheels.build import TARGETS

MAKE_TARGETS = {"x86_64": "wheel", "clang": "cross"}


def engine_file():
    return sys.modules["lenbeam._native"].__file__


def wheel_of(target):
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    try:
        return TARGETS[target].wheel(python)
    except FileNotFoundError:
        pytest.skip(f"there is no wheel for {target}: make {MAKE_TARGETS[target]} builds it")


@pytest.mark.parametrize("target", MAKE_TARGETS)
def test_a_wheel(figures, workload, tmp_path, monkeypatch, rounds, target):
    zipfile.ZipFile(wheel_of(target)).extractall(tmp_path / target)
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache of the source"))
    source = Contender("lenbeam", MODEL, precision="int8")
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache of the wheel"))
    monkeypatch.syspath_prepend(tmp_path / target)
    wheel = Contender("lenbeam", MODEL, precision="int8")
    assert wheel.call(engine_file).startswith(str(tmp_path / target))

    times = race_contenders({"source": source, "wheel": wheel}, workload[0], rounds)
    same = percent_same(*times.outputs.values())
    print(f"The same text on {same:.1f}% of the lines")
    if target == "x86_64":
        assert same == 100
    speed = times.speed_of("wheel", against="source")
    figures.at_least("Speed against the build from source", speed, 0.88, goal=0.97)
