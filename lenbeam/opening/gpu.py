"""What `lenbeam info` says about the GPU."""

from importlib.util import find_spec

from lenbeam._util.checks import require_extra
from lenbeam.errors import OptionError


def gpu_facts(*, check: bool) -> dict[str, str]:
    """Which kernels are in use, or why none is. That is an error if they are to be checked."""
    try:
        require_extra("a GPU", "torch", "triton", extra="gpu")
        from lenbeam.backends.torch import devices

        return devices.gpu_facts(check=check)
    except OptionError as error:
        if check:
            raise
        built = "were" if find_spec("lenbeam._cuda") else "were not"
        return {"GPU kernels": f"none in use ({error}); the CUDA kernels {built} built"}
