"""JSON, Android's resources and XLIFF, with a stand-in for the model, against other parsers."""

import json
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from lenbeam import LenbeamError
from lenbeam.formats import format_of
from tests.support.documents import run
from tests.support.samples import NASTY

I18NEXT = """{
\t"title" : "Caf\\u00e9 for {{name}}",
\t"menu": {"open": ["Open <0>the file</0>", 1e400, null], "icon": "icons/open.png"},
\t"file_one": "one file",
\t"again": "Try $t(menu.open) again",
\t"file_other": "{{count}} files"
}"""
ARB = """{
  "@@locale": "en",
  "hello": "Delete '{name}' now",
  "@hello": {"description": "A question", "placeholders": {"name": {"type": "String"}}},
  "new": "{count, plural, =0{No mail} other{{count} mails}}"
}
"""
EXTENSION = """{ // The name.
  "hello": {"message": "Pay $$5 to $USER$ now", "description": "A note",
            "placeholders": {"user": {"content": "$1", "example": "Some one"}}}
}"""
ANDROID = r"""<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE resources [<!ENTITY app "Acme">]>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <!-- A comment -->
    <string name="id" translatable="false">keep me</string>
    <string name="link">@string/id</string>
    <string name="plain">Don\'t say
        \"no\" &amp; go\nhome</string>
    <string name="quoted">"it's  here "</string>
    <string name="styled">Send <b>all</b> to <xliff:g id="who">%1$s</xliff:g>, 5%% of &app;</string>
    <string name="html"><![CDATA[Read <a href=\"x\">the rules</a>]]></string>
    <string-array name="days"><item>first</item><item>second</item></string-array>
    <plurals name="songs">
        <item quantity="one">one song</item>
        <item quantity="other">%d songs</item>
    </plurals>
    <color name="red">#f00</color>
</resources>
"""
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
 <file original="a" source-language="en" datatype="html"><body>
  <trans-unit id="1">
   <source>Open <g id="1">the <x id="2"/> door</g> <bpt id="3">&lt;b></bpt>now<ept id="3"/></source>
   <note>a note</note>
   <alt-trans><source>other</source><target>anders</target></alt-trans>
  </trans-unit>
  <trans-unit id="2"><source>done</source><target>fertig</target></trans-unit>
  <trans-unit id="3"><source>copy</source><target state="new">copy</target></trans-unit>
  <trans-unit id="4"><source>empty <mrk mtype="protected">name</mrk></source><target/></trans-unit>
  <group translate="no"><trans-unit id="5"><source>fixed</source></trans-unit></group>
 </body></file>
</xliff>"""
XLIFF_2 = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="en">
 <x:file id="f"><x:unit id="1">
  <x:segment><x:source>Open <x:pc id="1">the door</x:pc>.</x:source></x:segment>
  <x:ignorable><x:source> </x:source></x:ignorable>
  <x:segment state="initial"><x:source>{n, plural, one {a day} other {<x:ph id="2"/> days}}</x:source></x:segment>
 </x:unit></x:file>
</x:xliff>"""  # noqa: E501
FILES = [("json", I18NEXT), ("json", EXTENSION), ("android", ANDROID)]


def test_i18next_keeps_its_keys_placeholders_and_layout():
    assert run("json", I18NEXT).written == (
        I18NEXT.replace("Caf\\u00e9 for", "CAFÉ FOR")
        .replace("Open <0>the file", "OPEN <0>THE FILE")
        .replace("one file", "ONE FILE")
        .replace("Try $t(menu.open) again", "TRY $t(menu.open) AGAIN")
        .replace("files", "FILES")
    )


@pytest.mark.parametrize(
    ("language", "names"), [("ja", ["other"]), ("ru", ["one", "few", "many", "other"])]
)
def test_i18next_gets_the_plural_keys_of_the_target(language, names):
    found = json.loads(run("json", I18NEXT, languages=("en", language)).written)
    forms = {name: text for name, text in found.items() if name.startswith("file")}
    assert forms == {f"file_{name}": "{{count}} FILES" for name in names}


def test_forms_between_bars_are_translated_apart():
    written = run("json", '["no car | {n} cars"]', lambda text: f"{text} | x").written
    assert written == '["no car / x | {n} cars / x"]'


def test_arb_keeps_its_notes_and_names_its_language():
    assert json.loads(run("json", ARB).written) == json.loads(ARB) | {
        "@@locale": "de",
        "hello": "DELETE '{name}' NOW",
        "new": "{count, plural, =0 {NO MAIL} one {{count} MAILS} other {{count} MAILS}}",
    }


def test_an_extension_has_only_its_messages_translated():
    written = run("json", EXTENSION, lambda text: text.upper().replace("NOW", "$1")).written
    assert written == EXTENSION.replace("Pay $$5 to $USER$ now", "PAY $$5 TO $USER$ $$1")


