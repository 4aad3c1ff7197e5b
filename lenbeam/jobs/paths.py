"""Finds the files of a job, and refuses any output that would harm an input."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lenbeam._util.checks import check_path
from lenbeam._util.files import open_input
from lenbeam._util.outputs import FOLDER_JOURNAL, JOURNAL, NEXT_RECORD, PARTIAL, RECORD, hidden_file
from lenbeam.errors import OptionError
from lenbeam.jobs.pair import STANDARD_STREAM, STDERR, STDIN, File, FilePair, identity, name_of


def names_folder(name: str) -> bool:
    return name != STANDARD_STREAM and Path(name).is_dir()


def pair_of_file(input_name: str, output_name: str) -> FilePair:
    if output_name.endswith(("/", os.sep)) or names_folder(output_name):
        raise OptionError(f"cannot write {output_name}: it names a folder")
    if input_name != STANDARD_STREAM and not os.access(input_name, os.R_OK):
        open_input(input_name, input_name).close()  # It says why not.
    return FilePair(input_name, output_name)


def pairs_of_folder(input_name: str, output_name: str) -> list[FilePair]:
    """Each file gets an output of the same name."""
    input_folder = Path(input_name)
    output_folder = Path(output_name)
    if output_name == STANDARD_STREAM or output_folder.is_file():
        raise OptionError(f"{input_name} is a folder, so -o must name a folder too")
    pairs = [
        FilePair(str(path), str(output_folder / path.relative_to(input_folder)))
        for path in _files_in(input_folder, output_folder.resolve())
    ]
    if not pairs:
        raise OptionError(f"the folder {input_name} has no files")
    _check_outputs_of_folder([pair.output_name for pair in pairs], input_name)
    return pairs


def _files_in(folder: Path, output: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yields those that are not hidden, through links too. `above` has the folders on the way."""
    real_folder = folder.resolve()
    if real_folder in above:
        raise OptionError(f"cannot read {folder}: it is a link to a folder that holds it")
    if output.is_relative_to(real_folder):
        raise OptionError(f"{output} must lie outside {folder}, or it would be translated too")
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from _files_in(path, output, (*above, real_folder))
        elif path.is_file():
            yield path
        elif path.exists():
            raise OptionError(f"cannot read {path}: it is not a regular file")
        else:
            raise OptionError(f"cannot read {path}: it is a link that leads nowhere")


def _check_outputs_of_folder(names: list[str], input_name: str) -> None:
    """An output may be a link, and so lead anywhere."""
    input_folder = Path(input_name).resolve()
    names_by_path: dict[Path, str] = {}
    for name in names:
        path = check_path("an output", name).resolve()
        if path.is_relative_to(input_folder):
            raise OptionError(f"cannot write {name}: it lies among the inputs, in {input_name}")
        if path.is_dir():
            raise OptionError(f"cannot write {name}: it names a folder")
        if path in names_by_path:
            other_name = names_by_path[path]
            raise OptionError(f"cannot write both {other_name} and {name}: they are one file")
        names_by_path[path] = name


def check_apart(inputs: Iterable[File], outputs: Iterable[File]) -> None:
    """Refuses an output that is an input under any name. Standard error is an output too."""
    inputs_by_identity = {identity(file): file for file in inputs}
    inputs_by_identity.pop(None, None)
    for output in [*outputs, STDERR]:
        clash = inputs_by_identity.get(identity(output))
        if clash == STDIN:
            raise OptionError(f"cannot write {name_of(output)}: it is also standard input")
        if clash is not None:
            raise OptionError(f"cannot write {name_of(output)}: it is the input {clash}")


def check_job_apart(pairs: list[FilePair], output_name: str, other_inputs: list[Path]) -> None:
    """Checks all that a job writes, with its hidden files. A file may get its own translation."""
    hidden_files = []
    for pair in pairs:
        if pair.can_replace_output():
            endings = PARTIAL, JOURNAL, RECORD, NEXT_RECORD
            hidden_files += [hidden_file(pair.output_name, ending) for ending in endings]
    hidden_files.append(hidden_file(output_name, FOLDER_JOURNAL))

    outputs = [pair.output for pair in pairs]
    check_apart(other_inputs, [*hidden_files, *outputs])
    inputs = [pair.input for pair in pairs]
    outputs_elsewhere = [pair.output for pair in pairs if not pair.is_in_place()]
    check_apart(inputs, [*hidden_files, *outputs_elsewhere])
