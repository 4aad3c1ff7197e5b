"""The front door."""

import math
import os
from collections.abc import Iterable
from importlib.util import find_spec
from numbers import Real

from lenbeam import machine
from lenbeam.backends import Backend
from lenbeam.backends.native import NativeBackend
from lenbeam.checkpoints import load_checkpoint
from lenbeam.checkpoints.checkpoint import Checkpoint
from lenbeam.errors import OptionError
from lenbeam.length.policies import Policy, choose_policy
from lenbeam.options import SearchOptions, check_choice, check_count
from lenbeam.pipeline import Pipeline
from lenbeam.results import Translation

# The precisions of each back end, its default first.
PRECISIONS = {"native": ("int8", "float32"), "reference": ("float32",)}
MAX_THREADS = 1024


class Translator:
    """A model, loaded for one task. Any number of threads may share it.

    Args:
        model: A name on the Hugging Face hub, or a folder.
        source: The source language's code. Needed only if `target` leaves a choice.
        target: The target language's code, such as "de".
        prefix: A task prefix of your own, in place of the one for `source` and `target`.
        device: "cpu".
        precision: "int8", the native back end's default, or "float32".
        threads: By default, the cores that this process may use.
        backend: "native" (which "auto" picks), or "reference", which is slow and needs torch.

    Raises:
        ModelError: The model is missing, damaged or unsupported.
        OptionError: An option is out of range, or the model lacks the language.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        source: str | None = None,
        target: str | None = None,
        prefix: str | None = None,
        device: str = "cpu",
        precision: str | None = None,
        threads: int | None = None,
        backend: str = "auto",
    ) -> None:
        check_choice("device", device, ["cpu"])
        check_choice("backend", backend, ["auto", *PRECISIONS])
        backend = "native" if backend == "auto" else backend
        precision = PRECISIONS[backend][0] if precision is None else precision
        check_choice(f"precision on the {backend} back end", precision, PRECISIONS[backend])
        if threads is not None:
            check_count("threads", threads, MAX_THREADS)
        checkpoint = load_checkpoint(model)
        prefix = checkpoint.prefix_for(source, target) if prefix is None else prefix
        engine = _open_backend(backend, checkpoint, precision, threads)
        self._pipeline = Pipeline(checkpoint.spec, checkpoint.tokenizer, prefix, engine)

    def translate(
        self,
        texts: Iterable[str],
        *,
        beam: int = 4,
        length: str | Policy = "auto",
        target_lengths: Iterable[float] | None = None,
        n_best: int = 1,
        min_length: int = 1,
        max_length: int | None = None,
        allow_unknown: bool = False,
        split: bool = True,
    ) -> list[Translation]:
        """Translates each string. All lengths are in tokens, with EOS.

        Args:
            texts: Any number of strings. The engine makes its own batches.
            beam: From 1 to 64.
            length: A policy from `lenbeam.length`, or its name. "auto" is "predicted" when there
                are `target_lengths`, and "norm" otherwise.
            target_lengths: For "predicted", the length that each translation should have.
            n_best: How many translations to keep, up to `beam`.
            min_length: EOS is banned before this length.
            max_length: By default 3 J + 10, for a source of J tokens.
            allow_unknown: Whether the model may write its unknown token.
            split: Whether to translate a string line by line, and keep the white space around each
                line. If not, it goes to the model as it is.

        Raises:
            OptionError: An option is out of range.
            SentenceError: A string is too long for the model, or its logits are NaN.
        """
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            raise OptionError(f"texts must be a list of strings, not one {type(texts).__name__}")
        options = SearchOptions(
            policy=choose_policy(length, lengths_given=target_lengths is not None),
            beam=beam,
            n_best=n_best,
            min_length=min_length,
            max_length=max_length,
            allow_unknown=allow_unknown,
            split=split,
        )
        pipeline = self._pipeline
        options.check(pipeline.spec.max_target)
        texts = list(texts)
        lengths = _checked_lengths(target_lengths, len(texts))
        strings = [pipeline.prepare(i, text, options, lengths[i]) for i, text in enumerate(texts)]
        return pipeline.submit(strings, options).wait()


def _checked_lengths(given: Iterable[float] | None, count: int) -> list[float | None]:
    if given is None:
        return [None] * count
    lengths = list(given) if isinstance(given, Iterable) else None
    if lengths is None or len(lengths) != count:
        found = repr(given) if lengths is None else len(lengths)
        raise OptionError(
            f"target_lengths must have a length for each of {count} strings, not {found}"
        )
    for length in lengths:
        if not isinstance(length, Real) or not 0 <= length < math.inf:
            raise OptionError(f"target_lengths must hold numbers of tokens, not {length!r}")
    return [float(length) for length in lengths]


def _open_backend(
    name: str, checkpoint: Checkpoint, precision: str, threads: int | None
) -> Backend:
    spec = checkpoint.spec
    if name == "native":
        return NativeBackend(spec, checkpoint.read, precision, threads or machine.usable_cores())
    if find_spec("torch") is None:
        raise OptionError("the reference back end needs PyTorch: install lenbeam's [torch] extra")
    import torch

    from lenbeam.backends.reference import ReferenceBackend
    from lenbeam.nn.transformer import Transformer

    if threads is not None:
        torch.set_num_threads(threads)
    return ReferenceBackend(Transformer.load(spec, checkpoint.read), spec.start, spec.eos)
