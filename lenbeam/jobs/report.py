"""Tells the user of flagged lines: of each as it comes, and of all at the end."""

from collections import Counter, defaultdict

from lenbeam.progress import say
from lenbeam.results import FLAG_MEANINGS, Flag

MOST_LISTED = 20


class Report:
    def __init__(self, several_files: bool) -> None:
        self._several_files = several_files
        self._flagged = 0
        self._counts: Counter[Flag] = Counter()
        self._places: dict[Flag, list[str]] = defaultdict(list)

    def note(self, file: str, line: int, flags: frozenset[Flag]) -> None:
        self._flagged += bool(flags)
        self._counts.update(flags)
        for flag in sorted(flags):
            say(f"lenbeam: {file}, line {line}: {FLAG_MEANINGS[flag]} [{flag}]")
            if self._counts[flag] <= MOST_LISTED:
                self._places[flag].append(f"{file}:{line}" if self._several_files else str(line))

    def close(self) -> None:
        if self._flagged:
            say(f"lenbeam: {self._flagged:,} flagged {'line' if self._flagged == 1 else 'lines'}")
        for flag, places in sorted(self._places.items()):
            more = self._counts[flag] - len(places)
            say(f"  {flag}: line {', '.join(places)}" + (f" and {more:,} more" if more else ""))
