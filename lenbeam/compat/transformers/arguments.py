"""Sorts the arguments of `generate` into those that lenbeam honours, and all the rest."""

import math
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

HONOURED = {
    *("num_beams", "num_return_sequences", "length_penalty", "early_stopping"),
    *("min_length", "min_new_tokens", "max_length", "max_new_tokens"),
    *("forced_bos_token_id", "forced_eos_token_id", "bad_words_ids", "suppress_tokens"),
    *("no_repeat_ngram_size", "repetition_penalty", "renormalize_logits"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("return_dict_in_generate", "output_scores"),
    *("do_sample", "temperature", "top_k", "top_p"),
}
# The original's answer does not depend on these either, unless it samples.
OTHER_FILTERS = ["min_p", "top_h", "typical_p", "epsilon_cutoff", "eta_cutoff"]
WITHOUT_EFFECT = {*OTHER_FILTERS, "use_cache", "transformers_version", "_from_model_config"}
TENSORS = {"input_ids", "attention_mask", "decoder_input_ids", "decoder_attention_mask"}
SETTINGS = [name for name in vars(GenerationConfig()) if name not in HONOURED | WITHOUT_EFFECT]  # type: ignore[no-untyped-call]


class Unsupported(Exception):
    """Its text names what only the original can do."""


@dataclass(frozen=True)
class GenerateCall:
    config: Any  # The GenerationConfig, with the checkpoint's values and the defaults filled in.
    chosen: frozenset[str]  # The settings that the caller gave.
    inputs: Tensor
    mask: Tensor | None
    prompts: list[list[int]]  # Each from the start token on.
    min_length: int  # Both count the prompt.
    max_length: int
    # A decoder-only model's output repeats its input, so many columns of which precede the prompts.
    unsearched: int = 0


def read_call(model: Any, arguments: dict[str, Any]) -> GenerateCall:
    inputs, given = arguments.pop("inputs", None), arguments.pop("generation_config", None)
    keywords = arguments.pop("kwargs", {})
    for name, value in arguments.items():
        if not (value is None or value is False or (isinstance(value, list) and not value)):
            raise Unsupported(name)
    config, tensors = model._prepare_generation_config(given, **keywords)
    defaults = config._get_default_generation_params()
    for name in SETTINGS + (OTHER_FILTERS if config.do_sample else []):
        value = getattr(config, name)
        if not (value is None or value is False or value == defaults.get(name)):
            raise Unsupported(name)
    tensors = {name: value for name, value in tensors.items() if value is not None}
    if inputs is not None and tensors.setdefault("input_ids", inputs) is not inputs:
        raise Unsupported("inputs together with input_ids")
    _check_tensors(tensors)

    chosen = {
        name
        for name, value in ((vars(given) if given else {}) | keywords).items()
        if value is not None
    }
    if not model.config.is_encoder_decoder:
        return _continuation(model, config, chosen, tensors)
    prompts = _prompts(model, config, tensors)
    untold = len(prompts[0]) == 1 and config.forced_bos_token_id is None
    if untold and model.config.model_type == "m2m_100":
        warnings.warn(
            "this model was given no target language by forced_bos_token_id", stacklevel=3
        )
    lengths = _lengths(model, config, chosen, len(prompts[0]))
    return GenerateCall(
        config,
        frozenset(chosen),
        tensors["input_ids"],
        tensors.get("attention_mask"),
        prompts,
        *lengths,
    )


def _continuation(
    model: Any, config: Any, chosen: set[str], tensors: dict[str, Tensor]
) -> GenerateCall:
    """The search starts from the input's last token, unless its rules must see the whole input."""
    inputs, mask = tensors["input_ids"], tensors.get("attention_mask")
    for name in tensors.keys() - {"input_ids", "attention_mask"}:
        raise Unsupported(name)
    if config.forced_bos_token_id is not None:
        raise Unsupported("forced_bos_token_id for a decoder-only model")
    pad = config.pad_token_id
    if mask is None and pad is not None and pad not in ends_of(config) and (inputs == pad).any():
        raise Unsupported("padding that no attention_mask hides")
    if mask is not None and not mask[:, -1].all():
        raise Unsupported("padding on the right of a prompt")
    if reads_history(config) and mask is not None and not mask.all():
        raise Unsupported("padding together with a rule on repeats or bad_words_ids")
    unsearched = 0 if reads_history(config) else inputs.shape[1] - 1
    shortest, longest = _lengths(model, config, chosen, inputs.shape[1])
    prompts = inputs[:, unsearched:].tolist()
    lengths = max(shortest - unsearched, 0), longest - unsearched
    return GenerateCall(config, frozenset(chosen), inputs, mask, prompts, *lengths, unsearched)


def reads_history(config: Any) -> bool:
    """Whether a rule of the search depends on the tokens so far."""
    has_penalty = config.repetition_penalty not in (None, 1)
    return bool(has_penalty or config.no_repeat_ngram_size or config.bad_words_ids)


def ends_of(config: Any) -> list[Any]:
    ends = config.eos_token_id
    return list(ends) if isinstance(ends, list | tuple) else [ends]


def whole_number(config: Any, name: str, lowest: int, highest: int = 1 << 30) -> int:
    """Any other value goes to the original, which knows whether it is an error."""
    match getattr(config, name):
        case (Integral() as value) | [Integral() as value] if lowest <= int(value) <= highest:
            return int(value)
    raise Unsupported(f"{name}={getattr(config, name)!r}")


def _check_tensors(tensors: dict[str, Any]) -> None:
    for name, value in tensors.items():
        if name not in TENSORS:
            raise Unsupported(name)
        if not isinstance(value, Tensor) or value.ndim != 2 or not value.numel():
            raise Unsupported(f"{name} that is not a tensor of [sentences, tokens]")
        if name.endswith("ids") and value.dtype not in (torch.int32, torch.int64):
            raise Unsupported(f"{name} of {value.dtype}")
    if (inputs := tensors.get("input_ids")) is None:
        raise Unsupported("a call with no input_ids")
    if tensors.get("attention_mask", inputs).shape != inputs.shape:
        raise Unsupported("an attention_mask of another shape than input_ids")
    if len(tensors.get("decoder_input_ids", inputs)) != len(inputs):
        raise Unsupported("decoder_input_ids for another number of sentences")
    if "decoder_attention_mask" in tensors and not tensors["decoder_attention_mask"].all():
        raise Unsupported("a decoder_attention_mask with padding")


def _prompts(model: Any, config: Any, tensors: dict[str, Tensor]) -> list[list[int]]:
    named = "bos_token_id" if config.decoder_start_token_id is None else "decoder_start_token_id"
    start = whole_number(config, named, 0)
    if "decoder_input_ids" not in tensors:
        return [[start]] * len(tensors["input_ids"])
    prompts: list[list[int]] = tensors["decoder_input_ids"].tolist()
    # Whisper's prompt may begin with earlier text.
    if any(prompt[0] == start for prompt in prompts) or model.config.model_type == "whisper":
        return prompts
    return [[start, *prompt] for prompt in prompts]


def _lengths(model: Any, config: Any, chosen: set[str], prompt: int) -> tuple[int, int]:
    if config.max_new_tokens is not None:
        longest = prompt + whole_number(config, "max_new_tokens", 1)
    elif "max_length" in chosen or model.generation_config.max_length is not None:
        longest = whole_number(config, "max_length", prompt + 1)
    else:
        # The original's default, which it warns about since it cuts most translations short.
        positions = getattr(model.config, "max_position_embeddings", None) or math.inf
        longest = int(min(prompt + whole_number(config, "max_length", 1), positions))
        warnings.warn(
            f"no max_new_tokens was given, so the output ends at a max_length of {longest}",
            stacklevel=4,
        )
    if config.min_new_tokens is not None:
        return prompt + whole_number(config, "min_new_tokens", 0), longest
    return whole_number(config, "min_length", 0), longest
