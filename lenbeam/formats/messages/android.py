"""Android's string resources: strings, string arrays and plurals."""

import re
from collections.abc import Iterator

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.messages import placeholders, plurals
from lenbeam.formats.messages.base import AppStrings
from lenbeam.formats.messages.message import Message, Pieces
from lenbeam.formats.messages.placeholders import Syntax
from lenbeam.formats.splice import Edit, Splicer, spliced
from lenbeam.formats.xml_source import Element, Other, Text, XmlSource, escaped
from lenbeam.pieces import Inline, Piece, Role, merged, plain

_TOKEN = re.compile(r'(?s)\\u([\da-fA-F]{4})|\\(.?)|"|[ \t\n\r]+|[^\\" \t\n\r]+')
_REFERENCE = re.compile(r"\s*[@?](?:\S+/\S+|null|empty|[\w:.]+)\s*")
_DIRECTIVE = re.compile(r"(?<![\d%])%(?:\d+\$)?[-#+0,(]*\d*(?:\.\d+)?[sSdfxXbcegot]|%%|%\d+\$")
# The app never sees a quotation mark with no backslash. In a tag, the file keeps it all the same.
_VALUE, _BARE_QUOTE = re.compile(r'(?<==)"([^"\\<>]*+)"(?=[^<>]{0,999}+>)'), "\ufdd0"
_ESCAPES = str.maketrans(
    {"\\": r"\\", '"': r"\"", "'": r"\'", "\n": r"\n", "\t": r"\t", _BARE_QUOTE: '"'}
)
_NEEDS_CODE = re.compile(r"[\0-\x1f\ufffe\uffff]|(?<= ) ")

Key = tuple[str, str, str]  # A resource's kind, name and product.


