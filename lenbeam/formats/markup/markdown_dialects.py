"""The parser of Markdown's blocks, with those that the generators of sites add to CommonMark.

A line that a block's syntax needs is a block of its own, so no paragraph can swallow it. Besides
markdown-it's own tokens, there are these:

    title_open  The next token is prose within such a line. Its meta "tail" is the distance from
                its start to the end of the line.
    jsx         Lines that hold only tags and expressions.
    fault       What MDX cannot parse. Its content is the cause.
"""

import functools
import re
from typing import Any

import regex
from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin

from lenbeam._util.patterns import pattern
from lenbeam.formats.markup.jsx import COMPONENT, JsxScanner
from lenbeam.formats.markup.templates import code_ends
from lenbeam.text.inline.placement import MOST_DEPTH

INDENT = 4  # Of the body of a tab.
IS_MDX = "is_mdx"  # A key of the parser's `env`.

# MyST's directives. The first take a title, and the second a file, a number or nothing.
_TITLED = (
    "admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning|todo"
    "|card|grid-item-card|dropdown|tab-item|tab|margin|sidebar|topic|rubric|table|list-table"
)
_UNTITLED = (
    "figure|figure-md|image|grid|grid-item|tab-set|card-carousel|container|div|only|toggle|glossary"
    "|epigraph|highlights|pull-quote|versionadded|versionchanged|deprecated"
)
_MYST_PROSE = rf"\{{(?:(?:{_TITLED})\}}\s*+(?P<title>.+?)?|(?:{_UNTITLED})\}}.*)"
_ATTRIBUTES = r"(?:\s*\{[^{}]*+\})?"

# Each is a whole line. The group `title` is prose, and options may follow one that `opens`.
_LINES = (
    rf"(?P<opens>:::++|(?P<fence>```++|~~~++)) ?{_MYST_PROSE}",
    # Any other directive of MyST, such as {math}, holds no prose.
    r"(?P<verbatim>:::++) ?\{[a-z][\w:-]*+\}.*",
    # A container of Docusaurus, VitePress, Pandoc or Nuxt, or an entry of mkdocstrings.
    r"(?P<opens>:::++ *+|::(?=[a-z]))[\w.-]++"
    rf"(?:\[(?P<title>.+)\]| ++(?P<title>[^\s={{:][^={{]*?)(?: *:::+)?){_ATTRIBUTES}",
    r"(?P<opens>:::++|::(?=[a-z]|\s*+$)).*",
    # A block of MkDocs, and a tab.
    r"(?P<opens>///++)(?: *+(?:html\b.*|[\w-]++(?: *+\| *+(?P<title>[^<>^#].*?)| *+\|.*)?))?",
    r'===[!+]{0,2} ++"(?P<title>.*)"(?P<indents>)',
    # A file that MkDocs, VitePress or Microsoft Learn includes.
    r"(?P<verbatim>-+8<-+)|;*+-+8<-+ .*|<<< .*|\{[!*].*[!*]\}|\[![\w-]++[ \[].*\]|@\[\w++\]\(.*\)",
    r"\*\[[^\]]++\]: ?(?P<title>.*?)",  # An abbreviation.
    r"\[[^\]^]++\]: *+\S*?\{[{%].*",  # A link's definition, whose target a template makes.
    r"\[/[\w-]++\]|\[[\w-]++(?:=| [\w-]++=)[^\[\]]*+\]|\[(?P<shortcode>[\w-]++)\]",
    r"(?P<verbatim>%%)",  # A comment of Obsidian.
)
# These do not end a paragraph.
_FIRST_LINES = (
    r"\[![\w-]++(?:\|[^\]]*+)?\](?![(\[])[-+]? *+(?P<title>.*?)",  # A callout.
    r"% .*",  # A comment of MyST.
)
_LINE = pattern(rf"(?:{'|'.join(_LINES)})\s*+")
_FIRST_LINE = pattern(rf"(?:{'|'.join(_LINES + _FIRST_LINES)})\s*+")
_OPTION = pattern(r":[\w-]++:(?:\s.*)?")
_SETTING = pattern(r"[a-z_][\w-]*+:(?:\s.*)?")
_MATHEMATICS = pattern(r"\\\[[ \t]*+\n(?:(?!\\[\[\]]|\n[ \t]*+\n)(?s:.))*+\\\][ \t]*+(?=\n|\Z)")

