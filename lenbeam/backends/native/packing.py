"""Packs a matrix or a table into the layout that one set of kernels reads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam import _native
from lenbeam.models.spec import Array


class Packed(NamedTuple):
    name: str
    rows: int
    columns: int
    precision: str | None  # None for a table.
    by_rows: bool
    data: NDArray[np.uint8]
    is_mapped: bool = False  # Whether the data lie in a mapped file.


@dataclass(frozen=True)
class Runs:
    """A matrix that is made a run of rows at a time, since a vocabulary's may take gigabytes."""

    shape: tuple[int, ...]
    read: Callable[[], Iterable[Array]]

    def map(self, change: Callable[[Array], Array]) -> "Runs":
        columns = change(np.zeros((1, self.shape[1]), np.float32)).shape[1]
        return Runs((self.shape[0], columns), lambda: map(change, self.read()))

    def rows(self, numbers: NDArray[np.integer]) -> Array:
        found = np.empty((len(numbers), self.shape[1]), np.float32)
        first = 0
        for run in self.read():
            is_within = (first <= numbers) & (numbers < first + len(run))
            found[is_within] = run[numbers[is_within] - first]
            first += len(run)
        return found

    def column_means(self) -> Array:
        """They are summed row by row, so that no bit depends on where the runs end."""
        sums = np.zeros(self.shape[1], np.float32)
        for run in self.read():
            sums = np.vstack([sums, run]).sum(axis=0)
        return sums / np.float32(self.shape[0])


class Weight(NamedTuple):
    """A matrix, or with no precision a table of rows that are used as they are."""

    name: str
    values: Array | Runs
    precision: str | None = None
    bias: Array | None = None
    by_rows: bool = False

    def balance(self) -> Array | None:
        """The size of each input's weights, which int8 moves from the weights to the input.

        Large activations tend to meet small weights, so this evens out both, with no sample text.
        """
        if self.precision != "int8":
            return None
        if isinstance(self.values, Runs):
            squares = self.values.map(np.square).column_means()
        else:
            squares = np.einsum("oi,oi->i", self.values, self.values) / len(self.values)
        sizes: Array = np.maximum(np.sqrt(squares), np.float32(1e-12))
        return sizes

    def runs(self) -> Iterable[Array]:
        return self.values.read() if isinstance(self.values, Runs) else [self.values]

    def pack(self, kernels: _native.Kernels) -> Packed:
        rows, columns = self.values.shape
        if self.precision is None:
            data = _native.pack_table(self.runs(), rows, columns)
        else:
            balance, precision = self.balance(), _native.Precision[self.precision]
            data = _native.pack_matrix(
                kernels, self.runs(), rows, columns, self.bias, balance, precision, self.by_rows
            )
        return Packed(self.name, rows, columns, self.precision, self.by_rows, data)
