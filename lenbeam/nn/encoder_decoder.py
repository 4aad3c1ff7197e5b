"""What the transformer and the recurrent model share: embeddings, length heads and loading."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from lenbeam.length.heads import Head, Prediction, make_head
from lenbeam.models.predictor import Predictor, Sketch
from lenbeam.models.shortlist import Shortlist
from lenbeam.models.spec import CONNECTION_SCALE, Architecture, WeightReader


@dataclass(frozen=True, kw_only=True)
class State:
    source_bias: Tensor  # Minus infinity at padding.
    own_prediction: Prediction | None  # Of the head that the model was trained with.
    prediction: Prediction | None  # A predictor's if it has one, else the same.
    attention: Tensor | None = None  # Of the last step.


class Connection(nn.Linear):
    """Cross-concat: a linear layer on a decoder layer's output joined with the head's scores.

    Its weights hold its difference from the identity, which suits both weight decay and int8.
    """

    def connect(self, x: Tensor, scores: Tensor) -> Tensor:
        scores = (scores.detach() * CONNECTION_SCALE)[:, None].expand(*x.shape[:2], -1)
        total: Tensor = x + self(torch.cat([x, scores], dim=2))
        return total


class EncoderDecoder(nn.Module):
    """A protocol.SteppingModel that can also be trained."""

    def __init__(self, spec: Architecture) -> None:
        super().__init__()
        self.spec = spec
        self.embedding = nn.Embedding(spec.vocabulary, spec.width)
        self.source_embedding = (
            nn.Embedding(spec.source_vocabulary, spec.width) if spec.source_vocabulary else None
        )

    def finish_building(self, dropout: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = dropout
        spec = self.spec
        self.length_head = make_head(spec.length_head, spec.width) if spec.length_head else None
        self.predictor: Head | None = None
        self.sketch: Sketch | None = None
        self.shortlist: Shortlist | None = None

    @classmethod
    def load(
        cls, spec: Architecture, read: WeightReader, predictor: Predictor | None = None
    ) -> Self:
        weights = {name: torch.from_numpy(read(name)) for name in spec.weight_shapes()}
        with torch.device("meta"):
            model = cls(spec)
            if predictor:
                model.predictor = make_head(predictor.facts.head, spec.width)
                model.sketch = predictor.sketch
        for name, array in predictor.weights.items() if predictor else ():
            weights[f"predictor.{name}"] = torch.tensor(array)
        model.load_state_dict(weights, assign=True)
        return model.eval()

    def run_encoder(self, source: Tensor, sizes: Tensor) -> tuple[Tensor, Any]:
        """Its output for the first `sizes` of each row of tokens, and what else `encode` needs."""
        raise NotImplementedError

    def encode(self, source: Tensor, sizes: Tensor) -> State:
        raise NotImplementedError

    def decode(self, state: Any, tokens: Tensor) -> tuple[Tensor, State]:
        """The logits [rows, length, vocabulary] that follow each of `tokens` [rows, length]."""
        raise NotImplementedError

    def reorder(self, state: Any, parents: Tensor) -> State:
        raise NotImplementedError

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        logits, state = self.decode(state, tokens[:, None])
        return logits[:, 0], state

    def predict_length(self, state: State) -> Tensor | None:
        return state.prediction.lengths() if state.prediction else None

    def attention(self, state: State) -> Tensor:
        assert state.attention is not None
        return state.attention

    def embed_source(self, source: Tensor) -> Tensor:
        embedded: Tensor = (self.source_embedding or self.embedding)(source)
        return embedded

    def head_features(self, encoded: Tensor, source: Tensor) -> Tensor:
        return torch.cat([encoded, self.embed_source(source) * self.spec.embedding_scale], dim=-1)

    def run_heads(self, encoded: Tensor, source: Tensor, sizes: Tensor) -> dict[str, Any]:
        """The two predictions of a State."""
        own, fitted = (
            None if head is None else head(self.head_features(encoded, source), sizes)
            for head in (self.length_head, self.predictor)
        )
        return {"own_prediction": own, "prediction": fitted or own}


def padding_bias(source: Tensor, sizes: Tensor) -> Tensor:
    padding = torch.arange(source.shape[1], device=source.device) >= sizes[:, None]
    return torch.zeros_like(padding, dtype=torch.float32).masked_fill(padding, -torch.inf)


def select_source(state: State, rows: Tensor) -> dict[str, Any]:
    """The fields of a State that the decoder reads, for those rows."""
    own = state.own_prediction and Prediction(*(part[rows] for part in state.own_prediction))
    return {"source_bias": state.source_bias[rows], "own_prediction": own}
