"""The one grammar of what is not prose in a text: placeholders, tags, addresses, code and symbols.

`RULES` has a row for each form. A `Syntax` is a list of rows, in order: where two match at one
place, the earlier wins. To teach lenbeam a new form, add its row, and name it in each syntax that
has it. `_WORDS` and `_TAGS` reach plain text, and `_WORDS` every format's text too.

A span's open end is matched with letters.py, and never with `\\w` or `\\b`. Every repeat is bounded
or possessive, so that no text takes quadratic time.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED
from lenbeam.text.inline.letters import FIRST, IN_ADDRESS, LATIN, NEXT, OTHER, RUN_ON_NAME


class Meaning(Enum):
    """What the matches of a rule are.

    Attributes:
        PLACEHOLDER: A word that a program fills in. It may be a count, or positional, and two of
            them may serve as tags.
        NAME: Any other word that must stay, such as an address or code.
        TAG: It opens a pair, unless its group `closes` matches or it ends with />. Its group `name`
            says which pair.
        ANCHOR: It takes no room, and the model sees nothing of it.
        SYMBOL: It stands between words, and the model sees nothing of it.
        BREAK: No sentence runs across it.
        TEXT: It stays text, and no later rule looks into it.
    """

    PLACEHOLDER = auto()
    NAME = auto()
    TAG = auto()
    ANCHOR = auto()
    SYMBOL = auto()
    BREAK = auto()
    TEXT = auto()


class Rule(NamedTuple):
    """A row of RULES.

    Attributes:
        sign: What every match holds, and few texts do. It is a short pattern that begins with
            one of `_MAY_BEGIN_SIGN`, or else a list of plain strings.
    """

    meaning: Meaning
    sign: str | tuple[str, ...]
    pattern: str


PLACEHOLDER, NAME, TAG, ANCHOR, SYMBOL, BREAK, TEXT = Meaning

ENTITY = pattern(r"&#?\w{2,8};")
LINE_SPACE = pattern(r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
# These elements have no closing tag in HTML.
VOID_ELEMENT = pattern("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")

_NOT_WITHIN_WORD = "(?![a-z](?<=[A-Za-z].))"  # No rule begins there, so none need be tried.
# A search skips quickly to such a character. It leaves out the letters of most scripts, and a to z.
_MAY_BEGIN_SIGN = r"[^a-z\xc0-\u1fff\u3041-\u3296\u3400-\ud7ff ,]"
_ALNUM = r"[\p{Latin}\p{N}]"
# Three words in brackets are prose.
_NO_PHRASE = rf"(?!(?:[\p{{L}}\p{{M}}]++ ){{3}}|[{UNSPACED}]{{12}})"
_PICTURE = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
# As in $15, $5.99, $1 000, $1m and $1 million.
_REST_OF_PRICE = (
    r"[.,]?\d|\s\d{3}\b|(?i:(?:[kmb]|\s?[mbt]n)\b|[\s-](?:m|b|tr)ill?[ij]?(?:[o\u00f3]e?n|ard))"
)
_ATTRIBUTES = r"""\s(?:"[^"<]{0,999}+"|=(?:'[^']{0,99}+'|"[^"]{0,99}+")|[^<>]){0,999}+"""

# Where nothing says that a text is a format string, a space is no flag: "5% of" is prose.
_LIKELY_PRINTF = (
    r"%(?:\d+\$|\([\w. -]{1,99}\))?"  # Which value it takes.
    r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?"
    r"(?:<PRI\w{1,9}>|(?:hh|ll|[hlLqjzt])?[a-zA-Z@])"
)
_FLAGS = r"(?:\d+\$|\([^()]{0,99}\))?[-+ #0'I]*+"
_SIZE = r"(?:\d++|\*(?:\d+\$)?)?(?:\.(?:\d*+(?!\*)|\*(?:\d+\$)?))?"
_LENGTH = r"<PRI\w{1,12}>|(?:hh|ll|[hlLqjzZt])(?=[diouxXneEfFgGaAcs])"
_JAVA_CONVERSION = r"(?:[tT][a-zA-Z]|[a-zA-Z])"

# The names of code are in ASCII, so each ends where another script begins.
_PART = r"[A-Za-z0-9_]++(?:-[A-Za-z0-9_]++)*+"  # Of a path or a dotted name.
_NAME_START = rf"(?<![\p{{Latin}}0-9_./@]|(?<!{OTHER})-)"
_NAME_END = rf"(?!{LATIN})"
_LABEL = rf"{NEXT}(?:-*+{NEXT})*+"  # Of a domain.
_FILE_NAME = rf"(?:[.-]*+{NEXT})++"
_EXTENSION_IN_CAPITALS = "JPE?G|PNG|GIF|PDF|TXT|CSV|XML|ZIP|EXE|DLL|MP[34]|MOV|DOCX?|XLSX?"
_LITERAL = rf"(?:true|false|null){_NAME_END}"
_MEDIA_TYPE = (
    "text/(?:html|plain|css|csv|xml|javascript|markdown)|application/(?:json|xml|pdf|zip|javascript)"
    "|image/(?:png|jpeg|gif|webp|svg)|(?:audio|video)/(?:mp4|mpeg|ogg|wav|webm)"
    "|(?:application|multipart)/(?:x|vnd|octet|form)(?=[-.][a-z])"
)
_NUMBER_WITH_UNIT = r"-?\d[\d.]*+(?:px|r?em|pt|ms|v[hw])"
_VALUE = r"""(?:"[^"]{0,200}+"|'[^']{0,200}+'|[A-Za-z0-9_#./:,=+*~-]{1,200}(?<![.,:]|-(?=\w)))"""

