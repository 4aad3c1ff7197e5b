"""Regular expressions that are compiled on first use. All at once would slow every start."""

from typing import Any, cast

import regex


class _Uncompiled:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(regex.compile(self.pattern, self._flags), name))
        return found


def pattern(source: str, flags: int = 0) -> regex.Pattern[str]:
    return cast(regex.Pattern[str], _Uncompiled(source, flags))
