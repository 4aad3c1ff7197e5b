"""Finds the pauses of a recording, and cuts it there into excerpts that each fit a window.

Speech rises and falls several times a second. Silence, hum and hiss do not. So a position may be
speech if, in some band of frequencies, it stands out from the steady level around it. That takes
music and clatter for speech too, and the model has the last word on those.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lenbeam._util import shutdown
from lenbeam.models.spec import Array
from lenbeam.models.speech import SECONDS_PER_POSITION
from lenbeam.speech.features import SAMPLE_RATE
from lenbeam.speech.windows import POSITION_SAMPLES

BAND_EDGES = 150, 500, 1000, 2000, 4000  # In hertz.
SILENT_POWER = 1e-6  # In a band. The rounding of 16-bit samples stays below it.
LEAST_RISE = 6  # In decibels. Steady noise does not stand out so far from itself.

# These are in positions, of which a second has 50.
SMOOTHING = 5
STEADY = 75  # A level that lasts so long is background.
WITHIN_SPEECH = 15  # A shorter pause is part of the speech.
MARGIN = 25  # So much of a pause stays beside the speech. The rest of it is left out.
LONG_PAUSE = 400  # No excerpt spans one.
CUT_WIDTH = 21  # A cut lies in the middle of the quietest stretch of this length.
STRETCH = 1500  # So many are examined at once,
CONTEXT = 2 * STEADY  # with so many more on either side.

# A cut may be so many decibels louder, for filling the whole window and not half of it.
FULLER_WINDOW = 6


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Sound from which the long pauses have been taken out. Each array has a row for a position."""

    samples: Array  # [position, sample]
    places: NDArray[np.int64]  # Where each is in the recording.
    rises: Array  # How many decibels it stands out.
    is_speech: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    def speech_seconds(self, start: int = 0, end: int | None = None) -> float:
        return int(np.count_nonzero(self.is_speech[start:end])) * SECONDS_PER_POSITION

    def quietest(self, start: int, end: int, lateness: float = 0) -> int:
        """Returns the best position for a cut. The last may be louder by `lateness` decibels."""
        loudness = _around(self.rises, CUT_WIDTH, self.rises.max()).mean(axis=-1)[start:end]
        return start + int(np.argmin(loudness - np.linspace(0, lateness, len(loudness))))

    def seconds(self, start: int, end: int) -> tuple[float, float]:
        """Returns when a range of positions is in the recording, less any pause at its edges."""
        start = min(start, len(self) - 1)
        end = min(max(end, start + 1), len(self))
        (spoken,) = self.is_speech[start:end].nonzero()
        first, last = start + spoken[[0, -1]] if len(spoken) else (start, end - 1)
        return seconds_at(self.places[first]), seconds_at(self.places[last] + 1)


def seconds_at(position: int | np.int64) -> float:
    return round(int(position) * SECONDS_PER_POSITION, 2)


def excerpts(blocks: Iterable[Array], longest: int) -> Iterator[tuple[Excerpt | None, float]]:
    """Yields each, of at most so many positions, with the seconds of the recording that are done.

    None only tells of progress through a pause. Where the blocks end makes no difference.
    """
    rest = None
    for sound, examined in _without_pauses(blocks):
        rest = sound if rest is None else rest + sound
        while len(rest):
            cut = _next_cut(rest, examined, longest)
            if cut is None:
                break
            yield rest[:cut], seconds_at(rest.places[cut - 1] + 1)
            rest = rest[cut:]
        if not len(rest):
            yield None, seconds_at(examined)
    if rest is not None and len(rest):
        yield rest, seconds_at(rest.places[-1] + 1)


def _next_cut(sound: Excerpt, examined: int, longest: int) -> int | None:
    """Returns the length of the first excerpt, or None if the sound that follows may change it."""
    pauses = np.diff(sound.places, append=examined)[:longest]
    (long_pauses,) = (pauses > LONG_PAUSE).nonzero()
    if len(long_pauses):
        return int(long_pauses[0]) + 1
    if len(sound) <= longest:
        return None
    return sound[:longest].quietest(longest // 2, longest, FULLER_WINDOW)


def _without_pauses(blocks: Iterable[Array]) -> Iterator[tuple[Excerpt, int]]:
    """Yields what is left of each stretch, and the position at which that stretch ends."""
    start = 0
    for samples in _stretches(blocks):
        with shutdown.postponed():
            rises = _rises(samples)
        stands_out = rises > LEAST_RISE
        is_speech = ~_widened(~_widened(stands_out, WITHIN_SPEECH), WITHIN_SPEECH)
        is_kept = _widened(stands_out, 2 * MARGIN + 1)

        own = slice(CONTEXT, -CONTEXT)
        places = np.arange(len(samples)) + start - CONTEXT
        start += len(samples) - 2 * CONTEXT
        yield Excerpt(samples, places, rises, is_speech)[own][is_kept[own]], start


def _stretches(blocks: Iterable[Array]) -> Iterator[Array]:
    """Yields [position, sample] for each stretch with its context. Silence lies around them all."""
    context = CONTEXT * POSITION_SAMPLES
    step = STRETCH * POSITION_SAMPLES
    held = [np.zeros(context, np.float32)]
    size = context
    for block in blocks:
        held.append(block)
        size += len(block)
        while size >= step + 2 * context:
            samples = np.concatenate(held)
            yield samples[: step + 2 * context].reshape(-1, POSITION_SAMPLES)
            held = [samples[step:]]
            size -= step
    if size > context:
        held.append(np.zeros(context + -size % POSITION_SAMPLES, np.float32))
        yield np.concatenate(held).reshape(-1, POSITION_SAMPLES)


def _rises(samples: Array) -> Array:
    """Returns how far each position stands out from the background, in its clearest band."""
    spectrum = np.fft.rfft(samples * np.hanning(POSITION_SAMPLES).astype(np.float32))
    edges = [hertz * POSITION_SAMPLES // SAMPLE_RATE for hertz in BAND_EDGES]
    powers = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, edges, axis=1)[:, :-1].T
    levels = 10 * np.log10(_around(powers, SMOOTHING, 0).mean(axis=-1) + SILENT_POWER)
    # The background is the highest level that the sound keeps up throughout some steady stretch.
    lowest = _around(levels, STEADY, levels.min()).min(axis=-1)
    background = _around(lowest, STEADY, levels.min()).max(axis=-1)
    rises: Array = (levels - background).max(axis=0)
    return rises


def _widened(marks: NDArray[np.bool_], width: int) -> NDArray[np.bool_]:
    return np.asarray(_around(marks, width, False).any(axis=-1))


def _around(values: NDArray[Any], width: int, outside: Any) -> NDArray[Any]:
    """Returns, on a new last axis, the values around each of the last axis. `width` is odd."""
    padding = [(0, 0)] * (values.ndim - 1) + [(width // 2, width // 2)]
    return sliding_window_view(np.pad(values, padding, constant_values=outside), width, axis=-1)
