"""The two length heads. `conv` is that of Yang, Gao, Wang and Ney (2020), and `additive` is ours.

Both read `features` [batch, positions, 2 * width]: each source position's encoder output, joined
with its token's embedding. `sizes` [batch] says how many positions of each sentence are real.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lenbeam.length.spec import (
    ADDITIVE_WIDTH,
    CHANNELS,
    CLASSES,
    LONGEST_LENGTH,
    POSITIONS,
    TAPS,
    WINDOW,
    HeadSpec,
)

DROPOUT = 0.2
SIGMA = 2.0  # Of the convolutional head's target distribution.
LOWEST_SCORE = -20.0

ConvPool = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


class Prediction(NamedTuple):
    scores: Tensor  # [batch, CLASSES]: what cross-concat shows the decoder.
    estimates: Tensor  # [batch], before rounding.

    def lengths(self) -> Tensor:
        return self.estimates.round().clamp(1, LONGEST_LENGTH)


class Head(nn.Module):
    def __init__(self, spec: HeadSpec, width: int, hidden_width: int) -> None:
        super().__init__()
        self.spec = spec
        self.join = nn.Linear(2 * width, hidden_width)
        self.dropout = nn.Dropout(DROPOUT)

    def hidden(self, features: Tensor) -> Tensor:
        hidden: Tensor = self.dropout(self.join(features).relu())
        return hidden

    def start_from(self, sizes: Tensor, lengths: Tensor) -> None:
        """Sets the first weights from the source and target lengths of the training data."""
        raise NotImplementedError

    def loss(self, prediction: Prediction, lengths: Tensor) -> Tensor:
        """For each sentence."""
        raise NotImplementedError


def without_padding(x: Tensor, sizes: Tensor) -> Tensor:
    """Zeroes [batch, positions, channels] past each sentence's end."""
    padding = torch.arange(x.shape[1], device=x.device) >= sizes[:, None]
    return x.masked_fill(padding[:, :, None], 0)


def log_normal_density(lengths: Tensor, medians: Tensor, log_spread: Tensor) -> Tensor:
    """Its logarithm."""
    z = (lengths.log() - medians.log()) / log_spread.exp()
    return -0.5 * z * z - lengths.log() - log_spread - 0.5 * math.log(2 * math.pi)


class AdditiveHead(Head):
    """Each source position adds an amount, and the sum is the median of a log-normal."""

    def __init__(self, spec: HeadSpec, width: int) -> None:
        super().__init__(spec, width, ADDITIVE_WIDTH)
        self.amount = nn.Linear(ADDITIVE_WIDTH, 1)
        self.log_spread = nn.Parameter(torch.zeros(1))

    @torch.no_grad()
    def start_from(self, sizes: Tensor, lengths: Tensor) -> None:
        self.amount.weight.mul_(0.1)
        # The inverse of softplus, in a form that does not overflow.
        amount = lengths.sum() / sizes.sum()
        self.amount.bias.fill_(amount + (-torch.expm1(-amount)).log())
        self.log_spread.copy_(_log_spread(sizes, lengths))

    def forward(self, features: Tensor, sizes: Tensor) -> Prediction:
        amounts = functional.softplus(self.amount(self.hidden(features)).float())
        medians = without_padding(amounts, sizes).sum(dim=1)
        lengths = torch.arange(1.0, CLASSES, device=medians.device)
        scores = log_normal_density(lengths, medians, self.log_spread).clamp(min=LOWEST_SCORE)
        return Prediction(functional.pad(scores, (1, 0), value=LOWEST_SCORE), medians[:, 0])

    def loss(self, prediction: Prediction, lengths: Tensor) -> Tensor:
        return -log_normal_density(lengths, prediction.estimates, self.log_spread)


def conv_pool(x: Tensor, sizes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolution over time, ReLU and max-pooling, on x clipped or zero-padded to POSITIONS.

    From [batch, positions, width] to [batch, POSITIONS / WINDOW, channels].
    """
    # Every window past these sees padding alone, and so holds the activated bias.
    windows = min(x.shape[1] // WINDOW + 1, POSITIONS // WINDOW)
    x = functional.pad(without_padding(x, sizes).mT, (0, windows * WINDOW - x.shape[1]))
    pooled = functional.max_pool1d(functional.conv1d(x, weight, bias, padding=1).relu(), WINDOW).mT
    return torch.cat([pooled, bias.relu().expand(len(x), POSITIONS // WINDOW - windows, -1)], dim=1)


class ConvHead(Head):
    """Classifies the length, from 0 to POSITIONS."""

    def __init__(self, spec: HeadSpec, width: int) -> None:
        super().__init__(spec, width, width)
        self.conv = nn.Conv1d(width, CHANNELS, TAPS, padding=1)
        self.pooled = nn.Linear(POSITIONS // WINDOW * CHANNELS, CLASSES)
        self.by_source_length = nn.Parameter(torch.zeros(CLASSES, CLASSES))
        self.out = nn.Linear(2 * CLASSES, CLASSES)
        self.conv_pool: ConvPool = conv_pool  # A fused kernel may take its place.

    @torch.no_grad()
    def start_from(self, sizes: Tensor, lengths: Tensor) -> None:
        # Row J is P(target length | source length J). It is smoothed with ten made-up sentences
        # around the length ratio, which are all that a row with no data has.
        classes = torch.arange(float(CLASSES)).clamp(min=0.5)
        around_ratio = log_normal_density(
            classes, classes[:, None] * (lengths.sum() / sizes.sum()), _log_spread(sizes, lengths)
        )
        counts = 10 * around_ratio.softmax(dim=1)
        cells = sizes.clamp(max=POSITIONS), lengths.clamp(max=POSITIONS)
        counts.index_put_(cells, torch.ones(len(sizes)), accumulate=True)
        self.by_source_length.copy_(counts / counts.sum(dim=1, keepdim=True))
        # So the untrained head already gives each source length its likeliest target length.
        self.out.weight[:, CLASSES:] += 30 * torch.eye(CLASSES)

    def forward(self, features: Tensor, sizes: Tensor) -> Prediction:
        assert self.conv.bias is not None
        pooled = self.conv_pool(self.hidden(features), sizes, self.conv.weight, self.conv.bias)
        summary = self.pooled(self.dropout(pooled.flatten(1)))
        by_length = functional.embedding(sizes.clamp(max=POSITIONS), self.by_source_length)
        scores = self.out(torch.cat([summary, by_length], dim=1)).float()
        likeliest = scores.argmax(dim=1).float()
        estimates = torch.where(sizes > POSITIONS, self.spec.ratio * sizes, likeliest)
        return Prediction(scores, estimates.masked_fill(scores.isnan().any(dim=1), torch.nan))

    def loss(self, prediction: Prediction, lengths: Tensor) -> Tensor:
        classes = torch.arange(CLASSES, device=lengths.device)
        distances = (classes - lengths.clamp(max=POSITIONS)[:, None]).abs()
        wanted = torch.exp(-((distances / SIGMA) ** 2)) + (distances == 0) + 0.1 * (distances == 1)
        wanted = wanted / wanted.sum(dim=1, keepdim=True)
        found = prediction.scores.log_softmax(dim=1)
        return functional.kl_div(found, wanted, reduction="none").sum(dim=1)


def make_head(spec: HeadSpec, width: int) -> Head:
    return (AdditiveHead if spec.kind == "additive" else ConvHead)(spec, width)


def _log_spread(sizes: Tensor, lengths: Tensor) -> Tensor:
    return (lengths / sizes).log().std(correction=0).clamp(min=0.05).log()
