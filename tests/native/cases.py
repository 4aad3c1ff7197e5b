"""The input and the output of driver.cpp."""

import itertools
import json
from unittest import mock

import numpy as np

from lenbeam import _native
from lenbeam.backends import Hypothesis, Result
from lenbeam.backends.packing import Rewriter, engine_spec


def ints(*values):
    return np.array(values, np.int32).tobytes()


def floats(*values):
    return np.array(values, np.float32).tobytes()


def listed(values, dtype=np.float32):
    array = np.asarray(() if values is None else values, dtype)
    return ints(array.size) + array.tobytes()


def encode_weight(weight):
    kind = -1 if weight.precision is None else _native.Precision[weight.precision].value
    head = listed(list(weight.name.encode()), np.uint8) + ints(
        *weight.values.shape, kind, weight.by_rows
    )
    return head + listed(weight.values) + listed(weight.bias) + listed(weight.balance())


def encode_request(each, start):
    rules = each.rules
    parts = [listed(each.source, np.int32), ints(each.beam, each.n_best)]
    parts += [listed(each.banned, np.int32), *map(listed, each.tables[:3])]
    parts.append(floats(each.tables.length_weight, each.target_length or 0))
    parts += [ints(start if each.start is None else each.start), listed(each.forced, np.int32)]
    parts.append(ints(rules.no_repeat_ngram, len(rules.banned_sequences)))
    parts += [listed(sequence, np.int32) for sequence in rules.banned_sequences]
    parts += [floats(rules.repetition_penalty), ints(rules.on_logits, rules.stop.value)]
    parts += [floats(rules.margin), ints(rules.merge, rules.rescored)]
    widths, least, most, *numbers = each.budget or (None, 0, 0, 0, 0)
    parts += [listed(widths, np.uint8), ints(least, most), floats(*numbers)]
    temperature, top_k, top_p, uniforms = each.draws or (1, 0, 1, None)
    parts += [floats(temperature), ints(top_k), floats(top_p), listed(uniforms)]
    return b"".join(parts)


def encode_case(spec, weights, precision, requests, sketch):
    with mock.patch.object(_native, "Spec", dict):
        fields = engine_spec(spec)
    rewriter = Rewriter(spec, lambda name: weights[name].copy(), precision)
    packed = list(map(encode_weight, itertools.chain(rewriter, rewriter.sketch(sketch))))
    epsilon = fields.pop("norm_epsilon")
    fields["activation"] = fields["activation"].value
    parts = [listed(list(fields.values()), np.int32), floats(epsilon)]
    parts += [ints(_native.Precision[precision].value, len(packed)), *packed, ints(len(requests))]
    return b"".join(parts + [encode_request(each, spec.start) for each in requests])


def decode_results(line):
    return [
        Result(
            [Hypothesis(tokens, score, bool(cap)) for score, cap, *tokens in found], length or None
        )
        for length, *found in json.loads(line)[1:]
    ]
