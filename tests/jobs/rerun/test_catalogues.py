"""Catalogues are edited in place, with or without a record."""

import difflib
import json
import subprocess

import polib
import pytest
from lxml import etree

from lenbeam import LenbeamError
from tests.support.files.app_strings import ANDROID, ARB, EXTENSION, I18NEXT, XLIFF_1, XLIFF_2
from tests.support.files.reruns import asides_of, edit, record_of


@pytest.fixture
def files(tmp_path):
    def write(suffix, source, output=None):
        paths = tmp_path / f"en{suffix}", tmp_path / f"de{suffix}"
        for path, content in zip(paths, [source, output], strict=True):
            if content is not None:
                path.write_bytes(content.encode())
        return paths

    return write


def changed_lines(before, after):
    lines = difflib.ndiff(before.splitlines(), after.splitlines())
    return [line for line in lines if line[0] in "+-"]


def test_a_changed_string_is_translated_again_and_a_correction_of_it_is_set_aside(rerun, files):
    source, output = files(".json", '{"a": "This will clear the canvas", "b": "Open", "c": "Go"}')
    rerun(source, output)
    edit(output, "OPEN", "Öffnen")
    edit(source, "This will clear the canvas", "Nothing will be deleted")
    edit(source, "Open", "Close")
    ran = rerun(source, output)
    assert output.read_text() == '{"a": "NOTHING WILL BE DELETED", "b": "CLOSE", "c": "GO"}'
    assert ran.counts == {"changed": 2, "kept": 1, "set aside": 1}
    assert 'line 1: set aside "Öffnen" for "b" in .de.json.lenbeam' in ran.said
    assert asides_of(output) == ["Öffnen"]
    assert "canvas" not in record_of(output).read_text().lower()


def test_a_persons_catalogue_gets_a_record_so_that_later_changes_show(rerun, files):
    source, output = files(
        ".json", '{"a": {"x": "Open"}, "b": "Go"}', '{"b":"Los","a":{"x":"Auf"}}'
    )
    assert rerun(source, output).counts == {"kept": 2}
    source.write_text('{"menu": {"open": "Open"}, "b": "Stop"}')
    assert rerun(source, output).seen == ["Stop"]
    assert json.loads(output.read_text()) == {"menu": {"open": "Auf"}, "b": "STOP"}
    assert asides_of(output) == ["Los"]


def test_new_strings_are_all_that_a_diff_shows(rerun, files):
    earlier = '\ufeff{\r\n    // Von Anna.\r\n    "b": "Zwei", // gut\r\n    "own": 1,\r\n    "a": "Eins" // !\r\n}'  # noqa: E501
    source = '{\n  "new": "New",\n  "a": "One",\n  "c": "Three",\n  "b": "Two",\n  "d": [4]\n}\n'
    source, output = files(".json", source, earlier)
    assert "1 entry that the source lacks stays" in rerun(source, output).said
    assert output.read_bytes().decode() == (
        '\ufeff{\r\n    "new": "NEW",\r\n    // Von Anna.\r\n    "b": "Zwei", // gut\r\n'
        '    "d": [4],\r\n    "own": 1,\r\n    "a": "Eins", // !\r\n    "c": "THREE"\r\n}'
    )


def test_corrections_follow_their_items_in_a_list(rerun, files):
    source, output = files(".json", '{"steps": ["Wash it", "Dry it", "Fold it"]}')
    rerun(source, output)
    edit(output, "DRY IT", "Trocknen")
    source.write_text('{"steps": ["Sort it", "Wash it", "Dry it"]}')
    assert rerun(source, output).seen == ["Sort it"]
    assert json.loads(output.read_text()) == {"steps": ["SORT IT", "WASH IT", "Trocknen"]}


def test_only_what_an_earlier_json_lacks_is_translated(rerun, files):
    earlier = '{"title": "Titel", "again": "", "gone": "weg", "file_many": "fichiers"}'
    source, output = files(".json", I18NEXT, earlier)
    ran = rerun(source, output, target="fr")
    assert json.loads(output.read_text()) == json.loads(earlier) | {
        "again": "TRY $t(menu.open) AGAIN",
        "menu": {"open": ["OPEN <0>THE FILE</0>", float("inf"), None], "icon": "icons/open.png"},
        "file_one": "{{count}} FILES",  # In French it serves 0 too.
        "file_other": "{{count}} FILES",
    }
    assert "de.json, line 1: it has other placeholders than its source" in ran.said
    assert rerun(source, output, target="fr").seen == []


