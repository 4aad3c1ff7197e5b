"""Strings of Markdown. Each is a small document, whose units take the route of the call."""

import functools
import io
from dataclasses import replace

from lenbeam._util.files import LineError
from lenbeam.errors import OptionError, SentenceError
from lenbeam.formats.document import FormatOptions, Languages, Source, Unit, plain, summed
from lenbeam.formats.markup.markdown import Markdown
from lenbeam.options import Input
from lenbeam.results import Flag, Translation
from lenbeam.translate import strings
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.rounds import Decoding, together
from lenbeam.translate.route import Route


class MarkdownRoute(Route):
    def __init__(self, route: Route) -> None:
        if route.last.options.alignment:
            raise OptionError("alignment does not go with the format markdown")
        self.first, self.last, self.backend = route.first, route.last, route.backend
        self._route = route

    def pipelines(self) -> list[Pipeline]:
        return self._route.pipelines()

    def check(self, index: int, given: Input) -> Input:
        strings.check_text(index, given.text, split=True)
        strings.check_budget(self.last, given)
        for unit in _read(index, given.text)[1]:
            self._route.check(index, unit.input())
        return given

    def translate(self, index: int, given: Input) -> Decoding[Translation]:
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

        decode = functools.partial(self._route.translate, index)
        best = yield from together(map(decode, map(share, units, sizes)))
        lists = [(each, *each.alternatives) for each in best]

        def joined(rank: int) -> Translation:
            found, flags = [each[min(rank, len(each) - 1)] for each in lists], set[Flag]()
            pairs = zip(units, map(Unit.result, units, found), strict=True)
            text = "".join(document.render(pairs, lambda _, own: flags.update(own)))
            if given.max_chars is not None and len(text) > given.max_chars:
                flags.add(Flag.BUDGET_MISSED)
            elif not self.last.options.isometric:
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
