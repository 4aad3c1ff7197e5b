"""Finds the runs of text in a fragment of HTML or XML, and the tags within each."""

from collections.abc import Iterator

import regex

from lenbeam.text.patterns import pattern
from lenbeam.text.spans import Kind, Span, partners, role

# An unclosed comment or raw element runs to the end, as in a browser, and so is scanned only once.
_ANY = r"""<!--.*?(?:-->|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<[!?][^<>]*+>
    |</?[\p{L}_](?:[^<>=]|=\s*+(?:"[^"]{0,99999}+"|'[^']{0,99999}+')?)*+>"""
_RAW = r"<(?P<raw>script|style|textarea)\b.*?(?:</(?P=raw)\s*>|$)"
_TAGS = {
    name: pattern(source, regex.DOTALL | regex.IGNORECASE | regex.VERBOSE)
    for name, source in {"xml": _ANY, "html": f"{_RAW}|{_ANY}"}.items()
}
_KEPT = pattern(r"""(?i)\stranslate\s*=\s*["']?no\b|\sclass\s*=\s*["']?[^"'=]*\bnotranslate\b""")
_CODE = pattern("code|kbd|samp|tt|var|pre|math|svg")
_BLOCK = pattern(
    "address|article|aside|blockquote|body|br|button|caption|d[dlt]|details|dialog|div|fieldset"
    "|figcaption|figure|footer|form|h[1-6r]|head|header|html|legend|li|link|main|meta|nav|[ou]l"
    "|option|p|pre|rt|script|section|select|style|summary|table|t(?:body|foot|head|[dhr])|textarea"
    "|title"
)


def depth(text: str, format: str) -> int:
    """Of its most deeply nested pair of tags."""
    closes = partners([tag[0] for tag in _TAGS[format].finditer(text)])
    steps = sorted([*((index, 1) for index in closes), *((index, -1) for index in closes.values())])
    level = deepest = 0
    for _, step in steps:
        deepest = max(deepest, level := level + step)
    return deepest


def runs(text: str, format: str) -> Iterator[tuple[int, int, list[Span]]]:
    """The range of each run, and its inline tags. An element that must stay is one word."""
    tags = list(_TAGS[format].finditer(text))
    closes = partners([tag[0] for tag in tags])
    breaks = _html_breaks(tags) if format == "html" else _xml_breaks(text, tags, closes)
    start, spans, index = 0, list[Span](), 0
    while index < len(tags):
        tag, last = tags[index], index
        is_kept = _KEPT.search(tag[0]) or (format == "html" and _CODE.fullmatch(role(tag[0])[0]))
        if is_kept and index in closes:
            last = closes[index]
        if index in breaks:
            yield start, tag.start(), spans
            start, spans = tags[last].end(), []
        else:
            kind = Kind.WORD if last > index or tag[0].startswith("<![") else Kind.TAG
            spans.append(Span(tag.start() - start, tags[last].end() - start, kind))
        index = last + 1
    yield start, len(text), spans


def _html_breaks(tags: list[regex.Match[str]]) -> set[int]:
    names = (role(tag[0].replace("/>", ">"))[0] for tag in tags)
    return {index for index, name in enumerate(names) if _BLOCK.fullmatch(name)}


def _xml_breaks(text: str, tags: list[regex.Match[str]], closes: dict[int, int]) -> set[int]:
    """An element is a part of a sentence only if one that holds it has text of its own."""
    ends, parents = set(closes.values()), [-1]
    ancestors, has_text, done = {}, set(), 0
    for index, tag in enumerate([*tags, None]):
        if text[done : tag.start() if tag else None].strip():
            has_text.add(parents[-1])
        if index in ends:
            parents.pop()
        ancestors[index], done = parents[-1], tag.end() if tag else 0
        if index in closes:
            parents.append(index)
    for index in sorted(closes):
        if ancestors[index] in has_text:
            has_text.add(index)
    return {index for index in range(len(tags)) if ancestors[index] not in has_text}
