"""Builds that only the tests need."""

import shutil
import subprocess
from pathlib import Path

import ninja

from tests.support.paths import ROOT

FLAGS = "-std=c++17 -ffp-contract=off -pthread -DLENBEAM_UNROLL= -Icsrc -Itests/support/native"


def build(name, compiler, flags, sources, compiled=()):
    """Makes build/NAME, and gives its path."""
    target = Path("build", name)
    folder, command = target.parent, f"{compiler} {FLAGS} {flags}"
    (ROOT / folder).mkdir(parents=True, exist_ok=True)
    with (ROOT / folder / "build.ninja").open("w") as file:
        writer = ninja.Writer(file)
        writer.variable("builddir", str(folder))
        compile_one = f"{command} -MMD -MF $out.d -x c++ -c $in -o $out"
        writer.rule("compile", compile_one, depfile="$out.d", deps="gcc")
        writer.rule("link", f"{command} $in -o $out")
        paths = sorted(str(source.relative_to(ROOT)) for source in sources)
        objects = [writer.build(f"{folder}/{path}.o", "compile", path)[0] for path in paths]
        writer.build(str(target), "link", [*sorted(map(str, compiled)), *objects])
    program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
    subprocess.run([program, "--quiet", "-f", folder / "build.ninja"], cwd=ROOT, check=True)
    return ROOT / target
