"""The values of a config from transformers, each checked as it is read."""

from collections.abc import Mapping
from typing import Any

from lenbeam.errors import ModelError
from lenbeam.models.checkpoint import SearchDefaults
from lenbeam.models.spec import Activation

ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}


class Config:
    def __init__(self, model: str, stored: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        """`defaults` are what transformers assumes where a config is silent."""
        self.model = model
        self.values = {**defaults, **{k: v for k, v in stored.items() if v is not None}}
        for key in "quantization_config", "quantization":  # The second is MLX's.
            if key in self.values:
                raise ModelError(
                    f"{model} is quantised already, since its config has a {key}: "
                    "give the original model, which lenbeam quantises itself"
                )

    def refuse(self, key: str, reason: str = "") -> ModelError:
        return ModelError(
            f"{self.model}: its config has the unsupported {key} {self.values.get(key)!r}{reason}"
        )

    def integer(self, key: str, lowest: int = 1, highest: int = 1 << 20) -> int:
        match self.values.get(key):
            case int(value) | [int(value)] if lowest <= value <= highest:
                return value
        raise self.refuse(key)

    def number(self, key: str, lowest: float, highest: float) -> float:
        match self.values.get(key):
            case int(value) | float(value) if lowest <= value <= highest:
                return value
        raise self.refuse(key)

    def activation(self, key: str) -> Activation:
        if (name := str(self.values[key])) not in ACTIVATIONS:
            raise self.refuse(key)
        return ACTIVATIONS[name]


def read_search_defaults(
    model: str, generation: Mapping[str, Any], max_target: int
) -> SearchDefaults:
    config = Config(
        model, generation, {"min_length": 0, "no_repeat_ngram_size": 0, "length_penalty": 1}
    )
    # Its max_length counts the start token.
    longest = config.integer("max_length", 3) - 1 if "max_length" in config.values else None
    return SearchDefaults(
        min(max(config.integer("min_length", 0), 1), max_target),
        longest and min(longest, max_target),
        config.integer("no_repeat_ngram_size", 0),
        config.number("length_penalty", -8, 8),
    )
