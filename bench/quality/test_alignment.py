"""Tags, glossaries and the guard on meaning, with t5-small on real text. `make alignment` runs it.

It measures the processor's time, so that a short run gives a steady ratio.
"""

import re
import statistics
import time
from dataclasses import replace
from pathlib import Path

import pytest

from bench.quality.test_text import bleu
from bench.support import data
from bench.support.terms import fitting_news, rare_pairs, words
from lenbeam import Flag
from lenbeam._util.files import read_file
from lenbeam._util.outputs import write_file
from lenbeam.translate.call import Call
from lenbeam.translator import plan_for

TAG = re.compile(r"</?[gx](?: [^>]*)?>")
PAIR = re.compile(r'<g id="(\d+)">((?:(?!<g ).)*?)</g>')


@pytest.fixture(scope="module")
def news(request):
    return data.news(request.config.getoption("--data"), request.config.getoption("--year"))


def in_turns(count, *calls):
    """Each call's results on so many items, and its seconds. They take turns, a part at a time."""
    results, seconds = [[] for _ in calls], [0 for _ in calls]
    for first in range(0, count, 250):
        for index, call in enumerate(calls):
            start = time.process_time()
            results[index] += call(slice(first, first + 250))
            seconds[index] += time.process_time() - start
    return results, seconds


def plain(line):
    """Without its tags. One that stands alone between words was a space."""
    return " ".join(TAG.sub("", re.sub(r"(?<=\S)<x [^>]*>(?=\w)", " ", line)).split())


@pytest.mark.parametrize(("name", "every"), [("glossary", 1), ("eurlex", 3)])
def test_tags(request, translator, name, every):
    """A pair of tags is judged where the words that the reference tags occur in the output."""
    if not (folder := request.config.getoption("--tags")):
        pytest.skip("--tags names the folder with the development sets of Hanneman and Dinu")
    sources, references = (read_file(folder / f"dev-{name}.{x}")[::every] for x in ("en", "de"))
    (tagged, untagged), seconds = in_turns(
        len(sources),
        lambda part: translator.translate(sources[part], format="xml"),
        lambda part: translator.translate(map(plain, sources[part])),
    )
    right = [
        dict(PAIR.findall(found.text)).get(number, "").strip() == words.strip()
        for found, reference in zip(tagged, references, strict=True)
        for number, words in PAIR.findall(reference)
        if re.search(rf"(?<!\w){re.escape(words.strip())}(?!\w)", plain(found.text))
    ]
    references = list(map(plain, references))
    scores = [bleu([plain(t.text) for t in each], references) for each in (tagged, untagged)]
    print(
        f"\n{name}: {statistics.mean(right):.1%} of {len(right)} pairs are right; BLEU "
        f"{scores[0]:.2f} against {scores[1]:.2f} plain; {seconds[0] / seconds[1]:.2f} of the time"
    )
    assert statistics.mean(right) >= 0.93
    assert scores[0] >= scores[1] - 0.3 and seconds[0] <= 1.3 * seconds[1]


def test_glossary(request, translator, news):
    """On the lines whose references use every term that they have."""
    glossary = dict(rare_pairs(fitting_news(request.config.getoption("--data"))))
    cases = []
    for source, reference in zip(*news, strict=True):
        terms = [glossary[word] for word in words(source.lower()) & glossary.keys()]
        if terms and words(reference).issuperset(terms):
            cases.append((source, reference, terms))
    sources, references, wanted = zip(*cases, strict=True)
    large = glossary | {f"term{number} word": f"Wort{number}" for number in range(100_000)}
    translator.translate([], glossary=large)
    choices = None, glossary, large
    results, seconds = in_turns(
        len(sources),
        *(lambda part, g=g: translator.translate(sources[part], glossary=g) for g in choices),
    )
    shares, scores = [], []
    for choice, found, taken in zip(choices, results, seconds, strict=True):
        texts = [each.text for each in found]
        pairs = [
            (term.lower(), text.lower())
            for terms, text in zip(wanted, texts, strict=True)
            for term in terms
        ]
        shares.append(statistics.mean(term[:-2] in text for term, text in pairs))
        scores.append(bleu(texts, references))
        print(
            f"\n{len(choice or ()):,} entries, {len(sources)} lines: {shares[-1]:.1%} of "
            f"{len(pairs)} terms used but for their last two letters, and "
            f"{statistics.mean(term in text for term, text in pairs):.1%} whole; "
            f"BLEU {scores[-1]:.2f}; {taken / seconds[0]:.2f} of the time"
        )
    assert shares[1] >= 0.99 and scores[1] >= scores[0] + 0.3
    assert max(seconds) <= 1.5 * seconds[0]


@pytest.mark.parametrize("preset", ["exact", "fast"])
def test_the_guard_on_news(request, translator, news, preset):
    sources, references = (side[:: request.config.getoption("--every") // 3 or 1] for side in news)
    plan = plan_for(translator, preset=preset)
    pipeline = plan.pipeline()
    both = (
        replace(plan, substitute=each)
        for each in (pipeline, replace(pipeline, find_heads=lambda: None))
    )
    results, seconds = in_turns(
        len(sources), *(lambda part, p=p: Call(p).translate_all(sources[part]) for p in both)
    )
    guarded, free = ([each.text for each in found] for found in results)
    flagged = statistics.mean(bool(each.flags) for each in results[0])
    print(
        f"\n{preset}, {len(sources)} lines: {flagged:.1%} have a flag, "
        f"{sum(map(str.__ne__, guarded, free))} changed; BLEU {bleu(guarded, references):.2f} "
        f"against {bleu(free, references):.2f}; {seconds[0] / seconds[1]:.3f} of the time"
    )
    assert flagged <= 0.02 and seconds[0] <= 1.1 * seconds[1]


def test_everyday_sentences(translator):
    """It writes the translations out, to be judged by a reader."""
    sources = read_file(Path(__file__).parents[1] / "support/everyday.en")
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
