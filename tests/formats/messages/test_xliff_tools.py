"""XLIFF as Trados, memoQ and the exporters of sites write it, with a stand-in for the model."""

import pytest

from lenbeam.formats import format_of
from tests.support.files.documents import run

STATE = 'state="needs-review-translation"'
DONE = "<trans-unit id='0'><source>a</source><target>b</target></trans-unit>"


def xliff(units):
    return (
        '<xliff version="1.2" xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff">'
        f'<file target-language="de-DE"><body>{units}</body></file></xliff>'
    )


def marks(*texts):
    return " ".join(
        f'<mrk mtype="seg" mid="{number}"' + (f">{text}</mrk>" if text else "/>")
        for number, text in enumerate(texts, 1)
    )


def test_their_extensions():
    assert {format_of(f"a.docx.{tool}xliff") for tool in ("sdl", "mq")} == {"xliff"}


def test_only_the_open_sentences_of_trados_are_filled():
    unit = (
        f"<trans-unit><source>a b c</source><seg-source>{marks('a', 'b', 'c')}</seg-source>"
        '<target%s>%s</target><sdl:seg-defs><sdl:seg id="1" conf="Translated"/><sdl:seg id="2"%s/>'
        '<sdl:seg id="3" locked="true"/></sdl:seg-defs></trans-unit>'
    )
    source = xliff(unit % ("", marks("mine", "", ""), ""))
    wanted = xliff(unit % (f" {STATE}", marks("mine", "B", ""), ' conf="Draft" origin="mt"'))
    assert run("xliff", source).written == wanted
    assert run("xliff", wanted).units == []


def test_memoq_gets_its_status_and_keeps_its_locks():
    unit = '<trans-unit mq:status="%s"><source>a</source><target%s</target></trans-unit>'
    locked = '<trans-unit mq:locked="locked"><source>b</source></trans-unit>'
    written = run("xliff", xliff(unit % ("NotStarted", ">") + locked)).written
    assert written == xliff(unit % ("MachineTranslated", f" {STATE}>A") + locked)


@pytest.mark.parametrize(
    ("text", "attributes", "others", "is_open"),
    [
        ("The house is small.", "", DONE, True),
        ("The house is small.", "approved='yes'", DONE, False),
        ("New York", "", DONE, False),
        ("New York", "", "", True),
    ],
)
def test_a_target_that_copies_its_source(text, attributes, others, is_open):
    unit = f"<trans-unit {attributes}><source>{text}</source><target><![CDATA[{text}]]></target>"
    assert bool(run("xliff", xliff(f"{unit}</trans-unit>{others}")).units) == is_open


@pytest.mark.parametrize(
    "target",
    ["><![CDATA[]]>", ">\n  The house is small.\n", " state='needs-l10n'>The house is small."],
)
def test_other_targets_that_are_still_to_be_translated(target):
    unit = f"<trans-unit><source>The house is small.</source><target{target}</target></trans-unit>"
    assert ">THE HOUSE IS SMALL.</target>" in run("xliff", xliff(unit + DONE)).written


def test_html_in_a_unit_follows_the_rules_of_html():
    page = "<![CDATA[<p>%s &amp; %%s</p><pre>make clean</pre><img alt='%s'>]]>"
    source = f"<source>{page % ('cats', 'a cat')}</source>"
    written = run("xliff", xliff(f"<trans-unit>{source}</trans-unit>")).written
    assert f"{source}<target {STATE}>{page % ('CATS', 'A CAT')}</target>" in written


@pytest.mark.parametrize(
    ("attributes", "options", "wanted"),
    [
        ('maxwidth="9" size-unit="char"', {}, 9),
        ('maxwidth="9"', {"max_chars": 5}, 5),
        ('maxwidth="9" size-unit="pixel"', {}, None),
        ('maxwidth="wide"', {}, None),
    ],
)
def test_a_units_width_is_its_budget(attributes, options, wanted):
    source = xliff(f"<trans-unit {attributes}><source>a b</source></trans-unit>")
    assert [unit.max_chars for unit in run("xliff", source, **options).units] == [wanted]
