"""Models that read audio, on each back end, against the reference."""

from dataclasses import replace

import numpy as np
import pytest

from lenbeam import SentenceError, _native
from lenbeam.backends.requests import LengthRequest, Probe, Timestamps
from lenbeam.backends.sources import Audio
from tests.support.networks import models
from tests.support.networks.models import open_backend
from tests.support.networks.speech import (
    FIRST_TIMESTAMP,
    WHISPER_LIKE,
    assert_int8_scores_follow,
    random_window,
    speech_requests,
    speech_weights,
)

WEIGHTS = speech_weights(WHISPER_LIKE)


@pytest.fixture(scope="module")
def problems():
    requests = speech_requests(WHISPER_LIKE, 30)
    return requests, open_backend("reference", WHISPER_LIKE, WEIGHTS).submit(requests).wait()


def test_float32_equals_the_reference(isa, problems):
    requests, wanted = problems
    found = open_backend("float32", WHISPER_LIKE, WEIGHTS).submit(requests).wait()
    models.assert_same_results(found, wanted)


def test_the_torch_back_end_equals_the_reference(problems):
    requests, wanted = problems
    found = open_backend("torch", WHISPER_LIKE, WEIGHTS).submit(requests).wait()
    models.assert_same_results(found, wanted)


def test_int8_stays_near_the_reference(isa, problems):
    requests, wanted = problems
    found = open_backend("int8", WHISPER_LIKE, WEIGHTS).submit(requests[:2]).wait()
    assert_int8_scores_follow(found, wanted[:2])


def test_heads_of_any_width_equal_the_reference(isa):
    spec = replace(WHISPER_LIKE, heads=3, head_width=20)
    weights, requests = speech_weights(spec), speech_requests(spec, 1)
    found, rough, wanted = (
        open_backend(name, spec, weights).submit(requests).wait()
        for name in ("float32", "int8", "reference")
    )
    models.assert_same_results(found, wanted)
    assert_int8_scores_follow(rough[:2], wanted[:2])


def test_timestamps_come_in_pairs_around_text_and_never_fall(problems):
    shapes = set()
    for request, answer in zip(*problems, strict=True):
        rules = getattr(request, "timestamps", None)
        for found in answer.hypotheses if rules and rules.opening else ():
            written = found.tokens[len(request.prefix.tokens) :]
            times = [token for token in written if token >= FIRST_TIMESTAMP]
            assert FIRST_TIMESTAMP <= written[0] < FIRST_TIMESTAMP + rules.opening
            assert times == sorted(times)
            shape = "".join("T" if token >= FIRST_TIMESTAMP else "w" for token in written)
            assert not shape.startswith("TT")
            assert "TTT" not in shape
            shapes.add((shape, found.capped))
    assert any("wTTw" in shape for shape, _ in shapes)
    assert {capped for _, capped in shapes} == {False, True}


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_no_bit_depends_on_the_batch_the_threads_or_an_earlier_encoding(precision):
    spec = replace(WHISPER_LIKE, max_source=300)  # So many rows are shared, among over 8 threads.
    weights = speech_weights(spec)

    def bits(answers):
        return repr([np.asarray(part, object).tolist() for each in answers for part in parts(each)])

    def parts(answer):
        found = [part for each in answer.hypotheses for part in each]
        return [*found, answer.log_probabilities, answer.attention]

    together = open_backend(precision, spec, weights, threads=1).submit(speech_requests(spec, 4))
    engine = open_backend(precision, spec, weights, threads=9)
    alone = [engine.submit([each]).wait()[0] for each in speech_requests(spec, 4)]
    assert bits(alone) == bits(together.wait())


def test_a_window_is_encoded_once_for_each_model(problems):
    (score, *_), (wanted, *_) = problems
    engine = open_backend("float32", WHISPER_LIKE, WEIGHTS)
    other = open_backend(
        "float32", WHISPER_LIKE, models.random_weights(WHISPER_LIKE.weight_shapes(), 5)
    )
    other.submit([LengthRequest(score.source)]).wait()
    engine.submit([LengthRequest(score.source)]).wait()
    _, before = _native.stages()["encoder matrices"]
    models.assert_same_results(engine.submit([score]).wait(), [wanted])
    assert _native.stages()["encoder matrices"][1] == before


def test_a_position_that_counts_twice_is_as_two_of_it(problems):
    score = problems[0][0]
    features = score.source.features
    once = Audio(features, np.int32([3, 8, 20]), np.float32([1, 2, 1]), 1)
    twice = Audio(features, np.int32([3, 8, 8, 20]), np.ones(4, np.float32), 1)
    reference = open_backend("reference", WHISPER_LIKE, WEIGHTS)
    one, other = reference.submit([replace(score, source=each) for each in (once, twice)]).wait()
    assert one.log_probabilities == pytest.approx(other.log_probabilities, abs=1e-4)


@pytest.mark.parametrize("backend", ["float32", "int8", "torch", "reference"])
def test_a_feature_of_nan_fails_its_request(backend, problems):
    window = random_window(WHISPER_LIKE)
    window.features[40, 2] = np.nan
    request = replace(problems[0][2], source=window)
    with pytest.raises(SentenceError, match="NaN"):
        open_backend(backend, WHISPER_LIKE, WEIGHTS).submit([request]).wait()


@pytest.mark.parametrize("backend", ["float32", "torch"])
def test_a_model_takes_only_its_own_kind_of_source(backend):
    text = models.request([5, 6, 7])
    audio = replace(text, source=random_window(WHISPER_LIKE))
    with pytest.raises(ValueError, match="takes audio"):
        open_backend(backend, WHISPER_LIKE, WEIGHTS).submit([text]).wait()
    weights = models.random_weights(models.T5_LIKE.weight_shapes())
    with pytest.raises(ValueError, match="takes tokens"):
        open_backend(backend, models.T5_LIKE, weights).submit([audio]).wait()


def test_the_engine_refuses_what_lies_outside_the_window_or_the_vocabulary():
    engine, window = open_backend("float32", WHISPER_LIKE, WEIGHTS), random_window(WHISPER_LIKE)
    plain = replace(models.request([0]), source=window)
    for changes in [
        {"source": replace(window, features=window.features[:-2])},
        {"source": replace(window, features=window.features[:, 1:].copy())},
        {"source": replace(window, positions=window.positions - 1)},
        {"source": replace(window, counts=window.counts[1:])},
        {"source": replace(window, counts=0 * window.counts)},
        {"timestamps": Timestamps(WHISPER_LIKE.eos, 1)},
        {"timestamps": Timestamps(WHISPER_LIKE.vocabulary, 1)},
        {"probe": Probe(1, (5,))},
        {"probe": Probe(0, (WHISPER_LIKE.vocabulary,))},
        {"bans": plain.bans._replace(at_start=(-1,))},
    ]:
        with pytest.raises(ValueError, match=r"out of range|outside the vocabulary"):
            engine.submit([replace(plain, **changes)])
