"""Finds the files of a job, and refuses any output that would harm an input."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lenbeam._util.checks import check_path
from lenbeam._util.files import open_input
from lenbeam._util.outputs import FOLDER_JOURNAL, hidden_file, hidden_files
from lenbeam.errors import LenbeamError, OptionError
from lenbeam.jobs.pair import STANDARD_STREAM, STDERR, STDIN, File, FilePair, identity, name_of
from lenbeam.jobs.selection import Selection


def names_folder(name: str) -> bool:
    return name != STANDARD_STREAM and Path(name).is_dir()


def visible_in(folder: Path) -> list[Path]:
    """Lists its files and folders in order, without the hidden ones."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise LenbeamError(f"cannot read {folder}: {error.strerror}") from None


def check_output_of_folder(input_name: str, output_name: str) -> None:
    if output_name == STANDARD_STREAM or Path(output_name).is_file():
        raise OptionError(f"{input_name} is a folder, so -o must name a folder too")


def pair_of_file(input_name: str, output_name: str) -> FilePair:
    if output_name.endswith(("/", os.sep)) or names_folder(output_name):
        raise OptionError(f"cannot write {output_name}: it names a folder")
    if input_name != STANDARD_STREAM and not os.access(input_name, os.R_OK):
        open_input(input_name, input_name).close()  # It says why not.
    return FilePair(input_name, output_name)


def pairs_of_folder(input_name: str, output_name: str, selection: Selection) -> list[FilePair]:
    """Each file that is not excluded gets an output of the same name."""
    check_output_of_folder(input_name, output_name)
    folder = _InputFolder(Path(input_name), Path(output_name), selection)
    pairs = [
        FilePair(str(path), str(Path(output_name, path.relative_to(input_name))))
        for path in folder.files_in(Path(input_name))
    ]
    if not pairs:
        others = "" if selection.is_default() else " that are not excluded"
        raise OptionError(f"the folder {input_name} has no files{others}")
    folder.check_outputs([pair.output_name for pair in pairs])
    return pairs


class _InputFolder:
    def __init__(self, root: Path, output: Path, selection: Selection) -> None:
        self._root = root
        self._real_root = root.resolve()
        self._output = output.resolve()
        self._selection = selection

    def files_in(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Yields those that are not hidden, through links too. `above` has the folders so far."""
        real_folder = folder.resolve()
        if real_folder in above:
            raise OptionError(f"cannot read {folder}: it is a link to a folder that holds it")
        if self._output.is_relative_to(real_folder):
            within = folder.relative_to(self._root) / self._output.relative_to(real_folder)
            if not self._is_excluded(within, is_folder=True):
                raise OptionError(
                    f"{self._output} must lie outside {folder}, or it would be translated too."
                    " --exclude can leave it out"
                )
        for path in visible_in(folder):
            relative = path.relative_to(self._root)
            if self._selection.excludes(relative, path.is_dir()):
                continue
            if path.is_dir():
                yield from self.files_in(path, (*above, real_folder))
            elif path.is_file():
                yield path
            elif path.exists():
                raise OptionError(f"cannot read {path}: it is not a regular file")
            else:
                raise OptionError(f"cannot read {path}: it is a link that leads nowhere")

    def check_outputs(self, names: list[str]) -> None:
        """An output may be a link, and so lead anywhere."""
        names_by_path: dict[Path, str] = {}
        for name in names:
            path = check_path("an output", name).resolve()
            if self._is_among_inputs(path):
                raise OptionError(f"cannot write {name}: it lies among the inputs, in {self._root}")
            if path.is_dir():
                raise OptionError(f"cannot write {name}: it names a folder")
            if path in names_by_path:
                other_name = names_by_path[path]
                raise OptionError(f"cannot write both {other_name} and {name}: they are one file")
            names_by_path[path] = name

    def _is_among_inputs(self, path: Path) -> bool:
        if not path.is_relative_to(self._real_root):
            return False
        return not self._is_excluded(path.relative_to(self._real_root), is_folder=False)

    def _is_excluded(self, relative: Path, *, is_folder: bool) -> bool:
        """The folder itself never is."""
        return bool(relative.parts) and self._selection.excludes(relative, is_folder)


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
    hidden = [hidden_file(output_name, FOLDER_JOURNAL)]
    for pair in filter(FilePair.can_replace_output, pairs):
        hidden += hidden_files(pair.output_name)

    outputs = [pair.output for pair in pairs]
    check_apart(other_inputs, [*hidden, *outputs])
    inputs = [pair.input for pair in pairs]
    outputs_elsewhere = [pair.output for pair in pairs if not pair.is_in_place()]
    check_apart(inputs, [*hidden, *outputs_elsewhere])
