"""Runs the proofs at the first contact with a device, and remembers what a kernel got wrong."""

import ctypes
import warnings
from collections.abc import Callable
from pathlib import Path

import torch

from lenbeam import _native
from lenbeam._util import cache
from lenbeam.backends.torch.fused.proofs import WrongResultError
from lenbeam.backends.torch.scheduler import NO_MEMORY
from lenbeam.errors import OptionError, is_out_of_memory
from lenbeam.kernels import layout

Proof = Callable[[torch.device, torch.dtype], None]


class Checker:
    """Checks kernels on one device in one precision, and collects their faults.

    A pass is remembered, and so is a wrong result or a spoilt device. Any other error may be the
    machine's, such as a full disk, so that kernel is tried again the next time.
    """

    def __init__(self, device: torch.device, dtype: torch.dtype, *, again: bool = False) -> None:
        self.faults: list[str] = []
        self._device = device
        self._dtype = dtype
        self._again = again

    def passes(self, what: str, prove: Proof, *facts: str) -> bool:
        """`facts` are whatever else the outcome depends on."""
        code = _code_files()
        name = f"gpu-{cache.stamp([], describe(self._device), self._dtype, what, facts)}"
        if self._again:
            cache.entry(code, f"{name}.json").unlink(missing_ok=True)
        if not self._is_usable():
            raise OptionError(f"an earlier error left {self._device} unusable in this process")
        try:
            fault = cache.remember(code, name, str, lambda: self._own_fault(prove))
        except Exception as error:
            if is_out_of_memory(error) or NO_MEMORY in str(error):
                raise OptionError(f"{self._device} has too little free memory") from None
            fault = _summary(error)
        if not fault:
            return True
        self.faults.append(f"{what} ({fault})")
        if not self._is_usable():
            raise OptionError(
                f"{self.faults[-1]} failed its check, and left {self._device} unusable in this "
                "process. Start again, and lenbeam will do without it. Please report this"
            )
        return False

    def warn(self) -> None:
        if self.faults:
            warnings.warn(
                f"on this GPU, lenbeam uses slower code in place of {'; '.join(self.faults)}. "
                "Please report this, with the output of `lenbeam info --check`",
                stacklevel=1,  # So that it shows once, however many models are opened.
            )

    def _own_fault(self, prove: Proof) -> str:
        """Returns what the kernel got wrong, or nothing. It lets any other error through."""
        try:
            prove(self._device, self._dtype)
        except WrongResultError as error:
            return _summary(error)
        except Exception as error:
            if self._is_usable():
                raise
            return _summary(error)
        return ""

    def _is_usable(self) -> bool:
        """A kernel that reads out of bounds spoils the device for the rest of the process."""
        try:
            torch.ones(1, device=self._device).item()
        except RuntimeError as error:
            return is_out_of_memory(error)
        return True


def describe(device: torch.device) -> str:
    import triton

    driver = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(driver))
    version = f"{driver.value // 1000}.{driver.value % 1000 // 10}"
    return (
        f"{torch.cuda.get_device_name(device)}, driver for CUDA {version}, "
        f"PyTorch {torch.__version__}, Triton {triton.__version__}"
    )


def _code_files() -> list[Path]:
    """An outcome holds until one of these changes."""
    engine = Path(_native.__file__)
    triton_kernels = Path(layout.__file__).parent.glob("*.py")
    back_end = Path(__file__).parents[1].rglob("*.py")
    return [engine, *engine.parent.glob("_cuda.*"), *sorted(triton_kernels), *sorted(back_end)]


def _summary(error: Exception) -> str:
    message = " ".join(str(error).split())
    return f"{type(error).__name__}: {message[:300]}"
