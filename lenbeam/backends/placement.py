"""Where and how a model runs."""

import re
from dataclasses import dataclass, replace

from lenbeam._util.checks import check_choice, check_count, require_extra
from lenbeam.errors import OptionError
from lenbeam.options import MAX_THREADS

PRECISIONS = {
    "native": ("int8", "float32"),
    "torch": ("float32", "bfloat16", "float16"),
    "reference": ("float32",),
}


def checked_threads(threads: object) -> int | None:
    return None if threads is None else check_count("threads", threads, MAX_THREADS)


@dataclass(frozen=True, kw_only=True)
class Placement:
    """None leaves the choice to the back end. `threads` comes from `checked_threads`."""

    device: str = "cpu"
    backend: str = "auto"
    precision: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.device, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise OptionError(f"device must be cpu, cuda or cuda:N, not {self.device!r}")
        check_choice("backend", self.backend, ["auto", *PRECISIONS])
        name = self.backend_name()
        # Until the model is known, "auto" may still turn out to be torch.
        may_wait = self.backend == "auto" and self.precision in PRECISIONS["torch"]
        if self.precision is not None and not may_wait:
            check_choice(f"precision on the {name} back end", self.precision, PRECISIONS[name])
        if self.device != "cpu":
            if name != "torch":
                raise OptionError(f"the {name} back end runs only on a CPU")
            require_extra("a GPU", "torch", "triton", extra="gpu")
        elif name != "native":
            require_extra(f"the {name} back end", "torch")

    def backend_name(self) -> str:
        if self.backend != "auto":
            return self.backend
        return "native" if self.device == "cpu" else "torch"

    def in_pytorch(self, what: str) -> "Placement":
        """For a model that the native engine does not run."""
        if self.backend == "native":
            raise OptionError(f"{what} runs on the torch back end, and not on the native one")
        require_extra(what, "torch")
        return replace(self, backend="torch") if self.backend == "auto" else self
