"""A job, and the tasks that wait for it. Each goes on once it has its own answers.

So a sentence's repair joins batches that are still full, and does not run alone at a call's end.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lenbeam.backends import Backend, ThreadedJob, ThreadlessJob
from lenbeam.driver.tasks import DecodingTask, Group

# The driver wakes when this share of the missing answers has come. Waking for each would cost
# more than the answer does, since the engine has emptied the caches meanwhile.
SHARE_FOR_WAKING = 1 / 2


class _Asker:
    __slots__ = "first", "missing", "requests", "task"

    def __init__(self, task: DecodingTask, requests: Sequence[Any], first: int) -> None:
        self.task = task
        self.requests = requests
        self.first = first  # The index of its first request in the job.
        self.missing = len(requests)


class Round:
    def __init__(
        self, ticket: int, job: ThreadedJob | ThreadlessJob, backend: Backend, group: Group
    ) -> None:
        self.ticket = ticket
        self.job = job
        self.backend = backend
        self._askers: list[_Asker] = []  # Of each request.
        for task, requests in group:
            self._askers += [_Asker(task, requests, len(self._askers))] * len(requests)
        self._answers: list[Any] = [None] * len(self._askers)
        self._count = 0  # Of the answers so far.

    def is_answered(self) -> bool:
        return self._count == len(self._answers)

    def count_for_waking(self, *, is_near_end: bool) -> int:
        """Returns how many answers the job is to have when it next reports.

        Far from its call's end nothing is gained by haste, since other inputs fill the batches.
        """
        share = SHARE_FOR_WAKING if is_near_end else 1
        return self._count + math.ceil(share * (len(self._answers) - self._count))

    def newly_answered(self) -> Iterator[tuple[DecodingTask, list[Any]]]:
        """Yields each task whose answers are now complete. Then it raises the job's error."""
        for index, answer in self.job.answers(self._count):
            self._count += 1
            self._answers[index] = answer
            asker = self._askers[index]
            asker.missing -= 1
            if not asker.missing:
                yield asker.task, self._answers[asker.first : asker.first + len(asker.requests)]

    def task_of(self, index: int) -> DecodingTask:
        """Returns the one that made that request."""
        return self._askers[index].task

    def unanswered(self) -> Group:
        askers = dict.fromkeys(self._askers)
        return [(asker.task, asker.requests) for asker in askers if asker.missing]
