"""The log-probability of a given translation."""

import math

from lenbeam.backends import following
from lenbeam.decoding.members import Members
from lenbeam.decoding.rounds import Decoding
from lenbeam.errors import SentenceError
from lenbeam.results import Score


def score_pair(members: Members, index: int, source: str, target: str) -> Decoding[Score]:
    spec, codec = members.spec, members.codec
    ids = codec.source(source.strip()) or codec.blank_source()
    tokens = codec.target(target.strip()) or [*codec.frame.forced, spec.eos]
    if fault := members.fault(source.strip(), ids):
        raise SentenceError(index, fault)
    if len(tokens) > spec.max_target:
        cause = f"has a target of {len(tokens):,} tokens, and the limit is {spec.max_target:,}"
        raise SentenceError(index, cause)
    if max(tokens) >= spec.vocabulary:
        raise SentenceError(index, f"has the target token {max(tokens)}, which the model lacks")
    (result,) = yield [following(members.joined(source.strip(), ids), tokens, codec.frame.start)]
    tags = len(codec.frame.forced)  # A search is given them, and pays nothing for them.
    scores = tuple(result.hypotheses[0].log_probabilities[tags:])
    return Score(math.fsum(scores), codec.target_pieces(tokens[tags:]), scores)