# With no closing tag in sight, any other word in brackets is prose, as [sic] and [applause] are.
_KNOWN_BRACKET_TAG = (
    r"(?:br|hr|\*|url|list|quote|center|spoiler|table|t[dhr]|[ou]l|li|gallery|[lr]b"
    r"|[a-z]++_\w++)\]|(?<!\p{L}\[)[bius]\](?!\p{Ll})"
)
_BRACKET_NAME = r"[A-Za-z*][A-Za-z0-9_-]{0,40}+"
_BRACKET_SETTINGS = r"""(?:=| [A-Za-z_][\w-]*+=)(?:"[^"]{0,999}+"|[^\[\]"]){0,999}+"""
_LINK_TARGET = (
    r"""\]\((?:\{\{[^{}]{1,99}+\}\}|[^\s()]|\([^\s()]{0,99}+\)){1,999}+(?: "[^"]*+")?\)"""
    r"|\](?<= [^\[\]]{1,40}\])(?<=\[[^\[\]]{1,200}\])\[[A-Za-z][\w-]{0,40}+\]"
)
_EMPHASIS_OPENS = r"(?<![^\s(])"
_EMPHASISED = r"\p{L}[\p{L}\p{M} ,'-]{0,99}\p{L}"
_EMPHASIS_ENDS = r"(?![^\s.,;:!?)])"
_ROLE = r"(?::[a-z][\w+-]{0,30}(?::[\w+-]{1,30}){0,2}:|\{[a-z][\w:-]{0,30}\})"
_ROLE_TARGET = r"\s<[^<>`]{1,999}+>`"
_ROLE_TITLE = r"[^<>`]{1,200}?"
_PLURAL_RANGE = r"(?:\{ ?\d[\d, ]*+\}|[\[\]] ?(?:-?\d++|\*|-Inf) ?, ?(?:-?\d++|\*|\+?Inf) ?[\[\]])"
_DATE_FIELD = r"(?:Do|[Yy]{1,4}|M{1,5}|L{3,4}|d{1,4}|DD?|E{1,5}|c{3,4}|HH?|hh?|mm|ss|SSS)"
_DATE_JOINT = r"(?:[-/.,: ]{1,3}(?:'[^']{1,20}' ?)?|'[^']{1,20}'|[T\u5e74\u6708\ub144\uc6d4] ?)"
_SURE_DATE_FIELD = r"YY|MMM|MM[-/. ][dDyY]|[-/. ]MM|EEE|LLL|[-/.]yy|yy[-/.]|[Hh]:mm|mm:ss"
_DATE_LETTER = "[dDjlFMmnYyHhGgisAaEP]"  # As PHP and Django have them.

# Within quotation marks or parentheses, a > does not end one of its tags.
FREEMARKER_BODY = r"""(?:"[^"]{0,200}+"|\([^()]{0,200}+\)|[^<>]){0,400}+"""
# A template's tag that writes nothing itself. It is Jinja's, Liquid's, ERB's or Hugo's, or a block
# of Handlebars, Mustache, Go's templates, Svelte, Smarty, FreeMarker, Twine or Yarn.
TEMPLATE_STATEMENT = (
    r"\{%(?:(?!\{%)(?s:.)){0,999}?%\}"
    r"|<%(?![=\w])(?:(?!<%)(?s:.)){0,999}?%>"
    r"|\{\{[-~]?\s?(?:[<%#/^!>]|(?:else|end)\b(?![.,_])|(?:if|range|with|define|block)\s(?!\}))"
    r"(?:(?!\{\{)(?s:.)){0,999}?\}\}"
    r"|\{(?:[#/](?:if|each|await|key|snippet|foreach)|:?else|:then|:catch|(?:if|elseif|foreach)\s)"
    r"(?<!\w(?=\w))[^{}]{0,200}+\}"
    rf"|</?#(?![0-9a-fA-F]{{3,8}}>)[a-z]{FREEMARKER_BODY}>"
    r"|<<(?:/[a-z]++|else|endif|(?:if|elseif|set|jump|goto|for|switch|case) (?:(?!<<).){1,200}?)>>"
)

