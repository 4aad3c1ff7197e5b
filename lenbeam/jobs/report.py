"""Tells the user of flagged lines as they come, and of all that a run did at its end."""

from collections import Counter, defaultdict
from collections.abc import Callable
from enum import StrEnum

from lenbeam._util.progress import say
from lenbeam.results import FLAG_MEANINGS, Flag


class Outcome(StrEnum):
    """What a run did for a text. The counts with which it ends are in this order."""

    NEW = "new"
    CHANGED = "changed"
    KEPT = "kept"
    FROM_MEMORY = "from memory"
    SET_ASIDE = "set aside"


MOST_LISTED = 20  # Of the lines with one flag, at the end.


class Report:
    """It counts a line, an entry or a cue alike.

    Attributes:
        flags: How many lines have each flag.
        characters: How many the texts have, in the files that could be checked beforehand.
        outcomes: How many texts have each.
        pending: How many things --check has listed.
        counts: Other totals, each by its phrase for one and its phrase for many.
    """

    def __init__(
        self, *, names_files: bool, tell: Callable[[str], None] = say, name: str = ""
    ) -> None:
        """The `name` tells the counts of one job from those of another in the same run."""
        self.tell = tell
        self._name = name
        self.outcomes: Counter[Outcome] = Counter()
        self.pending = 0
        self.flags: Counter[Flag] = Counter()
        self.characters = 0
        self.counts: Counter[tuple[str, str]] = Counter()
        self._names_files = names_files
        self._flagged_lines = 0
        self._listed: dict[Flag, list[str]] = defaultdict(list)

    def note(self, file: str, line: int, flags: frozenset[Flag]) -> None:
        if not flags:
            return
        self._flagged_lines += 1
        for flag in sorted(flags):
            self.tell(f"lenbeam: {file}, line {line}: {FLAG_MEANINGS[flag]} [{flag}]")
            self.flags[flag] += 1
            if self.flags[flag] <= MOST_LISTED:
                self._listed[flag].append(f"{file}:{line}" if self._names_files else str(line))

    def list_pending(self, where: str, state: str, what: str) -> None:
        """This is the result of --check, so it goes to standard output."""
        self.pending += 1
        print(f"{where}: {state}: {what}")

    def close(self, *, tells_outcomes: bool) -> None:
        self._tell_total(self._flagged_lines, "flagged line", "flagged lines")
        for flag, lines in sorted(self._listed.items()):
            message = f"  {flag}: line {', '.join(lines)}"
            unlisted = self.flags[flag] - len(lines)
            if unlisted:
                message += f" and {unlisted:,} more"
            self.tell(message)
        for (one, many), total in self.counts.items():
            self._tell_total(total, one, many)
        if tells_outcomes and self.outcomes:
            counts = ", ".join(f"{self.outcomes[outcome]:,} {outcome}" for outcome in Outcome)
            self.tell(f"lenbeam: {self._name}: {counts}" if self._name else f"lenbeam: {counts}")

    def _tell_total(self, total: int, one: str, many: str) -> None:
        if total:
            self.tell(f"lenbeam: {total:,} {one if total == 1 else many}")