class AndroidStrings(AppStrings):
    _SIGN = rb"<resources"

    def _read(self) -> None:
        self._xml = _parse(self._source)
        self._edits: list[Edit] = []
        self._strings: list[tuple[Element, Message]] = []
        self._plurals: list[tuple[Element, dict[str, tuple[Element, Message]]]] = []
        earlier = self._read_earlier(_parse)
        old = {_key(each): each for each in _resources(earlier.root)} if earlier else {}
        self._count_dropped(len(old.keys() - set(map(_key, self._xml.root.elements()))))
        for each in _resources(self._xml.root):
            if earlier and (kept := old.get(_key(each))) and self._still_serves(kept, each):
                content = earlier.content(kept)
                self._edits.append(self._xml.set_content(each, content))
                if kept.attributes.get("formatted") == "false":
                    self._edits.append(self._xml.set_attribute(each, "formatted", "false"))
            elif each.name == "plurals":
                self._add_plural(each)
            else:
                self._add(each)

    def _still_serves(self, old: Element, new: Element) -> bool:
        """Items have no names, so an array that has grown or shrunk is translated again."""
        if not (old.children if new.name == "string" else old.elements()):
            return False
        if new.name == "string-array" and len(old.elements()) != len(new.elements()):
            return False
        source, text = _text(new), _text(old)
        syntax = _syntax([(source,), (text,)], False)
        return self._keeps(new.line, source, text, syntax, is_form=new.name == "plurals")

    def _add(self, resource: Element) -> None:
        is_formatted = resource.attributes.get("formatted") != "false"
        for each in [resource] if resource.name == "string" else resource.elements("item"):
            if pieces := self._pieces(each):
                message = self._ask(each.line, pieces, _syntax([pieces], is_formatted))
                self._strings.append((each, message))

    def _add_plural(self, resource: Element) -> None:
        items = {each.attributes.get("quantity", ""): each for each in resource.elements("item")}
        for name, item in items.items():
            if name not in plurals.CATEGORIES:
                raise self._error(item.line, f"has the quantity {name!r}, which is no plural form")
        texts = {name: self._pieces(item) for name, item in items.items()}
        if any(texts.values()):
            asked = self._ask_plural(resource.line, texts, _syntax(list(texts.values()), True))
            if asked.keys() == items.keys() and all(asked[name][0] == name for name in items):
                self._strings += [(items[name], asked[name][1]) for name in items]
            else:
                forms = {name: (items[old], message) for name, (old, message) in asked.items()}
                self._plurals.append((resource, forms))

    def _pieces(self, element: Element) -> Pieces:
        """As the app sees it. Empty if it only names another resource."""
        if _REFERENCE.fullmatch(self._xml.content(element)):
            return ()
        pieces, is_quoted = list[Piece](), False
        for node in self._flat(element):
            for token in _TOKEN.finditer(node) if isinstance(node, str) else ():
                if token[0] == '"':
                    is_quoted = not is_quoted
                elif token[1]:
                    pieces.append(chr(int(token[1], 16)))
                elif token[2] is not None:
                    pieces.append({"n": "\n", "t": "\t"}.get(token[2], token[2]))
                elif token[0][0] in " \t\n\r" and not is_quoted:
                    pieces.append(_LOOSE)
                else:
                    pieces.append(token[0])
            pieces += [] if isinstance(node, str) else [node]
        pieces = pieces[pieces[:1] == [_LOOSE] :]
        pieces = pieces[: len(pieces) - (pieces[-1:] == [_LOOSE])]
        return tuple(  # Two escapes may be the halves of one character.
            each.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            if isinstance(each, str)
            else each
            for each in merged(" " if each is _LOOSE else each for each in pieces)
        )

    def _flat(self, element: Element) -> Iterator[Piece]:
        for node in element.children:
            raw = self._xml.raw(node.start, node.end)
            if isinstance(node, Text):
                yield _VALUE.sub(rf"{_BARE_QUOTE}\1{_BARE_QUOTE}", node.text)
            elif isinstance(node, Other):
                yield Inline(Role.WORD, raw, raw) if raw[0] == "&" else Inline(Role.MARK, raw)
            elif node.name == "g":  # xliff:g marks what must stay.
                yield Inline(Role.WORD, raw, self._xml.content(node))
            elif not node.children:
                yield Inline(Role.BREAK if node.name == "br" else Role.MARK, raw)
            else:
                is_block = node.name in ("li", "ul", "p", "div")
                start, end = (Role.BREAK, Role.BREAK) if is_block else (Role.OPEN, Role.CLOSE)
                yield Inline(start, self._xml.raw(node.start, node.inner_start))
                yield from self._flat(node)
                yield Inline(end, self._xml.raw(node.inner_end, node.end))

    def _write(self) -> Iterator[str]:
        xml, edits = self._xml, self._edits
        for old, message in self._strings:
            edits.append(xml.set_content(old, content := self._content(old, message)))
            # aapt takes any two per cent signs for placeholders that lack their numbers.
            is_text = old.name == "string" and not _has_directive([message.source])
            if is_text and content.count("%") > max(1, plain(message.source).count("%")):
                edits.append(xml.set_attribute(old, "formatted", "false"))
        for resource, forms in self._plurals:
            items = []
            for name, (old, message) in forms.items():
                own = [
                    xml.set_attribute(old, "quantity", name),
                    xml.set_content(old, self._content(old, message)),
                ]
                items.append(Splicer(xml.data, own).copy(old.start, old.end))
            first, *others = resource.elements("item")
            edits.append(Edit(first.start, first.end, xml.indent(first).join(items)))
            edits += [Edit(each.start - len(xml.indent(each)), each.end, "") for each in others]
        yield self._source.bom + spliced(xml.data, edits)

    def _spelled_as(self, message: Message, pieces: Pieces) -> str:
        return super()._spelled_as(message, pieces).replace(_BARE_QUOTE, '"')

    def _content(self, old: Element, message: Message) -> str:
        if (pieces := self._translated(message)) == message.source:
            return self._xml.content(old)
        is_cdata = any(isinstance(node, Text) and node.is_cdata for node in old.children)
        parts = []
        for index, piece in enumerate(pieces):
            if isinstance(piece, Inline):
                parts.append(piece.data)
                continue
            text = _NEEDS_CODE.sub(lambda sign: rf"\u{ord(sign[0]):04x}", piece.translate(_ESCAPES))
            if index == 0:
                text = re.sub(r"\A ", r"\\u0020", re.sub(r"\A[@?]", r"\\\g<0>", text))
            if index == len(pieces) - 1:
                text = re.sub(r" \Z", r"\\u0020", text)
            parts.append(_cdata(text) if is_cdata else escaped(text))
        return "".join(parts)


_LOOSE = Inline(Role.MARK)  # White space outside quotes: one space, or none at either end.


def _parse(source: Source) -> XmlSource:
    xml = XmlSource(source.name, source.text().encode())
    if xml.root.name != "resources":
        cause = (
            f"has the root <{xml.root.name}>, and lenbeam can keep an XML file whole only if it is"
            " Android's <resources> or XLIFF. With --format text, it translates each line"
        )
        raise LineError(source.name, xml.root.line, cause)
    return xml


def _resources(root: Element) -> list[Element]:
    return [
        each
        for each in root.elements()
        if each.name in ("string", "string-array", "plurals")
        if "false" not in (part.attributes.get("translatable") for part in (root, each))
    ]


def _key(resource: Element) -> Key:
    values = resource.attributes
    return resource.name, values.get("name", ""), values.get("product", "")


def _text(element: Element) -> str:
    nodes = (each for each in element.children if not isinstance(each, Other))
    return " ".join(each.text if isinstance(each, Text) else _text(each) for each in nodes)


def _has_directive(texts: list[Pieces]) -> bool:
    parts = (each if isinstance(each, str) else each.text for text in texts for each in text)
    return any(map(_DIRECTIVE.search, parts))


def _syntax(texts: list[Pieces], is_formatted: bool) -> Syntax:
    """Only a string that has a placeholder goes through String.format."""
    if not _has_directive(texts):
        return placeholders.NAMES
    has_bare = any(
        re.search("%", _DIRECTIVE.sub("", e)) for t in texts for e in t if isinstance(e, str)
    )
    return placeholders.USUAL if has_bare and not is_formatted else placeholders.JAVA


def _cdata(text: str) -> str:
    return f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>"
