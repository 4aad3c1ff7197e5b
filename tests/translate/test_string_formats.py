"""A string with a format, or with an ICU message, is read as a file of that format is."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lenbeam import Flag, OptionError, Tags, Translator, translate_file

PLURAL = "You have {n, plural, one {# new message} other {# new messages}}."
PROSE = [" The house", " is small.", " and", " %s", " {name}", " &amp;", " a.org/b", PLURAL, " 👍"]
TAGS = ["<p>", "</p>", "<b>", "</b>", "<br/>", "<code>x</code>", "<!-- c -->", "&copy;", "\n"]
HTML = [*TAGS, '<img alt="A dog">', "<html lang=en>", '<a title="Home">', "</a>", "{% if a %}"]
BITS = {
    "text": [*PROSE, *TAGS[:-1], "\t", "{n, select, a {"],
    "html": [*PROSE, *HTML],
    "xml": [*PROSE, *TAGS, "<![CDATA[a]]>", "&product;", '<x translate="no">', "</x>"],
    "markdown": [*PROSE, *HTML, "\n\n", "# ", "- ", "*", "`", "[", "](u)", '![A cat](u "Tom")'],
}
QUICK = {"beam": 1, "max_length": 5}


@pytest.fixture(scope="module")
def tiny(tiny_t5):
    return Translator(tiny_t5, target="de", threads=1)


@pytest.fixture(scope="module")
def translator():
    return Translator("google-t5/t5-small", target="de", precision="float32")


def linked(source, result):
    return {(source[a:b], result.text[c:d]) for (a, b), (c, d) in result.alignment}


@pytest.mark.slow
@pytest.mark.parametrize("format", BITS)
@settings(max_examples=15)
@given(data=st.data())
def test_a_string_and_a_file_give_the_same_text(tiny, tmp_path_factory, format, data):
    content = "".join(data.draw(st.lists(st.sampled_from(BITS[format]), min_size=2, max_size=12)))
    content += "\n"
    folder = tmp_path_factory.mktemp("same")
    (folder / "in").write_text(content)
    flags = translate_file(tiny, folder / "in", folder / "out", format=format, **QUICK)
    (result,) = tiny.translate([content], format=format, **QUICK)
    assert result.text == (folder / "out").read_text()
    assert result.flags == flags.keys()


def test_a_message_over_several_lines_is_read_as_a_field_of_json_is(tiny, tmp_path):
    message = "It's late.\n{n, plural,\n  one {# file}\n  other {# files}\n} left"
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": message}))
    translate_file(tiny, tmp_path / "in.jsonl", tmp_path / "out", **QUICK)
    (result,) = tiny.translate([message], **QUICK)
    assert result.text == json.loads((tmp_path / "out").read_text())["text"]
    assert "file" not in result.text


@pytest.mark.slow
def test_a_plural_and_an_attribute_are_translated_and_aligned(translator):
    (plural,) = translator.translate([PLURAL], alignment=True)
    assert (
        plural.text == "Sie haben {n, plural, one {# neue Nachricht} other {# neue Nachrichten}}."
    )
    assert {("have", "haben"), ("messages", "Nachrichten")} <= linked(PLURAL, plural)

    source = (
        '\ufeff<h1 lang="en">The caf&eacute; is small</h1>\n'
        '<p>I have <img alt="The dog"> read\n  the <b>book</b> &amp; <code>x</code>.</p>'
    )
    (page,) = translator.translate([source], format="html", alignment=True)
    assert '<h1 lang="de">' in page.text and 'alt="Der Hund"' in page.text
    words = {("caf&eacute;", "Caf&eacute;"), ("read", "gelesen"), ("book", "Buch")}
    assert words | {("<code>x</code>", "<code>x</code>")} <= linked(source, page)


@pytest.mark.slow
def test_the_paragraphs_of_a_string_share_its_budget_and_its_alternatives(translator):
    source = "<h1>Help</h1><p>The shop is closed at the moment.</p>"
    (free,) = translator.translate([source], format="html", n_best=2)
    assert free.alternatives[0].text != free.text and free.alternatives[0].text.endswith("</p>")
    limit = len(free.text) - 6
    (fitted,) = translator.translate([source], format="html", max_chars=limit)
    assert len(fitted.text) <= limit and not fitted.flags
    assert fitted.text.startswith("<h1>Hilfe</h1>")


def test_a_repeated_sentence_gets_its_own_spans(tiny):
    sources = [f'The <a href="{number}">house</a> is {{name}}.' for number in range(3)]
    first, *others = tiny.translate(sources, format="html", **QUICK)
    assert [each.text for each in others] == [first.text.replace('"0"', f'"{n}"') for n in (1, 2)]


def test_a_malformed_message_is_flagged_and_is_left_alone_without_text_handling(tiny):
    broken = "See {n, plural, one {# file} one {# files}}"
    (result,) = tiny.translate([broken], **QUICK)
    assert Flag.UNTRANSLATED in result.flags and broken[4:] in result.text
    assert "plural" not in tiny.translate([PLURAL], split=False, **QUICK)[0].text


def test_a_file_takes_tags_too(tiny, tmp_path):
    (tmp_path / "in").write_text("<a><b>The house</b><c>The house</c></a>")
    tags = Tags(ignore=["b"])
    translate_file(tiny, tmp_path / "in", tmp_path / "out", format="xml", tags=tags, **QUICK)
    assert (tmp_path / "out").read_text().count("The house") == 1


def test_bad_tags_are_refused(tiny):
    with pytest.raises(OptionError, match="split must be a list of elements' names, not 'p'"):
        Tags(split="p")
    with pytest.raises(OptionError, match=r"tags must be a lenbeam\.Tags"):
        tiny.translate(["A"], format="xml", tags=["p"])
    with pytest.raises(OptionError, match="tags goes with the format html, xml or markdown"):
        tiny.translate(["A"], tags=Tags())


@pytest.mark.parametrize("format", ["xml", "html"])
def test_a_line_break_may_end_a_sentence(translator, format):
    source = "<p>The house\r\n  The <b>dog\nThe car</b>\n{% if\na %}</p>"
    (result,) = translator.translate([source], format=format, tags=Tags(line_breaks=True))
    assert result.text == "<p>Das Haus\r\n  Der <b>Hund\nDas Auto</b>\n{% if\na %}</p>"
