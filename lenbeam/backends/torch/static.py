"""The transformer for the torch back end: a step with fixed shapes, over caches that never move.

Matrix products are in the chosen precision. The residual stream and the norms stay in float32,
which is what T5's large activations need.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lenbeam.backends.requests import Countdown
from lenbeam.backends.sources import Source
from lenbeam.backends.torch.countdown import SlotCountdowns
from lenbeam.backends.torch.precision import autocast
from lenbeam.backends.torch.sketch import sketcher_of
from lenbeam.backends.torch.state import Rows, Shape, Step
from lenbeam.backends.torch.transfers import padded_sources
from lenbeam.models.spec import CONNECTION_SCALE
from lenbeam.nn.transformer import DecoderState, Layer, SelfAttention, Transformer

Attend = Callable[..., Tensor]  # As `attend`.
VOCABULARY_MULTIPLE = 64  # Tensor cores are slow on other sizes.


def attend(
    queries: Tensor,  # [sentences, beam, heads, head width], at the last of the positions
    cache: Tensor,  # [slots, beam or 1, positions, key and value, heads, head width]
    slots: Tensor,  # [sentences]
    lengths: Tensor,  # [sentences]
    ancestors: Tensor | None,  # [sentences, beam, positions]. None where the beam shares one row.
    bias: Tensor | None,  # [heads, 2 * reach + 1], by distance
    scale: float,
    shares: Tensor | None = None,  # [slots, heads]: how much of each head's weights to add to
    kept: Tensor | None = None,  # [sentences, beam, positions]
) -> Tensor:
    """In plain PyTorch, which reads `lengths`. It defines what kernels/attention.py computes."""
    positions = torch.arange(int(lengths.max()), device=slots.device)
    owners = slots.new_zeros(1, 1, 1) if ancestors is None else ancestors[:, :, positions].long()
    keys, values = cache[slots[:, None, None], owners, positions].float().unbind(dim=3)
    distances = positions + 1 - lengths[:, None]  # [sentences, positions]
    with autocast(slots.device, torch.float32):
        scores = torch.einsum("sbhw,sbphw->sbph", queries.float(), keys) * scale
    if bias is not None:
        reach = bias.shape[1] // 2
        scores += bias.T[distances.clamp(-reach, 0) + reach][:, None]
    unwritten = (distances > 0)[:, None, :, None]
    weights = scores.masked_fill(unwritten, -torch.inf).softmax(dim=2)
    if shares is not None and kept is not None:
        kept[..., : len(positions)] += (weights * shares[slots, None, None]).sum(dim=3)
    with autocast(slots.device, torch.float32):
        values = values.masked_fill(unwritten[..., None], 0)
        return torch.einsum("sbph,sbphw->sbhw", weights, values).to(queries.dtype)


class Cache(NamedTuple):
    # [layers, slots, beam, target, key and value, heads, head width], or an SSRU's cells:
    past: Tensor  # [layers, slots, beam, width]
    source: Tensor  # [layers, slots, 1, source, key and value, heads, head width]
    sizes: Tensor  # [slots]
    connections: Tensor  # [layers, slots, width]: the head's share of cross-concat.
    logits: Tensor  # [slots * beam, padded vocabulary]. In a graph's own memory, it would never go.
    countdowns: SlotCountdowns | None  # Only with a length encoding.


class StaticTransformer:
    """It takes `model` for its own, and changes it."""

    is_static = True

    @torch.no_grad()
    def __init__(
        self, model: Transformer, device: torch.device, dtype: torch.dtype, attend: Attend
    ) -> None:
        spec = model.spec
        self.device, self.dtype, self.heads = device, dtype, spec.decoder_layers * spec.heads
        self.spec, self._attend = spec, attend
        self.sketcher = sketcher_of(model, device, dtype)

        # What all tokens share shifts every logit alike, and would use up half precision's digits.
        # It gets a row of its own, since a repetition penalty depends on it.
        mean = (output := model.output_matrix()).mean(dim=0, keepdim=True)
        padding = -(spec.vocabulary + 1) % VOCABULARY_MULTIPLE
        output = functional.pad(torch.cat([output - mean, mean]), (0, 0, 0, padding))
        self._output, self._output_bias = output.to(device, dtype), None
        if model.output_bias is not None:
            bias = functional.pad(model.output_bias, (0, 1 + padding))
            self._output_bias = bias.to(device, dtype)
        model.output_weight = nn.Parameter(self._output[: spec.vocabulary])
        for module in [*model.encoder.modules(), *model.decoder.modules()]:
            if isinstance(module, nn.Linear):
                module.to(dtype)
        self.plain = model.requires_grad_(False).to(device)
        attending = [] if spec.ssru else model.decoder.each_layer
        self._stacked = [_stack(layer.self_attention) for layer in attending]

    def in_precision(self) -> torch.autocast:
        return autocast(self.device, self.dtype)

    def slot_bytes(self, shape: Shape) -> int:
        spec = self.spec
        position = spec.decoder_layers * 2 * spec.heads * spec.head_width * self.dtype.itemsize
        past = spec.decoder_layers * spec.width * 4 if spec.ssru else shape.target * position
        row = past + len(self._output) * self.dtype.itemsize
        return shape.beam * row + shape.source * position

    def allocate(self, shape: Shape) -> Cache:
        spec = self.spec
        first, last = (spec.decoder_layers, shape.slots), (2, spec.heads, spec.head_width)
        with self.device:
            return Cache(
                torch.empty(*first, shape.beam, spec.width, dtype=torch.float32)
                if spec.ssru
                else torch.empty(*first, shape.beam, shape.target, *last, dtype=self.dtype),
                torch.empty(*first, 1, shape.source, *last, dtype=self.dtype),
                torch.ones(shape.slots, dtype=torch.long),
                torch.zeros(*first, spec.width, dtype=torch.float32),
                torch.empty(shape.slots * shape.beam, len(self._output), dtype=self.dtype),
                SlotCountdowns(shape, spec.vocabulary) if spec.length_encoding else None,
            )

    def first_state(self, sources: Sequence[Source]) -> DecoderState:
        return self.plain.encode(*padded_sources(sources, self.device))

    def encode(self, cache: Cache, slots: Tensor, sources: Sequence[Source]) -> Tensor | None:
        source, sizes = padded_sources(sources, self.device)
        with self.in_precision():
            state = self.plain.encode(source, sizes)
            cache.sizes[slots] = sizes
            for index, layer in enumerate(self.plain.decoder.each_layer):
                memory = state.source[index].permute(1, 3, 0, 2, 4)
                cache.source[index, :, 0, : source.shape[1]][slots] = memory
                if self.spec.cross_concat and state.own_prediction:
                    scores = state.own_prediction.scores * CONNECTION_SCALE
                    weight = layer.connection.weight[:, self.spec.width :]
                    share = functional.linear(scores, weight, layer.connection.bias)
                    cache.connections[index][slots] = share.float()
        return state.prediction.lengths() if state.prediction else None

    def count_down(
        self,
        cache: Cache,
        slots: Tensor,
        countdowns: Sequence[Countdown | None],
        predicted: Tensor | None,
    ) -> None:
        if cache.countdowns:
            cache.countdowns.start(slots, countdowns, predicted)

    def step(self, cache: Cache, rows: Rows, shares: Tensor | None) -> Step:
        spec, decoder = self.spec, self.plain.decoder
        x = decoder.placed(rows.tokens, self.plain.embedding(rows.tokens), rows.positions[:, None])
        if decoder.length_encoder and cache.countdowns:
            x = x + decoder.length_encoder(cache.countdowns.advance(rows))
        bias = decoder.position_bias if spec.positions == "relative" else None
        lengths, sizes = rows.positions + 1, cache.sizes[rows.slots]
        kept = x.new_zeros(*x.shape[:2], cache.source.shape[3])
        heads, scale = (spec.heads, spec.head_width), spec.attention_scale

        with self.in_precision():
            x = decoder.embedding_norm(x)
            for index, layer in enumerate(decoder.each_layer):
                past, cross = cache.past[index], layer.cross_attention
                if spec.ssru:
                    x = _recur(layer, x, past, rows)
                else:
                    own = layer.self_attention
                    stacked = functional.linear(own.begin(x), *self._stacked[index])
                    stacked = stacked.view(*x.shape[:2], 3, *heads)
                    past.transpose(1, 2)[rows.slots, rows.positions] = stacked[:, :, 1:]
                    mixed = self._attend(
                        stacked[:, :, 0], past, rows.slots, lengths, rows.ancestors, bias, scale
                    )
                    x = own.end(x, mixed.flatten(2))
                queries = cross.query(cross.begin(x)).unflatten(2, heads)
                memory = cache.source[index], rows.slots, sizes, None, None
                keeping = () if shares is None else (shares.chunk(len(cache.past), 1)[index], kept)
                mixed = self._attend(queries, *memory, scale, *keeping)
                x = layer.feed_forward(cross.end(x, mixed.flatten(2)))
                if spec.cross_concat:
                    x = _connect(layer, x, cache.connections[index][rows.slots])
            outputs = decoder.final_norm(x).flatten(0, 1)
        x = (outputs * spec.output_scale).to(self.dtype)
        logits = cache.logits[: len(x)]
        if self._output_bias is None:
            torch.mm(x, self._output.T, out=logits)
        else:
            torch.addmm(self._output_bias, x, self._output.T, out=logits)
        shifts = logits[:, spec.vocabulary].float().contiguous()
        return Step(logits[:, : spec.vocabulary], shifts, kept, outputs)


def _stack(block: SelfAttention) -> tuple[Tensor, Tensor | None]:
    """The queries, keys and values as one product."""
    parts = block.query, block.key, block.value
    bias = torch.cat([part.bias for part in parts]) if block.spec.biases else None
    return torch.cat([part.weight for part in parts]), bias


def _recur(layer: Layer, x: Tensor, cells: Tensor, rows: Rows) -> Tensor:
    before = cells[rows.slots[:, None], rows.parents()]
    before = before.masked_fill((rows.positions == 0)[:, None, None], 0)
    found, after = layer.recurrence(x.flatten(0, 1)[:, None], before.flatten(0, 1)[None])
    cells[rows.slots] = after.view(x.shape)
    result: Tensor = found.view(x.shape)
    return result


def _connect(layer: Layer, x: Tensor, share: Tensor) -> Tensor:
    return x + share[:, None] + functional.linear(x, layer.connection.weight[:, : x.shape[2]])