@pytest.mark.parametrize(
    ("suffix", "around", "each"),
    [
        (".json", "{%s}", '"%s": "%s",'),
        (".xml", "<resources>%s</resources>", '<string name="%s">%s</string>\n'),
    ],
)
def test_an_earlier_copy_is_translated_and_a_stale_translation_is_named(
    rerun, files, suffix, around, each
):
    def file(*texts):
        return around % "".join(each % pair for pair in zip("abcd", texts, strict=True))[:-1]

    source = file("Open the last file", "Play Store", "%1$s has %2$d", "Hello %s")
    earlier = file("Open the last file", "Play Store", "%2$d hat %1$s", "Hallo")
    source, output = files(suffix, source, earlier)
    ran = rerun(source, output)
    assert output.read_text() == earlier.replace("Open the last file", "OPEN THE LAST FILE")
    assert (ran.counts["kept"], ran.said.count("other placeholders")) == (3, 1)


def test_notes_for_translators_are_not_added_to_an_output(rerun, files):
    source, output = files(".arb", ARB, '{"@@locale": "de", "new": "Post"}')
    rerun(source, output)
    assert list(json.loads(output.read_text())) == ["@@locale", "hello", "new"]
    source, output = files(".json", EXTENSION, '{"hello": {"message": "Zahle $USER$"}}')
    rerun(source, output)
    assert list(json.loads(output.read_text())["hello"]) == ["message", "placeholders"]


def test_a_string_may_become_an_object(rerun, files):
    source, output = files(".json", '{"a": "Open", "b": "Go", "c": "Stop"}')
    rerun(source, output)
    edit(source, '"Open"', '{"x": "Open it"}')
    rerun(source, output)
    assert json.loads(output.read_text()) == {"a": {"x": "OPEN IT"}, "b": "GO", "c": "STOP"}
    record_of(output).unlink()
    source.write_text('{"a": "Open", "b": "Go", "c": "Stop"}')
    with pytest.raises(LenbeamError, match="line 1 is not laid out as it is in the source"):
        rerun(source, output)


@pytest.mark.parametrize("has_record", [True, False])
def test_the_wrong_source_for_a_catalogue_is_refused(rerun, files, has_record):
    strings = {f"k{number}": f"Word {letter}" for number, letter in enumerate("abcdefg")}
    source, output = files(".json", json.dumps(strings))
    rerun(source, output)
    edit(output, "WORD A", "Wort")
    if not has_record:
        record_of(output).unlink()
    source.write_text('{"k6": "Word g", "other": "Else"}')
    before = output.read_text()
    with pytest.raises(LenbeamError, match="lacks or has changed 6 of its 7 translations"):
        rerun(source, output)
    assert output.read_text() == before
    rerun(source, output, force=True)
    assert "ELSE" in output.read_text()
    assert "Wort" in (asides_of(output) if has_record else output.read_text())


GERMAN_ANDROID = """<resources>
  <!-- Von Anna -->
  <string name="plain" formatted="false">Nein</string> <!-- kurz -->
  <dimen name="width">9dp</dimen>
  <string-array name="days">
    <item>erster</item>
    <!-- ! -->
    <item>zweiter</item>
  </string-array>
</resources>
"""


def test_android_keeps_all_that_it_has_and_gains_only_what_is_to_be_translated(rerun, files):
    source, output = files(".xml", ANDROID.replace("&app;", "it"), GERMAN_ANDROID)
    rerun(source, output)
    names = [each.get("name") for each in etree.parse(output).getroot().iterfind("*")]
    assert names == ["plain", "quoted", "styled", "html", "width", "days", "songs"]
    removed = [line for line in changed_lines(GERMAN_ANDROID, output.read_text()) if line[0] == "-"]
    assert removed == ["- <resources>"]  # It declares xliff: now.

    before = output.read_text()
    edit(source, "<item>first</item>", "<item>zeroth</item><item>first</item>")
    edit(source, '"plain"', '"simple"')
    assert rerun(source, output).seen == ["zeroth"]
    assert output.read_text().replace("<item>ZEROTH</item>", "") != before
    assert '<string name="simple" formatted="false">Nein</string>' in output.read_text()
    assert etree.parse(output).xpath("//string-array/item/text()") == [
        "ZEROTH",
        "erster",
        "zweiter",
    ]


def test_an_array_of_another_length_with_no_record_is_set_aside(rerun, files):
    array = '<resources><string-array name="a">%s</string-array></resources>'
    source, output = files(
        ".xml", array % ("<item>go</item>" * 2), array % ("<item>los</item>" * 3)
    )
    rerun(source, output)
    assert output.read_text() == array % ("<item>GO</item>" * 2)
    assert asides_of(output) == ["los\nlos\nlos"]


