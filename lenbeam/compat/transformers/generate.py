"""What takes the place of a model's `generate`."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from lenbeam.backends import Answer
from lenbeam.backends.requests import Request
from lenbeam.compat.devices import answers_to
from lenbeam.compat.transformers.arguments import Unsupported, read_call
from lenbeam.compat.transformers.engine import Engine, LiveEngine, obstacle
from lenbeam.compat.transformers.outputs import make_output
from lenbeam.compat.transformers.requests import make_requests, prompt_sources, token_sources
from lenbeam.compat.transformers.whisper import generate_speech
from lenbeam.errors import ModelError, OptionError, SentenceError
from lenbeam.models.loading import check_family


class Generate:
    def __init__(
        self, model: Any, precision: str | None, predictor: Path | None, threads: int | None
    ) -> None:
        if not isinstance(vars(model).get("generate", self), Generate):
            raise ModelError("this model's generate has already been replaced by other code")
        self._model, self._live = model, LiveEngine(precision, predictor, threads)
        self._warned: set[str] = set()
        self.__name__, self.__doc__ = "generate", self._original.__doc__
        check_family(f"this {type(model).__name__}", model.config.to_dict())
        if not obstacle(model):
            with suppress(Unsupported):
                self._engine()

    @property
    def _original(self) -> Any:
        return type(self._model).generate.__get__(self._model)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._original)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        original = partial(self._fall_back, args, kwargs)
        try:
            if cause := obstacle(self._model):
                raise Unsupported(cause)
            if any(module.training for module in self._model.modules()):
                raise Unsupported("a model in training mode (call model.eval())")
            if self._model.config.model_type == "whisper":
                engine = self._engine()
                run = partial(self._run, engine)
                return generate_speech(self._model, engine, run, args, kwargs)
            call = read_call(self._model, self.__signature__.bind(*args, **kwargs).arguments)
            engine = self._engine()
            if engine.spec.is_decoder_only():
                requests = make_requests(call, engine, prompt_sources(call, engine))
            else:
                requests = make_requests(call, engine, token_sources(call, engine.spec))
            results = self._run(engine, requests)
            return make_output(call, results, engine.spec, original)
        except Unsupported as error:
            cause = str(error)
        return original(cause)

    def _engine(self) -> Engine:
        with _on_a_gpu_unsupported(self._model, OptionError):
            return self._live.engine(self._model)

    def _run(self, engine: Engine, requests: Sequence[Request]) -> list[Answer]:
        with _on_a_gpu_unsupported(self._model, SentenceError):
            return answers_to(engine.backend, requests)

    def _fall_back(self, args: tuple[Any, ...], kwargs: dict[str, Any], cause: str) -> Any:
        if cause not in self._warned:
            self._warned.add(cause)
            message = f"lenbeam does not support {cause}, so the original generate runs instead"
            warnings.warn(message, stacklevel=3)
        return self._original(*args, **kwargs)


@contextmanager
def _on_a_gpu_unsupported(model: Any, kind: type[Exception]) -> Iterator[None]:
    """The original needs no Triton and no second copy of the weights, and may not overflow."""
    try:
        yield
    except kind as error:
        if model.device.type == "cpu":
            raise
        raise Unsupported(f"this model on {model.device} ({error})") from None
