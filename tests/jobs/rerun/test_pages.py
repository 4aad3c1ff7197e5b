"""How people edit a translated page, table or file of subtitles, and what a rerun makes of it."""

import pytest

from lenbeam import LenbeamError
from lenbeam.jobs.rerun import planning
from tests.support.files.reruns import asides_of, edit, record_of

PAGE = """---
title: The guide
weight: 1
---

# Getting started

The first paragraph has two sentences. Here comes the second one.

See [the other page](other.md) for more.

- One item
- Another item

```sh
make install  # quickly
make test
```

| Name | Use |
|---|---|
| Hammer | For nails |

The last words.
"""
OUTPUT_EDITS = [
    ("FIRST PARAGRAPH", "erster Absatz"),
    ("SENTENCES. HERE", "SENTENCES.\n\nHERE"),
    ("ONE.\n\nSEE", "ONE. SEE"),
    ("ONE.\n\n", "ONE.\n\n> Eine Anmerkung.\n\n<!-- geprüft -->\n\n"),
    ("SEE [THE OTHER PAGE](other.md) FOR MORE.\n\n", ""),
    ("(other.md)", "(andere.md)"),
    ("# GETTING", "## GETTING"),
    ("weight: 1\n", "weight: 1\nlang: de\n"),
    ("title: THE GUIDE", 'title: "Die Anleitung"'),
    ("# quickly", "# schnell"),
    ("HAS TWO SENTENCES. HERE", "HAS TWO\nSENTENCES.\nHERE"),
    ("| HAMMER | ", "| Fäustel     | "),
    ("- ONE ITEM\n", "- ONE ITEM\n- Mein Punkt\n"),
    ("\n", "\r\n"),
]
# An edit of the source, and what it must do to the output.
SOURCE_EDITS = [
    ("last words", "final words", "LAST WORDS", "FINAL WORDS"),
    ("Another item\n", "Another item\n- A third\n", "ANOTHER ITEM\n", "ANOTHER ITEM\n- A THIRD\n"),
    ("make test", "make check", "make test", "make check"),
    ("For nails", "For walls", "FOR NAILS", "FOR WALLS"),
    ("\nThe last words.\n", "", "\nTHE LAST WORDS.\n", ""),
    ("Getting started", "Setting out", "GETTING STARTED", "SETTING OUT"),
]


@pytest.fixture
def translated(rerun, tmp_path):
    def translate(name, content, **options):
        source, output = tmp_path / f"en.{name}", tmp_path / f"de.{name}"
        source.write_text(content)
        rerun(source, output, **options)
        return source, output

    return translate


@pytest.mark.parametrize("persons", OUTPUT_EDITS, ids=lambda pair: pair[1])
def test_a_persons_edit_stays_through_every_other_change(rerun, translated, persons):
    source, output = translated("md", PAGE)
    wanted = output.read_text()
    edit(output, *persons)
    for old, new, old_translation, new_translation in SOURCE_EDITS:
        if old in source.read_text():
            edit(source, old, new)
            wanted = wanted.replace(old_translation, new_translation)
            assert len(rerun(source, output).seen) <= 1
            if persons[0] in wanted:
                assert output.read_bytes().decode() == wanted.replace(*persons)
    assert (asides_of(output), persons[1][:3] in output.read_bytes().decode()) == ([], True)


def test_all_of_a_split_paragraph_is_set_aside_and_a_note_after_it_stays(rerun, translated):
    source, output = translated("md", PAGE)
    edit(output, "SENTENCES. HERE COMES THE SECOND ONE.", "Sätze.\n\nHier THE SECOND ONE.\n\nNotiz")
    edit(source, "two sentences. Here comes the second one", "one sentence")
    ran = rerun(source, output)
    assert "\n\nTHE FIRST PARAGRAPH HAS ONE SENTENCE.\n\nNotiz\n\nSEE" in output.read_text()
    assert asides_of(output) == ["THE FIRST PARAGRAPH HAS TWO Sätze.", "Hier THE SECOND ONE."]
    assert 'de.md, line 10: set aside "Hier THE SECOND ONE." in .de.md.lenbeam' in ran.said
    edit(source, "last", "final")
    rerun(source, output)
    assert len(asides_of(output)) == 2


