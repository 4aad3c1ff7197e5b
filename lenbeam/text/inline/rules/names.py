"""Names that only their shape tells from words: what no language writes is not prose."""

from lenbeam.text.inline.letters import LATIN
from lenbeam.text.inline.rules.rule import NAME, NAME_END, NAME_START, Rule, any_of

_PART = r"[A-Za-z0-9_]++(?:-[A-Za-z0-9_]++)*+"  # Of a path or a dotted name.
_FOLDERS = rf"(?:\.{{0,2}}/)?(?:\.?{_PART}/){{0,20}}+"
_NUMBER_BEFORE_WORD = r"[0-9]++\.[a-z]{5}"  # 1.first
_ABBREVIATION = r"[A-Za-z]\.[a-z]++\.(?!\w)"  # e.g.
_EXTENSION = any_of("[a-z][a-z0-9]", rf"(?<=\w{{3}}\.)[ch](?!{LATIN}|\.\w)") + f"{LATIN}*+"
_EXTENSION_IN_CAPITALS = "JPE?G|PNG|GIF|PDF|TXT|CSV|XML|ZIP|EXE|DLL|MP[34]|MOV|DOCX?|XLSX?"
_DOTTED_NAME = any_of(
    # Acme.Web.App, but not said.The
    r"[A-Za-z]{2,}+(?:\.[A-Z][A-Za-z0-9]++|\.[a-z]{2,}+(?=\.\w)){2,9}+(?!\.[a-z])",
    # settings.ini, main.c, .gitignore and os.path
    rf"(?:\*?\.|(?!{_NUMBER_BEFORE_WORD}|{_ABBREVIATION}){_PART}\.)(?:{_PART}\.){{0,9}}{_EXTENSION}",
    # photo.JPG
    rf"{_PART}\.(?:7z|{_EXTENSION_IN_CAPITALS})",
)

# The first word of a name in camel case. Those of iPhone and McDonald are too short.
_FIRST_HUMP = any_of(
    "[a-z]{2,}+",  # maxLength
    "[A-Z][a-z]{3,}+",  # TextField
    "[A-Z][a-z]{2}(?=[A-Z][a-z]++[A-Z])",  # GetUserName
    "[A-Z]{3,9}(?=[A-Z][a-z]{3})",  # HTMLElement
)
# COVID-19 and 10-YEAR-OLD have none of these.
_REST_OF_ARTICLE_NUMBER = any_of(
    "(?:-[A-Z0-9]++){2,9}+",  # CHAIR-RED-01
    r"(?<=\w\w)-(?:0[0-9]|[0-9]{3})[A-Z0-9]*+",  # SKU-1001
    r"(?<=[0-9]{5})(?<!\b(?:EUR|USD|GBP|CHF)\d+)",  # SKU10001
)

_DATE_FIELD = r"(?:Do|[Yy]{1,4}|M{1,5}|L{3,4}|d{1,4}|DD?|E{1,5}|c{3,4}|HH?|hh?|mm|ss|SSS)"
_DATE_JOINT = any_of(
    "[-/.,: ]{1,3}(?:'[^']{1,20}' ?)?",
    "'[^']{1,20}'",  # Quoted words.
    r"[T\u5e74\u6708\ub144\uc6d4] ?",  # ISO's T, and East Asia's "year" and "month".
)
_SURE_DATE_FIELD = r"YY|MMM|MM[-/. ][dDyY]|[-/. ]MM|EEE|LLL|[-/.]yy|yy[-/.]|[Hh]:mm|mm:ss"
_AFTER_TIME = r"(?<=[ms]) ?(?:[aA]|tt|[zZ]{1,4})(?! \p{L}{2})"  # AM or PM, or the zone.
_DATE_LETTER = "[dDjlFMmnYyHhGgisAaEP]"  # As PHP and Django have them.