RULES = {
    # Placeholders, as they are recognised in any text.
    "per cent": Rule(PLACEHOLDER, "%%", r"%%[A-Za-z_]\w{0,99}+%%|(?<!\d)\d*+%%"),
    "apple plural": Rule(PLACEHOLDER, "#@", r"(?<!\d)%(?:\d\$)?#@\w{1,99}+@"),
    # After a digit, it must not begin a word, as it does in 20%of.
    "printf in prose": Rule(
        PLACEHOLDER, r"%[^\s,;]", rf"(?<!\d){_LIKELY_PRINTF}|{_LIKELY_PRINTF}(?!\p{{Latin}})"
    ),
    "per cent number": Rule(PLACEHOLDER, r"%[^\s,;]", rf"(?<!\d)%\d(?!\d){_NAME_END}"),
    "dollar name": Rule(PLACEHOLDER, "[$]", rf"\$[A-Za-z_]{LATIN}*+"),
    "dollar number": Rule(PLACEHOLDER, "[$]", rf"(?<![A-Z$])\$(?P<number>\d)(?!{_REST_OF_PRICE})"),
    "braces in prose": Rule(
        PLACEHOLDER,
        "[{]",
        rf"[$%#]?\{{{_NO_PHRASE}"
        r"(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){0,200}+\}",
    ),
    "template value": Rule(  # Of ERB, PHP, Template Toolkit, FreeMarker, Mailchimp and Make.
        PLACEHOLDER,
        r"<[%?#@]|</[#@]|\[%|\*\||\$\(",
        r"<%=(?:(?!<%).){1,200}?%>|<\?(?:php\b|=)(?:(?!<\?).){1,200}?\?>"
        r"|\[%[- ](?:(?!\[%).){1,200}?[- ]%\]|</?[#@][A-Za-z][^<>]{0,200}+>"
        r"|\*\|[A-Z][^|]{0,99}+\|\*|\$\([A-Za-z_][\w.]{0,99}+\)",
    ),
    # Placeholders of a syntax that a file declares.
    "likely printf": Rule(PLACEHOLDER, "%", rf"(?<![\d%]){_LIKELY_PRINTF}(?![\da-fA-F]%)"),
    "printf": Rule(PLACEHOLDER, "%", rf"%{_FLAGS}{_SIZE}(?:{_LENGTH})?(?:(?<=>)|[a-zA-Z@])"),
    "android": Rule(PLACEHOLDER, "%", rf"%(?:\d+\$)?[-#+0,(<]*+{_SIZE}{_JAVA_CONVERSION}"),
    "java": Rule(PLACEHOLDER, "%", rf"%(?:\d+\$)?[-#+ 0,(<]*+{_SIZE}{_JAVA_CONVERSION}"),
    "ruby": Rule(PLACEHOLDER, "%", rf"%{_FLAGS}{_SIZE}\{{\w++\}}|%<\w++>{_FLAGS}{_SIZE}[a-zA-Z]"),
    "per cent name": Rule(PLACEHOLDER, "%", r"%[A-Za-z_][A-Za-z0-9_.]{2,60}+%(?![sd]\b)"),
    "boost": Rule(PLACEHOLDER, "%", r"%\d++%|%\|[^|]{1,20}\|"),
    "pascal": Rule(PLACEHOLDER, "%", rf"%(?:(?:\d*+|\*):)?-?{_SIZE}[a-zA-Z]"),
    "gcc": Rule(PLACEHOLDER, "%", r"%[<>']|%(?:\d+\$)?[q+#lw]*+(?:\.[*\d$]++)?[a-zA-Z]"),
    "qt": Rule(PLACEHOLDER, "%", r"%L?(?:\d\d?|n)"),
    "smalltalk": Rule(PLACEHOLDER, "%", r"%\d"),
    "lisp": Rule(PLACEHOLDER, "~", r"~(?:[-+\d,vV#:@]|'.)*+[^~\s]"),
    "shell": Rule(PLACEHOLDER, "[$]", rf"\$(?:[A-Za-z_]{LATIN}*+|\{{\w++\}})"),
    "browser extension": Rule(PLACEHOLDER, "[$]", r"\$[\w@]++\$|\$\d"),
    "i18next link": Rule(PLACEHOLDER, "[$]", r"\$t\((?:[^()]|\([^()]{0,200}+\)){1,200}+\)"),
    "vue link": Rule(PLACEHOLDER, "@", rf"@(?:\.\w++)?:(?:\.*+{NEXT})++"),
    "braces": Rule(PLACEHOLDER, "[{]", r"\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}"),
    "word in braces": Rule(PLACEHOLDER, "[{]", r"\{\w++\}"),
    "double braces": Rule(PLACEHOLDER, "[{]", r"\{\{[^{}]{1,200}+\}\}"),
    "argument in braces": Rule(
        PLACEHOLDER, "[{]", r"[$%]?\{[\w.]*+(?:[,:!](?:[^{}]|\{[^{}]{0,99}+\}){0,200}+)?\}"
    ),
    # Other words that must stay.
    "address": Rule(
        NAME,
        r"://|\.(?<=www\.)|:(?<=mailto:)",
        rf"(?<!{LATIN})(?:[a-z]{{2,9}}://|www\.|mailto:)"
        rf"(?:(?![<>()]){IN_ADDRESS}|\((?:(?![()]){IN_ADDRESS}){{0,200}}+\))+"
        r"(?<![.,;:!?'\]\u2019]|-(?=\w))",
    ),
    "e-mail address": Rule(
        NAME, "@", rf"{FIRST}(?:{NEXT}|[.+-]){{0,63}}+@{_LABEL}(?:\.{_LABEL})++"
    ),
    "domain": Rule(
        NAME,
        r"\.(?:com|org|net|edu|gov|io)",
        rf"(?:{_NAME_START}|(?<=/))[a-z0-9][a-z0-9.-]{{0,99}}\.(?:com|org|net|edu|gov|io)"
        rf"{_NAME_END}(?:/++{_FILE_NAME})*+",
    ),
    # A backslash means a path, unless each one could be an escape such as \n.
    "windows path": Rule(
        NAME,
        r"\\",
        rf"(?:(?<![!#-&)-~\p{{Latin}}])|(?<={OTHER}-))(?!-)"
        r"(?:(?=[A-Za-z]:\\|(?:[!-\[\]-~\p{Latin}]|\\[nrt]){0,200}+\\(?!.\[\d)\S)"
        rf"|(?<!{OTHER}){OTHER}{{1,99}}+(?=\\(?![nrt]|.\[\d)\w))"
        rf"{IN_ADDRESS}+(?<![.,;:!?)']|-(?=\w))",
    ),
    "unix path": Rule(
        NAME,
        r"/(?<![A-Za-z0-9]/)",
        rf"(?<!{LATIN}|[/<])(?:(?<!{OTHER})|(?=[~.]*+/[A-Za-z]))(?:~|\.\.?)?"
        rf"/{_FILE_NAME}(?:/(?:{RUN_ON_NAME}(?:{_FILE_NAME})?|{_FILE_NAME}))++/?",
    ),
    "double brackets": Rule(NAME, r"\[", rf"\[\[{_NO_PHRASE}[^\[\]]{{1,200}}+\]\]"),
    # An ordinary colon touches what comes before it, and an emoticon has one letter, as :D or :DD.
    "colon name": Rule(
        NAME,
        ":[A-Za-z]",
        rf"""(?<!{LATIN}|{OTHER}|[:.!?%*>\p{{Pe}}]|[\w.!?]["'\p{{Pi}}\p{{Pf}}]):"""
        rf"(?!(?P<mouth>\w)(?P=mouth)*+{_NAME_END})[A-Za-z]{LATIN}++:?",
    ),
    "backticks": Rule(  # GNU's messages quote a name as `this'.
        NAME, "`", r"(?<!\p{LC})(?:`[^\s`']{1,200}+'(?=[\s.,;:!?)]|\Z)|``?[^`]{1,200}+``?)"
    ),
    "code element": Rule(NAME, "<", r"<(?P<element>code|kbd|samp|tt)>[^<]{0,200}+</(?P=element)>"),
    "snake case": Rule(
        NAME,
        "_",
        rf"(?<!{LATIN})__[A-Za-z0-9_]++(?<=\w\w\w__)"
        rf"|(?:{FIRST}(?:(?!_){NEXT})*+(?!(?<={OTHER})__[A-Za-z]))?_{NEXT}++",
    ),
    "option": Rule(NAME, "--", rf"(?<!{LATIN}|-)--[a-z](?:{LATIN}|-(?!{OTHER}))*+"),
    "special token": Rule(
        NAME, r"[<\[]", r">>\w{1,99}<<|\[(?:CLS|SEP|PAD|UNK|MASK)\]|<\|\w{1,99}\|>"
    ),
    "entity in a word": Rule(NAME, "&", rf"(?<={_ALNUM})(?!&nbsp;){ENTITY.pattern}(?={_ALNUM})"),
    "escaped ampersand": Rule(NAME, "&", r"&amp;|&#38;"),
    "role": Rule(NAME, "`", rf"{_ROLE}`[^`]{{1,200}}+`"),  # As :doc:`install` in reST.
    "substitution": Rule(NAME, "[|]", r"(?<![^\s(])\|[A-Za-z][\w-]{0,40}+\|_{0,2}(?![\w|])"),
    "code in bracket tags": Rule(
        NAME,
        r"\[",
        r"(?i:\[(?P<element>code|img|embed|video|youtube)(?:[= ][^\[\]]{0,200}+)?\]"
        r"(?:[^\[]++|\[(?!/?(?P=element))){0,40}+\[/(?P=element)\])",
    ),
    "game variable": Rule(NAME, r"\[", r"\\[NnPpVv]\[\d{1,4}\]"),  # As RPG Maker has them.
    # As Ren'Py's [name] and a shortcode. Alone, as [source] is, such a word is a label.
    "word in brackets": Rule(
        NAME,
        r"\[",
        rf"(?<!{LATIN}|[\[\]])(?!\A\[[a-z]++\]\Z)\[[a-z][A-Za-z0-9_.-]{{1,60}}+(?:[!:]\S{{1,9}}?)?\]"
        r"(?![(\[])",
    ),
    "handle": Rule(  # Also a value of Razor's.
        NAME, "@", rf"(?<!{LATIN}|@)@[A-Za-z_]{LATIN}++(?:\.[A-Za-z]{LATIN}++)*+"
    ),
    "media type": Rule(
        NAME,
        r"/(?<=(?:text|application|image|audio|video|multipart)/)",
        rf"{_NAME_START}(?:{_MEDIA_TYPE})(?:[-+.][a-z0-9]++)*+{_NAME_END}",
    ),
    # The rules of last resort, for syntax that has no row: what no language writes is not prose.
    "brackets with signs": Rule(
        NAME,
        r"\[",
        rf"\[(?=[ -~\p{{Latin}}]){_NO_PHRASE}"
        r"(?=!\w|[^\s\[\]/]{0,200}+/[^\s\[\]]{0,200}+\]|[^\[\]=]{0,200}+=)"
        r"(?:[^\[\]]|\[[^\[\]]{0,200}+\]){1,400}+\]",
    ),
    "assignment": Rule(NAME, "=", rf"{_NAME_START}[A-Za-z][A-Za-z0-9_.-]{{0,60}}+={_VALUE}"),
    "setting": Rule(  # A whole line, whose key or value is no word.
        NAME,
        r": (?<=\A[\s:-]{0,20}[a-z][\w.-]{0,99}: )",
        r"\A[\s:-]{0,20}+(?:[a-z][a-z0-9]*+[A-Z_.][A-Za-z0-9_.-]*+: +[!-~]++"
        rf"|[a-z][a-z0-9-]*+: +(?:{_LITERAL}|{_NUMBER_WITH_UNIT}|\d++|[#/][!-~]++)"
        r"|(?:layout|template|theme|slug|lang): +[a-z][a-z0-9_-]*+)\s*+\Z",
    ),
    "setting in prose": Rule(  # As "debug: true".
        NAME,
        ("true", "false", "null"),
        rf"{_NAME_START}[a-z][A-Za-z0-9_.-]{{0,60}}+: {_LITERAL}"
        r"(?=[.,;)]|\Z| ?[^ -~]| (?:to|in|if|and)\b)",
    ),
    "literal": Rule(  # Where it cannot be the English word.
        NAME,
        ("true", "false", "null"),
        rf"""\A{_LITERAL}\Z|(?<=["'(])(?:true|false|null)(?=["')])"""
        rf"|(?<=(?:{OTHER}|[{UNSPACED}]) ?){_LITERAL}(?! ?{LATIN})"
        rf"|(?<=(?:\b(?:to|[Rr]eturns?|[Dd]efault:|to (?:true|false) or)|=) ){_LITERAL}"
        r"(?=[.,;)]|\Z| (?:to|if|when|by|or false|or true)\b)",
    ),
    "python literal": Rule(  # Within a sentence, the English word would have no capital.
        NAME,
        r"[TFN](?:rue|alse|one)",
        rf"(?<=(?:\b(?:to|is|or|be|[Rr]eturns?)|[Dd]efault:) )(?:True|False|None){_NAME_END}"
        r"(?! \p{Lu}|-)",
    ),
    # As settings.ini, src/main.c, .gitignore, os.path and Acme.Web.App, but not e.g. or "said.The".
    "dotted name": Rule(
        NAME,
        r"\.(?:[A-Za-z][A-Za-z0-9]|[ch]|7z)",
        rf"{_NAME_START}(?:\.{{0,2}}/)?(?:\.?{_PART}/){{0,20}}+"
        r"(?:[A-Za-z]{2,}+(?:\.[A-Z][A-Za-z0-9]++|\.[a-z]{2,}+(?=\.\w)){2,9}+(?!\.[a-z])"
        rf"|(?:\*?\.|(?![0-9]++\.[a-z]{{5}}|[A-Za-z]\.[a-z]++\.(?!\w)){_PART}\.)"
        rf"(?:{_PART}\.){{0,9}}(?:[a-z][a-z0-9]|(?<=\w{{3}}\.)[ch](?!{LATIN}|\.\w)){LATIN}*+"
        rf"|{_PART}\.(?:7z|{_EXTENSION_IN_CAPITALS}))"
        rf"{_NAME_END}(?:\(\))?",
    ),
    "function": Rule(
        NAME, r"\(\)|::", rf"{_NAME_START}{_PART}(?:(?:::{_PART}){{1,9}}+(?:\(\))?|\(\))"
    ),
    # As maxLength, TextField and HTMLElement, but not iPhone, McDonald or German's LehrerInnen.
    "camel case": Rule(
        NAME,
        r"[A-Z](?:(?<=[a-z]{2}.)|[A-Z]{3}[a-z])",
        rf"(?<!{LATIN})(?:[a-z]{{2,}}+|[A-Z][a-z]{{3,}}+|[A-Z][a-z]{{2}}(?=[A-Z][a-z]++[A-Z])"
        r"|[A-Z]{3,9}(?=[A-Z][a-z]{3}))"
        rf"(?!In(?:nen)?\b)[A-Z](?:[A-Za-z0-9]++|(?<=[a-z]{{3}}[XYZ])){_NAME_END}",
    ),
    # As CHAIR-RED-01, SKU-1001 and SKU10001, but not COVID-19 or 10-YEAR-OLD.
    "article number": Rule(
        NAME,
        r"-(?<=[A-Z][0-9]*-)[A-Z0-9]++(?![a-z])|[0-9](?<=[A-Z].)",
        rf"{_NAME_START}(?=[A-Z-]{{1,60}}+[0-9])[A-Z][A-Z0-9]*+"
        rf"(?:(?:-[A-Z0-9]++){{2,9}}+|(?<=\w\w)-(?:0[0-9]|[0-9]{{3}})[A-Z0-9]*+"
        rf"|(?<=[0-9]{{5}})(?<!\b(?:EUR|USD|GBP|CHF)\d+)){_NAME_END}",
    ),
    "code in capitals": Rule(  # As BLUE-TABLE-XL, unless the words beside it have capitals too.
        NAME,
        r"-(?<=[A-Z]-)[A-Z]++-[A-Z]",
        rf"{_NAME_START}(?<![A-Z]{{2}}[,:]? )(?![A-Z-]{{0,60}}-(?:OF|THE|TO|AND|IN|BY|A)-)"
        rf"[A-Z]{{2,}}+(?:-[A-Z]++){{2,9}}+{_NAME_END}(?!,? [A-Z]{{2}})",
    ),
    "hash": Rule(  # Also a colour, and a UUID.
        NAME,
        r"#[0-9a-fA-F]{6}|[0-9](?<=[a-f].)",
        rf"(?<!&|{LATIN})#(?:[0-9a-fA-F]{{2}}){{3,4}}{_NAME_END}"
        rf"|{_NAME_START}(?=[0-9]*+[a-f]++[0-9])[0-9a-f]{{7,64}}+(?:-[0-9a-f]{{4,12}}+)*+{_NAME_END}",
    ),
    "date pattern": Rule(
        NAME,
        "YY|MM|EEE|LLL|:mm|:ss|[-/.]yy|[-/.](?<=yy.)",
        rf"(?<!{LATIN})(?=(?:{_DATE_FIELD}{_DATE_JOINT}?){{0,9}}?(?:{_SURE_DATE_FIELD}))"
        rf"{_DATE_FIELD}(?:{_DATE_JOINT}?{_DATE_FIELD}(?![a-z](?<![dhmsy]))){{0,20}}"
        rf"(?:(?<=[ms]) ?(?:[aA]|tt|[zZ]{{1,4}})(?! \p{{L}}{{2}}))?{_NAME_END}",
    ),
    "date field": Rule(NAME, ("yyy", "ddd"), r"\A(?:yyyy?|dddd?)(?:,? d{1,2})?\Z"),
    "date letters": Rule(  # A whole text, such as "F j, Y".
        NAME,
        r"\A[A-Z] [a-z]\b|[-/.:Y](?<=\A(?:[A-Za-z] ?){1,2}.)(?!\w\w)",
        rf"\A(?=.*[djYyi]){_DATE_LETTER}(?:[-/.,: ]{{1,2}}{_DATE_LETTER}){{1,9}}\Z(?<!y a)",
    ),
    # A format has taken the markup out of its text. What still looks like markup is spoken of.
    "tag in text": Rule(NAME, "<", r"</?\p{Latin}[\w:.-]{0,99}+/?>"),
    "entity in text": Rule(NAME, "&", r"&#?\w{1,31}+;"),
    "sign in a word": Rule(NAME, "[&<>]", rf"(?<={_ALNUM})[&<>](?={_ALNUM})"),
    "sign of markup": Rule(SYMBOL, "[&<>]", r"[&<>]"),
    # Tags.
    "tag": Rule(
        TAG,
        "<",
        # In another script it must be closed, since Korean puts titles in these brackets.
        r"<(?=[/_\p{Latin}]|[^<>]{1,999}+(?<=/)>|(?P<element>\w++).{1,999}?</(?P=element)[>:.-])"
        rf"(?P<closes>/)?(?P<name>[\p{{L}}_][\w:.-]{{0,99}}+)(?:{_ATTRIBUTES}|/)?>",
    ),
    "tag with a value": Rule(  # As Unity has them.
        TAG,
        "<",
        r"<(?:(?P<name>[a-z][a-z-]{0,20}+)=[^<>]{1,200}+|#[0-9a-fA-F]{3,8}+(?=>[^<]{0,999}+</(?P<name>color)>))>",
    ),
    "tag with a bare end": Rule(  # As Unreal has them: <Bold>so</>.
        TAG, "<", r"<(?P<name>)(?:(?P<closes>/)|[A-Za-z][^<>]{0,200}+(?=>[^<]{0,999}+</>))>"
    ),
    "bracket tag": Rule(  # Of BBCode, or a shortcode.
        TAG,
        r"\[",
        rf"\[(?P<closes>/)(?P<name>{_BRACKET_NAME})\]"
        rf"|\[(?={_KNOWN_BRACKET_TAG})(?P<name>{_BRACKET_NAME})\](?!\()"
        rf"|\[(?P<name>{_BRACKET_NAME})(?:{_BRACKET_SETTINGS}\]| ?/\]"
        r"|(?: [^\[\]]{1,200}+)?\](?=(?:[^\[]*+\[){1,20}?/(?P=name)\]))",
    ),
    "brace tag": Rule(  # As Ren'Py has them.
        TAG,
        "[{]",
        r"\{(?P<closes>/)(?P<name>[a-z]{1,20}+)\}"
        r"|\{(?P<name>[a-z]{1,20}+)(?:=[^{}]{1,200}+)?\}(?=(?:[^{]*+\{){1,20}?/(?P=name)\})",
    ),
    "markdown link": Rule(
        TAG,
        r"[\[\]]",
        rf"(?P<name>)(?:!?\[(?=[^\[\]]{{1,999}}+(?:{_LINK_TARGET}))|(?P<closes>{_LINK_TARGET}))",
    ),
    "markdown bold": Rule(
        TAG,
        r"\*\*",
        rf"(?<!{LATIN}|\*)(?P<name>\*\*)(?=[^\s*/][^*]{{0,200}}+(?<!\s)\*\*)"
        rf"|(?P<closes>(?P<name>\*\*))(?<=(?<!{LATIN}|\*)\*\*[^\s*/][^*]{{0,200}}(?<!\s)\*\*)",
    ),
    "markdown emphasis": Rule(
        TAG,
        r"[*_]|~~",
        rf"{_EMPHASIS_OPENS}(?P<name>[*_]|~~)(?={_EMPHASISED}(?P=name){_EMPHASIS_ENDS})"
        rf"|(?P<closes>(?P<name>[*_]|~~)){_EMPHASIS_ENDS}"
        rf"(?<={_EMPHASIS_OPENS}(?P=name){_EMPHASISED}(?P=name))",
    ),
    "titled role": Rule(  # As :ref:`the title <target>` and `the title <address>`_ in reST.
        TAG,
        "`",
        rf"(?P<name>)(?:{_ROLE}`(?={_ROLE_TITLE}{_ROLE_TARGET})"
        rf"|(?<!`)`(?={_ROLE_TITLE}{_ROLE_TARGET}_)"
        rf"|(?P<closes>{_ROLE_TARGET}(?:_{{1,2}}|(?<={_ROLE}`{_ROLE_TITLE}{_ROLE_TARGET}))))",
    ),
    "numbered tag": Rule(TAG, "<", r"<(?P<closes>/)?(?P<name>\d++)/?>"),  # As React has them.
    "subtitle style": Rule(TAG, "[{]", r"\{(?P<name>\\[ibus])(?:1|(?P<closes>0))\}"),
    "subtitle override": Rule(ANCHOR, "[{]", r"\{\\[^{}]{1,99}\}"),
    "subtitle time": Rule(ANCHOR, "<", r"<[\d:.]{5,20}>"),
    "comment": Rule(ANCHOR, "<", r"<!--.{0,999}?-->"),
    "terminal colour": Rule(ANCHOR, r"\x1b", r"\x1b\[[\d;]{0,20}m"),
    "game colour": Rule(  # As RPG Maker and Minecraft have them. A digit alone is a law's section.
        ANCHOR, r"[\[\u00a7]", r"\\[CcIi]\[\d{1,4}\]|\u00a7(?:[a-fk-or]|\d(?=\u00a7|\p{L}{3}))"
    ),
    "colour code": Rule(  # As GTA, World of Warcraft and Quake have them.
        ANCHOR,
        r"[~|^]",
        r"(?<!~)~[a-z]~(?!~)|\|c[0-9a-fA-F]{8}|\|r(?<=\|c[0-9a-fA-F]{8}[^|]{0,200}\|r)"
        r"|(?<![\p{L}\p{N})])\^\d(?=\p{L}{2})",
    ),
    "ampersand colour": Rule(ANCHOR, "&", r"(?<![A-Z])&[0-9a-fk-or](?![a-z]*+[;=])"),
    # Symbols.
    "keycap": Rule(SYMBOL, r"\u20E3", r"[\d#*]\uFE0F?\u20E3"),
    "emoji": Rule(
        SYMBOL,
        f"[{_PICTURE}]",
        rf"[{_PICTURE}][{_PICTURE}\p{{Emoji_Modifier}}\uFE0E\uFE0F\u200D\U000E0020-\U000E007F]*+",
    ),
    "entity": Rule(SYMBOL, "&", ENTITY.pattern),
    "ampersand": Rule(SYMBOL, "&", r"(?<=\s)&(?=\s)"),
    "escape": Rule(SYMBOL, r"\\", r"\\[nrt]"),
    # Breaks.
    "gap": Rule(BREAK, LINE_SPACE.pattern, rf"(?:(?<! ) ++)?{LINE_SPACE.pattern}\s*+"),
    "wide gap": Rule(BREAK, ("   ",), " {3,}+"),
    "block tag": Rule(
        BREAK, "<", rf"(?i:</?(?:br|hr|p|div|li|[uo]l|t[dhr]|h[1-6])(?:{_ATTRIBUTES}|/)?>)"
    ),
    "template block": Rule(BREAK, "[{<]", TEMPLATE_STATEMENT),
    # These part the forms of a plural in Laravel, Symfony and vue-i18n.
    "plural range": Rule(
        BREAK, "[|]", rf"\A{_PLURAL_RANGE} *+(?=[^|]*+\| *+{_PLURAL_RANGE})|\| *+{_PLURAL_RANGE} *+"
    ),
    "bar": Rule(BREAK, "[|]", r" \| |(?<=[.!?])\||(?<=\w)\|(?=[{%:]|\p{Lu}\p{Ll}* )"),
    "bar between words": Rule(BREAK, "[|]", r"\|(?<=\w\|)(?=\w)(?<![\[<({=][^\s\])>}]{0,99})"),
    # Where a per cent sign is not special, that of an address begins no placeholder.
    "address as text": Rule(
        TEXT, "/", rf"(?<!{LATIN})[a-z]{{2,9}}://(?:(?![<>{{}}]){IN_ADDRESS})*+(?<!%\w)"
    ),
}


