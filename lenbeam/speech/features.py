"""Whisper's log-mel features. transformers' WhisperFeatureExtractor is their reference."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lenbeam.models.spec import Array

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 400
HOP_SAMPLES = 160  # From one frame to the next.
LEAST_POWER = 1e-10
DYNAMIC_RANGE = 8  # In powers of ten, below the window's loudest bin.


class Filters(NamedTuple):
    """The triangles of the mel scale, each as the run of frequencies that it covers."""

    frequencies: NDArray[np.intp]  # [tap, mel bin]
    weights: Array  # The same shape, with zeros after a triangle's end.


def log_mel(samples: Array, mel_bins: int, frames: int) -> Array:
    """Returns [frames, mel bins] for one window, of which silence fills what `samples` do not."""
    if len(samples) > frames * HOP_SAMPLES:
        raise ValueError(f"a window holds {frames * HOP_SAMPLES:,} samples, not {len(samples):,}")
    # The frames after these hear nothing, so they need no transform.
    heard = min(frames, (len(samples) + FRAME_SAMPLES) // HOP_SAMPLES + 1)
    padded = np.pad(samples, (0, heard * HOP_SAMPLES - len(samples)))
    mirrored = np.pad(padded, FRAME_SAMPLES // 2, mode="reflect")
    runs = sliding_window_view(mirrored, FRAME_SAMPLES)[::HOP_SAMPLES][:heard]
    hann = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)
    spectrum = np.fft.rfft(runs * hann)
    powers = np.ascontiguousarray((spectrum.real**2 + spectrum.imag**2).T, np.float32)

    # Not a matrix product: BLAS would wake threads that then spin on the engine's cores.
    mel = np.zeros((mel_bins, heard), np.float32)
    for frequencies, weights in zip(*_filters(mel_bins), strict=True):
        mel += powers[frequencies] * weights[:, None]

    logs = np.full((frames, mel_bins), np.log10(LEAST_POWER), np.float32)
    logs[:heard] = np.log10(np.maximum(mel, LEAST_POWER)).T
    features: Array = (np.maximum(logs, logs.max() - DYNAMIC_RANGE) + 4) / 4
    return features


@functools.cache
def _filters(mel_bins: int) -> Filters:
    """Slaney's scale, which is linear up to 1 kHz at 15 mels, with triangles of equal area."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, mel_bins + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    hertz = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE)
    low, middle, high = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    heights = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    triangles = np.maximum(heights, 0) * 2 / (high - low)

    taps = np.count_nonzero(triangles, axis=1).max()
    firsts = np.minimum((triangles > 0).argmax(axis=1), len(hertz) - taps)
    frequencies = firsts + np.arange(taps)[:, None]
    return Filters(frequencies, triangles[np.arange(mel_bins), frequencies].astype(np.float32))
