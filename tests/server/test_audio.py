"""OpenAI's own client, against a server that has only a speech model."""

import openai
import pytest
import srt

from tests.support.networks.speech import RECORDING, SAID, TINY, media, tone, words_of
from tests.support.serving import KEY, Server

# The client calls its route for translations deprecated.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:deprecated")]
FAST = {"model": "whisper-1", "extra_body": {"preset": "fast"}}


@pytest.fixture(scope="module")
def listening(tmp_path_factory):
    keys = (folder := tmp_path_factory.mktemp("listening")) / "keys"
    keys.write_text(KEY)
    limits = "--max-upload=100000", "--max-audio=20"
    with Server(folder, "--speech-model", TINY, "--api-key-file", keys, *limits) as server:
        yield server


def audio_of(server, key=KEY):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0).audio


def test_each_format(listening):
    audio = audio_of(listening)
    plain = audio.transcriptions.create(file=RECORDING, model="whisper-1", temperature=0)
    assert words_of(plain.text) == words_of(SAID) and plain.usage.seconds == 6

    verbose = audio.transcriptions.create(
        file=RECORDING,
        language="en",
        response_format="verbose_json",
        timestamp_granularities=["word", "segment"],
        **FAST,
    )
    type(verbose).model_validate(verbose.model_dump())  # The client itself checks no field.
    assert verbose.language == "english" and verbose.duration == pytest.approx(5.4, abs=0.1)
    assert "".join(segment.text for segment in verbose.segments).strip() == verbose.text
    assert [word.word for word in verbose.words] == verbose.text.split()

    def written(format):
        return audio.transcriptions.create(file=RECORDING, response_format=format, **FAST)

    assert words_of(written("text")) == words_of(SAID)
    assert words_of(" ".join(cue.content for cue in srt.parse(written("srt")))) == words_of(SAID)
    assert written("vtt").startswith("WEBVTT\n\n00:00:00.")
    translated = audio.translations.create(file=RECORDING, response_format="verbose_json", **FAST)
    assert translated.task == "translate" and "train" in translated.text


@pytest.mark.parametrize(
    ("content", "fields", "status", "message"),
    [
        (b"No sound.", {}, 400, "The file is no file of sound or video"),
        (b"", {"language": "klingon"}, 400, "does not hear the language"),
        (b"", {"stream": True}, 400, "does not stream"),
        (bytes(100_001), {}, 413, "100,000 bytes"),
        (media(0 * tone(40), "flac", "flac"), {}, 413, "20 seconds"),
    ],
    ids=range(5),
)
def test_refusals(listening, content, fields, status, message):
    with pytest.raises(openai.APIStatusError) as raised:
        audio_of(listening).transcriptions.create(file=("a.wav", content), **fields, **FAST)
    assert raised.value.status_code == status and message in raised.value.body["message"]


def test_a_wrong_key(listening):
    with pytest.raises(openai.AuthenticationError, match="Invalid API key"):
        audio_of(listening, "wrong").translations.create(file=RECORDING, **FAST)


def test_each_kind_of_server_says_what_it_lacks(listening, server):
    with pytest.raises(openai.NotFoundError, match="--speech-model"):
        audio_of(server).transcriptions.create(file=RECORDING, **FAST)
    detected = listening("POST", "/detect", json={"q": "The house"})
    for response in listening.translate(), detected, listening("GET", "/frontend/settings"):
        assert response.status_code == 404 and "--model" in response.json()["error"]
    assert listening("GET", "/languages").json() == []
