"""A worker that local.py has started. Its messages are pickles, on its standard input and output.

The first has its setup, and each later one a share.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any

from lenbeam._util import garbage, shutdown
from lenbeam.jobs.workers.shares import answers_to, open_call


def main() -> None:
    garbage.collect_rarely()
    messages: SimpleQueue[Any] = SimpleQueue()
    shutdown.start_daemon("job", lambda: _read_until_job_ends(messages))
    setup, identities = messages.get()
    call = open_call(setup)
    # The model's files may have been replaced since the job opened them.
    if not {pipeline.identity for pipeline in call.pipelines} <= identities:
        return
    shares: Iterator[bytes] = iter(messages.get, None)
    for answer in answers_to(call, shares):
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _read_until_job_ends(messages: SimpleQueue[Any]) -> None:
    """The pipe closes however the job ends, even if it is killed. So no worker outlives it."""
    try:
        # Not sys.stdin, whose lock would abort the interpreter if it exits meanwhile.
        with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
            while True:
                messages.put(pickle.load(pipe))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
