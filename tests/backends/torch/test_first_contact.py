"""The check of each kernel on a new device, with faults planted in stand-ins for them."""

import os
import re
import sys
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from click.testing import CliRunner

from lenbeam import OptionError
from lenbeam.backends.torch import devices, graphs
from lenbeam.backends.torch.fused import checker, proofs
from lenbeam.backends.torch.fused import choice as kernels
from lenbeam.cli.commands.info import info
from lenbeam.kernels.layout import RULES, WORD_OF
from lenbeam.length import heads

CPU = torch.device("cpu")
SOUND = kernels.plain_kernels(CPU)
REPLAYING = SimpleNamespace(capture=lambda step: step, try_capture=Mock())
# What each is where a search does not have the rule, if that is not 0.
NEUTRAL = {"temperature": 1, "top_p": 1, "repetition_penalty": 1, "finishers": 3}
NEUTRAL |= {"most": 99, "budget_margin": 99}


@pytest.fixture(autouse=True)
def new_device(monkeypatch, request):
    monkeypatch.setattr(checker, "describe", lambda device: request.node.name)


@pytest.mark.parametrize("rule", RULES.names)
def test_it_catches_a_search_step_that_lacks_a_rule(rule):
    def lacking(logits, shifts, slots, state):
        state.rules.numpy().view(RULES)[rule] = 7 if rule == "start" else NEUTRAL.get(rule, 0)
        SOUND.search_step(logits, shifts, slots, state)

    with pytest.raises(ValueError, match="it found"):
        proofs.search_step(lacking, CPU, torch.bfloat16)


def blind_to_nan(logits, *rest):
    SOUND.search_step(logits.nan_to_num(), *rest)


def out_of_its_slot(logits, shifts, slots, state):
    SOUND.search_step(logits, shifts, slots, state)
    state.beams[0, WORD_OF["length"]] = 1


FAULTS = [
    ("search_step", blind_to_nan),
    ("search_step", out_of_its_slot),
    ("search_step", lambda logits, shifts, *rest: SOUND.search_step(logits, 0 * shifts, *rest)),
    ("search_step", Mock(side_effect=RuntimeError("no kernel image is available"))),
    ("attend", lambda *given: SOUND.attend(*given[:4], None, *given[5:])),
    ("attend", lambda *given: SOUND.attend(*given[:5], None, *given[6:])),
    ("attend", lambda *given: SOUND.attend(*given[:7])),
    ("conv_pool", lambda x, sizes, *rest: SOUND.conv_pool(x, sizes.clamp(min=4), *rest)),
]


@pytest.mark.parametrize(("part", "broken"), FAULTS)
def test_a_broken_kernel_gives_way_to_the_next_with_one_warning(part, broken):
    offers = {"CUDA": SimpleNamespace(**{part: broken}), "Triton": SOUND}
    with pytest.warns(UserWarning, match=f"CUDA {kernels.PARTS[part]}.*info --check") as caught:
        chosen, names, _ = kernels.choose(offers, REPLAYING, CPU, torch.bfloat16, again=False)
    assert len(caught) == 1
    assert chosen == SOUND._replace(capture=REPLAYING.try_capture)
    assert set(names.values()) == {"Triton", "CUDA"}


def choose_with(attend, again=False):
    offers = {"Triton": SOUND._replace(attend=attend)}
    return kernels.choose(offers, REPLAYING, CPU, torch.float32, again=again)


@pytest.mark.filterwarnings("ignore:on this GPU")
def test_a_wrong_result_is_remembered_until_it_is_checked_again():
    first = choose_with(lambda *given: 2 * SOUND.attend(*given))
    assert (first.names["attention"], first.kernels.capture) == ("plain", None)
    (fault,) = first.faults
    assert fault.startswith("the Triton attention (WrongResultError: ")
    assert choose_with(SOUND.attend).faults == [fault]
    assert not choose_with(SOUND.attend, again=True).faults
    assert not choose_with(SOUND.attend).faults


@pytest.mark.filterwarnings("ignore:on this GPU")
@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("it does not compile"),
        OSError("No space left on device"),
        AssertionError("libcuda.so cannot found!"),  # As Triton has it.
    ],
)
def test_what_may_be_the_machines_fault_is_not_remembered(error):
    first = choose_with(Mock(side_effect=error))
    assert first.faults == [f"the Triton attention ({type(error).__name__}: {error})"]
    assert first.names["attention"] == "plain"
    assert not choose_with(SOUND.attend).faults


@pytest.mark.parametrize("default_type", [torch.float16, torch.bfloat16])
def test_sound_kernels_pass_whatever_the_users_default_type(default_type):
    torch.set_default_dtype(default_type)
    try:
        assert not choose_with(SOUND.attend).faults
        proofs.training(heads.conv_pool, CPU, torch.bfloat16)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.fixture
def gpu(monkeypatch):
    """A device that calls itself a GPU, and whose kernels are checked on the CPU."""
    monkeypatch.setattr(kernels, "find_spec", lambda name: name == "triton")
    monkeypatch.setattr(kernels, "triton_kernels", lambda: SOUND)
    monkeypatch.setattr(kernels, "plain_kernels", lambda device: SOUND)
    monkeypatch.setattr(kernels, "graphs_of", lambda device: REPLAYING)
    monkeypatch.setattr(
        kernels, "Checker", lambda device, *rest, **more: checker.Checker(CPU, *rest, **more)
    )
    monkeypatch.setenv("CC", sys.executable)  # Any program will do.
    return torch.device("cuda", 0)


