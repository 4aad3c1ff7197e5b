"""The runs of text in a fragment of HTML or XML."""

import pytest

from lenbeam.text.inline.markup import depth, runs
from lenbeam.text.inline.spans import Kind

BRACKETS = {Kind.TAG: "()", Kind.WORD: "{}", Kind.SYMBOL: "[]"}
SUBSET = """<!DOCTYPE a [<!-- it's ]> --><!ENTITY b "c ]> d"><?pi ]> ?>]>"""


def shown(text, format="html"):
    """Each run that is not blank, with brackets around its spans."""
    found = []
    for start, stop, spans in runs(text, format):
        run = text[start:stop]
        for first, end, kind in reversed(spans):
            run = run[:first] + run[first:end].join(BRACKETS[kind]) + run[end:]
        found += [run] * bool(run.strip())
    return "|".join(found)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("<style-box>A</style-box><style>b</style>C", "(<style-box>)A(</style-box>)|C"),
        ('<script src="a"/>B', "B"),
        ("<?php a > b ?>A<?xml:n p='o' />B", "(<?php a > b ?>)A(<?xml:n p='o' />)B"),
        ('<p title="set translate=no here" data-class=notranslate>A</p>', "A"),
        ("<p class='a notranslate'>A</p><p TRANSLATE = 'No'>B</p><p class=notranslate-x>C", "C"),
        ('<p translate="no">A <b>b</b><br>c<p>D', "D"),
        ("<ul><li translate=no>A<ul><li>b</li></ul><li>C<li translate=no>D</ul>E", "C|E"),
        ("<p>A <i translate=no>b</p>C <code>d", "A {<i translate=no>b}|C {<code>d}"),
        ("<img translate=no>A<textarea translate=no>b</textarea>C", "(<img translate=no>)A|C"),
        ("If a <b then", "If a <b then"),
        ("A &productname;s &amp; &a.b;&c; d", "A {&productname;s} &amp; {&a.b;&c;} d"),
        ("5<sup>1</sup> m<sup>2</sup><sup>*</sup>", "5[<sup>1</sup>] m[<sup>2</sup><sup>*</sup>]"),
        ("A.<sup><a href='#n'>&dagger;</a></sup> B", "A.[<sup><a href='#n'>&dagger;</a></sup>] B"),
        ("Add H<sub>2</sub>SO<sub>4</sub>.", "Add {H<sub>2</sub>SO<sub>4</sub>}."),
        ("<sup>1</sup>See 书<sup>2</sup>是", "[<sup>1</sup>]See 书[<sup>2</sup>]是"),
        ("A<sup>new</sup>", "A(<sup>)new(</sup>)"),
        ("<label>Name</label>Age<input>Town", "Name|Age|Town"),
        ("<a>A</a><a>B</a> <a>C</a>", "(<a>)A(</a>)|(<a>)B(</a>) (<a>)C(</a>)"),
    ],
)
def test_html(text, wanted):
    assert shown(text) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"<?pi a > <? b ?>{SUBSET}<a>B &longer-name;</a>", "B {&longer-name;}"),
        ("<a><b translate='no'><d>e</d></a><a>H<sub>2</sub>O</a>", "{H<sub>2</sub>O}"),
    ],
)
def test_xml(text, wanted):
    assert shown(text, "xml") == wanted


@pytest.mark.parametrize("format", ["html", "xml"])
def test_long_strings_that_would_take_hours_in_quadratic_time(format):
    assert shown("<p class=" + " " * 500_000 + "a>Hi</p>", format) == "Hi"
    unclosed = "<a " + 'b="<a " ' * 100_000
    assert shown(unclosed, format) == unclosed and depth(unclosed, format) == 0
