"""The engine's results in the form that `generate` gives them."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import torch
from transformers.generation.utils import (
    GenerateBeamEncoderDecoderOutput,
    GenerateEncoderDecoderOutput,
)

from lenbeam.backends import Answer
from lenbeam.compat.transformers.arguments import GenerateCall, Unsupported, whole_number
from lenbeam.errors import OptionError
from lenbeam.models.spec import ModelSpec


def make_output(
    call: GenerateCall, results: list[Answer], spec: ModelSpec, original: Callable[[str], Any]
) -> Any:
    config, rows, scores = call.config, [], []
    samples = len(results) // len(call.prompts)  # Each is a result of its own.
    for index, result in enumerate(results):
        prompt = call.prompts[index // samples]
        if samples * len(result.hypotheses) < config.num_return_sequences:
            raise Unsupported("a num_return_sequences above the number of possible outputs")
        for found in result.hypotheses:
            rows.append([prompt[0], *found.whole(spec.eos)])
            scores.append(found.score)
            if found.capped and len(rows[-1]) < call.max_length:
                raise Unsupported(f"an output of over {spec.max_target:,} tokens")
    fill = spec.eos if config.pad_token_id is None else whole_number(config, "pad_token_id", 0)
    if config.num_beams > 1:
        fill = fill or spec.eos  # The original's beam search takes a pad id of 0 for none.
    width = max(map(len, rows))
    device = call.inputs.device
    sequences = torch.tensor([row + [fill] * (width - len(row)) for row in rows], device=device)
    if not config.return_dict_in_generate:
        return sequences

    output: Any
    if config.num_beams == 1:
        output, missing = GreedyOutput(sequences=sequences), {"cache"}  # type: ignore[arg-type]
    else:
        wanted = torch.tensor(scores, device=device) if config.output_scores else None
        output = BeamOutput(sequences=sequences, sequences_scores=wanted)  # type: ignore[arg-type]
        missing = {"cache", "beam_indices", *(["scores"] if config.output_scores else [])}
    vars(output)["_deferred"] = missing | {"past_key_values"}, original
    return output


class _Deferring:
    """Some fields are what the engine saves its time by never making, such as each step's scores.

    The first look at one runs the original `generate`, and takes them all from its output.
    """

    def __getattribute__(self, name: str) -> Any:
        missing, original = super().__getattribute__("__dict__").get("_deferred", ((), None))
        if name in missing and any(name == field.name for field in fields(self)):  # type: ignore[arg-type]
            full = original(f"the output's field {name}")
            if not torch.equal(full.sequences, self.sequences):
                raise OptionError(
                    f"the output's field {name} needs the original generate, which chose other "
                    "sequences: call it on a model that is not accelerated"
                )
            del vars(self)["_deferred"]
            for key in full:
                if key in missing:
                    setattr(self, key, full[key])
        return super().__getattribute__(name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            getattr(self, key, None)
        return super().__getitem__(key)  # type: ignore[misc]

    def get(self, key: str, default: Any = None) -> Any:
        getattr(self, key, None)
        return super().get(key, default)  # type: ignore[misc]

    def _plain(self) -> Any:
        return type(self).__bases__[1](**dict(self.items()))

    def __repr__(self) -> str:
        return repr(self._plain())

    def __reduce__(self) -> Any:
        return self._plain().__reduce__()


class GreedyOutput(_Deferring, GenerateEncoderDecoderOutput):
    pass


class BeamOutput(_Deferring, GenerateBeamEncoderDecoderOutput):
    pass
