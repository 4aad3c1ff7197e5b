"""The fast preset's sketch, with fixed shapes. Its reference is `sketched` in reference/rules.py.

A GPU has all the logits anyway, so it saves nothing here. It makes the search that of a CPU.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenbeam._native import MAX_BEAM
from lenbeam.backends.requests import SearchRequest
from lenbeam.backends.sources import tokens_of
from lenbeam.nn.transformer import Transformer

MOST_RESCORED = 2 * MAX_BEAM


class Sketcher:
    @torch.no_grad()
    def __init__(self, model: Transformer, device: torch.device, dtype: torch.dtype) -> None:
        """While the model is still in float32 on the host."""
        assert model.sketch is not None
        mean, down, up = map(torch.tensor, model.sketch[:3])
        at_mean: Any = SimpleNamespace(outputs=mean[None, None])
        usual = model.sketch_logits(at_mean)[0]
        tokens = (usual != -torch.inf).nonzero()[:, 0]  # Those that it ranks.
        table = model.output_matrix()[tokens] @ up * model.spec.output_scale
        usual = usual[tokens]
        # What all tokens share changes no rank, and would use up half precision's digits.
        self._table = (table - table.mean(dim=0)).to(device, dtype)
        self._usual = (usual - usual.mean()).to(device, dtype)
        self._mean, self._down, self._tokens = (each.to(device) for each in (mean, down, tokens))
        self._other_ends = model.spec.other_ends
        self._eos, self._copies = model.spec.eos, not model.source_embedding

    def rules(self, requests: Sequence[SearchRequest], room: int) -> NDArray[np.int64]:
        """For each: how many tokens it takes from the sketch, and then its source and EOS."""
        rules = np.full((len(requests), 2 + room), self._eos, np.int64)
        for row, request in zip(rules, requests, strict=True):
            row[0] = request.pruning.rescored
            if self._copies:
                row[1 : 1 + len(request.source)] = tokens_of(request.source)
        return rules

    def narrow(self, logits: Tensor, outputs: Tensor, rules: Tensor) -> None:
        """Leaves only the possible tokens' logits. Each argument has a row for each hypothesis."""
        reduced = ((outputs.float() - self._mean) @ self._down.T).to(self._table.dtype)
        rough = torch.addmm(self._usual, reduced, self._table.T)
        best = self._tokens[rough.topk(min(MOST_RESCORED, len(self._tokens))).indices]
        counts, ranks = rules[:, :1], torch.arange(best.shape[1], device=best.device)
        possible = torch.cat([best.masked_fill(ranks >= counts, self._eos), rules[:, 1:]], dim=1)
        kept = logits.gather(1, possible)
        ends = [logits[:, token].clone() for token in self._other_ends]
        logits.masked_fill_(counts > 0, -torch.inf).scatter_(1, possible, kept)
        for token, column in zip(self._other_ends, ends, strict=True):
            logits[:, token] = column


def sketcher_of(model: object, device: torch.device, dtype: torch.dtype) -> Sketcher | None:
    if isinstance(model, Transformer) and model.sketch is not None:
        return Sketcher(model, device, dtype)
    return None
