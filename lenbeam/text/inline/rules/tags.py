"""Tags, which come in pairs around words."""

from lenbeam.text.inline.letters import LATIN
from lenbeam.text.inline.rules.rule import NAME, TAG, Rule, any_of

# Within quotation marks, a > does not end the tag.
_IN_TAG = any_of(r'"[^"<]{0,999}+"', r"""=(?:'[^']{0,99}+'|"[^"]{0,99}+")""", "[^<>]")
REST_OF_TAG = rf"(?:\s{_IN_TAG}{{0,999}}+|/)?>"  # After its name.
# In another script it must be closed, since Korean puts titles in these brackets.
_SURELY_TAG = (
    r"[/_\p{Latin}]"
    r"|[^<>]{1,999}+(?<=/)>"  # It closes itself.
    r"|(?P<element>\w++).{1,999}?</(?P=element)[>:.-]"
)

# With no closing tag in sight, any other word in brackets is prose, as [sic] and [applause] are.
_KNOWN_BRACKET_TAG = (
    r"(?:br|hr|\*|url|list|quote|center|spoiler|table|t[dhr]|[ou]l|li|gallery|[lr]b"
    r"|[a-z]++_\w++)\]"
    r"|(?<!\p{L}\[)[bius]\](?!\p{Ll})"  # But not within a word, as in file[s].
)
_BRACKET_NAME = r"(?P<name>[A-Za-z*][A-Za-z0-9_-]{0,40}+)"
_REST_OF_BRACKET_TAG = any_of(
    r"""(?:=| [A-Za-z_][\w-]*+=)(?:"[^"]{0,999}+"|[^\[\]"]){0,999}+\]""",  # It has settings.
    r" ?/\]",  # It closes itself.
    r"(?: [^\[\]]{1,200}+)?\](?=(?:[^\[]*+\[){1,20}?/(?P=name)\])",  # It is closed later.
)

_IN_LINK_ADDRESS = any_of(r"\{\{[^{}]{1,99}+\}\}", r"[^\s()]", r"\([^\s()]{0,99}+\)")
_LINK_TARGET = (
    rf"""\]\({_IN_LINK_ADDRESS}{{1,999}}+(?: "[^"]*+")?\)"""  # ](address "title")
    r"|\](?<= [^\[\]]{1,40}\])(?<=\[[^\[\]]{1,200}\])"  # After several words, unlike a[b][c],
    r"\[[A-Za-z][\w-]{0,40}+\]"  # a reference.
)
_BOLD_OPENS = rf"(?<!{LATIN}|\*)"
_EMPHASIS_MARK = r"(?P<name>[*_]|~~)"
_EMPHASIS_OPENS = r"(?<![^\s(])"
_EMPHASISED = r"\p{L}[\p{L}\p{M} ,'-]{0,99}\p{L}"
_EMPHASIS_ENDS = r"(?![^\s.,;:!?)])"

_ROLE = any_of(
    r":[a-z][\w+-]{0,30}(?::[\w+-]{1,30}){0,2}:",  # reST's
    r"\{[a-z][\w:-]{0,30}\}",  # MyST's
)
_ROLE_TARGET = r"\s<[^<>`]{1,999}+>`"
_TITLE_AND_TARGET = r"[^<>`]{1,200}?" + _ROLE_TARGET

RULES = {
    "tag": Rule(
        TAG,
        '<a href="/">here</a>',
        "<",
        rf"<(?={_SURELY_TAG})"
        r"(?P<closes>/)?(?P<name>[\p{L}_][\w:.-]{0,99}+)" + REST_OF_TAG,
    ),
    "tag with a value": Rule(  # Of Unity.
        TAG,
        "<color=red>",
        "<",
        "<"
        + any_of(
            r"(?P<name>[a-z][a-z-]{0,20}+)=[^<>]{1,200}+",
            r"#[0-9a-fA-F]{3,8}+(?=>[^<]{0,999}+</(?P<name>color)>)",  # <#f00>so</color>
        )
        + ">",
    ),
    "tag with a bare end": Rule(  # Of Unreal.
        TAG,
        "<Bold>so</>",
        "<",
        r"<(?P<name>)(?:(?P<closes>/)|[A-Za-z][^<>]{0,200}+(?=>[^<]{0,999}+</>))>",
    ),
    "numbered tag": Rule(TAG, "<0>so</0>", "<", r"<(?P<closes>/)?(?P<name>\d++)/?>"),  # Of React.
    "bracket tag": Rule(  # Of BBCode, or a shortcode.
        TAG,
        "[color=red]so[/color]",
        r"\[",
        rf"\[(?P<closes>/){_BRACKET_NAME}\]"
        rf"|\[(?={_KNOWN_BRACKET_TAG}){_BRACKET_NAME}\](?!\()"
        rf"|\[{_BRACKET_NAME}{_REST_OF_BRACKET_TAG}",
    ),
    "brace tag": Rule(  # Of Ren'Py.
        TAG,
        "{size=9}so{/size}",
        "[{]",
        r"\{(?P<closes>/)(?P<name>[a-z]{1,20}+)\}"
        r"|\{(?P<name>[a-z]{1,20}+)(?:=[^{}]{1,200}+)?\}"
        r"(?=(?:[^{]*+\{){1,20}?/(?P=name)\})",  # It is closed later.
    ),
    "subtitle style": Rule(TAG, r"{\i1}", "[{]", r"\{(?P<name>\\[ibus])(?:1|(?P<closes>0))\}"),
    "markdown link": Rule(
        TAG,
        "[the guide](guide.md)",
        r"[\[\]]",
        "(?P<name>)"
        + any_of(rf"!?\[(?=[^\[\]]{{1,999}}+(?:{_LINK_TARGET}))", f"(?P<closes>{_LINK_TARGET})"),
    ),
    # In these, an opening mark looks ahead for its partner, and a closing one looks back.
    "markdown bold": Rule(
        TAG,
        "**so**",
        r"\*\*",
        rf"{_BOLD_OPENS}(?P<name>\*\*)(?=[^\s*/][^*]{{0,200}}+(?<!\s)\*\*)"
        rf"|(?P<closes>(?P<name>\*\*))(?<={_BOLD_OPENS}\*\*[^\s*/][^*]{{0,200}}(?<!\s)\*\*)",
    ),
    "markdown emphasis": Rule(
        TAG,
        "_so_",
        r"[*_]|~~",
        rf"{_EMPHASIS_OPENS}{_EMPHASIS_MARK}(?={_EMPHASISED}(?P=name){_EMPHASIS_ENDS})"
        rf"|(?P<closes>{_EMPHASIS_MARK}){_EMPHASIS_ENDS}"
        rf"(?<={_EMPHASIS_OPENS}(?P=name){_EMPHASISED}(?P=name))",
    ),
    "titled role": Rule(
        TAG,
        ":ref:`the title <target>`",
        "`",
        "(?P<name>)"
        + any_of(
            f"{_ROLE}`(?={_TITLE_AND_TARGET})",
            f"(?<!`)`(?={_TITLE_AND_TARGET}_)",  # `the title <address>`_
            f"(?P<closes>{_ROLE_TARGET}(?:_{{1,2}}|(?<={_ROLE}`{_TITLE_AND_TARGET})))",
        ),
    ),
    # With no title, it has no words to translate.
    "role": Rule(NAME, ":doc:`install`", "`", rf"{_ROLE}`[^`]{{1,200}}+`"),
    # A format has taken the markup out of its text. What still looks like a tag is spoken of.
    "tag in text": Rule(NAME, "<div>", "<", r"</?\p{Latin}[\w:.-]{0,99}+/?>"),
}
