"""Tags, glossaries and the guard on meaning, with t5-small on real text. `make alignment` runs it.

It measures the processor's time, so that a short run gives a steady ratio.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from bench.support import data
from bench.support.metrics import bleu, percent, texts_of
from bench.support.terms import fitting_news, rare_pairs, words
from bench.support.timing import race_in_parts
from lenbeam import Flag
from lenbeam._util.files import read_file
from lenbeam._util.outputs import write_file
from lenbeam.benchmark.workload import sample
from lenbeam.translate.call import Call
from lenbeam.translator import plan_for

TAG = re.compile(r"</?[gx](?: [^>]*)?>")
PAIR = re.compile(r'<g id="(\d+)">((?:(?!<g ).)*?)</g>')


@pytest.fixture(scope="module")
def news(request):
    return data.news(request.config.getoption("--data"), request.config.getoption("--year"))


def plain(line):
    """Without its tags. One that stands alone between words was a space."""
    return " ".join(TAG.sub("", re.sub(r"(?<=\S)<x [^>]*>(?=\w)", " ", line)).split())


@pytest.mark.parametrize(("name", "every"), [("glossary", 1), ("eurlex", 3)])
def test_tags(figures, translator, given, thinned, name, every):
    """A pair of tags is judged where the words that the reference tags occur in the output."""
    folder = given("--tags")
    sources = thinned(read_file(folder / f"dev-{name}.en")[::every])
    references = thinned(read_file(folder / f"dev-{name}.de")[::every])
    calls = {
        "tagged": partial(translator.translate, format="xml"),
        "plain": lambda lines: translator.translate(map(plain, lines)),
    }
    times = race_in_parts(calls, sources)
    right = [
        dict(PAIR.findall(found.text)).get(number, "").strip() == inside.strip()
        for found, reference in zip(times.outputs["tagged"], references, strict=True)
        for number, inside in PAIR.findall(reference)
        if re.search(rf"(?<!\w){re.escape(inside.strip())}(?!\w)", plain(found.text))
    ]
    plain_references = list(map(plain, references))
    scores = {
        way: bleu([plain(each.text) for each in found], plain_references)
        for way, found in times.outputs.items()
    }
    print(f"\n{name}: {len(right)} pairs; BLEU {scores['tagged']:.2f}, {scores['plain']:.2f} plain")
    figures.at_least("Pairs on the right words, %", percent(right), 93)
    figures.at_most("BLEU lost to the tags", scores["plain"] - scores["tagged"], 0.3)
    figures.at_most("Time against plain text", times.time_of("tagged", against="plain"), 1.3)


def test_glossary(figures, request, translator, news, thinned):
    """On the lines whose references use every term that they have."""
    glossary = dict(rare_pairs(fitting_news(request.config.getoption("--data"))))
    cases = []
    for source, reference in zip(*news, strict=True):
        terms = [glossary[word] for word in words(source.lower()) & glossary.keys()]
        if terms and words(reference).issuperset(terms):
            cases.append((source, reference, terms))
    sources, references, wanted = zip(*thinned(cases), strict=True)
    large = glossary | {f"term{number} word": f"Wort{number}" for number in range(100_000)}
    translator.translate([], glossary=large)
    glossaries = {"no glossary": None, "the glossary": glossary, "100,000 more entries": large}
    calls = {
        name: partial(translator.translate, glossary=each) for name, each in glossaries.items()
    }
    times = race_in_parts(calls, list(sources))
    shares, scores = {}, {}
    for name, found in times.outputs.items():
        texts = texts_of(found)
        pairs = [
            (term.lower(), text.lower())
            for terms, text in zip(wanted, texts, strict=True)
            for term in terms
        ]
        shares[name] = percent(term[:-2] in text for term, text in pairs)
        scores[name] = bleu(texts, references)
        print(
            f"\n{name}, {len(sources)} lines: {shares[name]:.1f}% of {len(pairs)} terms used but "
            f"for their last two letters, and {percent(term in text for term, text in pairs):.1f}% "
            f"whole; BLEU {scores[name]:.2f}"
        )
    figures.at_least("Terms used, %", shares["the glossary"], 99)
    figures.at_least("BLEU gained", scores["the glossary"] - scores["no glossary"], 0.1, goal=0.3)
    for name in "the glossary", "100,000 more entries":
        figures.at_most(f"Time with {name}", times.time_of(name, against="no glossary"), 1.5)


@pytest.mark.parametrize(("preset", "limit"), [("exact", 1.2), ("fast", 1.35)])
def test_the_guard_on_news(figures, request, translator, news, preset, limit):
    every = request.config.getoption("--every") // 3 or 1
    sources, references = (side[::every] for side in news)
    plan = plan_for(translator, preset=preset)

    def on(pipeline):
        return lambda lines: Call(replace(plan, substitute=pipeline)).translate_all(lines)

    guarded = plan.pipeline()
    unguarded = replace(guarded, find_heads=lambda: None)
    times = race_in_parts({"guarded": on(guarded), "unguarded": on(unguarded)}, sources)
    with_guard, without = map(texts_of, times.outputs.values())
    print(
        f"\n{preset}, {len(sources)} lines: {sum(map(str.__ne__, with_guard, without))} changed; "
        f"BLEU {bleu(with_guard, references):.2f} against {bleu(without, references):.2f}"
    )
    flagged = percent(bool(each.flags) for each in times.outputs["guarded"])
    figures.at_most("Lines with a flag, %", flagged, 2)
    ratios = times.time_of("guarded", against="unguarded")
    figures.at_most("Time with the guard", ratios, limit, goal=1.1)


def test_everyday_sentences(translator, thinned):
    """It writes the translations out, to be judged by a reader."""
    sources = thinned(sample("everyday"))
    free = translator.translate(sources)
    bound = translator.translate(sources, max_chars=[int(0.8 * len(each.text)) for each in free])
    rows = (
        (source, one.text, ",".join(one.flags), other.text, ",".join(other.flags))
        for source, one, other in zip(sources, free, bound, strict=True)
    )
    write_file(Path("build/everyday.tsv"), "".join("\t".join(row) + "\n" for row in rows).encode())
    fitting = sum(Flag.BUDGET_MISSED not in each.flags for each in bound)
    print(f"\n{sum(bool(each.flags) for each in free)} have a flag, and {fitting} fit at 80%")
    assert not any("sehr reichhaltig" in each.text and not each.flags for each in (*free, *bound))
