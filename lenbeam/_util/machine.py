"""What this process may use: cores, memory and instruction sets."""

import math
import os
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lenbeam import _native
from lenbeam._util import system
from lenbeam.errors import ModelError, OptionError

INSTRUCTION_SET_VARIABLE = "LENBEAM_ISA"


def instruction_set() -> str:
    """The fastest that this CPU runs, unless the environment names another."""
    usable = [name for name, supported in _native.instruction_sets().items() if supported]
    name = os.environ.get(INSTRUCTION_SET_VARIABLE) or usable[0]
    if name not in usable:
        raise OptionError(
            f"{INSTRUCTION_SET_VARIABLE} is {name!r}, but this CPU runs only {', '.join(usable)}"
        )
    if usable == ["portable"]:
        _warn_of_old_cpu()
    return name


@cache
def _warn_of_old_cpu() -> None:
    warnings.warn(
        "this CPU has neither AVX2 nor NEON, so translation is several times slower", stacklevel=1
    )


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that CPU affinity and every enclosing cgroup's quota leave to this process."""
    return min([system.allowed_cores(), *_cgroup_quotas(root)])


def usable_memory(root: Path = Path("/")) -> int:
    """The bytes that the machine has, or that an enclosing cgroup allows."""
    limits = _cgroup_limits(root, "memory", ["memory.limit_in_bytes"], ["memory.max"])
    return min([system.installed_memory(), *(limit for (limit,) in limits)])


def check_memory(model: str, parameters: int, precision: str) -> None:
    """Raises ModelError if the weights alone would not fit, since each step reads them all."""
    needed, usable = parameters * (1 if precision == "int8" else 4), usable_memory()
    if needed > usable:
        raise ModelError(
            f"{model} needs {needed / 1e9:,.1f} GB of memory in {precision}, "
            f"and this machine has {usable / 1e9:,.1f} GB: choose a smaller model"
        )


def _cgroup_quotas(root: Path) -> Iterator[int]:
    first_version = ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    for quota, period in _cgroup_limits(root, "cpu", first_version, ["cpu.max"]):
        yield math.ceil(quota / period)


def _cgroup_limits(
    root: Path, controller: str, first_version: list[str], second_version: list[str]
) -> Iterator[list[int]]:
    """Yields the numbers in those files, for each enclosing cgroup that sets a limit."""
    for membership in _words(root / "proc/self/cgroup"):
        controllers, _, group = membership.partition(":")[2].partition(":")
        # Version 2 names no controller. A container mounts its own group as the top one.
        if controllers and controller not in controllers.split(","):
            continue
        names = first_version if controllers else second_version
        mount = root / "sys/fs/cgroup" / (controller if controllers else "")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            words = [word for name in names for word in _words(mount / folder / name)]
            if len(words) >= len(names) and all(map(str.isdigit, words)):
                yield list(map(int, words))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
