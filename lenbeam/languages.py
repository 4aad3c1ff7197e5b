"""Ordinary language codes against a model's own, such as de for deu_Latn or de_DE."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

import regex

MOST_LISTED = 12
# The scripts that put no space between words, for a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Where a model names one member of a macrolanguage, or has a code of its own making.
SAME = {"no": "nb", "ns": "nso", "azj": "az", "fuv": "ff", "kmr": "ku", "pbt": "ps", "quy": "qu"}
# From OpenSubtitles, by way of OPUS-MT.
UNOFFICIAL = {"pob": "pt-BR", "zhs": "zh-Hans", "zht": "zh-Hant"}
# Mozilla has one model that reads these, and Serbian, which langcodes takes for the same.
READ_AS = {"bs": "hbs", "hr": "hbs"}
# The scripts that Unicode has in several parts, or by another name.
SCRIPTS = {"Jpan": "Hani Hira Kana", "Kore": "Hani Hang", "Hans": "Hani", "Hant": "Hani"}


class _Parts(NamedTuple):
    language: str  # The same for a macrolanguage and its main member.
    member: str
    script: str | None
    region: str | None
    likely_script: str | None  # The one that it names, if it names one.
    likely_region: str | None


def matching(code: str, known: Collection[str], *, reading: bool = False) -> list[str]:
    """Those of `known` that suit `code` best: by its language, and then its script and region.

    Another region will do, but not another script than `code` names or its region implies. Only
    for `reading` does a known code that names no script stand for all of its language's scripts.
    """
    if code in known:
        return [code]
    if (wanted := _parts(code)) is None:
        return []
    script = wanted.likely_script if wanted.script or wanted.region else None
    fits = {
        each: (
            parts.likely_script == wanted.likely_script,
            parts.region == wanted.region,
            parts.region is None,
            parts.likely_region == wanted.likely_region,
            parts.script == script,
            parts.member == wanted.member,
            each.replace("_", "-") == code.replace("_", "-"),  # A model may have pt_BR and pt_br.
            -len(each),
        )
        for each in known
        if (parts := _parts(each)) and parts.language == wanted.language
        if script in (None, parts.likely_script) or (reading and parts.script is None)
    }
    if reading and not fits and READ_AS.get(wanted.language, "") in known:
        return [READ_AS[wanted.language]]
    return [each for each, fit in fits.items() if fit == max(fits.values())]


def is_one_language(code: object) -> bool:
    """Whether it is a language with a two-letter code, and so not a family such as "roa"."""
    return isinstance(code, str) and len(short_code(code)) == 2


def short_code(code: str) -> str:
    """The language alone, such as de for deu_Latn."""
    return code if len(code) == 2 or (parts := _parts(code)) is None else parts.language


def is_in_script(code: str, character: str) -> bool:
    """Whether it belongs to the script that the language is usually written in."""
    script = ((parts := _parts(code)) and parts.likely_script) or "Latn"
    classes = (rf"\p{{scx={each}}}" for each in SCRIPTS.get(script, script).split())
    try:
        return bool(regex.match("|".join(classes), character))
    except regex.error:  # Unicode lacks it.
        return False


def listing(names: Iterable[object]) -> str:
    texts = list(map(str, names))
    more = f" and {len(texts) - MOST_LISTED} more" if len(texts) > MOST_LISTED else ""
    return ", ".join(texts[:MOST_LISTED]) + more


def _parts(code: str) -> _Parts | None:
    import langcodes

    try:
        given = langcodes.Language.get(UNOFFICIAL.get(code, code))
    except (ValueError, AttributeError, TypeError):
        return None
    if not (given.language and (name := given.prefer_macrolanguage().language)):
        return None
    name = SAME.get(name, name)
    script = "Kore" if given.script == "Hang" else given.script  # Korean's is Hangul with Han.
    region = None if given.territory == "XX" else given.territory  # As in mBART's pt_XX.
    full = langcodes.Language.make(name, script=script, territory=region).maximize()
    return _Parts(name, given.language, script, region, full.script, full.territory)


def is_wide(character: str) -> bool:
    return bool(character) and unicodedata.east_asian_width(character) in "WF"
