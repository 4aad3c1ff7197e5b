"""One step of training: gradients over several batches, and an update of the weights."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from lenbeam.backends.countdowns import token_counts
from lenbeam.backends.torch.fused.choice import trainable_conv_pool
from lenbeam.length.heads import ConvHead
from lenbeam.models.spec import Array
from lenbeam.nn.encoder_decoder import EncoderDecoder
from lenbeam.tokenizers.codec import Codec
from lenbeam.training.config import Config, Training
from lenbeam.training.data import Corpus, Indices
from lenbeam.training.losses import Losses
from lenbeam.training.processes import Processes

MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Update(NamedTuple):
    translation_loss: float  # For each token.
    length_loss: float  # For each sentence.
    learning_rate: float


def learning_rate(settings: Training, step: int) -> float:
    """Steps count from 1."""
    if settings.schedule == "inverse-sqrt":
        decay = math.sqrt(settings.warmup / step)
    else:
        decay = (settings.steps + 1 - step) / max(settings.steps + 1 - settings.warmup, 1)
    return settings.learning_rate * min(step / settings.warmup, decay)


class Updater:
    def __init__(
        self, model: EncoderDecoder, config: Config, processes: Processes, codec: Codec
    ) -> None:
        self._model = model.to(processes.device)
        if isinstance(model.length_head, ConvHead):
            model.length_head.conv_pool = trainable_conv_pool(processes.device, processes.dtype)
        self._config, self._processes = config, processes
        widths = None
        if encoding := model.spec.length_encoding:
            counted = token_counts(model.spec.vocabulary, codec.eos)
            if encoding.unit == "characters":
                counted = codec.widths(model.spec.vocabulary, len)
            widths = torch.tensor(counted, device=processes.device)
        self._losses: torch.nn.Module = Losses(model, config.training.label_smoothing, widths)
        if processes.count > 1:
            self._losses = DistributedDataParallel(self._losses)
        self._trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._optimizer = torch.optim.AdamW(
            self._trained.values(),
            betas=(0.9, 0.98),
            weight_decay=config.training.weight_decay,
            fused=True,
        )
        self._scaler = torch.GradScaler(
            processes.device.type, enabled=processes.dtype == torch.float16
        )

    def update(self, step: int, corpus: Corpus, batches: Sequence[Indices]) -> Update:
        """Every process passes the same batches, and takes its share of them.

        Raises FloatingPointError, with the weights unchanged, if a loss is not finite.
        """
        settings, processes = self._config.training, self._processes
        device, dtype = processes.device, processes.dtype
        tokens = sum(int(corpus.target.sizes[indices].sum()) for indices in batches)
        totals = torch.zeros(2, device=device)
        self._optimizer.zero_grad()
        for index in range(processes.rank, len(batches), processes.count):
            # Dropout depends on nothing that a checkpoint would have to keep, nor on the process.
            seed = np.random.SeedSequence([self._config.seed, step, index]).generate_state(1)
            torch.manual_seed(int(seed[0]))
            wait = isinstance(self._losses, DistributedDataParallel) and (
                index + processes.count < len(batches)
            )
            with self._losses.no_sync() if wait else nullcontext():  # type: ignore[operator]
                with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                    translation, length = self._losses(corpus.batch(batches[index], device))
                # The processes' gradients are averaged, and their sum is wanted.
                loss = (translation + settings.length_weight * length) * processes.count / tokens
                self._scaler.scale(loss).backward()
            totals += torch.stack([translation, length]).detach()
        if processes.count > 1:
            distributed.all_reduce(totals)

        self._scaler.unscale_(self._optimizer)
        norm = torch.nn.utils.clip_grad_norm_(
            self._trained.values(), settings.clip_norm or math.inf, foreach=True
        )
        # In float16 a gradient may overflow: the scaler then skips the step, and scales down.
        if not totals.isfinite().all() or not (self._scaler.is_enabled() or norm.isfinite()):
            raise FloatingPointError
        rate = self._optimizer.param_groups[0]["lr"] = learning_rate(settings, step)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return Update(totals[0].item() / tokens, totals[1].item() / sum(map(len, batches)), rate)

    def state(self) -> dict[str, Array]:
        """All that a later update depends on."""
        tensors = {f"model.{name}": value for name, value in self._model.state_dict().items()}
        for name, parameter in self._trained.items():
            for moment, value in self._optimizer.state.get(parameter, {}).items():
                tensors[f"{moment}.{name}"] = value
        if scaler := self._scaler.state_dict():
            tensors["scaler"] = torch.tensor([scaler["scale"], scaler["_growth_tracker"]])
        return {
            name: value.cpu().numpy().reshape(value.shape or 1) for name, value in tensors.items()
        }

    def restore(self, arrays: dict[str, Array]) -> None:
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        self._model.load_state_dict({n: tensors[f"model.{n}"] for n in self._model.state_dict()})
        moments = {
            index: {moment: tensors[f"{moment}.{name}"] for moment in MOMENTS}
            | {"step": tensors[f"step.{name}"][0]}
            for index, name in enumerate(self._trained)
            if f"step.{name}" in tensors
        }
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        if "scaler" in tensors:
            scale, growth = tensors["scaler"].tolist()
            saved = {"scale": scale, "_growth_tracker": int(growth)}
            self._scaler.load_state_dict(self._scaler.state_dict() | saved)
