"""Beam search in plain PyTorch, one sentence at a time. It defines what is right."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from lenbeam.backends import NOT_A_NUMBER, Answer, Hypothesis, ThreadlessJob
from lenbeam.backends.reference.rules import (
    admitted,
    ban_by_timestamps,
    budget_costs,
    charge,
    edit,
    forced_token,
    listed,
    of_heads,
    pruned,
    sketched,
    stops,
)
from lenbeam.backends.requests import (
    Bans,
    Budget,
    Countdown,
    Request,
    ScoreRequest,
    SearchRequest,
    Timestamps,
)
from lenbeam.backends.sampling import draw
from lenbeam.backends.sources import Audio, Source
from lenbeam.nn.length_encoding import Remaining
from lenbeam.nn.protocol import SteppingModel
from lenbeam.nn.transformer import Transformer, every_head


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
    bans: Bans,
    histories: Sequence[list[int]] = (),
    budget: Budget | None = None,
    choose: Callable[[Tensor], Tensor] | None = None,
    timestamps: Timestamps | None = None,
    prefix_size: int = 0,
) -> list[tuple[float, int, int]]:
    """The best 2 * beam (score, hypothesis, token). This is what the fused step computes."""
    log_probabilities = logits.clone() if bans.on_logits else log_softmax(logits)
    log_probabilities[
        :, [*bans.tokens, eos] if eos_bonus == -math.inf else list(bans.tokens)
    ] = -torch.inf
    if histories:
        edit(log_probabilities, bans, histories)
    for row, history in zip(log_probabilities, histories, strict=False):
        written = history[1 + prefix_size :]
        if not written:
            row[list(bans.at_start)] = -torch.inf
        if timestamps:
            ban_by_timestamps(row, written, timestamps, eos)
    if bans.on_logits or bans.renormalize:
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
    model: SteppingModel, state: Any, request: SearchRequest, length: float, eos: int
) -> list[Hypothesis]:
    beam, tables, pruning = request.beam, request.tables, request.pruning
    bonuses = tables.eos_bonus - tables.length_weight * math.log(length)
    live = [(0.0, [request.start])]
    finished, best_ended = list[Hypothesis](), False
    for step, (eos_bonus, scale, offset) in enumerate(
        zip(bonuses.tolist(), tables.scale.tolist(), tables.offset.tolist(), strict=True)
    ):
        # Whatever default type the user has set.
        sums = torch.tensor([total for total, _ in live], dtype=torch.float32)
        histories = [tokens for _, tokens in live]
        logits, state = model.step(state, torch.tensor([tokens[-1] for tokens in histories]))
        if pruning.rescored:
            assert isinstance(model, Transformer)
            ends = [eos, *model.spec.other_ends]
            logits = sketched(
                logits, model.sketch_logits(state), request, ends, not model.source_embedding
            )
        elif pruning.listed:
            assert isinstance(model, Transformer) and model.shortlist
            logits = listed(logits, model.shortlist, request, eos)
        if (forced := forced_token(request, step, eos)) is None:
            extras = request.bans, histories, request.budget, _chooser(request, step)
            speech = request.timestamps, len(request.prefix.tokens)
            candidates = best_candidates(logits, sums, eos_bonus, beam, eos, *extras, *speech)
        else:
            if request.prefix.scored:
                sums = sums + _among_allowed(logits, request.bans.tokens)[:, forced]
            candidates = [(score, row, forced) for row, score in enumerate(sums.tolist())]
        ending = eos if step >= len(request.prefix.tokens) else None
        candidates = admitted(candidates, request, step, eos)
        if pruning.margin:
            candidates = pruned(candidates, histories, request, ending)
        if request.stopping.narrows:
            candidates = candidates[: beam - len(finished)]
        for rank, (score, parent, token) in enumerate(candidates[:beam]):
            if token == ending:
                written, bonus = histories[parent][1:], eos_bonus if forced is None else 0
                paid = budget_costs(request, [*written, token] if forced is None else written)
                plain = score - bonus + paid
                finished.append(Hypothesis(written, score * scale + offset, plain, False))
                best_ended |= rank == 0
        survivors = [candidate for candidate in candidates if candidate[2] != ending][:beam]
        if pruning.margin and finished and (later := step + 1) < len(bonuses):
            best = max(each.score for each in finished)
            bar = (best - tables.offset[later]) / tables.scale[later]
            survivors = [each for each in survivors if each[0] + bonuses[later] > bar]
        if not survivors or stops(request, step, finished, survivors[0][0], best_ended):
            break
        live = [(score, [*histories[parent], token]) for score, parent, token in survivors]
        state = model.reorder(state, torch.tensor([parent for _, parent, _ in survivors]))
    else:
        for score, (_, *written) in live:
            plain = score + budget_costs(request, written)
            finished.append(Hypothesis(written, score * scale + offset, plain, True))
    return sorted(finished, key=lambda hypothesis: -hypothesis.score)[: request.n_best]


def _chooser(request: SearchRequest, step: int) -> Callable[[Tensor], Tensor] | None:
    if (draws := request.draws) is None:
        return None
    return lambda scores: draw(scores, torch.tensor(draws.uniforms[[step]]), *draws[:3])


def _remaining(countdown: Countdown, predicted: int | None) -> Remaining:
    bounds = torch.tensor([[countdown.least, countdown.most]], dtype=torch.float32)
    if countdown.relative:
        bounds *= predicted or 1
    return Remaining.start(bounds, torch.tensor(countdown.widths), countdown.scale)


def _among_allowed(logits: Tensor, banned: tuple[int, ...]) -> Tensor:
    return log_softmax(logits.index_fill(1, torch.tensor(banned).long(), -torch.inf))


def score(model: SteppingModel, state: Any, request: ScoreRequest) -> Answer:
    scores, weights = [], []
    for last, token in itertools.pairwise([request.start, *request.target]):
        logits, state = model.step(state, torch.tensor([last]))
        scores.append(_among_allowed(logits, request.banned)[0, token].item())
        if request.heads:
            weights.append(
                of_heads(every_head(model, state)[0], request.heads, apart=request.apart)
            )
        elif request.attends:
            weights.append(model.attention(state)[0])
    return Answer([], None, scores, torch.stack(weights).numpy() if weights else None)


def probe(model: SteppingModel, state: Any, request: SearchRequest) -> list[float]:
    if request.probe is None:
        return []
    for token in [request.start, *request.prefix.tokens][: request.probe.step + 1]:
        logits, state = model.step(state, torch.tensor([token]))
    return log_softmax(logits)[0, list(request.probe.tokens)].tolist()


def encode(model: SteppingModel, source: Source) -> Any:
    if not isinstance(source, Audio):
        return model.encode(torch.tensor([source]), torch.tensor([len(source)]))
    assert isinstance(model, Transformer)
    counts = torch.tensor(source.counts)
    heard = model.hear(torch.tensor(source.features), torch.tensor(source.positions), counts)
    return model.attend_to(heard[None], counts[None])


@dataclass(frozen=True)
class ReferenceBackend:
    model: SteppingModel
    eos: int
    lookahead = 1

    def submit(self, requests: Sequence[Request], *, urgent: bool = False) -> ThreadlessJob:
        return _Job(self, requests)

    @torch.inference_mode()
    def answer(self, request: Request) -> Answer:
        model, source = self.model, request.source
        state = encode(model, source)
        if isinstance(request, ScoreRequest):
            return score(model, state, request)
        lengths = model.predict_length(state)
        if lengths is not None and lengths.isnan().any():
            raise FloatingPointError(NOT_A_NUMBER)
        predicted = None if lengths is None else int(lengths.item())
        if not isinstance(request, SearchRequest):
            return Answer([], predicted)
        if request.countdown:
            state = replace(state, remaining=_remaining(request.countdown, predicted))
        length = request.target_length or predicted or 1
        found = beam_search(model, state, request, length, self.eos)
        for rank, each in enumerate(found if request.heads else ()):
            along = ScoreRequest(
                source, request.start, each.whole(self.eos), (), True, request.heads
            )
            found[rank] = each._replace(aligned=score(model, state, along).attention)
        return Answer(found, predicted, probe(model, state, request))


class _Job(ThreadlessJob):
    def __init__(self, backend: ReferenceBackend, requests: Sequence[Request]) -> None:
        super().__init__(len(requests))
        self._backend, self._requests = backend, requests

    def work(self) -> None:
        index = len(self.results)
        try:
            self.results[index] = self._backend.answer(self._requests[index])
        except FloatingPointError as error:
            self.fail(index, str(error))
