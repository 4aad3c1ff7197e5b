"""Beam search in plain PyTorch, one sentence at a time. It defines what is right."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from lenbeam.backends import NOT_A_NUMBER, Hypothesis
from lenbeam.backends.reference import rules
from lenbeam.backends.reference.rules import Candidate
from lenbeam.backends.requests import Bans, Budget, SearchRequest, Timestamps
from lenbeam.backends.sampling import draw
from lenbeam.nn.protocol import SteppingModel
from lenbeam.nn.transformer import Transformer


def beam_search(
    model: SteppingModel, state: Any, request: SearchRequest, length: float, eos: int
) -> list[Hypothesis]:
    """Returns the best hypotheses, in order. `length` is the predicted one."""
    beam = request.beam
    tables = request.tables
    # With the policy Predicted, this is alpha * ln(L / length) for each length L.
    eos_bonuses = tables.eos_bonus - tables.length_weight * math.log(length)
    histories = [[request.start]]  # The tokens of each hypothesis that goes on.
    sums = [0.0]
    finished: list[Hypothesis] = []
    best_has_ended = False

    for step, eos_bonus in enumerate(eos_bonuses.tolist()):
        last_tokens = torch.tensor([history[-1] for history in histories])
        logits, state = model.step(state, last_tokens)
        logits = _of_likely_tokens(logits, model, state, request, eos)
        candidates = _candidates(logits, sums, histories, request, step, eos_bonus, eos)

        ending = eos if step >= len(request.prefix.tokens) else None  # A prefix may hold EOS.
        if request.pruning.margin:
            candidates = rules.pruned(candidates, histories, request, ending)
        if request.stopping.narrows:
            candidates = candidates[: beam - len(finished)]

        for rank, candidate in enumerate(candidates[:beam]):
            if candidate.token == ending:
                finished.append(_ended(candidate, histories, request, step, eos_bonus))
                best_has_ended |= rank == 0
        survivors = [each for each in candidates if each.token != ending][:beam]
        if request.pruning.margin:
            survivors = rules.hopeful(survivors, finished, tables, eos_bonuses, step + 1)
        if not survivors:
            break
        if rules.stops(request, step, finished, survivors[0].score, best_has_ended):
            break

        histories = [[*histories[each.parent], each.token] for each in survivors]
        sums = [each.score for each in survivors]
        state = model.reorder(state, torch.tensor([each.parent for each in survivors]))
    else:
        for total, history in zip(sums, histories, strict=True):
            finished.append(_capped(total, history, request))

    finished.sort(key=lambda hypothesis: -hypothesis.score)
    return finished[: request.n_best]


def best_candidates(
    logits: Tensor,
    sums: Tensor,
    eos_bonus: float,
    beam: int,
    eos: int,
    bans: Bans,
    *,
    histories: Sequence[list[int]] = (),
    budget: Budget | None = None,
    choose: Callable[[Tensor], Tensor] | None = None,
    timestamps: Timestamps | None = None,
    prefix_size: int = 0,
) -> list[Candidate]:
    """Returns the best 2 * beam, in order. This is what the fused step computes.

    `logits` is [hypothesis, token], and `sums` has each hypothesis's score so far.
    """
    log_probabilities = logits.clone() if bans.on_logits else log_softmax(logits)
    log_probabilities[:, list(bans.tokens)] = -torch.inf
    if eos_bonus == -math.inf:
        log_probabilities[:, eos] = -torch.inf
    if histories:
        rules.edit(log_probabilities, bans, histories)
    for row, history in zip(log_probabilities, histories, strict=False):
        written = history[1 + prefix_size :]
        if not written:
            row[list(bans.at_start)] = -torch.inf
        if timestamps:
            rules.ban_by_timestamps(row, written, timestamps, eos)
    if bans.on_logits or bans.renormalize:
        log_probabilities = log_softmax(log_probabilities)

    scores = sums[:, None] + log_probabilities
    scores[:, eos] += eos_bonus
    if budget:
        rules.charge(scores, budget, histories, beam, eos)
    if choose and scores.isfinite().any():
        log_probabilities[:, eos] += eos_bonus
        token = int(choose(log_probabilities))
        return [Candidate(scores[0, token].item(), 0, token)]
    return _top(scores, 2 * beam)


def log_softmax(logits: Tensor) -> Tensor:
    # A float32 sum over the vocabulary would drop its thousands of tiny terms.
    log_probabilities = logits.log_softmax(dim=1, dtype=torch.float64).float()
    if log_probabilities.isnan().any():
        raise FloatingPointError(NOT_A_NUMBER)
    return log_probabilities


def among_allowed(logits: Tensor, banned: tuple[int, ...]) -> Tensor:
    """Returns the log-probabilities among the tokens that are not banned."""
    return log_softmax(logits.index_fill(1, torch.tensor(banned).long(), -torch.inf))


def _top(scores: Tensor, count: int) -> list[Candidate]:
    """topk breaks ties as it likes. A stable sort gives them to the lower hypothesis and token."""
    vocabulary = scores.shape[1]
    scores = scores.flatten()
    cutoff = scores.topk(min(count, len(scores))).values[-1]
    is_contender = (scores >= cutoff) & (scores > -torch.inf)
    contenders = is_contender.nonzero()[:, 0]
    order = scores[contenders].argsort(descending=True, stable=True)
    candidates = []
    for index in contenders[order[:count]].tolist():
        parent, token = divmod(index, vocabulary)
        candidates.append(Candidate(scores[index].item(), parent, token))
    return candidates


def _of_likely_tokens(
    logits: Tensor, model: SteppingModel, state: Any, request: SearchRequest, eos: int
) -> Tensor:
    """Returns the logits without those that the fast preset's sketch or shortlist leaves out."""
    if request.pruning.rescored:
        assert isinstance(model, Transformer)
        ends = [eos, *model.spec.other_ends]
        copies = not model.source_embedding
        return rules.sketched(logits, model.sketch_logits(state), request, ends, copies)
    if request.pruning.listed:
        assert isinstance(model, Transformer) and model.shortlist
        return rules.listed(logits, model.shortlist, request, eos)
    return logits


