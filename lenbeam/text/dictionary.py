"""A dictionary file: on each line a source word, a tab, and its translation."""

import unicodedata
from pathlib import Path

from lenbeam._util.files import LineError, stream_file


def read_dictionary(path: Path) -> dict[str, str]:
    """Of several lines for one word, the first holds. Two single words need only a space."""
    entries: dict[str, str] = {}
    for number, line in enumerate(stream_file(path), 1):
        if not line.strip():
            continue
        parts = [part.strip() for part in line.strip().split("\t" if "\t" in line else None)]
        if len(parts) != 2:
            cause = f"must be a word, a tab and its translation, not {line!r:.60}"
            raise LineError(str(path), number, cause)
        if len(parts[0].split()) != 1:
            raise LineError(str(path), number, f"{parts[0]!r:.60} is not a single word")
        entries.setdefault(unicodedata.normalize("NFC", parts[0]), " ".join(parts[1].split()))
    return entries
