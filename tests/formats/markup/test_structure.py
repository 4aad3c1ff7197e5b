"""The runs of text in a fragment of HTML or XML."""

import pytest

from lenbeam import Tags
from lenbeam.formats.markup.base import runs
from lenbeam.formats.markup.structure import Structure
from lenbeam.formats.markup.tags import find_tags
from lenbeam.formats.splice import Edit, Splicer
from lenbeam.pieces import Inline, Role

SUBSET = """<!DOCTYPE a [<!-- it's ]> --><!ENTITY b "c ]> d"><?pi ]> ?>]>"""


def shown(text, format="html", **rules):
    """Each run that is not blank, with brackets around its spans."""
    structure = Structure(text, Tags(**rules), is_html=format == "html")
    found = []
    for start, end, spans in runs(text, 0, len(text), structure.spans):
        edits = [
            Edit(each.start, each.end, text[each.start : each.end].join(brackets(each.piece)))
            for each in spans
            if isinstance(each.piece, Inline)
        ]
        found.append(Splicer(text, edits).copy(start, end))
    return "|".join(found)


def brackets(span):
    if span.role is Role.WORD:
        return "{}"
    return "[]" if span.role is Role.MARK and span.text else "()"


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
    assert shown(unclosed, format) == unclosed.rstrip()
    assert find_tags(unclosed, is_html=format == "html") == []


@pytest.mark.parametrize(
    ("format", "rules", "text", "wanted"),
    [
        ("html", {"split": ["B"]}, "A<b>B</b>C", "A|B|C"),
        ("html", {"join": ["li", "br"], "split": ["br"]}, "A<LI>B<br>C", "A(<LI>)B|C"),
        ("html", {"join": ["a"]}, "<a>A</a><a>B</a>", "(<a>)A(</a>)(<a>)B(</a>)"),
        ("html", {"ignore": ["x", "p"]}, "A <X>b<i>c</i></X> D<p>e", "A {<X>b<i>c</i></X>} D"),
        ("html", {"outline": False}, "<p>A</p>", "(<p>)A(</p>)"),
        ("xml", {"ignore": ["x"]}, "A <X>B</X> <x>c</x>", "A (<X>)B(</X>) {<x>c</x>}"),
        ("xml", {"join": ["b"]}, "<a><b>A</b><c>B</c></a>", "(<b>)A(</b>)|B"),
        ("xml", {"split": ["s"], "outline": False}, "<a>A<s/>B</a>", "(<a>)A|B(</a>)"),
    ],
)
def test_the_caller_says_which_tags_split_join_or_stay(format, rules, text, wanted):
    assert shown(text, format, **rules) == wanted
