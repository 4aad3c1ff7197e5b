"""Mends the edges of a translation: an added dash or full stop, and a lost quotation mark."""

from lenbeam._util.patterns import pattern
from lenbeam.languages import NOT_LATIN, is_wide
from lenbeam.text.abbreviations import ends_in_abbreviation

_DASH = r"[\p{Pd}\u2022]"
_CLOSING = r"""[\s"'\p{Pe}\p{Pi}\p{Pf}]"""
# Before a digit it is a minus sign, and some languages open a quotation with one.
_FIRST_DASH = pattern(rf"(?:{_DASH}++(?!\d)\s*+)++(?=\S)")
_MAY_OPEN_WITH_DASH = pattern(rf"""\s*+(?:{_DASH}|["'\p{{Pi}}\p{{Pf}}\u201e\u201a\u300c\u2212])""")
_LAST_DASH = pattern(rf"(?r)(?<=\S)\s++{_DASH}++")
_IS_DASH = pattern(_DASH)
_LAST_SIGN = pattern(rf"(?r)(?P<sign>.){_CLOSING}*+")
_LAST_STOP = pattern(
    rf"(?r)(?P<word>[\w.]*+)(?P<stop>\s?[.\u3002\uff0e\u0964\u06d4\u0589\u1362]){_CLOSING}*+"
)
# Thai and Lao write no full stop, so the lack of one says nothing.
_ENDING = pattern(r"[\p{Terminal_Punctuation}\u2026\p{Thai}\p{Lao}]")
_OTHER_SCRIPT = pattern(NOT_LATIN)
_QUOTE = pattern(r'["\xab\xbb\u201c-\u201e\u300c\u300d]')
_QUOTED_END = pattern(rf"(?r)[\p{{Sentence_Terminal}}\u2026]\s?{_QUOTE.pattern}")
_CLOSED = pattern(r"(?r)\p{Quotation_Mark}\W*")


def mend_edges(source: str, translation: str, language: str, *, quotes: bool = True) -> str:
    """Returns the translation, which is in `language`, with the source's marks at its edges."""
    translation = without_opening_dash(source, translation)
    if source.endswith("."):  # Most do, and then nothing is added or lost at the end.
        return translation
    translation = without_closing_dash(source, translation)
    translation = without_added_stop(source, translation, language)
    return with_closing_quote(source, translation, language) if quotes else translation


def without_opening_dash(source: str, translation: str) -> str:
    dash = None if translation[:1].isalnum() else _FIRST_DASH.match(translation)
    if dash and not _MAY_OPEN_WITH_DASH.match(source):
        return translation[dash.end() :]
    return translation


def without_closing_dash(source: str, translation: str) -> str:
    dash = _LAST_DASH.match(translation)
    if dash and not _IS_DASH.match(_last_sign(source)):
        return translation[: dash.start()]
    return translation


def without_added_stop(source: str, translation: str, language: str) -> str:
    """An abbreviation keeps its full stop. A source's comma or colon takes the stop's place."""
    sign = _last_sign(source)
    # Other scripts have a comma and a semicolon of their own, and Greek asks with ours.
    goes_on = sign == ":" or (sign in (",", ";") and not _OTHER_SCRIPT.search(translation))
    is_typed_danda = sign == "|" and not source.isascii()
    if not sign or is_typed_danda or (_ENDING.match(sign) and not goes_on):
        return translation
    stop = _LAST_STOP.match(translation)
    if not stop:
        return translation
    start, end = stop.span("stop")
    before = translation[:start]
    if not before or ends_in_abbreviation(before, language) or _is_ordinal(stop["word"], source):
        return translation
    if not goes_on:
        return before + translation[end:]
    mark = "\N{FULLWIDTH COLON}" if sign == ":" and is_wide(stop["stop"][-1]) else sign
    return before + mark + translation[end:]


def with_closing_quote(source: str, translation: str, language: str) -> str:
    """Closes a quotation that the translation leaves open, if the source ends with a quotation."""
    if not _QUOTED_END.match(source) or _CLOSED.match(translation):
        return translation
    marks = _QUOTE.findall(translation)
    if len(marks) % 2 == len(_QUOTE.findall(source)) % 2:
        return translation
    opening = marks[-1] if marks else ""
    if opening == "\u201e":
        return translation + "\u201c"
    if opening == "\u300c":
        return translation + "\u300d"
    if opening == "\xab":
        return translation + (" \xbb" if "\xab " in translation else "\xbb")
    if language == "fr" and '"' not in marks:
        return translation + " \xbb"
    return translation + source[-1]


def _last_sign(source: str) -> str:
    """Returns its last character before any closing brackets and quotation marks."""
    last = _LAST_SIGN.match(source)
    return last["sign"] if last else ""


def _is_ordinal(word: str, source: str) -> bool:
    """Tells whether the source ends in that number as an ordinal: 3rd is 3. in German."""
    return word.isdigit() and source[-1].isalpha() and source.split()[-1].startswith(word)
