"""Fits a length head to a frozen model. The encoder runs once, and its output is kept."""

import copy
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from lenbeam import machine
from lenbeam.backends.placement import Placement
from lenbeam.checkpoints import load_checkpoint
from lenbeam.checkpoints.checkpoint import Checkpoint, Task
from lenbeam.checkpoints.predictor import Facts, Predictor, fingerprint
from lenbeam.errors import LenbeamError, ModelError, OptionError
from lenbeam.evaluation.alpha import tune_alpha, tune_trust
from lenbeam.evaluation.compare import measure_lengths
from lenbeam.evaluation.lengths import TOLERANCE, accuracy, average_ratio
from lenbeam.length.counts import LengthCounts
from lenbeam.length.heads import ConvHead, Head, make_head
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.length.spec import HeadKind, HeadSpec
from lenbeam.length.trust import FittedHead, Trust
from lenbeam.nn.architectures import load_model
from lenbeam.nn.encoder_decoder import EncoderDecoder
from lenbeam.nn.transformer import Transformer
from lenbeam.progress import say, say_nothing
from lenbeam.text.codec import Codec
from lenbeam.text.parallel import ParallelText, SourceText
from lenbeam.training.data import MIN_PAIRS, Corpus, Indices, encode_corpus, make_batches
from lenbeam.training.own_translations import translated, with_phrases
from lenbeam.training.sketching import fit_sketch
from lenbeam.training.smoothing import fix_smooth_output
from lenbeam.translator import Translator, predict_lengths, settings_of

MAX_LENGTH = 512  # Of a pair's sides, in tokens. Anything longer is no sentence.
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 1000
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


def check_output(path: Path) -> None:
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise OptionError(f"cannot write {path}: it must be a file in a folder that you may write")
    if path.is_file() and path.stat().st_size:
        try:
            Predictor.read(path)
        except ModelError:
            raise OptionError(f"{path} exists and is no predictor, so it is not replaced") from None


def fit_predictor(
    name: str,
    asked: dict[str, Any],
    text: SourceText,
    dev_text: SourceText | None,
    *,
    kind: HeadKind,
    max_pairs: int,
    threads: int | None,
) -> Predictor:
    """`asked` has the source, the target and the prefix. Text with no targets is translated."""
    checkpoint = load_checkpoint(name)
    task = checkpoint.task_for(**asked)
    torch.set_num_threads(Placement(threads=threads).threads or machine.usable_cores())
    torch.manual_seed(SEED)
    plain = Translator(checkpoint, predictor=False, threads=threads, **asked)
    train, dev = _corpora(checkpoint, task, plain, text, dev_text, max_pairs)
    codec, random = checkpoint.codec(task), np.random.default_rng(SEED)
    sizes = _sizes(train, codec)
    spec = FittedHead(kind, average_ratio(sizes, train.target.sizes))
    texts = (with_phrases(plain, each.text, spec.ratio, random) for each in (train, dev))
    mixed_train, mixed_dev = (
        encode_corpus(each, codec, max_length=MAX_LENGTH, least=1, say=say_nothing)
        for each in texts
    )
    plain.close()
    say(f"added {len(mixed_train) - len(train):,} phrases, with the model's own translations")
    model = load_model(checkpoint).requires_grad_(False)
    head = fit_head(spec, model, _encode(model, mixed_train), _encode(model, mixed_dev))

    weights = {name: value.numpy() for name, value in head.state_dict().items()}
    counts = LengthCounts.of(sizes, train.target.sizes)
    facts = Facts(spec, DEFAULT_ALPHA, checkpoint.name, fingerprint(checkpoint), task, counts)
    untuned: Any = Predictor(facts, weights)
    translator = Translator(checkpoint, predictor=untuned, threads=threads, **asked)
    if checkpoint.spec.translates():
        alpha, trust = tune_alpha(translator, dev.text), _trust(translator, mixed_dev, codec)
        spec = replace(spec, trust=tune_trust(translator, dev.text, trust))
        facts = replace(facts, head=spec, alpha=alpha)
    lengths = measure_lengths(translator, dev.text)
    assert lengths is not None
    found = lengths.accuracies()
    say(
        f"length accuracy at {TOLERANCE:.0%} on {len(dev):,} dev pairs: {found['head']:.1f}% "
        f"(ratio baseline: {found['ratio_baseline']:.1f}%); alpha {facts.alpha:g}"
    )
    if not (isinstance(model, Transformer) and model.spec.translates()):
        return Predictor(facts, weights)
    start = codec.frame.start
    sketch = fit_sketch(model, model.spec.start if start is None else start, train, dev)
    return Predictor(facts, weights, sketch)


def fit_head(spec: HeadSpec, model: EncoderDecoder, train: Encoded, dev: Encoded) -> Head:
    """The running average of the weights, at the epoch with the least loss on `dev`."""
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


def _corpora(
    checkpoint: Checkpoint,
    task: Task,
    translator: Translator,
    text: SourceText,
    dev_text: SourceText | None,
    max_pairs: int,
) -> tuple[Corpus, Corpus]:
    max_length, random = min(MAX_LENGTH, checkpoint.spec.max_source), np.random.default_rng(SEED)

    def encode(part: SourceText, least: int, aloud: bool = True) -> Corpus:
        if not isinstance(part, ParallelText):
            part = translated(translator, part, max_length=max_length, least=least)
        return encode_corpus(
            part,
            checkpoint.codec(task),
            max_length=max_length,
            least=least,
            say=say if aloud else say_nothing,
        )

    if len(text) > max_pairs:
        say(f"{text.name}: taking {max_pairs:,} of {len(text):,} lines at random (--max-pairs)")
        text = text.select(sorted(random.choice(len(text), max_pairs, replace=False)))
    corpus = encode(text, MIN_PAIRS)
    if dev_text is not None:
        return corpus, encode(dev_text, 1)
    count = min(round(HELD_OUT_SHARE * len(corpus)), MOST_HELD_OUT)
    say(f"holding out {count:,} pairs as the dev part")
    dev, train = map(corpus.text.select, np.split(random.permutation(len(corpus)), [count]))
    return encode(train, 1, aloud=False), encode(dev, 1, aloud=False)


def _sizes(corpus: Corpus, codec: Codec) -> Indices:
    """Of the sources, without a task's prefix."""
    return np.maximum(corpus.source.sizes - codec.overhead(), 1)


def _trust(translator: Translator, dev: Corpus, codec: Codec) -> Trust:
    predicted = predict_lengths(settings_of(translator, split=False), dev.text.sources)
    trust = Trust.of(_sizes(dev, codec), np.array(predicted), dev.target.sizes)
    spreads = (f"{trust.spread_at(size):.0%} at {size}" for size in (3, 10, 30))
    say(f"the spread of the head's errors: {', '.join(spreads)} source tokens")
    return trust


@torch.no_grad()
def _encode(model: EncoderDecoder, corpus: Corpus) -> Encoded:
    source = corpus.source
    outputs = torch.empty(len(source.tokens), model.spec.width, dtype=torch.bfloat16)
    for indices in tqdm(make_batches(source.sizes, ENCODER_BATCH_TOKENS), "encoding", disable=None):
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
