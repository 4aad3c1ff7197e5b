"""`train` and `fit-length` on Multi30k. They take longest, and so get one round of few columns."""

import itertools
from functools import partial

import pytest
import torch
from torch import nn

from bench.interfaces.cells import lenbeam, only, start_python
from bench.support import documents
from lenbeam._util.files import read_file
from lenbeam.training.checkpoints import Checkpoints
from lenbeam.training.config import read_config
from lenbeam.training.data import endless_batches
from lenbeam.training.processes import join_processes
from lenbeam.training.run import Run

FEW_PAIRS = 600  # The large input is all 29,000.
STEPS = 3
# The width, the hidden width, and the layers of the encoder and of the decoder.
SHAPES = {"tiny": (256, 1536, 6, 2), "t5-small": (512, 2048, 6, 6)}
CONFIG = """
output = "{output}"
[data]
source = "en"
target = "de"
train_source = ["train-en.txt"]
train_target = ["train-de.txt"]
validation_source = "val-en.txt"
validation_target = "val-de.txt"
vocabulary = {vocabulary}
[model]
width = {}
hidden_width = {}
encoder_layers = {}
decoder_layers = {}
[training]
steps = {steps}
batch_tokens = 1024
"""


@pytest.fixture(scope="module")
def captions(given):
    return {code: read_file(given("--multi30k") / f"train.{code}") for code in ("en", "de")}


class PlainTransformer(nn.Module):
    """PyTorch's own, with tied embeddings. It has no length head, and adds no positions."""

    def __init__(self, shape, vocabulary):
        super().__init__()
        width, hidden_width, *layers = shape
        self.embedding = nn.Embedding(vocabulary, width)
        self.transformer = nn.Transformer(width, 8, *layers, hidden_width, batch_first=True)
        self.optimizer = torch.optim.AdamW(self.parameters(), fused=True)

    def update(self, batch, dtype):
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            loss = self.loss(batch)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def loss(self, batch):
        padding = torch.arange(batch.source.shape[1]) >= batch.sizes[:, None]
        outputs = self.transformer(
            self.embedding(batch.source),
            self.embedding(batch.target.roll(1, dims=1)),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(batch.target.shape[1]),
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )
        logits = (outputs @ self.embedding.weight.T).flatten(0, 1)
        return nn.functional.cross_entropy(logits, batch.target.flatten(), label_smoothing=0.1)


def write_config(work, captions, folder, output):
    for code, lines in captions.items():
        documents.write(folder / f"train-{code}.txt", lines if work.is_large else lines[:FEW_PAIRS])
        documents.write(folder / f"val-{code}.txt", lines[-4:])
    settings = {"output": output, "vocabulary": 8000 if work.is_large else 1000, "steps": STEPS}
    path = folder / f"{output}.toml"
    path.write_text(CONFIG.format(*SHAPES[work.column[0]], **settings))
    return path


@pytest.mark.parametrize(
    "work", only("tiny", "large") + only("t5-small", "small"), ids=", ".join, indirect=True
)
def test_train(cells, work, captions, tmp_path):
    """So few steps show what a run costs besides them: its vocabulary, checkpoints and tuning."""
    config = read_config(write_config(work, captions, tmp_path, "steps"))
    with join_processes(config.training) as processes:
        run = Run(config, processes, Checkpoints(config.output))
        endless = endless_batches(run.corpus, config.training.batch_tokens, config.seed)
        batches = list(itertools.islice(endless, STEPS))
        plain = PlainTransformer(SHAPES[work.column[0]], run.spec.vocabulary)

        def own_steps(count=STEPS):
            for step, indices in enumerate(batches[:count], 1):
                run.updater.update(step, run.corpus, [indices])

        def plain_steps(count=STEPS):
            for indices in batches[:count]:
                plain.update(run.corpus.batch(indices, processes.device), processes.dtype)

        own_steps(1)  # The first makes the optimiser's state.
        plain_steps(1)
        calls = {"`torch.nn.Transformer`": plain_steps, "A step of `train`": own_steps}
        cells.race(work.column, calls, most=1.5, goal=1, per=STEPS, rounds=1)
        if not work.is_large:  # The larger shape's checkpoints would take half a minute.
            return
        calls = {
            "Python's start with PyTorch, and the steps": lambda: (
                start_python("torch"),
                own_steps(),
            ),
            "`lenbeam train`": partial(
                lenbeam, "train", write_config(work, captions, tmp_path, "run")
            ),
        }
        cells.race(work.column, calls, most=12, rounds=1)
    assert (tmp_path / "run/config.json").exists()


@pytest.mark.parametrize("work", only("t5-small", "small"), ids=", ".join, indirect=True)
def test_fit_length(cells, work, captions, tmp_path):
    """With source text alone, so it must translate that."""
    lines = captions["en"][:FEW_PAIRS]
    source = documents.write(tmp_path / "en.txt", lines)
    output = tmp_path / "predictor.safetensors"
    command = "fit-length", "--model", work.model, "--to", "de", "--source", source, "-o", output
    calls = {
        "Python's start with PyTorch, and the bare search": lambda: (
            start_python("torch"),
            work.bare_search(lines),
        ),
        "`lenbeam fit-length`": partial(lenbeam, *command),
    }
    cells.race(work.column, calls, most=25, rounds=1)
    assert output.exists()
