"""What only a machine with no GPU needs to prove: that it all compiles, and the benchmarks run."""

import importlib
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.paths import ROOT

OLDEST_TRITON = "3.6.0"
KERNELS = [
    *("summarize_rows", "advance_beams", "attend_row"),
    *("pool_windows", "input_gradient", "filter_gradient"),
]


def start_compiling(targets, *search_path):
    environment = os.environ | {
        "TRITON_INTERPRET": "0",
        "TRITON_CACHE_DIR": str(ROOT / "build/triton"),
    }
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [*search_path, ROOT]))
    command = [sys.executable, ROOT / "tests/support/compile_triton.py", *targets]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


@pytest.mark.slow
def test_triton_compiles_for_sm_80_and_sm_90_in_its_oldest_and_newest_versions():
    newest = start_compiling(["90:smallest", "80:real"])
    folder = ROOT / "build" / f"triton-{OLDEST_TRITON}"
    if not (folder / f"triton-{OLDEST_TRITON}.dist-info").exists():
        install = [
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--target",
            folder,
            f"triton=={OLDEST_TRITON}",
        ]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    versions = {
        OLDEST_TRITON: start_compiling(["90:real", "80:odd"], folder),
        importlib.import_module("triton").__version__: newest,
    }
    for version, process in versions.items():
        compiled = set(process.communicate()[0].splitlines())
        assert process.returncode == 0
        assert compiled == {f"{version} {sm} {name}" for sm in (80, 90) for name in KERNELS}


def test_nvcc_built_the_cuda_kernels_for_sm_80_and_sm_90(need):
    """The build only warns if nvcc fails."""
    need("nvcc")
    module = Path(importlib.import_module("lenbeam._cuda").__file__)
    assert module.stat().st_mtime >= max(p.stat().st_mtime for p in ROOT.glob("csrc/cuda/*"))
    for target in (b"-arch sm_80", b"-arch sm_90"):
        assert target in module.read_bytes()


@pytest.mark.slow
def test_the_gpu_benchmarks_run_in_miniature(monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # It would switch the timing off.
    subprocess.run([sys.executable, "-m", "bench.gpu", "--miniature"], cwd=ROOT, check=True)
    report = (ROOT / "build/gpu-run/report.md").read_text()
    ours = [f"lenbeam {each}" for each in ("cuda", "triton", "fast", "glossary", "isometric")]
    for name in *ours, "transformers eager", "transformers compiled", "ctranslate2", "PyTorch":
        assert f"| {name} |" in report
    assert "Target tokens/s" in report
    assert "| GPU large batches, bfloat16 |" in report
    assert "| The largest error of a log-probability |" in report


def test_gpu_packages_are_for_the_gpu_machine_and_leave_no_dependency_out():
    """Its Python has PyTorch and transformers, and so what those usually come with."""
    usual = {"click", "huggingface_hub", "ml_dtypes", "numpy", "pyyaml", "regex"}
    usual |= {"jinja2", "sentencepiece", "tokenizers", "tqdm", "xxhash"}
    dry_run = ["make", "--dry-run", "--old-file=.venv/plain", "gpu-packages"]
    words = subprocess.check_output(dry_run, cwd=ROOT, text=True).split()
    assert "manylinux_2_28_x86_64" in words
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {Requirement(line).name for line in project["dependencies"]}
    assert needed - usual - set(words) == set(), "add these to GPU_PACKAGES in the Makefile"
