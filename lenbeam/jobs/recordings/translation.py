"""Translates a transcript by its sentences. Subtitles go the way of any file of subtitles."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lenbeam._util.patterns import pattern
from lenbeam._util.progress import say_nothing
from lenbeam.formats.document import FormatOptions
from lenbeam.formats.subtitles.timestamps import TIMESTAMP, Timestamp
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.report import Report
from lenbeam.jobs.run import run_job
from lenbeam.languages import match_language
from lenbeam.results import Flag, Transcript
from lenbeam.speech.writing import WRITERS, in_whole_sentences, refitted
from lenbeam.translator import Translator, plan_for

SUBTITLES = "srt", "vtt"
_TIMESTAMP = pattern(TIMESTAMP)
TellFlags = Callable[[float, frozenset[Flag]], None]  # It is told when they are, in seconds.


@dataclass(frozen=True)
class TranscriptTranslator:
    translator: Translator
    target: str
    options: dict[str, Any]  # Of the translator's calls.
    format_options: FormatOptions

    def is_needed(self, language: str) -> bool:
        return match_language(language, [self.target], reading=True) is None

    def check(self, language: str) -> None:
        """Raises what a translation from that language would, before the long wait for it."""
        if self.is_needed(language):
            self.translator.translate(["1"], source=language, target=self.target, **self.options)

    def written(self, transcript: Transcript, language: str, format: str, tell: TellFlags) -> str:
        options: dict[str, Any] = self.options | {"source": language, "target": self.target}
        if format in SUBTITLES:
            return self._subtitles("".join(WRITERS[format](transcript)), format, options, tell)
        sentences = in_whole_sentences(transcript)
        translations = self.translator.translate([each.text for each in sentences], **options)
        segments = []
        for sentence, translation in zip(sentences, translations, strict=True):
            tell(sentence.start, translation.flags)
            flags = sentence.flags | translation.flags
            segments.append(replace(sentence, text=translation.text, flags=flags))
        translated = replace(transcript, language=self.target, segments=tuple(segments))
        return "".join(WRITERS[format](translated))

    def _subtitles(self, text: str, format: str, options: dict[str, Any], tell: TellFlags) -> str:
        with tempfile.TemporaryDirectory("-lenbeam") as folder:
            source, output = Path(folder, "transcript"), Path(folder, "translation")
            source.write_bytes(text.encode())
            job = FileJob.prepare(
                str(source), str(output), format, self.format_options, "UTF-8", keeps_records=False
            )
            plan = plan_for(self.translator, **options)
            run_job(job, plan, _CueReport(text, tell), progress=lambda done, total: None)
            return refitted(output.read_bytes().decode(), format, self.target)


class _CueReport(Report):
    """It names a cue by its time, since the user never sees the file that was translated."""

    def __init__(self, subtitles: str, tell: TellFlags) -> None:
        super().__init__(names_files=False, tell=say_nothing)
        self._lines = subtitles.split("\n")
        self._tell_flags = tell

    def note(self, file: str, line: int, flags: frozenset[Flag]) -> None:
        start = _TIMESTAMP.match(self._lines[line - 1])
        assert start  # A cue's line is that of its timing.
        self._tell_flags(Timestamp(start).time // 1000, flags)
