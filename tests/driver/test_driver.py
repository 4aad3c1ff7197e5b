"""The driver alone, with inputs that are no text and back ends that only count."""

import contextlib
import itertools
from typing import NamedTuple

import pytest

from lenbeam import SentenceError, _native, driver
from lenbeam.backends import ThreadlessJob
from lenbeam.driver.call import SENTENCE_SIZE
from lenbeam.driver.decoding import ask, batched, together
from lenbeam.driver.repeats import Repeats
from lenbeam.driver.tasks import MOST_TOGETHER

BAD = -1


class Window(NamedTuple):
    number: int
    size: int = SENTENCE_SIZE


class Multiplier:
    """A back end whose requests are numbers. Like the engine, it loses a job to one failure."""

    lookahead = 64

    def __init__(self, factor):
        self.factor, self.jobs = factor, []

    def submit(self, requests, *, urgent):
        self.jobs.append(requests)
        return Products(requests, self.factor)


class Products(ThreadlessJob):
    def __init__(self, requests, factor):
        super().__init__(len(requests))
        self.requests, self.factor = requests, factor

    def work(self):
        for place, number in reversed(list(enumerate(self.requests))):
            if number == BAD:
                return self.fail(place, "is bad")
            self.results[place] = number * self.factor
        return None


class Trickling(Multiplier):
    """Like the engine, its jobs answer out of order. Each does only as much as it must report."""

    def __init__(self, factor):
        super().__init__(factor)
        self.answered = []

    def submit(self, requests, *, urgent):
        self.jobs.append(requests)
        return Trickle(requests, self)


class Trickle:
    def __init__(self, requests, backend):
        self.waiting, self.done, self.backend = list(enumerate(requests)), [], backend

    def over(self):
        return not self.waiting

    def cancel(self):
        pass

    def report_to(self, completions, ticket, count):
        while len(self.done) < count:
            self.done.append(self.waiting.pop())
        completions.add(ticket)

    def answers(self, first):
        for index, number in self.done[first:]:
            if number == BAD:
                raise SentenceError(index, "is bad")
            self.backend.answered.append(number)
            yield index, number * self.backend.factor


def as_list(decode, inputs, backends):
    return driver.run(decode, inputs, backends)


def as_stream(decode, inputs, backends):
    return list(driver.stream(decode, inputs, backends))


def as_future(decode, inputs, backends):
    return driver.submit(decode, inputs, backends).result(60)


every_way = pytest.mark.parametrize("call", [as_list, as_stream, as_future])
every_job = pytest.mark.parametrize("kind", [Multiplier, Trickling])


@every_way
@every_job
def test_each_request_goes_to_the_back_end_that_it_names(call, kind):
    double, triple = kind(2), kind(3)

    def decode(index, window):
        asked = [ask(double, [window.number, 1]), ask(triple, [window.number]), ask(double, [])]
        (doubled, two), (tripled,), nothing = yield from together(asked)
        return index, two, nothing, *(yield from ask(triple, [doubled + tripled]))

    found = call(decode, map(Window, range(300)), [double])
    assert found == [(number, 2, [], 15 * number) for number in range(300)]


def test_the_decodings_of_a_part_share_one_batch_and_one_job():
    backend, batches = Multiplier(2), []

    def increment(numbers):
        batches.append(numbers)
        return [number + 1 for number in numbers]

    def decode(_, window):
        return (yield from ask(backend, (yield from batched(increment, [window.number]))))

    assert driver.run(decode, map(Window, range(3)), [backend]) == [[2], [4], [6]]
    assert (batches, backend.jobs) == ([[0, 1, 2]], [[1, 2, 3]])


@every_way
@pytest.mark.parametrize(("size", "most"), [(1, 80), (16 * SENTENCE_SIZE, 5), (10**9, 1)])
def test_the_inputs_sizes_bound_how_many_are_under_way(call, size, most):
    """To a lookahead and a quarter, or else to one input."""
    backend, under_way, counts = Multiplier(1), set(), []

    def decode(index, _):
        under_way.add(index)
        counts.append(len(under_way))
        yield from ask(backend, [index])
        under_way.remove(index)

    call(decode, [Window(0, size)] * 300, [backend])
    assert len(counts) == 300 and max(counts) <= most


