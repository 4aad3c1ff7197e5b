"""Sentences that a device decodes together. They join and leave between rounds of steps."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lenbeam import _native
from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import Countdown
from lenbeam.backends.sources import Source
from lenbeam.backends.torch.jobs import Pending, Task
from lenbeam.backends.torch.sketch import Sketcher
from lenbeam.backends.torch.state import Rows, SearchState, Shape, Step
from lenbeam.backends.torch.transfers import download, upload
from lenbeam.kernels.layout import BEAM, WORD_OF
from lenbeam.models.spec import Interface
from lenbeam.nn.protocol import SteppingModel

ENCODER_TOKENS = 16_384  # At once, with padding.

# Takes one step for the sentences in `slots`, from a Step's logits and shifts.
SearchStep = Callable[[Tensor, Tensor, Tensor, SearchState], None]
# Gives what replays a step, or None if it cannot. It runs nothing.
Capture = Callable[[Callable[[], None]], Callable[[], None] | None]


class BatchedModel(Protocol):
    # If so, sentences join a running batch, and `step` is captured in a CUDA graph: it must never
    # wait for the device, and must keep what it remembers in the cache's own tensors.
    is_static: bool
    device: torch.device
    dtype: torch.dtype
    heads: int  # Of cross-attention, in all layers.
    sketcher: Sketcher | None

    @property
    def spec(self) -> Interface: ...

    @property
    def plain(self) -> SteppingModel:
        """For what needs no search. It runs `in_precision`."""

    def in_precision(self) -> AbstractContextManager[Any]: ...

    def slot_bytes(self, shape: Shape) -> int:
        """About how much of the device's memory one sentence's cache takes."""

    def allocate(self, shape: Shape) -> Any:
        """A cache."""

    def first_state(self, sources: Sequence[Source]) -> Any:
        """Returns the state of `plain` before the first step."""

    def encode(self, cache: Any, slots: Tensor, sources: Sequence[Source]) -> Tensor | None:
        """Fills those slots. Gives their predicted lengths, if it has a head."""

    def count_down(
        self,
        cache: Any,
        slots: Tensor,
        countdowns: Sequence[Countdown | None],
        predicted: Tensor | None,
    ) -> None:
        """Starts the countdowns of slots that were just encoded, if it has a length encoding."""

    def step(self, cache: Any, rows: Rows, shares: Tensor | None) -> Step:
        """`shares` [slots, heads] says how much of each head's attention a sentence wants."""


def slot_bytes(model: BatchedModel, shape: Shape) -> int:
    attention = 4 * (shape.target + 1) * shape.beam * shape.source
    search = SearchState.slot_bytes(shape, model.spec.vocabulary)
    return model.slot_bytes(shape) + search + attention


