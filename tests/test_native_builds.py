"""The engine under sanitizers, and the instruction sets that this CPU lacks under emulation.

Each build of tests/native/driver.cpp is held against the PyTorch reference.
"""

import platform
import subprocess
from dataclasses import replace

import pytest

from lenbeam import _native
from lenbeam.backends.requests import LengthRequest, ScoreRequest
from lenbeam.length import NoPenalty
from tests import models
from tests.native import cases, drivers
from tests.test_engine import assert_int8_scores_are_near, budget_requests, varied_requests
from tests.test_fast import fast_requests
from tests.test_sampling import sampling_requests

# For qemu, with the instruction sets that each runs.
OLD_X86 = [("Haswell", ["avx2", "portable"]), ("qemu64", ["portable"])]
ARM_CPUS = [
    ("max,sve=off,pauth=off", ["neon-i8mm", "neon-dot", "neon", "portable"]),
    ("neoverse-n1", ["neon-dot", "neon", "portable"]),
    ("cortex-a53", ["neon", "portable"]),
]
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="this build is for x86-64")


@pytest.fixture(scope="module")
def problems():
    """Each case for the driver, and a check for its line of the output."""
    encoded, checks = [], []
    for spec in models.SPECS.values():
        weights = models.random_weights(spec.weight_shapes())
        predictor = models.with_sketch(spec)
        reference = models.open_backend("reference", spec, weights, predictor)
        # Emulation is slow, and a wide beam takes no other path through the kernels.
        exact = [each for each in varied_requests(spec) if each.beam < 10 or spec is models.T5_LIKE]
        exact += (
            budget_requests(spec)[1:2] + sampling_requests(spec)[2:5] + fast_requests(spec)[-2:]
        )
        exact += [each for each in fast_requests(spec) if each.shortcuts.listed][1:2]
        if spec.length_head:
            sources = models.random_sources(spec, [1, 200, 203])
            exact += map(LengthRequest, sources)
        source, target = models.random_sources(spec, [6, 9])
        exact.insert(0, ScoreRequest(source, spec.start, target, attends=True))
        exact[1:4] = [replace(each, heads=(0, 3)) for each in exact[1:4]]
        wanted = reference.submit(exact).wait()
        encoded.append(cases.encode_case(spec, weights, "float32", exact, predictor))
        checks.append(lambda found, wanted=wanted: models.assert_same_results(found, wanted))

        rough = [models.request(varied_requests(spec)[3].source, n_best=4, policy=NoPenalty())]
        encoded.append(cases.encode_case(spec, weights, "int8", rough, predictor))
        checks.append(
            lambda found, m=reference.model, r=rough: assert_int8_scores_are_near(m, r, found)
        )
    return list(zip(encoded, checks, strict=True))


def instruction_sets(command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


def verify(command, names, problems):
    encoded, checks = zip(*problems, strict=True)
    given = cases.ints(len(encoded)) + b"".join(encoded)
    assert names
    for name in names:
        done = subprocess.run([*command, name], input=given, stdout=subprocess.PIPE, check=True)
        for line, check in zip(done.stdout.splitlines(), checks, strict=True):
            check(cases.decode_results(line))


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_under_a_sanitizer(problems, sanitizers):
    runnable = [name for name, runs in _native.instruction_sets().items() if runs]
    driver, names = drivers.sanitized(sanitizers, runnable)
    verify([driver], names, problems[-4:] if sanitizers == "thread" else problems)


@only_x86
def test_emulated_avx512(need, problems):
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
    verify(command, names[:1], problems[-4:])  # The two models with heads, as qemu is slow.


@pytest.mark.parametrize(("cpu", "names"), ARM_CPUS)
def test_emulated_arm(need, problems, cpu, names):
    need("qemu-aarch64")
    need(drivers.ARM_COMPILER)
    command = ["qemu-aarch64", "-cpu", cpu, drivers.for_arm()]
    assert instruction_sets(command) == names
    # They differ only in int8. These models have between them every kernel of float32.
    exact = [2 * list(models.SPECS).index(name) for name in ("gated", "conv")]
    verify(command, names[:1], problems[1::2] + [problems[i] for i in exact] * (names[0] == "neon"))
