"""The work of the fused kernels as a PyTorch user would write it, to time them against."""

import torch
from torch.nn import functional

from lenbeam.length.spec import POSITIONS, WINDOW


def conv_pool(x, sizes, weight, bias):
    padded = functional.pad(x.mT, (0, POSITIONS - x.shape[1]))
    convolved = functional.conv1d(padded, weight, bias, padding=1)
    return functional.max_pool1d(convolved.relu_(), WINDOW).mT


def search_step(logits, sums, eos_bonus, eos):
    """Returns each sentence's best scores, twice as many as its beam."""
    sentences, beam = sums.shape
    scores = logits.log_softmax(dim=-1, dtype=torch.float32).view(sentences, beam, -1)
    scores += sums[:, :, None]
    scores[:, :, eos] += eos_bonus
    return scores.flatten(1).topk(2 * beam).values
