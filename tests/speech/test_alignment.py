"""The filter and the path, against those of transformers."""

import numpy as np
import pytest
import torch
from transformers.models.whisper.generation_whisper import _dynamic_time_warping, _median_filter

from lenbeam.speech.alignment import TokenTimes, best_path, median_filter


@pytest.mark.parametrize("width", [1, 3, 7])
@pytest.mark.parametrize("length", [1, 3, 4, 30])
def test_the_median_filter(width, length):
    values = np.random.default_rng(0).standard_normal((3, 2, length), np.float32)
    assert np.array_equal(median_filter(values, width), _median_filter(torch.tensor(values), width))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (12, 5), (10, 70)])
def test_the_best_path(shape):
    gains = np.random.default_rng(0).standard_normal(shape, np.float32)
    assert best_path(gains) == list(zip(*_dynamic_time_warping(-gains), strict=True))


def test_a_token_starts_where_the_path_reaches_it():
    path = [(0, 0), (0, 1), (1, 2), (2, 2), (2, 3)]
    assert TokenTimes([0.5, 0.5], path).starts() == [0, 2, 2]
