"""XLIFF 1.2 and 2. Each source that lacks a target gets one, and nothing else changes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.messages import placeholders
from lenbeam.formats.messages.base import AppStrings
from lenbeam.formats.messages.message import Message
from lenbeam.formats.splice import Edit, spliced
from lenbeam.formats.xml_source import Element, Other, Text, XmlSource, escaped
from lenbeam.pieces import Inline, Piece, Role

_SPACE = "http://www.w3.org/XML/1998/namespace space"
_PAIRS = ("g", "pc", "mrk")  # What the other inline elements hold is the original file's code.
_ROLES = dict.fromkeys(("bx", "bpt", "sc", "sm"), Role.OPEN)
_ROLES |= dict.fromkeys(("ex", "ept", "ec", "em"), Role.CLOSE) | {"it": Role.MARK, "cp": Role.MARK}
_WRAPPED = re.compile(r"(?<![ \t\n])[ \t]*+\n++[ \t]\s*+")


class _Segment(NamedTuple):
    key: tuple[str | int, ...]
    holder: Element  # A trans-unit in 1.2, and a segment in 2.
    source: Element
    target: Element | None
    keeps_space: bool

    def is_done(self, xml: XmlSource) -> bool:
        """Tools fill a new target with a copy of the source."""
        if not self.target or not (own := xml.content(self.target)).strip():
            return False
        state = (self.holder.attributes | self.target.attributes).get("state")
        is_copy = own == xml.content(self.source)
        return state != "needs-translation" and not (is_copy and state in ("new", "initial"))


class Xliff(AppStrings):
    _SIGN = rb"<(?:\w+:)?xliff"

    def _read(self) -> None:
        self._xml = xml = _parse(self._source)
        self._is_new = xml.root.attributes.get("version", "").startswith("2")
        self._asked: list[tuple[_Segment, Message]] = []
        segments = list(_segments(xml, xml.root))
        done = {each.source.start for each in segments if each.is_done(xml)}
        if self._is_in_source_language():  # Then a source may be only a key.
            segments = [
                each._replace(source=each.target) if each.target and each.is_done(xml) else each
                for each in segments
            ]
            done.clear()
        self._edits = self._with_language(bool(done))
        earlier = self._read_earlier(_parse)
        old = {}
        if earlier and all(self._is_target(code) for _, _, code in _languages(earlier) if code):
            old = {e.key: e for e in _segments(earlier, earlier.root) if e.is_done(earlier)}
        self._count_dropped(len(old.keys() - {each.key for each in segments}))
        for each in segments:
            if each.source.start in done or not each.source.children:
                continue
            if earlier and (kept := old.get(each.key)) and kept.target:
                self._count_kept()
                state = (kept.holder.attributes | kept.target.attributes).get("state")
                self._edits += self._filled(each, earlier.content(kept.target), state)
            else:
                pieces = list(self._pieces(each.source, each.keeps_space))
                self._asked.append((each, self._ask(each.source.line, pieces, placeholders.USUAL)))

    def _is_in_source_language(self) -> bool:
        """Whether its targets are the text to translate, as in Symfony's messages.en.xlf."""
        codes = [code for _, _, code in _languages(self._xml)]
        own = {re.split("[-_]", code.lower())[0] for code in codes}
        return own == {self._languages.source} and not self._is_target(codes[0])

    def _with_language(self, has_targets: bool) -> list[Edit]:
        edits, target = [], self._languages.tag()
        for element, name, code in _languages(self._xml):
            if target and not self._is_target(code):
                if code and has_targets:
                    cause = f"has translations into {code}, and this run is into {target}"
                    raise self._error(element.line, cause)
                edits.append(self._xml.set_attribute(element, name, target))
        return edits

    def _pieces(self, element: Element, keeps_space: bool) -> Iterator[Piece]:
        for node in element.children:
            raw = self._xml.raw(node.start, node.end)
            if isinstance(node, Text):
                yield node.text if keeps_space else _WRAPPED.sub(" ", node.text)
            elif isinstance(node, Other):
                yield Inline(Role.WORD, raw, raw) if raw[0] == "&" else Inline(Role.MARK, raw)
            elif node.name in _PAIRS and node.children and not _is_protected(node):
                is_segment = node.attributes.get("mtype") == "seg"
                start, end = (Role.BREAK, Role.BREAK) if is_segment else (Role.OPEN, Role.CLOSE)
                yield Inline(start, self._xml.raw(node.start, node.inner_start))
                yield from self._pieces(node, keeps_space)
                yield Inline(end, self._xml.raw(node.inner_end, node.end))
            else:
                yield Inline(role := _role(node), raw, "x" * (role is Role.WORD))

    def _write(self) -> Iterator[str]:
        state = "translated" if self._is_new else "needs-review-translation"
        for segment, message in self._asked:
            pieces = self._translated(message)
            content = "".join(escaped(p) if isinstance(p, str) else p.data for p in pieces)
            content = self._xml.content(segment.source) if pieces == message.source else content
            self._edits += self._filled(segment, content, state)
        yield self._source.bom + spliced(self._xml.data, self._edits)

    def _filled(self, segment: _Segment, content: str, state: str | None) -> list[Edit]:
        xml, source, target = self._xml, segment.source, segment.target
        marked = segment.holder if self._is_new else target
        edits = [xml.set_attribute(marked, "state", state)] if marked and state else []
        if target:
            return [*edits, xml.set_content(target, content)]
        values = f' state="{escaped(state)}"' if state and state.isascii() and not marked else ""
        values += ' xml:space="preserve"' * (source.attributes.get(_SPACE) == "preserve")
        new = (
            f"{xml.indent(source)}<{source.prefix}target{values}>{content}</{source.prefix}target>"
        )
        return [*edits, Edit(source.end, source.end, new)]


