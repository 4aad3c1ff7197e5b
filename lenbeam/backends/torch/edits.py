"""Forced tokens, bans on repeats and sampling, as changes to the logits before the fused step."""

import torch
from torch import Tensor

from lenbeam.backends.sampling import draw
from lenbeam.backends.torch.state import Rows, SearchState

# It leaves a forced token all the probability, and fits float16. The other tokens then fill the
# rest of the beam, and the first free step drops them.
FORCING = 30_000
UNDRAWN = -1e30


def edit_logits(logits: Tensor, rows: Rows, state: SearchState) -> Tensor:
    """On [sentences * beam, vocabulary], which it may overwrite, and with fixed shapes."""
    shape = state.shape
    if shape.no_repeat_ngram:
        history = state.history(rows).flatten(0, 1)
        lengths = rows.positions.repeat_interleave(shape.beam) + 1
        _ban_repeats(logits, history, lengths, shape.no_repeat_ngram, shape.banned[0])
    if shape.forces:
        forced = state.forced[rows.slots, rows.positions].repeat_interleave(shape.beam)[:, None]
        tokens = forced.clamp(min=0)
        logits.scatter_(1, tokens, logits.gather(1, tokens).masked_fill(forced >= 0, FORCING))
    return _keep_drawn(logits.float(), rows, state, shape.sampling) if shape.sampling else logits


def _keep_drawn(
    logits: Tensor, rows: Rows, state: SearchState, sampling: tuple[float, int, float]
) -> Tensor:
    """Moves the probability of all but the drawn token to a banned one."""
    scores = logits.masked_fill(state.banned[: logits.shape[1]].bool(), -torch.inf)
    scores[:, state.eos] = logits[:, state.eos] + state.tables[rows.slots, 0, rows.positions]
    tokens = draw(scores, state.uniforms[rows.slots, rows.positions], *sampling)[:, None]
    kept = torch.full_like(logits, UNDRAWN).scatter_(1, tokens, logits.gather(1, tokens))
    kept[:, state.shape.banned[0]] = logits.scatter(1, tokens, UNDRAWN).logsumexp(dim=1)
    return kept


def _ban_repeats(logits: Tensor, history: Tensor, lengths: Tensor, size: int, sink: int) -> None:
    """Moves their probability to the banned token `sink`, so that no other token's changes."""
    if history.shape[1] < size:
        return
    ngrams = history.unfold(1, size, 1)  # [rows, first position, size]
    places = lengths[:, None] + torch.arange(1 - size, 0, device=logits.device)
    repeats = (ngrams[..., :-1] == history.gather(1, places.clamp(min=0))[:, None]).all(dim=2)
    repeats &= torch.arange(ngrams.shape[1], device=logits.device) + size <= lengths[:, None]
    banned = torch.zeros(logits.shape, dtype=torch.bool, device=logits.device)
    banned.scatter_(1, ngrams[..., -1].masked_fill(~repeats, sink), True)
    banned[:, sink] = True
    total = logits.masked_fill(~banned, -torch.inf).float().logsumexp(dim=1)
    logits.masked_fill_(banned, -torch.inf)[:, sink] = total
