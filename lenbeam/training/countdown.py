"""What training tells a decoder with a length encoding: noisy bounds around each true length."""

import torch
from torch import Tensor

from lenbeam.length.spec import LengthEncoding, LengthUnit
from lenbeam.training.data import Corpus

# The shares of sentences that are told their exact length, and that are told nothing.
EXACT_SHARE = {"tokens": 0.35, "characters": 0.1}
UNTOLD_SHARE = 0.1
# For the others, each bound is off by a share of the length. That has this mean, and a long tail.
MEAN_SLACK = 0.2
ONE_SIDED_SHARE = 0.15  # Of those, the ones with no lower bound, as under a limit on characters.


def measure_encoding(unit: LengthUnit, corpus: Corpus) -> LengthEncoding:
    """Returns the encoding, with the ratios that turn other lengths into its unit."""
    if unit == "tokens":
        return LengthEncoding(unit)
    characters = sum(len(text) for text in corpus.text.targets)
    spaces = sum(text.count(" ") for text in corpus.text.targets)
    tokens = int(corpus.target.sizes.sum())
    return LengthEncoding(unit, characters / tokens, characters / (characters - spaces))


def noisy_bounds(lengths: Tensor, unit: LengthUnit) -> Tensor:
    """Returns a least and a most for each length, as [sentences, 2]. They always contain it."""
    slack = lengths.new_empty(len(lengths), 2).exponential_(1 / MEAN_SLACK)
    kind, side = torch.rand(2, len(lengths), device=lengths.device)
    slack[:, 0].masked_fill_(side < ONE_SIDED_SHARE, 1)
    slack.masked_fill_((kind < EXACT_SHARE[unit])[:, None], 0)
    below, above = (slack * lengths[:, None]).round().unbind(dim=1)
    is_untold = kind > 1 - UNTOLD_SHARE
    least = (lengths - below).masked_fill(is_untold, 0)
    most = (lengths + above).masked_fill(is_untold, torch.inf)
    return torch.stack([least, most], dim=1)
