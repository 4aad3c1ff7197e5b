"""Steps a model along given targets, for their log-probabilities and its attention."""

from collections.abc import Sequence

import torch

from lenbeam.backends import Result
from lenbeam.backends.reference_rules import of_heads
from lenbeam.backends.requests import ScoreRequest
from lenbeam.backends.torch.batch import BatchedModel, padded
from lenbeam.backends.torch.state import Rows, Shape


def score(model: BatchedModel, requests: Sequence[ScoreRequest]) -> list[Result | None]:
    """None is for one that met NaN. All must ban the same tokens."""
    device, count = model.device, len(requests)
    source, sizes = padded([each.source for each in requests], device)
    tokens, _ = padded([[each.start, *each.target] for each in requests], device)
    steps, slots = tokens.shape[1] - 1, torch.arange(count, device=device)
    cache = model.allocate(Shape(count, 1, source.shape[1], steps, ()))
    model.encode(cache, slots, source, sizes)
    ancestors = torch.zeros(count, 1, steps, dtype=torch.uint8, device=device)
    scores, weights = [], []
    for step in range(steps):
        rows = Rows(slots, torch.full_like(slots, step), tokens[:, step, None], ancestors, sizes)
        logits = model.step(cache, rows).double()
        logits[:, list(requests[0].banned)] = -torch.inf
        scores.append(logits.log_softmax(dim=1)[slots, tokens[:, step + 1]])
        if any(each.attends for each in requests):
            weights.append(model.attention(cache).float())
    all_scores = torch.stack(scores, dim=1).cpu()
    all_weights = torch.stack(weights, dim=1).cpu() if weights else None

    def result(row: int, request: ScoreRequest) -> Result | None:
        own, attention = all_scores[row, : len(request.target)], None
        if all_weights is not None and request.attends:
            every = all_weights[row, : len(own), :, : len(request.source)]
            heads = request.heads or model.spec.shown_heads()
            attention = of_heads(every, heads, apart=request.apart).numpy()
        return None if own.isnan().any() else Result([], None, own.tolist(), attention)

    return [result(*each) for each in enumerate(requests)]
