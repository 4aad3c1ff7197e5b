"""`lenbeam train`, on the toy language."""

import re
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.nn import functional

from lenbeam import LenbeamError, ModelError, OptionError, Translator
from lenbeam.models.loading import load_checkpoint
from lenbeam.training.checkpoints import Checkpoints
from lenbeam.training.config import Training, read_config
from lenbeam.training.data import make_batches
from lenbeam.training.losses import smoothed_cross_entropy
from lenbeam.training.run import train
from lenbeam.training.updates import learning_rate
from tests.support.networks import toy
from tests.support.paths import ROOT

SOURCES, TARGETS = toy.pairs(100, seed=2)


def run(folder, *arguments, **settings):
    train(read_config(toy.write_config(folder, *arguments, **settings)))
    return last_state(folder)


def last_state(folder):
    return Checkpoints(folder / "run").read_last()


def assert_near_lengths(folder):
    true = [len(load_checkpoint(folder).tokenizer.encode(line)) + 1 for line in TARGETS]
    assert np.mean(np.abs(np.subtract(Translator(folder).predict_length(SOURCES), true))) < 0.5


@pytest.mark.parametrize(
    ("variant", "head"),
    [("baseline", "additive"), ("no-connection", "conv"), ("cross-concat", "additive")],
)
def test_a_trained_model_translates_on_the_engine_as_in_the_reference(trained, variant, head):
    folder = trained(variant, head)
    exact, reference = (
        Translator(folder, target="en", precision="float32", backend=backend).translate(SOURCES)
        for backend in ("native", "reference")
    )
    assert [t.text for t in exact] == [t.text for t in reference]
    for found in exact, Translator(folder).translate(SOURCES):
        assert sum(t.text == target for t, target in zip(found, TARGETS, strict=True)) >= 90
    if variant == "baseline":
        assert exact[0].predicted_length is None
    else:
        assert_near_lengths(folder)


def test_length_only_predicts_and_does_not_translate(trained):
    assert_near_lengths(folder := trained("length-only"))
    with pytest.raises(ModelError, match="length-only"):
        Translator(folder).translate(SOURCES)


def test_tensorboard_gets_the_curves(trained):
    events = EventAccumulator(str(trained("cross-concat") / "tensorboard")).Reload()
    assert [each.step for each in events.Scalars("validation_bleu")] == [200, 400]
    assert events.Scalars("validation_length_accuracy")[-1].value > 90
    for name in ("translation_loss", "length_loss"):
        assert events.Scalars(name)[-1].value < events.Scalars(name)[0].value


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_result(lenbeam, tmp_path):
    settings = {"steps": 100, "checkpoint_every": 7, "validate_every": 25, "keep_checkpoints": 99}
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    progress, state = run(whole, **settings)
    config = toy.write_config(killed, **settings)
    process = subprocess.Popen([sys.executable, "-m", "lenbeam", "train", config])
    while not Checkpoints(killed / "run").path(28).exists() and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert "resuming after step" in lenbeam("train", config).stderr
    np.testing.assert_equal(last_state(killed), (progress, state))
    for name in ("model.safetensors", "config.json"):
        assert (killed / "run" / name).read_bytes() == (whole / "run" / name).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_trains_and_resumes(tmp_path, precision):
    _, whole = run(tmp_path / "whole", steps=4, precision=precision, validate_every=2)
    run(tmp_path / "parts", steps=2, precision=precision, validate_every=2)
    _, parts = run(tmp_path / "parts", steps=4, precision=precision, validate_every=2)
    np.testing.assert_equal(parts, whole)
    exact = run(tmp_path / "exact", steps=4)[1]["exp_avg.embedding.weight"]
    assert (
        0 < np.linalg.norm(whole["exp_avg.embedding.weight"] - exact) < 0.1 * np.linalg.norm(exact)
    )


# The threads of a process group that outlives the command now and then abort its process.
COMMAND_THAT_FREES_ITS_GROUP = """
import weakref
from torch import distributed
from lenbeam import cli

groups = []
destroy = distributed.destroy_process_group

def destroy_and_watch():
    groups.append(weakref.ref(distributed.group.WORLD))
    destroy()

distributed.destroy_process_group = destroy_and_watch
cli.lenbeam(standalone_mode=False)
assert [group() for group in groups] == [None]
"""


