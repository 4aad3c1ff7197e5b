"""Spares the convolutional head from learning each of its 201 classes on its own.

A few thousand pairs are too few for that: the scores come out jagged, and their maximum is noise.
"""

import torch
from torch import Tensor

from lenbeam.length.heads import ConvHead, log_normal_density
from lenbeam.length.spec import CLASSES

RIDGE = 1e-5
LOWEST_SCORE = -40


@torch.no_grad()
def fix_smooth_output(head: ConvHead, sizes: Tensor, lengths: Tensor) -> None:
    """Sets the last layer and the table of source lengths, and freezes them.

    The table then gives a log-normal for each source length, and the rest of the head can only bend
    that smoothly.
    """
    classes = torch.arange(CLASSES, dtype=torch.float64).clamp(min=0.5)
    slope, intercept = _solve(torch.stack([sizes, torch.ones_like(sizes)], dim=1), lengths)
    medians = (slope * classes + intercept).clamp(min=1)
    errors = lengths.log() - (slope * sizes + intercept).clamp(min=1).log()
    scores = log_normal_density(classes, medians[:, None], errors.std().clamp(min=0.05).log())
    table = scores.softmax(dim=1)
    head.by_source_length.copy_(table)
    head.out.weight[:, CLASSES:] = _solve(table, scores.clamp(min=LOWEST_SCORE)).T

    # Cosines over the logarithm of the length, ever weaker as they get faster.
    places = (classes + 4).log() - (classes[0] + 4).log()
    speeds = torch.arange(1.0, CLASSES + 1)
    waves = torch.cos(torch.pi * places[:, None] / places[-1] * speeds)
    head.out.weight[:, :CLASSES] = 4 * waves / speeds**2
    head.out.bias.zero_()
    head.pooled.weight.mul_(0.1)
    head.out.requires_grad_(False)
    head.by_source_length.requires_grad_(False)


def _solve(inputs: Tensor, outputs: Tensor) -> Tensor:
    """By least squares, with a small penalty on large weights."""
    inputs = inputs.double()
    square = inputs.T @ inputs + RIDGE * torch.eye(inputs.shape[1])
    solution: Tensor = torch.linalg.solve(square, inputs.T @ outputs.double())
    return solution
