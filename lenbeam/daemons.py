"""Threads that serve the whole process. They start on first use, and again in a forked child.

They are daemons: a ThreadPoolExecutor takes no work once main has ended, and holds the exit up.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from lenbeam.errors import OptionError

Work = Callable[[], object]
_queues: dict[tuple[int, str], SimpleQueue[Work]] = {}


def post(name: str, work: Work) -> None:
    """Has the thread of that name do `work`, after what was posted before. It must not raise."""
    key, new = (os.getpid(), name), SimpleQueue[Work]()
    if (queue := _queues.setdefault(key, new)) is new:
        try:
            threading.Thread(target=_serve, args=[new], name=f"lenbeam-{name}", daemon=True).start()
        except RuntimeError as error:
            del _queues[key]
            raise OptionError(f"cannot start a thread ({error})") from None
    queue.put(work)


def _serve(queue: SimpleQueue[Work]) -> None:
    while True:
        queue.get()()
