import io
import socket
import wave

import av
import numpy as np
import pytest

from lenbeam import AudioError, OptionError
from lenbeam.speech.audio import Recording
from tests.support.networks.speech import RATE, media, noise, tone


def samples_of(source):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    return np.concatenate([np.zeros(0), *Recording(source, "it").blocks()])


@pytest.mark.parametrize(("rate", "layout"), [(8000, "mono"), (44_100, "stereo"), (96_000, "5.1")])
def test_any_rate_and_channels_give_the_same_sound(rate, layout):
    found = samples_of(media(tone(5, rate), "wav", "pcm_s16le", rate=rate, layout=layout))
    assert len(found) == 5 * RATE
    assert abs(found - tone(5))[100:-100].max() < 0.01


@pytest.mark.parametrize("channels", [3, 9, 33])
def test_channels_that_have_no_names(channels):
    file = io.BytesIO()
    with wave.open(file, "wb") as output:
        output.setparams((channels, 2, RATE, 0, "NONE", ""))
        output.writeframes(np.repeat(32768 * tone(1), channels).astype("<i2").tobytes())
    assert abs(samples_of(file.getvalue()) - tone(1)).max() < 0.001


def test_opposed_channels_do_not_cancel():
    file = io.BytesIO()
    with wave.open(file, "wb") as output:
        output.setparams((2, 2, RATE, 0, "NONE", ""))
        output.writeframes(np.outer(32768 * tone(5), [1, -1]).astype("<i2").tobytes())
    assert abs(samples_of(file.getvalue()) - tone(5)).max() < 0.001


FORMATS = {
    "wav": ("pcm_s16le", {}),
    "flac": ("flac", {}),
    "mp3": ("libmp3lame", {}),
    "ogg": ("libopus", {}),
    "webm": ("libopus", {}),
    "mp4": ("aac", {"movflags": "frag_keyframe+delay_moov"}),
    "mov": ("aac", {}),
}


@pytest.mark.parametrize("container", FORMATS)
def test_a_cut_off_file_is_refused_and_a_whole_one_is_not(container):
    codec, options = FORMATS[container]
    content = media(tone(4), container, codec, options=options)
    assert len(samples_of(content)) == pytest.approx(4 * RATE, abs=RATE / 8)
    with pytest.raises(AudioError, match=r"^it .*is cut off"):
        samples_of(content[: len(content) // 2])


@pytest.mark.parametrize("container", ["flac", "mp3", "ogg", "mov"])
def test_damage_is_named_with_its_time(container):
    content = bytearray(media(tone(5), container, FORMATS[container][0]))
    middle = len(content) // 2
    content[middle : middle + 1500] = np.random.default_rng(0).bytes(1500)
    with pytest.raises(AudioError, match=r"it is damaged at 0:0[12]"):
        samples_of(bytes(content))


def test_a_pipe_is_named_as_the_cause():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    with pytest.raises(AudioError, match="cannot be read from a pipe"):
        samples_of(Pipe(media(noise(20), "mov", "aac")))


def test_files_as_programs_really_write_them():
    piped = bytearray(media(tone(1), "wav", "pcm_s16le"))
    size = piped.index(b"data") + 4
    piped[4:8] = piped[size : size + 4] = b"\xff" * 4
    assert len(samples_of(bytes(piped))) == RATE
    mp3 = media(tone(2), "mp3", "libmp3lame")
    assert len(samples_of(mp3 + b"APETAGEX" + bytes(2000))) == pytest.approx(2 * RATE, rel=0.05)
    assert len(samples_of(mp3 + mp3)) == pytest.approx(4 * RATE, rel=0.1)
    assert len(samples_of(media(tone(0), "wav", "pcm_s16le"))) == 0


def test_sound_that_begins_late_in_a_longer_video_keeps_its_time():
    found = samples_of(media(tone(1), "matroska", "flac", video_seconds=6, delay=2))
    assert len(found) == 3 * RATE
    assert not found[: 2 * RATE].any()


def test_eight_channels_that_are_stored_apart():
    found = samples_of(media(tone(1), "mov", "alac", layout="7.1(wide)"))
    assert abs(found - tone(1)).max() < 0.001


def test_what_is_no_sound():
    with pytest.raises(AudioError, match="it has no audio track"):
        samples_of(media(None, "matroska", "", video_seconds=1))
    with pytest.raises(AudioError, match="For text, use `lenbeam translate`"):
        samples_of(b"The house is small.\n")
    with pytest.raises(AudioError, match=r"missing\.mp3 cannot be read: No such file"):
        samples_of("missing.mp3")
    for array in np.zeros(5, np.int16), np.zeros((5, 2), np.float32):
        with pytest.raises(OptionError, match="mono samples at 16 kHz"):
            samples_of(array)


def test_a_sample_of_nan():
    samples = tone(6)
    samples[5 * RATE + 100] = np.nan
    for source in samples, media(samples, "wav", "pcm_f32le"):
        with pytest.raises(AudioError, match="NaN or infinite, at 0:05"):
            samples_of(source)


def test_only_the_given_file_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.wav").write_bytes(media(tone(1), "wav", "pcm_s16le"))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile own.wav\n")
    with av.open("list.mp4") as unguarded:
        assert unguarded.streams.audio
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/own.wav"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        (tmp_path / "list.m3u8").write_text(playlist)
        for name in "list.mp4", "list.m3u8", "concat:own.wav", address:
            with pytest.raises(AudioError):
                samples_of(name)
        with pytest.raises(BlockingIOError):
            listener.accept()
