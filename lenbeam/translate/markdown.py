"""Strings of Markdown. Each is a small document, whose units take the route of the call."""

import io
from collections.abc import Callable
from dataclasses import replace

from lenbeam._util.files import LineError
from lenbeam.driver.decoding import Decoding, together
from lenbeam.errors import SentenceError
from lenbeam.formats.document import FormatOptions, Languages, Source, Unit, plain, summed
from lenbeam.formats.markup.markdown import Markdown
from lenbeam.options import Input
from lenbeam.results import Flag, Translation
from lenbeam.translate import strings
from lenbeam.translate.settings import Settings


def checked_units(settings: Settings, index: int, given: Input) -> list[Input]:
    strings.check_text(index, given.text, split=True)
    strings.check_budget(settings, given)
    return [unit.input() for unit in _read(index, given.text)[1]]


def translate(
    settings: Settings,
    index: int,
    given: Input,
    translate_unit: Callable[[Input], Decoding[Translation]],
) -> Decoding[Translation]:
    document, units = _read(index, given.text)
    sizes = [len(plain(unit.text)) for unit in units]
    total = sum(sizes)

    def share(unit: Unit, size: int) -> Input:
        """Of what the markup leaves of the budget, and of the expected length."""
        own = unit.input()._replace(length=given.length and given.length * size / total)
        if given.max_chars is None:
            return own
        room = max(given.max_chars - len(given.text) + total, 0)
        return own._replace(max_chars=room * size // total)

    best = yield from together(map(translate_unit, map(share, units, sizes)))
    lists = [(each, *each.alternatives) for each in best]

    def joined(rank: int) -> Translation:
        found, flags = [each[min(rank, len(each) - 1)] for each in lists], set[Flag]()
        pairs = zip(units, map(Unit.result, units, found), strict=True)
        text = "".join(document.render(pairs, lambda _, own: flags.update(own)))
        if given.max_chars is not None and len(text) > given.max_chars:
            flags.add(Flag.BUDGET_MISSED)
        elif not settings.options.isometric:
            flags.discard(Flag.BUDGET_MISSED)
        return summed(text, flags, found)

    first, *others = map(joined, range(max(map(len, lists), default=1)))
    return replace(first, alternatives=tuple(others))


def _read(index: int, text: str) -> tuple[Markdown, list[Unit]]:
    source = Source("its Markdown", lambda: io.BytesIO(text.encode()))
    document = Markdown(source, Languages("", ""), FormatOptions())
    try:
        return document, list(document.units())
    except LineError as error:
        raise SentenceError(index, str(error)) from None