def test_a_correction_moves_with_its_paragraph_and_takes_its_new_markup(rerun, translated):
    source, output = translated("md", "First one.\n\nSecond one.\n\nThird one.\n")
    edit(output, "FIRST ONE.", "Erstens.")
    source.write_text("Second\none.\n\nThird one.\n\n## First one.\n")
    assert rerun(source, output).seen == []
    assert output.read_text() == "SECOND ONE.\n\nTHIRD ONE.\n\n## Erstens.\n"


def test_a_page_that_is_corrected_throughout_is_still_told_apart(rerun, translated):
    words = [
        "alpha",
        "bravo",
        "charlie",
        "delta",
        "echo",
        "foxtrot",
        "golf",
        "hotel",
        "india",
        "juliet",
        "kilo",
        "lima",
    ]
    page = "".join(f"The {word} is near the {word}house today.\n\n" for word in words)
    source, output = translated("md", page)
    edit(output, "TODAY", "heute")
    edit(output, "THE BRAVO IS NEAR THE BRAVOHOUSE heute.\n\n", "")
    wanted = output.read_text().replace("KILO IS NEAR THE KILOHOUSE heute", "KILO IS FAR")
    edit(source, "kilo is near the kilohouse today", "kilo is far")
    rerun(source, output)
    assert output.read_text() == wanted


def test_a_page_that_was_rewritten_beyond_recognition_is_refused(rerun, translated):
    source, output = translated(
        "md", "".join(f"Text {letter * 3}.\n\n" for letter in "abcdefghijkl")
    )
    output.write_text(before := "".join(f"Satz {letter * 3}.\n\n" for letter in "mnopqrstuvw"))
    assert rerun(source, output).counts == {"kept": 12}
    edit(source, "ccc", "zzz")
    with pytest.raises(LenbeamError, match="lines 1 to 21, which have been rewritten so freely"):
        rerun(source, output)
    assert output.read_text() == before
    rerun(source, output, force=True)
    assert (len(asides_of(output)), output.read_text().count("TEXT")) == (11, 12)


def test_html_that_was_reformatted_keeps_its_layout_and_its_language(rerun, translated):
    page = '<html lang="en"><body><p>One text.</p><p>Two <b>texts</b>.</p></body></html>'
    source, output = translated("html", page)
    pretty = (
        '<html lang="de">\n<body>\n  <p class="x">\n    ONE\n    TEXT.\n  </p>\n  <p>Zwei.</p>\n'
    )
    output.write_text(f"{pretty}</body>\n</html>\n")
    edit(source, "One text", "A text")
    edit(source, "<html", '<html id="a"')
    assert rerun(source, output).counts == {"changed": 1, "kept": 1}
    wanted = pretty.replace("ONE\n    TEXT", "A TEXT").replace("<html", '<html id="a"')
    assert output.read_text() == f"{wanted}</body>\n</html>\n"


def cues(*texts):
    blocks = [
        f"{number}\n00:00:{second:02},000 --> 00:00:{second:02},900\n{text}\n"
        for number, (second, text) in enumerate(texts, 1)
    ]
    return "\n".join(blocks)


def test_timings_and_texts_are_merged_apart_and_the_cues_are_numbered_again(rerun, translated):
    source, output = translated("srt", cues((10, "Come in."), (20, "Sit down."), (30, "Go on.")))
    output.write_text(cues((11, "COME IN."), (15, "(Musik)"), (20, "Setz dich."), (30, "GO ON.")))
    source.write_text(cues((5, "Hello."), (10, "Come here."), (22, "Sit down."), (30, "Go on.")))
    assert rerun(source, output).seen == ["Hello.", "Come here."]
    assert output.read_text() == cues(
        (5, "HELLO."), (11, "COME HERE."), (15, "(Musik)"), (22, "Setz dich."), (30, "GO ON.")
    )


def test_a_sentence_over_two_cues_is_translated_again_in_both(rerun, translated):
    source, output = translated("srt", cues((1, "We went"), (2, "to the town."), (9, "Yes.")))
    edit(output, "WE WENT", "Wir gingen")
    edit(source, "town", "sea")
    assert rerun(source, output).seen == ["We went to the sea."]
    assert output.read_text() == cues((1, "WE WENT"), (2, "TO THE SEA."), (9, "YES."))


