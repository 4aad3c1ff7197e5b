"""gettext catalogues, with a stand-in for the model, against msgfmt and polib."""

import re
import subprocess

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lenbeam import Flag, LenbeamError, Translator, translate_file
from lenbeam.formats.messages.po.source import quoted
from lenbeam.pieces import Inline, Role, plain
from tests.support.files import documents
from tests.support.files.documents import run
from tests.support.files.samples import NASTY

TEMPLATE = r"""#, fuzzy
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

msgid "Open"
msgstr ""
"""
# A message of each format, and its placeholders.
FORMATS = {
    "c": ("Copy % d of %-5.2lf to %m, 5%% of %<PRIu64>", ["% d", "%-5.2lf", "%m", "%<PRIu64>"]),
    "python": ("Copy %(a b)s to %(c)d", ["%(a b)s", "%(c)d"]),
    "python-brace": ("Copy {0} to {a.b:>5}, {{all}}", ["{0}", "{a.b:>5}"]),
    "qt": ("Copy %1 to %L2", ["%1", "%L2"]),
    "kde": ("Copy %1 to %2", ["%1", "%2"]),
    "sh": ("Copy $one to ${two}", ["$one", "${two}"]),
    "lisp": ("Copy ~A to ~5D", ["~A", "~5D"]),
    "java": ("Don''t copy {0} to {1,number}", ["{0}", "{1,number}"]),
    "csharp": ("Copy {0} to {1,5:N}", ["{0}", "{1,5:N}"]),
    "perl-brace": ("Copy {one}", ["{one}"]),
    "boost": ("Copy %1% to %|2$5|", ["%1%", "%|2$5|"]),
    "ruby": ("Copy %{one} to %<two>d", ["%{one}", "%<two>d"]),
    "gcc-internal": ("Copy %qs to %D", ["%qs", "%D"]),
    "object-pascal": ("Copy %0:s", ["%0:s"]),
    "no-c": ("Copy 100% of the %files", []),
}


def catalogue(*texts, flag=""):
    flags = f"#, {flag}-format\n" if flag else ""
    return "".join(f'{flags}msgid {quoted(text)}\nmsgstr ""\n\n' for text in texts)


def translations(*texts, change=str.upper):
    return [each.msgstr for each in polib.pofile(run("po", catalogue(*texts), change).written)]


@pytest.fixture(scope="module")
def msgfmt(need):
    need("msgfmt")

    def check(content, *options):
        sure = re.sub(r"fuzzy, |#, fuzzy\r?\n", "", content).encode()
        done = subprocess.run(
            ["msgfmt", "-c", *options, "-o-", "-"], input=sure, capture_output=True
        )
        assert not done.returncode, re.sub(".*warning.*\n", "", done.stderr.decode())

    return check


@pytest.mark.parametrize(
    ("language", "forms"),
    [("de", ["ONE FILE", "%d FILES"]), ("ja", ["%d FILES"]), ("ru", ["%d FILES"] * 3)],
)
def test_a_template_gets_the_header_and_the_forms_of_the_target(msgfmt, language, forms):
    msgfmt(written := run("po", TEMPLATE, languages=("en", language)).written)
    found = polib.pofile(written)
    assert found.metadata["Language"] == language
    assert list(found[0].msgstr_plural.values()) == forms


def test_a_catalogue_in_a_third_language_is_not_filled():
    french = TEMPLATE.replace("Language: ", "Language: fr_CA") + '\nmsgid "Yes"\nmsgstr "Oui"\n'
    with pytest.raises(LenbeamError, match="line 2: has translations into fr_CA, and this run is"):
        run("po", french, languages=("en", "de"))
    assert 'msgstr "OPEN"' in run("po", french, languages=("en", "fr")).written


def test_nor_is_a_full_one_passed_off_as_the_targets():
    french = 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "Yes"\nmsgstr "Oui"\n'
    with pytest.raises(LenbeamError, match="line 1: has translations into fr, and this run is"):
        run("po", french, languages=("en", "de"))


ENGLISH = r"""msgid ""
msgstr ""
"Language: en_US\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

msgid "Open it"
msgstr "Open it"

#, c-format
msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d page"
msgstr[1] "%d pages"

#, fuzzy
#| msgid "Save"
msgid "Save all"
msgstr "Save"

msgid "Close"
msgstr ""
"""


def test_a_catalogue_in_the_source_language_is_translated_from_its_msgstrs(msgfmt):
    written = run("po", ENGLISH, languages=("en", "pl")).written
    msgfmt(written)
    found = polib.pofile(written)
    assert found.metadata["Language"] == "pl"
    assert [each.msgstr for each in found] == ["OPEN IT", "", "SAVE ALL", "CLOSE"]
    assert list(found[1].msgstr_plural.values()) == ["%d PAGE", "%d PAGES", "%d PAGES"]
    assert all(each.fuzzy for each in found)


def test_a_catalogue_keeps_its_line_ends_and_loses_its_bom():
    saved = run("po", "\ufeff" + TEMPLATE.replace("\n", "\r\n").rstrip()).written
    assert saved == run("po", TEMPLATE).written.replace("\n", "\r\n").rstrip()


@pytest.mark.parametrize("flag", FORMATS)
def test_the_flag_decides_what_a_placeholder_is(flag):
    text, wanted = FORMATS[flag]
    (unit,) = run("po", catalogue(text, flag=flag)).units
    assert [p.text for p in unit.text if isinstance(p, Inline) and p.role is Role.WORD] == wanted


