"""What is not prose stays as it is, and prose that looks like it does not."""

import pytest

from lenbeam.formats.messages import placeholders
from lenbeam.pieces import Role, plain
from lenbeam.text.glossary import Glossary
from lenbeam.text.inline import grammar
from lenbeam.text.inline.rules import RULES
from lenbeam.text.readable import Reader
from lenbeam.text.segments import by_sentence
from lenbeam.text.terms import find_terms

READER = Reader(lambda character: True)
SHOWN = {Role.OPEN: "(", Role.CLOSE: ")", Role.WORD: "X", Role.BREAK: "|"}

# Each text, and the same with a sign for each span that has a place in the sentence.
TAGS = [
    ("See [url=https://a.org/b]our shop[/url] or [i]wait[/i].", "See (our shop) or (wait)."),
    ('[caption id="a" width="3"]The house[/caption] here', "(The house) here"),
    (
        "Take [wave amp=50 freq=2]the key[/wave] to [npc]the king[/npc]",
        "Take (the key) to (the king)",
    ),
    ('Use [contact-form-7 id="4" /] or [gallery] here', "Use X or X here"),
    ("Run [code]make clean[/code] on [img]a.png[/img] now", "Run X on X now"),
    ("Get <color=#f00>three keys</color> in <#00ff00>time</color>", "Get (three keys) in (time)"),
    ('Open <link="a b">the door</link>', "Open (the door)"),
    ("A <Rich.Bold>big</> dog", "A (big) dog"),
    ("A {b}big{/b} and {color=#f00}red{/color} dog", "A (big) and (red) dog"),
    (r"Ask \C[2]the king\C[0] for \V[3] coins", "Ask the king for X coins"),
    ("A \u00a7cred\u00a7r dog", "A red dog"),
    ("Read [the rules](/rules) and [this]({{ url }}).", "Read (the rules) and (this)."),
    ('Read [it](a_(b) "C") and **act now**.', "Read (it) and (act now)."),
    (
        "Read [the rules][terms] *now*, _all of them_ or ~~not~~.",
        "Read (the rules) (now), (all of them) or (not).",
    ),
    ("Hi <%= user.name %>, <?php echo $a; ?> or [% b %]", "Hi X, X or X"),
    ("Hi *|FNAME|*, see $(place) or <@a.link to='b'/>", "Hi X, see X or X"),
    ("See :ref:`the steps <start>` and :doc:`install`.", "See (the steps) and X."),
    ("See `the site <https://a.org>`_ or :py:func:`open`.", "See (the site) or X."),
    ("See {ref}`the steps <start>`.", "See (the steps)."),
    ("{{#if a}}Come in.{{else}}Go away.{{/if}}", "|Come in.|Go away.|"),
    ("{{- if .A }}Come in{{ end }} {% if b %}now{% endif %}", "|Come in| |now|"),
    ("{#if a}Come in{:else}Go away{/if}", "|Come in|Go away|"),
    ("<<if $a > 5>>Come in<<else>>Go away<</if>>", "|Come in|Go away|"),
    ("<#if (a > 5)>Come in<#else>Go away</#if>", "|Come in|Go away|"),
    ("A ~r~red~s~ and |cff00ff00green|r and ^4blue dog", "A red and green and blue dog"),
    ("{0} No books|[1,19] Some books|[20,*] Many books", "|No books|Some books|Many books"),
    ("{0}No books|{1}One book|]1,Inf[Many books", "|No books|One book|Many books"),
]
NAMES = [
    "settings.ini",
    "src/main.c",
    "../a-b/.env",
    "*.txt",
    "archive.tar.gz",
    "v2.json",
    "os.path.join()",
    "Acme.Web.App",
    "java.util.List",
    "photo.JPG",
    "data.7z",
    "HTMLElement",
    "getX",
    "SKU12345",
    "%%name%%",
    "debug: true",
    "std::vector",
    "print()",
    "maxLength",
    "FileNotFoundError",
    "TextField",
    "CHAIR-RED-01",
    "SKU-1001",
    "BLUE-TABLE-XL",
    "@item.Name",
    "text/html",
    "application/x-www-form-urlencoded",
    "#ff0000",
    "68d9a2f",
    "123e4567-e89b-12d3-a456-426614174000",
    'align="top left"',
    "mode=fast",
    "[!INCLUDE [steps](a/b.md)]",
    "[y/N]",
    "[a = b]",
    "|release|",
    "DD/MM/YYYY",
    "yyyy-MM-dd'T'HH:mm:ss",
]
WHOLE_TEXTS = [
    "true",
    "sidebar_position: first",
    "draft: false",
    "layout: default",
    ":width: 200px",
    "permalink: /garden/",
    "EEEE, MMMM d",
    "EEE, MMM d 'at' h:mm a",
    "MMMM Do YYYY, h:mm:ss a",
    "HH:mm",
    "MMMd",
    "yyyy",
    "F j, Y",
    "Y-m-d H:i",
]
PROSE = [
    "He said [sic] that [the] house[s] and [i]t were [applause] fine.",
    "Come at 5 p.m., e.g. with the U.S. team, i.e. us, said Mr.Smith.",
    "It ended.The next began at No.1 with 3.5 m.",
    "McDonald sold an iPhone to the LehrerInnen.",
    "A WELL-KNOWN 10-YEAR-OLD had COVID-19 in an F-16.",
    "It is true that the false teeth are null, and led to true love.",
    "It is 5 mm long, as in \u00a75 of the law.",
    "error: unknown",
    "Note: 3",
    "N/A",
    "A STATE-OF-THE-ART and ALL-IN-ONE tool for text/image and audio/video, in 10^3m.",
    "THE TWENTY-YEAR-OLD MAN",
    "None of it is True Love.",
    "The NGOs paid EUR15000 at EURO2020, a*b*c, and one thing: true love.",
    "A decade faded, and 2 ** 3 is 8.",
]


