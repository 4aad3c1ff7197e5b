from typing import Any

from bench.contenders import PREFIX
from lenbeam.benchmark import with_transformers
from lenbeam.benchmark.contender import Translate
from lenbeam.benchmark.workload import TaskModel
from lenbeam.models.checkpoint import Task


def load(model: str, **settings: Any) -> Translate:
    return with_transformers.load(TaskModel(model, Task("en", "de", PREFIX)), **settings)
