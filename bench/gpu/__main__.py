"""All that a GPU machine has to say, in one report: python -m bench.gpu [--miniature]

It builds, checks, tests and times. A part that overruns is stopped and reported, so that the whole
ends within eight minutes.
"""

import atexit
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch

FOLDER = Path("build/gpu-run")
SECONDS = 450  # For all but the report.


def stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(commands: dict[str, list[str]], until: float) -> list[str]:
    """Side by side, each as arguments to Python. Gives a row of the report for each."""
    started, processes, rows = time.monotonic(), {}, []
    for name, arguments in commands.items():
        print(f"{name} ...", flush=True)
        with (FOLDER / f"{name}.log").open("wb") as log:
            command = [sys.executable, *arguments]
            processes[name] = subprocess.Popen(command, stdout=log, stderr=log, process_group=0)
        atexit.register(stop, processes[name])  # Ctrl-C does not reach its group.
    for name, process in processes.items():
        try:
            outcome = "FAILED" if process.wait(max(until - time.monotonic(), 0)) else "passed"
        except subprocess.TimeoutExpired:
            stop(process)
            outcome = "STOPPED"
        last = ["", *(FOLDER / f"{name}.log").read_text(errors="replace").splitlines()][-1]
        rows.append(f"| {name} | {outcome} | {time.monotonic() - started:.0f} | {last[:100]} |")
    return rows


def pytest(name: str, *arguments: str) -> dict[str, list[str]]:
    return {name: ["-m", "pytest", "-q", f"--basetemp={FOLDER / name}", *arguments]}


def figures_in(log: Path) -> str:
    """Returns the table of figures that pytest printed."""
    return "".join(re.findall(r"^\|.*\n", log.read_text(errors="replace"), re.MULTILINE))


def main(miniature: bool) -> int:
    start = time.monotonic()
    if not (miniature or torch.cuda.is_available()):
        sys.exit(
            f"This needs a GPU, and PyTorch {torch.__version__} finds none: try make gpu-check"
        )
    FOLDER.mkdir(parents=True, exist_ok=True)
    for old in [*FOLDER.glob("*.json"), *FOLDER.glob("*.log")]:
        old.unlink()
    rows, tables = [], []
    if not miniature:
        rows += run({"build": ["setup.py", "--quiet", "build_ext", "--inplace"]}, start + 120)
        rows += run({"check": ["-m", "lenbeam", "info", "--check"]}, start + 160)
        tables.append(f"```text\n{(FOLDER / 'check.log').read_text(errors='replace')}```\n")
        tests = {}
        for path in sorted(Path("tests/backends/torch").glob("test_*.py")):
            if path.stem not in ("test_without_a_device", "test_under_compute_sanitizer"):
                tests |= pytest(path.stem, str(path), "--gpu")
        rows += run(tests, start + 270)
    # One after the other. Compiling transformers may take any time, so it comes last.
    parts = {"benchmarks": "not compiled", "compiled-rival": "compiled"}
    for name, chosen in ({"benchmarks": ""} if miniature else parts).items():
        options = ["-k", chosen, f"--benchmark-json={FOLDER / name}.json"]
        rows += run(
            pytest(name, "bench/gpu", *options, *["--miniature"] * miniature), start + SECONDS
        )
        tables.append(figures_in(FOLDER / f"{name}.log"))

    found = [json.loads(text) for p in sorted(FOLDER.glob("*.json")) if (text := p.read_bytes())]
    if found:
        merged = found[0] | {"benchmarks": [run for each in found for run in each["benchmarks"]]}
        (FOLDER / "all.json").write_text(json.dumps(merged))
        command = [sys.executable, "-m", "bench.gpu.report", FOLDER / "all.json"]
        tables.append(subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout)
    report = "\n".join(
        ["| Part | Outcome | Seconds | Last line |", "|---|---|---|---|", *rows, "", *tables]
    )
    (FOLDER / "report.md").write_text(report)
    print(f"\n{report}\nThis is {FOLDER / 'report.md'}, and each part's log lies beside it.")
    return not all("| passed |" in row for row in rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] == ["--miniature"]))
