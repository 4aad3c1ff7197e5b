"""An input and its output. Each is a file, a pipe, a device or a standard stream."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lenbeam._util.files import file_state, open_input
from lenbeam._util.outputs import is_stream, replacing, writing
from lenbeam.formats.document import Source

STANDARD_STREAM = "-"
STDIN = 0
STDOUT = 1
STDERR = 2

File = str | Path | int  # A number is a descriptor.
_STREAM_NAMES: dict[File, str] = {
    STDIN: "standard input",
    STDOUT: "standard output",
    STDERR: "standard error",
}


class FilePair(NamedTuple):
    """The names are as the user gave them."""

    input_name: str
    output_name: str

    @property
    def input(self) -> File:
        return STDIN if self.input_name == STANDARD_STREAM else self.input_name

    @property
    def output(self) -> File:
        return STDOUT if self.output_name == STANDARD_STREAM else self.output_name

    @property
    def name(self) -> str:
        """What messages call the input."""
        return name_of(self.input)

    def can_reread_input(self) -> bool:
        return file_state(self.input) is not None

    def can_replace_output(self) -> bool:
        return self.output != STDOUT and not is_stream(Path(self.output_name))

    def is_in_place(self) -> bool:
        """Tells whether both are one entry of one folder. Two names of one file are not."""
        source, output = Path(self.input_name), Path(self.output_name)
        if self.input == STDIN or source.name != output.name:
            return False
        try:
            return source.parent.samefile(output.parent) and self.can_replace_output()
        except OSError:  # The output's folder is still to be made.
            return False

    def source(self, encoding: str) -> Source:
        return Source(self.name, self.open_input, encoding)

    def output_extension(self) -> str:
        return Path(self.output_name).suffix.lower()

    @contextmanager
    def open_input(self) -> Iterator[BinaryIO]:
        # Not sys.stdin: at exit, Python would wait for the thread that reads it.
        path = os.dup(STDIN) if self.input == STDIN else self.input_name
        with open_input(path, self.name) as file:
            start = file.tell() if self.can_reread_input() else None
            yield file
            if start is not None:  # Standard input shares its position, and is read again.
                os.lseek(file.fileno(), start, os.SEEK_SET)

    @contextmanager
    def open_output(self) -> Iterator[BinaryIO]:
        """A file is replaced only if the block ends well."""
        with writing(name_of(self.output)):
            if self.can_replace_output():
                with replacing(Path(self.output_name), alone=True) as file:
                    yield file
                return
            is_named = self.output != STDOUT
            # Appending starts with a seek, which Windows may refuse on a pipe.
            with open(self.output, "ab" if is_named else "wb", closefd=is_named) as stream:
                try:
                    yield stream
                except SystemExit:
                    stream.raw.close()  # Or closing would wait for a reader that has stalled.
                    raise


def name_of(file: File) -> str:
    return _STREAM_NAMES.get(file, str(file))


def identity(file: File) -> tuple[int, int] | None:
    """Returns the same for all the names of a regular file, and None for anything else."""
    state = file_state(file)
    return (state.st_dev, state.st_ino) if state else None
