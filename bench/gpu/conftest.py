import pytest

from lenbeam.backends.torch.devices import find_device, safe_precision


@pytest.fixture(scope="session")
def device(request):
    return find_device("cpu" if request.config.getoption("--miniature") else "cuda")


@pytest.fixture(scope="session")
def precision(device):
    """The one that a user gets by default. The miniature has that of a recent GPU."""
    return safe_precision(device) if device.type == "cuda" else "bfloat16"
