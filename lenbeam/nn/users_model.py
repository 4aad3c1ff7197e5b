"""A user's own PyTorch model, checked and completed. docs/training.md has the protocol."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import torch
from torch import Tensor, nn

from lenbeam.errors import ModelError
from lenbeam.length.spec import LONGEST_LENGTH
from lenbeam.models.checkpoint import Pair, SearchDefaults, Task
from lenbeam.models.profile import Profile
from lenbeam.models.spec import Interface
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import Vocabulary

REQUIRED = (
    "vocabulary",
    "start",
    "eos",
    "pad",
    "tokenize",
    "detokenize",
    "encode",
    "step",
    "reorder",
)
LONGEST = 1024


@dataclass(frozen=True, kw_only=True)
class _Interface(Interface):
    has_attention: bool

    def attends(self) -> bool:
        return self.has_attention


class UsersTokenizer:
    spells = False  # Nothing says that it does.

    def __init__(self, model: Any) -> None:
        self._model = model
        self.unknown = self.source_unknown = getattr(model, "unknown", None)

    def encode(self, text: str) -> list[int]:
        return list(map(int, self._model.tokenize(text)))

    def encode_target(self, text: str) -> list[int]:
        return list(map(int, getattr(self._model, "tokenize_target", self._model.tokenize)(text)))

    def decode(self, tokens: list[int]) -> str:
        return str(self._model.detokenize(tokens))

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        sides = _source_vocabulary(self._model), self._model.vocabulary
        source, target = ({piece: token for token, piece in enumerate(side)} for side in sides)
        return source, target


class UsersModel(nn.Module):
    """It stands in for a Checkpoint too, which declares nothing and takes any languages."""

    paths, counts = (), None
    profile = Profile()

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.search_defaults: dict[str, SearchDefaults] = {}
        self.name = f"this {type(model).__name__}"
        if lacking := [name for name in REQUIRED if not hasattr(model, name)]:
            raise ModelError(
                f"{self.name} is neither a name nor a folder, and as a model of your own it lacks "
                + ", ".join(lacking)
            )
        if not isinstance(model.vocabulary, Sequence):
            raise ModelError(f"{self.name}: vocabulary must be the list of its target tokens")
        self.model: Any = model.eval() if isinstance(model, nn.Module) else model
        self.predicts = callable(getattr(model, "predict_length", None))
        self.tokenizer = UsersTokenizer(model)
        limits = {name: getattr(model, name, LONGEST) for name in ("max_source", "max_target")}
        for name, limit in limits.items():
            if not (isinstance(limit, Integral) and int(limit) > 0):
                raise ModelError(f"{self.name}: {name} must be a number of tokens, not {limit!r}")
        unknown = self.tokenizer.unknown
        if unknown is not None and unknown not in range(len(model.vocabulary)):
            raise ModelError(f"{self.name}: unknown must be the id of one of its target tokens")
        try:
            self.spec = _Interface(
                vocabulary=len(model.vocabulary),
                source_vocabulary=len(_source_vocabulary(model)),
                max_source=limits["max_source"],
                max_target=limits["max_target"],
                start=model.start,
                eos=model.eos,
                pad=model.pad,
                unknown=unknown,
                # A layer is often called that too.
                has_attention=inspect.isroutine(getattr(model, "attention", None)),
            )
        except (ValueError, TypeError) as error:
            raise ModelError(f"{self.name}: check its start, eos and pad: {error}") from None
        if model.pad == model.eos:
            raise ModelError(f"{self.name}: pad is never written, so it cannot be eos")

    def pairs(self) -> list[Pair]:
        return []

    def task_for(self, source: str | None, target: str | None, prefix: str | None) -> Task:
        return Task(source, target, prefix or "")

    def codec(self, task: Task) -> Codec:
        return Codec(self.tokenizer, self.spec.eos, task.prefix)

    def encode(self, source: Tensor, sizes: Tensor) -> Any:
        padding = torch.arange(source.shape[1], device=source.device) >= sizes[:, None]
        return self.model.encode(source.masked_fill(padding, self.spec.pad), sizes)

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        found, wanted = self.model.step(state, tokens), (len(tokens), self.spec.vocabulary)
        if not (
            isinstance(found, tuple)
            and len(found) == 2
            and getattr(found[0], "shape", ()) == wanted
        ):
            raise ModelError(
                f"{self.name}: step must give logits of the shape {wanted}, and a state"
            )
        return found

    def reorder(self, state: Any, parents: Tensor) -> Any:
        return self.model.reorder(state, parents)

    def predict_length(self, state: Any) -> Tensor | None:
        if not self.predicts or (lengths := self.model.predict_length(state)) is None:
            return None
        if not isinstance(lengths, Tensor) or lengths.ndim != 1:
            raise ModelError(f"{self.name}: predict_length must give a tensor of the shape [rows]")
        return lengths.float().round().clamp(1, LONGEST_LENGTH)

    def attention(self, state: Any) -> Tensor:
        weights: Tensor = self.model.attention(state)
        return weights


def _source_vocabulary(model: Any) -> Sequence[str]:
    pieces: Sequence[str] = getattr(model, "source_vocabulary", model.vocabulary)
    return pieces
