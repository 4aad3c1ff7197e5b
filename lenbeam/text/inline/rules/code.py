"""Code that its own signs set apart from prose."""

from lenbeam.languages import UNSPACED
from lenbeam.text.inline.letters import FIRST, LATIN, NEXT, OTHER
from lenbeam.text.inline.rules.rule import NAME, NAME_END, NAME_START, NO_PHRASE, Rule, any_of

_LITERALS = "true", "false", "null"
_LITERAL = any_of(*_LITERALS) + NAME_END
_ENDS_A_CLAUSE = r"[.,;)]|\Z"
_BEFORE_LITERAL = r"(?:\b(?:to|[Rr]eturns?|[Dd]efault:|to (?:true|false) or)|=)"
_BEFORE_PYTHON_LITERAL = r"(?:\b(?:to|is|or|be|[Rr]eturns?)|[Dd]efault:)"

_VALUE = any_of(
    r'"[^"]{0,200}+"',
    r"'[^']{0,200}+'",
    r"[A-Za-z0-9_#./:,=+*~-]{1,200}(?<![.,:]|-(?=\w))",  # A last mark is the sentence's.
)
_NUMBER_WITH_UNIT = r"-?\d[\d.]*+(?:px|r?em|pt|ms|v[hw])"
_SETTING = any_of(
    r"[a-z][a-z0-9]*+[A-Z_.][A-Za-z0-9_.-]*+: +[!-~]++",  # The key shows it.
    rf"[a-z][a-z0-9-]*+: +(?:{_LITERAL}|{_NUMBER_WITH_UNIT}|\d++|[#/][!-~]++)",  # The value.
    r"(?:layout|template|theme|slug|lang): +[a-z][a-z0-9_-]*+",  # Keys of front matter.
)
_MEDIA_TYPE = any_of(
    "text/(?:html|plain|css|csv|xml|javascript|markdown)",
    "application/(?:json|xml|pdf|zip|javascript)",
    "image/(?:png|jpeg|gif|webp|svg)",
    "(?:audio|video)/(?:mp4|mpeg|ogg|wav|webm)",
    "(?:application|multipart)/(?:x|vnd|octet|form)(?=[-.][a-z])",
)
# An ordinary colon touches what comes before it.
_BEFORE_ORDINARY_COLON = rf"""{LATIN}|{OTHER}|[:.!?%*>\p{{Pe}}]|[\w.!?]["'\p{{Pi}}\p{{Pf}}]"""
_MOUTH = rf"(?P<mouth>\w)(?P=mouth)*+{NAME_END}"  # Of an emoticon, such as :D or :DD.
_SIGNS_IN_BRACKETS = (
    r"!\w"  # [!note]
    r"|[^\s\[\]/]{0,200}+/[^\s\[\]]{0,200}+\]"  # [y/N]
    r"|[^\[\]=]{0,200}+="  # [size=3]
)

