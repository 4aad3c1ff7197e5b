"""English text with its German, in the kinds that call for repairs. None of it is a test set."""

import json
import re
import string
from typing import NamedTuple

import polib

from bench.support import data
from bench.support.terms import fitting_news, rare_pairs, words
from lenbeam._util.files import read_file
from lenbeam.benchmark.workload import sample
from tests.support.paths import FIXTURES

YEAR = 2013
RECASED_LINES = 150  # Of the news, and as many of the captions.
BUDGETED_LINES = 150
BUDGETED_WORDS = 20
PLACEHOLDER_LINES = 300


class DevelopmentSet(NamedTuple):
    name: str
    sources: list[str]
    references: list[str]  # With none, only the flags count.
    options: dict

    def thinned(self, count):
        """Returns it with at most so many lines, which are evenly spread."""
        sources, references = _spread(self.sources, count), _spread(self.references, count)
        return self._replace(sources=sources, references=references)


def development_sets(news_folder, multi30k, tags, catalogue):
    yield DevelopmentSet("everyday", sample("everyday"), [], {})
    hard_lines = map(json.loads, read_file(FIXTURES / "hard_lines.jsonl"))
    yield DevelopmentSet("hard lines", [case["text"] for case in hard_lines], [], {})
    news = _pairs(data.news(news_folder, YEAR))
    yield from _variants("news", news, fitting_news(news_folder))
    with_names = [pair for pair in map(_with_placeholders, news) if "{" in pair[0]]
    yield _set("news with placeholders", _spread(with_names, PLACEHOLDER_LINES))
    yield from _variants("captions", _read(multi30k, "val"), _read(multi30k, "train"))
    tagged = _read(tags, "dev-glossary") + _read(tags, "dev-eurlex")[::3]
    yield _set("tags", tagged, format="xml")
    entries = polib.pofile(str(catalogue)).translated_entries()
    yield _set("app strings", [(each.msgid, each.msgstr) for each in entries if each.msgstr])


def _variants(name, pairs, fitting):
    """Yields the lines as they are, in other cases, with a glossary and with a budget."""
    yield _set(name, pairs)
    sample = _spread(pairs, RECASED_LINES)
    yield _set(f"{name} in capitals", [(en.upper(), de.upper()) for en, de in sample])
    yield _set(f"{name} in Title Case", [(string.capwords(en), de) for en, de in sample])

    glossary = dict(rare_pairs(fitting))
    with_terms = []
    for source, reference in pairs:
        terms = [glossary[word] for word in words(source.lower()) & glossary.keys()]
        if terms and words(reference).issuperset(terms):
            with_terms.append((source, reference))
    yield _set(f"{name} with terms", with_terms, glossary=glossary)

    short = [pair for pair in pairs if len(pair[0].split()) <= BUDGETED_WORDS]
    yield _set(f"{name}, isometric", _spread(short, BUDGETED_LINES), isometric=True)


def _with_placeholders(pair):
    """Puts one in the place of each name or number that both sides have just once."""
    source, reference = pair
    for number, name in enumerate(re.findall(r"(?<= )[A-Z\d]\w+(?= )", source)):
        if source.count(name) == 1 and reference.count(name) == 1 and name in words(reference):
            placeholder = f"{{count{number}}}" if name.isdigit() else f"{{name{number}}}"
            source = source.replace(name, placeholder)
            reference = reference.replace(name, placeholder)
    return source, reference


def _set(name, pairs, **options):
    sources, references = map(list, zip(*pairs, strict=True))
    return DevelopmentSet(name, sources, references, options)


def _read(folder, stem):
    return _pairs(read_file(folder / f"{stem}.{language}") for language in ("en", "de"))


def _pairs(sides):
    return list(zip(*sides, strict=True))


def _spread(lines, count):
    if len(lines) <= count:
        return lines
    return [lines[number * len(lines) // count] for number in range(count)]
