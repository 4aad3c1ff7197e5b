"""Training checkpoints: all that a run needs to go on, in OUTPUT/checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lenbeam.checkpoints.spec import Array, ModelSpec
from lenbeam.checkpoints.stored import read_stored, write_stored
from lenbeam.errors import ModelError

KIND = "training checkpoint"
FORMAT_VERSION = 1


@dataclass
class Progress:
    spec: ModelSpec
    data_checksum: int
    step: int = 0
    batches: int = 0  # Used so far.
    best_score: float | None = None  # On the validation set.
    best_step: int = 0
    validations_since_best: int = 0


class Checkpoints:
    def __init__(self, output: Path) -> None:
        self.folder = output / "checkpoints"

    def paths(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(f"step-{'[0-9]' * 10}.safetensors"))

    def path(self, step: int) -> Path:
        return self.folder / f"step-{step:010}.safetensors"

    def read_last(self) -> tuple[Progress, dict[str, Array]]:
        try:
            return read_stored(self.paths()[-1], KIND, FORMAT_VERSION, Progress)
        except ModelError as error:
            if len(self.paths()) == 1:
                raise
            raise ModelError(f"{error}; remove it to resume from {self.paths()[-2]}") from None

    def write(self, progress: Progress, state: Mapping[str, Array], keep: int) -> None:
        write_stored(self.path(progress.step), KIND, FORMAT_VERSION, progress, state)
        # A partial file is what a killed run was writing.
        for path in [*self.paths()[:-keep], *self.folder.glob(".*.partial")]:
            path.unlink()
