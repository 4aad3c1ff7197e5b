"""Fits the sketch with which the fast preset ranks the vocabulary.

A language uses only a part of a vocabulary, a decoder's outputs fill few of their directions, and
logits care about few of those. So this keeps the tokens that the model considers on real text, and
the directions that explain the most variance of their logits.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from lenbeam._util import shutdown
from lenbeam._util.progress import say
from lenbeam.backends.requests import FAST
from lenbeam.models.predictor import Sketch
from lenbeam.nn.transformer import Transformer
from lenbeam.training.data import Corpus, make_batches

TRAIN_TOKENS, DEV_TOKENS, BATCH_TOKENS = 30_000, 10_000, 512
RANK_STEP = 64  # The engine pads a row to this.
TOKEN_STEP = 2048
# Of the dev steps, at which the best token must be among those ranked, and among those rescored.
LEAST_COVERAGE, LEAST_RECALL = 0.999, 0.997
RIDGE = 1e-3  # Of the mean variance, for directions that the text never took.


@torch.no_grad()
def fit_sketch(model: Transformer, start: int, train: Corpus, dev: Corpus) -> Sketch | None:
    """The smallest that nearly always keeps the best token. None if it would save little."""
    width = model.spec.width
    if not (ranks := range(RANK_STEP, width // 2 + 1, RANK_STEP)):
        return None
    outputs = torch.cat([x for x, _ in _outputs(model, start, train, TRAIN_TOKENS)])
    use = torch.zeros(model.spec.vocabulary)
    for x in torch.split(outputs, BATCH_TOKENS):
        use += model.project(x).softmax(dim=1).sum(dim=0)
    trials, steps = [], 0  # The outputs whose best token depends on the sketch, and those tokens.
    for x, sources in _outputs(model, start, dev, DEV_TOKENS):
        best = model.project(x).argmax(dim=1, keepdim=True)
        is_copied = (sources == best).any(dim=1) & (model.source_embedding is None)
        trials.append((x[~is_copied], best[~is_copied]))
        steps += len(x)

    places = use.argsort(descending=True).argsort()
    needed = torch.cat([places[best[:, 0]] for _, best in trials]).sort(descending=True).values
    least = sum(needed[int((1 - LEAST_COVERAGE) * steps) :][:1].tolist())
    ranked = places < (least // TOKEN_STEP + 1) * TOKEN_STEP
    mean, down, up = _directions(outputs, model.output_matrix()[ranked], use[ranked].sqrt())
    for rank in ranks:
        misses = 0
        for x, best in trials:
            rough = model.project(mean + (x - mean) @ down[:rank].T @ up[:, :rank].T)
            rough[:, ~ranked] = -torch.inf
            misses += int(((rough > rough.gather(1, best)).sum(dim=1) >= FAST.rescored).sum())
        say(
            f"a sketch of rank {rank} over {int(ranked.sum()):,} tokens keeps the best token at "
            f"{1 - misses / steps:.1%} of the dev steps"
        )
        if 1 - misses / steps >= LEAST_RECALL:
            parts = mean, down[:rank], up[:, :rank], ranked.float()
            return Sketch(*(part.contiguous().numpy() for part in parts))
    return None


def _directions(outputs: Tensor, tokens: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A sketch's mean, down and up at full rank, with the most telling directions first."""
    covariance, width = outputs.T.cov().double(), outputs.shape[1]
    root = torch.linalg.cholesky(covariance + RIDGE * covariance.trace() / width * torch.eye(width))
    spread = root.T @ tokens.T.cov(aweights=weights).double() @ root
    directions = torch.linalg.eigh(spread).eigenvectors.flip(1)
    return outputs.mean(dim=0), (directions.T @ root.inverse()).float(), (root @ directions).float()


def _outputs(
    model: Transformer, start: int, corpus: Corpus, tokens: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """The decoder's, at about so many of the targets' positions, with each position's source."""
    order = np.random.default_rng(0).permutation(len(corpus))
    chosen = order[: 1 + np.searchsorted(corpus.target.sizes[order].cumsum(), tokens)]
    for indices in tqdm(
        make_batches(corpus.target.sizes[chosen], BATCH_TOKENS), "sketching", disable=None
    ):
        shutdown.check()
        batch = corpus.batch(chosen[indices], torch.device("cpu"))
        shifted = functional.pad(batch.target[:, :-1], (1, 0), value=start)
        outputs = model.decode(model.encode(batch.source, batch.sizes), shifted)[1].outputs
        assert outputs is not None
        real = torch.arange(shifted.shape[1]) < batch.lengths[:, None]
        yield outputs[real], batch.source[real.nonzero()[:, 0]]
