"""An sdist builds a wheel, and the wheel translates outside the checkout with no torch."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import Distribution, distribution

import pytest
from packaging.requirements import Requirement

from tests.support.paths import ROOT


def link_requirements(package, folder, extras=()):
    """Links what pip would download for it, and no more, from the tests' own environment."""
    for needed in map(Requirement, package.requires or []):
        if needed.marker and not any(needed.marker.evaluate({"extra": e}) for e in ("", *extras)):
            continue
        found = distribution(needed.name)
        assert found.version in needed.specifier
        for name in {path.parts[0] for path in found.files} - {"..", "__pycache__"}:
            if not (folder / name).exists():
                (folder / name).symlink_to(found.locate_file(name))
        link_requirements(found, folder, needed.extras)


@pytest.mark.slow
def test_a_wheel_built_from_the_sdist_translates(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("NVCC", "none")  # As on most machines.
    build = [sys.executable, "-m", "build", "--no-isolation", "-x", "-o", tmp_path]
    subprocess.run([*build, "--sdist", ROOT], check=True)
    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    # With the checkout's objects, ninja compiles only what reads a missing or a newer file.
    shutil.copytree(ROOT / "build/lenbeam._native", source / "build/lenbeam._native")
    for needed in (
        "wheels/check_installed.py",
        "tests/fixtures/marian/student/model.bin",
        "CHANGELOG.md",
    ):
        assert (source / needed).exists()  # By the release workflow.
    subprocess.run([*build, "--wheel", source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env", symlinks=True)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/lenbeam"
    install = [sys.executable, "-m", "pip", "--python", python, "install", wheel]
    subprocess.run([*install, "--no-compile", "--no-deps", "--no-index"], check=True)
    (installed,) = tmp_path.glob("env/lib/*/site-packages/lenbeam-*.dist-info")
    link_requirements(Distribution.at(installed), installed.parent)

    def run(*arguments):
        text = "The house is small.\n"
        return subprocess.run(arguments, input=text, text=True, capture_output=True, cwd=tmp_path)

    assert "No module named 'torch'" in run(python, "-c", "import torch").stderr
    assert "lenbeam/kernels/search_step.py" in zipfile.ZipFile(wheel).namelist()
    # This policy needs the shipped predictor.
    task = ["--model", "google-t5/t5-small", "--to", "de"]
    assert (
        run(command, "translate", *task, "--length", "predicted").stdout == "Das Haus ist klein.\n"
    )
    assert "CUDA kernels were not built" in run(command, "info").stdout
    refused = run(command, "fit-length", *task, "--source", "a", "--target", "b", "-o", "c")
    assert "install lenbeam with its [torch] extra" in refused.stderr


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CXX": "no-such-compiler"}, "'no-such-compiler' is missing or too old"),
        ({"CXX": "c++ -nostdinc"}, "is missing or too old"),  # An old one lacks headers too.
        ({"PYTHON_INCLUDE": "nowhere"}, "Python's headers are not in nowhere"),
    ],
)
def test_a_missing_tool_gets_one_line_that_names_the_wheel(tmp_path, variables, cause):
    (tmp_path / "csrc").symlink_to(ROOT / "csrc")
    command = [sys.executable, ROOT / "setup.py", "--quiet", "build_ext"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode and cause in line and "lenbeam's wheel" in line
