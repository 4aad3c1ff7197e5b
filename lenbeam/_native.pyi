# The module that csrc/python/ makes.
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float32]
_Bytes = NDArray[np.uint8]

MAX_BEAM: int
ROW_PADDING: int
HEAD_MULTIPLE: int
BUDGET_CHOICES: int

def instruction_sets() -> dict[str, bool]: ...

class Precision(Enum):
    float32 = ...
    int8 = ...

class Epilogue(Enum):
    store = ...
    add = ...
    multiply = ...
    relu = ...
    gelu = ...
    gelu_tanh = ...
    swish = ...

class Kernels:
    @staticmethod
    def named(name: str, /) -> Kernels: ...
    def attend_blocks(
        self,
        precision: Precision,
        queries: _Array,
        keys: _Array,
        values: _Array,
        biases: _Array,
        is_causal: bool,
        first_query: int,
        reach: int,
        /,
    ) -> tuple[_Array, _Array]: ...
    def conv_pool(
        self, inputs: _Array, sizes: Sequence[int], filters: _Array, bias: _Array, /
    ) -> _Array: ...
    def run_peak(self, precision: Precision, repeats: int, /) -> float: ...
    def search_step(
        self,
        logits: _Array,
        sums: _Array,
        eos_bonus: _Array,
        beam: int,
        eos: int,
        banned: Sequence[int],
    ) -> NDArray[np.void]: ...

class CoverageMeter:
    def __init__(
        self,
        unaligned: float,
        aligned: float,
        longest_run: float,
        large_part: float,
        fewest_letters: int,
        /,
    ) -> None: ...
    def measure(
        self, weights: _Array, strength: float, source_letters: bytes, target_letters: bytes, /
    ) -> tuple[list[float], list[float], tuple[int, int], tuple[int, int]]: ...

class Linear:
    def __init__(
        self,
        kernels: Kernels,
        weights: _Array,
        bias: _Array | None,
        balance: _Array | None,
        precision: Precision,
        /,
    ) -> None: ...
    def load(self, inputs: _Array, /) -> None: ...
    def run(self, epilogue: Epilogue, /) -> None: ...
    def results(self) -> _Array: ...

def pack_matrix(
    kernels: Kernels,
    runs: Iterable[_Array],
    outputs: int,
    inputs: int,
    bias: _Array | None,
    balance: _Array | None,
    precision: Precision,
    by_rows: bool,
    /,
) -> _Bytes: ...
def pack_table(runs: Iterable[_Array], rows: int, columns: int, /) -> _Bytes: ...

class Weights:
    def add_matrix(
        self,
        data: _Bytes,
        name: str,
        outputs: int,
        inputs: int,
        kernels: Kernels,
        precision: Precision,
        by_rows: bool,
        /,
    ) -> None: ...
    def add_table(
        self, data: _Bytes, name: str, count: int, columns: int, is_mapped: bool, /
    ) -> None: ...

class Stop(Enum):
    own = ...
    count = ...
    bound = ...
    best = ...

# The first five fields of lenbeam.backends.Hypothesis.
_Hypothesis = tuple[list[int], float, float, bool, _Array | None, None, int | None]
# Its failure, predicted length, hypotheses, log-probabilities and attention.
_Answer = tuple[int, int, int, list[_Hypothesis], list[float], _Array | None]

def beam_type() -> np.dtype[np.void]: ...
def rules_type() -> np.dtype[np.void]: ...
def start_slots(
    requests: Sequence[object],
    arrays: Mapping[str, object],
    vocabulary: int,
    capacity: int,
    eos: int,
    /,
) -> None: ...
def advance_slots(kernels: Kernels, step: dict[str, int], /) -> None: ...
def read_slot(
    beam: NDArray[np.int32], links: NDArray[np.int32], n_best: int, /
) -> list[tuple[list[int], float, float, bool, NDArray[np.int32]]]: ...
def stages() -> dict[str, tuple[float, int]]: ...

class Turns:
    def set(self, number: int, size: int, /) -> None: ...
    def remove(self, number: int, /) -> None: ...
    def current(self) -> int | None: ...
    def end_turn(self) -> None: ...

class Completions:
    def add(self, ticket: int, /) -> None: ...
    def take(self, milliseconds: int, /) -> list[int]: ...

class Job:
    def steps(self, sentence: int, first: int, milliseconds: int, /) -> list[tuple[int, float]]: ...
    def over(self) -> bool: ...
    def wait(self, milliseconds: int, /) -> None: ...
    def answers(self, first: int, /) -> list[_Answer]: ...
    def report_to(self, completions: Completions, ticket: int, count: int, /) -> None: ...
    def cancel(self) -> None: ...

class Encoding: ...
class Predictor: ...

class Engine:
    def __init__(
        self,
        kernels: Kernels,
        spec: object,
        precision: Precision,
        weights: Weights,
        threads: int,
        cores: int,
        /,
    ) -> None: ...
    def add_predictor(self, weights: Weights, /) -> Predictor: ...
    def submit(
        self, requests: Sequence[object], predictor: Predictor | None, urgent: bool, /
    ) -> Job: ...
