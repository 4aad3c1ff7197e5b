"""Shares translations out among the workers of a Ray cluster, through Ray Data.

Only this process reads and writes the files, so workers need the model and no shared disk.
"""

import functools
import itertools
import logging
import os
import pickle
import socket
from collections.abc import Iterator
from typing import Any, TypeVar

from lenbeam.errors import LenbeamError, OptionError
from lenbeam.jobs import portable
from lenbeam.options import AUTO, Input
from lenbeam.results import Translation
from lenbeam.translate.call import Call
from lenbeam.translate.plan import Plan
from lenbeam.translator import Translator, plan_for

SHARE = 256  # The texts that a worker gets at a time, and that are redone if it is lost.
RETRIES = 10  # A share that kills every worker must end in an error.
SHARES_AT_ONCE = 1024  # It bounds the memory that the cluster holds.
CONNECTION_SECONDS = 10

Item = TypeVar("Item")


class RayWorker:
    """A row has a pickled share of inputs, and its answer has their pickled translations."""

    def __init__(self, arguments: dict[str, Any], options: dict[str, Any]) -> None:
        self._arguments = arguments
        self._options = options

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"answers": [self._translate(share) for share in batch["inputs"]]}

    @functools.cached_property
    def _plan(self) -> Plan:
        """It is made for the first share, so that a failure to open the model is an answer."""
        return plan_for(Translator(**self._arguments), **self._options)

    def _translate(self, share: bytes) -> bytes:
        """An error of the user's is an answer too. Ray would retry it, and bury its message."""
        answers: list[Translation | LenbeamError] = []
        try:
            for translation in Call(self._plan).stream(pickle.loads(share)):
                answers.append(translation)
        except LenbeamError as error:
            answers.append(error)
        return pickle.dumps(answers)


def translate_on_ray(address: str, plan: Plan, inputs: Iterator[Input]) -> Iterator[Translation]:
    ray = _connect(address)
    try:
        threads, workers = _size_pool(ray, address, plan.arguments["threads"])
        worker_arguments = {**plan.arguments, "threads": threads}, _options_for_workers(plan)
        for shares in _batches(_batches(inputs, SHARE), SHARES_AT_ONCE):
            yield from _translate_shares(ray, shares, worker_arguments, threads, workers)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise LenbeamError(f"the cluster at {address} failed: {cause}") from None
    finally:
        ray.shutdown()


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


def _batches(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    while batch := list(itertools.islice(items, size)):
        yield batch


def _translate_shares(
    ray: Any,
    shares: list[list[Input]],
    worker_arguments: tuple[dict[str, Any], dict[str, Any]],
    threads: int,
    workers: int,
) -> Iterator[Translation]:
    rows = [{"inputs": pickle.dumps(list(map(portable.detached_input, share)))} for share in shares]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    answered = dataset.map_batches(
        RayWorker,
        fn_constructor_args=worker_arguments,
        batch_size=None,
        compute=ray.data.ActorPoolStrategy(size=min(workers, len(rows))),
        num_cpus=threads,
        max_restarts=-1,
        max_task_retries=RETRIES,
    )
    inputs = itertools.chain.from_iterable(shares)
    for row in answered.iter_rows():
        for answer in pickle.loads(row["answers"]):
            if isinstance(answer, LenbeamError):
                raise answer
            yield portable.attached(answer, next(inputs))


def _options_for_workers(plan: Plan) -> dict[str, Any]:
    """Returns the options with the entries of their files, which a worker cannot read."""
    options = dict(vars(plan.options))
    if plan.source == AUTO:  # Which column of a glossary is the source depends on the language.
        return options
    settings = plan.route().last
    if settings.dictionary is not None:
        options["replace_unknown"] = settings.dictionary
    if settings.glossary:
        options["glossary"] = settings.glossary.entries
    return options


def _connect(address: str) -> Any:
    # Ray reports its use to its makers unless it is told not to.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    import ray.data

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
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    return ray
