"""A window of sound as the encoder reads it: whole, or with its padding thinned out.

Whisper pads every clip to 30 seconds, and without the padding it no longer knows where to stop. A
short window keeps the sound and a margin, and then only one position for each run of the padding.
Attention counts that one for its whole run, so the model needs no fine-tuning.
"""

import math
from typing import NamedTuple

import numpy as np

from lenbeam.backends.sources import Audio
from lenbeam.models.spec import FRAMES_PER_POSITION, Array, ModelSpec
from lenbeam.models.speech import SECONDS_PER_POSITION
from lenbeam.speech.features import HOP_SAMPLES, log_mel

POSITION_SAMPLES = FRAMES_PER_POSITION * HOP_SAMPLES
TOKENS_PER_SECOND = 4  # Of read English, with its timestamps.


class Thinning(NamedTuple):
    margin: int  # The positions after the sound that are all kept.
    step: int  # Of the rest, about one in so many is kept.


SHORT = Thinning(margin=64, step=16)
# The window's last positions are unlike the rest of its padding, and the timestamps depend on them.
KEPT_AT_THE_END = 2


def window_of(samples: Array, spec: ModelSpec, thinning: Thinning | None = None) -> Audio:
    """Returns the window for mono samples at 16 kHz, which must fit one."""
    features = log_mel(samples, spec.mel_bins, FRAMES_PER_POSITION * spec.max_source)
    return window_of_features(features, math.ceil(len(samples) / POSITION_SAMPLES), thinning)


def window_of_features(features: Array, sound: int, thinning: Thinning | None = None) -> Audio:
    """Returns the window for features [frame, mel bin]. Its padding begins at position `sound`."""
    total = math.ceil(len(features) / FRAMES_PER_POSITION)
    edges = np.arange(total + 1)  # Of the runs, which each have one position.
    end = total - KEPT_AT_THE_END
    if thinning and sound + thinning.margin < end:
        first = sound + thinning.margin
        runs = math.ceil((end - first) / thinning.step)
        thinned = np.linspace(first, end, runs + 1).round()
        edges = np.concatenate([edges[:first], thinned, edges[end + 1 :]])
    middles = (edges[:-1] + edges[1:]) // 2
    expected = math.ceil(sound * SECONDS_PER_POSITION * TOKENS_PER_SECOND)
    return Audio(features, middles.astype(np.int32), np.diff(edges).astype(np.float32), expected)
