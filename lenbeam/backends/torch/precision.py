"""Makes PyTorch compute in the precision that was asked for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_SWITCHING = threading.Lock()
_were_enabled: list[bool] = []  # What each block that is now without cuDNN found.


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    half = dtype != torch.float32
    return torch.autocast(device.type, dtype if half else None, half, False)


@contextmanager
def without_cudnn(device: torch.device) -> Iterator[None]:
    """cuDNN runs float32 as TF32, and may run a bfloat16 RNN as float16. PyTorch's kernels don't.

    The switch is the whole process's, so the last thread to leave puts it back.
    """
    if device.type != "cuda":
        yield
        return
    with _SWITCHING:
        _were_enabled.append(torch.backends.cudnn.enabled)
        torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        with _SWITCHING:
            torch.backends.cudnn.enabled = _were_enabled.pop()