def _candidates(
    logits: Tensor,
    sums: list[float],
    histories: list[list[int]],
    request: SearchRequest,
    step: int,
    eos_bonus: float,
    eos: int,
) -> list[Candidate]:
    """Returns the best ones, or each hypothesis with the token that this step forces."""
    scores = torch.tensor(sums, dtype=torch.float32)  # Whatever default type the user has set.
    forced = rules.forced_token(request, step, eos)
    if forced is None:
        candidates = best_candidates(
            logits,
            scores,
            eos_bonus,
            request.beam,
            eos,
            request.bans,
            histories=histories,
            budget=request.budget,
            choose=_chooser(request, step),
            timestamps=request.timestamps,
            prefix_size=len(request.prefix.tokens),
        )
    else:
        if request.prefix.scored:
            scores = scores + among_allowed(logits, request.bans.tokens)[:, forced]
        candidates = [Candidate(score, row, forced) for row, score in enumerate(scores.tolist())]
    return rules.admitted(candidates, request, step, eos)


def _chooser(request: SearchRequest, step: int) -> Callable[[Tensor], Tensor] | None:
    draws = request.draws
    if draws is None:
        return None
    uniform = torch.tensor(draws.uniforms[[step]])
    return lambda scores: draw(scores, uniform, draws.temperature, draws.top_k, draws.top_p)


def _ended(
    candidate: Candidate,
    histories: list[list[int]],
    request: SearchRequest,
    step: int,
    eos_bonus: float,
) -> Hypothesis:
    """Returns the hypothesis of a candidate whose token is EOS."""
    eos = candidate.token
    written = histories[candidate.parent][1:]
    if rules.forced_token(request, step, eos) is None:
        costs = rules.budget_costs(request, [*written, eos])
        log_probability = candidate.score - eos_bonus + costs
    else:  # A forced EOS gets no bonus, and costs nothing.
        log_probability = candidate.score + rules.budget_costs(request, written)
    score = _final_score(candidate.score, request, step)
    return Hypothesis(written, score, log_probability, capped=False)


def _capped(total: float, history: list[int], request: SearchRequest) -> Hypothesis:
    written = history[1:]
    log_probability = total + rules.budget_costs(request, written)
    score = _final_score(total, request, request.cap - 1)
    return Hypothesis(written, score, log_probability, capped=True)


def _final_score(total: float, request: SearchRequest, step: int) -> float:
    return total * float(request.tables.scale[step]) + float(request.tables.offset[step])