class Syntax(NamedTuple):
    """Which rules a kind of text has."""

    rules: tuple[str, ...]
    doubled: str = ""  # The characters that are written twice to stay text.
    is_icu: bool = False  # If so, a message is one of ICU's even if it has no plural or select.

    def has_sign(self, text: str) -> bool:
        """Tells, quickly, whether a rule may match. If not, the text is all prose."""
        sign_pattern, sign_strings = _signs(self)
        return bool(sign_pattern.search(text)) or any(map(text.__contains__, sign_strings))

    def source(self) -> str:
        """Returns the rules as one expression, each in a group that is named for its meaning."""
        groups = []
        for meaning, rules in itertools.groupby(_rules(self), lambda rule: rule.meaning):
            groups.append(f"(?P<{meaning.name}>{_any_of(rule.pattern for rule in rules)})")
        return f"{_NOT_WITHIN_WORD}(?:{_any_of(groups)})"

    def pattern(self) -> regex.Pattern[str]:
        """Returns that expression, compiled. `meaning_of` tells what each of its matches is."""
        return _compiled(self)

    def matches(self, text: str) -> Iterator[regex.Match[str]]:
        return self.pattern().finditer(text) if self.has_sign(text) else iter(())

    def only(self, *meanings: Meaning) -> "Syntax":
        """Returns this syntax without the rules that mean anything else."""
        names = [name for name in self.rules if RULES[name].meaning in meanings]
        return self._replace(rules=tuple(names))


