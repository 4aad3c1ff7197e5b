# The module that csrc/python/ makes.
from collections.abc import Sequence
from enum import Enum

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float32]
_Bytes = NDArray[np.uint8]

MAX_BEAM: int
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
    def conv_pool(
        self, inputs: _Array, sizes: Sequence[int], filters: _Array, bias: _Array, /
    ) -> _Array: ...
    def advance_slots(self, step: dict[str, int], /) -> None: ...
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

class Spec:
    def __init__(
        self,
        *,
        width: int,
        heads: int,
        head_width: int,
        encoder_layers: int,
        decoder_layers: int,
        max_source: int,
        max_target: int,
        centred_norm: bool,
        pre_norm: bool,
        norm_epsilon: float,
        activation: Epilogue,
        eos: int,
        unplaced: int,
    ) -> None: ...

def pack_matrix(
    kernels: Kernels,
    weights: _Array,
    bias: _Array | None,
    balance: _Array | None,
    precision: Precision,
    by_rows: bool,
    /,
) -> _Bytes: ...
def pack_table(values: _Array, /) -> _Bytes: ...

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
    def add_table(self, data: _Bytes, name: str, count: int, columns: int, /) -> None: ...

class Stop(Enum):
    own = ...
    count = ...
    bound = ...
    best = ...

_Hypothesis = tuple[list[int], float, bool]  # Its tokens, its score, and whether it is capped.
# Its failure, predicted length, hypotheses, log-probabilities and attention.
_Result = tuple[int, int, list[_Hypothesis], list[float], _Array | None]

def beam_type() -> np.dtype[np.void]: ...
def best_hypotheses(
    beam: NDArray[np.int32], links: NDArray[np.int32], n_best: int, /
) -> list[_Hypothesis]: ...
def completions() -> list[int]: ...
def stages() -> dict[str, tuple[float, int]]: ...

class Job:
    def steps(self, sentence: int, first: int, /) -> list[tuple[int, float]]: ...
    def over(self) -> bool: ...
    def wait(self) -> list[_Result]: ...
    def report(self, ticket: int, /) -> None: ...
    def cancel(self) -> None: ...

class Predictor: ...

class Engine:
    def __init__(
        self,
        kernels: Kernels,
        spec: Spec,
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
