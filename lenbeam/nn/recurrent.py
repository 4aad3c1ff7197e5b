"""The classic recurrent encoder-decoder that a RecurrentSpec describes."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from lenbeam.length.spec import CLASSES
from lenbeam.models.recurrent import RecurrentSpec
from lenbeam.nn.encoder_decoder import (
    Connection,
    EncoderDecoder,
    State,
    padding_bias,
    select_source,
)

LAYERS: dict[str, Any] = {"tanh": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
CELLS: dict[str, Any] = {"tanh": nn.RNNCell, "gru": nn.GRUCell, "lstm": nn.LSTMCell}

Hidden = tuple[Tensor, ...]  # A layer's state [rows, width], and then an LSTM's memory.


@dataclass(frozen=True)
class RecurrentState(State):
    annotations: Tensor  # [rows, source length, width]
    keys: Tensor  # The annotations' share of the attention scores.
    hidden: list[Hidden]  # For each layer.
    context: Tensor  # [rows, width]


class Encoder(nn.Module):
    def __init__(self, spec: RecurrentSpec) -> None:
        super().__init__()
        size = spec.width // (1 + spec.bidirectional)
        self.layers = nn.ModuleList(
            LAYERS[spec.cell](spec.width, size, bidirectional=spec.bidirectional)
            for _ in range(spec.encoder_layers)
        )
        self.dropout = nn.Dropout(0)

    def forward(self, x: Tensor, sizes: Tensor) -> tuple[Tensor, Hidden]:
        """The annotations, and the top layer's last state, with its directions joined."""
        packed = pack_padded_sequence(x, sizes.cpu(), batch_first=True, enforce_sorted=False)
        # Many CPUs have no LSTM in half precision, and cuDNN's may use float16 for bfloat16.
        with torch.autocast(x.device.type, enabled=False):
            for layer in self.layers:
                packed, last = layer(packed._replace(data=self.dropout(packed.data)))
        annotations, _ = pad_packed_sequence(packed, batch_first=True, total_length=x.shape[1])
        parts = last if isinstance(last, tuple) else (last,)
        return annotations, tuple(part.transpose(0, 1).flatten(1) for part in parts)


class Attention(nn.Module):
    """Scores a state h against an annotation a: a . h, a W h, or w . tanh(W [h; a])."""

    def __init__(self, spec: RecurrentSpec) -> None:
        super().__init__()
        self.is_mlp, width = spec.attention == "mlp", spec.width
        self.key = nn.Identity() if spec.attention == "dot" else nn.Linear(width, width, False)
        if self.is_mlp:
            self.query, self.score = nn.Linear(width, width, False), nn.Linear(width, 1, False)

    def forward(self, h: Tensor, state: RecurrentState) -> tuple[Tensor, Tensor]:
        """The context and the weights."""
        if self.is_mlp:
            scores = self.score((state.keys + self.query(h)[:, None]).tanh())[..., 0]
        else:
            scores = (state.keys * h[:, None]).sum(dim=2)
        weights = (scores + state.source_bias).softmax(dim=1)
        return (weights[..., None] * state.annotations).sum(dim=1), weights


class DecoderLayer(nn.Module):
    def __init__(self, spec: RecurrentSpec, inputs: int) -> None:
        super().__init__()
        self.cell = CELLS[spec.cell](inputs, spec.width)
        self.bridge = nn.Linear(spec.width, spec.width) if spec.bidirectional else None
        self.connection = (
            Connection(spec.width + CLASSES, spec.width) if spec.cross_concat else None
        )

    def first_state(self, last: Hidden) -> Hidden:
        """The encoder's own, or tanh(W_f forward + W_b backward + b) with an empty memory."""
        if self.bridge is None:
            return last
        return self.bridge(last[0]).tanh(), *map(torch.zeros_like, last[1:])

    def forward(self, x: Tensor, hidden: Hidden, state: State) -> tuple[Tensor, Hidden]:
        hidden = self.cell(x, hidden) if len(hidden) > 1 else (self.cell(x, hidden[0]),)
        if self.connection and state.own_prediction:
            scores = state.own_prediction.scores
            return self.connection.connect(hidden[0][:, None], scores)[:, 0], hidden
        return hidden[0], hidden


class Decoder(nn.Module):
    def __init__(self, spec: RecurrentSpec) -> None:
        super().__init__()
        self.feeds, width = spec.feeds(), spec.width
        self.each_layer = [
            DecoderLayer(spec, 2 * width if index == 0 and self.feeds else width)
            for index in range(spec.decoder_layers)
        ]
        self.layers = nn.ModuleList(self.each_layer)
        self.attention = Attention(spec) if spec.attends() else None
        self.dropout = nn.Dropout(0)
        if spec.translates():
            self.out = nn.Linear(2 * width if spec.attends() else width, width)
            self.output_bias = nn.Parameter(torch.zeros(spec.vocabulary))

    def forward(self, x: Tensor, state: RecurrentState) -> tuple[Tensor, RecurrentState]:
        """One step, from an embedding to what the output layer reads."""
        x = torch.cat([x, state.context], dim=1) if self.feeds else x
        hidden: list[Hidden] = []
        for layer, before in zip(self.each_layer, state.hidden, strict=True):
            x, after = layer(self.dropout(x) if hidden else x, before, state)
            hidden.append(after)
        if self.attention is None:
            return x, replace(state, hidden=hidden)
        context, weights = self.attention(x, state)
        state = replace(state, hidden=hidden, context=context, attention=weights)
        return torch.cat([x, context], dim=1), state


class Recurrent(EncoderDecoder):
    spec: RecurrentSpec

    def __init__(self, spec: RecurrentSpec, dropout: float = 0.0) -> None:
        super().__init__(spec)
        self.encoder, self.decoder = Encoder(spec), Decoder(spec)
        self.finish_building(dropout)

    def run_encoder(self, source: Tensor, sizes: Tensor) -> tuple[Tensor, Hidden]:
        annotations, last = self.encoder(
            self.embed_source(source) * self.spec.embedding_scale, sizes
        )
        return annotations, last

    def encode(self, source: Tensor, sizes: Tensor) -> RecurrentState:
        annotations, last = self.run_encoder(source, sizes)
        attention = self.decoder.attention
        return RecurrentState(
            annotations,
            attention.key(annotations) if attention else annotations,
            [layer.first_state(last) for layer in self.decoder.each_layer],
            torch.zeros_like(annotations[:, 0]),
            source_bias=padding_bias(source, sizes),
            **self.run_heads(annotations, source, sizes),
        )

    def decode(self, state: RecurrentState, tokens: Tensor) -> tuple[Tensor, RecurrentState]:
        decoder, outputs = self.decoder, []
        for x in decoder.dropout(self.embedding(tokens) * self.spec.embedding_scale).unbind(dim=1):
            output, state = decoder(x, state)
            outputs.append(output)
        x = decoder.dropout(decoder.out(torch.stack(outputs, dim=1)).tanh())
        return functional.linear(x, self.embedding.weight, decoder.output_bias), state

    def reorder(self, state: RecurrentState, parents: Tensor) -> RecurrentState:
        return replace(
            state,
            annotations=state.annotations[parents],
            keys=state.keys[parents],
            hidden=[tuple(part[parents] for part in each) for each in state.hidden],
            context=state.context[parents],
            **select_source(state, parents),
        )
