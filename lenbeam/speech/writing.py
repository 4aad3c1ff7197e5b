"""Writes a transcript as text, SubRip, WebVTT or JSON Lines."""

import html
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.body import without_controls
from lenbeam.formats.subtitles.breaks import space_between
from lenbeam.formats.subtitles.cues import LONGEST_PAUSE, Timing
from lenbeam.formats.subtitles.subrip import ARROW, without_markup
from lenbeam.formats.subtitles.timestamps import TIMESTAMP, Timestamp, spelled_time
from lenbeam.results import SpeechSegment, Transcript
from lenbeam.speech.cues import MOST_LINES, NewCue, cues_of, cues_within, ends_sentence

LONGEST_SENTENCE = 60  # In seconds. The model may write no full stop for minutes.
_TIMESTAMP = pattern(TIMESTAMP)
_WRITTEN_CUE = pattern(rf"(?m)^(?P<timing>\S++ {ARROW} \S++)\n(?P<body>(?:.++\n)*+)")


def joined(texts: Iterable[str]) -> str:
    """With spaces between them, in a script that has spaces."""
    parts: list[str] = []
    for text in texts:
        parts += [space_between(parts[-1], text), text] if parts else [text]
    return "".join(parts)


def in_whole_sentences(transcript: Transcript) -> list[SpeechSegment]:
    """Joins each segment that ends within a sentence to the next."""
    whole: list[SpeechSegment] = []
    for segment in transcript.segments:
        if whole and _goes_on(whole[-1], segment, transcript.language):
            last = whole.pop()
            text = joined([last.text, segment.text])
            segment = SpeechSegment(last.start, segment.end, text, last.flags | segment.flags)
        whole.append(replace(segment, words=(), tokens=()))
    return whole


def _goes_on(segment: SpeechSegment, following: SpeechSegment, language: str | None) -> bool:
    is_near = 1000 * (following.start - segment.end) <= LONGEST_PAUSE
    has_room = following.end - segment.start <= LONGEST_SENTENCE
    return is_near and has_room and not ends_sentence(segment.text, language)


def _text(transcript: Transcript) -> Iterator[str]:
    for segment in in_whole_sentences(transcript):
        yield f"{without_controls(segment.text)}\n"


def _json_lines(transcript: Transcript) -> Iterator[str]:
    for segment in transcript.segments:
        row: dict[str, object] = {"start": segment.start, "end": segment.end, "text": segment.text}
        row |= {"language": transcript.language, "flags": sorted(segment.flags)}
        if segment.words:
            row["words"] = list(map(asdict, segment.words))
        yield f"{json.dumps(row, ensure_ascii=False)}\n"


def refitted(subtitles: str, format: str, language: str) -> str:
    """Takes a translation of this module's subtitles, and cuts each cue that has too many lines."""
    cues = []
    for match in _WRITTEN_CUE.finditer(subtitles):
        timing = Timing(*(Timestamp(each).time for each in _TIMESTAMP.finditer(match["timing"])))
        body = html.unescape(match["body"]) if format == "vtt" else match["body"]
        lines = body.splitlines()
        if len(lines) > MOST_LINES:
            cues += cues_within(timing, joined(lines), language)
        else:
            cues.append(NewCue(timing, lines))
    return "".join(_webvtt(cues) if format == "vtt" else _subrip(cues))


def _subrip(cues: list[NewCue]) -> Iterator[str]:
    for number, cue in enumerate(cues, 1):
        yield f"{number}\n{_cue(cue, ',', without_markup)}"


def _webvtt(cues: list[NewCue]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in cues:
        yield _cue(cue, ".", lambda line: without_markup(html.escape(line, quote=False)))


def _cue(cue: NewCue, point: str, escape: Callable[[str], str]) -> str:
    start, end = (spelled_time(time, point) for time in cue.timing)
    lines = "".join(f"{escape(without_controls(line))}\n" for line in cue.lines)
    return f"{start} {ARROW} {end}\n{lines}\n"


WRITERS: Mapping[str, Callable[[Transcript], Iterator[str]]] = {
    "text": _text,
    "srt": lambda transcript: _subrip(cues_of(transcript)),
    "vtt": lambda transcript: _webvtt(cues_of(transcript)),
    "jsonl": _json_lines,
}
