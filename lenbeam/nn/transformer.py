"""The transformer that a ModelSpec describes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lenbeam.length.spec import CLASSES
from lenbeam.models.spec import AUDIO_TAPS, FRAMES_PER_POSITION, ModelSpec
from lenbeam.nn.encoder_decoder import (
    Connection,
    EncoderDecoder,
    State,
    padding_bias,
    select_source,
)
from lenbeam.nn.length_encoding import LengthEncoder, Remaining
from lenbeam.nn.protocol import SteppingModel

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
}

KeysValues = Tensor  # [2, batch, heads, length, head width]


@dataclass(frozen=True)
class DecoderState(State):
    """A batch of one source serves any number of rows."""

    source: list[KeysValues]  # For each layer.
    past: list[Tensor] | None = None  # Keys and values, or an SSRU's cells [1, rows, width].
    length: int = 0
    outputs: Tensor | None = None  # [rows, length, width]: what the last logits were made from.
    remaining: Remaining | None = None  # For a length encoding. None allows any length.


def make_norm(spec: ModelSpec) -> nn.Module:
    return (nn.RMSNorm if spec.norm == "rms" else nn.LayerNorm)(spec.width, eps=spec.norm_epsilon)


class Block(nn.Module):
    """A residual branch, with its norm before it or after the sum."""

    def __init__(self, spec: ModelSpec, inner: int | None) -> None:
        super().__init__()
        self.spec = spec
        self.norm = make_norm(spec)
        self.out = nn.Linear(inner, spec.width, spec.biases) if inner else nn.Identity()
        self.branch_norm = make_norm(spec) if spec.branch_norm else nn.Identity()
        self.dropout = nn.Dropout(0)

    def begin(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.spec.pre_norm else x

    def end(self, x: Tensor, inner: Tensor) -> Tensor:
        total: Tensor = x + self.dropout(self.branch_norm(self.out(inner)))
        return total if self.spec.pre_norm else self.norm(total)


class Attention(Block):
    def __init__(self, spec: ModelSpec) -> None:
        inner = spec.heads * spec.head_width
        super().__init__(spec, inner)
        self.query = nn.Linear(spec.width, inner, spec.biases)
        self.key = nn.Linear(spec.width, inner // spec.group, spec.biases)
        self.value = nn.Linear(spec.width, inner // spec.group, spec.biases)

    def split_heads(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], -1, self.spec.head_width).transpose(1, 2)

    def keys_values(self, x: Tensor) -> KeysValues:
        return torch.stack([self.split_heads(self.key(x)), self.split_heads(self.value(x))])

    def attend(self, x: Tensor, memory: KeysValues, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the weights [batch, heads, queries, keys]."""
        scores = self.split_heads(self.query(x)) @ memory[0].mT * self.spec.attention_scale
        weights = (scores + bias).softmax(dim=-1)
        return (weights @ memory[1]).transpose(1, 2).flatten(2), weights


