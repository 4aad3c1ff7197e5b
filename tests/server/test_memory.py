import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from lenbeam import Translation
from lenbeam.server import memory
from lenbeam.server.languages import ServedLanguages
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import Refusal
from lenbeam.server.texts import Texts


class Model:
    """It finishes a call only when it is told to."""

    pairs = (("de", "en"),)

    def __init__(self):
        self.calls = {}

    def submit(self, texts, **_):
        return self.calls.setdefault(texts[0][0], Future())


def test_huge_texts_take_turns_and_smaller_ones_pass_them():
    async def started(names):
        async with asyncio.timeout(60):
            while len(model.calls) < len(names):
                await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        assert set(model.calls) == set(names)

    async def scenario():
        texts = Texts(ServedLanguages({"a": model}), Limits(), 8)
        sizes = {"a": 925_000, "b": 925_000, "c": 925_000, "m": 100_000, "s": 10}
        tasks = {
            name: asyncio.create_task(texts.translate([name * size], "de", "en"))
            for name, size in sizes.items()
        }
        await started("ams")
        tasks["b"].cancel()  # Its client hangs up.
        model.calls["a"].set_result([Translation("", 0)])
        await started("amsc")

    model = Model()
    with ThreadPoolExecutor(1) as pool:  # Playwright may have a loop in this thread.
        pool.submit(asyncio.run, scenario()).result()


def test_large_bodies_share_an_allowance_and_small_ones_always_pass():
    allowance = memory.Allowance(1_000_000)
    with ExitStack() as requests:
        requests.enter_context(memory.Body(allowance)).add(999_000)
        requests.enter_context(memory.Body(allowance)).add(5000)
        with pytest.raises(Refusal) as refused, memory.Body(allowance) as body:
            body.add(100_000)
        assert (refused.value.status, refused.value.retry_after) == (429, 5)
    assert allowance.left == 1_000_000
