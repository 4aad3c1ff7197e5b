"""The parser of Markdown, and the range of each inline span in what it parses."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from lenbeam.formats.markup.base import EMPHASIS
from lenbeam.formats.markup.structure import TEMPLATE, placed_span
from lenbeam.pieces import Placed, Role
from lenbeam.text.inline.placement import MOST_DEPTH

# CommonMark reads these as text, and GitHub or a site's generator does not.
_BREAKS = (
    r"\A\[[ xX]\](?=\s)",  # The box of a task.
    r"\A\[![\w-]+\][-+]?",  # The kind of an alert.
    r"\A\[\[?_?(?i:toc)_?\]\]?\Z",  # A table of contents.
    r"(?<!\S):::[^\n]*",  # The edge of a container.
    r"\{(?:#[\w-]|\.\w|:\s*[#.\w])[^{}\n]{0,200}(?<!#)\}",  # Attributes, as {#id .class}.
)
_MARKS = (
    r"\[\^[^\s\[\]]{1,99}\]",  # A footnote's.
    r"(?<![^\W_]):[a-z+][a-z\d_+-]{0,40}:(?![^\W_])",  # An emoji by its name.
)
_WORDS = (
    # A bare address. The parser has passed its scheme by the time that it tries this rule.
    r"(?<=[a-z]{2})://(?:[^\s<>\[\]()`]|\([^\s<>()]{0,200}\))+(?<![?!.,:;*_~'\"\u201c\u201d])",
    # Mathematics, in its five kinds of delimiter.
    r"\$\$[^$]+\$\$",
    r"\$`[^`]+`\$",
    r"(?<![A-Za-z\d$])\$(?![\s$])[^$`]{1,999}(?<![\s\\])\$(?!\d)",
    r"\\\((?=[^\n]{0,40}[\\^_=](?!\)))(?:(?!\\\().){1,999}?\\\)",
    r"\\\[(?=[^\]]{0,200}(?:[\^=]|\\[a-z]))(?:(?!\\\[).){1,999}?\\\]",
    r"\[\[[^\[\]\n]{1,200}\]\](?![(\[])",  # A wiki's link.
    r"(?<![\w/])(?:@[A-Za-z][\w/-]*(?<!_)|#\d+\b)",  # A user or an issue.
)
_EXTENSION = re.compile(
    f"(?P<apart>{'|'.join(_BREAKS)})|(?P<mark>{'|'.join(_MARKS)})|{'|'.join(_WORDS)}|{TEMPLATE}",
    re.DOTALL,
)
_FILE_NAME = re.compile(r"\[([\w-]{0,99}[./][\w./-]{1,200})\]")
_SCHEME = re.compile(r"[A-Za-z]*\Z")
_LONGEST_SCHEME = 20

InlineRule = Callable[[StateInline, bool], bool]


@functools.cache
def parser() -> MarkdownIt:
    """Returns a parser that finds only the blocks. `spans_in` parses the text of one."""
    options = {"maxNesting": MOST_DEPTH, "strikethrough_single_tilde": True}
    markdown = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    markdown.use(footnote_plugin, inline=False, move_to_end=False)
    markdown.use(admon_plugin)
    markdown.use(amsmath_plugin)
    markdown.use(dollarmath_plugin, allow_blank_lines=False)
    markdown.disable(["inline", "text_join", "footnote_ref", "math_inline"])
    # Every link counts, and its target stays as it is written.
    vars(markdown).update(validateLink=lambda url: True, normalizeLink=str)

    rules = markdown.inline.ruler
    rules.after("text", "extension", _noting_its_end(_extension))
    for name in ("newline", "escape", "link", "image", "autolink", "html_inline"):
        rules.at(name, _noting_its_end(getattr(rules_inline, name)))
    rules.at("backticks", _noting_its_end(rules_inline.backtick))
    # Each ruler fills a table on first use, which another thread could see half full.
    for ruler in markdown.core.ruler, markdown.block.ruler, rules, markdown.inline.ruler2:
        ruler.getRules()
    return markdown


def spans_in(text: str, offset: int, env: dict[str, Any]) -> Iterator[tuple[Placed, Token]]:
    """Yields all but the plain text, with ranges that count from `offset`."""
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


def _extension(state: StateInline, silent: bool) -> bool:
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if match[0].startswith("[") and (silent or state.src.startswith("(", match.end())):
        return False  # It is a link, or would pass for one within a link's text.
    if not silent:
        state.push("extension", "", 0).meta["role"] = _role_of_extension(match)
    state.pos = match.end()
    return True


def _role_of_extension(match: re.Match[str]) -> Role:
    if match["apart"] or match["statement"]:
        return Role.BREAK
    return Role.MARK if match["mark"] else Role.WORD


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
        name = "a" if token.tag == "a" else EMPHASIS + token.tag
        return placed_span(role, start, end, name=name)
    if token.type in ("code_inline", "link_close"):
        return placed_span(Role.WORD, start, end, text=token.content)
    if token.type == "extension":
        role = token.meta["role"]
        is_emoji = role is Role.MARK and source.startswith(":")
        return placed_span(role, start, end, text=source if role is Role.WORD or is_emoji else "")
    return placed_span(Role.BREAK if token.type == "hardbreak" else Role.MARK, start, end)
