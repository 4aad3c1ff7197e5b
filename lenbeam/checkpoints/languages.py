"""Ordinary language codes against a model's own, such as de for deu_Latn or de_DE."""

from collections.abc import Collection, Iterable

MOST_LISTED = 12
# Where a model names one member of a macrolanguage, or has a code of its own making.
SAME = {"no": "nb", "ns": "nso", "azj": "az", "fuv": "ff", "kmr": "ku", "pbt": "ps", "quy": "qu"}


def matching(code: str, known: Collection[str]) -> list[str]:
    """Those of `known` that suit `code` best: by its language, and then its script and region."""
    if code in known:
        return [code]
    if (wanted := _parts(code)) is None:
        return []
    script_given = any(len(part) == 4 for part in code.replace("_", "-").split("-")[1:])
    fits = {
        each: (parts[1] == wanted[1], parts[2] == wanted[2], -len(each))
        for each in known
        if (parts := _parts(each)) and parts[0] == wanted[0]
        if parts[1] == wanted[1] or not script_given
    }
    return [each for each, fit in fits.items() if fit == max(fits.values())]


def is_one_language(code: object) -> bool:
    """Whether it is a language with a two-letter code, and so not a family such as "roa"."""
    return isinstance(code, str) and len(short_code(code)) == 2


def short_code(code: str) -> str:
    """The language alone, such as de for deu_Latn."""
    return code if len(code) == 2 or (parts := _parts(code)) is None else parts[0]


def listing(names: Iterable[object]) -> str:
    texts = list(map(str, names))
    more = f" and {len(texts) - MOST_LISTED} more" if len(texts) > MOST_LISTED else ""
    return ", ".join(texts[:MOST_LISTED]) + more


def _parts(code: str) -> tuple[str, str | None, str | None] | None:
    """The language, the script and the region, with the likeliest for those left out."""
    import langcodes

    try:
        given = langcodes.Language.get(code).prefer_macrolanguage()
    except (ValueError, AttributeError, TypeError):
        return None
    if not given.language:
        return None
    name = SAME.get(given.language, given.language)
    full = langcodes.Language.make(name, script=given.script, territory=given.territory).maximize()
    return name, full.script, full.territory
