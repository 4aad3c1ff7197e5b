"""ICU's plural and select, against another parser, and plural forms, against Babel's CLDR."""

import gettext
import json
import re

import pytest
from babel import Locale
from hypothesis import given
from hypothesis import strategies as st
from pyicumessageformat import Parser

from lenbeam import Flag, LenbeamError
from lenbeam.formats import FORMATS
from lenbeam.formats.messages import plurals
from lenbeam.pieces import plain
from tests.support.files.documents import run
from tests.support.files.samples import NASTY

INBOX = "You have {count, plural, one {# new message} other {# new messages}} in your inbox."


def translated(message, change=str.upper, target="de"):
    content = json.dumps({"@@x": "", "a": message})
    return json.loads(run("json", content, change, languages=("en", target)).written)["a"]


def seen(ran):
    """By the model."""
    texts = (unit.text for unit in ran.units)
    return ["".join(p if isinstance(p, str) else str(p.count) for p in each) for each in texts]


def shown(message, language, **values):
    """As an app would show it, by Babel's rules."""

    def part(node):
        if isinstance(node, str):
            return node
        value = values[node["name"]]
        if "options" not in node:
            return str(value)
        name = value if node["type"] == "select" else Locale(language).plural_form(value)
        branch = next(each for each in (f"={value}", name, "other") if each in node["options"])
        return "".join(map(part, node["options"][branch]))

    return "".join(map(part, Parser().parse(message)))


@pytest.mark.parametrize("names", plurals.CARDINALS, ids=lambda names: names[:5])
def test_the_plural_forms_are_those_of_cldr(names):
    for language in set(names.split()) - {"tl"}:  # CLDR calls it fil.
        locale = Locale(language)
        for rule, ordinal in [(locale.plural_form, False), (locale.ordinal_form, True)]:
            found = plurals.numbers(language, ordinal=ordinal)
            assert set(found) == rule.tags | {"other"}, language
            assert not ordinal or all(rule(n) == name for name, (n,) in found.items())
        count, formula = re.fullmatch(
            r"nplurals=(.); plural=(.*);", plurals.header(language)
        ).groups()
        forms = [name for name in plurals.CARDINALS[names][0].split() if "(" not in name]
        form_of = gettext.c2py(formula)
        assert len(forms) == int(count)
        assert all(forms[form_of(n)] == locale.plural_form(n) for n in range(230)), language


@pytest.mark.parametrize("kind", ["text", "jsonl", "po", "json", "android", "html", "markdown"])
def test_each_branch_is_translated_within_its_sentence(kind):
    around = {
        "text": "%s\n",
        "html": "<p>%s</p>",
        "markdown": "- %s\n",
        "jsonl": '{"text": "%s"}',
        "po": 'msgid "%s"\nmsgstr ""',
        "json": '["%s"]',
        "android": '<resources><string name="a">%s</string></resources>',
    }
    ran = run(kind, around[kind] % INBOX)
    sentences = [f"You have {each} in your inbox." for each in ("1 new message", "5 new messages")]
    assert seen(ran) == sentences
    wanted = "YOU HAVE {count, plural, one {# NEW MESSAGE} other {# NEW MESSAGES}} IN YOUR INBOX."
    assert wanted in ran.written


def test_the_model_sees_a_number_of_each_form():
    endings = iter([" plik", " pliki", " plików"])
    message = "{n, plural, one {# file} other {# files}}\n"
    ran = run("text", message, lambda _: next(endings), languages=("en", "pl"))
    assert seen(ran) == ["1 file", "3 files", "5 files"]
    assert (
        ran.written == "{n, plural, one {# plik} few {# pliki} many {# plików} other {# pliki}}\n"
    )


def test_an_ordinal_takes_its_ending_from_the_model():
    message = "{n, selectordinal, one {#st} two {#nd} few {#rd} other {#th}} place"
    found = translated(message, lambda text: text.replace("th place", ". Platz"))
    assert found == "{n, selectordinal, other {#.}} Platz"


