"""Markdown and HTML, with a fake model, as other libraries' parsers read them."""

import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdown_it.ruler import Ruler

from lenbeam import Flag, LenbeamError
from lenbeam.formats import FORMATS
from lenbeam.formats.document import FileLanguages, FormatOptions
from lenbeam.formats.markup import markdown_dialects, markdown_inline
from lenbeam.pieces import Role, plain
from tests.support.files import documents, pages

MARKDOWN = r"""---
title: My first post
description: "A short guide: how to grow tomatoes"
draft: false
tags: [garden, summer]
---

# Getting started with `grow`

[![Build status](https://img.shields.io/b.svg)](https://example.org/ci)
[![Licence](https://example.org/l.svg)](https://example.org/l)

[Documentation](https://example.org/docs) | [Report a problem](issues)

<p align="center">
  <img src="a.png" alt="A green garden">
  <b>The fastest way</b> to water your plants.
</p>

You must _never_ share your **secret password** with anyone. See
[the installation guide](#how-to-install-it) and the [changelog] before you run `grow --fast`, or
visit https://example.org/a_b.
The area is $a^2 + b$ square metres[^1].

> [!NOTE]
> The plants need water
> every morning.
> They also need light.

## How to install it

- [x] Buy the seeds
- [ ] Water the ~~red~~ green plants :tada:
  1. Open the window with <kbd>Ctrl</kbd>+<kbd>O</kbd> and wait.
  2. May 3 is the best day for cats & dogs.

| Option | Meaning |
|---|---|
| `-a\|-b` | Choose the *first* value |

![A red tomato on the table](tomato.png "Title")

[changelog]: CHANGELOG.md
[^1]: This is only an estimate.

Other title
===========

    indented code

> - A list in a quotation, with a hard\
>   break and <span translate="no">a *kept*
>   name</span> in it.
>
> <div>
>   A block of <i>HTML</i>.
> </div>

<div class="notranslate">

A kept paragraph.

</div>

~~~python
print("a word")
~~~
"""
HTML = """<!DOCTYPE html>
<html lang="en-US">
<head><meta charset="iso-8859-1"><title>Our little shop</title>
<meta name="description" content="We sell &quot;fresh&quot; bread.">
<style>body { color: red; }</style></head>
<body>
<nav><a href="/">Home</a>
 <a href="/about">About us</a> |
 <a href="/c" title=Contact><i class="icon"></i> Contact us</a></nav>
<p>We sell <span translate="no">fresh bread</span> every
   morning, and <a href="x?a=1&amp;b=2"
   title='The menu'>our <b>best</b> cakes</a> cost 5&nbsp;dollars.
   Water is H<sub>2</sub>O.<sup><a href="#n">[1]</a></sup>
   Call <a href="#f"><code>open()</code></a> to open the file.
<p>Copyright &copy; 2020 Smith &amp; Sons &mdash; all rights reserved.
Use the &lt;div&gt; element if a &lt; b.
<form><input placeholder="Your name"><input type=submit value="Send the message">
<textarea placeholder="Your message">keep</textarea></form>
<ul><li>First item<li>Hello {{ user.name }}, it is <em>very</em> late.<br>Good night!</ul>
<script>if (a<b) say("<p>some words</p>")</script><pre>some <b>code</b></pre><!-- a note -->
<img alt="Stays" translate="no"><select><option label="Small size" value="s">Small</select>
"""
SAMPLES = {"markdown": MARKDOWN, "html": HTML}
each_kind = pytest.mark.parametrize("kind", SAMPLES)
SIGNS = [
    *"<>&\"'\\|#@{}=*_`[]()!~$:-+",
    "]]>",
    "1.",
    "---",
    "<b>",
    "&amp;",
    "```",
    "[ ]",
    " ",
    " ",
    "w",
    "語",
]
NASTY = st.lists(st.sampled_from(SIGNS), min_size=1, max_size=5).map("".join)


def shout(text):
    return re.sub(r"[a-z]+", lambda word: word[0].upper() + "Ü", text)


def texts(kind, content):
    return [" ".join(plain(unit.text).split()) for unit in documents.run(kind, content).units]