# In a file that may not be MDX, a sentence may begin with "import".
_SURELY_STATEMENT = pattern(
    r"""import\s++(?:["']|(?:[\w$]++\s*+,\s*+)?\{|[\w$*, ]+? from\s++["'])"""
    r"|export\s++(?:[{*]|default\s++(?:function|[\w$]++[;(]|[({\[])|(?:const|let|var)\s++[\w$]++\s*+="
    r"|(?:async\s++)?function\s++[\w$]++\()"
)
_SURELY_JSX = pattern(
    rf"<(?P<name>{COMPONENT})(?=[\s/>])|</(?:{COMPONENT})>|\{{/\*"
    r"|<\w[^<>]{0,999}?(?:=\{(?![{%]\s)|\smarkdown(?:=|\s|>))"
)
_CLOSING_TAG = pattern(r"[<\[]/([\w.-]++)[>\]]")
_RAW_HTML = pattern(r"<!--|<(?:script|style|pre|textarea)\b(?![^<>]*+/>)")


class _State(StateBlock):
    """Within JSX, indentation means nothing, and a tag begins no block of HTML."""

    def __init__(self, text: str, env: dict[str, Any]) -> None:
        super().__init__(text, parser(), env, [])
        self.is_mdx = bool(env.get(IS_MDX))
        self.scanner = JsxScanner(text)
        self.component_end = 0  # Of the last outermost one.
        self.open_fences: list[str] = []  # Of MyST's directives.

    @functools.cached_property
    def code_ends(self) -> dict[int, int]:
        return code_ends(self.src)

    @functools.cached_property
    def last_closing_tags(self) -> dict[str, int]:
        """The start of the last one of each name."""
        return {match[1]: match.start() for match in _CLOSING_TAG.finditer(self.src)}

    def start_of(self, line: int) -> int:
        return self.bMarks[line] + self.tShift[line]

    def text_of(self, line: int) -> str:
        return self.src[self.start_of(line) : self.eMarks[line]].rstrip()

    def line_with(self, position: int, first_line: int) -> int:
        line = first_line
        while self.eMarks[line] < position:
            line += 1
        return line

    def is_jsx(self, line: int) -> bool:
        return self.is_mdx or self.bMarks[line] < self.component_end

    def is_code_block(self, line: int) -> bool:
        return not self.is_jsx(line) and super().is_code_block(line)


@functools.cache
def parser() -> MarkdownIt:
    # A level of a list is two of markdown-it's.
    markdown = MarkdownIt("commonmark", {"maxNesting": 2 * MOST_DEPTH + 10}).enable("table")
    markdown.use(footnote_plugin, inline=False, move_to_end=False)
    markdown.use(admon_plugin)
    markdown.use(amsmath_plugin)
    markdown.use(deflist_plugin)
    markdown.use(dollarmath_plugin, allow_blank_lines=False)
    markdown.use(myst_block_plugin).disable("myst_line_comment")  # It would take "%s files".
    # Every link counts, and its target stays as it is written.
    vars(markdown).update(validateLink=lambda url: True, normalizeLink=str)

    rules: Any = markdown.block.ruler  # Its rules are given a `_State`.
    ends_paragraphs = {"alt": ["paragraph", "reference", "blockquote"]}
    rules.before("table", "rest_of_admonition", _rest_of_admonition)
    rules.before("table", "statements", _statements)
    for rule in _syntax_line, _kept_lines, _jsx_lines:
        rules.before("table", rule.__name__, rule, ends_paragraphs)
    rules.at("html_block", _html_block, ends_paragraphs)
    rules.before("list", "indented_list", _indented_list)
    rules.before("lheading", "jsx_paragraph", _jsx_paragraph)
    rules.getRules()  # It fills a table on first use, which another thread could see half full.
    return markdown