def _parse(source: Source) -> XmlSource:
    xml = XmlSource(source.name, source.text().encode())
    if xml.root.name != "xliff":
        raise LineError(source.name, xml.root.line, f"has the root <{xml.root.name}>, not <xliff>")
    return xml


def _languages(xml: XmlSource) -> list[tuple[Element, str, str]]:
    """Each element that names the target language, with that attribute and its value."""
    is_new = xml.root.attributes.get("version", "").startswith("2")
    name = "trgLang" if is_new else "target-language"
    holders = [xml.root] if is_new else xml.root.elements("file")
    return [(each, name, each.attributes.get(name, "")) for each in holders]


def _segments(
    xml: XmlSource,
    parent: Element,
    key: tuple[str | int, ...] = (),
    *,
    translates: bool = True,
    keeps_space: bool = False,
) -> Iterator[_Segment]:
    """A key has the source too, so that a changed text is translated again."""
    for each in parent.elements():
        values = each.attributes
        own = (*key, values.get("original") or values.get("id", ""))
        is_wanted = values.get("translate", "yes" if translates else "no") != "no"
        keeps = values.get(_SPACE, "preserve" if keeps_space else "") == "preserve"
        if each.name in ("file", "body", "group", "unit"):
            yield from _segments(xml, each, own, translates=is_wanted, keeps_space=keeps)
        elif each.name in ("trans-unit", "segment") and is_wanted:
            if not (sources := each.elements("seg-source") or each.elements("source")):
                continue
            source, target = sources[0], next(iter(each.elements("target")), None)
            keeps |= source.attributes.get(_SPACE) == "preserve"
            text = xml.content(source).replace("\r\n", "\n")
            yield _Segment((*own, text), each, source, target, keeps)


def _is_protected(element: Element) -> bool:
    return (
        element.attributes.get("translate") == "no"
        or element.attributes.get("mtype") == "protected"
    )


def _role(element: Element) -> Role:
    """Of an inline element that is kept whole. Angular writes a pair of tags as two of <x>."""
    values = element.attributes
    name = values.get("equiv") or values.get("id", "")
    if values.get("ctype") == "lb" or values.get("subType") == "xlf:lb" or name == "LINE_BREAK":
        return Role.BREAK
    if name.startswith(("START_", "CLOSE_")):
        return Role.OPEN if name.startswith("START_") else Role.CLOSE
    is_empty_pair = element.name in _PAIRS and not element.children
    is_mark = is_empty_pair or values.get("isolated") == "yes"
    return Role.MARK if is_mark else _ROLES.get(element.name, Role.WORD)
