"""The parser of Markdown, and the place of each inline span in what it parses."""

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

from lenbeam.formats.markup.html_text import TEMPLATE, Found, span
from lenbeam.pieces import Role
from lenbeam.text.inline.placement import MOST_DEPTH

# What CommonMark reads as text, and GitHub or a site's generator does not.
_KEPT = re.compile(
    r"(?P<apart>\A\[[ xX]\](?=\s)|\A\[![\w-]+\][-+]?|\A\[\[?_?(?i:toc)_?\]\]?\Z"
    r"|(?<!\S):::[^\n]*|\{(?:#[\w-]|\.\w|:\s*[#.\w])[^{}\n]{0,200}(?<!#)\})"
    r"|(?P<mark>\[\^[^\s\[\]]{1,99}\]|(?<![^\W_]):[a-z+][a-z\d_+-]{0,40}:(?![^\W_]))"
    r"|(?<=[a-z]{2})://(?:[^\s<>\[\]()`]|\([^\s<>()]{0,200}\))+(?<![?!.,:;*_~'\"\u201c\u201d])"
    r"|\$\$[^$]+\$\$|\$`[^`]+`\$|(?<![A-Za-z\d$])\$(?![\s$])[^$`]{1,999}(?<![\s\\])\$(?!\d)"
    r"|\\\((?=[^\n]{0,40}[\\^_=](?!\)))(?:(?!\\\().){1,999}?\\\)"
    r"|\\\[(?=[^\]]{0,200}(?:[\^=]|\\[a-z]))(?:(?!\\\[).){1,999}?\\\]"
    r"|\[\[[^\[\]\n]{1,200}\]\](?![(\[])|(?<![\w/])(?:@[A-Za-z][\w/-]*(?<!_)|#\d+\b)"
    rf"|{TEMPLATE}",
    re.DOTALL,
)
_FILE_NAME = re.compile(r"\[([\w-]{0,99}[./][\w./-]{1,200})\]")
_SCHEME = re.compile(r"[A-Za-z]*\Z")
Rule = Callable[[StateInline, bool], bool]


@functools.cache
def parser() -> MarkdownIt:
    """It parses only the blocks, unless it is given their text."""
    options = {"maxNesting": MOST_DEPTH, "strikethrough_single_tilde": True}
    md = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    md.use(footnote_plugin, inline=False, move_to_end=False).use(admon_plugin).use(amsmath_plugin)
    md.use(dollarmath_plugin, allow_blank_lines=False)
    md.disable(["inline", "text_join", "footnote_ref", "math_inline"])
    vars(md).update(validateLink=lambda url: True, normalizeLink=str)
    md.inline.ruler.after("text", "kept", _with_end(_kept))
    for name in ("newline", "escape", "link", "image", "autolink", "html_inline"):
        md.inline.ruler.at(name, _with_end(getattr(rules_inline, name)))
    md.inline.ruler.at("backticks", _with_end(rules_inline.backtick))
    for ruler in md.core.ruler, md.block.ruler, md.inline.ruler, md.inline.ruler2:
        ruler.getRules()  # It fills a table on first use, which another thread could see half full.
    return md


def _with_end(rule: Rule) -> Rule:
    """markdown-it's inline tokens have no places. Each one's end gives them all."""

    def run(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        if (matched := rule(state, silent)) and len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return run


def _kept(state: StateInline, silent: bool) -> bool:
    if not (match := _KEPT.match(state.src, state.pos, state.posMax)):
        return False
    if match[0][0] == "[" and (silent or state.src.startswith("(", match.end())):
        return False  # It is a link, or would pass for one within a link's text.
    if not silent:
        apart = match["apart"] or match["statement"]
        kind = Role.BREAK if apart else Role.MARK if match["mark"] else Role.WORD
        state.push("kept", "", 0).meta["role"] = kind
    state.pos = match.end()
    return True


def spans_in(text: str, offset: int, env: dict[str, Any]) -> Iterator[tuple[Found, Token]]:
    """All but the plain text, with places that count from `offset`."""
    md, start, done = parser(), 0, 0
    tokens = iter(md.inline.parse(text, md, env, []))
    for token in tokens:
        # A backslash before a letter is no escape, and the letter may begin an address.
        if token.type == "text" or (token.type == "text_special" and token.content == token.markup):
            start += len(token.content)
            continue
        if token.type == "link_open" and _shows_its_target(token, text, start):
            *held, token = _through_link(tokens)
            token.nesting, token.content = 0, "".join(each.content for each in held)
        elif token.type == "kept" and text.startswith("://", start):
            scheme = _SCHEME.search(text, max(done, start - 20), start)
            start = scheme.start() if scheme else start
        done = token.meta.get("end", start + (len(token.markup) or 1))
        yield _found(token, text[start:done], offset + start, offset + done), token
        start = done


def _shows_its_target(link: Token, text: str, start: int) -> bool:
    """As <https://example.org> and [NOTES.md](docs/NOTES.md) do."""
    name = _FILE_NAME.match(text, start)
    return link.markup == "autolink" or bool(name and str(link.attrs["href"]).endswith(name[1]))


def _through_link(tokens: Iterator[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        if token.type == "link_close":
            return


def _found(token: Token, own: str, start: int, end: int) -> Found:
    if token.type in ("text_special", "softbreak"):
        return Found(start, end, token.content or own)
    if token.nesting:
        name = "a" if token.tag == "a" else f"md-{token.tag}"
        return span(Role.MARK, start, end, f"<{name}>" if token.nesting > 0 else f"</{name}>")
    if token.type in ("code_inline", "link_close"):
        return span(Role.WORD, start, end, text=token.content)
    if token.type == "kept":
        kind = token.meta["role"]
        is_shown = kind is Role.WORD or (kind is Role.MARK and own[0] == ":")
        return span(kind, start, end, text=own * is_shown)
    return span(Role.BREAK if token.type == "hardbreak" else Role.MARK, start, end)