def parse_blocks(text: str, env: dict[str, Any]) -> list[Token]:
    """Adds the definitions of links to `env`."""
    state = _State(re.sub(r"\r\n?", "\n", text), env)
    parser().block.tokenize(state, 0, state.lineMax)
    return state.tokens


def _syntax_line(state: _State, line: int, end_line: int, silent: bool) -> bool:
    if state.is_code_block(line):
        return False
    if not silent and state.open_fences and _closes(state.text_of(line), state.open_fences[-1]):
        state.open_fences.pop()
        state.line = line + 1
        return True
    syntax = _LINE if silent else _FIRST_LINE
    match = syntax.fullmatch(state.src, state.start_of(line), state.eMarks[line])
    if not match or (match["shortcode"] and match["shortcode"] not in state.last_closing_tags):
        return False
    if silent:
        return True

    state.line = line + 1
    if match["title"]:
        _push_title(state, line, match)
    if match["fence"]:
        state.open_fences.append(match["fence"])
    if match["opens"]:
        _skip_options(state, line, end_line)
    elif match["verbatim"]:
        _skip_past(state, match["verbatim"], end_line)
    elif match["indents"] is not None:
        _indented_body(state, state.sCount[line] + INDENT, end_line)
    return True


def _push_title(state: _State, line: int, match: regex.Match[str]) -> None:
    state.push("title_open", "", 1).map = [line, line + 1]
    title = state.push("inline", "", 0)
    title.content = match["title"]
    title.meta["tail"] = state.eMarks[line] - match.start("title")
    state.push("title_close", "", -1)


def _closes(text: str, marker: str) -> bool:
    return text.startswith(marker) and not text.removeprefix(marker).strip(marker[0])


def _skip_past(state: _State, marker: str, end_line: int) -> None:
    """Goes past the line that closes a block. With none, the marker was only a line of its own."""
    if state.src.find(marker, state.eMarks[state.line - 1]) < 0:
        return
    while state.line < end_line:
        state.line += 1
        if _closes(state.text_of(state.line - 1), marker):
            return


def _skip_options(state: _State, opening_line: int, end_line: int) -> None:
    """They are lines such as ":width: 9px", or YAML that is indented or between dashes."""
    indent = state.sCount[opening_line]
    if state.line < end_line and state.text_of(state.line) == "---":
        if state.line + 1 < end_line and _SETTING.fullmatch(state.text_of(state.line + 1)):
            state.line += 1
            _skip_past(state, "---", end_line)
        return
    option_indent = None
    while state.line < end_line and not state.isEmpty(state.line):
        text = state.text_of(state.line)
        own_indent = state.sCount[state.line]
        is_continuation = option_indent is not None and own_indent > option_indent
        if not is_continuation:
            if not (_OPTION.fullmatch(text) or (own_indent > indent and _SETTING.fullmatch(text))):
                return
            option_indent = own_indent
        state.line += 1


def _indented_body(state: _State, indent: int, end_line: int) -> None:
    state.push("body_open", "", 1).map = [state.line - 1, state.line]
    outer_indent = state.blkIndent
    state.blkIndent = indent
    state.md.block.tokenize(state, state.line, end_line)
    state.blkIndent = outer_indent
    state.push("body_close", "", -1)


def _rest_of_admonition(state: _State, line: int, end_line: int, silent: bool) -> bool:
    """The plug-in ends an admonition at two blank lines, and MkDocs does not."""
    follows_one = bool(state.tokens) and state.tokens[-1].type == "admonition_close"
    if not follows_one or not state.is_code_block(line):
        return False
    _indented_body(state, state.blkIndent + INDENT, end_line)
    return True


def _kept_lines(state: _State, line: int, end_line: int, silent: bool) -> bool:
    """Takes the code between a template's tags, and mathematics between \\[ and \\]."""
    start = state.start_of(line)
    end = None
    if state.src.startswith(("{", "["), start):
        end = state.code_ends.get(start)
    elif state.src.startswith("\\[", start):
        match = _MATHEMATICS.match(state.src, start)
        end = match.end() if match else None
    if end is None or end <= state.eMarks[line] or state.is_code_block(line):
        return False
    if not silent:
        state.line = min(state.line_with(end, line) + 1, end_line)
    return True


