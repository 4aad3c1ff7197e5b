"""Splitting and joining, protecting and restoring: with no model."""

import html
from xml.etree import ElementTree

import numpy as np
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from lenbeam.pieces import Inline, Role, merged, plain, spans_of
from lenbeam.text.abbreviations import CONVENTIONS
from lenbeam.text.alignment import Alignment
from lenbeam.text.inline import grammar, scanning
from lenbeam.text.inline.masking import Masked
from lenbeam.text.inline.rules import RULES
from lenbeam.text.inline.sentinels import STYLES
from lenbeam.text.readable import Reader
from lenbeam.text.segments import by_sentence
from tests.support.paths import FIXTURES

READER = Reader(lambda c: c in "äöüé" or (c.isascii() and c.isprintable() and c not in "<{}\\^`~"))
SPANS = [
    *("%s", "%1$d", "%(path)s", "%-5.2f", "100%%", "%1", "{name}", "{0:>{width}}", "{{ user }}"),
    *("${HOME}", "$PATH", "%{count}", "`ls -l`", "snake_case", "__de__", ">>de<<", "[CLS]"),
    *("https://example.org/a_(b)?x=1&y=2", "www.example.org", "first.last+x@example.co.uk"),
    *("%<PRIu64>", "%(user name)s", "{first name}", "{n, plural, one {# file} other {# files}}"),
    *(
        "C:\\temp\\new.txt",
        "src\\main",
        "/usr/bin/env",
        "--all",
        "example.com/help",
        "30%s",
        "AT&amp;T",
        "<kbd>Ctrl</kbd>",
    ),
    *("10²", "½", "H₂O", "Łódź", "東京", "Анна Каренина", "₹"),
    *("👩‍👩‍👧", "👍🏽", "🇩🇪", "1️⃣", "❤️", "→", "&nbsp;"),
    *("<b>", "</b>", '<a href="x>y">', "</s>", "<extra_id_0>", "{\\an8}"),
]
WORDS = ["the", "House", "Dr.", "small.", "why?", '"so"', "(it)", "41", "X1", "-", "naïve", "“a”"]
SEPARATORS = [" ", " ", " ", "", "  ", "\t", "\n", "\r\n", "\x85", "\u2028", "\xa0"]
mixed = st.lists(st.tuples(st.sampled_from(SPANS + 3 * WORDS), st.sampled_from(SEPARATORS))).map(
    lambda pairs: "".join(map("".join, pairs))
)


def split(text, longest=200, language="en"):
    return by_sentence(text, language, READER, lambda segment: len(segment.text) / longest)


GERMAN = dict(
    pair.split(":")
    for pair in "öffnen:open es:it jetzt:now heute:today ist:is für:for hier:here fehler:error "  # noqa: SIM905
    "keine:no datei:file und:& gib:give weg:away".split()
)
nested = st.recursive(
    st.sampled_from(["word ", "one two", "<x/>", ", "]),
    lambda inner: (
        st.lists(inner).map("".join)
        | st.builds("<{0}>{1}</{0}>".format, st.sampled_from("abc"), inner)
    ),
)


def restore(protected, written):
    """With the alignment of a dictionary."""
    source, target, _ = Alignment.in_order(protected.text, written)
    read = [protected.text[start:end].lower() for start, end in source]
    meant = (GERMAN.get(word := written[start:end].lower(), word) for start, end in target)
    weights = np.reshape(
        [one == other for one in meant for other in read], (len(target), len(read))
    )
    restored = protected.restore(written, lambda: Alignment(source, target, weights * 1.0))
    return plain(restored.pieces), restored.is_sure


def with_spans(text):
    return scanning.protect((text,), grammar.PLAIN_TEXT, READER)


def protect(text, style="X"):
    return Masked(with_spans(text), READER, style)


@pytest.mark.slow
@settings(max_examples=300)
@given(mixed | st.text(), st.integers(5, 200), st.sampled_from(["en", "en", "de", "ko", "he"]))
def test_joining_undoes_splitting_and_no_word_is_left_out(text, longest, language):
    found = split(text, longest, language)
    assert found.join(segment.text for segment in found.segments) == text
    for segment in found.segments:
        assert segment.text == segment.text.strip() == segment.text.splitlines()[0]
        assert READER.plain(Masked(segment.pieces, READER, "X").text) is not None
    if "small" in text.split():
        assert any("small" in segment.text for segment in found.segments)


