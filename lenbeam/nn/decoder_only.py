"""A transformer with no encoder, which reads its source as a prompt and then continues it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lenbeam.nn.encoder_decoder import padding_bias
from lenbeam.nn.transformer import DecoderState, Transformer


@dataclass(frozen=True, kw_only=True)
class PromptState(DecoderState):
    """Its past begins with the padded prompts.

    The first step reads each prompt's last token again, in place of the start token. So the source
    bias hides that token in the past, along with the padding.
    """

    last_tokens: Tensor  # [rows]
    last_places: Tensor  # [rows]


class DecoderOnly(Transformer):
    def run_encoder(self, source: Tensor, sizes: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Returns the prompts' states, which a length head reads, and their keys and values."""
        places = torch.arange(source.shape[1], device=source.device)[None]
        hidden = torch.zeros_like(places, dtype=torch.float32)
        shared = _shared_size(source)
        if not shared:
            states, past, _ = self._run_layers(source, places, hidden, None)
            return states, past
        start, past = self.run_encoder(source[:1, :shared], sizes)
        past = [memory.expand(-1, len(source), -1, -1, -1) for memory in past]
        states, past, _ = self._run_layers(source[:, shared:], places, hidden, past)
        return torch.cat([start.expand(len(source), -1, -1), states], dim=1), past

    def encode(self, source: Tensor, sizes: Tensor | None = None) -> PromptState:
        sizes = source.new_full(source.shape[:1], source.shape[1]) if sizes is None else sizes
        states, past = self.run_encoder(source, sizes)
        return PromptState(
            [],
            past,
            source_bias=padding_bias(source, sizes - 1),
            last_tokens=source.gather(1, sizes[:, None] - 1)[:, 0],
            last_places=sizes - 1,
            **self.run_heads(states, source, sizes),
        )

    def run_decoder(
        self, state: DecoderState, tokens: Tensor, remaining: Tensor | None = None
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        assert isinstance(state, PromptState)
        if state.length == 0:
            tokens = torch.cat([state.last_tokens[:, None], tokens[:, 1:]], dim=1)
        rows, prompt_size = state.source_bias.shape
        in_prompt = torch.arange(prompt_size, device=tokens.device).expand(rows, -1)
        steps = torch.arange(state.length + tokens.shape[1], device=tokens.device)
        places = torch.cat([in_prompt, state.last_places[:, None] + steps], dim=1)
        hidden = torch.cat([state.source_bias, state.source_bias.new_zeros(rows, len(steps))], 1)
        x, past, layers = self._run_layers(tokens, places, hidden, state.past)
        # The attention to the prompt, whose last token has its weight in the first step's place.
        is_last = (in_prompt == state.last_places[:, None])[:, None, None]
        to_prompt = [
            torch.where(is_last, weights[..., prompt_size, None], weights[..., :prompt_size])
            for weights in layers
        ]
        return x, past, to_prompt

    def reorder(self, state: DecoderState, parents: Tensor) -> PromptState:
        assert isinstance(state, PromptState) and state.past
        return replace(
            state,
            past=[memory[:, parents] for memory in state.past],
            source_bias=state.source_bias[parents],
            last_tokens=state.last_tokens[parents],
            last_places=state.last_places[parents],
        )

    def _run_layers(
        self, tokens: Tensor, places: Tensor, hidden: Tensor, past: list[Tensor] | None
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Returns the states, each layer's keys and values, and with a past each layer's weights.

        `places` and the bias `hidden` are [rows, keys]. The last keys are those of `tokens`.
        """
        spec = self.spec
        own_places = places[:, None, -tokens.shape[1] :, None]
        distances = own_places - places[:, None, None]  # [rows, 1, queries, keys]
        causal = torch.where(distances < 0, -torch.inf, hidden[:, None, None])
        windowed = causal.masked_fill(distances >= spec.window, -torch.inf)
        x = self.embedding(tokens) * spec.embedding_scale
        memories, attentions = [], []
        for index, layer in enumerate(self.decoder.each_layer):
            has_window = index in spec.window_layers
            angles = own_places * self.decoder.frequencies[int(has_window)]
            bias = windowed if has_window else causal
            before = past[index] if past else None
            x, memory, weights = layer.self_attention(x, bias, before, angles)
            x = layer.feed_forward(x)
            memories.append(memory)
            if past:
                attentions.append(weights)
        return self.decoder.final_norm(x), memories, attentions


def _shared_size(source: Tensor) -> int:
    """Returns how many first tokens all rows share. To ask a GPU would mean to wait for it."""
    if len(source) == 1 or not source.is_cpu:
        return 0
    is_same = (source[:, :-1] == source[0, :-1]).all(dim=0)
    return int(is_same.cumprod(dim=0).sum())
