"""What takes the place of a model's `generate`."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from lenbeam.compat.transformers.arguments import Unsupported, read_call
from lenbeam.compat.transformers.engine import LiveEngine, obstacle
from lenbeam.compat.transformers.outputs import make_output
from lenbeam.compat.transformers.requests import make_requests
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
            with suppress(Unsupported), _on_a_gpu_unsupported(model, OptionError):
                self._live.engine(model)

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
            call = read_call(self._model, self.__signature__.bind(*args, **kwargs).arguments)
            with _on_a_gpu_unsupported(self._model, OptionError):
                engine = self._live.engine(self._model)
            job = engine.backend.submit(make_requests(call, engine))
            try:
                with _on_a_gpu_unsupported(self._model, SentenceError):
                    results = job.wait()
            finally:
                job.cancel()  # After Ctrl-C, this frees the cores.
            return make_output(call, results, engine.spec, original)
        except Unsupported as error:
            cause = str(error)
        return original(cause)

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
