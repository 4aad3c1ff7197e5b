"""A predictor is a length head in a file of its own, fitted to one model and one task.

The file also keeps what else parallel text can teach: length counts, and a sketch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from lenbeam._util import cache
from lenbeam.errors import ModelError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import Alpha
from lenbeam.length.trust import FittedHead
from lenbeam.models.checkpoint import Network, Task
from lenbeam.models.spec import Array
from lenbeam.models.storage.stored import read_stored, write_stored

KIND = "length predictor"
# Version 2 has no trust, and its sketch ranks all tokens. Version 1 has no counts and no sketch.
FORMAT_VERSION = 3
SHIPPED = Path(__file__).with_name("shipped")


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
    # [vocabulary]: 1 for the tokens that it ranks, which are those of the target language.
    ranked: Array | None = None

    def fits(self, width: int, vocabulary: int) -> bool:
        rank = max(self.down.size // width, 1)
        if self.ranked is not None and not (
            self.ranked.shape == (vocabulary,) and self.ranked.any()
        ):
            return False
        return (self.mean.shape, self.down.shape, self.up.shape) == (
            (width,),
            (rank, width),
            (width, rank),
        )

    def tokens(self, vocabulary: int) -> NDArray[np.intp]:
        return np.arange(vocabulary) if self.ranked is None else np.flatnonzero(self.ranked)

    def tensors(self) -> dict[str, Array]:
        return {f"sketch.{name}": part for name, part in self._asdict().items() if part is not None}


@dataclass(frozen=True)
class Predictor:
    facts: Facts
    weights: Mapping[str, Array]
    sketch: Sketch | None = None

    @classmethod
    def read(cls, path: Path) -> "Predictor":
        facts, weights = read_stored(path, KIND, FORMAT_VERSION, Facts)
        if not all(f"sketch.{name}" in weights for name in ("mean", "down", "up")):
            return cls(facts, weights)
        names = (f"sketch.{name}" for name in Sketch._fields)
        return cls(facts, weights, Sketch(*(weights.pop(n) for n in names if n in weights)))

    def digest(self) -> str:
        arrays = [*self.weights.values(), *(self.sketch.tensors().values() if self.sketch else ())]
        parts = [repr(self.facts.head).encode(), *(each.tobytes() for each in arrays)]
        return xxhash.xxh3_64_hexdigest(b"".join(parts))

    def write(self, path: Path) -> None:
        sketch = self.sketch.tensors() if self.sketch else {}
        # A sketch only ranks, and is the largest part.
        narrowed = {**dict.fromkeys(sketch, np.float16), "sketch.ranked": np.bool_}
        write_stored(path, KIND, FORMAT_VERSION, self.facts, {**self.weights, **sketch}, narrowed)


def fingerprint(network: Network) -> str:
    """A digest of the last layer that a head reads: quick to read, and changed by fine-tuning."""
    return cache.remember(network.paths, "fingerprint", str, lambda: _digest(network))


def _digest(network: Network) -> str:
    import hashlib  # It loads OpenSSL, which a start with a warm cache can do without.

    layer = f"encoder.layers.{network.spec.encoder_layers - 1}."
    if network.spec.is_decoder_only():
        layer = f"decoder.layers.{network.spec.decoder_layers - 1}."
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
    if predictor.sketch and not predictor.sketch.fits(network.spec.width, network.spec.vocabulary):
        raise ModelError(f"{path} is damaged: its sketch has the wrong shape")
    return predictor


def shipped_predictor(network: Network, task: Task) -> Predictor | None:
    for predictor in map(Predictor.read, sorted(SHIPPED.glob("*.safetensors"))):
        if predictor.facts.task == task and predictor.facts.fingerprint == fingerprint(network):
            return predictor
    return None
