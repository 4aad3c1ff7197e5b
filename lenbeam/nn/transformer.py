"""The encoder-decoder transformer that a ModelSpec describes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from lenbeam.checkpoints.spec import CONNECTION_SCALE, ModelSpec, WeightReader
from lenbeam.length.heads import Head, Prediction, make_head
from lenbeam.length.predictor import Predictor
from lenbeam.length.spec import CLASSES

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
}

KeysValues = Tensor  # [2, batch, heads, length, head width]


@dataclass(frozen=True)
class DecoderState:
    """A batch of one source serves any number of rows."""

    source: list[KeysValues]  # For each layer.
    source_bias: Tensor  # [batch, 1, 1, source length]: minus infinity at padding.
    own_prediction: Prediction | None  # Of the head that the model was trained with.
    prediction: Prediction | None  # A predictor's if it has one, else the same.
    past: list[KeysValues] | None = None


def make_norm(spec: ModelSpec) -> nn.Module:
    return (nn.RMSNorm if spec.norm == "rms" else nn.LayerNorm)(spec.width, eps=spec.norm_epsilon)


class Block(nn.Module):
    """A residual branch, with its norm before it or after the sum."""

    def __init__(self, spec: ModelSpec, inner: int) -> None:
        super().__init__()
        self.spec = spec
        self.norm = make_norm(spec)
        self.out = nn.Linear(inner, spec.width, spec.biases)
        self.dropout = nn.Dropout(0)

    def begin(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.spec.pre_norm else x

    def end(self, x: Tensor, inner: Tensor) -> Tensor:
        total: Tensor = x + self.dropout(self.out(inner))
        return total if self.spec.pre_norm else self.norm(total)


class Attention(Block):
    def __init__(self, spec: ModelSpec) -> None:
        inner = spec.heads * spec.head_width
        super().__init__(spec, inner)
        self.query = nn.Linear(spec.width, inner, spec.biases)
        self.key = nn.Linear(spec.width, inner, spec.biases)
        self.value = nn.Linear(spec.width, inner, spec.biases)

    def split_heads(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], self.spec.heads, -1).transpose(1, 2)

    def keys_values(self, x: Tensor) -> KeysValues:
        return torch.stack([self.split_heads(self.key(x)), self.split_heads(self.value(x))])

    def attend(self, x: Tensor, memory: KeysValues, bias: Tensor) -> Tensor:
        scores = self.split_heads(self.query(x)) @ memory[0].mT * self.spec.attention_scale
        weights = (scores + bias).softmax(dim=-1)
        return (weights @ memory[1]).transpose(1, 2).flatten(2)


class SelfAttention(Attention):
    def forward(
        self, x: Tensor, bias: Tensor, past: KeysValues | None
    ) -> tuple[Tensor, KeysValues]:
        normed = self.begin(x)
        memory = self.keys_values(normed)
        if past is not None:
            memory = torch.cat([past, memory], dim=3)
        return self.end(x, self.attend(normed, memory, bias)), memory


class CrossAttention(Attention):
    def forward(self, x: Tensor, source: KeysValues, bias: Tensor) -> Tensor:
        return self.end(x, self.attend(self.begin(x), source, bias))


class FeedForward(Block):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec, spec.hidden_width)
        self.hidden = nn.Linear(spec.width, spec.hidden_width, spec.biases)
        self.linear = nn.Linear(spec.width, spec.hidden_width, spec.biases) if spec.gated else None

    def forward(self, x: Tensor) -> Tensor:
        normed = self.begin(x)
        hidden = ACTIVATIONS[self.spec.activation](self.hidden(normed))
        return self.end(x, hidden if self.linear is None else hidden * self.linear(normed))


class Connection(nn.Linear):
    """Cross-concat: a linear layer on a decoder layer's output joined with the head's scores.

    Its weights hold its difference from the identity, which suits both weight decay and int8.
    """

    def connect(self, x: Tensor, scores: Tensor) -> Tensor:
        scores = (scores.detach() * CONNECTION_SCALE)[:, None].expand(*x.shape[:2], -1)
        total: Tensor = x + self(torch.cat([x, scores], dim=2))
        return total


class Layer(nn.Module):
    def __init__(self, spec: ModelSpec, attends_source: bool) -> None:
        super().__init__()
        self.self_attention = SelfAttention(spec)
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
        else:
            self.position_bias = nn.Parameter(torch.zeros(spec.heads, 2 * spec.max_distance + 1))
        self.embedding_norm = make_norm(spec) if spec.embedding_norm else nn.Identity()
        self.dropout = nn.Dropout(0)
        self.each_layer = [Layer(spec, is_decoder) for _ in range(layers)]  # With their type.
        self.layers = nn.ModuleList(self.each_layer)
        self.final_norm = make_norm(spec) if spec.final_norm else nn.Identity()

    def begin(self, tokens: Tensor, embedded: Tensor, first: int) -> tuple[Tensor, Tensor]:
        """The first layer's input and the self-attention bias, for positions from `first` on."""
        places = torch.arange(first + embedded.shape[1], device=embedded.device)
        offsets = places - places[first:, None]  # [queries, keys]
        x = embedded * self.spec.embedding_scale
        if self.spec.positions == "absolute":
            x, bias = x + self.position_rows(tokens, places[first:]), x.new_zeros(offsets.shape)
        else:
            reach = self.spec.max_distance
            bias = self.position_bias[:, offsets.clamp(-reach, reach) + reach]
        if self.is_decoder:
            bias = bias.masked_fill(offsets > 0, -torch.inf)
        return self.dropout(self.embedding_norm(x)), bias

    def position_rows(self, tokens: Tensor, places: Tensor) -> Tensor:
        rows = self.positions[places]
        return rows * (tokens != self.spec.pad)[..., None] if self.spec.unplaced_pad else rows


