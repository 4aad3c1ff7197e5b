"""What every format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from lenbeam.checks import check_count, check_positive
from lenbeam.files import LineError
from lenbeam.options import MAX_CHARS
from lenbeam.results import Flag, Translation


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    field: str = "text"
    output_field: str | None = None
    max_chars: int | None = None  # For subtitles, in each cue.
    max_cps: float | None = None

    def __post_init__(self) -> None:
        if self.max_chars is not None:
            check_count("--max-chars", self.max_chars, MAX_CHARS)
        if self.max_cps is not None:
            check_positive("--max-cps", self.max_cps)


class Unit(NamedTuple):
    """A text to translate."""

    line: int
    text: str
    max_chars: int | None
    context: Any = None  # What its format needs to write it again.


Translated = Iterator[tuple[Unit, Translation]]
Note = Callable[[int, frozenset[Flag]], None]  # Is told the flags of each line, entry or cue.


class Document(ABC):
    def __init__(
        self, name: str, lines: Iterator[str], language: str, options: FormatOptions
    ) -> None:
        self.name, self._lines, self._language, self._options = name, lines, language, options

    @abstractmethod
    def units(self) -> Iterator[Unit]:
        """Raises LineError for a malformed file. It may be called once."""

    @abstractmethod
    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        """The lines of the new file, from each of the units in turn."""

    def _error(self, line: int, cause: str) -> LineError:
        return LineError(self.name, line, cause)