@pytest.mark.slow
def test_two_processes_make_the_updates_of_one(tmp_path):
    settings = {"steps": 3, "accumulate": 4, "validate_every": 2}
    progress, alone = run(tmp_path / "one", **settings)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    config = toy.write_config(tmp_path / "two", **settings)
    command = tmp_path / "command.py"
    command.write_text(COMMAND_THAT_FREES_ITS_GROUP)
    subprocess.run([*torchrun, command, "train", config], check=True, timeout=300)
    shared_progress, shared = last_state(tmp_path / "two")
    assert shared_progress.batches == progress.batches == 12
    # The running means of the gradients, since Adam's own steps hide a gradient's size.
    for name in (name for name in alone if name.startswith("exp_avg.")):
        np.testing.assert_allclose(shared[name], alone[name], atol=1e-6, rtol=1e-3)
    assert Translator(tmp_path / "two" / "run").translate(["ka"])[0].predicted_length


def test_it_stops_early_and_keeps_the_best_model(tmp_path, capsys):
    progress, _ = run(tmp_path, "length-only", steps=1000, patience=2, keep_checkpoints=3)
    assert progress.step == progress.best_step + 20 < 1000
    assert "stopped early" in capsys.readouterr().err
    assert len(paths := Checkpoints(tmp_path / "run").paths()) == 3
    kept = load_file(tmp_path / "run" / "model.safetensors")["embedding.weight"]
    assert (kept == load_file(paths[0])["model.embedding.weight"]).all()


@pytest.mark.slow
def test_a_nan_loss_stops_the_run_and_keeps_the_last_checkpoint(tmp_path):
    before = run(tmp_path, steps=10)
    with pytest.raises(LenbeamError, match=r"NaN or infinite at step 12.*step-0000000010"):
        run(tmp_path, learning_rate=1e30)
    np.testing.assert_equal(last_state(tmp_path), before)
    assert run(tmp_path)[0].step == 20


def test_a_damaged_checkpoint_is_named_with_the_one_before(tmp_path):
    run(tmp_path)
    last = Checkpoints(tmp_path / "run").path(20)
    content = last.read_bytes()
    for damaged in content[:-9], content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]:
        last.write_bytes(damaged)
        with pytest.raises(ModelError, match=r"0020.safetensors is damaged.*0010.safetensors"):
            run(tmp_path, steps=30)


def test_another_run_or_model_is_never_overwritten(tmp_path):
    run(tmp_path, steps=1)
    with pytest.raises(OptionError, match=r"differs in its model\.width"):
        run(tmp_path, model={"width": 16})
    Checkpoints(tmp_path / "run").path(1).unlink()  # As if killed after writing its first model.
    for name, what in ("valid", "validation data"), ("train", "training data"):
        config = toy.write_config(tmp_path)
        toy.write_pairs(tmp_path, name, 600, seed=9)
        with pytest.raises(OptionError, match=f"differs in its {what}"):
            train(read_config(config))
    (other_run := Checkpoints(tmp_path / "run")).lock()
    with pytest.raises(OptionError, match="another run is training"):
        run(tmp_path)
    other_run.unlock()
    for path in Checkpoints(tmp_path / "run").paths():
        path.unlink()
    with pytest.raises(OptionError, match="holds a model and no checkpoint"):
        run(tmp_path)


def test_a_vocabulary_in_the_output_folder_is_never_overwritten(tmp_path):
    (tmp_path / "run").mkdir()
    (theirs := tmp_path / "run" / "sentencepiece.model").write_text("theirs")
    for _ in range(2):
        with pytest.raises(OptionError, match=r"holds a sentencepiece\.model and no run"):
            run(tmp_path)
    assert theirs.read_text() == "theirs"


