"""What every decoder is given: a model, a task, some lines, and one kind of search."""

from pathlib import Path
from typing import NamedTuple

from lenbeam._util.files import read_file
from lenbeam.backends.requests import default_cap
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.loading import load_checkpoint
from lenbeam.tokenizers.codec import Codec


class TaskModel(NamedTuple):
    """A model and its task, by name, so that another process can open them."""

    name: str
    task: Task

    def checkpoint(self) -> Checkpoint:
        return load_checkpoint(self.name)

    def codec(self) -> Codec:
        return self.checkpoint().codec(self.task)

    def start(self) -> int:
        """Returns the decoder's first token."""
        return self.codec().frame.start_token(self.checkpoint().spec.start)


def sources_of(lines: list[str], codec: Codec) -> list[list[int]]:
    return [source or codec.blank_source() for source in codec.sources(lines)]


def length_cap(sources: list[list[int]], checkpoint: Checkpoint) -> int:
    """Returns lenbeam's own cap for the longest source, so that a loop costs a rival no more."""
    longest = max(map(len, sources), default=0)
    return min(default_cap(longest), checkpoint.spec.max_target - 1)


def sample(name: str) -> list[str]:
    """Returns English sentences that a model wrote: short "everyday" ones, or long "news"."""
    return read_file(Path(__file__).with_name(f"{name}.en"))
