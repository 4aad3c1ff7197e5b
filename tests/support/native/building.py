"""Builds that only the tests need."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import ninja
from filelock import FileLock

from tests.support.paths import ROOT

FLAGS = "-std=c++17 -ffp-contract=off -pthread -DLENBEAM_UNROLL= -Icsrc -Itests/support/native"


class Unit(NamedTuple):
    """Sources that are compiled as one file, since their headers take much of the time."""

    sources: list[Path]
    flags: str = ""
    text: str = ""  # It follows the sources.


def build(name, compiler, flags, units, compiled=()):
    """Makes build/NAME from the units, by their names, and any objects. Returns its path."""
    target = Path("build", name)
    folder = target.parent
    (ROOT / folder).mkdir(parents=True, exist_ok=True)
    with FileLock(ROOT / folder / "lock"):  # Two processes of a run may want the same build.
        with (ROOT / folder / "build.ninja").open("w") as file:
            _write_rules(ninja.Writer(file), target, f"{compiler} {FLAGS} {flags}", units, compiled)
        program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
        subprocess.run([program, "--quiet", "-f", folder / "build.ninja"], cwd=ROOT, check=True)
    return ROOT / target


def _write_rules(writer, target, command, units, compiled):
    writer.variable("builddir", str(target.parent))
    compile_one = f"{command} $flags -MMD -MF $out.d -c $in -o $out"
    writer.rule("compile", compile_one, depfile="$out.d", deps="gcc")
    writer.rule("link", f"{command} $in -o $out")
    objects = sorted(map(str, compiled))
    for name, unit in units.items():
        path = target.with_name(f"{name}.cpp")
        includes = "".join(f'#include "{source}"\n' for source in unit.sources)
        _write_if_changed(ROOT / path, includes + unit.text)
        objects += writer.build(f"{path}.o", "compile", str(path), variables={"flags": unit.flags})
    writer.build(str(target), "link", objects)


def _write_if_changed(path, text):
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
