"""The builds of driver.cpp. Run as a module, it makes them ahead of the tests."""

import os
import shutil
import subprocess

from tests.support.native.building import FLAGS, Unit, build
from tests.support.paths import ROOT

DRIVER = ROOT / "tests/support/native/driver.cpp"
ARM_COMPILER = "aarch64-linux-gnu-g++"
ARM_SETS = ["neon-i8mm", "neon-dot", "neon"]
AVX512_SETS = ["avx512-vnni", "avx512"]
SIMDE = "/usr/include/simde/x86/avx512.h"
WITH_SIMDE = "-DLENBEAM_EMULATE_AVX512 -Wno-psabi"
# These checks double the time to compile a set. All sets have their pointers in the same source.
WITHOUT_POINTER_CHECKS = "-fno-sanitize=null,alignment,pointer-overflow,object-size"


def _files_of(names):
    return [ROOT / f"csrc/cpu/isa/{name.replace('-', '_')}.cpp" for name in names]


def _kernels(names, flags=""):
    return Unit(_files_of(names), f"-O1 {flags}")


def _engine(names, flags="-O1"):
    """All but the kernels, with an empty table for each instruction set that is not in `names`."""
    parts = "search", "cpu", "engine"
    sources = [path for part in parts for path in ROOT.glob(f"csrc/{part}/*.cpp")]
    left_out = sorted(set(ROOT.glob("csrc/cpu/isa/*.cpp")) - set(_files_of(names)))
    tables = [
        f"const lenbeam::Kernels lenbeam::{path.stem}::kKernels = {{}};\n" for path in left_out
    ]
    return Unit([*sorted(sources), DRIVER], flags, "".join(tables))


def _shipped_objects():
    return list(
        ROOT.glob("build/lenbeam._native/*.cpp.o")
    )  # The bindings' name has a Python in it.


def sanitized(sanitizers, runnable):
    """Returns the driver and its instruction sets. The first of `runnable` is the widest."""
    widest, *others = runnable
    if sanitizers == "thread":
        others = []  # Threads meet in the pool, which is the same for every instruction set.
    names = [widest, *others]
    # Of an inline function, the linker keeps the first copy, which should be an optimised one.
    units = {
        "widest": _kernels([widest]),
        # With these sanitizers, optimising the engine takes longer than it saves.
        "engine": _engine(names, "-O0" if "address" in sanitizers else "-O1"),
        "others": _kernels(others, WITHOUT_POINTER_CHECKS),
    }
    flags = f"-g1 -fsanitize={sanitizers} -fno-sanitize-recover=all"
    compiler = os.environ.get("CXX", "c++")
    return build(f"{sanitizers.replace(',', '-')}/driver", compiler, flags, units), names


def with_emulated_avx512():
    units = {"kernels": _kernels(AVX512_SETS), "engine": _engine(AVX512_SETS)}
    return build("emulated-avx512/driver", "g++", WITH_SIMDE, units)


def check_syntax_with_simde():
    flags = f"{FLAGS} {WITH_SIMDE} -fsyntax-only".split()
    subprocess.run(["g++", *flags, *_files_of(AVX512_SETS)], cwd=ROOT, check=True)


def for_arm():
    units = {"kernels": _kernels(ARM_SETS), "engine": _engine(ARM_SETS)}
    return build("arm/driver", ARM_COMPILER, "-static", units)


def as_shipped():
    return build("shipped/driver", "g++", "-O0", {"main": Unit([DRIVER])}, _shipped_objects())


if __name__ == "__main__":
    sets = subprocess.check_output([as_shipped()], text=True).split()
    sanitized("address,undefined", sets)
    sanitized("thread", sets)
    if shutil.which(ARM_COMPILER):
        for_arm()
