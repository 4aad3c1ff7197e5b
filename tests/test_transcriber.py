import itertools
import pickle

import numpy as np
import pytest

from lenbeam import AudioError, ModelError, OptionError, Transcriber
from lenbeam.speech import call
from lenbeam.speech.audio import Recording
from lenbeam.transcriber import settings_for
from tests.support.networks.speech import (
    RATE,
    RECORDING,
    SAID,
    TINY,
    noise,
    recorded_samples,
    tone,
    words_of,
)


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(TINY)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["exact", "fast"])
def test_it_writes_what_is_said_and_when_whatever_the_batch(transcriber, preset):
    speech = recorded_samples()
    twice = np.concatenate([0 * tone(3), speech, 0 * tone(40), speech])
    short, long = transcriber.transcribe([RECORDING, twice], preset=preset, words=True)
    assert (words_of(short.text), short.language) == (words_of(SAID), "en")
    assert words_of(long.text) == 2 * words_of(SAID)
    assert long.duration == len(twice) / RATE

    words = [word for segment in long.segments for word in segment.words]
    assert "".join(word.text for word in words).strip() == long.text
    trains = [word.start for word in words if word.text == " train"]
    assert trains == pytest.approx([4.8, 50.2], abs=0.2)
    assert all(one.start < one.end <= other.start for one, other in itertools.pairwise(words))
    assert transcriber.transcribe([RECORDING], preset=preset, words=True) == [short]


@pytest.mark.slow
def test_silence_and_noise_give_no_words(transcriber):
    beeps = tone(6) * (np.arange(6 * RATE) % RATE < RATE / 3)
    sounds = [tone(0), 0 * tone(35), noise(35), noise(1), beeps]
    for transcript in transcriber.transcribe(sounds):
        assert (transcript.text, transcript.segments, transcript.language) == ("", (), None)


def test_a_prompt_sets_the_spelling(transcriber):
    prompt = "The Trane is our name for the new Trane. The Trane leaves soon. <|endoftext|>"
    (found,) = transcriber.transcribe([RECORDING], language="en-GB", prompt=prompt, preset="fast")
    assert words_of(found.text) == words_of(SAID.replace("train", "Trane"))


def test_the_reference_gives_the_same_transcript(tiny_whisper):
    found = []
    for backend in "native", "reference":
        transcriber = Transcriber(tiny_whisper, backend=backend, precision="float32")
        copy = pickle.loads(pickle.dumps(transcriber))
        (transcript,) = copy.transcribe([recorded_samples()[: 2 * RATE]], beam=2, preset="fast")
        found.append([(each.start, each.end, each.tokens) for each in transcript.segments])
    assert found[0] == found[1] != []


def test_it_reads_only_a_little_ahead(tiny_whisper):
    """So memory does not grow with a recording."""
    transcriber = Transcriber(tiny_whisper, threads=1)
    settings = settings_for(transcriber, "en", "transcribe", 1, "exact", False, None)
    opened = []

    def recordings():
        for number in range(1000):
            opened.append(number)
            yield Recording(recorded_samples()[: RATE // 2], "it")

    for step in itertools.islice(call.transcribe(settings, recordings()), 60):
        assert len(opened) - step.number < 20


def test_progress_may_stop_a_call(tiny_whisper):
    def stop(index, seconds, total):
        raise LookupError(index, seconds, total)

    with pytest.raises(LookupError, match=r"\(0, 30.0, 100.0\)"):
        Transcriber(tiny_whisper).transcribe([0 * tone(100)], progress=stop)


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        ([], {"language": "klingon"}, "does not hear the language 'klingon'. It has en, zh"),
        ([], {"task": "sing"}, "task must be one of transcribe, translate"),
        ([], {"beam": 0}, "beam must be a whole number"),
        ("talk.mp4", {}, "put a single one in a list"),
        ([[0.1, 0.2]], {}, "recording 0 must be a path, a binary file or an array"),
    ],
)
def test_bad_options(transcriber, recordings, options, message):
    with pytest.raises(OptionError, match=message):
        transcriber.transcribe(recordings, **options)


def test_bad_models_and_recordings(tiny_t5, tiny_whisper):
    with pytest.raises(ModelError, match="use `lenbeam translate`"):
        Transcriber(tiny_t5)
    with Transcriber(tiny_whisper) as own, pytest.raises(AudioError, match="recording 1 has a"):
        own.transcribe([tone(1), np.full(10, np.nan)])
    with pytest.raises(OptionError, match="is closed"):
        own.transcribe([])
