"""Fits the sketch with which the fast preset ranks the vocabulary.

A decoder's outputs fill few of their directions, and logits care about few of those. So this keeps
the directions that explain the most variance of the logits, on real text.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from lenbeam.backends.requests import FAST
from lenbeam.checkpoints.predictor import Sketch
from lenbeam.nn.transformer import Transformer
from lenbeam.progress import say
from lenbeam.training.data import Corpus, make_batches

TRAIN_TOKENS, DEV_TOKENS, BATCH_TOKENS = 30_000, 5_000, 512
RANK_STEP = 64  # The engine pads a row to this.
LEAST_RECALL = 0.995
RIDGE = 1e-3  # Of the mean variance, for directions that the text never took.


@torch.no_grad()
def fit_sketch(model: Transformer, start: int, train: Corpus, dev: Corpus) -> Sketch | None:
    """Of the lowest rank that nearly always keeps the best token. None if it would save little."""
    width = model.spec.width
    if not (ranks := range(RANK_STEP, width // 2 + 1, RANK_STEP)):
        return None
    outputs = _outputs(model, start, train, TRAIN_TOKENS)
    mean, covariance = outputs.mean(dim=0), outputs.T.cov().double()
    root = torch.linalg.cholesky(covariance + RIDGE * covariance.trace() / width * torch.eye(width))
    spread = root.T @ model.output_matrix().T.cov().double() @ root
    directions = torch.linalg.eigh(spread).eigenvectors.flip(1)
    down, up = (directions.T @ root.inverse()).float(), (root @ directions).float()

    parts = torch.split(_outputs(model, start, dev, DEV_TOKENS), BATCH_TOKENS)
    best = [model.project(x).argmax(dim=1, keepdim=True) for x in parts]
    for rank in ranks:
        rough = (model.project(mean + (x - mean) @ down[:rank].T @ up[:, :rank].T) for x in parts)
        places = [(s > s.gather(1, token)).sum(dim=1) for s, token in zip(rough, best, strict=True)]
        recall = (torch.cat(places) < FAST.rescored).float().mean().item()
        say(f"a sketch of rank {rank} keeps the best token at {recall:.1%} of the dev steps")
        if recall >= LEAST_RECALL:
            return Sketch(*(x.contiguous().numpy() for x in (mean, down[:rank], up[:, :rank])))
    return None


def _outputs(model: Transformer, start: int, corpus: Corpus, tokens: int) -> Tensor:
    """The decoder's, at about so many of the targets' positions."""
    order = np.random.default_rng(0).permutation(len(corpus))
    chosen = order[: 1 + np.searchsorted(corpus.target.sizes[order].cumsum(), tokens)]
    found = []
    for indices in tqdm(
        make_batches(corpus.target.sizes[chosen], BATCH_TOKENS), "sketching", disable=None
    ):
        batch = corpus.batch(chosen[indices], torch.device("cpu"))
        shifted = functional.pad(batch.target[:, :-1], (1, 0), value=start)
        outputs = model.decode(model.encode(batch.source, batch.sizes), shifted)[1].outputs
        assert outputs is not None
        found.append(outputs[torch.arange(shifted.shape[1]) < batch.lengths[:, None]])
    return torch.cat(found)