def meaning_of(match: regex.Match[str]) -> Meaning:
    assert match.lastgroup
    return Meaning[match.lastgroup]


@functools.cache
def _compiled(syntax: Syntax) -> regex.Pattern[str]:
    return regex.compile(syntax.source())


@functools.cache
def _signs(syntax: Syntax) -> tuple[regex.Pattern[str], list[str]]:
    signs = dict.fromkeys(rule.sign for rule in _rules(syntax))
    patterns = [sign for sign in signs if isinstance(sign, str)]
    strings = [string for sign in signs if isinstance(sign, tuple) for string in sign]
    any_sign = _any_of(sorted(patterns, key=len))
    return regex.compile(f"{_MAY_BEGIN_SIGN}(?<=(?={any_sign})(?s:.))"), strings


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"


def _rules(syntax: Syntax) -> list[Rule]:
    signs = map(regex.escape, syntax.doubled)
    doubled = [Rule(TEXT, sign, f"(?P<doubled>{sign}){sign}") for sign in signs]
    return doubled + [RULES[name] for name in syntax.rules]


# These come before the words, since {\an8} would pass for a placeholder or a path.
_SUBTITLE_TAGS = "subtitle style", "subtitle override"
# These too would pass for words, or for a tag of HTML.
_APP_TAGS = (
    "game colour",
    "colour code",
    "game variable",
    "code in bracket tags",
    "bracket tag",
    "markdown link",
    "markdown bold",
    "markdown emphasis",
    "titled role",
    "role",
    "brace tag",
    "tag with a value",
    "tag with a bare end",
    "template value",
)
# These may be words after all, so a glossary may translate them.
_LIKELY_NAMES = (
    "dotted name",
    "function",
    "camel case",
    "article number",
    "code in capitals",
    "hash",
)
_WORDS = (
    "setting",
    "address",
    "e-mail address",
    "domain",
    "windows path",
    "unix path",
    "handle",
    "media type",
    "per cent",
    "apple plural",
    "printf in prose",
    "per cent number",
    "dollar name",
    "dollar number",
    "braces in prose",
    "double brackets",
    "colon name",
    "backticks",
    "code element",
    "special token",
    "brackets with signs",
    "substitution",
    "assignment",
    "setting in prose",
    "date pattern",
    "date field",
    "date letters",
    *_LIKELY_NAMES,
    "snake case",
    "option",
    "literal",
    "python literal",
)
_TAGS = "tag", "comment", "subtitle time", "terminal colour"
_SYMBOLS = "keycap", "emoji", "escape"

