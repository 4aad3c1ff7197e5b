"""The driver: it admits the parts of its calls, and hands each job that has answers to its call.

A list or a stream has a driver of its own, which the caller's thread runs. Futures share a few.
"""

import functools
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from lenbeam._native import Completions, Turns
from lenbeam._util import shutdown
from lenbeam.backends import ThreadlessJob
from lenbeam.driver.call import DrivenCall
from lenbeam.driver.rounds import Round

# Both are in lookaheads. A call starts another part only while it has less than its share under
# way, so a large one leaves room for the others.
BOUND = 8  # What all the calls of a driver may have under way.
SHARE = 0.75  # With the next part, and the one that its reader holds, a stream has one lookahead.
_NO_JOB = 0  # A ticket that only ends the driver's wait.

Message = Callable[["Driver"], None]


class Driver:
    """Any thread may call `post`. All else is for the thread that calls `step`."""

    def __init__(self) -> None:
        self._messages: SimpleQueue[Message] = SimpleQueue()
        self._calls: dict[int, DrivenCall[Any]] = {}  # By their numbers.
        self._when_done: dict[int, Callable[[], None]] = {}  # The same.
        self._turns = Turns()  # Of the calls that want to start a part.
        self._size_under_way = 0
        self._callers: dict[int, DrivenCall[Any]] = {}  # Of the jobs, by their tickets.
        self._threadless: dict[int, ThreadlessJob] = {}  # The jobs whose work is done here.
        self._completions = Completions()  # Where the engine leaves the others' tickets.
        self._reported: deque[int] = deque()  # The tickets of the jobs that have new answers.

    def post(self, message: Message) -> None:
        """Has the driver's thread call `message(driver)` at its next step."""
        self._messages.put(message)
        self._completions.add(_NO_JOB)

    def add(self, call: DrivenCall[Any], when_done: Callable[[], None] = lambda: None) -> None:
        self._calls[call.number] = call
        self._when_done[call.number] = when_done
        self.update(call)

    def cancel(self, number: int) -> None:
        """Ends the call with that number, unless it is done."""
        if number in self._calls:
            self._end(self._calls[number])

    def update(self, call: DrivenCall[Any]) -> None:
        """Ends a call that is done, and has one that wants to start a part wait its turn."""
        if call.number not in self._calls:
            return
        if call.is_done():
            self._end(call)
        elif call.has_input() and call.size_under_way < SHARE * call.lookahead:
            self._turns.set(call.number, call.size_waiting)
        else:
            self._turns.remove(call.number)

    def step(self) -> None:
        """Does the next thing. Answers come before a new call, so that it delays no older one.

        A call that has begun starts its next part first, which the back end works on meanwhile.
        """
        shutdown.check()
        is_idle = not self._callers and self._turns.current() is None
        first_message = self._messages.get() if is_idle else None
        with shutdown.postponed(always_ends=True):
            if first_message:
                first_message(self)
            self._reported += self._completions.take(0)
            while not self._messages.empty():
                message = self._messages.get()
                message(self)
            call = self._next_to_admit()
            if call and (call.size_under_way or not self._reported):
                self._turns.end_turn()
                self._serve(call, call.start_part)
            elif self._reported:
                self._take_answers(self._reported.popleft())
            elif self._threadless:
                self._work()
            elif self._callers:
                self._reported += self._completions.take(shutdown.WAIT_MILLISECONDS)

    def _next_to_admit(self) -> DrivenCall[Any] | None:
        """The call whose turn it is, if there is room. No other may pass it."""
        number = self._turns.current()
        if number is None:
            return None
        call = self._calls[number]
        has_room = self._size_under_way + call.part_size <= BOUND * call.lookahead
        return call if has_room else None

    def _take_answers(self, ticket: int) -> None:
        if call := self._callers.pop(ticket, None):  # There is none if it was cancelled.
            self._serve(call, functools.partial(call.take_answers, ticket))

    def _serve(self, call: DrivenCall[Any], advance: Callable[[], list[Round]]) -> None:
        """Whatever goes wrong ends this call alone, and its caller raises the error."""
        size_before = call.size_under_way
        try:
            for new in advance():
                self._watch(call, new)
        except BaseException as error:
            call.abort(error)
        self._size_under_way += call.size_under_way - size_before
        self.update(call)

    def _watch(self, call: DrivenCall[Any], new: Round) -> None:
        self._callers[new.ticket] = call
        if new.job.over():
            self._reported.append(new.ticket)
        elif isinstance(new.job, ThreadlessJob):
            self._threadless[new.ticket] = new.job
        else:
            count = new.count_for_waking(is_near_end=call.is_near_end())
            new.job.report_to(self._completions, new.ticket, count)

    def _work(self) -> None:
        """Does a little of the oldest threadless job. The jobs that share its batch gain too."""
        ticket, oldest = next(iter(self._threadless.items()))
        try:
            oldest.work()
        except BaseException as error:
            call = self._callers[ticket]
            call.abort(error)
            self._end(call)
        for ticket in [ticket for ticket, job in self._threadless.items() if job.over()]:
            del self._threadless[ticket]
            self._reported.append(ticket)

    def _end(self, call: DrivenCall[Any]) -> None:
        call.close()
        for ticket in call.rounds:
            self._callers.pop(ticket, None)
            self._threadless.pop(ticket, None)
        self._size_under_way -= call.size_under_way
        self._turns.remove(call.number)
        del self._calls[call.number]
        self._when_done.pop(call.number)()
