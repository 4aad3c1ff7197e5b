"""XLIFF 1.2 and 2, with a stand-in for the model."""

import pytest
from hypothesis import given
from lxml import etree

from lenbeam import LenbeamError
from tests.support.files.app_strings import XLIFF_1, XLIFF_2
from tests.support.files.documents import run
from tests.support.files.samples import NASTY


def test_xliff_1_gets_the_targets_that_it_lacks():
    state = 'state="needs-review-translation"'
    first = 'OPEN <g id="1">THE <x id="2"/> DOOR</g> <bpt id="3">&lt;b></bpt>NOW<ept id="3"/>'
    assert run("xliff", XLIFF_1).written == (
        XLIFF_1.replace('"html"', '"html" target-language="de"')
        .replace("<note>", f"<target {state}>{first}</target>\n   <note>")
        .replace('state="new">copy', f"{state}>COPY")
        .replace("<target/>", f'<target {state}>EMPTY <mrk mtype="protected">name</mrk></target>')
    )


def test_xliff_2_gets_its_targets_language_and_states():
    root = etree.fromstring(run("xliff", XLIFF_2, languages=("en", "ro")).written)
    targets = root.findall(".//{*}target")
    assert root.get("trgLang") == "ro"
    assert [each.getparent().get("state") for each in targets] == ["translated"] * 2
    assert [each.xpath("string()") for each in targets] == [
        "OPEN THE DOOR.",
        "{n, plural, one {A DAY} few { DAYS} other { DAYS}}",
    ]
    assert [[child.get("id") for child in each] for each in targets] == [["1"], ["2", "2"]]


@given(NASTY)
def test_whatever_the_model_writes_stays_text_in_xliff(extra):
    text = extra.replace("{", "(") + " a"
    root = etree.fromstring(run("xliff", XLIFF_1, lambda _: text).written)
    assert root.findtext(".//{*}trans-unit[@id='3']/{*}target") == text


@pytest.mark.parametrize("content", [XLIFF_1, XLIFF_2], ids=["1.2", "2"])
def test_xliff_keeps_the_targets_that_it_has(content):
    earlier = run("xliff", content).written
    assert run("xliff", earlier, str.lower).written == earlier


def test_xliff_in_the_source_language_has_its_targets_translated():
    around = (
        '<xliff version="1.2"><file target-language="%s"><body><trans-unit id="1">'
        "<source>a.key</source><target%s</target></trans-unit></body></file></xliff>"
    )
    source = around % ("en-GB", ">the house")
    written = run("xliff", source).written
    assert written == around % ("de", ' state="needs-review-translation">THE HOUSE')
    with pytest.raises(LenbeamError, match="has translations into fr"):
        run("xliff", around % ("fr", ">la maison"))


def test_xliff_fills_a_target_that_needs_translation():
    content = XLIFF_1.replace("<target>fertig", '<target state="needs-translation">fertig')
    assert 'state="needs-review-translation">DONE<' in run("xliff", content).written