def test_alpha_is_tuned_at_the_end(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("lenbeam.evaluation.alpha.ALPHAS", (2.0, 7.0))
    run(tmp_path, steps=2, warmup=2)
    said = capsys.readouterr().err
    scores = {float(a): float(b) for a, b in re.findall(r"alpha (\d+): BLEU ([\d.]+)", said)}
    assert scores[load_checkpoint(tmp_path / "run").alpha] == max(scores.values())
    assert "the learning rate will only rise" in said


def test_a_checkpoint_with_diverged_weights_is_named_with_the_one_before(tmp_path):
    with pytest.raises(
        LenbeamError, match=r"step 2.*0001.safetensors.*remove it.*0000.safetensors"
    ):
        run(tmp_path, learning_rate=1e30, checkpoint_every=1)
    Checkpoints(tmp_path / "run").path(1).unlink()
    assert run(tmp_path)[0].step == 20


@pytest.mark.slow
def test_a_model_newer_than_the_last_checkpoint_is_not_replaced_by_a_worse_one(tmp_path):
    run(tmp_path, steps=60, validate_every=60, checkpoint_every=60)
    best = (tmp_path / "run" / "model.safetensors").read_bytes()
    Checkpoints(tmp_path / "run").path(60).unlink()
    assert run(tmp_path, steps=2)[0].step == 2
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == best


def test_empty_and_overlong_pairs_are_counted(tmp_path, capsys):
    config = toy.write_config(tmp_path, steps=1)
    for name, lines in ("train.xx", f"\nka\n{'ka ' * 50}\n"), ("train.en", "one\n \none\n"):
        with (tmp_path / name).open("a") as file:
            file.write(lines)
    train(read_config(config))
    assert "600 pairs; skipped 2 empty and 1 of over 40 tokens" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("warmup", "warm_up", r"line \d+: the key training.warm_up is unknown.* training.warmup$"),
        ("heads = 2", "dropout = 0.2", "model.dropout is unknown; the nearest is training.dropout"),
        ("[model]", "[modle]", r"line 11: the key modle is unknown; the nearest is model$"),
        ("heads = 2", "heads = 0", r"line 13: model.heads: Expected `int` >= 1"),
        ("heads = 2", "heads = 5", r"width \(32\) must be a multiple of heads \(5\)"),
        ("cross-concat", "concat", "line 2: variant: .* one of baseline, length-only"),
        ('output = "run"', "", "missing required field `output`"),
        ("heads = 2", "heads 2", "is not TOML.*line 13"),
        ("vocabulary = 100", "vocabulary = 16", "no vocabulary of 16 pieces"),
        ("train.en", "valid.en", r"train.xx has 600 and .*valid.en has 40"),
        ('["train.', '["valid.', "there are 40 usable pairs, and it takes 500"),
        ("train.en", "absent.en", "cannot read .*absent.en"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, old, new, message):
    config = toy.write_config(tmp_path)
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(LenbeamError, match=message):
        train(read_config(config))


def test_a_config_saved_on_windows_reads_the_same(tmp_path):
    clean = read_config(config := toy.write_config(tmp_path))
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes().replace(b"\n", b"\r\n"))
    assert read_config(config) == clean


@pytest.mark.parametrize("name", ["multi30k", "iwslt14", "wmt-base"])
def test_the_example_configs_read(name):
    assert read_config(ROOT / "examples" / f"{name}.toml").output.name == name


def test_the_cross_entropy_and_its_gradient_are_pytorchs():
    torch.manual_seed(0)
    logits, targets = torch.randn(7, 50, requires_grad=True), torch.randint(50, (7,))
    found = smoothed_cross_entropy(logits, targets, 0.1)
    wanted = functional.cross_entropy(logits, targets, reduction="none", label_smoothing=0.1)
    torch.testing.assert_close(found, wanted)
    gradients = (torch.autograd.grad(each, logits, torch.arange(7.0)) for each in (found, wanted))
    torch.testing.assert_close(*gradients)


def test_the_schedules():
    root, linear = (
        Training(learning_rate=1, warmup=100, steps=499, schedule=name)
        for name in ("inverse-sqrt", "linear")
    )
    assert [learning_rate(root, step) for step in (50, 100, 400)] == [0.5, 1, 0.5]
    assert [learning_rate(linear, step) for step in (50, 100, 400)] == [0.5, 1, 0.25]


@given(st.lists(st.integers(1, 60), min_size=1), st.integers(1, 200))
def test_batches_hold_each_sentence_once_within_the_budget(sizes, budget):
    sizes = np.array(sizes)
    batches = make_batches(sizes, budget, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(sizes)))
    assert all(len(batch) == 1 or len(batch) * sizes[batch].max() <= budget for batch in batches)
