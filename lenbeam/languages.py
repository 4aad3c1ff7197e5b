"""Language codes: matches ordinary ones with a model's own, such as de with deu_Latn or de_DE.

The library, the command and the server all go by these rules.
"""

import functools
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.errors import OptionError

MOST_LISTED = 12
LONGEST_SAMPLE = 10_000  # In characters.
TRADITIONAL_CHINESE = "zh-Hant"
# The scripts that put no space between words, for a character class.
UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\u30fc\uff70\uff9e\uff9f"  # Unicode gives these letters of Japanese no script.
)
NOT_LATIN = r"[^\P{L}\p{Latin}]"  # A letter of any other script.
# These only join, part or direct the letters around them.
JOINERS = frozenset("\u200c\u200d\u200e\u200f\u061c\u180e\u034f")
# Where a model names one member of a macrolanguage, or has a code of its own making.
SAME = {"no": "nb", "ns": "nso", "azj": "az", "fuv": "ff", "kmr": "ku", "pbt": "ps", "quy": "qu"}
UNOFFICIAL = {
    # From OpenSubtitles, by way of OPUS-MT.
    "pob": "pt-BR",
    "zhs": "zh-Hans",
    "zht": "zh-Hant",
    # From Argos and LibreTranslate.
    "pb": "pt-BR",
    "zt": "zh-Hant",
}
# Mozilla has one model that reads these, and Serbian, which langcodes takes for the same.
READ_AS = {"bs": "hbs", "hr": "hbs"}
# The scripts that Unicode has in several parts, or by another name.
SCRIPTS = {
    "Jpan": ["Hani", "Hira", "Kana"],
    "Kore": ["Hani", "Hang"],
    "Hans": ["Hani"],
    "Hant": ["Hani"],
}
# Beside the usual one.
SECOND_SCRIPTS = {"bs": "Cyrl", "kk": "Latn", "sr": "Latn", "uz": "Cyrl"}

_HAN = pattern(r"\p{Han}++")
_HANGUL = pattern(r"\p{Hangul}")
_UNSPACED = pattern(rf"[\u0e00-\U0003ffff](?<=[{UNSPACED}])")  # The first part is quick to seek.


class _Subtags(NamedTuple):
    """What a code says. A likely script or region is the named one, or else the usual one."""

    language: str  # What counts in matching: the macrolanguage, or its entry in SAME.
    macrolanguage: str  # Or the language itself, unless it is the main member of one.
    member: str
    script: str | None
    region: str | None
    likely_script: str | None
    likely_region: str | None


def match_language(code: str, languages: Iterable[str], *, reading: bool = False) -> str | None:
    """Returns the one of `languages` that serves for `code`, or None if none does.

    Another region will do, but not another script. For `reading`, a code that names no script
    stands for all the scripts of its language. Of several that serve as well, the first is taken.
    """
    known = checked_codes("match_language", code, languages)
    matches = matching(code, known, reading=reading)
    return matches[0] if matches else None


def standard_codes(code: str, *, reading: bool = False) -> list[str]:
    """Returns the ordinary codes that a model's own stands for, such as ["de"] for deu_Latn.

    Only for `reading` can there be several. A code that names no language comes back as it is.
    """
    if not isinstance(code, str):
        raise OptionError(f"standard_codes takes one language code, not {code!r:.60}")
    subtags = _subtags(code)
    if subtags is None:
        return [code]
    if reading and code in READ_AS.values():
        others = [language for language, family in READ_AS.items() if family == code]
        return [*others, subtags.language]
    # Of SAME, only Norwegian is renamed: the server's glossaries are stored under these codes.
    language = "nb" if subtags.language == "nb" else subtags.macrolanguage
    usual = _subtags(language) or subtags
    parts = [language]
    if subtags.script and subtags.script != usual.likely_script:
        parts.append(subtags.script)
    # Portuguese keeps either region, since there may be a model for each.
    if subtags.region and (subtags.region != usual.likely_region or language == "pt"):
        parts.append(subtags.region)
    return ["-".join(parts)]


def matching(code: str, known: Collection[str], *, reading: bool = False) -> list[str]:
    """Returns all of `known` that suit `code` best, by the rules of `match_language`."""
    if code in known:
        return [code]
    wanted = _subtags(code)
    if wanted is None:
        return []
    # A region implies a script, as zh-TW does.
    script = wanted.likely_script if wanted.script or wanted.region else None
    # A model that has both cmn and cmn_Hans writes any script for the first.
    best_script = script if reading else wanted.likely_script
    closeness = {}
    for candidate in known:
        subtags = _subtags(candidate)
        if subtags is None or subtags.language != wanted.language:
            continue
        has_script = script is None or script == subtags.likely_script
        reads_any_script = reading and subtags.script is None
        if has_script or reads_any_script:
            # The earlier in this tuple, the more it counts.
            closeness[candidate] = (
                subtags.likely_script == wanted.likely_script,
                subtags.region == wanted.region,
                subtags.region is None,
                subtags.likely_region == wanted.likely_region,
                subtags.script == best_script,
                subtags.member == wanted.member,
                candidate.replace("_", "-") == code.replace("_", "-"),  # pt_BR beside pt_br.
                -len(candidate),
            )
    if closeness:
        closest = max(closeness.values())
        return [candidate for candidate in closeness if closeness[candidate] == closest]
    family = READ_AS.get(wanted.language)
    return [family] if reading and family and family in known else []