@every_way
@every_job
def test_the_earliest_error_is_raised_though_a_later_one_is_met_first(call, kind):
    backend = kind(1)

    def decode(_, window):
        yield from together([ask(backend, [1]), ask(backend, [window.number])])

    with pytest.raises(SentenceError, match="is bad") as caught:
        call(decode, map(Window, [0, 0, BAD, 0, BAD, 0]), [backend])
    assert caught.value.index == 2


@every_job
def test_a_decoding_may_catch_the_error_of_its_request_and_the_others_lose_nothing(kind):
    backend = kind(2)

    def decode(_, window):
        try:
            return (yield from together([ask(backend, [1]), ask(backend, [window.number])]))
        except SentenceError as error:
            return error.index

    found = driver.run(decode, map(Window, [3, BAD, 4]), [backend])
    assert found == [[[2], [6]], 1, [[2], [8]]]


def test_a_decoding_goes_on_before_the_others_of_its_job_have_their_answers():
    backend = Trickling(1)

    def decode(index, _):
        yield from ask(backend, [index])
        return len(backend.answered)

    assert driver.run(decode, [Window(0)] * 6, [backend]) == [6, 5, 5, 3, 3, 3]
    assert backend.jobs == [[0, 1, 2, 3, 4, 5]]


def test_far_from_a_calls_end_a_job_gives_all_its_answers_at_once():
    backend = Trickling(1)

    def decode(index, _):
        yield from ask(backend, [index])
        return len(backend.answered)

    counts = driver.run(decode, [Window(0)] * 300, [backend])
    first, last = backend.jobs[0], backend.jobs[-1]
    assert len({counts[index] for index in first}) == 1 < len(first)
    assert len({counts[index] for index in last}) > 1


def test_after_a_failure_only_those_who_lack_an_answer_ask_again():
    backend = Trickling(2)

    def decode(_, window):
        with contextlib.suppress(SentenceError):
            return (yield from ask(backend, [window.number, 5]))

    found = driver.run(decode, map(Window, [3, BAD, 4]), [backend])
    assert (found, backend.jobs[1:]) == ([[6, 10], None, [8, 10]], [[3, 5]])


def test_any_error_of_a_stream_comes_after_the_outputs_before_it():
    backend = Multiplier(1)

    def decode(index, _):
        if index == 2:
            raise KeyError(index)
        return ask(backend, [index])

    found = driver.stream(decode, itertools.repeat(Window(0)), [backend])
    assert [next(found), next(found)] == [[0], [1]]
    with pytest.raises(KeyError):
        next(found)


def test_a_repeat_takes_over_from_a_later_input_that_fails():
    backend, repeats, outputs = Multiplier(2), Repeats(), []

    def decode(index, _):
        if index == 0:
            yield from ask(backend, [1])
            outputs.append((yield from repeats.once("key", ask(backend, [21]))))
        else:
            yield from together([repeats.once("key", slow()), late_failure()])

    def slow():
        for _ in range(5):
            yield from ask(backend, [1])

    def late_failure():
        yield from ask(backend, [1])
        yield from ask(backend, [BAD])

    with pytest.raises(SentenceError) as caught:
        driver.run(decode, [Window(0)] * 2, [backend])
    assert (caught.value.index, outputs) == (1, [[42]])


def test_the_oldest_and_the_smallest_take_turns():
    turns, order = _native.Turns(), []
    for number, size in enumerate([50, 40, 30, 20, 10]):
        turns.set(number, size)
    turns.set(2, 5)
    while (number := turns.current()) is not None:
        order.append(number)
        turns.remove(number)
        turns.end_turn()
    assert order == [0, 2, 1, 4, 3]


@every_job
def test_only_so_many_decodings_of_one_input_are_under_way(kind):
    backend, under_way, most = kind(2), set(), [0]

    def part(number):
        under_way.add(number)
        most[0] = max(most[0], len(under_way))
        (answer,) = yield from ask(backend, [number + 1000])
        under_way.remove(number)
        return answer

    count = 2 * MOST_TOGETHER + 3
    (found,) = driver.run(lambda *_: together(map(part, range(count))), [Window(0)], [backend])
    assert found == [2 * (number + 1000) for number in range(count)]
    assert most == [MOST_TOGETHER]
    assert len(backend.jobs) <= 4