def test_a_missing_c_compiler_is_named_and_is_looked_for_each_time(gpu, monkeypatch):
    def attention():
        return kernels.kernels_for(gpu, torch.float32).names["attention"]

    assert attention() == "Triton"
    with monkeypatch.context() as patch:
        patch.delenv("CC")
        patch.setenv("PATH", "")
        with pytest.warns(UserWarning, match="need a C compiler: install gcc"):
            assert attention() == "plain"
            assert kernels.kernels_for(gpu, torch.float32).faults == [kernels.NO_COMPILER]
            assert kernels.trainable_conv_pool(gpu, torch.float32) is heads.conv_pool
    assert attention() == "Triton"


def with_no_gradient_for_x(x, *rest):
    return heads.conv_pool(x.detach() + 0 * x, *rest)


@pytest.mark.parametrize("broken", [with_no_gradient_for_x, Mock(side_effect=RuntimeError())])
def test_training_does_without_a_kernel_that_fails(gpu, monkeypatch, broken):
    sound = partial(heads.conv_pool)
    monkeypatch.setattr(kernels, "triton_kernels", lambda: SOUND._replace(conv_pool=sound))
    assert kernels.trainable_conv_pool(gpu, torch.bfloat16) is sound
    monkeypatch.setattr(kernels, "triton_kernels", lambda: SOUND._replace(conv_pool=broken))
    with pytest.warns(UserWarning, match="Triton convolution for training"):
        assert kernels.trainable_conv_pool(gpu, torch.float32) is heads.conv_pool


def test_a_graph_that_replays_wrongly_is_not_used():
    def capture(step):
        batch = step.func.__self__
        return lambda: (batch._cache.past.zero_(), step())

    with pytest.warns(UserWarning, match="CUDA graphs"):
        choice = kernels.choose(
            {"Triton": SOUND}, SimpleNamespace(capture=capture), CPU, torch.float32, again=False
        )
    assert choice.kernels == SOUND


def test_a_kernel_that_spoils_the_device_is_left_out_of_the_next_process(monkeypatch):
    error = RuntimeError("CUDA error: an illegal memory access was encountered")

    def spoil(*_):
        patch.setattr(torch, "ones", Mock(side_effect=error))
        raise error

    offers = {"CUDA": SimpleNamespace(search_step=Mock(side_effect=spoil)), "Triton": SOUND}
    with monkeypatch.context() as patch:
        with pytest.raises(OptionError, match="Start again"):
            kernels.choose(offers, REPLAYING, CPU, torch.float32, again=False)
        with pytest.raises(OptionError, match="an earlier error"):  # It blames no other kernel.
            kernels.choose({"Triton": SOUND}, REPLAYING, CPU, torch.float32, again=False)
    with pytest.warns(UserWarning, match="illegal memory access"):
        names = kernels.choose(offers, REPLAYING, CPU, torch.float32, again=False).names
    assert (names["search step"], offers["CUDA"].search_step.call_count) == ("Triton", 1)


def test_a_failed_capture_leaves_the_stream_and_ends_the_capturing(monkeypatch):
    streams, graph = [], Mock(**{"capture_end.side_effect": RuntimeError("it was invalidated")})

    @contextmanager
    def on_stream(stream):
        streams.append(stream)
        try:
            yield
        finally:
            streams.pop()

    monkeypatch.setattr(torch.cuda, "Stream", Mock())
    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", Mock())
    monkeypatch.setattr(torch.cuda, "empty_cache", emptied := Mock())
    monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", ended := Mock())
    monkeypatch.setattr(torch, "__version__", "2.13")
    capture = graphs.Graphs(CPU).try_capture
    with pytest.raises(torch.OutOfMemoryError):
        capture(step := Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory")))
    assert (step.call_count, emptied.call_count) == (
        2,
        1,
    )  # It tried again with the cache's memory.
    with pytest.warns(UserWarning, match="no CUDA graphs: it was invalidated"):
        assert capture(Mock()) is None
    assert capture(Mock()) is None
    assert not streams
    assert graph.capture_begin.call_count == graph.capture_end.call_count == ended.call_count == 3


@pytest.mark.filterwarnings("ignore:on this GPU")
def test_info_checks_every_precision_and_names_the_one_that_fails(monkeypatch):
    failing = [torch.float16]

    def attend(queries, *rest):
        return SOUND.attend(queries, *rest) * (queries.dtype not in failing)

    def kernels_for(device, dtype, again):
        offers = {"Triton": SimpleNamespace(attend=attend)}
        return kernels.choose(offers, REPLAYING, device, dtype, again=again)

    monkeypatch.setattr(devices, "find_device", lambda name: CPU)
    monkeypatch.setattr(devices, "describe", str)
    monkeypatch.setattr(devices, "kernels_for", kernels_for)
    assert devices.gpu_facts(check=False)["GPU faults"] == "none"
    facts = devices.gpu_facts(check=True)
    assert "attention: Triton" in facts["GPU kernels"]
    assert re.fullmatch(r"the Triton attention \(.*\) in float16", facts["GPU faults"])
    assert CliRunner().invoke(info).exit_code == 0
    checked = CliRunner().invoke(info, ["--check"])
    assert checked.exit_code == 1
    assert "GPU faults: the Triton attention" in checked.output
    failing.clear()
    assert CliRunner().invoke(info, ["--check"]).exit_code == 0


def test_the_command_is_not_forked_on_a_machine_with_a_gpu(lenbeam, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(os, "fork", Mock(side_effect=RuntimeError("CUDA has started")))
    assert lenbeam("--version").stdout.startswith(b"lenbeam ")