@settings(max_examples=300)
@given(mixed, st.sampled_from(STYLES), st.randoms())
def test_each_span_comes_out_once_whatever_the_model_does(text, style, chance):
    for segment in split(text).segments:
        protected = Masked(segment.pieces, READER, style)
        words = protected.text.split()
        mangled = " ".join(chance.choices(words, k=chance.randint(0, 2 * len(words))))
        spans = [span.text for span in spans_of(segment.pieces)]
        for written in (protected.text, mangled):
            restored = restore(protected, written)[0]
            for span in spans:
                assert restored.count(span) == sum(other.count(span) for other in spans)
        assert restore(protected, protected.text)[1]


@pytest.mark.parametrize("span", SPANS)
def test_each_kind_of_span_is_found_whole(span):
    line = f"We saw {span}, and left."
    assert [found.text for found in spans_of(with_spans(line))] == [span]
    protected = protect(line)
    assert restore(protected, protected.text) == (line, True)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("A “naïve” plan — it\u2019s ﬁne…", 'A "naive" plan - it\'s fine...'),
        ("It rose 5% on 20%of days, for $5.", "It rose 5% on 20%of days, for $5."),
        ("cafe\u0301 soft\xadly", "café softly"),
        ("Click <b>here</b> for X1 or %s.%s", "Click here for X1 or X2"),
        ("Give %s %d or {{ numFiles }} of {account}", "Give X1 or 25 of X2"),
        ("Give 25 or %.1f of %1$lu to {country}", "Give 25 or 26 of 27 to X1"),
        ("A {few very small words} here", "A few very small words here"),
        ("It&#39;s a caf&eacute; and/or bar", "It's a café and/or bar"),
    ],
)
def test_what_the_model_sees(text, shown):
    assert protect(text).text == shown


@pytest.mark.parametrize(
    ("text", "written", "wanted", "sure"),
    [
        ("Open <b>it</b> now.", "Jetzt es öffnen.", "Jetzt <b>es</b> öffnen.", True),
        ('Open <b>it</b> "now".', "„Jetzt“ es öffnen.", "„Jetzt“ <b>es</b> öffnen.", True),
        ("<a>Open</a> <b>it</b> now", "Jetzt es öffnen", "Jetzt <b>es</b> <a>öffnen</a>", True),
        ("<a>Open <b>it</b></a> now", "Jetzt es öffnen", "Jetzt <a><b>es</b> öffnen</a>", True),
        ("<a>Open</a> <b>it</b> now", "Jetzt", "<b></b><a>Jetzt</a>", True),
        ("<a>Open <b>it</a></b> now", "Öffnen es jetzt", "<a>Öffnen <b>es</a></b> jetzt", True),
        ("Open <img/>it now.", "Jetzt es öffnen.", "Jetzt <img/>es öffnen.", True),
        ("It is < 5 today.", "Heute ist es 5.", "Heute ist es < 5.", True),
        ("So %sopen it%s now.", "Jetzt es öffnen.", "Jetzt %ses öffnen%s.", True),
        ("So %sopen%s for %d.", "Für 25 öffnen.", "Für %s %söffnen %d.", False),
        ("It is x^2 here.", "Es ist x 2 hier.", "Es ist x^2 hier.", True),
        ("Error:\\tno file", "Fehler: keine Datei", "Fehler:\\tkeine Datei", True),
        ("Error &amp; file", "Datei & Fehler", "Datei &amp; Fehler", True),
        ("Error & file", "Fehler und Datei", "Fehler & Datei", True),
        ("Error &amp; file", "Fehler Datei", "Fehler &amp; Datei", True),
        ("Give {a} to {b}.", "Gib X2 X1.", "Gib {b} {a}.", True),
        ("Give %s to %d.", "Gib 25 X1.", "Gib %s %d.", False),
        ("Give {a} away.", "Gib X1 weg X1.", "Gib {a} weg.", False),
        ("Give {a} away.", "Gib weg.", "Gib {a} weg.", False),
    ],
)
def test_restoring(text, written, wanted, sure):
    assert restore(protect(text), written) == (wanted, sure)


