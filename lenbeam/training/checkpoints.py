"""Training checkpoints: all that a run needs to go on, in OUTPUT/checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from lenbeam._util import system
from lenbeam._util.outputs import writing
from lenbeam.errors import ModelError, OptionError
from lenbeam.length.counts import LengthCounts
from lenbeam.models.spec import Array
from lenbeam.models.storage.stored import read_stored, write_stored

KIND = "training checkpoint"
# Version 1 has only transformers, and no counts. Version 2 has no length encoding.
FORMAT_VERSION = 3


@dataclass
class Progress:
    spec: dict[str, Any]  # See own.read_spec.
    data_checksum: int
    settings: dict[str, Any] = field(default_factory=dict)  # That must not change, by their keys.
    step: int = 0
    batches: int = 0  # Used so far.
    best_score: float | None = None  # On the validation set.
    best_step: int = 0
    validations_since_best: int = 0
    counts: LengthCounts | None = None


def read_checkpoint(path: Path) -> tuple[Progress, dict[str, Array]]:
    return read_stored(path, KIND, FORMAT_VERSION, Progress)


class Checkpoints:
    def __init__(self, output: Path) -> None:
        self.folder = output / "checkpoints"
        self._lock: BinaryIO | None = None

    def lock(self) -> None:
        """Makes the folder, and keeps other runs out of it until `unlock` or the process's end."""
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = system.open_movable(self.folder / ".lock")
            try:
                system.lock(self._lock)
            except BlockingIOError:
                raise OptionError(f"another run is training into {self.folder.parent}") from None

    def unlock(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._lock = None

    def paths(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(f"step-{'[0-9]' * 10}.safetensors"))

    def path(self, step: int) -> Path:
        return self.folder / f"step-{step:010}.safetensors"

    def read_last(self) -> tuple[Progress, dict[str, Array]]:
        try:
            return read_checkpoint(self.paths()[-1])
        except ModelError as error:
            if len(self.paths()) == 1:
                raise
            raise ModelError(f"{error}; remove it to resume from {self.paths()[-2]}") from None

    def write(self, progress: Progress, state: Mapping[str, Array], keep: int) -> None:
        write_stored(self.path(progress.step), KIND, FORMAT_VERSION, progress, state)
        # A partial file is what a killed run was writing.
        for path in [*self.paths()[:-keep], *self.folder.glob(".*.partial")]:
            path.unlink()
