"""Tells which of a memory's languages is the source, and which the target."""

import functools
from collections.abc import Sequence

from lenbeam.formats.document import FileLanguages
from lenbeam.languages import matching
from lenbeam.translate.memory.entries import Forms, Text

Found = tuple[str, Text, Text | Forms]  # The target's code, if the file has it, and an entry.


class Sides:
    """The target is empty if the model does not name its languages, and nor did the caller."""

    def __init__(self, languages: FileLanguages) -> None:
        self.languages = languages
        self.target = languages.tag() or languages.asked
        self.pairs = functools.cache(self._pairs)

    def is_target(self, code: str) -> bool:
        """Another region will do, but not another script. A file may name no language."""
        return not code or not self.target or bool(matching(self.target, [_as_tag(code)]))

    def _is_source(self, code: str) -> bool:
        return not code or bool(matching(self.languages.source, [_as_tag(code)], reading=True))

    def _pairs(self, codes: Sequence[str]) -> list[tuple[int, int]]:
        """Returns the index of a source and of a target, for each such pair among those codes."""
        if not self.target:  # Only their order tells.
            return [(0, 1)] if len(codes) == 2 else []
        sources = [index for index, code in enumerate(codes) if self._is_source(code)]
        targets = [index for index, code in enumerate(codes) if self.is_target(code)]
        pairs = [(source, target) for source in sources for target in targets if source != target]
        return [(0, 1)] if (0, 1) in pairs and (1, 0) in pairs else pairs


def _as_tag(code: str) -> str:
    """gettext has codes such as sr_RS@latin and de_DE.UTF-8."""
    locale, _, modifier = code.partition("@")
    language, *region = locale.partition(".")[0].replace("_", "-").split("-")
    script = {"latin": ["Latn"], "cyrillic": ["Cyrl"]}.get(modifier, [])
    return "-".join([language, *script, *region])
