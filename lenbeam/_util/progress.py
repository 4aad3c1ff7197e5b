"""What a long job says on standard error.

Only a terminal gets a bar. Elsewhere tqdm is not imported, which takes a tenth of a start.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    """Writes a line without breaking a progress bar."""
    if not sys.stderr.isatty():
        sys.stderr.write(f"{message}\n")
        return
    from tqdm import tqdm

    tqdm.write(message, sys.stderr)


@contextmanager
def counting_lines(total: int | None, *, is_shown: bool) -> Iterator[Callable[[], object]]:
    """Gives what to call after each line."""
    if not (is_shown and sys.stderr.isatty()):
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=" lines") as bar:
        yield bar.update


def say_nothing(message: str) -> None:
    """In place of `say`, for all but one process of a job."""


def printable(text: str) -> str:
    """Returns a stranger's text with escapes in place of all that could steer a terminal."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )
