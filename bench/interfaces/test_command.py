"""The command from start to exit, against a start of Python and the same work on a loaded model.

A format costs the same with any model, so only the tiny shape gets them all. `make documents` has
them with t5-small, and reruns of a site.
"""

import itertools
import wave
from functools import partial

import numpy as np
import pytest

from bench.interfaces.cells import lenbeam, start_python
from bench.support import documents
from bench.support.speech import joined_clips, labelled_clips
from lenbeam import Transcriber
from lenbeam.speech.features import SAMPLE_RATE

LIMIT = "Python's start with NumPy, and the bare search"
WHISPERS = {"tiny": "openai/whisper-tiny", "t5-small": "openai/whisper-base"}  # By the column.
CLIPS_OF_A_RECORDING = 16


def lines_of(work):
    return work.lines if work.is_large else work.lines[:1]


def translate(work, source, output):
    return lenbeam("translate", "--model", work.model, "--to", "de", source, "-o", output)


def limit_for(work, lines):
    return lambda: (start_python("numpy"), work.bare_search(lines))


def test_each_format(cells, work, tmp_path):
    lines = lines_of(work)
    numbers = itertools.count()

    def first_run(source):
        output = tmp_path / f"{next(numbers)}{source.suffix}"
        translate(work, source, output)
        assert output.read_bytes() != source.read_bytes()

    suffixes = documents.WRITERS if work.column[0] == "tiny" else [".txt"]
    calls = {LIMIT: limit_for(work, lines)}
    for suffix in suffixes:
        source = documents.write(tmp_path / f"en{suffix}", lines)
        calls[f"`lenbeam translate`, `{suffix}`"] = partial(first_run, source)
    rounds = 1 if work.column == ("tiny", "large") else None  # Each takes over half a minute.
    cells.race(work.column, calls, most=2.6 if work.is_large else 10, rounds=rounds)


def test_a_rerun(cells, work, tmp_path):
    """Of one Markdown file. Each round changes a paragraph to another sentence."""
    lines = lines_of(work)
    source = documents.write(tmp_path / "en.md", lines)
    translate(work, source, output := tmp_path / "de.md")
    replacements = iter(work.lines[1:])

    def with_a_change():
        documents.write(source, [*lines[:-1], next(replacements)])
        return translate(work, source, output)

    calls = {
        "The same, for one sentence": limit_for(work, lines[:1]),
        "A rerun, with no change": partial(translate, work, source, output),
        "A rerun, with one change": with_a_change,
    }
    outputs = cells.race(work.column, calls, most=15).outputs
    assert "0 new, 0 changed" in outputs["A rerun, with no change"].stderr
    assert "0 new, 1 changed" in outputs["A rerun, with one change"].stderr


@pytest.fixture(scope="module")
def clips(given):
    return labelled_clips(given("--speech") / "english")[:CLIPS_OF_A_RECORDING]


def test_transcribe(cells, work, clips, quick, tmp_path):
    """`make speech` has Transcriber itself against faster-whisper."""
    chosen = clips[: 2 if quick else None] if work.is_large else clips[2:3]
    samples = joined_clips(chosen, [np.zeros(SAMPLE_RATE, np.float32)]).samples
    with wave.open(str(recording := tmp_path / "talk.wav"), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    print(f"\n{len(samples) / SAMPLE_RATE:.0f} s of audio")
    model = WHISPERS[work.column[0]]
    transcribe = partial(Transcriber(model).transcribe, [samples])
    calls = {
        "Python's start with NumPy, and a loaded `Transcriber`": lambda: (
            start_python("numpy"),
            transcribe(),
        ),
        "`lenbeam transcribe`": partial(lenbeam, "transcribe", "--model", model, recording),
    }
    times = cells.race(work.column, calls, most=2.2 if work.is_large else 4)
    assert times.outputs["`lenbeam transcribe`"].stdout.strip()