class Batch:
    """It takes no memory until its first sentences come, and never waits for the device."""

    def __init__(
        self, model: BatchedModel, search_step: SearchStep, shape: Shape, capture: Capture | None
    ) -> None:
        self.shape, self.bytes = shape, shape.slots * slot_bytes(model, shape)
        self.tasks: dict[int, Task] = {}  # By slot.
        self.last_used = time.monotonic()
        self._model, self._search_step, self._capture = model, search_step, capture
        self._replays: dict[tuple[int, bool], Callable[[], None] | None] = {}  # As `_step` takes.
        self._steps_taken, self._joined = 0, [0] * shape.slots  # The count when each slot began.
        self._cache: Any = None

    def _allocate(self) -> None:
        model, shape = self._model, self.shape
        self._state = SearchState(shape, model.spec.vocabulary, model.spec.eos, model.device)
        with model.device:
            self._predicted = torch.zeros(shape.slots, dtype=torch.float32)
            self._shares = self._predicted.new_zeros(shape.slots, model.heads)
            self._sketch_rules = torch.zeros(shape.slots, 2 + shape.source, dtype=torch.long)
            # A search that has reached the cap goes on writing, to the one position past it.
            sizes = shape.slots, shape.target + 1, shape.beam, shape.source
            self._attention = self._predicted.new_empty(sizes)
            # The slots in use, and then the free ones. A step takes as many as fill its bucket.
            self._order = torch.arange(shape.slots)
        self._cache = model.allocate(shape)

    def room(self) -> int:
        """The encoder costs as many launches for one sentence as for many, so they queue up."""
        fullest = 7 / 8 * self.shape.slots if self._model.is_static else 0
        return self.shape.slots - len(self.tasks) if len(self.tasks) <= fullest else 0

    def admit(self, tasks: Sequence[Task]) -> None:
        """Encodes their sources, and starts their searches."""
        if self._cache is None:
            self._allocate()
        longest_first = sorted(tasks, key=lambda task: -len(task.request.source))
        waiting = self._free_slots()[: len(tasks)]
        self.tasks.update(zip(waiting, longest_first, strict=True))
        while waiting:
            fitting = max(ENCODER_TOKENS // len(self.tasks[waiting[0]].request.source), 1)
            count = fitting if self._model.is_static else len(waiting)
            self._start(waiting[:count])
            del waiting[:count]

    def run(self, steps: int) -> Pending:
        """Gives the device so many steps, or one if each must be seen, and asks for the outcome."""
        slots, self.last_used = list(self.tasks), time.monotonic()
        bucket = len(slots)
        if self._model.is_static:
            bucket = min(1 << (bucket - 1).bit_length(), self.shape.slots)
        if not self._model.is_static or any(each.request.traced for each in self.tasks.values()):
            steps = 1
        self._order.copy_(upload([*slots, *self._free_slots()], self._model.device))
        form = bucket, any(each.request.pruning.rescored for each in self.tasks.values())
        for _ in range(steps):
            if replay := self._replays.get(form):
                replay()
                continue
            self._step(*form)  # Which also compiles its kernels.
            if self._capture and form not in self._replays:
                self._replays[form] = self._capture(functools.partial(self._step, *form))
        self._steps_taken += steps
        longest = self._steps_taken - min(self._joined[slot] for slot in slots)
        used, state = self._order[: len(slots)], self._state
        parts = state.beams[used], state.links[:, 1 : 1 + longest][used], self._predicted[used]
        copies = list(map(download, parts))
        return lambda: self._collect(slots, *(copy() for copy in copies))

    def _free_slots(self) -> list[int]:
        return [slot for slot in range(self.shape.slots) if slot not in self.tasks]

    def _start(self, chosen: list[int]) -> None:
        model, requests = self._model, [self.tasks[slot].request for slot in chosen]
        slots = upload(chosen, model.device)
        predicted = model.encode(self._cache, slots, [request.source for request in requests])
        if predicted is not None:
            self._predicted[slots] = predicted = predicted.float()
        model.count_down(self._cache, slots, [each.countdown for each in requests], predicted)
        self._state.start(slots, requests, predicted, getattr(model.plain, "shortlist", None))
        shares = np.zeros((len(chosen), model.heads), np.float32)
        for slot, row, request in zip(chosen, shares, requests, strict=True):
            self._joined[slot] = self._steps_taken
            for head in request.heads:  # A model's only head stands for any.
                row[head if model.heads > 1 else 0] += 1 / len(request.heads)
        self._shares[slots] = upload(shares, model.device)
        if model.sketcher:
            rules = model.sketcher.rules(requests, self.shape.source)
            self._sketch_rules[slots] = upload(rules, model.device)

    def _step(self, sentences: int, sketches: bool) -> None:
        slots, model = self._order[:sentences], self._model
        attends = model.is_static or any(each.request.heads for each in self.tasks.values())
        rows = self._state.next_rows(slots)
        shares = self._shares if attends else None
        logits, shifts, attention, outputs = model.step(self._cache, rows, shares)
        if not model.is_static:
            self._probe(logits)
        if sketches:
            assert model.sketcher and outputs is not None
            rules = self._sketch_rules[slots[:, None].expand_as(rows.tokens).flatten()]
            model.sketcher.narrow(logits, outputs, rules)
        if attention is not None:
            kept = self._attention[..., : attention.shape[2]]
            kept[slots, self._state.field("length", slots)] = attention
        self._search_step(logits, shifts, slots, self._state)

    def _probe(self, logits: Tensor) -> None:
        """Answers the probes of this step. A model that is not static takes one step a round."""
        for index, (slot, task) in enumerate(self.tasks.items()):
            probe = task.request.probe
            if probe and probe.step == self._steps_taken - self._joined[slot]:
                row = logits[index * self.shape.beam].log_softmax(dim=0)
                task.probed = row[list(probe.tokens)].tolist()

    def _collect(
        self, slots: list[int], beams: NDArray[Any], links: NDArray[Any], lengths: NDArray[Any]
    ) -> Pending | None:
        """Frees the slots whose searches have ended or are no longer wanted."""
        aligning, places = [], []
        for index, live in enumerate(beams[:, WORD_OF["live"]].tolist()):
            task, beam = self.tasks[slot := slots[index]], beams[index]
            if task.request.traced:
                self._trace(task, beam, links[index])
            if live and not task.job.over():
                continue
            del self.tasks[slot]
            if live or beam[WORD_OF["failed"]] or math.isnan(length := lengths[index]):
                task.finish(None)
                continue
            found = _native.read_slot(beam, links[index], task.request.n_best)
            hypotheses = [Hypothesis(*each[:4]) for each in found]
            result = Answer(hypotheses, int(length) or None, task.probed)
            if not (task.request.heads and found):
                task.finish(result)
                continue
            aligning.append((task, result))
            for *_, rows in found:
                positions = slot * (self.shape.target + 1) + np.arange(len(rows))
                places.append(positions * self.shape.beam + rows)
        return self._align(aligning, np.concatenate(places)) if aligning else None

    def _align(self, ended: list[tuple[Task, Answer]], places: NDArray[Any]) -> Pending:
        """Fetches the attention of the rows that each hypothesis went through."""
        widest = max(len(task.request.source) for task, _ in ended)
        rows = self._attention.flatten(0, 2)[:, :widest]
        copy = download(rows[upload(places, self._model.device)])

        def finish() -> None:
            weights, end = copy(), 0
            for task, result in ended:
                for rank, each in enumerate(result.hypotheses):
                    first, end = end, end + len(each.tokens) + (not each.capped)
                    aligned = weights[first:end, : len(task.request.source)].copy()
                    result.hypotheses[rank] = each._replace(aligned=aligned)
                task.finish(result)

        return finish

    def _trace(self, task: Task, words: NDArray[Any], links: NDArray[Any]) -> None:
        (beam,), trace = words.view(BEAM), task.job.traces.setdefault(task.place, [])
        step, last = beam["length"] - 1, beam["finished"][0]
        if step != len(trace) or beam["failed"] or not (beam["live"] or beam["finished_count"]):
            return  # It has started again, or had no token to write.
        if beam["live"] or last["capped"]:
            trace.append((int(links[step, 0, 1]), float(beam["sums"][0])))
        else:
            trace.append((self._model.spec.eos, float(last["log_probability"])))
