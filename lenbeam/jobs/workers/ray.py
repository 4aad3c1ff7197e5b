"""Workers on a Ray cluster. They need lenbeam and the model, and no shared disk."""

import functools
import logging
import os
import socket
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from lenbeam.errors import LenbeamError, OptionError
from lenbeam.jobs.workers.shares import answers_to, open_call, setup_for, spread
from lenbeam.results import Translation
from lenbeam.translate.call import Call, Checked
from lenbeam.translate.plan import Plan

RETRIES = 10  # A share that kills every worker must end in an error.
CONNECTION_SECONDS = 10

_open_once = functools.lru_cache(maxsize=1)(open_call)


def translate_on_ray(
    address: str, call: Call, texts: Iterator[Checked], lines: int | None
) -> Iterator[Translation]:
    ray = _connect(address)
    try:
        yield from spread(call, texts, _RayWorkers(ray, address, call.plan))
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, LenbeamError):  # As when a worker lacks the model.
            raise cause from None
        last_line = str(error).strip().splitlines()[-1]
        raise LenbeamError(f"the cluster at {address} failed: {last_line}") from None
    finally:
        ray.shutdown()


class _RayWorkers:
    def __init__(self, ray: Any, address: str, plan: Plan) -> None:
        self.threads, self.count = _size_pool(ray, address, plan.arguments["threads"])
        self._setup = ray.put(setup_for(plan, self.threads))
        self._task = ray.remote(num_cpus=self.threads, max_retries=RETRIES)(_answer)

    def send(self, worker: int, share: bytes) -> Future[bytes]:
        """Ray itself chooses a worker that is free."""
        answer: Future[bytes] = self._task.remote(self._setup, share).future()
        return answer


def _answer(setup: bytes, share: bytes) -> bytes:
    """It runs in one of Ray's processes, which keeps its models for the next share."""
    (answer,) = answers_to(_open_once(setup), [share])
    return answer


def _size_pool(ray: Any, address: str, threads: int | None) -> tuple[int, int]:
    """Returns the threads of a worker, by default the smallest machine's, and how many fit."""
    machines = [node for node in ray.nodes() if node["Alive"]]
    core_counts = [int(machine["Resources"].get("CPU", 0)) for machine in machines]
    if not threads:
        threads = min((cores for cores in core_counts if cores), default=1)
    workers = sum(cores // threads for cores in core_counts)
    if workers == 0:
        raise OptionError(f"no machine of the cluster at {address} has {threads} cores")
    return threads, workers


def _connect(address: str) -> Any:
    # Ray reports its use to its makers unless it is told not to.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    try:
        if address not in ("auto", "local"):  # Ray itself would try for minutes.
            host, _, port = address.rpartition(":")
            endpoint = host.strip("[]"), int(port)
            socket.create_connection(endpoint, timeout=CONNECTION_SECONDS).close()
        local_options = {"include_dashboard": False} if address == "local" else {}
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local_options)
    except ray.exceptions.AuthenticationError as error:
        raise OptionError(f"the Ray cluster at {address} did not let us in: {error}") from None
    except (OSError, ValueError, OverflowError) as error:
        raise OptionError(
            f"no Ray cluster answers at {address}, which must be HOST:PORT, auto or local: {error}"
        ) from None
    return ray
