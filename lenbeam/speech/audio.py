"""Reads a recording as blocks of mono samples at 16 kHz. PyAV decodes the files."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from lenbeam._util.checks import check_path, require_extra
from lenbeam.errors import AudioError, OptionError
from lenbeam.models.spec import Array
from lenbeam.speech.features import SAMPLE_RATE

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

RecordingSource = str | os.PathLike[str] | BinaryIO | NDArray[Any]

# FFmpeg's names for the containers that hold their own sound. A playlist is not among them.
CONTAINERS = """
    aac ac3 aiff amr ape asf au avi caf dts eac3 flac flv matroska mov mp3 mpeg mpegts mxf
    nistsphere ogg w64 wav wv
"""
_ONLY_THIS_FILE = {"format_whitelist": ",".join(CONTAINERS.split()), "protocol_whitelist": "none"}
_STATE_THEIR_LENGTH = {"aiff", "flac", "matroska", "mov"}
_HAVE_NO_GAPS = {"flac", "ogg"}

BLOCK_SAMPLES = 4 * SAMPLE_RATE
LOUDEST = 4  # Full scale is 1, which a lossy codec may overshoot.
OPPOSED = -0.5  # The correlation below which two channels cancel each other.
# These are in seconds.
LEAST_GAP = 0.1  # Between two frames. A shorter one may be the rounding of their times.
NOTABLE_GAP = 1
LONGEST_GAP = 600  # After a longer one, the file's clock is taken to have been set.
LENGTH_SLACK = 1

_ADVICE = "To transcribe what is left, first convert it with a tool such as ffmpeg"
_UNKNOWN_RIFF_SIZE = 0x7FFF_0000  # A program that writes to a pipe gives at least this.
_LONGEST_OGG_PAGE = 65_307


class Recording:
    """Attributes:
    seconds: How long it is. For a file, that is what it claims, from the first block on, if
        anything. It is exact after the last block.
    """

    def __init__(self, source: RecordingSource, name: str) -> None:
        """A path is its own name."""
        self.name = name
        self.seconds: float | None = None
        self._source = source
        if isinstance(source, np.ndarray):
            if source.ndim != 1 or source.dtype.kind != "f":
                raise OptionError(
                    f"{name} must be mono samples at 16 kHz, as floats from -1 to 1, "
                    f"not an array of {source.dtype} with the shape {source.shape}"
                )
            self.seconds = len(source) / SAMPLE_RATE
            return
        if isinstance(source, str | os.PathLike):
            self._source = check_path(name, source)
            self.name = os.fspath(source)
        elif isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
            kind = type(source).__name__
            raise OptionError(f"{name} must be a path, a binary file or an array, not {kind}")
        require_extra("reading a file of sound", "av", extra="speech")

    def blocks(self) -> Iterator[Array]:
        """Raises AudioError, perhaps after some blocks."""
        count = 0
        for block in self._unchecked_blocks():
            (unsound,) = (~np.isfinite(block)).nonzero()
            if len(unsound):
                time = clock((count + unsound[0]) / SAMPLE_RATE)
                raise AudioError(self.name, f"has a sample that is NaN or infinite, at {time}")
            peak = np.abs(block).max(initial=0)
            if peak > LOUDEST:  # As where 16-bit numbers were turned into floats and not scaled.
                block = block / peak
            count += len(block)
            yield block.astype(np.float32, copy=False)
        self.seconds = count / SAMPLE_RATE

    def _unchecked_blocks(self) -> Iterator[Array]:
        source = self._source
        if isinstance(source, np.ndarray):
            for start in range(0, len(source), BLOCK_SAMPLES):
                yield source[start : start + BLOCK_SAMPLES]
            return
        import av

        with ExitStack() as stack:
            try:
                if isinstance(source, str | os.PathLike):  # FFmpeg would take some for addresses.
                    source = stack.enter_context(open(source, "rb"))  # noqa: PTH123
                media = _Media(source, self.name)
                stack.callback(media.container.close)
                self.seconds = media.claimed_seconds
                yield from media.blocks()
            except av.FFmpegError as error:
                cause = f"is damaged ({error.strerror})"
                if not isinstance(source, str | os.PathLike) and not source.seekable():
                    cause += ", or cannot be read from a pipe, as most MP4 files cannot"
                raise AudioError(self.name, cause) from None
            except OSError as error:
                raise AudioError(self.name, f"cannot be read: {error.strerror or error}") from None


def clock(seconds: float) -> str:
    """Returns a time for a message, as 1:02:03 or 2:03."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


