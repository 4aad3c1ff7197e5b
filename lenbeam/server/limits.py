"""What an operator may bound. Each field is a flag of `lenbeam serve`."""

from dataclasses import dataclass, field
from typing import Any


def _limit(default: int, meaning: str, lowest: int = 1) -> Any:
    return field(default=default, metadata={"meaning": meaning, "lowest": lowest})


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_body: int = _limit(1_000_000, "Bytes in a request.")
    max_upload: int = _limit(20_000_000, "Bytes in a request with a file or a glossary.")
    max_texts: int = _limit(1000, "Texts in a request.")
    max_rate: int = _limit(0, "Requests a minute for each key, or address. 0 is no limit.", 0)
    max_queue: int = _limit(256, "Requests that are being translated, or wait for it.")
    max_documents: int = _limit(16, "Files that are being translated, or wait for it.")
    max_audio: int = _limit(14_400, "Seconds in a recording.")
    max_storage: int = _limit(1_000_000_000, "Bytes that all files take in the data folder.")
    max_glossaries: int = _limit(1000, "Glossaries for each key.", 0)
    keep_files: int = _limit(1800, "Seconds until a translated file is removed.")
    stop_timeout: int = _limit(30, "Seconds that work under way gets after SIGTERM.", 0)