@settings(max_examples=25)
@given(NASTY, st.sampled_from(["", "s", "1", "a}"]))
def test_whatever_the_model_writes_passes_msgfmt(msgfmt, signs, letter):
    content = "".join(catalogue(f"{flag} {text}", flag=flag) for flag, (text, _) in FORMATS.items())
    msgfmt(run("po", content, lambda text: signs + letter + text + signs).written)


def test_placeholders_with_no_number_keep_their_order(monkeypatch):
    def swapped(given, change):
        return documents.from_notation("<w3/> has <w1/>", given.pieces)

    monkeypatch.setattr(documents, "fake", swapped)
    ran = run("po", catalogue("Put %s in %d", flag="c"))
    assert polib.pofile(ran.written)[0].msgstr == "%s has %d"
    assert ran.flags == {2: {Flag.SPAN_GUESSED}}


def test_a_label_is_translated_as_words_and_keeps_one_marker(msgfmt):
    words = {"Save": "Speichern", "Exit": "Beenden", "Copy it": "a_b kopieren", "Open…": "開く…"}
    labels = ["_Save", "E_xit", "Co_py it", "_Open…"]
    found = translations(*labels, change=words.__getitem__)
    assert found == ["_Speichern", "_Beenden", "a__b ko_pieren", "開く(_O)…"]
    written = run("po", catalogue("&Save && close", "Save &as %s")).written
    assert [each.msgstr for each in polib.pofile(written)] == ["&SAVE && CLOSE", "SAVE &AS %s"]
    msgfmt(written, "--check-accelerators=&")


@pytest.mark.parametrize(
    "text",
    [
        "Bad file_name",
        "_exit failed",
        "Call AT&T",
        "R & D",
        "Tom &amp; Ann",
        "In ~/bin",
        "Call '_exit'",
    ],
)
def test_other_signs_are_no_access_keys(text):
    (unit,) = run("po", catalogue(text)).units
    assert plain(unit.text) == text


def test_a_marker_in_a_placeholder_or_a_tag_is_left_alone():
    texts = ['See <a target="_blank">it</a>', "{file_name}: _edit <b class='e'>it</b>", "_A", "_B"]
    assert translations(*texts)[:2] == [
        'SEE <a target="_blank">IT</a>',
        "{file_name}: _EDIT <b class='e'>IT</b>",
    ]


def test_a_wrapped_sentence_is_translated_whole_and_wrapped_again():
    text = "The file could not be\nopened because the disk\nis full.\nTry again.\n"
    whole = "The file could not be opened because the disk is full."
    assert [p for p in run("po", catalogue(text)).units[0].text if isinstance(p, str)] == [
        whole,
        "Try again.",
    ]
    assert translations(text) == [text.upper()]
    usage = "  -a   show all the files that\n       start with a dot\n  -b   be brief\n"
    assert translations(usage, change=lambda text: text.replace("all", "every one of")) == [
        "  -a   show every one of the\n       files that start with a\n       dot\n"
        "  -b   be brief\n"
    ]


@given(st.lists(st.text('ab _&%{}<>\n\t\\"é\x1b', min_size=1), unique=True, max_size=4))
def test_a_translator_that_changes_nothing_gives_each_msgid(texts):
    written = run("po", catalogue(*texts), str).written
    assert re.findall(r'\nmsgstr (".+")', written) == list(map(quoted, texts))
    assert run("po", written).written == written


def test_fuzzy_entries_are_counted_or_translated_again():
    stale = run("po", TEMPLATE).written
    skipping = run("po", stale, str.lower)
    assert (skipping.written, list(skipping.counts.values())) == (stale, [2])
    again = run("po", stale, str.lower, retranslate_fuzzy=True)
    assert again.written == stale.replace("OPEN", "open").replace("ONE FILE", "one file").replace(
        "FILES", "files"
    )
    assert again.counts == {}


@pytest.mark.parametrize("split", [True, False])
def test_a_model_that_writes_nonsense_breaks_no_catalogue(msgfmt, tiny_t5, tmp_path, split):
    (tmp_path / "a.pot").write_text(TEMPLATE)
    translator = Translator(tiny_t5, target="de")
    translate_file(translator, tmp_path / "a.pot", tmp_path / "de.po", split=split, max_length=8)
    msgfmt((tmp_path / "de.po").read_text())


@pytest.mark.parametrize(
    ("target", "asked", "wanted", "rule"),
    [
        ("pt", "pt-BR", "pt_BR", "(n > 1)"),
        ("pt", "pt_pt", "pt_PT", "(n != 1)"),
        ("pt", "por_Latn", "pt", "(n > 1)"),
        ("zh", "zh-Hant", "zh_TW", "(0)"),
        ("ja", "Japanese", "ja", "(0)"),
    ],
)
def test_the_header_has_the_region_that_was_asked_for(target, asked, wanted, rule):
    header = polib.pofile(run("po", TEMPLATE, languages=("en", target, asked)).written).metadata
    assert header["Language"] == wanted
    assert header["Plural-Forms"].endswith(f"plural={rule};")


@pytest.mark.parametrize(
    ("others", "wanted"), [([], "Select a_ll"), (["_Save", "_Open"], "Select all")]
)
def test_an_underscore_in_a_small_word_is_an_access_key_only_among_others(others, wanted):
    """Alone, it may as well be a name such as file_name."""
    units = run("po", catalogue("Select a_ll", *others)).units
    assert plain(units[0].text) == wanted
