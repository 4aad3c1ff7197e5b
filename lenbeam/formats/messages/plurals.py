"""Each language's plural forms, as Unicode's CLDR gives them.

The tests hold these tables against Babel, whose 30 MB are too much to install for them.
"""

import functools
import gettext
import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_ONE = "n%10==1 && n%100!=11"
_FEW = "n%10>=2 && n%10<=4 && (n%100<12 || n%100>14)"
# A formula in gettext's notation picks among the categories. One in brackets is only for fractions
# or for millions, and gettext has no form for it.
CARDINALS = {
    "bm bo dz id ig ii ja jv km ko lo ms my sah sg su th to wo yo yue zh": ("other", "0"),
    "af an ast az bg ce ckb da de dv ee el en eo et eu fi fo fur fy gsw ha haw hu ia io ka kk kl "
    "ks ku ky lb lg lij ml mn mr nb nd ne nl nn no nr ny om or os pap ps rm sc sd sn so sq ss st "
    "sv sw ta te tk tn tr ts ug ur uz ve vo xh yi": ("one other", "n != 1"),
    "ak am as bho bn fa ff gu hi hy kab kn kok ln mg nso pa si tg ti vi wa zu": (
        "one other",
        "n > 1",
    ),
    "ca es gl it pt_PT scn vec": ("one (many) other", "n != 1"),
    "fr pt": ("one (many) other", "n > 1"),
    "ceb fil tl": ("one other", "n%10==4 || n%10==6 || n%10==9"),
    "is mk": ("one other", "n%10!=1 || n%100==11"),
    "be ru uk": ("one few many (other)", f"{_ONE} ? 0 : {_FEW} ? 1 : 2"),
    "bs hr sr": ("one few other", f"{_ONE} ? 0 : {_FEW} ? 1 : 2"),
    "pl": ("one few many (other)", f"n==1 ? 0 : {_FEW} ? 1 : 2"),
    "cs sk": ("one few (many) other", "n==1 ? 0 : n>=2 && n<=4 ? 1 : 2"),
    "dsb hsb sl": (
        "one two few other",
        "n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3",
    ),
    "lt": ("one few (many) other", f"{_ONE} ? 0 : n%10>=2 && (n%100<11 || n%100>19) ? 1 : 2"),
    "lv": ("one other zero", f"{_ONE} ? 0 : n%10==0 || (n%100>=11 && n%100<=19) ? 2 : 1"),
    "ro": ("one few other", "n==1 ? 0 : n==0 || (n%100>0 && n%100<20) ? 1 : 2"),
    "he iu sat se": ("one two other", "n==1 ? 0 : n==2 ? 1 : 2"),
    "ar": (
        "zero one two few many other",
        "n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5",
    ),
    "cy": (
        "zero one two few many other",
        "n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n==3 ? 3 : n==6 ? 4 : 5",
    ),
    "ga": (
        "one two few many other",
        "n==1 ? 0 : n==2 ? 1 : n>=3 && n<=6 ? 2 : n>=7 && n<=10 ? 3 : 4",
    ),
    "gd": ("one two few other", "n==1 || n==11 ? 0 : n==2 || n==12 ? 1 : n>2 && n<20 ? 2 : 3"),
    "mt": (
        "one two few many other",
        "n==1 ? 0 : n==2 ? 1 : n==0 || (n%100>=3 && n%100<=10) ? 2 : n%100>10 && n%100<20 ? 3 : 4",
    ),
}
# A number of each category. The other languages above have only "other".
ORDINALS = {
    "af": {"few": 5, "other": 1},
    "as bn": {"one": 5, "two": 3, "few": 4, "many": 6, "other": 11},
    "az": {"one": 5, "few": 3, "many": 6, "other": 9},
    "be uk": {"few": 3, "other": 5},
    "bg en gd": {"one": 1, "two": 2, "few": 3, "other": 5},
    "ca": {"one": 1, "two": 2, "few": 4, "other": 5},
    "cy": {"zero": 7, "one": 1, "two": 2, "few": 3, "many": 5, "other": 10},
    "es fil fr ga hy lo ms ne ro sv tl vi": {"one": 1, "other": 5},
    "gu hi": {"one": 1, "two": 3, "few": 4, "many": 6, "other": 5},
    "hu": {"one": 5, "other": 3},
    "it lij sc scn vec": {"many": 8, "other": 5},
    "ka": {"one": 1, "many": 5, "other": 21},
    "kk": {"many": 6, "other": 5},
    "kok mr": {"one": 1, "two": 3, "few": 4, "other": 5},
    "mk": {"one": 1, "two": 2, "many": 7, "other": 5},
    "or": {"one": 5, "two": 3, "few": 4, "many": 6, "other": 10},
    "sq": {"one": 1, "many": 4, "other": 5},
    "tk": {"few": 6, "other": 5},
}
_NUMBERS = (5, 1, 3, 2, 4, *range(6, 200), 0)  # The earlier, the better an example it makes.
_FRACTION = (3, 4)  # It is mostly inflected as a small number is.

