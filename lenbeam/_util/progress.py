"""What a long job says on standard error."""

import sys

from tqdm import tqdm


def say(message: str) -> None:
    """Writes a line without breaking a progress bar."""
    tqdm.write(message, sys.stderr)


def say_nothing(message: str) -> None:
    """In place of `say`, for all but one process of a job."""


def printable(text: str) -> str:
    """Returns a stranger's text with escapes in place of all that could steer a terminal."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )
