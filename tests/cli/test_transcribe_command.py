import json
import shutil
from pathlib import Path

import pytest
import srt
from click.testing import CliRunner

from lenbeam import OptionError
from lenbeam.cli import lenbeam as command
from tests.support.networks.speech import RECORDING, SAID, TINY, media, tone, words_of
from tests.support.serving import T5

pytestmark = pytest.mark.slow


@pytest.fixture
def transcribe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lenbeam.cli.process.outlive_terminal", lambda: None)
    shutil.copy(RECORDING, "talk.opus")

    def run(arguments):
        words = ["transcribe", "--model", TINY, "--preset=fast", *arguments.split()]
        return CliRunner().invoke(command, words, catch_exceptions=False)

    return run


def test_in_a_folder_each_recording_fails_alone(transcribe):
    Path("in/deep").mkdir(parents=True)
    shutil.copy(RECORDING, "in/deep/talk.opus")
    Path("in/deep/talk.wav").write_bytes(media(0 * tone(1), "wav", "pcm_s16le"))
    Path("in/cut.opus").write_bytes(RECORDING.read_bytes()[:-100])
    Path("in/film.mkv").write_bytes(media(None, "matroska", "", video_seconds=1))
    Path("in/notes.md").write_text("No sound.")
    result = transcribe("-i in -o out --format jsonl --words")
    assert result.exit_code == 2
    for message in "in/cut.opus is cut off", "film.mkv has no audio track", "2 of 4 recordings":
        assert result.stderr.count(message) == 1
    assert sorted(map(str, Path("out").rglob("*.jsonl"))) == [
        "out/deep/talk.opus.jsonl",
        "out/deep/talk.wav.jsonl",
    ]
    assert Path("out/deep/talk.wav.jsonl").read_text() == ""
    rows = map(json.loads, Path("out/deep/talk.opus.jsonl").read_text().splitlines())
    words = [word["text"] for row in rows for word in row["words"]]
    assert words_of("".join(words)) == words_of(SAID)


def test_it_replaces_only_what_it_wrote(transcribe):
    output = Path("talk.txt")
    output.write_text("My notes.")
    refused = transcribe("-i talk.opus -o talk.txt")
    assert refused.exit_code == 2 and "talk.txt is left as it is" in refused.stderr
    assert output.read_text() == "My notes."

    assert transcribe("-i talk.opus -o talk.txt --force").exit_code == 0
    assert words_of(output.read_text()) == words_of(SAID)
    Path("talk.opus").write_bytes(media(0 * tone(1), "ogg", "libopus"))
    assert "has no speech" in transcribe("-i talk.opus -o talk.txt").stderr
    assert output.read_text() == ""

    output.write_text("Corrected.")
    assert "is up to date" in transcribe("-i talk.opus -o talk.txt").stderr
    assert "it has been edited" in transcribe("-i talk.opus -o talk.txt --beam 2").stderr
    assert output.read_text() == "Corrected."


def test_it_translates_by_sentences_with_a_glossary_and_a_reading_speed(transcribe):
    Path("terms.tsv").write_text("house\tGebäude\n")
    translating = f"-i talk.opus --to de --translator {T5} --glossary terms.tsv"
    result = transcribe(f"{translating} -o de.srt --max-cps 5")
    first, second = srt.parse(Path("de.srt").read_text())
    assert "Gebäude" in first.content and "Zug" in second.content
    assert second.start.total_seconds() == pytest.approx(1.7, abs=0.3)
    assert "talk.opus, at 0:01: " in result.stderr and "[budget_missed]" in result.stderr
    transcribe(f"{translating} -o de.jsonl")
    row = json.loads(Path("de.jsonl").read_text().splitlines()[0])
    assert row["language"] == "de" and "Gebäude" in row["text"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o talk.opus --format text --force", "it is the input"),
        ("-o talk.docx", "not written as .docx"),
        ("--max-cps 12", "needs --to"),
        ("--from xx", "does not hear the language"),
        (f"--from fr --to de --translator {T5}", "fr"),
    ],
)
def test_bad_options(transcribe, arguments, message):
    with pytest.raises(OptionError, match=message):
        transcribe(f"-i talk.opus {arguments}")
