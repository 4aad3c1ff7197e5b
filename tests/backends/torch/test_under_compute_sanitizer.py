"""The kernels' tests again, watched by compute-sanitizer. They are slow, and so come last."""

import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_under_compute_sanitizer(tool):
    tests = [
        f"tests/backends/torch/test_{name}.py" for name in ("search_step", "attention", "conv_pool")
    ]
    tests.append(
        "tests/backends/torch/test_backend.py::test_a_whole_search_through_each_set_of_kernels"
    )
    command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
    command += [sys.executable, "-m", "pytest", "--gpu", "-q", *tests]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    if "Device not supported" in done.stdout + done.stderr:
        pytest.skip("compute-sanitizer does not support this device")
    assert done.returncode == 0, done.stdout
