"""Documents through whole jobs and calls, with t5-small.

hard_files.jsonl has a model-written case of each kind of file that other decoders get wrong.
"""

import json
import re

import pytest
from click.testing import CliRunner

from lenbeam import (
    Flag,
    LenbeamError,
    OptionError,
    SentenceError,
    Translator,
    file_extensions,
    translate_file,
)
from lenbeam.cli import lenbeam as command
from lenbeam.formats import FORMATS
from lenbeam.jobs.journal import Journal
from tests.support.files.documents import AROUND, text_of, write_every_format
from tests.support.paths import FIXTURES

BY_EXTENSION = {name for name, row in FORMATS.items() if row.extensions}
MODEL = "google-t5/t5-small"
CASES = list(map(json.loads, (FIXTURES / "hard_files.jsonl").read_bytes().splitlines()))
HOUSE = {
    "b.MD": "# The **house** is\tsmall.\n",
    "c.html": "<p>The <b>house</b> is\n small.</p>",
}


@pytest.fixture(scope="module")
def translator():
    return Translator(MODEL, target="de")


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(content)
    return folder


def read(folder):
    return {path.name: text_of(path) for path in folder.iterdir() if path.suffix != ".lenbeam"}


def run(*arguments):
    words = ["translate", "--model", MODEL, "--to", "de", *map(str, arguments)]
    return CliRunner().invoke(command, words, catch_exceptions=False)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_a_hard_file(translator, tmp_path, case):
    (source := tmp_path / f"in{case['suffix']}").write_text(case["input"])
    pairs = zip(case["args"][::2], case["args"][1::2], strict=True)
    options = {flag[2:].replace("-", "_"): float(value) for flag, value in pairs}
    translate_file(translator, source, tmp_path / "out", **options)
    written = (tmp_path / "out").read_text()
    assert [each for each in case["must_contain"] if each not in written] == [], written
    assert [each for each in case["must_not_contain"] if each in written] == [], written


def test_a_folder_of_every_format_with_a_glossary(translator, tmp_path, capsys):
    folder, seen = write_every_format(tmp_path / "en", "The house is small."), []
    assert {file_extensions()[path.suffix.lower()] for path in folder.iterdir()} == BY_EXTENSION
    options = {"glossary": {"house": "Gebäude"}, "progress": lambda *counts: seen.append(counts)}
    assert translate_file(translator, folder, tmp_path / "de", **options) == {}
    found = read(tmp_path / "de")
    assert [name for name in read(folder) if "Das Gebäude ist klein." not in found[name]] == []
    assert seen == [(done, len(BY_EXTENSION)) for done in range(len(BY_EXTENSION) + 1)]
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_a_budget_holds_in_every_format(translator, tmp_path):
    folder = write_every_format(tmp_path / "en", "Yes.")
    found = translate_file(translator, folder, tmp_path / "de", max_chars=1)
    assert found == {Flag.BUDGET_MISSED: len(BY_EXTENSION)}


def test_a_budget_counts_what_a_reader_sees(translator, tmp_path):
    assert (
        translate_file(translator, write(tmp_path / "a", HOUSE), tmp_path / "b", max_chars=19) == {}
    )
    assert read(tmp_path / "b") == {
        "b.MD": "# Das **Haus** ist klein.\n",
        "c.html": "<p>Das <b>Haus</b> ist klein.</p>",
    }


def test_a_cancelled_job_resumes_past_the_files_that_it_finished(translator, tmp_path, monkeypatch):
    def cancel(done, total):
        if done == total - 1:
            raise InterruptedError

    folder, added, add = write_every_format(tmp_path / "en", "{it} is small."), [], Journal.add
    translate_file(translator, folder, tmp_path / "wanted")
    with pytest.raises(InterruptedError):
        translate_file(translator, folder, tmp_path / "de", progress=cancel)
    assert read(tmp_path / "de").keys() == {".lenbeam-resume", *AROUND} - {"n.ssa"}
    monkeypatch.setattr(Journal, "add", lambda *given: added.append(given) or add(*given))
    translate_file(translator, folder, tmp_path / "de", resume=True)
    assert (read(tmp_path / "de"), len(added)) == (read(tmp_path / "wanted"), 0)  # All are alike.


def test_without_text_handling_a_page_is_read_as_lines(tmp_path):
    source = write(tmp_path, {"a.md": "The house is small.\n"}) / "a.md"
    assert "plain lines" in run("-i", source, "-o", tmp_path / "out", "--no-split").stderr
    assert (tmp_path / "out").read_text() == "Das Haus ist klein.\n"
    with pytest.raises(OptionError, match="needs text handling"):
        run("-i", source, "--no-split", "--format", "markdown")


def test_a_recording_is_sent_to_the_command_for_it(translator, tmp_path):
    source = write(tmp_path, {"talk.MP4": "No text."}) / "talk.MP4"
    with pytest.raises(LenbeamError, match="use `lenbeam transcribe`"):
        translate_file(translator, source, tmp_path / "out")


@pytest.mark.parametrize("name", ["a.toml", "a.TEX", "a.pdf"])
def test_a_file_that_lines_would_ruin_is_refused(translator, tmp_path, name):
    source = write(tmp_path, {name: "The house is small.\n"}) / name
    with pytest.raises(
        LenbeamError, match=f"{name} is of a format .* not supported.* --format text"
    ):
        translate_file(translator, source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]
    translate_file(translator, source, tmp_path / "out", format="text")
    assert (tmp_path / "out").read_text() == "Das Haus ist klein.\n"