@pytest.mark.parametrize("content", [XLIFF_1, XLIFF_2], ids=["1.2", "2"])
@pytest.mark.parametrize("has_record", [True, False])
def test_xliff_keeps_its_notes_when_a_source_changes(rerun, files, content, has_record):
    source, output = files(".xlf", content)
    rerun(source, output)
    note = "<note>Anna</note>" if content == XLIFF_1 else "<x:notes><x:note>Anna</x:note></x:notes>"
    place = "<note>a note</note>" if content == XLIFF_1 else '<x:unit id="1">'
    edit(output, place, place + note)
    edit(output, "OPEN", "Öffne")
    if not has_record:
        record_of(output).unlink()
    before = output.read_text()
    assert (rerun(source, output).seen, output.read_text()) == ([], before)
    edit(source, "Open", "Shut")
    assert len(rerun(source, output).seen) == 1
    assert output.read_text() == before.replace("Öffne", "SHUT").replace("Open", "Shut")
    assert "Öffne" in asides_of(output)[0]


XLIFF = '<xliff version="1.2"><file target-language="%s"><body>%s</body></file></xliff>'


def test_xliff_shows_its_sources_and_so_needs_no_record(rerun, files):
    unit = '<trans-unit id="%s"%s><source>%s</source>%s</trans-unit>'
    earlier = [
        unit % ("a", ' approved="yes"', "go", "<target>los</target><note>!</note>"),
        unit % ("b", ' approved="yes"', "old", "<target>alt</target>"),
    ]
    units = unit % ("c", "", "go", "") + unit % ("b", "", "new", "")
    source, output = files(".xlf", XLIFF % ("de", units), XLIFF % ("de", "".join(earlier)))
    assert rerun(source, output).seen == ["new"]
    target = '<target state="needs-review-translation">NEW</target>'
    wanted = earlier[0].replace('"a"', '"c"') + unit % ("b", ' approved="no"', "new", target)
    assert (output.read_text(), asides_of(output)) == (XLIFF % ("de", wanted), ["alt"])


def test_xliff_in_the_source_language_is_kept_up_to_date(rerun, files):
    unit = '<trans-unit id="1"><source>a.key</source><target>the house</target></trans-unit>'
    source, output = files(".xlf", XLIFF % ("en-GB", unit))
    rerun(source, output)
    assert rerun(source, output).seen == []
    edit(output, "THE HOUSE", "das Haus")
    edit(source, "house", "train")
    assert rerun(source, output).seen == ["the train"]
    assert asides_of(output) == ["das Haus"]


TEMPLATE = """msgid ""
msgstr "Content-Type: text/plain; charset=CHARSET\\n"

#: new.c:1
msgid "Open"
msgstr ""

#: new.c:2
msgid "Back"
msgstr ""

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

msgid "Save"
msgstr ""

msgctxt "verb"
msgid "Help"
msgstr ""

msgid "Quit"
msgstr ""
"""
GERMAN_PO = """# Anna's catalogue.
msgid ""
msgstr ""
"Language: de\\n"
"Content-Type: text/plain; charset=UTF-8\\n"
"Plural-Forms: nplurals=3; plural=(n==1 ? 0 : n==2 ? 1 : 2);\\n"

# Nicht "Aufmachen".
#: old.c:9
msgid "Open"
msgstr "Öffnen"

# Noch unsicher.
#, fuzzy
msgid "Save"
msgstr "Sichern"

msgid "Help"
msgstr "Helfen"

# Wer weiß es?
msgid "Quit"
msgstr ""

# Kurz.
#: old.c:3
msgid "Gone"
msgstr ""
"Weg"

#~ msgid "Old"
#~ msgstr "Alt"

#~ msgid "Back"
#~ msgstr "Zurück"
"""


def test_gettext_is_merged_as_msgmerge_would_and_nothing_else_changes(rerun, files, need):
    need("msgfmt")
    source, output = files(".po", TEMPLATE, GERMAN_PO)
    assert rerun(source, output).counts["set aside"] == 1
    subprocess.run(["msgfmt", "-o-", output], check=True, capture_output=True)
    assert sorted(changed_lines(GERMAN_PO, output.read_text())) == sorted(
        [
            *['- #~ msgid "Back"', '- #~ msgstr "Zurück"', '+ msgid "Back"', '+ msgstr "Zurück"'],
            *["+ ", "+ #, fuzzy, c-format", '+ msgid "one file"', '+ msgid_plural "%d files"'],
            *['+ msgstr[0] "ONE FILE"', '+ msgstr[1] "%d FILES"', '+ msgstr[2] "%d FILES"'],
            *['+ msgctxt "verb"', "+ #, fuzzy", '- msgstr ""', '+ msgstr "QUIT"'],
            *["- #: old.c:3", '- msgid "Gone"', '- msgstr ""', '- "Weg"'],
            *['+ #~ msgid "Gone"', '+ #~ msgstr ""', '+ #~ "Weg"'],
        ]
    )
    before = output.read_text()
    assert (rerun(source, output).seen, output.read_text()) == ([], before)


