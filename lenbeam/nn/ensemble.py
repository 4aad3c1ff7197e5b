"""Several models as one. translate/members.py says how their sources come."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lenbeam.nn.protocol import SteppingModel


class Ensemble(nn.Module):
    def __init__(
        self,
        members: Sequence[SteppingModel],
        source_tokens: Sequence[int],
        weights: Sequence[float],
        is_linear: bool,
    ) -> None:
        super().__init__()
        self._members, self._source_tokens, self._is_linear = members, source_tokens, is_linear
        self.moved_together = nn.ModuleList(each for each in members if isinstance(each, nn.Module))
        self.weights = nn.Buffer(torch.tensor(weights) / sum(weights))

    def encode(self, source: Tensor, sizes: Tensor) -> list[Any]:
        states, first = [], torch.zeros_like(sizes)
        places = torch.arange(source.shape[1], device=source.device)
        for member, count in zip(self._members, self._source_tokens, strict=True):
            own_sizes = ((source >= 0) & (source < count) & (places < sizes[:, None])).sum(dim=1)
            own = places[: int(own_sizes.max())]
            tokens = source.gather(1, (first[:, None] + own).clamp(max=len(places) - 1))
            states.append(member.encode(tokens * (own < own_sizes[:, None]), own_sizes))
            source, first = source - count, first + own_sizes
        return states

    def step(self, states: list[Any], tokens: Tensor) -> tuple[Tensor, list[Any]]:
        steps = [m.step(state, tokens) for m, state in zip(self._members, states, strict=True)]
        each = torch.stack([logits.float().log_softmax(dim=1) for logits, _ in steps])
        weights = self.weights[:, None, None]
        # The search's own softmax normalises the log-linear sum.
        mixed = (
            (each + weights.log()).logsumexp(dim=0)
            if self._is_linear
            else (weights * each).sum(dim=0)
        )
        return mixed, [state for _, state in steps]

    def reorder(self, states: list[Any], parents: Tensor) -> list[Any]:
        return [m.reorder(state, parents) for m, state in zip(self._members, states, strict=True)]

    def predict_length(self, states: list[Any]) -> Tensor | None:
        """The mean of those that predict one."""
        found = (m.predict_length(state) for m, state in zip(self._members, states, strict=True))
        lengths = [each for each in found if each is not None]
        return torch.stack(lengths).mean(dim=0).round() if lengths else None

    def attention(self, states: list[Any]) -> Tensor:
        """The first member's, whose tokens come first in the source."""
        return self._members[0].attention(states[0])
