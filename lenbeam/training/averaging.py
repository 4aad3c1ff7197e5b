"""The mean of several checkpoints' weights, as a model. It needs no PyTorch."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from lenbeam._util.outputs import write_file, writing
from lenbeam._util.progress import say
from lenbeam.errors import ModelError, OptionError
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.importers import own
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.storage.hub import ModelFiles
from lenbeam.training.checkpoints import read_checkpoint


def average(paths: Sequence[Path], output: Path) -> None:
    """Each is a training checkpoint in its run's folder, or a trained model's folder."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise OptionError(f"{output} exists and is not an empty folder: choose another output")
    trained = filter(None, map(_open, paths))
    if not (opened := next(trained, None)):
        raise ModelError("there is no trained checkpoint to average")
    (first, vocabulary), count = opened, 1
    sums = {name: first.read(name).astype(np.float64) for name in first.spec.weight_shapes()}
    for other, _ in trained:
        _check_alike(first, other)
        count += 1
        for name, total in sums.items():
            total += other.read(name)
    with writing(output):
        output.mkdir(parents=True, exist_ok=True)
    write_file(output / vocabulary.name, vocabulary.read_bytes())
    own.write(output, replace(first, read=lambda name: (sums[name] / count).astype(np.float32)))


def _open(path: Path) -> tuple[Checkpoint, Path] | None:
    """With its vocabulary's file. None for the random weights that a run starts from."""
    if path.is_dir():
        if ModelFiles(path).read_json("config.json").get("model_type") != own.MODEL_TYPE:
            raise ModelError(f"{path} was not made by `lenbeam train`, so it cannot be averaged")
        model = load_checkpoint(path)
        return model, path / own.VOCABULARY_FILES[own.units_of(model.tokenizer)]
    progress, tensors = read_checkpoint(path)
    if not progress.step:
        say(f"skipping {path}, whose weights are untrained")
        return None
    run, settings = path.absolute().parent.parent, progress.settings
    vocabulary = run / own.VOCABULARY_FILES[settings.get("data.units", "subwords")]
    if not vocabulary.is_file():
        raise ModelError(f"{path} needs its run's vocabulary, and there is no {vocabulary}")
    model = Checkpoint(
        str(path),
        own.read_spec(progress.spec, path),
        lambda name: tensors[f"model.{name}"],
        own.open_vocabulary(vocabulary),
        (Task(settings["data.source"], settings["data.target"], ""),),
        DEFAULT_ALPHA,
        counts=progress.counts,
    )
    if (run / "config.json").exists():
        best = load_checkpoint(run)
        model = replace(model, alpha=best.alpha, counts=model.counts or best.counts)
    return model, vocabulary


def _check_alike(first: Checkpoint, other: Checkpoint) -> None:
    ours, theirs = first.spec.weight_shapes(), other.spec.weight_shapes()
    causes = [
        f"the weight {name} is {ours.get(name, 'missing')} in one and "
        f"{theirs.get(name, 'missing')} in the other"
        for name in ours | theirs
        if ours.get(name) != theirs.get(name)
    ]
    # A head's ratio follows the data, which fine-tuning may change.
    names = (field.name for field in fields(first.spec) if field.name != "length_head")
    causes += [
        f"they differ in {name}"
        for name in names
        if getattr(first.spec, name) != getattr(other.spec, name, None)
    ]
    if first.tokenizer.vocabularies() != other.tokenizer.vocabularies():
        causes.append("their vocabularies differ")
    if first.tasks != other.tasks:
        causes.append("their languages differ")
    if causes:
        raise ModelError(f"{first.name} and {other.name} cannot be averaged: {causes[0]}")
