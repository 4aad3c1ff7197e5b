"""A call of `generate` as requests to the engine."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch

from lenbeam._native import MAX_BEAM, Stop
from lenbeam.backends.requests import Bans, Prefix, SearchRequest, Stopping
from lenbeam.backends.sources import Prompt, Source
from lenbeam.compat.samples import Sampler
from lenbeam.compat.transformers.arguments import GenerateCall, Unsupported, ends_of, whole_number
from lenbeam.compat.transformers.engine import Engine
from lenbeam.errors import OptionError, SentenceError
from lenbeam.length.policies import NoPenalty, Predicted
from lenbeam.models.spec import ModelSpec
from lenbeam.options import MAX_SAMPLES, Sampling, Tables


def make_requests(
    call: GenerateCall, engine: Engine, sources: Sequence[Source]
) -> list[SearchRequest]:
    config = call.config
    spec = engine.spec
    beam = whole_number(config, "num_beams", 1, MAX_BEAM)
    most_outputs = MAX_SAMPLES if config.do_sample else beam
    n_best = whole_number(config, "num_return_sequences", 1, most_outputs)
    _check_ends(config, spec)
    if beam == 1 and config.return_dict_in_generate and config.output_scores:
        raise Unsupported("output_scores with one beam")

    tokens = _listed(config.suppress_tokens)
    suppressed = {int(token) for token in tokens if 0 <= token < spec.vocabulary}
    words = _bad_words(config, spec)
    forced_first = _forced(config, "forced_bos_token_id", suppressed | {spec.eos}, spec)
    forced_last = _forced(config, "forced_eos_token_id", suppressed, spec)
    if forced_last not in ((), (spec.eos,)):
        raise Unsupported("a forced_eos_token_id that is not the model's EOS")
    bans = _bans(config, spec, beam, suppressed, words)
    tables, stopping = _lengths(call, engine, beam)
    requests = []
    for source, (start, *prompt) in zip(sources, call.prompts, strict=True):
        _check_known("the decoder's first tokens", [start, *prompt], spec)
        if spec.unplaced_pad and spec.pad in (start, *prompt):
            raise Unsupported("padding in decoder_input_ids")
        prefix = Prefix(tuple(prompt) or forced_first)
        request = SearchRequest(
            source, start, tables, beam, n_best, prefix=prefix, bans=bans, stopping=stopping
        )
        requests.append(request)
    if not config.do_sample:
        return requests
    sampler = Sampler(_sampling(config, beam))
    return [sample for request in requests for sample in sampler.requests(request, n_best)]


def _check_ends(config: Any, spec: ModelSpec) -> None:
    """The call must name the model's own."""
    if not spec.other_ends:
        whole_number(config, "eos_token_id", spec.eos, spec.eos)
    elif ends_of(config) != [spec.eos, *spec.other_ends]:
        raise Unsupported(f"eos_token_id={config.eos_token_id!r}")


def _sampling(config: Any, beam: int) -> Sampling:
    if beam > 1:
        raise Unsupported("do_sample with several beams")
    given = {
        "temperature": config.temperature,
        "top_k": config.top_k or None,
        "top_p": config.top_p,
    }
    try:
        sampling = Sampling(**{name: value for name, value in given.items() if value is not None})
    except OptionError as error:
        raise Unsupported(f"such sampling ({error})") from None
    # From PyTorch's generator, so that torch.manual_seed and transformers.set_seed hold.
    return replace(sampling, seed=int(torch.randint(1 << 62, ())))


def _bans(
    config: Any, spec: ModelSpec, beam: int, suppressed: set[int], words: list[tuple[int, ...]]
) -> Bans:
    if spec.other_ends:
        edits_an_end = not suppressed.union(*words).isdisjoint([spec.eos, *spec.other_ends])
        if edits_an_end or config.renormalize_logits or config.forced_eos_token_id is not None:
            raise Unsupported("several eos_token_id together with a rule that changes their scores")
    penalty = config.repetition_penalty
    if not isinstance(penalty, Real) or penalty <= 0:
        raise Unsupported(f"repetition_penalty={penalty!r}")
    size = whole_number(config, "no_repeat_ngram_size", 0) if config.no_repeat_ngram_size else 0
    single_tokens = {word[0] for word in words if len(word) == 1}
    return Bans(
        tokens=(*sorted(suppressed | single_tokens), *spec.other_ends),
        no_repeat_ngram=size,
        sequences=tuple(word for word in words if len(word) > 1),
        repetition_penalty=float(penalty),
        on_logits=beam == 1,
        renormalize=config.renormalize_logits is True,
    )


