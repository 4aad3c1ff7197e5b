"""Tiny recurrent models."""

import itertools
from dataclasses import replace

from lenbeam.length.spec import HeadSpec
from lenbeam.models.recurrent import RecurrentSpec
from tests.support.networks import models

PLAIN = RecurrentSpec(
    **{"vocabulary": 203, "max_source": 300, "max_target": 100, "start": 3, "eos": 1, "pad": 0},
    unknown=2,
    width=12,
    encoder_layers=1,
    decoder_layers=1,
    cell="tanh",
    bidirectional=True,
    attention="mlp",
    input_feeding=True,
)
KINDS = list(itertools.product(["tanh", "gru", "lstm"], ["none", "dot", "bilinear", "mlp"]))


def variant(index):
    cell, attention = KINDS[index]
    head = [None, HeadSpec("additive", 1.1), HeadSpec("conv", 1.1)][index % 3]
    return replace(
        PLAIN,
        cell=cell,
        attention=attention,
        bidirectional=index % 5 < 3,
        input_feeding=index % 7 != 3,
        encoder_layers=1 + index % 2,
        decoder_layers=1 + index // 2 % 2,
        length_head=head,
        cross_concat=bool(head) and index > 5,
    )


def weights_for(spec):
    weights = models.random_weights(spec.weight_shapes())
    # A cell with large weights is chaotic, and would blow rounding errors up.
    return {name: x / 3 if "_hh" in name or "_ih" in name else x for name, x in weights.items()}