def rewritten(kind, content, rewrite):
    """`rewrite` makes a translation in `documents.notation`, from a unit's tags and texts."""
    document = FORMATS[kind].load()(
        documents.source_of(content), FileLanguages("en", "de"), FormatOptions()
    )
    units, flags = list(document.units()), set()
    pairs = []
    for unit in units:
        pieces = unit.input().pieces
        text = rewrite(re.split(r"(<[^>]*>)", documents.notation(pieces)))
        pairs.append((unit, unit.result(documents.from_notation(text, pieces))))
    return "".join(document.render(pairs, lambda _, own: flags.update(own))), pairs, flags


@each_kind
@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_all_prose_changes_and_nothing_else(kind, bom, newline):
    content = bom + SAMPLES[kind].replace("\n", newline).rstrip()
    assert documents.run(kind, content, str).written == content
    written = documents.run(kind, content, shout).written
    assert pages.structure(kind, written) == pages.structure(kind, content)
    left = set(re.findall(r"[a-z]+", " ".join(pages.parse(kind, written).prose)))
    kept = {"markdown": "https example org a b tada", "html": "user name"}[kind]
    assert left == set(kept.split())
    clean = documents.run(kind, SAMPLES[kind].rstrip(), shout).written
    assert written == bom + clean.replace("\n", newline)


def test_the_texts_of_markdown():
    found = texts("markdown", MARKDOWN)
    assert found[:3] == [
        "My first post",
        "A short guide: how to grow tomatoes",
        "Getting started with grow",
    ]
    assert "The plants need water every morning. They also need light." in found
    assert {"A green garden", "A red tomato on the table", "This is only an estimate."} < {*found}
    assert not re.search("Build status|Licence|NOTE|summer|indented|paragraph", " ".join(found))


def test_the_attributes_of_a_page():
    written = documents.run("html", HTML, shout).written
    for wanted in [
        '<html lang="de">',
        '<meta charset="utf-8">',
        'content="WEÜ SELLÜ &quot;FRESHÜ&quot; BREADÜ."',
        'title="CONTACTÜ"',
        "title='THEÜ MENUÜ'",
        '<textarea placeholder="YOURÜ MESSAGEÜ">keep',
        'value="SENDÜ THEÜ MESSAGEÜ"',
        '<img alt="Stays"',
        'label="SMALLÜ SIZEÜ" value="s"',
        "COPYRIGHTÜ &copy; 2020",
    ]:
        assert wanted in written


@pytest.mark.parametrize(
    ("target", "content", "wanted"),
    [
        ("ar", "<html>a", '<html lang="ar" dir="rtl">A'),
        ("he", "<HTML DIR=ltr lang='en-GB'>a", "<HTML DIR=\"rtl\" lang='he'>A"),
        ("de", '<html dir="rtl"><body dir="rtl">a', '<html lang="de" dir="ltr"><body dir="ltr">A'),
        (
            "fa",
            '<p lang="en">a<p lang="fr" dir="ltr">b',
            '<p dir="rtl" lang="fa">A<p lang="fr" dir="ltr">B',
        ),
        ("", '<html lang="en">a', '<html lang="en">A'),
    ],
)
def test_a_page_says_its_language_and_direction(target, content, wanted):
    assert documents.run("html", content, languages=("en", target)).written == wanted


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (
            "[a] [b][] [c][a] [d][none]\n\n[a]: x\n[b]: y",
            "[A][a] [B][b] [C][a] [D][none]\n\n[a]: x\n[b]: y",
        ),
        ("$$\n- x\n$$\n\na \\(x^2\\) costs $5 or $6", "$$\n- x\n$$\n\nA \\(x^2\\) COSTS $5 OR $6"),
        ('!!! note "a"\n    b\n\n::: tip\nc\n:::', '!!! note "A"\n    B\n\n::: tip\nC\n:::'),
        (
            "a {{ b }} {% if c %}d{% endif %} @e [[f]] <g@h.org>",
            "A {{ b }} {% if c %}D{% endif %} @e [[f]] <g@h.org>",
        ),
        ("a http://b.org/_c_/*d*x, e\\* [f] g * h", "A http://b.org/_c_/*d*x, E\\* [F] G \\* H"),
        ("+++\ntitle = 'a'\nb = 'c'\n+++\nd", "+++\ntitle = \"A\"\nb = 'c'\n+++\nD"),
        (
            "a [b.md](c/b.md) [e.g.](f) <img alt=g src=badge>",
            "A [b.md](c/b.md) [E.G.](f) <img alt=g src=badge>",
        ),
        ("---\rtitle: a\rb: c\r---\rd", "---\rtitle: A\rb: c\r---\rD"),
        ("---\na b\n---\nc", "---\nA B\n---\nC"),
        ("---\ntitle: >\n  a\n  b\nc: d\n---\n", "---\ntitle: >\n  A B\nc: d\n---\n"),
        ("-\ta\n\tb\r\rc", "-\tA\n\tB\r\rC"),
    ],
)
def test_what_markdown_keeps(content, wanted):
    assert documents.run("markdown", content).written == wanted