class SelfAttention(Attention):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if spec.positions == "shaw":
            shape = 2 * spec.max_distance + 1, spec.head_width
            self.relative_keys = nn.Parameter(torch.zeros(shape))
            self.relative_values = nn.Parameter(torch.zeros(shape))

    def forward(
        self, x: Tensor, bias: Tensor, past: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        normed = self.begin(x)
        memory = self.keys_values(normed)
        if past is not None:
            memory = torch.cat([past, memory], dim=3)
        if self.spec.positions != "shaw":
            return self.end(x, self.attend(normed, memory, bias)[0]), memory
        places, reach = torch.arange(memory.shape[3], device=x.device), self.spec.max_distance
        distances = (places - places[-x.shape[1] :, None]).clamp(-reach, reach) + reach
        queries = self.split_heads(self.query(normed)) * self.spec.attention_scale
        bias = bias + torch.einsum("bhqw,qkw->bhqk", queries, self.relative_keys[distances])
        mixed, weights = self.attend(normed, memory, bias)
        added = torch.einsum("bhqk,qkw->bqhw", weights, self.relative_values[distances])
        return self.end(x, mixed + added.flatten(2)), memory


class RotaryAttention(Attention):
    """Self-attention whose heads of queries share keys and values, in groups."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        make = partial(nn.RMSNorm, spec.head_width, spec.norm_epsilon)
        self.query_norm = make() if spec.head_norm else nn.Identity()
        self.key_norm = make() if spec.head_norm else nn.Identity()

    def turned(self, heads: Tensor, norm: nn.Module, angles: Tensor) -> Tensor:
        """Each value of a head's first half pairs with the one at its place in the second half."""
        heads = heads.float()
        if self.spec.head_norm == "before":
            heads = norm(heads)
        first, second = heads.chunk(2, dim=-1)
        cos, sin = angles.cos(), angles.sin()
        heads = torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)
        return norm(heads) if self.spec.head_norm == "after" else heads

    def forward(
        self, x: Tensor, bias: Tensor, past: KeysValues | None, angles: Tensor
    ) -> tuple[Tensor, KeysValues, Tensor]:
        """`angles` are [batch, 1, length, half a head's width]. It returns the weights too."""
        normed = self.begin(x)
        queries = self.turned(self.split_heads(self.query(normed)), self.query_norm, angles)
        keys = self.turned(self.split_heads(self.key(normed)), self.key_norm, angles)
        values = self.split_heads(self.value(normed))
        memory = torch.stack([keys.to(values.dtype), values])
        if past is not None:
            memory = torch.cat([past, memory], dim=3)
        keys, values = memory.repeat_interleave(self.spec.group, dim=2)
        weights = (queries @ keys.mT * self.spec.attention_scale + bias).softmax(dim=-1)
        return self.end(x, (weights @ values).transpose(1, 2).flatten(2)), memory, weights


