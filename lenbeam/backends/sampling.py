"""What Draws mean, in plain PyTorch with fixed shapes. csrc/search/sampling.h does the same."""

import torch
from torch import Tensor


def draw(scores: Tensor, uniforms: Tensor, temperature: float, top_k: int, top_p: float) -> Tensor:
    """A token for each row of `scores` [rows, vocabulary], from its number in `uniforms`."""
    scores = scores.double()
    if top_k or top_p < 1:
        ranked, tokens = scores.sort(dim=1, descending=True, stable=True)
        ranked[:, top_k or ranked.shape[1] :] = -torch.inf
        shares = (ranked / temperature).softmax(dim=1)
        ranked = ranked.masked_fill(shares.cumsum(dim=1) - shares >= top_p, -torch.inf)
        scores = scores.scatter(1, tokens, ranked)
    # In the order of the tokens, which rounding cannot change, as it could that of their ranks.
    ends = (scores / temperature).softmax(dim=1).cumsum(dim=1)
    return (ends <= uniforms[:, None] * ends[:, -1:]).sum(dim=1).clamp(max=scores.shape[1] - 1)
