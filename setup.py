"""Builds lenbeam._native, and lenbeam._cuda where there is an nvcc.

It uses ninja, which compiles in parallel and only what has changed.
"""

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
from setuptools.errors import CompileError

# No -march: each file in csrc/cpu/isa sets its own target, so one build runs on every CPU.
# No contraction: the compiler must not fuse a multiply-add in one tile shape and not in another.
COMPILE_FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-Wall"]
LINK_FLAGS = (
    ["-bundle", "-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-shared"]
)
# Ampere and Hopper, and PTX that the driver compiles for later GPUs. With relaxed constexpr, device
# code may call the engine's own bookkeeping.
CUDA_FLAGS = [
    *("-std=c++17", "-O3", "--expt-relaxed-constexpr", "-Xcompiler=-fPIC,-fvisibility=hidden"),
    *("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"),
]
NVCC = shutil.which(os.environ.get("NVCC", "nvcc"))


class NinjaBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        compiler = os.environ.get("CXX", "c++")
        includes = ["-Icsrc"]
        for folder in (pybind11.get_include(), sysconfig.get_path("include")):
            includes += ["-isystem", folder]
        # Not self.build_temp, which pip makes anew for each install.
        folder = Path("build", f"{ext.name}.{sysconfig.get_config_var('SOABI')}")
        folder.mkdir(parents=True, exist_ok=True)
        own_flags = os.environ.get("CXXFLAGS", "")
        compile_commands = {
            "cpp": f"{compiler} {shlex.join(COMPILE_FLAGS + includes)} {own_flags}",
            "cu": shlex.join([NVCC or "nvcc", *CUDA_FLAGS, "-Icsrc"]),
        }
        link = f"{compiler} {shlex.join(LINK_FLAGS)} -pthread {os.environ.get('LDFLAGS', '')}"
        if ext.name == "lenbeam._cuda":
            link = shlex.join([NVCC, "-shared"])  # It adds the CUDA runtime, statically.

        with (folder / "build.ninja").open("w", encoding="utf-8") as file:
            writer = ninja.Writer(file)
            writer.variable("builddir", ninja.escape(str(folder)))
            for kind, command in compile_commands.items():
                command = f"{ninja.escape(command)} $level -MMD -MF $out.d -c $in -o $out"
                writer.rule(kind, command, "$in", depfile="$out.d", deps="gcc")
            writer.rule("link", f"{ninja.escape(link)} $in -o $out", "$out")
            objects = []
            for name, sources in units(ext.sources).items():
                content = "".join(f'#include "{source}"\n' for source in sources)
                if not (unit := folder / name).exists() or unit.read_text() != content:
                    unit.write_text(content)
                # The bindings are most of the code and none of the time.
                level = {"level": "-O1"} if name == "python.cpp" else {}
                objects += writer.build(f"{unit}.o", unit.suffix[1:], str(unit), variables=level)
            # Of an inline function, the linker keeps the first copy, which must be a fast one.
            objects.sort(key=lambda path: path.endswith("python.cpp.o"))
            writer.build(self.get_ext_fullpath(ext.name), "link", objects)
        program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
        status = {"NINJA_STATUS": "lenbeam: compiling the engine, %f of %t, after %e s: "}
        run = [program, "-f", folder / "build.ninja"]
        if subprocess.run(run, env=os.environ | status, stdout=sys.stderr).returncode:
            raise CompileError(f"{ext.name} did not compile")


def units(sources: list[str]) -> dict[str, list[str]]:
    """But for kernels, a folder is compiled as one, since headers take most of the time."""
    found: dict[str, list[str]] = {}
    for source in map(Path, sources):
        is_alone = source.parent.name in ("isa", "cuda")
        name = source.name if is_alone else f"{source.parent.name}.cpp"
        found.setdefault(name, []).append(str(source.relative_to("csrc")))
    return found


sources = sorted(str(path) for path in Path("csrc").rglob("*") if path.suffix in (".cpp", ".cu"))
for_cuda = [source for source in sources if "cuda" in source]
extensions = [Extension("lenbeam._native", [each for each in sources if each not in for_cuda])]
if NVCC:
    # Optional, so that an nvcc that does not suit the compiler costs a warning. Triton then serves.
    extensions.append(Extension("lenbeam._cuda", for_cuda, optional=True))

setup(ext_modules=extensions, cmdclass={"build_ext": NinjaBuild})
