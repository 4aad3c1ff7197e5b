"""Whisper's `generate`, whose searches and language detection run on lenbeam.

That method builds prompts, walks through long recordings and tries again at other temperatures, and
leaves each search to `GenerationMixin.generate`. So it runs as it is, on a view of the model whose
class puts lenbeam in the place of that one.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationMixin
from transformers.generation.logits_process import (
    SuppressTokensAtBeginLogitsProcessor,
    SuppressTokensLogitsProcessor,
    WhisperTimeStampLogitsProcessor,
)

from lenbeam.backends import Answer
from lenbeam.backends.requests import Probe, Request, SearchRequest, Timestamps
from lenbeam.backends.sources import Audio
from lenbeam.compat.transformers.arguments import Unsupported, read_call
from lenbeam.compat.transformers.engine import Engine
from lenbeam.compat.transformers.outputs import make_output
from lenbeam.compat.transformers.requests import make_requests
from lenbeam.length.policies import NoPenalty
from lenbeam.models.spec import FRAMES_PER_POSITION, ModelSpec
from lenbeam.speech.windows import window_of_features

Run = Callable[[Sequence[Request]], list[Answer]]
# They need each step's scores or attention, which the engine saves its time by never keeping.
NEEDING_EVERY_STEP = ["logprob_threshold", "no_speech_threshold", "return_token_timestamps"]


def generate_speech(
    model: Any, engine: Engine, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    searches = _Searches(model, engine, run)
    kind: Any = type(model)
    view: Any = object.__new__(_class_of_view(kind))
    vars(view).update(vars(model), lenbeam_searches=searches)
    vars(view)["detect_language"] = searches.detect_language
    return kind.generate(view, *args, **kwargs)


class _OnLenbeam(GenerationMixin):
    def generate(self, inputs: Any, **arguments: Any) -> Any:
        return vars(self)["lenbeam_searches"].generate(inputs, arguments)


@functools.cache
def _class_of_view(kind: type) -> type:
    """Its order of bases has `_OnLenbeam` right before `GenerationMixin`."""
    return type(kind.__name__, (kind, _OnLenbeam), {"__module__": kind.__module__})


class _Searches:
    """Those of one call of Whisper's `generate`."""

    def __init__(self, model: Any, engine: Engine, run: Run) -> None:
        self._model, self._engine, self._run = model, engine, run
        self._latest: dict[bytes, Audio] = {}  # By their features, so that each is encoded once.

    def detect_language(
        self, input_features: Tensor | None, generation_config: Any, **others: Any
    ) -> Tensor:
        if input_features is None:
            raise Unsupported("encoder_outputs")
        tokens = tuple(generation_config.lang_to_id.values())
        start, tables = generation_config.decoder_start_token_id, NoPenalty().tables(1)
        windows = self._windows(input_features[:, :, : others["num_segment_frames"]])
        requests = [
            SearchRequest(each, start, tables, 1, probe=Probe(0, tokens)) for each in windows
        ]
        best = [tokens[np.argmax(answer.log_probabilities)] for answer in self._run(requests)]
        return torch.tensor(best, device=input_features.device)

    def generate(self, features: Tensor | None, arguments: dict[str, Any]) -> Any:
        if features is None:
            raise Unsupported("encoder_outputs")
        config = arguments.pop("generation_config")
        for name in [*NEEDING_EVERY_STEP, "return_dict_in_generate"]:
            value = getattr(config, name, None)
            if value is not None and value is not False:
                raise Unsupported(f"Whisper's {name}")
        processors = arguments.pop("logits_processor") or []
        del arguments["attention_mask"]  # Whisper's encoder ignores it too.
        hooks = ("stopping_criteria", "prefix_allowed_tokens_fn", "synced_gpus")
        given = {name: arguments.pop(name) for name in hooks}
        # A call's inputs are only read for their number and their device.
        inputs = torch.zeros(len(features), 1, dtype=torch.long, device=features.device)
        given |= {"inputs": inputs, "generation_config": config, "kwargs": arguments}
        call, spec = read_call(self._model, given), self._engine.spec
        requests = make_requests(call, self._engine, self._windows(features))
        for processor in processors:
            requests = [_with_rules_of(processor, request, spec) for request in requests]
        return make_output(call, self._run(requests), spec, _no_original)

    def _windows(self, features: Tensor) -> list[Audio]:
        spec = self._engine.spec
        if features.shape[1:] != (spec.mel_bins, FRAMES_PER_POSITION * spec.max_source):
            raise Unsupported(f"input_features of the shape {list(features.shape)}")
        earlier, self._latest, windows = self._latest, {}, []
        for frames in features.detach().mT.float().cpu().contiguous().numpy():
            key = frames.tobytes()
            known = self._latest.get(key) or earlier.get(key)
            self._latest[key] = known or window_of_features(frames, spec.max_source)
            windows.append(self._latest[key])
        return windows


def _with_rules_of(processor: Any, request: SearchRequest, spec: ModelSpec) -> SearchRequest:
    def known(tokens: Tensor) -> tuple[int, ...]:
        return tuple(token for token in tokens.tolist() if 0 <= token < spec.vocabulary)

    bans, kind = request.bans, type(processor)
    # The engine applies the rules for timestamps last.
    if request.timestamps is None and kind is SuppressTokensLogitsProcessor:
        banned = bans.tokens + known(processor.suppress_tokens)
        return replace(request, bans=bans._replace(tokens=banned))
    if request.timestamps is None and kind is SuppressTokensAtBeginLogitsProcessor:
        banned = bans.at_start + known(processor.begin_suppress_tokens)
        return replace(request, bans=bans._replace(at_start=banned))
    if kind is WhisperTimeStampLogitsProcessor and processor._detect_timestamp_from_logprob:
        latest = processor.max_initial_timestamp_index
        opening = spec.vocabulary if latest is None else min(latest + 1, spec.vocabulary)
        banned = (*bans.tokens, processor.no_timestamps_token_id)
        timestamps = Timestamps(processor.timestamp_begin, opening)
        return replace(request, bans=bans._replace(tokens=banned), timestamps=timestamps)
    raise Unsupported(f"the logits processor {kind.__name__}")


def _no_original(cause: str) -> None:
    raise Unsupported(cause)
