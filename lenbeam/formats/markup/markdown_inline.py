"""The parser of the text within Markdown's blocks, and the range of each span in that text."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from lenbeam._util.patterns import pattern
from lenbeam.formats.markup.base import EMPHASIS
from lenbeam.formats.markup.jsx import COMPONENT, JsxScanner
from lenbeam.formats.markup.markdown_dialects import IS_MDX
from lenbeam.formats.markup.templates import TEMPLATE, code_ends, placed_span
from lenbeam.pieces import Placed, Role
from lenbeam.text.inline.placement import MOST_DEPTH

ATTRIBUTES = "attributes"  # The `name` of a span such as {#id .class}.
MOST_BRACKETS = 6  # Within one another, in the text of a link.

_ATTRIBUTES = r"\{(?::\s*[#.\w]| ?(?:#[\w-]|\.\w|[\w-]+=))[^{}\n]{0,200}(?<!#)\}"
# No sentence runs into or out of a line that begins so, though its dialect may be unknown.
_SIGNS_OF_SYNTAX = r"::|//|%%|@@|;;|\.\. |\||[a-z][\w-]{0,40}+::? \S++$"

# CommonMark reads these as text, and GitHub or a site's generator does not.
_BREAKS = (
    r"\A\[[ xX]\](?=\s)",  # The box of a task.
    r"\A\[![\w-]+\][-+]?",  # The kind of an alert.
    r"\A\[\[?_?(?i:toc)_?\]\]?\Z",  # A table of contents.
    r"(?<!\S):::[^\n]*",  # The edge of a container.
    r"(?<=(?m:^)[ \t]{0,99}): ",  # It begins a definition or a caption.
    r"(?<!\S)\^[A-Za-z\d-]++(?m:$)",  # The id of a block.
    r"%%(?=\s)(?:(?!%%).){0,999}+%%",  # A comment of Obsidian.
    r"\{/\*(?:(?!\{/\*).){0,999}?\*/\}",  # One of MDX.
    rf"\n[ \t]*+(?m:(?=: |{_SIGNS_OF_SYNTAX}))",
)
_MARKS = (
    r"\[\^[^\s\[\]]{1,99}\]",  # A footnote's.
    r"(?<![^\W_]):[a-z+][a-z\d_+-]{0,60}:(?![^\W_])",  # An emoji by its name.
)
_WORDS = (
    # A bare address. The parser has passed its scheme by the time that it tries this rule.
    r"(?<=[a-z]{2})://(?:[^\s<>\[\]()`]|\([^\s<>()]{0,200}\))+(?<![?!.,:;*_~'\"\u201c\u201d])",
    # Mathematics, in its five kinds of delimiter.
    r"\$\$[^$]+\$\$",
    r"\$`[^`]+`\$",
    r"(?<![A-Za-z\d$])\$(?![\s$])[^$`]{1,999}(?<![\s\\])\$(?!\d)",
    r"\\\((?=\s|[^\n]{0,40}[\\^_=+](?!\)))(?:(?!\\\().){1,999}?\\\)",
    r"\\\[(?=\s|[^\]]{0,200}(?:[\^=]| \+ |\\[a-z]))(?:(?!\\\[).){1,999}?\\\]",
    r"!?\[\[[^\[\]\n]{1,200}\]\](?![(\[])",  # A wiki's link.
    r"\[![\w-]++(?=[ \[])(?:[^\[\]]|\[[^\[\]]{0,200}+\]){1,400}+\]",  # A file that is included.
    r"\[-?@[\w:.-]++[^\[\]]{0,200}+\](?![(\[])",  # A citation.
    r"\+\+[\w\"-]++(?:\+[\w\"-]++)*+\+\+",  # Keys to press.
    r"\{[a-z][\w:-]{0,30}+\}`[^`<]{1,200}+`",  # A role of MyST.
    r"(?<![\w:]):[a-z][\w-]{0,40}+\{[^{}\n]{1,200}+\}",  # A directive with no text.
    r"(?<![\w/])(?:@[A-Za-z][\w/-]*(?<!_)|#\d+\b)",  # A user or an issue.
    r"(?<![^\s(])#[a-z][\w/-]*+",  # A tag of Obsidian.
)
_EXTENSION = pattern(
    f"(?P<apart>{'|'.join(_BREAKS)})|(?P<attributes>{_ATTRIBUTES})|(?P<mark>{'|'.join(_MARKS)})"
    f"|{'|'.join(_WORDS)}|{TEMPLATE}",
    regex.DOTALL,
)
# Each has prose within it.
_IN_BRACKETS = r"\[(?P<inner>[^\[\]]{1,999}+)\]"
_PAIRS = (
    # A link whose target a template makes.
    rf"!?{_IN_BRACKETS}\([^()\n{{]{{0,200}}+\{{[{{%](?s:.){{0,300}}?[}}%]\}}[^()\n]{{0,200}}+\)",
    rf"{_IN_BRACKETS}{_ATTRIBUTES}",  # A span of Pandoc.
    rf"\^{_IN_BRACKETS}",  # A footnote.
    rf"(?<![\w:]):[a-z][\w-]{{0,40}}+{_IN_BRACKETS}(?:{_ATTRIBUTES})?",  # A directive.
    r"\{[a-z][\w:-]{0,30}+\}`(?P<inner>[^`<>]{1,200}?)\s*+<[^`<>]{1,200}+>`",  # A titled role.
    r"(?<![\w=^])(?P<sign>==|\^\^)(?P<inner>[^\s=^][^=^]{0,200}+)(?<!\s)(?P=sign)",  # A highlight.
)
_PAIR = pattern("|".join(_PAIRS))
_SYNTAX_LINE = pattern(rf"[ \t]*+(?:{_SIGNS_OF_SYNTAX})", regex.MULTILINE)

# It stops at each sign that a rule may begin with. Only the end of a long run of one can be markup.
_TEXT = re.compile(
    r"[^\n!#$%&*+:<=@\[\\\]^_`{~]+|(?P<sign>[!#$%&+:<=@\[^{])(?P=sign)*(?=(?P=sign){20})"
)
_TAG_START = pattern(r"<(?:/?[\p{L}_$][\w$.:-]*+(?=[\s/>]|\Z)(?<!:)|/?>)")
_SURELY_JSX = pattern(rf"</?(?:{COMPONENT})(?=[\s/>])|<\w[^<>]{{0,999}}?=\{{(?![{{%]\s)")
_FILE_NAME = re.compile(r"\[([\w-]{0,99}[./][\w./-]{1,200})\]")
_SCHEME = re.compile(r"[A-Za-z]*\Z")
_LONGEST_SCHEME = 20

InlineRule = Callable[[StateInline, bool], bool]


class _Scanned:
    """What is found out once about the text that is being parsed."""

    def __init__(self, text: str) -> None:
        self.jsx = JsxScanner(text)
        self.code_ends = code_ends(text)

    @classmethod
    def of(cls, state: StateInline) -> "_Scanned":
        scanned: _Scanned | None = state.env.get("scanned")
        if scanned is None or scanned.jsx.text is not state.src:
            scanned = state.env["scanned"] = cls(state.src)
        return scanned


@functools.cache
def parser() -> MarkdownIt:
    options = {"maxNesting": MOST_DEPTH, "strikethrough_single_tilde": True}
    markdown = MarkdownIt("commonmark", options).enable("strikethrough")
    # Every link counts, and its target stays as it is written.
    vars(markdown).update(validateLink=lambda url: True, normalizeLink=str)

    rules = markdown.inline.ruler
    rules.at("text", _text)
    for rule in _extension, _jsx, _code_in_tags:  # Each goes before the last.
        rules.after("text", rule.__name__, _noting_its_end(rule))
    for name in ("newline", "escape", "autolink", "html_inline"):
        rules.at(name, _noting_its_end(getattr(rules_inline, name)))
    for name in ("link", "image"):
        rules.at(name, _if_brackets_close(_noting_its_end(getattr(rules_inline, name))))
    rules.at("backticks", _noting_its_end(rules_inline.backtick))
    rules.after("image", "pair", _pair)
    # Each ruler fills a table on first use, which another thread could see half full.
    for ruler in rules, markdown.inline.ruler2:
        ruler.getRules()
    return markdown


def spans_in(text: str, offset: int, env: dict[str, Any]) -> Iterator[tuple[Placed, Token]]:
    """Yields all but the plain text, with ranges that count from `offset`.

    The content of a token html_inline has no JavaScript. That of a token "fault" says what MDX
    cannot parse.
    """
    tokens = iter(parser().inline.parse(text, parser(), env, []))
    start = 0
    last_end = 0
    for token in tokens:
        # A backslash before a letter is no escape, and the letter may begin an address.
        is_false_escape = token.type == "text_special" and token.content == token.markup
        if token.type == "text" or is_false_escape:
            start += len(token.content)
            continue
        if token.type == "link_open" and _shows_its_target(token, text, start):
            token = _whole_link(tokens)
        elif token.type == "extension" and text.startswith("://", start):
            scheme = _SCHEME.search(text, max(last_end, start - _LONGEST_SCHEME), start)
            start = scheme.start() if scheme else start
        end = token.meta.get("end", start + (len(token.markup) or 1))
        yield _placed(token, text[start:end], offset + start, offset + end), token
        start = last_end = end


def _noting_its_end(rule: InlineRule) -> InlineRule:
    """markdown-it's inline tokens have no ranges. Their ends are enough to find those."""

    def run(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        matched = rule(state, silent)
        if matched and len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return run


def _if_brackets_close(rule: InlineRule) -> InlineRule:
    """markdown-it takes long to find that a bracket opens no link."""
    within = r"[^\[\]\\`]++|\\.|(?P<ticks>`++)(?:[^`]++|(?!(?P=ticks)(?!`))`++){0,9}+(?P=ticks)|`++"
    brackets = rf"\[(?:{within})*+\]"
    for _ in range(MOST_BRACKETS):
        brackets = rf"\[(?:{within}|{brackets})*+\]"
    label = pattern(f"!?{brackets}", regex.DOTALL)

    def run(state: StateInline, silent: bool) -> bool:
        if state.src[state.pos] not in "![" or not label.match(state.src, state.pos):
            return False
        return rule(state, silent)

    return run


def _text(state: StateInline, silent: bool) -> bool:
    match = _TEXT.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.append_pending(match[0])
    state.pos = match.end()
    return True


def _take(state: StateInline, silent: bool, end: int, role: Role, name: str = "") -> bool:
    if not silent:
        state.push("extension", "", 0).meta.update(role=role, name=name)
    state.pos = end
    return True


def _extension(state: StateInline, silent: bool) -> bool:
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if not match:
        return _ends_syntax_line(state) and _take_line_break(state, silent)
    if match[0].startswith("[") and (silent or state.src.startswith("(", match.end())):
        return False  # It is a link, or would pass for one within a link's text.
    if match["apart"] or match["statement"] or match["attributes"]:
        name = ATTRIBUTES if match["attributes"] else ""
        return _take(state, silent, match.end(), Role.BREAK, name)
    return _take(state, silent, match.end(), Role.MARK if match["mark"] else Role.WORD)


def _ends_syntax_line(state: StateInline) -> bool:
    if state.src[state.pos] != "\n":
        return False
    return bool(_SYNTAX_LINE.match(state.src, state.src.rfind("\n", 0, state.pos) + 1))


def _take_line_break(state: StateInline, silent: bool) -> bool:
    end = state.pos + 1
    while end < state.posMax and state.src[end] in " \t":
        end += 1
    return _take(state, silent, end, Role.BREAK)


def _code_in_tags(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "{[" or silent:
        return False
    end = _Scanned.of(state).code_ends.get(state.pos)
    return end is not None and end <= state.posMax and _take(state, silent, end, Role.WORD)


def _jsx(state: StateInline, silent: bool) -> bool:
    """Takes a tag or an expression of MDX. In other Markdown, it takes only what is surely JSX."""
    text, start = state.src, state.pos
    is_expression = text[start] == "{"
    if not is_expression and (text[start] != "<" or not _TAG_START.match(text, start)):
        return False
    is_mdx = state.env.get(IS_MDX)
    if not is_mdx and not _SURELY_JSX.match(text, start):
        return False
    scanner = _Scanned.of(state).jsx
    end = scanner.end(start)
    if end is None or end > state.posMax:
        if is_mdx and not silent:
            cause = "a { that is not closed" if is_expression else "a tag that is malformed"
            state.push("fault", "", 0).content = f"has {cause}; in text, write \\{text[start]}"
            state.pos += 1
        return state.pos > start
    if is_expression or text[start:end] in ("<>", "</>"):
        return _take(state, silent, end, _role_of_expression(text[start:end]))
    if not silent:
        state.push("html_inline", "", 0).content = scanner.masked(start, end)
    state.pos = end
    return True


def _role_of_expression(source: str) -> Role:
    if source.startswith(("<", "{#", "{.", "{%")):
        return Role.BREAK
    if source.startswith("{/*"):
        return Role.ANCHOR
    return Role.MARK if source in ("{' '}", '{" "}') else Role.WORD


def _pair(state: StateInline, silent: bool) -> bool:
    match = None if silent else _PAIR.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    outer_end = state.posMax
    state.pos, state.posMax = match.span("inner")
    state.push("pair_open", "span", 1).meta["end"] = state.pos
    state.md.inline.tokenize(state)
    state.push("pair_close", "span", -1).meta["end"] = match.end()
    state.pos = match.end()
    state.posMax = outer_end
    return True


def _shows_its_target(link: Token, text: str, start: int) -> bool:
    """Tells whether its text is no prose, as in <https://example.org> and [A.md](docs/A.md)."""
    if link.markup == "autolink":
        return True
    name = _FILE_NAME.match(text, start)
    return name is not None and str(link.attrs["href"]).endswith(name[1])


def _whole_link(tokens: Iterator[Token]) -> Token:
    """Reads up to the end of a link, and returns its last token, which now stands for it all."""
    content = ""
    token = next(tokens)
    while token.type != "link_close":
        content += token.content
        token = next(tokens)
    token.nesting = 0
    token.content = content
    return token


def _placed(token: Token, source: str, start: int, end: int) -> Placed:
    if token.type in ("text_special", "softbreak"):
        return Placed(start, end, token.content or source)
    if token.nesting:
        role = Role.OPEN if token.nesting > 0 else Role.CLOSE
        name = token.tag if token.tag in ("a", "span") else EMPHASIS + token.tag
        return placed_span(role, start, end, name=name)
    if token.type in ("code_inline", "link_close"):
        return placed_span(Role.WORD, start, end, text=token.content)
    if token.type == "extension":
        role = token.meta["role"]
        is_shown = role is Role.WORD or (role is Role.MARK and source.startswith(":"))
        return placed_span(
            role, start, end, text=source if is_shown else "", name=token.meta["name"]
        )
    return placed_span(Role.BREAK if token.type == "hardbreak" else Role.MARK, start, end)
