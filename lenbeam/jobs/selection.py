"""Which files of a folder a job takes. The patterns are those of .gitignore."""

from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

from lenbeam.errors import OptionError

Patterns = str | Iterable[str]


class Selection:
    """Its paths are relative to the folder.

    Attributes:
        copies_others: Whether to copy the files that are neither translated nor excluded.
    """

    def __init__(
        self,
        folder: str = "",
        include: Patterns = (),
        exclude: Patterns = (),
        *,
        copies_others: bool = False,
    ) -> None:
        self._included = _matcher("--include", include, folder)
        self._excluded = _matcher("--exclude", exclude, folder)
        self.copies_others = copies_others

    def is_default(self) -> bool:
        return not (self._included or self._excluded or self.copies_others)

    def includes(self, path: PurePath) -> bool:
        return self._included is None or self._included(path.as_posix())

    def excludes(self, path: PurePath, is_folder: bool = False) -> bool:
        ending = "/" if is_folder else ""
        return self._excluded is not None and self._excluded(path.as_posix() + ending)


def _matcher(option: str, patterns: Patterns, folder: str) -> Callable[[str], bool] | None:
    """A pattern may also begin with the folder's own name, as a shell completes it."""
    is_list = isinstance(patterns, Iterable) and not isinstance(patterns, str)
    lines = []
    for pattern in patterns if is_list else [patterns]:
        if not isinstance(pattern, str) or not pattern.strip():
            raise OptionError(f"{option} must be a pattern such as '*.md', not {pattern!r:.60}")
        anchored = pattern.removeprefix("./")
        for_folder = anchored.removeprefix(f"{Path(folder).as_posix()}/")
        lines += [pattern] if for_folder == pattern else [pattern, f"/{for_folder}"]
    if not lines:
        return None
    from pathspec import GitIgnoreSpec  # Few jobs need it.

    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except ValueError as error:
        raise OptionError(f"{option} has a pattern that cannot be read: {error}") from None
