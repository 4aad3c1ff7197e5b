"""The features, and which positions a window keeps."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies
from transformers import WhisperFeatureExtractor

from lenbeam.speech.features import SAMPLE_RATE, log_mel
from lenbeam.speech.windows import POSITION_SAMPLES, Thinning, window_of, window_of_features
from tests.support.networks.speech import WHISPER_LIKE, recorded_samples


@pytest.mark.parametrize("mel_bins", [80, 128])
@pytest.mark.parametrize("size", [0, 1, 24_123, 47_700, 48_000])
def test_the_features_are_those_of_transformers(mel_bins, size):
    samples = recorded_samples()[:size]
    extractor = WhisperFeatureExtractor(feature_size=mel_bins, chunk_length=3)
    (wanted,) = extractor([samples], sampling_rate=SAMPLE_RATE).input_features
    np.testing.assert_allclose(log_mel(samples, mel_bins, 300), wanted.T, atol=1e-4)


def test_more_than_a_window_is_refused_and_not_cut():
    samples = np.zeros(WHISPER_LIKE.max_source * POSITION_SAMPLES + 1, np.float32)
    assert len(window_of(samples[1:], WHISPER_LIKE)) == WHISPER_LIKE.max_source
    with pytest.raises(ValueError, match="a window holds"):
        window_of(samples, WHISPER_LIKE)


@given(strategies.integers(0, 1500), strategies.integers(0, 100), strategies.integers(1, 40))
def test_a_short_window_keeps_the_sound_and_stands_for_every_position(sound, margin, step):
    window = window_of_features(np.zeros((3000, 1), np.float32), sound, Thinning(margin, step))
    whole = min(sound + margin, 1498)
    assert window.positions[:whole].tolist() == list(range(whole))
    assert window.positions[-2:].tolist() == [1498, 1499]
    assert len(window) == whole + math.ceil((1498 - whole) / step) + 2
    ends = window.counts.cumsum()
    assert ends[-1] == 1500
    assert ((ends - window.counts <= window.positions) & (window.positions < ends)).all()
