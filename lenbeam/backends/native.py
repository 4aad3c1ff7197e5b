"""The C++ engine as a back end. It never imports torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import xxhash

from lenbeam import _native, machine
from lenbeam.backends import NOT_A_NUMBER, Hypothesis, Request, Result
from lenbeam.backends.packed_cache import cached
from lenbeam.backends.packing import Packed, Rewriter, Weight, engine_spec, head_weights
from lenbeam.checkpoints.checkpoint import Network
from lenbeam.checkpoints.spec import ModelSpec
from lenbeam.errors import OptionError, SentenceError
from lenbeam.length.predictor import Predictor

_CAUSES = {
    _native.Failure.not_a_number: NOT_A_NUMBER,
    _native.Failure.out_of_memory: "there is not enough memory; try a smaller beam",
    _native.Failure.cancelled: "the translation was cancelled",
}


class NativeBackend:
    has_all_rules = True

    def __init__(
        self, network: Network, predictor: Predictor | None, precision: str, threads: int
    ) -> None:
        self.lookahead = 256 * threads
        spec = network.spec
        assert isinstance(spec, ModelSpec)
        self.spec = spec
        kernels = _native.Kernels.named(machine.instruction_set())
        weights = _native.Weights()
        for name, rows, columns, kind, by_rows, data in _pack(
            network, spec, predictor, precision, kernels
        ):
            if kind is None:
                weights.add_table(data, name, rows, columns)
            else:
                weights.add_matrix(
                    data, name, rows, columns, kernels, _native.Precision[kind], by_rows
                )
        self._engine = _native.Engine(
            kernels, engine_spec(spec), _native.Precision[precision], weights, threads
        )

    def stages(self) -> dict[str, tuple[float, int]]:
        """The seconds and the multiply-adds of each, so far."""
        return self._engine.stages()

    def submit(self, requests: Sequence[Request]) -> "NativeJob":
        native = [
            _native.Request(
                each.source,
                each.beam,
                each.n_best,
                each.banned,
                *each.tables,
                each.target_length or 0,
                self.spec.start if each.start is None else each.start,
                each.forced,
                _native.Rules(each.rules),
                each.budget,
                each.draws,
            )
            for each in requests
        ]
        try:
            return NativeJob(self._engine, self._engine.submit(native))
        except RuntimeError as error:  # The first request starts the threads.
            raise OptionError(f"cannot start the threads ({error}); ask for fewer") from None


# Weights that are not finite are passed on, and the first step that meets one reports it.
@np.errstate(all="ignore")
def _pack(
    network: Network,
    spec: ModelSpec,
    predictor: Predictor | None,
    precision: str,
    kernels: _native.Kernels,
) -> list[Packed]:
    def pack(name: str, weights: Callable[[], Iterable[Weight]]) -> list[Packed]:
        def run() -> Iterator[Packed]:
            return (weight.pack(kernels) for weight in weights())

        facts = replace(spec, unplaced_pad=False)  # Which changes no weight.
        return cached(network.paths, name, facts, run) if network.paths else list(run())

    rewriter, name = (
        Rewriter(spec, network.read, precision),
        f"{machine.instruction_set()}-{precision}",
    )
    packed = pack(name, lambda: rewriter)
    if predictor and (sketch := predictor.sketch):
        digest = xxhash.xxh3_64_hexdigest(b"".join(part.tobytes() for part in sketch))
        packed += pack(f"{name}-sketch-{digest}", lambda: rewriter.sketch(sketch))
    if predictor:
        read = predictor.weights.__getitem__
        head = head_weights("predictor", predictor.facts.head, spec.width, read)
        packed += (weight.pack(kernels) for weight in head)
    return packed


class NativeJob:
    def __init__(self, engine: _native.Engine, job: _native.Job) -> None:
        self._engine = engine  # Its threads must outlive the job.
        self._job = job

    def over(self) -> bool:
        return self._job.over()

    def steps(self, sentence: int) -> Iterator[_native.Step]:
        """The tokens of a traced request as they come. It ends with the job."""
        count = 0
        while steps := self._job.steps(sentence, count):
            yield from steps
            count += len(steps)

    def wait(self) -> list[Result]:
        results = self._job.wait()
        for index, result in enumerate(results):
            if result.failure in _CAUSES:
                raise SentenceError(index, _CAUSES[result.failure])
        return [Result(_hypotheses(each), each.predicted_length or None) for each in results]

    def cancel(self) -> None:
        self._job.cancel()


def _hypotheses(result: _native.Result) -> list[Hypothesis]:
    scores, attention = result.log_probabilities, None
    if scores and (weights := result.attention).size:
        attention = weights.reshape(len(scores), -1)
    return [Hypothesis(h.tokens, h.score, h.capped, scores, attention) for h in result.hypotheses]