# A plain string is first cut at its breaks, so that no other span reaches across one.
LINE_BREAKS = Syntax(("gap", "wide gap", "block tag", "template block", "plural range"))
PLAIN_TEXT = Syntax(
    (
        *_SUBTITLE_TAGS,
        *_APP_TAGS,
        *_WORDS,
        *_TAGS,
        *_SYMBOLS,
        "entity in a word",
        "entity",
        "ampersand",
    )
)
SURELY_NOT_PROSE = Syntax(tuple(name for name in PLAIN_TEXT.rules if name not in _LIKELY_NAMES))
# The text between the spans that a format has found.
FORMAT_TEXT = Syntax(
    (
        *_SUBTITLE_TAGS,
        *_APP_TAGS,
        *_WORDS,
        "terminal colour",
        *_SYMBOLS,
        "tag in text",
        "entity in text",
        "sign in a word",
        "sign of markup",
    )
)
TAGS = Syntax((*_SUBTITLE_TAGS, *_TAGS))


def message_syntax(*placeholders: str, doubled: str = "", is_icu: bool = False) -> Syntax:
    """Returns the syntax of a program's messages that have those rules for their placeholders."""
    addresses = () if "%" in doubled else ("address as text",)
    markup = "block tag", "numbered tag", *TAGS.rules, "escaped ampersand", "entity"
    blocks = "template block", "plural range"
    rules = *addresses, *blocks, *_APP_TAGS, *placeholders, *markup, "gap", "wide gap"
    return Syntax(rules, doubled, is_icu)


