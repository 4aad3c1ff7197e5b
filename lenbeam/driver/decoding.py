"""A decoding is a generator that yields what it waits for, and returns its output.

So each reads as the story of one input, while the requests of many share the engine's batches.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from lenbeam.backends import Answer, Backend
from lenbeam.backends.requests import Request

Output = TypeVar("Output")
Item = TypeVar("Item")


@dataclass(slots=True)
class Ask:
    """A wait for a back end's answers, one for each request."""

    backend: Backend
    requests: Sequence[Request]


@dataclass(slots=True)
class Batched:
    """A wait for a function's values, one for each item."""

    function: Callable[[list[Any]], Sequence[Any]]
    items: Sequence[Any]


@dataclass(slots=True)
class Together:
    """A wait for the outputs of other decodings, which run side by side."""

    decodings: "list[Decoding[Any]]"


class Event:
    """A wait for another decoding of the same call, which ends when that one calls `set`."""

    def __init__(self) -> None:
        self.wakers: list[Callable[[], None]] = []

    def set(self) -> None:
        for wake in self.wakers:
            wake()
        self.wakers.clear()


Wait = Ask | Batched | Together | Event
Decoding = Generator[Wait, Any, Output]


def ask(backend: Backend, requests: Sequence[Request]) -> Decoding[list[Answer]]:
    """Gives an answer for each request, or raises the SentenceError of one that failed."""
    if not requests:
        return []
    answers: list[Answer] = yield Ask(backend, requests)
    return answers


def answer_to(backend: Backend, request: Request) -> Decoding[Answer]:
    """Is `ask` for a single request."""
    answers: list[Answer] = yield Ask(backend, (request,))
    return answers[0]


def batched(
    function: Callable[[list[Item]], Sequence[Output]], items: Sequence[Item]
) -> Decoding[Sequence[Output]]:
    """Gives `function(items)`, from one call for all the decodings that have got this far."""
    if not items:
        return []
    values: Sequence[Output] = yield Batched(function, items)
    return values


def together(decodings: Iterable[Decoding[Output]]) -> Decoding[list[Output]]:
    """Gives the output of each decoding. If one raises an error, the others are closed."""
    listed = list(decodings)
    if not listed:
        return []
    if len(listed) == 1:
        return [(yield from listed[0])]
    outputs: list[Output] = yield Together(listed)
    return outputs
