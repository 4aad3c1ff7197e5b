"""Words that a program fills in."""

from lenbeam.text.inline.letters import LATIN, NEXT
from lenbeam.text.inline.rules.rule import NAME_END, NO_PHRASE, PLACEHOLDER, Rule, any_of

# Where nothing says that a text is a format string, a space is no flag: "5% of" is prose.
_LIKELY_PRINTF = (
    r"%(?:\d+\$|\([\w. -]{1,99}\))?"  # Which value it takes.
    r"[-+#0']*+"  # The flags.
    r"(?:\d++|\*)?"  # The width.
    r"(?:\.(?:\d++|\*))?"  # The precision.
    r"(?:<PRI\w{1,9}>|(?:hh|ll|[hlLqjzt])?[a-zA-Z@])"  # The conversion.
)
_POSITION = r"(?:\d+\$)?"
_FLAGS = (
    r"(?:\d+\$|\([^()]{0,99}\))?"  # Which value it takes.
    r"[-+ #0'I]*+"
)
_SIZE = (
    rf"(?:\d++|\*{_POSITION})?"  # The width.
    rf"(?:\.(?:\d*+(?!\*)|\*{_POSITION}))?"  # The precision.
)
_LENGTH = any_of(r"<PRI\w{1,12}>", r"(?:hh|ll|[hlLqjzZt])(?=[diouxXneEfFgGaAcs])")
_JAVA_CONVERSION = r"(?:[tT][a-zA-Z]|[a-zA-Z])"

_BRACES = r"\{[^{}]{0,200}+\}"
_BRACES_TWO_DEEP = rf"\{{(?:[^{{}}]|{_BRACES}){{0,200}}+\}}"
_SHORT_UNIT = r"(?:[kmb]|\s?[mbt]n)\b"
_LONG_UNIT = r"[\s-](?:m|b|tr)ill?[ij]?(?:[o\u00f3]e?n|ard)"
_REST_OF_PRICE = (
    r"[.,]?\d"  # $15 and $5.99
    r"|\s\d{3}\b"  # $1 000
    rf"|(?i:{_SHORT_UNIT}|{_LONG_UNIT})"  # $1m and $1 million
)

IN_ANY_TEXT = {
    "per cent": Rule(PLACEHOLDER, "%%user%%", "%%", r"%%[A-Za-z_]\w{0,99}+%%|(?<!\d)\d*+%%"),
    "apple plural": Rule(PLACEHOLDER, "%#@files@", "#@", r"(?<!\d)%(?:\d\$)?#@\w{1,99}+@"),
    "printf in prose": Rule(
        PLACEHOLDER,
        "%(name)s",
        r"%[^\s,;]",
        rf"(?<!\d){_LIKELY_PRINTF}"
        rf"|{_LIKELY_PRINTF}(?!\p{{Latin}})",  # After a digit, unless it is as in 20%of.
    ),
    "per cent number": Rule(PLACEHOLDER, "%1", r"%[^\s,;]", rf"(?<!\d)%\d(?!\d){NAME_END}"),
    "dollar name": Rule(PLACEHOLDER, "$user", "[$]", rf"\$[A-Za-z_]{LATIN}*+"),
    "dollar number": Rule(
        PLACEHOLDER, "$1", "[$]", rf"(?<![A-Z$])\$(?P<number>\d)(?!{_REST_OF_PRICE})"
    ),
    "braces in prose": Rule(
        PLACEHOLDER,
        "${user.name}",
        "[{]",
        rf"[$%#]?\{{{NO_PHRASE}(?:[^{{}}]|{_BRACES_TWO_DEEP}){{0,200}}+\}}",
    ),
    "template value": Rule(
        PLACEHOLDER,
        "<%= name %>",
        r"<[%?#@]|</[#@]|\[%|\*\||\$\(",
        r"<%=(?:(?!<%).){1,200}?%>"  # ERB
        r"|<\?(?:php\b|=)(?:(?!<\?).){1,200}?\?>"  # PHP
        r"|\[%[- ](?:(?!\[%).){1,200}?[- ]%\]"  # Template Toolkit
        r"|</?[#@][A-Za-z][^<>]{0,200}+>"  # FreeMarker
        r"|\*\|[A-Z][^|]{0,99}+\|\*"  # Mailchimp
        r"|\$\([A-Za-z_][\w.]{0,99}+\)",  # Make
    ),
}

