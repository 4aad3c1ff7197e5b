"""Builds wheels from the source package, on x86-64 Linux, with no container.

    python -m wheels.build x86_64 aarch64 macos windows clang [--python 3.12 3.13]

micromamba fetches the compilers and the Pythons into build/wheels. The engine is compiled once
for each target, and only its bindings once for each Python.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build/wheels"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PYTHONS = [
    classifier.split()[-1]
    for classifier in PROJECT["project"]["classifiers"]
    if classifier.startswith("Programming Language :: Python :: 3.")
]
MAX_BYTES = 8e6
GLIBC = 28
# The C++ library is newer than an old system's, so it goes inside, unseen by other modules. The
# unwinder must stay the system's, since glibc ends a daemon thread by unwinding it.
LINUX_FLAGS = "-s -static-libstdc++ -Wl,--exclude-libs,ALL"
GCC = ("gxx_impl_linux-64=14", f"sysroot_linux-64=2.{GLIBC}")


@dataclass(frozen=True)
class Target:
    name: str
    platform: str  # As sysconfig names it.
    conda_platform: str
    suffix: str  # Of a compiled module, for a Python such as 312.
    compiler: str  # A program of `packages`, or without them Zig's name for the target.
    packages: tuple[str, ...] = ()
    link_flags: str = ""
    released: bool = False

    @property
    def objects(self) -> Path:
        return WORK / self.name / "objects"

    @property
    def output(self) -> Path:
        return ROOT / "dist" if self.released else WORK / self.name / "dist"

    def wheel(self, version: str) -> Path:
        """The latest that has been built."""
        system, *_, cpu = self.platform.split("-")
        built = self.output.glob(f"*-cp{version.replace('.', '')}-*{system}*{cpu}.whl")
        if not (found := max(built, key=os.path.getmtime, default=None)):
            raise FileNotFoundError(f"{self.output} has no {self.name} wheel for Python {version}")
        return found

    def compiler_command(self) -> str:
        if not self.packages:
            return f"{shlex.quote(sys.executable)} -m ziglang c++ -g0 -target {self.compiler}"
        tools = environment(f"compiler-{self.name}", "linux-64", *self.packages)
        return shlex.quote(str(tools / "bin" / self.compiler))

    def python_home(self, version: str) -> Path:
        name = f"python-{version}-{self.conda_platform}"
        with_gil = f"python_abi=*=*_cp{version.replace('.', '')}"
        return environment(name, self.conda_platform, f"python={version}", with_gil)


TARGETS = {
    target.name: target
    for target in [
        Target(
            *("x86_64", "linux-x86_64", "linux-64", ".cpython-{}-x86_64-linux-gnu.so"),
            *("x86_64-conda-linux-gnu-g++", GCC, LINUX_FLAGS),
            released=True,
        ),
        Target(
            *("aarch64", "linux-aarch64", "linux-aarch64", ".cpython-{}-aarch64-linux-gnu.so"),
            "aarch64-conda-linux-gnu-g++",
            ("gxx_impl_linux-aarch64=14", f"sysroot_linux-aarch64=2.{GLIBC}"),
            LINUX_FLAGS,
            released=True,
        ),
        Target(
            *("clang", "linux-x86_64", "linux-64", ".cpython-{}-x86_64-linux-gnu.so"),
            *("clang++", ("clangxx=20", *GCC), LINUX_FLAGS),
        ),
        Target(
            "macos", "macosx-11.0-arm64", "osx-arm64", ".cpython-{}-darwin.so", "aarch64-macos.11.0"
        ),
        Target(
            *("windows", "win-amd64", "win-64", ".cp{}-win_amd64.pyd"),
            "x86_64-windows-gnu -mcpu=x86_64+evex512",  # As in setup.py.
        ),
    ]
}


def run(*command: object, **variables: object) -> None:
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    added = {name: str(value) for name, value in variables.items()}
    subprocess.run(list(map(str, command)), env=inherited | added, check=True)


def environment(name: str, platform: str, *packages: str) -> Path:
    folder = WORK / "tools" / name
    if not (ready := folder / "ready").exists() or ready.read_text() != str(packages):
        shutil.rmtree(folder, ignore_errors=True)
        where = "--prefix", folder, "--platform", platform, "--channel", "conda-forge"
        run("micromamba", "create", "--quiet", "--yes", *where, *packages)
        ready.write_text(str(packages))
    return folder


def builder(version: str) -> Path:
    """A Python of that version that runs here, with what a build requires."""
    python = TARGETS["x86_64"].python_home(version) / "bin/python"
    requires = PROJECT["build-system"]["requires"]
    run(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python, *requires)
    return python


def source_package() -> Path:
    shutil.rmtree(folder := WORK / "sdist", ignore_errors=True)
    run(sys.executable, "-m", "build", "--quiet", "--no-isolation", "--sdist", "-o", folder, ROOT)
    (package,) = folder.iterdir()
    return package


def audited(wheel: Path, target: Target) -> Path:
    # auditwheel takes a policy's name only for its own CPU. For another, it finds the oldest.
    policy = f"manylinux_2_{GLIBC}_x86_64" if target.platform == "linux-x86_64" else "auto"
    run(
        *(sys.executable, "-m", "auditwheel", "repair", "--plat", policy, "--only-plat"),
        *("--wheel-dir", folder := wheel.parent / "audited", wheel),
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",  # For patchelf.
    )
    (wheel,) = folder.iterdir()
    if int(wheel.name.split("manylinux_2_")[1].split("_")[0]) > GLIBC:
        sys.exit(f"{wheel} needs a glibc later than 2.{GLIBC}")
    return wheel


def build(package: Path, target: Target, version: str) -> Path:
    shutil.rmtree(scratch := WORK / target.name / "scratch", ignore_errors=True)
    shutil.unpack_archive(package, scratch)
    (source,) = scratch.iterdir()
    target.objects.mkdir(exist_ok=True)
    (source / "build").mkdir()
    (source / "build/lenbeam._native").symlink_to(target.objects)
    (header,) = target.python_home(version).glob("include/**/Python.h")
    run(
        *(sys.executable, "-m", "uv", "build", "--wheel", "--no-build-isolation"),
        *("--python", builder(version), "--out-dir", scratch, source),
        CXX=target.compiler_command(),
        LDFLAGS=target.link_flags,
        NVCC="none",
        PYTHON_INCLUDE=header.parent,
        SETUPTOOLS_EXT_SUFFIX=target.suffix.format(version.replace(".", "")),
        _PYTHON_HOST_PLATFORM=target.platform,
    )
    (wheel,) = scratch.glob("*.whl")
    if target.platform.startswith("linux"):
        wheel = audited(wheel, target)
    if wheel.stat().st_size > MAX_BYTES:
        sys.exit(f"{wheel} is larger than {MAX_BYTES / 1e6:g} MB")
    target.output.mkdir(exist_ok=True)
    return wheel.replace(target.output / wheel.name)


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds lenbeam's wheels.")
    parser.add_argument("targets", nargs="+", choices=TARGETS)
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=PYTHONS)
    arguments = parser.parse_args()
    if not shutil.which("micromamba"):
        sys.exit("the compilers for a wheel come from conda-forge: install micromamba")
    package = source_package()
    for name in arguments.targets:
        for version in arguments.python:
            wheel = build(package, TARGETS[name], version)
            print(f"{wheel.relative_to(ROOT)}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
