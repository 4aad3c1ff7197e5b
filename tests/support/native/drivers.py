"""The builds of driver.cpp. Run as a module, it makes them ahead of the tests."""

import os
import shutil
import subprocess

from tests.support.native.building import build
from tests.support.paths import ROOT

DRIVER = ROOT / "tests/support/native/driver.cpp"
ARM_COMPILER = "aarch64-linux-gnu-g++"
SIMDE = "/usr/include/simde/x86/avx512.h"


def _with_sets(name, compiler, flags, names):
    """With those instruction sets. The rest is one unit, whose headers are compiled only once."""
    sources = [
        path for part in ("search", "cpu", "engine") for path in ROOT.glob(f"csrc/{part}/*.cpp")
    ]
    content = "".join(f'#include "{path}"\n' for path in [*sorted(sources), DRIVER])
    wanted = {name.replace("-", "_") for name in names}
    for path in sorted(ROOT.glob("csrc/cpu/isa/*.cpp")):
        if path.stem not in wanted:
            content += f"const lenbeam::Kernels lenbeam::{path.stem}::kKernels = {{}};\n"
    (unit := ROOT / "build" / f"driver-{name}.cpp").parent.mkdir(exist_ok=True)
    if not unit.exists() or unit.read_text() != content:
        unit.write_text(content)
    sets = [ROOT / f"csrc/cpu/isa/{name}.cpp" for name in wanted]
    return build(f"{name}/driver", compiler, flags, [unit, *sets])


def sanitized(sanitizers, runnable):
    # Threads meet in the pool, which is the same for every instruction set.
    names = runnable[:1] if sanitizers == "thread" else runnable
    flags = f"-O1 -g1 -fsanitize={sanitizers} -fno-sanitize-recover=all"
    compiler = os.environ.get("CXX", "c++")
    return _with_sets(sanitizers.replace(",", "-"), compiler, flags, names), names


def with_emulated_avx512():
    flags = "-O1 -DLENBEAM_EMULATE_AVX512 -Wno-psabi"
    return _with_sets("emulated-avx512", "g++", flags, ["avx512", "avx512-vnni"])


def for_arm():
    return _with_sets("arm", ARM_COMPILER, "-O1 -static", ["neon-i8mm", "neon-dot", "neon"])


def as_shipped():
    engine = ROOT.glob("build/lenbeam._native/*.cpp.o")  # The bindings' name has a Python in it.
    return build("shipped/driver", "g++", "-O0", [DRIVER], engine)


if __name__ == "__main__":
    sets = subprocess.check_output([as_shipped()], text=True).split()
    sanitized("address,undefined", sets)
    sanitized("thread", sets)
    if shutil.which(ARM_COMPILER):
        for_arm()
