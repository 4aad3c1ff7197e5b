"""What every format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from lenbeam.results import Flag, Translation
from lenbeam.text.files import LineError


@dataclass(frozen=True, kw_only=True)
class Settings:
    language: str  # The source's.
    field: str = "text"
    output_field: str | None = None
    max_chars: int | None = None  # For subtitles, in each cue.
    max_cps: float | None = None


class Unit(NamedTuple):
    """A text to translate."""

    line: int
    text: str
    max_chars: int | None
    context: Any = None  # What its format needs to write it again.


Translated = Iterator[tuple[Unit, Translation]]
Note = Callable[[int, frozenset[Flag]], None]  # Is told the flags of each line, entry or cue.


class Document(ABC):
    def __init__(self, name: str, lines: Iterator[str], settings: Settings) -> None:
        self.name, self._lines, self._settings = name, lines, settings

    @abstractmethod
    def units(self) -> Iterator[Unit]:
        """Raises LineError for a malformed file. It may be called once."""

    @abstractmethod
    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        """The lines of the new file, from each of the units in turn."""

    def _error(self, line: int, cause: str) -> LineError:
        return LineError(self.name, line, cause)
