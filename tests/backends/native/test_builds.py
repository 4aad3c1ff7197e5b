"""The engine under sanitizers, and the instruction sets that this CPU lacks under emulation.

Each build of tests/support/native/driver.cpp is held against the PyTorch reference.
"""

import platform

import pytest

from lenbeam import _native
from tests.support.native import drivers, verifying
from tests.support.native.verifying import ARM_CPUS, OLD_X86, instruction_sets, verify
from tests.support.networks import models

pytestmark = pytest.mark.slow
problems = verifying.problems  # A fixture.
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="this build is for x86-64")


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_under_a_sanitizer(problems, sanitizers):
    runnable = [name for name, runs in _native.instruction_sets().items() if runs]
    driver, names = drivers.sanitized(sanitizers, runnable)
    verify([driver], names, problems[-8:] if sanitizers == "thread" else problems)


@only_x86
def test_simde_has_every_intrinsic(need):
    """So that a CPU with AVX-512 notices what would break the next test on one without."""
    need(drivers.SIMDE)
    drivers.check_syntax_with_simde()


@only_x86
def test_emulated_avx512(request, need, problems):
    if _native.instruction_sets()["avx512-vnni"] and not request.config.getoption("--emulate-all"):
        pytest.skip("this CPU runs those kernels itself; make emulate runs them through SIMDe too")
    need(drivers.SIMDE)
    driver = drivers.with_emulated_avx512()
    verify([driver], ["avx512-vnni"], problems)
    verify([driver], ["avx512"], problems[1::2])  # It differs only in int8.


@only_x86
@pytest.mark.parametrize(("cpu", "names"), OLD_X86)
def test_emulated_older_x86(need, problems, cpu, names):
    """An instruction that leaks out of its own set's file would stop the real build here."""
    need("qemu-x86_64")
    command = ["qemu-x86_64", "-cpu", cpu, drivers.as_shipped()]
    assert instruction_sets(command) == names
    verify(command, names[:1], problems[-8:])  # Those with heads, prompts or audio: qemu is slow.


@pytest.mark.parametrize(("cpu", "names"), ARM_CPUS)
def test_emulated_arm(need, problems, cpu, names):
    need("qemu-aarch64")
    need(drivers.ARM_COMPILER)
    command = ["qemu-aarch64", "-cpu", cpu, drivers.for_arm()]
    assert instruction_sets(command) == names
    # They differ only in int8. These models have between them every kernel of float32.
    exact = [2 * list(models.SPECS).index(name) for name in ("gated", "conv")] + [-4, -2]
    verify(command, names[:1], problems[1::2] + [problems[i] for i in exact] * (names[0] == "neon"))