def test_a_table_that_a_spreadsheet_has_saved_keeps_its_separator_and_its_new_column(
    rerun, translated
):
    source, output = translated("csv", "id,name,use\n1,Hammer,For nails\n2,Saw,For wood\n")
    output.write_text('ID;NAME;USE;ok\n1;"Fäustel";FOR NAILS;ja\n2;SAW;FOR WOOD;ja\n')
    source.write_text('id,name,use\n2,Saw,For wood\n1,Hammer,"For nails; and, more"\n')
    assert rerun(source, output).seen == ["For nails; and, more"]
    assert output.read_text() == (
        'ID;NAME;USE;ok\n2;SAW;FOR WOOD;ja\n1;"Fäustel";"FOR NAILS; AND, MORE";ja\n'
    )


def test_a_column_of_translations_follows_its_source_column(rerun, translated):
    options = {"field": "en", "output_field": "de"}
    source, output = translated("csv", "id,en\n1,Hammer\n2,Saw\n3\n", **options)
    edit(output, "HAMMER", "Fäustel")
    edit(source, "Saw", "Drill")
    assert rerun(source, output, **options).counts == {"changed": 1, "kept": 1}
    assert output.read_text() == "id,en,de\n1,Hammer,Fäustel\n2,Drill,DRILL\n3,,\n"


@pytest.mark.parametrize("option", [{"glossary": {"item": "Punkt"}}, {"force": True}])
def test_other_settings_redo_the_machines_texts_and_no_others(rerun, translated, option):
    source, output = translated("md", "First one.\n\nSecond one.\n")
    edit(output, "FIRST ONE", "Erstens")
    assert "from another model, memory or search; --force" in rerun(source, output, beam=2).said
    assert rerun(source, output, str.title, **option).seen == ["Second one."]
    assert output.read_text() == "Erstens.\n\nSecond One.\n"


def test_lines_that_are_too_many_to_merge_are_redone_or_refused(rerun, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "MOST_MERGED_LINES_BYTES", 5)
    folders = tmp_path / "en", tmp_path / "de"
    source, output = (folder / "a.txt" for folder in folders)
    folders[0].mkdir()
    for text, seen in [("one\ntwo\n", 2), ("one\ntwo\n", 0), ("one\nsix\n", 2)]:
        source.write_text(text)
        assert len(rerun(*folders).seen) == seen
    assert record_of(output).read_text().count("\n") == 8
    edit(output, "ONE", "eins")
    edit(source, "six", "ten")
    with pytest.raises(LenbeamError, match="is left as it is, because its source has changed"):
        rerun(*folders)


def test_a_page_that_is_moved_away_and_back_gets_a_record(rerun, translated):
    source, output = translated("md", "First one.\n\nSecond one.\n")
    output.write_text("Erstens.\n\nZweitens.\n")
    assert rerun(source, output).counts == {"kept": 2}
    edit(source, "Second", "Next")
    rerun(source, output)
    assert (output.read_text(), asides_of(output)) == ("Erstens.\n\nNEXT ONE.\n", ["Zweitens."])


@pytest.mark.parametrize("option", [{"source": "en"}, {"length": "norm"}, {"preset": "fast"}])
def test_another_search_redoes_nothing_and_says_so(rerun, translated, option):
    files = translated("md", "First one.\n")
    assert "--force" not in rerun(*files).said
    ran = rerun(*files, **option)
    assert (ran.seen, "--force translates them again" in ran.said) == ([], True)


def test_both_halves_of_a_split_line_of_json_go_with_their_source(rerun, tmp_path):
    folders = tmp_path / "en", tmp_path / "de"
    source, output = (folder / "a.jsonl" for folder in folders)
    folders[0].mkdir()
    source.write_text('{"id":1,"text":"Go home now."}\n{"id":2,"text":"Sit down."}\n')
    rerun(*folders)
    edit(output, "GO HOME", 'GO"}\n{"id":3,"text":"HOME')
    edit(source, "Go home now", "Stay here")
    rerun(*folders)
    assert output.read_text() == '{"id":1,"text":"STAY HERE."}\n{"id":2,"text":"SIT DOWN."}\n'
    assert asides_of(output) == ['{"id":1,"text":"GO"}', '{"id":3,"text":"HOME NOW."}']