@pytest.mark.parametrize(
    ("options", "skipped"), [([], ["a.en", "b.png", "c.yml"]), (["--format", "text"], ["b.png"])]
)
def test_a_folders_other_files_are_skipped_and_listed(tmp_path, options, skipped):
    files = {"a.en": "", "b.png": "\0", "c.yml": "", "d.txt": ""}
    said = run("-i", write(tmp_path / "en", files), "-o", tmp_path / "de", *options).stderr
    assert re.findall(r"skipping .*/(\S+),", said) == skipped
    assert read(tmp_path / "de").keys() == files.keys() - skipped


def test_n_best_in_the_command(translator, tmp_path):
    source = write(tmp_path, HOUSE) / "c.html"
    run("-i", source, "-o", tmp_path / "out", "--n-best", 3, "--output-format", "jsonl")
    found = json.loads((tmp_path / "out").read_text())
    (wanted,) = translator.translate(["The house is small."], n_best=3)
    assert [(each["text"], each["score"]) for each in [found, *found["alternatives"]]] == [
        (each.text, each.score) for each in [wanted, *wanted.alternatives]
    ]
    with pytest.raises(OptionError, match="--n-best needs --output-format jsonl"):
        run("-i", source, "--n-best", 3)


@pytest.mark.parametrize(("name", "bold"), [("a.md", r"**\1**"), ("a.html", r"<b>\1</b>")])
def test_a_page_may_hold_an_icu_message(translator, tmp_path, name, bold):
    message, wanted = (
        re.sub("_(.*?)_", bold, each)
        for each in (
            "{user} has {n, plural, one {# house} other {{n} houses}} in the _city_.",
            "{user} hat {n, plural, one {# Haus} other {{n} Häuser}} in der _Stadt_.",
        )
    )
    translate_file(translator, write(tmp_path, {name: message}) / name, tmp_path / "out")
    assert (tmp_path / "out").read_text() == wanted


def test_a_model_inflects_the_words_around_a_count(translator, tmp_path):
    ordinal, plural = (
        "{n, selectordinal, one {#%s} other {#%s}} ",
        "{n, plural, one {%s} other {%s}}",
    )
    lines = [ordinal % ("st", "th") + "floor", plural % ("a day", "# days")]
    source = write(tmp_path, {"a.txt": "\n".join(lines)}) / "a.txt"
    translate_file(translator, source, tmp_path / "out", target="fr")
    first, second = (tmp_path / "out").read_text().splitlines()
    assert first == ordinal % ("er", "e") + "étage"
    assert second == plural % ("# jour} many {# jours", "# jours")


def test_strings_of_markdown(translator):
    texts = ["- The *house* is\n  small.\n\n```\nThe house\n```", "", "`code`"]
    first, *others = translator.translate(texts, format="markdown", n_best=2)
    assert first.text == "- Das *Haus* ist klein.\n\n```\nThe house\n```"
    assert first.alternatives[0].score < first.score
    assert first.alternatives[0].text.endswith("\n\n```\nThe house\n```")
    assert [each.text for each in others] == texts[1:]
    limits = [len(first.text), 25]
    found = translator.stream(texts[:1] * 2, format="markdown", max_chars=limits)
    assert [each.flags for each in found] == [set(), {Flag.BUDGET_MISSED}]
    with pytest.raises(SentenceError, match=r"index 1\): its Markdown, line 1: nests deeper"):
        translator.translate(["", ">" * 200 + "a"], format="markdown")


ENTRIES = r"""#, c-format
msgid "%d files in the <b>house</b>\n"
msgstr ""

#, c-format
msgid "%d house"
msgid_plural "%d houses"
msgstr[0] ""
msgstr[1] ""

msgid "_Help"
msgstr ""
"""


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        (
            "a.po",
            ENTRIES,
            {
                "%d files in the <b>house</b>\n": "%d Dateien im <b>Haus</b>\n",
                "%d house": "%d Haus",
                "%d houses": "%d Häuser",
                "_Help": "_Hilfe",
            },
        ),
        (
            "a.srt",
            "1\n00:00:01,000 --> 00:00:03,000\nThe house is <b>small</b>.",
            {"The house is <b>small</b>.": "Das Haus ist <b>klein</b>."},
        ),
    ],
)
def test_json_lines_describe_a_message_as_its_file_has_it(tmp_path, name, content, wanted):
    source = write(tmp_path, {name: content}) / name
    run("-i", source, "-o", tmp_path / "out", "--output-format", "jsonl")
    found = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert [(each["source"], each["text"]) for each in found] == [*wanted.items()]


def test_an_unsplit_message_keeps_its_last_line_break(translator, tmp_path):
    source = write(tmp_path, {"a.json": r'["The house\nis small.\n"]'}) / "a.json"
    assert translate_file(translator, source, tmp_path / "out", split=False) == {}
    assert json.loads((tmp_path / "out").read_text()) == ["Das Haus ist klein.\n"]


def test_a_copy_of_the_source_is_no_earlier_translation(translator, tmp_path):
    write(tmp_path, dict.fromkeys(["en.arb", "de.arb"], '{"@@locale": "", "a": "The house"}'))
    translate_file(translator, tmp_path / "en.arb", tmp_path / "de.arb", target="de-CH")
    assert (tmp_path / "de.arb").read_text() == '{"@@locale": "de_CH", "a": "Das Haus"}'
