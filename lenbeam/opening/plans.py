"""Spares a call its planning if a recent one had the same options."""

import functools
from typing import Any

from lenbeam.opening.models import Models
from lenbeam.opening.single import OpenModel
from lenbeam.translate.plan import Plan

REMEMBERED_PLANS = 4
_UNCHANGING = str, int, float, bool, type(None)
_MAY_NAME_FILES = frozenset(["glossary", "memory", "replace_unknown"])  # Each call reads them anew.


class RecentPlans:
    """For one line and a small model, a new plan is a fifth of a call's time in Python.

    A plan holds its models. So with many models none is kept, or they could not be unloaded.
    """

    def __init__(self, models: Models) -> None:
        self.models = models
        self._has_one_model = isinstance(models.open(), OpenModel)
        # Typed, so that beam=True is still refused after beam=1.
        self._remembered = functools.lru_cache(REMEMBERED_PLANS, typed=True)(models.plan)

    def plan(self, options: dict[str, Any]) -> Plan:
        if self._has_one_model and _cannot_change(options):
            return self._remembered(**options)
        return self.models.plan(**options)


def _cannot_change(options: dict[str, Any]) -> bool:
    are_plain = all(type(value) in _UNCHANGING for value in options.values())
    return are_plain and _MAY_NAME_FILES.isdisjoint(options)
