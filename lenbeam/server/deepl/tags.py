"""DeepL's lists of tags, as markup that the library already treats that way.

A text's tags get marks before it is translated. The library gives each tag back as it was written,
so taking the marks out again restores them.
"""

import re
import secrets
from collections.abc import Iterable

TAG = re.compile(
    r"""<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)
    |<(?P<closes>/?)(?P<name>[^\W\d][^\s<>/]*+)(?P<rest>(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>)""",
    re.DOTALL | re.VERBOSE,
)
_WORD = f"x{secrets.token_hex(6)}"  # Random, so that no text has it.
KEEP = f' translate="no" {_WORD}'
BREAK = f"<br {_WORD}>"
INLINE = f"{_WORD}-"  # Before a name, so that HTML does not know it.


class TagRules:
    def __init__(
        self,
        format: str,
        ignore: list[str],
        splitting: list[str],
        non_splitting: list[str],
        outline: bool,
    ) -> None:
        self._is_xml, self._outline = format == "xml", outline
        self._ignore, self._splitting, self._inline = (
            set(map(self._name, _names(each))) for each in (ignore, splitting, non_splitting)
        )
        # Only in HTML does a tag's name decide whether a sentence ends there.
        self._by_name = bool(self._splitting or self._inline or not outline)
        self.format = "html" if self._by_name else format

    def mark(self, text: str) -> str:
        if not (self._by_name or self._ignore):
            return text
        is_renamed = self._by_name and self._is_xml
        structure = _structure(text) if is_renamed and self._outline else set()

        def marked(tag: re.Match[str]) -> str:
            if not tag["name"]:
                return tag[0]
            name = self._name(tag["name"])
            prefix = INLINE if is_renamed or name in self._inline else ""
            keep = KEEP if name in self._ignore and not tag["closes"] else ""
            own = f"<{tag['closes']}{prefix}{tag['name']}{keep}{tag['rest']}"
            splits = tag.start() in structure and name not in self._inline
            return f"{BREAK}{own}{BREAK}" if splits or name in self._splitting else own

        return TAG.sub(marked, text)

    def unmark(self, text: str) -> str:
        return text.replace(BREAK, "").replace(KEEP, "").replace(INLINE, "")

    def _name(self, name: str) -> str:
        return name if self._is_xml else name.lower()


def _names(given: Iterable[str]) -> list[str]:
    return [name for each in given for name in each.replace(",", " ").split()]


def _structure(text: str) -> set[int]:
    """Where the tags start whose element has no text beside it, or beside an ancestor."""
    parents: dict[int, int] = {}
    inside, has_text, done = [-1], set(), 0
    for tag in TAG.finditer(text):
        if text[done : tag.start()].strip():
            has_text.add(inside[-1])
        if tag["closes"] and len(inside) > 1:
            inside.pop()
        parents[tag.start()], done = inside[-1], tag.end()
        if tag["name"] and not tag["closes"] and not tag[0].endswith("/>"):
            inside.append(tag.start())
    if text[done:].strip():
        has_text.add(inside[-1])
    for start, parent in parents.items():
        if parent in has_text:
            has_text.add(start)
    return {start for start, parent in parents.items() if parent not in has_text}
