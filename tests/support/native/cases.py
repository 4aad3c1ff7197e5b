"""The input and the output of driver.cpp."""

import dataclasses
import itertools
import json
from typing import NamedTuple

import numpy as np

from lenbeam import _native
from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.native.rewriting import Rewriter, engine_spec, head_weights
from lenbeam.backends.sources import Audio, expected_length, tokens_of
from tests.support.networks.models import network_of


def ints(*values):
    return np.array(values, np.int32).tobytes()


def listed(values, dtype=np.float32):
    array = np.asarray(() if values is None else values, dtype)
    return ints(array.size) + array.tobytes()


def encode_weight(weight):
    kind = -1 if weight.precision is None else _native.Precision[weight.precision].value
    head = listed(list(weight.name.encode()), np.uint8) + ints(
        *weight.values.shape, kind, weight.by_rows
    )
    return (
        head
        + listed(np.concatenate(list(weight.runs())))
        + listed(weight.bias)
        + listed(weight.balance())
    )


class EngineAudio(NamedTuple):
    """The Audio of csrc/search/request.h. The driver makes its encoding."""

    features: np.ndarray
    positions: np.ndarray
    counts: np.ndarray


class EngineSource(NamedTuple):
    """The Source of csrc/search/request.h."""

    tokens: list[int]
    audio: EngineAudio | None
    expected_length: int
    shared: int

    @classmethod
    def of(cls, source):
        audio = None
        if isinstance(source, Audio):
            audio = EngineAudio(source.features, source.positions, source.counts)
        return cls(tokens_of(source), audio, expected_length(source), getattr(source, "shared", 0))


def numbers(value):
    """For `read_fields` in the driver, whose structs have their fields in the same order."""
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value)]
        if isinstance(value, Audio):
            names.remove("expected_length")  # The engine has it in the Source.
        fields = [getattr(value, name) for name in names]
        if names[0] == "source":
            fields[0] = EngineSource.of(fields[0])
        return [1, *(number for each in fields for number in numbers(each))]
    if isinstance(value, np.ndarray):
        return [value.size, *value.ravel().tolist()]
    if isinstance(value, list | tuple):
        return [len(value), *(number for each in value for number in numbers(each))]
    return [getattr(value, "value", value) or 0]


def encode_request(each):
    kind = ["search", "score", "length"].index(each.kind)
    return ints(kind) + np.array(numbers(each), np.float64).tobytes()


def encode_weights(weights):
    packed = list(map(encode_weight, weights))
    return ints(len(packed)) + b"".join(packed)


def encode_case(spec, weights, precision, requests, predictor):
    rewriter = Rewriter(network_of(spec, weights), precision)
    head = head_weights("predictor", predictor.facts.head, spec.width, predictor.weights.get)
    shape = vars(engine_spec(spec, precision))
    fields = [1, *(number for each in shape.values() for number in numbers(each))]
    parts = [np.array(fields, np.float64).tobytes()]
    parts += [ints(_native.Precision[precision].value), encode_weights(rewriter)]
    parts += [encode_weights(itertools.chain(head, rewriter.sketch(predictor.sketch)))]
    return b"".join([*parts, ints(len(requests)), *map(encode_request, requests)])


def decode_results(line):
    return [
        Answer(
            [Hypothesis(tokens, score, plain, bool(cap)) for score, plain, cap, *tokens in found],
            length or None,
            scores[1:],
            np.reshape(attention[1:], (len(scores) - 1, -1)) if attention[1:] else None,
        )
        for length, scores, attention, *found in json.loads(line)[1:]
    ]