def checked_codes(function: str, string: object, languages: object) -> list[str]:
    """Checks the arguments of a public function that takes a string and some language codes."""
    if isinstance(languages, Iterable) and not isinstance(languages, str):
        codes = list(languages)
        if isinstance(string, str) and all(isinstance(code, str) for code in codes):
            return codes
    raise OptionError(f"{function} takes a string and a list of language codes")


def is_one_language(code: object) -> bool:
    """Whether it is a language with a two-letter code, and so not a family such as "roa"."""
    return isinstance(code, str) and len(short_code(code)) == 2


def short_code(code: str) -> str:
    """Returns the language alone, such as de for deu_Latn."""
    if len(code) == 2:  # The usual case needs no langcodes, which is slow to load.
        return code
    subtags = _subtags(code)
    return subtags.language if subtags else code


def name_of(code: str) -> str:
    """Returns the name in English of the language alone, or the code if it has none."""
    return _registered_names().get(("language", short_code(code)), code)


def full_name(code: str) -> str | None:
    """Returns the name with any script or region, such as "Portuguese (Brazil)" for pt-BR."""
    subtags = _subtags(code)
    names = _registered_names()
    if subtags is None or ("language", subtags.language) not in names:
        return None
    name = names["language", subtags.language]
    if subtags.language == "zh":
        return f"Traditional {name}" if subtags.likely_script == "Hant" else name
    details = [names.get(("script", subtags.script)), names.get(("region", subtags.region))]
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


@functools.cache
def _registered_names() -> dict[tuple[str, str | None], str]:
    """By the type of subtag and the subtag. langcodes' own names would need another package."""
    from langcodes import registry_parser

    entries = registry_parser.parse_registry()  # type: ignore[no-untyped-call]
    return {
        (each["Type"], each.get("Subtag", "")): (
            each["Description"][0].split(" (")[0].removeprefix("Modern ")
        )
        for each in entries
    }


def is_in_script(code: str, character: str) -> bool:
    """Whether the character belongs to a script that the language is written in."""
    subtags = _subtags(code)
    usual = (subtags and subtags.likely_script) or "Latn"
    scripts = [*SCRIPTS.get(usual, [usual]), SECOND_SCRIPTS.get(code)]
    classes = [rf"\p{{scx={script}}}" for script in scripts if script]
    try:
        return bool(regex.match("|".join(classes), character))
    except regex.error:  # Unicode lacks the script.
        return False


def is_open_chinese(code: str) -> bool:
    """Whether it names Chinese, and neither a script nor a region that would imply one."""
    if not code.lower().startswith(("zh", "cmn")):  # The usual case needs no langcodes.
        return False
    subtags = _subtags(code)
    if subtags is None or subtags.language != "zh":
        return False
    return not subtags.script and not subtags.region


def looks_traditional(text: str) -> bool:
    """Whether Big5 has more of its Chinese characters than GB 2312 has."""
    characters = "".join(_HAN.findall(text, endpos=LONGEST_SAMPLE))
    not_traditional = characters.encode("big5", "replace").count(b"?")
    not_simplified = characters.encode("gb2312", "replace").count(b"?")
    return not_traditional < not_simplified


def has_unspaced(text: str) -> bool:
    """Whether it has a character of a script that puts no space between words."""
    return not text.isascii() and _UNSPACED.search(text) is not None


def size_in_letters(text: str) -> int:
    """Returns about how many letters of an alphabet would say as much."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * len("".join(_HAN.findall(text))) + len(_HANGUL.findall(text))


def is_wide(character: str) -> bool:
    """Whether it takes two columns, as Chinese characters do."""
    return bool(character) and unicodedata.east_asian_width(character) in "WF"


def listing(names: Iterable[object]) -> str:
    """Returns the first few names for a message, and says how many more there are."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - MOST_LISTED} more" if len(texts) > MOST_LISTED else ""
    return ", ".join(texts[:MOST_LISTED]) + more


@functools.lru_cache(1024)
def _subtags(code: str) -> _Subtags | None:
    """Returns None for a code that names no language."""
    import langcodes

    try:
        tag = langcodes.Language.get(UNOFFICIAL.get(code.lower(), code))
    except (ValueError, AttributeError, TypeError):
        return None
    macrolanguage = tag.prefer_macrolanguage().language
    if not (tag.language and macrolanguage):
        return None
    language = SAME.get(macrolanguage, macrolanguage)
    script = "Kore" if tag.script == "Hang" else tag.script  # Korean's is Hangul with Han.
    region = None if tag.territory == "XX" else tag.territory  # As in mBART's pt_XX.
    likely = langcodes.Language.make(language, script=script, territory=region).maximize()
    return _Subtags(
        language, macrolanguage, tag.language, script, region, likely.script, likely.territory
    )
