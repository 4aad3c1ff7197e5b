"""Finds the ends of JSX's tags and of JavaScript's expressions and statements, as MDX has them.

It reads no more of JavaScript than its strings, comments and brackets.
"""

from lenbeam._util.patterns import pattern

COMPONENT = r"[A-Z][a-z][\w.]*+|[A-Z]{2,}[a-z][\w.]*+"  # A name. <DIV> is old HTML.

# An apostrophe within a word is in the text of some element.
_NOT_CODE = (
    r"""(?<!\w)'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|`(?:[^`\\]|\\(?s:.))*+`"""
    r"|/\*(?s:.*?)(?:\*/|\Z)|(?<!:)//[^\n]*+|\\."
)
_BRACE = pattern(rf"{_NOT_CODE}|(?P<opens>\{{)|(?P<closes>\}})")
_BRACKET = pattern(
    rf"{_NOT_CODE}|(?P<opens>[{{(\[])|(?P<closes>[}})\]])|(?P<blank>\n[ \t]*+(?=\n))"
)
_TAG_START = pattern(r"<(?P<closes>/\s*+)?(?P<name>[\p{L}_$][\w$.:-]*+|(?=>))")
_PLAIN_ATTRIBUTES = pattern(r"""(?:[\s\w$.:@#=-]++|"[^"]*+"|'[^']*+')*+""")
_TAG_END = pattern(r"(?:/\s*+)?>")


class JsxScanner:
    """Each method takes a place in the text. It returns None if nothing whole begins there."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._brace_ends: dict[int, int] = {}
        self._is_all_scanned = False  # So many unclosed braces take no longer than one.

    def end(self, start: int) -> int | None:
        """Returns the end of a tag or of an expression."""
        if self.text.startswith("{", start):
            return self._expression_end(start)
        name = _TAG_START.match(self.text, start)
        position = name.end() if name else None
        while position is not None:
            attributes = _PLAIN_ATTRIBUTES.match(self.text, position)
            assert attributes  # It may be empty.
            if not self.text.startswith("{", attributes.end()):
                closing = _TAG_END.match(self.text, attributes.end())
                return closing.end() if closing else None
            position = self._expression_end(attributes.end())
        return None

    def statements_end(self, start: int) -> int | None:
        """Imports and exports end at the first blank line that lies in no bracket."""
        depth = 0
        for token in _BRACKET.finditer(self.text, start):
            depth += bool(token["opens"]) - bool(token["closes"])
            if token["blank"] and depth <= 0:
                return token.start()
        return len(self.text) if depth <= 0 else None

    def masked(self, start: int, end: int) -> str:
        """Returns a range of tags and expressions as HTML of the same length, with no code."""
        parts = []
        position = start
        while position < end:
            item_end = self.end(position) or position + 1
            is_tag = self.text.startswith("<", position) and item_end > position + len("<>")
            parts.append(
                self._masked_tag(position, item_end) if is_tag else " " * (item_end - position)
            )
            position = item_end
        return "".join(parts)

    def _masked_tag(self, start: int, end: int) -> str:
        parts = [self.text[start]]
        position = start + 1
        while position < end:
            plain = _PLAIN_ATTRIBUTES.match(self.text, position)
            if self.text.startswith("{", position):
                part = "{".ljust(self._brace_ends[position] - position, "_")
            else:
                part = plain[0] if plain and plain[0] else self.text[position]
            parts.append(part)
            position += len(part)
        return "".join(parts)

    def _expression_end(self, start: int) -> int | None:
        if start in self._brace_ends or self._is_all_scanned:
            return self._brace_ends.get(start)
        opened = []
        for token in _BRACE.finditer(self.text, start):
            if token["opens"]:
                opened.append(token.start())
            elif token["closes"]:
                self._brace_ends[opened.pop()] = token.end()
                if not opened:
                    return token.end()
        self._is_all_scanned = True
        return None
