"""What training minimises."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lenbeam.length.spec import LengthUnit
from lenbeam.nn.encoder_decoder import EncoderDecoder, State
from lenbeam.nn.length_encoding import Remaining
from lenbeam.nn.transformer import DecoderState
from lenbeam.training.countdown import noisy_bounds
from lenbeam.training.data import Batch


class _SmoothedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        log_probabilities = logits.log_softmax(dim=1)
        ctx.saved = log_probabilities, targets[:, None], smoothing
        right = log_probabilities.gather(1, targets[:, None])[:, 0]
        return (smoothing - 1) * right - smoothing * log_probabilities.mean(dim=1)

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None, None]:
        log_probabilities, targets, smoothing = ctx.saved
        del ctx.saved  # It is overwritten here, so it serves once.
        gradient = log_probabilities.exp_().sub_(smoothing / log_probabilities.shape[1])
        gradient.scatter_add_(1, targets, gradient.new_full(targets.shape, smoothing - 1))
        return gradient.mul_(weights[:, None]), None, None


def smoothed_cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """For each row. PyTorch's own makes four more arrays of the logits' size for its gradient."""
    losses: Tensor = _SmoothedCrossEntropy.apply(logits, targets, smoothing)  # type: ignore[no-untyped-call]
    return losses


class Losses(nn.Module):
    """A module, so that DistributedDataParallel can wrap the whole forward pass."""

    def __init__(
        self, model: EncoderDecoder, label_smoothing: float, widths: Tensor | None = None
    ) -> None:
        """`widths` says how much each token counts, if the model has a length encoding."""
        super().__init__()
        self.widths = widths
        self.model = model
        self.label_smoothing = label_smoothing

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The translation loss and the length loss, each summed over the batch's sentences."""
        model = self.model
        state = model.encode(batch.source, batch.sizes)
        translation = length = torch.zeros((), device=batch.source.device)
        if model.length_head and state.own_prediction:
            length = model.length_head.loss(state.own_prediction, batch.lengths).sum()
        if model.spec.translates():
            shifted = functional.pad(batch.target[:, :-1], (1, 0), value=model.spec.start)
            if model.spec.length_encoding and self.widths is not None:
                state = self._with_countdown(state, batch.target, model.spec.length_encoding.unit)
            logits, _ = model.decode(state, shifted)
            places = torch.arange(shifted.shape[1], device=shifted.device)
            real = (places < batch.lengths[:, None]).flatten()
            losses = smoothed_cross_entropy(
                logits.flatten(0, 1).float(), batch.target.flatten(), self.label_smoothing
            )
            translation = (losses * real).sum()
        return translation, length

    def _with_countdown(self, state: State, target: Tensor, unit: LengthUnit) -> State:
        assert isinstance(state, DecoderState) and self.widths is not None
        lengths = self.widths[target].sum(dim=1).float()  # The padding is EOS, which has no width.
        return replace(state, remaining=Remaining.start(noisy_bounds(lengths, unit), self.widths))