RULES = {
    "dotted name": Rule(
        NAME,
        "src/main.c",
        r"\.(?:[A-Za-z][A-Za-z0-9]|[ch]|7z)",
        rf"{NAME_START}{_FOLDERS}{_DOTTED_NAME}{NAME_END}(?:\(\))?",
    ),
    "function": Rule(
        NAME,
        "std::sort()",
        r"\(\)|::",
        rf"{NAME_START}{_PART}" + any_of(rf"(?:::{_PART}){{1,9}}+(?:\(\))?", r"\(\)"),
    ),
    "camel case": Rule(
        NAME,
        "maxLength",
        r"[A-Z](?:(?<=[a-z]{2}.)|[A-Z]{3}[a-z])",
        rf"(?<!{LATIN}){_FIRST_HUMP}"
        r"(?!In(?:nen)?\b)"  # German's LehrerInnen.
        r"[A-Z](?:[A-Za-z0-9]++|(?<=[a-z]{3}[XYZ]))"  # More words, or an axis as in offsetX.
        rf"{NAME_END}",
    ),
    "article number": Rule(
        NAME,
        "CHAIR-RED-01",
        r"-(?<=[A-Z][0-9]*-)[A-Z0-9]++(?![a-z])|[0-9](?<=[A-Z].)",
        rf"{NAME_START}"
        r"(?=[A-Z-]{1,60}+[0-9])"  # It has a digit.
        rf"[A-Z][A-Z0-9]*+{_REST_OF_ARTICLE_NUMBER}{NAME_END}",
    ),
    "code in capitals": Rule(
        NAME,
        "BLUE-TABLE-XL",
        r"-(?<=[A-Z]-)[A-Z]++-[A-Z]",
        rf"{NAME_START}"
        r"(?<![A-Z]{2}[,:]? )"  # The word before it is not in capitals.
        r"(?![A-Z-]{0,60}-(?:OF|THE|TO|AND|IN|BY|A)-)"  # It is no phrase, as STATE-OF-THE-ART is.
        rf"[A-Z]{{2,}}+(?:-[A-Z]++){{2,9}}+{NAME_END}"
        r"(?!,? [A-Z]{2})",  # Nor is the word after it in capitals.
    ),
    "hash": Rule(
        NAME,
        "9fceb02",
        r"#[0-9a-fA-F]{6}|[0-9](?<=[a-f].)",
        rf"(?<!&|{LATIN})#(?:[0-9a-fA-F]{{2}}){{3,4}}{NAME_END}"  # A colour.
        rf"|{NAME_START}(?=[0-9]*+[a-f]++[0-9])"  # A digit follows a letter.
        r"[0-9a-f]{7,64}+"
        r"(?:-[0-9a-f]{4,12}+)*+"  # The rest of a UUID.
        rf"{NAME_END}",
    ),
    "date pattern": Rule(
        NAME,
        "yyyy-MM-dd HH:mm",
        "YY|MM|EEE|LLL|:mm|:ss|[-/.]yy|[-/.](?<=yy.)",
        rf"(?<!{LATIN})"
        rf"(?=(?:{_DATE_FIELD}{_DATE_JOINT}?){{0,9}}?(?:{_SURE_DATE_FIELD}))"  # One is no word.
        rf"{_DATE_FIELD}(?:{_DATE_JOINT}?{_DATE_FIELD}(?![a-z](?<![dhmsy]))){{0,20}}"
        rf"(?:{_AFTER_TIME})?{NAME_END}",
    ),
    "date field": Rule(NAME, "dddd, d", ("yyy", "ddd"), r"\A(?:yyyy?|dddd?)(?:,? d{1,2})?\Z"),
    "date letters": Rule(  # A whole text.
        NAME,
        "F j, Y",
        r"\A[A-Z] [a-z]\b|[-/.:Y](?<=\A(?:[A-Za-z] ?){1,2}.)(?!\w\w)",
        r"\A(?=.*[djYyi])"  # It has a day, a year or a minute.
        rf"{_DATE_LETTER}(?:[-/.,: ]{{1,2}}{_DATE_LETTER}){{1,9}}\Z"
        r"(?<!y a)",  # French has these two words.
    ),
}
