"""Copies to and from the device that never wait for it, as a copy of pageable memory would."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenbeam.backends.sources import Audio, Source, tokens_of


def upload(values: NDArray[Any] | Sequence[int], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(values if isinstance(values, np.ndarray) else np.array(values, int))
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def download(tensor: Tensor) -> Callable[[], NDArray[Any]]:
    """Starts a copy. Call the result only once the device has done all that it was given."""
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=tensor.is_cuda)
    return copy.copy_(tensor, non_blocking=True).numpy


def padded_sources(sources: Sequence[Source], device: torch.device) -> tuple[Tensor, Tensor]:
    if any(isinstance(source, Audio) for source in sources):
        raise ValueError("the model takes tokens, and was given audio")
    return padded([tokens_of(source) for source in sources], device)


def padded(sequences: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Their tokens and their sizes. Each is padded with its own last token, since a NaN in any
    other token's embedding would get past the masks.
    """
    sizes = list(map(len, sequences))
    tokens = np.empty((len(sizes), max(sizes)), np.int64)
    for row, sequence in zip(tokens, sequences, strict=True):
        row[: len(sequence)], row[len(sequence) :] = sequence, sequence[-1]
    return upload(tokens, device), upload(sizes, device)