def test_gettext_drops_its_own_entry_and_keeps_one_that_was_accepted(rerun, files):
    source, output = files(".po", TEMPLATE)
    rerun(source, output)
    edit(output, '#, fuzzy\nmsgid "Open"', 'msgid "Open"')
    edit(output, "SAVE", "Sichern")
    edit(source, "Open", "Shut")
    edit(source, "Back", "Next")
    rerun(source, output)
    assert [each.msgid for each in polib.pofile(output).obsolete_entries()] == ["Open"]
    assert "Back" not in output.read_text()
    ran = rerun(source, output, str.lower, retranslate_fuzzy=True)
    assert (polib.pofile(output).find("Save").msgstr, asides_of(output)) == ("save", ["Sichern"])
    assert ran.counts == {"changed": 7, "set aside": 1}


def test_a_catalogue_that_is_filled_in_place_has_no_record(rerun, files):
    source, _ = files(".po", GERMAN_PO)
    assert rerun(source, source, checks=True).pending == 1
    assert rerun(source, source).seen == ["Quit"]
    assert (rerun(source, source, checks=True).pending, record_of(source).exists()) == (0, False)


@pytest.mark.parametrize(
    ("suffix", "content", "empty"),
    [
        (".json", '{\n  "a": {\n    "b": "Open"\n  }\n}\n', '{\n  "a": {}\n}\n'),
        (".xml", '<resources>\n  <string name="a">Open</string>\n</resources>', "<resources/>"),
    ],
)
def test_an_empty_catalogue_is_filled(rerun, files, suffix, content, empty):
    source, output = files(suffix, content, empty)
    rerun(source, output)
    assert output.read_text() == content.replace("Open", "OPEN")


@pytest.mark.parametrize("comment", ["", "# Prüfen.\n"])
def test_a_draft_that_msgmerge_gives_to_a_new_source_is_stale(rerun, files, need, comment):
    need("msgmerge")
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'
    entry = '\nmsgid "%s"\nmsgstr ""\n'
    source, output = files(".po", header + entry % "Delete the file" + entry % "Open the door")
    rerun(source, output)
    edit(output, '#, fuzzy\nmsgid "Delete', f'{comment}#, fuzzy\nmsgid "Delete')
    edit(source, "Delete the file", "Never delete the file")
    source.write_text(source.read_text() + entry % "Open the doors")
    subprocess.run(["msgmerge", "--quiet", "--update", output, source], check=True)
    assert output.read_text().count('"OPEN THE DOOR"') == 2
    assert rerun(source, output, checks=True).pending == 2
    assert rerun(source, output).counts == {"changed": 2, "kept": 1}
    assert all(each.msgstr == each.msgid.upper() for each in polib.pofile(output))
    assert comment in output.read_text()


def test_a_key_that_is_renamed_in_both_files_is_still_lenbeams(rerun, files):
    source, output = files(".json", '{"a": "Open", "b": "Clear", "c": "Cancel"}')
    rerun(source, output)
    source.write_text('{"x": "Open", "y": "Keep", "c": "Cancel", "d": "Abort"}')
    output.write_text('{"x": "OPEN", "y": "CLEAR", "c": "CANCEL", "d": "CANCEL"}')
    assert rerun(source, output).seen == ["Keep"]
    rerun(source, output, str.lower, force=True)
    assert output.read_text() == '{"x": "open", "y": "keep", "c": "cancel", "d": "CANCEL"}'


UNTRANSLATABLE = """<resources>
  <string name="id" translatable="false">keep me</string> <!-- For the server -->
  <string name="a">Open</string>
  <string-array name="codes" translatable="false"><item>one</item></string-array>
  <string name="b">Close</string>
</resources>
"""


