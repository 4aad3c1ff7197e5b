"""OpenAI's protocol for speech: transcriptions, and translations into English."""

import math
import zlib
from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.responses import Response

from lenbeam import SpeechSegment, Transcript, format_transcript
from lenbeam.server.endpoints import ApiCall, Endpoints
from lenbeam.server.http.fields import Code, Preset
from lenbeam.server.languages import name_of
from lenbeam.server.refusal import NO_SNIFFING, Refusal

audio_routes = Endpoints()
MEDIA_TYPES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}


class Speech(Struct, kw_only=True):
    """The fields `model` and `temperature` are ignored."""

    file: UploadFile
    prompt: Annotated[str, Meta(max_length=10_000)] | None = None
    response_format: Literal["json", "verbose_json", "text", "srt", "vtt"] = "json"
    stream: bool = False
    preset: Preset = "exact"


class SpeechInALanguage(Speech, kw_only=True):
    language: Code | None = None
    timestamp_granularities: list[Literal["segment", "word"]] = []


class TimedWord(Struct):
    word: str
    start: float
    end: float


class TimedSegment(Struct):
    id: int
    start: float
    end: float
    text: str
    tokens: tuple[int, ...]
    avg_logprob: float
    no_speech_prob: float
    compression_ratio: float
    flags: list[str]
    seek: int = 0
    temperature: float = 0.0


class AudioUsage(Struct):
    seconds: int
    type: str = "duration"


class Transcription(Struct, omit_defaults=True):
    """All but `text`, `usage` and `left_out` come only with verbose_json."""

    text: str
    usage: AudioUsage
    task: str | None = None
    language: str | None = None
    duration: float | None = None
    segments: list[TimedSegment] | None = None
    words: list[TimedWord] | None = None
    left_out: Annotated[
        list[tuple[float, float]] | None,
        Meta(description="lenbeam's own: when sound was taken for noise, but may be speech."),
    ] = None


@audio_routes("POST /v1/audio/transcriptions", takes="file")
async def transcriptions(call: ApiCall, given: SpeechInALanguage) -> Transcription | Response:
    """Transcribe a file of sound or video."""
    gives_words = "word" in given.timestamp_granularities
    if gives_words and given.response_format != "verbose_json":
        raise Refusal("The times of words need response_format=verbose_json.")
    return await _answer(call, given, "transcribe", given.language, gives_words)


@audio_routes("POST /v1/audio/translations", takes="file")
async def translations(call: ApiCall, given: Speech) -> Transcription | Response:
    """Translate the speech of a file into English."""
    return await _answer(call, given, "translate", None, False)


async def _answer(
    call: ApiCall, given: Speech, task: str, language: str | None, gives_words: bool
) -> Transcription | Response:
    if given.stream:
        raise Refusal("This server does not stream a transcript: leave stream out.")
    format = given.response_format
    work = call.service.recordings.transcribe(
        given.file.file,
        task=task,
        language=language,
        prompt=given.prompt,
        preset=given.preset,
        words=gives_words or format in ("srt", "vtt"),
    )
    transcript = await call.while_connected(work)
    call.bill([transcript.text])
    if format in MEDIA_TYPES:
        content = await run_in_threadpool(format_transcript, transcript, format)
        return Response(content, headers=NO_SNIFFING, media_type=MEDIA_TYPES[format])
    answer = Transcription(transcript.text, AudioUsage(math.ceil(transcript.duration)))
    answer.left_out = list(transcript.left_out) or None
    if format == "verbose_json":
        spoken = "en" if task == "translate" else transcript.language
        answer.task = task
        answer.language = name_of(spoken).lower() if spoken else ""
        answer.duration = transcript.duration
        answer.segments = [_segment(*pair) for pair in enumerate(transcript.segments)]
        answer.words = _words(transcript) if gives_words else None
    return answer


def _segment(index: int, segment: SpeechSegment) -> TimedSegment:
    content = segment.text.encode()
    return TimedSegment(
        id=index,
        start=segment.start,
        end=segment.end,
        text=f" {segment.text}",  # Clients join them as they are.
        tokens=segment.tokens,
        avg_logprob=segment.confidence,
        no_speech_prob=segment.no_speech,
        compression_ratio=len(content) / len(zlib.compress(content)),
        flags=sorted(segment.flags),
    )


def _words(transcript: Transcript) -> list[TimedWord]:
    words = (word for segment in transcript.segments for word in segment.words)
    return [TimedWord(word.text.strip(), word.start, word.end) for word in words]
