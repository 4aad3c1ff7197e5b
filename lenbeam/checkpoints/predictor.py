"""A predictor is a length head in a file of its own, fitted to one model and one task.

The file also keeps what else parallel text can teach: length counts, and a sketch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import xxhash

from lenbeam import cache
from lenbeam.checkpoints.checkpoint import Network, Task
from lenbeam.checkpoints.spec import Array
from lenbeam.checkpoints.stored import read_stored, write_stored
from lenbeam.errors import ModelError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import Alpha
from lenbeam.length.trust import FittedHead

KIND = "length predictor"
FORMAT_VERSION = 3  # Version 2 has no trust, and version 1 no counts and no sketch either.
SHIPPED = Path(__file__).with_name("shipped")
_SKETCH_NAMES = ("sketch.mean", "sketch.down", "sketch.up")


@dataclass(frozen=True)
class Facts:
    head: FittedHead
    alpha: Alpha
    model: str  # For messages. A model may be renamed or copied, so the fingerprint decides.
    fingerprint: str
    task: Task
    counts: LengthCounts | None = None


class Sketch(NamedTuple):
    """The decoder's output x is about mean + up @ down @ (x - mean), as far as logits care."""

    mean: Array  # [width]
    down: Array  # [rank, width]
    up: Array  # [width, rank]

    def fits(self, width: int) -> bool:
        rank = max(self.down.size // width, 1)
        return [part.shape for part in self] == [(width,), (rank, width), (width, rank)]


@dataclass(frozen=True)
class Predictor:
    facts: Facts
    weights: Mapping[str, Array]
    sketch: Sketch | None = None

    @classmethod
    def read(cls, path: Path) -> "Predictor":
        facts, weights = read_stored(path, KIND, FORMAT_VERSION, Facts)
        if not all(name in weights for name in _SKETCH_NAMES):
            return cls(facts, weights)
        return cls(facts, weights, Sketch(*map(weights.pop, _SKETCH_NAMES)))

    def digest(self) -> str:
        arrays = [*self.weights.values(), *(self.sketch or ())]
        parts = [repr(self.facts.head).encode(), *(each.tobytes() for each in arrays)]
        return xxhash.xxh3_64_hexdigest(b"".join(parts))

    def write(self, path: Path) -> None:
        sketch = dict(zip(_SKETCH_NAMES, self.sketch, strict=True)) if self.sketch else {}
        # A sketch only ranks, and is the largest part.
        write_stored(path, KIND, FORMAT_VERSION, self.facts, {**self.weights, **sketch}, sketch)


def fingerprint(network: Network) -> str:
    """A digest of the encoder's last layer: quick to read, and changed by fine-tuning."""
    return cache.remember(network.paths, "fingerprint", str, lambda: _digest(network))


def _digest(network: Network) -> str:
    import hashlib  # It loads OpenSSL, which a start with a warm cache can do without.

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
    if task and not facts.task.serves(task):
        raise ModelError(f"{path} was fitted for {facts.task}, not for {task}")
    shapes = {name: array.shape for name, array in predictor.weights.items()}
    if shapes != facts.head.weight_shapes(network.spec.width):
        raise ModelError(f"{path} is damaged: it lacks the weights of a {facts.head.kind} head")
    if predictor.sketch and not predictor.sketch.fits(network.spec.width):
        raise ModelError(f"{path} is damaged: its sketch has the wrong shape")
    return predictor


def shipped_predictor(network: Network, task: Task) -> Predictor | None:
    for predictor in map(Predictor.read, sorted(SHIPPED.glob("*.safetensors"))):
        if predictor.facts.task == task and predictor.facts.fingerprint == fingerprint(network):
            return predictor
    return None
