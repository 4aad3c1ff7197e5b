"""Errors that the user can mend. The command prints their message and nothing else."""


class LenbeamError(ValueError):
    """The base of lenbeam's own errors."""


class ModelError(LenbeamError):
    """A model is missing, damaged or unsupported."""


class OptionError(LenbeamError):
    """An option is out of range, or does not go with another."""


class SentenceError(LenbeamError):
    """The string at `index` of a call could not be translated."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.index = index
        self.cause = cause

    def __str__(self) -> str:
        return f"line {self.index + 1} (index {self.index}): {self.cause}"
