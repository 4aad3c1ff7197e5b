"""The reference as a back end. It answers one request at a time."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from lenbeam.backends import NOT_A_NUMBER, Answer, Hypothesis, ThreadlessJob
from lenbeam.backends.reference.rules import of_heads
from lenbeam.backends.reference.search import among_allowed, beam_search, log_softmax
from lenbeam.backends.requests import Countdown, Request, ScoreRequest, SearchRequest
from lenbeam.backends.sources import Audio, Source
from lenbeam.nn.length_encoding import Remaining
from lenbeam.nn.protocol import SteppingModel
from lenbeam.nn.transformer import Transformer, every_head


@dataclass(frozen=True)
class ReferenceBackend:
    model: SteppingModel
    eos: int
    lookahead = 1

    def submit(self, requests: Sequence[Request], *, urgent: bool = False) -> ThreadlessJob:
        return _Job(self, requests)

    @torch.inference_mode()
    def answer(self, request: Request) -> Answer:
        model = self.model
        state = encode(model, request.source)
        if isinstance(request, ScoreRequest):
            return score(model, state, request)
        lengths = model.predict_length(state)
        if lengths is not None and lengths.isnan().any():
            raise FloatingPointError(NOT_A_NUMBER)
        predicted = None if lengths is None else int(lengths.item())
        if not isinstance(request, SearchRequest):
            return Answer([], predicted)
        return self._search(state, request, predicted)

    def _search(self, state: Any, request: SearchRequest, predicted: int | None) -> Answer:
        if request.countdown:
            state = replace(state, remaining=_remaining(request.countdown, predicted))
        length = request.target_length or predicted or 1
        hypotheses = beam_search(self.model, state, request, length, self.eos)
        if request.heads:
            hypotheses = [self._aligned(each, state, request) for each in hypotheses]
        return Answer(hypotheses, predicted, probe(self.model, state, request))

    def _aligned(self, hypothesis: Hypothesis, state: Any, request: SearchRequest) -> Hypothesis:
        target = hypothesis.whole(self.eos)
        along = ScoreRequest(
            request.source, request.start, target, attends=True, heads=request.heads
        )
        return hypothesis._replace(aligned=score(self.model, state, along).attention)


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


def encode(model: SteppingModel, source: Source) -> Any:
    if not isinstance(source, Audio):
        return model.encode(torch.tensor([source]), torch.tensor([len(source)]))
    assert isinstance(model, Transformer)
    counts = torch.tensor(source.counts)
    heard = model.hear(torch.tensor(source.features), torch.tensor(source.positions), counts)
    return model.attend_to(heard[None], counts[None])


def score(model: SteppingModel, state: Any, request: ScoreRequest) -> Answer:
    scores, weights = [], []
    for last, token in itertools.pairwise([request.start, *request.target]):
        logits, state = model.step(state, torch.tensor([last]))
        scores.append(among_allowed(logits, request.banned)[0, token].item())
        if request.heads:
            attention = every_head(model, state)[0]
            weights.append(of_heads(attention, request.heads, apart=request.apart))
        elif request.attends:
            weights.append(model.attention(state)[0])
    return Answer([], None, scores, torch.stack(weights).numpy() if weights else None)


def probe(model: SteppingModel, state: Any, request: SearchRequest) -> list[float]:
    if request.probe is None:
        return []
    for token in [request.start, *request.prefix.tokens][: request.probe.step + 1]:
        logits, state = model.step(state, torch.tensor([token]))
    return log_softmax(logits)[0, list(request.probe.tokens)].tolist()


def _remaining(countdown: Countdown, predicted: int | None) -> Remaining:
    bounds = torch.tensor([[countdown.least, countdown.most]], dtype=torch.float32)
    if countdown.relative:
        bounds *= predicted or 1
    return Remaining.start(bounds, torch.tensor(countdown.widths), countdown.scale)
