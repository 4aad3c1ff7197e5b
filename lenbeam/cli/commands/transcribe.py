"""lenbeam transcribe"""

import os
import sys
from pathlib import Path
from typing import Any

import click

from lenbeam import OptionError, Transcriber, Translator
from lenbeam._util.checks import require_extra
from lenbeam._util.progress import say
from lenbeam.cli import process, shared
from lenbeam.cli.sections import CommandWithSections
from lenbeam.formats.document import FormatOptions
from lenbeam.jobs.paths import check_apart, names_folder
from lenbeam.jobs.recordings.files import EXTENSIONS, output_format, recording_pairs
from lenbeam.options import PRESETS
from lenbeam.transcriber import TASKS, settings_for

SECTIONS = {
    "Common options": "--model --input --output --format --from --preset --force",
    "Translate it": "--to --translator --glossary --max-cps --retime --task",
    "The transcript": "--prompt --words --beam",
    "The machine": "--threads --precision --device",
}
EXAMPLES = """\b
Examples:
  lenbeam transcribe talk.mp4 --model openai/whisper-base -o talk.srt
  lenbeam transcribe talk.mp4 --model openai/whisper-base --to de -o talk.de.srt
  lenbeam transcribe recordings --model openai/whisper-small --format vtt -o subtitles
"""


@click.command(
    cls=CommandWithSections,
    sections=SECTIONS,
    epilog=EXAMPLES,
    short_help="Transcribe sound or video, as text or subtitles.",
)
@shared.place_options
@click.option(
    "--model",
    metavar="MODEL",
    required=True,
    help="Whisper, such as openai/whisper-base, or its folder.",
)
@click.option(
    "--format", type=click.Choice(list(EXTENSIONS)), help="[default: by -o's extension, or text]"
)
@click.option(
    "--from", "--source", "source", metavar="CODE", help="The language spoken.  [default: detected]"
)
@click.option(
    "--to",
    "--target",
    "target",
    metavar="CODE",
    help="Translate the transcript into this language.",
)
@click.option(
    "--translator", metavar="MODEL", help="The model that translates.  [default: the catalogue's]"
)
@shared.glossary_option
@shared.reading_speed_options
@click.option(
    "--task",
    type=click.Choice(TASKS),
    default="transcribe",
    help="translate has Whisper itself write English.",
)
@click.option("--prompt", help="Text that shows how to spell names and terms.")
@click.option("--words", is_flag=True, help="For jsonl: give each word's times.")
@click.option(
    "--beam", default=5, show_default=True, help="How many hypotheses to keep, from 1 to 64."
)
@click.option(
    "--preset",
    type=click.Choice(PRESETS),
    default="exact",
    help="fast is far quicker on short clips, with nearly the same words.",
)
@click.option("--force", is_flag=True, help="Transcribe again, and replace any output.")
@click.option("--precision", metavar="NAME", help="As for translate.")
@click.option("--device", metavar="NAME", default="cpu", help="As for translate.")
@shared.threads_option
def transcribe(
    *,
    input_argument: str | None,
    input_path: str,
    output_path: str,
    force: bool,
    threads: int | None,
    **options: Any,
) -> None:
    """Transcribe a file of sound or video, or a folder of them, and perhaps translate it."""
    require_extra("transcribe", "av", extra="speech")
    from lenbeam.jobs.recordings.run import RecordingJob, run_recordings
    from lenbeam.jobs.recordings.translation import SUBTITLES, TranscriptTranslator

    input_path = shared.named_input(input_argument, input_path)
    format = options["format"] = output_format(input_path, output_path, options["format"])
    format_options = FormatOptions(max_cps=options["max_cps"], retime=options["retime"])
    _check_options_apply(options, is_subtitles=format in SUBTITLES)
    if input_path == "-" and os.isatty(0):
        raise OptionError("give a file of sound or video, or a folder of them")
    pairs, others = recording_pairs(input_path, output_path, format)
    glossary: Path | None = options["glossary"]
    check_apart([glossary] if glossary else [], [pair.output for pair in pairs])
    if others:
        say(f"lenbeam: skipping {others:,} of the folder's files, which are not sound or video")
    if all(pair.can_reread_input() and pair.can_replace_output() for pair in pairs):
        process.outlive_terminal()

    def load() -> tuple[Any, TranscriptTranslator | None]:
        placement = {"device": options["device"], "precision": options["precision"]}
        with process.libraries_silenced():
            transcriber = Transcriber(options["model"], threads=threads, **placement)
        settings = settings_for(
            transcriber,
            language=options["source"],
            words=options["words"] or format in SUBTITLES,
            **{name: options[name] for name in ("task", "beam", "preset", "prompt")},
        )
        target = options["target"]
        if target is None:
            return settings, None
        with process.libraries_silenced():
            translator = Translator(
                options["translator"], target=target, threads=threads, **placement
            )
        of_calls = {"glossary": glossary, "preset": options["preset"]}
        return settings, TranscriptTranslator(translator, target, of_calls, format_options)

    identity = options | {"glossary": glossary and glossary.read_bytes()}
    job = RecordingJob(
        pairs=pairs,
        format=format,
        is_folder=names_folder(input_path),
        identity=repr(sorted(identity.items())),
        force=force,
    )
    failures = run_recordings(job, load)
    if failures:
        if len(pairs) > 1:
            say(f"lenbeam: {failures:,} of {len(pairs):,} recordings failed")
        sys.exit(process.BAD_INPUT)


def _check_options_apply(options: dict[str, Any], *, is_subtitles: bool) -> None:
    for name in "translator", "glossary", "max_cps":
        if options[name] is not None and options["target"] is None:
            raise OptionError(f"--{name.replace('_', '-')} is for a translation, so it needs --to")
    if options["max_cps"] is not None and not is_subtitles:
        raise OptionError("--max-cps is for --format srt or vtt")
    if options["words"] and (options["format"] != "jsonl" or options["target"]):
        raise OptionError("--words is for --format jsonl, without --to")
