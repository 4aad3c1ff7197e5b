"""Tells the user of flagged lines: of each as it comes, and of all at the end."""

from collections import Counter, defaultdict
from collections.abc import Callable

from lenbeam._util.progress import say
from lenbeam.results import FLAG_MEANINGS, Flag

MOST_LISTED = 20


class Report:
    def __init__(self, several_files: bool, tell: Callable[[str], None] = say) -> None:
        self._several_files, self.tell = several_files, tell
        self._flagged = 0
        self.flags: Counter[Flag] = Counter()
        self.counts: Counter[tuple[str, str]] = Counter()  # The formats' own.
        self._places: dict[Flag, list[str]] = defaultdict(list)

    def note(self, file: str, line: int, flags: frozenset[Flag]) -> None:
        self._flagged += bool(flags)
        self.flags.update(flags)
        for flag in sorted(flags):
            self.tell(f"lenbeam: {file}, line {line}: {FLAG_MEANINGS[flag]} [{flag}]")
            if self.flags[flag] <= MOST_LISTED:
                self._places[flag].append(f"{file}:{line}" if self._several_files else str(line))

    def close(self) -> None:
        if self._flagged:
            lines = "line" if self._flagged == 1 else "lines"
            self.tell(f"lenbeam: {self._flagged:,} flagged {lines}")
        for flag, places in sorted(self._places.items()):
            more = self.flags[flag] - len(places)
            rest = f" and {more:,} more" if more else ""
            self.tell(f"  {flag}: line {', '.join(places)}{rest}")
        for (one, many), number in (+self.counts).items():
            self.tell(f"lenbeam: {number:,} {one if number == 1 else many}")
