"""Runs the decodings of one call as far as they get without a back end, and pools their waits."""

import functools
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Generic

from lenbeam._util import shutdown
from lenbeam.backends import Backend
from lenbeam.driver.decoding import Ask, Batched, Decoding, Event, Output, Together, Wait
from lenbeam.errors import SentenceError

# So many of the decodings that run `together` are under way at a time. One input may be a book.
MOST_TOGETHER = 512
# Further ones start so many at once. As many small jobs, they would pass those of other calls.
FURTHER_TOGETHER = MOST_TOGETHER // 2


class DecodingTask:
    """The decoding of an input, or one of those that another task runs `together`."""

    __slots__ = "children", "decoding", "index", "is_over", "output", "parent", "unfinished"

    def __init__(
        self, decoding: Decoding[Any], index: int, parent: "DecodingTask | None" = None
    ) -> None:
        self.decoding = decoding
        self.index = index  # Of the input.
        self.parent = parent
        self.children: Sequence[DecodingTask] = ()
        self.unfinished = 0  # Of the children.
        self.output: Any = None
        self.is_over = False

    def close(self) -> None:
        self.is_over = True
        self.close_children()
        self.decoding.close()

    def close_children(self) -> None:
        for child in self.children:
            child.close()
        self.children = ()


# Tasks that wait for the same back end or function, each with its own requests or items.
Group = list[tuple[DecodingTask, Sequence[Any]]]


def items_of(group: Group) -> list[Any]:
    return [item for _, items in group for item in items]


class Tasks(Generic[Output]):
    """An error ends the decodings of its input and of all later ones. The earlier ones go on."""

    def __init__(self, backends: Sequence[Backend]) -> None:
        self.running: dict[int, DecodingTask] = {}  # By the index of the input.
        self.outputs: dict[int, Output] = {}  # The same. The call takes them out.
        self.error: BaseException | None = None  # That of the earliest input that has failed.
        # Each with the value to send to it, or the error to raise in it.
        self._ready: deque[tuple[DecodingTask, Any, Exception | None]] = deque()
        self._batches: dict[Callable[[list[Any]], Sequence[Any]], Group] = {}
        self._asking: dict[int, tuple[Backend, Group]] = {}  # By the identity of the back end.
        self._feeds: set[Callable[[], None]] = set()
        for backend in backends:
            self._feed_between_turns(backend)

    def start(self, index: int, decoding: Decoding[Output]) -> None:
        task = DecodingTask(decoding, index)
        self.running[index] = task
        self.wake(task)

    def wake(self, task: DecodingTask, value: Any = None, error: Exception | None = None) -> None:
        self._ready.append((task, value, error))

    def fail_input(self, index: int, error: BaseException) -> None:
        self.error = error
        self.close(index)

    def fail_request(
        self, backend: Backend, group: Group, failed: DecodingTask, cause: str
    ) -> None:
        """Raises a job's error in the task at fault. The rest of the group ask again."""
        self.wake(failed, error=SentenceError(failed.index, cause))
        for task, requests in group:
            if task is not failed:
                self._begin_wait(task, Ask(backend, requests))

    def advance(self) -> list[tuple[Backend, Group]]:
        """Runs the decodings until none is ready. Returns what they newly ask of each back end."""
        ready = self._ready
        while ready or self._batches:
            if ready:
                task, value, error = ready.popleft()
                self._run(task, value, error)
            else:
                function, group = self._batches.popitem()
                self._share_out(group, function(items_of(group)))
        asked = []
        for backend, group in self._asking.values():
            if live := [(task, requests) for task, requests in group if not task.is_over]:
                asked.append((backend, live))
                self._feed_between_turns(backend)
        self._asking.clear()
        return asked

    def close(self, first: int = 0) -> None:
        """Ends the decodings of the inputs from that index on."""
        for index in [index for index in self.running if index >= first]:
            self.running.pop(index).close()

    def _feed_between_turns(self, backend: Backend) -> None:
        """A GPU has no thread of its own to give it its next work."""
        if hasattr(backend, "keep_busy"):
            self._feeds.add(backend.keep_busy)

    def _share_out(self, group: Group, values: Sequence[Any]) -> None:
        """Gives each task of the group the values for its own items."""
        start = 0
        for task, items in group:
            end = start + len(items)
            self.wake(task, values[start:end])
            start = end

    def _run(self, task: DecodingTask, value: Any, error: Exception | None) -> None:
        if task.is_over:
            return
        shutdown.make_way()  # One input may have thousands of tasks.
        for keep_busy in self._feeds:
            keep_busy()
        try:
            wait = task.decoding.send(value) if error is None else task.decoding.throw(error)
        except StopIteration as stop:
            self._finish(task, stop.value)
        except Exception as raised:
            self._fail(task, raised)
        else:
            self._begin_wait(task, wait)

    def _begin_wait(self, task: DecodingTask, wait: Wait) -> None:
        if isinstance(wait, Ask):
            _, group = self._asking.setdefault(id(wait.backend), (wait.backend, []))
            group.append((task, wait.requests))
        elif isinstance(wait, Batched):
            self._batches.setdefault(wait.function, []).append((task, wait.items))
        elif isinstance(wait, Together):
            task.children = [
                DecodingTask(decoding, task.index, task) for decoding in wait.decodings
            ]
            task.unfinished = len(task.children)
            for child in task.children[:MOST_TOGETHER]:
                self.wake(child)
        elif isinstance(wait, Event):
            wait.wakers.append(functools.partial(self.wake, task))
        else:
            raise TypeError(f"a decoding cannot wait for {wait!r}")

    def _finish(self, task: DecodingTask, output: Any) -> None:
        task.is_over = True
        parent = task.parent
        if parent is None:
            del self.running[task.index]
            self.outputs[task.index] = output
            return
        task.output = output
        parent.unfinished -= 1
        finished = len(parent.children) - parent.unfinished
        if finished % FURTHER_TOGETHER == 0:  # The next ones take their places.
            end = MOST_TOGETHER + finished
            for child in parent.children[end - FURTHER_TOGETHER : end]:
                self.wake(child)
        if parent.unfinished == 0:
            self.wake(parent, [child.output for child in parent.children])
            parent.children = ()

    def _fail(self, task: DecodingTask, error: Exception) -> None:
        if task.parent is None:
            self.fail_input(task.index, error)
        else:
            task.parent.close_children()
            self.wake(task.parent, error=error)