def test_the_parser_that_threads_share_has_no_table_left_to_fill(monkeypatch):
    wanted = texts("markdown", MARKDOWN)
    for module in markdown_dialects, markdown_inline:
        module.parser.cache_clear()
        module.parser()
    monkeypatch.setattr(Ruler, "__compile__", lambda _: pytest.fail("it fills one now"))
    assert texts("markdown", MARKDOWN) == wanted


def test_a_heading_that_is_linked_to_keeps_its_anchor():
    links = "[a](#use-1) [b][c] <a href='#use_2'>d</a> [e](#own) [f](g#use-it)\n\n[c]: #Use"
    content = (
        f"# Use {{#first}}\n# Use\n# Use {{.wide}} #\n\nUse\n---\n# Use it\n# Use {{#own}}\n{links}"
    )
    written = documents.run("markdown", content, lambda text: text.replace("Use", "Für")).written
    assert written == (
        "# Für {#first}\n"
        '# Für<a id="use"></a>\n# Für<a id="use-1"></a> {.wide} #\n\nFür<a id="use_2"></a>\n---\n'
        f"# Für it\n# Für {{#own}}\n{links}"
    )


@pytest.mark.parametrize("kind", ["markdown", "mdx"])
def test_anchors_by_the_rules_of_github_and_of_mkdocs(kind):
    content = "## Café & *bar* `a_b`\n\n[a](#caf%C3%A9--bar-a_b) [b](#cafe-bar-a_b)\n"
    written = documents.run(kind, content).written
    assert written.startswith(
        '## CAFÉ & *BAR* `a_b`<a id="café--bar-a_b"></a><a id="cafe-bar-a_b">'
    )


@each_kind
@given(NASTY, NASTY)
@settings(max_examples=20)
def test_whatever_the_model_writes_stays_text(kind, before, after):
    def rewrite(parts):
        new = documents.notation([f"{before}w{after}"])
        parts[::2] = [re.sub(r"(?s)\w.*\w", lambda _: new, part) for part in parts[::2]]
        return "".join(parts)

    written, pairs, flags = rewritten(kind, SAMPLES[kind], rewrite)
    assert not flags
    found, wanted = (pages.parse(kind, each) for each in (written, SAMPLES[kind]))
    assert [each for each in found.elements if "a_b" not in str(each)] == wanted.elements
    assert found.kept == wanted.kept
    in_front = 2 * (kind == "markdown")
    read = "".join("".join(found.prose).split())
    for unit, result in pairs[in_front:]:
        for piece in () if unit.context.is_inner else result.pieces:
            assert not isinstance(piece, str) or "".join(piece.split()) in read
    if in_front:
        assert yaml.safe_load(written.split("\n---\n")[0])["title"] == pairs[0][1].text


@pytest.mark.parametrize(
    ("translation", "wanted"),
    [
        ("<g1>語</g1>語", "*語*語"),
        ("w<g1>「w」</g1>w", "w<em>「w」</em>w"),
        ("w<g1> w </g1>w", "w _w_ w"),
        ("1. <g1>w</g1>\n- w\n===", "1\\. _w_\n\\- w\n\\==="),
    ],
)
def test_emphasis_holds_wherever_it_lands(translation, wanted):
    assert rewritten("markdown", "a _b_ c", lambda _: translation)[0] == wanted


def test_a_translation_that_no_markdown_can_hold_is_flagged():
    written, _, flags = rewritten("markdown", "a <!-- b --> c", lambda _: "<m1/>w")
    assert (written, flags) == ("a <!-- b --> c", {Flag.UNTRANSLATED})


@pytest.mark.parametrize("translation", ["w", "</g1>w<g1>", "<g1>w</g1><g1>w"])
def test_spans_that_are_lost_or_out_of_order_come_back_flagged(translation):
    written, _, flags = rewritten("html", "a <b>b</b>", lambda _: translation)
    assert (re.findall("<.*?>", written), flags) == (["<b>", "</b>"], {Flag.SPAN_GUESSED})


