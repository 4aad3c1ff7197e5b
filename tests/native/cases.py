"""The input and the output of driver.cpp."""

import json
from unittest import mock

import numpy as np

from lenbeam import _native
from lenbeam.backends import Hypothesis, Result
from lenbeam.backends.packing import Packer


def ints(*values):
    return np.array(values, np.int32).tobytes()


def floats(*values):
    return np.array(values, np.float32).tobytes()


def listed(values, dtype=np.float32):
    array = np.asarray(() if values is None else values, dtype)
    return ints(array.size) + array.tobytes()


class Recorder(list):
    """In place of `_native.Weights`."""

    def add_matrix(self, name, kernels, weights, bias, balance, precision):
        kind = -1 if precision is None else precision.value
        head = listed(list(name.encode()), np.uint8) + ints(*weights.shape, kind)
        self.append(head + listed(weights) + listed(bias) + listed(balance))

    def add_table(self, name, values):
        self.add_matrix(name, None, values, None, None, None)


def encode_case(spec, weights, precision, requests):
    with mock.patch.multiple(_native, Weights=Recorder, Spec=dict):
        packer = Packer(spec, lambda name: weights[name].copy(), None, _native.Precision[precision])
        fields, packed = packer.engine_spec(), packer.pack(None)
    epsilon = fields.pop("norm_epsilon")
    fields["activation"] = fields["activation"].value
    parts = [listed(list(fields.values()), np.int32), floats(epsilon)]
    parts += [ints(packer.precision.value, len(packed)), *packed, ints(len(requests))]
    for each in requests:
        parts += [listed(each.source, np.int32), ints(each.beam, each.n_best)]
        parts += [listed(each.banned, np.int32), *map(listed, each.tables[:3])]
        parts.append(floats(each.tables.length_weight, each.target_length or 0))
    return b"".join(parts)


def decode_results(line):
    return [
        Result(
            [Hypothesis(tokens, score, bool(cap)) for score, cap, *tokens in found], length or None
        )
        for length, *found in json.loads(line)[1:]
    ]
