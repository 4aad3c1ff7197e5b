"""Transcribes the recordings whose outputs are not up to date, and writes each output whole.

An output has a record, as a translation has. So a second run skips what is done, and replaces only
what lenbeam itself wrote.
"""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash
from tqdm import tqdm

from lenbeam._util.outputs import writing
from lenbeam._util.progress import say
from lenbeam.errors import AudioError, LenbeamError
from lenbeam.jobs.locks import lock_file
from lenbeam.jobs.pair import STDIN, FilePair
from lenbeam.jobs.recordings.translation import TranscriptTranslator
from lenbeam.jobs.rerun.output import Output
from lenbeam.jobs.rerun.planning import refusal
from lenbeam.jobs.rerun.record import Record, hash_of
from lenbeam.jobs.snapshot import Snapshot
from lenbeam.results import FLAG_MEANINGS, Flag, Transcript
from lenbeam.speech import call
from lenbeam.speech.audio import Recording, clock
from lenbeam.speech.search import SpeechSettings
from lenbeam.speech.writing import WRITERS

SPEECH_FLAG_MEANINGS = {
    Flag.TOO_SHORT: "the transcript is far shorter than the sound suggests",
    Flag.LOOP: "the transcript repeats itself, or is far longer than the sound suggests",
}
_BAR = "{l_bar}{bar}| {n:.0f}/{total:.0f} s [{elapsed}<{remaining}]"
_BAR_WITHOUT_TOTAL = "{desc}: {n:.0f} s [{elapsed}]"


@dataclass(frozen=True, kw_only=True)
class RecordingJob:
    """What `lenbeam transcribe` is asked to do.

    Attributes:
        identity: All the options on which an output depends, as text.
        force: Whether to transcribe each recording again, and to replace whatever is there.
    """

    pairs: list[FilePair]
    format: str
    is_folder: bool
    identity: str
    force: bool


def run_recordings(
    job: RecordingJob, load: Callable[[], tuple[SpeechSettings, TranscriptTranslator | None]]
) -> int:
    """Returns how many recordings have failed. Each says why, and the others go on.

    `load` opens the models. It is not called if there is nothing to do.
    """
    failures = 0
    pending = []
    for pair in job.pairs:
        try:
            file = _RecordingFile(job, pair)
            if file.is_pending():
                pending.append(file)
            else:
                say(f"lenbeam: {pair.output_name} is up to date")
        except LenbeamError as error:
            say(f"lenbeam: {error}")
            failures += 1
    if pending:
        for failure in _Run(*load()).errors(pending):
            say(f"lenbeam: {failure}")
            failures += 1
    return failures


class _RecordingFile:
    def __init__(self, job: RecordingJob, pair: FilePair) -> None:
        self.job = job
        self.pair = pair
        self._digest = Snapshot(pair.open_input).digest if pair.can_reread_input() else None
        self._output = None
        if pair.can_replace_output():
            path = Path(pair.output_name)
            with writing(path):
                if job.is_folder:
                    path.parent.mkdir(parents=True, exist_ok=True)
                with lock_file(path):  # This also shows that it can be written.
                    Output(pair).clear_up()
            self._output = Output(pair)

    def is_pending(self) -> bool:
        """Raises RefusalError if the output is not lenbeam's to replace."""
        output = self._output
        if output is None or self.job.force:
            return True
        record = output.record
        is_transcript = record is not None and record.format == self._recorded_format()
        if record and is_transcript and Path(output.name).exists():
            is_same_job = record.settings == hash_of(self.job.identity)
            if is_same_job and self._digest and record.source == self._digest:
                return False
        if output.digest and not is_transcript:
            raise refusal(output, "lenbeam did not write it as such a transcript")
        if output.digest and not output.is_unedited:
            raise refusal(output, "it has been edited")
        if output.is_read_only():
            raise refusal(output, "it is read-only")
        return True

    def write(self, text: str, language: str | None, model: str) -> None:
        content = text.encode()
        if self._output is None:
            with self.pair.open_output() as stream:
                stream.write(content)
            return
        record = Record(
            format=self._recorded_format(),
            is_verbatim=False,
            source_language="",
            target_language=language or "",
            settings=hash_of(self.job.identity),
            model=hash_of(model),
            source=self._digest,
            output=xxhash.xxh3_128_hexdigest(content),
        )
        path = Path(self.pair.output_name)
        with writing(path), lock_file(path), self._output.replacing(lambda: record) as file:
            file.write(content)

    def _recorded_format(self) -> str:
        return f"transcript-{self.job.format}"


