"""Drives the decodings of a call's inputs through the back ends: as a list, a stream or a future.

It knows no text. `decode(index, input)` gives an input's decoding, and an input reports its size.
`backends` are those that the call is known to need. They set the size of its parts.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from lenbeam._util import shutdown
from lenbeam.backends import Backend
from lenbeam.driver.call import AnyInput, Decode, DrivenCall
from lenbeam.driver.decoding import Item, Output
from lenbeam.driver.futures import in_background
from lenbeam.driver.loop import Driver
from lenbeam.driver.streams import StreamCall


def run(
    decode: Decode[AnyInput, Output], inputs: Iterable[AnyInput], backends: Sequence[Backend]
) -> list[Output]:
    """Returns the outputs in order, or raises the error of the first input that has one."""
    call = DrivenCall(decode, inputs, backends)
    driver = Driver()
    driver.add(call)
    try:
        while not call.is_done():
            driver.step()
    finally:
        call.close()  # After Ctrl-C, this frees the cores.
    return call.outputs()


def stream(
    decode: Decode[AnyInput, Output], inputs: Iterable[AnyInput], backends: Sequence[Backend]
) -> Iterator[Output]:
    """Yields the outputs in order, while another thread reads the inputs.

    An error, of a decoding or of the reading, comes after the outputs before it.
    """
    call = StreamCall(decode, backends)
    driver = Driver()
    driver.add(call)
    announce = functools.partial(driver.post, lambda driver: driver.update(call))
    try:
        # A daemon, because nothing can wake a thread that waits for the terminal.
        shutdown.start_daemon("reader", functools.partial(call.read, iter(inputs), announce))
        while not call.is_done():
            with shutdown.resumed():
                driver.step()
            yield from call.take_outputs()
    finally:
        call.close()
    call.raise_error()


def submit(
    decode: Decode[AnyInput, Output],
    inputs: Iterable[AnyInput],
    backends: Sequence[Backend],
    *,
    single: bool = False,
) -> Future[Any]:
    """Returns a future of what `run` gives, or with `single` of the only output."""
    kinds = sorted({type(backend).__name__ for backend in backends})
    return in_background(DrivenCall(decode, inputs, backends), "+".join(kinds), single=single)


def checked(check: Callable[[int, Item], AnyInput], inputs: Iterable[Item]) -> Iterator[AnyInput]:
    """Lazily gives `check(index, input)` for each input. A check may call a tokenizer."""
    for index, given in enumerate(inputs):
        with shutdown.postponed():
            sound = check(index, given)
        yield sound


def all_checked(check: Callable[[int, Item], AnyInput], inputs: Iterable[Item]) -> list[AnyInput]:
    """Gives the same as a list, and at less cost. Reading the inputs must not wait."""
    sound = []
    with shutdown.postponed():
        for index, given in enumerate(inputs):
            shutdown.make_way()
            sound.append(check(index, given))
    return sound
