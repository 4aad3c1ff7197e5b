"""What this process may use: cores and instruction sets."""

import math
import os
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lenbeam import _native
from lenbeam._util import system
from lenbeam.errors import OptionError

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


def _cgroup_quotas(root: Path) -> Iterator[int]:
    for membership in _words(root / "proc/self/cgroup"):
        controllers, _, group = membership.partition(":")[2].partition(":")
        # Version 2 names no controller. A container mounts its own group as the top one.
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            match [word for name in names for word in _words(mount / folder / name)]:
                case [quota, period] if quota.isdigit():
                    yield math.ceil(int(quota) / int(period))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
