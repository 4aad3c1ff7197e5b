"""Holds each kernel, and a captured step, against plain PyTorch on the host.

Each proof raises WrongResultError if they differ. The problems are fixed, small, and of sizes that
fill no block or tile evenly.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lenbeam import _native
from lenbeam._native import Stop
from lenbeam.backends import Hypothesis
from lenbeam.backends.reference.search import beam_search
from lenbeam.backends.requests import (
    Bans,
    Budget,
    Draws,
    Prefix,
    Pruning,
    SearchRequest,
    Stopping,
)
from lenbeam.backends.torch import static
from lenbeam.backends.torch.batch import Capture, SearchStep
from lenbeam.backends.torch.precision import autocast
from lenbeam.backends.torch.scheduler import TorchBackend
from lenbeam.backends.torch.sharing import Limits, SharedDevice
from lenbeam.backends.torch.state import SearchState, Shape
from lenbeam.kernels.layout import UNLISTED, WORD_OF
from lenbeam.length import heads
from lenbeam.length.policies import Norm, Predicted
from lenbeam.length.spec import POSITIONS, WINDOW
from lenbeam.models.spec import ModelSpec
from lenbeam.nn.transformer import Transformer

START, EOS, VOCABULARY, CAP = 0, 1, 4501, 5
LIKELY = [START, EOS, 7, 9, 4100, VOCABULARY - 1]
SEEDS = 0, 0, 1, 12, 141, 0


class WrongResultError(ValueError):
    """A kernel ran, and what it gave is wrong."""


class GivenLogits:
    """A model for the reference, whose state is its logits [step, row, vocabulary]."""

    def step(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return state[0, : len(tokens)], state[1:]

    def reorder(self, state: Tensor, parents: Tensor) -> Tensor:
        return state


def search_given(
    kernel: SearchStep,
    device: torch.device,
    logits: Tensor,
    requests: Sequence[SearchRequest],
    shift: float = 0.0,
    unlisted: int | None = None,
) -> list[list[Hypothesis] | None]:
    """From logits [sentence, step, row, vocabulary], in slots that are out of order."""
    count, steps, beam, vocabulary = logits.shape
    state = SearchState(Shape(count + 2, beam, 1, steps, 32), vocabulary, EOS, device)
    slots = torch.arange(count, 0, -1, device=device)
    state.start(slots, requests, None)
    if unlisted is not None:
        state.marks[:, 0, unlisted] = UNLISTED
    shifts = torch.full([count * beam], shift, dtype=torch.float32, device=device)
    for step in [*range(steps), 0]:
        before = state.beams.clone()
        state.next_rows(slots)
        kernel(logits[:, step].flatten(0, 1).to(device), shifts, slots, state)
    if state.beams[[0, -1]].any() or not torch.equal(state.beams, before):
        raise WrongResultError("it wrote to a slot that was over, or was not its own")
    ended = state.beams[slots].cpu().numpy(), state.links[slots, 1:].cpu().numpy()
    return [
        None
        if words[WORD_OF["failed"]]
        else [Hypothesis(*found[:4]) for found in _native.read_slot(words, links, request.n_best)]
        for words, links, request in zip(*ended, requests, strict=True)
    ]


def every_rule() -> list[list[tuple[int, SearchRequest]]]:
    """Searches with a beam of 3, and one that samples. Each has a seed for logits on which all of
    its rules change the outcome.
    """
    plain = SearchRequest([0], START, Norm().tables(CAP), 3, 6, bans=Bans((START,)))
    pulled = replace(plain, tables=Predicted(2).tables(CAP, min_length=2), target_length=3)
    widths = (np.arange(VOCABULARY) % 3 + 1).astype(np.uint8)
    widths[EOS] = 0
    phrases = (7, 9), (9, 7), (7, 7), (9, 9, 4100), (START, 4100)
    searches = [
        replace(pulled, stopping=Stopping(narrows=True), prefix=Prefix((9,))),
        replace(pulled, pruning=Pruning(margin=1.0, merge=2)),
        replace(plain, budget=Budget(widths, 5, 7, 0.3, 2.0), prefix=Prefix((7,), scored=True)),
        replace(
            plain,
            n_best=3,
            bans=Bans((), 0, phrases, 1.5, renormalize=True),
            stopping=Stopping(Stop.bound, 3, 0.1, forced_eos=True),
        ),
        replace(
            plain,
            n_best=2,
            prefix=Prefix((9,), demotes_eos=True),
            bans=Bans((), 2, (), 0.8, unseen=1, on_logits=True),
            stopping=Stopping(Stop.best, 2),
        ),
    ]
    uniforms = np.array([0.9, 0.1, 0.7, 0.5, 0.3], np.float32)
    greedy = replace(plain, beam=1, tables=Norm().tables(CAP, min_length=3))
    sample = replace(greedy, draws=Draws(1.5, 3, 0.7, uniforms))
    return [list(zip(SEEDS, searches, strict=False)), [(SEEDS[-1], sample)]]


def search_step(kernel: SearchStep, device: torch.device, dtype: torch.dtype) -> None:
    shift, unlisted = -14.0, 11
    for problems in every_rule():
        seeds, requests = zip(*problems, strict=True)
        shape = CAP, requests[0].beam, VOCABULARY
        logits = torch.stack([_normal(np.random.default_rng(seed), *shape) for seed in seeds])
        logits[..., [*LIKELY, unlisted]] += 13
        logits = logits.bfloat16().to(dtype)  # The same problem in each precision.
        found = search_given(kernel, device, logits, requests, shift, unlisted)
        logits[..., unlisted] = -torch.inf
        model: Any = GivenLogits()
        for ours, own, request in zip(found, logits.float() + shift, requests, strict=True):
            _compare(ours or [], beam_search(model, own, request, request.target_length or 1, EOS))
    logits[0, 0, 0, 100] = torch.nan
    if search_given(kernel, device, logits, requests) != [None]:
        raise WrongResultError("it missed a NaN")


def attend(kernel: static.Attend, device: torch.device, dtype: torch.dtype) -> None:
    random, slots, lengths = np.random.default_rng(0), torch.tensor([2, 0]), torch.tensor([1, 37])
    queries, cache = _normal(random, 2, 2, 2, 64), _normal(random, 3, 2, 40, 2, 2, 64)
    cache[0, :, 37:] = cache[1] = torch.nan  # As memory that was never written may be.
    ancestors = torch.from_numpy(random.integers(2, size=(2, 2, 40), dtype=np.uint8))
    own = cache.to(dtype), slots, lengths, ancestors, _normal(random, 2, 19), 0.1
    cross = cache[:, :1].contiguous().to(dtype), slots, lengths, None, None, 0.1
    for problem in own, (*cross, queries.new_full((3, 2), 0.5), queries.new_zeros(2, 2, 40)):
        moved = [each.to(device, copy=True) if torch.is_tensor(each) else each for each in problem]
        found = kernel(queries.to(device, dtype), *moved)
        _compare_tensors(found, static.attend(queries.to(dtype), *problem))
    _compare_tensors(moved[-1], problem[-1])


def conv_pool(kernel: heads.ConvPool, device: torch.device, dtype: torch.dtype) -> None:
    random, sizes = np.random.default_rng(0), torch.tensor([3, 41])
    x, weight = _normal(random, 2, 41, 70).to(dtype), (_normal(random, 64, 70, 3) / 15).to(dtype)
    bias = _normal(random, 64)
    found = kernel(*(each.to(device) for each in (x, sizes, weight, bias)))
    wanted = heads.conv_pool(x.double(), sizes, weight.double(), bias.double())
    _compare_tensors(found, wanted.to(dtype))


def training(kernel: heads.ConvPool, device: torch.device, dtype: torch.dtype) -> None:
    """The convolution and its gradients. Small whole numbers are exact in any precision."""
    random = np.random.default_rng(0)
    sizes = torch.tensor([3, 41])
    x = _signs(random, 2, 41, 70)
    weight = _signs(random, 64, 70, 3)
    bias = _signs(random, 64)
    above = _signs(random, 2, POSITIONS // WINDOW, 64)

    def with_gradients(
        function: heads.ConvPool, device: torch.device, dtype: torch.dtype
    ) -> list[Tensor]:
        inputs = [x.to(device, dtype), weight.to(device), bias.to(device)]
        inputs = [each.detach().requires_grad_() for each in inputs]
        with torch.enable_grad(), autocast(device, dtype):
            pooled = function(inputs[0], sizes.to(device), *inputs[1:])
        gradients = torch.autograd.grad(pooled, inputs, above.to(pooled))
        return [each.float() for each in (pooled, *gradients)]

    found = with_gradients(kernel, device, dtype)
    wanted = with_gradients(heads.conv_pool, torch.device("cpu"), torch.float32)
    _compare_tensors(found, wanted)


def graph(
    search: SearchStep,
    attention: static.Attend,
    capture: Capture,
    device: torch.device,
    dtype: torch.dtype,
) -> None:
    """Whole searches with a tiny model, whose steps are replayed, and are not."""
    sizes = {"width": 16, "heads": 2, "head_width": 64, "hidden_width": 16, "max_distance": 9}
    sizes |= {"encoder_layers": 1, "decoder_layers": 1, "max_source": 16, "max_target": CAP}
    spec = ModelSpec(
        vocabulary=VOCABULARY,
        norm="rms",
        norm_epsilon=1e-6,
        pre_norm=True,
        final_norm=True,
        positions="relative",
        activation="relu",
        biases=False,
        start=START,
        eos=EOS,
        pad=START,
        unknown=2,
        **sizes,  # type: ignore[arg-type]
    )
    random, shapes = np.random.default_rng(0), spec.weight_shapes()
    plain = Transformer.load(spec, lambda name: _normal(random, *shapes[name]).numpy() / 2)
    model = static.StaticTransformer(plain, device, dtype, attention)
    requests = [replace(each, source=[5, 6 + n]) for n, (_, each) in enumerate(every_rule()[0][:3])]
    found, wanted = (
        TorchBackend(model, search, SharedDevice(device, Limits(6, 2, 1 << 30)), each)
        .submit(requests)
        .wait()
        for each in (capture, None)
    )
    for ours, right in zip(found, wanted, strict=True):
        _compare(ours.hypotheses, right.hypotheses)


def _normal(random: np.random.Generator, *shape: int) -> Tensor:
    """PyTorch's own generator is the user's."""
    return torch.from_numpy(random.standard_normal(shape, np.float32))


def _signs(random: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(random.integers(-1, 2, shape)).float()


def _compare_tensors(found: object, wanted: object) -> None:
    try:
        torch.testing.assert_close(found, wanted, check_device=False)
    except AssertionError as error:
        raise WrongResultError(str(error)) from None


def _compare(found: list[Hypothesis], wanted: list[Hypothesis]) -> None:
    tokens = [[each.whole(EOS) for each in side] for side in (found, wanted)]
    scores = [[(each.score, each.log_probability) for each in side] for side in (found, wanted)]
    if tokens[0] != tokens[1] or not np.allclose(scores[0], scores[1], rtol=1e-5, atol=1e-4):
        raise WrongResultError(
            f"it found {[h[:2] for h in found]}, and not {[h[:2] for h in wanted]}"
        )
