"""The C++ engine as a back end. It never imports torch."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from lenbeam import _native
from lenbeam._util import machine, shutdown
from lenbeam.backends import CANCELLED, NOT_A_NUMBER, Answer, Hypothesis
from lenbeam.backends.native.packed_cache import cached
from lenbeam.backends.native.packing import Packed, Weight
from lenbeam.backends.native.rewriting import Rewriter, engine_spec, head_weights
from lenbeam.backends.requests import Request
from lenbeam.errors import OptionError, SentenceError
from lenbeam.models.checkpoint import Network
from lenbeam.models.predictor import Predictor
from lenbeam.models.spec import ModelSpec

LOOKAHEAD = 256  # In sentences, for each thread.
# A student empties its queue in about the time that Python spends on the answers to one part.
STUDENT_LOOKAHEAD = 2 * LOOKAHEAD
# For each Failure of csrc/engine/job.h.
_CAUSES = None, NOT_A_NUMBER, "there is not enough memory; try a smaller beam", CANCELLED

# Without VNNI, these round the weights more coarsely, which only decoder-only models suffer from.
FINER_SETS = {"avx2": "avx2-fine", "avx512": "avx2-fine"}


def instruction_set_for(spec: ModelSpec, precision: str) -> str:
    name = machine.instruction_set()
    needs_fine_weights = spec.is_decoder_only() and precision == "int8"
    return FINER_SETS.get(name, name) if needs_fine_weights else name


class NativeBackend:
    def __init__(self, network: Network, precision: str, threads: int | None) -> None:
        assert isinstance(network.spec, ModelSpec)
        self.spec, self._paths, self._precision = network.spec, network.paths, precision
        machine.check_memory(network.name, self.spec.parameters(), precision)
        self._rewriter = Rewriter(network, precision)
        self._instruction_set = instruction_set_for(self.spec, precision)
        cores = machine.usable_cores()
        self._kernels = _native.Kernels.named(self._instruction_set)
        self._files: list[list[Packed]] = []  # While they are held, other back ends share them.
        weights = self._weights(self._pack("", lambda: self._rewriter))
        shape = self._kernels, engine_spec(self.spec, precision), _native.Precision[precision]
        self._engine = _native.Engine(*shape, weights, threads or cores, cores)
        self._predictor: _native.Predictor | None = None
        self.lookahead = (STUDENT_LOOKAHEAD if self.spec.ssru else LOOKAHEAD) * (threads or cores)

    def with_predictor(self, predictor: Predictor | None) -> Self:
        """It shares this one's weights, threads and batches."""
        if predictor is None:
            return self
        read, sketch = predictor.weights.__getitem__, predictor.sketch
        head = head_weights("predictor", predictor.facts.head, self.spec.width, read)
        packed = [weight.pack(self._kernels) for weight in head]
        if sketch:
            name = f"-sketch-{predictor.digest()}"
            packed += self._pack(name, lambda: self._rewriter.sketch(sketch))
        other = copy.copy(self)
        other._predictor = self._engine.add_predictor(self._weights(packed))
        return other

    def submit(self, requests: Sequence[Request], *, urgent: bool = False) -> "NativeJob":
        try:
            job = self._engine.submit(requests, self._predictor, urgent)
        except RuntimeError as error:
            raise OptionError(f"cannot start the threads ({error}); ask for fewer") from None
        return NativeJob(self._engine, job, requests)

    # Weights that are not finite are passed on, and the first step that meets one reports it.
    @np.errstate(all="ignore")
    def _pack(self, part: str, weights: Callable[[], Iterable[Weight]]) -> list[Packed]:
        def run() -> Iterator[Packed]:
            return (weight.pack(self._kernels) for weight in weights())

        if not self._paths:
            return list(run())
        # Those change no weight.
        facts = replace(self.spec, unplaced_pad=False, attention_layer=-1, attention_heads=0)
        name = f"{self._instruction_set}-{self._precision}{part}"
        self._files.append(packed := cached(self._paths, name, facts, run))
        return packed

    def _weights(self, packed: list[Packed]) -> _native.Weights:
        weights = _native.Weights()
        for name, rows, columns, kind, by_rows, data, is_mapped in packed:
            if kind is None:
                weights.add_table(data, name, rows, columns, is_mapped)
            else:
                layout = self._kernels, _native.Precision[kind], by_rows
                weights.add_matrix(data, name, rows, columns, *layout)
        return weights


class NativeJob:
    def __init__(self, engine: _native.Engine, job: _native.Job, requests: Sequence[Any]) -> None:
        self._engine = engine  # It must outlive the job.
        self._job, self._requests = job, requests

    def over(self) -> bool:
        return self._job.over()

    def cancel(self) -> None:
        self._job.cancel()

    def report_to(self, completions: _native.Completions, ticket: int, count: int) -> None:
        self._job.report_to(completions, ticket, count)

    def steps(self, sentence: int) -> Iterator[tuple[int, float]]:
        """Each token of a traced request as it comes, with its log-probability."""
        count = 0
        is_over = False
        while not is_over:
            is_over = self._job.over()  # If so, the steps that follow are the last.
            with shutdown.postponed():
                steps = self._job.steps(sentence, count, shutdown.WAIT_MILLISECONDS)
            yield from steps
            count += len(steps)

    def wait(self) -> list[Answer]:
        while not self._job.over():
            with shutdown.postponed():
                self._job.wait(shutdown.WAIT_MILLISECONDS)
        by_index = dict(self.answers(0))
        return [by_index[index] for index in range(len(by_index))]

    def answers(self, first: int) -> Iterator[tuple[int, Answer]]:
        for index, failure, length, found, scores, attention in self._job.answers(first):
            if cause := _CAUSES[failure]:
                raise SentenceError(index, cause)
            if attention is not None and self._requests[index].apart:
                attention = attention.reshape(len(scores), -1, attention.shape[1])
            hypotheses = list(map(Hypothesis._make, found))
            yield index, Answer(hypotheses, length or None, scores, attention)
