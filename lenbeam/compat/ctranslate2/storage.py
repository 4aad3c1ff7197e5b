"""CTranslate2's arrays, as far as Whisper needs them."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lenbeam.backends.sources import Audio
from lenbeam.errors import OptionError


class StorageView:
    """Holds an array, such as a batch of features."""

    device = "cpu"
    device_index = 0

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def from_array(cls, array: Any) -> Self:
        """Takes a NumPy array, or a tensor on the CPU."""
        return cls(np.asarray(array))

    @property
    def shape(self) -> list[int]:
        return list(self._array.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)


class EncodedWindows(StorageView):
    """What `Whisper.encode` gives. The back end keeps only the decoder's keys and values."""

    def __init__(self, windows: list[Audio], shape: list[int]) -> None:
        self.windows, self._shape = windows, shape

    @property
    def shape(self) -> list[int]:
        return self._shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        raise OptionError(
            "lenbeam does not support reading the encoder's output as an array: "
            "pass it to generate, detect_language or align"
        )