def test_an_android_output_never_gains_what_is_not_translatable(rerun, files):
    source, output = files(".xml", UNTRANSLATABLE)
    rerun(source, output)
    opened = '<resources>\n  <string name="a">OPEN</string>\n'
    assert output.read_text() == opened + '  <string name="b">CLOSE</string>\n</resources>\n'
    edit(output, "CLOSE", "Zu")
    edit(source, '"b"', '"b" translatable="false"')
    rerun(source, output)
    assert (output.read_text(), asides_of(output)) == (opened + "</resources>\n", ["Zu"])
    edit(source, '"id" translatable="false"', '"id"')
    assert rerun(source, output).seen == ["keep me"]


def test_what_is_not_translatable_stays_in_a_file_that_has_it(rerun, files):
    translated = UNTRANSLATABLE.replace("Open", "OPEN").replace("Close", "CLOSE")
    source, output = files(".xml", UNTRANSLATABLE, translated)
    assert "source lacks" not in rerun(source, output).said
    rerun(source, source)
    assert source.read_text() == output.read_text() == translated


@pytest.mark.parametrize(
    ("suffix", "source_text", "entry", "comment"),
    [
        (".yml", "a: |\n  Open\nb: Close\nc: Go\n", "b: Close", "# Kurz."),
        (".json", '{\n "a": "Open",\n "b": "Close",\n "c": "Go"\n}', '"b": "Close",', "// Kurz."),
    ],
)
def test_a_comment_after_an_entry_that_goes_keeps_its_line(
    rerun, files, suffix, source_text, entry, comment
):
    source, output = files(suffix, source_text)
    rerun(source, output)
    written = entry.replace("Close", "CLOSE")
    wanted = output.read_text().replace(written, comment)
    edit(output, written, f"{written} {comment}")
    edit(source, entry, "")
    rerun(source, output)
    assert output.read_text() == wanted


def test_an_attribute_that_a_person_added_outlasts_a_change_of_the_source(rerun, files):
    source, output = files(".xml", '<resources><string name="a">Open it</string></resources>')
    rerun(source, output)
    before = etree.parse(output).find("string").text
    edit(output, 'name="a"', 'name="a" formatted="false"')
    edit(source, "Open it", "Close it")
    rerun(source, output)
    string = etree.parse(output).find("string")
    assert string.text != before
    assert string.attrib == {"name": "a", "formatted": "false"}


def test_a_gettext_source_with_keys_is_followed_and_never_written_over(rerun, files):
    entries = 'msgid "a"\nmsgstr "Open"\n\nmsgid "b"\nmsgstr "Save"\n'
    english = f'msgid ""\nmsgstr "Language: en\\n"\n\n{entries}'
    source, output = files(".po", english)
    with pytest.raises(LenbeamError, match=r"en\.po"):
        rerun(source, source)
    assert source.read_text() == english

    rerun(source, output)
    edit(output, "OPEN", "Öffnen")
    edit(source, "Save", "Save all")
    assert rerun(source, output).seen == ["Save all"]
    assert [each.msgstr for each in polib.pofile(output.read_text())] == ["Öffnen", "SAVE ALL"]


@pytest.mark.parametrize("language", ["en", ""], ids=["en.po", "a template"])
def test_an_obsolete_entry_of_the_source_does_not_stop_reruns(rerun, files, language):
    def entry(text, mark=""):
        return f'\n{mark}msgid "{text}"\n{mark}msgstr "{text if language else ""}"\n'

    head = f'msgid ""\nmsgstr "Language: {language}\\n"\n'
    source, output = files(".po", head + entry("Old", "#~ ") + entry("Open"))
    rerun(source, output)
    assert "Old" not in [each.msgstr for each in polib.pofile(output.read_text())]
    edit(output, "OPEN", "Öffnen")

    source.write_text(head + entry("Old", "#~ ") + entry("Open") + entry("Save"))
    assert rerun(source, output).seen == ["Save"]
    source.write_text(head + entry("Old") + entry("Open") + entry("Save"))
    assert rerun(source, output).seen == ["Old"]
    found = {each.msgid: each.msgstr for each in polib.pofile(output.read_text())}
    assert found == {"Old": "OLD", "Open": "Öffnen", "Save": "SAVE"}


@pytest.mark.parametrize("language", ["EN", "English", ""])
def test_an_en_po_is_known_however_its_header_names_the_language(rerun, files, language):
    entries = 'msgid "a"\nmsgstr "Open"\n\n#, fuzzy\nmsgid "b"\nmsgstr "Save"\n'
    source, output = files(".po", f'msgid ""\nmsgstr "Language: {language}\\n"\n\n{entries}')
    rerun(source, output)
    written = polib.pofile(output.read_text())
    assert written.metadata["Language"] == "de"
    assert [each.msgstr for each in written] == ["OPEN", "SAVE"]
