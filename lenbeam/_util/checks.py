"""Checks of the values that a caller gives. Each raises OptionError, or gives the plain value."""

import math
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec
from numbers import Integral, Real
from pathlib import Path

from lenbeam.errors import OptionError


def check_count(name: str, value: object, highest: int, limit: str = "", *, lowest: int = 1) -> int:
    if (
        not isinstance(value, bool)
        and isinstance(value, Integral)
        and lowest <= int(value) <= highest
    ):
        return int(value)
    raise OptionError(
        f"{name} must be a whole number from {lowest} to {highest}{limit}, not {value!r}"
    )


def check_number(name: str, value: object, lowest: float, highest: float) -> float:
    if lowest <= (number := _plain(value)) <= highest:
        return number
    raise OptionError(f"{name} must be a number from {lowest} to {highest}, not {value!r}")


def check_positive(name: str, value: object, highest: float = math.inf) -> float:
    if 1e-30 <= (number := _plain(value)) <= min(highest, sys.float_info.max):
        return number
    limit = f" and at most {highest:,}" if highest < math.inf else ""
    raise OptionError(f"{name} must be a number above 0{limit}, not {value!r}")


def _plain(value: object) -> float:
    """NaN, which is in no range, for what is no number."""
    with suppress(OverflowError):
        if isinstance(value, Real) and not isinstance(value, bool):
            return float(value)
    return math.nan


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_path(name: str, value: object) -> Path:
    """It need not exist, but the system must be able to look for it. A leading ~ is expanded."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text:
        raise OptionError(f"{name} must be a path, not {value!r:.60}")
    try:
        path = Path(text).expanduser()
    except RuntimeError:  # No user has that name, so as in a shell it is an ordinary one.
        path = Path(text)
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise OptionError(f"{name} cannot be {text!r:.300}: {cause}") from None
    return path


def require_extra(purpose: str, *modules: str, extra: str = "torch") -> None:
    for module in modules:
        if find_spec(module) is None:
            raise OptionError(f"{purpose} needs {module}: install lenbeam with its [{extra}] extra")
