"""The text of an Android resource, which has quoting, escapes and placeholders on top of XML's."""

import re
from collections.abc import Iterator, Sequence

from lenbeam.formats.messages import placeholders
from lenbeam.formats.xml_source import Element, Opaque, Text, XmlSource, cdata, escaped
from lenbeam.pieces import Inline, Piece, Pieces, Role, merged
from lenbeam.text.inline.grammar import Syntax

# The app never sees a quotation mark with no backslash. Around a value in a tag that is written as
# text, the file keeps it all the same, and this noncharacter stands for it meanwhile.
BARE_QUOTE = "\ufdd0"
_QUOTED_VALUE = re.compile(r'(?<==)"([^"\\<>]*+)"(?=[^<>]{0,999}+>)')

_TOKEN = re.compile(
    r"(?s)\\u(?P<code>[\da-fA-F]{4})|\\(?P<escaped>.?)|(?P<quote>\")|(?P<space>[ \t\n\r]+)"
    r'|[^\\" \t\n\r]+'
)
_LOOSE_SPACE = Inline(Role.MARK)  # White space outside quotes: one space, or none at either end.
_REFERENCE = re.compile(r"\s*[@?](?:\S+/\S+|null|empty|[\w:.]+)\s*")
_DIRECTIVE = re.compile(r"(?<![\d%])%(?:\d+\$)?[-#+0,(]*\d*(?:\.\d+)?[sSdfxXbcegot]|%%|%\d+\$")
_BLOCK_ELEMENTS = "li", "ul", "p", "div"
_UNESCAPED = {"n": "\n", "t": "\t"}
_ESCAPES = str.maketrans(
    {"\\": r"\\", '"': r"\"", "'": r"\'", "\n": r"\n", "\t": r"\t", BARE_QUOTE: '"'}
)
_NEEDS_CODE = re.compile(r"[\0-\x1f\ufffe\uffff]|(?<= ) ")
_KEPT_SPACE = r"\u0020"


def read_pieces(xml: XmlSource, element: Element) -> Pieces:
    """Returns the text as the app sees it. It is empty if it only names another resource."""
    if _REFERENCE.fullmatch(xml.content(element)):
        return ()
    pieces = list(_unescaped(_flattened(xml, element)))
    if pieces and pieces[0] is _LOOSE_SPACE:
        del pieces[0]
    if pieces and pieces[-1] is _LOOSE_SPACE:
        del pieces[-1]
    joined = merged(" " if piece is _LOOSE_SPACE else piece for piece in pieces)
    return tuple(_join_surrogates(piece) if isinstance(piece, str) else piece for piece in joined)


def _flattened(xml: XmlSource, element: Element) -> Iterator[Piece]:
    for node in element.children:
        if isinstance(node, Text):
            yield _QUOTED_VALUE.sub(rf"{BARE_QUOTE}\1{BARE_QUOTE}", node.text)
        elif isinstance(node, Opaque):
            yield xml.opaque_span(node)
        elif node.name == "g":  # xliff:g marks what must stay.
            yield Inline(Role.WORD, xml.raw(node.start, node.end), xml.content(node))
        elif not node.children:
            role = Role.BREAK if node.name == "br" else Role.MARK
            yield Inline(role, xml.raw(node.start, node.end))
        else:
            opener, closer = xml.tag_spans(node, is_block=node.name in _BLOCK_ELEMENTS)
            yield opener
            yield from _flattened(xml, node)
            yield closer


def _unescaped(pieces: Iterator[Piece]) -> Iterator[Piece]:
    is_quoted = False
    for piece in pieces:
        if isinstance(piece, Inline):
            yield piece
            continue
        for token in _TOKEN.finditer(piece):
            if token["quote"]:
                is_quoted = not is_quoted
            elif token["code"]:
                yield chr(int(token["code"], 16))
            elif token["escaped"] is not None:
                yield _UNESCAPED.get(token["escaped"], token["escaped"])
            elif token["space"] and not is_quoted:
                yield _LOOSE_SPACE
            else:
                yield token[0]


def _join_surrogates(text: str) -> str:
    """Two escapes may be the halves of one character."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def write_pieces(pieces: Pieces, *, as_cdata: bool) -> str:
    """Returns the content of an element from which the app gets that text."""
    parts = []
    for index, piece in enumerate(pieces):
        if isinstance(piece, Inline):
            parts.append(piece.data)
            continue
        text = _escape(piece, is_first=index == 0, is_last=index == len(pieces) - 1)
        parts.append(cdata(text) if as_cdata else escaped(text))
    return "".join(parts)


def _escape(text: str, *, is_first: bool, is_last: bool) -> str:
    text = text.translate(_ESCAPES)
    text = _NEEDS_CODE.sub(lambda match: rf"\u{ord(match[0]):04x}", text)
    if is_first and text.startswith(("@", "?")):  # It would name another resource.
        text = "\\" + text
    if is_first and text.startswith(" "):
        text = _KEPT_SPACE + text[1:]
    if is_last and text.endswith(" "):
        text = text[:-1] + _KEPT_SPACE
    return text


def has_directive(pieces: Sequence[Piece]) -> bool:
    """Tells whether the text has a placeholder of Java's String.format."""
    texts = (piece if isinstance(piece, str) else piece.text for piece in pieces)
    return any(_DIRECTIVE.search(text) for text in texts)


def syntax_of(pieces: Sequence[Piece], *, is_formatted: bool) -> Syntax:
    """Only a resource that has a placeholder goes through String.format."""
    if not has_directive(pieces):
        return placeholders.NAMES
    texts = [piece for piece in pieces if isinstance(piece, str)]
    has_bare_per_cent = any("%" in _DIRECTIVE.sub("", text) for text in texts)
    if has_bare_per_cent and not is_formatted:
        return placeholders.USUAL
    return placeholders.JAVA
