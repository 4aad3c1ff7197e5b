"""A training run, from a config to a model folder."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from torch.utils.tensorboard import SummaryWriter

from lenbeam._util import progress, shutdown
from lenbeam._util.outputs import write_file, writing
from lenbeam.errors import LenbeamError, OptionError
from lenbeam.evaluation.alpha import tune_alpha
from lenbeam.evaluation.bleu import bleu_against
from lenbeam.evaluation.lengths import accuracy
from lenbeam.length.counts import LengthCounts
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.importers import own
from lenbeam.models.loading import load_checkpoint
from lenbeam.text.parallel import ParallelText, read_parallel
from lenbeam.tokenizers.codec import Codec
from lenbeam.training import vocabulary
from lenbeam.training.checkpoints import Checkpoints, Progress
from lenbeam.training.config import Config, fixed_settings
from lenbeam.training.data import MIN_PAIRS, Corpus, encode_corpus, endless_batches, require_pairs
from lenbeam.training.model import model_spec, new_model
from lenbeam.training.processes import Processes, join_processes
from lenbeam.training.step_progress import StepProgress
from lenbeam.training.updates import Updater
from lenbeam.translate.measuring import predict_lengths
from lenbeam.translator import Translator, plan_for


def train(config: Config) -> None:
    """Goes on from the last checkpoint in the output folder, if there is one."""
    checkpoints = Checkpoints(config.output)
    with join_processes(config.training) as processes:
        try:
            Run(config, processes, checkpoints).run()
        finally:
            checkpoints.unlock()


class Run:
    def __init__(self, config: Config, processes: Processes, checkpoints: Checkpoints) -> None:
        self.config, self.processes = config, processes
        self.say: Callable[[str], None] = progress.say_nothing if processes.rank else progress.say
        self.checkpoints = checkpoints
        data = config.data
        text = read_parallel(data.train_source, data.train_target)
        validation = read_parallel([data.validation_source], [data.validation_target])
        require_pairs(text.name, len(text), MIN_PAIRS)
        self.vocabulary_file = config.output / own.VOCABULARY_FILES[data.units]
        resuming = processes.on_first(lambda: self._prepare_folder(text))
        self.tokenizer = own.open_vocabulary(self.vocabulary_file)
        self.codec = Codec(self.tokenizer, vocabulary.EOS)
        self.corpus = self._encode(text, MIN_PAIRS)
        self.validation = self._encode(validation, 1)

        self.spec = spec = model_spec(config, self.tokenizer, self.corpus)
        self.counts = LengthCounts.of(self.corpus.source.sizes, self.corpus.target.sizes)
        settings = fixed_settings(config) | {"validation data": self.validation.checksum()}
        self.progress = Progress(
            msgspec.to_builtins(spec), self.corpus.checksum(), settings, counts=self.counts
        )
        self.score_in_folder = -math.inf
        self.model = new_model(spec, config, self.corpus)
        self.updater = Updater(self.model, config, processes, self.codec)
        if resuming:
            self._resume()
        else:
            processes.on_first(self._write_checkpoint)
        count = sum(p.numel() for p in self.model.parameters() if p.requires_grad)
        precision = str(processes.dtype).removeprefix("torch.")
        self.say(
            f"{config.variant}: {count:,} parameters, in {precision} on {processes.device.type}"
        )
        if config.training.steps <= config.training.warmup:
            self.say("the learning rate will only rise, since training.warmup is not below steps")

    def run(self) -> None:
        curves = None
        if self.processes.rank == 0:
            with writing(folder := self.config.output / "tensorboard"):
                curves = SummaryWriter(folder, purge_step=self.progress.step + 1)
        try:
            self._take_steps(curves)
        finally:
            if curves:
                curves.close()
        self.processes.on_first(self._finish)

    def _take_steps(self, curves: SummaryWriter | None) -> None:
        settings, processes, state = self.config.training, self.processes, self.progress
        batches = endless_batches(self.corpus, settings.batch_tokens, self.config.seed)
        batches = itertools.islice(batches, state.batches, None)
        per_step = -(-settings.accumulate // processes.count) * processes.count
        with StepProgress(state.step, settings.steps, is_shown=not processes.rank) as shown_steps:
            while state.step < settings.steps and not self._out_of_patience():
                shutdown.check()
                chosen = list(itertools.islice(batches, per_step))
                try:
                    figures = self.updater.update(state.step + 1, self.corpus, chosen)._asdict()
                except FloatingPointError:
                    raise self._diverged() from None
                state.step += 1
                state.batches += per_step
                last = state.step == settings.steps
                if last or state.step % settings.validate_every == 0:
                    figures |= self._validate()
                    shown = (
                        f"{name} {value:.4g}"
                        for name, value in figures.items()
                        if value or "bleu" in name
                    )
                    self.say(f"step {state.step:,}: {', '.join(shown)}")
                if last or self._out_of_patience() or state.step % settings.checkpoint_every == 0:
                    processes.on_first(self._write_checkpoint)
                for name, value in figures.items() if curves else ():
                    curves.add_scalar(name, value, state.step)  # type: ignore[union-attr]
                loss = figures["translation_loss"] or figures["length_loss"]
                shown_steps.add(loss)

    def _diverged(self) -> LenbeamError:
        step, (*earlier, last) = self.progress.step, self.checkpoints.paths()
        message = (
            f"the loss became NaN or infinite at step {step + 1:,}. The last checkpoint, {last}, "
            "is kept: lower training.learning_rate or set training.clip_norm, and train again"
        )
        if earlier and last == self.checkpoints.path(step):
            message += (
                f". Its own weights gave that loss, so first remove it to resume from {earlier[-1]}"
            )
        return LenbeamError(message)

    def _prepare_folder(self, text: ParallelText) -> bool:
        """Whether it holds a run to go on with."""
        output = self.config.output
        if self.vocabulary_file.exists() and not self.checkpoints.folder.exists():
            raise OptionError(
                f"{output} holds a {self.vocabulary_file.name} and no run: choose another output"
            )
        self.checkpoints.lock()
        paths = self.checkpoints.paths()
        has_model = any((output / name).exists() for name in ("config.json", own.WEIGHTS_FILE))
        if has_model and not paths:
            raise OptionError(f"{output} holds a model and no checkpoint: choose another output")
        if has_model or paths not in ([], [self.checkpoints.path(0)]):
            if not self.vocabulary_file.exists():
                raise OptionError(
                    f"{output} holds a run with no {self.vocabulary_file.name}: "
                    "undo any change of data.units, or choose another output"
                )
            return True
        data = self.config.data
        write_file(
            self.vocabulary_file, vocabulary.train_vocabulary(text, data.vocabulary, data.units)
        )
        return False

    def _encode(self, text: ParallelText, least: int) -> Corpus:
        longest = min(self.config.data.max_length, self.config.model.positions)
        return encode_corpus(text, self.codec, max_length=longest, least=least, say=self.say)

    def _resume(self) -> None:
        stored, tensors = self.checkpoints.read_last()
        settings = self.progress.settings
        changed = [key for key, value in stored.settings.items() if settings.get(key) != value]
        if stored.data_checksum != self.progress.data_checksum:
            changed.append("training data")
        if changed:
            raise OptionError(
                f"{self.config.output} holds a run that differs in its {changed[0]}: "
                "undo that change, or choose another output"
            )
        self.progress = replace(stored, counts=self.counts)
        self.updater.restore(tensors)
        self.say(f"resuming after step {stored.step:,}")
        # It may be newer than the checkpoint, and better than any that the checkpoint knows of.
        if (self.config.output / "config.json").exists():
            figures = self._measure_on_first(load_checkpoint(self.config.output))
            self.score_in_folder = next(iter(figures.values()))

    def _write_checkpoint(self) -> None:
        keep = self.config.training.keep_checkpoints
        self.checkpoints.write(self.progress, self.updater.state(), keep)

    def _out_of_patience(self) -> bool:
        return 0 < self.config.training.patience <= self.progress.validations_since_best

    def _validate(self) -> dict[str, float]:
        """Writes the model to the output folder if it is the best so far."""
        state, data, weights = self.progress, self.config.data, self.model.state_dict()
        snapshot = Checkpoint(
            str(self.config.output),
            self.spec,
            lambda name: weights[name].cpu().numpy().copy(),
            self.tokenizer,
            (Task(data.source, data.target, ""),),
            counts=self.counts,
        )
        figures = self._measure_on_first(snapshot)
        score = next(iter(figures.values()))
        state.validations_since_best += 1
        if state.best_score is None or score > state.best_score:
            state.best_score, state.best_step, state.validations_since_best = score, state.step, 0
        if score > self.score_in_folder:
            self.score_in_folder = score
            self.processes.on_first(lambda: own.write(self.config.output, snapshot))
        return figures

    def _open(self, checkpoint: Checkpoint) -> Translator:
        threads = self.config.training.threads
        return Translator(checkpoint, precision="float32", threads=threads, predictor=False)

    def _measure_on_first(self, checkpoint: Checkpoint) -> dict[str, float]:
        return self.processes.on_first(lambda: self._measure(self._open(checkpoint)))

    def _measure(self, translator: Translator) -> dict[str, float]:
        """The figure that decides which model is best comes first."""
        text, figures = self.validation.text, {}
        if self.spec.translates():
            # Such a model must be given a length, and only the references have one.
            needs_lengths = self.spec.length_encoding and not self.spec.length_head
            options: dict[str, Any] = {"length": "norm"}
            if needs_lengths:
                options = {"target_lengths": self.validation.target.sizes}
            found = translator.translate(text.sources, split=False, **options)
            bleu = bleu_against(text.targets).corpus_score([each.text for each in found], None)
            figures["validation_bleu"] = bleu.score
        if self.spec.length_head:
            lengths = np.array(predict_lengths(plan_for(translator, split=False), text.sources))
            figures["validation_length_accuracy"] = accuracy(lengths, self.validation.target.sizes)
        return figures

    def _finish(self) -> None:
        output, state = self.config.output, self.progress
        if self._out_of_patience():
            self.say(f"stopped early: {state.validations_since_best} validations brought no gain")
        if self.score_in_folder == -math.inf:
            raise OptionError(
                f"{output} is past training.steps with no model yet: raise that number"
            )
        best = replace(load_checkpoint(output), counts=self.counts)
        if self.spec.length_head and self.spec.translates():
            best = replace(best, alpha=tune_alpha(self._open(best), self.validation.text))
        own.write(output, best)
        score = f"a validation score of {self.score_in_folder:.2f}"
        self.say(f"the best model is in {output.resolve()}, with {score}")