def _statements(state: _State, line: int, end_line: int, silent: bool) -> bool:
    """Takes MDX's imports and exports. Docusaurus has them in any Markdown."""
    start = state.bMarks[line]
    if state.level or not state.src.startswith(("import ", "export "), start):
        return False
    if not state.is_mdx and not _SURELY_STATEMENT.match(state.src, start):
        return False
    end = state.scanner.statements_end(start)
    if end is None:
        fault = state.push("fault", "", 0)
        fault.content = "has an import or an export with a bracket that is not closed"
        fault.map = [line, line + 1]
    state.line = end_line if end is None else state.line_with(end - 1, line) + 1
    return True


def _jsx_lines(state: _State, line: int, end_line: int, silent: bool) -> bool:
    """Takes the lines that have only tags and expressions. What lies between them is Markdown."""
    start = state.start_of(line)
    if not state.src.startswith(("<", "{"), start) or state.is_code_block(line):
        return False
    if not state.is_jsx(line) and not _begins_jsx(state, start):
        return False
    position = start
    while position < len(state.src) and state.src[position] != "\n":
        end = state.scanner.end(position)
        if end is None:
            return False
        position = state.skipSpaces(end)
    last_line = state.line_with(position, line)
    if last_line >= end_line or _RAW_HTML.match(state.src, start):
        return False
    if not silent:
        token = state.push("jsx", "", 0)
        token.content = state.getLines(line, last_line + 1, 0, False)
        token.map = [line, last_line + 1]
        state.line = last_line + 1
    return True


def _begins_jsx(state: _State, start: int) -> bool:
    """In a file that may not be MDX, it lasts to the end of a component."""
    match = _SURELY_JSX.match(state.src, start)
    if match and match["name"] and state.last_closing_tags.get(match["name"], 0) > start:
        state.component_end = state.src.find(f"</{match['name']}>", start)
    return match is not None


def _html_block(state: _State, line: int, end_line: int, silent: bool) -> bool:
    if state.is_jsx(line) and not _RAW_HTML.match(state.src, state.start_of(line)):
        return False
    return rules_block.html_block(state, line, end_line, silent)


def _indented_list(state: _State, line: int, end_line: int, silent: bool) -> bool:
    """markdown-it takes a later item that is indented as code for the rest of the one before."""
    if state.sCount[line] - state.blkIndent < INDENT:
        return False
    outer_indent = state.blkIndent
    state.blkIndent = state.sCount[line]
    is_list = rules_block.list_block(state, line, end_line, silent)
    state.blkIndent = outer_indent
    return is_list


def _jsx_paragraph(state: _State, line: int, end_line: int, silent: bool) -> bool:
    """Within JSX, a line that is indented as code may end a paragraph, and one in a tag may not."""
    if not state.is_jsx(line):
        return False
    outer_type = state.parentType
    state.parentType = "paragraph"
    enders = state.md.block.ruler.getRules("paragraph")
    has_long_tag = False
    end = line
    while end < end_line and not state.isEmpty(end):
        may_end = end > line and state.sCount[end] >= 0
        if may_end and any(rule(state, end, end_line, True) for rule in enders):
            break
        last_line = state.line_with(state.scanner.end(state.start_of(end)) or 0, end)
        has_long_tag = has_long_tag or last_line > end
        end = min(last_line + 1, end_line)
    state.parentType = outer_type
    is_ended = end < end_line and not state.isEmpty(end)
    if not has_long_tag and not (is_ended and state.sCount[end] - state.blkIndent >= INDENT):
        return False  # markdown-it's own rules will do.
    state.push("paragraph_open", "p", 1).map = [line, end]
    state.push("inline", "", 0).content = state.getLines(line, end, state.blkIndent, False)
    state.push("paragraph_close", "p", -1)
    state.line = end
    return True
