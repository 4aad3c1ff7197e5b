"""The input and the output of driver.cpp."""

import dataclasses
import itertools
import json

import numpy as np

from lenbeam import _native
from lenbeam.backends import Hypothesis, Result
from lenbeam.backends.native.packing import Rewriter, engine_spec, head_weights
from tests.support.models import random_shortlist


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
    return head + listed(weight.values) + listed(weight.bias) + listed(weight.balance())


def numbers(value):
    """For `read_fields` in the driver, whose structs have their fields in the same order."""
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value)]
        return [1, *(number for name in names for number in numbers(getattr(value, name)))]
    if isinstance(value, list | tuple | np.ndarray):
        return [len(value), *(number for each in value for number in numbers(each))]
    return [getattr(value, "value", value) or 0]


def encode_request(each):
    kind = ["search", "score", "length"].index(each.kind)
    return ints(kind) + np.array(numbers(each), np.float64).tobytes()


def encode_weights(weights):
    packed = list(map(encode_weight, weights))
    return ints(len(packed)) + b"".join(packed)


def encode_case(spec, weights, precision, requests, predictor):
    rewriter = Rewriter(
        spec, lambda name: weights[name].copy(), precision, lambda: random_shortlist(spec)
    )
    head = head_weights("predictor", predictor.facts.head, spec.width, predictor.weights.get)
    fields = [1, *(number for each in vars(engine_spec(spec)).values() for number in numbers(each))]
    parts = [np.array(fields, np.float64).tobytes()]
    parts += [ints(_native.Precision[precision].value), encode_weights(rewriter)]
    parts += [encode_weights(itertools.chain(head, rewriter.sketch(predictor.sketch)))]
    return b"".join([*parts, ints(len(requests)), *map(encode_request, requests)])


def decode_results(line):
    return [
        Result(
            [Hypothesis(tokens, score, bool(cap)) for score, cap, *tokens in found],
            length or None,
            scores[1:],
            np.reshape(attention[1:], (len(scores) - 1, -1)) if attention[1:] else None,
        )
        for length, scores, attention, *found in json.loads(line)[1:]
    ]
