"""A large memory: the time to open it, and to serve a text. `make documents` runs it."""

from functools import partial
from xml.sax.saxutils import escape

import pytest

from lenbeam.benchmark.timing import race, timed
from lenbeam.formats.messages.po.source import quoted

ENTRIES = 500_000
SENTENCES = 2000


def entries(all_news, count):
    """Sentences of news, each with a number of its own. Every fourth has a placeholder."""
    pairs = list(zip(*all_news, strict=True))
    for number in range(count):
        start = f"{{name}} {number}: " if number % 4 == 0 else f"{number}: "
        yield tuple(start + text for text in pairs[number % len(pairs)])


def write(path, pairs):
    head = tail = ""
    spell = escape
    if path.suffix == ".tmx":
        head = '<?xml version="1.0" encoding="UTF-16"?><tmx version="1.4"><header/><body>\n'
        row = '<tu creationdate="20240101T120000Z">\n<tuv xml:lang="en-US"><seg>{}</seg></tuv>\n'
        row += '<tuv xml:lang="de-DE"><seg>{}</seg></tuv>\n</tu>\n'
        tail = "</body></tmx>"
    elif path.suffix == ".xlf":
        head = '<xliff version="1.2"><file source-language="en" target-language="de"><body>\n'
        row = '<trans-unit id="a">\n<source>{}</source>\n<target>{}</target>\n</trans-unit>\n'
        tail = "</body></file></xliff>"
    elif path.suffix == ".po":
        row, spell = "#: app.py:1\nmsgid {}\nmsgstr {}\n\n", quoted
    else:
        row, spell = "{}\t{}\n", str
    with path.open("w", encoding="utf-16" if path.suffix == ".tmx" else "utf-8") as file:
        file.write(head)
        file.writelines(row.format(*map(spell, pair)) for pair in pairs)
        file.write(tail)
    return path


@pytest.mark.parametrize("suffix", [".tmx", ".xlf", ".po", ".tsv"])
def test_a_large_memory_opens_quickly_and_costs_no_more(
    suffix, translator, all_news, quick, rounds, figures, tmp_path
):
    large = write(tmp_path / f"large{suffix}", entries(all_news, 1000 if quick else ENTRIES))
    small = write(tmp_path / f"small{suffix}", entries(all_news, 10))
    _, seconds = timed(translator.translate, [], memory=large)
    figures.at_most("Seconds to open it", seconds, 15, goal=10)

    texts = [text for text, _ in entries(all_news, 10)] * (SENTENCES // 10)
    translator.translate([], memory=small)
    calls = {path: partial(translator.translate, texts, memory=path) for path in (large, small)}
    times = race(calls, rounds)
    large.unlink()
    assert all(translation.from_memory for translation in times.outputs[large])
    figures.at_most("Time against ten entries", times.time_of(large, against=small), 1.2)
    figures.at_most("Microseconds for a sentence", times.median(large) / SENTENCES * 1e6, 300)
