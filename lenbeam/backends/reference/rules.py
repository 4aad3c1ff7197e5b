"""What each of a search's rules means, in plain PyTorch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenbeam._native import BUDGET_CHOICES, Stop
from lenbeam.backends import Hypothesis
from lenbeam.backends.requests import Bans, Budget, SearchRequest, Timestamps
from lenbeam.backends.sources import tokens_of
from lenbeam.models.shortlist import MULTIPLE, Shortlist
from lenbeam.options import Tables

SPOILT_SCORE = -1e10


class Candidate(NamedTuple):
    """A hypothesis and one more token."""

    score: float
    parent: int  # The hypothesis's row.
    token: int


def of_heads(weights: Tensor, heads: Sequence[int], *, apart: bool = False) -> Tensor:
    """From [..., head, source]. A model's only head stands for any."""
    chosen = weights[..., list(heads), :] if weights.shape[-2] > 1 else weights
    return chosen if apart else chosen.mean(dim=-2)


def edit(values: Tensor, bans: Bans, histories: Sequence[list[int]]) -> None:
    """Changes a row of `values` for each history, which begins with the start token."""
    size = bans.no_repeat_ngram
    penalty = bans.repetition_penalty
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
    """Changes the scores [hypothesis, token] as `Budget` says."""
    widths = torch.from_numpy(budget.widths).long()
    counts = torch.stack([widths[history[1:]].sum() for history in histories])
    for row, count in zip(scores, counts, strict=True):
        ranked = row.argsort(descending=True, stable=True)
        unlikely = ranked[ranked != eos][max(beam, BUDGET_CHOICES) :]
        row[unlikely] = -torch.inf
        totals = count + widths
        row[totals > budget.most] = -torch.inf
        if totals[eos] < budget.least:
            row[eos] = -torch.inf
        row -= budget.cost * widths.float()
    for shared in set(counts.tolist()):  # Of hypotheses with one count, each token keeps the best.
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
    """Keeps the logits of the ends, of the sketch's best tokens, and with `copies` the source's.

    `copies` says whether the source's tokens are of the target's vocabulary.
    """
    possible = torch.zeros_like(logits, dtype=torch.bool)
    ranked = sketch.argsort(dim=1, descending=True, stable=True)
    possible.scatter_(1, ranked[:, : request.pruning.rescored], True)
    possible &= sketch > -torch.inf
    possible[:, ends] = True
    if copies:
        possible[:, list(tokens_of(request.source))] = True
    return logits.masked_fill(~possible, -torch.inf)


def listed(logits: Tensor, shortlist: Shortlist, request: SearchRequest, eos: int) -> Tensor:
    """Keeps the logits of the tokens that the shortlist gives for the source."""
    source = tokens_of(request.source)
    possible = torch.arange(logits.shape[1]) < shortlist.first
    possible[[eos, *request.prefix.tokens]] = True
    if shortlist.copies:
        possible[list(source)] = True
    for token in source:
        start, end = shortlist.starts[token : token + 2]
        possible[shortlist.tokens[start:end].tolist()] = True
    short_of_multiple = -int(possible.sum()) % MULTIPLE
    lowest_others = (~possible).nonzero()[:short_of_multiple]
    possible[lowest_others] = True
    return logits.masked_fill(~possible, -torch.inf)


def pruned(
    candidates: list[Candidate],
    histories: Sequence[list[int]],
    request: SearchRequest,
    eos: int | None,
) -> list[Candidate]:
    """Drops those that are far below the best, or end in the same tokens as a better one."""
    merge = request.pruning.merge
    best = max((each.score for each in candidates if each.token != eos), default=-torch.inf)
    kept = []
    endings = []
    for rank, candidate in enumerate(candidates):
        ending = [*histories[candidate.parent], candidate.token][-merge:]
        if candidate.token == eos:
            is_wanted = rank < request.beam
        else:
            is_wanted = not merge or ending not in endings
        if is_wanted and candidate.score >= best - request.pruning.margin:
            kept.append(candidate)
            endings.append(ending)
    return kept


def hopeful(
    survivors: list[Candidate],
    finished: list[Hypothesis],
    tables: Tables,
    eos_bonuses: NDArray[np.float32],
    next_step: int,
) -> list[Candidate]:
    """Drops those that would lose to a finished hypothesis even if EOS came next, at no cost."""
    if not finished or next_step == len(eos_bonuses):
        return survivors
    best = max(hypothesis.score for hypothesis in finished)
    sum_to_beat = (best - tables.offset[next_step]) / tables.scale[next_step]
    return [each for each in survivors if each.score + eos_bonuses[next_step] > sum_to_beat]


def forced_token(request: SearchRequest, step: int, eos: int) -> int | None:
    if request.stopping.forced_eos and step + 1 == request.cap:
        return eos
    prefix = request.prefix.tokens
    return prefix[step] if step < len(prefix) else None


def admitted(
    candidates: list[Candidate], request: SearchRequest, step: int, eos: int
) -> list[Candidate]:
    """Applies what `Prefix.demotes_eos` says, and what `Stopping` says of the cap."""
    if request.prefix.demotes_eos and step == len(request.prefix.tokens):
        candidates = [
            Candidate(SPOILT_SCORE, each.parent, 0) if rank > 0 and each.token == eos else each
            for rank, each in enumerate(candidates)
        ]
    if request.stopping.rule is not Stop.own and step + 1 == request.cap:
        return candidates[: request.beam]
    return candidates


def stops(
    request: SearchRequest, step: int, finished: list[Hypothesis], best_sum: float, best_ended: bool
) -> bool:
    """Tells whether the search is over, as `Stopping` says."""
    stopping = request.stopping
    finishers = stopping.finishers or request.beam
    if len(finished) < finishers:
        return False
    if stopping.rule is not Stop.own and step + 1 == request.cap:
        return False  # So that the others finish too, as capped ones.
    if stopping.rule is Stop.bound:
        worst = sorted(hypothesis.score for hypothesis in finished)[-finishers]
        scale = stopping.bound_scale or float(request.tables.scale[step])
        return best_sum * scale <= worst
    if stopping.rule is Stop.best:
        return best_ended
    return True
