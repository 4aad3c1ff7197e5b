"""Each format, with a stand-in for the model."""

import json
import re
import subprocess

import polib
import pytest
import srt
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from lenbeam import Flag, LenbeamError
from lenbeam.formats.cues import LINE_WIDTH
from tests import documents

ONE_CUE = "1\n00:00:01,000 --> 00:00:02,000\nHello.\n"
SRT = """1
00:00:01,000 --> 00:00:03,000
<i>When the rain had stopped,</i>

2
00:00:03,000 --> 00:00:05,000 X1:40
we walked home
together. It was late.

7
00:00:09,000 --> 00:00:10,000
- Who is there?
- Me.

8
00:00:11,000 --> 00:00:12,000

"""
VTT = """WEBVTT A title
Kind: captions

STYLE
::cue { color: red }

NOTE leave this
as it is

first
00:01.000 --> 00:03.000 align:start
<v Tom>Salt &amp; pepper...

00:03.000 --> 00:05.000
...are &lt;b&gt;.

"""
PO = r"""msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n < 5 ? 1 : 2;\n"

#: a.c:1
#, c-format
msgid "Open %s\n"
msgstr ""

msgid "Done"
msgstr "Fertig\a"

#| msgid "old"
msgctxt "menu"
msgid ""
"Say \"no\""
msgstr ""

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#~ msgid "gone"
#~ msgstr ""
"""
NASTY = st.lists(
    st.sampled_from(["-->", "--", ">", '"', "\\", "<b", "&", "%", "%n", "a", " ", "1", "long" * 4]),
    min_size=1,
).map(lambda parts: "w" + "".join(parts) + "w")


def run(kind, content, change=str.upper, **settings):
    """The new file, the units, and the flags by line."""
    return documents.run(kind, content, change, **settings)[:3]


def test_a_sentence_across_cues_is_translated_whole_and_shared_out():
    written, units, _ = run("srt", SRT)
    whole = "When the rain had stopped, we walked home together."
    assert [unit.text for unit in units] == [whole, "It was late.", "Who is there?", "Me."]
    assert written == re.sub(r"</?I>", lambda tag: tag[0].lower(), SRT.upper()).replace(
        "HOME\n", "HOME "
    )


def test_webvtt_keeps_all_but_its_words():
    written, units, _ = run("vtt", VTT, lambda text: text.replace("Salt", "Salz"))
    assert [unit.text for unit in units] == ["Salt & pepper are &lt;b&gt;."]
    assert written == VTT.replace("Salt", "Salz")


@pytest.mark.parametrize(("kind", "content"), [("srt", SRT), ("vtt", VTT), ("po", PO)])
def test_stray_blank_lines_change_no_text(kind, content):
    spaced = "\n" + content.replace("\n\n", "\n\n \n\n") + "\n\n"
    assert run(kind, spaced)[0].split() == run(kind, content)[0].split()


@pytest.mark.parametrize(("kind", "content"), [("srt", SRT), ("vtt", VTT)])
def test_subtitles_whose_lines_end_with_cr(kind, content):
    assert run(kind, content.replace("\n", "\r") + "\n")[0] == run(kind, content)[0]


def test_subrip_with_a_blank_line_missing_or_inside_a_cue():
    untidy = SRT.replace("</i>\n\n", "</i>\n").replace("home\n", "home\n\n")
    assert run("srt", untidy)[0] == run("srt", SRT)[0]


@pytest.mark.parametrize("gap", [" \n", "\n"])
def test_webvtt_with_a_blank_line_before_a_cues_text(gap):
    assert run("vtt", VTT.replace("05.000\n", f"05.000\n{gap}"), str)[0] == VTT


def test_a_sentence_does_not_run_on_to_another_voice():
    units = run("vtt", VTT.replace("...are", "<v Ann>...are"))[1]
    assert [unit.text for unit in units] == ["Salt & pepper...", "are &lt;b&gt;."]


def test_control_characters_in_a_catalogue_keep_their_meaning():
    written = run("po", 'msgid "\\033[1ma\\a \\\\033"\nmsgstr ""\n', str)[0]
    assert written.endswith('msgstr "\\033[1ma\\007 \\\\033"\n')


def test_a_reading_speed_gives_each_sentence_its_cues_room():
    _, units, flags = run("srt", SRT, max_cps=15)
    assert units[0].max_chars + 1 + units[1].max_chars in range(59, 62)
    assert [line for line, found in flags.items() if Flag.BUDGET_MISSED in found] == [6, 11]