def shown(pieces):
    return "".join(p if isinstance(p, str) else SHOWN.get(p.role, "") for p in pieces)


def segments(text):
    return by_sentence(text, "en", READER, lambda segment: 0).segments


def sentences(text):
    return [shown(segment.pieces) for segment in segments(text)]


@pytest.mark.parametrize(("text", "wanted"), TAGS)
def test_tags_in_a_message_and_in_a_line(text, wanted):
    assert shown(placeholders.marked([text], placeholders.USUAL)) == wanted
    assert sentences(text) == [part for part in wanted.split("|") if part.strip()]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_one_word(name):
    (segment,) = segments(f"Use {name}, please.")
    assert (shown(segment.pieces), plain(segment.pieces[1:2])) == ("Use X, please.", name)


@pytest.mark.parametrize("text", WHOLE_TEXTS)
def test_a_value_has_nothing_to_translate(text):
    assert sentences(text) == []


def test_the_words_between_two_of_gnus_quotations_are_prose():
    assert sentences("The value `a_b' is no list, but `%r'.") == ["The value X is no list, but X."]
    assert sentences("Run `echo 'a b'` or `don't go` now") == ["Run X or X now"]


def test_a_literal_is_told_from_the_word():
    assert sentences('Set it to true, not "null".') == ['Set it to X, not "X".']
    assert sentences("Set it to True or False.") == ["Set it to X or X."]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("[name] has [gold:.1f] coins, [player.title!t].", "X has X coins, X."),
        ("See [recent-posts] below", "See X below"),
        ("[source]", "[source]"),
        ("Delete the file[s] [Today at] [and so on]", "Delete the file[s] [Today at] [and so on]"),
    ],
)
def test_a_word_in_brackets_is_a_variable_in_an_apps_message(text, wanted):
    assert shown(placeholders.marked([text], placeholders.USUAL)) == wanted


@pytest.mark.parametrize("text", PROSE)
def test_prose_stays_prose(text):
    assert [match[0] for match in grammar.PLAIN_TEXT.matches(text)] == []


def test_a_bar_parts_the_forms_of_a_plural_but_not_the_choices_of_an_option():
    pieces = placeholders.marked(["car|cars <on|off>"], placeholders.I18NEXT)
    assert shown(pieces) == "car|cars <on|off>"
    assert [piece for piece in pieces if isinstance(piece, str)] == ["car", "cars <on|off>"]


def test_a_glossary_may_translate_a_likely_name_but_no_part_of_one():
    (segment,) = segments("Open settings.ini on the PlayStation")
    terms = find_terms(segment, Glossary.of({"settings": "a", "PlayStation": "b"}))
    assert [term.target for term in terms] == ["b"]


@pytest.mark.parametrize("name", RULES)
def test_each_match_holds_the_sign_of_its_rule(name):
    syntax = grammar.Syntax((name,))
    for text in [*(text for text, _ in TAGS), *NAMES, *WHOLE_TEXTS]:
        assert syntax.has_sign(text) or not syntax.pattern().search(text), text


@pytest.mark.parametrize("name", RULES)
def test_each_rule_finds_its_example(name):
    assert any(grammar.Syntax((name,)).matches(RULES[name].example))