class _Run:
    def __init__(self, settings: SpeechSettings, translator: TranscriptTranslator | None) -> None:
        self._settings = settings
        self._translator = translator
        self._check_language = functools.cache(translator.check) if translator else None

    def errors(self, files: list[_RecordingFile]) -> Iterator[LenbeamError]:
        """Transcribes and writes them all, and yields the error of each that fails."""
        self._check(self._settings.language)
        with ExitStack() as stack:
            recordings = [_recording(file.pair) for file in files]
            steps = stack.enter_context(closing(call.transcribe(self._settings, recordings)))
            bar = stack.enter_context(
                tqdm(disable=not sys.stderr.isatty(), leave=False, bar_format="{desc}")
            )
            for step in steps:
                file = files[step.number]
                _show(bar, file.pair.name, step.seconds, step.total)
                if len(files) == 1:
                    self._check(step.language)
                if isinstance(step.outcome, AudioError):
                    yield step.outcome
                elif step.outcome:
                    bar.reset()
                    try:
                        self._write(file, step.outcome)
                    except LenbeamError as error:
                        is_named = file.pair.output_name in str(error)
                        yield error if is_named else LenbeamError(f"{file.pair.name}: {error}")

    def _written_language(self, spoken: str | None) -> str | None:
        return "en" if self._settings.task == "translate" else spoken

    def _check(self, spoken: str | None) -> None:
        language = self._written_language(spoken)
        if language and self._check_language:
            self._check_language(language)

    def _write(self, file: _RecordingFile, transcript: Transcript) -> None:
        name, format = file.pair.name, file.job.format
        if not (transcript.segments or transcript.left_out):
            say(f"lenbeam: {name} has no speech")
        told = None
        for segment in transcript.segments:
            if (segment.flags, segment.confidence) != told:  # Once for a window that loops.
                _tell_flags(name, SPEECH_FLAG_MEANINGS, segment.start, segment.flags)
            told = segment.flags, segment.confidence

        language = self._written_language(transcript.language)
        translator = self._translator
        if translator and language and transcript.segments and translator.is_needed(language):
            tell = functools.partial(_tell_flags, name, FLAG_MEANINGS)
            text = translator.written(transcript, language, format, tell)
            language = translator.target
        else:
            text = "".join(WRITERS[format](transcript))
        file.write(text, language, self._settings.model.name)


def _recording(pair: FilePair) -> Recording:
    if pair.input != STDIN:
        return Recording(pair.input_name, pair.name)
    # With no buffer, whose lock the reading thread might hold at exit.
    return Recording(open(STDIN, "rb", buffering=0, closefd=False), pair.name)


def _show(bar: "tqdm[Any]", name: str, seconds: float, total: float | None) -> None:
    if not bar.disable:
        bar.set_description_str(name, refresh=False)
        bar.total = total
        bar.bar_format = _BAR if total else _BAR_WITHOUT_TOTAL
        bar.update(seconds - bar.n)


def _tell_flags(
    name: str, meanings: Mapping[Flag, str], seconds: float, flags: frozenset[Flag]
) -> None:
    for flag in sorted(flags):
        say(f"lenbeam: {name}, at {clock(seconds)}: {meanings[flag]} [{flag}]")
