"""The wheels that build.py made: installed and tried, and their engines held against the reference.

Those for another CPU or system run under qemu or Wine. The one for macOS cannot run here.
"""

import os
import shutil
import struct
import subprocess
import sys
import zipfile

import pytest
import torch

from lenbeam import _native
from tests.support.native import verifying
from tests.support.native.building import Unit, build
from tests.support.native.drivers import DRIVER
from tests.support.native.verifying import ARM_CPUS, OLD_X86, instruction_sets, verify
from wheels.build import PYTHONS, ROOT, TARGETS, WORK, run

OWN_PYTHON = "{}.{}".format(*sys.version_info)
CHECK = ROOT / "wheels/check_installed.py"
UV = sys.executable, "-m", "uv", "--quiet"
MAX_INSTALLED_BYTES = 150e6
RUNS_HERE = [name for name, runs in _native.instruction_sets().items() if runs]
problems = verifying.problems  # A fixture.
torch.set_num_threads(1)  # The reference's models are tiny, and more threads only wait.


def driver(name):
    """With the very objects that are in the wheel."""
    target = TARGETS[name]
    flags = f"-O1 -s {target.link_flags}"  # With -O0, Zig would compile its C++ library again.
    objects = target.objects.glob("*.cpp.o")
    return build(
        f"wheels/{name}/driver/driver.exe",
        target.compiler_command(),
        flags,
        {"main": Unit([DRIVER])},
        objects,
    )


def on_arm(cpu):
    (system,) = WORK.glob("tools/compiler-aarch64/aarch64-*/sysroot")
    libraries = TARGETS["aarch64"].python_home(OWN_PYTHON) / "lib"  # For libgcc.
    return ["qemu-aarch64", "-cpu", cpu, "-L", str(system), "-E", f"LD_LIBRARY_PATH={libraries}"]


def install_for(name, platform, folder):
    where = "--python-platform", platform, "--python-version", OWN_PYTHON, "--target", folder
    run(*UV, "pip", "install", *where, TARGETS[name].wheel(OWN_PYTHON))


@pytest.fixture(scope="module")
def wine():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(WORK / "tools/wine"))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("WINEDLLOVERRIDES", "mscoree,mshtml=;ucrtbase=n,b")
        patch.setenv("LC_ALL", "C.UTF-8")
        patch.delenv("PYTHONPATH", raising=False)
        yield "wine"


@pytest.mark.parametrize("version", PYTHONS)
def test_x86_64_installs_with_no_compiler(version, tmp_path):
    target, python = TARGETS["x86_64"], tmp_path / "bin/python"
    run(*UV, "venv", "--python", target.python_home(version) / "bin/python", tmp_path)
    install = *UV, "pip", "install", "--compile-bytecode"  # As pip does.
    run(*install, "--python", python, target.wheel(version), PATH=python.parent)
    size = sum(path.lstat().st_size for path in tmp_path.rglob("*") if not path.is_dir())
    print(f"Python {version}: {size / 1e6:.1f} MB")
    assert size < MAX_INSTALLED_BYTES
    run(python, CHECK, PATH=python.parent)


def test_x86_64_warns_once_on_an_old_cpu(tmp_path):
    install_for("x86_64", "x86_64-manylinux_2_28", tmp_path)
    python = TARGETS["x86_64"].python_home(OWN_PYTHON) / "bin/python"
    command = ["qemu-x86_64", "-cpu", "Nehalem", python]
    command += ["-m", "lenbeam", "translate", "--model", ROOT / "tests/fixtures/marian/student"]
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "LENBEAM_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(
        command, input=b"ka lo\n", capture_output=True, env=variables, cwd=tmp_path
    )
    assert (done.stdout, done.stderr.count(b"lenbeam: this CPU has neither")) == (b"one two\n", 1)


@pytest.mark.parametrize("name", ["x86_64", "clang"])
def test_the_engine_on_this_cpu_and_on_older_ones(name, problems):
    verify([program := driver(name)], RUNS_HERE, problems)
    for cpu, names in OLD_X86:
        command = ["qemu-x86_64", "-cpu", cpu, program]
        assert instruction_sets(command) == names
        verify(command, names[:1], problems[-4:])


@pytest.mark.parametrize(("cpu", "names"), ARM_CPUS)
def test_aarch64_engine(cpu, names, problems):
    command = [*on_arm(cpu), driver("aarch64")]
    assert instruction_sets(command) == names
    verify(command, names[:1], problems)


def test_aarch64_installed(tmp_path):
    install_for("aarch64", "aarch64-manylinux_2_28", tmp_path)
    emulator = on_arm(ARM_CPUS[0][0])
    python = TARGETS["aarch64"].python_home(OWN_PYTHON) / "bin/python"
    run(*emulator, python, CHECK, PYTHONPATH=tmp_path, EMULATOR=" ".join(emulator))


def test_windows_engine(wine, problems):
    command = [wine, driver("windows")]
    assert instruction_sets(command) == RUNS_HERE
    verify(command, RUNS_HERE, problems)


def test_windows_installed(wine, tmp_path):
    home = shutil.copytree(TARGETS["windows"].python_home(OWN_PYTHON), tmp_path / "python")
    install_for("windows", "windows", home / "Lib/site-packages")
    stand_in, compiler = "bcryptprimitives", TARGETS["windows"].compiler_command()
    units = {stand_in: Unit([ROOT / f"wheels/{stand_in}.cpp"])}
    library = build(f"wheels/windows/dll/{stand_in}.dll", compiler, "-O3 -s -shared", units)
    shutil.copy(library, home)
    # Under Wine, Python starts only if its standard streams are pipes.
    done = subprocess.run([wine, home / "python.exe", CHECK], input=b"", capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")


def test_macos_links():
    """A program must find every symbol, where a module leaves those that it lacks for later."""
    with zipfile.ZipFile(TARGETS["macos"].wheel(OWN_PYTHON)) as wheel:
        (module,) = (wheel.read(name) for name in wheel.namelist() if name.endswith("-darwin.so"))
    mach_o_for_arm64 = struct.pack("<II", 0xFEEDFACF, 0x0100000C)
    assert module.startswith(mach_o_for_arm64)
    assert b"_PyInit__native" in module
    assert driver("macos").read_bytes().startswith(mach_o_for_arm64)
