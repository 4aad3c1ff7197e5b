"""Searches for a translation of the caller's own length, with a model that is told its length."""

from dataclasses import replace

from lenbeam._native import MAX_BEAM
from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import SearchRequest
from lenbeam.driver.decoding import Decoding
from lenbeam.length.policies import NoPenalty
from lenbeam.translate.quality.checks import Expectation, lacks_its_full_stop, loops
from lenbeam.translate.sentence import Sentence

LEAST_ASKED_SHARE = 0.6  # Of the predicted length. Less cannot say the same.
WIDER_BEAMS = 16, MAX_BEAM  # For a length that the usual beam does not meet.


def search_for_length(sentence: Sentence, length: float) -> Decoding[Answer]:
    """Returns the whole hypotheses of a model with a length encoding, if the length is in reach.

    Such a model stops in mid-sentence, or loops, to meet any length. The reach is judged after the
    first search, since that brings the predicted length with no further pass of the encoder.
    """
    request = sentence.request(length)
    if sentence.settings.pipeline.meets_lengths:
        request = _ending_at(request, round(length))
    wider_beams = [beam for beam in WIDER_BEAMS if beam > request.beam]
    for beam in request.beam, *wider_beams:
        answer = yield from sentence.search(replace(request, beam=beam, n_best=beam))
        if not _is_plausible(sentence, length, answer):
            break
        whole = [each for each in answer.hypotheses if _is_whole(sentence, each)]
        if whole:
            return answer._replace(hypotheses=whole)
    return answer._replace(hypotheses=[])


def _ending_at(request: SearchRequest, length: int) -> SearchRequest:
    """EOS is banned before that length, and never forced: the model must still choose it."""
    tables = NoPenalty().tables(min(length, request.cap), min_length=length)
    return replace(request, tables=tables)


def _is_plausible(sentence: Sentence, length: float, answer: Answer) -> bool:
    expected = Expectation.of(answer.predicted_length, sentence.size())
    shortest = min(expected.least_share, LEAST_ASKED_SHARE) * expected.length
    shortest = max(shortest, sentence.settings.lengths.min_length)
    return shortest <= length <= expected.most_share * expected.length


def _is_whole(sentence: Sentence, hypothesis: Hypothesis) -> bool:
    source = sentence.shown
    text = sentence.codec.decode(hypothesis.tokens)
    return not (hypothesis.capped or lacks_its_full_stop(source, text) or loops(source, text))
