"""HTML and XML, as whole documents or as fragments."""

import re
from collections.abc import Iterator, Mapping

from lenbeam.formats.document import Unit, UnitResult, is_right_to_left
from lenbeam.formats.markup.base import MarkupDocument
from lenbeam.formats.markup.blocks import TagOutline
from lenbeam.formats.markup.tags import Attribute, Tag, forbids_translation
from lenbeam.formats.outline import Outline, on_their_lines
from lenbeam.formats.splice import Edit
from lenbeam.pieces import Role

_OTHER_CHARSET = re.compile(r"""(?i)(?:charset|encoding)\s*=\s*["']?(?!utf-?8)([\w.:-]+)""")


class Xml(MarkupDocument):
    """Any XML, or a fragment of it. All its text is prose, and none of its attributes."""

    is_html = False

    def units(self) -> Iterator[Unit]:
        self._read_page()
        yield from self._setting_units()
        yield from self._markup_units(self._start, len(self._text))

    def outline(self) -> Outline:
        self._read_page()
        return self.source_outline()

    def source_outline(self) -> Outline:
        stretches = list(on_their_lines(self._text, self._setting_parts()))
        stretches += self._markup_stretches(self._start, len(self._text))
        return TagOutline.of_text(self._text, stretches, self._source.bom)

    def _read_page(self) -> None:
        """Jekyll and Eleventy put front matter before HTML."""
        self._read()
        self._start = self._read_front_matter() if self.is_html else 0

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterator[Edit]:
        """The output is UTF-8, and must say so."""
        was_utf8 = self._source.encoding.lower().startswith("utf-8")
        if was_utf8 and not _is_translated(pairs):
            return
        for start, end in self._declarations():
            charset = _OTHER_CHARSET.search(self._text, start, end)
            if charset:
                yield Edit(*charset.span(1), "utf-8")

    def _declarations(self) -> Iterator[tuple[int, int]]:
        """Yields the range of each tag that may name the encoding."""
        if self._text.startswith("<?xml"):
            yield 0, self._text.find(">")


class Html(Xml):
    """HTML has attributes that are prose, and others that name its language."""

    is_html = True

    def units(self) -> Iterator[Unit]:
        self._declaring: list[tuple[Tag, Mapping[str, Attribute]]] = []
        yield from super().units()

    def _see_tag(self, tag: Tag, attributes: Mapping[str, Attribute]) -> None:
        if tag.role is Role.CLOSE:
            return
        if forbids_translation(attributes):
            if tag.name in ("html", "body"):
                self._count("page forbids translation", "pages forbid translation")
        elif tag.name in ("html", "body", "meta") or "lang" in attributes:
            self._declaring.append((tag, attributes))

    def _declarations(self) -> Iterator[tuple[int, int]]:
        yield from super()._declarations()
        for tag, attributes in self._declaring:
            if tag.name == "meta" and ("charset" in attributes or "http-equiv" in attributes):
                yield tag.start, tag.end

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterator[Edit]:
        yield from super()._other_edits(pairs)
        if self._languages.target and _is_translated(pairs):
            for tag, attributes in self._declaring:
                yield from self._language_edits(tag, attributes)

    def _language_edits(self, tag: Tag, attributes: Mapping[str, Attribute]) -> Iterator[Edit]:
        """Sets the language and the direction of the page, or of an element in its language."""
        target = self._languages.tag()
        if tag.name == "meta":
            if "http-equiv" in attributes and "content-language" in tag.text.lower():
                yield from _set_values(attributes, {"content": target})
            return

        language = attributes["lang"].value.lower().split("-")[0] if "lang" in attributes else None
        is_root = tag.name == "html"
        is_plain_body = tag.name == "body" and not language
        if not (is_root or is_plain_body or language == self._languages.source):
            return
        direction = "rtl" if is_right_to_left(target) else "ltr"
        yield from _set_values(attributes, {"lang": target, "xml:lang": target, "dir": direction})

        added = ""
        if is_root and "lang" not in attributes:
            added += f' lang="{target}"'
        if direction == "rtl" and "dir" not in attributes and not is_plain_body:
            added += ' dir="rtl"'
        if added:
            after_name = tag.start + 1 + len(tag.name)
            yield Edit(after_name, after_name, added)


def _is_translated(pairs: list[tuple[Unit, UnitResult]]) -> bool:
    return any(result.is_kept or not result.unchanged for _, result in pairs)


def _set_values(attributes: Mapping[str, Attribute], values: Mapping[str, str]) -> Iterator[Edit]:
    """Changes those that the tag has, unless they are left to the browser or have no value."""
    for name, value in values.items():
        attribute = attributes.get(name)
        if attribute is None or attribute.value.lower() == "auto":
            continue
        if attribute.quote:
            yield Edit(attribute.start, attribute.end, value)
        elif attribute.value:
            yield Edit(attribute.start, attribute.end, f'"{value}"')