@pytest.mark.slow
@settings(max_examples=200)
@given(nested, st.randoms(use_true_random=True), st.integers(0, 9))
def test_tags_nest_well_whatever_the_alignment(text, chance, size):
    parts = regex.split("(<.*?>)", text)
    pieces = merged(Inline(scanning.tag_span(p).role, p) if "<" in p else p for p in parts)
    protected = Masked(pieces, READER, "X")
    written = " ".join(["a<&", *["w"] * size][chance.randint(0, 1) :])
    source, target, weights = Alignment.in_order(protected.text, written)
    weights = np.reshape([chance.random() ** 9 for _ in range(weights.size)], weights.shape)
    found = protected.restore(written, lambda: Alignment(source, target, weights))
    markup = "".join(html.escape(p) if isinstance(p, str) else p.data for p in found.pieces)
    given, made = (ElementTree.fromstring(f"<r>{each}</r>") for each in (text, markup))
    assert shape(made) == shape(given)
    assert "".join(made.itertext()).replace(" ", "") == written.replace(" ", "")


def shape(element):
    return element.tag, sorted(map(shape, element))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Dr. Weber paid 3.50. Why? Ask him!", ["Dr. Weber paid 3.50.", "Why?", "Ask him!"]),
        ('"Go. Now!" he said. "No."', ['"Go.', 'Now!" he said.', '"No."']),
        ("- <i>One.</i> Two 🎉<br>Three\tFour", ["One.", "Two", "Three", "Four"]),
        ("See http://a.org/B.C?D. Then {x}.", ["See http://a.org/B.C?D.", "Then {x}."]),
        ("<b>Mind:</b> it is    <i>hot</i>", ["<b>Mind:</b> it is", "hot"]),
        ("ASP.NET is old.So is GENT.KL.", ["ASP.NET is old.", "So is GENT.KL."]),
        ("* * * 12:30 {name} 🎉", []),
    ],
)
def test_sentences(text, wanted):
    assert [segment.text for segment in split(text).segments] == wanted


def test_sentences_in_other_languages():
    table = (FIXTURES / "sentences.txt").read_text().splitlines()
    cases = [line.split(" ", 1) for line in table if not line.startswith("#")]
    reader, wrong = Reader(lambda _: True), []
    for language, marked in cases:
        text = marked.replace(" | ", " ").replace("|", "")
        found = [each.text for each in by_sentence(text, language, reader, lambda _: 0).segments]
        if found != [sentence.strip() for sentence in marked.split("|")]:
            wrong.append((language, found))
    assert wrong == []
    assert {language for language, _ in cases} >= CONVENTIONS.keys()


def test_an_overlong_sentence_is_cut_at_its_clauses():
    found = split("one two three, four five; six seven, eight nine ten", longest=30).segments
    assert [s.text for s in found] == [
        "one two three,",
        "four five;",
        "six seven,",
        "eight nine ten",
    ]
    assert all(segment.cut for segment in found)


@given(st.sampled_from([*SPANS, "mailto:x", "a.io", "\x1b[0m", "\\n", "#\u20e3"]) | mixed)
def test_the_quick_look_for_spans_misses_none(text):
    for rule in RULES.values():
        assert all(
            regex.search(rule.sign, match[0]) for match in regex.finditer(rule.pattern, text)
        )


@pytest.mark.parametrize(
    ("parts", "first", "second"),
    [
        ([1, " file in ", None], "1 file in X1", "X1 file in 41"),
        ([3, " of ", 3, " files"], "3 of 25 files", "41 of 42 files"),
        ([5, " in 1.5 or ", 1], "25 in 1.5 or X1", "41 in 1.5 or X1"),
    ],
)
def test_a_count_is_shown_as_a_number_of_its_form(parts, first, second):
    pieces = tuple(
        part if isinstance(part, str) else Inline(Role.WORD, text=f"%{index}$d", count=part)
        for index, part in enumerate(parts, 1)
    )
    shown = [Masked(pieces, READER, style) for style in STYLES]
    assert [each.text for each in shown] == [first, second]
    assert [restore(each, each.text) for each in shown] == [(plain(pieces), True)] * 2
