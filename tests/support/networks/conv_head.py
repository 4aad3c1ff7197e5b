"""The convolutional head's operations as they were published, and inputs for them."""

import torch
from torch.nn import functional


def as_published(x, sizes, weight, bias):
    """Every sentence clipped or padded to 200 positions, with no short cut."""
    rows = [
        functional.pad(row[:size].T, (0, 200 - size))
        for row, size in zip(x, sizes.tolist(), strict=True)
    ]
    convolved = functional.conv1d(torch.stack(rows), weight, bias, padding=1)
    return functional.max_pool1d(convolved.relu(), 8).mT


def conv_problem(sizes, width=40, channels=64):
    torch.manual_seed(0)
    x = torch.randn(len(sizes), max(sizes), width)  # Past each size, it holds noise.
    weight = torch.randn(channels, width, 3) / (3 * width) ** 0.5
    return x, torch.tensor(sizes), weight, torch.randn(channels)
