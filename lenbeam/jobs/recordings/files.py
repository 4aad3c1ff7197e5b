"""Finds the recordings of a job, and gives each an output."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lenbeam._util.checks import check_path
from lenbeam._util.outputs import hidden_files
from lenbeam.errors import OptionError
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.paths import (
    check_apart,
    check_output_of_folder,
    names_folder,
    pair_of_file,
    visible_in,
)
from lenbeam.speech.extensions import MEDIA_EXTENSIONS

EXTENSIONS = {"text": ".txt", "srt": ".srt", "vtt": ".vtt", "jsonl": ".jsonl"}


def output_format(input_name: str, output_name: str, requested: str | None) -> str:
    extension = Path(output_name).suffix.lower()
    if requested or not extension or names_folder(input_name):
        return requested or "text"
    for name, own in EXTENSIONS.items():
        if extension == own:
            return name
    known = ", ".join(EXTENSIONS.values())
    raise OptionError(f"a transcript is not written as {extension}: use {known}, or give --format")


def recording_pairs(input_name: str, output_name: str, format: str) -> tuple[list[FilePair], int]:
    """Returns them, and how many other files a folder has. Outputs may lie beside the inputs."""
    check_path("-i", input_name)
    check_path("-o", output_name)
    if names_folder(input_name):
        files = list(_files_in(Path(input_name)))
        media = [path for path in files if path.suffix.lower() in MEDIA_EXTENSIONS]
        pairs = _pairs_of_folder(media, input_name, output_name, EXTENSIONS[format])
        others = len(files) - len(media)
    else:
        pairs, others = [pair_of_file(input_name, output_name)], 0
    written = [pair.output for pair in pairs]
    for pair in filter(FilePair.can_replace_output, pairs):
        written += hidden_files(pair.output_name)
    check_apart([pair.input for pair in pairs], written)
    return pairs, others


def _files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yields those that are not hidden. A dead link is among them, and will fail alone."""
    if folder.resolve() in above:  # A link to a folder that holds it has nothing new.
        return
    for path in visible_in(folder):
        if path.is_dir():
            yield from _files_in(path, (*above, folder.resolve()))
        elif path.is_file() or not path.exists():
            yield path


def _pairs_of_folder(
    media: list[Path], input_name: str, output_name: str, extension: str
) -> list[FilePair]:
    """talk.mp4 becomes talk.srt, or talk.mp4.srt if there is also a talk.mp3."""
    check_output_of_folder(input_name, output_name)
    if not media:
        raise OptionError(f"the folder {input_name} has no files of sound or video")

    def folded(path: Path) -> str:  # Some file systems ignore case.
        return str(path).casefold()

    uses = Counter(folded(name) for path in media for name in (path, path.with_suffix("")))
    pairs = []
    for path in media:
        stem = path.with_suffix("")
        name = (stem if uses[folded(stem)] == 1 else path).relative_to(input_name)
        pairs.append(FilePair(str(path), f"{Path(output_name, name)}{extension}"))
    return pairs
