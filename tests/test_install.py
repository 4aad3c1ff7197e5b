"""An sdist builds a wheel, and the wheel translates outside the checkout with no torch."""

import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_translates(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("NVCC", "none")  # As on most machines.
    build = [sys.executable, "-m", "build", "-n", "-o", tmp_path]
    subprocess.run([*build, "--sdist", ROOT], check=True)
    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    # With the checkout's objects, ninja compiles only what reads a missing or a newer file.
    for objects in ROOT.glob("build/lenbeam._native"):
        shutil.copytree(objects, source / "build" / objects.name)
    subprocess.run([*build, "--wheel", source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env", symlinks=True)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/lenbeam"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", wheel]
    subprocess.run(install, check=True)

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
