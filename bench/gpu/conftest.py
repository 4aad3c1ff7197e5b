import pytest
import torch

from lenbeam.backends.torch.devices import find_device


@pytest.fixture(scope="session")
def device(request):
    return find_device("cpu" if request.config.getoption("--miniature") else "cuda")


@pytest.fixture(scope="session")
def half(device):
    return torch.float16 if device.type == "cuda" else torch.float32