class _Media:
    """An open file of sound or video. Its times are those that a player shows."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        import av

        self._name = name
        if file.seekable() and _lacks_its_end(file):
            raise AudioError(name, f"is cut off. {_ADVICE}")
        try:
            self.container: InputContainer = av.open(
                file, "r", options=_ONLY_THIS_FILE, metadata_errors="ignore"
            )
        except (av.FFmpegError, OSError):  # It may have sought a place beyond the file.
            raise AudioError(
                name,
                "is no file of sound or video that can be read, or it is cut off. "
                "For text, use `lenbeam translate`, or lenbeam.Translator",
            ) from None
        self._format = self.container.format.name.partition(",")[0]
        self._origin = (self.container.start_time or 0) / av.time_base
        self.claimed_seconds = (self.container.duration or 0) / av.time_base or None
        self._heard = 0.0  # The seconds of sound so far.
        self._reached = 0.0  # The latest time in any track.

    def blocks(self) -> Iterator[Array]:
        mixer = _Mixer()
        clock_error = 0.0
        for frame in self._frames(self._track()):
            gap = 0.0
            if frame.time is not None:
                gap = frame.time - self._origin - clock_error - self._heard
            if not -LEAST_GAP < gap < LONGEST_GAP:
                clock_error += gap
            elif gap > LEAST_GAP:
                self._check_gap(gap)
                yield from mixer.flush()
                yield from _silence(gap)
                self._heard += gap
            yield from mixer.add(frame)
            self._heard += frame.samples / frame.sample_rate
        yield from mixer.flush()
        self._check_length()

    def _track(self) -> "AudioStream":
        """Returns the one that a player would choose."""
        tracks = self.container.streams.audio
        if not tracks:
            raise AudioError(self._name, "has no audio track")
        track = next((each for each in tracks if each.disposition.value & 1), tracks[0])
        if track.codec_context is None:
            raise AudioError(self._name, "has its sound in a codec that cannot be decoded")
        return track

    def _frames(self, track: "AudioStream") -> "Iterator[AudioFrame]":
        """Tags and half frames may stand before and after the sound, but not within it."""
        import av

        has_failed = False
        for packet in self.container.demux():
            if packet.pts is not None and packet.time_base:
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._reached = max(self._reached, end)
            if packet.stream.index != track.index:
                continue
            try:
                frames = track.decode(packet)
            except av.FFmpegError:
                is_tag = b"ID3" in bytes(packet)  # As where two MP3 files were joined.
                has_failed = has_failed or not is_tag
                continue
            if frames and has_failed and self._heard:
                raise self._damaged()
            if frames:
                has_failed = False
            yield from frames
        if has_failed and not self._heard:
            raise self._damaged()

    def _check_gap(self, gap: float) -> None:
        """A video's sound may begin late, and a live recording's may drop out."""
        if not self._heard:
            return
        if self._format in _HAVE_NO_GAPS:
            raise self._damaged()
        if gap > NOTABLE_GAP:
            span = f"from {clock(self._heard)} to {clock(self._heard + gap)}"
            warnings.warn(f"{self._name} lacks its sound {span}", stacklevel=1)

    def _check_length(self) -> None:
        """Other formats leave FFmpeg to guess it. An MP3 file that has a header starts late."""
        is_stated = self._format in _STATE_THEIR_LENGTH or (self._format == "mp3" and self._origin)
        claimed = self.claimed_seconds
        if is_stated and claimed and self._reached < claimed - LENGTH_SLACK:
            place = f"at {clock(self._reached)} of {clock(claimed)}"
            raise AudioError(self._name, f"is cut off {place}. {_ADVICE}")

    def _damaged(self) -> AudioError:
        return AudioError(self._name, f"is damaged at {clock(self._heard)}. {_ADVICE}")


class _Mixer:
    """Resamples frames, and averages their channels. A broadcast may change both as it goes."""

    def __init__(self) -> None:
        self._shape: tuple[object, ...] = ()
        self._resampler: Any = None

    def add(self, frame: "AudioFrame") -> Iterator[Array]:
        import av

        shape = frame.format.name, frame.layout.name, frame.sample_rate
        if shape != self._shape:
            yield from self.flush()
            self._shape = shape
            self._resampler = av.AudioResampler("flt", frame.layout, SAMPLE_RATE, BLOCK_SAMPLES)
        frame.pts = None
        yield from map(_mono, self._resampler.resample(frame))

    def flush(self) -> Iterator[Array]:
        if self._shape:
            self._shape = ()
            yield from map(_mono, self._resampler.resample(None))


def _mono(frame: "AudioFrame") -> Array:
    """A miswired cable turns one channel upside down, and a plain mean would then be silent."""
    interleaved = frame.to_ndarray().reshape(frame.samples, -1)
    channels = np.ascontiguousarray(interleaved.T, np.float32)
    with np.errstate(all="ignore"):  # A sample that is no number is reported later.
        norms = np.linalg.norm(channels, axis=1)
        loudest = norms.argmax()
        products = (channels * channels[loudest]).sum(axis=1)
        channels[products < OPPOSED * norms * norms[loudest]] *= -1
        mono: Array = channels.mean(axis=0)
    return mono


def _silence(seconds: float) -> Iterator[Array]:
    for left in range(round(seconds * SAMPLE_RATE), 0, -BLOCK_SAMPLES):
        yield np.zeros(min(left, BLOCK_SAMPLES), np.float32)


def _lacks_its_end(file: BinaryIO) -> bool:
    """For WAV, AVI and Ogg, which FFmpeg takes to be as long as what is left of them."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _LONGEST_OGG_PAGE, 0))
    tail = file.read()
    file.seek(0)
    head = file.read(8)
    file.seek(0)
    if head.startswith(b"RIFF"):  # Some programs count their header twice.
        return size + 64 < int.from_bytes(head[4:], "little") < _UNKNOWN_RIFF_SIZE
    if head.startswith(b"OggS"):
        page = tail[tail.rfind(b"OggS") :]  # A header of 27 bytes, its segments' sizes, and those.
        sizes_end = 27 + sum(page[26:27])
        return len(page) < sizes_end + sum(page[27:sizes_end])
    return False