RULES = {
    "backticks": Rule(
        NAME,
        "`ls -l`",
        "`",
        r"(?<!\p{LC})"
        + any_of(
            r"`[^\s`']{1,200}+'(?=[\s.,;:!?)]|\Z)",  # GNU's messages quote a name as `this'.
            r"``?[^`]{1,200}+``?",
        ),
    ),
    "code element": Rule(
        NAME,
        "<kbd>Ctrl</kbd>",
        "<",
        r"<(?P<element>code|kbd|samp|tt)>[^<]{0,200}+</(?P=element)>",
    ),
    "code in bracket tags": Rule(
        NAME,
        "[code]a[0] = 1[/code]",
        r"\[",
        r"(?i:\[(?P<element>code|img|embed|video|youtube)(?:[= ][^\[\]]{0,200}+)?\]"
        r"(?:[^\[]++|\[(?!/?(?P=element))){0,40}+"  # All but another such tag.
        r"\[/(?P=element)\])",
    ),
    "snake case": Rule(
        NAME,
        "max_length",
        "_",
        rf"(?<!{LATIN})__[A-Za-z0-9_]++(?<=\w\w\w__)"  # __init__
        rf"|(?:{FIRST}(?:(?!_){NEXT})*+(?!(?<={OTHER})__[A-Za-z]))?"  # Up to the first underscore.
        rf"_{NEXT}++",
    ),
    "option": Rule(NAME, "--dry-run", "--", rf"(?<!{LATIN}|-)--[a-z](?:{LATIN}|-(?!{OTHER}))*+"),
    "colon name": Rule(
        NAME,
        ":attribute",
        ":[A-Za-z]",
        rf"(?<!{_BEFORE_ORDINARY_COLON}):(?!{_MOUTH})[A-Za-z]{LATIN}++:?",
    ),
    "special token": Rule(
        NAME,
        "<|im_end|>",
        r"[<\[]",
        r">>\w{1,99}<<"  # Marian's
        r"|\[(?:CLS|SEP|PAD|UNK|MASK)\]"  # BERT's
        r"|<\|\w{1,99}\|>",
    ),
    "substitution": Rule(  # Of reST.
        NAME, "|version|", "[|]", r"(?<![^\s(])\|[A-Za-z][\w-]{0,40}+\|_{0,2}(?![\w|])"
    ),
    "game variable": Rule(NAME, r"\V[12]", r"\[", r"\\[NnPpVv]\[\d{1,4}\]"),  # Of RPG Maker.
    "double brackets": Rule(NAME, "[[Main page]]", r"\[", rf"\[\[{NO_PHRASE}[^\[\]]{{1,200}}+\]\]"),
    "word in brackets": Rule(  # Of Ren'Py, or a shortcode.
        NAME,
        "Hello, [name]",
        r"\[",
        rf"(?<!{LATIN}|[\[\]])"
        r"(?!\A\[[a-z]++\]\Z)"  # Alone, as [source] is, such a word is a label.
        r"\[[a-z][A-Za-z0-9_.-]{1,60}+(?:[!:]\S{1,9}?)?\]"
        r"(?![(\[])",  # Or it is a link's text.
    ),
    "brackets with signs": Rule(
        NAME,
        "[y/N]",
        r"\[",
        rf"\[(?=[ -~\p{{Latin}}]){NO_PHRASE}(?={_SIGNS_IN_BRACKETS})"
        r"(?:[^\[\]]|\[[^\[\]]{0,200}+\]){1,400}+\]",
    ),
    "media type": Rule(
        NAME,
        "image/svg+xml",
        r"/(?<=(?:text|application|image|audio|video|multipart)/)",
        rf"{NAME_START}{_MEDIA_TYPE}(?:[-+.][a-z0-9]++)*+{NAME_END}",
    ),
    "assignment": Rule(
        NAME, "size=large", "=", rf"{NAME_START}[A-Za-z][A-Za-z0-9_.-]{{0,60}}+={_VALUE}"
    ),
    "setting": Rule(  # A whole line.
        NAME,
        "- width: 20px",
        r": (?<=\A[\s:-]{0,20}[a-z][\w.-]{0,99}: )",
        rf"\A[\s:-]{{0,20}}+{_SETTING}\s*+\Z",
    ),
    "setting in prose": Rule(
        NAME,
        "Add debug: true to it",
        _LITERALS,
        rf"{NAME_START}[a-z][A-Za-z0-9_.-]{{0,60}}+: {_LITERAL}"
        rf"(?={_ENDS_A_CLAUSE}| ?[^ -~]| (?:to|in|if|and)\b)",
    ),
    "literal": Rule(  # Where it cannot be the English word.
        NAME,
        "Returns true if so",
        _LITERALS,
        rf"\A{_LITERAL}\Z"  # Alone.
        rf"""|(?<=["'(]){any_of(*_LITERALS)}(?=["')])"""  # In quotation marks.
        rf"|(?<=(?:{OTHER}|[{UNSPACED}]) ?){_LITERAL}(?! ?{LATIN})"  # Amid another script.
        rf"|(?<={_BEFORE_LITERAL} ){_LITERAL}"
        rf"(?={_ENDS_A_CLAUSE}| (?:to|if|when|by|or false|or true)\b)",
    ),
    "python literal": Rule(  # Within a sentence, the English word would have no capital.
        NAME,
        "It returns None here",
        r"[TFN](?:rue|alse|one)",
        rf"(?<={_BEFORE_PYTHON_LITERAL} )(?:True|False|None){NAME_END}(?! \p{{Lu}}|-)",
    ),
}
