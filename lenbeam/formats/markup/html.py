"""HTML pages and fragments."""

import re
from collections.abc import Iterator, Mapping

from lenbeam.formats.document import Unit, UnitResult, is_right_to_left
from lenbeam.formats.markup.html_text import MarkupDocument
from lenbeam.formats.splice import Edit
from lenbeam.text.inline import markup
from lenbeam.text.inline.spans import element_name

_CHARSET = re.compile(r"""(?i)(?:charset|encoding)\s*=\s*["']?(?!utf-?8)([\w.:-]+)""")


class Page(MarkupDocument):
    def units(self) -> Iterator[Unit]:
        self._read()
        self._tags: list[tuple[int, str, Mapping[str, markup.Attribute]]] = []
        yield from self._html_units(0, len(self._text))

    def _see(self, start: int, tag: str, values: Mapping[str, markup.Attribute]) -> None:
        name = element_name(tag)
        if markup.forbids_translation(values):
            if name in ("html", "body"):
                self._count("page forbids translation", "pages forbid translation")
        elif tag[1] != "/" and (name in ("html", "body", "meta") or "lang" in values):
            self._tags.append((start, tag, values))

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterator[Edit]:
        changed = not all(result.unchanged for _, result in pairs)
        if changed or not self._source.encoding.lower().startswith("utf-8"):
            yield from self._charsets()
        if changed and self._languages.target:
            yield from self._languages_and_directions()

    def _charsets(self) -> Iterator[Edit]:
        """The output is UTF-8."""
        ranges = [
            (start, start + len(tag))
            for start, tag, values in self._tags
            if tag[1:5].lower() == "meta" and ("charset" in values or "http-equiv" in values)
        ]
        if self._text.startswith("<?xml"):
            ranges.append((0, self._text.find(">")))
        for start, end in ranges:
            if found := _CHARSET.search(self._text, start, end):
                yield Edit(*found.span(1), "utf-8")

    def _languages_and_directions(self) -> Iterator[Edit]:
        """Of the page, and of each element that says it is in the source language."""
        source, target = self._languages.source, self._languages.tag()
        direction = "rtl" if is_right_to_left(target) else "ltr"
        for start, tag, values in self._tags:
            name = element_name(tag)
            language = values["lang"].text.lower().split("-")[0] if "lang" in values else None
            wanted = {"lang": target, "xml:lang": target, "dir": direction}
            if name == "meta":
                is_language = "content-language" in tag.lower() and "http-equiv" in values
                wanted = {"content": target} if is_language else {}
            elif name != "html" and language != source and (language or name != "body"):
                continue
            for key in wanted.keys() & values.keys():
                if (value := values[key]).text.lower() != "auto":
                    new = wanted[key] if value.quote else f'"{wanted[key]}"'
                    if value.quote or value.text:
                        yield Edit(start + value.start, start + value.end, new)
            lacks = ["lang"] * (name == "html") + ["dir"] * (direction == "rtl" and name != "meta")
            added = "".join(f' {key}="{wanted[key]}"' for key in lacks if key not in values)
            if added and (name == "html" or language):
                yield Edit(start + 1 + len(name), start + 1 + len(name), added)
