"""Mends the edges of a translation: an added dash or full stop, and a lost quotation mark."""

from lenbeam._util.patterns import pattern

_DASH = r"[\p{Pd}\u2022]"
_CLOSING = r"""[\s"'\p{Pe}\p{Pi}\p{Pf}]"""
# Before a digit it is a minus sign, and some languages open a quotation with one.
_FIRST_DASH = pattern(rf"(?:{_DASH}++(?!\d)\s*+)++(?=\S)")
_MAY_OPEN_WITH_DASH = pattern(rf"""\s*+(?:{_DASH}|["'\p{{Pi}}\p{{Pf}}\u201e\u201a\u300c\u2212])""")
_LAST_DASH = pattern(rf"(?r)(?<=\S)\s++{_DASH}++")
_LAST_SIGN = pattern(rf"(?r)(?P<sign>.){_CLOSING}*+")
_LAST_STOP = pattern(
    rf"(?r)(?P<word>[\w.]*+)(?P<stop>\s?[.\u3002\uff0e\u0964\u06d4\u0589\u1362]){_CLOSING}*+"
)
# Thai and Lao write no full stop, so the lack of one says nothing.
_ENDING = pattern(r"[\p{Terminal_Punctuation}\u2026\p{Thai}\p{Lao}]")
_DOTTED = pattern(r"(?:\p{L}{1,3}\.)++\p{L}{1,3}|.*\.")  # As in z.B. and in an ellipsis.
_QUOTE = pattern(r'["\xab\xbb\u201c-\u201e]')
_QUOTED_END = pattern(rf"(?r)[\p{{Sentence_Terminal}}\u2026]\s?{_QUOTE.pattern}")
_CLOSED = pattern(r"(?r)\p{Quotation_Mark}\W*")


def with_closing_quote(source: str, translation: str, language: str) -> str:
    """For a source that ends with a quoted sentence, if the translation's marks leave that open."""
    if not _QUOTED_END.match(source) or _CLOSED.match(translation):
        return translation
    marks = _QUOTE.findall(translation)
    if len(marks) % 2 == len(_QUOTE.findall(source)) % 2:
        return translation
    usual = " \xbb" if language == "fr" and '"' not in marks else source[-1]
    closing = {"\xab": " \xbb" if "\xab " in translation else "\xbb", "\u201e": "\u201c"}
    return translation + (closing.get(marks[-1], usual) if marks else usual)


def without_added_marks(source: str, translation: str, language: str) -> str:
    """`language` is the translation's. An abbreviation keeps its full stop."""
    if (dash := _FIRST_DASH.match(translation)) and not _MAY_OPEN_WITH_DASH.match(source):
        translation = translation[dash.end() :]
    if source.endswith(".") or not (last := _LAST_SIGN.match(source)):
        return translation
    sign = last["sign"]
    if (dash := _LAST_DASH.match(translation)) and not _LAST_DASH.match(f". {sign}"):
        translation = translation[: dash.start()]
    goes_on = sign in ",:;"
    if (goes_on or not _ENDING.match(sign)) and (stop := _LAST_STOP.match(translation)):
        start, end = stop.span("stop")
        if start and not _is_abbreviation(stop["word"], translation[:start], source, language):
            return (
                translation[:start] + sign * (goes_on and stop["stop"] == ".") + translation[end:]
            )
    return translation


def _is_abbreviation(word: str, text: str, source: str, language: str) -> bool:
    """`word` ends `text`, and a full stop follows."""
    from lenbeam.text.abbreviations import CONVENTIONS, EVERYWHERE, Conventions

    if _DOTTED.fullmatch(word) or (len(word) == 1 and text[:-1].rstrip().endswith(".")):
        return True
    if word.isdigit():  # An ordinal, as 3rd is 3. in German.
        return source[-1].isalpha() and source.split()[-1].startswith(word)
    leading, trailing, *_ = CONVENTIONS.get(language, Conventions())
    return len(word) > 1 and word in f"{EVERYWHERE} {leading} {trailing}".split()
