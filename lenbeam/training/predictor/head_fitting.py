"""Fits a length head to a frozen model. The encoder runs once, and its output is kept."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from lenbeam._util import shutdown
from lenbeam._util.progress import say
from lenbeam.errors import LenbeamError, ModelError
from lenbeam.evaluation.lengths import accuracy
from lenbeam.length.heads import ConvHead, Head, make_head
from lenbeam.length.spec import HeadSpec
from lenbeam.nn.encoder_decoder import EncoderDecoder
from lenbeam.training.data import Corpus, Indices, make_batches
from lenbeam.training.smoothing import fix_smooth_output

ENCODER_BATCH_TOKENS, BATCH_TOKENS = 2048, 1024
FEWEST_BATCHES = 50  # In an epoch, so that little text still makes enough updates.
LEARNING_RATE, WEIGHT_DECAY = 1e-3, 0.1
MAX_EPOCHS, PATIENCE = 30, 2
SEED = 1


@dataclass(frozen=True)
class Encoded:
    corpus: Corpus
    outputs: Tensor  # [source tokens, width], in bfloat16 to halve the memory.


class Features:
    """A head's input, with each column brought to a mean of 0 and a variance of 1.

    A frozen model's embeddings may be a hundred times the size of its encoder's output.
    """

    def __init__(self, model: EncoderDecoder, train: Encoded) -> None:
        self._model = model
        tokens = torch.tensor(train.corpus.source.tokens, dtype=torch.long)
        sample = torch.randperm(len(tokens))[:20_000]
        features = model.head_features(train.outputs[sample].float(), tokens[sample])
        self._mean, self._scale = features.mean(dim=0), 1 / features.std(dim=0).clamp(min=1e-6)

    def of(self, data: Encoded, indices: Indices) -> tuple[Tensor, Tensor]:
        tokens, sizes = data.corpus.source.padded(indices)
        outputs = data.outputs[torch.from_numpy(data.corpus.source.places(indices))].float()
        return self._model.head_features(outputs, tokens).sub_(self._mean).mul_(self._scale), sizes

    @torch.no_grad()
    def fold_into(self, head: Head) -> None:
        """From then on, the head takes features as the model gives them."""
        head.join.weight.mul_(self._scale)
        head.join.bias.sub_(head.join.weight @ self._mean)


def fit_head(spec: HeadSpec, model: EncoderDecoder, corpus: Corpus, dev_corpus: Corpus) -> Head:
    """The running average of the weights, at the epoch with the least loss on the dev part."""
    train, dev = _encode(model, corpus), _encode(model, dev_corpus)
    features, random = Features(model, train), np.random.default_rng(SEED)
    sizes, lengths = train.corpus.source.sizes, torch.from_numpy(train.corpus.target.sizes)
    head = make_head(spec, model.spec.width)
    head.start_from(torch.from_numpy(sizes), lengths)
    if isinstance(head, ConvHead):
        fix_smooth_output(head, torch.from_numpy(sizes), lengths)
    groups: list[dict[str, Any]] = [
        {"params": [parameter], "weight_decay": WEIGHT_DECAY if name.endswith(".weight") else 0}
        for name, parameter in head.named_parameters()
        if parameter.requires_grad
    ]
    optimizer = torch.optim.AdamW(groups, LEARNING_RATE, fused=True)
    batch_tokens = min(BATCH_TOKENS, int(sizes.sum()) // FEWEST_BATCHES)
    decay = 1 - 1 / len(make_batches(sizes, batch_tokens))  # It reaches back about one epoch.
    blend = get_ema_multi_avg_fn(decay)  # type: ignore[no-untyped-call]
    average = AveragedModel(head, multi_avg_fn=blend).eval()
    best, best_loss, best_epoch = None, torch.inf, 0
    for epoch in range(1, MAX_EPOCHS + 1):
        batches = make_batches(sizes, batch_tokens, random)
        for indices in tqdm(batches, f"epoch {epoch}", leave=False, disable=None):
            shutdown.check()
            optimizer.zero_grad()
            losses = head.loss(head(*features.of(train, indices)), lengths[indices])
            # Not their mean, which would make a long sentence count for more than a short one.
            (losses.sum() * len(batches) / len(sizes)).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            average.update_parameters(head)
        assert isinstance(average.module, Head)
        loss, share = _measure(average.module, features, dev)
        say(f"epoch {epoch}: dev loss {loss:.4f}, length accuracy {share:.1f}%")
        if loss < best_loss:
            best, best_loss, best_epoch = copy.deepcopy(average.module), loss, epoch
        elif epoch - best_epoch >= PATIENCE:
            break
    if best is None:
        raise LenbeamError("the length loss is NaN or infinite, so no head could be fitted")
    features.fold_into(best)
    return best


@torch.no_grad()
def _encode(model: EncoderDecoder, corpus: Corpus) -> Encoded:
    source = corpus.source
    outputs = torch.empty(len(source.tokens), model.spec.width, dtype=torch.bfloat16)
    for indices in tqdm(make_batches(source.sizes, ENCODER_BATCH_TOKENS), "encoding", disable=None):
        shutdown.check()
        tokens, sizes = source.padded(indices)
        real = torch.arange(tokens.shape[1]) < sizes[:, None]
        encoded = model.run_encoder(tokens, sizes)[0][real]
        if not encoded.isfinite().all():
            raise ModelError("the encoder's output is NaN or infinite: its weights may be damaged")
        outputs[torch.from_numpy(source.places(indices))[real]] = encoded.bfloat16()
    return Encoded(corpus, outputs)


@torch.no_grad()
def _measure(head: Head, features: Features, data: Encoded) -> tuple[float, float]:
    """The mean loss, and the accuracy."""
    true = data.corpus.target.sizes
    predicted, total = np.empty(len(true)), 0.0
    for indices in make_batches(data.corpus.source.sizes, ENCODER_BATCH_TOKENS):
        prediction = head(*features.of(data, indices))
        predicted[indices] = prediction.lengths().numpy()
        total += head.loss(prediction, torch.from_numpy(true[indices])).sum().item()
    return total / len(true), accuracy(predicted, true)
