"""The wheel, and one by Clang, beside this checkout's own build. See docs/development.md."""

import resource
import statistics
import sys
import time
import zipfile

from bench.contenders import MODEL, Contender
from lenbeam._util import cache
from wheels.build import TARGETS


def cpu_seconds():
    """In a contender's process, with where its engine is."""
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2]), sys.modules[
        "lenbeam._native"
    ].__file__


def test_wheels(request, workload, tmp_path, monkeypatch):
    lines, contenders = workload[0], {}
    for name in ("source", "x86_64", "clang"):
        with monkeypatch.context() as patch:
            patch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / f"{name}-cache"))
            if name != "source":
                wheel = TARGETS[name].wheel("{}.{}".format(*sys.version_info))
                zipfile.ZipFile(wheel).extractall(tmp_path / name)
                patch.syspath_prepend(tmp_path / name)
            contenders[name] = Contender("lenbeam", MODEL, precision="int8")

    texts, times = {}, {name: [] for name in contenders}
    for _ in range(request.config.getoption("--rounds")):
        for name, contender in contenders.items():
            (before, engine), start = contender.call(cpu_seconds), time.perf_counter()
            assert name == "source" or engine.startswith(str(tmp_path / name))
            texts[name] = contender.translate(lines)
            times[name].append(
                (time.perf_counter() - start, contender.call(cpu_seconds)[0] - before)
            )

    print(f"\n{len(lines)} lines. Each ratio is the median of the rounds' ratios.")
    print("| Build | Best seconds | Speed | Speed by CPU time | Same text |\n|---|---|---|---|---|")
    for name, contender in contenders.items():
        rounds = list(zip(times["source"], times[name], strict=True))
        wall, cpu = (statistics.median(a[i] / b[i] for a, b in rounds) for i in (0, 1))
        same = sum(map(str.__eq__, texts[name], texts["source"]))
        print(f"| {name} | {min(times[name])[0]:.2f} | {wall:.3f} | {cpu:.3f} | {same} |")
        contender.close()
    assert texts["x86_64"] == texts["source"]
