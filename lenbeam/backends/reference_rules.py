"""What a Budget and each of the Rules mean, in plain PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lenbeam._native import Stop
from lenbeam.backends import Hypothesis, Request
from lenbeam.backends.rules import BUDGET_CHOICES, Budget, Rules

SPOILT_SCORE = -1e10


def edit(values: Tensor, rules: Rules, histories: Sequence[list[int]]) -> None:
    """Changes a row of `values` for each history, which begins with the start token."""
    size, penalty = rules.no_repeat_ngram, rules.repetition_penalty
    for row, history in zip(values, histories, strict=True):
        seen = history if rules.sees_start else history[1:]
        row[seen] = torch.where(row[seen] < 0, row[seen] * penalty, row[seen] / penalty)
        ngrams = [seen[first : first + size] for first in range(len(seen) - size + 1) if size]
        for *beginning, last in [*ngrams, *rules.banned_sequences]:
            if not beginning or seen[-len(beginning) :] == beginning:
                row[last] = -torch.inf


def charge(
    scores: Tensor, budget: Budget, histories: Sequence[list[int]], beam: int, eos: int
) -> None:
    widths = torch.from_numpy(budget.widths).long()
    counts = torch.stack([widths[history[1:]].sum() for history in histories])
    for row, count in zip(scores, counts, strict=True):
        ranked = row.argsort(descending=True, stable=True)
        row[ranked[ranked != eos][max(beam, BUDGET_CHOICES) :]] = -torch.inf
        totals = count + widths
        row[totals > budget.most] = -torch.inf
        if totals[eos] < budget.least:
            row[eos] = -torch.inf
        row -= budget.cost * widths
    for shared in set(counts.tolist()):
        twins = scores[counts == shared]
        beaten = torch.arange(len(twins))[:, None] != twins.argmax(dim=0)
        scores[counts == shared] = twins.masked_fill(beaten, -torch.inf)
    scores[scores < scores.max() - budget.margin] = -torch.inf


def sketched(logits: Tensor, sketch: Tensor, request: Request, eos: int, copies: bool) -> Tensor:
    """`copies` says whether the source's tokens are of the target's vocabulary."""
    possible = torch.zeros_like(logits, dtype=torch.bool)
    ranked = sketch.argsort(dim=1, descending=True, stable=True)
    possible.scatter_(1, ranked[:, : request.rules.rescored], True)
    possible[:, [eos, *request.source] if copies else [eos]] = True
    return logits.masked_fill(~possible, -torch.inf)


def pruned(
    candidates: list[tuple[float, int, int]],
    histories: Sequence[list[int]],
    request: Request,
    eos: int | None,
) -> list[tuple[float, int, int]]:
    rules, kept, endings = request.rules, [], []
    best = max((score for score, _, token in candidates if token != eos), default=-torch.inf)
    for rank, (score, parent, token) in enumerate(candidates):
        ending = [*histories[parent], token][-rules.merge :]
        is_wanted = rank < request.beam if token == eos else not (rules.merge and ending in endings)
        if is_wanted and score >= best - rules.margin:
            kept.append((score, parent, token))
            endings.append(ending)
    return kept


def forced_token(request: Request, step: int, eos: int) -> int | None:
    if request.rules.forced_eos and step + 1 == len(request.tables.scale):
        return eos
    return request.forced[step] if step < len(request.forced) else None


def admitted(
    candidates: list[tuple[float, int, int]], request: Request, step: int, eos: int
) -> list[tuple[float, int, int]]:
    if request.rules.wary_after_forced and step == len(request.forced):
        others = [(SPOILT_SCORE, c[1], 0) if c[2] == eos else c for c in candidates[1:]]
        candidates = candidates[:1] + others
    if request.rules.stop is not Stop.own and step + 1 == len(request.tables.scale):
        return candidates[: request.beam]
    return candidates


def stops(
    request: Request, step: int, finished: list[Hypothesis], best_sum: float, best_ended: bool
) -> bool:
    rules, scales = request.rules, request.tables.scale
    count = rules.finishers or request.beam
    if len(finished) < count or (rules.stop is not Stop.own and step + 1 == len(scales)):
        return False
    if rules.stop is Stop.bound:
        worst = sorted(hypothesis.score for hypothesis in finished)[-count]
        return best_sum * (rules.bound_scale or float(scales[step])) <= worst
    return best_ended or rules.stop is not Stop.best
