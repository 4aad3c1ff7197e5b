"""Trains a small student on Multi30k with Marian, in the way that Firefox's are trained.

It has their recurrent decoder and their guided alignment, and like them it sees some of its lines
in capitals and in Title Case.
"""

import random
import string
import tempfile
from pathlib import Path

import numpy as np
import sentencepiece

from lenbeam._util.files import read_file
from tests.support.marian import engines

VOCABULARY = 4000
RECASED_SHARE = 0.05  # Of the lines in capitals, and as many again in Title Case.
ALIGNER_ROUNDS = 4
DIAGONAL_PULL = 4
TRAINING = (
    "--dim-emb 128 --transformer-heads 4 --transformer-dim-ffn 256 --enc-depth 2 --dec-depth 2 "
    "--mini-batch 64 --maxi-batch 100 --after 2500u --learn-rate 0.002 --lr-warmup 200 "
    "--lr-decay-inv-sqrt 600 --label-smoothing 0.1 --guided-alignment-weight 0.5 --disp-freq 100"
)


def training_pairs(multi30k):
    chance = random.Random(0)
    sides = [read_file(multi30k / f"train.{language}") for language in ("en", "de")]
    for pair in zip(*sides, strict=True):
        draw = chance.random()
        pair = [" ".join(line.split()) for line in pair]
        if draw < RECASED_SHARE:
            yield [line.upper() for line in pair]
        elif draw < 2 * RECASED_SHARE:
            yield [string.capwords(line) for line in pair]
        else:
            yield pair


def save_vocabulary(lines, path):
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=file,
            vocab_size=VOCABULARY,
            character_coverage=1,
            eos_id=0,
            unk_id=1,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )


def align(sources, targets):
    """Returns each pair's links as Marian reads them, by IBM's model 1 with a diagonal prior."""
    table = np.ones((VOCABULARY, VOCABULARY), np.float32)
    for _ in range(ALIGNER_ROUNDS):
        counts = np.full_like(table, 1e-6)
        links = []
        for source, target in zip(sources, targets, strict=True):
            cells = np.ix_(source, target)
            places = [np.linspace(0, 1, len(side)) for side in (source, target)]
            prior = np.exp(-DIAGONAL_PULL * np.abs(np.subtract.outer(*places)))
            shares = table[cells] * prior
            np.add.at(counts, cells, shares / shares.sum(axis=0))
            links.append(" ".join(f"{i}-{j}" for j, i in enumerate(shares.argmax(axis=0))))
        table = counts / counts.sum(axis=1, keepdims=True)
    return links


def train(multi30k, folder):
    folder.mkdir(parents=True, exist_ok=True)
    english, german = map(list, zip(*training_pairs(multi30k), strict=True))
    save_vocabulary(english + german, folder / "vocab.spm")
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "vocab.spm"))
    links = align(pieces.encode(english), pieces.encode(german))
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("train.en", "train.de", "train.links")]
        for path, lines in zip(paths, (english, german, links), strict=True):
            path.write_text("".join(f"{line}\n" for line in lines))
        options = TRAINING, engines.STUDENT, "--guided-alignment", paths[2]
        log = "--log", folder.with_suffix(".log")
        engines.train(folder, paths[:2], ["vocab.spm"] * 2, VOCABULARY, *options, *log)
    (folder / "metadata.json").write_text('{"sourceLanguage": "en", "targetLanguage": "de"}\n')
