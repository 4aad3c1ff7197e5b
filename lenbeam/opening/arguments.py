"""The arguments of a Translator, and the checks of those that need no model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lenbeam._util.checks import check_positive
from lenbeam.backends.placement import Placement, checked_threads
from lenbeam.errors import OptionError
from lenbeam.models.checkpoint import Pair
from lenbeam.options import AUTO


@dataclass(frozen=True, kw_only=True)
class TranslatorArguments:
    """Translator's docstring says what each means.

    Within lenbeam, a Checkpoint may stand for a model's files, and a Predictor for its file.
    """

    model: Any = None
    source: str | None = None
    target: str | None = None
    prefix: str | None = None
    prompt: str | None = None
    device: str = "cpu"
    precision: str | None = None
    threads: int | None = None
    backend: str = "auto"
    predictor: object = None
    weights: Sequence[float] | None = None
    ensemble: str = "linear"
    max_models: int = 8

    @property
    def pair(self) -> Pair:
        """The languages of a call that names none."""
        return None if self.source == AUTO else self.source, self.target

    @property
    def members(self) -> Sequence[object]:
        """The models of an ensemble, or the only one."""
        return self.model if isinstance(self.model, list | tuple) else [self.model]

    def placement(self) -> Placement:
        return Placement(
            device=self.device,
            backend=self.backend,
            precision=self.precision,
            threads=checked_threads(self.threads),
        )

    def member_weights(self) -> list[float]:
        """Returns each member's weight, scaled so that the largest is 1."""
        count = len(self.members)
        if not count:
            raise OptionError("the list of models is empty")
        if self.weights is None:
            return [1.0] * count
        if not hasattr(self.weights, "__len__") or len(self.weights) != count:
            raise OptionError(
                f"there must be one weight for each model, so {count}, not {self.weights!r}"
            )
        weights = [check_positive("each of the weights", weight) for weight in self.weights]
        return [weight / max(weights) for weight in weights]

    def keywords(self) -> dict[str, Any]:
        """Returns keywords that open the same models from any working folder."""
        paths = {"model": _absolute(self.model), "predictor": _absolute(self.predictor)}
        return vars(self) | paths


def _absolute(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_absolute(member) for member in value]
    # Unlike pathlib's, this raises nothing for a name that cannot be a path.
    if isinstance(value, str | os.PathLike) and os.path.exists(value):  # noqa: PTH110
        return Path(value).absolute()
    return value