# These count only where a file says which syntax its messages have.
DECLARED = {
    "likely printf": Rule(PLACEHOLDER, "%5d", "%", rf"(?<![\d%]){_LIKELY_PRINTF}(?![\da-fA-F]%)"),
    "printf": Rule(PLACEHOLDER, "% ld", "%", rf"%{_FLAGS}{_SIZE}{_LENGTH}?(?:(?<=>)|[a-zA-Z@])"),
    "android": Rule(PLACEHOLDER, "%1$s", "%", rf"%{_POSITION}[-#+0,(<]*+{_SIZE}{_JAVA_CONVERSION}"),
    "java": Rule(PLACEHOLDER, "%1$tY", "%", rf"%{_POSITION}[-#+ 0,(<]*+{_SIZE}{_JAVA_CONVERSION}"),
    "ruby": Rule(
        PLACEHOLDER,
        "%{name}",
        "%",
        rf"%{_FLAGS}{_SIZE}\{{\w++\}}"
        rf"|%<\w++>{_FLAGS}{_SIZE}[a-zA-Z]",  # %<count>d
    ),
    "per cent name": Rule(PLACEHOLDER, "%name%", "%", r"%[A-Za-z_][A-Za-z0-9_.]{2,60}+%(?![sd]\b)"),
    "boost": Rule(PLACEHOLDER, "%1%", "%", r"%\d++%|%\|[^|]{1,20}\|"),
    "pascal": Rule(PLACEHOLDER, "%0:s", "%", rf"%(?:(?:\d*+|\*):)?-?{_SIZE}[a-zA-Z]"),
    "gcc": Rule(PLACEHOLDER, "%qs", "%", rf"%[<>']|%{_POSITION}[q+#lw]*+(?:\.[*\d$]++)?[a-zA-Z]"),
    "qt": Rule(PLACEHOLDER, "%L1", "%", r"%L?(?:\d\d?|n)"),
    "smalltalk": Rule(PLACEHOLDER, "%1", "%", r"%\d"),
    "lisp": Rule(PLACEHOLDER, "~5,'0d", "~", r"~(?:[-+\d,vV#:@]|'.)*+[^~\s]"),
    "shell": Rule(PLACEHOLDER, "${HOME}", "[$]", rf"\$(?:[A-Za-z_]{LATIN}*+|\{{\w++\}})"),
    "browser extension": Rule(PLACEHOLDER, "$USER$", "[$]", r"\$[\w@]++\$|\$\d"),
    "i18next link": Rule(
        PLACEHOLDER, "$t(menu.save)", "[$]", r"\$t\((?:[^()]|\([^()]{0,200}+\)){1,200}+\)"
    ),
    "vue link": Rule(PLACEHOLDER, "@.lower:menu.save", "@", rf"@(?:\.\w++)?:(?:\.*+{NEXT})++"),
    "braces": Rule(PLACEHOLDER, "{price:{width}}", "[{]", _BRACES_TWO_DEEP),
    "word in braces": Rule(PLACEHOLDER, "{name}", "[{]", r"\{\w++\}"),
    "double braces": Rule(PLACEHOLDER, "{{ name }}", "[{]", r"\{\{[^{}]{1,200}+\}\}"),
    "argument in braces": Rule(
        PLACEHOLDER,
        "{0, number}",
        "[{]",
        r"[$%]?\{[\w.]*+"
        r"(?:[,:!](?:[^{}]|\{[^{}]{0,99}+\}){0,200}+)?"  # How it is formatted.
        r"\}",
    ),
}