@pytest.mark.parametrize(("kind", "content"), FILES, ids=["i18next", "extension", "android"])
def test_a_file_keeps_its_bytes_however_it_was_saved(kind, content):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    assert run(kind, saved(content), str).written == saved(content)
    ran = [run(kind, each, languages=("en", "pl")).written for each in (saved(content), content)]
    assert ran[0] == saved(ran[1])


JSON = st.recursive(
    st.text(st.sampled_from('ab \n"\\é😀<>/%{}'), max_size=12) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k"é', max_size=2), inner),
    max_leaves=8,
)


@given(JSON, st.sampled_from([None, 0, 2, "\t"]), st.booleans(), NASTY)
def test_any_json_keeps_its_shape(value, indent, is_ascii, extra):
    def shape(text):
        return re.sub(r'"(?:[^"\\]|\\.)*"(:?)', lambda s: s[0] if s[1] else '""', text)

    content = json.dumps(value, indent=indent, ensure_ascii=is_ascii)
    assert run("json", content, str).written == content
    written = run("json", content, lambda text: extra + text).written
    assert shape(json.dumps(json.loads(written))) == shape(json.dumps(value))


def test_only_what_an_earlier_json_lacks_is_translated():
    earlier = '{"title": "Titel", "again": "", "gone": "weg", "file_few": "pliki"}'
    ran = run("json", I18NEXT, earlier=earlier, languages=("en", "pl"))
    found = json.loads(ran.written)
    assert (found["title"], found["file_few"]) == ("Titel", "pliki")
    assert found["again"] == "TRY $t(menu.open) AGAIN"
    assert list(ran.counts.values()) == [2, 1, 1]
    assert "kept translations have other placeholders than file, line 2" in ran.counts
    assert run("json", I18NEXT, earlier=ran.written, languages=("en", "pl")).units == []


def test_an_output_of_another_kind_is_replaced_and_a_damaged_one_is_refused():
    assert run("json", I18NEXT, earlier="old").written == run("json", I18NEXT).written
    with pytest.raises(LenbeamError, match=r"earlier, line 1: is not JSON.* or delete it"):
        run("json", I18NEXT, earlier='{"title": "Titel",}')


def compiled(folder, content):
    """What Android's own compiler reads in it."""
    (folder / "values").mkdir(exist_ok=True)
    (folder / "values/strings.xml").write_text(content)
    subprocess.run(["aapt2", "compile", "-o", ".", "values/strings.xml"], cwd=folder, check=True)
    command = ["aapt2", "dump", "apc", "values_strings.arsc.flat"]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_android_keeps_its_escapes_and_gets_the_plurals_of_the_target(need, tmp_path):
    need("aapt2")
    written = run("android", ANDROID, languages=("en", "cs")).written
    found = compiled(tmp_path, written)
    for text in [
        '"keep me"',
        "@string/id",
        '"DON\'T SAY "NO" & GO\n',
        '"IT\'S  HERE "',
        '"SEND ALL TO %1$s, 5%% OF Acme" b:5,7',
        '"READ <a href="x">THE RULES</a>"',
        '["FIRST", "SECOND"]',
        'one="ONE SONG"',
        *(f'{name}="%d SONGS"' for name in ("few", "many", "other")),
    ]:
        assert text in found
    assert "<!-- A comment -->" in written


@settings(max_examples=15)
@given(st.lists(NASTY, min_size=8, max_size=8))
def test_whatever_the_model_writes_stays_text_for_android(need, tmp_path_factory, extras):
    need("aapt2")
    forms = ["a", "<![CDATA[a]]>"] * 4
    strings = "".join(f'<string name="s{n}">{form}</string>\n' for n, form in enumerate(forms))
    texts = [extra.replace("{", "(") + " a" for extra in extras]
    left = iter(texts)
    written = run("android", f"<resources>{strings}</resources>", lambda _: next(left)).written
    found = compiled(tmp_path_factory.mktemp("android"), written)
    assert sorted(re.findall(r'\(\) "(.* a)"', found)) == sorted(texts)


def test_only_what_earlier_resources_lack_is_translated():
    earlier = """<resources><string name="plain">Nein</string><string name="gone">x</string>
        <string-array name="days"><item>erster</item></string-array></resources>"""
    ran = run("android", ANDROID, earlier=earlier)
    assert '"plain">Nein<' in ran.written and "<item>FIRST</item>" in ran.written
    assert list(ran.counts.values()) == [1, 1]
    again = run("android", ANDROID, earlier=ran.written)
    assert (again.written, again.units) == (ran.written, [])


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
def test_xliff_takes_earlier_targets_whose_source_is_the_same(content):
    earlier = run("xliff", content).written
    assert run("xliff", earlier, str.lower).written == earlier
    assert run("xliff", content, str.lower, earlier=earlier).written == earlier
    assert len(run("xliff", content.replace("Open", "Shut"), earlier=earlier).units) == 1


