"""The engine's results in the form that `generate` gives them."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import torch
from transformers.generation.utils import (
    GenerateBeamDecoderOnlyOutput,
    GenerateBeamEncoderDecoderOutput,
    GenerateDecoderOnlyOutput,
    GenerateEncoderDecoderOutput,
)

from lenbeam.backends import Answer
from lenbeam.compat.transformers.arguments import (
    GenerateCall,
    Unsupported,
    reads_history,
    whole_number,
)
from lenbeam.errors import OptionError
from lenbeam.models.spec import ModelSpec


def make_output(
    call: GenerateCall, results: list[Answer], spec: ModelSpec, original: Callable[[str], Any]
) -> Any:
    config = call.config
    sequences = _padded(call, _rows(call, results, spec), spec)
    if not config.return_dict_in_generate:
        return sequences

    missing = {"cache", "past_key_values"}
    if config.num_beams == 1:
        kind: Any = DecoderOnlyGreedyOutput if spec.is_decoder_only() else GreedyOutput
        output = kind(sequences=sequences)
    else:
        missing.add("beam_indices")
        sequences_scores = None
        if config.output_scores:
            missing.add("scores")
            scores = [each.score for result in results for each in result.hypotheses]
            sequences_scores = torch.tensor(scores, device=sequences.device)
        kind = DecoderOnlyBeamOutput if spec.is_decoder_only() else BeamOutput
        output = kind(sequences=sequences, sequences_scores=sequences_scores)
    vars(output)["_deferred"] = missing, original
    return output


def _rows(call: GenerateCall, results: list[Answer], spec: ModelSpec) -> list[list[int]]:
    """Returns each hypothesis's tokens, from the start token to its end."""
    samples = len(results) // len(call.prompts)  # Each is a result of its own.
    rows = []
    for index, result in enumerate(results):
        start = call.prompts[index // samples][0]
        if samples * len(result.hypotheses) < call.config.num_return_sequences:
            raise Unsupported("a num_return_sequences above the number of possible outputs")
        for hypothesis in result.hypotheses:
            end = spec.eos if hypothesis.end is None else hypothesis.end
            if end != spec.eos and reads_history(call.config):  # It took that for the first end.
                raise Unsupported("a rule on repeats where a later eos_token_id ends the output")
            row = [start, *hypothesis.whole(end)]
            if hypothesis.capped and len(row) < call.max_length:
                raise Unsupported(f"an output of over {spec.max_target:,} tokens")
            rows.append(row)
    return rows


def _padded(call: GenerateCall, rows: list[list[int]], spec: ModelSpec) -> torch.Tensor:
    """Returns them as one tensor, after any part of the input that the output repeats."""
    config = call.config
    fill = spec.eos if config.pad_token_id is None else whole_number(config, "pad_token_id", 0)
    if config.num_beams > 1:
        fill = fill or spec.eos  # The original's beam search takes a pad id of 0 for none.
    width = max(map(len, rows))
    filled = [row + [fill] * (width - len(row)) for row in rows]
    sequences = torch.tensor(filled, device=call.inputs.device)
    if not call.unsearched:
        return sequences
    inputs = call.inputs[:, : call.unsearched]
    repeated = inputs.repeat_interleave(len(rows) // len(inputs), dim=0)
    return torch.cat([repeated, sequences], dim=1)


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


class DecoderOnlyGreedyOutput(_Deferring, GenerateDecoderOnlyOutput):
    pass


class DecoderOnlyBeamOutput(_Deferring, GenerateBeamDecoderOnlyOutput):
    pass
