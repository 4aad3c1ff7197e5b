"""The header of a gettext catalogue: the text of its first msgstr, with a field on each line."""

import gettext
import re

from lenbeam.formats.document import FileLanguages
from lenbeam.formats.messages import plurals

LEAST_HEADER = (
    "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n"
)

_PLURAL_RULE = re.compile(r"nplurals\s*=\s*(?P<count>[1-9]\d?)\s*;\s*plural\s*=(?P<formula>[^;]+)")
_ENGLISH_RULE = "nplurals=2; plural=(n != 1);"
_OTHER_CHARSET = re.compile(r"(?i)(charset=)(?!utf-8)[\w-]+")
_SCRIPT_REGIONS = {"Hans": "CN", "Hant": "TW"}
_SCRIPT_MODIFIERS = {"Latn": "@latin", "Cyrl": "@cyrillic"}


def field(header: str, name: str) -> str:
    match = re.search(rf"(?im)^{name}:(.*)", header)
    return match[1].strip() if match else ""


def in_utf_8(header: str) -> str:
    return _OTHER_CHARSET.sub(r"\1UTF-8", header)


def with_language(header: str, languages: FileLanguages) -> str:
    """Gives a template the target's Language, and its Plural-Forms unless it has them.

    A template may come with those of the source language.
    """
    locale = _locale(languages.tag())
    named_a_language = bool(field(header, "Language"))
    header = _with_field(header, "Language", locale)
    rule = _plural_rule(header)
    target_rule = plurals.header(locale)
    if rule is None or target_rule is None:
        return header
    source_rule = plurals.header(languages.source) or _ENGLISH_RULE
    may_be_the_sources = source_rule.startswith(f"nplurals={rule['count']};")
    if named_a_language or may_be_the_sources:
        return _with_field(header, "Plural-Forms", target_rule)
    return header


def with_plural_rule(header: str, languages: FileLanguages) -> str:
    """Adds the target's Plural-Forms, if the header has none that is filled in."""
    if _plural_rule(header):
        return header
    target_rule = plurals.header(_locale(languages.tag()))
    return _with_field(header, "Plural-Forms", target_rule or _ENGLISH_RULE)


def plural_numbers(header: str) -> plurals.Numbers | None:
    """Returns examples of each form by its keyword, or None if the rule cannot be read."""
    rule = _plural_rule(header)
    if rule is None:
        return None
    keywords = [f"msgstr[{form}]" for form in range(int(rule["count"]))]
    try:
        return plurals.examples_by_form(keywords, gettext.c2py(rule["formula"]))
    except (ValueError, ZeroDivisionError):
        return None


def plural_formula(header: str) -> str:
    """Returns that of its Plural-Forms, or "" if it has none."""
    rule = _plural_rule(header)
    return rule["formula"] if rule else ""


def _plural_rule(header: str) -> re.Match[str] | None:
    return _PLURAL_RULE.search(field(header, "Plural-Forms"))


def _with_field(header: str, name: str, value: str) -> str:
    line = f"{name}: {value}"
    header, replaced = re.subn(rf"(?im)^{name}:.*", line, header)
    if replaced:
        return header
    if header and not header.endswith("\n"):
        header += "\n"
    return f"{header}{line}\n"


def _locale(tag: str) -> str:
    """gettext has pt_BR for pt-BR, and its own names for some scripts."""
    language, *subtags = tag.split("-")
    script = ""
    if subtags and len(subtags[0]) == 4:
        script = subtags.pop(0)
    if not subtags and script in _SCRIPT_REGIONS:
        subtags = [_SCRIPT_REGIONS[script]]
    return "_".join([language, *subtags]) + _SCRIPT_MODIFIERS.get(script, "")
