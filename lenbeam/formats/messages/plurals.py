"""Each language's plural forms, as Unicode's CLDR gives them.

The tests hold these tables against Babel, whose 30 MB are too much to install for them.
"""

import functools
import gettext
import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_ONE, _FEW = "n%10==1 && n%100!=11", "n%10>=2 && n%10<=4 && (n%100<12 || n%100>14)"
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

Numbers = Mapping[str, tuple[int, ...]]  # Examples of each form.


class Form(NamedTuple):
    branch: str  # Of the source, from which it is translated.
    number: int | None = None  # To show the model in place of the count, so that it inflects.


def header(language: str) -> str | None:
    """The value of gettext's Plural-Forms. The language may have a region, as pt_PT has."""
    if rule := _rule(language) or _rule(re.split("[_@]", language)[0]):
        return f"nplurals={sum('(' not in name for name in rule[0].split())}; plural=({rule[1]});"
    return None


@functools.cache
def numbers(language: str, *, ordinal: bool = False) -> Numbers:
    """By category, in CLDR's order. Empty for a language that is not known."""
    if not (rule := _rule(language)):
        return {}
    if ordinal:
        own = (found for names, found in ORDINALS.items() if language in names.split())
        return {name: (number,) for name, number in next(own, {"other": 5}).items()}
    whole = [name for name in rule[0].split() if "(" not in name]
    found = by_form(whole, gettext.c2py(rule[1]))
    return {name: found.get(name, _FRACTION) for name in CATEGORIES if name in rule[0]}


def by_form(names: list[str], form_of: Callable[[int], int]) -> Numbers:
    forms = [form_of(number) for number in _NUMBERS]
    return {
        name: tuple(n for n, form in zip(_NUMBERS, forms, strict=True) if form == index) or (5,)
        for index, name in enumerate(names)
    }


def plan(
    branches: Mapping[str, bool], source: Numbers, target: Numbers, exact: Collection[int] = ()
) -> dict[str, Form]:
    """Each form of the target. `branches` says of each of the source's whether it shows the count.

    The numbers in `exact` have branches of their own.
    """
    if not target:
        return {name: Form(name) for name in branches}
    other = "other" if "other" in branches else list(branches)[-1]
    branch_of = {n: name for name in reversed([*source]) if name in branches for n in source[name]}
    branch_of = branch_of if source else {1: "one"} if "one" in branches else {}
    # Flutter and i18next take "zero" for 0 in any language.
    forms = {"zero": Form("zero")} if "zero" in branches and "zero" not in source else {}
    for name, examples in target.items():
        left = [number for number in examples if number not in exact]
        if (name in forms and examples == (0,)) or not (left or name == "other"):
            continue
        # A form that serves 21 as well as 1 must be able to show the number.
        options = [Form(branch_of.get(number, other), number) for number in left or examples]
        form = next((form for form in options if branches[form.branch]), options[0])
        # Models give 0 a plural, even in French. They mend "1 files" more surely.
        forms[name] = form._replace(number=1) if form.number == 0 and 1 in left else form
    return forms


def _rule(language: str) -> tuple[str, str] | None:
    return next((rule for names, rule in CARDINALS.items() if language in names.split()), None)
