"""Makes a predictor for a model: its data, its length head, its tuning and its sketch."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lenbeam._util import machine
from lenbeam._util.files import file_state
from lenbeam._util.progress import say, say_nothing
from lenbeam.backends.placement import checked_threads
from lenbeam.errors import ModelError, OptionError
from lenbeam.evaluation.alpha import tune_alpha, tune_trust
from lenbeam.evaluation.compare import measure_lengths
from lenbeam.evaluation.lengths import TOLERANCE, average_ratio
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.length.spec import HeadKind
from lenbeam.length.trust import FittedHead, Trust
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.predictor import Facts, Predictor, fingerprint
from lenbeam.nn.architectures import load_model
from lenbeam.nn.transformer import Transformer
from lenbeam.text.parallel import ParallelText, SourceText
from lenbeam.tokenizers.codec import Codec
from lenbeam.training.data import MIN_PAIRS, Corpus, Indices, encode_corpus
from lenbeam.training.predictor.head_fitting import SEED, fit_head
from lenbeam.training.predictor.own_translations import translated, with_phrases
from lenbeam.training.predictor.sketching import fit_sketch
from lenbeam.translate.measuring import predict_lengths
from lenbeam.translator import Translator, plan_for

MAX_LENGTH = 512  # Of a pair's sides, in tokens. Anything longer is no sentence.
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 1000


def check_output(path: Path) -> None:
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise OptionError(f"cannot write {path}: it must be a file in a folder that you may write")
    if (found := file_state(path)) and found.st_size:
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
    """`asked` has the source, the target, and the prefix or the prompt.

    Text with no targets is translated.
    """
    checkpoint = load_checkpoint(name)
    plain = Translator(checkpoint, predictor=False, threads=threads, **asked)
    task = plan_for(plain).pipeline().task
    torch.set_num_threads(checked_threads(threads) or machine.usable_cores())
    torch.manual_seed(SEED)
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
    head = fit_head(spec, model, mixed_train, mixed_dev)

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
    sketch = fit_sketch(model, codec.frame.start_token(model.spec.start), train, dev)
    return Predictor(facts, weights, sketch)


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
    predicted = predict_lengths(plan_for(translator, split=False), dev.text.sources)
    trust = Trust.of(_sizes(dev, codec), np.array(predicted), dev.target.sizes)
    spreads = (f"{trust.spread_at(size):.0%} at {size}" for size in (3, 10, 30))
    say(f"the spread of the head's errors: {', '.join(spreads)} source tokens")
    return trust
