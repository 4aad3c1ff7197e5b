"""Puts any model with `encode`, `step` and `reorder` on the torch back end.

Its state is opaque, so no sentence joins those that were encoded together, and they only dwindle.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lenbeam.backends.requests import Countdown
from lenbeam.backends.sources import Audio, Source
from lenbeam.backends.torch.precision import autocast, without_cudnn
from lenbeam.backends.torch.sketch import sketcher_of
from lenbeam.backends.torch.state import Rows, Shape, Step
from lenbeam.backends.torch.transfers import padded_sources, upload
from lenbeam.models.spec import Interface
from lenbeam.nn.protocol import SteppingModel
from lenbeam.nn.transformer import Transformer, every_head


@dataclass
class _Cache:
    state: Any = None
    places: dict[int, int] = field(default_factory=dict)  # Of the state's sentences, by slot.
    stepped: bool = False  # Until then, a sentence has one row.


class DynamicModel:
    is_static = False

    def __init__(
        self, model: SteppingModel, spec: Interface, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.plain, self.spec, self.device, self.dtype = model, spec, device, dtype
        # The encoder's output for each window.
        self._heard: WeakKeyDictionary[Audio, Tensor] = WeakKeyDictionary()
        self.heads = 1
        if isinstance(model, Transformer):
            self.heads = model.spec.decoder_layers * model.spec.heads
        self.sketcher = sketcher_of(model, device, dtype)
        if isinstance(model, torch.nn.Module):
            model.to(device)

    @contextmanager
    def in_precision(self) -> Iterator[None]:
        with autocast(self.device, self.dtype), without_cudnn(self.device):
            yield

    def slot_bytes(self, shape: Shape) -> int:
        """A guess, since the state is unknown. Running out of memory halves the batch."""
        return shape.beam * (16 * self.spec.vocabulary + 4096 * (shape.source + shape.target))

    def allocate(self, shape: Shape) -> _Cache:
        return _Cache()

    def first_state(self, sources: Sequence[Source]) -> Any:
        windows = [source for source in sources if isinstance(source, Audio)]
        if len(windows) < len(sources) or not isinstance(self.plain, Transformer):
            return self.plain.encode(*padded_sources(sources, self.device))
        counts = [upload(window.counts, self.device) for window in windows]
        for window, own_counts in zip(windows, counts, strict=True):
            if window not in self._heard:
                parts = upload(window.features, self.device), upload(window.positions, self.device)
                self._heard[window] = self.plain.hear(*parts, own_counts)
        heard = pad_sequence([self._heard[window] for window in windows], batch_first=True)
        return self.plain.attend_to(heard, pad_sequence(counts, batch_first=True))

    def encode(self, cache: _Cache, slots: Tensor, sources: Sequence[Source]) -> Tensor | None:
        cache.places, cache.stepped = {slot: at for at, slot in enumerate(slots.tolist())}, False
        with self.in_precision():
            cache.state = self.first_state(sources)
            return self.plain.predict_length(cache.state)

    def count_down(
        self,
        cache: _Cache,
        slots: Tensor,
        countdowns: Sequence[Countdown | None],
        predicted: Tensor | None,
    ) -> None:
        if any(countdowns):
            raise ValueError("only a static transformer takes a countdown")

    def step(self, cache: _Cache, rows: Rows, shares: Tensor | None) -> Step:
        """The rows are only those of searches that go on."""
        slots, beam = rows.slots.tolist(), rows.tokens.shape[1]
        first = rows.slots.new_tensor([cache.places[slot] for slot in slots])[:, None]
        order = first * beam + rows.parents() if cache.stepped else first.expand(-1, beam)
        cache.places, cache.stepped = {slot: at for at, slot in enumerate(slots)}, True
        with self.in_precision():
            state = self.plain.reorder(cache.state, order.flatten())
            logits, cache.state = self.plain.step(state, rows.tokens.flatten())
        attention = None
        if shares is not None:
            heads = torch.unflatten(every_head(self.plain, cache.state), 0, (-1, beam))
            attention = (heads * shares[rows.slots, None, :, None]).sum(dim=2)
        outputs = cache.state.outputs[:, -1] if self.sketcher else None
        logits = logits.float()
        return Step(logits, logits.new_zeros(len(logits)), attention, outputs)
