"""Clips of speech, and word error rates.

The folder of `--speech` has `english` and `fleurs`, each with its clips and a `transcripts.tsv` of
a file's name and its words. A clip of FLEURS is named for its language, as in `de-0.ogg`. The clips
in `unlabelled` have no transcripts, and are the only ones that anything is tuned on.
"""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from faster_whisper import decode_audio
from transformers.models.whisper.english_normalizer import (
    BasicTextNormalizer,
    EnglishTextNormalizer,
)

from lenbeam.models.storage.hub import ModelFiles


class Clip(NamedTuple):
    samples: np.ndarray  # At 16 kHz.
    language: str
    transcript: str


def labelled_clips(folder: Path) -> list[Clip]:
    clips = []
    for line in (folder / "transcripts.tsv").read_text(encoding="utf-8").splitlines():
        name, transcript = line.split("\t")
        language = name.partition("-")[0] if folder.name == "fleurs" else "en"
        clips.append(Clip(decode_audio(str(folder / name)), language, transcript))
    return clips


def joined_clips(clips: Sequence[Clip], pauses: Sequence[np.ndarray]) -> Clip:
    """Returns one recording of them all, with the pauses between them in turn."""
    parts = [(clip.samples, pause) for clip, pause in zip(clips, itertools.cycle(pauses))]
    transcript = " ".join(clip.transcript for clip in clips)
    return Clip(np.concatenate(list(itertools.chain(*parts))), clips[0].language, transcript)


def normalized(text: str, language: str) -> list[str]:
    """Returns its words, after Whisper's own normalisers."""
    normalize = _english_normalizer() if language == "en" else BasicTextNormalizer()
    return normalize(text).split()


@functools.cache
def _english_normalizer() -> EnglishTextNormalizer:
    return EnglishTextNormalizer(ModelFiles("openai/whisper-tiny").read_json("normalizer.json"))


def word_errors(clips: Sequence[Clip], texts: Sequence[str]) -> np.ndarray:
    """Returns each clip's errors and its transcript's words."""
    counts = []
    for clip, text in zip(clips, texts, strict=True):
        said, written = normalized(clip.transcript, clip.language), normalized(text, clip.language)
        counts.append((edit_distance(said, written), len(said)))
    return np.array(counts)


def word_error_rate(counts: np.ndarray) -> float:
    return float(100 * counts[:, 0].sum() / counts[:, 1].sum())


def noise_of_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Returns two standard errors of the difference of two rates on the same clips."""
    differences = ours[:, 0] - theirs[:, 0]
    return float(200 * differences.std() * len(differences) ** 0.5 / ours[:, 1].sum())


def edit_distance(one: Sequence[object], other: Sequence[object]) -> int:
    above = list(range(len(other) + 1))
    for index, word in enumerate(one, 1):
        row = [index]
        for place, theirs in enumerate(other):
            row.append(min(above[place] + (word != theirs), above[place + 1] + 1, row[place] + 1))
        above = row
    return above[-1]
