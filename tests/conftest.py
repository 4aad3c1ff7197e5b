import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from lenbeam import _native
from lenbeam._util import cache, machine
from tests.support import forking
from tests.support.networks import models, toy

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")
# The models are tiny, and more threads only wait for each other, here and in child processes.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
# A shell's background job ignores Ctrl-C, which some tests send to end hours of work.
signal.signal(signal.SIGINT, signal.default_int_handler)

# `make quick` leaves out the tests that are marked slow, and those that use one of these.
SLOW_FIXTURES = {"trained"}


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run tests/backends/torch on a real GPU")
    parser.addoption("--emulate-all", action="store_true", help="even what this CPU runs itself")
    parser.addoption(
        "--require-tools",
        action="store_true",
        help="fail, and do not skip, where a compiler or an emulator is missing",
    )


def pytest_configure(config):
    # Triton reads this when it is imported.
    os.environ["TRITON_INTERPRET"] = "0" if config.getoption("--gpu") else "1"
    if config.getoption("--gpu") and not torch.cuda.is_available():
        raise pytest.UsageError("--gpu needs a GPU, and PyTorch finds none")


@pytest.hookimpl(tryfirst=True)  # Before `-m` reads the marks.
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    # The longest files go first, so that no core is idle at the end.
    longest = ["test_builds", "test_without_a_device", "test_training", "test_backend"]
    items.sort(key=lambda item: [*longest, item.path.stem].index(item.path.stem))


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    """Of all the processes of this run."""
    folder = tmp_path_factory.getbasetemp()
    return folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(common_folder):
    os.environ[cache.FOLDER_VARIABLE] = str(common_folder / "cache")
    # So that no test can reach the real catalogue, or a user's installed models.
    os.environ["LENBEAM_CATALOGUE"] = str(common_folder / "no catalogue")
    os.environ["LENBEAM_MODELS"] = str(common_folder / "models")


@pytest.fixture(autouse=True)
def seeded():
    """So that a test draws the same numbers, whichever tests its process has run before it."""
    random.seed(0)
    torch.default_generator.manual_seed(0)


@pytest.fixture(scope="session")
def once(common_folder):
    """Gives the folder of that name, which `fill` fills in the first process that asks for it."""

    def get(name, fill):
        with FileLock(common_folder / f"{name}.lock"):
            if not (done := common_folder / f"{name}.done").exists():
                (common_folder / name).mkdir(exist_ok=True)
                fill(common_folder / name)
                done.touch()
        return common_folder / name

    return get


@pytest.fixture(scope="session")
def need(request):
    def check(tool):
        if not (shutil.which(tool) or Path(tool).exists()):
            stop = pytest.fail if request.config.getoption("--require-tools") else pytest.skip
            stop(f"{tool} is not installed; .ci/run names its package")

    return check


def each_instruction_set():
    runs_here = _native.instruction_sets()
    best = next(name for name in runs_here if runs_here[name])
    return [
        name if name == best else pytest.param(name, marks=pytest.mark.slow) for name in runs_here
    ]


@pytest.fixture(params=each_instruction_set())
def isa(request, monkeypatch):
    """Runs a test once for each instruction set. `make quick` has only this CPU's best."""
    if not _native.instruction_sets()[request.param]:
        pytest.skip(f"this CPU lacks {request.param}; test_builds.py emulates it")
    monkeypatch.setenv(machine.INSTRUCTION_SET_VARIABLE, request.param)
    return request.param


@pytest.fixture
def kernels(isa):
    return _native.Kernels.named(isa)


@pytest.fixture(scope="session")
def tiny_t5(once):
    """A folder that transformers saved, with random weights."""
    return once("tiny-t5", models.save_tiny_t5)


@pytest.fixture(scope="session")
def tiny_whisper(once):
    """A folder that transformers saved, with random weights and a window of one second."""
    from tests.support.networks import speech

    return once("tiny-whisper", speech.save_whisper)


@pytest.fixture(scope="session")
def decoder(once):
    """Gives the folder of a tiny chat model, for any family of `decoders.CONFIGS`."""
    from tests.support.networks import decoders

    return lambda name: once(name, lambda folder: decoders.save(folder, name))


@pytest.fixture(scope="session")
def family(once):
    """Gives the folder of a small model, for any of `families.NAMES`."""
    from tests.support.networks import families

    return lambda name: once(name, lambda folder: families.save(folder, name))


@pytest.fixture(scope="session")
def lenbeam():
    """Runs the command as a user does."""

    def run(*arguments, stdin=b"", **options):
        arguments = list(map(str, arguments))
        if options or not forking.is_safe():
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
            command = [sys.executable, "-m", "lenbeam", *arguments]
            done = subprocess.run(command, input=stdin, timeout=600, **options)
        else:
            done = forking.run(arguments, stdin)
        done.stderr = done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def trained(once):
    """Gives the folder of a model that has learnt the toy language, for any variant."""
    from lenbeam.training.config import read_config
    from lenbeam.training.run import train

    def get(variant, head="additive"):
        def fill(folder):
            train(read_config(toy.write_config(folder, variant, {"head": head}, **settings)))

        settings = {"steps": 400, "validate_every": 200, "checkpoint_every": 200, "dropout": 0}
        return once(f"{variant}-{head}", fill) / "run"

    return get
