"""The syntax of the templates that make a page, and of the shortcodes in its text."""

from collections.abc import Iterator

from lenbeam._util.patterns import pattern
from lenbeam.pieces import Inline, Placed, Role
from lenbeam.text.inline.rules.breaks import FREEMARKER_BODY, TEMPLATE_STATEMENT

_IN_PARENTHESES = r"\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"


def _between(start: str, end: str, *, never: str = "(?!)") -> str:
    """Returns the pattern of a short piece of code between two marks."""
    return rf"{start}(?:(?!{start}|{never}).){{0,999}}?{end}"


# In all of these, a dot must match a line's end.
_STATEMENTS = (
    TEMPLATE_STATEMENT,
    _between(r"\{#", r"#\}", never="[{}]"),  # A comment.
    _between(r"\[%[- ]++[A-Z]{2}", r"%\]"),  # Of Template Toolkit.
    rf"</?@[A-Za-z]{FREEMARKER_BODY}(?<!/)>",  # A macro around some text.
)
_VALUES = (
    r"(?!\{\{\w+\}[^}])" + _between(r"\{\{", r"\}\}\}?"),
    _between("<%=", "%>", never="<%"),
    _between(r"\{!!", r"!!\}"),  # Of Blade.
    _between(r"\[%[- ]", r"%\]"),
    rf"<@[A-Za-z]{FREEMARKER_BODY}>",
    r"(?:\$\{(?!\{)|\{\$)[^{}\n]{1,200}+\}",  # Of FreeMarker, JSP and Smarty.
    rf"(?<![\w@])@{_IN_PARENTHESES}",  # Of Razor.
)
# No sentence runs across a statement.
TEMPLATE = f"(?P<statement>{'|'.join(_STATEMENTS)})|(?P<value>{'|'.join(_VALUES)})"

# A template is filled in before its HTML is read, so a < or a > in its code belongs to no tag.
_END_TAG = r"</\w"  # With one of these between them, two marks are only spoken of.
CODE_AMONG_TAGS = "|".join(
    [_between("<%", "%>", never=_END_TAG), _between(r"\{%", r"%\}", never=_END_TAG)]
)
CODE_IN_TAG = "|".join(
    [
        CODE_AMONG_TAGS,
        _between(r"<\?", r"\?>"),
        _between(r"\{\{", r"\}\}", never=_END_TAG),
        _between(r"\{!!", r"!!\}"),
        rf"</?[\#@][A-Za-z]{FREEMARKER_BODY}>",
        rf"@\w*+[ ]?{_IN_PARENTHESES}",
    ]
)

# A template's comment may hold tags.
_COMMENT_MARKS = [
    (r"\{#[\s-]", r"#\}"),  # Jinja and Twig.
    (r"\{\{!?--", r"--\}\}"),  # Handlebars and Blade.
    ("<%--", "--%>"),  # JSP and ASP.
    ("<#--", "-->"),  # FreeMarker.
    (r"@\*\s", r"\*@"),  # Razor.
    (r"\{\*\s", r"\*\}"),  # Smarty.
    (r"#\*\s", r"\*#"),  # Velocity.
]
_COMMENT = pattern(
    "|".join(rf"{start}(?:(?!{start}|{end})(?s:.))*+{end}" for start, end in _COMMENT_MARKS)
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
    r")(?P<opens>\s*+\{(?![{%#*!]))?"
    r"|(?P<brace>[{}])"
)
_HAS_DIRECTIVE = pattern(r"(?<![\w@])@[a-z{]")
# Those of Velocity and Leaf. Only in a page that has one of the first kind is #end no hashtag.
_HASH = "#(?<!</?#)"  # After a <, it is FreeMarker's.
_HASH_STATEMENT = pattern(
    rf"{_HASH}\{{?(?:if|elseif|for|foreach|set|parse|include|macro|define)\}}? ?{_IN_PARENTHESES}:?"
)
_HASH_DIRECTIVE = pattern(
    rf"{_HASH_STATEMENT.pattern}|{_HASH}(?:else:?|end(?:if|for)?|break|stop)(?!\w)"
    rf"|#\{{(?:else|end)\}}|{_HASH}[A-Za-z]\w*+{_IN_PARENTHESES}|(?m:^)[ \t]*+##[^\r\n]*+"
)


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
    statements = list(_COMMENT.finditer(text))
    if _HASH_STATEMENT.search(text):
        statements += _HASH_DIRECTIVE.finditer(text)
    for match in statements:
        spans.append(placed_span(Role.BREAK, offset + match.start(), offset + match.end()))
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
