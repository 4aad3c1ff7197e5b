"""Holds a build of driver.cpp against the PyTorch reference."""

import subprocess
from dataclasses import replace

import pytest

from lenbeam.backends.requests import LengthRequest, ScoreRequest
from lenbeam.length import NoPenalty
from tests.support.native import cases
from tests.support.networks import decoders, models, speech
from tests.support.requests import (
    assert_int8_scores_are_near,
    budget_requests,
    fast_requests,
    sampling_requests,
    varied_requests,
)

# For qemu, with the instruction sets that each runs.
OLD_X86 = [("Haswell", ["avx2", "avx2-fine", "portable"]), ("qemu64", ["portable"])]
ARM_CPUS = [
    ("max,sve=off,pauth=off", ["neon-i8mm", "neon-dot", "neon", "portable"]),
    ("neoverse-n1", ["neon-dot", "neon", "portable"]),
    ("cortex-a53", ["neon", "portable"]),
]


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
        exact += [each for each in fast_requests(spec) if each.pruning.listed][1:2]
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
    return [*zip(encoded, checks, strict=True), *_decoder_only_problems(), *_speech_problems()]


def _decoder_only_problems():
    spec = replace(decoders.SPECS["gemma"], heads=2, group=2)
    weights, predictor = models.random_weights(spec.weight_shapes()), models.with_sketch(spec)
    score, *searches = decoders.some_requests(spec)
    score = replace(score, attends=True)
    wanted = models.open_backend("reference", spec, weights, predictor).submit([score, *searches])
    wanted = wanted.wait()
    return [
        (
            cases.encode_case(spec, weights, "float32", [score, *searches], predictor),
            lambda found: models.assert_same_results(found, wanted),
        ),
        (
            cases.encode_case(spec, weights, "int8", [score], predictor),
            lambda found: decoders.assert_int8_scores_are_near(found[0], wanted[0]),
        ),
    ]


def _speech_problems():
    spec, predictor = speech.WHISPER_LIKE, models.with_sketch(speech.WHISPER_LIKE)
    weights, (score, _, *searches) = speech.speech_weights(spec), speech.speech_requests(spec, 5)
    wanted = models.open_backend("reference", spec, weights).submit([score, *searches]).wait()
    return [
        (
            cases.encode_case(spec, weights, "float32", [score, *searches], predictor),
            lambda found: models.assert_same_results(found, wanted),
        ),
        (
            cases.encode_case(spec, weights, "int8", [score], predictor),
            lambda found: speech.assert_int8_scores_follow(found, wanted[:1]),
        ),
    ]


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
