"""The parts of the grammar's patterns that end a span where the script changes.

In Chinese, Japanese or Thai a name touches the words around it. So do the endings of Korean and
Bengali, and the prefixes of Arabic and Hebrew. To `\\w` and `\\b` all those would be one word.
"""

from lenbeam.languages import UNSPACED

_ACCENTS = r"\u0300-\u036f"
LATIN = rf"[\p{{Latin}}0-9_{_ACCENTS}]"
# A letter of any other script that has spaces between its words.
OTHER = rf"[^\W\p{{Latin}}0-9_{_ACCENTS}{UNSPACED}]"
# What would make one word with a sentinel. The model tells any other script from it.
TOUCHING = rf"(?:{LATIN}|\p{{N}})++"

# The first character of a name, and each later one. Its script may change only at a sign.
FIRST = rf"(?<!{LATIN})(?:{LATIN}|(?<!{OTHER}){OTHER})"
NEXT = rf"(?:[0-9_{_ACCENTS}]|(?<!{OTHER}-?)\p{{Latin}}|(?<![\p{{Latin}}0-9]-?){OTHER})"

_RUN_ON = rf"[{UNSPACED}\p{{Hangul}}]"
_KOREAN_ENDING = r"(?:에서?|으?로|[을를은는이가의와과])(?!\w)"
# After a slash, such letters may be a name or the rest of the sentence. They are a name if the
# address goes on, if they are a query or an article's title, or if spaces set the address apart.
RUN_ON_NAME = (
    rf"(?<=[/\\=#_])(?!{_KOREAN_ENDING}){_RUN_ON}{{1,40}}+"
    r"(?:(?=[/\\_]|[?#&.][A-Za-z0-9]|=)"
    rf"|(?<=(?:=|/wiki/){_RUN_ON}+)"
    r"|(?!\S)(?<=(?<!\S)[!-~]\S{1,300}))"
)
_SPACED_NAME = rf"(?<=[/\\=#_.&?(+-]|{OTHER})(?<![\p{{Latin}}0-9]-)(?!\p{{Hangul}}){OTHER}++"
# A character of an address or a path, or a name within it. Another script's punctuation is none.
IN_ADDRESS = rf"(?:[!#-~\p{{Latin}}{_ACCENTS}\u2013\u2019]|{_SPACED_NAME}|{RUN_ON_NAME})"
