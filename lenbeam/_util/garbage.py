"""Python's garbage collector, in the processes that are lenbeam's own."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_rarely() -> None:
    """At its usual pace, the collector takes a tenth of the time to walk the lines under way."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