# A model takes the sentinel X1 for a name, and writes "X1-Dateien". So it sees a count as one of
# these numbers. They are too large to be spelled out, and mostly take the plainest plural.
COUNTS = range(25, 30)
_COUNT = pattern(
    r"%(?:\d+\$|\([^()]*+\))?[-+#0'\d.*]*+(?:[hljzt]*+[diuf]|<PRI[diu]\w++>)"
    r"|\{\w*+(?::[\d,.]*+[dfn]|,\s*+number[^{}]*+)\}"
    r"|(?:[$%]?\{+\s*+|%\()"  # By its name, as {count}, {{ numFiles }} or %(total_count)s.
    r"(?:(?:\w*_)?(?i:count|total|num|number|n)(?:_\w*+|[A-Z]\w*+)?|\w*[a-z]Count)(?:\s*+\}+|\)s)"
)
_LONGEST_COUNT = 98
# These have no name and no number: %s but not %1$s or %(name)s, {} but not {0}, and Lisp's ~a.
_POSITIONAL = pattern(r"%(?![(>{|m%]|<(?!PRI)|\d+[$%:]|L?\d+$|L?n$|[\w.]{3,}%)|\{[:!}]|~(?![%&])")


def count_for(placeholder: str) -> int | None:
    """Returns a number to show in its place if it stands for one, as %d and {count} do."""
    is_count = len(placeholder) <= _LONGEST_COUNT and _COUNT.fullmatch(placeholder)
    return COUNTS[0] if is_count else None


def is_positional(placeholder: str) -> bool:
    """Tells whether it gets its value by its place among the others."""
    return bool(_POSITIONAL.match(placeholder))