class Recurrence(Block):
    """The simpler simple recurrent unit (SSRU) of Kim et al. 2019."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec, None)
        self.candidate = nn.Linear(spec.width, spec.width, bias=False)
        self.forget = nn.Linear(spec.width, spec.width)

    def forward(self, x: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        normed, cells = self.begin(x), []
        cell = torch.zeros_like(x[:, 0]) if past is None else past[0]
        candidates, gates = self.candidate(normed).to(x.dtype), self.forget(normed).to(x.dtype)
        for candidate, gate in zip(candidates.unbind(1), gates.sigmoid().unbind(1), strict=True):
            cells.append(cell := gate * cell + (1 - gate) * candidate)
        return self.end(x, torch.stack(cells, dim=1).relu()), cell[None]


class CrossAttention(Attention):
    def forward(self, x: Tensor, source: KeysValues, bias: Tensor) -> tuple[Tensor, Tensor]:
        mixed, weights = self.attend(self.begin(x), source, bias)
        return self.end(x, mixed), weights


class FeedForward(Block):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec, spec.hidden_width)
        self.hidden = nn.Linear(spec.width, spec.hidden_width, spec.biases)
        self.linear = nn.Linear(spec.width, spec.hidden_width, spec.biases) if spec.gated else None

    def forward(self, x: Tensor) -> Tensor:
        normed = self.begin(x)
        hidden = ACTIVATIONS[self.spec.activation](self.hidden(normed))
        return self.end(x, hidden if self.linear is None else hidden * self.linear(normed))


class Convolutions(nn.Module):
    """They take the place of the source's embeddings in a model that reads audio."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.first = nn.Conv1d(spec.mel_bins, spec.width, AUDIO_TAPS, padding=1)
        self.second = nn.Conv1d(spec.width, spec.width, AUDIO_TAPS, FRAMES_PER_POSITION, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        """From [frames, mel bins] to [positions, width]."""
        hidden = functional.gelu(self.first(features.T))
        return functional.gelu(self.second(hidden)).T


class Layer(nn.Module):
    def __init__(self, spec: ModelSpec, attends_source: bool) -> None:
        super().__init__()
        if attends_source and spec.ssru:
            self.recurrence = Recurrence(spec)
        else:
            kind = RotaryAttention if spec.positions == "rotary" else SelfAttention
            self.self_attention: Any = kind(spec)
        if attends_source:
            self.cross_attention = CrossAttention(spec)
        self.feed_forward = FeedForward(spec)
        if attends_source and spec.cross_concat:
            self.connection = Connection(spec.width + CLASSES, spec.width)


class Stack(nn.Module):
    """The parts of the encoder or of the decoder."""

    def __init__(self, spec: ModelSpec, layers: int, max_length: int, is_decoder: bool) -> None:
        super().__init__()
        self.spec = spec
        self.is_decoder = is_decoder
        if spec.positions == "absolute":
            self.positions = nn.Parameter(torch.zeros(max_length, spec.width))
        elif spec.positions == "relative":
            self.position_bias = nn.Parameter(torch.zeros(spec.heads, 2 * spec.max_distance + 1))
        elif spec.positions == "rotary":
            self.frequencies = nn.Parameter(torch.zeros(2, spec.head_width // 2))
        self.length_encoder = None
        if is_decoder and spec.length_encoding:
            self.length_encoder = LengthEncoder(max_length, spec.width)
        self.embedding_norm = make_norm(spec) if spec.embedding_norm else nn.Identity()
        self.dropout = nn.Dropout(0)
        attends_source = is_decoder and not spec.is_decoder_only()
        self.each_layer = [Layer(spec, attends_source) for _ in range(layers)]  # With their type.
        self.layers = nn.ModuleList(self.each_layer)
        self.final_norm = make_norm(spec) if spec.final_norm else nn.Identity()

    def begin(
        self, tokens: Tensor, embedded: Tensor, first: int, remaining: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The first layer's input and the self-attention bias, for positions from `first` on."""
        places = torch.arange(first + embedded.shape[1], device=embedded.device)
        offsets = places - places[first:, None]  # [queries, keys]
        x = self.placed(tokens, embedded, places[first:])
        if self.length_encoder:
            x = x + self.length_encoder(remaining)
        bias = x.new_zeros(offsets.shape)
        if self.spec.positions == "relative":
            reach = self.spec.max_distance
            bias = self.position_bias[:, offsets.clamp(-reach, reach) + reach]
        if self.is_decoder:
            bias = bias.masked_fill(offsets > 0, -torch.inf)
        return self.dropout(self.embedding_norm(x)), bias

    def placed(self, tokens: Tensor, embedded: Tensor, places: Tensor) -> Tensor:
        spec, x = self.spec, embedded * self.spec.embedding_scale
        if self.is_decoder and spec.zero_start:
            x = x * (places > 0)[..., None]
        if spec.positions != "absolute":
            return x
        rows = self.positions[places]
        return x + (rows * (tokens != spec.pad)[..., None] if spec.unplaced_pad else rows)


class Transformer(EncoderDecoder):
    spec: ModelSpec

    def __init__(self, spec: ModelSpec, dropout: float = 0.0) -> None:
        super().__init__(spec)
        self.convolutions = Convolutions(spec) if spec.mel_bins else None
        if spec.encoder_layers:
            self.encoder = Stack(spec, spec.encoder_layers, spec.max_source, is_decoder=False)
        self.decoder = Stack(spec, spec.decoder_layers, spec.max_target, is_decoder=True)
        self.output_weight = (
            None if spec.tied_output else nn.Parameter(torch.randn_like(self.embedding.weight))
        )
        self.output_bias = nn.Parameter(torch.zeros(spec.vocabulary)) if spec.output_bias else None
        self.finish_building(dropout)

    def run_encoder(self, source: Tensor, sizes: Tensor) -> tuple[Tensor, Any]:
        x, bias = self.encoder.begin(source, self.embed_source(source), 0)
        source_bias = padding_bias(source, sizes).to(x.dtype)[:, None, None]
        return self.run_encoder_layers(x, bias + source_bias), source_bias

    def run_encoder_layers(self, x: Tensor, bias: Tensor) -> Tensor:
        for layer in self.encoder.each_layer:
            x = layer.feed_forward(layer.self_attention(x, bias, None)[0])
        encoded: Tensor = self.encoder.final_norm(x)
        return encoded

    def hear(self, features: Tensor, positions: Tensor, counts: Tensor) -> Tensor:
        """Returns the encoder's output [positions, width] for those positions of one window.

        Each keeps its own row of the position table. Adding the logarithm of its count to its
        scores gives it the attention that so many copies of it would get.
        """
        if self.convolutions is None:
            raise ValueError("the model takes tokens, and was given audio")
        x = self.convolutions(features)[positions] + self.encoder.positions[positions]
        return self.run_encoder_layers(x[None], counts.log())[0]

    def attend_to(self, heard: Tensor, counts: Tensor) -> DecoderState:
        """Returns the first state for windows [rows, positions, width]. Padding counts 0."""
        memories = [layer.cross_attention.keys_values(heard) for layer in self.decoder.each_layer]
        source_bias = counts.log()[:, None, None]
        return DecoderState(memories, source_bias=source_bias, own_prediction=None, prediction=None)

    def encode(self, source: Tensor, sizes: Tensor | None = None) -> DecoderState:
        """With no `sizes`, `source` has no padding."""
        if self.convolutions is not None:
            raise ValueError("the model takes audio, and was given tokens")
        sizes = source.new_full(source.shape[:1], source.shape[1]) if sizes is None else sizes
        x, source_bias = self.run_encoder(source, sizes)
        memories = [layer.cross_attention.keys_values(x) for layer in self.decoder.each_layer]
        return DecoderState(memories, source_bias=source_bias, **self.run_heads(x, source, sizes))

    def decode(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        bounds = None
        if state.remaining:
            bounds, counted = state.remaining.advance(tokens, state.length)
            state = replace(state, remaining=counted)
        x, past, attentions = self.run_decoder(state, tokens, bounds)
        heads = torch.cat([weights[:, :, -1] for weights in attentions], dim=1)
        length = state.length + tokens.shape[1]
        return self.project(x), replace(state, past=past, length=length, attention=heads, outputs=x)

    def run_decoder(
        self, state: DecoderState, tokens: Tensor, remaining: Tensor | None = None
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Its output, and each layer's memory and attention [rows, heads, length, source]."""
        x, bias = self.decoder.begin(tokens, self.embedding(tokens), state.length, remaining)
        past, attentions = [], []
        for index, layer in enumerate(self.decoder.each_layer):
            memory = state.past[index] if state.past else None
            if self.spec.ssru:
                x, memory = layer.recurrence(x, memory)
            else:
                x, memory = layer.self_attention(x, bias, memory)
            x, weights = layer.cross_attention(x, state.source[index], state.source_bias)
            x = layer.feed_forward(x)
            if self.spec.cross_concat and state.own_prediction:
                x = layer.connection.connect(x, state.own_prediction.scores)
            past.append(memory)
            attentions.append(weights)
        return self.decoder.final_norm(x), past, attentions

    def output_matrix(self) -> Tensor:
        return self.embedding.weight if self.output_weight is None else self.output_weight

    def own_logits(self, x: Tensor) -> Tensor:
        return functional.linear(x * self.spec.output_scale, self.output_matrix(), self.output_bias)

    def project(self, x: Tensor) -> Tensor:
        """Returns the logits, with that of the likeliest end in the place of EOS."""
        logits, eos = self.own_logits(x), self.spec.eos
        if not self.spec.other_ends:
            return logits
        ends = torch.tensor([eos, *self.spec.other_ends], device=x.device)
        best, place = logits[..., ends].max(dim=-1, keepdim=True)
        logits = logits.scatter(-1, ends[place], logits[..., [eos]])
        logits[..., [eos]] = best
        return logits

    def sketch_logits(self, state: DecoderState) -> Tensor:
        """The last step's logits, roughly. Those of the tokens that it does not rank are -inf."""
        assert self.sketch is not None and state.outputs is not None
        mean, down, up = map(torch.tensor, self.sketch[:3])
        logits = self.own_logits(mean + (state.outputs[:, -1] - mean) @ down.T @ up.T)
        tokens = self.sketch.tokens(self.spec.vocabulary)
        ranked = torch.full_like(logits, -torch.inf)
        ranked[:, tokens] = logits[:, tokens]
        return ranked

    def reorder(self, state: DecoderState, parents: Tensor) -> DecoderState:
        if len(state.source_bias) > 1:
            source = [memory[:, parents] for memory in state.source]
            state = replace(state, source=source, **select_source(state, parents))
        if state.remaining:
            state = replace(state, remaining=state.remaining.select(parents))
        return replace(state, past=[memory[:, parents] for memory in state.past or []])

    def attention(self, state: State) -> Tensor:
        return super().attention(state)[:, self.spec.shown_heads()].mean(dim=1)


def every_head(model: SteppingModel, state: Any) -> Tensor:
    """The last step's attention, [rows, head, source]. Other models count as having one head."""
    found: Tensor = (
        state.attention if isinstance(model, Transformer) else model.attention(state)[:, None]
    )
    return found
