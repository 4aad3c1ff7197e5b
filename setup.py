"""Builds lenbeam._native, and lenbeam._cuda where there is an nvcc.

It uses ninja, which compiles in parallel and only what has changed. It reads CXX, CXXFLAGS,
LDFLAGS and NVCC. A cross-build also sets PYTHON_INCLUDE, as wheels/build.py does.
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
from setuptools.errors import CompileError, PlatformError

PLATFORM = sysconfig.get_platform()  # In a cross-build, the target's.
PYTHON_INCLUDE = Path(os.environ.get("PYTHON_INCLUDE") or sysconfig.get_path("include"))
join = subprocess.list2cmdline if os.name == "nt" else shlex.join

# No -march: each file in csrc/cpu/isa sets its own target, so one build runs on every CPU.
# No contraction: the compiler must not fuse a multiply-add in one tile shape and not in another.
COMPILE_FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-Wall"]
BINDING_FLAGS = ["-O1"]  # The bindings are most of the code and none of the time.
BINDING_FLAGS += ["-isystem", pybind11.get_include(), "-isystem", str(PYTHON_INCLUDE)]
COMPILER, LINK_FLAGS = "c++", ["-shared", "-pthread"]
if PLATFORM.startswith("macosx"):
    LINK_FLAGS += ["-undefined", "dynamic_lookup"]
elif PLATFORM == "win-amd64":
    # The kernels use vector extensions that MSVC lacks. Zig is Clang with all that it needs, and
    # pip installs it. evex512 adds no instruction, but lets AVX-512 functions use whole registers.
    COMPILER = join([sys.executable, "-m", "ziglang", "c++"])
    COMPILER += " -target x86_64-windows-gnu -mcpu=x86_64+evex512 -g0"
    BINDING_FLAGS += ["-DMS_WIN64"]  # Python's headers define it only for MSVC.
    library = "python{}{}.lib".format(*sys.version_info)
    LINK_FLAGS += ["-s", str(PYTHON_INCLUDE.parent / "libs" / library)]
COMPILER = os.environ.get("CXX") or COMPILER

# The header came with GCC 11 and Clang 12. On Windows, GCC does not align the stack for AVX.
COMPILER_PROBE = """
#if __cplusplus < 201703L || !__has_include(<variant>) || (defined(_WIN32) && !defined(__clang__))
#error
#elif defined(__x86_64__) && !__has_include(<avxvnniintrin.h>)
#error
#endif
"""
WHEEL_HINT = "or install lenbeam's wheel, which needs no compiler (see docs/install.md)"

# Ampere and Hopper, and PTX that the driver compiles for later GPUs. With relaxed constexpr, device
# code may call the engine's own bookkeeping.
CUDA_FLAGS = [
    *("-std=c++17", "-O3", "--expt-relaxed-constexpr", "-Xcompiler=-fPIC,-fvisibility=hidden"),
    *("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"),
]
NVCC = shutil.which(os.environ.get("NVCC", "nvcc")) if PLATFORM.startswith("linux") else None


class NinjaBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        # Not self.build_temp, which pip makes anew for each install.
        folder = Path("build", ext.name)
        folder.mkdir(parents=True, exist_ok=True)
        check_tools(folder)
        own_flags = os.environ.get("CXXFLAGS", "")
        compile_commands = {
            "cpp": f"{COMPILER} {join(COMPILE_FLAGS)} -Icsrc {own_flags}",
            "cu": join([NVCC or "nvcc", *CUDA_FLAGS, "-Icsrc"]),
        }
        link = f"{COMPILER} {join(LINK_FLAGS)} {os.environ.get('LDFLAGS', '')}"
        if ext.name == "lenbeam._cuda":
            link = join([NVCC, "-shared"])  # It adds the CUDA runtime, statically.

        with (folder / "build.ninja").open("w", encoding="utf-8") as file:
            writer = ninja.Writer(file)
            writer.variable("builddir", ninja.escape(str(folder)))
            for kind, command in compile_commands.items():
                command = f"{ninja.escape(command)} $flags -MMD -MF $out.d -c $in -o $out"
                writer.rule(kind, command, "$in", depfile="$out.d", deps="gcc")
            writer.rule("link", f"{ninja.escape(link)} $in -o $out", "$out")
            objects = []
            for name, sources in units(ext.sources).items():
                content = "".join(f'#include "{source}"\n' for source in sources)
                if not (unit := folder / name).exists() or unit.read_text() != content:
                    unit.write_text(content)
                made, flags = f"{unit}.o", {}
                if name == "python.cpp":  # All Pythons share the other objects.
                    made = f"{unit}.{sys.implementation.cache_tag}.o"
                    flags = {"flags": ninja.escape(join(BINDING_FLAGS))}
                objects += writer.build(made, unit.suffix[1:], str(unit), variables=flags)
            # Of an inline function, the linker keeps the first copy, which must be a fast one.
            objects.sort(key=lambda path: "python.cpp" in path)
            writer.build(self.get_ext_fullpath(ext.name), "link", objects)
        program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
        status = {"NINJA_STATUS": "lenbeam: compiling the engine, %f of %t, after %e s: "}
        run = [program, "-f", folder / "build.ninja"]
        run += [f"-j{self.parallel}"] if self.parallel else []
        if subprocess.run(run, env=os.environ | status, stdout=sys.stderr).returncode:
            raise CompileError(f"{ext.name} did not compile")


def check_tools(folder: Path) -> None:
    (probe := folder / "probe.cpp").write_text(COMPILER_PROBE)
    command = f"{COMPILER} -std=c++17 -E {probe}"
    if subprocess.run(command, shell=True, capture_output=True).returncode:
        raise PlatformError(
            f"the compiler {COMPILER!r} is missing or too old: set CXX to GCC 11, Clang 12 or "
            f"a later one (on Windows, only Clang), {WHEEL_HINT}"
        )
    if not (PYTHON_INCLUDE / "Python.h").exists():
        raise PlatformError(
            f"Python's headers are not in {PYTHON_INCLUDE}: install python3-dev, {WHEEL_HINT}"
        )


def units(sources: list[str]) -> dict[str, list[str]]:
    """But for kernels, a folder is compiled as one, since headers take most of the time."""
    found: dict[str, list[str]] = {}
    for source in map(Path, sources):
        is_alone = source.parent.name in ("isa", "cuda")
        name = source.name if is_alone else f"{source.parent.name}.cpp"
        found.setdefault(name, []).append(source.relative_to("csrc").as_posix())
    return found


sources = sorted(str(path) for path in Path("csrc").rglob("*") if path.suffix in (".cpp", ".cu"))
for_cuda = [source for source in sources if "cuda" in source]
extensions = [Extension("lenbeam._native", [each for each in sources if each not in for_cuda])]
if NVCC:
    # Optional, so that an nvcc that does not suit the compiler costs a warning. Triton then serves.
    extensions.append(Extension("lenbeam._cuda", for_cuda, optional=True))

setup(ext_modules=extensions, cmdclass={"build_ext": NinjaBuild})
