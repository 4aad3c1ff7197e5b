import numpy as np
import pytest

from lenbeam.speech.pauses import excerpts
from tests.support.networks.speech import RATE, noise, recorded_samples, tone


def cut(samples, block=10**9):
    blocks = (samples[start : start + block] for start in range(0, len(samples), block))
    return [excerpt for excerpt, _ in excerpts(blocks, 1500) if excerpt is not None]


@pytest.mark.parametrize("steady", [np.zeros(0, np.float32), 0 * tone(40), tone(40), noise(40)])
def test_silence_and_steady_sounds_have_no_excerpts(steady):
    assert cut(steady) == []


@pytest.mark.parametrize("hiss", [0, 0.3])
def test_a_long_recording_is_cut_in_its_pauses_and_keeps_its_speech(hiss):
    speech = recorded_samples()[: 5 * RATE + RATE // 2]
    period = np.pad(speech, (0, 8 * RATE - len(speech)))
    samples = np.tile(period, 15) + hiss * noise(120)
    found = cut(samples)

    places = np.concatenate([excerpt.places for excerpt in found])
    assert (np.diff(places) > 0).all()
    assert {place for place in range(6000) if place % 400 < 245} <= set(places)
    assert len(found) == 3
    for excerpt in found:
        assert len(excerpt) <= 1500 and not excerpt.is_speech[-5:].any()
        assert np.array_equal(excerpt.samples, samples.reshape(-1, 320)[excerpt.places])
    in_blocks = cut(samples, block=7777)
    assert [each.places.tolist() for each in in_blocks] == [each.places.tolist() for each in found]


def test_times_are_the_recordings_and_no_excerpt_spans_a_long_pause():
    speech = np.pad(recorded_samples(), (0, 6 * RATE))[: 6 * RATE]
    first, second = cut(np.concatenate([0 * tone(4), speech, 0 * tone(70), speech]))
    assert first.seconds(0, 1500) == pytest.approx((4, 9), abs=0.2)
    assert second.seconds(0, 1500) == pytest.approx((80, 85), abs=0.2)
