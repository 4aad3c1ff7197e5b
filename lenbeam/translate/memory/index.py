"""Entries by their keys. Finding a text costs the same however many there are."""

from collections.abc import Iterable
from pathlib import Path

from lenbeam.formats.messages.choices import may_have_choice
from lenbeam.translate.memory.entries import Entry, Forms, Text, key_of
from lenbeam.translate.memory.plural_forms import entries_of_choices

# Sources with one key differ only in their spans, their case or their final mark. The latest few
# serve any text that the others could, and each of the others still serves its very own text.
MOST_WITH_ONE_KEY = 8


class Memory:
    """Translations from one language into the `target` language, which is a short code.

    Attributes:
        conflicts: How many times a source came again with another translation. The later counts.
        unnamed: Its files that do not say which language their translations are in.
    """

    def __init__(self, target: str) -> None:
        self.target = target
        self.conflicts = 0
        self.unnamed: list[Path] = []
        self._targets: dict[Text, Text | Forms] = {}
        self._sources: dict[int, tuple[Text, ...]] = {}  # By the hash of their key.

    def __len__(self) -> int:
        return len(self._targets)

    def add(self, entries: Iterable[tuple[Text, Text | Forms]]) -> None:
        for source, target in entries:
            if isinstance(source, str) and may_have_choice(source):
                self._add_choices(source, target)
            else:
                self._add_one(source, target)

    def entries_like(self, key: str, spelled: Text) -> list[Entry]:
        """Returns those that may match a text with that key and that spelling, the latest last."""
        sources = self._sources.get(hash(key), ())
        if len(sources) == MOST_WITH_ONE_KEY and spelled in self._targets:
            sources += (spelled,)
        return [Entry(source, self._targets[source]) for source in sources]

    def _add_choices(self, source: str, target: Text | Forms) -> None:
        entries = [Entry(source, target)]
        if isinstance(target, str):
            entries = entries_of_choices(source, target, self.target) or entries
        for entry in entries:
            self._add_one(*entry)

    def _add_one(self, source: Text, target: Text | Forms) -> None:
        key = key_of(source)
        if not key:
            return
        key_hash = hash(key)
        others = self._sources.get(key_hash, ())
        if others:
            if self._targets.get(source, target) != target:
                self.conflicts += 1
            others = tuple(other for other in others if other != source)[1 - MOST_WITH_ONE_KEY :]
        self._sources[key_hash] = (*others, source)
        self._targets[source] = target
