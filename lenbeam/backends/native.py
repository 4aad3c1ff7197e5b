"""The C++ engine as a back end. It never imports torch."""

from collections.abc import Sequence

from lenbeam import _native, machine
from lenbeam.backends import NOT_A_NUMBER, Hypothesis, Request, Result
from lenbeam.backends.packing import Packer
from lenbeam.checkpoints.spec import ModelSpec, WeightReader
from lenbeam.errors import SentenceError
from lenbeam.length.predictor import Predictor

_CAUSES = {
    _native.Failure.not_a_number: NOT_A_NUMBER,
    _native.Failure.out_of_memory: "there is not enough memory; try a smaller beam",
    _native.Failure.cancelled: "the translation was cancelled",
}


class NativeBackend:
    def __init__(
        self,
        spec: ModelSpec,
        read: WeightReader,
        predictor: Predictor | None,
        precision: str,
        threads: int,
    ) -> None:
        self.lookahead = 256 * threads
        kernels = _native.Kernels.named(machine.instruction_set())
        packer = Packer(spec, read, kernels, _native.Precision[precision])
        self._engine = _native.Engine(
            kernels, packer.engine_spec(), packer.precision, packer.pack(predictor), threads
        )

    def submit(self, requests: Sequence[Request]) -> "_Job":
        native = [
            _native.Request(
                each.source,
                each.beam,
                each.n_best,
                each.banned,
                *each.tables,
                each.target_length or 0,
            )
            for each in requests
        ]
        return _Job(self._engine, self._engine.submit(native))


class _Job:
    def __init__(self, engine: _native.Engine, job: _native.Job) -> None:
        self._engine = engine  # Its threads must outlive the job.
        self._job = job

    def wait(self) -> list[Result]:
        results = self._job.wait()
        for index, result in enumerate(results):
            if result.failure in _CAUSES:
                raise SentenceError(index, _CAUSES[result.failure])
        return [
            Result(
                [
                    Hypothesis(found.tokens, found.score, found.capped)
                    for found in result.hypotheses
                ],
                result.predicted_length or None,
            )
            for result in results
        ]

    def cancel(self) -> None:
        self._job.cancel()