def test_a_form_that_serves_21_shows_its_number():
    found = translated("{n, plural, =0 {none} one {a day} other {# days}}", target="ru")
    assert [shown(found, "ru", n=n) for n in (0, 21)] == ["NONE", "21 DAYS"]


def test_a_form_that_serves_0_and_1_is_shown_with_1():
    ran = run("text", "{n, plural, one {a day} other {# days}}", languages=("en", "fr"))
    assert seen(ran)[0] == "1 days"


def test_the_choices_of_two_sentences_do_not_multiply():
    message = "See {n, plural, one {a cat} other {cats}}. Ask Mrs. {g, select, other {Li}} now."
    assert [plain(unit.text) for unit in run("text", message).units] == [
        "See a cat. ",
        "See cats. ",
        "Ask Mrs. Li now.",
    ]


def test_a_message_among_spans_that_may_not_be_repeated_is_flagged(monkeypatch):
    monkeypatch.setattr(FORMATS["html"].load(), "repeats_spans", False)
    assert run("html", f"<p><b>Ann</b>: {INBOX}</p>", str).flags == {1: {Flag.UNTRANSLATED}}


def test_an_apostrophe_does_not_quote_a_placeholder():
    written = run("json", '["the {name}"]', lambda _: "l'").written
    assert json.loads(written) == ["l\u2019{name}"]


def test_a_count_with_an_offset_stays_in_its_own_plural():
    message = "{n, plural, offset:1 one {# guest} other {# guests}} saw {g, select, other {it}}"
    assert translated(message) == (
        "{n, plural, offset:1 one {# GUEST} other {# GUESTS}} SAW {g, select, other {IT}}"
    )


WORDS = st.sampled_from(["a cat", " ", "the end. Then ", "{g}", "it''s", "<b>big</b>", ", "])
MESSAGES = st.recursive(
    WORDS,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map("".join)
        | st.tuples(st.sampled_from("nm"), inner, inner).map(
            lambda p: f"{{{p[0]}, plural, =0 {{no}} one {{# {p[1]}}} other {{{p[2]} #}}}}"
        )
        | st.tuples(inner, inner).map(lambda p: f"{{g, select, she {{{p[0]}}} other {{{p[1]}}}}}")
    ),
    max_leaves=5,
)


@given(MESSAGES, st.sampled_from(["de", "cs"]))
def test_a_message_says_the_same_for_every_value(message, target):
    assert translated(message, str) == message
    found = translated(message, target=target)
    for values in [{"n": 1, "m": 3, "g": "she"}, {"n": 7, "m": 0, "g": "he"}]:
        assert shown(found, target, **values).upper() == shown(message, "en", **values).upper()


@given(NASTY)
def test_whatever_the_model_writes_stays_text(extra):
    found = translated("{n, plural, other {a {name} b}}", lambda text: extra + text + extra)
    wanted = f"{extra}a {extra}Ann{extra} b{extra}"
    assert shown(found, "de", n=2, name="Ann").replace("\u2019", "'").replace(" ", "") == (
        wanted.replace(" ", "")
    )


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("{n, plural, one {a} other {b", "not closed"),
        ("{n, select, a {b} a {c}}", "two branches"),
        ("{n, select, other {" * 21, "nested more than 20"),
        ("".join(f"{{n{n}, select, a {{}} other {{}}}}" for n in range(12)), "2,000 variants"),
        ("".join(f"{{n{n}, select, other {{}}}}" for n in range(2000)), "20 choices"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_message_is_refused_in_app_strings_and_flagged_in_prose(message, cause):
    with pytest.raises(LenbeamError, match=f"file, line 1: has an ICU.*{cause}"):
        translated(message)
    for kind, content in ("text", message), ("po", f'msgid "{message}"\nmsgstr ""'):
        assert run(kind, content, str).flags == {1: {Flag.UNTRANSLATED}}