def test_a_sentence_is_one_run_and_a_menu_is_many():
    def breaks(content):
        (unit,) = documents.run("html", content).units
        return sum(getattr(piece, "role", None) is Role.BREAK for piece in unit.text)

    assert breaks("<a>One</a> or\n<a>two</a>.") == 0 < breaks("<a>One</a> |\n<a>Two</a>")


BITS = re.split(
    r"[,]+",
    "a,b c, ,\n,\n\n,\r\n,\t,    ,> ,- ,1. ,# ,|,|-|-|\n,*,**,_,~~,`,[,],](u),![,\\,&amp;,<i>,</i>,"
    "<code>,</code>,<div>,<img alt=d>,<!--,-->,$,[a]: u,http://a.b",
)


@each_kind
@given(st.lists(st.sampled_from(BITS), max_size=25).map("".join))
@settings(max_examples=150)
def test_any_text_makes_the_round_trip(kind, content):
    assert documents.run(kind, content, str).written == content
    written = documents.run(kind, content, lambda text: text.replace("c", "ç")).written
    elements = [pages.parse(kind, each).elements for each in (written.replace("ç", "c"), content)]
    assert [path for path, _ in elements[0]] == [path for path, _ in elements[1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\n\n" + ">" * 5000 + " b", "line 3: nests deeper than the limit of 100"),
        ("---\na: b\ntitle: c: d\n---\n", "line 3: has front matter that is not YAML"),
        ("---\na: " + "[" * 600 + "\n---\n", "line 2: has front matter .* the limit of 100"),
        (b"a\r\nb\xff", r"line 2: is not UTF-8 \(the byte 0xff at position 2\)"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_named_by_line(content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        documents.run("markdown", content)


def test_a_page_gets_the_region_that_was_asked_for():
    ran = documents.run("html", "<html lang='en-US'>a b", languages=("en", "pt", "pt_br"))
    assert ran.written == "<html lang='pt-BR'>A B"


@pytest.mark.parametrize("kind", ["html", "markdown"])
@pytest.mark.parametrize(
    "wanted",
    [
        '<div translate="no">a <p translate="yes">B <i translate="no">c</i></p>d</div>E',
        "<div class=notranslate><p translate=yes>A</p><p translate>B</p><img alt=c></div>",
        "<div translate=no>a <b translate=yes>B <i translate=no>c<u translate=yes>D</u></i></b> e",
        'A <span translate="no">b <i translate="yes">C</i> d</span> E',
    ],
)
def test_an_element_may_allow_translation_again(kind, wanted):
    assert documents.run(kind, wanted.lower()).written == wanted


@pytest.mark.parametrize(
    "wanted",
    [
        '[A](u "B C") ![D](u \'E\') [`f`](<u v> "G")',
        "> [A][b]\n\n[b]: u\n  'C'\n",
        '[![a](badge.svg "b")](u) ![C](u ":size=50")',
        "A \\http://b.c/d E",
    ],
)
def test_the_titles_of_links_are_prose(wanted):
    assert documents.run("markdown", wanted.lower()).written == wanted


def test_a_title_stays_text():
    text = 'a") | `b` \\ &amp; <c> \\'
    source = 'x | y\n-|-\n[z](u "old") | `w`'
    written = documents.run("markdown", source, lambda old: old.replace("old", text)).written
    assert pages.structure("markdown", written) == pages.structure("markdown", source)
    (link,) = MarkdownIt().parseInline(written)
    assert [each.attrs["title"] for each in link.children if each.attrs] == [text]


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        ("html", '<p aria-label="A" aria-description="B" aria-placeholder="C">'),
        ("html", '<input type=submit value="A"><input type=submit name="sent" value="b">'),
        ("html", '<meta property="og:title" content="A"><meta property="og:type" content="b">'),
        ("html", '<meta name="twitter:description" content="A">'),
        ("html", "<p>A {# b #} C <% d %> E"),
        ("markdown", "A\n\n\\begin{align}\nx\n\\end{align}\n\n\\[\ny = z\n\\]\n"),
    ],
)
def test_only_what_a_visitor_reads_is_translated(kind, wanted):
    assert documents.run(kind, wanted.lower()).written == wanted
