"""Errors that the user can mend. The command prints their message and nothing else."""


class LenbeamError(ValueError):
    """The base of lenbeam's own errors."""


class ModelError(LenbeamError):
    """A model is missing, damaged or unsupported."""


class AudioError(LenbeamError):
    """A recording cannot be read, has no sound track, or is cut off or damaged."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.cause = cause

    def __str__(self) -> str:
        return " ".join(self.args)


class OptionError(LenbeamError):
    """An option is out of range, or does not go with another."""


class UndecidedError(OptionError):
    """The model leaves a choice of languages, and the caller has made none."""


class SentenceError(LenbeamError):
    """The string at `index` of a call could not be translated."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.index = index
        self.cause = cause

    def __str__(self) -> str:
        return f"line {self.index + 1} (index {self.index}): {self.cause}"


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch has a class for this only on a GPU, and cuBLAS and Triton have none."""
    signs = ("out of memory", "can't allocate memory", "ALLOC_FAILED")
    if isinstance(error, RuntimeError):
        return any(sign in str(error) for sign in signs)
    return isinstance(error, MemoryError)