Numbers = Mapping[str, tuple[int, ...]]  # Examples of each form, by its name.


class PluralForm(NamedTuple):
    branch: str  # Of the source, from which it is translated.
    number: int | None = None  # To show the model in place of the count, so that it inflects.


class _PluralRule(NamedTuple):
    categories: list[str]
    whole_categories: list[str]  # Those that the formula picks among.
    formula: str


def header(language: str) -> str | None:
    """Returns the value of gettext's Plural-Forms. The language may have a region, as pt_PT has."""
    bare_language = re.split("[_@]", language)[0]
    rule = _rule(language) or _rule(bare_language)
    if rule is None:
        return None
    return f"nplurals={len(rule.whole_categories)}; plural=({rule.formula});"


@functools.cache
def numbers(language: str, *, ordinal: bool = False) -> Numbers:
    """Returns examples of each category, in CLDR's order, or none for an unknown language."""
    rule = _rule(language)
    if rule is None:
        return {}
    if ordinal:
        return {name: (number,) for name, number in _ordinals(language).items()}
    examples = examples_by_form(rule.whole_categories, gettext.c2py(rule.formula))
    return {name: examples.get(name, _FRACTION) for name in CATEGORIES if name in rule.categories}


def examples_by_form(names: list[str], form_of: Callable[[int], int]) -> Numbers:
    """`form_of` gives the index of a number's form among those names."""
    forms = {number: form_of(number) for number in _NUMBERS}
    examples = {}
    for index, name in enumerate(names):
        of_form = tuple(number for number in _NUMBERS if forms[number] == index)
        examples[name] = of_form or _NUMBERS[:1]
    return examples


def target_forms(
    shows_count: Mapping[str, bool], source: Numbers, target: Numbers, exact: Collection[int] = ()
) -> dict[str, PluralForm]:
    """Chooses the branch from which each form of the target is translated.

    Args:
        shows_count: For each branch of the source, whether it shows the number.
        exact: The numbers that have branches of their own, as ICU's =0 is.
    """
    branches = list(shows_count)
    if not target:
        return {name: PluralForm(name) for name in branches}
    branch_of = _branches_by_number(branches, source)
    general_branch = "other" if "other" in branches else branches[-1]

    forms = {}
    if "zero" in branches and "zero" not in source:  # Flutter and i18next take it in any language.
        forms["zero"] = PluralForm("zero")
    for name, examples in target.items():
        if name in forms and examples == (0,):
            continue
        remaining = [number for number in examples if number not in exact]
        if not remaining and name != "other":
            continue
        candidates = [
            PluralForm(branch_of.get(number, general_branch), number)
            for number in remaining or examples
        ]
        # A form that serves 21 as well as 1 must be able to show the number.
        showing = [form for form in candidates if shows_count[form.branch]]
        form = showing[0] if showing else candidates[0]
        # Models give 0 a plural, even in French. They mend "1 files" more surely.
        if form.number == 0 and 1 in remaining:
            form = form._replace(number=1)
        forms[name] = form
    return forms


def _branches_by_number(branches: list[str], source: Numbers) -> dict[int, str]:
    if not source:  # The language is not known.
        source = {"one": (1,)}
    branch_of: dict[int, str] = {}
    for name, examples in source.items():
        if name in branches:
            for number in examples:
                branch_of.setdefault(number, name)
    return branch_of


def _rule(language: str) -> _PluralRule | None:
    for languages, (names, formula) in CARDINALS.items():
        if language in languages.split():
            categories = [name.strip("()") for name in names.split()]
            whole_categories = [name for name in names.split() if not name.startswith("(")]
            return _PluralRule(categories, whole_categories, formula)
    return None


def _ordinals(language: str) -> dict[str, int]:
    for languages, examples in ORDINALS.items():
        if language in languages.split():
            return examples
    return {"other": 5}
