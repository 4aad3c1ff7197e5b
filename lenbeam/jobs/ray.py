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
from typing import Any

from lenbeam.errors import LenbeamError, OptionError
from lenbeam.options import AUTO, Input
from lenbeam.results import Translation
from lenbeam.translate.call import Call
from lenbeam.translate.plan import Plan
from lenbeam.translator import Translator, plan_for

SHARE = 256  # The texts that a worker gets at a time, and that are redone if it is lost.
RETRIES = 10  # A share that kills every worker must end in an error.
SHARES_AT_ONCE = 1024  # It bounds the memory that the cluster holds.


class Worker:
    def __init__(self, arguments: dict[str, Any], options: dict[str, Any]) -> None:
        self._plan = functools.cache(lambda: plan_for(Translator(**arguments), **options))

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"found": [self._translate(share) for share in batch["inputs"]]}

    def _translate(self, share: bytes) -> bytes:
        """An error of the user's is an answer too. Ray would retry it, and bury its message."""
        found: list[Translation | LenbeamError] = []
        try:
            for each in Call(self._plan()).stream(pickle.loads(share)):
                found.append(each)
        except LenbeamError as error:
            found.append(error)
        return pickle.dumps(found)


def translate_on_ray(address: str, plan: Plan, inputs: Iterator[Input]) -> Iterator[Translation]:
    ray = _connect(address)
    arguments = dict(plan.arguments)
    options = _options_for_workers(plan)
    try:
        cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        threads = arguments["threads"] or min(filter(None, cores), default=1)
        if not (workers := sum(count // threads for count in cores)):
            raise OptionError(f"no machine of the cluster at {address} has {threads} cores")
        shares = iter(lambda: list(itertools.islice(inputs, SHARE)), [])
        while rows := [
            {"inputs": pickle.dumps(s)} for s in itertools.islice(shares, SHARES_AT_ONCE)
        ]:
            results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
                Worker,
                fn_constructor_args=(arguments | {"threads": threads}, options),
                batch_size=None,
                compute=ray.data.ActorPoolStrategy(size=min(workers, len(rows))),
                num_cpus=threads,
                max_restarts=-1,
                max_task_retries=RETRIES,
            )
            for row in results.iter_rows():
                for found in pickle.loads(row["found"]):
                    if isinstance(found, LenbeamError):
                        raise found
                    yield found
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise LenbeamError(f"the cluster at {address} failed: {cause}") from None
    finally:
        ray.shutdown()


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
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        own = {"include_dashboard": False} if address == "local" else {}
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except ray.exceptions.AuthenticationError as error:
        raise OptionError(f"the Ray cluster at {address} did not let us in: {error}") from None
    except (OSError, ValueError, OverflowError) as error:
        raise OptionError(
            f"no Ray cluster answers at {address}, which must be HOST:PORT, auto or local: {error}"
        ) from None
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    return ray
