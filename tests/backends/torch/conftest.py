"""The torch back end and its kernels.

With --gpu they run on the GPU. Without, they run on the CPU: the C++ kernels as they are, Triton's
in its interpreter, and the CUDA sources through tests/support/native/emulated_cuda.h.
"""

import functools
import importlib
import importlib.util
import sysconfig

import pybind11
import pytest
import torch

from lenbeam.backends.torch.fused import choice as choices
from lenbeam.backends.torch.fused.cuda import CudaKernels
from lenbeam.backends.torch.graphs import graphs_of
from tests.support.native.building import Unit, build
from tests.support.paths import ROOT


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--gpu"):
        return collection_path.stem == "test_without_a_device" or None
    return collection_path.stem in ("test_on_a_device", "test_under_compute_sanitizer") or None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--require-tools"):
        report.outcome = "failed"
    return report


def pytest_generate_tests(metafunc):
    """Triton's interpreter has no bfloat16."""
    if "fused" not in metafunc.fixturenames:
        return None
    on_gpu = metafunc.config.getoption("--gpu")
    names = ["plain", "triton", "cuda"]
    if only := metafunc.definition.get_closest_marker("kernels"):
        names = [name for name in names if name in only.args]
    if "dtype" not in metafunc.fixturenames:
        return metafunc.parametrize("fused", [case(name) for name in names], indirect=True)
    types = ["float32", "float16", "bfloat16"]
    pairs = [(n, t) for n in names for t in types if on_gpu or (n, t) != ("triton", "bfloat16")]
    return metafunc.parametrize(("fused", "dtype"), [case(*pair) for pair in pairs], indirect=True)


def case(kernels, *rest):
    """The others are compiled first, or are interpreted."""
    return pytest.param(kernels, *rest, marks=() if kernels == "plain" else pytest.mark.slow)


@pytest.fixture(scope="session")
def device(request):
    return torch.device("cuda", 0) if request.config.getoption("--gpu") else torch.device("cpu")


@pytest.fixture(scope="session")
def default(device):
    return choices.kernels_for(device, torch.float32).kernels


@pytest.fixture
def dtype(request):
    return getattr(torch, request.param)


@pytest.fixture(scope="session")
def emulated_cuda():
    includes = f"-I{pybind11.get_include()} -I{sysconfig.get_path('include')}"
    units = {path.stem: Unit([path], "-O1") for path in sorted(ROOT.glob("csrc/cuda/*.cu"))}
    units["bindings"] = Unit([ROOT / "csrc/python/cuda.cpp"], "-O0")
    flags = f"-fPIC -shared -fno-strict-aliasing -DLENBEAM_EMULATE_CUDA {includes}"
    path = build("emulated-cuda/_cuda.so", "g++", flags, units)
    spec = importlib.util.spec_from_file_location("_cuda", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def quick_interpreter():
    """Triton's interpreter patches the whole language anew at each call of a function."""
    from triton.runtime.interpreter import InterpretedFunction

    patching, seen = InterpretedFunction.__call__, set()

    def call(self, *arguments, **options):
        run = self.rewrite() if self in seen else functools.partial(patching, self)
        seen.add(self)
        return run(*arguments, **options)

    InterpretedFunction.__call__ = call


@pytest.fixture
def fused(request, device, need):
    if request.param == "plain":
        return choices.plain_kernels(device)
    if request.param == "triton":
        if device.type == "cpu":
            request.getfixturevalue("quick_interpreter")
        return choices.triton_kernels()
    if device.type == "cuda":
        need("nvcc")
        others, module = choices.triton_kernels(), importlib.import_module("lenbeam._cuda")
    else:
        others, module = choices.plain_kernels(device), request.getfixturevalue("emulated_cuda")
    cuda = CudaKernels(module)
    capture = graphs_of(device).capture if device.type == "cuda" else None
    return choices.Kernels(cuda.search_step, others.attend, cuda.conv_pool, capture)
