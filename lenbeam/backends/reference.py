"""Beam search in plain PyTorch, one sentence at a time. It defines what is right."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lenbeam.backends import NOT_A_NUMBER, Hypothesis, Request, Result
from lenbeam.backends.reference_rules import (
    admitted,
    charge,
    edit,
    forced_token,
    pruned,
    sketched,
    stops,
)
from lenbeam.backends.rules import Budget, Rules
from lenbeam.backends.sampling import draw
from lenbeam.errors import SentenceError
from lenbeam.nn.protocol import Model
from lenbeam.nn.transformer import Transformer


def log_softmax(logits: Tensor) -> Tensor:
    # A float32 sum over the vocabulary would drop its thousands of tiny terms.
    log_probabilities = logits.log_softmax(dim=1, dtype=torch.float64).float()
    if log_probabilities.isnan().any():
        raise FloatingPointError(NOT_A_NUMBER)
    return log_probabilities


def best_candidates(
    logits: Tensor,
    sums: Tensor,
    eos_bonus: float,
    beam: int,
    eos: int,
    banned: Sequence[int],
    rules: Rules | None = None,
    histories: Sequence[list[int]] = (),
    budget: Budget | None = None,
    choose: Callable[[Tensor], Tensor] | None = None,
) -> list[tuple[float, int, int]]:
    """The best 2 * beam (score, hypothesis, token). This is what the fused step computes."""
    log_probabilities = logits.clone() if rules and rules.on_logits else log_softmax(logits)
    log_probabilities[:, [*banned, eos] if eos_bonus == -math.inf else list(banned)] = -torch.inf
    if rules:
        edit(log_probabilities, rules, histories)
        if rules.on_logits or rules.renormalize:
            log_probabilities = log_softmax(log_probabilities)
    scores = sums[:, None] + log_probabilities
    scores[:, eos] += eos_bonus
    if budget:
        charge(scores, budget, histories, beam, eos)
    if choose and scores.isfinite().any():
        log_probabilities[:, eos] += eos_bonus
        token = int(choose(log_probabilities))
        return [(scores[0, token].item(), 0, token)]
    scores = scores.flatten()
    # topk breaks ties as it likes. A stable sort gives them to the lower hypothesis and token.
    cutoff = scores.topk(min(2 * beam, len(scores))).values[-1]
    contenders = ((scores >= cutoff) & (scores > -torch.inf)).nonzero()[:, 0]
    best = contenders[scores[contenders].argsort(descending=True, stable=True)[: 2 * beam]]
    width = logits.shape[1]
    return [(scores[index].item(), index // width, index % width) for index in best.tolist()]


def beam_search(
    model: Model, state: Any, request: Request, length: float, start: int, eos: int
) -> list[Hypothesis]:
    beam, tables, rules = request.beam, request.tables, request.rules
    bonuses = tables.eos_bonus - tables.length_weight * math.log(length)
    live = [(0.0, [start])]
    finished, best_ended = [], False
    for step, (eos_bonus, scale, offset) in enumerate(
        zip(bonuses.tolist(), tables.scale.tolist(), tables.offset.tolist(), strict=True)
    ):
        sums, histories = torch.tensor([s for s, _ in live]), [tokens for _, tokens in live]
        logits, state = model.step(state, torch.tensor([tokens[-1] for tokens in histories]))
        if rules.rescored:
            assert isinstance(model, Transformer)
            logits = sketched(
                logits, model.sketch_logits(state), request, eos, not model.source_embedding
            )
        if (forced := forced_token(request, step, eos)) is None:
            extras = rules, histories, request.budget, _chooser(request, step)
            candidates = best_candidates(
                logits, sums, eos_bonus, beam, eos, request.banned, *extras
            )
        else:
            if rules.scores_forced:
                sums = sums + _among_allowed(logits, request)[:, forced]
            candidates = [(score, row, forced) for row, score in enumerate(sums.tolist())]
        ending = eos if step >= len(request.forced) else None
        candidates = admitted(candidates, request, step, eos)
        if rules.margin:
            candidates = pruned(candidates, histories, request, ending)
        for rank, (score, parent, token) in enumerate(candidates[:beam]):
            if token == ending:
                finished.append(Hypothesis(histories[parent][1:], score * scale + offset, False))
                best_ended |= rank == 0
        survivors = [candidate for candidate in candidates if candidate[2] != ending][:beam]
        if rules.margin and finished and (later := step + 1) < len(bonuses):
            best = max(each.score for each in finished)
            bar = (best - tables.offset[later]) / tables.scale[later]
            survivors = [each for each in survivors if each[0] + bonuses[later] > bar]
        if not survivors or stops(request, step, finished, survivors[0][0], best_ended):
            break
        live = [(score, [*histories[parent], token]) for score, parent, token in survivors]
        state = model.reorder(state, torch.tensor([parent for _, parent, _ in survivors]))
    else:
        finished += [Hypothesis(tokens[1:], score * scale + offset, True) for score, tokens in live]
    return sorted(finished, key=lambda hypothesis: -hypothesis.score)[: request.n_best]


def _chooser(request: Request, step: int) -> Callable[[Tensor], Tensor] | None:
    if (draws := request.draws) is None:
        return None
    return lambda scores: draw(scores, torch.tensor(draws.uniforms[[step]]), *draws[:3])


def _among_allowed(logits: Tensor, request: Request) -> Tensor:
    return log_softmax(logits.index_fill(1, torch.tensor(request.banned).long(), -torch.inf))


def follow(model: Model, state: Any, request: Request, start: int) -> Hypothesis:
    scores, weights = [], []
    for last, token in itertools.pairwise([start, *request.forced]):
        logits, state = model.step(state, torch.tensor([last]))
        scores.append(_among_allowed(logits, request)[0, token].item())
        if request.rules.attends:
            weights.append(model.attention(state)[0])
    attention = torch.stack(weights).numpy() if weights else None
    return Hypothesis(list(request.forced), sum(scores), True, scores, attention)


@dataclass(frozen=True)
class ReferenceBackend:
    model: Model
    start: int
    eos: int
    lookahead = 1
    has_all_rules = True

    def submit(self, requests: Sequence[Request]) -> "_Job":
        return _Job(self, requests)

    @torch.inference_mode()
    def search(self, request: Request) -> Result:
        state = self.model.encode(
            torch.tensor([request.source]), torch.tensor([len(request.source)])
        )
        lengths = self.model.predict_length(state)
        predicted = None if lengths is None else lengths.item()
        if predicted is not None and math.isnan(predicted):
            raise FloatingPointError(NOT_A_NUMBER)
        length = request.target_length or predicted or 1
        found, start = [], self.start if request.start is None else request.start
        if request.rules.follows:
            found = [follow(self.model, state, request, start)]
        elif request.n_best:
            found = beam_search(self.model, state, request, length, start, self.eos)
        return Result(found, None if predicted is None else int(predicted))


@dataclass(frozen=True)
class _Job:
    """Does its work in the thread that waits for it."""

    backend: ReferenceBackend
    requests: Sequence[Request]

    def wait(self) -> list[Result]:
        results = []
        for index, request in enumerate(self.requests):
            try:
                results.append(self.backend.search(request))
            except FloatingPointError as error:
                raise SentenceError(index, str(error)) from None
        return results

    def cancel(self) -> None:
        """Nothing runs outside `wait`, so there is nothing to stop."""
