"""The syntax of the templates that make a page, and of the shortcodes in its text."""

from collections.abc import Iterator

from lenbeam._util.patterns import pattern
from lenbeam.pieces import Inline, Placed, Role
from lenbeam.text.inline.grammar import TEMPLATE_STATEMENT

# No sentence runs across a statement or a comment.
TEMPLATE = (
    rf"(?P<statement>{TEMPLATE_STATEMENT}|\{{#(?:(?![{{}}]).){{0,999}}?#\}})"
    r"|(?P<value>\{\{(?!\w+\}[^}])(?:(?!\{\{).){0,999}?\}\}\}?|<%=(?:(?!<%).){0,999}?%>)"
)

_SHORTCODE = r"\[(?P<closes>/)?(?P<name>[A-Za-z][\w-]{0,40}+)(?:[ =][^\[\]]{0,999}+)?\](?!\()"
_ANY_SHORTCODE = pattern(_SHORTCODE)
_PAIRED_TAG = pattern(
    r"(?:\{%-?|\{\{[<%])\s*+(?P<closes>end|/\s*+)?(?P<name>[\w-]{1,40}+)"
    r"(?:(?!\{[{%])(?s:.)){0,999}?(?:%\}\}?|>\}\})"
    rf"|@(?P<closes>end)?(?P<name>php)\b|{_SHORTCODE}"
)
_HOLDS_CODE = pattern(
    r"\W++(?:[a-z]++[-_])?"
    r"(?:highlight|code|codeblock|sourcecode|prism|terminal|console|shell|command|output|comment|schema"
    r"|javascript|stylesheet|style|script|php|sql|json|yaml|img|embed"
    r"|katex|latex|math|mermaid|plantuml|graphviz|goat|chart|diagram)(?![a-z])"
    r"|\{\{<.*\s(?:code)?lang="
)

_IN_PARENTHESES = r"\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"
_CONDITION = rf"(?:\s+if)?\s*+{_IN_PARENTHESES}"
_KEYWORD = "if|else|elseif|unless|for|foreach|forelse|while|switch|case|defer|placeholder|loading"
# Those of Angular, Blade and Razor. The braces of their blocks are told from others by counting.
_DIRECTIVE = pattern(
    r"(?<![\w@])(?:"
    r"(?P<code>@(?:code|functions)?\s?(?=\{(?!\{)))"
    rf"|@(?:(?:{_KEYWORD}){_CONDITION}|[a-z]\w*+{_IN_PARENTHESES})"
    r"|@(?:else|end[a-z]++|csrf|break|continue|(?:default|empty|error|defer|placeholder|loading)"
    r"(?=\s*+\{))\b"
    r"|@let \w++ =[^;@]{1,999}+;"
    r"|(?m:^)@(?:model|using|page|inject|layout) [^\n]*+"
    rf"|(?<=\}}\s{{0,99}})else(?:{_CONDITION})?(?=\s*+\{{)"
    r")(?P<opens>\s*+\{(?![{%]))?"
    r"|(?P<brace>[{}])"
)
_HAS_DIRECTIVE = pattern(r"(?<![\w@])@[a-z{]")


def placed_span(role: Role, start: int, end: int, *, text: str = "", name: str = "") -> Placed:
    """Returns a span whose data is its own range in the file."""
    return Placed(start, end, Inline(role, (start, end), text, name=name))


def code_ends(text: str) -> dict[int, int]:
    """Returns the end of each pair of tags around code, as {% highlight %} is, by its start."""
    ends = {}
    starts: dict[str, int] = {}  # Of the last such tag of each name.
    for tag in _PAIRED_TAG.finditer(text):
        if not tag["closes"]:
            if _HOLDS_CODE.match(tag[0]):
                starts[tag["name"]] = tag.start()
        elif tag["name"] in starts:
            ends[starts.pop(tag["name"])] = tag.end()
    return ends


def template_spans(text: str, offset: int) -> list[Placed]:
    """Returns the spans that only the whole of a page shows. They may lie within one another."""
    spans = [*_shortcodes(text, offset), *_directives(text, offset)]
    for start, end in code_ends(text).items():
        is_inline = text.startswith("[", start) and "\n" not in text[start:end]
        spans.append(
            placed_span(Role.WORD if is_inline else Role.BREAK, offset + start, offset + end)
        )
    return spans


def _shortcodes(text: str, offset: int) -> Iterator[Placed]:
    """A word in brackets is a shortcode if the page closes it, as in [note]<p>…</p>[/note]."""
    if "[/" not in text:
        return
    tags = list(_ANY_SHORTCODE.finditer(text))
    closed = {tag["name"] for tag in tags if tag["closes"]}
    for tag in tags:
        if tag["name"] in closed:
            role = Role.CLOSE if tag["closes"] else Role.OPEN
            yield placed_span(
                role, offset + tag.start(), offset + tag.end(), name=f"[{tag['name']}"
            )


def _directives(text: str, offset: int) -> Iterator[Placed]:
    if not _HAS_DIRECTIVE.search(text):
        return
    opened = []  # What each open brace belongs to.
    for match in _DIRECTIVE.finditer(text):
        if not match["brace"]:
            yield placed_span(Role.BREAK, offset + match.start(), offset + match.end())
        if match["opens"] or match["brace"] == "{":
            opened.append(match)
        elif match["brace"] and opened:
            opener = opened.pop()
            if not opener["brace"]:
                start = opener.start() if opener["code"] else match.start()
                yield placed_span(Role.BREAK, offset + start, offset + match.end())
