"""Fits a model to one task: finds its length predictor, and checks its partners in an ensemble."""

import os
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from lenbeam._util.checks import require_extra
from lenbeam.errors import ModelError
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.length.spec import HeadSpec
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.predictor import Predictor, shipped_predictor

if TYPE_CHECKING:
    from lenbeam.nn.users_model import UsersModel

LoadedModel: TypeAlias = "Checkpoint | UsersModel"


class FittedModel(NamedTuple):
    """A model for one task. `alpha` is None if it predicts no lengths."""

    model: LoadedModel
    task: Task
    predictor: Predictor | None = None
    head: HeadSpec | None = None
    alpha: float | None = None


def load_member(model: object) -> LoadedModel:
    """Loads a name or a folder, or wraps a PyTorch model of the user's."""
    if isinstance(model, Checkpoint):
        return model
    if isinstance(model, str | os.PathLike):
        return load_checkpoint(model)
    require_extra("a model that is neither a name nor a folder", "torch")
    from lenbeam.nn.users_model import UsersModel

    return UsersModel(model)


def fit(
    model: LoadedModel, task: Task, predictor: Predictor | None, *, use_shipped: bool
) -> FittedModel:
    """Prefers `predictor` if it suits the task, then a shipped one, then the model's own head."""
    if not isinstance(model, Checkpoint):
        return FittedModel(model, task, alpha=DEFAULT_ALPHA if model.predicts else None)
    if not (predictor and predictor.facts.task.serves(task)):
        predictor = shipped_predictor(model, task) if use_shipped else None
    if predictor:
        return FittedModel(model, task, predictor, predictor.facts.head, predictor.facts.alpha)
    if model.spec.length_head:
        return FittedModel(model, task, head=model.spec.length_head, alpha=model.alpha)
    return FittedModel(model, task)


def check_partners(first: FittedModel, other: FittedModel) -> None:
    """Raises ModelError unless the two can be members of one ensemble."""
    first_name = first.model.name
    other_name = other.model.name
    if not other.model.spec.translates():
        raise ModelError(f"{other_name} was trained as length-only, so it cannot translate")
    if _target_side(first) != _target_side(other):
        raise ModelError(
            f"{first_name} and {other_name} have different target vocabularies or special tokens, "
            "and the members of an ensemble must share them"
        )
    named_targets = {first.task.target, other.task.target} - {None}
    if len(named_targets) > 1:
        raise ModelError(f"{first_name} translates {first.task}, and {other_name} {other.task}")


def _target_side(member: FittedModel) -> object:
    spec = member.model.spec
    codec = member.model.codec(member.task)
    special_tokens = spec.start, spec.eos, codec.frame.start, codec.frame.forced
    _, vocabulary = codec.tokenizer.vocabularies()
    return spec.vocabulary, special_tokens, vocabulary
