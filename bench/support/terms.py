"""Makes a glossary from a parallel text."""

import re
from collections import Counter, defaultdict

from bench.support import data

FITTING_YEARS = 2008, 2009, 2010, 2011, 2012
LEAST_DICE = 0.4


def words(line):
    return set(re.findall(r"\w+", line))


def fitting_news(folder):
    """Returns the pairs of lines of those years, on which nothing is tuned or reported."""
    return [pair for year in FITTING_YEARS for pair in zip(*data.news(folder, year), strict=True)]


def rare_pairs(pairs):
    """Yields rare English words, each with the German word that mostly shares its lines."""
    english = Counter(word for source, _ in pairs for word in words(source))
    german = Counter(word for _, target in pairs for word in words(target))
    rare = {
        word
        for word, count in english.items()
        if 3 <= count <= 20 and re.fullmatch("[a-z]{6,}", word)
    }
    together = defaultdict(Counter)
    for source, target in pairs:
        for word in words(source) & rare:
            together[word].update(words(target))
    for word, counts in sorted(together.items()):
        dice, partner = max(
            (2 * count / (english[word] + german[other]), other) for other, count in counts.items()
        )
        if dice >= LEAST_DICE and len(partner) > 4:
            yield word, partner
