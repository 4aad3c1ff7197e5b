"""What needs no search, and so takes one pass: scores, their attention, and predicted lengths."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lenbeam.backends import Answer
from lenbeam.backends.requests import LengthRequest, ScoreRequest
from lenbeam.backends.torch.batch import BatchedModel
from lenbeam.backends.torch.jobs import Pending, Task
from lenbeam.backends.torch.transfers import download, padded, upload
from lenbeam.nn.protocol import SteppingModel
from lenbeam.nn.transformer import Transformer, every_head

TOKEN_BYTES = 1 << 16  # A guess at a token's activations, keys and values.


def kind_of_pass(request: ScoreRequest | LengthRequest) -> object:
    """What the requests of one pass share."""
    if isinstance(request, LengthRequest):
        return None
    return request.banned, request.attends, request.heads, request.apart


def pass_bytes(model: BatchedModel, source: int, target: int) -> int:
    """About how much memory a request takes, if it is padded to those lengths."""
    attention = 8 * model.heads * (source + target) * max(source, target)
    return TOKEN_BYTES * (source + target) + 12 * model.spec.vocabulary * target + attention


def run_pass(model: BatchedModel, tasks: Sequence[Task]) -> Pending:
    return (_score if isinstance(tasks[0].request, ScoreRequest) else _predict)(model, tasks)


def _predict(model: BatchedModel, tasks: Sequence[Task]) -> Pending:
    with model.in_precision():
        state = model.first_state([task.request.source for task in tasks])
        lengths = model.plain.predict_length(state)
    if lengths is None:
        lengths = torch.zeros(len(tasks), device=model.device)
    copy = download(lengths.float())

    def finish() -> None:
        for task, length in zip(tasks, copy().tolist(), strict=True):
            task.finish(None if math.isnan(length) else Answer([], int(length) or None))

    return finish


def _score(model: BatchedModel, tasks: Sequence[Task]) -> Pending:
    device, requests = model.device, [task.request for task in tasks]
    first = requests[0]
    tokens, _ = padded([[each.start, *each.target[:-1]] for each in requests], device)
    targets, _ = padded([each.target for each in requests], device)
    with model.in_precision():
        state = model.first_state([each.source for each in requests])
        logits, heads = _along(model.plain, state, tokens, first.attends)
    logits = logits.float().index_fill_(2, upload(first.banned, device), -torch.inf)
    totals = logits.logsumexp(dim=2)
    # An infinite logit leaves no distribution.
    totals = totals.masked_fill(totals.isinf(), torch.nan)
    scores, weights = download(logits.gather(2, targets[..., None])[..., 0] - totals), None
    if heads is not None:
        if model.heads > 1:
            heads = heads[:, :, upload(first.heads or model.spec.shown_heads(), device)]
        weights = download(heads.float() if first.apart else heads.float().mean(dim=2))

    def finish() -> None:
        for row, (task, request) in enumerate(zip(tasks, requests, strict=True)):
            own, attention = scores()[row, : len(request.target)].tolist(), None
            if weights:
                attention = weights()[row, : len(own), ..., : len(request.source)].copy()
            task.finish(None if any(map(math.isnan, own)) else Answer([], None, own, attention))

    return finish


def _along(
    model: SteppingModel, state: Any, tokens: Tensor, attends: bool
) -> tuple[Tensor, Tensor | None]:
    """The logits after each of the tokens, and the attention [rows, length, head, source]."""
    if isinstance(model, Transformer):
        x, _, layers = model.run_decoder(state, tokens)
        return model.project(x), torch.cat(layers, dim=1).transpose(1, 2) if attends else None
    steps, weights = [], []  # Other models can only step.
    for column in tokens.unbind(dim=1):
        logits, state = model.step(state, column)
        steps.append(logits)
        if attends:
            weights.append(every_head(model, state))
    return torch.stack(steps, dim=1), torch.stack(weights, dim=1) if attends else None
