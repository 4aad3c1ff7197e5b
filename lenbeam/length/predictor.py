"""A predictor is a length head in a file of its own, fitted to one model and one task."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lenbeam import cache
from lenbeam.checkpoints.checkpoint import Network, Task
from lenbeam.checkpoints.spec import Array
from lenbeam.checkpoints.stored import read_stored, write_stored
from lenbeam.errors import ModelError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import Alpha
from lenbeam.length.spec import HeadSpec

KIND = "length predictor"
FORMAT_VERSION = 2  # Version 1 has no counts.
SHIPPED = Path(__file__).with_name("shipped")


@dataclass(frozen=True)
class Facts:
    head: HeadSpec
    alpha: Alpha
    model: str  # For messages. A model may be renamed or copied, so the fingerprint decides.
    fingerprint: str
    task: Task
    counts: LengthCounts | None = None


@dataclass(frozen=True)
class Predictor:
    facts: Facts
    weights: Mapping[str, Array]

    @classmethod
    def read(cls, path: Path) -> "Predictor":
        return cls(*read_stored(path, KIND, FORMAT_VERSION, Facts))

    def write(self, path: Path) -> None:
        write_stored(path, KIND, FORMAT_VERSION, self.facts, self.weights)


def fingerprint(network: Network) -> str:
    """A digest of the encoder's last layer: quick to read, and changed by fine-tuning."""
    return cache.remember(network.paths, "fingerprint", str, lambda: _digest(network))


def _digest(network: Network) -> str:
    layer = f"encoder.layers.{network.spec.encoder_layers - 1}."
    digest = hashlib.sha256()
    for name in sorted(network.spec.weight_shapes()):
        if name.startswith(layer):
            digest.update(network.read(name).astype("<f4", copy=False).data)
    return digest.hexdigest()[:32]


def load_predictor(path: Path, network: Network, task: Task | None) -> Predictor:
    """Raises ModelError unless the file is whole, and was fitted for this model and any `task`."""
    predictor = Predictor.read(path)
    facts = predictor.facts
    if facts.fingerprint != fingerprint(network):
        raise ModelError(
            f"{path} was fitted to the model {facts.model}, and {network.name} has other "
            "weights; fit a predictor to it with `lenbeam fit-length`"
        )
    if task and facts.task != task:
        raise ModelError(f"{path} was fitted for {facts.task}, not for {task}")
    shapes = {name: array.shape for name, array in predictor.weights.items()}
    if shapes != facts.head.weight_shapes(network.spec.width):
        raise ModelError(f"{path} is damaged: it lacks the weights of a {facts.head.kind} head")
    return predictor


def shipped_predictor(network: Network, task: Task) -> Predictor | None:
    for predictor in map(Predictor.read, sorted(SHIPPED.glob("*.safetensors"))):
        if predictor.facts.task == task and predictor.facts.fingerprint == fingerprint(network):
            return predictor
    return None
