"""What each of a search's rules means, in plain PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lenbeam._native import BUDGET_CHOICES, Stop
from lenbeam.backends import Hypothesis
from lenbeam.backends.requests import Bans, Budget, SearchRequest, Timestamps
from lenbeam.backends.sources import tokens_of
from lenbeam.models.shortlist import MULTIPLE, Shortlist

SPOILT_SCORE = -1e10


def of_heads(weights: Tensor, heads: Sequence[int], *, apart: bool = False) -> Tensor:
    """From [..., head, source]. A model's only head stands for any."""
    chosen = weights[..., list(heads), :] if weights.shape[-2] > 1 else weights
    return chosen if apart else chosen.mean(dim=-2)


def edit(values: Tensor, bans: Bans, histories: Sequence[list[int]]) -> None:
    """Changes a row of `values` for each history, which begins with the start token."""
    size, penalty = bans.no_repeat_ngram, bans.repetition_penalty
    for row, history in zip(values, histories, strict=True):
        seen = history[bans.unseen :]
        row[seen] = torch.where(row[seen] < 0, row[seen] * penalty, row[seen] / penalty)
        ngrams = [seen[first : first + size] for first in range(len(seen) - size + 1) if size]
        for *beginning, last in [*ngrams, *bans.sequences]:
            if not beginning or seen[-len(beginning) :] == beginning:
                row[last] = -torch.inf


def ban_by_timestamps(row: Tensor, written: list[int], rules: Timestamps, eos: int) -> None:
    """Changes the values of a hypothesis that has written those tokens after its prefix."""
    first = rules.first
    if not written:
        if rules.opening:
            row[:first] = row[first + rules.opening :] = -torch.inf
        return
    timestamps = [token for token in written if token >= first]
    if written[-1] < first:
        if timestamps:  # A segment ends later than it began.
            row[first : timestamps[-1] + 1] = -torch.inf
    elif len(written) == 1 or written[-2] >= first:  # A segment has begun, so text comes next.
        row[first:] = -torch.inf
    else:  # A segment has ended. The next begins no earlier, or the window ends.
        row[:eos] = row[first : timestamps[-1]] = -torch.inf
    if row[first:].double().logsumexp(dim=0) > row[:first].max():
        row[:first] = -torch.inf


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
        row -= budget.cost * widths.float()
    for shared in set(counts.tolist()):
        twins = scores[counts == shared]
        beaten = torch.arange(len(twins))[:, None] != twins.argmax(dim=0)
        scores[counts == shared] = twins.masked_fill(beaten, -torch.inf)
    scores[scores < scores.max() - budget.margin] = -torch.inf


def budget_costs(request: SearchRequest, tokens: list[int]) -> float:
    """Returns what `charge` has taken from the score of a hypothesis. Its prefix is free."""
    if request.budget is None:
        return 0.0
    charged = tokens[len(request.prefix.tokens) :]
    return request.budget.cost * int(request.budget.widths[charged].sum(dtype=int))


def sketched(
    logits: Tensor, sketch: Tensor, request: SearchRequest, ends: list[int], copies: bool
) -> Tensor:
    """`copies` says whether the source's tokens are of the target's vocabulary."""
    possible = torch.zeros_like(logits, dtype=torch.bool)
    ranked = sketch.argsort(dim=1, descending=True, stable=True)
    possible.scatter_(1, ranked[:, : request.pruning.rescored], True)
    possible &= sketch > -torch.inf
    possible[:, [*ends, *tokens_of(request.source)] if copies else ends] = True
    return logits.masked_fill(~possible, -torch.inf)


def listed(logits: Tensor, shortlist: Shortlist, request: SearchRequest, eos: int) -> Tensor:
    first, starts, tokens, copies = shortlist
    possible = torch.arange(logits.shape[1]) < first
    source = tokens_of(request.source)
    possible[[eos, *request.prefix.tokens, *(source if copies else ())]] = True
    for token in source:
        possible[tokens[starts[token] : starts[token + 1]].tolist()] = True
    possible[(~possible).nonzero()[: -int(possible.sum()) % MULTIPLE]] = True
    return logits.masked_fill(~possible, -torch.inf)


def pruned(
    candidates: list[tuple[float, int, int]],
    histories: Sequence[list[int]],
    request: SearchRequest,
    eos: int | None,
) -> list[tuple[float, int, int]]:
    (margin, merge, *_), kept, endings = request.pruning, [], []
    best = max((score for score, _, token in candidates if token != eos), default=-torch.inf)
    for rank, (score, parent, token) in enumerate(candidates):
        ending = [*histories[parent], token][-merge:]
        is_wanted = rank < request.beam if token == eos else not (merge and ending in endings)
        if is_wanted and score >= best - margin:
            kept.append((score, parent, token))
            endings.append(ending)
    return kept


def forced_token(request: SearchRequest, step: int, eos: int) -> int | None:
    if request.stopping.forced_eos and step + 1 == request.cap:
        return eos
    return request.prefix.tokens[step] if step < len(request.prefix.tokens) else None


def admitted(
    candidates: list[tuple[float, int, int]], request: SearchRequest, step: int, eos: int
) -> list[tuple[float, int, int]]:
    if request.prefix.demotes_eos and step == len(request.prefix.tokens):
        others = [(SPOILT_SCORE, c[1], 0) if c[2] == eos else c for c in candidates[1:]]
        candidates = candidates[:1] + others
    if request.stopping.rule is not Stop.own and step + 1 == request.cap:
        return candidates[: request.beam]
    return candidates


def stops(
    request: SearchRequest, step: int, finished: list[Hypothesis], best_sum: float, best_ended: bool
) -> bool:
    (rule, finishers, bound_scale, *_), scales = request.stopping, request.tables.scale
    count = finishers or request.beam
    if len(finished) < count or (rule is not Stop.own and step + 1 == len(scales)):
        return False
    if rule is Stop.bound:
        worst = sorted(hypothesis.score for hypothesis in finished)[-count]
        return best_sum * (bound_scale or float(scales[step])) <= worst
    return best_ended or rule is not Stop.best
