"""Builds lenbeam._native with ninja, which compiles in parallel and only what has changed."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import ninja
import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# No -march: each file in csrc/cpu/isa sets its own target, so one build runs on every CPU.
# No contraction: the compiler must not fuse a multiply-add in one tile shape and not in another.
COMPILE_FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-Wall"]
LINK_FLAGS = (
    ["-bundle", "-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-shared"]
)


class NinjaBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        compiler = os.environ.get("CXX", "c++")
        includes = ["-Icsrc"]
        for folder in (pybind11.get_include(), sysconfig.get_path("include")):
            includes += ["-isystem", folder]
        # Not self.build_temp, which pip makes anew for each install.
        folder = Path("build", f"objects.{sysconfig.get_config_var('SOABI')}")
        folder.mkdir(parents=True, exist_ok=True)
        objects = [str(folder / f"{source}.o") for source in ext.sources]

        with (folder / "build.ninja").open("w", encoding="utf-8") as file:
            writer = ninja.Writer(file)
            writer.variable("builddir", ninja.escape(str(folder)))
            flags = f"{shlex.join(COMPILE_FLAGS + includes)} {os.environ.get('CXXFLAGS', '')}"
            writer.rule(
                "compile",
                f"{compiler} {ninja.escape(flags)} -MMD -MF $out.d -c $in -o $out",
                depfile="$out.d",
                deps="gcc",
            )
            flags = f"{shlex.join(LINK_FLAGS)} -pthread {os.environ.get('LDFLAGS', '')}"
            writer.rule("link", f"{compiler} $in {ninja.escape(flags)} -o $out")
            for source, target in zip(ext.sources, objects, strict=True):
                writer.build(target, "compile", str(source))
            writer.build(self.get_ext_fullpath(ext.name), "link", objects)
        program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
        subprocess.run([program, "--quiet", "-f", folder / "build.ninja"], check=True)


setup(
    ext_modules=[Extension("lenbeam._native", sorted(map(str, Path("csrc").rglob("*.cpp"))))],
    cmdclass={"build_ext": NinjaBuild},
)