def test_xml_is_told_by_its_root(tmp_path):
    found = []
    for content in (ANDROID, XLIFF_2, "<!-- <resources> --><LinearLayout/>"):
        (tmp_path / "a.XML").write_text(content)
        found.append(format_of(str(tmp_path / "a.XML")))
    assert found == ["android", "xliff", None]


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("json", I18NEXT.replace("null],", "null]"), "line 3: is not JSON"),
        ("json", "{}\n{}\n", "line 2: is not JSON: Extra data; --format jsonl"),
        ("json", "", "line 1: is not JSON"),
        ("json", "\n" + "[" * 100_000, "line 2: is nested more than 100 deep"),
        ("json", '[\n"\\ud800"]', "line 2: holds a lone surrogate"),
        ("json", ARB.replace("mails}}", "mails}"), "line 5: has an ICU plural that lacks"),
        ("android", ANDROID.replace("</b>", ""), "line 10: is not well-formed XML"),
        ("android", ANDROID.replace('"one"', '"single"'), "line 14: has the quantity 'single'"),
        ("android", XLIFF_1, "line 1: has the root <xliff>.*--format text"),
        ("xliff", ANDROID, "line 3: has the root <resources>"),
        ("xliff", XLIFF_1.replace("datatype", 'target-language="fr" d'), "line 2: .* into fr"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_malformed_file_is_named_by_line(kind, content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        run(kind, content)


@pytest.mark.parametrize(
    ("kind", "around", "each"),
    [
        ("json", "{%s}", '"%s": "%s",'),
        ("android", "<resources>%s</resources>", '<string name="%s">%s</string>\n'),
    ],
)
def test_an_earlier_copy_is_translated_and_a_stale_translation_is_named(kind, around, each):
    def file(*texts):
        return around % "".join(each % pair for pair in zip("abcd", texts, strict=True))[:-1]

    source = file("Open the last file", "Play Store", "%1$s has %2$d", "Hello %s")
    earlier = file("Open the last file", "Play Store", "%2$d hat %1$s", "Hallo")
    ran = run(kind, source, earlier=earlier)
    assert ran.written == earlier.replace("Open the last file", "OPEN THE LAST FILE")
    assert list(ran.counts.values()) == [3, 1]


@pytest.mark.parametrize("text", ["YYYY-MM-DD", "MMM D, YYYY", "HH:mm", "dd/MM/yyyy h:mm a"])
def test_the_pattern_of_a_date_is_no_prose(text):
    assert [unit.text for unit in run("json", json.dumps([text, "Add"])).units] == ["Add"]


def test_android_keeps_the_bare_quotation_marks_of_a_tag():
    around = '<resources><string name="a"><![CDATA[%s <a href="x" title="b c">%s</a>]]></string>'
    written = run("android", around % ("read", "this") + "</resources>").written
    assert written == around % ("READ", "THIS") + "</resources>"


def test_xliff_in_the_source_language_has_its_targets_translated():
    around = (
        '<xliff version="1.2"><file target-language="%s"><body><trans-unit id="1">'
        "<source>a.key</source><target%s</target></trans-unit></body></file></xliff>"
    )
    source = around % ("en-GB", ">the house")
    written = run("xliff", source).written
    assert written == around % ("de", ' state="needs-review-translation">THE HOUSE')
    assert run("xliff", source, earlier=written).units == []
    with pytest.raises(LenbeamError, match="has translations into fr"):
        run("xliff", around % ("fr", ">la maison"))


def test_a_name_and_a_linked_message_are_no_prose():
    written = run("json", '["saveButton", "see @:menu.open now"]').written
    assert written == '["saveButton", "SEE @:menu.open NOW"]'


@pytest.mark.parametrize("field", ["defaultMessage", "string"])
def test_formatjs_has_only_its_messages_translated(field):
    content = json.dumps({"a": {field: "go", "description": "a note"}})
    assert run("json", content).written == content.replace("go", "GO")


def test_an_object_of_one_and_other_is_a_plural():
    content = '{"files": {"one": "a file", "other": "{n} files"}}'
    found = json.loads(run("json", content, languages=("en", "pl")).written)
    assert list(found["files"]) == ["one", "few", "many", "other"]


def test_a_language_with_no_rules_keeps_the_forms_of_the_source():
    content = '{"file_one": "a file", "file_other": "some files"}'
    found = json.loads(run("json", content, languages=("en", "tlh")).written)
    assert found == {"file_one": "A FILE", "file_other": "SOME FILES"}


def test_xliff_fills_a_target_that_needs_translation():
    content = XLIFF_1.replace("<target>fertig", '<target state="needs-translation">fertig')
    assert 'state="needs-review-translation">DONE<' in run("xliff", content).written