class Transformer(nn.Module):
    def __init__(self, spec: ModelSpec, dropout: float = 0.0) -> None:
        super().__init__()
        self.spec = spec
        self.embedding = nn.Embedding(spec.vocabulary, spec.width)
        self.source_embedding = (
            nn.Embedding(spec.source_vocabulary, spec.width) if spec.source_vocabulary else None
        )
        self.encoder = Stack(spec, spec.encoder_layers, spec.max_source, is_decoder=False)
        self.decoder = Stack(spec, spec.decoder_layers, spec.max_target, is_decoder=True)
        self.output_weight = (
            None if spec.tied_output else nn.Parameter(torch.randn_like(self.embedding.weight))
        )
        self.output_bias = nn.Parameter(torch.zeros(spec.vocabulary)) if spec.output_bias else None
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = dropout
        self.length_head = make_head(spec.length_head, spec.width) if spec.length_head else None
        self.predictor: Head | None = None

    @classmethod
    def load(cls, spec: ModelSpec, read: WeightReader, predictor: Predictor | None = None) -> Self:
        weights = {name: torch.from_numpy(read(name)) for name in spec.weight_shapes()}
        with torch.device("meta"):
            model = cls(spec)
            if predictor:
                model.predictor = make_head(predictor.facts.head, spec.width)
        for name, array in predictor.weights.items() if predictor else ():
            weights[f"predictor.{name}"] = torch.tensor(array)
        model.load_state_dict(weights, assign=True)
        return model.eval()

    def embed_source(self, source: Tensor) -> Tensor:
        embedded: Tensor = (self.source_embedding or self.embedding)(source)
        return embedded

    def run_encoder(self, source: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """Its output for the first `sizes` of each row of tokens, and the bias against the rest."""
        x, bias = self.encoder.begin(source, self.embed_source(source), 0)
        padding = torch.arange(source.shape[1], device=source.device) >= sizes[:, None]
        source_bias = x.new_zeros(padding.shape).masked_fill(padding, -torch.inf)[:, None, None]
        bias = bias + source_bias
        for layer in self.encoder.each_layer:
            x = layer.feed_forward(layer.self_attention(x, bias, None)[0])
        return self.encoder.final_norm(x), source_bias

    def head_features(self, encoded: Tensor, source: Tensor) -> Tensor:
        return torch.cat([encoded, self.embed_source(source) * self.spec.embedding_scale], dim=-1)

    def encode(self, source: Tensor, sizes: Tensor | None = None) -> DecoderState:
        """`source` is [batch, length]. With no `sizes`, it has no padding."""
        sizes = source.new_full(source.shape[:1], source.shape[1]) if sizes is None else sizes
        x, source_bias = self.run_encoder(source, sizes)
        memories = [layer.cross_attention.keys_values(x) for layer in self.decoder.each_layer]
        own, fitted = (
            None if head is None else head(self.head_features(x, source), sizes)
            for head in (self.length_head, self.predictor)
        )
        return DecoderState(memories, source_bias, own, fitted or own)

    def predict_length(self, state: DecoderState) -> float | None:
        return state.prediction.lengths().item() if state.prediction else None

    def decode(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        """The logits [rows, length, vocabulary] that follow each of `tokens` [rows, length]."""
        x, bias = self.decoder.begin(
            tokens, self.embedding(tokens), state.past[0].shape[3] if state.past else 0
        )
        past = []
        for index, layer in enumerate(self.decoder.each_layer):
            x, memory = layer.self_attention(x, bias, state.past[index] if state.past else None)
            x = layer.feed_forward(layer.cross_attention(x, state.source[index], state.source_bias))
            if self.spec.cross_concat and state.own_prediction:
                x = layer.connection.connect(x, state.own_prediction.scores)
            past.append(memory)
        x = self.decoder.final_norm(x) * self.spec.output_scale
        weight = self.embedding.weight if self.output_weight is None else self.output_weight
        return functional.linear(x, weight, self.output_bias), replace(state, past=past)

    def step(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        logits, state = self.decode(state, tokens[:, None])
        return logits[:, 0], state

    def reorder(self, state: DecoderState, parents: Tensor) -> DecoderState:
        return replace(state, past=[memory[:, parents] for memory in state.past or []])