@given(st.lists(NASTY, min_size=4, max_size=4))
def test_no_translation_breaks_subtitles(texts):
    given = iter(texts * 2)
    cues, wanted = (
        list(srt.parse(each)) for each in (run("srt", SRT, lambda _: next(given))[0], SRT)
    )
    assert [(c.index, c.start, c.end, bool(c.content)) for c in cues] == [
        (c.index, c.start, c.end, bool(c.content)) for c in wanted
    ]
    for line in "\n".join(cue.content for cue in cues[1:]).split("\n"):
        assert "-->" not in line
        assert len(line) <= LINE_WIDTH or " " not in line
    captions = webvtt.from_string(run("vtt", VTT, lambda _: texts[0])[0], strict=True).captions
    assert [caption.identifier for caption in captions] == ["first", None]
    assert not re.search(r"<(?!v Tom>)|&(?!\w+;)", " ".join(c.raw_text for c in captions))


@given(
    st.lists(
        st.text("abc.,!>- ", min_size=1, max_size=70).filter(lambda t: "-->" not in t), max_size=6
    )
)
def test_unchanged_subtitles_keep_their_characters(texts):
    content = "".join(
        f"{i + 1}\n00:00:0{i},000 --> 00:00:0{i},900\n{text}\n\n" for i, text in enumerate(texts)
    )
    found = [cue.content for cue in srt.parse(run("srt", content, str)[0])]
    assert len(found) == len(texts)
    assert sorted("".join("".join(found).split())) == sorted("".join("".join(texts).split()))


def test_only_untranslated_entries_change():
    written = run("po", PO, lambda text: text.replace("e", "E"))[0]
    plural = "".join(f'msgstr[{form}] "%d filEs"\n' for form in range(3))
    assert written == (
        PO.replace("#, c-format", "#, fuzzy, c-format")
        .replace('%s\\n"\nmsgstr ""', '%s\\n"\nmsgstr "OpEn %s\\n"')
        .replace("#| msgid", "#, fuzzy\n#| msgid")
        .replace('no\\""\nmsgstr ""', 'no\\""\nmsgstr "Say \\"no\\""')
        .replace('msgstr[0] ""\nmsgstr[1] ""\n', plural)
    )


@given(NASTY)
def test_no_translation_breaks_a_catalogue(need_msgfmt, extra):
    written = run("po", PO, lambda text: extra + text)[0]
    assert polib.pofile(written).find('Say "no"').msgstr == f'{extra}Say "no"'
    sure = written.replace("fuzzy, ", "").replace("#, fuzzy\n", "")
    subprocess.run(
        ["msgfmt", "--check-format", "-o", "-", "-"],
        input=sure.encode(),
        check=True,
        stdout=subprocess.DEVNULL,
    )


@pytest.fixture(scope="module")
def need_msgfmt(need):
    need("msgfmt")


@given(st.text(), st.dictionaries(st.sampled_from(["id", "é"]), st.integers() | st.text()))
def test_json_lines_keep_their_other_fields(text, others):
    line = json.dumps(others | {"en": text})
    written = run(
        "jsonl", f"{line}\n\n{line}\n", lambda text: f'"\\{text}', field="en", output_field="de"
    )[0]
    assert (
        list(map(json.loads, written.split("\n")[:-1]))
        == [others | {"en": text, "de": f'"\\{text}'}] * 2
    )


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("srt", SRT.replace("00:00:09,000", "00:xx:09"), "line 11: should be a timing"),
        ("srt", SRT.replace("00:00:09,000 -->", "00:00:09,000"), "line 11: should be a timing"),
        ("srt", SRT.replace("00:00:09,000 --> 00:00:10,000\n", ""), "line 11: should be a timing"),
        (
            "srt",
            SRT.replace("7\n00:00:09,000 -->", "00:00:09,000 ->"),
            "line 10: should be a timing",
        ),
        ("srt", "Plain text.\n", "line 1: should be a timing"),
        ("srt", ONE_CUE + "\n00:03 --> 00:04\nBye.", "line 5: should be a timing"),
        ("srt", ONE_CUE + "2\n00:00:03,000 -> 00:00:04,000\nBye.", "line 5: should be a timing"),
        ("srt", ONE_CUE + "\n2a\n00:00:03,000 --> 00:00:04,000\nBye.", "line 5: should be a cue's"),
        ("vtt", SRT, "line 1: should begin with WEBVTT"),
        ("vtt", VTT.replace("00:05.000", "soon"), "line 14: should be a timing"),
        ("vtt", VTT + "Stray text\n", "line 17: should be a timing"),
        ("po", PO.replace('"Done"', '"Done'), "line 11: is neither a comment nor"),
        ("po", PO.replace('msgstr "Fertig\\a"', ""), "line 11: begins an entry that has no msgstr"),
        ("po", PO.replace('msgid "Done"', ""), "line 12: is out of place"),
        ("jsonl", '{"text": "a"}\n{"text": \n', "line 2: is not a JSON object"),
        ("jsonl", '{"other": "a"}\n', "line 1: has no field 'text'"),
        ("jsonl", '{"text": 5}\n', "line 1: has no text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_named_by_line(kind, content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        run(kind, content)
