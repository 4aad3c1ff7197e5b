"""What a job is asked to do, and all that can be refused before a model is loaded."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lenbeam._util.checks import check_choice, check_path
from lenbeam.errors import OptionError
from lenbeam.formats import FORMATS, format_of
from lenbeam.formats.document import FormatOptions
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.paths import names_folder, pair_of_file, pairs_of_folder
from lenbeam.jobs.selection import Selection
from lenbeam.speech.extensions import MEDIA_EXTENSIONS


@dataclass(frozen=True, kw_only=True)
class FileJob:
    """Make one with `prepare`.

    Attributes:
        formats: The files to translate, in order, each with the name of its format.
        others: The other files of a folder, unless they are excluded. They are copied or skipped.
        unsupported: The names of those that were to be translated, and cannot be.
        input_name, output_name: Of the file, or of the folder.
        requested_format: The format that the user named, if any.
        describes: Whether to write facts in JSON, in place of the format's own output.
        force: Whether to redo lenbeam's own texts, and to replace what cannot be merged.
        checks: Whether only to list what is missing or stale.
        keeps_records: Whether a new output gets a record.
        shared_memories: Those that the jobs for other target languages use too.
    """

    formats: dict[FilePair, str]
    others: list[FilePair]
    unsupported: list[str]
    selection: Selection
    input_name: str
    output_name: str
    is_folder: bool
    requested_format: str | None
    format_options: FormatOptions
    encoding: str
    describes: bool
    force: bool
    checks: bool
    keeps_records: bool
    shared_memories: Collection[Path]

    @classmethod
    def prepare(
        cls,
        input_name: str,
        output_name: str,
        requested_format: str | None,
        format_options: FormatOptions,
        encoding: str,
        *,
        describes: bool = False,
        resume: bool = False,
        force: bool = False,
        checks: bool = False,
        keeps_records: bool = True,
        shared_memories: Collection[Path] = (),
        selection: Selection | None = None,
    ) -> Self:
        """Finds the files, and raises a LenbeamError for a bad name or option.

        Every job that can be resumed is, so `resume` only insists that this one can.
        """
        if requested_format is not None:
            check_choice("format", requested_format, tuple(FORMATS))
        _check_encoding(encoding)
        check_path("-i", input_name)
        check_path("-o", output_name)
        is_folder = names_folder(input_name)
        selection = selection or Selection()
        if is_folder:
            pairs = pairs_of_folder(input_name, output_name, selection)
            included = _included(pairs, input_name, selection)
        elif selection.is_default():
            included = pairs = [pair_of_file(input_name, output_name)]
        else:
            raise OptionError("--include, --exclude and --copy-others need a folder for -i")

        formats = {}
        unsupported = []
        for pair in included:
            format_name = format_of(pair.input_name, requested_format, in_folder=is_folder)
            if format_name:
                formats[pair] = format_name
            else:
                unsupported.append(pair.input_name)
        if not formats:
            raise _not_supported(input_name, unsupported[0])
        _check_options_apply(format_options, set(formats.values()))
        job = cls(
            formats=formats,
            others=[pair for pair in pairs if pair not in formats],
            unsupported=unsupported,
            selection=selection,
            input_name=input_name,
            output_name=output_name,
            is_folder=is_folder,
            requested_format=requested_format,
            format_options=format_options,
            encoding=encoding,
            describes=describes,
            force=force,
            checks=checks,
            keeps_records=keeps_records,
            shared_memories=shared_memories,
        )
        if resume and not job.is_resumable():
            raise OptionError("--resume needs a file or a folder for both -i and -o")
        if checks and force:
            raise OptionError("--check writes nothing, so it does not go with --force")
        return job

    @property
    def pairs(self) -> list[FilePair]:
        return list(self.formats)

    @property
    def copied(self) -> list[FilePair]:
        return self.others if self.selection.copies_others else []

    @property
    def written(self) -> list[FilePair]:
        return [*self.formats, *self.copied]

    @property
    def all_pairs(self) -> list[FilePair]:
        return [*self.formats, *self.others]

    def is_resumable(self) -> bool:
        """Tells whether it reads and writes only files."""
        return all(pair.can_reread_input() and pair.can_replace_output() for pair in self.formats)


def _included(pairs: list[FilePair], folder: str, selection: Selection) -> list[FilePair]:
    included = [
        each for each in pairs if selection.includes(Path(each.input_name).relative_to(folder))
    ]
    if not included:
        raise OptionError(f"--include matches no file in {folder}")
    return included


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError, ValueError):
        raise OptionError(f"there is no text encoding {encoding!r}") from None


def _not_supported(input_name: str, example: str) -> OptionError:
    if format_of(example) == "yaml":
        return OptionError(
            f"{input_name} has only files such as {example}, which seems to hold settings."
            " If it is a catalogue, give --format yaml"
        )
    subject = f"{input_name} is"
    if example != input_name:
        subject = f"{input_name} has only files such as {example},"
    extension = Path(example).suffix or "no extension"
    advice = "With --format text, lenbeam translates each line as plain text"
    if extension.lower() in MEDIA_EXTENSIONS:
        advice = "For sound or video, use `lenbeam transcribe`, or lenbeam.Transcriber"
    return OptionError(f"{subject} of a format ({extension}) that is not supported. {advice}")


def _check_options_apply(options: FormatOptions, format_names: Collection[str]) -> None:
    """Refuses an option of some formats if the job has a file of none of them."""
    for option, value in vars(options).items():
        if value is None or value is False:
            continue
        owners = [name for name, row in FORMATS.items() if option in row.options]
        if owners and not any(owner in format_names for owner in owners):
            flag = option.replace("_", "-")
            raise OptionError(f"--{flag} is for --format {' or '.join(owners)}")
