"""The sentences that a device is decoding. They join and leave between rounds of steps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lenbeam.backends import Result
from lenbeam.backends.requests import LengthRequest, SearchRequest
from lenbeam.backends.torch.edits import edit_logits
from lenbeam.backends.torch.graphs import StepGraphs
from lenbeam.backends.torch.kernels import SearchStep
from lenbeam.backends.torch.state import Rows, SearchState, Shape
from lenbeam.checkpoints.spec import Interface

ENCODER_TOKENS = 16_384  # At once, with padding.


class BatchedModel(Protocol):
    # If so, sentences join a running batch, and `step` is captured in a CUDA graph: it must never
    # wait for the device, and must keep what it remembers in the cache's own tensors.
    is_static: bool
    device: torch.device
    dtype: torch.dtype

    @property
    def spec(self) -> Interface: ...

    def slot_bytes(self, shape: Shape) -> int:
        """About how much of the device's memory one sentence takes."""

    def allocate(self, shape: Shape) -> Any:
        """A cache."""

    def encode(self, cache: Any, slots: Tensor, source: Tensor, sizes: Tensor) -> Tensor | None:
        """Fills those slots from padded tokens. Gives their predicted lengths, if it has a head."""

    def step(self, cache: Any, rows: Rows) -> Tensor:
        """The next logits, [sentences * beam, vocabulary]."""

    def attention(self, cache: Any) -> Tensor:
        """[sentences, head, source length], of the last step of a beam of 1 on all the slots."""


def padded(sequences: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Their tokens, with zeros after each, and their sizes."""
    sizes = list(map(len, sequences))
    tokens = np.zeros((len(sizes), max(sizes)), np.int64)
    for row, sequence in zip(tokens, sequences, strict=True):
        row[: len(sequence)] = sequence
    return torch.tensor(tokens, device=device), torch.tensor(sizes, device=device)


class Batch:
    def __init__(
        self,
        model: BatchedModel,
        search_step: SearchStep,
        shape: Shape,
        graphs: StepGraphs | None = None,
    ) -> None:
        self.shape = shape
        self.requests: dict[int, SearchRequest | LengthRequest] = {}  # By slot.
        self._model, self._search_step = model, search_step
        spec = model.spec
        # Edits move probability to a banned token. A search that bans none gets a spare one.
        self._spare = not shape.banned and bool(shape.sampling or shape.no_repeat_ngram)
        own = replace(shape, banned=(spec.vocabulary,)) if self._spare else shape
        self._state = SearchState(own, spec.vocabulary + self._spare, spec.eos, model.device)
        self._cache = model.allocate(shape)
        self._predicted = torch.zeros(shape.slots, device=model.device)
        # The slots in use, and then the free ones. A step takes as many as fill its bucket.
        self._order = torch.arange(shape.slots, device=model.device)
        self._graphs = graphs

    def admit(self, requests: Sequence[SearchRequest | LengthRequest]) -> list[int]:
        """Encodes their sources, starts their searches, and gives their slots."""
        slots = self._free_slots()[: len(requests)]
        self.requests.update(zip(slots, requests, strict=True))
        waiting = sorted(slots, key=lambda slot: -len(self.requests[slot].source))
        while waiting:
            count = max(ENCODER_TOKENS // len(self.requests[waiting[0]].source), 1)
            self._start(waiting[:count])
            del waiting[:count]
        return slots

    def run(self, steps: int) -> None:
        if not any(isinstance(each, SearchRequest) for each in self.requests.values()):
            return
        self._order.copy_(torch.tensor([*self.requests, *self._free_slots()]))
        bucket = min(1 << (len(self.requests) - 1).bit_length(), self.shape.slots)
        for _ in range(steps):
            if self._graphs:
                self._graphs.run(self._step, bucket)
            else:
                self._step(bucket)

    def collect(self) -> dict[int, Result | None]:
        """Frees the slots whose searches have ended. None is for one that met NaN or infinity."""
        slots = self._state.ended(list(self.requests))
        if not slots:
            return {}
        n_best = [getattr(self.requests.pop(slot), "n_best", 0) for slot in slots]
        lists = self._state.hypotheses(slots, n_best)
        lengths = self._predicted[slots].tolist()
        return {
            slot: None
            if found is None or math.isnan(length)
            else Result(found, int(length) or None)
            for slot, found, length in zip(slots, lists, lengths, strict=True)
        }

    def _free_slots(self) -> list[int]:
        return [slot for slot in range(self.shape.slots) if slot not in self.requests]

    def _start(self, chosen: list[int]) -> None:
        requests = [self.requests[slot] for slot in chosen]
        slots = torch.tensor(chosen, device=self._model.device)
        source = padded([request.source for request in requests], self._model.device)
        predicted = self._model.encode(self._cache, slots, *source)
        if predicted is not None:
            self._predicted[slots] = predicted
        self._state.start(slots, requests, predicted)

    def _step(self, sentences: int) -> None:
        rows = self._state.next_rows(self._order[:sentences])
        logits = self._model.step(self._cache, rows)
        if self._spare:
            logits = functional.pad(logits, (0, 1), value=-math.inf)
        self._search_step(edit_logits(logits, rows, self._state), rows.slots, self._state)