def _lengths(call: GenerateCall, engine: Engine, beam: int) -> tuple[Tables, Stopping]:
    config, prompt = call.config, len(call.prompts[0])
    power, stopping = config.length_penalty, config.early_stopping
    if not isinstance(power, Real) or not -8 <= float(power) <= 8:
        raise Unsupported(f"length_penalty={power!r}")
    if engine.alpha is not None:
        # The predicted length replaces the checkpoint's handling of length, but not the caller's.
        power = power if "length_penalty" in call.chosen else 0
        stopping = stopping if "early_stopping" in call.chosen else True

    cap = min(call.max_length - 1, engine.spec.max_target)
    policy = NoPenalty() if engine.alpha is None or config.do_sample else Predicted(engine.alpha)
    tables = policy.tables(cap, min_length=max(call.min_length, 1))
    tables.scale[:] = np.maximum(np.arange(1.0, cap + 1) - (prompt - 1), 1) ** -float(power)
    hopeful = stopping == "never" and float(power) > 0
    return tables, Stopping(
        Stop.count if stopping is True or beam == 1 else Stop.bound,
        bound_scale=float(call.max_length - prompt) ** -float(power) if hopeful else 0,
        forced_eos=config.forced_eos_token_id is not None and cap == call.max_length - 1,
    )


def token_sources(call: GenerateCall, spec: ModelSpec) -> list[list[int]]:
    """Returns each row of the input without its padding."""
    masks = None if call.mask is None else call.mask.cpu()
    sources = []
    for index, row in enumerate(call.inputs.tolist()):
        source = row if masks is None else _unmasked(row, masks[index], spec)
        _check_source(index, source, spec)
        sources.append(source)
    return sources


def _unmasked(row: list[int], mask: torch.Tensor, spec: ModelSpec) -> list[int]:
    kept = mask.nonzero()[:, 0].tolist()
    if not kept or kept[-1] - kept[0] >= len(kept):
        raise Unsupported("an attention_mask with gaps or empty rows")
    left_padding = row[: kept[0]]
    takes_no_positions = spec.unplaced_pad and set(left_padding) == {spec.pad}
    if left_padding and spec.positions == "absolute" and not takes_no_positions:
        raise Unsupported("an attention_mask that pads on the left")
    return row[kept[0] : kept[-1] + 1]


def _check_source(index: int, source: list[int], spec: ModelSpec) -> None:
    if spec.unplaced_pad and spec.pad in source:
        raise Unsupported("padding that no attention_mask hides")
    vocabulary = spec.source_tokens()
    for token in min(source), max(source):
        if not 0 <= token < vocabulary:
            cause = f"has the id {token}, outside the vocabulary of {vocabulary:,}"
            raise SentenceError(index, cause)
    if len(source) > spec.max_source:
        if spec.positions != "absolute" or spec.unplaced_pad:  # The original has no limit.
            raise Unsupported(f"input_ids of over {spec.max_source:,} tokens")
        cause = f"has {len(source):,} tokens, and the model has {spec.max_source:,} positions"
        raise SentenceError(index, cause)


def prompt_sources(call: GenerateCall, engine: Engine) -> list[Prompt]:
    """Returns a decoder-only model's inputs, each up to the token that its search starts from."""
    if engine.spec.other_ends and call.inputs.device.type != "cpu":
        raise Unsupported("several eos_token_id on a GPU")
    forced = len(call.prompts[0]) - 1
    if forced and engine.alpha is not None:
        raise Unsupported("a predictor together with a rule on repeats or bad_words_ids")
    if forced and call.max_length > engine.spec.max_target:
        raise Unsupported(f"a rule on repeats over more than {engine.spec.max_target:,} tokens")
    sources = [row[: len(row) - forced] for row in token_sources(call, engine.spec)]
    common = [len(set(tokens)) == 1 for tokens in zip(*sources, strict=False)]
    shared = [*common[:-1], False].index(False) if len(sources) > 1 else 0
    longest = call.max_length - 1
    return [Prompt(row, min(len(row) - shared + 2 * forced, longest), shared) for row in sources]


def _listed(values: Any) -> list[Any]:
    return [] if values is None else list(values)


def _bad_words(config: Any, spec: ModelSpec) -> list[tuple[int, ...]]:
    words = _listed(config.bad_words_ids)
    for word in words:
        if not (isinstance(word, list) and word and all(isinstance(x, Integral) for x in word)):
            raise OptionError(f"bad_words_ids must hold lists of token ids, not {word!r}")
        _check_known("bad_words_ids", word, spec)
    return [tuple(map(int, word)) for word in words if word != [spec.eos]]


def _forced(config: Any, name: str, impossible: set[int], spec: ModelSpec) -> tuple[int, ...]:
    if getattr(config, name) is None:
        return ()
    token = whole_number(config, name, 0)
    _check_known(name, [token], spec)
    if token in impossible:
        raise Unsupported(f"a {name} that is suppressed or ends the sentence")
    return (token,)


def _check_known(name: str, tokens: list[int], spec: ModelSpec) -> None:
    for token in tokens:
        if not 0 <= token < spec.vocabulary:
            raise OptionError(
                f"the id {token} in {name} lies outside the vocabulary of {spec.vocabulary:,}"
            )
