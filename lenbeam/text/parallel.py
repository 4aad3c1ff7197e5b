"""Parallel text: files whose lines are translations of each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lenbeam._util.files import read_file
from lenbeam.errors import LenbeamError


@dataclass(frozen=True)
class SourceText:
    name: str  # For messages.
    sources: list[str]

    def __len__(self) -> int:
        return len(self.sources)

    def select(self, indices: Iterable[int]) -> "SourceText":
        return SourceText(self.name, [self.sources[i] for i in indices])


@dataclass(frozen=True)
class ParallelText(SourceText):
    targets: list[str]

    def select(self, indices: Iterable[int]) -> "ParallelText":
        chosen = list(indices)
        sources, targets = ([side[i] for i in chosen] for side in (self.sources, self.targets))
        return ParallelText(self.name, sources, targets)


def read_sources(files: Sequence[Path]) -> SourceText:
    lines = [line for file in files for line in read_file(file)]
    return SourceText(", ".join(map(str, files)), lines)


def read_parallel(source_files: Sequence[Path], target_files: Sequence[Path]) -> ParallelText:
    if len(source_files) != len(target_files):
        raise LenbeamError(
            f"each source file needs its target file, but there are {len(source_files)} source "
            f"files and {len(target_files)} target files"
        )
    text = ParallelText(", ".join(map(str, source_files)), [], [])
    for source_file, target_file in zip(source_files, target_files, strict=True):
        sources, targets = read_file(source_file), read_file(target_file)
        shared = min(len(sources), len(targets))
        # Blank lines at the end of one file shift nothing.
        if any(line.strip() for line in sources[shared:] + targets[shared:]):
            raise LenbeamError(
                f"parallel files must have the same number of lines, but {source_file} has "
                f"{len(sources):,} and {target_file} has {len(targets):,}"
            )
        text.sources.extend(sources[:shared])
        text.targets.extend(targets[:shared])
    return text
